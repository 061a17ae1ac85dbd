//! How the state moves over a gap Δ: it is multiplied by Φ, and gains noise of covariance Q.
//!
//! A Matérn process of order p is white noise through p equal filters in series, xᵢ′ = λ(xᵢ₊₁ − xᵢ),
//! with λ = √(2ν)/l. In those states Φ is triangular and each entry of Q is an incomplete gamma
//! function. So Q keeps every digit over a tiny gap, where the usual P∞ − ΦP∞Φᵀ has none. A cosine
//! makes two copies of the states, which turn into each other.

use super::states::{Square, Vector, squares};
use super::{ROUNDING_ROWS, WIDTHS};
use crate::Result;
use crate::data::Points;
use crate::kernels::{MOST_STATES, Mode, Term, reduced_turns};
use crate::linalg::elementary::{cos_pi, exp, sin_pi};
use crate::linalg::{Scratch, memory, vector};
use std::f64::consts::TAU;
use std::ops::Range;

/// A number for each state, such as its weight in what is read from them.
pub(super) type PerState = [f64; MOST_STATES];

pub(super) fn narrowed<const N: usize>(values: &PerState) -> Vector<N> {
    std::array::from_fn(|i| values[i])
}

/// Past this λΔ the state is forgotten, and its square would be subnormal.
pub(super) const FORGOTTEN: f64 = 350.0;

/// One mode with its values, and where its states start.
#[derive(Clone)]
pub(super) struct Block {
    pub mode: Mode,
    pub first: usize,
    pub variance: f64,
    /// λ.
    pub rate: f64,
    period: Option<f64>,
}

#[derive(Clone)]
pub(in crate::gp) struct Dynamics {
    pub(super) blocks: Vec<Block>,
    pub(super) theta: Vec<f64>,
    /// The number of states, with padding.
    pub(super) width: usize,
    /// For each state, all those of its block, and the block's variance.
    pub(super) spans: Vec<Range<usize>>,
    pub(super) variances: PerState,
}

/// Φ for each of some gaps and, if it was asked for, Q for blocks of unit variance.
pub(super) struct Steps {
    pub transitions: Scratch,
    pub disturbances: Scratch,
}

impl Steps {
    pub fn get<const N: usize>(&self) -> (&[Square<N>], &[Square<N>]) {
        (squares(&self.transitions), squares(&self.disturbances))
    }
}

impl Dynamics {
    /// Those of a checked kernel, if it has any and they beat a dense matrix on these points.
    pub fn if_faster(kernel: Term<'_>, points: Points<'_>) -> Option<Self> {
        let dynamics =
            (points.columns() == 1 && points.len() > 128).then(|| Self::of(kernel))??;
        (points.len() >= 128 + 16 * dynamics.width).then_some(dynamics)
    }

    pub fn of(Term { tree, theta }: Term<'_>) -> Option<Self> {
        let (mut blocks, mut spans, mut variances) = (Vec::new(), Vec::new(), [0.0; MOST_STATES]);
        for mode in tree.modes(0)? {
            let first = spans.len();
            let variance = mode.variances.iter().map(|&slot| theta[slot]).product();
            let span = first..first + mode.states();
            variances[span.clone()].fill(variance);
            spans.resize(span.end, span);
            let rate =
                |slot: usize| (((2 * mode.order - 1) as f64).sqrt() / theta[slot]).min(f64::MAX);
            let rate = mode.length.map_or(0.0, rate);
            let period = mode.period.map(|slot| theta[slot]);
            blocks.push(Block { mode, first, variance, rate, period });
        }
        let width = WIDTHS.into_iter().find(|&width| width >= spans.len())?;
        spans.resize(width, 0..0);
        Some(Self { blocks, theta: theta.into(), width, spans, variances })
    }

    /// k(x, x).
    pub fn variance(&self) -> f64 {
        self.blocks.iter().map(|block| block.variance).sum()
    }

    /// A variance that cannot be told from zero.
    pub fn rounding(&self) -> f64 {
        ROUNDING_ROWS as f64 * f64::EPSILON * self.variance()
    }

    /// About how long one row of the likelihood takes, as operations of a matrix product.
    pub fn flops_per_row(&self) -> f64 {
        1e3 + 250.0 * (self.width * self.width) as f64
    }

