//! Maps and simulators with up to millions of rows, by Vecchia's approximation.
//!
//! The rows are put in order from coarse to fine, and each is taken to depend on only the nearest of those before it. With m such
//! neighbours, a likelihood takes O(n·m³) time and O(n·m) memory. "Nearest" is by the kernel's own scales, so any columns will do.
//!
//! For counts and labels, see `with_neighbors` on [`GeneralizedGp`](crate::generalized::GeneralizedGp::with_neighbors) and
//! [`Classifier`](crate::classification::Classifier::with_neighbors).

use crate::Result;
use crate::data::{Inputs, Observations, Outputs};
use crate::fit::{FitOptions, ParamTable, model_methods};
use crate::gp::{Gp, Posterior};
use crate::params::{NamedParam, ParamChange};
use crate::solver::check_neighbors;
use std::fmt;

/// A [`Gp`], and the number of neighbours on which each row depends.
///
/// It gives an ordinary [`Posterior`], whose likelihood is the approximation's. Each prediction is exact given some three to six times
/// as many rows, near and far. [`sample`](crate::ProcessExt::sample) takes linear time, and so simulates whole maps, but there are no
/// draws of functions. An update conditions afresh.
///
/// Thirty neighbours suit most maps, and a fit's [report](crate::fit::FitReport::neighbor_gain) says whether more would matter. With
/// as many as there are rows it is exact, as it is wherever `Gp` has the state-space solver.
///
/// ```
/// use covary::{prelude::*, vecchia::VecchiaGp};
///
/// let x: Vec<[f64; 2]> = (0..2000).map(f64::from).map(|i| [(i * i).sin(), (i * 0.618).fract()]).collect();
/// let y: Vec<f64> = x.iter().map(|[a, b]| (4.0 * a).sin() + b * b + 0.05 * (1e4 * a * b).sin()).collect();
/// let posterior = VecchiaGp::new(Gp::new(Matern::new(1.0)), 30).fit(&x, &y)?;
/// assert!((posterior.mean_at(&[0.25, 0.5])? - 1.09).abs() < 0.03);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct VecchiaGp {
    gp: Gp,
    neighbors: usize,
}

impl VecchiaGp {
    /// The approximation of `gp` with this many `neighbors`. Its [memory limit](Gp::with_memory_limit) applies.
    pub fn new(gp: Gp, neighbors: usize) -> Self {
        Self { gp, neighbors }
    }

    /// The model that is approximated.
    pub fn gp(&self) -> &Gp {
        &self.gp
    }

    /// The number of neighbours.
    pub fn neighbors(&self) -> usize {
        self.neighbors
    }

    /// The parameters, which are the [`Gp`]'s.
    pub fn params(&self) -> &[NamedParam] {
        self.gp.params()
    }

    model_methods!(param of gp.table);

    /// Changes one parameter.
    ///
    /// # Errors
    /// As [`Gp::set_param`].
    pub fn set_param(&mut self, name: &str, change: impl ParamChange) -> Result<()> {
        self.gp.set_param(name, change)
    }

    /// The posterior given `y` at `x`, with every parameter as written.
    ///
    /// # Errors
    /// As [`Gp::condition`], and if there are no neighbours.
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<Posterior> {
        Posterior::with_neighbors(
            self.gp.clone(),
            check_neighbors(Some(self.neighbors))?,
            Observations::new(x, y)?,
        )
    }

    /// The posterior at the parameters that maximise the approximate likelihood, times any priors.
    ///
    /// The search is global on 800 of the rows, with the exact model. It follows the best optima through ever more rows, and finds
    /// their neighbours again as the length scales move.
    ///
    /// # Errors
    /// As [`Gp::fit`], and if there are no neighbours.
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<Posterior> {
        self.fit_with(x, y, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if a limit in the options is 0 or the objective is not the default.
    pub fn fit_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<Posterior> {
        self.gp.fit_near(check_neighbors(Some(self.neighbors))?, Observations::new(x, y)?, &options)
    }
}

/// The kernel's formula and a table of the parameters.
impl fmt::Display for VecchiaGp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Gaussian process prior")?;
        self.gp.describe(f)?;
        writeln!(f, "neighbours: {}", self.neighbors)?;
        ParamTable::new(self.gp.params(), None).fmt(f)
    }
}

#[cfg(feature = "serde")]
mod saved {
    use super::{Gp, Result, VecchiaGp, check_neighbors};
    use crate::gp::SavedGp;
    use crate::saved::{Saved, Version, saved_type};

    #[derive(serde::Serialize, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    pub(crate) struct SavedVecchiaGp {
        #[serde(default)]
        covary_format: Version,
        prior: SavedGp,
        neighbors: usize,
    }

    impl Saved for VecchiaGp {
        type Form = SavedVecchiaGp;

        fn to_form(&self) -> Result<SavedVecchiaGp> {
            check_neighbors(Some(self.neighbors))?;
            Ok(SavedVecchiaGp {
                covary_format: Version,
                prior: self.gp.to_form()?,
                neighbors: self.neighbors,
            })
        }

        fn from_form(form: SavedVecchiaGp) -> Result<Self> {
            check_neighbors(Some(form.neighbors))?;
            Ok(Self::new(Gp::from_form(form.prior)?, form.neighbors))
        }
    }

    saved_type!(VecchiaGp);
}
