//! The marginal likelihood of Gaussian targets, as the search sees it.

use crate::Result;
use crate::fit::Request;
use crate::numeric::{GradientAndCurvature, vector};
use crate::solver::{Covariance, Derivatives, Plan, Probes, Solution, Solved, Workspace};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;

/// For columns of targets that are independent and have one covariance.
pub(crate) struct GaussianLikelihood<'a> {
    covariance: &'a dyn Covariance,
    /// The fraction of each row's prior variance that was added to its noise, and the largest and the mean
    /// of those amounts.
    fraction: f64,
    pub largest_jitter: f64,
    pub mean_jitter: f64,
    pub solved: Solved,
    probes: Option<Probes>,
}

impl<'a> GaussianLikelihood<'a> {
    /// `None` if rounding leaves it no value. The `targets` are less their mean, a column after another.
    pub fn new(
        plan: &Plan,
        covariance: &'a dyn Covariance,
        fraction: f64,
        noise: impl Fn(usize) -> f64,
        targets: Vec<f64>,
        basis: Option<&DMatrix<f64>>,
    ) -> Result<Option<Self>> {
        let mut noises = DVector::from(covariance.diagonal()) * fraction;
        let (largest_jitter, mean_jitter) = (noises.max(), noises.mean());
        noises.iter_mut().enumerate().for_each(|(row, jitter)| *jitter += noise(row));
        let solved = plan.solve(covariance, noises.data.into(), targets, basis)?;
        Ok(solved.ok().map(|solved| Self {
            covariance,
            fraction,
            largest_jitter,
            mean_jitter,
            solved,
            probes: plan.probes,
        }))
    }

    pub fn value(&self) -> f64 {
        self.solved.log_likelihood()
    }

    /// W·1, by which a constant mean moves the whitened targets.
    pub fn whitened_ones(&self) -> DVector<f64> {
        let mut ones = DVector::repeat(self.solved.solution.rows(), 1.0);
        self.solved.factor.whiten(ones.as_mut_slice());
        ones
    }

    /// Lets `change` alter each column of whitened targets, given its index. There must be no basis.
    pub fn change_targets(&mut self, mut change: impl FnMut(usize, &mut [f64])) {
        let (n, columns) = (self.solved.solution.rows(), self.solved.solution.columns);
        let mut whitened = std::mem::take(&mut self.solved.solution.whitened);
        whitened
            .as_mut_slice()
            .chunks_mut(n)
            .enumerate()
            .for_each(|(index, column)| change(index, column));
        self.solved = Solved::new(self.solved.factor.clone(), whitened, columns);
    }

    /// Takes from each `chosen` column its generalised least-squares mean, 1ᵀα / 1ᵀA⁻¹1, and returns those.
    pub fn remove_means(&mut self, chosen: impl Fn(usize) -> bool) -> Vec<f64> {
        self.remove_multiples(self.whitened_ones().as_slice(), chosen)
    }

    /// The same for a mean that acts on some rows only, given the whitened `ones` of those.
    pub fn remove_multiples(&mut self, ones: &[f64], chosen: impl Fn(usize) -> bool) -> Vec<f64> {
        let mut means = Vec::new();
        self.change_targets(|index, column| {
            means.push(if chosen(index) {
                vector::dot(column, ones) / vector::dot(ones, ones)
            } else {
                0.0
            });
            vector::add_scaled(column, -means[index], ones);
        });
        means
    }

    /// α for one column that stands for them all, whose yᵀα is their average.
    pub fn typical_weights(&self) -> Cow<'_, DVector<f64>> {
        let Solution { whitened, columns, .. } = &self.solved.solution;
        if *columns == 1 {
            return Cow::Borrowed(self.solved.weights());
        }
        let mut typical = DVector::zeros(self.solved.solution.rows());
        for column in whitened.as_slice().chunks(typical.len()) {
            let sign = vector::dot(column, typical.as_slice()).signum();
            vector::add_scaled(typical.as_mut_slice(), sign, column);
        }
        typical *=
            whitened.norm() / (*columns as f64).sqrt() / typical.norm().max(f64::MIN_POSITIVE);
        self.solved.factor.weigh(typical.as_mut_slice());
        Cow::Owned(typical)
    }

    /// For the average column, with the products of the typical one.
    pub fn derivatives(&self, typical: &DVector<f64>) -> Result<Derivatives> {
        self.solved.derivatives(
            self.covariance,
            self.fraction,
            Some(typical.as_slice()),
            &mut Workspace::with_probes(self.probes),
        )
    }

    /// For a model whose first slots are the covariance's and then the noise variance. With
    /// `is_scale_solved`, each column's scale follows them to its best value.
    pub fn slopes(
        &self,
        request: &Request<'_>,
        is_scale_solved: bool,
    ) -> Result<GradientAndCurvature> {
        let (typical, count) = (self.typical_weights(), self.solved.solution.columns as f64);
        let mut each = self.derivatives(&typical)?;
        each.gradient.pop();
        let (n, size) = (typical.len(), -2.0 * self.solved.solution.terms.data_fit() / count);
        let columns = request
            .project_vectors(n, each.products.chunks_exact(n).chain([typical.as_slice()]))?;
        let with_scale = columns.tr_mul(&typical);
        let mut slopes = request.slopes(
            &self.solved,
            &each.gradient,
            columns,
            each.resolution(self.value() / count),
        );
        if is_scale_solved && size > 0.0 {
            slopes.curvature.ger(-0.5 / size, &with_scale, &with_scale, 1.0);
        }
        Ok(slopes * count)
    }
}

impl Request<'_> {
    /// The slopes of a Gaussian likelihood, from its `gradient` by the slots.
    ///
    /// The curvature is the average of the observed and the expected information, ½·VᵀPV, which needs no
    /// further cubic work. The `columns` of V are (∂A/∂θ)·α, and for a mean √2 times its own derivative.
    pub fn slopes(
        &self,
        solved: &Solved,
        gradient: &[f64],
        columns: DMatrix<f64>,
        resolution: f64,
    ) -> GradientAndCurvature {
        GradientAndCurvature {
            gradient: self.project(gradient),
            curvature: solved.information(columns),
            resolution,
        }
    }
}
