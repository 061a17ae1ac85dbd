//! Conditioning and predicting: Rasmussen & Williams, algorithm 2.1.
//!
//! ```text
//! L = cholesky(K + σ²I)      log p(y | X) = −½·yᵀα − Σ log Lᵢᵢ − ½·n·log 2π
//! α = Lᵀ \ (L \ y)           mean = k*ᵀα
//! v = L \ k*                 variance = k** − vᵀv
//! ```
//!
//! Any [`Root`] W stands in for L⁻¹. Variances come from solves, never from a stored inverse, which would
//! lose twice as many digits.

use super::factorization::Factorization;
use super::{LikelihoodTerms, Moments, Query, Root, Solution};
use crate::numeric::{Band, EDGE, Points, Scratch, blocks, memory, vector};
use nalgebra::DVector;
use std::f64::consts::TAU;

/// Lines 2 and 7, given z = L \ y for each of some `columns` of targets.
pub(super) fn condition(factor: &dyn Factorization, z: DVector<f64>, columns: usize) -> Solution {
    let terms = LikelihoodTerms {
        data_fit: -0.5 * z.norm_squared(),
        complexity: -0.5 * columns as f64 * factor.log_determinant(),
        constant: -0.5 * z.len() as f64 * TAU.ln(),
    };
    Solution::new(z, columns, terms)
}

/// Training points with their solution.
#[derive(Clone, Copy)]
pub(crate) struct Evidence<'a> {
    pub points: Points<'a>,
    pub root: &'a dyn Root,
    pub solution: &'a Solution,
}

impl<'a> Evidence<'a> {
    /// Line 3: α = Lᵀ \ z.
    pub fn weights(self) -> &'a DVector<f64> {
        self.solution.weights.get_or_init(|| {
            let mut alpha = memory::copy(self.solution.whitened.as_slice());
            self.root.weigh(&mut alpha);
            alpha.into()
        })
    }

    /// Lines 4 to 6, a cache-sized block of k* at a time. Leaves each point's v in a row of `v`.
    pub(super) fn predict(self, query: Query<'_>, out: Moments<'_>, mut v: Option<&mut Band<'_>>) {
        let (n, count, alphas) = (self.points.len(), query.x.len(), self.weights().as_slice());
        for training in blocks(0..n, EDGE) {
            let mut k = Scratch::new(count * training.len());
            query.fill(self.points.rows(training.clone()), false, &mut k);
            for (means, alpha) in out.means.chunks_exact_mut(count).zip(alphas.chunks_exact(n)) {
                vector::add_product(means, &k, &alpha[training.clone()]);
            }
            for (loadings, g) in
                out.loadings.chunks_exact_mut(count).zip(self.solution.corrections.iter())
            {
                vector::add_product(loadings, &k, &g[training.clone()]);
            }
            if let Some(v) = &mut v {
                v.write_block(v.rows().start..v.rows().start + count, training, &k);
            }
        }
        vector::map(out.loadings, |loading| -loading);
        if let Some(v) = v {
            self.root.whiten_rows(v, n);
            v.row_squares(out.variances);
            vector::zip_map(out.variances, &query.prior_variances(), |explained, prior| {
                prior - explained
            });
        }
    }

    /// The same for one point, whose v it returns if a variance is wanted.
    pub fn predict_one(self, query: Query<'_>, out: Moments<'_>) -> Scratch {
        let mut v = query.covariances(self.points, false);
        out.means[0] = vector::dot(&v, self.weights().as_slice());
        for (loading, g) in out.loadings.iter_mut().zip(self.solution.corrections.iter()) {
            *loading = -vector::dot(&v, g);
        }
        if let [variance] = out.variances {
            self.root.whiten(&mut v);
            *variance = query.prior_variances()[0] - vector::dot(&v, &v);
        }
        v
    }
}
