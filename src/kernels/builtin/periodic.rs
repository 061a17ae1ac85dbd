//! The periodic kernel.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, FeatureFactor, FeatureSampler, HyperDual, InputDerivatives, KernelSpec, KeyType,
    Moving, Phases, Spectrum, fold_squared_sines, hyper_dual, provides,
};
use crate::kernels::{Contraction, Leaf};
use crate::numeric::{Points, Scratch, exp, vector};
use crate::params::{Kind, NamedParam, Param, Role};
use std::f64::consts::PI;

/// The periodic kernel: v·exp(−2 Σ_d sin²(π Δ_d / p) / l²).
///
/// Its functions repeat exactly, in each column, with period p. Multiply it by an
/// [`Rbf`](crate::Rbf) to let the shape drift. The length scale l is a pure number: the smaller it
/// is, the more detail one period holds.
///
/// The sum over columns keeps it positive semi-definite in any dimension, which the same formula
/// in the Euclidean distance is not.
///
/// ```
/// use covary::prelude::*;
///
/// let weekly = Periodic::new(7.0).with_length_scale(0.5);
/// assert_eq!(weekly.matrix(&[0.0], &[21.0])?[(0, 0)], 1.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Periodic {
    variance: Param,
    period: Param,
    length_scale: Param,
}

impl Periodic {
    /// A kernel with period p.
    pub fn new(period: impl Into<Param>) -> Self {
        Self {
            variance: Param::default_of(1.0),
            period: period.into(),
            length_scale: Param::default_of(1.0),
        }
    }

    /// Sets the length scale l, which is 1 by default.
    #[must_use]
    pub fn with_length_scale(self, length_scale: impl Into<Param>) -> Self {
        Self { length_scale: length_scale.into(), ..self }
    }

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(self, variance: impl Into<Param>) -> Self {
        Self { variance: variance.into(), ..self }
    }
}

/// Adds one column's part of E = 2 Σ sin²(π Δ_d / p) / l², where k = v·exp(−E).
fn add_exponents(phases: &Phases<'_>, length: f64, block: &mut [f64]) {
    let scale = 2.0 / (length * length);
    phases.map(block, move |sum, pair| sum + scale * (pair.sin * pair.sin));
}

impl Leaf for Periodic {
    provides!(input_derivatives: InputDerivatives, spectrum: Spectrum);

    fn label(&self) -> String {
        "periodic".into()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let (variance, period, length) = (theta[0], theta[1], theta[2]);
        block.fill(0.0);
        for column in 0..a.columns() {
            add_exponents(&Phases::new(a.column(column), b.column(column), period), length, block);
        }
        vector::map(
            block,
            #[inline(always)]
            move |exponent| variance * exp(-exponent),
        );
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let (variance, period, length) = (theta[0], theta[1], theta[2]);
        let mut exponent = Scratch::filled(sink.len(), 0.0);
        let mut slip = Scratch::filled(sink.len(), 0.0);
        for column in 0..a.columns() {
            let phases = Phases::new(a.column(column), b.column(column), period);
            add_exponents(&phases, length, &mut exponent);
            phases.map(&mut slip, |sum, pair| sum + pair.turns * pair.sin * pair.cos);
        }
        let mut profile = Scratch::new(sink.len());
        vector::zip_map(
            &mut profile,
            &exponent,
            #[inline(always)]
            |_, exponent| exp(-exponent),
        );

        // ∂k/∂p = k·4π/(p·l²)·Σ t·sin(πt)·cos(πt), where t = Δ_d/p.
        sink.add_product(1, 4.0 * PI * variance / period / length / length, &mut slip, &profile);
        // ∂k/∂l = k·2E/l.
        sink.add_product(2, 2.0 * variance / length, &mut exponent, &profile);
        sink.add(0, &mut profile);
    }

    fn diagonal(&self, theta: &[f64], _: Points<'_>, diagonal: &mut [f64]) {
        diagonal.fill(theta[0]);
    }
}

impl InputDerivatives for Periodic {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let (variance, period, rate) = (theta[0], theta[1], -2.0 / (theta[2] * theta[2]));
        block.fill(hyper_dual::ZERO);
        for column in 0..a.at.columns() {
            fold_squared_sines(block, a, b, column, period, hyper_dual::add);
        }
        for sum in block {
            let k = variance * exp(rate * sum[0]);
            *sum = hyper_dual::chain([k, k * rate, k * rate * rate], *sum);
        }
    }
}

impl Spectrum for Periodic {
    fn features(
        &self,
        theta: &[f64],
        source: &mut FeatureSampler<'_>,
    ) -> Result<Vec<FeatureFactor>, String> {
        // It is the RBF kernel on each column's circle: a chord there is 2·sin(π Δ_d / p).
        Ok(vec![source.radial_waves(theta[0], &theta[2..], Some(theta[1]), &|_| (1.0, 1.0))])
    }
}

impl BuiltIn for Periodic {
    const KEYS: &[(&str, KeyType)] = &[
        ("variance", KeyType::Param),
        ("period", KeyType::Param),
        ("length_scale", KeyType::Param),
    ];

    fn declare(&self) -> Vec<NamedParam> {
        vec![
            NamedParam::new("variance", &self.variance, Kind::variance()),
            NamedParam::new("period", &self.period, Kind::period()),
            NamedParam::new(
                "length_scale",
                &self.length_scale,
                Kind::number().with_role(Role::Sharpness),
            ),
        ]
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        let [variance, period, length_scale] =
            ["variance", "period", "length_scale"].map(|key| spec.param(key));
        Ok(Self { variance, period, length_scale })
    }
}
