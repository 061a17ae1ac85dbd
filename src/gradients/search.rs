//! Values and gradients, as a model for `fit`.

use super::GradientGp;
use super::stack::Stack;
use crate::Result;
use crate::fit::{Hints, Model, Request, TargetScale};
use crate::inference::GaussianLikelihood;
use crate::kernels::BoxedKernel;
use crate::numeric::{Evaluation, Points, vector};
use crate::params::{Param, Tabulated};
use crate::solver::{Covariance, Effort, Gram, Plan};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;

pub(super) struct GradientSearch {
    /// With those values fixed that the likelihood solves for, or that no row speaks of.
    pub model: GradientGp,
    has_level: bool,
    kernel: BoxedKernel,
    /// Its targets are less any mean but a constant.
    stack: Stack,
    directed: DMatrix<f64>,
    basis: Option<DMatrix<f64>>,
    scale: TargetScale,
    plan: Plan,
    most_at_once: usize,
}

impl GradientSearch {
    pub fn new(model: &GradientGp, stack: &Stack) -> Result<Self> {
        let (n, gp) = (stack.rows.len(), &model.gp);
        let plan = Plan::unstructured(n, gp.memory_limit);
        let more = 9.0 * stack.rows.size() + 2.0 * gp.mean.working_size(&stack.rows)?;
        let most_at_once = plan.check_search_memory(1.0, model.table.owners().len(), more)?;
        let (mut stack, mut basis, steps) = (stack.clone(), None, vec![1.0; n]);
        if gp.mean.constant().is_none() {
            let centred = stack.centred(model, &steps)?;
            (stack.rows.y, basis) = (centred.targets, centred.design.map(|design| design.values));
        }
        let (scale, mut searched) = (scale_of(&stack, model.table.fixed_mean()), model.clone());
        let unspoken = [None].into_iter().chain((0..model.columns).map(Some));
        let unspoken = Vec::from_iter(
            unspoken.filter(|&by| stack.range(by).is_empty()).map(|by| model.noise_slot(by)),
        );
        for (slot, param) in searched.slots_mut().enumerate() {
            if unspoken.contains(&slot) && param.shared.is_none() {
                *param = Param::fixed(param.value);
            }
        }
        let has_level = gp.level().is_some();
        if has_level {
            searched.gp.mean = Param::fixed(scale.average).into();
        }
        let (kernel, directed) = (gp.kernel().with_slopes(model.columns), stack.directed(&steps));
        let model = searched.tabulated();
        Ok(Self { model, has_level, kernel, stack, directed, basis, scale, plan, most_at_once })
    }

    fn gram<'a>(&'a self, slots: &'a [f64]) -> Gram<'a> {
        Gram { kernel: self.kernel.term(slots), points: Points::of(&self.directed) }
    }

    /// Some numbers in the rows of one kind, and 0 in the others.
    fn only(&self, by: Option<usize>, numbers: &[f64]) -> Vec<f64> {
        self.stack
            .by
            .iter()
            .zip(numbers)
            .map(|(&own, number)| f64::from(own == by) * number)
            .collect()
    }

    /// The likelihood, and how far a constant mean was moved to its best value.
    fn solve<'a>(
        &self,
        gram: &'a Gram<'a>,
        slots: &[f64],
    ) -> Result<Option<(GaussianLikelihood<'a>, f64)>> {
        let mut is_value = self.only(None, &vec![1.0; self.stack.rows.len()]);
        let mut centred = Vec::from(self.stack.rows.y.as_slice());
        vector::add_scaled(
            &mut centred,
            -self.model.gp.values_from(&slots[..self.model.noise_slot(Some(0))]).mean,
            &is_value,
        );
        let (noise, fraction) =
            (|row| self.stack.noise(&self.model, slots, row), self.plan.search_jitter());
        let likelihood = GaussianLikelihood::new(
            &self.plan,
            gram,
            fraction,
            noise,
            centred,
            self.basis.as_ref(),
        )?;
        Ok(likelihood.map(|mut likelihood| {
            let mut shift = 0.0;
            if self.has_level && is_value.contains(&1.0) {
                likelihood.solved.factor.whiten(&mut is_value);
                shift = likelihood.remove_multiples(&is_value, |_| true)[0];
            }
            (likelihood, shift)
        }))
    }
}

