//! The rows as inference takes them, and the model on them at one set of values.

use super::GeneralizedGp;
use super::prior::Values;
use crate::Result;
use crate::data::Observations;
use crate::fit::{Replan, Request};
use crate::gp::DesignMatrix;
use crate::inference::{
    LatentModel, LatentPrior, Method, Replicates, Sites, Thinned, VaryingNoiseModel, WarpedModel,
};
use crate::kernels::Term;
use crate::likelihood::{Datum, Scatter, Support};
use crate::numeric::Points;
use crate::numeric::vector::quantiles;
use crate::solver::{Covariance, Gram, InducingPoints, Plan};
use nalgebra::{DMatrix, DVector};

pub(super) struct Training {
    pub x: DMatrix<f64>,
    pub data: Vec<Datum>,
    /// Only for noise that varies, whose replicates are one row.
    replicates: Vec<Replicates>,
    /// Targets of any size are taken about their median, and so is the mean, so that iterations keep their digits.
    pub origin: f64,
    /// Any known mean, and any trend.
    pub offsets: DVector<f64>,
    pub design: Option<DesignMatrix>,
    pub plan: Plan,
    pub noise_plan: Option<Plan>,
}

/// The model at one set of values, by the kind of its inference.
pub(super) enum Instance<'a> {
    Latent(LatentModel<'a>, Method),
    Warped(WarpedModel<'a>),
    Varying(VaryingNoiseModel<'a>),
}

/// For each row, the index of its group of replicates. Groups count in the order of their first rows.
fn replicate_groups(data: &Observations) -> Vec<usize> {
    let (mut order, mut groups) = (Vec::from_iter(0..data.len()), vec![0; data.len()]);
    let key = |row: usize| {
        (0..data.x.ncols()).map(move |column| data.x[(row, column)]).chain([data.known_noise[row]])
    };
    order.sort_by(|&a, &b| key(a).partial_cmp(key(b)).expect("they are finite"));
    let mut alike = Vec::from_iter(order.chunk_by(|&a, &b| key(a).eq(key(b))));
    alike.sort_unstable_by_key(|rows| rows[0]);
    alike
        .iter()
        .enumerate()
        .for_each(|(group, rows)| rows.iter().for_each(|&row| groups[row] = group));
    groups
}

impl Training {
    /// Also, if replicates are collapsed, the row that stands for each of those given. There must be some.
    pub fn new(model: &GeneralizedGp, given: &Observations) -> Result<(Self, Vec<usize>)> {
        let (scatter, is_real) =
            (model.scatter(), model.family.description.support == Support::Real);
        let origin = if is_real { quantiles(given.y.as_slice(), [0.5])[0] } else { 0.0 };
        let shift = if matches!(scatter, Scatter::Gaussian) { 0.0 } else { origin };
        let mut data = Vec::from_iter(
            given
                .y
                .iter()
                .zip(&given.known_noise)
                .map(|(y, &known)| Datum { y: y - shift, known: known + model.rounding }),
        );
        let (mut rows, mut groups, mut replicates) = (
            Observations { y: DVector::zeros(given.len()), ..given.clone() },
            Vec::new(),
            Vec::new(),
        );
        if matches!(scatter, Scatter::Varying) {
            let (mut firsts, mut means) = (Vec::new(), Vec::new());
            groups = replicate_groups(given);
            for (row, (&group, datum)) in groups.iter().zip(data).enumerate() {
                if group == firsts.len() {
                    firsts.push(row);
                    means.push(datum);
                    replicates.push(Replicates { count: 0.0, squares: 0.0 });
                }
                // Welford's update.
                let (Replicates { count, squares }, gap) =
                    (&mut replicates[group], datum.y - means[group].y);
                *count += 1.0;
                means[group].y += gap / *count;
                *squares += gap * (datum.y - means[group].y);
            }
            (rows, data) = (rows.select(&firsts), means);
        }
        let (offsets, design) = match model.gp.mean.constant() {
            Some(_) => (rows.y, None),
            None => model
                .gp
                .mean
                .centre(&rows, model.gp.memory_limit)
                .map(|centred| (-centred.targets, centred.design))?,
        };
        let (plan, noise_plan) = plans(model, &rows.x);
        Ok((
            Self { x: rows.x, data, replicates, origin, offsets, design, plan, noise_plan },
            groups,
        ))
    }

    pub fn select(&self, model: &GeneralizedGp, rows: &[usize]) -> Self {
        let x = self.x.select_rows(rows);
        let (plan, noise_plan) = plans(model, &x);
        Self {
            x,
            data: rows.iter().map(|&row| self.data[row]).collect(),
            replicates: rows.iter().filter_map(|&row| self.replicates.get(row).copied()).collect(),
            origin: self.origin,
            offsets: self.offsets.select_rows(rows),
            design: self.design.as_ref().map(|design| design.select(rows)),
            plan,
            noise_plan,
        }
    }

    /// With what `change` makes of its plan, given these values in the slots.
    pub fn replanned(&self, model: &GeneralizedGp, slots: &[f64], change: Replan) -> Option<Self> {
        let plan = change(
            &self.plan,
            Gram { kernel: model.values_from(slots).kernel, points: Points::of(&self.x) },
        )?;
        Some(Self { plan, ..self.select(model, &Vec::from_iter(0..self.data.len())) })
    }

    /// The mean variance that the jitter adds to a row.
    pub fn jitter(&self, kernel: Term<'_>) -> f64 {
        let variances = DVector::from(Gram { kernel, points: Points::of(&self.x) }.diagonal());
        (variances * self.plan.search_jitter()).mean()
    }

    /// The root mean square of the replicates about their own means.
    pub fn spread_within(&self) -> f64 {
        let [count, squares] = self
            .replicates
            .iter()
            .fold([0.0; 2], |[count, squares], own| [count + own.count, squares + own.squares]);
        (squares / f64::max(count, 1.0)).sqrt()
    }

    /// Refuses an iteration that there is no room for, beside some factors that are `held`. Returns how many
    /// evaluations of a search may run at once.
    pub fn check_memory(&self, model: &GeneralizedGp, held: usize) -> Result<usize> {
        let functions = self.design.as_ref().map_or(0, |design| design.values.ncols());
        let more = (Method::EACH_ROW + (3 * self.x.ncols() + 12 * functions) as f64)
            * self.data.len() as f64;
        let factors = Method::FACTORS + held as f64;
        let Some(other) = &self.noise_plan else {
            return self.plan.check_search_memory(factors, model.params().len(), more);
        };
        let [small, large] = if other.cost.size > self.plan.cost.size {
            [&self.plan, other]
        } else {
            [other, &self.plan]
        };
        large.check_search_memory(
            factors + 2.0,
            model.params().len(),
            more + (factors + 2.0) * small.cost.size,
        )
    }

    /// Runs `work` on the model with these values in its slots, whose iteration is to have this `tolerance`.
    pub fn instance<R>(
        &self,
        model: &GeneralizedGp,
        slots: &[f64],
        tolerance: f64,
        work: impl FnOnce(Instance<'_>) -> Result<R>,
    ) -> Result<R> {
        let (Values { kernel, noise_variance, nugget, theta, mean }, points) =
            (model.values_from(slots), Points::of(&self.x));
        let (gram, mean, data) = (Gram { kernel, points }, mean - self.origin, &self.data[..]);
        let mut prior = match model.scatter() {
            Scatter::Gaussian => LatentPrior::uncached(&self.plan, gram, mean),
            _ => LatentPrior::new(&self.plan, gram, mean)?,
        };
        prior.mean += &self.offsets;
        prior.basis = self.design.as_ref().map(|design| &design.values);
        (prior.nugget, prior.jitter) = (nugget, self.plan.search_jitter());
        let prior = &prior;
        let latent = |likelihood| LatentModel { prior, likelihood, theta, data, tolerance };
        match (model.scatter(), model.family.noise_kernel.as_ref().zip(self.noise_plan.as_ref())) {
            (Scatter::Own(likelihood), _) => {
                work(Instance::Latent(latent(likelihood), Method::Laplace))
            }
            (Scatter::ScaleMixture(likelihood), _) => {
                // A bound is stationary in its sites, so their error counts squared.
                work(Instance::Latent(
                    LatentModel { tolerance: tolerance.sqrt(), ..latent(likelihood) },
                    Method::Variational,
                ))
            }
            (_, Some((kernel, plan))) => {
                let log_noise = &LatentPrior::new(
                    plan,
                    Gram { kernel: kernel.term(theta), points },
                    noise_variance.ln(),
                )?;
                let tolerance =
                    (1e4 * tolerance * tolerance).max(1e-13) * (1.0 + 1e-3 * data.len() as f64);
                work(Instance::Varying(VaryingNoiseModel {
                    function: prior,
                    log_noise,
                    data,
                    replicates: &self.replicates,
                    tolerance,
                }))
            }
            _ => work(Instance::Warped(WarpedModel {
                prior,
                link: model.family.description.link,
                theta,
                data,
                origin: self.origin,
            })),
        }
    }

    /// The sites from which an iteration begins if it knows no better.
    pub fn first_sites(&self, latent: &LatentModel<'_>, method: Method) -> Sites {
        let n = self.data.len();
        let sites = if let Method::Laplace = method {
            // As in a generalised linear model, each row is expanded about the value that suits it alone.
            let own = |&datum: &Datum| {
                let f = latent.likelihood.bend(latent.theta, datum).at;
                let (at, _) = latent.likelihood.log_density(latent.theta, datum, f);
                [at.curvature.abs(), at.slope + at.curvature.abs() * f]
            };
            self.data.iter().map(own).collect::<Vec<_>>()
        } else {
            // The noise starts as wide as the targets, so that only what lies far from them all is discounted.
            let rests = Vec::from_iter(
                self.data.iter().zip(&self.offsets).map(|(datum, offset)| datum.y - offset),
            );
            let [lower, middle, upper] = quantiles(&rests, [0.25, 0.5, 0.75]);
            let own = |(datum, rest): (&Datum, &f64)| {
                let spread = (upper - lower).powi(2) + 0.2 * (rest - middle).powi(2);
                let precision = (latent.theta[0] + datum.known + spread).recip();
                [precision, precision * datum.y]
            };
            self.data.iter().zip(&rests).map(own).collect()
        };
        Sites::from_fn(2 * n, |k, _| sites[k % n][k / n])
    }
}

/// Each row says little of the log noise, so a few neighbours cannot stand for the rest. Beside Vecchia's approximation of the
/// function, it has so many inducing points.
const NOISE_POINTS: usize = 150;

fn plans(model: &GeneralizedGp, x: &DMatrix<f64>) -> (Plan, Option<Plan>) {
    let (plan, limit) = (model.plan(x), model.gp.memory_limit);
    let of_noise = |kernel: &crate::BoxedKernel| {
        let spread = plan.is_local().then(|| {
            InducingPoints::Count(NOISE_POINTS).among(
                &Observations::new(x, &x.column(0))?,
                None,
                limit,
            )
        });
        // If there is no room to choose them, the dense solver will say so.
        let spread = spread.and_then(Result::ok);
        Plan::through(
            (spread.as_ref().or(model.inducing.as_ref()), None),
            kernel.term(model.values().theta),
            Points::of(x),
            limit,
        )
    };
    let noise_plan = model.family.noise_kernel.as_ref().map(of_noise);
    (plan, noise_plan)
}

impl GeneralizedGp {
    /// A request's directions, with one for the nugget whether or not the model has that slot.
    pub(super) fn directions(&self, request: &Request<'_>) -> Vec<Option<(usize, f64)>> {
        let mut directions = request.directions.to_vec();
        if matches!(self.scatter(), Scatter::ScaleMixture(_)) || !self.has_noise_variance() {
            directions.insert(self.gp.kernel().tree().slots.min(directions.len()), None);
        }
        directions
    }
}