    /// The numbers that a solver on `n` rows holds at its peak.
    pub fn size(&self, n: usize) -> f64 {
        n as f64 * (10 + 2 * self.width) as f64
    }

    /// The numbers that a gradient on `n` rows adds to the solver's, with its curvature.
    pub fn gradient_size(&self, n: usize) -> f64 {
        n as f64 * (12 + 3 * self.theta.len()) as f64
    }

    /// Refuses a solver on `n` rows, and `more` numbers, if there is no room. Returns the bytes.
    pub fn check_memory(&self, n: usize, more: f64, limit: u64) -> Result<f64> {
        let numbers = self.size(n) + more;
        let advice = "use fewer rows or fewer terms";
        memory::check("the state-space solver", numbers, limit, advice)?;
        Ok(numbers * size_of::<f64>() as f64)
    }

    /// h, which reads the sum of the terms in these `slots` from the state, or with `is_slope` its
    /// derivative by time.
    pub(super) fn reader(&self, slots: Range<usize>, is_slope: bool) -> PerState {
        let mut reader = [0.0; MOST_STATES];
        for block in self.blocks.iter().filter(|block| slots.contains(&block.mode.variances[0])) {
            match is_slope {
                false => reader[block.first] = 1.0,
                true => block.add_slope(&mut reader, block.rate, block.frequency()),
            }
        }
        reader
    }

    /// h for the observations.
    pub(super) fn observer<const N: usize>(&self) -> Vector<N> {
        narrowed(&self.reader(0..usize::MAX, false))
    }

    /// P∞·h for blocks of unit variance, so that a block's k(Δ) is v·hᵀΦ times this.
    pub(super) fn loadings(&self) -> PerState {
        let mut loadings = [0.0; MOST_STATES];
        for Block { mode, first, .. } in &self.blocks {
            (0..mode.order).for_each(|i| loadings[first + i] = stationary(mode.order, i, 0));
        }
        loadings
    }

    pub(super) fn steps(&self, gaps: &[f64], with_disturbances: bool) -> Steps {
        let len = gaps.len() * self.width * self.width;
        let transitions = Scratch::filled(len, 0.0);
        let disturbances = Scratch::filled(len * usize::from(with_disturbances), 0.0);
        let mut steps = Steps { transitions, disturbances };
        for block in &self.blocks {
            match block.mode.order {
                1 => block.fill::<1>(gaps, self.width, &mut steps),
                2 => block.fill::<2>(gaps, self.width, &mut steps),
                _ => block.fill::<3>(gaps, self.width, &mut steps),
            }
        }
        steps
    }
}

/// An entry of P∞, for unit variance.
pub(super) const fn stationary(order: usize, i: usize, j: usize) -> f64 {
    // C(a + b, a)/2^(a+b), for states that are a and b filters past the first.
    const INTEGRALS: [[f64; 3]; 3] = [[1.0, 0.5, 0.25], [0.5, 0.5, 0.375], [0.25, 0.375, 0.375]];
    INTEGRALS[order - 1 - i][order - 1 - j] / INTEGRALS[order - 1][order - 1]
}

/// zᵏ/k! for k from 0 to 5.
#[inline(always)]
fn powers(z: f64) -> [f64; 6] {
    let square = z * z;
    let fourth = square * square * (1.0 / 24.0);
    [1.0, z, 0.5 * square, square * z * (1.0 / 6.0), fourth, fourth * z * 0.2]
}

/// The regularised incomplete gamma function P(k, z), for k = 2·ORDER − 1, given e⁻ᶻ.
#[inline(always)]
fn incomplete_gamma<const ORDER: usize>(z: f64, decay: f64) -> f64 {
    // k!/(k + j)!.
    let coefficients = const {
        let (mut coefficients, mut j) = ([1.0; 17], 1);
        while j < 17 {
            coefficients[j] = coefficients[j - 1] / (2 * ORDER - 1 + j) as f64;
            j += 1;
        }
        coefficients
    };
    let [_, a, b, c, d, e] = powers(z);
    let (head, next) = [(1.0, a), (1.0 + a + b, c), (1.0 + a + b + c + d, e)][ORDER - 1];
    let series = coefficients.iter().rfold(0.0, |sum, coefficient| coefficient + sum * z);
    if z < 1.0 { decay * next * series } else { 1.0 - decay * head }
}

