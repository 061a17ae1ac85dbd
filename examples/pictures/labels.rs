//! Reads each picture's class from a table, as a program or a spreadsheet saves one.

use super::read::bytes;
use crate::plot::Outcome;
use csv::StringRecord;
use std::collections::HashSet;
use std::path::Path;

/// The cells under the heading `name`, which is in lower case. Lines above the headings, and empty
/// ones, are passed over.
pub fn read_labels(path: &Path, name: &str) -> Outcome<Vec<String>> {
    // UTF-8, unless a byte order mark says UTF-16.
    let text = encoding_rs::UTF_8.decode(&bytes(path)?).0.replace("\r\n", "\n").replace('\r', "\n");
    labels(&text, name).map_err(|error| format!("{}: {error}", path.display()).into())
}

fn labels(text: &str, name: &str) -> Outcome<Vec<String>> {
    let is_heading = |cell: &str| bare(cell).to_lowercase().replace([' ', '-'], "_") == name;
    // The delimiter is the one that sets the heading apart.
    for delimiter in *b",;\t|" {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(delimiter).has_headers(false).flexible(true);
        let records = reader.from_reader(text.as_bytes()).into_records();
        let records = records.collect::<Result<Vec<_>, _>>()?;
        let Some(at) = records.iter().position(|record| record.iter().any(is_heading)) else {
            continue;
        };
        let headings = &records[at];
        let columns = Vec::from_iter((0..headings.len()).filter(|&j| is_heading(&headings[j])));
        let [column] = columns[..] else {
            return Err(format!("it has {} columns named {name}; keep one", columns.len()).into());
        };
        let rows = records[at..].iter().filter(|&row| width(row) > 0 && row != headings);
        return cells(&Vec::from_iter(rows), column, headings.len(), name);
    }
    let delimiters = "commas, semicolons, tabs or bars";
    Err(format!("it needs a column named {name}, in UTF-8 text with {delimiters} between").into())
}

fn cells(
    rows: &[&StringRecord],
    column: usize,
    columns: usize,
    name: &str,
) -> Outcome<Vec<String>> {
    let cell = |row: &StringRecord| bare(row.get(column).unwrap_or("")).to_owned();
    let written: HashSet<_> = rows.iter().map(|row| cell(row)).collect();
    let label = |row: &&StringRecord| {
        let (cell, line) = (cell(row), row.position().map_or(0, csv::Position::line));
        let whole = cell.strip_suffix(".000").or(cell.strip_suffix(",000"));
        let fault = if width(row) > columns {
            format!(
                "has {} cells for {columns} headings; quote those that hold a delimiter",
                width(row)
            )
        } else if ["", "-", "?", "NA", "N/A", "#N/A", "NAN", "NULL"]
            .contains(&&*cell.to_uppercase())
        {
            format!("has no {name}, but {cell:?}; give each picture one, and remove other lines")
        } else if cell.contains(char::REPLACEMENT_CHARACTER) {
            format!("has {cell:?}, which is not UTF-8; save the table as that")
        } else if let Some(whole) = whole.filter(|&whole| written.contains(whole)) {
            format!("has {cell}, which may be {whole} or {whole}000; write whole numbers plainly")
        } else {
            return Ok(one_spelling(cell));
        };
        Err(format!("line {line} {fault}").into())
    };
    rows.iter().map(label).collect()
}

/// Without the spaces around it, nor the quotes that a leading space hides from the reader.
fn bare(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || "\"'\u{200b}\u{feff}".contains(c))
}

/// The cells up to the last that is not empty.
fn width(record: &StringRecord) -> usize {
    record.len() - record.iter().rev().take_while(|cell| bare(cell).is_empty()).count()
}

/// `7`, `07`, `7.0` and `7,0` are one class.
fn one_spelling(label: String) -> String {
    match label.replace(',', ".").parse::<f64>() {
        Ok(number) if number.fract() == 0.0 && number.abs() < 1e15 => (number as i64).to_string(),
        _ => label,
    }
}
