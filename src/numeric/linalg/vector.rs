//! Loops over slices, compiled for each instruction set and chosen at run time.
//!
//! None fuses a multiplication with an addition or leaves the order of a sum open, so all give
//! the same bits on every processor.

use super::tile::prefetch;

/// The independent partial sums in a reduction: enough to hide the latency of an addition.
const LANES: usize = 16;

/// Runs `work` with the processor's widest vectors. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// `x = f(x)`, for an `f` that is inlined and has no branch.
#[inline(always)]
pub fn map(x: &mut [f64], f: impl Fn(f64) -> f64) {
    vectorized(
        #[inline(always)]
        || {
            for x in x {
                *x = f(*x);
            }
        },
    );
}

/// `x = f(x, y)`, for an `f` that is inlined and has no branch.
#[inline(always)]
pub fn zip_map(x: &mut [f64], y: &[f64], f: impl Fn(f64, f64) -> f64) {
    debug_assert_eq!(x.len(), y.len());
    vectorized(
        #[inline(always)]
        || {
            for (x, y) in x.iter_mut().zip(y) {
                *x = f(*x, *y);
            }
        },
    );
}

/// `block[i, j] = f(block[i, j], a[i], b[j])` for a column-major block.
#[inline(always)]
pub fn outer_map(block: &mut [f64], a: &[f64], b: &[f64], f: impl Fn(f64, f64, f64) -> f64) {
    vectorized(
        #[inline(always)]
        || {
            for (column, &b) in block.chunks_exact_mut(a.len()).zip(b) {
                for (entry, &a) in column.iter_mut().zip(a) {
                    *entry = f(*entry, a, b);
                }
            }
        },
    );
}

/// `out[i, j] = block[i, j]·f(a[i], b[j])` for column-major blocks.
#[inline(always)]
pub fn outer_scale(
    out: &mut [f64],
    block: &[f64],
    a: &[f64],
    b: &[f64],
    f: impl Fn(f64, f64) -> f64,
) {
    vectorized(
        #[inline(always)]
        || {
            for ((out, column), &b) in
                out.chunks_exact_mut(a.len()).zip(block.chunks_exact(a.len())).zip(b)
            {
                for ((out, entry), &a) in out.iter_mut().zip(column).zip(a) {
                    *out = entry * f(a, b);
                }
            }
        },
    );
}

/// Σ `block[i, j]·f(a[i], b[j])` for a column-major block.
#[inline(always)]
pub fn outer_dot(block: &[f64], a: &[f64], b: &[f64], f: impl Fn(f64, f64) -> f64) -> f64 {
    vectorized(
        #[inline(always)]
        || {
            let (mut sums, mut rest) = ([0.0; LANES], 0.0);
            let (runs, a_rest) = a.as_chunks::<LANES>();
            for (column, &b) in block.chunks_exact(a.len()).zip(b) {
                let (column, column_rest) = column.as_chunks::<LANES>();
                for (entries, a) in column.iter().zip(runs) {
                    for lane in 0..LANES {
                        sums[lane] += entries[lane] * f(a[lane], b);
                    }
                }
                rest +=
                    column_rest.iter().zip(a_rest).map(|(entry, &a)| entry * f(a, b)).sum::<f64>();
            }
            total(sums) + rest
        },
    )
}

pub fn multiply(x: &mut [f64], y: &[f64]) {
    zip_map(x, y, |x, y| x * y);
}

/// `x += scale·y`.
pub fn add_scaled(x: &mut [f64], scale: f64, y: &[f64]) {
    zip_map(x, y, move |x, y| x + scale * y);
}

pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    vectorized(
        #[inline(always)]
        || inlined_dot(x, y),
    )
}

#[inline(always)]
fn inlined_dot(x: &[f64], y: &[f64]) -> f64 {
    debug_assert_eq!(x.len(), y.len());
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (x, y) in x.iter().zip(y) {
        for lane in 0..LANES {
            sums[lane] += x[lane] * y[lane];
        }
    }
    x_rest.iter().zip(y_rest).fold(total(sums), |sum, (x, y)| sum + x * y)
}

pub fn sum(x: &[f64]) -> f64 {
    let (x, rest) = x.as_chunks::<LANES>();
    let sums =
        x.iter().fold([0.0; LANES], |sums, x| std::array::from_fn(|lane| sums[lane] + x[lane]));
    total(sums) + rest.iter().sum::<f64>()
}

#[inline(always)]
fn total(sums: [f64; LANES]) -> f64 {
    // A compiler that sees this tree vectorises the loop before it to suit, two lanes at a time.
    let sums = std::hint::black_box(sums);
    let quarter: [f64; 4] =
        std::array::from_fn(|i| (sums[i] + sums[i + 8]) + (sums[i + 4] + sums[i + 12]));
    (quarter[0] + quarter[2]) + (quarter[1] + quarter[3])
}

/// `sums += block·x` for a column-major block with `sums.len()` rows.
pub fn add_product(sums: &mut [f64], block: &[f64], x: &[f64]) {
    vectorized(
        #[inline(always)]
        || {
            for (column, x) in block.chunks_exact(sums.len()).zip(x) {
                for (sum, entry) in sums.iter_mut().zip(column) {
                    *sum += entry * x;
                }
            }
        },
    );
}

/// `sums += blockᵀ·x` for a column-major block with `x.len()` rows.
pub fn add_transposed_product(sums: &mut [f64], block: &[f64], x: &[f64]) {
    vectorized(
        #[inline(always)]
        || {
            for (sum, column) in sums.iter_mut().zip(block.chunks_exact(x.len())) {
                *sum += inlined_dot(column, x);
            }
        },
    );
}

