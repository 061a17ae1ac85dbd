//! The distance by which points are neighbours.
//!
//! It is read from the kernel's variogram, so any kernel has one. An axis's unit is the step along it at which the variogram
//! reaches one level, and the level is that at which so many points lie within a unit.
//!
//! One distance cannot serve a sum such as space + time, to which rows that are near in either are alike. So a term whose scales are
//! unlike the whole's has a distance of its own.

use crate::kernels::{Term, cartesian};
use crate::numeric::{KdTree, Points};
use crate::solver::Gram;
use nalgebra::DMatrix;

/// The points at which the variogram is measured, and its steps, each half the last.
const PROBES: usize = 8;
const STEPS: i32 = 24;
/// On more axes, none is taken to be turned towards another.
const MOST_TURNED: usize = 4;
/// The change in an axis's scale for which neighbours are found again.
const DRIFT: f64 = 0.25;
/// A term has its own distance if some scale differs by this much, and it varies by this share of what the whole does among neighbours.
const UNLIKE: f64 = 0.75;
const TELLING: f64 = 0.25;
/// With more such terms, a row that is near in one says little through the others.
const MOST_TERMS: usize = 3;

#[derive(Clone)]
pub(super) struct Metric {
    /// Each column's least value and its span.
    ranges: Vec<[f64; 2]>,
    /// The columns that are axes, and then the latitudes and longitudes, each pair of which is one.
    plain: Vec<usize>,
    places: Vec<[usize; 2]>,
    /// For each axis, per span or per radian. The greatest is 1.
    scales: Vec<f64>,
    /// What mixes the scaled columns, unless it is empty.
    turn: DMatrix<f64>,
    /// Those of the terms that have their own.
    pub terms: Vec<Metric>,
}

/// The logarithm of the variogram at each step in one direction, the longest first, until it is lost in rounding.
struct Curve(Vec<f64>);

impl Curve {
    /// No coordinate leaves its range, outside which a user's kernel may have no value.
    fn new(
        kernel: Term<'_>,
        x: Points<'_>,
        ranges: &[[f64; 2]],
        direction: &[(usize, f64)],
    ) -> Self {
        let mut pair = DMatrix::zeros(2, x.columns());
        let mut at = |step: i32| {
            let (mut gap, mut variance) = (0.0, 0.0);
            for row in (0..x.len()).step_by(x.len().div_ceil(PROBES)) {
                (0..x.columns()).for_each(|column| pair.fill_column(column, x.column(column)[row]));
                for &(column, share) in direction {
                    let ([least, span], share) = (ranges[column], share * 0.5f64.powi(step));
                    let from = pair[(0, column)]
                        .max(least - share * span)
                        .min(least + (1.0 - share) * span);
                    (pair[(0, column)], pair[(1, column)]) = (from, from + share * span);
                }
                let mut k = [0.0; 4];
                kernel.fill(Points::of(&pair), Points::of(&pair), &mut k);
                (gap, variance) = (gap + (0.5 * (k[0] + k[3]) - k[1]), variance + k[0]);
            }
            (gap, variance)
        };
        // A periodic kernel comes back to 0, so each step has the greatest value up to it.
        let mut values = Vec::from_iter((0..STEPS).map(&mut at));
        (1..values.len()).rev().for_each(|k| values[k - 1].0 = values[k - 1].0.max(values[k].0));
        let is_clear = |(gap, variance): &&(f64, f64)| *gap > 1e-11 * variance && gap.is_normal();
        Self(values.iter().take_while(is_clear).map(|(gap, _)| gap.ln()).collect())
    }

