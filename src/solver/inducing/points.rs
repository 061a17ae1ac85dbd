//! Inducing points as a model holds them.

use super::selection;
use crate::data::{Inputs, Observations, ensure_columns, read_points};
use crate::kernels::{BoxedKernel, Kernel, Matern, Term};
use crate::numeric::{Points, memory};
use crate::{Error, Result};
use nalgebra::DMatrix;
use std::borrow::Borrow;
use std::sync::Arc;

pub(crate) const INDUCING: &str = "the inducing points";

#[derive(Clone, Debug)]
pub(crate) enum InducingPoints {
    /// So many are yet to be chosen.
    Count(usize),
    /// These were, for that count. A fit chooses again.
    Chosen(usize, Arc<DMatrix<f64>>),
    Given(Result<Arc<DMatrix<f64>>>),
}

impl InducingPoints {
    pub fn at(points: &(impl Inputs + ?Sized)) -> Self {
        Self::Given(read_points(points, INDUCING).map(Arc::new))
    }

    pub fn chosen(&self) -> Option<&Arc<DMatrix<f64>>> {
        if let Self::Given(Ok(points)) | Self::Chosen(_, points) = self {
            Some(points)
        } else {
            None
        }
    }

    /// As the user asked for them.
    pub fn reopened(&self) -> Self {
        if let Self::Chosen(count, _) = self { Self::Count(*count) } else { self.clone() }
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Count(count) => *count,
            _ => self.chosen().map_or(0, |points| points.nrows()),
        }
    }

    pub fn check(&self) -> Result<()> {
        match self {
            Self::Given(Err(error)) => Err(error.clone()),
            _ if self.count() == 0 => Err(Error::argument(
                INDUCING,
                "there are none; give at least one, or a count above 0 and some rows",
            )),
            _ => Ok(()),
        }
    }

    /// The same, and that any points suit a `kernel` on this many `columns`.
    pub fn check_for(&self, kernel: &BoxedKernel, columns: usize) -> Result<()> {
        self.check()?;
        let Some(points) = self.chosen() else { return Ok(()) };
        ensure_columns("columns in x", points.ncols(), columns)?;
        kernel.check_columns(points.ncols())?;
        kernel.check_points(Points::of(points), INDUCING, |row| row)
    }

    /// The points that were given, or a sample of the rows to choose from.
    pub fn candidates(
        &self,
        chunks: impl Iterator<Item = Result<impl Borrow<Observations>>>,
    ) -> Result<DMatrix<f64>> {
        match self {
            Self::Count(count) => selection::sample(chunks, selection::sample_size(*count)),
            Self::Chosen(_, points) => Ok(DMatrix::clone(points)),
            Self::Given(points) => Ok(DMatrix::clone(&*points.clone()?)),
        }
    }

    pub fn choose(&self, kernel: Term<'_>, candidates: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        match self {
            Self::Count(count) => {
                Ok(candidates.select_rows(&selection::choose(kernel, candidates, *count)?))
            }
            _ => Ok(candidates.clone()),
        }
    }

    /// With the points chosen among some rows: for a `kernel`, or with none yet, so as to cover them evenly.
    pub fn among(
        &self,
        data: &Observations,
        kernel: Option<Term<'_>>,
        memory_limit: u64,
    ) -> Result<Self> {
        let (Self::Count(count), 1..) = (self, data.len()) else { return Ok(self.clone()) };
        let [rows, most] =
            [selection::sample_size(*count), *count].map(|size| size.min(data.len()) as f64);
        memory::check("the choice of inducing points", rows * most, memory_limit, "use fewer")?;
        let sample = self.candidates([Ok(data)].into_iter())?;
        let spread = |j| (sample.column(j).max() - sample.column(j).min()).max(f64::MIN_POSITIVE);
        let rough = Matern::ard((0..sample.ncols()).map(spread)).with_nu(0.5).boxed();
        let theta = Vec::from_iter(rough.params().iter().map(|param| param.value()));
        let rows = selection::choose(kernel.unwrap_or(rough.term(&theta)), &sample, *count)?;
        Ok(Self::Chosen(*count, sample.select_rows(&rows).into()))
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SavedInducing {
    Count(usize),
    Points(Vec<Vec<f64>>),
    Chosen { count: usize, points: Vec<Vec<f64>> },
}

#[cfg(feature = "serde")]
impl InducingPoints {
    pub fn saved_size(&self) -> f64 {
        self.chosen().map_or(0.0, |points| crate::saved::size_of_rows(points.shape()))
    }

    pub fn to_form(&self) -> Result<SavedInducing> {
        Ok(match self {
            Self::Count(count) => SavedInducing::Count(*count),
            Self::Chosen(count, points) => {
                SavedInducing::Chosen { count: *count, points: crate::saved::rows(points) }
            }
            Self::Given(points) => SavedInducing::Points(crate::saved::rows(&*points.clone()?)),
        })
    }

    pub fn from_form(form: SavedInducing) -> Result<Self> {
        Ok(match form {
            SavedInducing::Count(count) => Self::Count(count),
            SavedInducing::Chosen { count, points } => {
                Self::Chosen(count.max(1), read_points(&points, INDUCING)?.into())
            }
            SavedInducing::Points(points) => {
                Self::Given(Ok(read_points(&points, INDUCING)?.into()))
            }
        })
    }
}
