//! The sums over rows from which the bound and the posterior follow.
//!
//! With Kuu = LLᵀ, a row becomes the features a = L⁻¹k, whose weights have the prior N(0, I). They
//! are summed in that form, since sums of k·kᵀ would square Kuu's condition number.

use crate::data::NoiseLevels;
use crate::gp::Values;
use crate::kernels::FLOPS_PER_ENTRY;
use crate::numeric::{
    BAND, Cholesky, EDGE, Panels, Points, Scratch, blocks, parallel, tiles, vector,
};
use crate::solver::{Gram, search_jitter};
use crate::{Error, Result};
use nalgebra::DVector;
use std::f64::consts::TAU;
use std::ops::Range;

/// The rows in one task, and the rows whose features are held at once.
pub(super) const TASK: usize = 2 * BAND;
pub(super) const CHUNK: usize = 32 * TASK;

/// The model at one value of its parameters, with Kuu factored.
#[derive(Clone, Copy)]
pub(super) struct Inducing<'a> {
    pub values: Values<'a>,
    pub points: Points<'a>,
    pub factor: &'a Cholesky,
}

/// Some rows, with any mean but a constant taken from their targets.
#[derive(Clone, Copy)]
pub(super) struct RowChunk<'a> {
    pub x: Points<'a>,
    pub y: &'a [f64],
    pub known_noise: &'a [f64],
}

/// Over rows with residual r and noise variance σ².
#[derive(Clone)]
pub(super) struct Sums {
    pub rows: u64,
    /// The lower triangle of −Φ = −Σ a·aᵀ/σ².
    pub negated_square: Panels,
    /// Σ a·r/σ².
    pub moment: DVector<f64>,
    /// Σ r²/σ².
    pub energy: f64,
    /// Σ ln σ².
    pub log_noise: f64,
    /// Σ (k(x, x) − aᵀa)/σ²: the variance that the inducing points leave out.
    pub trace: f64,
    pub known_noise: NoiseLevels,
}

/// Factors Kuu, with the search's jitter on its diagonal.
pub(super) fn factor(values: Values<'_>, points: Points<'_>) -> Result<Result<Cholesky>> {
    Gram { kernel: values.kernel, points }.factor_inducing(search_jitter(points.len()))
}

impl<'a> RowChunk<'a> {
    pub fn part(self, rows: Range<usize>) -> Self {
        Self {
            x: self.x.rows(rows.clone()),
            y: &self.y[rows.clone()],
            known_noise: &self.known_noise[rows],
        }
    }

    pub fn parts(self, size: usize) -> impl Iterator<Item = RowChunk<'a>> {
        blocks(0..self.y.len(), size).map(move |rows| self.part(rows))
    }
}

impl Inducing<'_> {
    pub fn flops_per_row(self) -> f64 {
        let m = self.points.len() as f64;
        m * (2.0 * m + FLOPS_PER_ENTRY)
    }

    /// k(x, inducing points), a row for each of `x`.
    pub fn cross(self, x: Points<'_>) -> Result<Panels> {
        let mut cross = Panels::full(0..x.len(), 0..self.points.len())?;
        let mut block = Scratch::new(BAND * EDGE);
        for (rows, columns) in tiles(x.len(), self.points.len()) {
            let block = &mut block[..rows.len() * columns.len()];
            self.values.kernel.fill(x.rows(rows.clone()), self.points.rows(columns.clone()), block);
            cross.write_block(rows, columns, block);
        }
        Ok(cross)
    }

    /// Each row's a/σ as a column, and its parts of the moment, the energy, the logs and the trace.
    fn features(self, rows: RowChunk<'_>) -> Result<(Panels, DVector<f64>, [f64; 3])> {
        let (n, m, mut features) = (rows.y.len(), self.points.len(), self.cross(rows.x)?);
        self.factor.solve_rows(&mut features);
        let (mut prior, mut explained) = (Scratch::new(n), Scratch::new(n));
        self.values.kernel.diagonal(rows.x, &mut prior);
        features.row_squares(&mut explained);

        let (mut scales, mut residuals, mut totals) = (Scratch::new(n), Scratch::new(n), [0.0; 3]);
        for i in 0..n {
            let noise = self.values.noise_variance + rows.known_noise[i];
            scales[i] = noise.sqrt().recip();
            residuals[i] = (rows.y[i] - self.values.mean) * scales[i];
            let terms =
                [residuals[i].powi(2), noise.ln(), (prior[i] - explained[i]).max(0.0) / noise];
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
        }

        let (mut columns, mut moment) = (Panels::full(0..m, 0..n)?, DVector::zeros(m));
        let (mut block, mut turned) = (Scratch::new(BAND * EDGE), Scratch::new(BAND * EDGE));
        for (rows, points) in tiles(n, m) {
            let block = &mut block[..rows.len() * points.len()];
            let turned = &mut turned[..rows.len() * points.len()];
            features.read_block(rows.clone(), points.clone(), block);
            for (i, (column, scale)) in
                turned.chunks_exact_mut(points.len()).zip(&scales[rows.clone()]).enumerate()
            {
                column
                    .iter_mut()
                    .enumerate()
                    .for_each(|(j, entry)| *entry = scale * block[j * rows.len() + i]);
            }
            vector::add_product(
                &mut moment.as_mut_slice()[points.clone()],
                turned,
                &residuals[rows.clone()],
            );
            columns.write_block(points, rows, turned);
        }
        Ok((columns, moment, totals))
    }
}

