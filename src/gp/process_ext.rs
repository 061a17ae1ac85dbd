//! The methods of every process.

use super::predict::{Moment, at_uncertain};
use super::{Derivative, Predictor, Process, SampledFunction};
use crate::Result;
use crate::data::{Inputs, Point, QUERY, read_point, read_points};
use crate::distribution::{JointPrediction, Prediction};
use crate::numeric::{Points, vector};
use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, StandardNormal};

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
    /// variance added, and the average of any known noise on the training targets. That average leaves out
    /// the few rows whose noise dwarfs the others'. If the new points' own noise is known, give it to
    /// [`Prediction::with_noise_std_devs`].
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and for a component or a derivative, which is never observed.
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
    /// [memory limit](crate::Gp::with_memory_limit).
    fn predict_joint(&self, x: &(impl Inputs + ?Sized)) -> Result<JointPrediction> {
        on_points(self, x, |predictor, x| predictor.joint(x))
    }

    /// The mean and the variance of the function's average over the points: block kriging. A hundred or so that are spread evenly
    /// stand for a field or a pixel.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// // Values that are far apart are independent, so their average has half their variance.
    /// assert_eq!(Gp::new(Rbf::new(1.0)).with_mean(3.0).predict_average(&[0.0, 100.0])?, (3.0, 0.5));
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`predict_joint`](Self::predict_joint), and if there are no points.
    fn predict_average(&self, x: &(impl Inputs + ?Sized)) -> Result<(f64, f64)> {
        let JointPrediction { mean, covariance } = self.predict_joint(x).map_err(|mut error| {
            if let crate::Error::TooLarge { advice, .. } = &mut error {
                *advice =
                    "a few hundred points stand for a block; or average some draws from `sample`";
            }
            error
        })?;
        match mean.is_empty() {
            true => Err(crate::Error::argument(
                QUERY,
                "there are no points to average over; give at least one",
            )),
            false => Ok((
                vector::average(mean.as_slice()),
                vector::average(covariance.as_slice()).max(0.0),
            )),
        }
    }

    /// The function's mean and variance at inputs that are not known exactly: each is Gaussian about a row of `x`, with this
    /// `covariance`. A column that is known has a variance of 0.
    ///
    /// The true distribution need not be Gaussian, and the answer has its first two moments. They come from up to 4,096 predictions
    /// for each row. With doubt in up to three directions they are good to five digits or more, unless it spans several length
    /// scales, and in more directions to about 1%.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// // The mean is exp(−x²/2), whose average for a standard normal x is 1/√2.
    /// let posterior = Gp::new(Rbf::new(1.0)).condition(&[0.0], &[1.0])?;
    /// let blurred = posterior.predict_uncertain(&[0.0], &[[1.0]])?;
    /// approx::assert_relative_eq!(blurred.mean()[0], 0.5f64.sqrt(), epsilon = 1e-12);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and if the covariance is not a symmetric, positive semi-definite table with a row for
    /// each column.
    fn predict_uncertain(
        &self,
        x: &(impl Inputs + ?Sized),
        covariance: &(impl Inputs + ?Sized),
    ) -> Result<Prediction> {
        at_uncertain(self, &read_points(x, QUERY)?, &covariance.to_matrix("the covariance")?)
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

    /// The same for new observations: each value has noise of its own, as much as in [`predict_observed`](Self::predict_observed).
    ///
    /// ```
    /// use covary::prelude::*;
    /// use covary::rand::{SeedableRng, rngs::StdRng};
    ///
    /// let gp = Gp::new(Rbf::new(1.0)).with_noise_variance(0.25);
    /// let draws = gp.sample_observed(&[0.0, 0.0], 20_000, &mut StdRng::seed_from_u64(7))?;
    /// approx::assert_relative_eq!((draws.row(0) - draws.row(1)).variance(), 0.5, max_relative = 0.05);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`sample`](Self::sample) and [`predict_observed`](Self::predict_observed).
    fn sample_observed(
        &self,
        x: &(impl Inputs + ?Sized),
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<DMatrix<f64>> {
        let [own, known] = on_points(self, x, |predictor, _| predictor.observation_noise())?;
        let mut draws = self.sample(x, count, rng)?;
        for draw in &mut draws {
            let standard: f64 = StandardNormal.sample(rng);
            *draw += (own + known).sqrt() * standard;
        }
        Ok(draws)
    }

    /// The mean at one point, for an inner loop: it starts no thread, and after the first few
    /// calls on a thread it allocates nothing, unless the solver is a grid's or Vecchia's.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    fn mean_at(&self, point: &(impl Point + ?Sized)) -> Result<f64> {
        on_point(self, point, |predictor, point| Ok(predictor.moments_at(point, false)?.0))
    }

    /// The function's mean and variance at one point, in the manner of [`mean_at`](Self::mean_at).
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    fn predict_at(&self, point: &(impl Point + ?Sized)) -> Result<(f64, f64)> {
        on_point(self, point, |predictor, point| predictor.marginal_at(point))
    }

    /// One exact draw of the function, which can be evaluated later, anywhere.
    ///
    /// # Errors
    /// If a parameter is invalid, or the process is under [Vecchia's approximation](crate::vecchia).
    fn sample_function(&self, rng: &mut (impl Rng + ?Sized)) -> Result<SampledFunction> {
        SampledFunction::new(self.shared(), Xoshiro256PlusPlus::from_rng(rng))
    }

    /// The gradient of the mean by the input: a row for each point, and a column for each of its
    /// columns.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// // The mean is exp(−x²/2), and the variance 1 − exp(−x²).
    /// let posterior = Gp::new(Rbf::new(1.0)).condition(&[0.0], &[1.0])?;
    /// approx::assert_relative_eq!(posterior.mean_gradient(&[1.0])?[0], -(-0.5f64).exp());
    /// approx::assert_relative_eq!(posterior.variance_gradient(&[1.0])?[0], 2.0 * (-1f64).exp());
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`predict`](Self::predict), if the process is a [`Derivative`], or if a point is a training
    /// point to a Matérn term with ν ≤ 1, which has a corner there.
    fn mean_gradient(&self, x: &(impl Inputs + ?Sized)) -> Result<DMatrix<f64>> {
        let x = read_points(x, QUERY)?;
        self.predictor(Points::of(&x))?.gradients(Points::of(&x), Moment::Mean)
    }

    /// The gradient of the function's variance, in the manner of [`mean_gradient`](Self::mean_gradient).
    /// For the variance of the gradient, see [`derivative`](Self::derivative).
    ///
    /// # Errors
    /// As [`mean_gradient`](Self::mean_gradient).
    fn variance_gradient(&self, x: &(impl Inputs + ?Sized)) -> Result<DMatrix<f64>> {
        let x = read_points(x, QUERY)?;
        self.predictor(Points::of(&x))?.variance_gradients(Points::of(&x))
    }

    /// The function's derivative by one column, as a process with its own error bars and draws.
    ///
    /// # Errors
    /// If there is no such column, if the process is a derivative already, or if a term that sees the
    /// column has no derivative: a Matérn kernel with ν ≤ 1, or one of your own without
    /// [`input_derivative`](crate::Kernel::input_derivative). A prior does not know its columns, so
    /// it reports these when it predicts.
    fn derivative(&self, column: usize) -> Result<Derivative> {
        Derivative::new(self.shared(), column)
    }
}

impl<P: Process + ?Sized> ProcessExt for P {}

fn on_points<R>(
    process: &(impl Process + ?Sized),
    x: &(impl Inputs + ?Sized),
    work: impl FnOnce(Predictor<'_>, Points<'_>) -> Result<R>,
) -> Result<R> {
    let x = read_points(x, QUERY)?;
    work(process.predictor_at(Points::of(&x))?, Points::of(&x))
}

fn on_point<R>(
    process: &(impl Process + ?Sized),
    point: &(impl Point + ?Sized),
    work: impl FnOnce(Predictor<'_>, Points<'_>) -> Result<R>,
) -> Result<R> {
    let coordinates = read_point(point, QUERY)?;
    work(process.predictor_at(Points::one(&coordinates))?, Points::one(&coordinates))
}
