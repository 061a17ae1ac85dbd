//! A hyperparameter as the user writes it.

use super::{Domain, Prior};

/// A hyperparameter's value, and what `fit` may do with it.
///
/// Wherever a `Param` is taken, a bare `f64` stands for [`Param::new`]. Values and bounds are in
/// the data's own units. They are checked where the model meets data, and an error names the
/// parameter.
///
/// ```
/// use covary::prelude::*;
///
/// let length = Param::new(2.0).with_bounds(0.5, 10.0).shared("length");
/// let kernel = Rbf::new(length.clone()) + Periodic::new(Param::fixed(7.0)) * Matern::new(length);
/// assert_eq!(Gp::new(kernel).param("length")?, 2.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Param {
    pub(crate) value: f64,
    pub(crate) is_fixed: bool,
    /// False for a default that the user never set, which `fit` starts from the data.
    pub(crate) is_written: bool,
    pub(crate) bounds: Option<(f64, f64)>,
    pub(crate) prior: Option<Prior>,
    pub(crate) shared: Option<String>,
}

impl Param {
    /// A value that `condition` uses and `fit` learns.
    pub fn new(value: f64) -> Self {
        Self { value, is_fixed: false, is_written: true, bounds: None, prior: None, shared: None }
    }

    /// A value that `fit` leaves alone.
    pub fn fixed(value: f64) -> Self {
        Self { is_fixed: true, ..Self::new(value) }
    }

    pub(crate) fn default_of(value: f64) -> Self {
        Self { is_written: false, ..Self::new(value) }
    }

    pub(crate) fn with_value(&self, value: f64) -> Self {
        Self { value, is_written: true, ..self.clone() }
    }

    /// Whether `fit` may give it any value at all, so that a model can solve for it in closed form.
    pub(crate) fn is_plain(&self) -> bool {
        !self.is_fixed && self.bounds.is_none() && self.prior.is_none() && self.shared.is_none()
    }

    /// Keeps the value within `lower..=upper`. Either may be infinite.
    #[must_use]
    pub fn with_bounds(self, lower: f64, upper: f64) -> Self {
        Self { bounds: Some((lower, upper)), ..self }
    }

    /// Gives the value a prior, so that `fit` finds the posterior's mode.
    #[must_use]
    pub fn with_prior(self, prior: Prior) -> Self {
        Self { prior: Some(prior), ..self }
    }

    /// Makes this one parameter with every other that is shared under `name`.
    ///
    /// They must have the same value and be all fixed or all free. Bounds and a prior need only
    /// be given once.
    #[must_use]
    pub fn shared(self, name: impl Into<String>) -> Self {
        Self { shared: Some(name.into()), ..self }
    }

    /// Why this cannot be a parameter with values in `domain`.
    pub(super) fn fault(&self, domain: Domain) -> Option<String> {
        let value = self.value;
        if !domain.contains(value) {
            return Some(format!("its value is {value:?}, but must be {}", domain.description()));
        }
        if let Some((lower, upper)) = self.bounds {
            if lower.is_nan() || upper.is_nan() || lower > upper {
                return Some(format!(
                    "its bounds are {lower:?} and {upper:?}; give two numbers, the lower first"
                ));
            }
            if !(lower..=upper).contains(&value) {
                return Some(format!(
                    "its value {value:?} is outside its bounds, {lower:?} to {upper:?}; change one or the other"
                ));
            }
        }
        self.prior.as_ref()?.fault(self.bounds.map_or(f64::INFINITY, |(_, upper)| upper))
    }

    /// Takes in another use of the same shared parameter, or says how the two conflict.
    pub(super) fn merge(&mut self, other: &Self) -> Option<String> {
        fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
            a.is_some() && b.is_some() && a != b
        }
        let conflicts = [
            (self.value != other.value, "its value"),
            (self.is_fixed != other.is_fixed, "whether it is fixed"),
            (differ(&self.bounds, &other.bounds), "its bounds"),
            (differ(&self.prior, &other.prior), "its prior"),
        ];
        self.bounds = self.bounds.or(other.bounds);
        self.prior = self.prior.take().or_else(|| other.prior.clone());
        let (_, subject) = conflicts.into_iter().find(|&(conflict, _)| conflict)?;
        Some(format!("its uses disagree on {subject}; write it once and clone it"))
    }
}

impl From<f64> for Param {
    fn from(value: f64) -> Self {
        Self::new(value)
    }
}

impl From<&f64> for Param {
    fn from(value: &f64) -> Self {
        Self::new(*value)
    }
}

impl From<&Param> for Param {
    fn from(param: &Param) -> Self {
        param.clone()
    }
}

/// What [`Gp::set_param`](crate::Gp::set_param) takes: an `f64` changes only the value, and a
/// [`Param`] replaces the parameter whole.
pub trait ParamChange: sealed::ParamChange {}

impl<T: sealed::ParamChange> ParamChange for T {}

mod sealed {
    pub trait ParamChange {
        fn applied_to(self, old: &super::Param) -> super::Param;
    }
}

impl sealed::ParamChange for f64 {
    fn applied_to(self, old: &Param) -> Param {
        old.with_value(self)
    }
}

impl sealed::ParamChange for Param {
    fn applied_to(self, old: &Param) -> Param {
        let shared = self.shared.or_else(|| old.shared.clone());
        Param { shared, ..self }
    }
}
