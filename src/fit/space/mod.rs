//! The coordinates of the search: one for each parameter that it moves, free of units.

mod axis;

pub(super) use axis::Axis;

use super::amplitudes::Balance;
use super::redundancy::held_amplitudes;
use super::scales::Extent;
use super::{Hints, Model, OutputScales, Request, TargetScale};
use crate::kernels::{Tree, cartesian};
use crate::numeric::{Bounds, Evaluation, Points};
use crate::params::{Kind, NamedParam, Role, Sphere, Table};
use crate::solver::Plan;
use crate::{Error, Result};
use axis::Setting;
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;

/// A step costs the cube of their number.
const MOST_AXES: usize = 1024;
/// From so many rows a sketch has about a hundred probes.
const FINELY_SKETCHED: usize = 3000;
/// The points on which a kernel's variance is measured.
const PROBES: usize = 32;

pub(super) struct Space<'a> {
    pub table: &'a Table,
    pub tree: &'a Tree,
    pub x: Cow<'a, DMatrix<f64>>,
    pub signal: Cow<'a, DVector<f64>>,
    pub most_at_once: usize,
    pub row_worth: f64,
    /// What the kernel has to account for.
    pub targets: TargetScale,
    pub outputs: Option<&'a OutputScales>,
    /// The inputs' columns, then x, y and z for each of the `spheres`.
    pub points: DMatrix<f64>,
    spheres: Vec<Sphere>,
    is_restrained: bool,
    pub extents: Vec<Extent>,
    pub axes: Vec<Axis>,
    /// Free parameters that the search leaves as written. One that measures a constant column
    /// comes with that column.
    pub held: Vec<(usize, Option<usize>)>,
    /// A few of the points, on which to measure the kernel.
    pub probes: DMatrix<f64>,
}

impl<'a> Space<'a> {
    pub fn new(model: &'a impl Model) -> Result<Self> {
        let Hints {
            table,
            kernel: tree,
            x,
            signal,
            scale,
            outputs,
            amplitude,
            is_restrained,
            row_worth,
            most_at_once,
        } = model.hints();
        let params = table.params();
        let (origins, free): (Vec<usize>, Vec<usize>) = (0..params.len())
            .filter(|&index| params[index].is_free())
            .partition(|&index| params[index].kind.role == Role::Origin);
        if free.len() > MOST_AXES {
            let reason = format!(
                "it has {} free parameters but `fit` takes {MOST_AXES} at most; fix or share some",
                free.len()
            );
            return Err(Error::argument("model", reason));
        }
        let (points, spheres) = with_places(Points::of(&x), params);
        let probes =
            x.select_rows(&Vec::from_iter((0..x.nrows()).step_by(x.nrows().div_ceil(PROBES))));
        let mut space = Self {
            table,
            tree,
            targets: scale,
            most_at_once,
            row_worth,
            outputs,
            extents: points.as_slice().chunks(x.nrows()).map(Extent::of_column).collect(),
            points,
            spheres,
            is_restrained,
            axes: Vec::new(),
            held: held_amplitudes(
                tree,
                table,
                &free,
                outputs.filter(|all| all.carry_the_scale).map_or(0, |all| all.terms),
            )
            .into_iter()
            .chain(origins)
            .map(|index| (index, None))
            .collect(),
            probes,
            x,
            signal,
        };
        let leaves = space.leaves_and_dimensions();
        for index in free {
            let kind = &params[index].kind;
            let is_distance =
                kind.y_power == 0.0 && kind.x_power != 0.0 && kind.role != Role::Magnitude;
            if is_distance && space.extent(kind).span == 0.0 {
                let latitude = kind.sphere.map(|sphere| sphere.columns[0]);
                space.held.push((index, latitude.or(space.columns(kind).first().copied())));
            } else if !space.held.contains(&(index, None)) {
                space.axes.push(space.axis(index, leaves[index]));
            }
        }
        if outputs.is_some() {
            space.match_pinned_level();
            space.axes =
                space.axes.iter().map(|axis| space.axis(axis.param, leaves[axis.param])).collect();
        }
        space.spread_locations();
        space.calibrate();
        if let Some((axis, likely)) =
            amplitude.and_then(|(param, likely)| Some((space.axis_of(param)?, likely)))
        {
            space.axes[axis].set_unit(likely);
        }
        space.axes.iter_mut().try_for_each(|axis| axis.constrain(&params[axis.param].param))?;
        Ok(space)
    }

