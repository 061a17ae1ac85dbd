//! A season of several harmonics.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, HyperDual, InputDerivatives, KernelSpec, KeyType, Moving, Phases, Settings,
    hyper_dual, one_column, provides,
};
use crate::kernels::{Contraction, Leaf, MarkovTerm, reduced_turns};
use crate::numeric::{Dual, Points, Scratch, cos_pi, sin_pi, vector};
use crate::params::{Kind, NamedParam, Param};
use std::f64::consts::TAU;
use std::sync::Arc;

const MOST_HARMONICS: u32 = 1000;

/// A season on one column: v·Σⱼ wⱼ·cos(2πjΔ/p), over the first few harmonics j.
///
/// The weights add up to 1, and fall as j^−β. So the larger the `falloff` β is, the nearer a sinusoid is the season.
/// Multiply it by a [`Matern`](crate::Matern) to let its shape drift. Unlike [`Periodic`](crate::Periodic) it takes linear
/// time, with two states for each harmonic. On a grid of m points to a period, m/2 harmonics give every shape.
///
/// ```
/// use covary::prelude::*;
///
/// let k = Seasonal::new(12.0).with_harmonics(2).matrix(&[0.0], &[6.0, 24.0])?;
/// approx::assert_relative_eq!(k.as_slice(), &[-1.0 / 3.0, 1.0][..], epsilon = 1e-15);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Seasonal {
    variance: Param,
    period: Param,
    falloff: Param,
    /// Each j, in ascending order.
    orders: Arc<[u32]>,
}

impl Seasonal {
    /// A kernel with period p and six harmonics.
    pub fn new(period: impl Into<Param>) -> Self {
        let [variance, falloff] = [1.0; 2].map(Param::default_of);
        Self { variance, period: period.into(), falloff, orders: (1..=6).collect() }
    }

    /// Sets the number of harmonics, from 1 to 1,000.
    #[must_use]
    pub fn with_harmonics(self, count: u32) -> Self {
        Self { orders: (1..=count.min(MOST_HARMONICS + 1)).collect(), ..self }
    }

    /// With only these harmonics. Its saved form would have just their number.
    pub(crate) fn with_orders(self, orders: &[u32]) -> Self {
        Self { orders: orders.into(), ..self }
    }

    /// Sets β, which is 1 by default.
    #[must_use]
    pub fn with_falloff(self, falloff: impl Into<Param>) -> Self {
        Self { falloff: falloff.into(), ..self }
    }

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(self, variance: impl Into<Param>) -> Self {
        Self { variance: variance.into(), ..self }
    }

    /// Each j with its v·wⱼ.
    fn harmonics<const N: usize>(&self, theta: &[f64]) -> Vec<(f64, Dual<N>)> {
        let [variance, _, falloff] = Dual::<N>::variables(theta);
        let (orders, lowest) =
            (self.orders.iter().map(|&j| f64::from(j)), f64::from(self.orders[0]));
        let powers = Vec::from_iter(orders.map(|j| (j, (falloff * (lowest / j).ln()).exp())));
        let total = powers.iter().fold(Dual::ZERO, |sum, &(_, power)| sum + power);
        powers.into_iter().map(|(j, power)| (j, variance * (power / total))).collect()
    }
}

/// Clenshaw's b₁ and b₂ for each cos θ, given each j with its cⱼ. Then Σ cⱼ·cos jθ = b₁·cos θ − b₂, and
/// Σ cⱼ·sin jθ = b₁·sin θ.
fn clenshaw(
    cosines: &[f64],
    coefficients: impl DoubleEndedIterator<Item = (f64, f64)>,
) -> [Scratch; 2] {
    let [mut later, mut next] = [(); 2].map(|()| Scratch::filled(cosines.len(), 0.0));
    let mut coefficients = coefficients.rev().peekable();
    for j in (1..=coefficients.peek().map_or(0, |&(j, _)| j as u32)).rev() {
        let c = coefficients.next_if(|&(own, _)| own == f64::from(j)).map_or(0.0, |(_, c)| c);
        vector::vectorized(
            #[inline(always)]
            || {
                for (b, (cos, next)) in later.iter_mut().zip(cosines.iter().zip(&*next)) {
                    *b = c + 2.0 * cos * next - *b;
                }
            },
        );
        std::mem::swap(&mut later, &mut next);
    }
    [next, later]
}