/// A panel's height is one slab or two, or else the short one.
const SLAB: usize = 12;
const SHORT_SLAB: usize = 8;

/// How many numbers ahead a pass over a strip fetches.
const AHEAD: usize = 1024;

/// `apply(out[i], Σ_k term(strip[i, k], k))` for a strip of a panel of this `height`.
#[inline(always)]
fn fold_rows(
    out: &mut [f64],
    strip: &[f64],
    height: usize,
    term: impl Fn(f64, usize) -> f64,
    apply: impl Fn(&mut f64, f64),
) {
    match height {
        SLAB => fold_rows_of::<SLAB>(out, strip, term, apply),
        SHORT_SLAB => fold_rows_of::<SHORT_SLAB>(out, strip, term, apply),
        _ => fold_rows_of::<{ 2 * SLAB }>(out, strip, term, apply),
    }
}

#[inline(always)]
fn fold_rows_of<const N: usize>(
    out: &mut [f64],
    strip: &[f64],
    term: impl Fn(f64, usize) -> f64,
    apply: impl Fn(&mut f64, f64),
) {
    vectorized(
        #[inline(always)]
        || {
            let mut sums = [0.0; N];
            for (k, column) in strip.as_chunks::<N>().0.iter().enumerate() {
                prefetch(column.as_ptr().wrapping_add(AHEAD), N);
                for i in 0..N {
                    sums[i] += term(column[i], k);
                }
            }
            out.iter_mut().zip(sums).for_each(|(out, sum)| apply(out, sum));
        },
    );
}

/// `b -= strip·x`, for the first `b.len()` rows of a strip.
pub(super) fn subtract_columns(b: &mut [f64], strip: &[f64], height: usize, x: &[f64]) {
    fold_rows(b, strip, height, |entry, k| entry * x[k], |b, sum| *b -= sum);
}

/// The sum of squares of each of the first `sums.len()` rows of a strip.
pub(super) fn row_squares(strip: &[f64], height: usize, sums: &mut [f64]) {
    fold_rows(sums, strip, height, |entry, _| entry * entry, |out, sum| *out = sum);
}

/// `b -= stripᵀ·x`, for a strip of height `x.len()`.
pub(super) fn subtract_column_dots(b: &mut [f64], strip: &[f64], x: &[f64]) {
    match x.len() {
        SHORT_SLAB => subtract_slab_dots::<SHORT_SLAB>(b, strip, x),
        _ => subtract_slab_dots::<SLAB>(b, strip, x),
    }
}

fn subtract_slab_dots<const N: usize>(b: &mut [f64], strip: &[f64], x: &[f64]) {
    vectorized(
        #[inline(always)]
        || {
            for (b, column) in b.iter_mut().zip(strip.chunks_exact(x.len())) {
                let mut sums = [0.0; 4];
                for (column, x) in column.as_chunks::<N>().0.iter().zip(x.as_chunks::<N>().0) {
                    for i in 0..4 {
                        let two = column[i] * x[i] + column[i + 4] * x[i + 4];
                        sums[i] += if N == SLAB { two + column[i + 8] * x[i + 8] } else { two };
                    }
                }
                *b -= (sums[0] + sums[2]) + (sums[1] + sums[3]);
            }
        },
    );
}

/// Rotates each column of a strip with `other` in turn, by a cosine and a sine. Results smaller
/// than `negligible` are set to zero.
pub(super) fn rotate_columns(
    strip: &mut [f64],
    other: &mut [f64],
    rotations: &[(f64, f64)],
    negligible: f64,
) {
    match other.len() {
        SHORT_SLAB => rotate_slabs::<SHORT_SLAB>(strip, other, rotations, negligible),
        _ => rotate_slabs::<SLAB>(strip, other, rotations, negligible),
    }
}

fn rotate_slabs<const N: usize>(
    strip: &mut [f64],
    other: &mut [f64],
    rotations: &[(f64, f64)],
    negligible: f64,
) {
    let height = other.len();
    let flushed = move |x: f64| if x.abs() < negligible { 0.0 } else { x };
    vectorized(
        #[inline(always)]
        || {
            for (slab, other) in other.as_chunks_mut::<N>().0.iter_mut().enumerate() {
                let mut v = *other;
                for (column, (cos, sin)) in strip.chunks_exact_mut(height).zip(rotations) {
                    let column = &mut column.as_chunks_mut::<N>().0[slab];
                    for i in 0..N {
                        (column[i], v[i]) = (
                            flushed(cos * column[i] + sin * v[i]),
                            flushed(cos * v[i] - sin * column[i]),
                        );
                    }
                }
                *other = v;
            }
        },
    );
}

/// The average of at least one value. For equal values it is exactly that value.
pub fn average(values: &[f64]) -> f64 {
    values[0] + values.iter().map(|value| (value - values[0]) / values.len() as f64).sum::<f64>()
}

/// The nearest of some `values` to each share of the way through them. There must be at least one.
pub fn quantiles<const N: usize>(values: &[f64], shares: [f64; N]) -> [f64; N] {
    let mut values = values.to_vec();
    shares.map(|share| {
        let index = (share * (values.len() - 1) as f64).round() as usize;
        *values.select_nth_unstable_by(index, f64::total_cmp).1
    })
}

/// Σ ln x, with a logarithm for every eight where their product is in range.
pub fn log_product(values: &[f64]) -> f64 {
    let log = |values: &[f64]| match values.iter().all(|value| (1e-35..1e35).contains(value)) {
        true => values.iter().product::<f64>().ln(),
        false => values.iter().map(|value| value.ln()).sum(),
    };
    values.chunks(8).map(log).sum()
}
