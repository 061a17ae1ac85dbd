//! Kernels on a column of marks: 0 for most points, and a number of its own for each of the others.

use crate::kernels::{BoxedKernel, Contraction, Leaf};
use crate::numeric::{Points, Scratch};
use crate::params::NamedParam;

#[derive(Clone, Copy)]
pub(super) enum Gate {
    /// g(a)·g(b), where g is its parameter at a marked point and 1 elsewhere.
    Gain,
    /// Its parameter is the variance of white noise at the marked points.
    Scatter,
}

impl Gate {
    pub fn with_slot(self, slot: NamedParam) -> BoxedKernel {
        BoxedKernel::leaf(vec![slot], self)
    }

    /// The value for two marks, and its derivative.
    fn at(self, theta: f64, a: f64, b: f64) -> [f64; 2] {
        match (self, a > 0.0, b > 0.0) {
            (Self::Gain, false, false) => [1.0, 0.0],
            (Self::Gain, true, true) => [theta * theta, 2.0 * theta],
            (Self::Gain, ..) => [theta, 1.0],
            (Self::Scatter, true, _) if a == b => [theta, 1.0],
            (Self::Scatter, ..) => [0.0; 2],
        }
    }

    fn tabulate(self, theta: f64, [a, b]: [Points<'_>; 2], order: usize, block: &mut [f64]) {
        for (column, &b) in block.chunks_exact_mut(a.len()).zip(b.column(0)) {
            column
                .iter_mut()
                .zip(a.column(0))
                .for_each(|(entry, &a)| *entry = self.at(theta, a, b)[order]);
        }
    }
}

impl Leaf for Gate {
    fn label(&self) -> String {
        "failed".into()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        self.tabulate(theta[0], [a, b], 0, block);
    }

    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        diagonal
            .iter_mut()
            .zip(x.column(0))
            .for_each(|(entry, &mark)| *entry = self.at(theta[0], mark, mark)[0]);
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let mut derivative = Scratch::new(sink.len());
        self.tabulate(theta[0], [a, b], 1, &mut derivative);
        sink.add(0, &mut derivative);
    }
}
