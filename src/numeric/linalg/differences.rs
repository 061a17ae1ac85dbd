//! Sums of squared differences between two sets of points, which with many columns are most of a
//! kernel's work.
//!
//! Subtracting before scaling keeps every digit of points far from the origin.

use super::Points;
use crate::numeric::Scratch;
use pulp::{Arch, Simd, WithSimd};
use std::ops::Range;

/// The vectors of points that are worked on together: enough to hide the latency of an addition.
const RUN: usize = 3;

/// `block[i, j] = Σ_d ((a[i, d] − b[j, d])·scales[d])²`, for a column-major block.
pub fn squared_distances(a: Points<'_>, b: Points<'_>, scales: &[f64], block: &mut [f64]) {
    Arch::new().dispatch(Distances { a, b, scales, block });
}

/// `Σ weights[i, j]·((a[i] − b[j])·scale)²`, for column-major weights.
pub fn weighted_squares(weights: &[f64], a: &[f64], b: &[f64], scale: f64) -> f64 {
    Arch::new().dispatch(WeightedSquares { weights, a, b, scale })
}

/// The same for `slopes∘weights`. With G = slopes[i, j]·((a[i] − b[j])·scale)², it also adds G·β to the first of the `products` and
/// Gᵀα to the second, for the `multiplicands` α and β. All three are multiplied by `factor`.
pub fn weighted_squares_and_products(
    [slopes, weights]: [&[f64]; 2],
    [a, b]: [&[f64]; 2],
    [scale, factor]: [f64; 2],
    multiplicands: [&[f64]; 2],
    products: [&mut [f64]; 2],
) -> f64 {
    let squares = WeightedSquares { weights, a, b, scale };
    Arch::new().dispatch(WithProducts { squares, slopes, factor, multiplicands, products })
}

struct Distances<'a> {
    a: Points<'a>,
    b: Points<'a>,
    scales: &'a [f64],
    block: &'a mut [f64],
}

impl WithSimd for Distances<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (len, lanes) = (self.a.len(), S::F64_LANES);
        let (mut run, others) = (Scratch::new(RUN * lanes * self.scales.len()), packed(self.b));
        let whole = len - len % (RUN * lanes);
        for first in (0..whole).step_by(RUN * lanes) {
            self.fill::<S, RUN>(simd, first..first + RUN * lanes, &mut run, &others);
        }
        for first in (whole..len).step_by(lanes) {
            self.fill::<S, 1>(simd, first..len.min(first + lanes), &mut run, &others);
        }
    }
}

impl Distances<'_> {
    /// Fills `rows` of the block, which take `V` vectors, with each sum kept in a register.
    #[inline(always)]
    fn fill<S: Simd, const V: usize>(
        &mut self,
        simd: S,
        rows: Range<usize>,
        run: &mut [f64],
        others: &[f64],
    ) {
        let run = &mut S::as_mut_simd_f64s(run).0.as_chunks_mut::<V>().0[..self.scales.len()];
        for (column, coordinates) in run.iter_mut().enumerate() {
            *coordinates = load(simd, &self.a.column(column)[rows.clone()]);
        }
        for (j, out) in self.block.chunks_exact_mut(self.a.len()).enumerate() {
            let (mut sums, mut place) = ([simd.splat_f64s(0.0); V], j);
            for (coordinates, &scale) in run.iter().zip(self.scales) {
                let (other, scale) = (simd.splat_f64s(others[place]), simd.splat_f64s(scale));
                for v in 0..V {
                    let gap = simd.mul_f64s(simd.sub_f64s(coordinates[v], other), scale);
                    sums[v] = simd.mul_add_e_f64s(gap, gap, sums[v]);
                }
                place += self.b.len();
            }
            match S::as_mut_simd_f64s(&mut out[rows.clone()]) {
                (whole, []) => whole[..V].copy_from_slice(&sums),
                (_, part) => simd.partial_store_f64s(part, sums[0]),
            }
        }
    }
}

/// The columns side by side, since far apart they may compete for the same lines of the cache.
#[inline(always)]
fn packed(x: Points<'_>) -> Scratch {
    let mut packed = Scratch::new(x.len() * x.columns());
    for (column, place) in packed.chunks_exact_mut(x.len().max(1)).enumerate() {
        place.copy_from_slice(x.column(column));
    }
    packed
}

/// `V` whole vectors, or part of one and zeros.
#[inline(always)]
fn load<S: Simd, const V: usize>(simd: S, values: &[f64]) -> [S::f64s; V] {
    match S::as_simd_f64s(values) {
        ([], part) if V == 1 => [simd.partial_load_f64s(part); V],
        (whole, _) => whole.as_chunks::<V>().0[0],
    }
}

