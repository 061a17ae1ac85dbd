//! The prior's mean.

use crate::params::Param;

/// The mean of the prior: a constant, made from an `f64` or a [`Param`].
///
/// ```
/// use covary::prelude::*;
///
/// let gp = Gp::new(Rbf::new(1.0)).with_mean(Mean::from(Param::fixed(20.0)));
/// assert_eq!(gp.mean_at(&[3.0])?, 20.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mean {
    pub(super) constant: Param,
}

impl From<Param> for Mean {
    fn from(constant: Param) -> Self {
        Self { constant }
    }
}

impl From<f64> for Mean {
    fn from(constant: f64) -> Self {
        Param::new(constant).into()
    }
}
