//! The kernel of a rotating star.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, HyperDual, InputDerivatives, KernelSpec, KeyType, Moving, hyper_dual, lag, one_column,
    provides,
};
use crate::kernels::{Contraction, Leaf, MarkovTerm, reduced_turns};
use crate::numeric::{Dual, Points, cos_pi, sin_pi};
use crate::params::{Domain, Kind, NamedParam, Param};
use std::f64::consts::TAU;

/// A cycle that loses its phase, on one column: v·exp(−|Δ|/l)·(cos(2πΔ/p) + 1 + c)/(2 + c).
///
/// It is the rotation kernel of Foreman-Mackey et al. (2017), for the light of a spotted star. It is never negative, like
/// `Periodic * Rbf`, but takes linear time. The larger the `baseline` c is, the less of the variance is in the cycle.
/// Its functions are rough: for a smooth cycle use [`Sho`](crate::Sho).
///
/// ```
/// use covary::prelude::*;
///
/// let k = Rotation::new(4.0).with_length_scale(2.0).matrix(&[0.0], &[2.0, 4.0])?;
/// approx::assert_relative_eq!(k.as_slice(), &[(-1f64).exp() / 3.0, (-2f64).exp()][..]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rotation {
    variance: Param,
    period: Param,
    length_scale: Param,
    baseline: Param,
}

impl Rotation {
    /// A kernel with period p.
    pub fn new(period: impl Into<Param>) -> Self {
        let [variance, length_scale, baseline] = [1.0; 3].map(Param::default_of);
        Self { variance, period: period.into(), length_scale, baseline }
    }

    /// Sets the distance l over which it forgets, which is 1 by default.
    #[must_use]
    pub fn with_length_scale(self, length_scale: impl Into<Param>) -> Self {
        Self { length_scale: length_scale.into(), ..self }
    }

    /// Sets c, which is 1 by default.
    #[must_use]
    pub fn with_baseline(self, baseline: impl Into<Param>) -> Self {
        Self { baseline: baseline.into(), ..self }
    }

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(self, variance: impl Into<Param>) -> Self {
        Self { variance: variance.into(), ..self }
    }
}

#[inline(always)]
fn covariance<const N: usize>(theta: &[f64], lag: f64) -> Dual<N> {
    let [variance, period, length, baseline] = Dual::variables(theta);
    if lag / length.value > 700.0 {
        return Dual::ZERO;
    }
    let angle = 2.0 * reduced_turns(lag, period.value);
    let cos = (Dual::constant(lag) / period).chain(cos_pi(angle), -TAU * sin_pi(angle));
    variance * (Dual::constant(-lag) / length).exp() * ((cos - 1.0) / (baseline + 2.0) + 1.0)
}

impl Leaf for Rotation {
    provides!(stationary);
    provides!(input_derivatives: InputDerivatives);

    fn label(&self) -> String {
        "rotation".into()
    }

    fn accepts(&self, columns: usize) -> Result<(), String> {
        one_column(columns)
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        lag::fill(a, b, block, |lag| covariance(theta, lag));
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        lag::differentiate([a, b], sink, |lag| covariance::<4>(theta, lag));
    }

    fn markov_terms(&self, theta: &[f64]) -> Option<Vec<MarkovTerm>> {
        let [variance, period, length, baseline] = Dual::<4>::variables(theta);
        let decaying =
            |variance| MarkovTerm { length: Some(length.into()), ..MarkovTerm::constant(variance) };
        let of_cycle = variance / (baseline + 2.0);
        Some(vec![decaying(of_cycle).with_period(period), decaying(variance - of_cycle)])
    }
}

impl InputDerivatives for Rotation {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        // The lag enters only as its ratios to p and l. At the corner the slope is the average of the two sides.
        hyper_dual::of_difference(block, a, b, |delta| {
            let Dual { value, slopes } = covariance::<3>(theta, delta.abs());
            let stretched = theta[1] * slopes[1] + theta[2] * slopes[2];
            [value, if delta == 0.0 { 0.0 } else { -stretched / delta }, 0.0]
        });
    }

    fn is_rough(&self) -> bool {
        true
    }
}

impl BuiltIn for Rotation {
    const KEYS: &[(&str, KeyType)] = &[
        ("variance", KeyType::Param),
        ("period", KeyType::Param),
        ("length_scale", KeyType::Param),
        ("baseline", KeyType::Param),
    ];

    fn declare(&self) -> Vec<NamedParam> {
        vec![
            NamedParam::new("variance", &self.variance, Kind::variance()),
            NamedParam::new("period", &self.period, Kind::period()),
            NamedParam::new("length_scale", &self.length_scale, Kind::length_scale()),
            NamedParam::new("baseline", &self.baseline, Kind::new(0.0, 0.0, Domain::NonNegative)),
        ]
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        let [variance, period, length_scale, baseline] =
            std::array::from_fn(|i| spec.param(Self::KEYS[i].0));
        Ok(Self { variance, period, length_scale, baseline })
    }
}
