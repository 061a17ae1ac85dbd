//! The two exact solvers, behind one face.

use super::Gp;
use super::covariance::Gram;
use super::dense::Dense;
use super::factored::Factored;
use super::line::Line;
use super::objectives::Derivatives;
use super::precision::Precision;
use crate::Result;
use nalgebra::DVector;
use std::ops::{Deref, DerefMut};

#[derive(Clone)]
pub(crate) enum Solver {
    Dense(Box<Dense>),
    Line(Box<Line>),
}

impl Solver {
    pub fn dense(&self) -> Option<&Dense> {
        if let Self::Dense(dense) = self { Some(dense) } else { None }
    }

    pub(super) fn line(&self) -> Option<&Line> {
        if let Self::Line(line) = self { Some(line) } else { None }
    }

    /// The diagonal of P.
    pub(super) fn precision_diagonal(&self, gp: &Gp) -> Result<DVector<f64>> {
        match self {
            Self::Dense(dense) => {
                Dense::check_beside(
                    "leave-one-out",
                    1.0,
                    1.0,
                    dense.factor.order(),
                    gp.memory_limit,
                )?;
                Ok(Precision::new(dense)?.diagonal)
            }
            Self::Line(line) => {
                line.check_memory(
                    "leave-one-out",
                    4.0 * self.solution.whitened.len() as f64,
                    gp.memory_limit,
                )?;
                Ok(self.precisions(line.inverse_diagonal()))
            }
        }
    }

    /// Refuses the gradient on `n` rows if there is no room for it.
    pub(super) fn check_gradient_memory(&self, n: usize, limit: u64) -> Result<()> {
        match self {
            Self::Dense(_) => Dense::check_beside("the likelihood's gradient", 1.0, 1.0, n, limit),
            Self::Line(line) => {
                line.check_memory("the likelihood's gradient", 4.0 * n as f64, limit)
            }
        }
    }

    /// As [`Derivatives::of_likelihood`].
    pub(super) fn derivatives(
        &self,
        gram: &Gram<'_>,
        nugget: f64,
        with_products: bool,
    ) -> Result<Derivatives> {
        match self {
            Self::Dense(dense) => Derivatives::of_likelihood(dense, gram, nugget, with_products),
            Self::Line(line) => line.derivatives(nugget, with_products),
        }
    }
}

impl Deref for Solver {
    type Target = Factored;

    fn deref(&self) -> &Factored {
        match self {
            Self::Dense(dense) => &**dense,
            Self::Line(line) => &line.factored,
        }
    }
}

impl DerefMut for Solver {
    fn deref_mut(&mut self) -> &mut Factored {
        match self {
            Self::Dense(dense) => &mut **dense,
            Self::Line(line) => &mut line.factored,
        }
    }
}
