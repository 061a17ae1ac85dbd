//! The linear kernel.

use super::Contraction;
use super::features::{Factor, Source};
use super::jet::{self, Jet, Moving};
use super::leaf::{Leaf, built_in};
use crate::data::Points;
use crate::linalg::{Scratch, vector};
use crate::params::{Kind, NamedParam, Param};

/// The linear kernel: v·xᵀx′, where v is the variance of each slope.
///
/// Its functions are planes through the origin; the model's mean or a
/// [`Constant`](super::Constant) gives them an intercept. It is not stationary, so where the
/// origin lies matters: count timestamps from a date near the data.
///
/// ```
/// use covary::prelude::*;
///
/// let k = Linear::new().with_variance(2.0).matrix(&[[1.0, 2.0]], &[[3.0, 4.0]])?;
/// assert_eq!(k[(0, 0)], 22.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Linear {
    variance: Param,
}

impl Linear {
    /// A kernel with variance 1.
    pub fn new() -> Self {
        Self { variance: Param::default_of(1.0) }
    }

    /// Sets the variance v.
    #[must_use]
    pub fn with_variance(self, variance: impl Into<Param>) -> Self {
        Self { variance: variance.into() }
    }

    fn declare(&self) -> Vec<NamedParam> {
        vec![NamedParam::new("variance", &self.variance, Kind::slope_variance())]
    }
}

impl Default for Linear {
    fn default() -> Self {
        Self::new()
    }
}

/// xᵀx′ for each pair.
pub(super) fn dot_products(a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
    block.fill(0.0);
    for column in 0..a.columns() {
        vector::outer_map(block, a.column(column), b.column(column), |sum, a, b| sum + a * b);
    }
}

/// The same as the points move.
pub(super) fn dot_jets(a: Moving<'_>, b: Moving<'_>, block: &mut [Jet]) {
    block.fill(jet::ZERO);
    for column in 0..a.at.columns() {
        jet::map_pairs(block, a, b, column, |sum, a, b| jet::add(sum, jet::multiply(a, b)));
    }
}

/// xᵀx for each point.
pub(super) fn squared_norms(x: Points<'_>, norms: &mut [f64]) {
    norms.fill(0.0);
    for column in 0..x.columns() {
        vector::zip_map(norms, x.column(column), |sum, x| sum + x * x);
    }
}

impl Leaf for Linear {
    fn label(&self) -> String {
        "linear".into()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let variance = theta[0];
        dot_products(a, b, block);
        vector::map(block, move |dot| variance * dot);
    }

    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        squared_norms(x, diagonal);
        diagonal.iter_mut().for_each(|norm| *norm *= theta[0]);
    }

    fn differentiate(&self, _: &[f64], a: Points<'_>, b: Points<'_>, sink: &mut Contraction<'_>) {
        let mut dots = Scratch::new(sink.len());
        dot_products(a, b, &mut dots);
        sink.add(0, &mut dots);
    }

    fn jets(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [Jet]) {
        dot_jets(a, b, block);
        block.iter_mut().for_each(|dot| *dot = jet::scale(theta[0], *dot));
    }

    fn features(&self, theta: &[f64], source: &mut Source<'_>) -> Result<Vec<Factor>, String> {
        Ok(vec![source.planes(theta[0], 0.0)])
    }
}

built_in!(Linear);