impl Block {
    /// ω, in radians.
    pub fn frequency(&self) -> f64 {
        self.period.map_or(0.0, |period| TAU / period)
    }

    /// Adds hᵀF, where F is the generator of Φ for this `rate` and `frequency`.
    pub fn add_slope(&self, reader: &mut PerState, rate: f64, frequency: f64) {
        reader[self.first] -= rate;
        if self.mode.order > 1 {
            reader[self.first + 1] += rate;
        }
        if self.period.is_some() {
            reader[self.first + self.mode.order] -= frequency;
        }
    }

    fn fill<const ORDER: usize>(&self, gaps: &[f64], width: usize, steps: &mut Steps) {
        let (rate, corner, area) = (self.rate, self.first * (width + 1), width * width);
        let mut s = Scratch::copy_of(gaps);
        vector::map(&mut s, move |gap| if rate * gap < FORGOTTEN { rate * gap } else { 1e3 });
        let mut decays = Scratch::copy_of(&s);
        vector::map(
            &mut decays,
            #[inline(always)]
            |s| exp(-s),
        );
        for ((phi, &s), decay) in steps.transitions.chunks_exact_mut(area).zip(&*s).zip(&*decays) {
            for i in 0..ORDER {
                let row = &mut phi[corner + i * width..][..ORDER];
                (i..ORDER).for_each(|j| row[j] = decay * powers(s)[j - i]);
            }
        }
        if !steps.disturbances.is_empty() {
            let mut tails = Scratch::copy_of(&s);
            vector::zip_map(
                &mut tails,
                &decays,
                #[inline(always)]
                |s, decay| incomplete_gamma::<ORDER>(2.0 * s, decay * decay),
            );
            let scalars = s.iter().zip(&*decays).zip(&*tails);
            for (q, ((s, decay), &tail)) in steps.disturbances.chunks_exact_mut(area).zip(scalars) {
                // Qᵢⱼ = P∞ᵢⱼ·P(2p − 1 − i − j, 2λΔ), and P(k, z) = P(k + 1, z) + e⁻ᶻ·zᵏ/k!.
                let (powers, mut shares) = (powers(2.0 * s), [tail; 5]);
                (1..2 * ORDER - 1).for_each(|m| {
                    shares[m] = shares[m - 1] + decay * decay * powers[2 * ORDER - 1 - m]
                });
                for i in 0..ORDER {
                    let row = &mut q[corner + i * width..][..ORDER];
                    (0..ORDER).for_each(|j| row[j] = stationary(ORDER, i, j) * shares[i + j]);
                }
            }
        }
        if let Some(period) = self.period {
            self.turn(gaps, period, width, steps);
        }
    }

    /// Makes the second copy of the states.
    fn turn(&self, gaps: &[f64], period: f64, width: usize, steps: &mut Steps) {
        let mut cosines = Scratch::copy_of(gaps);
        vector::map(
            &mut cosines,
            #[inline(always)]
            move |gap| if gap < f64::INFINITY { 2.0 * reduced_turns(gap, period) } else { 0.0 },
        );
        let mut sines = Scratch::copy_of(&cosines);
        vector::map(&mut cosines, cos_pi);
        vector::map(&mut sines, sin_pi);

        let (order, area) = (self.mode.order, width * width);
        let (right, below) = (order, order * width);
        for entry in
            (0..order * order).map(|k| self.first * (width + 1) + k / order * width + k % order)
        {
            for (phi, (cos, sin)) in
                steps.transitions.chunks_exact_mut(area).zip(cosines.iter().zip(&*sines))
            {
                let (along, across) = (cos * phi[entry], sin * phi[entry]);
                (phi[entry], phi[entry + right]) = (along, -across);
                (phi[entry + below], phi[entry + below + right]) = (across, along);
            }
            steps
                .disturbances
                .chunks_exact_mut(area)
                .for_each(|q| q[entry + below + right] = q[entry]);
        }
    }
}
