//! The kernel of Brownian motion.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, Frame, Framed, HyperDual, InputDerivatives, KernelSpec, KeyType, Moving, Placement,
    PlanarFormula, Step, hyper_dual, one_column, provides,
};
use crate::kernels::{Contraction, Leaf, MarkovTerm};
use crate::numeric::{Dual, Points, vector};
use crate::params::{NamedParam, Param};
use std::sync::Arc;

/// Brownian motion on one column: v·min(x, x′), where v is the variance gained in each unit of x.
///
/// Its functions are random walks from 0 at the origin, with an independent walk on each side of it. They
/// never return to a mean, so a forecast stays at the last level, and its variance grows without end.
///
/// Where `fit` learns the mean, it starts the walk at the first point, so years and timestamps need no care.
/// The fitted model lists that as `origin[0]`. It also adds an `offset` to min(x, x′), the points' span,
/// so that the level there has an error bar too.
///
/// ```
/// use covary::prelude::*;
///
/// let k = Brownian::new().with_variance(2.0).matrix(&[3.0], &[5.0, -1.0])?;
/// assert_eq!(k.as_slice(), [6.0, 0.0]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Brownian {
    variance: Param,
    placement: Placement,
}

impl Brownian {
    /// A kernel with variance 1.
    pub fn new() -> Self {
        Self { variance: Param::default_of(1.0), placement: Placement::none() }
    }

    /// Sets the variance v.
    #[must_use]
    pub fn with_variance(self, variance: impl Into<Param>) -> Self {
        Self { variance: variance.into(), ..self }
    }
}

impl Default for Brownian {
    fn default() -> Self {
        Self::new()
    }
}

/// How much of the way from the origin two points share.
#[inline(always)]
fn overlap(a: f64, b: f64) -> f64 {
    a.min(b).max(0.0) - a.max(b).min(0.0)
}

/// The derivative of that by a, which at a corner is the average of the two sides.
fn overlap_rate(a: f64, b: f64) -> f64 {
    let sign = |x: f64| f64::from(x > 0.0) - f64::from(x < 0.0);
    0.5 * (sign(a) - sign(a - b))
}

impl Leaf for Brownian {
    provides!(input_derivatives: InputDerivatives, framed: Framed);

    fn label(&self) -> String {
        "brownian".into()
    }

    fn accepts(&self, columns: usize) -> Result<(), String> {
        one_column(columns)
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let (variance, offset, frame) = self.placement.split(theta);
        self.placement.frame.around(frame, [a, b], |[a, b]| {
            vector::outer_map(block, a.column(0), b.column(0), move |_, a, b| {
                variance * (overlap(a, b) + offset)
            });
        });
    }

    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        let (variance, offset, frame) = self.placement.split(theta);
        self.placement.frame.around(frame, [x], |[x]| {
            vector::zip_map(diagonal, x.column(0), move |_, x| variance * (x.abs() + offset))
        });
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        self.placement.differentiate_on_line(theta, [a, b], sink, |a, b| {
            [overlap(a, b), overlap_rate(a, b) + overlap_rate(b, a), overlap(a, b)]
        });
    }

    fn markov_terms(&self, theta: &[f64]) -> Option<Vec<MarkovTerm>> {
        self.placement.markov_terms(&Walk, theta)
    }
}

/// Its first value is the origin, before which it is a Brownian bridge to 0.
struct Walk;

impl PlanarFormula for Walk {
    const STATES: usize = 1;

    fn step<const N: usize>([origin, _]: [Dual<N>; 2], end: f64, gap: f64) -> Step<N> {
        let (t, zero) = (-origin + end, Dual::ZERO);
        let (kept, gained) = match t.value {
            after if after >= gap => (Dual::ONE, Dual::constant(gap)),
            0.0.. => (zero, t),
            _ if gap == f64::INFINITY => (zero, -t),
            _ => (t / (t - gap), t / (t - gap) * gap),
        };
        Step::new([[kept, zero], [zero; 2]], [gained, zero, zero])
    }
}

impl InputDerivatives for Brownian {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let (variance, offset, frame) = self.placement.split(theta);
        self.placement.frame.around_moving(frame, [a, b], |[a, b]| {
            hyper_dual::map_pairs(block, a, b, 0, |_, [a, da, ..], [b, _, db, _]| {
                hyper_dual::scale(
                    variance,
                    [overlap(a, b) + offset, da * overlap_rate(a, b), db * overlap_rate(b, a), 0.0],
                )
            });
        });
    }

    fn is_rough(&self) -> bool {
        true
    }
}

impl Framed for Brownian {
    /// It moves within a product too. A row of no prior variance, met by a free mean, would drive the noise to 0.
    fn placement(&self, _: &[NamedParam], x: Points<'_>, _: bool) -> Option<Placement> {
        let [first, last] = x.range(0)?;
        let frame = Frame { origin: vec![Param::new(first)], unit: Vec::new() };
        Some(Placement { frame, offset: Param::new((last - first).min(f64::MAX)) })
    }

    fn placed(&self, placement: Placement) -> (Vec<NamedParam>, Arc<dyn Leaf>) {
        let moved = Self { placement, ..self.clone() };
        (moved.declare(), Arc::new(moved))
    }
}

impl BuiltIn for Brownian {
    const KEYS: &[(&str, KeyType)] = Placement::KEYS;

    fn declare(&self) -> Vec<NamedParam> {
        self.placement.declare(&self.variance, 1.0)
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        Ok(Self { variance: spec.param("variance"), placement: Placement::restore(spec)? })
    }
}
