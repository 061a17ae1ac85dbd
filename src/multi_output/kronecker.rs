//! Correlated outputs that were all observed at the same points.
//!
//! The covariance is B ⊗ K + D ⊗ I, for the noise variances D. An m × m matrix T makes B and D
//! diagonal together, and so turns the outputs into m independent processes with covariances
//! bₖK + dₖI. Their m Cholesky factors cost far less than one eigendecomposition of K.

use super::coupled::Coupled;
use super::fitting::{Likelihood, Trial};
use super::latents::{Group, Latents, Loading};
use super::posterior::Solution;
use crate::data::{MultiObservations, Observations, Points};
use crate::fit::Request;
use crate::gp::{Covariance, Dense, Derivatives, Gram, nugget};
use crate::kernels::{BoxedKernel, Constant, Contraction};
use crate::linalg::LeastSquares;
use crate::optimize::Slopes;
use crate::{Error, Gp, Posterior, Result};
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

pub(super) fn applies(data: &MultiObservations) -> bool {
    data.len() > 0 && !data.has_gaps() && !data.has_known_noise()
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
        let roots = DMatrix::from_fn(rank + 2 * m, m, |i, j| match i {
            _ if i < rank => level.sqrt() * slots[layout.loadings.start + j * rank + i],
            _ if i == rank + j => level.sqrt() * slots[layout.variances.start + j].sqrt(),
            _ if i == rank + m + j => noises[j].sqrt(),
            _ => 0.0,
        });
        let qr = LeastSquares::new(roots.clone())?;
        let svd = qr.q.rows(rank + m, m).into_owned().try_svd(false, true, f64::EPSILON, 1000 * m);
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
            noises: squares(rank + m..rank + 2 * m),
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
) -> Result<Solution> {
    let (layout, m) = (coupled.layout(), coupled.outputs);
    Dense::check_memory("a factor for each output", m as f64, data.len(), limit)?;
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
        groups.push(Group::single(posterior, (0..m).map(loading).collect()));
    }
    let solver = Arc::new(Latents { outputs: m, groups });
    Solution { solver, means: means.into(), noise_variances: noises.into(), log_likelihood }
        .checked()
}

pub(super) struct Kronecker<'a> {
    coupled: &'a Coupled,
    data: MultiObservations,
    /// The kernel times bₖ, which is its last slot.
    scaled: BoxedKernel,
}

impl<'a> Kronecker<'a> {
    pub fn new(coupled: &'a Coupled, data: MultiObservations) -> Self {
        Self { coupled, data, scaled: coupled.kernel.clone() * Constant::new(1.0) }
    }

    fn gram<'b>(&'b self, theta: &'b [f64]) -> Gram<'b> {
        Gram { kernel: self.scaled.term(theta), points: Points::of(&self.data.x) }
    }

