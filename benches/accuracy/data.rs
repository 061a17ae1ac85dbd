//! Reads the tables under `COVARY_DATA`.

use crate::Outcome;
use flate2::read::GzDecoder;
use nalgebra::{DMatrix, DVector};
use serde::de::DeserializeOwned;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::PathBuf;

pub struct Data {
    pub x: DMatrix<f64>,
    pub y: DVector<f64>,
}

impl Data {
    /// A table whose last column is the target.
    pub fn read(name: &str) -> Outcome<Self> {
        let table = table(name)?;
        let last = table.ncols() - 1;
        Ok(Self { y: table.column(last).into(), x: table.remove_column(last) })
    }

    /// The training and the test rows of each of a regression set's splits.
    pub fn splits(name: &str) -> Outcome<Vec<(Self, Self)>> {
        let all = Self::read(&format!("regression/{name}"))?;
        let indices = table(&format!("regression/{name}_test_indices"))?;
        let split = |test: &[f64]| {
            let test = HashSet::<usize>::from_iter(test.iter().map(|&row| row as usize));
            all.split(|row| test.contains(&row))
        };
        Ok(indices.column_iter().map(|test| split(test.as_slice())).collect())
    }

    /// The training and the test rows.
    pub fn split(&self, is_test: impl Fn(usize) -> bool) -> (Self, Self) {
        let select =
            |rows: &[usize]| Self { x: self.x.select_rows(rows), y: self.y.select_rows(rows) };
        let (test, train): (Vec<_>, Vec<_>) = (0..self.y.len()).partition(|&row| is_test(row));
        (select(&train), select(&test))
    }
}

/// Each column less its mean and over its deviation, if it has any.
pub fn standardised(table: &DMatrix<f64>) -> DMatrix<f64> {
    let (means, deviations) = (table.row_mean(), table.row_variance().map(f64::sqrt));
    table.map_with_location(|_, j, value| (value - means[j]) / deviations[j].max(f64::MIN_POSITIVE))
}

/// A table of numbers.
pub fn table(name: &str) -> Outcome<DMatrix<f64>> {
    let rows: Vec<Vec<f64>> = records(name)?;
    let columns = rows.first().map_or(0, Vec::len);
    Ok(DMatrix::from_row_iterator(rows.len(), columns, rows.into_iter().flatten()))
}

/// These columns of a table that may have text in others.
pub fn columns(name: &str, wanted: &[&str]) -> Outcome<DMatrix<f64>> {
    let rows: Vec<HashMap<String, String>> = records(name)?;
    let mut table = DMatrix::zeros(rows.len(), wanted.len());
    for (i, row) in rows.iter().enumerate() {
        for (j, &column) in wanted.iter().enumerate() {
            table[(i, j)] =
                row.get(column).ok_or(format!("{name} has no column {column}"))?.parse()?;
        }
    }
    Ok(table)
}

pub fn records<T: DeserializeOwned>(name: &str) -> Outcome<Vec<T>> {
    let folder = std::env::var_os("COVARY_DATA")
        .ok_or("set COVARY_DATA to the folder that holds the data")?;
    let path = PathBuf::from(folder).join(format!("{name}.csv"));
    let rows = match File::open(path.with_extension("csv.gz")) {
        Ok(zipped) => csv::Reader::from_reader(GzDecoder::new(zipped)).deserialize().collect(),
        Err(_) => {
            csv::Reader::from_path(&path).and_then(|mut reader| reader.deserialize().collect())
        }
    };
    Ok(rows.map_err(|error| format!("{}: {error}", path.display()))?)
}
