//! A model for a table about which nothing is known.

use crate::Result;
use crate::data::{Inputs, Observations, Outputs};
use crate::fit::{self, Doubt, FitOptions, TargetScale};
use crate::gp::{self, Gp, Posterior};
use crate::kernels::Matern;
use crate::params::{Param, Role, Tabulated};
use crate::solver::Effort;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

/// Past this many columns, their length scales are learned together.
pub(super) const MOST_LENGTHS: usize = 200;
/// With a dense solver, parameters are learned from this many rows at most.
const MOST_ROWS: usize = 1500;

/// At most `count` of the rows, the same ones on every run.
pub(super) fn sample(data: &Observations, count: usize) -> Observations {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut rows = rand::seq::index::sample(&mut rng, data.len(), count.min(data.len())).into_vec();
    rows.sort_unstable();
    data.select(&rows)
}

/// Each column's deviation, or for a constant one its size.
pub(super) fn spreads(data: &Observations) -> Vec<f64> {
    (0..data.x.ncols())
        .map(|j| TargetScale::new(data.points().column(j), &[], None).spread)
        .collect()
}

/// Fits a `gp`, to a sample of the rows if all of them would be slow.
pub(super) fn fitted(gp: &Gp, data: Observations, options: &FitOptions<'_>) -> Result<Posterior> {
    let plan = gp.plan(&data).of_regression(data.x.ncols());
    if !plan.cost.effort.is_threaded || plan.cost.effort.flops <= Effort::cubic(MOST_ROWS).flops {
        return gp.fit_to(data, options);
    }
    plan.check_memory("conditioning", [0.0, 1.0], 0.0)?;
    let few = gp.fit_to(sample(&data, MOST_ROWS), options)?;
    let doubt = few.doubt.as_ref().map_or(Doubt::NONE, |own| own.doubt.clone());
    Posterior::new(few.gp().clone(), data)?.with_doubt(doubt)
}

/// The prior that [`Gp::auto`] fits, with its values at a good start.
pub(super) fn default_prior(data: &Observations, options: &FitOptions<'_>) -> Result<Gp> {
    fit::ensure_points(data.len())?;
    let (spreads, columns) = (spreads(data), data.x.ncols());
    let lengths = |multiple: f64| {
        spreads.iter().map(move |spread| multiple * spread * (columns as f64).sqrt())
    };
    if columns == 1 {
        return Ok(Gp::new(Matern::new(spreads[0])));
    } else if columns <= MOST_LENGTHS {
        return Gp::new(Matern::ard(lengths(1.0))).with_priors_for(data, |param| {
            param.kind.role == Role::Scale && param.kind.y_power == 0.0 || data.len() < 10 * columns
        });
    }
    let (few, mut best) = (sample(data, MOST_ROWS / 3), None::<(f64, Gp)>);
    for multiple in [0.25, 0.5, 1.0, 2.0, 4.0, 16.0] {
        let gp = Gp::new(Matern::ard(lengths(multiple).map(Param::fixed)))
            .with_priors_for(&few, |param| param.kind.role == Role::Noise)?;
        let gp = gp.with_values(&gp::search(&gp, &few, &options.clone().localised())?.values);
        let evidence = Posterior::new(gp.clone(), few.clone())?.log_marginal_likelihood();
        if best.as_ref().is_none_or(|(most, _)| evidence > *most) {
            best = Some((evidence, gp));
        }
    }
    Ok(best.expect("there are multiples").1)
}

impl Gp {
    /// Fits a sound model to any table, with no kernel given.
    ///
    /// The kernel is [`Matern`] with ν = 5/2. Each of up to 200 columns has its own length scale, under a
    /// [prior](Self::with_default_priors) that keeps it from chasing noise. More columns share one multiple of their own
    /// deviations. Past 1,500 rows in several columns, the parameters are learned from a sample, and there is no report.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// let x = Vec::from_iter((0..40).map(f64::from).map(|i| [1e5 * (i * i).sin(), 1e-3 * i.cos(), i]));
    /// let y = Vec::from_iter(x.iter().map(|row| (row[0] / 5e4).sin()));
    /// assert!((Gp::auto(&x, &y)?.mean_at(&[5e4, 0.0, 7.0])? - 1f64.sin()).abs() < 0.01);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`fit`](Self::fit).
    pub fn auto(x: &(impl Inputs + ?Sized), y: &(impl Outputs + ?Sized)) -> Result<Posterior> {
        let data = Observations::new(x, y)?;
        let options = if data.x.ncols() <= 4 {
            FitOptions::new()
        } else {
            FitOptions::new().with_max_starts(3)
        };
        fitted(&default_prior(&data, &options)?, data, &options)
    }
}
