//! Predicts from a saved regression, such as one from Python's `GPRegressor.save`.
//!
//! `cargo run --features serde --example serve model.json < points.csv` reads a row of numbers for each point,
//! with no header, and writes the mean and the standard deviation of a new target there.

use covary::prelude::*;
use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name the model's file")?;
    let posterior: Posterior = serde_json::from_slice(&std::fs::read(path)?)?;

    let mut rows = csv::ReaderBuilder::new();
    let mut rows = rows.has_headers(false).trim(csv::Trim::All).from_reader(std::io::stdin());
    let points: Vec<Vec<f64>> = rows.deserialize().collect::<Result<_, _>>()?;

    let prediction = posterior.predict_observed(&points)?;
    for (mean, std_dev) in prediction.mean().iter().zip(&prediction.std_dev()) {
        println!("{mean},{std_dev}");
    }
    Ok(())
}
