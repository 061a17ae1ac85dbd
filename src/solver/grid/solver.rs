//! The grid as a solver.

use super::axes::Axes;
use super::eigenbasis::{Eigenbasis, kronecker_product};
use crate::Result;
use crate::kernels::FLOPS_PER_ENTRY;
use crate::numeric::{EIGEN_SIZE, memory, vector};
use crate::solver::factorization::{Cost, Differentiation, Factorization, Solver};
use crate::solver::query::Predict;
use crate::solver::{Covariance, Derivatives, Effort, Gram, Root, Solution, Workspace};
use nalgebra::DVector;
use std::sync::Arc;

const ADVICE: &str = "use a part of the grid, or `vecchia::VecchiaGp`";
/// On fewer rows the dense solver is quick enough, and its updates are quicker.
const LEAST_ROWS: usize = 900;
/// The cells on which a search looks for optima.
const PILOT_ROWS: usize = 2500;

pub(crate) struct Grid(Arc<Axes>);

impl Grid {
    /// For rows that all have one noise.
    pub fn if_faster(gram: Gram<'_>, memory_limit: u64) -> Option<Self> {
        let (n, columns) = (gram.order(), gram.points.columns());
        (n >= LEAST_ROWS && columns > 1).then_some(())?;
        memory::check("a grid", (n * (columns.min(16) + 6)) as f64, memory_limit, ADVICE).ok()?;
        let variances = DVector::from(gram.diagonal());
        let reference = variances.imax();
        variances[reference].is_normal().then_some(())?;
        let grid = Self(Axes::find(gram.kernel.tree, gram.points, reference)?.into());
        (grid.cost().effort.flops < Effort::cubic(n).flops).then_some(grid)
    }
}

impl Axes {
    fn sum_of_powers(&self, power: i32) -> f64 {
        self.sizes().map(|size| (size as f64).powi(power)).sum()
    }
}

impl Solver for Grid {
    fn cost(&self) -> Cost {
        let (rows, axes) = (self.0.cells.len(), &self.0);
        let of_axes = 30.0 * axes.sum_of_powers(3) + 8.0 * FLOPS_PER_ENTRY * axes.sum_of_powers(2);
        let effort =
            Effort::linear(rows, of_axes / rows as f64 + 40.0 * axes.sum_of_powers(1) + 4e3);
        Cost {
            effort: Effort { is_threaded: rows > 4 * PILOT_ROWS, ..effort },
            size: 12.0 * rows as f64 + EIGEN_SIZE * axes.sum_of_powers(2),
            rounding_rows: rows,
            jitter_rows: rows,
            cancellation: 4.0 * f64::EPSILON,
            advice: ADVICE,
        }
    }

    fn gradient_size(&self, slots: usize) -> f64 {
        (2 * slots + 10) as f64 * self.0.cells.len() as f64
            + (slots + 6) as f64 * self.0.sum_of_powers(2)
    }

    /// The rows' `noise` may differ only by a search's jitter.
    fn factor(
        &self,
        covariance: &dyn Covariance,
        noise: Vec<f64>,
        targets: &mut [f64],
    ) -> Result<Result<Arc<dyn Factorization>, usize>> {
        let kernel = covariance.gram().expect("it was chosen for a kernel").kernel;
        let factor =
            Eigenbasis::new(self.0.clone(), kernel, noise.into_iter().fold(0.0, f64::max))?
                .ok_or(0);
        Ok(factor.inspect(|factor| factor.whiten(targets)).map(|factor| Arc::new(factor) as _))
    }

    fn pilot_rows(&self) -> Option<usize> {
        (self.0.cells.len() > 4000).then_some(PILOT_ROWS)
    }

    fn subset(&self, count: usize) -> Option<Vec<usize>> {
        Some(self.0.subgrid(count))
    }
}

impl Eigenbasis {
    /// Sets the rows from a tensor. Its room was checked for, and if that has gone since, they are not finite, which is an error.
    fn read(&self, tensor: Result<Vec<f64>>, of_rows: &mut [f64]) {
        match tensor {
            Ok(tensor) => self.axes.read(&tensor, of_rows),
            Err(_) => of_rows.fill(f64::NAN),
        }
    }
}

impl Root for Eigenbasis {
    fn whiten(&self, b: &mut [f64]) {
        for b in b.chunks_mut(self.scales.len()) {
            match self.analysed(b) {
                Ok(coefficients) => b.copy_from_slice(&coefficients),
                lacking => self.read(lacking, b),
            }
            vector::multiply(b, &self.scales);
        }
    }

    fn weigh(&self, b: &mut [f64]) {
        b.chunks_mut(self.scales.len())
            .for_each(|b| self.read(self.synthesised(self.scaled(b)), b));
    }

    fn predictions(&self) -> Option<&dyn Predict> {
        Some(self)
    }
}

impl Factorization for Eigenbasis {
    fn log_determinant(&self) -> f64 {
        -2.0 * vector::log_product(&self.scales)
    }

    fn least_scaled_eigenvalue(&self) -> Option<f64> {
        Some(
            (self.spectrum.iter().copied().fold(f64::MAX, f64::min) + self.noise)
                / (self.variance + self.noise),
        )
    }

    fn check_inverse_memory(
        &self,
        what: &'static str,
        solution: &Solution,
        limit: u64,
    ) -> Result<()> {
        let vectors = 6 + solution.columns + solution.corrections.rank();
        memory::check(
            what,
            (vectors * self.scales.len()) as f64 + 8.0 * self.axes.sum_of_powers(2),
            limit,
            ADVICE,
        )
    }

    fn inverse_diagonal(&self, _: &mut Workspace) -> Result<Vec<f64>> {
        let squares = Vec::from_iter(self.vectors.iter().map(|own| own.component_mul(own)));
        let (tensor, mut diagonal) = (
            kronecker_product(squares.iter(), self.scaled(&self.scales))?,
            vec![0.0; self.scales.len()],
        );
        self.axes.read(&tensor, &mut diagonal);
        Ok(diagonal)
    }

    fn derivatives(&self, request: Differentiation<'_>, _: &mut Workspace) -> Result<Derivatives> {
        self.differentiate(request)
    }

    fn fitted(&self, _: &dyn Covariance, solution: &Solution, weights: &[f64]) -> DVector<f64> {
        let (mut coefficients, mut means) =
            (self.scaled(solution.whitened.as_slice()), DVector::zeros(weights.len()));
        vector::multiply(&mut coefficients, &self.spectrum);
        self.read(self.synthesised(coefficients), means.as_mut_slice());
        means
    }
}
