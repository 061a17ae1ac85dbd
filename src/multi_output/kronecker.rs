//! Correlated outputs that were all observed at the same points.
//!
//! The covariance is B ⊗ K + D ⊗ I, for the noise's covariance D. An m × m matrix T makes B and D
//! diagonal together, and so turns the outputs into m independent processes with covariances
//! bₖK + dₖI. Their m Cholesky factors cost far less than one eigendecomposition of K.

use super::coupled::Coupled;
use super::latents::{Group, Latents, Loading};
use super::likelihood::{OutputLikelihood, OutputTrial, Standard, leading_output};
use super::solution::MultiSolution;
use crate::data::MultiObservations;
use crate::fit::Request;
use crate::gp::Basis;
use crate::inference::GaussianLikelihood;
use crate::kernels::{BoxedKernel, Constant};
use crate::numeric::{GradientAndCurvature, LeastSquares, Points};
use crate::solver::{Covariance, Gram, Plan};
use crate::{Error, Gp, Posterior, Result};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;
use std::sync::Arc;

pub(super) fn applies(coupled: &Coupled, data: &MultiObservations) -> bool {
    coupled.is_separable() && data.len() > 0 && !data.has_gaps() && !data.has_known_noise()
}

struct Decoupling {
    /// T and its inverse.
    whitening: DMatrix<f64>,
    mixing: DMatrix<f64>,
    log_determinant: f64,
    /// Each bₖ and dₖ.
    signals: Vec<f64>,
    noises: Vec<f64>,
}

impl Decoupling {
    /// The generalised singular value decomposition of the roots of `level`·B and D, which keeps the
    /// digits that forming B would lose. Fails with an output that the others fix exactly.
    fn new(coupled: &Coupled, slots: &[f64], noises: &[f64], level: f64) -> Result<Self, usize> {
        let (m, rank, layout) = (coupled.outputs, coupled.rank(), coupled.layout());
        let sources = coupled.noise_rank;
        let roots = DMatrix::from_fn(rank + 2 * m + sources, m, |i, j| match i {
            _ if i < rank => level.sqrt() * slots[layout.loadings.start + j * rank + i],
            _ if i == rank + j => level.sqrt() * slots[layout.variances.start + j].sqrt(),
            _ if i == rank + m + j => noises[j].sqrt(),
            _ if i >= rank + 2 * m => {
                slots[layout.noise_loadings.start + j * sources + i - rank - 2 * m]
            }
            _ => 0.0,
        });
        let qr = LeastSquares::new(roots.clone())?;
        let svd = qr.q.rows(rank + m, m + sources).into_owned().try_svd(
            false,
            true,
            f64::EPSILON,
            1000 * m,
        );
        let rotation = svd.and_then(|svd| svd.v_t).ok_or(0usize)?.transpose();
        let rotated = &qr.q * &rotation;
        let squares = |rows: std::ops::Range<usize>| {
            (0..m).map(|k| rotated.view_range(rows.clone(), k).norm_squared()).collect::<Vec<_>>()
        };
        Ok(Self {
            whitening: (&qr.inverse * rotation).transpose(),
            mixing: roots.tr_mul(&rotated),
            log_determinant: -0.5 * qr.log_determinant(),
            signals: squares(0..rank + m).into_iter().map(|square| square / level).collect(),
            noises: squares(rank + m..roots.nrows()),
        })
    }

    /// A column of targets for each process.
    fn targets(&self, data: &MultiObservations, means: &[f64]) -> DMatrix<f64> {
        data.y.map_with_location(|_, output, y| y - means[output]) * self.whitening.transpose()
    }
}

/// The kernel's mean variance, or 1 if it has none.
fn level(coupled: &Coupled, slots: &[f64], data: &MultiObservations) -> f64 {
    let variances =
        Gram { kernel: coupled.kernel.term(slots), points: Points::of(&data.x) }.diagonal();
    Some(DVector::from(variances).mean())
        .filter(|level| level.is_normal() && *level > 0.0)
        .unwrap_or(1.0)
}

