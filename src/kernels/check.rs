//! A conformance check for the authors of kernels.

use super::{BoxedKernel, Contraction, Kernel, Term, finite_difference};
use crate::data::{Inputs, read_points};
use crate::numeric::{Points, row_major, vector};
use crate::params::{Domain, NamedParam, Table};
use crate::{Error, Result};
use nalgebra::DMatrix;

const MOST_POINTS: usize = 256;

/// Tests a kernel on the points `x`: that it is finite, symmetric and positive semi-definite, that
/// its blocks agree with its values, and that its derivatives, by the parameters and by
/// the inputs, agree with finite differences.
///
/// It does so at the parameters as written, and again with each free one moved, since many wrong
/// formulas are right where a parameter is 1. A few dozen points spread over a few length scales
/// make a good test. Passing shows only that these points hold no counterexample.
///
/// ```
/// use covary::prelude::*;
///
/// /// Looks like a kernel, but is not positive semi-definite.
/// struct Window;
///
/// impl Kernel for Window {
///     fn params(&self) -> Vec<NamedParam> {
///         Vec::new()
///     }
///
///     fn value(&self, _: &[f64], a: &[f64], b: &[f64]) -> f64 {
///         f64::from((a[0] - b[0]).abs() < 1.5)
///     }
/// }
///
/// let x = [0.0, 1.0, 2.0, 3.0];
/// assert!(check_kernel(Matern::new(1.0), &x).is_ok());
/// assert!(check_kernel(Window, &x).unwrap_err().to_string().contains("positive semi-definite"));
/// ```
///
/// # Errors
/// [`Error::InvalidKernel`] with the first test that failed, and where. Also if a point or a
/// parameter is invalid, or there are fewer than 2 points or more than 256.
pub fn check_kernel(kernel: impl Kernel, x: &(impl Inputs + ?Sized)) -> Result<()> {
    check(&kernel.boxed(), &read_points(x, "x")?)
}

fn check(kernel: &BoxedKernel, x: &DMatrix<f64>) -> Result<()> {
    if !(2..=MOST_POINTS).contains(&x.nrows()) {
        let reason = format!("it has {} points, but the check takes 2 to {MOST_POINTS}", x.nrows());
        return Err(Error::argument("x", reason));
    }
    let slots = kernel.params();
    let table = Table::new(slots.clone());
    table.check()?;
    kernel.check_columns(x.ncols())?;
    kernel.check_points(Points::of(x), "x", |row| row)?;
    let moved: Vec<f64> = table.params().iter().enumerate().map(moved_value).collect();
    for theta in [table.slot_values(), &table.spread(&moved)] {
        let (term, x) = (kernel.term(theta), Points::of(x));
        let outcome = check_matrix(term, x).and_then(|()| check_derivatives(term, x, &slots));
        outcome.and_then(|()| check_input_derivatives(term, x)).map_err(|reason| {
            Error::kernel(&kernel.name(), format!("{reason} (with the parameters at {theta:?})"))
        })?;
    }
    Ok(())
}

/// A nearby value, by a factor that differs from one parameter to the next.
fn moved_value((index, param): (usize, &NamedParam)) -> f64 {
    let (lower, upper) = param.bounds().unwrap_or((f64::MIN, f64::MAX));
    let factor = if param.is_fixed() { 1.0 } else { 0.9 - 0.03 * (index % 7) as f64 };
    (param.value() * factor).clamp(lower, upper)
}

