//! A series as the sum of its parts.

use super::posterior::ForecastPosterior;
use super::structure::season_name;
use crate::Result;
use crate::data::Inputs;
use crate::gp::ProcessExt;
use nalgebra::DVector;

/// The parts of a series at some times, in the targets' units.
///
/// They add up to the fitted curve, which is the mean of [`predict`](ForecastPosterior::predict) but for what logs, square roots
/// or a floor at 0 make of its uncertainty. On the scale of logs or square roots, each is what it adds
/// to those before it, so a season grows with the trend.
///
/// ```
/// use covary::forecast::Forecaster;
///
/// let quarters = Vec::from_iter((0..40).map(f64::from));
/// let y = Vec::from_iter(quarters.iter().map(|t| t + [3.0, -1.0, -2.0, 0.0][*t as usize % 4] + 0.1 * (t * t).sin()));
/// let parts = Forecaster::new().with_periods([4.0]).fit(&quarters, &y)?.components(&[20.0])?;
/// assert!((parts.trend()[0] - 20.0).abs() < 0.2 && (parts.seasons()[0][0] - 3.0).abs() < 0.2);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Components {
    /// The trend, each season, the covariates' effect and the remainder.
    parts: Vec<DVector<f64>>,
}

impl Components {
    /// The trend, with any level shifts.
    pub fn trend(&self) -> &DVector<f64> {
        &self.parts[0]
    }

    /// One for each of the [`periods`](ForecastPosterior::periods).
    pub fn seasons(&self) -> &[DVector<f64>] {
        &self.parts[1..self.parts.len() - 2]
    }

    /// The effect of the covariates, against each at its median.
    pub fn covariates(&self) -> &DVector<f64> {
        &self.parts[self.parts.len() - 2]
    }

    /// The changes that are too short-lived to be trend, and that last too long to be noise.
    pub fn remainder(&self) -> &DVector<f64> {
        &self.parts[self.parts.len() - 1]
    }
}

impl ForecastPosterior {
    /// The trend, the seasons and the rest at the times in `x`, past or future.
    ///
    /// # Errors
    /// As [`predict_observed`](Self::predict_observed).
    pub fn components(&self, x: &(impl Inputs + ?Sized)) -> Result<Components> {
        let (x, seasons) = (self.read_query(x)?, self.structure.seasons.len());
        let usual = x.map_with_location(|_, j, own| {
            j.checked_sub(1).map_or(own, |j| self.structure.medians[j])
        });
        let mut parts = vec![DVector::zeros(x.nrows()); seasons + 3];
        for member in &self.members {
            let term = |name: &str, x| member.component(name)?.predict_mean(x);
            let level = term("mean", &usual)?;
            let mut terms = vec![term("trend", &x)? + &level];
            let size = if self.structure.profile_size() > 0 { member.first_effect()? } else { 0.0 };
            for (index, season) in self.structure.seasons.iter().enumerate() {
                let profile =
                    DVector::from_fn(x.nrows(), |row, _| size * season.profile_at(x[(row, 0)]));
                terms[0] -= &profile;
                terms.push(term(&season_name(index), &x)? + profile);
            }
            terms.extend([term("mean", &x)? - level, term("short", &x)?]);

            let (mut latent, mut before) = (DVector::zeros(x.nrows()), DVector::zeros(x.nrows()));
            for (part, term) in parts.iter_mut().zip(terms) {
                latent += term;
                let after = latent.map(|f| member.choice.transform.response(f));
                part.axpy(member.choice.weight, &(&after - before), 1.0);
                before = after;
            }
        }
        Ok(Components { parts })
    }
}
