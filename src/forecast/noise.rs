//! Where a series is harder to predict than its models say: lately, and on the days that a covariate marks.

use super::structure::{NoiseFactors, Structure};
use crate::Result;
use crate::gp::Posterior;
use crate::numeric::{Points, vector};

/// The nats by which some rows must be likelier with a variance of their own. The latest are tried in several numbers.
const RECENT_GAIN: f64 = 5.0;
const EVENT_GAIN: f64 = 2.0;

/// The mean of some squared scores, and the nats gained by taking that for their variance, if it is above 1.
fn excess(squares: &[f64]) -> (f64, f64) {
    let ratio = if squares.is_empty() { 1.0 } else { vector::average(squares).max(1.0) };
    (ratio, 0.5 * squares.len() as f64 * (ratio - 1.0 - ratio.ln()))
}

/// Whether two earlier stretches were nearly as wild as the `squares` from the `first` on, and calm came after each, as around holidays.
fn has_passed_before(squares: &[f64], first: usize) -> bool {
    let (count, ratio) = (squares.len() - first, excess(&squares[first..]).0);
    let ratios =
        Vec::from_iter(squares[..first].rchunks_exact(count).map(|stretch| excess(stretch).0));
    let passed = ratios.windows(2).filter(|own| matches!(own, [later, earlier] if *earlier > 0.5 * (1.0 + ratio) && *later < ratio.powf(0.25)));
    passed.count() >= 2
}

impl NoiseFactors {
    /// From the held-out scores of a model of sorted rows.
    pub fn of(posterior: &Posterior, structure: &Structure) -> Result<Self> {
        let (held_out, x) = (posterior.held_out()?, posterior.data().points());
        let (marked, plain): (Vec<usize>, Vec<usize>) =
            held_out.rows().partition(|&row| structure.marks(x, row));
        let [of_marked, squares] = [&marked, &plain]
            .map(|rows| Vec::from_iter(rows.iter().map(|&row| held_out.score(row).powi(2))));
        let counts = std::iter::successors(Some(8), |count| Some(count * 3 / 2))
            .take_while(|count| 2 * count <= plain.len());
        let firsts = counts.map(|count| plain.len() - count);
        let latest = firsts
            .filter(|&first| !has_passed_before(&squares, first))
            .map(|first| (x.column(0)[plain[first]], excess(&squares[first..])))
            .max_by(|a, b| a.1.1.total_cmp(&b.1.1));
        Ok(Self {
            recent: latest
                .filter(|(_, (_, gain))| *gain > RECENT_GAIN)
                .map(|(time, (ratio, _))| (time, ratio)),
            of_events: Some(excess(&of_marked))
                .filter(|(_, gain)| *gain > EVENT_GAIN)
                .map(|(ratio, _)| ratio),
        })
    }

    pub fn at(&self, structure: &Structure, x: Points<'_>, row: usize) -> f64 {
        let recent =
            self.recent.filter(|(time, _)| x.column(0)[row] >= *time).map(|(_, factor)| factor);
        recent
            .into_iter()
            .chain(self.of_events.filter(|_| structure.marks(x, row)))
            .fold(1.0, f64::max)
    }
}
