//! The cosine kernel.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, FeatureFactor, FeatureSampler, HyperDual, InputDerivatives, KernelSpec, KeyType,
    Moving, Phases, Spectrum, fold_squared_sines, hyper_dual, provides,
};
use crate::kernels::{Contraction, Leaf, MarkovTerm};
use crate::numeric::{Dual, Points, Scratch, vector};
use crate::params::{Kind, NamedParam, Param};
use std::f64::consts::TAU;

/// The cosine kernel: v·Π_d cos(2π Δ_d / p).
///
/// On a line its functions are sinusoids of period p, with any amplitude and phase. They span
/// only two dimensions, so a model with this kernel alone needs noise. Multiply it by an
/// [`Rbf`](crate::Rbf) or a [`Matern`](crate::Matern) for an oscillation that loses its phase.
///
/// ```
/// use covary::prelude::*;
///
/// assert_eq!(Cosine::new(4.0).matrix(&[0.0], &[2.0])?[(0, 0)], -1.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cosine {
    variance: Param,
    period: Param,
}

impl Cosine {
    /// A kernel with period p.
    pub fn new(period: impl Into<Param>) -> Self {
        Self { variance: Param::default_of(1.0), period: period.into() }
    }

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(self, variance: impl Into<Param>) -> Self {
        Self { variance: variance.into(), ..self }
    }
}

/// Multiplies by cos 2πt, in the form that is exactly 1 at t = 0.
fn multiply_by_cosine(block: &mut [f64], phases: &Phases<'_>) {
    phases.map(block, |product, pair| product * (1.0 - 2.0 * pair.sin * pair.sin));
}

impl Leaf for Cosine {
    provides!(input_derivatives: InputDerivatives, spectrum: Spectrum);

    fn label(&self) -> String {
        "cosine".into()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        block.fill(theta[0]);
        for column in 0..a.columns() {
            multiply_by_cosine(block, &Phases::new(a.column(column), b.column(column), theta[1]));
        }
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let (variance, period) = (theta[0], theta[1]);
        let mut product = Scratch::filled(sink.len(), 1.0);
        let mut slope = Scratch::filled(sink.len(), 0.0);
        // The product rule, a column at a time. With t = Δ_d/p, ∂cos(2πt)/∂p = 2π/p·t·sin(2πt).
        for column in 0..a.columns() {
            let phases = Phases::new(a.column(column), b.column(column), period);
            let mut term = Scratch::copy_of(&product);
            phases.map(&mut term, |product, pair| product * pair.turns * 2.0 * pair.sin * pair.cos);
            multiply_by_cosine(&mut slope, &phases);
            vector::add_scaled(&mut slope, 1.0, &term);
            multiply_by_cosine(&mut product, &phases);
        }
        let scale = TAU * variance / period;
        vector::map(&mut slope, move |slope| scale * slope);
        sink.add(0, &mut product);
        sink.add(1, &mut slope);
    }

    fn markov_terms(&self, theta: &[f64]) -> Option<Vec<MarkovTerm>> {
        let [variance, period] = Dual::<2>::variables(theta);
        Some(vec![MarkovTerm::constant(variance).with_period(period)])
    }

    fn diagonal(&self, theta: &[f64], _: Points<'_>, diagonal: &mut [f64]) {
        diagonal.fill(theta[0]);
    }
}

impl InputDerivatives for Cosine {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        block.fill(hyper_dual::constant(theta[0]));
        for column in 0..a.at.columns() {
            fold_squared_sines(block, a, b, column, theta[1], |product, square| {
                hyper_dual::multiply(
                    product,
                    hyper_dual::add(hyper_dual::constant(1.0), hyper_dual::scale(-2.0, square)),
                )
            });
        }
    }
}

impl Spectrum for Cosine {
    fn features(
        &self,
        theta: &[f64],
        source: &mut FeatureSampler<'_>,
    ) -> Result<Vec<FeatureFactor>, String> {
        Ok(vec![source.pure_waves(theta[0], theta[1])])
    }
}

impl BuiltIn for Cosine {
    const KEYS: &[(&str, KeyType)] = &[("variance", KeyType::Param), ("period", KeyType::Param)];

    fn declare(&self) -> Vec<NamedParam> {
        vec![
            NamedParam::new("variance", &self.variance, Kind::variance()),
            NamedParam::new("period", &self.period, Kind::period()),
        ]
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        Ok(Self { variance: spec.param("variance"), period: spec.param("period") })
    }
}
