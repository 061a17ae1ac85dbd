//! A field for each class.

use super::scaling::Scalings;
use super::track::each_at_once;
use super::{AnomalyDetector, FlowField};
use crate::Result;
use crate::classification::ClassPrediction;
use crate::data::{Inputs, Label};
use nalgebra::DMatrix;

/// Classifies tracks by their likelihood under each class's field, times that class's share of the
/// training tracks. It comes from [`Flow::fit_classes`](super::Flow::fit_classes).
///
/// Its probabilities are calibrated on the training tracks, a fifth of them held out at a time.
///
/// ```
/// use covary::flow::{Flow, Motion};
///
/// let turn = |bend: f64| Vec::from_iter((0..=8).map(f64::from).map(|t| [t, bend * t * t, t]));
/// let tracks = [0.08, 0.1, 0.12, -0.08, -0.1, -0.12].map(turn);
/// let labels = ["left", "left", "left", "right", "right", "right"];
/// let classifier = Flow::new(Motion::Direction).fit_classes(&tracks, &labels)?;
///
/// assert_eq!(classifier.predict(&[turn(0.11)])?.labels(), ["left"]);
/// assert_eq!(classifier.predict_unfinished(&[&turn(-0.09)[..4]])?.labels(), ["right"]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FlowClassifier<L> {
    pub(super) classes: Vec<L>,
    pub(super) fields: Vec<FlowField>,
    /// Files of format 1 have none.
    pub(super) scalings: Option<Scalings>,
}

impl<L: Label> FlowClassifier<L> {
    /// The labels, in ascending order.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// The field of each of the [`classes`](Self::classes).
    pub fn fields(&self) -> &[FlowField] {
        &self.fields
    }

    /// The probability of each class for each whole track.
    ///
    /// # Errors
    /// As [`FlowField::log_likelihoods`].
    pub fn predict(&self, tracks: &[impl Inputs]) -> Result<ClassPrediction<L>> {
        self.weigh(tracks, true)
    }

    /// The same for tracks that have not ended. Each class allows for any of the lengths that its
    /// training tracks had. A track is read up to its last full half step, so one that is shorter is
    /// judged by where it begins.
    ///
    /// # Errors
    /// If a track is invalid, or has other columns than the training tracks. The error names it.
    pub fn predict_unfinished(&self, tracks: &[impl Inputs]) -> Result<ClassPrediction<L>> {
        self.weigh(tracks, false)
    }

    /// A detector of tracks that suit no class, in the manner of [`FlowField::calibrate`].
    ///
    /// # Errors
    /// As [`FlowField::calibrate`].
    pub fn calibrate(
        &self,
        held_out: &[impl Inputs],
        false_alarm_rate: f64,
    ) -> Result<AnomalyDetector> {
        AnomalyDetector::calibrated(self.fields.clone(), held_out, false_alarm_rate)
    }

    fn weigh(&self, tracks: &[impl Inputs], is_whole: bool) -> Result<ClassPrediction<L>> {
        let Self { fields, scalings, .. } = self;
        let counts = Vec::from_iter(fields.iter().map(|field| field.extents.len() as f64));
        let logs = each_at_once(&fields[0].read(tracks)?, |track| {
            let logs = if is_whole {
                let logs = fields.iter().map(|field| field.log_likelihood(track));
                let logs = logs.collect::<Result<Vec<_>>>()?;
                scalings.as_ref().map(|scalings| scalings.whole.apply(&logs)).unwrap_or(logs)
            } else {
                let logs = fields.iter().map(|field| field.logs_of_beginnings(track));
                let logs = logs.collect::<Result<Vec<_>>>()?;
                let at = |length: usize| Vec::from_iter(logs.iter().map(|own| own[length]));
                let known = scalings.iter().flat_map(|scalings| &scalings.beginnings);
                match known.take(logs[0].len()).enumerate().last() {
                    Some((length, scaling)) => scaling.apply(&at(length)),
                    None => at(logs[0].len() - 1),
                }
            };
            Ok(Vec::from_iter(logs.into_iter().zip(&counts).map(|(log, count)| log + count.ln())))
        })?;
        ClassPrediction::normalised(
            &self.classes,
            &counts,
            DMatrix::from_row_slice(logs.len(), self.classes.len(), &logs.concat()),
        )
    }
}