    /// The multiple of the direction at which it has the `level`. Past its ends it goes on as a power.
    fn reach(&self, level: f64) -> f64 {
        let (Self(logs), halving) = (self, std::f64::consts::LN_2);
        let Some(last) = logs.len().checked_sub(1) else { return f64::INFINITY };
        let step = logs.iter().rposition(|&own| own >= level).unwrap_or(0);
        let fall = if step < last { logs[step] - logs[step + 1] } else { 2.0 * halving };
        let fall = if logs[0] < level { fall.max(halving) } else { fall };
        (-(step as f64) - (logs[step] - level) / fall).max(-f64::from(STEPS)).exp2()
    }
}

/// Rounding to a multiple of 2^−`bits` lets ties, of which a grid is full, fall the same way in any units.
fn rounded(value: f64, bits: i32) -> f64 {
    (value * 2f64.powi(bits)).round() * 0.5f64.powi(bits)
}

fn is_near(a: f64, b: f64, tolerance: f64) -> bool {
    (a - b).abs() <= tolerance * a.max(b).max(1e-3)
}

impl Metric {
    /// For finding `count` neighbours among some points.
    pub fn new(Gram { kernel, points: x }: Gram<'_>, count: usize) -> Self {
        // Any few neighbours determine a polynomial, however steep it is.
        let mut theta = kernel.theta.to_vec();
        kernel.tree.silence_polynomials(&mut theta);
        let places = kernel.tree.places();
        let (mut whole, [level, _]) =
            Self::of_term(Term { theta: &theta, ..kernel }, x, &places, count);
        let has_shape = whole.scales.len() > 1;
        let summands = kernel.tree.summands();
        for (first, tree) in summands.iter().filter(|_| summands.len() > 1 && has_shape) {
            let term = Term { tree, theta: &theta[*first..][..tree.slots] };
            let (own, [_, sill]) = Self::of_term(term, x, &places, count);
            let is_new =
                whole.terms.iter().chain([&whole]).all(|other| !own.has_scales_of(other, UNLIKE));
            if is_new && sill > level + TELLING.ln() {
                whole.terms.push(own);
            }
        }
        if whole.terms.len() > MOST_TERMS {
            whole.terms.clear();
        }
        whole
    }

    /// With the logarithms of the variogram among neighbours, and of its sill.
    fn of_term(
        kernel: Term<'_>,
        x: Points<'_>,
        places: &[[usize; 2]],
        count: usize,
    ) -> (Self, [f64; 2]) {
        let range = |column: usize| {
            let [least, most] = x.range(column).unwrap_or_default();
            [least, (most - least).min(f64::MAX)]
        };
        let mut ranges = Vec::from_iter((0..x.columns()).map(range));
        let is_plain = |column: &usize| {
            ranges[*column][1].is_normal() && !places.as_flattened().contains(column)
        };
        let plain = Vec::from_iter((0..x.columns()).filter(is_plain));
        // A sphere is measured along a meridian, as far as the points' own extent.
        let arcs = Vec::from_iter(places.iter().map(|&[north, east]| {
            let arc = ranges[north][1].max(ranges[east][1]).clamp(1e-9, 180.0);
            ranges[north] = [ranges[north][0].min(90.0 - arc), arc];
            arc.to_radians()
        }));
        let axes = plain.iter().chain(places.iter().map(|[north, _]| north));
        let curves =
            Vec::from_iter(axes.map(|&column| Curve::new(kernel, x, &ranges, &[(column, 1.0)])));

        let share_within = |level: f64| -> f64 {
            let side = |(axis, curve): (usize, &Curve)| {
                (2.0 * curve.reach(level)).min(1.0).powi(1 + i32::from(axis >= plain.len()))
            };
            curves.iter().enumerate().map(side).product()
        };
        let sill =
            curves.iter().filter_map(|curve| curve.0.first().copied()).fold(f64::MIN, f64::max);
        let mut levels = (2..80).map(|k| sill - 0.5 * f64::from(k));
        let level = levels
            .find(|&level| share_within(level) * x.len() as f64 <= count as f64)
            .unwrap_or(sill - 40.0);
        let reaches = Vec::from_iter(curves.iter().map(|curve| curve.reach(level).min(1e12)));

        // In units of the reaches the distance is √(a² + b² + 2ρab), and the two diagonals give ρ.
        let order = if plain.len() <= MOST_TURNED { plain.len() } else { 0 };
        let cosine = |a: usize, b: usize| {
            let longer = reaches[a].max(reaches[b]);
            let [rising, falling] = [1.0, -1.0].map(|sign| {
                let direction =
                    [(plain[a], reaches[a] / longer), (plain[b], sign * reaches[b] / longer)];
                Curve::new(kernel, x, &ranges, &direction).reach(level).min(1e12).powi(-2)
            });
            rounded(0.9999 * (rising - falling) / (rising + falling), 16)
        };
        let form =
            DMatrix::from_fn(
                order,
                order,
                |a, b| if a > b { cosine(a, b) } else { f64::from(a == b) },
            );
        let turn = form
            .cholesky()
            .map_or(DMatrix::identity(order, order), |root| root.unpack().transpose());

        let units = plain.iter().map(|_| 1.0).chain(arcs);
        let scales =
            Vec::from_iter(reaches.iter().zip(units).map(|(reach, unit)| (reach * unit).recip()));
        let greatest = scales.iter().copied().fold(0.0, f64::max);
        let scales =
            scales.iter().map(|scale| rounded((scale / greatest).log2(), 5).exp2()).collect();
        (
            Self { ranges, plain, places: places.into(), scales, turn, terms: Vec::new() },
            [level, sill],
        )
    }

