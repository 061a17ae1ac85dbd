//! What a sparse model keeps of its data.

use super::SparseGp;
use super::bound::{self, Inducing, RowChunk, Sums};
use super::prior;
use crate::data::{Inputs, Observations, Outputs, ensure_columns};
use crate::gp::{Features, Gp, PriorAt};
use crate::numeric::{Cholesky, Points};
use crate::params::{NamedParam, Tabulated};
use crate::solver::INDUCING;
use crate::{Error, Kernel, Result};
use nalgebra::DMatrix;
use std::fmt;
use std::sync::Arc;

/// Sums over some rows, from [`SparseGp::summarize`](super::SparseGp::summarize). They take m²/2
/// numbers, however many rows there were.
///
/// Those of separate shards merge into that of all their rows, to rounding. With the feature `serde`
/// they can be saved, and so sent between machines.
///
/// ```
/// use covary::{prelude::*, sparse::SparseGp};
///
/// let model = SparseGp::at(Gp::new(Rbf::new(1.0)).with_noise_variance(0.01), &[0.0, 1.5, 3.0]);
/// let mut summary = model.summarize(&[0.0, 1.0], &[0.0, 0.8])?;
/// summary.merge(&model.summarize(&[2.0, 3.0], &[0.9, 0.1])?)?;
///
/// let whole = model.condition(&[0.0, 1.0, 2.0, 3.0], &[0.0, 0.8, 0.9, 0.1])?;
/// approx::assert_relative_eq!(summary.posterior()?.mean_at(&[1.2])?, whole.mean_at(&[1.2])?, epsilon = 1e-12);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct Summary {
    /// The model and its inducing points.
    pub(super) prior: Arc<PriorAt>,
    pub(super) factor: Arc<Cholesky>,
    /// Of any basis. They are centred on the inducing points, which shards share.
    pub(super) features: Option<Features>,
    pub(super) sums: Sums,
}

impl SparseGp {
    /// All that the posterior needs of these rows.
    ///
    /// # Errors
    /// As [`Gp::condition`]. Also if a row has no noise, or if there is no
    /// inducing point and no row to choose one from.
    pub fn summarize(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<Summary> {
        let sample = self.candidates(Observations::chunks(x, y))?;
        let mut summary = Summary::empty(self.gp.clone(), self.choose(&self.gp, &sample)?)?;
        summary.update(x, y).map(|()| summary)
    }
}

impl Summary {
    pub(super) fn empty(gp: Gp, points: DMatrix<f64>) -> Result<Self> {
        prior::check(&gp, Points::of(&points), points.nrows())?;
        gp.kernel().check_points(Points::of(&points), INDUCING, |row| row)?;
        let factor = bound::factor(gp.values(), Points::of(&points))??.into();
        Ok(Self {
            sums: Sums::empty(points.nrows(), gp.mean.functions(Points::of(&points))?)?,
            features: gp.mean.features_about(&points)?,
            prior: PriorAt { gp, points }.into(),
            factor,
        })
    }

    pub(super) fn inducing(&self) -> Inducing<'_> {
        Inducing {
            values: self.prior.gp.values(),
            points: Points::of(&self.prior.points),
            factor: &self.factor,
        }
    }

    /// Checks some data, and passes it to `work`.
    pub(super) fn with_rows(
        &self,
        data: &Observations,
        work: impl FnOnce(RowChunk<'_>) -> Result<()>,
    ) -> Result<()> {
        let PriorAt { gp, points } = &*self.prior;
        ensure_columns("columns in x", points.ncols(), data.points().columns())?;
        gp.kernel().check_points(data.points(), "x", |row| data.rows[row])?;
        if let Some(row) =
            data.known_noise.iter().position(|known| known + gp.values().noise_variance == 0.0)
        {
            let reason = format!(
                "row {} has none, and a sparse model needs some; set it with `with_noise_variance`, or leave it free for `fit`",
                data.rows[row]
            );
            return Err(Error::argument("noise", reason));
        }
        let basis =
            self.features.as_ref().map(|own| own.matrix(data.points(), &data.rows)).transpose()?;
        work(RowChunk {
            basis: basis.as_ref().map(Points::of),
            x: data.points(),
            y: gp.mean.without_function(data)?.as_slice(),
            known_noise: &data.known_noise,
        })
    }

    /// Takes in more rows.
    ///
    /// # Errors
    /// As [`SparseGp::summarize`](super::SparseGp::summarize). The summary is then as it was.
    pub fn update(
        &mut self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<()> {
        self.add_chunks(&mut Observations::chunks(x, y))
    }

    pub(super) fn add_chunks(
        &mut self,
        chunks: &mut dyn Iterator<Item = Result<Observations>>,
    ) -> Result<()> {
        let mut sums = self.sums.clone();
        for chunk in chunks {
            self.with_rows(&chunk?, |rows| sums.add(self.inducing(), rows))?;
        }
        sums.ensure_finite().map(|()| self.sums = sums)
    }

    /// Takes in the rows of another summary.
    ///
    /// # Errors
    /// If its model or its inducing points differ by more than rounding. The summary is then as it was.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if let Some(difference) = self.difference(other) {
            let reason = format!(
                "they differ in {difference}; summarise every shard with one model, from `SparseGp::at`"
            );
            return Err(Error::argument("summaries to merge", reason));
        }
        let mut sums = self.sums.clone();
        sums.merge(&other.sums);
        sums.ensure_finite().map(|()| self.sums = sums)
    }

