//! What the residuals of a sparse fit say about it.

use super::SparsePosterior;
use crate::data::Observations;
use crate::fit::HeldOut;
use crate::numeric::{parallel, vector};
use crate::{ProcessExt, Result};
use nalgebra::DVector;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

/// The rows whose nearest neighbours are found.
const PROBES: usize = 2000;

/// At the training rows. With far more rows than points, no row moves its own prediction much.
pub(super) struct SparseResiduals {
    values: DVector<f64>,
    variances: DVector<f64>,
    noises: DVector<f64>,
}

impl SparseResiduals {
    pub fn new(posterior: &SparsePosterior, data: &Observations) -> Result<Self> {
        let prediction =
            posterior.predict_observed(&data.x)?.with_noise_variances(&data.known_noise)?;
        let noises = DVector::from(data.known_noise.clone())
            .add_scalar(posterior.gp().values().noise_variance);
        Ok(Self { values: &data.y - prediction.mean, variances: prediction.variance, noises })
    }

    /// Whether they pass a hundredth of the targets' deviation. Without noise, any residuals have structure.
    pub fn are_large(&self, data: &Observations) -> bool {
        self.values.variance() > 1e-4 * data.y.variance()
    }

    /// Whether a tenth of their variance is shared by neighbours: by each row's nearest, or by the next two
    /// along some column, which shows what irrelevant columns would hide.
    pub fn have_structure(&self, data: &Observations) -> bool {
        let mut rows = Vec::from_iter(0..data.len());
        rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
        let is_along = |column: usize| {
            let (values, mut rows) = (data.points().column(column), rows.clone());
            rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
            // A wave may be a quarter of a turn on at the next row, but is then half a turn on at the second.
            (1..=2)
                .any(|lag| self.are_correlated(rows.windows(lag + 1).map(|run| (run[0], run[lag]))))
        };
        (0..data.x.ncols()).any(is_along) || {
            let probes = &rows[..rows.len().min(PROBES)];
            let scales =
                Vec::from_iter(data.x.column_iter().map(|column| column.variance().sqrt().recip()));
            let flops = 16.0 * probes.len() as f64 * data.x.len() as f64;
            let pairs = parallel::map(probes, flops, |&row| (row, nearest(data, &scales, row)));
            self.are_correlated(pairs.into_iter())
        }
    }

    fn are_correlated(&self, pairs: impl Iterator<Item = (usize, usize)>) -> bool {
        let score = |row: usize| self.values[row] / self.variances[row].sqrt();
        let (mut products, mut squares, mut scatter) = (0.0, 0.0, 0.0);
        for (a, b) in pairs.map(|(a, b)| (score(a), score(b))) {
            products += a * b;
            squares += 0.5 * (a * a + b * b);
            scatter += (a * b).powi(2);
        }
        // A pair can come twice, so this is at least 3.5 standard errors.
        f64::abs(products) > f64::max(0.1 * squares, 5.0 * f64::sqrt(scatter))
    }

    /// Their variances are those of rows that were not held out, which differ little.
    pub fn held_out(&self) -> HeldOut {
        let precisions = self.variances.map(f64::recip);
        HeldOut {
            weights: self.values.component_mul(&precisions),
            precisions,
            noises: self.noises.clone(),
        }
    }
}

/// The other row that is nearest, with each column that varies multiplied by its scale.
fn nearest(data: &Observations, scales: &[f64], row: usize) -> usize {
    let mut squares = DVector::zeros(data.len());
    for (column, &scale) in scales.iter().enumerate().filter(|(_, scale)| scale.is_finite()) {
        let (values, own) = (data.points().column(column), data.x[(row, column)]);
        vector::zip_map(squares.as_mut_slice(), values, move |sum, x| {
            sum + ((x - own) * scale).powi(2)
        });
    }
    squares[row] = f64::INFINITY;
    squares.imin()
}
