//! Arithmetic on small vectors and matrices whose size is a constant.

use std::array::from_fn;
use std::ops::Range;

/// The most states of one term: a Matérn 5/2 times a cosine. So Φ is a band matrix.
pub(super) const LARGEST_BLOCK: usize = 6;

pub(super) type Vector<const N: usize> = [f64; N];
/// A row at a time.
pub(super) type Square<const N: usize> = [[f64; N]; N];

pub(super) fn vectors<const N: usize>(flat: &[f64]) -> &[Vector<N>] {
    flat.as_chunks().0
}

pub(super) fn vectors_mut<const N: usize>(flat: &mut [f64]) -> &mut [Vector<N>] {
    flat.as_chunks_mut().0
}

pub(super) fn squares<const N: usize>(flat: &[f64]) -> &[Square<N>] {
    vectors(flat).as_chunks().0
}

pub(super) fn squares_mut<const N: usize>(flat: &mut [f64]) -> &mut [Square<N>] {
    vectors_mut(flat).as_chunks_mut().0
}

#[inline(always)]
pub(super) fn dot<const N: usize>(a: &Vector<N>, b: &Vector<N>) -> f64 {
    (1..N).fold(a[0] * b[0], |sum, i| sum + a[i] * b[i])
}

/// a + scale·b.
#[inline(always)]
pub(super) fn plus<const N: usize>(mut a: Vector<N>, scale: f64, b: &Vector<N>) -> Vector<N> {
    (0..N).for_each(|i| a[i] += scale * b[i]);
    a
}

#[inline(always)]
pub(super) fn scaled<const N: usize>(scale: f64, mut a: Vector<N>) -> Vector<N> {
    (0..N).for_each(|i| a[i] *= scale);
    a
}

/// M·x.
#[inline(always)]
pub(super) fn times<const N: usize>(m: &Square<N>, x: &Vector<N>) -> Vector<N> {
    let mut product = [0.0; N];
    (0..N).for_each(|i| product[i] = dot(&m[i], x));
    product
}

/// Mᵀ·x, which is the quicker for a symmetric M.
#[inline(always)]
pub(super) fn transpose_times<const N: usize>(m: &Square<N>, x: &Vector<N>) -> Vector<N> {
    (1..N).fold(scaled(x[0], m[0]), |sum, i| plus(sum, x[i], &m[i]))
}

/// The columns in which row i of Φ can have entries.
#[inline(always)]
fn band<const N: usize>(i: usize) -> Range<usize> {
    (i + 1).saturating_sub(LARGEST_BLOCK)..(i + LARGEST_BLOCK).min(N)
}

/// Φ·x.
#[inline(always)]
pub(super) fn forward<const N: usize>(phi: &Square<N>, x: &Vector<N>) -> Vector<N> {
    match N {
        ..=12 => times(phi, x),
        _ => from_fn(|i| band::<N>(i).map(|k| phi[i][k] * x[k]).sum()),
    }
}

/// Φᵀ·x.
#[inline(always)]
pub(super) fn backward<const N: usize>(phi: &Square<N>, x: &Vector<N>) -> Vector<N> {
    match N {
        ..=12 => transpose_times(phi, x),
        _ => from_fn(|i| band::<N>(i).map(|k| phi[k][i] * x[k]).sum()),
    }
}

/// `m -= a·bᵀ`.
#[inline(always)]
pub(super) fn subtract_outer<const N: usize>(m: &mut Square<N>, a: &Vector<N>, b: &Vector<N>) {
    (0..N).for_each(|i| m[i] = plus(m[i], -a[i], b));
}

#[inline(always)]
pub(super) fn transposed<const N: usize>(m: &Square<N>) -> Square<N> {
    from_fn(|i| from_fn(|j| m[j][i]))
}

/// Φ·M, where row i of Φ is zero outside `spans[i]`.
#[inline(always)]
pub(super) fn product<const N: usize>(
    phi: &Square<N>,
    spans: &[Range<usize>],
    m: &Square<N>,
) -> Square<N> {
    let mut product = [[0.0; N]; N];
    for (i, row) in product.iter_mut().enumerate() {
        *row = match N {
            ..=3 => transpose_times(m, &phi[i]),
            _ => spans[i].clone().fold(*row, |sum, k| plus(sum, phi[i][k], &m[k])),
        };
    }
    product
}

/// Φ·M·Φᵀ for a symmetric M. It is symmetric to the last bit, or the difference would grow.
#[inline(always)]
pub(super) fn sandwich<const N: usize>(
    phi: &Square<N>,
    spans: &[Range<usize>],
    m: &Square<N>,
) -> Square<N> {
    let mut whole = product(phi, spans, &transposed(&product(phi, spans, m)));
    (0..N).for_each(|i| (0..i).for_each(|j| whole[j][i] = whole[i][j]));
    whole
}

/// Carries the state's `mean` to a row and takes in its target. Returns what it had not predicted.
#[inline(always)]
pub(super) fn innovation<const N: usize>(
    mean: &mut Vector<N>,
    phi: &Square<N>,
    h: &Vector<N>,
    gain: &Vector<N>,
    target: f64,
) -> f64 {
    let predicted = forward(phi, mean);
    let innovation = target - dot(h, &predicted);
    *mean = plus(predicted, innovation, gain);
    innovation
}
