//! The eigenvectors of a symmetric matrix: Golub & Van Loan, section 8.3.
//!
//! The reflections and rotations are recorded, and then applied to a few rows at a time, which stay in cache and share
//! nothing. Applied to whole columns, as nalgebra does, they wait on memory and use one thread.

use super::{blocks, vector};
use crate::Result;
use crate::numeric::{Scratch, memory, parallel};
use nalgebra::DMatrix;
use std::ops::Range;

const SLAB: usize = 32;

/// The numbers that it works on, in squares of the order.
pub const EIGEN_SIZE: f64 = 8.0;

/// The eigenvalues, and the vectors as rows, of a finite matrix with entries of about 1. It reads the lower triangle.
pub fn symmetric_eigen(mut matrix: DMatrix<f64>) -> Result<(Vec<f64>, DMatrix<f64>)> {
    let n = matrix.nrows();
    let (mut values, below) = tridiagonalise(matrix.as_mut_slice(), n);
    let sweeps = diagonalise(&mut values, below);
    let mut vectors = memory::zero_matrix(n, n)?;
    let slabs = blocks(0..n, SLAB).zip(vectors.as_mut_slice().chunks_mut(SLAB * n));
    parallel::map(slabs, 8.0 * (n as f64).powi(3), |(rows, out)| {
        let mut slab = Scratch::filled(SLAB * n, 0.0);
        let slab = slab.as_chunks_mut::<SLAB>().0;
        rows.clone().enumerate().for_each(|(i, row)| slab[row][i] = 1.0);
        vector::vectorized(
            #[inline(always)]
            || {
                for (k, column) in matrix.as_slice().chunks(n).enumerate() {
                    reflect(&mut slab[k + 1..], &column[k + 1..]);
                }
                for (columns, rotations) in &sweeps {
                    rotate(&mut slab[columns.clone()], rotations);
                }
            },
        );
        for (i, out) in out.chunks_exact_mut(n).enumerate() {
            out.iter_mut().zip(&*slab).for_each(|(entry, column)| *entry = column[i]);
        }
    });
    Ok((values, vectors))
}

/// The diagonal and the entries below it. Leaves under each column's diagonal the v of its reflection, I − vvᵀ.
fn tridiagonalise(matrix: &mut [f64], n: usize) -> (Vec<f64>, Vec<f64>) {
    let (mut diagonal, mut below) = (vec![0.0; n], vec![0.0; n]);
    // The last step's change, −vwᵀ − wvᵀ, is made to each column just before this step reads it.
    let (mut last, mut w) = (vec![0.0; n], vec![0.0; n]);
    for k in 0..n {
        let change = |j: usize, column: &mut [f64]| {
            vector::add_scaled(&mut column[j..], -w[j], &last[j..]);
            vector::add_scaled(&mut column[j..], -last[j], &w[j..]);
        };
        let (v, rest) = matrix[k * n..].split_at_mut(n);
        change(k, v);
        diagonal[k] = v[k];
        let norm = vector::dot(&v[k + 1..], &v[k + 1..]).sqrt();
        if norm > 1e-100 {
            below[k] = -norm.copysign(v[k + 1]);
            v[k + 1] -= below[k];
            let scale = (norm * v[k + 1].abs()).sqrt().recip();
            vector::map(&mut v[k + 1..], |entry| entry * scale);
        }
        let mut product = vec![0.0; n];
        for (column, j) in rest.chunks_exact_mut(n).zip(k + 1..) {
            change(j, column);
            product[j] += vector::dot(&column[j..], &v[j..]);
            vector::add_scaled(&mut product[j + 1..], v[j], &column[j + 1..]);
        }
        let along = 0.5 * vector::dot(&product[k + 1..], &v[k + 1..]);
        vector::add_scaled(&mut product[k + 1..], -along, &v[k + 1..]);
        last.copy_from_slice(v);
        w = product;
    }
    (diagonal, below)
}

