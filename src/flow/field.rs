//! A field that was learned from tracks.

use super::Motion;
use super::corridor::Corridor;
use super::scatter::{Scatter, Starts};
use super::track::{StepLayout, Track};
use crate::data::{Inputs, QUERY};
use crate::multi_output::MultiPosterior;
use crate::{Error, Prediction, Result};

use std::fmt;

/// The flow at every place and phase, from [`Flow::fit`](super::Flow::fit).
///
/// ```
/// use covary::flow::{Flow, Motion};
///
/// let lane = |v: f64| Vec::from_iter((0..=6).map(f64::from).map(|t| [10.0 * t, v + 0.1 * t * t, t]));
/// let field = Flow::new(Motion::Velocity).fit(&[lane(0.0), lane(1.0), lane(2.0), lane(4.0)])?;
///
/// let backwards: Vec<_> = lane(3.0).iter().map(|&[u, v, t]| [u, v, -t]).collect();
/// let likelihoods = field.log_likelihoods(&[lane(3.0), backwards])?;
/// assert!(likelihoods[0] > likelihoods[1]);
///
/// let path = field.predict_path(&lane(3.0)[..3])?;
/// let end = path.row(path.nrows() - 1);
/// assert!((end[0] - 60.0).abs() < 0.1 && (end[1] - 6.6).abs() < 0.1);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FlowField {
    pub(super) layout: StepLayout,
    /// Its rows are the training tracks' steps, track after track.
    pub(super) components: MultiPosterior,
    pub(super) scatter: Scatter,
    pub(super) starts: Starts,
    /// Files of format 1 have none, and a detector's held-out scores are then without it.
    pub(super) corridor: Option<Corridor>,
    /// Of the training tracks, in ascending order.
    pub(super) extents: Vec<f64>,
    /// The usual time for a unit of extent.
    pub(super) pace: f64,
}

impl FlowField {
    /// With no corridor.
    pub(super) fn new(
        layout: StepLayout,
        components: MultiPosterior,
        starts: Vec<Vec<f64>>,
        extents: Vec<f64>,
        pace: f64,
    ) -> Result<Self> {
        let scatter = Scatter::new(&layout, &components)?;
        let starts = Starts::new(starts, layout.least_bandwidth);
        match (scatter.allowance + starts.allowance + pace).is_finite() {
            true => Ok(Self { layout, components, scatter, starts, corridor: None, extents, pace }),
            false => Err(Error::Overflow { what: "the likelihood of the tracks", row: None }),
        }
    }

    /// Whether it is a field of velocities or of directions.
    pub fn motion(&self) -> Motion {
        self.layout.motion
    }

    /// The number of steps into which it cuts a whole track.
    pub fn steps(&self) -> usize {
        self.layout.steps
    }

    /// The GP of each component, with the fitted parameters and the fit's report.
    pub fn components(&self) -> &MultiPosterior {
        &self.components
    }

    /// Each component of the mean flow at some points (u, v, phase). The variance is the field's
    /// confidence: it is low where tracks have passed at that phase.
    ///
    /// # Errors
    /// As [`MultiPosterior::predict`], and if a phase is not from 0 to 1.
    pub fn predict(&self, points: &(impl Inputs + ?Sized)) -> Result<Vec<Prediction>> {
        let points = crate::data::read_points(points, QUERY)?;
        let prediction = self.components.predict(&points)?;
        match (0..points.nrows())
            .find(|&row| !(0.0..=1.0).contains(&points[(row, self.dimensions())]))
        {
            None => Ok(prediction),
            Some(row) => Err(Error::argument(
                "phase",
                format!(
                    "row {row} has {}, but the last column is how far along a track the point lies, from 0 to 1",
                    points[(row, self.dimensions())]
                ),
            )),
        }
    }

    pub(super) fn dimensions(&self) -> usize {
        self.components.model().outputs()
    }

    pub(super) fn read(&self, tracks: &[impl Inputs]) -> Result<Vec<Track>> {
        Track::read_all(tracks, self.layout.motion, Some(self.dimensions()))
    }
}

/// The numbers of tracks and steps, and the components' parameters.
impl fmt::Display for FlowField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of = if self.motion() == Motion::Velocity { "velocities" } else { "directions" };
        writeln!(
            f,
            "Flow field of {of}\ntracks: {}\nsteps in each: {}",
            self.extents.len(),
            self.steps()
        )?;
        self.components.fmt(f)
    }
}
