//! Predictions with the [uncertainty about fitted values](crate::fit::Doubt) added.

use super::predictor::{Members, Part};
use super::{Moment, Predictor, Process};
use crate::distribution::Prediction;
use crate::error::ensure_finite;
use crate::fit::{Doubt, Ensemble};
use crate::numeric::{Points, memory};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};

impl<P: Process> Members for Ensemble<P> {
    fn doubt(&self) -> &Doubt {
        &self.doubt
    }

    fn predictor(&self, index: usize, is_ahead: bool) -> Result<Predictor<'_>> {
        let member = &self.members[index];
        if is_ahead { member.predictor_at(Points::NONE) } else { member.predictor(Points::NONE) }
    }
}

impl<'a> Predictor<'a> {
    /// The same for one part of the process.
    pub(crate) fn of_part(self, part: Part<'a>) -> Self {
        let whole = Self { part: Some(part), noise_variance: None, ..self };
        match part {
            Part::Term { tree, first_slot } => {
                let theta = &whole.kernel.theta[first_slot..][..tree.slots];
                let kernel = crate::kernels::Term { tree, theta };
                Self { kernel, first_slot, offset: 0.0, trend: None, ..whole }
            }
            Part::Mean => Self {
                kernel: crate::kernels::Term::ZERO,
                evidence: crate::solver::Evidence::none(),
                ..whole
            },
        }
    }

    /// The weights of its own covariance, of each member's, and of each member's (mⱼ − m)(mⱼ − m)ᵀ.
    pub(crate) fn doubt_weights(&self) -> [f64; 3] {
        self.members.map_or([1.0, 0.0, 0.0], |members| {
            let [of_covariance, of_mean] = members.doubt().weights(0);
            [members.doubt().scale, of_covariance, of_mean]
        })
    }

    /// The same part or derivative of the process at each of the other values.
    pub(crate) fn each_member(&self) -> impl ExactSizeIterator<Item = Result<Predictor<'a>>> {
        let Self { members, part, by, is_ahead, .. } = *self;
        let count = members.map_or(0, |members| members.doubt().values.len());
        (0..count).map(move |index| {
            let whole = members.expect("there are some").predictor(index, is_ahead)?;
            let own = part.into_iter().fold(whole, Predictor::of_part);
            Ok(by.into_iter().fold(own, Predictor::differentiated))
        })
    }

    /// The mean at one point, and the variance.
    pub(crate) fn marginal_at(&self, point: Points<'_>) -> Result<(f64, f64)> {
        let ((mean, variance), [scale, a, b]) =
            (self.moments_at(point, true)?, self.doubt_weights());
        let mut variance = scale * variance;
        for member in self.each_member() {
            let (other, spread) = member?.moments_at(point, a > 0.0)?;
            variance += a * spread + b * (other - mean).powi(2);
        }
        ensure_finite("the variance", &[variance]).map(|()| (mean, variance))
    }

    /// The variance of a new observation's noise: the model's own, and what is typically known.
    pub(crate) fn observation_noise(&self) -> Result<[f64; 2]> {
        let Some(fitted) = self.noise_variance else {
            let reason = "a component, a derivative or a latent function is never observed, so it has no noise; use `predict`";
            return Err(Error::argument("process", reason));
        };
        let mut noise = fitted;
        if let Some(members) = self.members {
            let noises = self.each_member().map(|member| Ok(member?.noise_variance));
            let noises = noises.collect::<Result<Vec<_>>>()?;
            noise = members.doubt().noise_variance(fitted, noises.into_iter().flatten());
        }
        let known =
            self.known_noise.map_or(0.0, |(rows, kept)| *kept.get_or_init(|| rows.typical(fitted)));
        Ok([noise, known])
    }

    pub(crate) fn marginals(&self, x: Points<'_>, with_noise: bool) -> Result<Prediction> {
        let noise = with_noise.then(|| self.observation_noise()).transpose()?;
        let ([means, mut variances], [scale, a, b]) =
            (self.moments(x, true)?, self.doubt_weights());
        if self.members.is_some() {
            variances *= scale;
            for member in self.each_member() {
                let member = member?;
                let [others, spreads] = member.moments(x, a > 0.0)?;
                variances.zip_zip_apply(&others, &means, |sum, other, mean| {
                    *sum += b * (other - mean).powi(2)
                });
                variances.iter_mut().zip(&spreads).for_each(|(sum, spread)| *sum += a * spread);
            }
            ensure_finite("the variance", variances.as_slice())?;
        }
        let prediction = Prediction::new(means, variances);
        match noise {
            Some([own, known]) => prediction.observed(own, known),
            None => Ok(prediction),
        }
    }

    /// √b·(mⱼ − m), a column for each member, given the `means` m.
    pub(super) fn disagreements(&self, x: Points<'_>, means: &[f64]) -> Result<DMatrix<f64>> {
        let (members, [.., b]) = (self.each_member(), self.doubt_weights());
        let numbers = (members.len() + 1) as f64 * x.len() as f64;
        memory::check("the prediction", numbers, self.memory_limit, "use fewer queries")?;
        let mut columns = memory::zero_matrix(x.len(), members.len())?;
        for (mut column, member) in columns.column_iter_mut().zip(members) {
            column.copy_from(&((member?.means(x)? - DVector::from_column_slice(means)) * b.sqrt()));
        }
        Ok(columns)
    }

    /// A row for each point.
    pub(crate) fn variance_gradients(&self, x: Points<'_>) -> Result<DMatrix<f64>> {
        let [scale, a, b] = self.doubt_weights();
        let mut gradients = self.gradients(x, Moment::Variance)? * scale;
        if self.each_member().len() == 0 {
            return Ok(gradients);
        }
        let (means, slopes) = (self.means(x)?, self.gradients(x, Moment::Mean)?);
        for member in self.each_member() {
            let member = member?;
            let (gaps, others) =
                (member.means(x)? - &means, member.gradients(x, Moment::Mean)? - &slopes);
            gradients += others.map_with_location(|row, _, slope| 2.0 * b * gaps[row] * slope);
            if a > 0.0 {
                gradients += member.gradients(x, Moment::Variance)? * a;
            }
        }
        Ok(gradients)
    }
}
