//! The covariance of fidelities that are each a multiple of the last plus a discrepancy: Kennedy and O'Hagan's model.

use super::coregion::tabulate;
use crate::kernels::{Contraction, Leaf};
use crate::numeric::{Points, Scratch};

/// What the discrepancy of one fidelity adds to the covariance of the outputs' indices, less its kernel.
///
/// Its slots are that discrepancy's variance, and then the multiple of each later fidelity.
pub(super) struct Inheritance {
    pub fidelity: usize,
}

impl Inheritance {
    /// The discrepancy's factor in an output, or the derivative of that `by` a slot.
    fn factor(&self, theta: &[f64], output: usize, by: Option<usize>) -> f64 {
        match output.checked_sub(self.fidelity) {
            Some(later) if by.is_none_or(|slot| slot <= later) => {
                (1..=later).filter(|&slot| Some(slot) != by).map(|slot| theta[slot]).product()
            }
            _ => 0.0,
        }
    }

    fn covariance(&self, theta: &[f64], a: usize, b: usize) -> f64 {
        theta[0] * self.factor(theta, a, None) * self.factor(theta, b, None)
    }
}

impl Leaf for Inheritance {
    fn label(&self) -> String {
        "fidelities".into()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        tabulate(a, b, block, |a, b| self.covariance(theta, a, b));
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let (mut derivative, factor) =
            (Scratch::new(sink.len()), |own, by| self.factor(theta, own, by));
        for slot in 0..theta.len() {
            let term = |own, other| factor(own, Some(slot)) * factor(other, None);
            tabulate(a, b, &mut derivative, |a, b| match slot {
                0 => factor(a, None) * factor(b, None),
                _ => theta[0] * (term(a, b) + term(b, a)),
            });
            sink.add(slot, &mut derivative);
        }
    }
}
