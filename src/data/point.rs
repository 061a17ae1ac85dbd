//! Single numbers and single points.

use crate::numeric::Scratch;
use crate::{Error, Result};
use nalgebra::{Dim, Matrix, RawStorage};

/// A number that converts to `f64`: a float, or an integer of any width.
///
/// An integer that `f64` cannot hold exactly, such as a timestamp in nanoseconds, is an error.
pub trait Number: Copy + sealed::Number {}

/// One point: a slice, array, `Vec` or nalgebra vector of [`Number`]s, or a bare number for a
/// point on a line.
pub trait Point: sealed::Point {}

impl<T: Copy + sealed::Number> Number for T {}
impl<T: sealed::Point + ?Sized> Point for T {}

pub(super) mod sealed {
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a number",
        note = "use a float or an integer; write a missing target as NaN, and pass `Targets::new(&y).skip_missing()`"
    )]
    pub trait Number {
        fn exact(self) -> Option<f64>;
    }

    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a number or a point",
        note = "write a point as an array, slice or `Vec` of numbers; write a missing target as NaN, and pass `Targets::new(&y).skip_missing()`"
    )]
    pub trait Point {
        fn columns(&self) -> usize;
        fn coordinate(&self, column: usize) -> Option<f64>;

        /// False for a matrix with several rows and several columns.
        fn is_one_point(&self) -> bool {
            true
        }
    }
}

macro_rules! numbers {
    ($($type:ty),* => |$value:ident| $exact:expr) => {$(
        impl sealed::Number for $type {
            #[inline]
            fn exact(self) -> Option<f64> {
                let $value = self;
                $exact
            }
        }

        impl sealed::Point for $type {
            #[inline]
            fn columns(&self) -> usize {
                1
            }

            #[inline]
            fn coordinate(&self, _: usize) -> Option<f64> {
                sealed::Number::exact(*self)
            }
        }
    )*};
}

numbers!(f64 => |value| Some(value));
numbers!(f32, i8, i16, i32, u8, u16, u32 => |value| Some(f64::from(value)));
numbers!(u64, u128, usize => |value| fits_mantissa(value).then_some(value as f64));
numbers!(i64, i128, isize => |value| fits_mantissa(value.unsigned_abs()).then_some(value as f64));

fn fits_mantissa(magnitude: impl TryInto<u128>) -> bool {
    let zeros = |magnitude: u128| magnitude.leading_zeros() + magnitude.trailing_zeros();
    magnitude.try_into().map_or(0, zeros) + f64::MANTISSA_DIGITS >= u128::BITS
}

macro_rules! sequences {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T: Number, $($generics)*> sealed::Point for $type {
            fn columns(&self) -> usize {
                self.len()
            }

            fn coordinate(&self, column: usize) -> Option<f64> {
                self[column].exact()
            }
        }
    )*};
}

sequences!([] [T], [] Vec<T>, [const D: usize] [T; D]);

impl<T: Number, R: Dim, C: Dim, S: RawStorage<T, R, C>> sealed::Point for Matrix<T, R, C, S> {
    fn columns(&self) -> usize {
        self.len()
    }

    fn coordinate(&self, column: usize) -> Option<f64> {
        self[column].exact()
    }

    fn is_one_point(&self) -> bool {
        self.nrows() == 1 || self.ncols() == 1
    }
}

impl<P: Point + ?Sized> sealed::Point for &P {
    fn columns(&self) -> usize {
        (**self).columns()
    }

    fn coordinate(&self, column: usize) -> Option<f64> {
        (**self).coordinate(column)
    }

    fn is_one_point(&self) -> bool {
        (**self).is_one_point()
    }
}

pub(super) fn ensure_one_point(point: &(impl Point + ?Sized), what: &'static str) -> Result<()> {
    if point.columns() > 0 && point.is_one_point() {
        return Ok(());
    }
    Err(Error::argument(what, "a point must be one row of at least one number"))
}

/// Checks one point, and copies its coordinates.
pub(crate) fn read_point(point: &(impl Point + ?Sized), what: &'static str) -> Result<Scratch> {
    ensure_one_point(point, what)?;
    let (mut coordinates, row) = (Scratch::new(point.columns()), 0);
    for (column, coordinate) in coordinates.iter_mut().enumerate() {
        let value = point.coordinate(column).ok_or(Error::Inexact { what, row, column })?;
        *coordinate = super::finite(what, row, column, value)?;
    }
    Ok(coordinates)
}
