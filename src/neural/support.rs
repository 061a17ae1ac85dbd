//! Where the training tasks had inputs, and how a prediction returns to their prior elsewhere.
//!
//! A network extrapolates without bound, and with confidence. So it is asked only at the nearest
//! point that the tasks covered. Its answer is carried from there as a stationary GP would carry it:
//! with correlation ρ, N(m, v) becomes N(ρm, ρ²v + 1 − ρ²) in the units of the tasks' outputs.

use super::Task;
use super::set::{REACH, Set, Units};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// Lengths here are in standard deviations of the inputs. A narrower gap is left to the network.
const NARROWEST_GAP: f32 = 0.5;
/// The most that a box reaches past its points.
const WIDEST_MARGIN: f64 = 0.1;
/// How far outside the support a point of a context may lie.
const CONTEXT_MARGIN: f32 = 0.25;
/// However smooth the tasks, they say little about what lies further off than they extend.
const LONGEST_LENGTH_SCALE: f64 = 1.0;
/// The extent that is assumed where a file records none.
const ASSUMED_EXTENT: f32 = 5.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Support {
    /// Their union holds all the inputs.
    boxes: Vec<InputBounds>,
    /// That of ρ, which is a Matérn 3/2 correlation.
    pub length_scale: f64,
    /// The prior.
    pub y: Units,
}

/// Each column's least and greatest value, in standard units. A picture's columns are its channels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
struct InputBounds(Vec<[f32; 2]>);

impl Support {
    /// From at least one task, whose inputs a network reads in the units `x`.
    pub fn measure(tasks: &[Task], x: &Units) -> Self {
        let points = || tasks.iter().flat_map(|task| task.data.x.as_slice().chunks(x.len()));
        // A new point falls outside a box of n points with probability 2d/n, which this keeps to 2%.
        let most_boxes = (points().count() / (100 * x.len())).clamp(1, 32);
        let boxes = match most_boxes == 1 || tasks[0].data.x.nrows() != x.len() {
            true => vec![InputBounds::around(points(), x)],
            false => cover(points().collect(), x, most_boxes.ilog2()),
        };
        let outputs = Vec::from_iter(tasks.iter().map(|task| &task.data.y));
        let y = Units::measure(&outputs, outputs[0].nrows());
        Self { boxes, length_scale: fit_length_scale(tasks, x, &y), y }
    }

    pub fn assumed(x: &Units, y: &Units) -> Self {
        let bounds = InputBounds(vec![[-ASSUMED_EXTENT, ASSUMED_EXTENT]; x.len()]);
        Self { boxes: vec![bounds], length_scale: LONGEST_LENGTH_SCALE, y: y.clone() }
    }

    /// Adds the inputs of earlier training.
    pub fn including(mut self, earlier: &Self) -> Self {
        self.boxes.retain(|new| !earlier.boxes.iter().any(|old| old.holds(new)));
        let kept = earlier.boxes.iter().filter(|old| !self.boxes.iter().any(|new| new.holds(old)));
        Self { boxes: kept.chain(&self.boxes).cloned().collect(), ..self }
    }

    pub fn is_sound(&self, x: &Units, y: &Units) -> bool {
        let is_range = |&[lower, upper]: &[f32; 2]| {
            -REACH as f32 <= lower && lower <= upper && upper <= REACH as f32
        };
        !self.boxes.is_empty()
            && self
                .boxes
                .iter()
                .all(|InputBounds(sides)| sides.len() == x.len() && sides.iter().all(is_range))
            && (1e-6..=LONGEST_LENGTH_SCALE).contains(&self.length_scale)
            && (self.y.is_sound() && self.y.len() == y.len())
    }

    fn nearest(&self, point: &[f32]) -> (&InputBounds, f32) {
        let distances = self.boxes.iter().map(|bounds| (bounds, bounds.distance(point)));
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is at least one box")
    }

    /// Moves each query to the nearest point of the support, and gives its correlation with that.
    pub fn project(&self, queries: &mut Set) -> Vec<f64> {
        let columns = (queries.x.len() / queries.len.max(1)).max(1);
        let project = |point: &mut [f32]| {
            let (InputBounds(sides), distance) = self.nearest(point);
            for (value, &[lower, upper]) in point.iter_mut().zip(sides.iter().cycle()) {
                *value = value.clamp(lower, upper);
            }
            correlation(f64::from(distance) / self.length_scale)
        };
        queries.x.chunks_mut(columns).map(project).collect()
    }

    /// Whether the network can read a context's point. One far outside would swamp all the others.
    pub fn admits(&self, point: &[f32]) -> bool {
        self.nearest(point).1 <= CONTEXT_MARGIN
    }
}

fn correlation(distance: f64) -> f64 {
    let r = 3f64.sqrt() * distance;
    (1.0 + r) * (-r).exp()
}

fn standard(value: f64, units: &Units, column: usize) -> f32 {
    ((value - units.centres[column]) / units.spreads[column]).clamp(-REACH, REACH) as f32
}

