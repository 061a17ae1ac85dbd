//! Targets, with their known noise and missing values.

use super::Inputs;
use crate::numeric::memory;
use crate::{Error, Result};
use nalgebra::DMatrix;
use std::ops::Range;

/// Targets, passed by reference: any one-column [`Inputs`], or [`Targets`].
pub trait Outputs: sealed::Outputs {}

impl<T: sealed::Outputs + ?Sized> Outputs for T {}

mod sealed {
    pub trait Outputs {
        fn to_targets(&self) -> super::Targets;

        /// Whether it has this many rows, and is sound as far as is known without reading them.
        fn has_rows(&self, count: usize) -> bool;

        fn part(&self, rows: super::Range<usize>) -> super::Targets;
    }
}

impl<T: Inputs + ?Sized> sealed::Outputs for T {
    fn to_targets(&self) -> Targets {
        Targets::new(self)
    }

    fn has_rows(&self, count: usize) -> bool {
        self.count_rows() == count
    }

    fn part(&self, rows: Range<usize>) -> Targets {
        Targets {
            values: self.read_rows("y", rows).and_then(|table| column(table, "y")),
            noise: None,
            skip_missing: false,
        }
    }
}

impl sealed::Outputs for Targets {
    fn to_targets(&self) -> Targets {
        self.clone()
    }

    fn has_rows(&self, count: usize) -> bool {
        let mut lists =
            [&self.values].into_iter().chain(self.noise.as_ref().map(|noise| &noise.values));
        lists.all(|values| values.as_ref().is_ok_and(|values| values.len() == count))
    }

    fn part(&self, rows: Range<usize>) -> Targets {
        let part = |values: &Result<Vec<f64>>| {
            Ok(values.as_ref().map_err(Clone::clone)?[rows.clone()].into())
        };
        let noise =
            self.noise.as_ref().map(|noise| Noise { values: part(&noise.values), ..*noise });
        Self { values: part(&self.values), noise, ..*self }
    }
}

impl sealed::Outputs for &Targets {
    fn to_targets(&self) -> Targets {
        (*self).clone()
    }

    fn has_rows(&self, count: usize) -> bool {
        (*self).has_rows(count)
    }

    fn part(&self, rows: Range<usize>) -> Targets {
        (*self).part(rows)
    }
}

/// Targets that have noise of a known size, or gaps.
///
/// Known noise is added to the model's own. `predict_observed` expects a new row to have as much as
/// is typical of these. Faults are reported by the call that uses the targets.
///
/// ```
/// use covary::prelude::*;
///
/// let y = Targets::new(&[1.0, f64::NAN, 0.5]).with_noise_std_devs(&[0.1, 0.1, 0.3]).skip_missing();
/// let posterior = Gp::new(Rbf::new(1.0)).condition(&[0.0, 1.0, 2.0], &y)?;
/// assert_eq!(posterior.targets().len(), 2);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Targets {
    pub(super) values: Result<Vec<f64>>,
    pub(super) noise: Option<Noise>,
    pub(super) skip_missing: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Noise {
    pub values: Result<Vec<f64>>,
    pub is_std_dev: bool,
}

const NOISE: &str = "the known noise";

impl Targets {
    /// A copy of `y`, with no known noise.
    pub fn new(y: &(impl Inputs + ?Sized)) -> Self {
        Self { values: read_column(y, "y"), noise: None, skip_missing: false }
    }

    /// Sets each target's known noise variance.
    #[must_use]
    pub fn with_noise_variances(self, variances: &(impl Inputs + ?Sized)) -> Self {
        let noise = Noise { values: read_column(variances, NOISE), is_std_dev: false };
        Self { noise: Some(noise), ..self }
    }

    /// Sets each target's known noise as a standard deviation, such as an error bar.
    #[must_use]
    pub fn with_noise_std_devs(self, std_devs: &(impl Inputs + ?Sized)) -> Self {
        let noise = Noise { values: read_column(std_devs, NOISE), is_std_dev: true };
        Self { noise: Some(noise), ..self }
    }

    /// Drops the rows whose target is NaN, whatever else they hold. Errors, warnings and
    /// [`remove`](crate::Posterior::remove) still count rows as they were given.
    #[must_use]
    pub fn skip_missing(self) -> Self {
        Self { skip_missing: true, ..self }
    }
}

fn read_column(values: &(impl Inputs + ?Sized), what: &'static str) -> Result<Vec<f64>> {
    column(values.to_matrix(what)?, what)
}

fn column(matrix: DMatrix<f64>, what: &'static str) -> Result<Vec<f64>> {
    match matrix.ncols() {
        0 | 1 => Ok(matrix.data.into()),
        columns => Err(Error::argument(
            what,
            format!("it has {columns} columns; give one number for each row"),
        )),
    }
}

/// The targets that are kept, all finite.
#[derive(Clone, Debug, Default)]
pub(crate) struct CheckedTargets {
    pub values: Vec<f64>,
    pub noise_variances: Vec<f64>,
    /// Whether those were given.
    pub has_noise: bool,
    /// Where each stood among the rows given.
    pub rows: Vec<usize>,
}

/// Checks that there is a target for each of `expected` points.
pub(crate) fn read_targets(y: &(impl Outputs + ?Sized), expected: usize) -> Result<CheckedTargets> {
    check(y.to_targets(), 0..expected)
}

/// Checks the targets of these `rows`.
pub(super) fn check(targets: Targets, rows: Range<usize>) -> Result<CheckedTargets> {
    let (expected, values) = (rows.len(), targets.values?);
    let advice = match values.len() {
        found if found == expected => "give one for each point",
        1 => {
            "give one for each point; a flat list means points on a line, so write one point as `&[[a, b]]`"
        }
        _ if values.iter().filter(|value| !value.is_nan()).count() == expected => {
            "give one for each point; a cross-validation has only the rows that were kept, so score it against the posterior's `targets()`"
        }
        _ => "give one for each point",
    };
    let of_length = |what, values: Vec<f64>| match values.len() {
        found if found == expected => Ok(values),
        found => Err(Error::Mismatch { what, expected, found, advice }),
    };
    let mut values = of_length("targets", values)?;
    let has_noise = targets.noise.is_some();
    let (mut noise_variances, is_std_dev) = match targets.noise {
        Some(noise) => (of_length("known noise values", noise.values?)?, noise.is_std_dev),
        None => (memory::zeros(expected)?, false),
    };
    let mut rows = memory::collect(rows)?;
    if targets.skip_missing {
        let kept = Vec::from_iter((0..expected).filter(|&i| !values[i].is_nan()));
        rows = kept.iter().map(|&i| rows[i]).collect();
        [values, noise_variances] =
            [values, noise_variances].map(|all| kept.iter().map(|&i| all[i]).collect());
    }
    for ((&row, &value), noise) in rows.iter().zip(&values).zip(&mut noise_variances) {
        if *noise < 0.0 {
            return Err(Error::argument(
                "known noise",
                format!("row {row} has {noise}, but noise cannot be negative"),
            ));
        }
        if is_std_dev {
            *noise *= *noise;
        }
        if !(value.is_finite() && noise.is_finite()) {
            super::finite("y", row, 0, value)?;
            super::finite("the known noise variance", row, 0, *noise)?;
        }
    }
    Ok(CheckedTargets { values, noise_variances, has_noise, rows })
}
