//! An expression as a kernel, and the operators that build it.

use super::expression::MOST_TERMS;
use super::kernel::checked_matrix;
use super::{BoxedKernel, Contraction, Kernel, Node};
use crate::Result;
use crate::data::{Inputs, read_points};
use crate::numeric::Points;
use crate::params::NamedParam;
use nalgebra::DMatrix;
use std::ops::{Add, AddAssign, Mul, MulAssign};
use std::{iter, mem};

impl Kernel for BoxedKernel {
    fn params(&self) -> Vec<NamedParam> {
        self.named_slots()
    }

    fn value(&self, theta: &[f64], a: &[f64], b: &[f64]) -> f64 {
        self.term(theta).value(Points::one(a), Points::one(b))
    }

    fn derivative(&self, theta: &[f64], index: usize, a: &[f64], b: &[f64]) -> Option<f64> {
        let term = self.term(theta);
        Contraction::of_one_pair(theta.len(), index, &|sink| {
            term.differentiate(Points::one(a), Points::one(b), sink)
        })
    }

    fn input_derivative(
        &self,
        theta: &[f64],
        a: &[f64],
        b: &[f64],
        of_a: usize,
        of_b: Option<usize>,
    ) -> Option<f64> {
        self.term(theta).input_derivative(Points::one(a), Points::one(b), of_a, of_b)
    }

    fn block(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        self.term(theta).fill(a, b, block);
    }

    fn validate(&self, columns: usize) -> Result<(), String> {
        self.check_columns(columns).map_err(|error| match error {
            crate::Error::InvalidKernel { name, reason } if name == self.name() => reason,
            inner => format!("in its {inner}"),
        })
    }

    fn name(&self) -> String {
        self.to_string()
    }

    fn boxed(self) -> BoxedKernel {
        self
    }

    fn matrix(
        &self,
        a: &(impl Inputs + ?Sized),
        b: &(impl Inputs + ?Sized),
    ) -> crate::Result<DMatrix<f64>> {
        let (a, b) = (read_points(a, "a")?, read_points(b, "b")?);
        let matrix = checked_matrix(self, &a, &b)?;
        for (x, what) in [(&a, "a"), (&b, "b")].into_iter().filter(|_| !matrix.is_empty()) {
            self.check_points(Points::of(x), what, |row| row)?;
        }
        Ok(matrix)
    }
}

macro_rules! operator {
    ($chain:path, $op:ident::$apply:ident, $op_assign:ident::$assign:ident, $fold:ident::$collect:ident) => {
        impl<K: Kernel> $op<K> for BoxedKernel {
            type Output = Self;

            fn $apply(self, other: K) -> Self {
                self.join(other.boxed(), $chain)
            }
        }

        impl<K: Kernel> $op_assign<K> for BoxedKernel {
            fn $assign(&mut self, other: K) {
                *self = mem::replace(self, Self::empty($chain)).$apply(other);
            }
        }

        impl<K: Kernel> iter::$fold<K> for BoxedKernel {
            fn $collect<I: Iterator<Item = K>>(kernels: I) -> Self {
                let kernels = kernels.take(MOST_TERMS + 1).map(K::boxed);
                kernels.reduce(Self::$apply).unwrap_or_else(|| Self::empty($chain))
            }
        }
    };
}

operator!(Node::Sum, Add::add, AddAssign::add_assign, Sum::sum);
operator!(Node::Product, Mul::mul, MulAssign::mul_assign, Product::product);