impl InputBounds {
    /// A point of a grid stands for its cell, so each side reaches out by half its last step.
    fn around<'a>(points: impl Iterator<Item = &'a [f64]>, units: &Units) -> Self {
        // For each column, its two least distinct values, and the same of its negatives.
        let mut ends = vec![[[f64::INFINITY; 2]; 2]; units.len()];
        for point in points {
            for (ends, &value) in ends.iter_mut().zip(point) {
                for ([least, next], value) in ends.iter_mut().zip([value, -value]) {
                    if value != *least {
                        (*least, *next) = (least.min(value), next.min(least.max(value)));
                    }
                }
            }
        }
        let side = |(column, [[least, second], [most, second_most]]): (usize, [[f64; 2]; 2])| {
            let margin = |step: f64| (step / 2.0).min(WIDEST_MARGIN * units.spreads[column]);
            [least - margin(second - least), margin(second_most - most) - most]
                .map(|end| standard(end, units, column))
        };
        Self(ends.into_iter().enumerate().map(side).collect())
    }

    fn holds(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own[0] <= other[0] && other[1] <= own[1])
    }

    /// For a picture, the root mean square over its pixels.
    fn distance(&self, point: &[f32]) -> f32 {
        let squares = (point.iter().zip(self.0.iter().cycle()))
            .map(|(value, &[lower, upper])| (value - value.clamp(lower, upper)).powi(2));
        (squares.sum::<f32>() / (point.len() / self.0.len()) as f32).sqrt()
    }

    fn padded_sides(&self) -> impl Iterator<Item = f32> {
        self.0.iter().map(|[lower, upper]| upper - lower + NARROWEST_GAP)
    }
}

/// The leaves of a k-d tree that halves the longest side, pruned where a split leaves out no volume.
/// So gaps, and the empty corners of correlated columns, are outside.
fn cover(points: Vec<&[f64]>, units: &Units, depth: u32) -> Vec<InputBounds> {
    let whole = InputBounds::around(points.iter().copied(), units);
    // The spaces between the few points of a design that all the tasks share are no gaps.
    let mut distinct = HashSet::<&[u64]>::new();
    let has_many = points.iter().any(|point| {
        distinct.insert(bytemuck::cast_slice(point));
        distinct.len() >= 16 * units.len()
    });
    if depth == 0 || !has_many {
        return vec![whole];
    }
    let longest = whole.padded_sides().enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
    let column = longest.map_or(0, |(column, _)| column);
    let middle = whole.0[column][0].midpoint(whole.0[column][1]);
    let (below, above): (Vec<_>, Vec<_>) =
        points.into_iter().partition(|point| standard(point[column], units, column) <= middle);
    let halves = [below, above].into_iter().filter(|half| !half.is_empty());
    let parts = Vec::from_iter(halves.flat_map(|half| cover(half, units, depth - 1)));
    let share = |part: &InputBounds| -> f32 {
        part.padded_sides().zip(whole.padded_sides()).map(|(part, whole)| part / whole).product()
    };
    if parts.iter().map(share).sum::<f32>() < 1.0 { parts } else { vec![whole] }
}

/// Fits 1 − ρ to the semivariogram of pairs of points within tasks, by least squares.
fn fit_length_scale(tasks: &[Task], x: &Units, y: &Units) -> f64 {
    /// An excess in the sum of squares that chance explains. Each term has a variance near 2.
    const CHANCE: f64 = 8.0;
    let mean_square = |a: &[f64], b: &[f64], units: &Units| {
        let steps = a.iter().zip(b).zip(units.spreads.iter().cycle());
        steps.map(|((a, b), spread)| ((a - b) / spread).powi(2)).sum::<f64>() / a.len() as f64
    };
    let mut rng = StdRng::seed_from_u64(0);
    let columns = tasks[0].data.x.nrows() + y.len();
    let pairs = Vec::from_iter((0..((1 << 22) / columns).min(20_000)).filter_map(|_| {
        let data = &tasks.choose(&mut rng)?.data;
        let [i, j] = [(); 2].map(|()| rng.random_range(0..data.len()));
        let square = mean_square(data.x.column(i).as_slice(), data.x.column(j).as_slice(), x);
        let change = mean_square(data.y.column(i).as_slice(), data.y.column(j).as_slice(), y);
        Some(((square * x.len() as f64).sqrt(), change / 2.0))
    }));
    let misfits: [_; 13] = std::array::from_fn(|step| {
        let length = LONGEST_LENGTH_SCALE * 0.5f64.powf(step as f64 / 2.0);
        let misses = pairs.iter().map(|(lag, change)| change - 1.0 + correlation(lag / length));
        (length, misses.map(|miss| miss * miss).sum::<f64>())
    });
    let least = misfits.iter().fold(f64::INFINITY, |least, fit| least.min(fit.1));
    misfits.iter().find(|fit| fit.1 <= least + CHANCE).map_or(LONGEST_LENGTH_SCALE, |fit| fit.0)
}
