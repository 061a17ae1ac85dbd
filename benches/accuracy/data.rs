//! Reads the tables under `COVARY_DATA`.

use crate::Outcome;
use nalgebra::{DMatrix, DVector};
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
        let select =
            |rows: &[usize]| Self { x: all.x.select_rows(rows), y: all.y.select_rows(rows) };
        let split = |test: &[f64]| {
            let (test, train): (Vec<_>, Vec<_>) =
                (0..all.y.len()).partition(|&row| test.contains(&(row as f64)));
            (select(&train), select(&test))
        };
        let indices = table(&format!("regression/{name}_test_indices"))?;
        Ok(indices.column_iter().map(|test| split(test.as_slice())).collect())
    }
}

fn table(name: &str) -> Outcome<DMatrix<f64>> {
    let folder = std::env::var_os("COVARY_DATA")
        .ok_or("set COVARY_DATA to the folder that holds the data")?;
    let path = PathBuf::from(folder).join(format!("{name}.csv"));
    let read = || -> csv::Result<_> {
        let mut reader = csv::Reader::from_path(&path)?;
        let columns = reader.headers()?.len();
        let rows: Vec<Vec<f64>> = reader.deserialize().collect::<Result<_, _>>()?;
        Ok(DMatrix::from_row_iterator(rows.len(), columns, rows.into_iter().flatten()))
    };
    Ok(read().map_err(|error| format!("{}: {error}", path.display()))?)
}
