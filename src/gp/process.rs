//! What priors and posteriors have in common.

use super::predictor::Predictor;
use super::{Gp, JointPrediction, Posterior, Prediction};
use crate::Result;
use crate::data::{Inputs, Point, Points, ensure_columns, read_point, read_points};
use crate::linalg::Scratch;
use nalgebra::{DMatrix, DVector};
use rand::Rng;
use rand_distr::{Distribution, StandardNormal};
use std::fmt::Debug;

/// A distribution over functions: a [`Gp`] or a [`Posterior`].
///
/// Its methods are in [`ProcessExt`], which the prelude brings with it. They are generic over the
/// type of the points, so they stand apart to let `dyn Process` exist.
///
/// ```
/// use covary::prelude::*;
///
/// let prior = Gp::new(Rbf::new(1.0));
/// let posterior = prior.condition(&[0.0], &[1.0])?;
/// let both: Vec<Box<dyn Process>> = vec![Box::new(prior), Box::new(posterior)];
/// assert_eq!(both[0].mean_at(&[0.0])?, 0.0);
/// assert_eq!(both[1].mean_at(&[0.0])?, 1.0);
/// # Ok::<(), covary::Error>(())
/// ```
pub trait Process: sealed::Process + Debug + Send + Sync {}

impl<P: sealed::Process + Debug + Send + Sync + ?Sized> Process for P {}

mod sealed {
    pub trait Process {
        /// Checks that the process can be asked about points with these columns.
        fn predictor(&self, columns: usize) -> crate::Result<super::Predictor<'_>>;
    }
}

impl sealed::Process for Gp {
    fn predictor(&self, columns: usize) -> Result<Predictor<'_>> {
        self.check(columns)?;
        Ok(Predictor::new(self, None))
    }
}

impl sealed::Process for Posterior {
    fn predictor(&self, columns: usize) -> Result<Predictor<'_>> {
        let points = self.data.points();
        if points.is_empty() {
            return self.gp().predictor(columns);
        }
        ensure_columns("columns in the query", points.columns(), columns)?;
        Ok(Predictor::new(self.gp(), Some((points, &self.solver))))
    }
}

impl<P: Process + ?Sized> sealed::Process for Box<P> {
    fn predictor(&self, columns: usize) -> Result<Predictor<'_>> {
        (**self).predictor(columns)
    }
}

/// Predictions and samples, for every [`Process`].
///
/// ```
/// use covary::prelude::*;
/// use covary::rand::{SeedableRng, rngs::StdRng};
///
/// let posterior = Gp::new(Rbf::new(1.0)).with_noise_variance(0.25).condition(&[0.0], &[1.0])?;
/// approx::assert_relative_eq!(posterior.predict(&[0.0])?.variance()[0], 0.2, epsilon = 1e-15);
/// approx::assert_relative_eq!(posterior.predict_observed(&[0.0])?.variance()[0], 0.45, epsilon = 1e-15);
///
/// let draws = posterior.sample(&[0.0, 0.5, 1.0], 10, &mut StdRng::seed_from_u64(7))?;
/// assert_eq!(draws.shape(), (3, 10));
/// # Ok::<(), covary::Error>(())
/// ```
pub trait ProcessExt: Process {
    /// The function's value at each point, without noise. Any number of points takes little
    /// memory beyond a copy of them and the answer.
    ///
    /// # Errors
    /// If a point or a parameter is invalid, the columns differ from the training data's, or the
    /// kernel gives a value that is not finite or a variance that is negative.
    fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<Prediction> {
        on_points(self, x, |predictor, x| predictor.marginals(x, false))
    }

    /// A new observation at each point: [`predict`](Self::predict) with the model's noise
    /// variance added. Known noise on the training targets is not.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    fn predict_observed(&self, x: &(impl Inputs + ?Sized)) -> Result<Prediction> {
        on_points(self, x, |predictor, x| predictor.marginals(x, true))
    }

    /// The mean alone, which takes O(n) for each point where the variance takes O(n²).
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    fn predict_mean(&self, x: &(impl Inputs + ?Sized)) -> Result<DVector<f64>> {
        on_points(self, x, |predictor, x| predictor.means(x))
    }

    /// The function's values at all the points together.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and if the covariance would pass the
    /// [memory limit](Gp::with_memory_limit).
    fn predict_joint(&self, x: &(impl Inputs + ?Sized)) -> Result<JointPrediction> {
        on_points(self, x, |predictor, x| predictor.joint(x))
    }

    /// `count` draws of the function at the points, without noise: a row for each point and a
    /// column for each draw.
    ///
    /// The covariance is factored with pivoting and no jitter, so draws on a dense grid are as
    /// smooth as the kernel, and pass through noise-free data.
    ///
    /// # Errors
    /// As [`predict_joint`](Self::predict_joint), and if the covariance is not positive
    /// semi-definite.
    fn sample(
        &self,
        x: &(impl Inputs + ?Sized),
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<DMatrix<f64>> {
        on_points(self, x, |predictor, x| {
            predictor.sample(x, count, &mut || StandardNormal.sample(rng))
        })
    }

    /// The mean at one point, for an inner loop: it starts no thread, and after the first few
    /// calls on a thread it allocates nothing.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    fn mean_at(&self, point: &(impl Point + ?Sized)) -> Result<f64> {
        on_point(self, point, |predictor, point| predictor.mean_at(point))
    }

    /// The function's mean and variance at one point, in the manner of [`mean_at`](Self::mean_at).
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    fn predict_at(&self, point: &(impl Point + ?Sized)) -> Result<(f64, f64)> {
        on_point(self, point, |predictor, point| predictor.moments_at(point))
    }
}

impl<P: Process + ?Sized> ProcessExt for P {}

fn on_points<R>(
    process: &(impl Process + ?Sized),
    x: &(impl Inputs + ?Sized),
    work: impl FnOnce(Predictor<'_>, Points<'_>) -> Result<R>,
) -> Result<R> {
    let x = read_points(x, "the query")?;
    work(process.predictor(x.ncols())?, Points::of(&x))
}

fn on_point<R>(
    process: &(impl Process + ?Sized),
    point: &(impl Point + ?Sized),
    work: impl FnOnce(Predictor<'_>, Points<'_>) -> Result<R>,
) -> Result<R> {
    let mut coordinates = Scratch::new(point.columns());
    read_point(point, &mut coordinates)?;
    work(process.predictor(coordinates.len())?, Points::one(&coordinates))
}
