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
            sizes: None,
            skip_missing: false,
        }
    }
}

impl sealed::Outputs for Targets {
    fn to_targets(&self) -> Targets {
        self.clone()
    }

    fn has_rows(&self, count: usize) -> bool {
        let mut lists = [&self.values]
            .into_iter()
            .chain(self.noise.as_ref().map(|noise| &noise.values))
            .chain(self.sizes.as_ref().map(|(_, sizes)| sizes));
        lists.all(|values| values.as_ref().is_ok_and(|values| values.len() == count))
    }

    fn part(&self, rows: Range<usize>) -> Targets {
        let part = |values: &Result<Vec<f64>>| {
            Ok(values.as_ref().map_err(Clone::clone)?[rows.clone()].into())
        };
        let noise =
            self.noise.as_ref().map(|noise| Noise { values: part(&noise.values), ..*noise });
        let sizes = self.sizes.as_ref().map(|(known, sizes)| (*known, part(sizes)));
        Self { values: part(&self.values), noise, sizes, ..*self }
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

/// Targets that have noise of a known size, or gaps, or that are counts with exposures or trials.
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
    sizes: Option<(Known, Result<Vec<f64>>)>,
    pub(super) skip_missing: bool,
}

/// What a model can be told of each target, beside its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Known {
    Nothing,
    Noise,
    Exposures,
    Trials,
}

impl Known {
    fn name(self) -> &'static str {
        match self {
            Self::Nothing | Self::Noise => "known noise",
            Self::Exposures => "exposures",
            Self::Trials => "trials",
        }
    }

    fn refusal(self) -> Error {
        let reason = match self {
            Self::Exposures => {
                "only `Family::poisson` and `negative_binomial` take them; use one, or leave them out"
            }
            Self::Trials => "only `Family::binomial` takes them; use it, or leave them out",
            _ => {
                "of the families, only `student_t` and `varying_noise` take it; use one, or leave it out"
            }
        };
        Error::argument(self.name(), reason)
    }

    fn fault(self, value: f64) -> Option<&'static str> {
        match self {
            Self::Exposures if !(0.0..f64::INFINITY).contains(&value) => {
                Some("an exposure is finite and not negative")
            }
            Self::Trials if !(value >= 0.0 && value.fract() == 0.0) => {
                Some("a number of trials is whole and not negative")
            }
            _ => (value < 0.0).then_some("noise cannot be negative"),
        }
    }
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
        Self { values: read_column(y, "y"), noise: None, sizes: None, skip_missing: false }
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

    /// Sets the time, area or population over which each count was taken, for
    /// [`Family::poisson`](crate::generalized::Family::poisson) or `negative_binomial`.
    #[must_use]
    pub fn with_exposures(self, exposures: &(impl Inputs + ?Sized)) -> Self {
        Self { sizes: Some((Known::Exposures, read_column(exposures, "the exposures"))), ..self }
    }

    /// Sets the number of trials of which each target counts the successes, for
    /// [`Family::binomial`](crate::generalized::Family::binomial).
    #[must_use]
    pub fn with_trials(self, trials: &(impl Inputs + ?Sized)) -> Self {
        Self { sizes: Some((Known::Trials, read_column(trials, "the trials"))), ..self }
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
    /// What is [`Known`] of each, or zeros, and whether it was given.
    pub known: Vec<f64>,
    pub has_known: bool,
    /// Where each stood among the rows given.
    pub rows: Vec<usize>,
}

/// Checks that there is a target for each of `expected` points.
pub(crate) fn read_targets(
    y: &(impl Outputs + ?Sized),
    expected: usize,
    accepted: Known,
) -> Result<CheckedTargets> {
    check(y.to_targets(), 0..expected, accepted)
}

/// Checks the targets of these `rows`.
pub(super) fn check(
    targets: Targets,
    rows: Range<usize>,
    accepted: Known,
) -> Result<CheckedTargets> {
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
    let is_std_dev = targets.noise.as_ref().is_some_and(|noise| noise.is_std_dev);
    let noise = targets.noise.map(|noise| (Known::Noise, noise.values));
    let mut given = None;
    for (known, values) in noise.into_iter().chain(targets.sizes) {
        if known != accepted {
            return Err(known.refusal());
        }
        given = Some(of_length(
            if known == Known::Noise { "known noise values" } else { known.name() },
            values?,
        )?);
    }
    let (has_known, mut known) =
        (given.is_some(), given.map_or_else(|| memory::zeros(expected), Ok)?);
    let mut rows = memory::collect(rows)?;
    if targets.skip_missing {
        let kept = Vec::from_iter((0..expected).filter(|&i| !values[i].is_nan()));
        rows = kept.iter().map(|&i| rows[i]).collect();
        [values, known] = [values, known].map(|all| kept.iter().map(|&i| all[i]).collect());
    }
    for ((&row, &value), noise) in rows.iter().zip(&values).zip(&mut known) {
        if let Some(rule) = accepted.fault(*noise) {
            return Err(Error::argument(
                accepted.name(),
                format!("row {row} has {noise}, but {rule}"),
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
    Ok(CheckedTargets { values, known, has_known, rows })
}
