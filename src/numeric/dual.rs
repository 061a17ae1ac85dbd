//! Forward differentiation of short formulas.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A value with its derivatives by `N` variables. With none it costs what an `f64` does.
#[derive(Clone, Copy)]
pub struct Dual<const N: usize> {
    pub value: f64,
    pub slopes: [f64; N],
}

impl<const N: usize> Dual<N> {
    pub const ZERO: Self = Self::constant(0.0);
    pub const ONE: Self = Self::constant(1.0);

    pub const fn constant(value: f64) -> Self {
        Self { value, slopes: [0.0; N] }
    }

    /// The first `N` of these are the variables, and the rest constants.
    #[inline(always)]
    pub fn variables<const M: usize>(values: &[f64]) -> [Self; M] {
        from_fn(|i| Self { value: values[i], slopes: from_fn(|j| f64::from(i == j)) })
    }

    /// A function of this, given its `value` and its `slope` here.
    #[inline(always)]
    pub fn chain(self, value: f64, slope: f64) -> Self {
        Self { value, slopes: self.slopes.map(|own| slope * own) }
    }

    #[inline(always)]
    pub fn exp(self) -> Self {
        let value = super::exp(self.value);
        self.chain(value, value)
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        let value = self.value.sqrt();
        self.chain(value, 0.5 / value)
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        Self::ONE / self
    }

    #[inline(always)]
    pub fn sin_cos(self) -> [Self; 2] {
        let (sin, cos) = self.value.sin_cos();
        [self.chain(sin, cos), self.chain(cos, -sin)]
    }
}

impl<const N: usize> Neg for Dual<N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.chain(-self.value, -1.0)
    }
}

macro_rules! operator {
    ($trait:ident::$method:ident, |$a:ident, $b:ident, $da:ident, $db:ident| $slope:expr, $by_a:expr) => {
        impl<const N: usize> $trait for Dual<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.value, other.value);
                let slope = |$da: f64, $db: f64| $slope;
                let slopes = from_fn(|i| slope(self.slopes[i], other.slopes[i]));
                Self { value: $a.$method($b), slopes }
            }
        }

        impl<const N: usize> $trait<f64> for Dual<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $b: f64) -> Self {
                self.chain(self.value.$method($b), $by_a)
            }
        }
    };
}

operator!(Add::add, |a, b, da, db| da + db, 1.0);
operator!(Sub::sub, |a, b, da, db| da - db, 1.0);
operator!(Mul::mul, |a, b, da, db| da * b + a * db, b);
operator!(Div::div, |a, b, da, db| (da - a / b * db) / b, b.recip());
