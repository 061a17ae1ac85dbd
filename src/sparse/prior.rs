//! The sparse model before any data.

use super::gradient::Gradient;
use super::{SparsePosterior, Summary, fitting, selection};
use crate::data::{Inputs, Observations, Outputs, Points, read_points};
use crate::error::ensure_finite;
use crate::gp::Gp;
use crate::linalg::memory;
use crate::{Error, FitOptions, Result};
use nalgebra::{DMatrix, DVector};

pub(super) const INDUCING: &str = "the inducing points";

/// A [`Gp`] and its inducing points, or how to choose them.
///
/// The model needs noise, and its mean must be a constant or a known function: for a trend, add a
/// [`Linear`](crate::Linear) kernel. The `Gp`'s [memory limit](Gp::with_memory_limit) applies.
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
    pub(super) points: Choice,
    pub(super) optimizes_points: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Choice {
    Count(usize),
    Given(Result<DMatrix<f64>>),
}

impl SparseGp {
    /// With `count` inducing points, chosen greedily from a sample of the rows. There are fewer if
    /// more would add nothing.
    pub fn new(gp: Gp, count: usize) -> Self {
        Self { gp, points: Choice::Count(count), optimizes_points: false }
    }

    /// With these inducing points. Shards that are to be [merged](Summary::merge) need the same ones.
    pub fn at(gp: Gp, points: &(impl Inputs + ?Sized)) -> Self {
        Self { gp, points: Choice::Given(read_points(points, INDUCING)), optimizes_points: false }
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

    /// The posterior with the values as written. The rows are read a few thousand at a time, and none
    /// is kept.
    ///
    /// # Errors
    /// As [`summarize`](Self::summarize) and [`Summary::posterior`].
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<SparsePosterior> {
        SparsePosterior::new(self.summarize(x, y)?)
    }

    /// All that the posterior needs of these rows.
    ///
    /// # Errors
    /// As [`Gp::condition`]. Also if a row has no noise, if the mean has a basis, or if there is no
    /// inducing point and no row to choose one from.
    pub fn summarize(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<Summary> {
        let sample = self.candidates(Observations::chunks(x, y))?;
        let mut summary = Summary::empty(self.gp.clone(), self.choose(&self.gp, &sample)?)?;
        summary.update(x, y).map(|()| summary)
    }

    /// Learns every value that is not fixed, by the lower bound, and conditions.
    ///
    /// The global search is that of the exact model, on up to a few thousand rows. Then the bound on all
    /// the rows is climbed, and the points are chosen again as the kernel changes. The report has no
    /// standard errors, and no warning of pure noise. Unlike `condition`, it holds copies of the data.
    ///
    /// # Errors
    /// As [`condition`](Self::condition) and [`Gp::fit`].
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<SparsePosterior> {
        self.fit_with(x, y, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options. Limits count the exact search too, and progress is reported
    /// once that is over.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if the objective is not the default.
    pub fn fit_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<SparsePosterior> {
        fitting::fit(self, Observations::new(x, y)?, &options)
    }

    /// The [lower bound](SparsePosterior::lower_bound) with the values as written, and its derivative
    /// by each item of [`Gp::params`], with the inducing points held.
    ///
    /// # Errors
    /// As [`condition`](Self::condition).
    pub fn lower_bound_and_gradient(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<(f64, DVector<f64>)> {
        let summary = self.summarize(x, y)?;
        let solved = summary.sums.solve()?;
        let mut gradient = Gradient::new(summary.inducing(), &summary.sums, &solved, false)?;
        for chunk in Observations::chunks(x, y) {
            summary.with_rows(&chunk?, |rows| gradient.add(rows))?;
        }
        let gradient = self.gp.table.gather(&gradient.slopes.slots);
        ensure_finite("the bound's gradient", &gradient)
            .map(|()| (solved.lower_bound, gradient.into()))
    }

    /// The points that were given, or a sample to choose from. They suit the model.
    pub(super) fn candidates(
        &self,
        chunks: impl Iterator<Item = Result<impl std::borrow::Borrow<Observations>>>,
    ) -> Result<DMatrix<f64>> {
        let (candidates, count) = match self.points {
            Choice::Count(count) => {
                (selection::sample(chunks, selection::sample_size(count))?, count)
            }
            Choice::Given(ref points) => (points.clone()?, usize::MAX),
        };
        check(&self.gp, Points::of(&candidates), count.min(candidates.nrows())).map(|()| candidates)
    }

    pub(super) fn choose(&self, gp: &Gp, candidates: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        match self.points {
            Choice::Count(count) => selection::choose(gp.values().kernel, candidates, count),
            Choice::Given(_) => Ok(candidates.clone()),
        }
    }
}

/// Checks a model with `count` inducing points, which have the columns of `points`.
pub(super) fn check(gp: &Gp, points: Points<'_>, count: usize) -> Result<()> {
    if count == 0 {
        return Err(Error::argument(
            INDUCING,
            "there are none; give at least one, or a count above 0 and some rows",
        ));
    }
    if gp.mean.has_basis() {
        return Err(Error::argument(
            "mean",
            "a sparse model takes no basis; add a `Linear` or `Polynomial` kernel instead",
        ));
    }
    gp.check(points.columns())?;
    let numbers = count as f64 * (8.0 * count as f64 + 2.0 * super::bound::CHUNK as f64);
    memory::check("the sparse model", numbers, gp.memory_limit, "use fewer inducing points")
}
