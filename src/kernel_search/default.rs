//! A model for a table about which nothing is known.

use crate::Result;
use crate::data::{Inputs, Observations, Outputs, read_points};
use crate::fit::{self, Doubt, FitOptions, TargetScale};
use crate::gp::{self, Gp, Posterior};
use crate::kernels::{BoxedKernel, Kernel, Matern};
use crate::params::{NamedParam, Param, Role, Tabulated};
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

/// On many rows, only the state-space solver works on one thread.
pub(super) fn takes_linear_time(gp: &Gp, data: &Observations) -> bool {
    !gp.plan(data).cost.effort.is_threaded
}

/// Fits a `gp`, to a sample of the rows if all of them would be slow.
pub(super) fn fitted(gp: &Gp, data: Observations, options: &FitOptions<'_>) -> Result<Posterior> {
    let plan = gp.plan(&data).of_regression(data.x.ncols());
    if takes_linear_time(gp, &data) || plan.cost.effort.flops <= Effort::cubic(MOST_ROWS).flops {
        return gp.fit_to(data, options);
    }
    plan.check_memory("conditioning", [0.0, 1.0], 0.0)?;
    let few = gp.fit_to(sample(&data, MOST_ROWS), options)?;
    let doubt = few.doubt.as_ref().map_or(Doubt::NONE, |own| own.doubt.clone());
    let mut posterior = Posterior::new(few.gp().clone(), data)?.with_doubt(doubt)?;
    posterior.report = few.report;
    Ok(posterior)
}

/// With each length scale at this `multiple` of √d deviations of its column.
fn matern(data: &Observations, multiple: f64) -> Result<BoxedKernel> {
    let columns = data.x.ncols();
    let lengths = spreads(data).into_iter().map(|own| multiple * own * (columns as f64).sqrt());
    Ok(match columns {
        1 => Matern::new(multiple * spreads(data)[0]).boxed(),
        ..=MOST_LENGTHS => {
            let is_length =
                |own: &NamedParam| own.kind.role == Role::Scale && own.kind.y_power == 0.0;
            Gp::new(Matern::ard(lengths)).with_priors_for(data, is_length)?.kernel().clone()
        }
        _ => Matern::ard(lengths.map(Param::fixed)).boxed(),
    })
}

/// The kernel of [`Gp::auto`] for the table `x`, to use in any other model.
///
/// Past 200 columns its length scales are fixed, each at √d deviations of its column.
///
/// ```
/// use covary::{classification::Classifier, kernel_search::default_kernel};
///
/// let x = Vec::from_iter((0..30).map(f64::from).map(|i| [1e5 * (i * i).sin(), 1e-3 * i.cos()]));
/// let labels = Vec::from_iter(x.iter().map(|row| row[1] > 0.0));
/// let posterior = Classifier::new(default_kernel(&x)?).fit(&x, &labels)?;
/// assert_eq!(posterior.predict(&[[0.0, 5e-4], [0.0, -5e-4]])?.labels(), [true, false]);
/// # Ok::<(), covary::Error>(())
/// ```
///
/// # Errors
/// If the points are invalid, or there are none.
pub fn default_kernel(x: &(impl Inputs + ?Sized)) -> Result<BoxedKernel> {
    let x = read_points(x, "x")?;
    fit::ensure_points(x.nrows())?;
    // The priors on lengths depend on the points alone.
    matern(&Observations::new(&x, &Vec::from_iter(0..x.nrows()))?, 1.0)
}

/// The prior that [`Gp::auto`] fits, with its values at a good start.
pub(super) fn default_prior(data: &Observations, options: &FitOptions<'_>) -> Result<Gp> {
    fit::ensure_points(data.len())?;
    let columns = data.x.ncols();
    if columns <= MOST_LENGTHS {
        let has_few_rows = columns > 1 && data.len() < 10 * columns;
        let gp = Gp::new(matern(data, 1.0)?);
        return if has_few_rows { gp.with_priors_for(data, |_| true) } else { Ok(gp) };
    }
    let (few, mut best) = (sample(data, MOST_ROWS / 3), None::<(f64, Gp)>);
    for multiple in [0.25, 0.5, 1.0, 2.0, 4.0, 16.0] {
        let gp = Gp::new(matern(data, multiple)?)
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
    /// deviations. Past 1,500 rows in several columns, the parameters are learned from a sample of that many, and the report and its warnings are
    /// about those.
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
        Self::auto_with(x, y, FitOptions::new())
    }

    /// [`auto`](Self::auto), with options. Past four columns it takes three starts, unless they set another limit.
    ///
    /// # Errors
    /// As [`fit_with`](Self::fit_with).
    pub fn auto_with(
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<Posterior> {
        let (data, options) = (Observations::new(x, y)?, options.timed());
        let options = if data.x.ncols() <= 4 { options } else { options.with_usual_starts(3) };
        fitted(&default_prior(&data, &options)?, data, &options)
    }
}
