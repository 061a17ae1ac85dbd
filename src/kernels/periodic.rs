//! The periodic kernel.

use super::Contraction;
use super::leaf::{Leaf, built_in};
use crate::data::Points;
use crate::linalg::elementary::{exp, sin_pi};
use crate::linalg::{Scratch, vector};
use crate::params::{Kind, NamedParam, Param, Role};
use std::f64::consts::PI;

/// The periodic kernel: v·exp(−2 Σ_d sin²(π Δ_d / p) / l²).
///
/// Its functions repeat exactly, in each column, with period p. Multiply it by an
/// [`Rbf`](super::Rbf) to let the shape drift. The length scale l is a pure number: the smaller it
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
}

/// E = 2 Σ sin²(π Δ_d / p) / l², so that k = v·exp(−E).
fn exponents(period: f64, length: f64, a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
    let inverse = length.recip();
    block.fill(0.0);
    for column in 0..a.columns() {
        vector::outer_map(
            block,
            a.column(column),
            b.column(column),
            #[inline(always)]
            move |sum, a, b| sum + 2.0 * (sin_pi((a - b) / period) * inverse).powi(2),
        );
    }
}

impl Leaf for Periodic {
    fn label(&self) -> String {
        "periodic".into()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let (variance, period, length) = (theta[0], theta[1], theta[2]);
        exponents(period, length, a, b, block);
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
        let mut exponent = Scratch::new(sink.len());
        exponents(period, length, a, b, &mut exponent);
        let mut profile = Scratch::new(sink.len());
        vector::zip_map(
            &mut profile,
            &exponent,
            #[inline(always)]
            |_, exponent| exp(-exponent),
        );

        // ∂k/∂p = k·2π/(p·l²)·Σ t·sin(2πt), where t = Δ_d/p.
        let mut phases = Scratch::filled(sink.len(), 0.0);
        for column in 0..a.columns() {
            vector::outer_map(
                &mut phases,
                a.column(column),
                b.column(column),
                #[inline(always)]
                move |sum, a, b| {
                    let turns = (a - b) / period;
                    sum + turns * sin_pi(2.0 * turns)
                },
            );
        }
        vector::multiply(&mut phases, &profile);
        sink.add_scaled(1, 2.0 * PI * variance / period / length / length, &phases);

        // ∂k/∂l = k·2E/l.
        vector::multiply(&mut exponent, &profile);
        sink.add_scaled(2, 2.0 * variance / length, &exponent);
        sink.add(0, &mut profile);
    }
}

built_in!(Periodic);
