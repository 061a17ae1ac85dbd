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
use crate::solver::{Gram, search_jitter, undetermined};
use crate::{Error, Result};
use nalgebra::DMatrix;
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

/// Some rows, with any known function taken from their targets.
#[derive(Clone, Copy)]
pub(super) struct RowChunk<'a> {
    pub x: Points<'a>,
    pub y: &'a [f64],
    pub known_noise: &'a [f64],
    /// Any basis's functions there.
    pub basis: Option<Points<'a>>,
}

/// Over rows with noise variance σ², where t is a row's residual r and then any basis functions.
#[derive(Clone)]
pub(super) struct Sums {
    pub rows: u64,
    /// The lower triangle of −Φ = −Σ a·aᵀ/σ².
    pub negated_square: Panels,
    /// Σ a·tᵀ/σ².
    pub moments: DMatrix<f64>,
    /// Σ t·tᵀ/σ².
    pub energies: DMatrix<f64>,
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
            basis: self.basis.map(|basis| basis.rows(rows.clone())),
            known_noise: &self.known_noise[rows],
        }
    }

    /// Each row's t, for this constant `mean`.
    pub fn targets(self, mean: f64) -> DMatrix<f64> {
        let basis = self.basis.unwrap_or(Points::NONE);
        DMatrix::from_fn(self.y.len(), 1 + basis.columns(), |i, j| {
            if j == 0 { self.y[i] - mean } else { basis.column(j - 1)[i] }
        })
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

    /// Each row's a/σ as a column, and its parts of the moments and the energies, and of the logs and the trace.
    fn features(self, rows: RowChunk<'_>) -> Result<(Panels, [DMatrix<f64>; 2], [f64; 2])> {
        let (n, m, mut features) = (rows.y.len(), self.points.len(), self.cross(rows.x)?);
        self.factor.solve_rows(&mut features);
        let (mut prior, mut explained) = (Scratch::new(n), Scratch::new(n));
        self.values.kernel.diagonal(rows.x, &mut prior);
        features.row_squares(&mut explained);

        let (mut scales, mut targets, mut totals) =
            (Scratch::new(n), rows.targets(self.values.mean), [0.0; 2]);
        for i in 0..n {
            let noise = self.values.noise_variance + rows.known_noise[i];
            scales[i] = noise.sqrt().recip();
            targets.row_mut(i).scale_mut(scales[i]);
            let terms = [noise.ln(), (prior[i] - explained[i]).max(0.0) / noise];
            totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
        }

        let (mut columns, mut moments) =
            (Panels::full(0..m, 0..n)?, DMatrix::zeros(m, targets.ncols()));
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
            for (moment, targets) in
                moments.as_mut_slice().chunks_mut(m).zip(targets.as_slice().chunks(n))
            {
                vector::add_product(&mut moment[points.clone()], turned, &targets[rows.clone()]);
            }
            columns.write_block(points, rows, turned);
        }
        Ok((columns, [moments, targets.tr_mul(&targets)], totals))
    }
}

