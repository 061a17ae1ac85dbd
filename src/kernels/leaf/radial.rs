//! Kernels that depend only on the scaled distance r, and so are only a profile and its slope.

use super::scales::Turn;
use super::{
    Contraction, FeatureFactor, FeatureSampler, HyperDual, HyperDualSink, HyperDuals,
    InputDerivatives, Leaf, MarkovProcess, MarkovTerm, Moving, Scales, Spectrum, hyper_dual,
    provides,
};
use crate::Result;
use crate::numeric::{Dual, Points, Scratch, differences, vector};

/// k = v·f(r²) with f(0) = 1. Its parameters are v, the length scales, any angle, then those of its shape.
pub(crate) trait Radial: Send + Sync + 'static {
    const NAME: &str;
    const MOST_DIMENSIONS: usize = usize::MAX;
    /// Whether f(a + b) = f(a)·f(b).
    const IS_SEPARABLE: bool = false;

    /// If f is a mixture of RBF profiles exp(−s·r²/2), this draws an s, with its importance weight.
    const RBF_MIXTURE: Option<DrawPrecision<Self>> = None;

    fn scales(&self) -> &Scales;

    fn check_shape(&self) -> Result<(), String> {
        Ok(())
    }

    /// Turns each r² into `variance`·f(r²).
    fn profile(&self, variance: f64, shape: Shape<'_>, block: &mut [f64]);

    /// Turns each r² into −2·f′(r²), given f(r²) in `profile`. A rough kernel gives 0 at r = 0.
    fn slope(&self, shape: Shape<'_>, profile: &[f64], block: &mut [f64]);

    /// Likewise into 4·f″(r²). Where r = 0 any finite value will do, since it is multiplied by zero.
    fn second_derivative(&self, shape: Shape<'_>, profile: &[f64], block: &mut [f64]);

    /// −8·f‴ from r² and f, if it has a closed form. It serves the fit to observed gradients.
    fn third_derivative(&self) -> Option<fn(f64, f64) -> f64> {
        None
    }

    fn has_corner(&self) -> bool {
        false
    }

    /// On one column, the process of which this is the covariance.
    fn markov_process(&self) -> Option<&'static dyn MarkovProcess> {
        None
    }

    /// Turns each r² into ∂(ln f)/∂θ for the shape's parameter, if it has one.
    fn log_slope_by_shape(&self, _shape: Shape<'_>, _block: &mut [f64]) {}
}

pub(crate) type DrawPrecision<R> = fn(&R, Shape<'_>, &mut FeatureSampler<'_>) -> (f64, f64);

/// What a profile may depend on beside r: its own parameters, and the number of columns.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    pub values: &'a [f64],
    pub columns: usize,
}

/// The variance, the length scales, their turn and the shape.
fn split<'a>(
    kernel: &impl Radial,
    theta: &'a [f64],
    columns: usize,
) -> (f64, &'a [f64], Turn, Shape<'a>) {
    let (variance, lengths, turn, values) = kernel.scales().split(theta);
    (variance, lengths, turn, Shape { values, columns })
}

impl<R: Radial> Leaf for R {
    provides!(stationary);
    provides!(input_derivatives: InputDerivatives);

    fn label(&self) -> String {
        R::NAME.into()
    }

    fn accepts(&self, columns: usize) -> Result<(), String> {
        if columns > R::MOST_DIMENSIONS {
            let most = R::MOST_DIMENSIONS;
            return Err(format!(
                "it is valid on {most} columns at most but sees {columns}; choose some with `on`, or use `Wendland`"
            ));
        }
        self.scales().accepts(columns).and_then(|()| self.check_shape())
    }

