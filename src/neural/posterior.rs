//! Predictions of values, given a context.

use super::design::Design;
use super::network::{Gaussians, InformedRegressor, ensure_room_to_read};
use super::set::Set;
use super::support::Support;
use super::task::TaskTable;
use super::{Architecture, Conditional, Latent, NeuralProcess, Variant};
use crate::data::{Inputs, MultiOutputs, Rows};
use crate::distribution::Gaussian;
use crate::error::ensure_finite;
use crate::kernels::Matern;
use crate::numeric::memory;
use crate::{Gp, Mixture, Prediction, Result};
use nalgebra::DMatrix;
use rand::rngs::StdRng;
use rand::{Rng, RngExt, SeedableRng};
use rand_distr::StandardNormal;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// The Gaussians in a latent model's mixture.
const DRAWS: usize = 64;

/// A [`NeuralProcess`] that has read a context, and can predict anywhere.
///
/// It predicts observations, noise included: a network does not tell noise from its other doubts.
/// Beyond the training tasks' inputs, its predictions return to the mean and the spread of their
/// outputs.
///
/// ```
/// use covary::neural::{Architecture, NeuralProcess, Tasks};
/// use covary::prelude::*;
/// use covary::rand::{SeedableRng, rngs::StdRng};
///
/// let tasks = Tasks::from_gp(Gp::new(Rbf::new(1.0)), &[(0.0, 5.0)]);
/// let model = NeuralProcess::latent(Architecture::new(), &tasks)?; // and then train it
/// let posterior = model.condition(&[1.0, 2.0], &[0.3, -0.2])?;
///
/// let (lower, upper) = posterior.predict(&[1.5, 4.0])?[0].interval(0.9)?;
/// let draws = posterior.sample(&[1.5, 4.0], 3, &mut StdRng::seed_from_u64(1))?;
/// assert_eq!(draws[0].shape(), (2, 3));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct NeuralPosterior<V: Variant> {
    design: Design,
    support: Support,
    /// Those of the context.
    points: usize,
    network: Arc<InformedRegressor>,
    variant: PhantomData<V>,
}

impl<V: Variant> fmt::Debug for NeuralPosterior<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NeuralPosterior").field("design", &self.design).finish_non_exhaustive()
    }
}

impl NeuralProcess<Conditional> {
    /// Reads a context, where `y` has a column for each output. An empty one gives the prior.
    /// Points well beyond the training tasks' inputs are left out, since the network cannot read them.
    ///
    /// # Errors
    /// If the data is invalid, has known noise or other columns than the tasks had, or holds a
    /// value over 10,000 standard deviations from theirs; or if memory is short.
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<NeuralPosterior<Conditional>> {
        NeuralPosterior::new(self, x, y)
    }
}

impl NeuralProcess<Latent> {
    /// Reads a context, where `y` has a column for each output. An empty one gives the prior.
    /// Points well beyond the training tasks' inputs are left out, since the network cannot read them.
    ///
    /// # Errors
    /// If the data is invalid, has known noise or other columns than the tasks had, or holds a
    /// value over 10,000 standard deviations from theirs; or if memory is short.
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<NeuralPosterior<Latent>> {
        NeuralPosterior::new(self, x, y)
    }
}

