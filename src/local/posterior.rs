//! The local model with its data.

use super::LocalGp;
use super::experts::{Fitted, Neighbourhood, Region};
use super::store::{Store, scaled};
use crate::data::{
    Inputs, MultiObservations, MultiOutputs, QUERY, ensure_columns, read_points, typical_noise,
};
use crate::distribution::{Gaussian, Mixture};
use crate::fit::{self, Warning};
use crate::gp::{Gp, ProcessExt};
use crate::numeric::{KdForest, Points, memory, parallel, row_major, squared_distance};
use crate::solver::Effort;
use crate::{Error, Kernel, Result};
use std::fmt;

/// As many as surround a cell of a map.
const FEW_PLACES: usize = 8;

/// Local experts with their data, from [`LocalGp::fit`].
///
/// ```
/// use covary::local::LocalGp;
///
/// let x: Vec<f64> = (0..400).map(|i| f64::from(i) / 20.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
/// let mut experts = LocalGp::new().fit(&x[..200], &y[..200])?;
/// experts.update(&x[200..], &y[200..])?;
/// approx::assert_relative_eq!(experts.predict(&[17.0])?[0].mean()[0], 17f64.sin(), epsilon = 1e-3);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct LocalPosterior {
    pub(super) model: LocalGp,
    pub(super) store: Store,
    pub(super) index: KdForest,
    pub(super) input_scales: Vec<f64>,
    pub(super) output_scales: Vec<f64>,
    pub(super) regions: Vec<Region>,
    /// For each output, the parameters of rows from all over.
    pub(super) overall: Vec<Gp>,
    pub(super) warnings: Vec<Warning>,
    /// False only if it was saved in format 1.
    pub(super) carries_doubt: bool,
}

impl LocalPosterior {
    /// A mixture for each output, of the function without its noise.
    ///
    /// At each point, [`Mixture::gaussians`] has each expert's weight, mean and variance, the heaviest
    /// first. The outputs list the same experts in the same order. A weight is the expert's share of
    /// the neighbours, of which the nearer count for more.
    ///
    /// # Errors
    /// As [`predict`](ProcessExt::predict).
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<Vec<Mixture>> {
        self.mixtures(Points::of(&read_points(x, QUERY)?), false)
    }

