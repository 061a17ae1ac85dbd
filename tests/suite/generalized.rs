//! Counts, proportions, outliers, skew and noise that varies.

mod calls;
mod fits;
mod oracles;
#[cfg(feature = "serde")]
mod saving;
mod solvers;

use crate::family_data::{Drawn, draw, family};
use covary::generalized::GeneralizedGp;
use covary::prelude::*;

/// One source of rows for each family.
const EACH: [&str; 8] = [
    "student_t",
    "poisson",
    "negative_binomial",
    "binomial",
    "beta",
    "log_normal",
    "warped, square",
    "varying_noise",
];

/// Rows on one column, and a model whose written values suit them. `shape` makes its kernel from a length.
fn written<K: Kernel>(
    source: &str,
    rows: usize,
    shape: impl Fn(f64) -> K,
) -> (Drawn, GeneralizedGp) {
    let (mean, unit): (f64, f64) = match source {
        "student_t" => (4e6, 2e3),
        "poisson" => (-12.0, 1.0),
        "negative_binomial" => (7.0, 1.0),
        "log_normal" => (-16.0, 2.0),
        "warped, square" => (2e5, 1e5),
        "varying_noise" => (0.0, 1e-5),
        _ => (0.0, 1.0),
    };
    let gp = Gp::new(Constant::new(unit * unit) * shape(6e6)).with_mean(mean);
    let has_noise =
        matches!(source, "student_t" | "log_normal" | "warped, square" | "varying_noise");
    let gp = if has_noise { gp.with_noise_variance(0.08 * unit * unit) } else { gp };
    (draw(source, rows, 1, 2), GeneralizedGp::new(gp, family(source)))
}

const QUERIES: [f64; 3] = [1.69e9, 1.71e9, 1.725e9];
