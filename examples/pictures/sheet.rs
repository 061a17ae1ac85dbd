//! A table of pictures.

use super::Picture;
use crate::plot::{INK, Outcome};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const CELL: usize = 84;
const PITCH: [usize; 2] = [CELL + 6, CELL + 26];

/// Writes rows of pictures, each under its caption, to `plots/<name>.svg`. A cell may be blank.
pub fn save_sheet(name: &str, rows: &[Vec<Option<(String, Picture)>>]) -> Outcome {
    std::fs::create_dir_all("plots")?;
    let path = format!("plots/{name}.svg");
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let size = ((columns * PITCH[0] + 6) as u32, (rows.len() * PITCH[1] + 6) as u32);
    let mut sheet = SVGBackend::new(&path, size);
    sheet.draw_rect((0, 0), (size.0 as i32, size.1 as i32), &WHITE, true)?;
    let style =
        ("sans-serif", 15).into_font().color(&INK).pos(Pos::new(HPos::Center, VPos::Bottom));
    for (row, cells) in rows.iter().enumerate() {
        for (column, cell) in cells.iter().enumerate() {
            let Some((caption, picture)) = cell else { continue };
            let (left, top) = ((6 + column * PITCH[0]) as i32, (26 + row * PITCH[1]) as i32);
            sheet.draw_text(caption, &style, (left + CELL as i32 / 2, top - 2))?;
            sheet.blit_bitmap((left, top), (CELL as u32, CELL as u32), &enlarged(picture))?;
        }
    }
    sheet.present()?;
    println!("wrote {path}");
    Ok(())
}

/// Bytes of red, green and blue, from the nearest pixel.
fn enlarged(picture: &Picture) -> Vec<u8> {
    let nearest = |place: usize| place * picture.side / CELL;
    let pixels = (0..CELL * CELL).map(|at| nearest(at / CELL) * picture.side + nearest(at % CELL));
    pixels
        .flat_map(|pixel| picture.colour(pixel))
        .map(|value| (255.0 * value).round() as u8)
        .collect()
}
