//! Random features: complex functions φ with E[φ(a)·conj φ(b)] = k(a, b).
//!
//! For a stationary kernel they are the random Fourier features of Rahimi & Recht. Each has a
//! uniform phase, so independent ones are uncorrelated: a sum's feature is the sum of its terms',
//! and a product's the product of its factors'.

use super::phases::reduced_turns;
use super::{Node, Term, Tree, row_major};
use crate::data::Points;
use crate::linalg::elementary::{cos_pi, sin_pi};
use crate::linalg::{Scratch, vector};
use crate::{Error, Result};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, Gamma, StandardNormal};
use std::f64::consts::PI;

/// The same number of features for each leaf of an expression.
#[derive(Clone)]
pub(crate) struct RandomFeatures {
    children: Vec<RandomFeatures>,
    factors: Vec<Factor>,
}

/// Features of one form. Each matrix is column-major, with a row for each feature.
#[derive(Clone)]
pub(crate) enum Factor {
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
}

impl RandomFeatures {
    /// Draws `count` features. Phases count from `origin`, so they are most accurate near it.
    pub fn new(
        term: Term<'_>,
        origin: Points<'_>,
        count: usize,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Self> {
        if let Node::Leaf(leaf) = &term.tree.node {
            let mut source = Source { count, origin: &row_major(origin), rng };
            let factors = leaf.features(term.theta, &mut source).map_err(|reason| {
                Error::kernel(&leaf.label(), format!("{reason}; use the exact `sample_function`"))
            })?;
            return Ok(Self { children: Vec::new(), factors });
        }
        let children = term.tree.with_inputs([origin], |[origin]| {
            term.children().map(|(_, child)| Self::new(child, origin, count, rng)).collect()
        });
        Ok(Self { children: term.tree.blame(children)?, factors: Vec::new() })
    }

    /// Sets the real and imaginary parts of each feature at one point.
    pub fn evaluate(&self, tree: &Tree, point: Points<'_>, out: [&mut [f64]; 2]) {
        self.combine(tree, point, 0..self.factors.len() + self.children.len(), out);
    }

    /// The sum or the product of some of the factors or children.
    fn combine(
        &self,
        tree: &Tree,
        point: Points<'_>,
        mut parts: impl Iterator<Item = usize>,
        [real, imaginary]: [&mut [f64]; 2],
    ) {
        let evaluate = |part: usize, out: [&mut [f64]; 2]| match self.factors.get(part) {
            Some(factor) => factor.evaluate(&row_major(point), out),
            None => tree.with_inputs([point], |[point]| {
                self.children[part].evaluate(&tree.children()[part], point, out)
            }),
        };
        let is_product = is_product(tree);
        let Some(first) = parts.next() else {
            real.fill(f64::from(is_product));
            return imaginary.fill(0.0);
        };
        evaluate(first, [real, imaginary]);
        for part in parts {
            let (mut c, mut d) = (Scratch::new(real.len()), Scratch::new(real.len()));
            evaluate(part, [&mut c, &mut d]);
            for ((a, b), (c, d)) in real.iter_mut().zip(&mut *imaginary).zip(c.iter().zip(&*d)) {
                (*a, *b) =
                    if is_product { (*a * c - *b * d, *a * d + *b * c) } else { (*a + c, *b + d) };
            }
        }
    }

    /// Adds the gradient of Σ Re(conj wⱼ·φⱼ) at one point, for complex `weights` w.
    pub fn pull_back(
        &self,
        tree: &Tree,
        point: Points<'_>,
        weights: [&[f64]; 2],
        gradient: &mut [f64],
    ) {
        let parts = 0..self.factors.len() + self.children.len();
        for part in parts.clone() {
            let [mut real, mut imaginary] = weights.map(Scratch::copy_of);
            if is_product(tree) {
                // A factor's weight is w times the conjugate of the other factors.
                let others = parts.clone().filter(|&other| other != part);
                self.combine(tree, point, others, [&mut real, &mut imaginary]);
                for (j, (c, d)) in real.iter_mut().zip(&mut *imaginary).enumerate() {
                    let (a, b) = (weights[0][j], weights[1][j]);
                    (*c, *d) = (a * *c + b * *d, b * *c - a * *d);
                }
            }
            match self.factors.get(part) {
                Some(factor) => factor.pull_back(&row_major(point), [&real, &imaginary], gradient),
                None => tree.with_inputs([point], |[seen]| {
                    let mut inner = Scratch::filled(seen.columns(), 0.0);
                    let child = &tree.children()[part];
                    self.children[part].pull_back(child, seen, [&real, &imaginary], &mut inner);
                    tree.add_outer_gradient(point, &inner, gradient);
                }),
            }
        }
    }
}

fn is_product(tree: &Tree) -> bool {
    matches!(tree.node, Node::Product(_) | Node::Leaf(_))
}

impl Factor {
    /// The same planes, of (x − `origin`)/`unit`.
    pub(super) fn about(mut self, [origin, unit]: [&[f64]; 2]) -> Self {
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

    fn pull_back(&self, x: &[f64], weights: [&[f64]; 2], gradient: &mut [f64]) {
        let count = weights[0].len();
        let along =
            |matrix: &[f64], d: usize, by: &[f64]| vector::dot(&matrix[d * count..][..count], by);
        match self {
            Self::Planes { real, imaginary, .. } => {
                for (d, entry) in gradient.iter_mut().enumerate() {
                    *entry += along(real, d, weights[0]) + along(imaginary, d, weights[1]);
                }
            }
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

    fn evaluate(&self, x: &[f64], out: [&mut [f64]; 2]) {
        match self {
            Self::Planes { real, imaginary, .. } => {
                for (out, planes) in out.into_iter().zip([real, imaginary]) {
                    out.copy_from_slice(&planes[x.len() * out.len()..]);
                    vector::add_product(out, planes, x);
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
pub(super) enum Tail {
    Lower,
    Upper,
}

/// Draws the features of one leaf.
pub(crate) struct Source<'a> {
    count: usize,
    origin: &'a [f64],
    rng: &'a mut Xoshiro256PlusPlus,
}

impl Source<'_> {
    /// For a mixture of RBF kernels, whose precision and its weight come from `draw_precision`.
    pub(super) fn radial_waves(
        &mut self,
        variance: f64,
        lengths: &[f64],
        period: Option<f64>,
        draw_precision: &dyn Fn(&mut Self) -> (f64, f64),
    ) -> Factor {
        let dimensions = self.origin.len() * if period.is_some() { 2 } else { 1 };
        let (mut amplitudes, mut frequencies) = (Vec::new(), vec![0.0; self.count * dimensions]);
        for feature in 0..self.count {
            // A normal vector is a uniform direction times a length whose square is χ².
            let direction: Vec<f64> =
                StandardNormal.sample_iter(&mut *self.rng).take(dimensions).collect();
            let (square, weight) = self.tempered_gamma(0.5 * dimensions as f64, Tail::Upper);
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
    pub(super) fn pure_waves(&mut self, variance: f64, period: f64) -> Factor {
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
    ) -> Factor {
        Factor::Waves {
            amplitudes,
            phases: self.phases(1),
            frequencies,
            origin: self.origin.into(),
            period,
        }
    }

    /// For slope·xᵀx′ + offset.
    pub(super) fn planes(&mut self, slope: f64, offset: f64) -> Factor {
        let (phases, slopes) = (self.phases(self.origin.len() + 1), self.count * self.origin.len());
        let part = |wave: fn(f64) -> f64| {
            let size = |i: usize| f64::sqrt(if i < slopes { slope } else { offset });
            phases.iter().enumerate().map(|(i, &phase)| size(i) * wave(phase)).collect()
        };
        Factor::Planes { real: part(cos_pi), imaginary: part(sin_pi), count: self.count }
    }

    fn phases(&mut self, columns: usize) -> Vec<f64> {
        (0..self.count * columns).map(|_| self.rng.random_range(-1.0..1.0)).collect()
    }

    /// A draw from the gamma distribution with this shape and mean 1.
    pub(super) fn gamma(&mut self, shape: f64) -> f64 {
        Gamma::new(shape, 1.0).map_or(1.0, |gamma| gamma.sample(self.rng) / shape)
    }

    /// The same by importance sampling, with its weight: a third of the draws come from far in one
    /// tail. Between dense data a posterior's variance is all in frequencies that plain draws miss.
    pub(super) fn tempered_gamma(&mut self, shape: f64, tail: Tail) -> (f64, f64) {
        const LEVELS: usize = 4;
        let shape = shape.min(1e9);
        // The means of the proposals, which the target passes about e⁻⁴, e⁻⁸, … of the time.
        let means: [f64; LEVELS] = std::array::from_fn(|level| {
            let depth = 4.0 * (level + 1) as f64 / shape;
            let reach = depth + (2.0 * depth).sqrt();
            match tail {
                Tail::Upper => 1.0 + reach,
                Tail::Lower => (-depth.max(0.7 * reach).min(50.0)).exp(),
            }
        });
        let mean = means.get(self.rng.random_range(0..3 * LEVELS)).unwrap_or(&1.0);
        let u = mean * self.gamma(shape);
        let ratio = |mean: &f64| (-shape * (mean.ln() + u * (mean.recip() - 1.0))).exp();
        (u, 3.0 / (2.0 + means.iter().map(ratio).sum::<f64>() / LEVELS as f64))
    }
}
