//! The settings of the local model.

use crate::data::MultiObservations;
use crate::error::ensure_within;
use crate::gp::Gp;
use crate::{Error, Result};

const MOST_NEIGHBOURS: usize = 4096;

/// A mixture of local experts, before any data.
///
/// ```
/// use covary::{local::LocalGp, prelude::*};
///
/// let x: Vec<f64> = (0..300).map(|i| f64::from(i) / 30.0).collect();
/// let y: Vec<[f64; 2]> = x.iter().map(|x| [x.sin(), x.cos()]).collect();
/// let model = LocalGp::new().with_gp(Gp::new(Rbf::new(1.0))).with_neighbors(30).with_max_experts(1);
/// let outputs = model.fit(&x, &y)?.predict(&[2.0])?;
/// approx::assert_relative_eq!(outputs[1].mean()[0], 2f64.cos(), epsilon = 1e-4);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LocalGp {
    pub(super) gp: Option<Gp>,
    pub(super) neighbours: usize,
    pub(super) most_experts: usize,
}

impl Default for LocalGp {
    fn default() -> Self {
        Self { gp: None, neighbours: 100, most_experts: 6 }
    }
}

impl LocalGp {
    /// Experts with a Matérn 5/2 kernel that has a length scale for each column. Distances count each
    /// column by its spread and by its relevance, so its units do not matter.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes each expert this model, with its free parameters learned for each region and output. Its
    /// mean must have no basis. Distances then count each column by its spread alone.
    #[must_use]
    pub fn with_gp(self, gp: Gp) -> Self {
        Self { gp: Some(gp), ..self }
    }

    /// Sets the rows that a query uses, from 1 to 4,096. The default is 100. More predict better, at
    /// a cubic cost, but blur the modes where the data is thin.
    #[must_use]
    pub fn with_neighbors(self, count: usize) -> Self {
        Self { neighbours: count, ..self }
    }

    /// Sets the most modes that a query may find, which is 6 by default. With 1 it is a plain local GP.
    #[must_use]
    pub fn with_max_experts(self, count: usize) -> Self {
        Self { most_experts: count, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure_within("number of neighbours", self.neighbours, 1..=MOST_NEIGHBOURS)?;
        if self.most_experts == 0 {
            Err(Error::argument("limit on experts", "it is 0; allow at least 1"))
        } else if self.gp.as_ref().is_some_and(|gp| gp.mean.has_basis()) {
            Err(Error::argument(
                "mean",
                "an expert may have too few rows for a basis; add a `Linear` kernel instead",
            ))
        } else {
            Ok(())
        }
    }

    pub(super) fn check_points(&self, data: &MultiObservations) -> Result<()> {
        self.gp.iter().try_for_each(|gp| {
            gp.check(data.x.ncols())?;
            gp.kernel().check_points(crate::data::Points::of(&data.x), "x", |row| data.rows[row])
        })
    }
}
