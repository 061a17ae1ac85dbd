//! Derivatives of a block by finite differences.

use crate::numeric::{Scratch, vector};
use crate::params::Domain;

/// The first node's offset and the weights, in twelfths, of two five-point rules.
const CENTRAL: (f64, [f64; 5]) = (-2.0, [1.0, -8.0, 0.0, 8.0, -1.0]);
const FORWARD: (f64, [f64; 5]) = (0.0, [-25.0, 48.0, -36.0, 16.0, -3.0]);

/// Where a sixth node lies, in steps. It is so near that it sees a wave which the others stride over,
/// and in no simple ratio to them, so that no period fits both.
const PROBE: f64 = 6.18e-4;

/// Sets `derivative` to that of `fill` by `theta[index]`, and returns a bound on the rounding
/// error of each entry.
///
/// A parameter's size says little about the scale on which it acts: a change point may lie at 0 or
/// at 1.7e9. So the step shrinks until the block is nearly linear across it, and grows while its
/// effect is lost in rounding.
pub(crate) fn finite_difference(
    fill: &dyn Fn(&[f64], &mut [f64]),
    theta: &[f64],
    index: usize,
    domain: Domain,
    derivative: &mut [f64],
) -> f64 {
    let value = theta[index];
    let mut moved = Scratch::copy_of(theta);
    let mut blocks: [Scratch; 5] = std::array::from_fn(|_| Scratch::new(derivative.len()));
    let (mut probed, mut slopes) = (Scratch::new(derivative.len()), Scratch::new(derivative.len()));
    let mut wanted = 5e-4 * if value == 0.0 { 1.0 } else { value.abs() };
    let mut growths_left = if domain == Domain::Positive { 0 } else { 8 };
    let (mut least_bend, mut rounding) = (f64::INFINITY, 0.0);
    derivative.fill(f64::NAN);

    for _ in 0..40 {
        // A power of two, so that the nodes are evenly spaced after rounding.
        let step = wanted.log2().floor().exp2();
        if value + step == value {
            break;
        }
        let (first, weights) = if domain.contains(value - 2.0 * step) { CENTRAL } else { FORWARD };
        for (node, block) in blocks.iter_mut().enumerate() {
            moved[index] = value + (first + node as f64) * step;
            fill(&moved, block);
        }
        slopes.fill(0.0);
        for (block, weight) in blocks.iter().zip(weights) {
            vector::add_scaled(&mut slopes, weight, block);
        }
        vector::map(&mut slopes, move |sum| sum / (12.0 * step));
        moved[index] = value + PROBE * step;
        fill(&moved, &mut probed);
        let miss =
            largest_miss(&blocks[-first as usize..], step, &slopes, moved[index] - value, &probed);

        let Variation { size, change, third_difference } = Variation::of(&blocks);
        let noise = f64::EPSILON * (64.0 * size + 4.0 * change * (value / step).abs());
        let beyond_noise = |error: f64| if error <= noise { 0.0 } else { error / change };
        // A probe that is 1e-4 off the slope counts as the least bend that matters.
        let bend = beyond_noise(third_difference) + 0.1 * beyond_noise(miss) / PROBE;
        let is_linear = bend <= 1e-5;
        if is_linear || bend < least_bend {
            (least_bend, rounding) = (bend, noise / step);
            derivative.copy_from_slice(&slopes);
        }
        let is_constant = change == 0.0 && step >= 1.0;
        if !is_linear {
            (wanted, growths_left) = (wanted / 8.0, 0);
        } else if change < 1e-5 * size && growths_left > 0 && !is_constant {
            (wanted, growths_left) = (wanted * 1e3, growths_left - 1);
        } else {
            break;
        }
    }
    rounding
}

/// How far the `probed` block, at `offset` from the first of these `blocks`, lies from a parabola with
/// these `slopes` there.
fn largest_miss(blocks: &[Scratch], step: f64, slopes: &[f64], offset: f64, probed: &[f64]) -> f64 {
    let miss = |i: usize| {
        let second_difference = blocks[2][i] - 2.0 * blocks[1][i] + blocks[0][i];
        let rise = offset * slopes[i] + 0.5 * (offset / step).powi(2) * second_difference;
        (probed[i] - blocks[0][i] - rise).abs()
    };
    (0..probed.len()).map(miss).fold(0.0, f64::max)
}

/// The largest entry, change and third difference across five evenly spaced blocks.
#[derive(Default)]
struct Variation {
    size: f64,
    change: f64,
    third_difference: f64,
}

impl Variation {
    fn of(blocks: &[Scratch; 5]) -> Self {
        let mut largest = Self::default();
        for f in (0..blocks[0].len()).map(|entry| blocks.each_ref().map(|block| block[entry])) {
            let third = |i: usize| ((f[i + 3] - f[i]) - 3.0 * (f[i + 2] - f[i + 1])).abs();
            if !(third(0) + third(1)).is_finite() {
                return Self { third_difference: f64::NAN, ..largest };
            }
            largest.size = largest.size.max(f[2].abs());
            largest.change = largest.change.max((f[4] - f[2]).abs().max((f[2] - f[0]).abs()));
            largest.third_difference = largest.third_difference.max(third(0).max(third(1)));
        }
        largest
    }
}
