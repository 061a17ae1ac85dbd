//! The polynomial kernel.

use super::linear::{dot_hyper_duals, dot_products, squared_norms};
use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, FeatureFactor, FeatureSampler, Frame, Framed, HyperDual, InputDerivatives, KernelSpec,
    KeyType, Moving, Placement, Settings, Spectrum, hyper_dual, provides,
};
use crate::kernels::{Contraction, Leaf};
use crate::numeric::{Points, Scratch, vector};
use crate::params::{Domain, Kind, NamedParam, Param, Role};
use std::sync::Arc;

/// The polynomial kernel: v·(xᵀx′ + c)^degree.
///
/// Its functions are the polynomials of up to that degree; with c = 0, only the terms of exactly
/// that degree. `fit` moves its origin as it does that of [`Linear`](crate::Linear), unless c is fixed
/// at 0.
///
/// ```
/// use covary::prelude::*;
///
/// let k = Polynomial::new(2).with_offset(3.0).matrix(&[1.0], &[2.0])?;
/// assert_eq!(k[(0, 0)], 25.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Polynomial {
    degree: u32,
    variance: Param,
    offset: Param,
    frame: Frame,
}

impl Polynomial {
    /// A kernel of this degree, which `fit` does not learn.
    pub fn new(degree: u32) -> Self {
        Self {
            degree,
            variance: Param::default_of(1.0),
            offset: Param::default_of(1.0),
            frame: Frame::default(),
        }
    }

    /// Sets the offset c, which is 1 by default and cannot be negative.
    #[must_use]
    pub fn with_offset(self, offset: impl Into<Param>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(self, variance: impl Into<Param>) -> Self {
        Self { variance: variance.into(), ..self }
    }
}

/// Turns each dot product into scale·(dot + offset)^degree, by repeated squaring.
fn raise(dots: &mut [f64], scale: f64, offset: f64, degree: u32) {
    let mut base = Scratch::new(dots.len());
    vector::zip_map(&mut base, dots, move |_, dot| dot + offset);
    dots.fill(scale);
    for bit in 0..u32::BITS - degree.leading_zeros() {
        if degree >> bit & 1 == 1 {
            vector::multiply(dots, &base);
        }
        vector::map(&mut base, |base| base * base);
    }
}

impl Leaf for Polynomial {
    provides!(input_derivatives: InputDerivatives, spectrum: Spectrum);

    fn is_polynomial(&self) -> bool {
        true
    }

    fn label(&self) -> String {
        "polynomial".into()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        self.frame.around(&theta[2..], [a, b], |[a, b]| dot_products(a, b, block));
        raise(block, theta[0], theta[1], self.degree);
    }

    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        self.frame.around(&theta[2..], [x], |[x]| squared_norms(x, diagonal));
        raise(diagonal, theta[0], theta[1], self.degree);
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let (variance, offset) = (theta[0], theta[1]);
        self.frame.around(&theta[2..], [a, b], |[a, b]| {
            let mut by_variance = Scratch::new(sink.len());
            dot_products(a, b, &mut by_variance);
            let mut by_offset = Scratch::copy_of(&by_variance);
            raise(&mut by_variance, 1.0, offset, self.degree);
            sink.add(0, &mut by_variance);
            raise(
                &mut by_offset,
                variance * f64::from(self.degree),
                offset,
                self.degree.saturating_sub(1),
            );
            self.frame.differentiate(&theta[2..], &by_offset, [a, b], &mut sink.starting_at(2));
            sink.add(1, &mut by_offset);
        });
    }

    fn framed(&self) -> Option<&dyn Framed> {
        Some(self)
    }
}

impl InputDerivatives for Polynomial {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let (variance, offset, p) = (theta[0], theta[1], f64::from(self.degree));
        self.frame.around_moving(&theta[2..], [a, b], |[a, b]| dot_hyper_duals(a, b, block));
        for dot in block {
            let power = |lower: f64| variance * (dot[0] + offset).powf((p - lower).max(0.0));
            *dot =
                hyper_dual::chain([power(0.0), p * power(1.0), p * (p - 1.0) * power(2.0)], *dot);
        }
    }
}

impl Spectrum for Polynomial {
    fn features(
        &self,
        theta: &[f64],
        source: &mut FeatureSampler<'_>,
    ) -> Result<Vec<FeatureFactor>, String> {
        // Each factor multiplies the features' own variance.
        const HIGHEST_DEGREE: u32 = 16;
        if self.degree > HIGHEST_DEGREE {
            return Err(format!(
                "its degree is above {HIGHEST_DEGREE}, too high for random features"
            ));
        }
        let scale = source.planes(0.0, theta[0]);
        Ok((0..self.degree)
            .map(|_| source.planes(1.0, theta[1]).about(self.frame.values(&theta[2..])))
            .chain([scale])
            .collect())
    }
}

impl BuiltIn for Polynomial {
    const KEYS: &[(&str, KeyType)] = &[
        ("degree", KeyType::Count),
        ("variance", KeyType::Param),
        ("offset", KeyType::Param),
        ("origin", KeyType::Params),
        ("unit", KeyType::Params),
    ];

    fn declare(&self) -> Vec<NamedParam> {
        let kind = |y_power, x_power| {
            Kind::new(y_power, x_power, Domain::NonNegative).with_role(Role::Magnitude)
        };
        self.frame.declare(vec![
            NamedParam::new("variance", &self.variance, kind(2.0, -2.0 * f64::from(self.degree))),
            NamedParam::new("offset", &self.offset, kind(0.0, 2.0)),
        ])
    }

    fn settings(&self) -> Settings {
        vec![("degree", self.degree.into())]
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        let degree = spec.count("degree").ok_or("it needs a `degree`")?;
        Ok(Self {
            degree,
            variance: spec.param("variance"),
            offset: spec.param("offset"),
            frame: Frame::restore(spec),
        })
    }
}

impl Framed for Polynomial {
    /// Its lower terms come from its own offset.
    fn placement(&self, slots: &[NamedParam], x: Points<'_>, _: bool) -> Option<Placement> {
        (slots[1].is_free() || slots[1].value() > 0.0).then(|| Frame::of_points(x, &slots[0].param))
    }

    fn placed(&self, Placement { frame, .. }: Placement) -> (Vec<NamedParam>, Arc<dyn Leaf>) {
        let moved = Self { frame, ..self.clone() };
        (moved.declare(), Arc::new(moved))
    }
}