    fn is_separable(&self) -> bool {
        R::IS_SEPARABLE && self.scales().angle.is_none()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let (variance, lengths, turn, shape) = split(self, theta, a.columns());
        turn.with_points([a, b], 2, |[a, b]| squared_distances(lengths, a, b, block));
        self.profile(variance, shape, block);
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let (variance, lengths, turn, shape) = split(self, theta, a.columns());
        turn.with_points([a, b], 2, |[a, b]| {
            let mut r2 = Scratch::new(sink.len());
            squared_distances(lengths, a, b, &mut r2);
            let mut profile = Scratch::copy_of(&r2);
            self.profile(1.0, shape, &mut profile);
            let mut slope = Scratch::copy_of(&r2);
            self.slope(shape, &profile, &mut slope);

            if let (Some(_), [along, across, ..]) = (turn.0, lengths) {
                // ∂k/∂angle = v·(−2f′)·Δ₀Δ₁·(1/l₁² − 1/l₀²), for each radian.
                let mut areas = Scratch::new(slope.len());
                vector::outer_map(&mut areas, a.column(0), b.column(0), |_, a, b| (a - b) / along);
                vector::outer_map(&mut areas, a.column(1), b.column(1), |own, a, b| {
                    own * (a - b) / across
                });
                let scale = variance * (along / across - across / along).to_radians();
                sink.add_product(1 + lengths.len(), scale, &mut areas, &slope);
            }
            // ∂k/∂l_d = v·(−2f′)·(Δ_d/l_d)²/l_d, summed over the columns that share l_d.
            if let [length] = lengths {
                let scale = variance / length;
                vector::zip_map(&mut slope, &r2, move |slope, r2| {
                    scale * (slope * r2.min(f64::MAX))
                });
                sink.add(1, &mut slope);
            } else {
                sink.add_by_length_scales(1, &mut slope, variance, lengths, [a, b]);
            }
            if !shape.values.is_empty() {
                self.log_slope_by_shape(shape, &mut r2);
                sink.add_product(theta.len() - 1, variance, &mut r2, &profile);
            }
            sink.add(0, &mut profile);
        });
    }

    fn spectrum(&self) -> Option<&dyn Spectrum> {
        R::RBF_MIXTURE.filter(|_| self.scales().angle.is_none()).and(Some(self))
    }

    fn markov_terms(&self, theta: &[f64]) -> Option<Vec<MarkovTerm>> {
        let (process, [variance, length]) = (self.markov_process()?, Dual::<2>::variables(theta));
        let length = Some(length.into());
        Some(vec![MarkovTerm { process, length, ..MarkovTerm::constant(variance) }])
    }
}

impl<R: Radial> Spectrum for R {
    fn features(
        &self,
        theta: &[f64],
        source: &mut FeatureSampler<'_>,
    ) -> Result<Vec<FeatureFactor>, String> {
        let (variance, lengths, _, shape) = split(self, theta, source.origin.len());
        let waves = |draw: DrawPrecision<R>| {
            source.radial_waves(variance, lengths, None, &|source| draw(self, shape, source))
        };
        Ok(Vec::from_iter(R::RBF_MIXTURE.map(waves)))
    }
}

/// (Δ/l)², for a pair's coordinates in one column.
fn scaled_square(inverse_length: f64, a: HyperDual, b: HyperDual) -> HyperDual {
    let scaled = hyper_dual::scale(inverse_length, hyper_dual::add(a, hyper_dual::scale(-1.0, b)));
    hyper_dual::multiply(scaled, scaled)
}

