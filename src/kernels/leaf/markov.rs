//! State-space forms: kernels on a line that are the covariance of a Markov process with a few states.

use crate::numeric::{Scratch, exp, vector};

/// Past this λΔ the state is forgotten, and its square would be subnormal.
pub(crate) const FORGOTTEN: f64 = 350.0;

/// A stationary process dx = λ·F·x·dt + noise, whose first state is the function and has unit variance.
pub(crate) trait MarkovProcess: Send + Sync {
    fn states(&self) -> usize;

    /// λ, for this length scale.
    fn rate(&self, length: f64) -> f64;

    /// The entries of F that are not zero, by row and column.
    fn generator(&self) -> Vec<(usize, usize, f64)>;

    /// The states that noise enters, each with half the variance that it gains in a time 1/λ.
    fn diffusion(&self) -> Vec<(usize, f64)>;

    /// The stationary covariance of a state with the first.
    fn loading(&self, state: usize) -> f64;

    /// Over each gap, the state is multiplied by Φ and gains noise of covariance Q. Sets those in row-major
    /// squares, whose `place` is its first entry and their width. Those for Q may be empty.
    fn steps(&self, rate: f64, gaps: &[f64], place: [usize; 2], matrices: [&mut [f64]; 2]);
}

/// The Matérn process with ν = `ORDER` − ½: white noise through equal filters in series, xᵢ′ = λ(xᵢ₊₁ − xᵢ).
///
/// In those states Φ is triangular and each entry of Q is an incomplete gamma function. So Q keeps every
/// digit over a tiny gap, where the usual P∞ − ΦP∞Φᵀ has none.
pub(crate) struct Cascade<const ORDER: usize>;

impl<const ORDER: usize> MarkovProcess for Cascade<ORDER> {
    fn states(&self) -> usize {
        ORDER
    }

    fn rate(&self, length: f64) -> f64 {
        ((2 * ORDER - 1) as f64).sqrt() / length
    }

    fn generator(&self) -> Vec<(usize, usize, f64)> {
        (0..ORDER).flat_map(|i| [(i, i, -1.0), (i, i + 1, 1.0)]).take(2 * ORDER - 1).collect()
    }

    fn diffusion(&self) -> Vec<(usize, f64)> {
        vec![(ORDER - 1, stationary(ORDER, ORDER - 1, ORDER - 1))]
    }

    fn loading(&self, state: usize) -> f64 {
        stationary(ORDER, state, 0)
    }

    fn steps(
        &self,
        rate: f64,
        gaps: &[f64],
        [corner, width]: [usize; 2],
        [transitions, disturbances]: [&mut [f64]; 2],
    ) {
        let area = width * width;
        let mut s = Scratch::copy_of(gaps);
        vector::map(&mut s, move |gap| if rate * gap < FORGOTTEN { rate * gap } else { 1e3 });
        let mut decays = Scratch::copy_of(&s);
        vector::map(
            &mut decays,
            #[inline(always)]
            |s| exp(-s),
        );
        for ((phi, &s), decay) in transitions.chunks_exact_mut(area).zip(&*s).zip(&*decays) {
            for i in 0..ORDER {
                let row = &mut phi[corner + i * width..][..ORDER];
                (i..ORDER).for_each(|j| row[j] = decay * powers(s)[j - i]);
            }
        }
        if !disturbances.is_empty() {
            let mut tails = Scratch::copy_of(&s);
            vector::zip_map(
                &mut tails,
                &decays,
                #[inline(always)]
                |s, decay| incomplete_gamma::<ORDER>(2.0 * s, decay * decay),
            );
            let scalars = s.iter().zip(&*decays).zip(&*tails);
            for (q, ((s, decay), &tail)) in disturbances.chunks_exact_mut(area).zip(scalars) {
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
    }
}

/// An entry of P∞, for unit variance.
const fn stationary(order: usize, i: usize, j: usize) -> f64 {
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