impl Sums {
    /// For `m` inducing points and this many basis `functions`.
    pub fn empty(m: usize, functions: usize) -> Result<Self> {
        Ok(Self {
            rows: 0,
            negated_square: Panels::lower(m)?,
            moments: DMatrix::zeros(m, 1 + functions),
            energies: DMatrix::zeros(1 + functions, 1 + functions),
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
                let (features, products, totals) = part?;
                self.add_totals(products.each_ref(), totals);
                all.push(features);
            }
            let height = if self.moments.nrows() > 4 * BAND { BAND } else { EDGE };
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

    fn add_totals(
        &mut self,
        [moments, energies]: [&DMatrix<f64>; 2],
        [log_noise, trace]: [f64; 2],
    ) {
        self.moments += moments;
        self.energies += energies;
        self.log_noise += log_noise;
        self.trace += trace;
    }

    /// Turns the sums over a sample into estimates of those over this many `rows`, and returns the weight that each row then has.
    pub fn stand_for(&mut self, rows: usize) -> f64 {
        let weight = rows as f64 / self.rows as f64;
        self.negated_square.scale(weight);
        self.moments *= weight;
        self.energies *= weight;
        (self.rows, self.log_noise, self.trace) =
            (rows as u64, weight * self.log_noise, weight * self.trace);
        weight
    }

    pub fn merge(&mut self, other: &Self) {
        self.rows = self.rows.saturating_add(other.rows);
        self.known_noise.merge(other.known_noise.bins());
        self.add_totals([&other.moments, &other.energies], [other.log_noise, other.trace]);
        for i in 0..self.moments.nrows() {
            (0..=i)
                .for_each(|j| *self.negated_square.get_mut(i, j) += other.negated_square.get(i, j));
        }
    }

    pub fn ensure_finite(&self) -> Result<()> {
        let mut totals =
            self.moments.iter().chain(&self.energies).chain([&self.log_noise, &self.trace]);
        match totals.all(|total| total.is_finite()) && self.negated_square.is_finite() {
            true => Ok(()),
            false => Err(Error::Overflow { what: "the summary of the data", row: None }),
        }
    }

    /// The factor of Φ + `ridge`·I, the moments times its inverse, and the least squares under Q + `ridge`·Σ.
    fn whitened(&self, ridge: f64) -> Result<(Cholesky, DMatrix<f64>, TrendFit)> {
        let m = self.moments.nrows();
        let mut lower = self.negated_square.clone();
        let mut moments = self.moments.clone();
        lower.negate();
        (0..m).for_each(|i| *lower.get_mut(i, i) += ridge);
        let factor = Cholesky::new(lower, m)
            .map_err(|row| Error::NotPositiveDefinite { what: "the inducing points", row })?;
        factor.solve_lower_columns(moments.as_mut_slice());
        let fit = TrendFit::new((&self.energies - moments.tr_mul(&moments)) / ridge)?;
        Ok((factor, moments, fit))
    }

    /// The posterior of the features' weights, and Titsias's bound, log N(r | 0, Q + Σ) − trace/2.
    pub fn solve(&self) -> Result<InducingPosterior> {
        self.ensure_finite()?;
        let (precision, moments, TrendFit { mixing, log_likelihood }) = self.whitened(1.0)?;
        let complexity =
            -0.5 * (self.rows as f64 * TAU.ln() + self.log_noise + precision.log_determinant());
        let (lower_bound, mut means) =
            (complexity + log_likelihood - 0.5 * self.trace, moments * &mixing);
        precision.solve_upper_columns(means.as_mut_slice());
        crate::error::ensure_finite("the bound", &[lower_bound])?;
        Ok(InducingPosterior { precision, means, mixing, complexity, lower_bound })
    }

    /// K − Q lies between 0 and trace·Σ, which bounds the likelihood from above (Titsias 2014).
    pub fn upper_bound(&self, solved: &InducingPosterior) -> Result<f64> {
        let (.., fit) = self.whitened(1.0 + self.trace)?;
        Ok((solved.complexity + fit.log_likelihood).max(solved.lower_bound))
    }
}

/// Generalised least squares for a basis H, which may have no functions.
struct TrendFit {
    /// What turns [r H] into [r − Hβ  HS], where β has the covariance SSᵀ.
    mixing: DMatrix<f64>,
    /// The data's fit, and the further terms of Rasmussen & Williams (2.45).
    log_likelihood: f64,
}

impl TrendFit {
    /// From [r H]ᵀA⁻¹[r H], by Gram–Schmidt in that inner product.
    fn new(products: DMatrix<f64>) -> Result<Self> {
        let count = products.nrows();
        let (mut mixing, mut log_likelihood) = (DMatrix::identity(count, count), 0.0);
        for j in 1..count {
            let along = &products * mixing.column(j);
            let square = Some(along.dot(&mixing.column(j)))
                .filter(|&own| own > 1e-12 * products[(j, j)].abs());
            let square = square.ok_or_else(|| undetermined(j - 1))?;
            let own = mixing.column(j).into_owned();
            for other in (j + 1..count).chain([0]) {
                let share = along.dot(&mixing.column(other)) / square;
                mixing.column_mut(other).axpy(-share, &own, 1.0);
            }
            mixing.column_mut(j).unscale_mut(square.sqrt());
            log_likelihood += 0.5 * (TAU / square).ln();
        }
        log_likelihood -= 0.5 * (&products * mixing.column(0)).dot(&mixing.column(0));
        Ok(Self { mixing, log_likelihood })
    }
}

pub(super) struct InducingPosterior {
    /// The factor of B = I + Φ.
    pub precision: Cholesky,
    /// The weights' mean, for each column of [r H] times the `mixing`.
    pub means: DMatrix<f64>,
    pub mixing: DMatrix<f64>,
    complexity: f64,
    pub lower_bound: f64,
}
