//! The random features of single kernels. For a stationary one they are the random Fourier features of
//! Rahimi & Recht.

use super::reduced_turns;
use crate::numeric::{Scratch, cos_pi, sin_pi, vector};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, Gamma, StandardNormal};
use std::f64::consts::{PI, SQRT_2};

/// Features of one form. Each matrix is column-major, with a row for each feature.
#[derive(Clone)]
pub(crate) enum FeatureFactor {
    /// amplitude·exp(iπ(phase + frequencies·u)), where u is x − origin, or with a period the cosine
    /// and sine of each column.
    Waves {
        amplitudes: Vec<f64>,
        phases: Vec<f64>,
        frequencies: Vec<f64>,
        origin: Vec<f64>,
        period: Option<f64>,
    },
    /// (real + i·imaginary)·(x, 1).
    Planes { real: Vec<f64>, imaginary: Vec<f64>, count: usize },
    /// The real and imaginary parts, with a column for each category.
    Table([Vec<f64>; 2]),
}

impl FeatureFactor {
    /// The same planes, of (x − `origin`)/`unit`.
    pub fn about(mut self, [origin, unit]: [&[f64]; 2]) -> Self {
        if let Self::Planes { real, imaginary, count } = &mut self {
            for planes in [real, imaginary] {
                let slopes = planes.len() - *count;
                let (slopes, intercepts) = planes.split_at_mut(slopes);
                for (slopes, unit) in slopes.chunks_mut(*count).zip(unit) {
                    slopes.iter_mut().for_each(|slope| *slope /= unit);
                }
                slopes
                    .chunks(*count)
                    .zip(origin)
                    .for_each(|(slopes, origin)| vector::add_scaled(intercepts, -origin, slopes));
            }
        }
        self
    }

    pub fn pull_back(&self, x: &[f64], weights: [&[f64]; 2], gradient: &mut [f64]) {
        let count = weights[0].len();
        let along =
            |matrix: &[f64], d: usize, by: &[f64]| vector::dot(&matrix[d * count..][..count], by);
        match self {
            Self::Planes { real, imaginary, .. } => {
                for (d, entry) in gradient.iter_mut().enumerate() {
                    *entry += along(real, d, weights[0]) + along(imaginary, d, weights[1]);
                }
            }
            Self::Table(_) => {}
            Self::Waves { frequencies, period, .. } => {
                let (mut by_phase, mut imaginary) = (Scratch::new(count), Scratch::new(count));
                self.evaluate(x, [&mut by_phase, &mut imaginary]);
                for (j, real) in by_phase.iter_mut().enumerate() {
                    *real = PI * (weights[1][j] * *real - weights[0][j] * imaginary[j]);
                }
                let by_u = |d: usize| along(frequencies, d, &by_phase);
                for (d, entry) in gradient.iter_mut().enumerate() {
                    *entry += period.map_or_else(
                        || by_u(d),
                        |period| {
                            let angle = 2.0 * reduced_turns(x[d], period);
                            2.0 * PI / period
                                * (cos_pi(angle) * by_u(2 * d + 1) - sin_pi(angle) * by_u(2 * d))
                        },
                    );
                }
            }
        }
    }

    pub fn evaluate(&self, x: &[f64], out: [&mut [f64]; 2]) {
        match self {
            Self::Planes { real, imaginary, .. } => {
                for (out, planes) in out.into_iter().zip([real, imaginary]) {
                    out.copy_from_slice(&planes[x.len() * out.len()..]);
                    vector::add_product(out, planes, x);
                }
            }
            Self::Table(parts) => {
                for (out, part) in out.into_iter().zip(parts) {
                    let category = (x[0].round() as usize).min(part.len() / out.len() - 1);
                    out.copy_from_slice(&part[category * out.len()..][..out.len()]);
                }
            }
            Self::Waves { amplitudes, phases, frequencies, origin, period } => {
                let mut u = Scratch::new(frequencies.len() / phases.len());
                for (d, (x, origin)) in x.iter().zip(origin).enumerate() {
                    match period.map(|period| 2.0 * reduced_turns(*x, period)) {
                        Some(angle) => (u[2 * d], u[2 * d + 1]) = (cos_pi(angle), sin_pi(angle)),
                        None => u[d] = x - origin,
                    }
                }
                let [real, imaginary] = out;
                real.copy_from_slice(phases);
                vector::add_product(real, frequencies, &u);
                imaginary.copy_from_slice(real);
                vector::zip_map(
                    real,
                    amplitudes,
                    #[inline(always)]
                    |phase, size| size * cos_pi(phase),
                );
                vector::zip_map(
                    imaginary,
                    amplitudes,
                    #[inline(always)]
                    |phase, size| size * sin_pi(phase),
                );
            }
        }
    }
}

/// Which end of a distribution holds the high frequencies.
#[derive(Clone, Copy)]
pub(crate) enum HighFrequencies {
    Lower,
    Upper,
}

/// Draws the features of one leaf.
pub(crate) struct FeatureSampler<'a> {
    pub count: usize,
    pub origin: &'a [f64],
    pub rng: &'a mut Xoshiro256PlusPlus,
}