fn check_matrix(term: Term<'_>, x: Points<'_>) -> Result<(), String> {
    let n = x.len();
    let (mut matrix, mut diagonal) = (DMatrix::zeros(n, n), vec![0.0; n]);
    term.fill(x, x, matrix.as_mut_slice());
    term.diagonal(x, &mut diagonal);
    let pairs = || (0..n).flat_map(|i| (0..n).map(move |j| (i, j)));
    if let Some((i, j)) = pairs().find(|&pair| !matrix[pair].is_finite()) {
        return Err(format!("it gives {} for rows {i} and {j}", matrix[(i, j)]));
    }
    let size = matrix.amax();
    let agree = |a: f64, b: f64| (a - b).abs() <= 1e-11 * size;
    for (i, j) in pairs() {
        let (entry, mirror) = (matrix[(i, j)], matrix[(j, i)]);
        let value = term.value(x.rows(i..i + 1), x.rows(j..j + 1));
        if !agree(entry, value) || (i == j && !agree(entry, diagonal[i])) {
            return Err(format!(
                "for rows {i} and {j} its `block` gives {entry} but its `value` gives {value}"
            ));
        }
        if !agree(entry, mirror) {
            return Err(format!(
                "it is not symmetric: rows {i} and {j} give {entry} one way and {mirror} the other"
            ));
        }
    }
    let least = if size > 0.0 { (matrix / size).symmetric_eigenvalues().min() } else { 0.0 };
    if least < -1e-12 * n as f64 {
        return Err(format!(
            "it is not positive semi-definite: its matrix has the eigenvalue {:.3e}",
            least * size
        ));
    }
    Ok(())
}

/// Compares Σ W∘∂K/∂θ by both routes, for weights with no pattern that could hide an error.
fn check_derivatives(term: Term<'_>, x: Points<'_>, slots: &[NamedParam]) -> Result<(), String> {
    let weights: Vec<f64> = (1..=x.len() * x.len()).map(|i| (i as f64).powi(2).sin()).collect();
    let mut sums = vec![0.0; slots.len()];
    term.differentiate(x, x, &mut Contraction::new(&weights, &mut sums, None));
    let mut numerical = vec![0.0; weights.len()];
    for (index, (slot, found)) in slots.iter().zip(sums).enumerate() {
        let fill = |theta: &[f64], block: &mut [f64]| Term { theta, ..term }.fill(x, x, block);
        let rounding =
            finite_difference(&fill, term.theta, index, slot.kind.domain, &mut numerical);
        let expected = vector::dot(&weights, &numerical);
        let largest = numerical.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
        let is_close = (found - expected).abs() <= (1e-7 * largest + rounding) * x.len() as f64;
        if !is_close {
            return Err(format!(
                "its derivative by {:?} is wrong: a weighted sum over all pairs gives {found:e}, where finite differences give {expected:e}",
                slot.name
            ));
        }
    }
    Ok(())
}

/// Compares the derivatives by the inputs, if there are any, on pairs of successive points.
fn check_input_derivatives(term: Term<'_>, x: Points<'_>) -> Result<(), String> {
    let columns = x.columns();
    for row in 1..x.len() {
        let (a, b) = (row_major(x.row(row - 1)), row_major(x.row(row)));
        let (i, j) = (row % columns, row / columns % columns);
        let derivative =
            |b: &[f64], of_b| term.input_derivative(Points::one(&a), Points::one(b), i, of_b);
        let (Some(first), Some(second)) = (derivative(&b, None), derivative(&b, Some(j))) else {
            continue;
        };
        let agrees = |found: f64, f: &dyn Fn(&[f64]) -> f64, point: &[f64], column: usize| {
            let mut expected = [0.0];
            let fill = |point: &[f64], out: &mut [f64]| out[0] = f(point);
            let rounding = finite_difference(&fill, point, column, Domain::Real, &mut expected);
            let expected = expected[0];
            // Where the points meet, a kernel may be too rough for differences.
            if (found - expected).abs() <= 1e-5 * expected.abs() + 100.0 * rounding
                || a[i] == b[i]
                || a[j] == b[j]
            {
                return Ok(());
            }
            Err(format!(
                "its `input_derivative` for rows {} and {row} gives {found:e}, where finite differences in column {column} give {expected:e}",
                row - 1
            ))
        };
        agrees(first, &|a| term.value(Points::one(a), Points::one(&b)), &a, i)?;
        agrees(second, &|b| derivative(b, None).unwrap_or(f64::NAN), &b, j)?;
    }
    Ok(())
}
