//! A user's kernel as a leaf of the tree.

use super::kernel::{UserKernel, for_each_pair};
use super::leaf::{HyperDual, InputDerivatives, Moving, provides};
use super::{Contraction, Leaf, finite_difference};
use crate::Result;
use crate::error::counted;
use crate::numeric::{Points, Scratch, row_major, vector};
use crate::params::Domain;

impl Leaf for UserKernel {
    provides!(input_derivatives: InputDerivatives);

    fn label(&self) -> String {
        self.kernel.name()
    }

    fn accepts(&self, columns: usize) -> Result<(), String> {
        let mut used = self.kinds.iter().flat_map(|kind| kind.columns.iter().flatten());
        self.kernel.validate(columns)?;
        match used.find(|&&column| column >= columns) {
            Some(column) => Err(format!(
                "it has a parameter for column {column} but sees {}, and they count from 0",
                counted(columns, "column")
            )),
            None => Ok(()),
        }
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        self.kernel.block(theta, a, b, block);
    }

    fn entry(&self, theta: &[f64], a: Points<'_>, b: Points<'_>) -> f64 {
        self.kernel.value(theta, &row_major(a), &row_major(b))
    }

    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        for (entry, point) in diagonal.iter_mut().zip(row_major(x).chunks_exact(x.columns())) {
            *entry = self.kernel.value(theta, point, point);
        }
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let mut derivative = Scratch::new(sink.len());
        for (index, kind) in self.kinds.iter().enumerate() {
            let analytic = |a: &[f64], b: &[f64]| self.kernel.derivative(theta, index, a, b);
            if !for_each_pair(a, b, &mut derivative, analytic) {
                let fill = |theta: &[f64], block: &mut [f64]| self.fill(theta, a, b, block);
                finite_difference(&fill, theta, index, kind.domain, &mut derivative);
            }
            sink.add(index, &mut derivative);
        }
    }
}

impl InputDerivatives for UserKernel {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let columns = a.at.columns();
        let [a, a_along, b, b_along] = [a.at, a.along, b.at, b.along].map(row_major);
        let rows = |x| <[f64]>::chunks_exact(x, columns);
        let moves = |along| <[f64]>::iter(along).enumerate().filter(|(_, rate)| **rate != 0.0);
        let derivative = |a, b, of_a, of_b| {
            self.kernel.input_derivative(theta, a, b, of_a, of_b).unwrap_or(f64::NAN)
        };
        let pairs = rows(&b).zip(rows(&b_along));
        let pairs = pairs.flat_map(|b| rows(&a).zip(rows(&a_along)).map(move |a| (a, b)));
        for (hyper_dual, ((a, da), (b, db))) in block.iter_mut().zip(pairs) {
            let both = moves(da).flat_map(|a| moves(db).map(move |b| (a, b)));
            *hyper_dual = [
                self.kernel.value(theta, a, b),
                moves(da).map(|(i, rate)| rate * derivative(a, b, i, None)).sum(),
                moves(db).map(|(j, rate)| rate * derivative(b, a, j, None)).sum(),
                both.map(|((i, da), (j, db))| da * db * derivative(a, b, i, Some(j))).sum(),
            ];
        }
    }

    fn pull_back(
        &self,
        theta: &[f64],
        [a, b]: [Points<'_>; 2],
        weights: &[f64],
        gradient: &mut [f64],
    ) {
        let mut slopes = Scratch::new(a.len());
        for (j, weights) in weights.chunks_exact(a.len()).enumerate() {
            let point = row_major(b.row(j));
            // k(x, x) is smooth even if k has a corner there, and by symmetry moves twice as fast.
            let is_diagonal = a.len() == 1 && *row_major(a) == *point;
            let fill = |point: &[f64], block: &mut [f64]| match is_diagonal {
                true => block[0] = 0.5 * self.kernel.value(theta, point, point),
                false => self.fill(theta, a, Points::one(point), block),
            };
            for column in 0..b.columns() {
                let analytic =
                    |a: &[f64], b: &[f64]| self.kernel.input_derivative(theta, b, a, column, None);
                if !for_each_pair(a, b.row(j), &mut slopes, analytic) {
                    finite_difference(&fill, &point, column, Domain::Real, &mut slopes);
                }
                gradient[j + column * b.len()] += vector::dot(weights, &slopes);
            }
        }
    }

    fn has_second_derivatives(&self, theta: &[f64], columns: usize) -> bool {
        let x = Scratch::filled(columns, 1.0);
        let has = |of_b| self.kernel.input_derivative(theta, &x, &x, 0, of_b).is_some();
        has(None) && has(Some(0))
    }
}
