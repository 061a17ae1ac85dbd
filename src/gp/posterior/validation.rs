//! Cross-validation in closed form.

use super::Posterior;
use crate::distribution::Prediction;
use crate::error::ensure_finite;
use crate::gp::ProcessExt;
use crate::numeric::{LeastSquares, memory};
use crate::solver::Precision;
use crate::{Error, Result};
use nalgebra::DVector;
use std::collections::HashMap;
use std::hash::Hash;

/// The rows of each distinct label, of which there must be one for each of the `rows`.
pub(crate) fn grouped(
    labels: impl IntoIterator<Item: Eq + Hash>,
    rows: usize,
    advice: &'static str,
) -> Result<Vec<Vec<usize>>> {
    let mut labels = labels.into_iter();
    let (mut index, mut groups, mut found) = (HashMap::new(), Vec::<Vec<usize>>::new(), 0);
    for label in labels.by_ref().take(rows) {
        let group = *index.entry(label).or_insert(groups.len());
        groups.resize(index.len(), Vec::new());
        groups[group].push(found);
        found += 1;
    }
    // An endless iterator is counted only so far.
    found += labels.take(rows + 1_000_000).count();
    match found == rows {
        true => Ok(groups),
        false => Err(Error::Mismatch { what: "group labels", expected: rows, found, advice }),
    }
}

impl Posterior {
    /// Each training observation as predicted from all the others, with the parameters as they are:
    /// Rasmussen & Williams (5.12). So it carries no uncertainty about fitted values. It costs about as much as
    /// conditioning.
    ///
    /// Every row had a say in fitted values, so with few rows for each parameter this flatters a model.
    /// [`Gp::cross_validate`](crate::Gp::cross_validate) does not.
    ///
    /// Each variance includes that row's noise, both the model's and any known. Score it against
    /// [`targets`](Self::targets), which has the rows that were kept.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// let x: Vec<f64> = (0..40).map(|i| f64::from(i) / 4.0).collect();
    /// let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (1e3 * x * x).sin()).collect();
    /// let held_out = Gp::new(Rbf::new(1.0)).fit(&x, &y)?.leave_one_out()?;
    /// assert!(held_out.rmse(&y)? < 0.1);
    /// assert!(held_out.coverage(&y, 0.95)? > 0.9);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the mean's basis is not determined without some row, or the work would pass the
    /// [memory limit](crate::gp::Gp::with_memory_limit).
    pub fn leave_one_out(&self) -> Result<Prediction> {
        self.try_whole()?;
        let precisions = self.precision_diagonal()?;
        if let Some(row) = precisions.iter().position(|&precision| precision == 0.0) {
            return Err(self.indispensable(row));
        }
        self.predicted(self.weights().component_div(&precisions), precisions.map(f64::recip))
    }

    /// Each training observation as predicted from the rows outside its group, in the manner of
    /// [`leave_one_out`](Self::leave_one_out).
    ///
    /// `groups` has a label for each row of [`inputs`](Self::inputs). Group rows that a real
    /// prediction would not see together, such as those of one site or one year. With the
    /// state-space solver, a grid or Vecchia's approximation, each group costs as much as conditioning.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// let gp = Gp::new(Rbf::new(2.0)).with_noise_variance(0.1);
    /// let posterior = gp.condition(&[0.0, 0.1, 3.0, 3.1], &[1.0, 1.1, 0.2, 0.3])?;
    /// let held_out = posterior.cross_validate(["west", "west", "east", "east"])?;
    ///
    /// let from_the_east = gp.condition(&[3.0, 3.1], &[0.2, 0.3])?;
    /// approx::assert_relative_eq!(held_out.mean()[0], from_the_east.mean_at(&[0.0])?, epsilon = 1e-12);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`leave_one_out`](Self::leave_one_out), and if the labels are not one for each row.
    pub fn cross_validate(&self, groups: impl IntoIterator<Item: Eq + Hash>) -> Result<Prediction> {
        self.try_whole()?;
        let n = self.data().len();
        memory::check(
            "cross-validation",
            4.0 * self.data().size(),
            self.gp.memory_limit,
            "use fewer rows",
        )?;
        let advice = "give one for each row of `inputs()`, which leaves out any that were skipped";
        let groups = grouped(groups, n, advice)?;
        let share = groups.iter().map(Vec::len).max().unwrap_or(0) as f64 / n.max(1) as f64;
        match Precision::new(self.solved(), share, self.gp.memory_limit)? {
            Some(precision) => self.hold_out_groups(&precision, &groups),
            None if groups.len() == n => self.leave_one_out(),
            None => self.condition_without_each(&groups),
        }
    }

    fn condition_without_each(&self, groups: &[Vec<usize>]) -> Result<Prediction> {
        let (n, noise) = (self.data().len(), self.gp.values().noise_variance + self.jitter);
        let (mut residuals, mut variances) = (DVector::zeros(n), DVector::zeros(n));
        for rows in groups {
            let mut held = rows.iter().peekable();
            let mut rest = self
                .data()
                .select(&Vec::from_iter((0..n).filter(|row| held.next_if_eq(&row).is_none())));
            rest.known_noise.iter_mut().for_each(|known| *known += self.jitter);
            let rest = self.on(rest).map_err(|error| match error {
                Error::InvalidArgument { what: "mean", .. } => self.indispensable(rows[0]),
                error => error,
            })?;
            let prediction = rest.predict(&self.data().x.select_rows(rows))?;
            for (i, &row) in rows.iter().enumerate() {
                residuals[row] = self.data().y[row] - prediction.mean[i];
                variances[row] = prediction.variance[i] + noise + self.data().known_noise[row];
            }
        }
        self.predicted(residuals, variances)
    }

    fn hold_out_groups(&self, precision: &Precision, groups: &[Vec<usize>]) -> Result<Prediction> {
        let n = self.data().len();
        let basis = self
            .trend()
            .as_ref()
            .map(|trend| trend.features.matrix(self.data().points(), &self.data().rows))
            .transpose()?;
        let can_spare = |rows| {
            basis.iter().all(|basis| LeastSquares::new(basis.clone().remove_rows_at(rows)).is_ok())
        };
        let (mut residuals, mut variances) = (DVector::zeros(n), DVector::zeros(n));
        for rows in groups {
            let held_out = precision.held_out(self.solved(), rows)?.filter(|_| can_spare(rows));
            let [own, spreads] = held_out.ok_or_else(|| self.indispensable(rows[0]))?;
            rows.iter()
                .enumerate()
                .for_each(|(i, &row)| (residuals[row], variances[row]) = (own[i], spreads[i]));
        }
        self.predicted(residuals, variances)
    }

    fn predicted(&self, residuals: DVector<f64>, variance: DVector<f64>) -> Result<Prediction> {
        let mean = self.targets() - residuals;
        ensure_finite("the held-out mean", mean.as_slice())?;
        ensure_finite("the held-out variance", variance.as_slice())?;
        let known_noise = if self.data().has_known_noise() {
            self.data().known_noise.clone()
        } else {
            Vec::new()
        };
        Ok(Prediction { mean, variance, known_noise })
    }

    fn indispensable(&self, row: usize) -> Error {
        let row = self.data().rows[row];
        if self.trend().is_none() {
            return Error::NotPositiveDefinite { what: "x", row };
        }
        let reason = format!(
            "with row {row} and any group of it held out, the rest cannot determine the coefficients; use fewer basis functions, or other groups"
        );
        Error::argument("mean", reason)
    }
}
