//! What the tree asks of a single kernel. Blocks and derivatives are required.

use super::{
    Contraction, FeatureFactor, FeatureSampler, HyperDual, HyperDualSink, HyperDuals, KernelSpec,
    KeyType, MarkovTerm, Moving, Placement, Settings, unit_tangents,
};
use crate::Result;
use crate::numeric::Points;
use crate::params::NamedParam;
use std::any::Any;
use std::sync::Arc;

/// A single kernel, which works on a cache-sized, column-major block of pairs at each call.
pub(crate) trait Leaf: Any + Send + Sync {
    fn label(&self) -> String;

    /// Says whether it can work on this many columns. 0 stands for a number not yet known.
    fn accepts(&self, _columns: usize) -> Result<(), String> {
        Ok(())
    }

    /// The number of categories, if its column holds those.
    fn categories(&self) -> Option<usize> {
        None
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]);

    /// k(a, b) for one pair of points.
    fn entry(&self, theta: &[f64], a: Points<'_>, b: Points<'_>) -> f64 {
        let mut value = [0.0];
        self.fill(theta, a, b, &mut value);
        value[0]
    }

    /// k(x, x) at each point.
    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        (0..x.len()).for_each(|row| diagonal[row] = self.entry(theta, x.row(row), x.row(row)));
    }

    /// Passes the block's derivative by each parameter to `sink`.
    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    );

    /// Whether it is its first parameter times a function of a − b.
    fn is_stationary(&self) -> bool {
        false
    }

    /// Whether it is a product of kernels that each read one column.
    fn is_separable(&self) -> bool {
        false
    }

    /// Whether its functions are polynomials, with its first parameter as their variance.
    fn is_polynomial(&self) -> bool {
        false
    }

    /// Without these, a process has no slopes.
    fn input_derivatives(&self) -> Option<&dyn InputDerivatives> {
        None
    }

    /// Without this, a process has no approximate draws.
    fn spectrum(&self) -> Option<&dyn Spectrum> {
        None
    }

    /// Its state-space form on one column, as a sum. Whether it has one does not depend on the values.
    fn markov_terms(&self, _theta: &[f64]) -> Option<Vec<MarkovTerm>> {
        None
    }

    /// For a kernel that depends on where the origin is.
    fn framed(&self) -> Option<&dyn Framed> {
        None
    }
}

pub(crate) trait InputDerivatives {
    /// The block with its derivatives as the points move.
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]);

    /// Passes the derivative of that block by each parameter to `sink`, or returns false to leave it to differences.
    fn differentiate_hyper_duals(
        &self,
        _theta: &[f64],
        _points: [Moving<'_>; 2],
        _sink: &mut HyperDualSink<'_>,
    ) -> bool {
        false
    }

    /// Adds Σᵢ weights[i, j]·∂k(aᵢ, bⱼ)/∂bⱼ to row j of the column-major `gradient`.
    fn pull_back(
        &self,
        theta: &[f64],
        [a, b]: [Points<'_>; 2],
        weights: &[f64],
        gradient: &mut [f64],
    ) {
        let (still, mut hyper_duals) = (unit_tangents(a, None), HyperDuals::new(weights.len()));
        for (column, gradient) in gradient.chunks_exact_mut(b.len()).enumerate() {
            let along = unit_tangents(b, Some(column));
            self.hyper_duals(
                theta,
                Moving::new(a, &still),
                Moving::new(b, &along),
                &mut hyper_duals,
            );
            for (pair, (weight, [_, _, by_b, _])) in weights.iter().zip(&*hyper_duals).enumerate() {
                gradient[pair / a.len()] += weight * by_b;
            }
        }
    }

    /// Whether it has a corner where two points meet, so that its functions have no derivative.
    fn is_rough(&self) -> bool {
        false
    }

    /// False if, on this many columns, only [`pull_back`](Self::pull_back) works.
    fn has_second_derivatives(&self, _theta: &[f64], _columns: usize) -> bool {
        true
    }
}

pub(crate) trait Spectrum {
    /// Random features whose product has this covariance, or why there are none.
    fn features(
        &self,
        theta: &[f64],
        source: &mut FeatureSampler<'_>,
    ) -> Result<Vec<FeatureFactor>, String>;
}

pub(crate) trait Framed {
    /// The frame that suits these points, unless the origin is to stay as part of the model.
    /// The model `has_intercept` if some other part of it takes up a constant.
    fn placement(
        &self,
        slots: &[NamedParam],
        x: Points<'_>,
        has_intercept: bool,
    ) -> Option<Placement>;

    /// The same kernel in another frame, with its parameters.
    fn placed(&self, placement: Placement) -> (Vec<NamedParam>, Arc<dyn Leaf>);
}

/// A kernel in the registry. Its saved `type` is the name of its file.
#[cfg_attr(not(feature = "serde"), allow(dead_code))]
pub(crate) trait BuiltIn: Leaf + Clone {
    /// The keys of its saved form: its [`settings`](Self::settings), and its parameters' names.
    const KEYS: &[(&str, KeyType)];

    fn declare(&self) -> Vec<NamedParam>;

    /// The choices that `fit` does not learn, less any that are at their defaults.
    fn settings(&self) -> Settings {
        Vec::new()
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String>;
}

/// [`Leaf::accepts`] for a kernel on a line.
pub(crate) fn one_column(columns: usize) -> Result<(), String> {
    match columns {
        0 | 1 => Ok(()),
        _ => Err(format!("it takes one column but sees {columns}; choose one with `on`")),
    }
}

/// The cost of a typical entry, in operations of a matrix product. It decides when to use threads.
pub(crate) const FLOPS_PER_ENTRY: f64 = 150.0;

/// Within `impl Leaf`, declares the optional traits that the kernel implements. A kernel is `stationary` if
/// it is its first parameter times a function of a − b that is 1 at 0.
macro_rules! provides {
    (stationary) => {
        fn diagonal(&self, theta: &[f64], _: Points<'_>, diagonal: &mut [f64]) {
            diagonal.fill(theta[0]);
        }

        fn is_stationary(&self) -> bool {
            true
        }
    };
    ($($method:ident: $trait:ident),+) => {$(
        fn $method(&self) -> Option<&dyn $trait> {
            Some(self)
        }
    )+};
}

pub(crate) use provides;
