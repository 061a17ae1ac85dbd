//! The kernel of a damped oscillator.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, HyperDual, InputDerivatives, KernelSpec, KeyType, Moving, Oscillator, hyper_dual, lag,
    one_column, oscillator::transition, provides,
};
use crate::kernels::{Contraction, Leaf, MarkovTerm};
use crate::numeric::{Dual, Points};
use crate::params::{Kind, NamedParam, Param};
use std::f64::consts::TAU;

/// A simple harmonic oscillator that is damped, and driven by noise, on one column.
///
/// With s = 2π|Δ|/p and η² = 1 − 1/4Q², it is v·exp(−s/2Q)·(cos ηs + sin ηs / 2ηQ). The period p is that with no
/// damping, and an oscillation lasts for about Q/π cycles. Below Q = ½ nothing oscillates, and at ½ it is the
/// [`Matern`](crate::Matern) kernel with ν = 3/2. It is celerite2's `SHOTerm(sigma=√v, rho=p, Q=Q)`, and takes
/// linear time.
///
/// ```
/// use covary::prelude::*;
///
/// let k = Sho::new(std::f64::consts::TAU).with_quality(0.5).matrix(&[0.0], &[1.0])?;
/// approx::assert_relative_eq!(k[(0, 0)], 2.0 * (-1f64).exp());
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sho {
    variance: Param,
    period: Param,
    quality: Param,
}

impl Sho {
    /// A kernel whose undamped period is p.
    pub fn new(period: impl Into<Param>) -> Self {
        let one = Param::default_of(1.0);
        Self { variance: one.clone(), period: period.into(), quality: one }
    }

    /// Sets the quality factor Q, which is 1 by default.
    #[must_use]
    pub fn with_quality(self, quality: impl Into<Param>) -> Self {
        Self { quality: quality.into(), ..self }
    }

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(self, variance: impl Into<Param>) -> Self {
        Self { variance: variance.into(), ..self }
    }
}

/// v, and the oscillator's values.
#[inline(always)]
fn values<const N: usize>(theta: &[f64]) -> (Dual<N>, [Dual<N>; 2]) {
    let [variance, period, quality] = Dual::variables(theta);
    (variance, [period.recip() * TAU, quality.recip()])
}

impl Leaf for Sho {
    provides!(stationary);
    provides!(input_derivatives: InputDerivatives);

    fn label(&self) -> String {
        "sho".into()
    }

    fn accepts(&self, columns: usize) -> Result<(), String> {
        one_column(columns)
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let (variance, values) = values(theta);
        lag::fill(a, b, block, |lag| variance * transition(values, lag)[0][0]);
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let (variance, values) = values::<3>(theta);
        lag::differentiate([a, b], sink, |lag| variance * transition(values, lag)[0][0]);
    }

    fn markov_terms(&self, theta: &[f64]) -> Option<Vec<MarkovTerm>> {
        let (variance, values) = values::<3>(theta);
        Some(vec![MarkovTerm::planar(&Oscillator, variance, values)])
    }
}

impl InputDerivatives for Sho {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let (Dual { value: v, .. }, values) = values::<0>(theta);
        hyper_dual::of_difference(block, a, b, |delta| {
            let ([[a, b], [_, d]], rate) =
                (transition(values, delta.abs()), values[0].value * delta.signum());
            [v * a.value, -v * rate * b.value, -v * rate * rate * d.value]
        });
    }
}

impl BuiltIn for Sho {
    const KEYS: &[(&str, KeyType)] =
        &[("variance", KeyType::Param), ("period", KeyType::Param), ("quality", KeyType::Param)];

    fn declare(&self) -> Vec<NamedParam> {
        vec![
            NamedParam::new("variance", &self.variance, Kind::variance()),
            NamedParam::new("period", &self.period, Kind::period()),
            NamedParam::new("quality", &self.quality, Kind::number()),
        ]
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        let [variance, period, quality] =
            ["variance", "period", "quality"].map(|key| spec.param(key));
        Ok(Self { variance, period, quality })
    }
}
