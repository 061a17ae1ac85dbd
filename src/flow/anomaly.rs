//! Tracks that do not follow the flow.

use super::FlowField;
use super::track::{Track, each_at_once, sorted};
use crate::data::Inputs;
use crate::distribution::check_probability;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};

/// Flags tracks whose [score](FlowField::anomaly_scores) is above those of held-out normal tracks.
///
/// The test is conformal: a new track from the same source as the held-out ones is flagged with a
/// probability of at most the false alarm rate, whether or not the model is right.
///
/// ```
/// use covary::flow::{Flow, Motion};
///
/// let lane = |i: u8| Vec::from_iter((0..=10).map(f64::from).map(|t| [t, (f64::from(i) + t).sin() / 9.0, t]));
/// let field = Flow::new(Motion::Velocity).fit(&Vec::from_iter((0..10).map(lane)))?;
/// let detector = field.calibrate(&Vec::from_iter((10..30).map(lane)), 0.05)?;
///
/// let swerve: Vec<_> = lane(3).iter().map(|&[u, v, t]| [u, v + (t - 6.0).max(0.0), t]).collect();
/// let anomaly = &detector.examine(&[swerve])?[0];
/// assert!(anomaly.is_anomalous());
/// assert_eq!(anomaly.departure().unwrap()[2], 6.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct AnomalyDetector {
    pub(super) fields: Vec<FlowField>,
    /// Of the held-out tracks, in ascending order.
    pub(super) scores: Vec<f64>,
    pub(super) false_alarm_rate: f64,
}

/// The verdict on one track.
///
/// ```
/// use covary::flow::{Flow, Motion};
///
/// let going = |speed: f64| [[0.0, 0.0, 0.0], [speed, 0.0, 1.0]];
/// let field = Flow::new(Motion::Velocity).fit(&[going(1.0)])?;
/// let detector = field.calibrate(&[0.8, 0.9, 1.1].map(going), 0.25)?;
///
/// let verdicts = detector.examine(&[1.0, 3.0].map(going))?;
/// assert_eq!((verdicts[0].p_value(), verdicts[0].departure()), (1.0, None));
/// assert_eq!((verdicts[1].p_value(), verdicts[1].is_anomalous()), (0.25, true));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Anomaly {
    score: f64,
    p_value: f64,
    departure: Option<Vec<f64>>,
}

impl Anomaly {
    /// The track's [score](FlowField::anomaly_scores), under the field that suits it best.
    pub fn score(&self) -> f64 {
        self.score
    }

    /// The fraction of the held-out tracks and this one that score at least as high.
    pub fn p_value(&self) -> f64 {
        self.p_value
    }

    /// Whether the score is above the detector's threshold.
    pub fn is_anomalous(&self) -> bool {
        self.departure.is_some()
    }

    /// For an anomalous track, the point (u, v, t) where its worst stretch begins, to within a step or two.
    pub fn departure(&self) -> Option<&[f64]> {
        self.departure.as_deref()
    }
}

impl FlowField {
    /// How far each track departs from the flow, in nats: the surprise of its worst stretch, beyond
    /// what nine normal steps in ten have. An unusual start counts too. So does any point that lies
    /// far from every training track, or far from the course of its own step. A typical track scores
    /// about 0.
    ///
    /// # Errors
    /// As [`log_likelihoods`](Self::log_likelihoods).
    pub fn anomaly_scores(&self, tracks: &[impl Inputs]) -> Result<DVector<f64>> {
        Ok(each_at_once(&self.read(tracks)?, |track| {
            Ok(worst_stretch(std::slice::from_ref(self), track)?.0)
        })?
        .into())
    }

    /// A detector whose threshold comes from normal tracks that were not used for fitting.
    ///
    /// # Errors
    /// As [`log_likelihoods`](Self::log_likelihoods), if the rate is not strictly between 0 and 1, or if
    /// there are fewer than 1/rate − 1 tracks, with which nothing could be flagged.
    pub fn calibrate(
        &self,
        held_out: &[impl Inputs],
        false_alarm_rate: f64,
    ) -> Result<AnomalyDetector> {
        AnomalyDetector::calibrated(vec![self.clone()], held_out, false_alarm_rate)
    }
}

impl AnomalyDetector {
    pub(super) fn calibrated(
        fields: Vec<FlowField>,
        held_out: &[impl Inputs],
        false_alarm_rate: f64,
    ) -> Result<Self> {
        let scores =
            each_at_once(&fields[0].read(held_out)?, |track| Ok(worst_stretch(&fields, track)?.0))?;
        Self::new(fields, scores, false_alarm_rate)
    }

