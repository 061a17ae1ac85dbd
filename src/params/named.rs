//! A parameter as a model lists it.

use super::{Domain, Kind, Param, Prior};

/// A parameter with its name and its kind: an item of [`Gp::params`](crate::Gp::params), or of
/// the list that a [`Kernel`](crate::Kernel) declares.
///
/// ```
/// use covary::prelude::*;
///
/// let gp = Gp::new(Rbf::new(Param::fixed(2.0)).named("trend"));
/// let length = &gp.params()[1];
/// assert_eq!((length.name(), length.value(), length.is_fixed()), ("trend.length_scale", 2.0, true));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct NamedParam {
    pub(crate) name: String,
    pub(crate) param: Param,
    pub(crate) kind: Kind,
}

impl NamedParam {
    /// Declares a parameter of a kernel. The model puts the kernel's name in front of `name`.
    pub fn new(name: impl Into<String>, param: impl Into<Param>, kind: Kind) -> Self {
        Self { name: name.into(), param: param.into(), kind }
    }

    /// The name by which the model knows it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its value, in the data's units.
    pub fn value(&self) -> f64 {
        self.param.value
    }

    /// Whether the user has told `fit` to leave it alone.
    pub fn is_fixed(&self) -> bool {
        self.param.is_fixed
    }

    /// The lower and upper bounds that the user gave.
    pub fn bounds(&self) -> Option<(f64, f64)> {
        self.param.bounds
    }

    /// The prior that the user gave.
    pub fn prior(&self) -> Option<&Prior> {
        self.param.prior.as_ref()
    }

    /// The input column that it belongs to, if it belongs to one alone, as each length scale of an `ard` kernel does.
    pub fn column(&self) -> Option<usize> {
        match self.kind.columns.as_deref() {
            Some(&[column]) => Some(column),
            _ => None,
        }
    }

    /// Whether `fit` has any choice of its value.
    pub(crate) fn is_free(&self) -> bool {
        let least = if self.kind.domain == Domain::Real { f64::NEG_INFINITY } else { 0.0 };
        !self.is_fixed() && self.bounds().is_none_or(|(lower, upper)| lower.max(least) < upper)
    }
}
