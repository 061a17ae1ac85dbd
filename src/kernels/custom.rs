//! A user's kernel as a leaf of the tree.

use super::difference::finite_difference;
use super::leaf::{Leaf, row_major};
use super::{Contraction, Kernel};
use crate::data::Points;
use crate::linalg::Scratch;
use crate::params::Kind;

pub(super) struct Custom {
    kernel: Box<dyn Kernel>,
    kinds: Vec<Kind>,
}

impl Custom {
    pub fn new(kernel: impl Kernel) -> Self {
        let kinds = kernel.params().into_iter().map(|param| param.kind).collect();
        Self { kernel: Box::new(kernel), kinds }
    }
}

impl Leaf for Custom {
    fn label(&self) -> String {
        self.kernel.name()
    }

    fn accepts(&self, columns: usize) -> Result<(), String> {
        let mut used = self.kinds.iter().flat_map(|kind| kind.columns.iter().flatten());
        self.kernel.validate(columns)?;
        match used.find(|&&column| column >= columns) {
            Some(column) => Err(format!(
                "it has a parameter for column {column} but sees {columns} columns, which count from 0"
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

/// Fills a block from a function of two points, and returns false as soon as that gives `None`.
pub(super) fn for_each_pair(
    a: Points<'_>,
    b: Points<'_>,
    block: &mut [f64],
    entry: impl Fn(&[f64], &[f64]) -> Option<f64>,
) -> bool {
    let (a_rows, b_rows) = (row_major(a), row_major(b));
    for (column, b) in block.chunks_exact_mut(a.len()).zip(b_rows.chunks_exact(b.columns())) {
        for (out, a) in column.iter_mut().zip(a_rows.chunks_exact(a.columns())) {
            let Some(value) = entry(a, b) else { return false };
            *out = value;
        }
    }
    true
}
