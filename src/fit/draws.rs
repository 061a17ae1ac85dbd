//! A few draws of the parameters from their posterior, under the default priors.
//!
//! The curvature at the optimum will not do for few rows: a fit that has run off to no noise, or to an
//! infinite length, has none there, and lies far from where the probability is.

use super::priors::{Breadth, default_prior};
use super::space::Space;
use super::{Finding, FitOptions, FitReport, Model, Optimum, starts};
use crate::Result;
use crate::numeric::{Evaluation, Search, State, hamiltonian, parallel, upper_inverse};
use crate::params::Role;
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

/// Beyond so many rows, or so many for each parameter, the values are known well enough for a formula.
const MOST_ROWS: usize = 300;
const MOST_ROWS_PER_PARAMETER: usize = 30;
/// The chains, and the trajectories of each after which a draw is kept.
const CHAINS: usize = 8;
const KEPT: [usize; 2] = [3, 5];
/// The fit's optima from which a mode is sought, and the steps to each mode.
const OPTIMA: usize = 3;
const STEPS: usize = 20;
/// One that is more nats below the best is no guide.
const RIVAL: f64 = 10.0;
/// The share of the variance that noise may have, if a column is to be called irrelevant.
const MOST_NOISE: f64 = 0.15;
/// No kernel is quite right, so the evidence overstates the case for one reading of few rows against another.
/// The modes' probabilities are raised to this power, unless there is a period, which has false modes everywhere.
const TEMPERING: f64 = 1.0 / 3.0;
/// Modes whose heights are this near are one.
const SAME_MODE: f64 = 0.1;

/// Whether a model with this many `rows` and free `parameters` is to have draws.
pub(crate) fn needs_draws(rows: usize, parameters: usize) -> bool {
    rows <= MOST_ROWS && rows < MOST_ROWS_PER_PARAMETER * parameters
}

/// Values for each of the model's parameters, given the `fitted` ones. There are none if the fit was cut
/// short, or its limits leave no room. The `report` loses any findings that they do not bear out.
pub(crate) fn draws(
    model: &impl Model,
    fitted: &[f64],
    breadth: Breadth,
    report: &mut FitReport,
    options: &FitOptions<'_>,
) -> Result<Vec<Vec<f64>>> {
    let trajectories = KEPT[KEPT.len() - 1];
    let evaluations = (OPTIMA + 3) * STEPS + CHAINS * trajectories * hamiltonian::LEAPFROGS;
    let has_room =
        options.max_evaluations.is_none_or(|most| report.evaluations + evaluations <= most);
    if !(has_room && report.is_complete()) {
        return Ok(Vec::new());
    }
    let space = Space::new(model)?;
    if space.axes.is_empty() || space.targets.is_constant {
        return Ok(Vec::new());
    }
    let target = Target::new(model, &space, breadth, options);
    let flops =
        if space.most_at_once > 1 { evaluations as f64 * model.effort().flops } else { 0.0 };

    let height = |optimum: &Optimum| optimum.objective() + optimum.log_prior();
    let is_rival = |other: &&Optimum| height(other) > height(&report.optima[0]) - RIVAL;
    let others = report.optima.iter().skip(1).filter(is_rival).map(Optimum::values);
    let optima = [fitted].into_iter().chain(others).take(OPTIMA);
    let mut starts =
        Vec::from_iter(optima.map(|values| starts::revived(&space, &space.point_of(values))));
    starts.extend([starts::central, starts::smooth, starts::rough].map(|start| start(&space)));
    let mut modes: Vec<Mode> = Vec::new();
    for mode in parallel::map(starts, flops, |start| target.mode(start)) {
        let is_new =
            |mode: &Mode| modes.iter().all(|other| (other.height - mode.height).abs() > SAME_MODE);
        modes.extend(mode?.filter(is_new));
    }

    let power = if space.periods().next().is_some() { 1.0 } else { TEMPERING };
    let homes = shared_among(&modes, power);
    let chains = parallel::map(homes.into_iter().zip(0..), flops, |(mode, seed)| {
        let density = |u: &DVector<f64>| target.density(mode, u);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let visited = hamiltonian::chain(density, space.axes.len(), trajectories, &mut rng)?;
        let kept = KEPT.iter().filter_map(|count| visited.get(count - 1));
        Ok(Vec::from_iter(kept.map(|u| {
            let mut values = space.values(&target.within_bounds(&mode.at(u)));
            model.fold_jitter_into_noise(&mut values);
            values
        })))
    });
    let draws = chains.into_iter().collect::<Result<Vec<_>>>()?.concat();
    review_limits(&space, &draws, report);
    Ok(draws)
}

/// A length that the fit found infinite is so only if the draws agree, and leave little to noise. Otherwise the
/// rows are too few to tell a column that is irrelevant from one whose effect is intricate.
fn review_limits(space: &Space<'_>, draws: &[Vec<f64>], report: &mut FitReport) {
    let points = Vec::from_iter(draws.iter().map(|values| space.point_of(values)));
    let mostly = |holds: &dyn Fn(&DVector<f64>) -> bool| {
        8 * points.iter().filter(|point| holds(point)).count() >= 7 * points.len()
    };
    let axes = || space.axes.iter().enumerate();
    let can_tell = space.rows() >= 3 * space.axes.len()
        && axes().all(|(i, axis)| {
            axis.role != Role::Noise || mostly(&|point| point[i].exp() < MOST_NOISE)
        });
    for (i, axis) in axes() {
        let finding = &mut report.estimates[axis.param].finding;
        if *finding == Some(Finding::Unbounded)
            && !(can_tell && mostly(&|point| point[i] > axis.likely.1 + 1.0))
        {
            *finding = Some(Finding::Undetermined);
        }
    }
}

