//! The kernel of integrated Brownian motion.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, Frame, Framed, HyperDual, InputDerivatives, KernelSpec, KeyType, Moving, Placement,
    PlanarFormula, Step, hyper_dual, one_column, provides,
};
use crate::kernels::{Contraction, Leaf, MarkovTerm};
use crate::numeric::{Dual, Points, vector};
use crate::params::{NamedParam, Param};
use std::sync::Arc;

/// A local trend on one column: v·m²(3M − m)/6, where m and M are the lesser and the greater of x and x′.
///
/// Its slope is a [`Brownian`](crate::Brownian) walk that gains the variance v in each unit of x. The posterior mean is the
/// cubic smoothing spline, and a forecast goes on along the last slope. It takes linear time.
///
/// It starts level at the origin, and is independent on each side of it. Where `fit` learns the mean, it puts the
/// origin one span before the points, so that they may start on a slope. Add a [`Linear`](crate::Linear) kernel if that
/// slope is far larger than its changes.
///
/// ```
/// use covary::prelude::*;
///
/// let k = IntegratedBrownian::new().matrix(&[3.0], &[5.0, -1.0])?;
/// assert_eq!(k.as_slice(), [18.0, 0.0]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct IntegratedBrownian {
    variance: Param,
    placement: Placement,
}

impl IntegratedBrownian {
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

impl Default for IntegratedBrownian {
    fn default() -> Self {
        Self::new()
    }
}

/// For unit variance: k, with its derivatives by a, by b, and by both.
#[inline(always)]
fn covariance(a: f64, b: f64) -> [f64; 4] {
    let (near, far) = (a.abs().min(b.abs()), a.abs().max(b.abs()));
    let near = if (a < 0.0) == (b < 0.0) { near } else { 0.0 };
    let slope = |own: f64, other: f64| (near * (other.abs() - 0.5 * near)).copysign(own);
    [near * near * (3.0 * far - near) / 6.0, slope(a, b), slope(b, a), near]
}

/// Its states are the function and its slope, and its first value is the origin.
struct IntegratedWalk;

impl PlanarFormula for IntegratedWalk {
    fn step<const N: usize>([origin, _]: [Dual<N>; 2], end: f64, gap: f64) -> Step<N> {
        let (t, delta) = (-origin + end, Dual::constant(gap));
        let gained = |t: Dual<N>| [t * t * t / 3.0, t * t * 0.5, t].map(|q| q * t.value.signum());
        if t.value >= gap {
            Step::new([[Dual::ONE, delta], [Dual::ZERO, Dual::ONE]], gained(delta))
        } else if t.value >= 0.0 || gap == f64::INFINITY {
            Step::afresh(gained(t))
        } else {
            // Before the origin it is a bridge to 0, whose mean is Hermite's cubic.
            let length = delta - t;
            let (r, u) = (-t / length, delta / length);
            let transition = [
                [r * r * (r + u * 3.0), delta * r * r],
                [r * u * -6.0 / length, r * (r - u * 2.0)],
            ];
            let reach = delta * r;
            let slope = reach * (r * r - r * u + u * u);
            Step::new(
                transition,
                [reach * reach * reach / 3.0, reach * reach * (r - u) * 0.5, slope],
            )
        }
    }
}

impl Leaf for IntegratedBrownian {
    provides!(input_derivatives: InputDerivatives, framed: Framed);

    fn label(&self) -> String {
        "integrated_brownian".into()
    }

    fn accepts(&self, columns: usize) -> Result<(), String> {
        one_column(columns)
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let (variance, offset, frame) = self.placement.split(theta);
        self.placement.frame.around(frame, [a, b], |[a, b]| {
            vector::outer_map(block, a.column(0), b.column(0), move |_, a, b| {
                variance * (covariance(a, b)[0] + offset)
            });
        });
    }

    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        let (variance, offset, frame) = self.placement.split(theta);
        self.placement.frame.around(frame, [x], |[x]| {
            vector::zip_map(diagonal, x.column(0), |_, x| variance * (covariance(x, x)[0] + offset))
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
            let [k, by_a, by_b, _] = covariance(a, b);
            [k, by_a + by_b, 3.0 * k]
        });
    }

    fn markov_terms(&self, theta: &[f64]) -> Option<Vec<MarkovTerm>> {
        self.placement.markov_terms(&IntegratedWalk, theta)
    }
}

impl InputDerivatives for IntegratedBrownian {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let (variance, offset, frame) = self.placement.split(theta);
        self.placement.frame.around_moving(frame, [a, b], |[a, b]| {
            hyper_dual::map_pairs(block, a, b, 0, |_, [a, da, ..], [b, _, db, _]| {
                let [k, by_a, by_b, by_both] = covariance(a, b);
                hyper_dual::scale(variance, [k + offset, da * by_a, db * by_b, da * db * by_both])
            });
        });
    }
}

impl Framed for IntegratedBrownian {
    fn placement(&self, _: &[NamedParam], x: Points<'_>, _: bool) -> Option<Placement> {
        let [first, last] = x.range(0)?;
        let origin = (first - (last - first)).max(f64::MIN);
        let frame = Frame { origin: vec![Param::new(origin)], unit: Vec::new() };
        Some(Placement { frame, offset: Param::new(0.0) })
    }

    fn placed(&self, placement: Placement) -> (Vec<NamedParam>, Arc<dyn Leaf>) {
        let moved = Self { placement, ..self.clone() };
        (moved.declare(), Arc::new(moved))
    }
}

impl BuiltIn for IntegratedBrownian {
    const KEYS: &[(&str, KeyType)] = Placement::KEYS;

    fn declare(&self) -> Vec<NamedParam> {
        self.placement.declare(&self.variance, 3.0)
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        Ok(Self { variance: spec.param("variance"), placement: Placement::restore(spec)? })
    }
}