    fn axis(&self, param: usize, (leaf, dimensions): (usize, usize)) -> Axis {
        let kind = &self.table.params()[param].kind;
        let (targets, extent, columns) =
            (self.targets_of(kind), self.extent(kind), self.columns(kind).len());
        let start = self.outputs.and_then(|all| all.starts.get(&param)).copied();
        let (rows, least_noise) = (self.rows(), self.outputs.map_or(0.0, |all| all.least_noise));
        Axis::new(
            param,
            kind,
            Setting { targets, extent, columns, rows, leaf, dimensions, start, least_noise },
        )
    }

    /// The columns of `points` that give a quantity its unit.
    pub fn columns(&self, kind: &Kind) -> Vec<usize> {
        let inputs = self.x.ncols();
        match self.spheres.iter().position(|&sphere| kind.sphere == Some(sphere)) {
            Some(sphere) => (inputs + 3 * sphere..).take(3).collect(),
            None => kind.columns.clone().unwrap_or_else(|| (0..inputs).collect()),
        }
    }

    /// Those of an axis's columns that are not constant.
    pub fn varying_columns(&self, axis: &Axis) -> Vec<usize> {
        let mut columns = self.columns(&self.param(axis).kind);
        columns.retain(|&column| self.extents[column].span > 0.0);
        columns
    }

    fn extent(&self, kind: &Kind) -> Extent {
        let extents = self.columns(kind).into_iter().map(|column| self.extents[column]);
        let extent = extents.reduce(Extent::merge).unwrap_or_default();
        if kind.is_centred {
            Extent { magnitude: extent.width / 12f64.sqrt(), ..extent }
        } else {
            extent
        }
    }

    /// For each parameter, its leaf and the number of varying columns that the leaf measures.
    fn leaves_and_dimensions(&self) -> Vec<(usize, usize)> {
        let mut found = vec![(0, 1); self.table.params().len()];
        for (leaf, slots) in self.tree.leaf_slots(0).into_iter().enumerate() {
            let kinds = slots
                .clone()
                .map(|slot| &self.table.in_slot(slot).kind)
                .filter(|kind| kind.x_power != 0.0 && kind.role != Role::Origin);
            let mut columns: Vec<usize> = kinds.flat_map(|kind| self.columns(kind)).collect();
            columns.sort_unstable();
            columns.dedup();
            let varying = columns.iter().filter(|&&column| self.extents[column].span > 0.0).count();
            slots.for_each(|slot| found[self.table.owners()[slot]] = (leaf, varying.max(1)));
        }
        found
    }

    /// Where the outputs have amplitudes of their own, the kernel's variance is that of whatever is
    /// held or fixed in it, as for a factor of a product.
    fn match_pinned_level(&mut self) {
        let mut slots = self.table.spread(&self.values(&self.point(Axis::centre)));
        let powers = &self.table.spread(&self.powers(|_| true));
        let balance = Balance { slots: &mut slots, powers, share: &mut |_| 1.0 };
        let level = balance.pinned_level(self.tree, 0, Points::of(&self.probes));
        if let Some(level) = level.filter(|_| self.outputs.is_some_and(|all| all.carry_the_scale)) {
            self.targets = self.targets.times(level.sqrt() / self.targets.size);
        }
    }

    /// The scale of the targets from which a parameter takes its unit y.
    fn targets_of(&self, kind: &Kind) -> TargetScale {
        match (kind.output.zip(self.outputs), kind.role) {
            (None, _) => self.targets,
            (Some((output, all)), Role::Mean | Role::Noise) => all.scales[output],
            (Some((output, all)), _) if kind.is_of_noise => all.scales[output],
            (Some((output, all)), _) => {
                let per = kind.per_output.map_or(self.targets, |other| all.scales[other]);
                all.scales[output].times(per.size.recip())
            }
        }
    }

    /// For each parameter, its power of y if it is a `chosen` amplitude, or else 0.
    fn powers(&self, chosen: impl Fn(&Axis) -> bool) -> Vec<f64> {
        let mut powers = vec![0.0; self.table.params().len()];
        for axis in self.axes.iter().filter(|axis| axis.is_amplitude && chosen(axis)) {
            powers[axis.param] = self.param(axis).kind.y_power;
        }
        powers
    }

    /// Locations that all began in the middle would leave nothing between them.
    fn spread_locations(&mut self) {
        let locations =
            Vec::from_iter(self.axes.iter_mut().filter(|axis| axis.role == Role::Location));
        let parts = (locations.len() + 1) as f64;
        locations.into_iter().zip(1..).for_each(|(axis, k)| axis.middle = f64::from(k) / parts);
    }

