//! Reads standard errors, findings and warnings from the curvature at the optimum.

use super::report::Estimate;
use super::space::{Axis, Space};
use super::{Finding, Stop, Warning};
use crate::kernels::{Node, Tree};
use crate::params::{Domain, NamedParam, Role};
use nalgebra::DMatrix;

/// A standard error above this, in a logarithm, leaves a value unknown to a factor of 20.
const VAGUE: f64 = 3.0;

/// An estimate for each parameter, and the warnings that any model can have.
pub(super) fn diagnose(
    space: &Space<'_>,
    values: &[f64],
    curvature: Option<&DMatrix<f64>>,
    stop: Stop,
) -> (Vec<Estimate>, Vec<Warning>) {
    let params = space.table.params();
    let blank = |param: &NamedParam| Estimate {
        name: param.name().into(),
        standard_error: None,
        finding: None,
    };
    let mut estimates: Vec<Estimate> = params.iter().map(blank).collect();
    space.held.iter().for_each(|&(index, _)| estimates[index].finding = Some(Finding::Held));
    if space.targets.is_constant {
        return (estimates, vec![Warning::ConstantTargets]);
    }

    let constant_column = |&(index, column): &(usize, Option<usize>)| {
        Some(Warning::ConstantColumn { column: column?, name: params[index].name().into() })
    };
    let mut warnings: Vec<Warning> = space.held.iter().filter_map(constant_column).collect();
    warnings.extend(match stop {
        Stop::Converged => None,
        Stop::EvaluationLimit | Stop::TimeLimit => Some(Warning::BudgetSpent),
        Stop::Stalled | Stop::Cancelled => Some(Warning::NotConverged),
    });
    // Away from an optimum the curvature says nothing about what the data determines.
    let Some(curvature) = curvature.filter(|_| matches!(stop, Stop::Converged | Stop::Stalled))
    else {
        return (estimates, warnings);
    };

    let mut reading = Reading { space, values, curvature, findings: vec![None; space.axes.len()] };
    let errors = reading.classify();
    warnings.extend(space.axes.iter().filter_map(|axis| unequal_columns(space, axis, values)));
    // Where some distance is known, the function is. A spare term or shape is then a finding, and no doubt.
    let is_anchored = reading.knows_a_distance();
    for ((axis, finding), error) in space.axes.iter().zip(reading.findings).zip(errors) {
        let (estimate, value) = (&mut estimates[axis.param], values[axis.param]);
        estimate.finding = finding;
        estimate.standard_error =
            Some(error * axis.rate(value)).filter(|error| finding.is_none() && error.is_finite());
        if axis.role == Role::Mixing && finding != Some(Finding::AtBound) {
            (estimate.finding, estimate.standard_error) =
                (finding.filter(|_| finding == Some(Finding::Negligible)), None);
            continue;
        }
        let name = estimate.name.clone();
        warnings.extend(match finding {
            Some(Finding::AtBound) => Some(Warning::AtBound { name, bound: value }),
            Some(Finding::Undetermined) if !is_anchored => Some(Warning::Undetermined { name }),
            _ => None,
        });
    }
    (estimates, warnings)
}

/// Warns of a length scale that is far beyond the span of a quarter of its columns, when those are under a
/// tenth of the widest.
fn unequal_columns(space: &Space<'_>, axis: &Axis, values: &[f64]) -> Option<Warning> {
    let param = space.param(axis);
    let is_length = axis.fine.is_some()
        && axis.role == Role::Scale
        && param.kind.x_power == 1.0
        && param.kind.sphere.is_none();
    let mut spans = Vec::from_iter(
        space.varying_columns(axis).into_iter().map(|column| space.extents[column].span),
    );
    spans.sort_by(f64::total_cmp);
    let narrow = *spans.get(spans.len().checked_sub(1)? / 4)?;
    (is_length && 10.0 * narrow < spans[spans.len() - 1] && 3.0 * narrow < values[axis.param])
        .then(|| Warning::UnequalColumns { name: param.name().into() })
}

struct Reading<'a> {
    space: &'a Space<'a>,
    values: &'a [f64],
    curvature: &'a DMatrix<f64>,
    /// One for each axis.
    findings: Vec<Option<Finding>>,
}

