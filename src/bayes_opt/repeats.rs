//! What repeated evaluations show of the noise. Nothing else can: to a model, an objective that is
//! rough between the points tried looks the same as a noisy one.

use super::dimension::is_same;
use super::history::Reading;
use crate::params::significant;
use std::f64::consts::E;

/// A value is round if its last digit is at least this share of the range. A finer one would come again once in a
/// hundred times, with noise of 1% of the range.
const COARSE: f64 = 3e-4;

/// What is known of an output's noise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NoiseEvidence {
    /// Declared so, or shown by repeats that agree.
    Absent,
    /// No repeats differ, but too few agree.
    Unknown,
    /// Repeats differ. This bounds the standard deviation, and is infinite if the user fixed it.
    AtMost(f64),
}

/// The indices of the trials that succeeded, with those of each point together.
pub(super) fn by_point(trials: &[Reading]) -> Vec<Vec<usize>> {
    let mut groups = Vec::<Vec<usize>>::new();
    for (index, trial) in trials.iter().enumerate().filter(|(_, trial)| trial.value.is_some()) {
        match groups.iter_mut().find(|group| trials[group[0]].is_at(&trial.point)) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}

impl NoiseEvidence {
    pub fn from_repeats(trials: &[Reading]) -> Self {
        let groups = by_point(trials);
        let values =
            |group: &[usize]| Vec::from_iter(group.iter().filter_map(|&i| trials[i].value));
        let (mut pure_error, mut freedom, mut agreement) = (0f64, 0.0, 0.0);
        let all = || trials.iter().filter_map(|trial| trial.value);
        let range = all().fold(f64::MIN, f64::max) - all().fold(f64::MAX, f64::min);
        let coarse = 10f64.powf((COARSE * range).log10().ceil());
        for group in groups.iter().filter(|group| group.len() > 1) {
            let (first, own, count) = (&trials[group[0]], values(group), group.len() as f64);
            if !group.iter().all(|&i| trials[i].agrees_with(first)) {
                let mean = own.iter().sum::<f64>() / count;
                pure_error = own.iter().fold(pure_error, |norm, value| norm.hypot(value - mean));
                freedom += count - 1.0;
                continue;
            }
            // One repeat is enough if it was asked for, and so is no copy of a record. But a round
            // value can come again by chance, and more easily one that other points share.
            let is_shared =
                trials.iter().filter(|other| other.agrees_with(first)).count() > group.len();
            let is_round = significant(own[0], 5).parse().is_ok_and(|round| is_same(round, own[0]));
            let is_round =
                is_round && (range == 0.0 || is_same((own[0] / coarse).round() * coarse, own[0]));
            let asked = group[1..].iter().filter(|&&i| trials[i].was_asked).count() as f64;
            agreement += asked
                / match (is_shared, is_round) {
                    (true, _) => 16.0,
                    (false, true) => 4.0,
                    (false, false) => 1.0,
                };
        }
        if freedom > 0.0 {
            // An upper confidence bound, by Chernoff's P(χ²/ν < x) ≤ (e·x)^(ν/2) at 0.1.
            Self::AtMost(pure_error * (E * 10f64.powf(2.0 / freedom) / freedom).sqrt())
        } else if agreement >= 1.0 {
            Self::Absent
        } else {
            Self::Unknown
        }
    }
}
