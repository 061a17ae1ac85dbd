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
    /// training tracks had. One that is under half a step long is judged by where it begins.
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
        let logs = each_at_once(&fields[0].read(tracks)?, |track| {
            let logs = fields.iter().map(|field| field.log_likelihood(track, is_whole));
            let mut logs = logs.collect::<Result<Vec<_>>>()?;
            if let Some(Scalings { whole, beginnings }) = scalings {
                logs = if is_whole { whole } else { &beginnings[fields[0].steps_in(track)] }
                    .apply(&logs);
            }
            let weigh = |(log, field): (f64, &FlowField)| log + (field.extents.len() as f64).ln();
            Ok(Vec::from_iter(logs.into_iter().zip(fields).map(weigh)))
        })?;
        ClassPrediction::normalised(
            &self.classes,
            DMatrix::from_row_slice(logs.len(), self.classes.len(), &logs.concat()),
        )
    }
}