    /// Moves each amplitude's unit to where the kernel's variance matches the targets'.
    fn calibrate(&mut self) {
        let mut values = self.values(&self.point(Axis::centre));
        self.balance(&mut values, |_| true, self.targets.has_free_mean, &mut |_| 1.0);
        for axis in
            self.axes.iter_mut().filter(|axis| axis.is_amplitude && axis.role != Role::Mixing)
        {
            axis.set_unit(values[axis.param]);
        }
    }

    /// Sets the `chosen` amplitudes so that the kernel accounts for the targets: for their
    /// variation if `is_centred`, and otherwise for their whole distance from the mean.
    pub fn balance(
        &self,
        values: &mut [f64],
        chosen: impl Fn(&Axis) -> bool,
        is_centred: bool,
        share: &mut dyn FnMut(usize) -> f64,
    ) {
        let mut slots = self.table.spread(values);
        let powers = self.table.spread(&self.powers(chosen));
        let mut balance = Balance { slots: &mut slots, powers: &powers, share };
        let (probes, size) = (Points::of(&self.probes), self.targets.size.powi(2));
        match is_centred {
            true => balance.set_variation(
                self.tree,
                0,
                probes,
                self.targets.spread.powi(2),
                size * self.leverage(),
            ),
            false => balance.set(self.tree, 0, probes, size),
        }
        // A shared amplitude takes the geometric mean of what its uses want.
        let mut uses = vec![0.0; values.len()];
        for (&owner, wanted) in self.table.owners().iter().zip(slots) {
            uses[owner] += 1.0;
            if wanted != values[owner] {
                values[owner] = wanted.signum()
                    * wanted.abs().powf(1.0 / uses[owner])
                    * values[owner].abs().powf(1.0 - 1.0 / uses[owner]);
            }
        }
    }

    /// How much an intercept's variance may exceed the targets', because a slope acts on the
    /// distance from the origin.
    fn leverage(&self) -> f64 {
        let kinds = self
            .table
            .params()
            .iter()
            .map(|param| &param.kind)
            .filter(|kind| kind.role == Role::Magnitude && !kind.is_centred);
        let extents = kinds.map(|kind| self.extent(kind)).filter(|extent| extent.width > 0.0);
        extents.map(|extent| 12.0 * (extent.magnitude / extent.width).powi(2)).fold(1.0, f64::max)
    }

    /// Whether it has only length scales, one amplitude, noise and a mean. A period, a step, another term or a shape can be too
    /// faint to show on a subset, and lie beyond a plateau.
    pub fn is_plain(&self) -> bool {
        let is_plain = |axis: &Axis| {
            let is_length = axis.role == Role::Scale && axis.fine.is_some();
            is_length || axis.is_amplitude || matches!(axis.role, Role::Noise | Role::Mean)
        };
        self.axes.iter().all(is_plain)
            && self.axes.iter().filter(|axis| axis.is_amplitude).count() <= 1
    }

    /// The `model` with estimated gradients, unless their error might leave a search on a plateau.
    pub fn sketch<M: Model>(&self, model: &M) -> Option<M> {
        (self.is_plain() || model.effort().rows >= FINELY_SKETCHED).then(|| model.sketched())?
    }

    pub fn rows(&self) -> usize {
        self.x.nrows()
    }

    pub fn param(&self, axis: &Axis) -> &NamedParam {
        &self.table.params()[axis.param]
    }

    /// The axes that are periods, with their indices.
    pub fn periods(&self) -> impl Iterator<Item = (usize, &Axis)> {
        self.axes.iter().enumerate().filter(|(_, axis)| axis.role == Role::Period)
    }

    /// The index of a parameter's axis, if the search moves it.
    pub fn axis_of(&self, param: usize) -> Option<usize> {
        self.axes.binary_search_by_key(&param, |axis| axis.param).ok()
    }

    /// The point with this coordinate on each axis.
    pub fn point(&self, coordinate: impl FnMut(&Axis) -> f64) -> DVector<f64> {
        DVector::from_iterator(self.axes.len(), self.axes.iter().map(coordinate))
    }

    /// The point that is nearest to these values of every parameter.
    pub fn point_of(&self, values: &[f64]) -> DVector<f64> {
        self.point(|axis| {
            axis.coordinate(values[axis.param]).map_or(axis.centre(), |z| axis.clamp(z))
        })
    }

    /// The value of every parameter at a point.
    pub fn values(&self, point: &DVector<f64>) -> Vec<f64> {
        let mut values: Vec<f64> = self.table.params().iter().map(|param| param.value()).collect();
        self.axes.iter().zip(point).for_each(|(axis, &z)| values[axis.param] = axis.value(z));
        values
    }

