//! Tracks are checked, sorted and cut into steps here.

use crate::data::{Inputs, read_points};
use crate::numeric::parallel;
use crate::{Error, Result};
use nalgebra::{DMatrix, RowDVector};

/// What a flow field learns of a track.
///
/// ```
/// use covary::flow::{Flow, Motion};
///
/// let track = [[0.0, 0.0, 0.0], [3.0, 4.0, 0.5]];
/// let eastward = |motion| Ok(Flow::new(motion).fit(&[track])?.predict(&[[1.5, 2.0, 0.5]])?[0].mean()[0]);
/// approx::assert_relative_eq!(eastward(Motion::Velocity)?, 6.0);
/// approx::assert_relative_eq!(eastward(Motion::Direction)?, 0.6);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Motion {
    /// Speed counts, and so do pauses. Steps take equal times, and the field is in units of distance
    /// over time.
    Velocity,
    /// Only the path counts. Steps cover equal distances, and the field is of unit vectors.
    Direction,
}

/// At least one point, at times that rise.
pub(super) struct Track {
    /// A row for each point, with the time last.
    points: DMatrix<f64>,
    /// The time or the distance from the start to each point.
    progress: Vec<f64>,
    pub motion: Motion,
}

/// A track cut into equal steps.
pub(super) struct Steps {
    /// Where and when each begins, and the last ends.
    pub ends: DMatrix<f64>,
    pub velocities: DMatrix<f64>,
}

/// The length of a vector, safe from overflow and underflow.
pub(super) fn length(vector: impl IntoIterator<Item = f64>) -> f64 {
    vector.into_iter().fold(0.0, f64::hypot)
}

impl Track {
    /// Reads tracks that have these `dimensions` of space, or else those of the first.
    pub fn read_all(
        tracks: &[impl Inputs],
        motion: Motion,
        mut dimensions: Option<usize>,
    ) -> Result<Vec<Self>> {
        each(tracks, |track| {
            let track = Self::new(&read_points(track, "the track")?, motion, dimensions)?;
            dimensions = Some(track.dimensions());
            Ok(track)
        })
    }

    pub fn new(given: &DMatrix<f64>, motion: Motion, dimensions: Option<usize>) -> Result<Self> {
        let advice = "give each point's coordinates and then its time, as (u, v, t)";
        let (found, expected) = (given.ncols(), dimensions.map_or(given.ncols().max(3), |d| d + 1));
        if given.is_empty() {
            return Err(Error::argument("track", "it has no points; leave it out"));
        } else if found != expected {
            return Err(Error::Mismatch { what: "columns", expected, found, advice });
        }
        let (d, mut order) = (found - 1, Vec::from_iter(0..given.nrows()));
        order.sort_by(|&a, &b| given[(a, d)].total_cmp(&given[(b, d)]));
        let average = |rows: &[usize]| {
            let first = given.row(rows[0]);
            rows.iter().fold(first.into_owned(), |sum, &row| {
                sum + (given.row(row) - first) / rows.len() as f64
            })
        };
        let rows: Vec<RowDVector<f64>> =
            order.chunk_by(|&a, &b| given[(a, d)] == given[(b, d)]).map(average).collect();
        let mut progress = vec![0.0];
        for pair in rows.windows(2) {
            progress.push(match motion {
                Motion::Velocity => pair[1][d] - rows[0][d],
                Motion::Direction => {
                    progress[progress.len() - 1] + length((0..d).map(|j| pair[1][j] - pair[0][j]))
                }
            });
        }
        let track = Self { points: DMatrix::from_rows(&rows), progress, motion };
        match track.extent().is_finite() && track.duration().is_finite() {
            true => Ok(track),
            false => Err(Error::Overflow { what: "the track's length", row: None }),
        }
    }

    pub fn dimensions(&self) -> usize {
        self.points.ncols() - 1
    }

    pub fn segments(&self) -> usize {
        self.points.nrows() - 1
    }

    /// How long it takes, or for a direction how far it goes.
    pub fn extent(&self) -> f64 {
        self.progress[self.segments()]
    }

    pub fn duration(&self) -> f64 {
        self.points[(self.segments(), self.dimensions())] - self.points[(0, self.dimensions())]
    }

    /// The time for a unit of extent, if it has any: the median along it, so that pauses do not count.
    pub fn pace(&self) -> Option<f64> {
        let times = self.points.column(self.dimensions());
        let segment = |i: usize| (times[i + 1] - times[i], self.progress[i + 1] - self.progress[i]);
        let mut segments =
            Vec::from_iter((0..self.segments()).map(segment).filter(|&(_, extent)| extent > 0.0));
        segments.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
        let mut passed = 0.0;
        let (time, extent) = segments.into_iter().find(|(_, extent)| {
            passed += extent;
            passed >= 0.5 * self.extent()
        })?;
        Some(time / extent)
    }

    /// A point with no time.
    pub fn place(&self, point: usize) -> Vec<f64> {
        self.points.row(point).iter().copied().take(self.dimensions()).collect()
    }

    /// The first place.
    pub fn start(&self) -> Vec<f64> {
        self.place(0)
    }