impl Sums {
    pub fn empty(m: usize) -> Result<Self> {
        let (negated_square, moment) = (Panels::lower(m)?, DVector::zeros(m));
        Ok(Self {
            rows: 0,
            negated_square,
            moment,
            energy: 0.0,
            log_noise: 0.0,
            trace: 0.0,
            known_noise: NoiseLevels::default(),
        })
    }

    pub fn add(&mut self, inducing: Inducing<'_>, rows: RowChunk<'_>) -> Result<()> {
        for chunk in rows.parts(CHUNK) {
            let flops = 0.5 * chunk.y.len() as f64 * inducing.flops_per_row();
            let mut all = Vec::new();
            for part in parallel::map(chunk.parts(TASK), flops, |rows| inducing.features(rows)) {
                let (features, moment, totals) = part?;
                self.add_totals(&moment, totals);
                all.push(features);
            }
            let height = if self.moment.len() > 4 * BAND { BAND } else { EDGE };
            parallel::map(
                self.negated_square.bands(height).into_iter().rev(),
                flops,
                |mut band| {
                    all.iter().for_each(|features| band.subtract_product(features, features));
                },
            );
        }
        self.rows = self.rows.saturating_add(rows.y.len() as u64);
        self.known_noise.add(rows.known_noise);
        Ok(())
    }

    fn add_totals(&mut self, moment: &DVector<f64>, [energy, log_noise, trace]: [f64; 3]) {
        self.moment += moment;
        self.energy += energy;
        self.log_noise += log_noise;
        self.trace += trace;
    }

    pub fn merge(&mut self, other: &Self) {
        self.rows = self.rows.saturating_add(other.rows);
        self.known_noise.merge(other.known_noise.bins());
        self.add_totals(&other.moment, [other.energy, other.log_noise, other.trace]);
        for i in 0..self.moment.len() {
            (0..=i)
                .for_each(|j| *self.negated_square.get_mut(i, j) += other.negated_square.get(i, j));
        }
    }

    pub fn ensure_finite(&self) -> Result<()> {
        let mut totals = self.moment.iter().chain([&self.energy, &self.log_noise, &self.trace]);
        match totals.all(|total| total.is_finite()) && self.negated_square.is_finite() {
            true => Ok(()),
            false => Err(Error::Overflow { what: "the summary of the data", row: None }),
        }
    }

    /// The factor of Φ + `ridge`·I, and the moment times its inverse.
    fn whitened(&self, ridge: f64) -> Result<(Cholesky, DVector<f64>)> {
        let m = self.moment.len();
        let mut lower = self.negated_square.clone();
        let mut moment = self.moment.clone();
        lower.negate();
        (0..m).for_each(|i| *lower.get_mut(i, i) += ridge);
        let factor = Cholesky::new(lower, m)
            .map_err(|row| Error::NotPositiveDefinite { what: "the inducing points", row })?;
        factor.solve_lower(moment.as_mut_slice());
        Ok((factor, moment))
    }

    /// The posterior of the features' weights, and Titsias's bound, log N(r | 0, Q + Σ) − trace/2.
    pub fn solve(&self) -> Result<InducingPosterior> {
        self.ensure_finite()?;
        let (precision, mut mean) = self.whitened(1.0)?;
        let complexity =
            -0.5 * (self.rows as f64 * TAU.ln() + self.log_noise + precision.log_determinant());
        let lower_bound = complexity - 0.5 * (self.energy - mean.norm_squared() + self.trace);
        precision.solve_upper(mean.as_mut_slice());
        crate::error::ensure_finite("the bound", &[lower_bound])?;
        Ok(InducingPosterior { precision, mean, complexity, lower_bound })
    }

    /// K − Q lies between 0 and trace·Σ, which bounds the likelihood from above (Titsias 2014).
    pub fn upper_bound(&self, solved: &InducingPosterior) -> Result<f64> {
        let inflation = 1.0 + self.trace;
        let data_fit =
            -0.5 * (self.energy - self.whitened(inflation)?.1.norm_squared()) / inflation;
        Ok((solved.complexity + data_fit).max(solved.lower_bound))
    }
}

pub(super) struct InducingPosterior {
    /// The factor of B = I + Φ.
    pub precision: Cholesky,
    pub mean: DVector<f64>,
    complexity: f64,
    pub lower_bound: f64,
}
