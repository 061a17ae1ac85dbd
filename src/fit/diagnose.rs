//! Reads standard errors, findings and warnings from the curvature at the optimum.

use super::report::Estimate;
use super::space::{Axis, Space};
use super::{Finding, Stop, Warning};
use crate::kernels::{Node, Tree};
use crate::params::{Domain, Role};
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
    let blank = |param: &crate::params::NamedParam| Estimate {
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
    for ((axis, finding), error) in space.axes.iter().zip(reading.findings).zip(errors) {
        let (estimate, value) = (&mut estimates[axis.param], values[axis.param]);
        estimate.finding = finding;
        estimate.standard_error =
            Some(error * axis.rate(value)).filter(|error| finding.is_none() && error.is_finite());
        let name = estimate.name.clone();
        warnings.extend(match finding {
            Some(Finding::AtBound) => Some(Warning::AtBound { name, bound: value }),
            Some(Finding::Undetermined) => Some(Warning::Undetermined { name }),
            _ => None,
        });
    }
    (estimates, warnings)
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
        let (space, values, curvature) = (self.space, self.values, self.curvature);
        let param = |axis: &Axis| &space.table.params()[axis.param];
        let z = |axis: &Axis| axis.coordinate(values[axis.param]).unwrap_or(0.0);
        let is_flat = |i: usize| curvature[(i, i)] < VAGUE.powi(-2);

        let is_at_bound = |axis: &Axis| {
            param(axis)
                .bounds()
                .is_some_and(|(lower, upper)| [lower, upper].contains(&values[axis.param]))
        };

        // Doubling a variance that matters to even one degree of freedom is not flat.
        self.mark(Finding::Negligible, |i, axis| {
            let can_vanish = axis.is_amplitude || param(axis).kind.domain == Domain::NonNegative;
            can_vanish
                && axis.is_logarithmic()
                && is_flat(i)
                && z(axis) < axis.centre()
                && !is_at_bound(axis)
        });
        let mut unused = vec![false; space.tree.slots];
        if !self.find_unused(space.tree, 0, &mut unused) {
            let mut is_used = vec![false; values.len()];
            space
                .table
                .owners()
                .iter()
                .enumerate()
                .for_each(|(slot, &owner)| is_used[owner] |= unused.get(slot) != Some(&true));
            self.mark(Finding::Unused, |_, axis| !is_used[axis.param]);
        }

        self.mark(Finding::AtBound, |_, axis| is_at_bound(axis));

        // A column or a decay that does not matter is a result, if some other distance does.
        let errors = self.standard_errors();
        let x_power = |axis: &Axis| param(axis).kind.x_power;
        let is_measured = |(i, axis): (usize, &Axis)| {
            x_power(axis) != 0.0 && self.findings[i].is_none() && !is_flat(i)
        };
        let measured: Vec<usize> = space
            .axes
            .iter()
            .enumerate()
            .filter(|&axis| is_measured(axis))
            .map(|(i, _)| i)
            .collect();
        let has_fixed_distance =
            space.table.params().iter().any(|param| !param.is_free() && param.kind.x_power != 0.0);
        self.mark(Finding::Unbounded, |i, axis| {
            let is_shape = axis.is_logarithmic()
                && !axis.is_amplitude
                && matches!(axis.role, Role::Scale | Role::Sharpness);
            let has_other = has_fixed_distance || measured.iter().any(|&other| other != i);
            is_shape
                && has_other
                && errors[i] > VAGUE
                && z(axis) > axis.likely.1
                && x_power(axis) >= 0.0
        });
        self.mark(Finding::Negligible, |i, axis| {
            let is_inverse_length =
                axis.is_logarithmic() && !axis.is_amplitude && x_power(axis) < 0.0;
            is_inverse_length
                && measured.iter().any(|&other| other != i)
                && errors[i] > VAGUE
                && z(axis) < axis.likely.0
        });

        let errors = self.standard_errors();
        self.mark(Finding::Undetermined, |i, axis| axis.role != Role::Mean && errors[i] > VAGUE);
        self.mark(Finding::AtBound, |_, axis| {
            [axis.bounds.0, axis.bounds.1].iter().any(|bound| (z(axis) - bound).abs() < 1e-9)
        });
        errors
    }

    /// Gives `finding` to each axis that has none yet and to which it `applies`.
    fn mark(&mut self, finding: Finding, applies: impl Fn(usize, &Axis) -> bool) {
        for (i, axis) in self.space.axes.iter().enumerate() {
            if self.findings[i].is_none() && applies(i, axis) {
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

    /// The roots of the diagonal of the inverse curvature, among the axes with no finding.
    fn standard_errors(&self) -> Vec<f64> {
        let open: Vec<usize> =
            (0..self.findings.len()).filter(|&i| self.findings[i].is_none()).collect();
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