/// A mode for each chain, in proportion to a `power` of their probabilities by Laplace's method.
fn shared_among(modes: &[Mode], power: f64) -> Vec<&Mode> {
    let log_mass = |mode: &Mode| mode.height + mode.root.diagonal().abs().map(f64::ln).sum();
    let most = modes.iter().map(log_mass).fold(f64::NEG_INFINITY, f64::max);
    let mut total = 0.0;
    let cumulative = Vec::from_iter(modes.iter().map(|mode| {
        total += (power * (log_mass(mode) - most)).exp();
        total
    }));
    let levels = (0..CHAINS).map(|chain| total * (chain as f64 + 0.5) / CHAINS as f64);
    levels.filter_map(|level| modes.get(cumulative.partition_point(|&sum| sum < level))).collect()
}

struct Mode {
    point: DVector<f64>,
    height: f64,
    /// An upper triangular root of the inverse curvature, and the curvature's diagonal.
    root: DMatrix<f64>,
    stiffness: DVector<f64>,
}

impl Mode {
    fn at(&self, u: &DVector<f64>) -> DVector<f64> {
        &self.point + &self.root * u
    }
}

/// The posterior density of the search's coordinates.
struct Target<'a, 'o, M> {
    model: &'a M,
    space: &'a Space<'a>,
    options: &'a FitOptions<'o>,
    /// For each axis, the default prior unless the user gave one.
    priors: Vec<Option<(f64, f64)>>,
}

impl<'a, 'o, M: Model> Target<'a, 'o, M> {
    fn new(
        model: &'a M,
        space: &'a Space<'a>,
        breadth: Breadth,
        options: &'a FitOptions<'o>,
    ) -> Self {
        let default =
            |axis| space.param(axis).prior().is_none().then(|| default_prior(space, axis, breadth));
        Self { model, space, options, priors: space.axes.iter().map(default).collect() }
    }

    fn within_bounds(&self, point: &DVector<f64>) -> DVector<f64> {
        point.map_with_location(|i, _, z| self.space.axes[i].clamp(z))
    }

    fn evaluate(&self, point: &DVector<f64>) -> Result<Option<Evaluation>> {
        if self.options.is_late() {
            return Ok(None);
        }
        let mut evaluation = self.space.evaluate(self.model, point, f64::NEG_INFINITY, &[])?;
        if let Some(Evaluation { value, slopes: Some(slopes), .. }) = &mut evaluation {
            for (i, (prior, axis)) in self.priors.iter().zip(&self.space.axes).enumerate() {
                let [height, slope, curvature] = match *prior {
                    Some((mean, std_dev)) => {
                        let (gap, precision) = (point[i] - mean, std_dev.powi(-2));
                        [-0.5 * precision * gap * gap, -precision * gap, precision]
                    }
                    // The user's is a density of the value, which lacks the Jacobian.
                    None if axis.is_logarithmic() => [point[i], 1.0, 0.25],
                    None => [0.0; 3],
                };
                *value += height;
                slopes.gradient[i] += slope;
                slopes.curvature[(i, i)] += curvature;
            }
        }
        Ok(evaluation)
    }

    fn mode(&self, start: DVector<f64>) -> Result<Option<Mode>> {
        let begin = |first| Search::new(start.clone(), first, self.space.bounds(&start));
        let Some(mut search) = self.evaluate(&start)?.and_then(begin) else { return Ok(None) };
        while search.state() == State::Climbing && search.steps() < STEPS {
            search.advance(self.evaluate(&search.trial())?);
        }
        // So that a kernel has the same draws whether it is written with a length or its inverse.
        let sign = |j: usize| {
            if self.space.param(&self.space.axes[j]).kind.x_power < 0.0 { -1.0 } else { 1.0 }
        };
        Ok(search.curvature().clone().cholesky().map(|factor| Mode {
            point: search.point().clone(),
            height: search.value(),
            root: upper_inverse(&factor.l().transpose())
                .map_with_location(|_, j, entry| sign(j) * entry),
            stiffness: search.curvature().diagonal(),
        }))
    }

    /// In the coordinates that make a `mode` standard normal. Past a bound it falls away as fast as the mode does.
    fn density(&self, mode: &Mode, u: &DVector<f64>) -> Result<Option<(f64, DVector<f64>)>> {
        let point = mode.at(u);
        let within = self.within_bounds(&point);
        let excess = point - &within;
        let force = excess.component_mul(&mode.stiffness) * 4.0;
        Ok(self.evaluate(&within)?.and_then(Evaluation::finite).map(|(value, _, slopes, _)| {
            let gradient = slopes
                .gradient
                .zip_map(&force, |slope, force| if force == 0.0 { slope } else { -force });
            (value - 0.5 * force.dot(&excess), mode.root.tr_mul(&gradient))
        }))
    }
}
