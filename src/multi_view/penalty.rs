//! The least-squares likelihood less γ₁‖α‖₁ + γ₂‖α‖₂, as a model for `fit`.
//!
//! α is the prior variance that each view contributes, so no other parameter can take up its scale.

use super::assembly::Assembly;
use crate::Result;
use crate::classification::LeastSquaresModel;
use crate::fit::{Finding, Found, Hints, Model, Request};
use crate::numeric::Evaluation;
use crate::params::NamedParam;
use crate::solver::Effort;

pub(super) struct Penalised<'a> {
    pub likelihood: LeastSquaresModel<'a>,
    pub assembly: &'a Assembly,
    pub penalties: [f64; 2],
}

impl Penalised<'_> {
    /// The search is in logarithms, and only nears zero. This switches off each view that it is no
    /// worse to be without.
    ///
    /// A useless view with a tiny length scale is white noise, and can take all the noise's share. So a
    /// view also goes if noise does as well in its place, by the Bayesian information criterion.
    pub fn prune(&self, Found { values, report }: &mut Found) -> Result<()> {
        let table = &self.assembly.table;
        let objective = |values: &[f64]| {
            let evaluation = self.evaluate(&Request::value_at(&table.spread(values)))?;
            Ok(evaluation.map_or(f64::NEG_INFINITY, |evaluation| evaluation.value))
        };
        let can_vanish = |named: &NamedParam| {
            named.kind.y_power > 0.0 && named.kind.domain.contains(0.0) && named.param.is_plain()
        };
        let weights =
            self.assembly.weights(&table.spread(values), &self.likelihood.examples.data.x);
        let mut best: f64 = objective(values)?;
        for ((_, slots), &weight) in self.assembly.terms.iter().zip(&weights) {
            let own = || {
                slots
                    .clone()
                    .map(|slot| table.owners()[slot])
                    .filter(|&param| table.params()[param].param.is_plain())
            };
            let mut without = values.clone();
            own()
                .filter(|&param| can_vanish(&table.params()[param]))
                .for_each(|param| without[param] = 0.0);
            if without == *values {
                continue;
            }
            let mut as_noise = without.clone();
            table.raise(&mut as_noise, table.owners().len() - 1, weight);
            let price =
                0.5 * own().count() as f64 * (self.likelihood.examples.data.len() as f64).ln();
            (best, *values) = match [objective(&without)?, objective(&as_noise)?] {
                [value, _] if value > best - 1e-4 => (value, without),
                [_, value] if value > best - price => {
                    // What was found about the noise held only while this view stood in for it.
                    report.set_finding(table.owners()[table.owners().len() - 1], None);
                    (value, as_noise)
                }
                _ => continue,
            };
            for param in own() {
                report.set_finding(
                    param,
                    Some(if values[param] == 0.0 { Finding::Negligible } else { Finding::Unused }),
                );
            }
        }
        Ok(())
    }
}

impl Model for Penalised<'_> {
    fn hints(&self) -> Hints<'_> {
        self.likelihood.hints()
    }

    fn effort(&self) -> Effort {
        self.likelihood.effort()
    }

    fn subset(&self, rows: &[usize]) -> Self {
        let share = rows.len() as f64 / self.likelihood.examples.data.len() as f64;
        Self {
            likelihood: self.likelihood.subset(rows),
            penalties: self.penalties.map(|penalty| share * penalty),
            ..*self
        }
    }

    fn fold_jitter_into_noise(&self, values: &mut [f64]) {
        self.likelihood.fold_jitter_into_noise(values);
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        if self.penalties == [0.0; 2] {
            return self.likelihood.evaluate(request);
        }
        let (x, [l1, l2]) = (&self.likelihood.examples.data.x, self.penalties);
        let weights = self.assembly.weights(request.slots, x);
        let penalty = l1 * weights.sum() + l2 * weights.norm();
        let evaluation = self
            .likelihood
            .evaluate(&Request { worth_above: request.worth_above + penalty, ..*request })?;
        let Some(mut evaluation) = evaluation.filter(|_| penalty.is_finite()) else {
            return Ok(None);
        };
        evaluation.value -= penalty;
        if let Some(slopes) = &mut evaluation.slopes {
            let mut by_slot = vec![0.0; request.slots.len()];
            for ((gram, (_, own)), weight) in
                self.assembly.grams(request.slots, x).zip(&self.assembly.terms).zip(&weights)
            {
                let by_weight = l1 + l2 * weight / weights.norm().max(f64::MIN_POSITIVE);
                gram.add_diagonal_gradient(
                    |_| by_weight / x.nrows() as f64,
                    &mut by_slot[own.clone()],
                );
            }
            // In the logarithm of a weight, the L1 penalty's curvature equals its slope.
            let gradient = request.project(&by_slot);
            slopes.curvature.set_diagonal(&(slopes.curvature.diagonal() + gradient.abs()));
            slopes.gradient -= gradient;
        }
        Ok(Some(evaluation))
    }
}
