//! Integrals and roots on the real line.

use std::f64::consts::TAU;

/// The positive nodes of ten-point Gauss–Legendre quadrature, with their weights.
const GAUSS_LEGENDRE: [(f64, f64); 5] = [
    (0.148_874_338_981_631_2, 0.295_524_224_714_752_9),
    (0.433_395_394_129_247_2, 0.269_266_719_309_996_3),
    (0.679_409_568_299_024_4, 0.219_086_362_515_982),
    (0.865_063_366_688_984_5, 0.149_451_349_150_580_6),
    (0.973_906_528_517_171_7, 0.066_671_344_308_688_1),
];

/// Where an integrand changes fastest, and the width of a panel that resolves it there.
#[derive(Clone, Copy)]
pub struct Bend {
    pub at: f64,
    pub width: f64,
}

/// Gives `add` each node f = centre + deviation·z within nine deviations, its z, and dz/√(2π).
///
/// Panels are no wider than the Gaussian, nor than their distance from the `bend`. Gauss–Hermite nodes
/// would step over a bend that is narrow beside the deviation.
pub fn about_gaussian(centre: f64, deviation: f64, bend: Bend, mut add: impl FnMut(f64, f64, f64)) {
    const REACH: f64 = 9.0;
    let mut from = -REACH;
    while from < REACH {
        let past = centre + deviation * from - bend.at;
        let allowed = (if past < 0.0 { -0.5 * past } else { past }).max(bend.width);
        let to = (from + (allowed / deviation).clamp(1e-12, 3.0)).min(REACH);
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
