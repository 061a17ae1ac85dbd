//! The saved forms of the sparse model, its summaries and its posterior.

use super::{SparseGp, SparsePosterior, Summary};
use crate::Result;
use crate::data::read_points;
use crate::fit::{Doubt, Ensemble, FitReport};
use crate::gp::{Gp, PriorAt, SavedGp};
use crate::saved::{self, Saved, Version, damaged, saved_type};
use crate::solver::{INDUCING, InducingPoints, SavedInducing};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedSparseGp {
    covary_format: Version,
    prior: SavedGp,
    inducing: SavedInducing,
    #[serde(default)]
    optimize_points: bool,
}

impl Saved for SparseGp {
    type Form = SavedSparseGp;

    fn size(&self) -> f64 {
        self.points.saved_size()
    }

    fn to_form(&self) -> Result<SavedSparseGp> {
        let inducing = self.points.to_form()?;
        Ok(SavedSparseGp {
            covary_format: Version,
            prior: self.gp.to_form()?,
            inducing,
            optimize_points: self.optimizes_points,
        })
    }

    fn from_form(form: SavedSparseGp) -> Result<Self> {
        let points = InducingPoints::from_form(form.inducing)?;
        Ok(Self { gp: Gp::from_form(form.prior)?, points, optimizes_points: form.optimize_points })
    }
}

/// The sums are of features that depend on how Kuu is factored, so its search_jitter is part of the format.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedSummary {
    covary_format: Version,
    prior: SavedGp,
    inducing_points: Vec<Vec<f64>>,
    rows: u64,
    /// The rows of its lower triangle.
    square: Vec<Vec<f64>>,
    moment: Vec<f64>,
    energy: f64,
    /// For each basis function, its moment and then its column of the energies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    basis: Vec<Vec<f64>>,
    log_noise: f64,
    trace: f64,
    /// Counts of rows, each with their average known noise variance.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    known_noise: Vec<(f64, f64)>,
}

impl Saved for Summary {
    type Form = SavedSummary;

    fn size(&self) -> f64 {
        let (m, columns) = self.prior.points.shape();
        saved::size_of_rows((m, columns)) + saved::size_of_rows((m, m / 2 + 2))
    }

    fn to_form(&self) -> Result<SavedSummary> {
        let PriorAt { gp, points } = &*self.prior;
        let sums = &self.sums;
        let row = |i| (0..=i).map(|j| -sums.negated_square.get(i, j)).collect();
        Ok(SavedSummary {
            covary_format: Version,
            prior: gp.to_form()?,
            inducing_points: saved::rows(points),
            rows: sums.rows,
            square: (0..points.nrows()).map(row).collect(),
            moment: sums.moments.column(0).as_slice().into(),
            energy: sums.energies[0],
            basis: (1..sums.moments.ncols())
                .map(|j| {
                    [sums.moments.column(j).as_slice(), sums.energies.column(j).as_slice()].concat()
                })
                .collect(),
            log_noise: sums.log_noise,
            trace: sums.trace,
            known_noise: sums.known_noise.bins().collect(),
        })
    }

    fn from_form(form: SavedSummary) -> Result<Self> {
        let m = form.inducing_points.len();
        if form.moment.len() != m || form.square.iter().map(Vec::len).ne(1..=m) {
            return Err(damaged("its sums do not match its inducing points"));
        } else if form.energy < 0.0 || form.trace < 0.0 {
            return Err(damaged("a sum of squares is negative"));
        }
        let counted: f64 = form.known_noise.iter().map(|(count, _)| count).sum();
        if counted > form.rows as f64
            || !form
                .known_noise
                .iter()
                .all(|&(count, noise)| count >= 1.0 && noise > 0.0 && noise.is_finite())
        {
            return Err(damaged("its known noise does not match its rows"));
        }
        let mut summary =
            Self::empty(Gp::from_form(form.prior)?, read_points(&form.inducing_points, INDUCING)?)?;
        let sums = &mut summary.sums;
        for (i, row) in form.square.iter().enumerate() {
            row.iter()
                .enumerate()
                .for_each(|(j, entry)| *sums.negated_square.get_mut(i, j) = -entry);
        }
        let count = sums.moments.ncols();
        if form.basis.len() + 1 != count || form.basis.iter().any(|own| own.len() != m + count) {
            return Err(damaged("its sums do not match its basis"));
        }
        for (own, j) in form.basis.iter().zip(1..) {
            sums.moments.column_mut(j).copy_from_slice(&own[..m]);
            sums.energies.column_mut(j).copy_from_slice(&own[m..]);
            sums.energies[(j, 0)] = own[m];
        }
        sums.rows = form.rows;
        sums.moments.column_mut(0).copy_from_slice(&form.moment);
        (sums.energies[0], sums.log_noise, sums.trace) = (form.energy, form.log_noise, form.trace);
        sums.known_noise.merge(form.known_noise);
        sums.ensure_finite().map(|()| summary)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedSparsePosterior {
    covary_format: Version,
    summary: SavedSummary,
    #[serde(skip_serializing_if = "Option::is_none")]
    fit_report: Option<FitReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<Doubt>,
}

impl Saved for SparsePosterior {
    type Form = SavedSparsePosterior;

    fn size(&self) -> f64 {
        self.summary.size()
    }

    fn to_form(&self) -> Result<SavedSparsePosterior> {
        Ok(SavedSparsePosterior {
            covary_format: Version,
            summary: self.summary.to_form()?,
            fit_report: self.report.clone(),
            doubt: self.doubt.as_ref().map(|ensemble| ensemble.doubt.clone()),
        })
    }

    fn from_form(form: SavedSparsePosterior) -> Result<Self> {
        let mut posterior = Self::new(Summary::from_form(form.summary)?)?;
        posterior.report =
            form.fit_report.map(|report| report.checked(posterior.gp().params())).transpose()?;
        let doubt =
            form.doubt.map(|doubt| doubt.checked(posterior.gp().params(), 0)).transpose()?;
        let doubt = doubt.map(|doubt| Doubt { values: Vec::new(), ..doubt });
        posterior.doubt = doubt.map(|doubt| Ensemble { doubt, members: Vec::new() });
        Ok(posterior)
    }
}

saved_type!(SparseGp, Summary, SparsePosterior);
