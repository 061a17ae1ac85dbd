//! The eigenvectors of each axis, and products with those of the grid.

use super::axes::Axes;
use crate::Result;
use crate::kernels::Term;
use crate::numeric::{
    EDGE, Points, blocks, memory, parallel, product_with_transpose, symmetric_eigen,
};
use nalgebra::DMatrix;
use std::sync::Arc;

pub(super) struct Eigenbasis {
    pub axes: Arc<Axes>,
    /// v, the kernel's variance at the reference point. Cₐ is the kernel on an axis's points, over v.
    pub variance: f64,
    /// For each axis, Cₐ's eigenvalues, Qₐ and Qₐᵀ.
    pub values: Vec<Vec<f64>>,
    pub vectors: Vec<DMatrix<f64>>,
    pub transposed: Vec<DMatrix<f64>>,
    pub noise: f64,
    /// For each cell, Λ and (Λ + σ²)^−½.
    pub spectrum: Vec<f64>,
    pub scales: Vec<f64>,
}

/// The tensor whose cells are the products of an entry of each of the `vectors`.
pub(super) fn outer<'a>(vectors: impl Iterator<Item = &'a [f64]>) -> Vec<f64> {
    vectors.fold(vec![1.0], |tensor, vector| {
        let mut product = Vec::with_capacity(tensor.len() * vector.len());
        vector.iter().for_each(|factor| product.extend(tensor.iter().map(|entry| entry * factor)));
        product
    })
}

/// (⊗Mₐ)·`tensor`, for square `matrices`. Each product takes the last axis and puts it first.
pub(super) fn kronecker_product<'a>(
    matrices: impl DoubleEndedIterator<Item = &'a DMatrix<f64>>,
    tensor: Vec<f64>,
) -> Result<Vec<f64>> {
    matrices.rev().try_fold(tensor, |tensor, matrix| {
        product_with_transpose(matrix.as_slice(), &tensor, matrix.ncols())
    })
}

/// The kernel on one axis's `points`.
pub(super) fn axis_matrix(kernel: Term<'_>, points: Points<'_>) -> Result<DMatrix<f64>> {
    let mut matrix = memory::zero_matrix(points.len(), points.len())?;
    for (columns, strip) in
        blocks(0..points.len(), EDGE).zip(matrix.as_mut_slice().chunks_mut(EDGE * points.len()))
    {
        kernel.fill(points, points.rows(columns), strip);
    }
    Ok(matrix)
}

impl Eigenbasis {
    /// `None` if A is not positive definite.
    pub fn new(axes: Arc<Axes>, kernel: Term<'_>, noise: f64) -> Result<Option<Self>> {
        let variance = kernel.value(Points::one(&axes.reference), Points::one(&axes.reference));
        let decompose = |points: &DMatrix<f64>| {
            let matrix = axis_matrix(kernel, Points::of(points))? / variance;
            matrix
                .iter()
                .all(|entry| entry.abs() < 1e50)
                .then(|| symmetric_eigen(matrix))
                .transpose()
        };
        // One axis's vectors can share the threads, which pays unless another is about as long.
        let cubes = Vec::from_iter(axes.sizes().map(|size| (size as f64).powi(3)));
        let (total, longest) =
            (cubes.iter().sum::<f64>(), cubes.iter().copied().fold(0.0, f64::max));
        let flops = if total > 1.5 * longest { 20.0 * total } else { 0.0 };
        let found = parallel::map(&axes.all, flops, |axis| decompose(&axis.points));
        let Some(found) = found.into_iter().collect::<Result<Option<Vec<_>>>>()? else {
            return Ok(None);
        };
        let (mut values, transposed): (Vec<Vec<f64>>, Vec<_>) = found.into_iter().unzip();
        if values
            .iter()
            .any(|all| all.iter().copied().fold(0.0, f64::min) < -1e-9 * all.iter().sum::<f64>())
        {
            return Ok(None);
        }
        values.iter_mut().flatten().for_each(|value| *value = value.max(0.0));

        let spectrum = outer([&[variance][..]].into_iter().chain(values.iter().map(Vec::as_slice)));
        let scales = Vec::from_iter(spectrum.iter().map(|value| (value + noise).sqrt().recip()));
        let vectors = transposed.iter().map(DMatrix::transpose).collect();
        let is_sound = scales.iter().all(|scale| scale.is_normal());
        Ok(is_sound.then_some(Self {
            axes,
            variance,
            values,
            vectors,
            transposed,
            noise,
            spectrum,
            scales,
        }))
    }

    /// Qᵀb.
    pub fn analysed(&self, of_rows: &[f64]) -> Result<Vec<f64>> {
        kronecker_product(self.transposed.iter(), self.axes.tensor_of(of_rows))
    }

    /// Q·`coefficients`, as a tensor.
    pub fn synthesised(&self, coefficients: Vec<f64>) -> Result<Vec<f64>> {
        kronecker_product(self.vectors.iter(), coefficients)
    }

    /// Qᵀ·Wᵀz.
    pub fn scaled(&self, whitened: &[f64]) -> Vec<f64> {
        whitened.iter().zip(&self.scales).map(|(z, scale)| z * scale).collect()
    }
}
