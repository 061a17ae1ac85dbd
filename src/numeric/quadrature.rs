//! Integrals and roots on the real line.

use std::f64::consts::{PI, SQRT_2, TAU};

/// The positive nodes of ten-point Gauss–Legendre quadrature, with their weights.
const GAUSS_LEGENDRE: [(f64, f64); 5] = [
    (0.148_874_338_981_631_2, 0.295_524_224_714_752_9),
    (0.433_395_394_129_247_2, 0.269_266_719_309_996_3),
    (0.679_409_568_299_024_4, 0.219_086_362_515_982),
    (0.865_063_366_688_984_5, 0.149_451_349_150_580_6),
    (0.973_906_528_517_171_7, 0.066_671_344_308_688_1),
];

/// Likewise for Gauss–Hermite quadrature, whose weight is exp(−x²).
const GAUSS_HERMITE: [(f64, f64); 5] = [
    (0.342_901_327_223_704_6, 0.610_862_633_735_325_8),
    (1.036_610_829_789_513_6, 0.240_138_611_082_314_7),
    (1.756_683_649_299_881_6, 0.033_874_394_455_481_06),
    (2.532_731_674_232_79, 0.001_343_645_746_781_232_7),
    (3.436_159_118_837_737_4, 7.640_432_855_232_62e-6),
];

/// The deviations beyond which a Gaussian holds nothing that counts.
pub const REACH: f64 = 9.0;

/// Where an integrand changes fastest, and the width of a panel that resolves it there.
#[derive(Clone, Copy)]
pub struct Bend {
    pub at: f64,
    pub width: f64,
}

impl Bend {
    /// Whether it is all but a polynomial across a Gaussian of this deviation.
    pub fn is_gentle_for(self, deviation: f64) -> bool {
        deviation < 0.1 * self.width
    }
}

/// Ten values of a standard normal variable, with weights that give the mean of a gentle function.
pub fn hermite() -> impl Iterator<Item = (f64, f64)> {
    let both = |(node, weight): (f64, f64)| {
        [-SQRT_2, SQRT_2].map(|sign| (sign * node, weight / PI.sqrt()))
    };
    GAUSS_HERMITE.into_iter().flat_map(both)
}

/// Gives `add` values of a Gaussian variable, with weights that give the mean of a function with this `bend`.
pub fn over_gaussian(mean: f64, variance: f64, bend: Bend, mut add: impl FnMut(f64, f64)) {
    match variance.sqrt() {
        0.0 => add(mean, 1.0),
        deviation if bend.is_gentle_for(deviation) => {
            hermite().for_each(|(z, weight)| add(mean + deviation * z, weight))
        }
        deviation => in_panels(mean, deviation, [-REACH, REACH], bend, |f, z, weight| {
            add(f, weight * (-0.5 * z * z).exp())
        }),
    }
}

/// Gives `add` each node f = centre + deviation·z for z between two ends, its z, and dz/√(2π).
///
/// Panels are no wider than the Gaussian, nor than their distance from the `bend`. Gauss–Hermite nodes
/// would step over a bend that is narrow beside the deviation.
pub fn in_panels(
    centre: f64,
    deviation: f64,
    [mut from, end]: [f64; 2],
    bend: Bend,
    mut add: impl FnMut(f64, f64, f64),
) {
    while from < end && (centre - bend.at + deviation).is_finite() {
        let past = (centre - bend.at) + deviation * from;
        let allowed = (if past < 0.0 { -0.5 * past } else { past }).max(bend.width);
        let to = (from + (allowed / deviation).clamp(1e-12, 3.0)).min(end);
        let (middle, half) = (0.5 * (from + to), 0.5 * (to - from));
        for (node, weight) in GAUSS_LEGENDRE {
            for z in [middle - half * node, middle + half * node] {
                add(centre + deviation * z, z, half * weight / TAU.sqrt());
            }
        }
        from = to;
    }
}

/// The integral of a monotone function, by adaptive Simpson's rule. Each panel is right to `tolerance`
/// or to 12 digits.
/// It has nodes at its ends, so no step can hide between panels.
pub fn monotone(f: &dyn Fn(f64) -> f64, [from, to]: [f64; 2], tolerance: f64) -> f64 {
    let (mut total, mut panels) = (0.0, vec![(from, to, [from, from.midpoint(to), to].map(f))]);
    while let Some((from, to, [a, c, e])) = panels.pop() {
        let (middle, width) = (from.midpoint(to), to - from);
        let [b, d] = [from.midpoint(middle), middle.midpoint(to)].map(f);
        let fine = width / 12.0 * (a + 4.0 * b + 2.0 * c + 4.0 * d + e);
        let error = fine - width / 6.0 * (a + 4.0 * c + e);
        if error.abs() > tolerance.max(1e-12 * fine.abs()) && from < middle && middle < to {
            panels.extend([(from, middle, [a, b, c]), (middle, to, [c, d, e])]);
        } else {
            total += fine + error / 15.0;
        }
    }
    total
}