    pub(super) fn new(
        fields: Vec<FlowField>,
        scores: Vec<f64>,
        false_alarm_rate: f64,
    ) -> Result<Self> {
        check_probability("false alarm rate", false_alarm_rate)?;
        let detector = Self { fields, scores: sorted(scores), false_alarm_rate };
        if detector.p_value(f64::INFINITY) > false_alarm_rate {
            let (found, needed) = (detector.scores.len(), (1.0 / false_alarm_rate - 1.0).ceil());
            let reason = format!(
                "there are {found}, but a false alarm rate of {false_alarm_rate} needs {needed}; give more, or raise the rate"
            );
            return Err(Error::argument("held-out tracks", reason));
        }
        Ok(detector)
    }

    /// The highest score that is not flagged.
    pub fn threshold(&self) -> f64 {
        self.scores
            [self.scores.partition_point(|&score| self.p_value(score) > self.false_alarm_rate) - 1]
    }

    /// A verdict on each whole track.
    ///
    /// # Errors
    /// As [`FlowField::log_likelihoods`].
    pub fn examine(&self, tracks: &[impl Inputs]) -> Result<Vec<Anomaly>> {
        each_at_once(&self.fields[0].read(tracks)?, |track| {
            let (score, begins) = worst_stretch(&self.fields, track)?;
            let p_value = self.p_value(score);
            Ok(Anomaly {
                score,
                p_value,
                departure: (p_value <= self.false_alarm_rate).then_some(begins),
            })
        })
    }

    fn p_value(&self, score: f64) -> f64 {
        let places = self.scores.len() + 1;
        (places - self.scores.partition_point(|&normal| normal < score)) as f64 / places as f64
    }
}

/// The score and the first point of a track's worst stretch, on the kindest reading of it.
///
/// A detour changes a track's length, and with it the phase of every step before. So the readings
/// are those of each field, with the phases of a whole track and of several usual lengths.
fn worst_stretch(fields: &[FlowField], track: &Track) -> Result<(f64, Vec<f64>)> {
    track.ensure_whole()?;
    let (steps, mut kindest) = (track.steps(fields[0].steps())?, (f64::INFINITY, 0));
    for field in fields {
        let of_start = field.starts.surprise(&track.start(), None) - field.starts.allowance;
        let surprises =
            field.surprises(&steps, &[&[1.0], &field.shares(track.extent())[..]].concat())?;
        if surprises.iter().any(|surprise| surprise.is_nan()) {
            continue;
        }
        // A column for each reading, and a row for the start and then each step.
        let excesses = DMatrix::from_vec(steps.len(), surprises.len() / steps.len(), surprises)
            .add_scalar(-field.scatter.allowance)
            .insert_row(0, of_start);
        let sums = excesses.column_iter().map(|reading| highest_sum(reading.as_slice()).0);
        let of_flow = sums.fold(f64::INFINITY, f64::min);
        // It departs where no reading explains it.
        let (_, begins) = highest_sum(&Vec::from_iter(excesses.row_iter().map(|step| step.min())));
        let mut parts = vec![(of_flow, begins.saturating_sub(1))];
        parts.extend(field.corridor.iter().flat_map(|corridor| corridor.surprises(track, &steps)));
        let score = parts.iter().map(|part| part.0).sum();
        if score < kindest.0 {
            kindest = (score, first_departure(&parts));
        }
    }
    match kindest {
        (score, step) if score.is_finite() => {
            Ok((score, steps.ends.row(step).iter().copied().collect()))
        }
        _ => Err(Error::Overflow { what: "the anomaly score", row: None }),
    }
}

/// The earliest step at which any of a score's `parts` is beyond doubt, or else that of the highest.
/// The first part is the flow's, and the others count only if they are above 0.
fn first_departure(parts: &[(f64, usize)]) -> usize {
    const BEYOND_DOUBT: f64 = 10.0;
    let counted = || parts[..1].iter().chain(parts[1..].iter().filter(|part| part.0 > 0.0));
    let least = counted().fold(f64::NEG_INFINITY, |most, part| most.max(part.0)).min(BEYOND_DOUBT);
    counted().filter(|part| part.0 >= least).map(|part| part.1).min().unwrap_or(0)
}

/// The highest sum of consecutive `excesses`, by Page's cumulative sum, and where it begins in earnest:
/// a run of slight ones may lead up to it by chance.
fn highest_sum(excesses: &[f64]) -> (f64, usize) {
    let (mut run, mut highest) = ((0.0, 0), (f64::NEG_INFINITY, 0..1));
    for (k, &excess) in excesses.iter().enumerate() {
        run = if run.0 > 0.0 { (run.0 + excess, run.1) } else { (excess, k) };
        if run.0 > highest.0 {
            highest = (run.0, run.1..k + 1);
        }
    }
    let (sum, mut stretch) = highest;
    let (first, slight) = (stretch.start, 0.25 * sum / stretch.len() as f64);
    (sum, stretch.find(|&k| excesses[k] >= slight).unwrap_or(first))
}
