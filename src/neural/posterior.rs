//! Predictions of values, given a context.

use super::design::Design;
use super::network::{Gaussians, InformedRegressor};
use super::set::Set;
use super::task::Table;
use super::{Conditional, Latent, NeuralProcess, Variant};
use crate::data::{Inputs, MultiOutputs};
use crate::error::ensure_finite;
use crate::gp::Gaussian;
use crate::linalg::{memory, parallel};
use crate::{Mixture, Prediction, Result};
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
/// Inputs must be like those of the training tasks, since a network does not fall back on its
/// prior far from them as a GP does.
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
    ///
    /// # Errors
    /// If the data is invalid, has known noise or other columns than the tasks had, or holds a
    /// value over 10,000 standard deviations from theirs.
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<NeuralPosterior<Conditional>> {
        NeuralPosterior::new(self, &Table::observed(x, y)?)
    }
}

impl NeuralProcess<Latent> {
    /// Reads a context, where `y` has a column for each output. An empty one gives the prior.
    ///
    /// # Errors
    /// If the data is invalid, has known noise or other columns than the tasks had, or holds a
    /// value over 10,000 standard deviations from theirs.
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<NeuralPosterior<Latent>> {
        NeuralPosterior::new(self, &Table::observed(x, y)?)
    }
}

impl<V: Variant> NeuralPosterior<V> {
    fn new(model: &NeuralProcess<V>, context: &Table) -> Result<Self> {
        let design = model.design.clone();
        if design.architecture.attention {
            // Each thread copies the keys and the values, and scores some queries against them.
            let (width, threads) = (design.architecture.width, parallel::threads(f64::MAX));
            let numbers = context.len() as f64 * (2 * width + threads * (2 * width + 256)) as f64;
            let advice = "use fewer points, or a model without attention";
            memory::check("attention", numbers, memory::DEFAULT_LIMIT, advice)?;
        }
        let network = InformedRegressor::new(&model.loaded(), design.read(context)?).into();
        Ok(Self { design, network, variant: PhantomData })
    }

    fn read(&self, x: &(impl Inputs + ?Sized), draws: usize) -> Result<Set> {
        let queries = self.design.read(&Table::of_points(x)?)?;
        let per_draw = 3 * queries.len * self.design.outputs() + 2 * self.design.architecture.width;
        let advice = "ask for fewer points or draws at a time";
        let numbers = (per_draw + self.design.architecture.latent_size) as f64 * draws as f64;
        memory::check("the prediction", numbers, memory::DEFAULT_LIMIT, advice)?;
        Ok(queries)
    }

    /// For each output, the means and the variances, with a row for each query and a column for
    /// each draw.
    fn moments(
        &self,
        queries: &Set,
        noise: &[f32],
        draws: usize,
    ) -> Result<Vec<[DMatrix<f64>; 2]>> {
        let zeros = || memory::zero_matrix(queries.len, draws);
        let units = &self.design.y;
        let mut all =
            (0..units.len()).map(|_| Ok([zeros()?, zeros()?])).collect::<Result<Vec<_>>>()?;
        if queries.len == 0 || draws == 0 {
            return Ok(all);
        }
        for (rows, Gaussians { means, std_devs }) in self.network.predict(queries, noise) {
            let mut values = means.into_iter().zip(std_devs);
            for cell in (0..draws).flat_map(|draw| rows.clone().map(move |row| (row, draw))) {
                for (output, (mean, std_dev)) in values.by_ref().take(units.len()).enumerate() {
                    let (centre, spread) = (units.centres[output], units.spreads[output]);
                    all[output][0][cell] = centre + spread * f64::from(mean);
                    all[output][1][cell] = (spread * f64::from(std_dev)).powi(2);
                }
            }
        }
        for table in all.iter().flatten() {
            let mut draws = table.as_slice().chunks(queries.len);
            draws.try_for_each(|draw| ensure_finite("the prediction", draw))?;
        }
        Ok(all)
    }
}

impl NeuralPosterior<Conditional> {
    /// A Gaussian at each point, for each output.
    ///
    /// # Errors
    /// If `x` is invalid, has other columns than the tasks had, or holds a value over 10,000
    /// standard deviations from theirs.
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<Vec<Prediction>> {
        let outputs = self.moments(&self.read(x, 1)?, &[], 1)?.into_iter();
        let vector = |table: DMatrix<f64>| table.column(0).into_owned();
        Ok(outputs.map(|[m, v]| Prediction::new(vector(m), vector(v))).collect())
    }
}

impl NeuralPosterior<Latent> {
    /// A mixture at each point, for each output, over 64 values of z that are the same in every call.
    ///
    /// # Errors
    /// If `x` is invalid, has other columns than the tasks had, or holds a value over 10,000
    /// standard deviations from theirs; or if the result would take over 16 GiB.
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<Vec<Mixture>> {
        let queries = self.read(x, 2 * DRAWS)?;
        // Opposite pairs, whose errors cancel where the decoder is linear in z.
        let mut noise = self.noise(DRAWS / 2, &mut StdRng::seed_from_u64(0));
        noise.extend(noise.clone().iter().map(|value| -value));
        let mixture = |[means, variances]: [DMatrix<f64>; 2]| {
            let weight = 1.0 / DRAWS as f64;
            let part = |cell| Gaussian { weight, mean: means[cell], variance: variances[cell] };
            let parts = |row| (0..DRAWS).map(|draw| part((row, draw))).collect();
            Mixture::of_parts((0..queries.len).map(parts).collect(), Vec::new())
        };
        self.moments(&queries, &noise, DRAWS)?.into_iter().map(mixture).collect()
    }

    /// For each output, `count` functions at the points, one a column. Each is the decoder's mean
    /// for one draw of z, which all the outputs share.
    ///
    /// Only z is drawn from `rng`, so the same state gives the same functions at other points. The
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
        let outputs = self.moments(&self.read(x, count)?, &self.noise(count, rng), count)?;
        Ok(outputs.into_iter().map(|[means, _]| means).collect())
    }

    fn noise(&self, draws: usize, rng: &mut (impl Rng + ?Sized)) -> Vec<f32> {
        let count = draws * self.design.architecture.latent_size;
        (0..count).map(|_| rng.sample(StandardNormal)).collect()
    }
}
