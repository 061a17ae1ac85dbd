//! Class probabilities that hold on tracks which the fields have not seen.
//!
//! Likelihoods alone are far too sure. Steps are not independent, and where routes coincide, the
//! field with the least scatter wins every step. So each length of beginning has a temperature and
//! class offsets of its own, as in Platt scaling, fitted to the training tracks by cross-validation.

use super::FlowField;
use super::track::Track;
use crate::Result;
use crate::numeric::{
    Bounds, Evaluation, GradientAndCurvature, Search, State, log_sum_exp, parallel,
};
use nalgebra::{DMatrix, DVector};

const FOLDS: usize = 5;
const MOST_STEPS: usize = 200;

/// The variance of the normal priors on each offset and on ln τ, and the mean of the last.
const PRIOR_VARIANCE: f64 = 4.0;
const USUAL_LOG_TAIL: f64 = 1.5;

/// Of the log prior, by ln β.
const PRIOR_SLOPE: f64 = 0.25;

#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct Scalings {
    pub whole: Scaling,
    /// For beginnings of no steps, of half a step, of one, and so on.
    pub beginnings: Vec<Scaling>,
}

/// Takes a class whose log likelihood is D below the highest to offset − β·τ·ln(1 + D/τ). The
/// logarithm allows for the odd track that its own field finds very unlikely.
#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct Scaling {
    /// β, at most 1.
    pub inverse_temperature: f64,
    /// τ.
    pub tail: f64,
    pub offsets: Vec<f64>,
}

/// A held-out track's class, and its log likelihood under each.
type Example = (usize, Vec<f64>);

impl Scalings {
    /// `classes` has the class of each of the `tracks`. `fit` learns a class's field from some of them.
    pub fn new(
        tracks: &[Track],
        classes: &[usize],
        fit: impl Fn(usize, &[usize]) -> Result<FlowField>,
    ) -> Result<Self> {
        let mut counts = vec![0; classes.iter().max().map_or(0, |last| last + 1)];
        let folds = Vec::from_iter(classes.iter().map(|&class| {
            counts[class] += 1;
            (counts[class] - 1) % FOLDS
        }));
        let (mut whole, mut beginnings) = (Vec::new(), Vec::new());
        for fold in (0..FOLDS).filter(|fold| folds.contains(fold)) {
            let without_fold = |class: usize| {
                // A class with one track cannot spare it.
                let is_kept =
                    |&i: &usize| classes[i] == class && (folds[i] != fold || counts[class] == 1);
                fit(class, &Vec::from_iter((0..tracks.len()).filter(is_kept)))
            };
            let fields = (0..counts.len()).map(without_fold).collect::<Result<Vec<_>>>()?;
            let held_out = Vec::from_iter((0..tracks.len()).filter(|&i| folds[i] == fold));
            let logs = parallel::map(&held_out, 1e7 * held_out.len() as f64, |&i| {
                let logs = |field: &FlowField| {
                    Ok((field.log_likelihood(&tracks[i])?, field.logs_of_beginnings(&tracks[i])?))
                };
                fields.iter().map(logs).collect::<Result<(Vec<_>, Vec<_>)>>()
            });
            for (&i, logs) in held_out.iter().zip(logs) {
                let (of_whole, of_beginnings) = logs.map_err(|error| error.within("track", i))?;
                whole.push((classes[i], of_whole));
                beginnings.resize(beginnings.len().max(of_beginnings[0].len()), Vec::new());
                for (k, examples) in beginnings.iter_mut().enumerate().take(of_beginnings[0].len())
                {
                    examples.push((classes[i], of_beginnings.iter().map(|logs| logs[k]).collect()));
                }
            }
        }
        // A length needs examples enough: half as many as an average class has.
        beginnings.retain(|examples| 2 * examples.len() >= tracks.len() / counts.len());
        let log_shares = DVector::from_fn(counts.len(), |class, _| (counts[class] as f64).ln());
        let fit = |examples: &Vec<Example>| Scaling::fit(examples, &log_shares);
        Ok(Self { whole: fit(&whole), beginnings: beginnings.iter().map(fit).collect() })
    }
}

impl Scaling {
    /// From ln β, ln τ and the offsets.
    fn at(point: &DVector<f64>) -> Self {
        let offsets = point.as_slice()[2..].into();
        Self { inverse_temperature: point[0].exp(), tail: point[1].exp(), offsets }
    }

    pub fn apply(&self, logs: &[f64]) -> Vec<f64> {
        self.losses(logs).zip(&self.offsets).map(|((loss, _), offset)| offset - loss).collect()
    }

    /// Each class's β·τ·ln(1 + D/τ), and its derivative by ln τ.
    fn losses(&self, logs: &[f64]) -> impl Iterator<Item = (f64, f64)> {
        let highest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        logs.iter().map(move |log| {
            let (ratio, size) = ((highest - log) / self.tail, self.inverse_temperature * self.tail);
            (size * ratio.ln_1p(), size * (ratio.ln_1p() - ratio / (1.0 + ratio)))
        })
    }

    /// The posterior mode, by Fisher scoring. The prior on ln β rises slowly with β, so likelihoods
    /// count in full unless the examples say otherwise.
    fn fit(examples: &[Example], log_shares: &DVector<f64>) -> Self {
        let (classes, size) = (log_shares.len(), log_shares.len() + 2);
        let point =
            |beta, tail, offset| DVector::from_fn(size, |i, _| [beta, tail, offset][i.min(2)]);
        let (start, precisions) =
            (point(-2.0, USUAL_LOG_TAIL, 0.0), point(0.0, 1.0, 1.0) / PRIOR_VARIANCE);
        let evaluate = |at: &DVector<f64>| {
            let (scaling, away) = (Self::at(at), at - &start);
            let pull = away.component_mul(&precisions);
            let (mut value, mut gradient) =
                (PRIOR_SLOPE * at[0] - 0.5 * away.dot(&pull), point(PRIOR_SLOPE, 0.0, 0.0) - pull);
            let mut curvature = DMatrix::from_diagonal(&precisions);
            for (class, logs) in examples {
                let logits = DVector::from(scaling.apply(logs)) + log_shares;
                let logits = logits.add_scalar(-log_sum_exp(logits.iter().copied()));
                // A column for each class, with its logit's derivatives.
                let mut slopes = DMatrix::identity(classes, classes).insert_rows(0, 2, 0.0);
                for (c, (loss, by_tail)) in scaling.losses(logs).enumerate() {
                    (slopes[(0, c)], slopes[(1, c)]) = (-loss, -by_tail);
                }
                let probabilities = logits.map(f64::exp);
                let expected = &slopes * &probabilities;
                value += logits[*class];
                gradient += slopes.column(*class) - &expected;
                for (slope, &probability) in slopes.column_iter().zip(&probabilities) {
                    let centred = slope - &expected;
                    curvature.ger(probability, &centred, &centred, 1.0);
                }
            }
            let slopes = Some(GradientAndCurvature { gradient, curvature, resolution: 0.0 });
            Evaluation { value, shift: DVector::zeros(size), slopes, warm: Vec::new() }
        };
        let bounds = Bounds { lower: point(-40.0, 0.0, -40.0), upper: point(0.0, 40.0, 40.0) };
        let Some(mut search) = Search::new(start.clone(), evaluate(&start), bounds) else {
            return Self::at(&start);
        };
        while search.state() == State::Climbing && search.steps() < MOST_STEPS {
            search.advance(Some(evaluate(&search.trial())));
        }
        Self::at(search.point())
    }
}