impl Reading<'_> {
    /// Fills in the findings, and returns each axis's standard error given the values that have one.
    fn classify(&mut self) -> Vec<f64> {
        let (space, values) = (self.space, self.values);
        let is_at_bound = |axis: &Axis| {
            space
                .param(axis)
                .bounds()
                .is_some_and(|(lower, upper)| [lower, upper].contains(&values[axis.param]))
        };
        // A variance that matters to even one degree of freedom is not flat.
        self.mark(Finding::Negligible, |reading, i, axis| {
            let can_vanish =
                axis.is_amplitude || space.param(axis).kind.domain == Domain::NonNegative;
            let is_small = axis.is_logarithmic() && reading.coordinate(axis) < axis.centre();
            can_vanish && is_small && reading.is_flat(i) && !is_at_bound(axis)
        });
        self.mark_unused();
        self.mark(Finding::AtBound, |_, _, axis| is_at_bound(axis));
        self.mark_limits();

        // Near a limiting form, such as a straight line or a pure sine, a variance trades against a
        // shape and neither is known alone, yet the function is. So each is judged given the other.
        let by_kind = [false, true].map(|amplitudes| {
            self.standard_errors(|axis| {
                (axis.is_amplitude || axis.role == Role::Noise) == amplitudes
            })
        });
        let errors = self.standard_errors(|_| true);
        self.mark(Finding::Undetermined, |_, i, axis| {
            axis.role != Role::Mean && by_kind[0][i].min(by_kind[1][i]) > VAGUE
        });
        self.mark(Finding::AtBound, |reading, _, axis| {
            [axis.bounds.0, axis.bounds.1]
                .iter()
                .any(|bound| (reading.coordinate(axis) - bound).abs() < 1e-9)
        });
        errors
    }

    /// Whether the data has measured some length or period of the function. One of its noise does not count.
    fn knows_a_distance(&self) -> bool {
        let of_kernel = &self.space.table.owners()[..self.space.tree.slots];
        self.space.axes.iter().enumerate().any(|(i, axis)| {
            self.space.param(axis).kind.x_power != 0.0
                && of_kernel.contains(&axis.param)
                && self.findings[i].is_none()
                && !self.is_flat(i)
        })
    }

    fn coordinate(&self, axis: &Axis) -> f64 {
        axis.coordinate(self.values[axis.param]).unwrap_or(0.0)
    }

    fn is_flat(&self, i: usize) -> bool {
        self.curvature[(i, i)] < VAGUE.powi(-2)
    }

    /// Marks what belongs only to negligible terms. If that is the whole kernel it is a doubt, and
    /// any curvature that is left, as of a period that fits the noise, means nothing.
    fn mark_unused(&mut self) {
        let mut unused = vec![false; self.space.table.owners().len()];
        let is_all = self.find_unused(self.space.tree, 0, &mut unused);
        let mut is_used = vec![false; self.values.len()];
        for (&owner, unused) in self.space.table.owners().iter().zip(unused) {
            is_used[owner] |= !unused;
        }
        let finding = if is_all { Finding::Undetermined } else { Finding::Unused };
        self.mark(finding, |_, _, axis| !is_used[axis.param]);
    }

    /// Marks the shapes that have run off to where they stop mattering. A column or a decay that
    /// does not matter is a result, provided that some other distance does.
    fn mark_limits(&mut self) {
        let (space, errors) = (self.space, self.standard_errors(|axis| !axis.is_amplitude));
        let x_power = |axis: &Axis| space.param(axis).kind.x_power;
        let is_fixed_distance = |param: &NamedParam| !param.is_free() && param.kind.x_power != 0.0;
        if !(self.knows_a_distance() || space.table.params().iter().any(is_fixed_distance)) {
            return;
        }
        let is_loose = |i: usize, axis: &Axis| {
            let is_shape = !axis.is_amplitude && matches!(axis.role, Role::Scale | Role::Sharpness);
            is_shape && axis.is_logarithmic() && errors[i] > VAGUE
        };
        self.mark(Finding::Unbounded, |reading, i, axis| {
            is_loose(i, axis) && x_power(axis) >= 0.0 && reading.coordinate(axis) > axis.likely.1
        });
        self.mark(Finding::Negligible, |reading, i, axis| {
            is_loose(i, axis) && x_power(axis) < 0.0 && reading.coordinate(axis) < axis.likely.0
        });
    }

    /// Gives `finding` to each axis that has none yet and to which it `applies`.
    fn mark(&mut self, finding: Finding, applies: impl Fn(&Self, usize, &Axis) -> bool) {
        for (i, axis) in self.space.axes.iter().enumerate() {
            if self.findings[i].is_none() && applies(self, i, axis) {
                self.findings[i] = Some(finding);
            }
        }
    }

    /// Marks the slots of the terms that are negligible, and says whether `tree` is one.
    fn find_unused(&self, tree: &Tree, first: usize, unused: &mut [bool]) -> bool {
        let table = self.space.table;
        let parts: Vec<bool> = match tree.node {
            Node::Leaf(_) => {
                let amplitudes = (first..first + tree.slots)
                    .filter(|&slot| table.in_slot(slot).kind.y_power != 0.0);
                let finding =
                    |slot: usize| self.findings[self.space.axis_of(table.owners()[slot])?];
                amplitudes.map(|slot| finding(slot) == Some(Finding::Negligible)).collect()
            }
            _ => tree
                .placed_children(first)
                .map(|(first, child)| self.find_unused(child, first, unused))
                .collect(),
        };
        let is_negligible = parts.contains(&true)
            && (matches!(tree.node, Node::Product(_)) || !parts.contains(&false));
        if is_negligible {
            unused[first..][..tree.slots].fill(true);
        }
        is_negligible
    }

    /// The roots of the diagonal of the inverse curvature, among the `chosen` axes that have no
    /// finding. The others get infinity.
    fn standard_errors(&self, chosen: impl Fn(&Axis) -> bool) -> Vec<f64> {
        let open: Vec<usize> = (0..self.findings.len())
            .filter(|&i| self.findings[i].is_none() && chosen(&self.space.axes[i]))
            .collect();
        let mut curvature = self.curvature.select_rows(&open).select_columns(&open);
        // A faint prior, so that a direction with no curvature spoils only the axes along it.
        for (k, &i) in open.iter().enumerate() {
            let faint =
                if self.space.axes[i].role == Role::Mean { f64::MIN_POSITIVE } else { 1e-2 };
            curvature[(k, k)] += faint + 1e-12 * curvature[(k, k)];
        }
        let mut errors = vec![f64::INFINITY; self.findings.len()];
        if let Some(covariance) = curvature.cholesky().map(|factor| factor.inverse()) {
            open.iter().enumerate().for_each(|(k, &i)| errors[i] = covariance[(k, k)].sqrt());
        }
        errors
    }
}