impl<V: Variant> NeuralPosterior<V> {
    fn new(
        model: &NeuralProcess<V>,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<Self> {
        let (design, points) = (model.design.clone(), x.count_rows());
        // Attention keeps a key and a value for each point, which are copied once.
        let kept = if design.architecture.attention { 2 * design.architecture.width } else { 0 };
        let numbers = points as f64 * (kept + 3 * design.outputs()) as f64;
        ensure_room_to_read(
            &design,
            "the context",
            [points, 0],
            numbers + model.weight_count() as f64,
        )?;
        let support =
            design.support.clone().unwrap_or_else(|| Support::assumed(&design.x, &design.y));
        let mut context = design.read(&TaskTable::observed(x, y)?)?;
        context.retain(|point| support.admits(point));
        let points = context.len;
        let network = InformedRegressor::new(&model.loaded(), context).into();
        Ok(Self { design, support, points, network, variant: PhantomData })
    }

    /// The queries, if there is room for their moments and for `more` numbers at each.
    fn read(&self, x: &(impl Inputs + ?Sized), draws: usize, more: usize) -> Result<Set> {
        let (queries, Architecture { width, latent_size, .. }) =
            (x.count_rows(), self.design.architecture);
        // A mean and a variance, in single and in double precision.
        let moments = 3.0 * queries as f64 * self.design.outputs() as f64;
        let numbers = draws as f64 * (moments + (2 * (width + latent_size)) as f64)
            + queries as f64 * more as f64;
        ensure_room_to_read(&self.design, "the prediction", [queries, self.points], numbers)?;
        self.design.read(&TaskTable::of_points(x)?)
    }

    /// For each output, the means and the variances, with a row for each query and a column for
    /// each draw. And each query's correlation with the support.
    fn moments(
        &self,
        mut queries: Set,
        noise: &[f32],
        draws: usize,
    ) -> Result<(Vec<NeuralMoments>, Vec<f64>)> {
        let zeros = || memory::zero_matrix(queries.len, draws);
        let (units, prior) = (&self.design.y, &self.support.y);
        let mut all =
            (0..units.len()).map(|_| Ok([zeros()?, zeros()?])).collect::<Result<Vec<_>>>()?;
        let correlations = self.support.project(&mut queries);
        if queries.len == 0 || draws == 0 {
            return Ok((all, correlations));
        }
        let floor = self.design.architecture.min_std_dev.unwrap_or(0.0);
        for (rows, Gaussians { means, std_devs }) in self.network.predict(&queries, noise) {
            let mut values = means.into_iter().zip(std_devs);
            for cell in (0..draws).flat_map(|draw| rows.clone().map(move |row| (row, draw))) {
                let rho = correlations[cell.0];
                for (output, (mean, std_dev)) in values.by_ref().take(units.len()).enumerate() {
                    let (centre, spread) = (units.centres[output], units.spreads[output]);
                    let (mean, std_dev) =
                        (centre + spread * f64::from(mean), spread * f64::from(std_dev));
                    all[output][0][cell] = rho * mean + (1.0 - rho) * prior.centres[output];
                    all[output][1][cell] = (rho * std_dev).powi(2)
                        + (1.0 - rho * rho) * prior.spreads[output].max(floor).powi(2);
                }
            }
        }
        for table in all.iter().flatten() {
            let mut draws = table.as_slice().chunks(queries.len);
            draws.try_for_each(|draw| ensure_finite("the prediction", draw))?;
        }
        Ok((all, correlations))
    }
}

type NeuralMoments = [DMatrix<f64>; 2];

impl NeuralPosterior<Conditional> {
    /// A Gaussian at each point, for each output.
    ///
    /// # Errors
    /// If `x` is invalid, has other columns than the tasks had, or holds a value over 10,000
    /// standard deviations from theirs; or if the result would not fit in memory.
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<Vec<Prediction>> {
        let outputs =
            self.moments(self.read(x, 1, 2 * self.design.outputs())?, &[], 1)?.0.into_iter();
        let vector = |table: DMatrix<f64>| table.column(0).into_owned();
        Ok(outputs.map(|[m, v]| Prediction::new(vector(m), vector(v))).collect())
    }
}

impl NeuralPosterior<Latent> {
    /// A mixture at each point, for each output, over 64 values of z that are the same in every call.
    ///
    /// # Errors
    /// If `x` is invalid, has other columns than the tasks had, or holds a value over 10,000
    /// standard deviations from theirs; or if the result would not fit in memory.
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<Vec<Mixture>> {
        // A part is three numbers, and a point has its list of them and its two moments.
        let queries = self.read(x, DRAWS, (3 * DRAWS + 8) * self.design.outputs())?;
        // Opposite pairs, whose errors cancel where the decoder is linear in z.
        let mut noise = self.noise(DRAWS / 2, &mut StdRng::seed_from_u64(0));
        noise.extend(noise.clone().iter().map(|value| -value));
        let mixture = |[means, variances]: [DMatrix<f64>; 2]| {
            let weight = 1.0 / DRAWS as f64;
            let part = |cell| Gaussian { weight, mean: means[cell], variance: variances[cell] };
            let parts = |row| (0..DRAWS).map(|draw| part((row, draw))).collect();
            Mixture::of_parts((0..means.nrows()).map(parts).collect(), Vec::new())
        };
        self.moments(queries, &noise, DRAWS)?.0.into_iter().map(mixture).collect()
    }

    /// For each output, `count` functions at the points, one a column. Each is the decoder's mean
    /// for one draw of z, which all the outputs share. Beyond the training tasks' inputs, it passes
    /// into a draw from a GP with their outputs' mean and spread.
    ///
    /// The same state of `rng` gives the same functions at other points. The
    /// doubt that the decoder keeps for each point is left out, so the draws spread less than
    /// [`predict`](NeuralPosterior::<Latent>::predict) does: far less with attention.
    ///
    /// # Errors
    /// As [`predict`](NeuralPosterior::<Latent>::predict).
    pub fn sample(
        &self,
        x: &(impl Inputs + ?Sized),
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<Vec<DMatrix<f64>>> {
        let queries = self.read(x, count, 2 * self.design.inputs() + 2)?;
        let (outputs, correlations) =
            self.moments(queries.clone(), &self.noise(count, rng), count)?;
        let mut draws = Vec::from_iter(outputs.into_iter().map(|[means, _]| means));
        self.add_prior_draws(
            &queries,
            &correlations,
            &mut draws,
            StdRng::seed_from_u64(rng.random()),
        )?;
        Ok(draws)
    }

    /// Adds the part of each function that the support leaves open, which has the variance 1 − ρ².
    fn add_prior_draws(
        &self,
        queries: &Set,
        correlations: &[f64],
        draws: &mut [DMatrix<f64>],
        mut rng: StdRng,
    ) -> Result<()> {
        const FEATURES: usize = 32;
        let outside = || queries.points().enumerate().filter(|&(row, _)| correlations[row] < 1.0);
        let x = Vec::from_iter(outside().flat_map(|(_, point)| point).copied());
        if x.is_empty() {
            return Ok(());
        }
        let x = Rows::new(&x, self.design.inputs());
        let gp = Gp::new(Matern::new(self.support.length_scale).with_nu(1.5));
        for (draws, spread) in draws.iter_mut().zip(&self.support.y.spreads) {
            for mut draw in draws.column_iter_mut() {
                let values = gp.sample_approximate_function(FEATURES, &mut rng)?.values(&x)?;
                for ((row, _), value) in outside().zip(&values) {
                    draw[row] += (1.0 - correlations[row].powi(2)).sqrt() * spread * value;
                }
            }
        }
        Ok(())
    }

    fn noise(&self, draws: usize, rng: &mut (impl Rng + ?Sized)) -> Vec<f32> {
        let count = draws * self.design.architecture.latent_size;
        (0..count).map(|_| rng.sample(StandardNormal)).collect()
    }
}
