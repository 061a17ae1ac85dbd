//! A weighted sum of basis functions, with Gaussian weights.

use super::basis::Features;
use crate::distribution::JointPrediction;
use crate::error::ensure_finite;
use crate::fit::{Doubt, write_table};
use crate::numeric::{BAND, Points, Scratch, blocks, memory, vector};
use crate::params::significant;
use crate::solver::Solved;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::fmt;

/// h(x)ᵀβ, where β has the mean `coefficients` and the covariance S·Sᵀ for S = `spread`.
#[derive(Clone)]
pub(crate) struct Trend {
    pub features: Features,
    pub coefficients: DVector<f64>,
    pub spread: DMatrix<f64>,
}

impl Trend {
    /// The doubt alone, from a solution that is [`doubting`](Solved::doubting) these `features`.
    pub fn about_zero(features: Features, solved: &Solved) -> Self {
        let spread = solved.solution.corrections.whitened.inverse.clone();
        Self { coefficients: DVector::zeros(features.count), features, spread }
    }

    /// The distribution of a mean's coefficients, with any `doubt` about fitted values, given the trend at each of those.
    pub fn coefficients_of<'a>(
        trend: Option<&Self>,
        doubt: Option<&Doubt>,
        members: impl Iterator<Item = &'a Self>,
    ) -> Result<JointPrediction> {
        let reason = "it has no coefficients; use `Mean::linear` or `Mean::basis`";
        let trend = trend.ok_or_else(|| Error::argument("mean", reason))?;
        doubt.map_or_else(
            || trend.distribution(),
            |doubt| trend.with_doubt(doubt, members).distribution(),
        )
    }

    /// Adds hᵀβ to each of `means`, and hᵀS to the rows of the column-major `loadings`, which may be
    /// empty. With `by`, h is the basis's derivative by that column.
    pub fn add(
        &self,
        x: Points<'_>,
        by: Option<usize>,
        first_row: usize,
        means: &mut [f64],
        loadings: &mut [f64],
    ) -> Result<()> {
        let mut values = Scratch::new(x.len() * self.features.count);
        self.features.fill(x, by, &|i| first_row + i, &mut values)?;
        vector::add_product(means, &values, self.coefficients.as_slice());
        let spreads = self.spread.as_slice().chunks_exact(self.features.count);
        for (loadings, spread) in loadings.chunks_exact_mut(x.len()).zip(spreads) {
            vector::add_product(loadings, &values, spread);
        }
        Ok(())
    }

    /// With the `doubt` about fitted values added, given the trend at each of the other values.
    pub fn with_doubt<'a>(&self, doubt: &Doubt, members: impl Iterator<Item = &'a Self>) -> Self {
        let [a, b] = doubt.weights(0).map(f64::sqrt);
        let mut root = self.spread.transpose() * doubt.scale.sqrt();
        for member in members {
            let (held, more) = (root.nrows(), member.spread.ncols());
            root.resize_vertically_mut(held + more + 1, 0.0);
            root.rows_mut(held, more).tr_copy_from(&(&member.spread * a));
            root.row_mut(held + more)
                .tr_copy_from(&((&member.coefficients - &self.coefficients) * b));
            root = root.qr().unpack_r();
        }
        Self { spread: root.transpose(), ..self.clone() }
    }

    /// Draws of the coefficients, a column each.
    pub fn draw_coefficients(
        &self,
        count: usize,
        normal: &mut dyn FnMut() -> f64,
    ) -> Result<DMatrix<f64>> {
        let mut draws = memory::zero_matrix(self.features.count, count)?;
        for mut draw in draws.column_iter_mut() {
            draw.copy_from(&self.coefficients);
            draw.gemv(
                1.0,
                &self.spread,
                &DVector::from_fn(self.spread.ncols(), |_, _| normal()),
                1.0,
            );
        }
        Ok(draws)
    }

    /// Draws of the function, or of its derivative `by` a column, in time linear in the points.
    pub fn sample(
        &self,
        x: Points<'_>,
        by: Option<usize>,
        count: usize,
        normal: &mut dyn FnMut() -> f64,
    ) -> Result<DMatrix<f64>> {
        let mut draws = memory::zero_matrix(x.len(), count)?;
        for columns in blocks(0..if x.is_empty() { 0 } else { count }, BAND) {
            let coefficients = self.draw_coefficients(columns.len(), normal)?;
            for rows in blocks(0..x.len(), BAND) {
                let mut values = DMatrix::zeros(rows.len(), self.features.count);
                self.features.fill(
                    x.rows(rows.clone()),
                    by,
                    &|i| rows.start + i,
                    values.as_mut_slice(),
                )?;
                draws.view_range_mut(rows, columns.clone()).gemm(1.0, &values, &coefficients, 0.0);
            }
        }
        draws
            .as_slice()
            .chunks(x.len().max(1))
            .try_for_each(|draw| ensure_finite("the draw", draw))?;
        Ok(draws)
    }

    /// Writes a table of the first of its `coefficients`, and a blank line.
    pub fn describe(
        &self,
        coefficients: &JointPrediction,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        const MOST: usize = 30;
        let row = |(i, name): (usize, String)| {
            let note = if i + 1 == MOST && self.features.count > MOST {
                format!("and {} more", self.features.count - MOST)
            } else {
                String::new()
            };
            [
                name,
                significant(coefficients.mean[i], 5),
                significant(coefficients.covariance[(i, i)].sqrt(), 2),
                note,
            ]
        };
        write_table(
            f,
            ["trend", "coefficient", "std. error", ""],
            self.features.names().into_iter().take(MOST).enumerate().map(row),
        )?;
        f.write_str("\n\n")
    }

    /// The distribution of the coefficients of the basis as the user wrote it.
    pub fn distribution(&self) -> Result<JointPrediction> {
        let uncentring = self.features.uncentring();
        let (mean, spread) = (&uncentring * &self.coefficients, uncentring * &self.spread);
        let mut covariance = &spread * spread.transpose();
        covariance.fill_upper_triangle_with_lower_triangle();
        match mean.iter().chain(&covariance).all(|number| number.is_finite()) {
            true => Ok(JointPrediction { mean, covariance }),
            false => Err(Error::Overflow { what: "the coefficients' distribution", row: None }),
        }
    }
}