struct WeightedSquares<'a> {
    weights: &'a [f64],
    a: &'a [f64],
    b: &'a [f64],
    scale: f64,
}

impl WithSimd for WeightedSquares<'_> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let (len, lanes) = (self.a.len(), S::F64_LANES);
        let (whole, mut total) = (len - len % (RUN * lanes), simd.splat_f64s(0.0));
        for first in (0..whole).step_by(RUN * lanes) {
            total = self.add::<S, RUN>(simd, first..first + RUN * lanes, total);
        }
        for first in (whole..len).step_by(lanes) {
            total = self.add::<S, 1>(simd, first..len.min(first + lanes), total);
        }
        simd.reduce_sum_f64s(total)
    }
}

impl WeightedSquares<'_> {
    #[inline(always)]
    fn add<S: Simd, const V: usize>(
        &self,
        simd: S,
        rows: Range<usize>,
        mut total: S::f64s,
    ) -> S::f64s {
        let (a, scale) = (load::<S, V>(simd, &self.a[rows.clone()]), simd.splat_f64s(self.scale));
        let (mut sums, mut place) = ([simd.splat_f64s(0.0); V], rows.start);
        for &b in self.b {
            let weights = load::<S, V>(simd, &self.weights[place..][..rows.len()]);
            for v in 0..V {
                let gap = simd.mul_f64s(simd.sub_f64s(a[v], simd.splat_f64s(b)), scale);
                sums[v] = simd.mul_add_e_f64s(simd.mul_f64s(weights[v], gap), gap, sums[v]);
            }
            place += self.a.len();
        }
        for sum in sums {
            total = simd.add_f64s(total, sum);
        }
        total
    }
}

struct WithProducts<'a> {
    squares: WeightedSquares<'a>,
    slopes: &'a [f64],
    factor: f64,
    multiplicands: [&'a [f64]; 2],
    products: [&'a mut [f64]; 2],
}

impl WithSimd for WithProducts<'_> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) -> f64 {
        let (len, lanes) = (self.squares.a.len(), S::F64_LANES);
        let (whole, mut total) = (len - len % (RUN * lanes), simd.splat_f64s(0.0));
        let mut by_column = Scratch::filled(lanes * self.squares.b.len(), 0.0);
        let by_column = S::as_mut_simd_f64s(&mut by_column).0;
        for first in (0..whole).step_by(RUN * lanes) {
            total = self.add::<S, RUN>(simd, first..first + RUN * lanes, total, by_column);
        }
        for first in (whole..len).step_by(lanes) {
            total = self.add::<S, 1>(simd, first..len.min(first + lanes), total, by_column);
        }
        for (product, &mut sums) in self.products[1].iter_mut().zip(by_column) {
            *product += self.factor * simd.reduce_sum_f64s(sums);
        }
        self.factor * simd.reduce_sum_f64s(total)
    }
}

impl WithProducts<'_> {
    #[inline(always)]
    fn add<S: Simd, const V: usize>(
        &mut self,
        simd: S,
        rows: Range<usize>,
        mut total: S::f64s,
        by_column: &mut [S::f64s],
    ) -> S::f64s {
        let (WeightedSquares { weights, a, b, scale }, [alpha, beta]) =
            (&self.squares, self.multiplicands);
        let (mut place, height, scale) = (rows.start, a.len(), simd.splat_f64s(*scale));
        let (a, alpha) =
            (load::<S, V>(simd, &a[rows.clone()]), load::<S, V>(simd, &alpha[rows.clone()]));
        let [mut sums, mut by_row] = [[simd.splat_f64s(0.0); V]; 2];
        for ((&b, &beta), by_column) in b.iter().zip(beta).zip(by_column) {
            let weights = load::<S, V>(simd, &weights[place..][..rows.len()]);
            let slopes = load::<S, V>(simd, &self.slopes[place..][..rows.len()]);
            for v in 0..V {
                let gap = simd.mul_f64s(simd.sub_f64s(a[v], simd.splat_f64s(b)), scale);
                let entry = simd.mul_f64s(simd.mul_f64s(slopes[v], gap), gap);
                sums[v] = simd.mul_add_e_f64s(entry, weights[v], sums[v]);
                by_row[v] = simd.mul_add_e_f64s(entry, simd.splat_f64s(beta), by_row[v]);
                *by_column = simd.mul_add_e_f64s(entry, alpha[v], *by_column);
            }
            place += height;
        }
        let by_row: &[f64] = bytemuck::cast_slice(&by_row);
        for (product, sum) in self.products[0][rows].iter_mut().zip(by_row) {
            *product += self.factor * sum;
        }
        for sum in sums {
            total = simd.add_f64s(total, sum);
        }
        total
    }
}
