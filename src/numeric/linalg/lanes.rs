//! Several small symmetric matrices at once, one in each lane of a vector.
//!
//! A matrix is its lower triangle, row after row. A factor holds the reciprocals of its diagonal.

use pulp::{Arch, Simd, WithSimd};

pub const LANES: usize = 8;

pub type Lane = [f64; LANES];

/// The entries in a lower triangle of this order, which is also where that row starts.
pub const fn triangle(order: usize) -> usize {
    order * (order + 1) / 2
}

/// Factors `lower` + diag(`noise`) in place. Returns the last pivot, without its noise.
///
/// A pivot that is not positive leaves numbers that are not finite. A row of infinite noise has no effect.
pub fn factor(lower: &mut [Lane], noise: &[Lane]) -> Lane {
    let mut pivot = [0.0; LANES];
    Arch::new().dispatch(Job::Factor(lower, noise, &mut pivot));
    pivot
}

/// `b = L⁻ᵀb`.
pub fn solve_upper(factor: &[Lane], b: &mut [Lane]) {
    Arch::new().dispatch(Job::SolveUpper(factor, b));
}

/// `b = (LLᵀ)⁻¹b`.
pub fn solve(factor: &[Lane], b: &mut [Lane]) {
    Arch::new().dispatch(Job::SolveLower(factor, b));
    solve_upper(factor, b);
}

/// `product = A·x`.
pub fn symmetric_product(lower: &[Lane], x: &[Lane], product: &mut [Lane]) {
    Arch::new().dispatch(Job::Product(lower, x, product));
}

pub fn dot(a: &[Lane], b: &[Lane]) -> Lane {
    let mut sum = [0.0; LANES];
    Arch::new().dispatch(Job::Dot(a, b, &mut sum));
    sum.map(|negated| -negated)
}

/// `x -= scale·y`.
pub fn subtract_multiple(x: &mut [Lane], scale: Lane, y: &[Lane]) {
    Arch::new().dispatch(Job::Subtract(x, scale, y));
}

/// Sets `gaps` to the rows of the triangle xᵢ − xⱼ, from the `first` on.
pub fn differences(x: &[Lane], first: usize, gaps: &mut [Lane]) {
    Arch::new().dispatch(Job::Differences(x, first, gaps));
}