/// Turns each cos θ into Σ cⱼ·cos jθ.
fn cosine_series(block: &mut [f64], coefficients: impl DoubleEndedIterator<Item = (f64, f64)>) {
    let [first, second] = clenshaw(block, coefficients);
    vector::multiply(block, &first);
    vector::add_scaled(block, -1.0, &second);
}

impl Leaf for Seasonal {
    provides!(stationary);
    provides!(input_derivatives: InputDerivatives);

    fn label(&self) -> String {
        "seasonal".into()
    }

    fn accepts(&self, columns: usize) -> Result<(), String> {
        match self.orders.last() {
            Some(1..=MOST_HARMONICS) => one_column(columns),
            _ => Err(format!("it must have 1 to {MOST_HARMONICS} harmonics")),
        }
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let phases = Phases::new(a.column(0), b.column(0), theta[1]);
        phases.map(block, |_, pair| 1.0 - 2.0 * pair.sin * pair.sin);
        cosine_series(block, self.harmonics::<0>(theta).into_iter().map(|(j, c)| (j, c.value)));
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let (phases, mut cosines) =
            (Phases::new(a.column(0), b.column(0), theta[1]), Scratch::new(sink.len()));
        phases.map(&mut cosines, |_, pair| 1.0 - 2.0 * pair.sin * pair.sin);
        let harmonics = self.harmonics::<3>(theta);
        for slot in [0, 2] {
            let mut block = Scratch::copy_of(&cosines);
            cosine_series(&mut block, harmonics.iter().map(|(j, c)| (*j, c.slopes[slot])));
            sink.add(slot, &mut block);
        }
        // With t = Δ/p, ∂cos(2πjt)/∂p = 2πj/p·t·sin(2πjt).
        let rates = harmonics.iter().map(|(j, c)| (*j, TAU * j * c.value / theta[1]));
        let [mut block, _] = clenshaw(&cosines, rates);
        phases.map(&mut block, |b, pair| b * pair.turns * 2.0 * pair.sin * pair.cos);
        sink.add(1, &mut block);
    }

    fn markov_terms(&self, theta: &[f64]) -> Option<Vec<MarkovTerm>> {
        let [_, period, _] = Dual::<3>::variables(theta);
        let wave = |(j, variance)| MarkovTerm::constant::<3>(variance).with_period(period / j);
        Some(self.harmonics(theta).into_iter().map(wave).collect())
    }
}

impl InputDerivatives for Seasonal {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let harmonics = self.harmonics::<0>(theta);
        hyper_dual::of_difference(block, a, b, |delta| {
            let angle = 2.0 * reduced_turns(delta, theta[1]);
            harmonics.iter().fold([0.0; 3], |[k, slope, second_derivative], &(j, c)| {
                let [sin, cos] = [sin_pi, cos_pi].map(|wave| c.value * wave(j * angle));
                let rate = TAU * j / theta[1];
                [k + cos, slope - rate * sin, second_derivative - rate * rate * cos]
            })
        });
    }
}

impl BuiltIn for Seasonal {
    const KEYS: &[(&str, KeyType)] = &[
        ("harmonics", KeyType::Count),
        ("variance", KeyType::Param),
        ("period", KeyType::Param),
        ("falloff", KeyType::Param),
    ];

    fn declare(&self) -> Vec<NamedParam> {
        vec![
            NamedParam::new("variance", &self.variance, Kind::variance()),
            NamedParam::new("period", &self.period, Kind::period()),
            NamedParam::new("falloff", &self.falloff, Kind::number()),
        ]
    }

    fn settings(&self) -> Settings {
        Vec::from_iter((self.orders.len() != 6).then(|| ("harmonics", self.orders.len() as f64)))
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        let kernel = Self::new(spec.param("period")).with_variance(spec.param("variance"));
        Ok(kernel
            .with_falloff(spec.param("falloff"))
            .with_harmonics(spec.count("harmonics").unwrap_or(6)))
    }
}
