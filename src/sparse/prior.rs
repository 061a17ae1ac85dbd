//! The sparse model before any data.

use crate::Result;
use crate::data::{Inputs, Observations};
use crate::gp::Gp;
use crate::numeric::{Points, memory};
use crate::solver::InducingPoints;
use nalgebra::DMatrix;

/// A [`Gp`] and its inducing points, or how to choose them.
///
/// The model needs noise. The `Gp`'s [memory limit](Gp::with_memory_limit) applies.
///
/// ```
/// use covary::{prelude::*, sparse::SparseGp};
///
/// let (x, y) = ([0.0, 1.0, 2.0, 3.0], [0.0, 0.8, 0.9, 0.1]);
/// let gp = Gp::new(Rbf::new(1.0)).with_noise_variance(0.01);
/// let exact = gp.condition(&x, &y)?.log_marginal_likelihood();
/// assert!(SparseGp::new(gp.clone(), 2).condition(&x, &y)?.lower_bound() < exact);
/// approx::assert_relative_eq!(SparseGp::at(gp, &x).condition(&x, &y)?.lower_bound(), exact, epsilon = 1e-9);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SparseGp {
    pub(super) gp: Gp,
    pub(super) points: InducingPoints,
    pub(super) optimizes_points: bool,
}

impl SparseGp {
    /// With `count` inducing points, chosen greedily from a sample of the rows. There are fewer if
    /// more would add nothing.
    pub fn new(gp: Gp, count: usize) -> Self {
        Self { gp, points: InducingPoints::Count(count), optimizes_points: false }
    }

    /// With these inducing points. Shards that are to be [merged](crate::sparse::Summary::merge) need the same ones.
    pub fn at(gp: Gp, points: &(impl Inputs + ?Sized)) -> Self {
        Self { gp, points: InducingPoints::at(points), optimizes_points: false }
    }

    /// Has [`fit`](Self::fit) move the inducing points too. It takes several times as long, and gains
    /// most in many dimensions.
    #[must_use]
    pub fn with_optimized_points(self) -> Self {
        Self { optimizes_points: true, ..self }
    }

    /// The model that is approximated.
    pub fn gp(&self) -> &Gp {
        &self.gp
    }

    /// The points that were given, or a sample to choose from. They suit the model.
    pub(super) fn candidates(
        &self,
        chunks: impl Iterator<Item = Result<impl std::borrow::Borrow<Observations>>>,
    ) -> Result<DMatrix<f64>> {
        let candidates = self.points.candidates(chunks)?;
        check(&self.gp, Points::of(&candidates), self.points.count().min(candidates.nrows()))
            .map(|()| candidates)
    }

    pub(super) fn choose(&self, gp: &Gp, candidates: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        self.points.choose(gp.values().kernel, candidates)
    }
}

/// Checks a model with `count` inducing points, which have the columns of `points`.
pub(super) fn check(gp: &Gp, points: Points<'_>, count: usize) -> Result<()> {
    InducingPoints::Count(count).check()?;
    gp.check(points.columns())?;
    let count = count + gp.mean.functions(points)?;
    let numbers = count as f64 * (8.0 * count as f64 + 2.0 * super::bound::CHUNK as f64);
    memory::check("the sparse model", numbers, gp.memory_limit, "use fewer inducing points")
}
