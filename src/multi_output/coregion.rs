//! The covariance of several outputs, as a kernel on their index.

use crate::kernels::{Contraction, Leaf};
use crate::numeric::{Points, Scratch, vector};

/// B = WWᵀ + diag(κ). Its slots are W, a row after another, and then κ.
pub(super) struct Coregion {
    pub outputs: usize,
    pub rank: usize,
    /// Without κ it is the covariance of shared noise.
    pub has_diagonal: bool,
}

/// 1 between cells of one row of the table, by its number. Queries have a negative one, and share no noise.
pub(super) struct SameRow;

impl Leaf for SameRow {
    fn label(&self) -> String {
        "rows".into()
    }

    fn fill(&self, _: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        vector::outer_map(block, a.column(0), b.column(0), |_, a, b| f64::from(a == b && a >= 0.0));
    }

    fn diagonal(&self, _: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        diagonal
            .iter_mut()
            .zip(x.column(0))
            .for_each(|(entry, &row)| *entry = f64::from(row >= 0.0));
    }

    fn differentiate(&self, _: &[f64], _: Points<'_>, _: Points<'_>, _: &mut Contraction<'_>) {}
}

impl Coregion {
    pub fn covariance(&self, theta: &[f64], a: usize, b: usize) -> f64 {
        let loadings = |output: usize| &theta[output * self.rank..][..self.rank];
        let own =
            if a == b && self.has_diagonal { theta[self.outputs * self.rank + a] } else { 0.0 };
        loadings(a).iter().zip(loadings(b)).map(|(a, b)| a * b).sum::<f64>() + own
    }
}

/// Sets `block` to `entry` of each pair of outputs. Points come sorted by output, so there are few.
pub(super) fn tabulate(
    a: Points<'_>,
    b: Points<'_>,
    block: &mut [f64],
    entry: impl Fn(usize, usize) -> f64,
) {
    let mut rest = block;
    for &b in b.column(0) {
        for run in a.column(0).chunk_by(|a, next| a == next) {
            let part;
            (part, rest) = rest.split_at_mut(run.len());
            part.fill(entry(run[0] as usize, b as usize));
        }
    }
}

impl Leaf for Coregion {
    fn label(&self) -> String {
        "outputs".into()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        tabulate(a, b, block, |a, b| self.covariance(theta, a, b));
    }

    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        for (entry, &output) in diagonal.iter_mut().zip(x.column(0)) {
            *entry = self.covariance(theta, output as usize, output as usize);
        }
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let mut present: Vec<usize> =
            a.column(0).iter().chain(b.column(0)).map(|&output| output as usize).collect();
        present.sort_unstable();
        present.dedup();
        let mut derivative = Scratch::new(sink.len());
        for output in present {
            for factor in 0..self.rank {
                let term = |own: usize, other: usize| {
                    f64::from(own == output) * theta[other * self.rank + factor]
                };
                tabulate(a, b, &mut derivative, |a, b| term(a, b) + term(b, a));
                sink.add(output * self.rank + factor, &mut derivative);
            }
            if self.has_diagonal {
                tabulate(a, b, &mut derivative, |a, b| f64::from(a == output && b == output));
                sink.add(self.outputs * self.rank + output, &mut derivative);
            }
        }
    }
}