    /// The same for new observations, with each expert's noise, and the known noise that is typical nearby.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn predict_observed(&self, x: &(impl Inputs + ?Sized)) -> Result<Vec<Mixture>> {
        self.mixtures(Points::of(&read_points(x, QUERY)?), true)
    }

    /// Adds rows, which the next query uses. The parameters stay as they are until [`refit`](Self::refit).
    ///
    /// # Errors
    /// If the data is invalid, or its columns differ from those held. The model is then as it was.
    pub fn update(
        &mut self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<()> {
        let data = MultiObservations::new(x, y, self.store.outputs)?;
        if data.len() > 0 {
            self.model.check_points(&data)?;
            let more = Store::new(&data)?;
            let points = scaled(&more.x, &self.input_scales);
            if let Some(index) = points.iter().position(|value| !value.is_finite()) {
                return Err(Error::Overflow {
                    what: "the distance to a point",
                    row: Some(data.rows[index / more.columns]),
                });
            }
            self.store.append(more)?;
            self.index.add(points);
        }
        Ok(())
    }

    /// The settings that it came from.
    pub fn model(&self) -> &LocalGp {
        &self.model
    }

    /// The last fit's doubts: rows with a target far beyond all the others, and copies of rows, which
    /// it skipped. After [`refit`](Self::refit) they count among the rows that were held.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The number of rows held.
    pub fn rows(&self) -> usize {
        self.store.len()
    }

    fn mixtures(&self, x: Points<'_>, with_noise: bool) -> Result<Vec<Mixture>> {
        ensure_columns("columns in the query", self.store.columns, x.columns())?;
        let flops =
            (x.len() * self.store.outputs) as f64 * Effort::cubic(self.model.neighbours).flops;
        let at = |row| {
            self.parts(&row_major(x.row(row)), with_noise)
                .map_err(|error| error.within("query", row))
        };
        let numbers = 32.0 * (x.len() * self.store.outputs) as f64;
        memory::check(
            "the prediction",
            numbers,
            self.overall[0].memory_limit,
            "ask for fewer at a time",
        )?;
        let mut outputs = vec![(Vec::new(), Vec::new()); self.store.outputs];
        for point in parallel::map(0..x.len(), flops, at) {
            outputs.iter_mut().zip(point?).for_each(|(output, parts)| output.extend([parts]));
        }
        outputs
            .into_iter()
            .map(|(parts, known_noise)| Mixture::of_parts(parts, known_noise))
            .collect()
    }

    /// For each output, a Gaussian from each expert, and the known noise within their variances.
    fn parts(&self, query: &[f64], with_noise: bool) -> Result<Vec<(Vec<Gaussian>, f64)>> {
        let point = scaled(query, &self.input_scales);
        let (rows, distances): (Vec<usize>, Vec<f64>) =
            self.index.nearest(&point, self.model.neighbours).into_iter().unzip();
        let around = Neighbourhood {
            store: &self.store,
            output_scales: &self.output_scales,
            point: &point,
            rows: &rows,
        };
        let experts = around.experts(&self.regions, self.model.most_experts)?;

        // Epanechnikov's window, a little wider than the neighbourhood.
        let reach = 1.05 * distances[distances.len() - 1];
        let closeness =
            |member: usize| if reach.is_normal() { 1.0 - distances[member] / reach } else { 1.0 };
        let mut weighted =
            Vec::from_iter(experts.iter().map(|expert| {
                (expert.members.iter().copied().map(closeness).sum::<f64>(), expert)
            }));
        // A stray row or two at the edge is too few to fail the test of presence.
        weighted.retain(|(weight, expert)| {
            expert.members[0] == 0 || *weight > 0.5 && expert.is_present(rows.len())
        });
        let total: f64 = weighted.iter().map(|(weight, _)| weight).sum();
        weighted.iter_mut().for_each(|(weight, _)| *weight /= total);
        weighted.sort_by(|a, b| b.0.total_cmp(&a.0));
        // How far the query is outside a quarter of the rows, and outside the few nearest.
        let [remoteness, isolation] = self.remoteness(&rows, distances[0]);
        let isolation = if self.carries_doubt { isolation } else { 0.0 };
        let seen = self.store.seen(query);
        let parts = |output: usize| {
            // Close rows look flat, so their own kernel cannot say how far the function drifts.
            let drift = if remoteness > 0.0 {
                let pair =
                    [&*seen, &*self.store.seen(self.store.point(rows[0]))].map(<[f64]>::to_vec);
                let k = self.overall[output].kernel().matrix(&pair, &pair)?;
                remoteness * (k.trace() - 2.0 * k[(0, 1)])
            } else {
                0.0
            };
            let known = rows
                .iter()
                .filter(|_| with_noise)
                .map(|row| self.store.known_noise[row * self.store.outputs + output]);
            let known =
                typical_noise(&Vec::from_iter(known), self.overall[output].values().noise_variance);
            let parts = weighted.iter().map(|&(weight, expert)| {
                let Fitted { posterior, shift, shift_variance, scale, .. } =
                    &expert.outputs[output];
                let (mean, variance) = posterior.predict_at(&*seen)?;
                let (scale, noise) =
                    (scale * self.doubt_scale(output), posterior.gp().values().noise_variance);
                // Rows from all over take for noise what varies on scales between theirs and the expert's. In a
                // gap, that and the expert's own variation count twice: at the query, and at the rows.
                let coarse = self.overall[output].values().noise_variance - scale * noise;
                let unseen = if experts.len() == 1 { 2.0 * coarse.max(0.0) } else { 0.0 };
                let own = scale * (variance + shift_variance) * (1.0 + isolation);
                let noise = if with_noise { scale * noise + known } else { 0.0 };
                Ok(Gaussian {
                    weight,
                    mean: mean + shift,
                    variance: own.max(drift) + isolation * unseen + noise,
                })
            });
            Ok((parts.collect::<Result<_>>()?, known))
        };
        (0..self.store.outputs).map(parts).collect()
    }

    /// For the parameters that a region learned from its rows, as if each were a regressor.
    fn doubt_scale(&self, output: usize) -> f64 {
        let rows = self.rows().min(self.model.region_size()) as f64;
        let free = self.overall[output]
            .params()
            .iter()
            .filter(|param| self.carries_doubt && param.is_free());
        let share = (free.count() as f64 / rows).min(0.5);
        (1.0 + share) / (1.0 - share)
    }

    /// From 0 to 1, how far a query is outside a quarter of the `rows`, and outside the few places around the
    /// nearest, from which it is at this squared distance.
    fn remoteness(&self, rows: &[usize], beyond: f64) -> [f64; 2] {
        let place = |&row: &usize| scaled(self.store.point(row), &self.input_scales);
        let nearest = place(&rows[0]);
        let mut within =
            Vec::from_iter(rows.iter().map(|row| squared_distance(&place(row), &nearest)));
        within.sort_unstable_by(f64::total_cmp);
        let others = &within[within.partition_point(|&square| square == 0.0)..];
        let few = others.get(FEW_PLACES - 1).unwrap_or(&f64::INFINITY);
        [1.0 - within[rows.len() / 4] / beyond, 1.0 - (few / beyond).sqrt()]
            .map(|share| share.max(0.0))
    }
}

/// Its size, and for each output a table of the parameters that suit rows from all over.
impl fmt::Display for LocalPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Local experts (rows: {}, regions: {})", self.rows(), self.regions.len())?;
        self.overall.iter().enumerate().try_for_each(|(output, gp)| {
            writeln!(f, "\noutput {output}, over all regions")?;
            gp.describe(f)?;
            write!(f, "{}", fit::ParamTable::new(gp.params(), None))
        })?;
        self.warnings.iter().try_for_each(|warning| write!(f, "\n\nwarning: {warning}"))
    }
}

impl fmt::Debug for LocalPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalPosterior")
            .field("model", &self.model)
            .field("rows", &self.rows())
            .field("regions", &self.regions.len())
            .finish_non_exhaustive()
    }
}