/// Some columns, and a cosine and a sine for each two that are adjacent, from the first on.
type Sweep = (Range<usize>, Vec<(f64, f64)>);

/// Implicit QR steps with Wilkinson's shift, which leave the eigenvalues on the `diagonal`.
fn diagonalise(diagonal: &mut [f64], mut below: Vec<f64>) -> Vec<Sweep> {
    let size = diagonal.iter().chain(&below).fold(0.0, |most, entry| entry.abs().max(most));
    let (mut sweeps, negligible) = (Vec::new(), 0.5 * f64::EPSILON * size);
    for end in (1..diagonal.len()).rev() {
        while below[end - 1].abs() > negligible {
            let start = (0..end).rfind(|&k| below[k].abs() <= negligible).map_or(0, |k| k + 1);
            let (half, corner) = (0.5 * (diagonal[end - 1] - diagonal[end]), below[end - 1]);
            let shift =
                diagonal[end] - corner * corner / (half + half.hypot(corner).copysign(half));
            let (mut x, mut bulge) = (diagonal[start] - shift, below[start]);
            let mut rotations = Vec::with_capacity(end - start);
            for k in start..end {
                let norm = (x * x + bulge * bulge).sqrt();
                let (cos, sin) = if norm > 1e-140 { (x / norm, bulge / norm) } else { (1.0, 0.0) };
                if k > start {
                    below[k - 1] = cos * x + sin * bulge;
                }
                let turn = sin * (diagonal[k + 1] - diagonal[k]) + 2.0 * cos * below[k];
                diagonal[k] += sin * turn;
                diagonal[k + 1] -= sin * turn;
                below[k] = cos * turn - below[k];
                if k + 1 < end {
                    (x, bulge) = (below[k], sin * below[k + 1]);
                    below[k + 1] *= cos;
                }
                rotations.push((cos, sin));
            }
            sweeps.push((start..end + 1, rotations));
        }
    }
    sweeps
}

/// `slab = slab·(I − vvᵀ)`.
#[inline(always)]
fn reflect(slab: &mut [[f64; SLAB]], v: &[f64]) {
    let mut along = [0.0; SLAB];
    for (column, v) in slab.iter().zip(v) {
        for i in 0..SLAB {
            along[i] += column[i] * v;
        }
    }
    // If it sees the slab's height, the compiler vectorises across the columns, with gathers.
    let along = std::hint::black_box(&along[..]);
    vector::outer_map(slab.as_flattened_mut(), along, v, |entry, along, v| entry - along * v);
}

#[inline(always)]
fn rotate(slab: &mut [[f64; SLAB]], rotations: &[(f64, f64)]) {
    let mut carried = slab[0];
    for (k, &(cos, sin)) in rotations.iter().enumerate() {
        let next = slab[k + 1];
        for i in 0..SLAB {
            slab[k][i] = cos * carried[i] + sin * next[i];
            carried[i] = cos * next[i] - sin * carried[i];
        }
    }
    slab[rotations.len()] = carried;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vectors_are_orthogonal_and_restore_the_matrix() {
        let kernels: [fn(f64) -> f64; 4] =
            [|r| (-r).exp(), |r| (-r * r).exp(), |_| 1.0, |r| f64::from(r == 0.0)];
        for (n, kernel) in
            [1, 2, 3, 33, 150].into_iter().flat_map(|n| kernels.map(|kernel| (n, kernel)))
        {
            let matrix = DMatrix::from_fn(n, n, |i, j| kernel(i.abs_diff(j) as f64 / 20.0));
            let (values, rows) = symmetric_eigen(matrix.clone()).unwrap();
            let restored = rows.transpose() * DMatrix::from_diagonal(&values.into()) * &rows;
            assert!((restored - matrix).amax() < 1e-12);
            assert!((&rows * rows.transpose() - DMatrix::identity(n, n)).amax() < 1e-13);
        }
    }
}
