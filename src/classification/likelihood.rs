//! The choice of how the latent function gives the probability of a label.

use crate::likelihood::{Logistic, ObservationModel, Probit};

/// How the latent function f gives the probability of a class.
///
/// ```
/// use covary::classification::{Classifier, Likelihood};
/// use covary::prelude::*;
///
/// let model = Classifier::new(Rbf::new(1.0)).with_likelihood(Likelihood::Logistic);
/// let prediction = model.condition(&[-1.0, 1.0], &[false, true])?.predict(&[0.0])?;
/// approx::assert_relative_eq!(prediction.probability_of(&true)?[0], 0.5, epsilon = 1e-12);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Likelihood {
    /// Φ(f), the normal distribution function.
    #[default]
    Probit,
    /// 1/(1 + exp(−f)). Its tails are heavier, so a wrong label pulls less.
    Logistic,
}

impl Likelihood {
    pub(super) fn model(self) -> &'static dyn ObservationModel {
        match self {
            Self::Probit => &Probit,
            Self::Logistic => &Logistic,
        }
    }
}
