//! An approximate draw of a function, as a formula.
//!
//! Matheron's rule, as in Wilson et al. (2020): if g is a draw of the prior and ε one of the noise,
//! then g plus the posterior mean for the targets y − g(X) − ε is a draw of the posterior.

use crate::data::{Inputs, Point, QUERY, ensure_columns, read_point, read_points};
use crate::error::ensure_finite;
use crate::fit::Ensemble;
use crate::gp::predict::Moment;
use crate::gp::{Gp, Posterior, Predictor, Trend, sealed};
use crate::kernels::RandomFeatures;
use crate::numeric::{BAND, Points, Scratch, blocks, memory, parallel, vector};
use crate::solver::{Evidence, Root, Solved};
use crate::{Error, Result};

use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
use rand_distr::StandardNormal;
use std::fmt;
use std::sync::{Arc, OnceLock};

const MOST_FEATURES: usize = 1 << 20;

/// One draw of a process as a fixed formula, from [`Posterior::sample_approximate_function`] or
/// [`Gp::sample_approximate_function`].
///
/// Each value costs O(features + n), whatever was asked before. Only the prior part is approximate:
/// it is a sum of random Fourier features. Over many draws the mean and the covariance are exact,
/// and the distribution nears the Gaussian as the features grow. A thousand suit most uses.
///
/// ```
/// use covary::prelude::*;
/// use covary::rand::{SeedableRng, rngs::StdRng};
///
/// let posterior = Gp::new(Matern::new(1.0)).condition(&[0.0, 2.0], &[1.0, -1.0])?;
/// let f = posterior.sample_approximate_function(1024, &mut StdRng::seed_from_u64(1))?;
///
/// let grid: Vec<f64> = (0..10_000).map(|i| f64::from(i) / 1000.0).collect();
/// let values = f.values(&grid)?;
/// approx::assert_relative_eq!(values[2000], -1.0, epsilon = 1e-12);
/// approx::assert_relative_eq!(f.value_at(&[5.0])?, values[5000], epsilon = 1e-12);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct ApproximateFunction {
    gp: Gp,
    features: usize,
    rng: Xoshiro256PlusPlus,
    /// With no training points, it waits for the first query to show the number of columns.
    prior: OnceLock<PriorDraw>,
    points: DMatrix<f64>,
    /// For the targets less this draw's own.
    solved: Option<Arc<Solved<dyn Root>>>,
    trend: Option<Trend>,
    /// The weights of its posterior mean and of its deviation from that.
    weights: [f64; 2],
    /// Further draws that are added to it, for the doubt about fitted values.
    members: Vec<Self>,
}

/// g(x) = Σ Re(wⱼ·φⱼ(x)), for complex normal weights.
#[derive(Clone)]
struct PriorDraw {
    columns: usize,
    features: RandomFeatures,
    weights: [Vec<f64>; 2],
}