/// The point in a bracket at which `is_before` turns false, to the last bit. Returns both neighbours.
pub fn bisect(mut ends: [f64; 2], is_before: impl Fn(f64) -> bool) -> [f64; 2] {
    for _ in 0..200 {
        let middle = ends[0].midpoint(ends[1]);
        if ends.contains(&middle) {
            break;
        }
        ends[usize::from(!is_before(middle))] = middle;
    }
    ends
}

/// Points on either side of the root of a rising function, with its values there, by doubling a `step` from a
/// `guess`. If there is no root, one is infinite.
pub fn bracket(rising: &impl Fn(f64) -> f64, guess: f64, step: f64) -> [(f64, f64); 2] {
    let mut near = (guess, rising(guess));
    let mut step = step.max(4.0 * f64::EPSILON * guess.abs()).max(f64::MIN_POSITIVE)
        * if near.1 < 0.0 { 1.0 } else { -1.0 };
    loop {
        let point = near.0 + step;
        let far = (point, if point.is_finite() { rising(point) } else { step });
        if (far.1 < 0.0) != (step > 0.0) || !point.is_finite() {
            return if step > 0.0 { [near, far] } else { [far, near] };
        }
        (near, step) = (far, 2.0 * step);
    }
}

/// The root of a smooth rising function, to 1e-12 of the `step`, by the Illinois method. It is for functions too
/// dear to bisect.
pub fn root(rising: impl Fn(f64) -> f64, guess: f64, step: f64) -> f64 {
    let (mut ends, mut last) = (bracket(&rising, guess, step), 2);
    for _ in 0..200 {
        let [(a, at_a), (b, at_b)] = ends;
        let secant = a + (b - a) * (at_a / (at_a - at_b));
        let point = if a < secant && secant < b { secant } else { a.midpoint(b) };
        if at_b == 0.0 || b - a <= 1e-12 * step || !(a < point && point < b) {
            return if a.is_finite() { b } else { a };
        }
        let value = rising(point);
        let side = usize::from(value >= 0.0);
        ends[1 - side].1 *= if side == last { 0.5 } else { 1.0 };
        (ends[side], last) = ((point, value), side);
    }
    ends[1].0
}

/// The integral from 0 to infinity of a function that falls to 0 over about this `scale`, with each panel right to
/// `tolerance`. If the `unit` is 1 and not 0, it is the sum over the whole numbers instead.
///
/// The trapezoid rule's error grows as its step squared, so two steps extrapolate to the unit.
pub fn falling(f: &dyn Fn(f64) -> f64, scale: f64, unit: f64, tolerance: f64) -> f64 {
    let (mut from, mut width, mut first) =
        (0.0, scale.max(4.0 * unit).log2().ceil().exp2(), f(0.0));
    let mut total = 0.5 * unit * first;
    while first * width > tolerance && (from + width).is_finite() {
        let values = [first, f(from + 0.5 * width), f(from + width)];
        let mut panels = vec![(from, 0.25 * width, values)];
        while let Some((from, h, [a, c, e])) = panels.pop() {
            let [b, d] = [f(from + h), f(from + 3.0 * h)];
            let [fine, middle, coarse] = [b + c + d, c, 0.0].map(|inner| 0.5 * (a + e) + inner);
            let [fine, middle, coarse] = [h * fine, 2.0 * h * middle, 4.0 * h * coarse];
            let extrapolated = |at_h: f64, at_2h: f64, h: f64| {
                at_h + (at_h - at_2h) * (1.0 - (unit / h).powi(2)) / 3.0
            };
            let sum = extrapolated(fine, middle, h);
            if h > unit && (sum - extrapolated(middle, coarse, 2.0 * h)).abs() > tolerance {
                panels.extend([(from, 0.5 * h, [a, b, c]), (from + 2.0 * h, 0.5 * h, [c, d, e])]);
            } else {
                total += sum;
            }
        }
        (from, width, first) = (from + width, 2.0 * width, values[2]);
    }
    total
}
