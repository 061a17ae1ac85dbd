//! The two register-level routines under all cubic work, for each instruction set.
//!
//! A *tile* is a square of the panel's height, and a *strip* is a run of a panel's columns. Both
//! are column-major and contiguous.

use pulp::{Arch, Simd, WithSimd};

/// The instruction set that works on a matrix. It also fixes the height of the panels.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    Native(Arch),
    /// Vectors of this many lanes in plain Rust, so that any machine can test every tile shape.
    #[cfg(test)]
    Emulated(usize),
}

impl Isa {
    pub fn detect() -> Self {
        Self::Native(Arch::new())
    }

    pub fn panel_height(self) -> usize {
        struct Height;
        impl TileOp for Height {
            type Output = usize;
            #[inline(always)]
            fn run<S: Simd, const V: usize, const W: usize>(self, _: S) -> usize {
                V * S::F64_LANES
            }
        }
        self.run(Height)
    }

    /// `tile -= a·bᵀ`, for two strips of the same length. `place` is the tile's in its block.
    pub fn subtract_product(self, tile: &mut [f64], a: &[f64], b: &[f64], place: Place) {
        debug_assert!(a.len() == b.len() && a.len().is_multiple_of(tile.len()));
        if !a.is_empty() {
            self.run(SubtractProduct { tile, a, b, ahead: place.ahead(a, b) });
        }
    }

    /// `tile = tile·lower⁻ᵀ`, with results smaller than `negligible` set to zero.
    pub fn solve(self, tile: &mut [f64], lower: &[f64], negligible: f64) {
        self.run(Solve { tile, lower, negligible });
    }

    fn run<Op: TileOp>(self, op: Op) -> Op::Output {
        match self {
            Self::Native(arch) => arch.dispatch(Shaped(op)),
            #[cfg(test)]
            Self::Emulated(lanes) => match lanes {
                8 => Shaped(op).with_simd(pulp::Scalar512b),
                4 => Shaped(op).with_simd(pulp::Scalar256b),
                2 => Shaped(op).with_simd(pulp::Scalar128b),
                _ => Shaped(op).with_simd(pulp::Scalar),
            },
        }
    }
}

/// Which row and column of a block of tiles a tile is in, and how many of each there are.
#[derive(Clone, Copy)]
pub struct Place {
    pub row: (usize, usize),
    pub column: (usize, usize),
}

impl Place {
    pub const ALONE: Self = Self { row: (0, 1), column: (0, 1) };

    /// What to fetch during this tile's product. The block's next step reads on from the end of
    /// each strip, and the tiles on two diagonals take one strip each, which spreads the traffic.
    fn ahead(self, a: &[f64], b: &[f64]) -> *const f64 {
        let ((i, rows), (j, columns)) = (self.row, self.column);
        match (i == j % rows, j == (i + 1) % columns) {
            (true, _) => b.as_ptr_range().end,
            (_, true) => a.as_ptr_range().end,
            _ => a.as_ptr(),
        }
    }
}

/// Asks for `_count` numbers to be brought into the second-level cache. Any address is harmless.
#[inline(always)]
pub(super) fn prefetch(_start: *const f64, _count: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        for line in 0.._count.div_ceil(8) {
            sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(
                _start.wrapping_add(8 * line).cast(),
            );
        }
    }
}

/// A routine on columns of `V` vectors, of which it keeps `W` in registers.
trait TileOp {
    type Output;
    fn run<S: Simd, const V: usize, const W: usize>(self, simd: S) -> Self::Output;
}

/// Picks the accumulator's shape. It leaves a register to spare: with all sixteen of AVX2's in use
/// the compiler spills one, which halves the speed. Each height must be one that `vector` has slabs for.
struct Shaped<Op>(Op);

impl<Op: TileOp> WithSimd for Shaped<Op> {
    type Output = Op::Output;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Op::Output {
        if const { S::F64_LANES == 8 } {
            self.0.run::<S, 3, 8>(simd)
        } else if const { S::F64_LANES == 4 } {
            self.0.run::<S, 3, 3>(simd)
        } else if const { S::F64_LANES == 2 } {
            // NEON has 32 registers, but from 18 sums on the compiler shuffles and spills them at each step.
            // With 16, three instructions in four are multiply-adds. `.ci/aarch64` counts them.
            self.0.run::<S, 4, 4>(simd)
        } else {
            self.0.run::<S, 12, 2>(simd)
        }
    }
}

struct SubtractProduct<'a> {
    tile: &'a mut [f64],
    a: &'a [f64],
    b: &'a [f64],
    ahead: *const f64,
}

impl TileOp for SubtractProduct<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const V: usize, const W: usize>(self, simd: S) {
        let height = V * S::F64_LANES;
        let tile = &mut S::as_mut_simd_f64s(self.tile).0.as_chunks_mut::<V>().0[..height];
        let a = S::as_simd_f64s(self.a).0.as_chunks::<V>().0;
        // Strips are whole tiles long, so the depth unrolls by four with nothing left over. With
        // AVX-512 the compiler would interleave those steps and spill, which costs a third of the speed.
        let steps = if const { S::F64_LANES == 8 } { 1 } else { 4 };
        let mut ahead = self.ahead;
        for first in (0..height / W).map(|group| group * W) {
            let mut sums = [[simd.splat_f64s(0.0); V]; W];
            for (a, b) in a.chunks_exact(steps).zip(self.b.chunks_exact(steps * height)) {
                for k in 0..steps {
                    prefetch(ahead, W);
                    ahead = ahead.wrapping_add(W);
                    for j in 0..W {
                        let b = simd.splat_f64s(b[k * height + first + j]);
                        for i in 0..V {
                            sums[j][i] = simd.mul_add_e_f64s(a[k][i], b, sums[j][i]);
                        }
                    }
                }
            }
            for (column, sum) in tile[first..first + W].iter_mut().zip(sums) {
                for i in 0..V {
                    column[i] = simd.sub_f64s(column[i], sum[i]);
                }
            }
        }
    }
}

struct Solve<'a> {
    tile: &'a mut [f64],
    lower: &'a [f64],
    negligible: f64,
}

impl TileOp for Solve<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd, const V: usize, const W: usize>(self, simd: S) {
        let height = V * S::F64_LANES;
        let tile = &mut S::as_mut_simd_f64s(self.tile).0.as_chunks_mut::<V>().0[..height];
        let lower = &self.lower[..height * height];
        let (zero, negligible) = (simd.splat_f64s(0.0), simd.splat_f64s(self.negligible));
        for j in 0..height {
            let mut column = tile[j];
            for k in 0..j {
                let entry = simd.splat_f64s(lower[k * height + j]);
                for i in 0..V {
                    column[i] = simd.negate_mul_add_e_f64s(tile[k][i], entry, column[i]);
                }
            }
            let reciprocal = simd.splat_f64s(lower[j * height + j].recip());
            for i in 0..V {
                let value = simd.mul_f64s(column[i], reciprocal);
                let is_negligible = simd.less_than_f64s(simd.abs_f64s(value), negligible);
                tile[j][i] = simd.select_f64s(is_negligible, zero, value);
            }
        }
    }
}