impl Gp {
    /// A draw of the prior from this many random features, whose cost is linear in the queries.
    ///
    /// # Errors
    /// As [`Posterior::sample_approximate_function`]. A fault that depends on the columns shows at
    /// the first query.
    pub fn sample_approximate_function(
        &self,
        features: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<ApproximateFunction> {
        sealed::Process::predictor(self, Points::NONE)?;
        ApproximateFunction::of_prior(self, features, Xoshiro256PlusPlus::from_rng(rng))
    }

    /// Checks that every term has random features, on points with this many columns.
    pub(crate) fn check_features(&self, columns: usize) -> Result<()> {
        let draw = ApproximateFunction::of_prior(self, 1, Xoshiro256PlusPlus::seed_from_u64(0))?;
        draw.draw_prior(Points::one(&vec![0.0; columns])).map(drop)
    }
}

impl Posterior {
    /// A draw of the posterior from this many random features, whose cost is linear in the queries.
    ///
    /// # Errors
    /// If `features` is not from 1 to 2²⁰, if they would pass the
    /// [memory limit](Gp::with_memory_limit), or if a term has no random features: a kernel of your
    /// own, one with an angle, a polynomial of degree above 16, `Brownian`, `Wendland`, `Spherical` or another for series. Also
    /// under Vecchia's approximation.
    pub fn sample_approximate_function(
        &self,
        features: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<ApproximateFunction> {
        sealed::Process::predictor(self, Points::NONE)?.check_global()?;
        let Some(Ensemble { doubt, members }) = self.doubt.as_deref() else {
            return self.weighted_draw(features, [1.0; 2], rng);
        };
        let [a, b] = doubt.weights(0).map(f64::sqrt);
        let shifts =
            Vec::from_iter(members.iter().map(|_| b * rng.sample::<f64, _>(StandardNormal)));
        let weights = [1.0 - shifts.iter().sum::<f64>(), doubt.scale.sqrt()];
        let mut draw = self.weighted_draw(features, weights, rng)?;
        let each = if a > 0.0 { features.div_ceil(members.len().max(1)) } else { 1 };
        for (member, shift) in members.iter().zip(shifts) {
            draw.members.push(member.weighted_draw(each, [shift, a], rng)?);
        }
        Ok(draw)
    }

    /// A multiple of the mean, plus a multiple of a draw's deviation from it.
    fn weighted_draw(
        &self,
        features: usize,
        weights: [f64; 2],
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<ApproximateFunction> {
        let prior =
            ApproximateFunction::of_prior(&self.gp, features, Xoshiro256PlusPlus::from_rng(rng))?;
        let (draw, mut rng) =
            (ApproximateFunction { weights, ..prior }, Xoshiro256PlusPlus::from_rng(rng));
        let points = self.data().points();
        let numbers = 3.0 * self.data().size();
        memory::check("the draw", numbers, self.gp.memory_limit, "use fewer rows")?;
        let mut shortfalls = DVector::zeros(points.len());
        draw.add_prior(points, points, shortfalls.as_mut_slice())?;
        let noise_variance = self.gp.values().noise_variance + self.jitter;
        for (shortfall, known) in shortfalls.iter_mut().zip(&self.data().known_noise) {
            *shortfall +=
                weights[1] * (noise_variance + known).sqrt() * rng.sample::<f64, _>(StandardNormal);
        }
        let (solved, trend) = self.solved_with_level()?;
        let shift = solved.whiten(&mut shortfalls);
        let solved =
            Some(solved.means_for(&solved.solution.whitened * weights[0] - shortfalls).into());
        let trend = trend.or(self.gp.mean.known_function()).map(|trend| Trend {
            coefficients: shift
                .iter()
                .fold(&trend.coefficients * weights[0], |sum, shift| sum - shift),
            ..trend.clone()
        });
        Ok(ApproximateFunction { points: self.data().x.clone(), solved, trend, ..draw })
    }
}

impl ApproximateFunction {
    fn of_prior(gp: &Gp, features: usize, rng: Xoshiro256PlusPlus) -> Result<Self> {
        if !(1..=MOST_FEATURES).contains(&features) {
            let reason =
                format!("it is {features}, but must be from 1 to {MOST_FEATURES}, such as 1024");
            return Err(Error::argument("number of features", reason));
        }

        Ok(Self {
            gp: gp.clone(),
            features,
            rng,
            prior: OnceLock::new(),
            points: DMatrix::zeros(0, 0),
            solved: None,
            trend: None,
            weights: [1.0; 2],
            members: Vec::new(),
        })
    }

    /// The function's value at each point. It takes little memory beyond a copy of them and the
    /// answer.
    ///
    /// # Errors
    /// As [`predict`](crate::gp::ProcessExt::predict), and if the columns differ from those of earlier
    /// points.
    pub fn values(&self, x: &(impl Inputs + ?Sized)) -> Result<DVector<f64>> {
        let x = read_points(x, QUERY)?;
        self.values_at(Points::of(&x))
    }

    fn values_at(&self, x: Points<'_>) -> Result<DVector<f64>> {
        let mut values = self.mean_part(x)?.means(x)?;
        self.add_prior(x, Points::NONE, values.as_mut_slice())?;
        self.members.iter().try_fold(values, |sum, member| Ok(sum + member.values_at(x)?))
    }

    /// The function's value at one point.
    ///
    /// # Errors
    /// As [`values`](Self::values).
    pub fn value_at(&self, point: &(impl Point + ?Sized)) -> Result<f64> {
        self.value_of(Points::one(&read_point(point, QUERY)?))
    }

    fn value_of(&self, x: Points<'_>) -> Result<f64> {
        let mut value = [self.mean_part(x)?.moments_at(x, false)?.0];
        self.add_prior(x, Points::NONE, &mut value)?;
        self.members.iter().try_fold(value[0], |sum, member| Ok(sum + member.value_of(x)?))
    }

    /// The gradient at a checked point. The prior's part must be drawn, as a posterior's is.
    pub(crate) fn gradient_at(&self, point: &[f64]) -> Result<DVector<f64>> {
        let x = Points::one(point);
        let mut gradient = self.mean_part(x)?.gradients(x, Moment::Mean)?.row(0).transpose();
        if let Some(PriorDraw { features, weights: [real, imaginary], .. }) = self.prior.get() {
            features.pull_back(
                self.gp.kernel().tree(),
                x,
                [real, imaginary],
                gradient.as_mut_slice(),
            );
        }
        self.members.iter().try_fold(gradient, |sum, member| Ok(sum + member.gradient_at(point)?))
    }

    fn mean_part(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        let evidence = self
            .solved
            .as_ref()
            .map_or(Evidence::none(), |solved| solved.at(Points::of(&self.points)));
        let predictor = Predictor::of_gp(&self.gp, x, evidence, self.trend.as_ref())?;
        Ok(Predictor { offset: self.weights[0] * predictor.offset, ..predictor })
    }

    /// Adds g(x). If g is not drawn yet, its origin is the first of `near`, or zero.
    fn add_prior(&self, x: Points<'_>, near: Points<'_>, values: &mut [f64]) -> Result<()> {
        if x.is_empty() {
            return Ok(());
        }
        let prior = match self.prior.get() {
            Some(prior) => prior,
            None => {
                let zero = vec![0.0; x.columns()];
                let prior = self.draw_prior(if near.is_empty() {
                    Points::one(&zero)
                } else {
                    near.row(0)
                })?;
                self.prior.get_or_init(|| prior)
            }
        };
        ensure_columns("columns in the query", prior.columns, x.columns())?;
        let tree = self.gp.kernel().tree();
        let flops = 200.0 * x.len() as f64 * (self.features * tree.size) as f64;
        parallel::map(
            blocks(0..x.len(), BAND).zip(values.chunks_mut(BAND)),
            flops,
            |(rows, values)| {
                let mut real = Scratch::new(self.features);
                let mut imaginary = Scratch::new(self.features);
                for (row, value) in rows.zip(values) {
                    prior.features.evaluate(tree, x.row(row), [&mut real, &mut imaginary]);
                    *value += vector::dot(&real, &prior.weights[0])
                        + vector::dot(&imaginary, &prior.weights[1]);
                }
            },
        );
        ensure_finite("the draw", values)
    }

    fn draw_prior(&self, origin: Points<'_>) -> Result<PriorDraw> {
        let (kernel, mut rng) = (self.gp.values().kernel, self.rng.clone());
        let numbers =
            self.features as f64 * kernel.tree.size as f64 * 2.0 * (origin.columns() + 4) as f64;
        memory::check("the random features", numbers, self.gp.memory_limit, "use fewer")?;
        let features = RandomFeatures::new(kernel, origin, self.features, &mut rng)?;
        let mut weight = |_| {
            self.weights[1] * rng.sample::<f64, _>(StandardNormal) / (self.features as f64).sqrt()
        };
        let weights = [(); 2].map(|()| (0..self.features).map(&mut weight).collect());
        Ok(PriorDraw { columns: origin.columns(), features, weights })
    }
}

impl fmt::Debug for ApproximateFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApproximateFunction")
            .field("features", &self.features)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use crate::prelude::*;
    use rand::{SeedableRng, rngs::StdRng};

    #[test]
    fn the_gradient_of_a_draw_matches_its_differences() {
        let kernel = (Rbf::ard([1.0, 2.0, 3.0]) + Linear::new()) * Periodic::new(1.7).on([2, 0])
            + Polynomial::new(3).on([1]) * Cosine::new(3.0) * Constant::new(0.5)
            + Rbf::new(0.1).on_sphere(1.0).on([0, 1]);
        let x = [[0.0, 0.5, 1.0], [1.0, -0.5, 0.2], [0.4, 1.5, -1.0]];
        let posterior = Gp::new(kernel).condition(&x, &[1.0, -1.0, 0.5]).unwrap();
        let f = posterior.sample_approximate_function(64, &mut StdRng::seed_from_u64(1)).unwrap();
        let point = [0.3, 0.7, -0.4];
        for (d, slope) in f.gradient_at(&point).unwrap().iter().enumerate() {
            let [above, below] = [1e-5, -1e-5].map(|step| {
                let mut moved = point;
                moved[d] += step;
                f.value_at(&moved).unwrap()
            });
            approx::assert_relative_eq!(*slope, (above - below) / 2e-5, max_relative = 1e-6);
        }
    }
}
