//! A model with many more basis functions than rows, as one with a function for each row.
//!
//! With w = w₀ + S·z, the rows see z only through Ψ = ΦS. If Ψᵀ = [Q Q⊥]·[R; 0], they are a regression on Rᵀ with the weights
//! u = Qᵀz, which have z's prior. The rest, Q⊥ᵀz, keeps that prior.

use super::LinearModel;
use crate::Result;
use crate::data::Observations;
use crate::gp::{Basis, Trend};
use nalgebra::DVector;

/// Fewer functions are quick as they stand.
const LEAST_FUNCTIONS: usize = 64;

pub(super) struct Narrowed {
    /// The regression on Rᵀ.
    pub model: LinearModel,
    pub data: Observations,
    /// The prior with v = 1, whose spread is S·[Q Q⊥].
    turned: Trend,
}

impl Narrowed {
    /// `None` unless it saves work. `unit` is the `model`'s prior with v = 1.
    pub fn new(model: &LinearModel, unit: &Trend, data: &Observations) -> Result<Option<Self>> {
        let m = unit.features.count;
        if m < LEAST_FUNCTIONS || 2 * m < 3 * data.len() {
            return Ok(None);
        }
        let values = unit.features.matrix(data.points(), &data.rows)?;
        let (design, mut order) = (&values * &unit.spread, Vec::from_iter(0..m));
        // With the largest first, Householder's reflections keep the digits of the small functions.
        let sizes = Vec::from_iter(design.column_iter().map(|column| column.amax()));
        order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        let qr = design.select_columns(&order).transpose().qr();
        let mut turned = unit.spread.select_columns(&order).transpose();
        qr.q_tr_mul(&mut turned);

        let (x, y) = (qr.unpack_r().transpose(), &data.y - values * &unit.coefficients);
        crate::error::ensure_finite("the basis times the weights' prior spread", x.as_slice())?;
        let model = LinearModel {
            basis: Basis::new(<[f64]>::to_vec),
            weight_mean: None,
            weight_covariance: None,
            standard: Vec::new(),
            ..model.clone()
        };
        let turned = Trend { spread: turned.transpose(), ..unit.clone() };
        Ok(Some(Self { model, data: Observations { x, y, ..data.clone() }, turned }))
    }

    /// The distribution of w, from that of u and the `variance` of the rest.
    pub fn widened(&self, narrow: &Trend, variance: f64) -> Trend {
        let (seen, mut spread) =
            (self.turned.spread.columns(0, self.data.len()), &self.turned.spread * variance.sqrt());
        spread.columns_mut(0, seen.ncols()).gemm(1.0, &seen, &narrow.spread, 0.0);
        let coefficients: DVector<f64> = &self.turned.coefficients + seen * &narrow.coefficients;
        Trend { features: self.turned.features.clone(), coefficients, spread }
    }
}