    /// The bounds of a search, which are widened if need be to hold its `start`.
    pub fn bounds(&self, start: &DVector<f64>) -> Bounds {
        Bounds {
            lower: self.point(|axis| axis.bounds.0).inf(start),
            upper: self.point(|axis| axis.bounds.1).sup(start),
        }
    }

    pub fn log_prior(&self, values: &[f64]) -> f64 {
        let density = |axis: &Axis| match (self.param(axis).prior(), values[axis.param]) {
            (Some(prior), value) => prior.log_density(value),
            (None, value) => self
                .restraint(axis, value)
                .map_or(0.0, |(precision, gap)| -0.5 * precision * gap * gap),
        };
        self.axes.iter().fold(0.0, |sum, axis| sum + density(axis))
    }

    /// For a restrained model, the precision of a normal prior on a coordinate, and its distance from
    /// the centre. Noise may stray by a factor of e, and the rest by 1.5.
    fn restraint(&self, axis: &Axis, value: f64) -> Option<(f64, f64)> {
        let is_restrained =
            self.is_restrained && axis.is_logarithmic() && axis.role != Role::Period;
        let precision =
            is_restrained.then_some(if axis.role == Role::Noise { 1.0 } else { 6.0 })?;
        Some((precision, axis.coordinate(value)? - axis.centre()))
    }

    /// The model's objective plus the log prior, with slopes if it is above `worth_above`.
    pub fn evaluate(
        &self,
        model: &impl Model,
        point: &DVector<f64>,
        worth_above: f64,
        warm: &[f64],
    ) -> Result<Option<Evaluation>> {
        let (params, values) = (self.table.params(), self.values(point));
        let log_prior = self.log_prior(&values);
        if !(log_prior.is_finite()
            && params.iter().zip(&values).all(|(param, &value)| param.kind.domain.contains(value)))
        {
            return Ok(None);
        }
        let mut directions = vec![None; params.len()];
        for (coordinate, axis) in self.axes.iter().enumerate() {
            directions[axis.param] = Some((coordinate, axis.rate(values[axis.param])));
        }
        let request = Request {
            slots: &self.table.spread(&values),
            directions: &self.table.spread(&directions),
            coordinates: self.axes.len(),
            worth_above: worth_above - log_prior,
            warm,
            extra: &point.as_slice()[self.axes.len()..],
        };
        let Some(mut evaluation) = model.evaluate(&request)? else {
            return Ok(None);
        };
        for (i, axis) in self.axes.iter().enumerate() {
            let (Some(slopes), value) = (&mut evaluation.slopes, values[axis.param]) else { break };
            let (slope, curvature) = match params[axis.param].prior() {
                Some(prior) => prior.slope_and_curvature(value, axis.rate(value)),
                None => self
                    .restraint(axis, value)
                    .map_or((0.0, 0.0), |(precision, gap)| (-precision * gap, precision)),
            };
            slopes.gradient[i] += slope;
            slopes.curvature[(i, i)] += curvature;
        }
        // The last digits cost more with every row, and on a subset they are of no use.
        let (n, plan) = (model.effort().rows, model.plan());
        let enough = match plan.and_then(|plan| plan.probes) {
            // Below this the probes' error decides the step.
            Some(probes) => 2.0 * probes.loss(self.axes.len()),
            // Another order of the rows would move an approximate likelihood by far more.
            None if plan.is_some_and(Plan::is_local) => (4e-7 * n as f64).min(0.5),
            None if n < self.rows() => 1e-3,
            None => 2e-8 * n as f64,
        };
        evaluation
            .slopes
            .iter_mut()
            .for_each(|slopes| slopes.resolution = slopes.resolution.max(enough));
        evaluation.value += log_prior;
        Ok(Some(evaluation))
    }
}

/// The inputs with three more columns for each sphere that a parameter measures, and those spheres.
fn with_places(x: Points<'_>, params: &[NamedParam]) -> (DMatrix<f64>, Vec<Sphere>) {
    let (mut values, mut spheres) =
        (Vec::from_iter((0..x.columns()).flat_map(|column| x.column(column)).copied()), Vec::new());
    for sphere in params.iter().filter_map(|param| param.kind.sphere) {
        if !spheres.contains(&sphere) {
            let [latitudes, longitudes] = sphere.columns.map(|column| x.column(column));
            values.extend_from_slice(&cartesian(latitudes, longitudes, sphere.radius));
            spheres.push(sphere);
        }
    }
    (DMatrix::from_vec(x.len(), values.len() / x.len(), values), spheres)
}