    /// With α = Σ αₖ ⊗ tₖ, the slope by B is ½(αᵀKα − Σ tr(Aₖ⁻¹K)·tₖtₖᵀ), and by D the same with I
    /// for K. `nugget` times `level`·Bⱼⱼ is part of each Dⱼ.
    fn slopes(
        &self,
        request: &Request<'_>,
        decoupling: &Decoupling,
        solvers: &[(Vec<f64>, Dense)],
        [nugget, level, value]: [f64; 3],
    ) -> Result<Slopes> {
        let layout = self.coupled.layout();
        let n = self.data.len();
        let m = self.coupled.outputs;
        let rank = self.coupled.rank();
        let (p, t) = (layout.kernel.end, &decoupling.whitening);
        let each = solvers
            .iter()
            .map(|(theta, dense)| Derivatives::of_likelihood(dense, &self.gram(theta), 0.0, true));
        let each = each.collect::<Result<Vec<_>>>()?;
        let alphas = DMatrix::from_fn(n, m, |i, k| solvers[k].1.weights()[i]);
        let smoothed = DMatrix::from_fn(n, m, |i, k| each[k].products[p * n + i]);
        // The diagonals, which hold the traces, are each process's own slopes.
        let by_matrix = |mut latent: DMatrix<f64>, slot: usize| {
            latent.set_diagonal(&DVector::from_fn(m, |k, _| 2.0 * each[k].gradient[slot]));
            t.tr_mul(&latent) * t * 0.5
        };
        let by_noise = by_matrix(alphas.tr_mul(&alphas), p + 1).diagonal();
        let by_coregion = by_matrix(alphas.tr_mul(&smoothed), p)
            + DMatrix::from_diagonal(&by_noise) * (nugget * level);
        let loadings = DMatrix::from_row_slice(m, rank, &request.slots[layout.loadings.clone()]);
        let (weights, smoothed) = (alphas * t, smoothed * t);

        let theta = &request.slots[layout.coregion()];
        let by_level: f64 = (0..m)
            .map(|j| nugget * by_noise[j] * self.coupled.coregion().covariance(theta, j, j))
            .sum();
        let mut gradient: Vec<f64> =
            (0..p).map(|slot| each.iter().map(|own| own.gradient[slot]).sum()).collect();
        let gram = Gram {
            kernel: self.coupled.kernel.term(request.slots),
            points: Points::of(&self.data.x),
        };
        let share = [by_level / n as f64];
        (0..n).for_each(|i| {
            gram.differentiate(
                i..i + 1,
                i..i + 1,
                &mut Contraction::new(&share, &mut gradient, None),
            )
        });
        gradient.extend((&by_coregion * &loadings * 2.0).transpose().iter());
        gradient.extend(by_coregion.diagonal().iter().chain(&by_noise).chain(&weights.row_sum()));

        let mut curvature = DMatrix::zeros(request.coordinates, request.coordinates);
        let through = &smoothed * &loadings;
        for (k, (_, dense)) in solvers.iter().enumerate() {
            let latent_loadings = t.row(k) * &loadings;
            let of_kernel =
                each[k].products.chunks_exact(n).take(p).map(DVector::from_column_slice);
            let of_loadings = (0..m * rank).map(|slot| {
                let (j, r) = (slot / rank, slot % rank);
                through.column(r) * t[(k, j)] + smoothed.column(j) * latent_loadings[r]
            });
            let of_diagonals = [&smoothed, &weights]
                .into_iter()
                .flat_map(|table| (0..m).map(move |j| table.column(j) * t[(k, j)]));
            let of_means = (0..m).map(|j| DVector::repeat(n, 2f64.sqrt() * t[(k, j)]));
            let vectors = of_kernel.chain(of_loadings).chain(of_diagonals).chain(of_means);
            curvature += dense.information(
                &request.project_vectors(n, vectors.map(|vector| Vec::from(vector.data)))?,
            )?;
        }
        let resolution = each.iter().map(|own| own.resolution(value / m as f64)).sum();
        Ok(Slopes { gradient: request.project(&gradient), curvature, resolution })
    }
}

impl Likelihood for Kronecker<'_> {
    fn triangles(&self) -> f64 {
        self.coupled.outputs as f64 + 1.0
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self::new(self.coupled, self.data.select(rows))
    }

    fn proxy(&self, standard: &dyn Fn(usize, f64) -> f64) -> Observations {
        super::fitting::leading_output(&self.data, standard)
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Trial>> {
        let (layout, mut slots) = (self.coupled.layout(), request.slots.to_vec());
        let (n, m) = (self.data.len(), self.coupled.outputs);
        let (nugget, level) = (nugget(n * m), level(self.coupled, &slots, &self.data));
        let theta = &slots[layout.coregion()];
        let nuggets: Vec<f64> = (0..m)
            .map(|j| nugget * level * self.coupled.coregion().covariance(theta, j, j))
            .collect();
        let noises: Vec<f64> = nuggets
            .iter()
            .zip(&slots[layout.noises.clone()])
            .map(|(nugget, noise)| nugget + noise)
            .collect();
        let Ok(decoupling) = Decoupling::new(self.coupled, &slots, &noises, level) else {
            return Ok(None);
        };

        let targets = decoupling.targets(&self.data, &slots[layout.means.clone()]);
        let are_means_solved =
            self.coupled.own(layout.means.clone()).iter().all(|mean| mean.is_plain());
        let (mut solvers, mut value) = (Vec::new(), n as f64 * decoupling.log_determinant);
        for k in 0..m {
            let theta = [&slots[layout.kernel.clone()], &[decoupling.signals[k]]].concat();
            let own = targets.column(k).into_owned();
            let Ok(mut dense) =
                Dense::new(&self.gram(&theta), &vec![decoupling.noises[k]; n], &own, None)?
            else {
                return Ok(None);
            };
            if are_means_solved {
                let shift = dense.best_mean_shift();
                dense.set_targets(own.add_scalar(-shift));
                (0..m).for_each(|j| {
                    slots[layout.means.start + j] += decoupling.mixing[(j, k)] * shift
                });
            }
            value += dense.solution.terms.total();
            solvers.push((theta, dense));
        }
        let evaluation = request.answer(value, || {
            self.slopes(request, &decoupling, &solvers, [nugget, level, value])
        })?;
        Ok(evaluation.map(|evaluation| Trial { evaluation, slots, nuggets }))
    }
}