pub(super) fn condition(
    coupled: &Coupled,
    slots: &[f64],
    data: &MultiObservations,
    limit: u64,
    has_levels: bool,
) -> Result<MultiSolution> {
    let (layout, m) = (coupled.layout(), coupled.outputs);
    coupled.plan(&data.x, limit).check_memory("a factor for each output", [0.0, m as f64], 0.0)?;
    let (noises, means) = (&slots[layout.noises], &slots[layout.means]);
    let decoupling = Decoupling::new(coupled, slots, noises, level(coupled, slots, data)).map_err(|output| {
        let reason = "the outputs before it leave it no variance at all; give it a `noise_variance` or an `own_variance`";
        Error::argument("model", reason).within("output", output)
    })?;
    let (targets, mut groups) = (decoupling.targets(data, means), Vec::new());
    let mut log_likelihood = data.len() as f64 * decoupling.log_determinant;
    for (k, loadings) in decoupling.mixing.column_iter().enumerate() {
        let gp =
            Gp::new(coupled.kernel.with_slots_fixed(slots) * Constant::new(decoupling.signals[k]));
        let gp = gp.with_noise_variance(decoupling.noises[k]).with_memory_limit(limit);
        let posterior = Posterior::new(gp, data.with_targets(targets.column(k).as_slice().into()));
        let posterior = posterior.map_err(|error| error.in_units(loadings.amax()))?;
        log_likelihood += posterior.log_marginal_likelihood();
        let loading = |output| Loading {
            output,
            factor: loadings[output],
            inverse: decoupling.whitening[(k, output)],
        };
        let has_level = has_levels && (0..m).any(|output| coupled.has_plain_mean(output));
        let posterior = posterior.with_level(has_level.then(|| Basis::polynomial(0)));
        groups.push(Group::single(posterior, (0..m).map(loading).collect()));
    }
    let solver = Arc::new(Latents { outputs: m, groups });
    let noise_variances = (0..m).map(|j| coupled.noise_covariance(slots, j, j)).collect();
    MultiSolution { solver, means: means.into(), noise_variances, log_likelihood }.checked()
}

pub(super) struct Kronecker<'a> {
    coupled: &'a Coupled,
    data: MultiObservations,
    /// The kernel times bₖ, which is its last slot.
    scaled: BoxedKernel,
    plan: Plan,
}

impl<'a> Kronecker<'a> {
    pub fn new(coupled: &'a Coupled, data: MultiObservations, limit: u64) -> Self {
        Self {
            coupled,
            plan: coupled.plan(&data.x, limit),
            data,
            scaled: coupled.kernel.clone() * Constant::new(1.0),
        }
    }

    fn gram<'b>(&'b self, theta: &'b [f64]) -> Gram<'b> {
        Gram { kernel: self.scaled.term(theta), points: Points::of(&self.data.x) }
    }

    /// With α = Σ αₖ ⊗ tₖ, the slope by B is ½(αᵀKα − Σ tr(Aₖ⁻¹K)·tₖtₖᵀ), and by D the same with I
    /// for K. `jitter` times `level`·Bⱼⱼ is part of each Dⱼ.
    fn slopes(
        &self,
        request: &Request<'_>,
        decoupling: &Decoupling,
        processes: &[GaussianLikelihood<'_>],
        [jitter, level, value]: [f64; 3],
    ) -> Result<GradientAndCurvature> {
        let layout = self.coupled.layout();
        let n = self.data.len();
        let m = self.coupled.outputs;
        let rank = self.coupled.rank();
        let (p, t) = (layout.kernel.end, &decoupling.whitening);
        let each = processes.iter().map(|process| process.derivatives(process.solved.weights()));
        let each = each.collect::<Result<Vec<_>>>()?;
        let alphas = DMatrix::from_fn(n, m, |i, k| processes[k].solved.weights()[i]);
        let smoothed = DMatrix::from_fn(n, m, |i, k| each[k].products[p * n + i]);
        // The diagonals, which hold the traces, are each process's own slopes.
        let by_matrix = |mut latent: DMatrix<f64>, slot: usize| {
            latent.set_diagonal(&DVector::from_fn(m, |k, _| 2.0 * each[k].gradient[slot]));
            t.tr_mul(&latent) * t * 0.5
        };
        let by_noise_covariance = by_matrix(alphas.tr_mul(&alphas), p + 1);
        let by_noise = by_noise_covariance.diagonal();
        let by_coregion = by_matrix(alphas.tr_mul(&smoothed), p)
            + DMatrix::from_diagonal(&by_noise) * (jitter * level);
        let loadings = DMatrix::from_row_slice(m, rank, &request.slots[layout.loadings.clone()]);
        let sources = DMatrix::from_row_slice(
            m,
            self.coupled.noise_rank,
            &request.slots[layout.noise_loadings.clone()],
        );
        let (weights, smoothed) = (alphas * t, smoothed * t);

        let theta = &request.slots[layout.coregion()];
        let by_level: f64 = (0..m)
            .map(|j| jitter * by_noise[j] * self.coupled.coregion().covariance(theta, j, j))
            .sum();
        let mut gradient: Vec<f64> =
            (0..p).map(|slot| each.iter().map(|own| own.gradient[slot]).sum()).collect();
        let gram = Gram {
            kernel: self.coupled.kernel.term(request.slots),
            points: Points::of(&self.data.x),
        };
        gram.add_diagonal_gradient(|_| by_level / n as f64, &mut gradient);
        gradient.extend((&by_coregion * &loadings * 2.0).transpose().iter());
        gradient.extend(by_coregion.diagonal().iter());
        gradient.extend((by_noise_covariance * &sources * 2.0).transpose().iter());
        gradient.extend(by_noise.iter().chain(&weights.row_sum()));

        let mut curvature = DMatrix::zeros(request.coordinates, request.coordinates);
        // B multiplies K·α, and D multiplies α.
        let factors = [(&smoothed, &loadings), (&weights, &sources)]
            .map(|(table, loadings)| (table, loadings, table * loadings));
        for (k, process) in processes.iter().enumerate() {
            let of_kernel =
                each[k].products.chunks_exact(n).take(p).map(DVector::from_column_slice);
            let of_factors = factors.iter().flat_map(|(table, loadings, through)| {
                let (latent_loadings, rank) = (t.row(k) * *loadings, loadings.ncols());
                let of_loadings = (0..m * rank).map(move |slot| {
                    let (j, r) = (slot / rank, slot % rank);
                    through.column(r) * t[(k, j)] + table.column(j) * latent_loadings[r]
                });
                of_loadings.chain((0..m).map(move |j| table.column(j) * t[(k, j)]))
            });
            let of_means = (0..m).map(|j| DVector::repeat(n, 2f64.sqrt() * t[(k, j)]));
            let vectors = of_kernel.chain(of_factors).chain(of_means);
            curvature += process.solved.information(
                request.project_vectors(n, vectors.map(|vector| Vec::from(vector.data)))?,
            );
        }
        let resolution = each.iter().map(|own| own.resolution(value / m as f64)).sum();
        Ok(GradientAndCurvature { gradient: request.project(&gradient), curvature, resolution })
    }
}

impl<'a> OutputLikelihood<'a> for Kronecker<'a> {
    fn subset(&self, rows: &[usize]) -> Box<dyn OutputLikelihood<'a> + 'a> {
        Box::new(Self::new(self.coupled, self.data.select(rows), self.plan.memory_limit))
    }

    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn signal(&self, standard: &Standard<'_>) -> (Cow<'_, DMatrix<f64>>, DVector<f64>) {
        leading_output(&self.data, standard)
    }