/// Sets the `block` to r², and returns f, −2·f′ and 4·f″ there.
fn profiles(
    kernel: &impl Radial,
    theta: &[f64],
    [a, b]: [Moving<'_>; 2],
    block: &mut [HyperDual],
) -> [Scratch; 3] {
    let (_, lengths, turn, shape) = split(kernel, theta, a.at.columns());
    block.fill(hyper_dual::ZERO);
    turn.with_points([a.at, b.at, a.along, b.along], 2, |[a, b, a_along, b_along]| {
        let (a, b) = (Moving { at: a, along: a_along }, Moving { at: b, along: b_along });
        for (column, length) in (0..a.at.columns()).zip(lengths.iter().cycle()) {
            let inverse = length.recip();
            hyper_dual::map_pairs(block, a, b, column, |r2, a, b| {
                hyper_dual::add(r2, scaled_square(inverse, a, b))
            });
        }
    });
    let mut profile = Scratch::new(block.len());
    profile.iter_mut().zip(&*block).for_each(|(r2, hyper_dual)| *r2 = hyper_dual[0]);
    let (mut slope, mut second_derivative) =
        (Scratch::copy_of(&profile), Scratch::copy_of(&profile));
    kernel.profile(1.0, shape, &mut profile);
    kernel.slope(shape, &profile, &mut slope);
    kernel.second_derivative(shape, &profile, &mut second_derivative);
    [profile, slope, second_derivative]
}

impl<R: Radial> InputDerivatives for R {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let [f, slope, second] = profiles(self, theta, [a, b], block);
        for (i, entry) in block.iter_mut().enumerate() {
            *entry = hyper_dual::scale(
                theta[0],
                hyper_dual::chain([f[i], -0.5 * slope[i], 0.25 * second[i]], *entry),
            );
        }
    }

    fn differentiate_hyper_duals(
        &self,
        theta: &[f64],
        [a, b]: [Moving<'_>; 2],
        sink: &mut HyperDualSink<'_>,
    ) -> bool {
        let (variance, lengths, ..) = split(self, theta, a.at.columns());
        let Some(third) = self.third_derivative().filter(|_| theta.len() == 1 + lengths.len())
        else {
            return false;
        };
        let [mut r2, mut rates, mut block] =
            [(); 3].map(|()| HyperDuals::new(a.at.len() * b.at.len()));
        let [f, slope, second] = profiles(self, theta, [a, b], &mut r2);
        for (i, &r2) in r2.iter().enumerate() {
            block[i] = hyper_dual::chain([f[i], -0.5 * slope[i], 0.25 * second[i]], r2);
            rates[i] =
                hyper_dual::chain([slope[i], -0.5 * second[i], 0.25 * third(r2[0], f[i])], r2);
        }
        sink(0, &mut block);
        // ∂k/∂l_d = v·(−2f′)·(Δ_d/l_d)²/l_d, as in `differentiate`.
        for (column, length) in lengths.iter().enumerate() {
            let inverse = length.recip();
            match lengths.len() {
                1 => block.copy_from_slice(&r2),
                _ => hyper_dual::map_pairs(&mut block, a, b, column, |_, a, b| {
                    scaled_square(inverse, a, b)
                }),
            }
            for (entry, &rate) in block.iter_mut().zip(rates.iter()) {
                *entry = hyper_dual::scale(variance * inverse, hyper_dual::multiply(rate, *entry));
            }
            sink(1 + column, &mut block);
        }
        true
    }

    fn pull_back(
        &self,
        theta: &[f64],
        [a, b]: [Points<'_>; 2],
        weights: &[f64],
        gradient: &mut [f64],
    ) {
        let (variance, lengths, turn, shape) = split(self, theta, a.columns());
        turn.with_points([a, b], 2, |[a, b]| {
            let mut slope = Scratch::new(weights.len());
            squared_distances(lengths, a, b, &mut slope);
            let mut profile = Scratch::copy_of(&slope);
            self.profile(1.0, shape, &mut profile);
            self.slope(shape, &profile, &mut slope);
            vector::multiply(&mut slope, weights);
            // ∂k/∂b_d = v·(−2f′)·Δ_d/l_d².
            for (d, length) in (0..b.columns()).zip(lengths.iter().cycle()) {
                for (j, slope) in slope.chunks_exact(a.len()).enumerate() {
                    let sum =
                        vector::outer_dot(slope, a.column(d), &b.column(d)[j..=j], |a, b| a - b);
                    for (column, share) in turn.shares(d).into_iter().filter(|own| own.1 != 0.0) {
                        gradient[column * b.len() + j] +=
                            share * (variance * (sum / length) / length);
                    }
                }
            }
        });
    }

    fn is_rough(&self) -> bool {
        self.has_corner()
    }
}

/// r² for each pair.
fn squared_distances(lengths: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
    if let (1, [length]) = (a.columns(), lengths) {
        let inverse = length.recip();
        return vector::outer_map(block, a.column(0), b.column(0), move |_, a, b| {
            ((a - b) * inverse).powi(2)
        });
    }
    let mut inverses = Scratch::new(a.columns());
    inverses
        .iter_mut()
        .zip(lengths.iter().cycle())
        .for_each(|(inverse, length)| *inverse = length.recip());
    differences::squared_distances(a, b, &inverses, block);
}
