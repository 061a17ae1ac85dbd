//! A Gram matrix, as a kernel on the index of a row.

use crate::kernels::{BoxedKernel, Contraction, Leaf};
use crate::numeric::{Points, Scratch};
use crate::params::{Kind, NamedParam, Param};
use nalgebra::DMatrix;
use std::sync::Arc;

/// A variance times a matrix. The indices of queries follow those of the training rows.
#[derive(Clone, Debug)]
pub(super) struct Precomputed {
    pub training: Arc<DMatrix<f64>>,
    /// A row for each query, and a column for each training row.
    pub cross: Arc<DMatrix<f64>>,
    pub diagonal: Vec<f64>,
}

impl Precomputed {
    pub fn new(training: DMatrix<f64>) -> Self {
        Self { training: training.into(), cross: DMatrix::zeros(0, 0).into(), diagonal: Vec::new() }
    }

    pub fn kernel(&self, variance: Param) -> BoxedKernel {
        BoxedKernel::leaf(
            vec![NamedParam::new("variance", variance, Kind::variance())],
            self.clone(),
        )
    }

    /// The points that stand for the queries if there are any, and otherwise for the training rows.
    pub fn indices(&self, are_queries: bool) -> DMatrix<f64> {
        let (first, count) = if are_queries {
            (self.training.nrows(), self.diagonal.len())
        } else {
            (0, self.training.nrows())
        };
        DMatrix::from_fn(count, 1, |i, _| (first + i) as f64)
    }

    fn entry(&self, a: usize, b: usize) -> f64 {
        match [a, b].map(|index| index.checked_sub(self.training.nrows())) {
            [None, None] => self.training[(a, b)],
            [Some(query), None] => self.cross[(query, b)],
            [None, Some(query)] => self.cross[(query, a)],
            [Some(query), _] if a == b => self.diagonal[query],
            // No model asks how two queries covary.
            _ => f64::NAN,
        }
    }
}

impl Leaf for Precomputed {
    fn label(&self) -> String {
        "gram".into()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        for (column, &b) in block.chunks_exact_mut(a.len()).zip(b.column(0)) {
            column
                .iter_mut()
                .zip(a.column(0))
                .for_each(|(entry, &a)| *entry = theta[0] * self.entry(a as usize, b as usize));
        }
    }

    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        diagonal
            .iter_mut()
            .zip(x.column(0))
            .for_each(|(entry, &i)| *entry = theta[0] * self.entry(i as usize, i as usize));
    }

    fn differentiate(&self, _: &[f64], a: Points<'_>, b: Points<'_>, sink: &mut Contraction<'_>) {
        let mut block = Scratch::new(sink.len());
        self.fill(&[1.0], a, b, &mut block);
        sink.add(0, &mut block);
    }
}