    /// Each point's step, of `count` equal ones, how far through that step it lies, and its place.
    /// One that lies between two steps, to within rounding, ends the first.
    pub fn places_in(&self, count: usize) -> impl Iterator<Item = (usize, f64, Vec<f64>)> {
        self.progress.iter().enumerate().map(move |(point, progress)| {
            let steps = count as f64 * (progress / self.extent());
            let step = (steps - 1e-9) as usize;
            (step, steps - step as f64, self.place(point))
        })
    }

    /// The last place and its time.
    pub fn end(&self) -> RowDVector<f64> {
        self.points.row(self.segments()).into()
    }

    /// Refuses a track that is only a beginning.
    pub fn ensure_whole(&self) -> Result<()> {
        let reason = match self.segments() {
            _ if self.extent() > 0.0 => return Ok(()),
            0 => "it has a single point, or a single time, and so no velocity; leave it out",
            _ => "it never moves, so it has no direction; leave it out, or use `Motion::Velocity`",
        };
        Err(Error::argument("track", reason))
    }

    /// The place and the time at this much progress, by linear interpolation.
    fn at(&self, progress: f64) -> RowDVector<f64> {
        let after = self.progress.partition_point(|&passed| passed <= progress);
        if after > self.segments() {
            return self.end();
        }
        let (from, to) = (self.points.row(after - 1), self.points.row(after));
        from + (to - from)
            * ((progress - self.progress[after - 1])
                / (self.progress[after] - self.progress[after - 1]))
    }

    /// Cuts it into `count` steps, which must be none if it has no extent.
    pub fn steps(&self, count: usize) -> Result<Steps> {
        self.steps_of(0.0, self.extent() / count.max(1) as f64, count)
    }

    /// `count` steps of this `size`, from this much progress.
    pub fn steps_of(&self, from: f64, size: f64, count: usize) -> Result<Steps> {
        let d = self.dimensions();
        let ends = DMatrix::from_rows(&Vec::from_iter(
            (0..=count).map(|k| self.at(from + size * k as f64)),
        ));
        let mut velocities = ends.view((1, 0), (count, d)) - ends.view((0, 0), (count, d));
        for mut chord in velocities.row_iter_mut() {
            // A step that comes back to where it began has no direction, and stays near zero.
            chord /= if self.motion == Motion::Velocity {
                size
            } else {
                length(chord.iter().copied()).max(1e-6 * size)
            };
        }
        if !velocities.sum().is_finite() {
            return Err(Error::Overflow { what: "the velocity", row: None });
        }
        Ok(Steps { ends, velocities })
    }
}

impl Steps {
    pub fn len(&self) -> usize {
        self.velocities.nrows()
    }

    /// Where a step begins.
    pub fn place(&self, step: usize) -> Vec<f64> {
        self.ends.row(step).iter().copied().take(self.velocities.ncols()).collect()
    }

    /// The middle of each step and its phase, if the steps make up this `share` of a whole track.
    pub fn inputs(&self, share: f64) -> DMatrix<f64> {
        let (count, d) = self.velocities.shape();
        DMatrix::from_fn(count, d + 1, |k, j| match j < d {
            true => self.ends[(k, j)].midpoint(self.ends[(k + 1, j)]),
            false => (share * (k as f64 + 0.5) / count as f64).min(1.0),
        })
    }
}

/// Does some `work` on each track, and names the one at which it fails.
pub(super) fn each<'a, T, R>(
    tracks: &'a [T],
    mut work: impl FnMut(&'a T) -> Result<R>,
) -> Result<Vec<R>> {
    tracks
        .iter()
        .enumerate()
        .map(|(index, track)| work(track).map_err(|error| error.within("track", index)))
        .collect()
}

/// The same on all threads, for work that predicts.
pub(super) fn each_at_once<R: Send>(
    tracks: &[Track],
    work: impl Fn(&Track) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let outcomes = parallel::map(tracks, 1e7 * tracks.len() as f64, work).into_iter().enumerate();
    outcomes.map(|(index, outcome)| outcome.map_err(|error| error.within("track", index))).collect()
}

/// The value that this `fraction` of some `sorted` values lie at or below.
pub(super) fn quantile(sorted: &[f64], fraction: f64) -> f64 {
    sorted[((fraction * sorted.len() as f64) as usize).min(sorted.len() - 1)]
}

pub(super) fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

/// Some tables with the same columns, one below another.
pub(super) fn stacked(tables: impl Iterator<Item = DMatrix<f64>>) -> DMatrix<f64> {
    let (mut values, mut columns) = (Vec::new(), 1);
    for table in tables {
        columns = table.ncols();
        values.extend(table.transpose().iter());
    }
    DMatrix::from_row_slice(values.len() / columns, columns, &values)
}

/// What the fields of all classes have in common, so that their likelihoods can be compared.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct StepLayout {
    pub motion: Motion,
    pub steps: usize,
    pub usual_extent: f64,
    /// Floors for the scatter of velocities and of starts, which few or perfect tracks would leave at 0.
    pub least_deviation: f64,
    pub least_bandwidth: f64,
}
