//! The episodes of one step, and their loss over the caller's threads.

use super::Tasks;
use super::design::Design;
use super::network::{self, Loaded, NetworkWeights};
use super::set::{Episode, Set};
use crate::Result;
use crate::numeric::parallel;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// Far more than it takes to be worth waking threads.
const HEAVY: f64 = 1e9;

pub(super) struct Batch<'a> {
    design: &'a Design,
    pub episodes: Vec<Episode>,
    seed: u64,
    kl_weight: f32,
}

/// A generator for one of the many uses of a seed, so that a step needs no state from the last.
fn generator(seed: u64, index: usize) -> StdRng {
    let words = [seed, index as u64, 0, 0].map(u64::to_le_bytes);
    StdRng::from_seed(bytemuck::cast(words))
}

impl<'a> Batch<'a> {
    /// The contexts are of one size where the tasks allow, which saves padding them.
    pub fn draw(
        design: &'a Design,
        tasks: &Tasks<'_>,
        size: usize,
        (seed, step): (u64, usize),
    ) -> Result<Self> {
        let (fullness, of_tasks, seed) = generator(seed, step).random();
        let episodes = parallel::map(0..size, HEAVY, |index| {
            tasks.episode(design, fullness, &mut generator(of_tasks, index))
        });
        let episodes = episodes.into_iter().collect::<Result<Vec<_>>>()?;
        network::ensure_room(design, &episodes)?;
        Ok(Self { design, episodes, seed, kl_weight: 1.0 })
    }

    /// Makes it a batch for when this share of a run is `done`.
    ///
    /// One context in 32 is emptied, so that the model learns its prior. The divergence starts with
    /// little weight: otherwise a decoder with attention learns to ignore z before z is of any use.
    pub fn for_training(mut self, done: f64) -> Self {
        self.kl_weight = (0.05 + 2.0 * done).min(1.0) as f32;
        let mut rng = generator(self.seed, usize::MAX);
        for episode in self.episodes.iter_mut().filter(|_| !self.design.is_labelled()) {
            if rng.random_ratio(1, 32) {
                episode.context = Set::default();
            }
        }
        self
    }

    /// Works on shards whose sizes depend on the data alone, so that threads change no result.
    fn over_shards<R: Send>(&self, work: impl Fn(&[Episode], &mut StdRng) -> R + Sync) -> Vec<R> {
        const POINTS_PER_SHARD: usize = 512;
        let points = self.episodes.iter().map(|episode| episode.context.len + episode.targets.len);
        let worthwhile = match self.design.architecture.image {
            Some(_) => self.episodes.len(),
            None => 1 << (points.sum::<usize>() / POINTS_PER_SHARD).max(2).ilog2(),
        };
        let shards = self.episodes.chunks(self.episodes.len().div_ceil(worthwhile)).enumerate();
        parallel::map(shards, HEAVY, |(index, shard)| work(shard, &mut generator(self.seed, index)))
    }

    /// The mean loss per target value, in standard units.
    pub fn loss(&self, weights: &NetworkWeights) -> f64 {
        let loaded = Loaded::new(self.design, weights);
        let losses = self.over_shards(|shard, rng| loaded.loss(shard, self.kl_weight, rng));
        losses.iter().sum::<f64>() / self.episodes.len() as f64
    }

    /// The same, with the gradient of the episodes' summed loss.
    pub fn gradient(&self, weights: &NetworkWeights) -> (f64, NetworkWeights) {
        let loaded = Loaded::new(self.design, weights);
        let mut shards = self.over_shards(|shard, rng| loaded.gradient(shard, self.kl_weight, rng));
        let (mut loss, mut gradient) = shards.swap_remove(0);
        for (part, slopes) in &shards {
            loss += part;
            gradient.add(slopes);
        }
        (loss / self.episodes.len() as f64, gradient)
    }
}