    fn has_scales_of(&self, other: &Self, tolerance: f64) -> bool {
        self.scales.iter().zip(&other.scales).all(|(a, b)| is_near(*a, *b, tolerance))
    }

    /// Whether it would find much the same neighbours as an `other` for the same points.
    pub fn is_like(&self, other: &Self) -> bool {
        self.has_scales_of(other, DRIFT)
            && self.terms.len() == other.terms.len()
            && self.terms.iter().zip(&other.terms).all(|(a, b)| a.is_like(b))
            && self
                .turn
                .diagonal()
                .iter()
                .zip(&other.turn.diagonal())
                .all(|(a, b)| is_near(*a, *b, DRIFT))
            && self.turn.iter().zip(&other.turn).all(|(a, b)| (a - b).abs() <= DRIFT)
    }

    pub fn dimensions(&self) -> usize {
        (self.plain.len() + 3 * self.places.len()).max(1)
    }

    /// A tree of these `rows`.
    pub fn tree(&self, x: Points<'_>, rows: &[usize]) -> KdTree {
        let mut places = vec![0.0; rows.len() * self.dimensions()];
        places
            .chunks_mut(self.dimensions())
            .zip(rows)
            .for_each(|(out, &row)| self.embed(x, row, out));
        KdTree::new(&places, self.dimensions(), rows)
    }

    /// Sets `out` to the coordinates of one `row`, between which the distance is Euclid's.
    pub fn embed(&self, x: Points<'_>, row: usize, out: &mut [f64]) {
        out.fill(0.0);
        for (axis, &column) in self.plain.iter().enumerate() {
            let [least, span] = self.ranges[column];
            let own = self.scales[axis]
                * rounded(((x.column(column)[row] - least) / span).clamp(-1e50, 1e50), 36);
            match self.turn.is_empty() {
                true => out[axis] = own,
                false => out
                    .iter_mut()
                    .zip(&self.turn.column(axis))
                    .for_each(|(sum, share)| *sum += share * own),
            }
        }
        let of_places = self.places.iter().zip(&self.scales[self.plain.len()..]);
        for (out, (place, &scale)) in out[self.plain.len()..].chunks_exact_mut(3).zip(of_places) {
            let [north, east] = place.map(|column| &x.column(column)[row..=row]);
            out.copy_from_slice(&cartesian(north, east, scale));
        }
    }
}
