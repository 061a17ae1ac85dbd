//! A rough view of the latent function, from which the search takes its units and its starts.

use super::GeneralizedGp;
use super::training::Training;
use crate::fit::TargetScale;
use crate::likelihood::{Conditional, Scatter};
use crate::numeric::vector::quantiles;
use crate::numeric::{LeastSquares, quadrature};
use nalgebra::{DMatrix, DVector};

impl Training {
    /// A number for each row, less any mean but a constant, with its scale and [what a row is worth](crate::fit::Hints::row_worth).
    pub fn signal(&self, model: &GeneralizedGp) -> (DVector<f64>, TargetScale, f64) {
        let mut worth = 1.0;
        let (n, theta, link) =
            (self.data.len(), model.values().theta, model.family.description.link);
        let each =
            |value: &dyn Fn(usize) -> f64| DVector::from_fn(n, |i, _| value(i) - self.offsets[i]);
        let (mut signal, least_spread) = match model.scatter() {
            Scatter::Own(likelihood) => {
                let (level, information) = self.pooled(likelihood, theta);
                worth = (2.0 * information).clamp(1e-9, 1.0);
                let is_empty = |i: usize| {
                    model.family.description.support.is_discrete() && self.data[i].known == 0.0
                };
                let own = each(&|i| {
                    if is_empty(i) {
                        level + self.offsets[i]
                    } else {
                        likelihood.bend(theta, self.data[i]).at
                    }
                });
                (
                    own.add_scalar(level - own.mean()),
                    if model.family.description.support.is_discrete() {
                        information.sqrt().recip().min(1.0)
                    } else {
                        0.0
                    },
                )
            }
            Scatter::Gaussian => {
                (tamed(&self.x, each(&|i| link.latent(theta, self.data[i].y, 0.0)[0])), 0.0)
            }
            Scatter::ScaleMixture(_) => {
                (tamed(&self.x, each(&|i| self.data[i].y + self.origin)), 0.0)
            }
            Scatter::Varying => (each(&|i| self.data[i].y + self.origin), 0.0),
        };
        if let Some(Ok(trend)) =
            self.design.as_ref().map(|design| LeastSquares::new(design.values.clone()))
        {
            trend.take_from(&mut signal);
        }
        let least_spread = least_spread + self.spread_within();
        let known = Vec::from_iter(
            self.data
                .iter()
                .map(|datum| datum.known)
                .filter(|_| model.family.description.accepts == crate::data::Known::Noise),
        );
        let scale = TargetScale::new(signal.as_slice(), &known, model.table.fixed_mean());
        if least_spread > 0.0 && (scale.is_constant || scale.spread < least_spread) {
            let ends = [scale.average - least_spread, scale.average + least_spread];
            return (signal, TargetScale::new(&ends, &[], model.table.fixed_mean()), worth);
        }
        (signal, scale, worth)
    }

    /// The constant that fits all the rows best, and a row's average information there. The logarithms of rare counts show
    /// neither their level nor their spread.
    fn pooled(&self, likelihood: &dyn Conditional, theta: &[f64]) -> (f64, f64) {
        let rows = || self.data.iter().zip(&self.offsets);
        let at = |level: f64| {
            rows()
                .map(move |(&datum, offset)| likelihood.log_density(theta, datum, level + offset).0)
        };
        let guess = quantiles(
            &Vec::from_iter(
                rows().map(|(&datum, offset)| likelihood.bend(theta, datum).at - offset),
            ),
            [0.5],
        )[0];
        let level =
            quadrature::root(|level| -at(level).map(|at| at.slope).sum::<f64>(), guess, 1.0);
        let level = if level.is_finite() { level } else { guess };
        let information =
            at(level).map(|at| at.curvature.abs()).sum::<f64>() / self.data.len() as f64;
        (level, information)
    }
}

/// The rows beyond the bulk that are looked at, and the rows among which their neighbours are sought.
const PROBED: usize = 200;
const NEIGHBOURHOOD: usize = 20_000;

/// With what lies far from the bulk drawn in to it, but for peaks: those that a row's four nearest neighbours bear out.
fn tamed(x: &DMatrix<f64>, signal: DVector<f64>) -> DVector<f64> {
    let (n, [lower, upper]) = (signal.len(), quantiles(signal.as_slice(), [0.25, 0.75]));
    if lower == upper || n < 5 {
        return signal;
    }
    let (mut least, mut most) = (lower - 3.0 * (upper - lower), upper + 3.0 * (upper - lower));
    let far = Vec::from_iter((0..n).filter(|&row| !(least..=most).contains(&signal[row])));
    let spans = Vec::from_iter(
        x.column_iter().map(|column| (column.max() - column.min()).max(f64::MIN_POSITIVE)),
    );
    for &row in far.iter().step_by(far.len().div_ceil(PROBED).max(1)) {
        let distance = |other: usize| {
            spans
                .iter()
                .enumerate()
                .map(|(j, span)| ((x[(row, j)] - x[(other, j)]) / span).powi(2))
                .sum::<f64>()
        };
        let mut others = Vec::from_iter(
            (0..n).step_by(n.div_ceil(NEIGHBOURHOOD)).map(|other| (distance(other), signal[other])),
        );
        others.select_nth_unstable_by(4, |a, b| a.0.total_cmp(&b.0));
        let near = Vec::from_iter(others[..5].iter().map(|other| other.1));
        let [low, high] = quantiles(&near, [0.25, 0.75]);
        (least, most) = (least.min(high), most.max(low));
    }
    signal.map(|value| value.max(least).min(most))
}
