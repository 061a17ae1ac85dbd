//! Correlated outputs as one kernel, Σ B·k, on points with two more columns: the row's number and the output's index.

use super::coregion::{Coregion, SameRow};
use super::coupled::{Coupled, Coupling};
use super::fidelity::Inheritance;
use crate::kernels::{BoxedKernel, Kernel, Leaf};
use crate::numeric::Points;
use crate::params::{Domain, Kind, NamedParam, Param};
use crate::solver::{Covariance, Gram};
use nalgebra::{DMatrix, DVector};

/// A kernel, and which of the model's slots fills each of its own.
#[derive(Clone)]
pub(super) struct Placed {
    pub kernel: BoxedKernel,
    pub slots: Vec<usize>,
}

impl Placed {
    fn leaf(leaf: impl Leaf, slots: impl Iterator<Item = usize>) -> Self {
        let slots = Vec::from_iter(slots);
        Self { kernel: fixed_leaf(leaf, &vec![1.0; slots.len()]), slots }
    }

    /// Its own items, given one for each of the model's slots.
    pub fn select<T: Copy>(&self, all: &[T]) -> Vec<T> {
        self.slots.iter().map(|&slot| all[slot]).collect()
    }
}

pub(super) fn fixed_leaf(leaf: impl Leaf, values: &[f64]) -> BoxedKernel {
    let slot = |(slot, &value): (usize, &f64)| {
        NamedParam::new(slot.to_string(), Param::fixed(value), Kind::new(0.0, 0.0, Domain::Real))
    };
    BoxedKernel::leaf(values.iter().enumerate().map(slot).collect(), leaf)
}

impl Coupled {
    /// Each term's k and B.
    fn factors(&self) -> Vec<[Placed; 2]> {
        let (layout, m, rank) = (self.layout(), self.outputs, self.rank());
        let kernels =
            if self.terms == 1 { vec![self.kernel.clone()] } else { self.kernel.operands() };
        let mut first = 0;
        let each = kernels.into_iter().enumerate().map(|(q, kernel)| {
            let slots = Vec::from_iter((first..).take(kernel.tree().slots));
            first += slots.len();
            let (loadings, variances) = (layout.loadings.clone(), layout.variances.clone());
            let outputs = match self.coupling {
                Coupling::Fidelities => Placed::leaf(
                    Inheritance { fidelity: q },
                    variances.skip(q).take(1).chain(loadings.skip(q)),
                ),
                _ => {
                    let loadings = loadings.skip(q * m * rank).take(m * rank);
                    Placed::leaf(self.coregion(), loadings.chain(variances.skip(q * m).take(m)))
                }
            };
            [Placed { kernel, slots }, outputs]
        });
        each.collect()
    }

    /// The degrees of freedom that each output's rows give up to values which no other output informs: its mean, and for a
    /// later fidelity its multiple and the shape of its discrepancy.
    pub fn own_freedoms(&self) -> Vec<usize> {
        let mut freedoms = vec![1; self.outputs];
        if self.coupling == Coupling::Fidelities {
            for (freedom, [signal, _]) in freedoms.iter_mut().zip(self.factors()).skip(1) {
                let is_shape = |own: &&NamedParam| own.is_free() && own.kind.y_power == 0.0;
                *freedom = 2 + signal.kernel.params().iter().filter(is_shape).count();
            }
        }
        freedoms
    }

    /// The sum with any shared noise, for points of this many `columns` and those two.
    pub fn stacked(&self, columns: usize) -> Placed {
        let (mut terms, mut slots) = (Vec::new(), Vec::new());
        for [signal, outputs] in self.factors() {
            terms.push(signal.kernel.on(0..columns) * outputs.kernel.on([columns + 1]));
            slots.extend(signal.slots.into_iter().chain(outputs.slots));
        }
        if self.noise_rank > 0 {
            let noise = Coregion { rank: self.noise_rank, has_diagonal: false, ..self.coregion() };
            let noise = Placed::leaf(noise, self.layout().noise_loadings);
            terms.push(noise.kernel.on([columns + 1]) * fixed_leaf(SameRow, &[]).on([columns]));
            slots.extend(noise.slots);
        }
        Placed {
            kernel: terms.into_iter().reduce(|sum, term| sum + term).expect("there is a term"),
            slots,
        }
    }

    /// The outputs' covariance at one point, on average over `x`, up to a factor.
    pub fn signal_covariance(&self, slots: &[f64], x: &DMatrix<f64>) -> DMatrix<f64> {
        let (m, indices) = (self.outputs, Vec::from_iter((0..self.outputs).map(|j| j as f64)));
        let (indices, mut sum) = (Points::from_columns(&indices, m), DMatrix::zeros(m, m));
        for [signal, outputs] in self.factors() {
            let mut own = DMatrix::zeros(m, m);
            outputs.kernel.term(&outputs.select(slots)).fill(indices, indices, own.as_mut_slice());
            if self.terms > 1 && !x.is_empty() {
                let theta = signal.select(slots);
                own *= DVector::from(
                    Gram { kernel: signal.kernel.term(&theta), points: Points::of(x) }.diagonal(),
                )
                .mean();
            }
            sum += own;
        }
        sum
    }
}
