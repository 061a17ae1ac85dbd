//! The constant kernel.

use super::features::{Factor, Source};
use super::jet::{self, Jet, Moving};
use super::leaf::{Leaf, built_in};
use super::{Contraction, Mode};
use crate::data::Points;
use crate::linalg::Scratch;
use crate::params::{Kind, NamedParam, Param};

/// The constant kernel: v, for every pair of points.
///
/// In a sum it is an unknown offset of variance v, whose uncertainty reaches the predictions. In a
/// product it scales the other factors.
///
/// ```
/// use covary::prelude::*;
///
/// let affine = Constant::new(4.0) + Linear::new();
/// assert_eq!(affine.matrix(&[2.0], &[3.0])?[(0, 0)], 10.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Constant {
    variance: Param,
}

impl Constant {
    /// A kernel whose value is `variance`.
    pub fn new(variance: impl Into<Param>) -> Self {
        Self { variance: variance.into() }
    }

    fn declare(&self) -> Vec<NamedParam> {
        vec![NamedParam::new("variance", &self.variance, Kind::variance())]
    }
}

impl Leaf for Constant {
    fn label(&self) -> String {
        "constant".into()
    }

    fn fill(&self, theta: &[f64], _: Points<'_>, _: Points<'_>, block: &mut [f64]) {
        block.fill(theta[0]);
    }

    fn differentiate(&self, _: &[f64], _: Points<'_>, _: Points<'_>, sink: &mut Contraction<'_>) {
        sink.add(0, &mut Scratch::filled(sink.len(), 1.0));
    }

    fn jets(&self, theta: &[f64], _: Moving<'_>, _: Moving<'_>, block: &mut [Jet]) {
        block.fill(jet::constant(theta[0]));
    }

    fn mode(&self) -> Option<Mode> {
        Some(Mode::constant())
    }

    fn features(&self, theta: &[f64], source: &mut Source<'_>) -> Result<Vec<Factor>, String> {
        Ok(vec![source.planes(0.0, theta[0])])
    }
}

built_in!(Constant);
