//! Cross-validation that fits each fold afresh.

use super::posterior::grouped;
use super::{Gp, ProcessExt};
use crate::data::{Inputs, Observations, Outputs, other_rows};
use crate::distribution::Prediction;
use crate::fit::FitOptions;
use crate::{Error, Result};
use nalgebra::DVector;
use std::hash::Hash;

impl Gp {
    /// Each observation as predicted by a [`fit`](Self::fit) to the rows outside its fold. It costs a fit for
    /// each fold.
    ///
    /// No row has a say in the values that predict it, so unlike [`Posterior::leave_one_out`](super::Posterior::leave_one_out)
    /// it sees over-fitting. `folds` has a label for each row of `x`: see [`validation`](crate::validation). The
    /// answer leaves out any rows that are [skipped](crate::Targets::skip_missing), and includes the noise.
    ///
    /// ```
    /// use covary::{prelude::*, validation};
    ///
    /// let x: Vec<f64> = (0..60).map(|i| f64::from(i) / 4.0).collect();
    /// let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (1e3 * x * x).sin()).collect();
    /// let gp = Gp::new(Matern::new(1.0));
    /// let among = gp.cross_validate(&x, &y, validation::shuffled(&x, 5)?)?;
    /// let away = gp.cross_validate(&x, &y, validation::blocks(&x, 5)?)?;
    /// assert!(among.rmse(&y)? < away.rmse(&y)? && away.coverage(&y, 0.95)? > 0.9);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if the labels are not one for each row, or are all the same.
    pub fn cross_validate(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        folds: impl IntoIterator<Item: Eq + Hash>,
    ) -> Result<Prediction> {
        let data = Observations::new(x, y)?;
        let folds = grouped(folds, data.given_len(), "give one for each row of x")?;
        self.refit_each(&data, &folds)
    }

    /// `folds` hold rows as they were given.
    fn refit_each(&self, data: &Observations, folds: &[Vec<usize>]) -> Result<Prediction> {
        if folds.len() < 2 {
            let reason = "there are fewer than two, which leaves no rows to fit; use `validation::shuffled` or `blocks`";
            return Err(Error::argument("folds", reason));
        }
        let mut all = Prediction::new(DVector::zeros(data.len()), DVector::zeros(data.len()));
        for (index, given) in folds.iter().enumerate() {
            let rows =
                Vec::from_iter(given.iter().filter_map(|row| data.rows.binary_search(row).ok()));
            let (training, test) =
                (data.select(&other_rows(data.len(), &rows)), data.select(&rows));
            let own = self
                .fit_to(training, &FitOptions::new())
                .and_then(|posterior| {
                    posterior.predict_observed(&test.x)?.with_noise_variances(&test.known_noise)
                })
                .map_err(|error| error.within("fold", index))?;
            for (i, &row) in rows.iter().enumerate() {
                (all.mean[row], all.variance[row]) = (own.mean[i], own.variance[i]);
            }
        }
        all.known_noise =
            if data.has_known_noise() { data.known_noise.clone() } else { Vec::new() };
        Ok(all)
    }
}