/// That of the values. Where they are too few to show it, it is what the derivatives imply over the points' span.
fn scale_of(stack: &Stack, fixed_mean: Option<f64>) -> TargetScale {
    let (values, x) = (stack.part(None), &stack.rows.x);
    let own = (values.len() > 0)
        .then(|| TargetScale::new(values.y.as_slice(), &values.known_noise, fixed_mean));
    let spans = Vec::from_iter(
        x.column_iter().map(|own| Some(own.max() - own.min()).filter(|&span| span > 0.0)),
    );
    let rise = |row: usize| Some(0.1 * stack.rows.y[row] * spans[stack.by[row]?].unwrap_or(1.0));
    let centre = own.map_or(fixed_mean.unwrap_or(0.0), |own| own.average);
    let around = (0..x.nrows()).filter_map(rise).flat_map(|rise| [centre - rise, centre + rise]);
    match (own, Vec::from_iter(around)) {
        (Some(own), around) if around.is_empty() => own,
        (own, around) => {
            let implied = TargetScale::new(&around, &[], fixed_mean);
            own.filter(|own| {
                implied.is_constant || !own.is_constant && own.spread > 0.1 * implied.spread
            })
            .unwrap_or(implied)
        }
    }
}

impl Model for GradientSearch {
    fn hints(&self) -> Hints<'_> {
        let Stack { rows, by } = &self.stack;
        let signal =
            rows.y.map_with_location(|row, _, y| by[row].map_or(y, |_| self.scale.average));
        let tree = self.model.gp.kernel().tree();
        Hints::new(
            &self.model.table,
            tree,
            &rows.x,
            Cow::Owned(signal),
            self.scale,
            self.most_at_once,
        )
    }

    fn effort(&self) -> Effort {
        self.plan.cost.effort
    }

    fn subset(&self, rows: &[usize]) -> Self {
        let mut rows = rows.to_vec();
        rows.sort_unstable();
        Self {
            stack: self.stack.select(&rows),
            directed: self.directed.select_rows(&rows),
            basis: self.basis.as_ref().map(|basis| basis.select_rows(&rows)),
            plan: Plan::unstructured(rows.len(), self.plan.memory_limit),
            model: self.model.clone(),
            kernel: self.kernel.clone(),
            ..*self
        }
    }

    /// Fills in a mean that was solved for, and moves the jitter into each noise that is free.
    fn fold_jitter_into_noise(&self, values: &mut [f64]) {
        let (table, slots) = (&self.model.table, self.model.table.spread(values));
        let gram = self.gram(&slots);
        if self.has_level
            && let Ok(Some((_, shift))) = self.solve(&gram, &slots)
        {
            values[table.owners()[self.model.noise_slot(None) + 1]] += shift;
        }
        let jitters = DVector::from(gram.diagonal()) * self.plan.search_jitter();
        for by in [None].into_iter().chain((0..self.model.columns).map(Some)) {
            let rows = self.stack.range(by);
            if !rows.is_empty() {
                table.raise(values, self.model.noise_slot(by), jitters.rows_range(rows).mean());
            }
        }
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let (gram, n) = (self.gram(request.slots), self.stack.rows.len());
        let Some((likelihood, _)) = self.solve(&gram, request.slots)? else { return Ok(None) };
        request.answer(likelihood.value(), || {
            let (solved, alpha) = (&likelihood.solved, likelihood.solved.weights().as_slice());
            let all = likelihood.derivatives(solved.weights())?;
            let of_noise = |by| (vector::sum(&self.only(by, &all.by_noise)), self.only(by, alpha));
            let of_mean =
                |_| (vector::sum(&self.only(None, alpha)), self.only(None, &vec![2f64.sqrt(); n]));
            let of_kernel =
                all.gradient.iter().copied().zip(all.products.chunks_exact(n).map(Vec::from));
            let (gradient, vectors): (Vec<f64>, Vec<Vec<f64>>) = of_kernel
                .chain([of_noise(None)])
                .chain(self.model.gp.mean.constant().map(of_mean))
                .chain((0..self.model.columns).map(Some).map(of_noise))
                .unzip();
            let columns = request.project_vectors(n, vectors)?;
            Ok(request.slopes(solved, &gradient, columns, all.resolution(likelihood.value())))
        })
    }
}