impl FeatureSampler<'_> {
    /// For a mixture of RBF kernels, whose precision and its weight come from `draw_precision`.
    pub fn radial_waves(
        &mut self,
        variance: f64,
        lengths: &[f64],
        period: Option<f64>,
        draw_precision: &dyn Fn(&mut Self) -> (f64, f64),
    ) -> FeatureFactor {
        let dimensions = self.origin.len() * if period.is_some() { 2 } else { 1 };
        let (mut amplitudes, mut frequencies) = (Vec::new(), vec![0.0; self.count * dimensions]);
        for feature in 0..self.count {
            // A normal vector is a uniform direction times a length whose square is χ².
            let direction: Vec<f64> =
                StandardNormal.sample_iter(&mut *self.rng).take(dimensions).collect();
            let (square, weight) =
                self.tempered_gamma(0.5 * dimensions as f64, HighFrequencies::Upper);
            let (precision, other_weight) = draw_precision(self);
            // Past this a wave is white noise on any points, and would only lose its phase to rounding.
            let square = (dimensions as f64 * square * precision).min(1e24);
            let scale = (square / vector::dot(&direction, &direction)).sqrt() / PI;
            for (d, (z, length)) in direction.iter().zip(lengths.iter().cycle()).enumerate() {
                frequencies[d * self.count + feature] = scale * z / length;
            }
            amplitudes.push((variance * weight * other_weight).sqrt());
        }
        self.waves(amplitudes, frequencies, period)
    }

    /// For v·Π cos(2π Δ_d / p).
    pub fn pure_waves(&mut self, variance: f64, period: f64) -> FeatureFactor {
        let signs =
            (0..self.count * self.origin.len()).map(|_| if self.rng.random() { 1.0 } else { -1.0 });
        let frequencies = signs.map(|sign| sign * 2.0 / period).collect();
        self.waves(vec![variance.sqrt(); self.count], frequencies, None)
    }

    fn waves(
        &mut self,
        amplitudes: Vec<f64>,
        frequencies: Vec<f64>,
        period: Option<f64>,
    ) -> FeatureFactor {
        FeatureFactor::Waves {
            amplitudes,
            phases: self.phases(1),
            frequencies,
            origin: self.origin.into(),
            period,
        }
    }

    /// For slope·xᵀx′ + offset.
    pub fn planes(&mut self, slope: f64, offset: f64) -> FeatureFactor {
        let (phases, slopes) = (self.phases(self.origin.len() + 1), self.count * self.origin.len());
        let part = |wave: fn(f64) -> f64| {
            let size = |i: usize| f64::sqrt(if i < slopes { slope } else { offset });
            phases.iter().enumerate().map(|(i, &phase)| size(i) * wave(phase)).collect()
        };
        FeatureFactor::Planes { real: part(cos_pi), imaginary: part(sin_pi), count: self.count }
    }

    /// For an RBF kernel on the categories' `positions`, each of which also lies `distance`/√2 along an axis of its own.
    pub fn table(
        &mut self,
        variance: f64,
        distance: f64,
        positions: &[f64],
        categories: usize,
    ) -> FeatureFactor {
        let (common, rank) = (self.phases(1), positions.len() / categories);
        let mut normal = || self.rng.sample::<f64, _>(StandardNormal) / PI;
        let frequencies = Vec::from_iter((0..common.len() * rank).map(|_| normal()));
        let mut phases = Vec::new();
        for category in 0..categories {
            let mut own =
                Vec::from_iter(common.iter().map(|phase| phase + distance / SQRT_2 * normal()));
            vector::add_product(&mut own, &frequencies, &positions[category * rank..][..rank]);
            phases.extend(own);
        }
        let part =
            |wave: fn(f64) -> f64| phases.iter().map(|&own| variance.sqrt() * wave(own)).collect();
        FeatureFactor::Table([part(cos_pi), part(sin_pi)])
    }

    fn phases(&mut self, columns: usize) -> Vec<f64> {
        (0..self.count * columns).map(|_| self.rng.random_range(-1.0..1.0)).collect()
    }

    /// A draw from the gamma distribution with this shape and mean 1.
    pub fn gamma(&mut self, shape: f64) -> f64 {
        Gamma::new(shape, 1.0).map_or(1.0, |gamma| gamma.sample(self.rng) / shape)
    }

    /// The same by importance sampling, with its weight: a third of the draws come from far in one
    /// tail. Between dense data a posterior's variance is all in frequencies that plain draws miss.
    pub fn tempered_gamma(&mut self, shape: f64, tail: HighFrequencies) -> (f64, f64) {
        const LEVELS: usize = 4;
        let shape = shape.min(1e9);
        // The means of the proposals, which the target passes about e⁻⁴, e⁻⁸, … of the time.
        let means: [f64; LEVELS] = std::array::from_fn(|level| {
            let depth = 4.0 * (level + 1) as f64 / shape;
            let reach = depth + (2.0 * depth).sqrt();
            match tail {
                HighFrequencies::Upper => 1.0 + reach,
                HighFrequencies::Lower => (-depth.max(0.7 * reach).min(50.0)).exp(),
            }
        });
        let mean = means.get(self.rng.random_range(0..3 * LEVELS)).unwrap_or(&1.0);
        let u = mean * self.gamma(shape);
        let ratio = |mean: &f64| (-shape * (mean.ln() + u * (mean.recip() - 1.0))).exp();
        (u, 3.0 / (2.0 + means.iter().map(ratio).sum::<f64>() / LEVELS as f64))
    }
}
