//! The exact solver for points on a line, in linear time.
//!
//! A sum of [Markov terms](crate::kernels::MarkovTerm) is read from the state of a Markov process, so a Kalman
//! filter factors its covariance. Rows are sorted by time and cut into *segments*. Matrices are kept
//! only at the ends of those, and are found again within one when a query falls there.

/// Evaluates `$work` with `$n` as a constant that is equal to `$width`, one of `WIDTHS`.
macro_rules! sized {
    ($width:expr, $n:ident => $work:expr) => {
        sized!(@ $width, $n, $work, 2 3 6 12 24)
    };
    (@ $width:expr, $n:ident, $work:expr, $($size:literal)*) => {
        match $width {
            $($size => {
                const $n: usize = $size;
                $work
            })*
            _ => {
                const $n: usize = crate::kernels::MOST_STATES;
                $work
            }
        }
    };
}

mod ahead;
mod dynamics;
mod factoring;
mod filtered;
mod frontier;
mod gradient;
mod joint;
mod kalman;
mod means;
mod planar;
mod predictions;
mod smoother;
mod states;
mod timeline;

pub(crate) use ahead::Ahead;
pub(crate) use factoring::StateSpace;
pub(crate) use filtered::Readings;
pub(crate) use frontier::Frontier;