    fn difference(&self, other: &Self) -> Option<String> {
        // A reader of text, such as serde_json by default, can change a number's last bits.
        let is_near = |a: &f64, b: &f64| (a - b).abs() <= 16.0 * f64::EPSILON * a.abs();
        let are_near = |a: &[f64], b: &[f64]| {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_near(a, b))
        };
        let PriorAt { gp, points } = &*self.prior;
        let PriorAt { gp: other_gp, points: other_points } = &*other.prior;
        let mut params = gp.params().iter().zip(other_gp.params());
        if points.shape() != other_points.shape()
            || !are_near(points.as_slice(), other_points.as_slice())
        {
            return Some("their inducing points".into());
        } else if let Some((param, _)) =
            params.find(|(a, b)| a.name() == b.name() && !is_near(&a.value(), &b.value()))
        {
            return Some(format!("the value of {:?}", param.name()));
        }
        let values = Vec::from_iter(gp.params().iter().map(NamedParam::value));
        let are_alike = (gp.params().iter().map(NamedParam::name))
            .eq(other_gp.params().iter().map(NamedParam::name))
            && are_near(gp.table.slot_values(), other_gp.table.slot_values())
            && self.has_basis_of(other)
            && behave_alike([gp, &other_gp.with_values(&values)], points);
        (!are_alike).then(|| "their kernels or means".into())
    }

    fn has_basis_of(&self, other: &Self) -> bool {
        let (points, rows) = (Points::of(&self.prior.points), vec![0; self.prior.points.nrows()]);
        match [self, other]
            .map(|own| own.features.as_ref().and_then(|own| own.matrix(points, &rows).ok()))
        {
            [Some(a), Some(b)] => a.shape() == b.shape() && (&a - b).amax() <= 1e-9 * a.amax(),
            _ => self.sums.moments.shape() == other.sums.moments.shape(),
        }
    }

    /// The number of rows that it has taken in.
    pub fn rows(&self) -> u64 {
        self.sums.rows
    }
}

/// A kernel's smoothness, its columns or a user's code show only in its values: here, at every scale
/// about the points.
fn behave_alike(gps: [&Gp; 2], points: &DMatrix<f64>) -> bool {
    let probes = DMatrix::from_fn(64, points.ncols(), |i, j| {
        points[(i % points.nrows(), j)] + 3f64.powi(i as i32 - 32) * (j + 1) as f64
    });
    let some_points = points.rows(0, points.nrows().min(64));
    let have_one_mean = |x: &DMatrix<f64>, row| {
        let Ok(at) = Observations::new(&x.rows(row, 1), &[0.0]) else { return true };
        gps[0].mean.without_function(&at).ok() == gps[1].mean.without_function(&at).ok()
    };
    let have_one_kernel = |x: &DMatrix<f64>, row| {
        match gps.map(|gp| gp.kernel().matrix(&x.rows(row, 1), &some_points).ok()) {
            // A Matérn's ν and a sphere's radius are no parameters, so may differ in their last bits.
            [Some(a), Some(b)] => (&a - b).amax() <= 1e-11 * a.amax(),
            [a, b] => a == b,
        }
    };
    [points, &probes].into_iter().all(|x| {
        (0..x.nrows()).all(|row| have_one_mean(x, row) && (row >= 64 || have_one_kernel(x, row)))
    })
}

impl fmt::Debug for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Summary")
            .field("gp", &self.prior.gp)
            .field("inducing_points", &self.prior.points.nrows())
            .field("rows", &self.rows())
            .finish_non_exhaustive()
    }
}