enum Job<'a> {
    Differences(&'a [Lane], usize, &'a mut [Lane]),
    Factor(&'a mut [Lane], &'a [Lane], &'a mut Lane),
    SolveLower(&'a [Lane], &'a mut [Lane]),
    SolveUpper(&'a [Lane], &'a mut [Lane]),
    Product(&'a [Lane], &'a [Lane], &'a mut [Lane]),
    Dot(&'a [Lane], &'a [Lane], &'a mut Lane),
    Subtract(&'a mut [Lane], Lane, &'a [Lane]),
}

/// Applies `f` to each of the processor's vectors within some lanes.
#[inline(always)]
fn each<S: Simd>(
    mut c: Lane,
    a: &Lane,
    b: &Lane,
    f: impl Fn(S::f64s, S::f64s, S::f64s) -> S::f64s,
) -> Lane {
    let (own, a, b) = (S::as_mut_simd_f64s(&mut c).0, S::as_simd_f64s(a).0, S::as_simd_f64s(b).0);
    for part in 0..LANES / S::F64_LANES {
        own[part] = f(own[part], a[part], b[part]);
    }
    c
}

/// c − a·b.
#[inline(always)]
fn less<S: Simd>(simd: S, c: Lane, a: &Lane, b: &Lane) -> Lane {
    each::<S>(
        c,
        a,
        b,
        #[inline(always)]
        |c, a, b| simd.negate_mul_add_e_f64s(a, b, c),
    )
}

#[inline(always)]
fn times<S: Simd>(simd: S, a: &Lane, b: &Lane) -> Lane {
    each::<S>(
        *a,
        a,
        b,
        #[inline(always)]
        |_, a, b| simd.mul_f64s(a, b),
    )
}

/// c − Σ a·b, in two sums to hide the latency of an addition.
#[inline(always)]
fn less_dot<S: Simd>(simd: S, c: Lane, a: &[Lane], b: &[Lane]) -> Lane {
    let ((a, a_rest), (b, b_rest), mut sums) =
        (a.as_chunks::<2>(), b.as_chunks::<2>(), [c, [0.0; LANES]]);
    for (a, b) in a.iter().zip(b) {
        sums = [less(simd, sums[0], &a[0], &b[0]), less(simd, sums[1], &a[1], &b[1])];
    }
    for (a, b) in a_rest.iter().zip(b_rest) {
        sums[0] = less(simd, sums[0], a, b);
    }
    less(simd, sums[0], &sums[1], &[-1.0; LANES])
}

/// Column after column, four rows at a time.
#[inline(always)]
fn factor_with<S: Simd>(simd: S, lower: &mut [Lane], noise: &[Lane], pivot: &mut Lane) {
    let order = noise.len();
    for (j, noise) in noise.iter().enumerate() {
        let (done, below) = lower.split_at_mut(triangle(j + 1));
        let (diagonal, row) = done[triangle(j)..].split_last_mut().expect("a row has a diagonal");
        *pivot = less_dot(simd, *diagonal, row, row);
        *diagonal = each::<S>(
            [1.0; LANES],
            pivot,
            noise,
            #[inline(always)]
            |one, pivot, noise| simd.div_f64s(one, simd.sqrt_f64s(simd.add_f64s(pivot, noise))),
        );
        for first in (j + 1..order).step_by(4) {
            // Past the end it takes the last row again.
            let starts =
                [0, 1, 2, 3].map(|k| triangle((first + k).min(order - 1)) - triangle(j + 1));
            let rows = starts.map(|start| &below[start..][..row.len()]);
            let mut sums = starts.map(|start| below[start + j]);
            for (k, entry) in row.iter().enumerate() {
                for i in 0..4 {
                    sums[i] = less(simd, sums[i], &rows[i][k], entry);
                }
            }
            for i in 0..4 {
                below[starts[i] + j] = times(simd, &sums[i], diagonal);
            }
        }
    }
}

impl WithSimd for Job<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self {
            Self::Factor(lower, noise, pivot) => factor_with(simd, lower, noise, pivot),
            Self::SolveLower(factor, b) => {
                for i in 0..b.len() {
                    let row = &factor[triangle(i)..triangle(i + 1)];
                    b[i] = times(simd, &less_dot(simd, b[i], &row[..i], &b[..i]), &row[i]);
                }
            }
            Self::SolveUpper(factor, b) => {
                for i in (0..b.len()).rev() {
                    let row = &factor[triangle(i)..triangle(i + 1)];
                    let own = times(simd, &b[i], &row[i]);
                    b[i] = own;
                    for (b, entry) in b[..i].iter_mut().zip(row) {
                        *b = less(simd, *b, entry, &own);
                    }
                }
            }
            Self::Product(lower, x, product) => {
                let minus = [-1.0; LANES];
                for i in 0..x.len() {
                    let (row, negated) =
                        (&lower[triangle(i)..triangle(i + 1)], times(simd, &x[i], &minus));
                    product[i] = times(simd, &less_dot(simd, [0.0; LANES], row, &x[..=i]), &minus);
                    for (sum, entry) in product[..i].iter_mut().zip(row) {
                        *sum = less(simd, *sum, entry, &negated);
                    }
                }
            }
            Self::Dot(a, b, sum) => *sum = less_dot(simd, *sum, a, b),
            Self::Subtract(x, scale, y) => {
                for (x, y) in x.iter_mut().zip(y) {
                    *x = less(simd, *x, &scale, y);
                }
            }
            Self::Differences(x, first, gaps) => {
                for (i, own) in x.iter().enumerate().skip(first) {
                    for (gap, other) in
                        gaps[triangle(i) - triangle(first)..].iter_mut().zip(&x[..=i])
                    {
                        *gap = less(simd, *own, other, &[1.0; LANES]);
                    }
                }
            }
        }
    }
}