    fn factors(&self) -> f64 {
        self.coupled.outputs as f64
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<OutputTrial>> {
        let (layout, mut slots) = (self.coupled.layout(), request.slots.to_vec());
        let (n, m) = (self.data.len(), self.coupled.outputs);
        let (jitter, level) =
            (self.plan.search_jitter() * m as f64, level(self.coupled, &slots, &self.data));
        let theta = &slots[layout.coregion()];
        let jitters: Vec<f64> = (0..m)
            .map(|j| jitter * level * self.coupled.coregion().covariance(theta, j, j))
            .collect();
        let noises: Vec<f64> = jitters
            .iter()
            .zip(&slots[layout.noises.clone()])
            .map(|(jitter, noise)| jitter + noise)
            .collect();
        let Ok(decoupling) = Decoupling::new(self.coupled, &slots, &noises, level) else {
            return Ok(None);
        };

        let targets = decoupling.targets(&self.data, &slots[layout.means.clone()]);
        let are_means_solved =
            self.coupled.own(layout.means.clone()).iter().all(|mean| mean.is_plain());
        let thetas = Vec::from_iter(
            decoupling
                .signals
                .iter()
                .map(|&signal| [&slots[layout.kernel.clone()], &[signal]].concat()),
        );
        let grams = Vec::from_iter(thetas.iter().map(|theta| self.gram(theta)));
        let (mut processes, mut value) = (Vec::new(), n as f64 * decoupling.log_determinant);
        for (k, (gram, own)) in grams.iter().zip(targets.as_slice().chunks(n)).enumerate() {
            let Some(mut process) = GaussianLikelihood::new(
                &self.plan,
                gram,
                0.0,
                |_| decoupling.noises[k],
                own.into(),
                None,
            )?
            else {
                return Ok(None);
            };
            let shift = process.remove_means(|_| are_means_solved)[0];
            (0..m).for_each(|j| slots[layout.means.start + j] += decoupling.mixing[(j, k)] * shift);
            value += process.value();
            processes.push(process);
        }
        let evaluation = request.answer(value, || {
            self.slopes(request, &decoupling, &processes, [jitter, level, value])
        })?;
        Ok(evaluation.map(|evaluation| OutputTrial { evaluation, slots, jitters }))
    }
}
