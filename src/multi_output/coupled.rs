//! The parameters of outputs that share a kernel.

use super::coregion::Coregion;
use crate::data::MultiObservations;
use crate::kernels::{BoxedKernel, Kernel};
use crate::numeric::Points;
use crate::params::{Domain, Kind, NamedParam, Param, Role, Table};
use crate::solver::Plan;
use crate::{Error, Result};
use nalgebra::DMatrix;
use std::fmt;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coupling {
    Shared,
    Correlated {
        rank: usize,
    },
    /// Each output is a multiple of the last, plus a term of its own.
    Fidelities,
}

/// Its slots are the kernel's, and then those of `own`.
#[derive(Clone)]
pub(super) struct Coupled {
    pub kernel: BoxedKernel,
    pub coupling: Coupling,
    pub outputs: usize,
    /// If it is more than 1, the kernel is a sum of so many terms, each with its own covariance of the outputs.
    pub terms: usize,
    /// The sources of noise that the outputs share. Those with one factorisation have none.
    pub noise_rank: usize,
    /// Shared: the noise, the scales, the means. Correlated: each term's W by rows, each term's κ, V by rows, the noises,
    /// the means. Fidelities: the multiples, κ, V, the noises, the means.
    pub own: Vec<Param>,
}

/// Where each group of parameters lies among the slots.
pub(super) struct SlotLayout {
    pub kernel: Range<usize>,
    /// W, or the multiples.
    pub loadings: Range<usize>,
    /// The scales, or κ.
    pub variances: Range<usize>,
    /// V, by which the noise has the covariance VVᵀ + diag(noises).
    pub noise_loadings: Range<usize>,
    pub noises: Range<usize>,
    pub means: Range<usize>,
}

impl SlotLayout {
    /// The slots of B, which follow the kernel's.
    pub fn coregion(&self) -> Range<usize> {
        self.loadings.start..self.variances.end
    }
}

impl Coupled {
    pub fn new(kernel: BoxedKernel, coupling: Coupling, outputs: usize, terms: usize) -> Self {
        let mut coupled = Self { kernel, coupling, outputs, terms, noise_rank: 0, own: Vec::new() };
        let layout = coupled.layout();
        let is_multiple =
            |slot| coupling == Coupling::Fidelities && layout.loadings.contains(&slot);
        let default = |slot| {
            Param::default_of(f64::from(layout.variances.contains(&slot) || is_multiple(slot)))
        };
        coupled.own = (layout.kernel.end..layout.means.end).map(default).collect();
        coupled
    }

    /// The model that is fitted to these points: if it learns its means, with its origins among them.
    pub fn centred_on(&self, x: Points<'_>) -> Self {
        let learns_means = self.own(self.layout().means).iter().all(|mean| !mean.is_fixed);
        let kernel = self.kernel.centred_on(x).filter(|_| learns_means);
        Self { kernel: kernel.unwrap_or_else(|| self.kernel.clone()), ..self.clone() }
    }

    /// The solver for the kernel alone at these points.
    pub fn plan(&self, x: &DMatrix<f64>, limit: u64) -> Plan {
        Plan::new(self.kernel.term(&vec![1.0; self.kernel.tree().slots]), Points::of(x), limit)
    }

    /// Whether the signal's covariance is one B ⊗ K.
    pub fn is_separable(&self) -> bool {
        self.terms == 1 && self.coupling != Coupling::Fidelities
    }

    pub fn rank(&self) -> usize {
        if let Coupling::Correlated { rank } = self.coupling { rank } else { 0 }
    }

    /// The same outputs with this many sources of shared noise. New loadings are 0.
    pub fn with_noise_rank(&self, noise_rank: usize) -> Self {
        let (old, first) = (self.layout().noise_loadings, self.kernel.tree().slots);
        let loading = |slot: usize| match (slot / noise_rank, slot % noise_rank) {
            (j, r) if r < self.noise_rank => self.own(old.clone())[j * self.noise_rank + r].clone(),
            _ => Param::default_of(0.0),
        };
        let mut own = self.own.clone();
        own.splice(old.start - first..old.end - first, (0..self.outputs * noise_rank).map(loading));
        Self { noise_rank, own, ..self.clone() }
    }

    /// The covariance of two outputs' noise at one row.
    pub fn noise_covariance(&self, slots: &[f64], a: usize, b: usize) -> f64 {
        let (layout, rank) = (self.layout(), self.noise_rank);
        let loadings =
            |output: usize| &slots[layout.noise_loadings.start + output * rank..][..rank];
        let own = if a == b { slots[layout.noises.start + a] } else { 0.0 };
        loadings(a).iter().zip(loadings(b)).map(|(a, b)| a * b).sum::<f64>() + own
    }

    /// Whether `fit` solves for this output's mean.
    pub fn has_plain_mean(&self, output: usize) -> bool {
        self.own(self.layout().means)[output].is_plain()
    }

    pub fn coregion(&self) -> Coregion {
        Coregion { outputs: self.outputs, rank: self.rank(), has_diagonal: true }
    }

    pub fn layout(&self) -> SlotLayout {
        let (m, mut end) = (self.outputs, 0);
        let mut next = |count: usize| {
            end += count;
            end - count..end
        };
        let [loadings, variances] = match self.coupling {
            Coupling::Fidelities => [m - 1, m],
            _ => [self.terms * m * self.rank(), self.terms * m],
        };
        let (kernel, loadings) = (next(self.kernel.tree().slots), next(loadings));
        match self.coupling {
            Coupling::Shared => SlotLayout {
                kernel,
                loadings,
                noises: next(1),
                variances: next(m),
                noise_loadings: next(0),
                means: next(m),
            },
            _ => SlotLayout {
                kernel,
                loadings,
                variances: next(variances),
                noise_loadings: next(m * self.noise_rank),
                noises: next(m),
                means: next(m),
            },
        }
    }

    /// Some slots that are not the kernel's.
    pub fn own(&self, slots: Range<usize>) -> &[Param] {
        &self.own[slots.start - self.kernel.tree().slots..][..slots.len()]
    }

    pub fn own_mut(&mut self, slots: Range<usize>) -> &mut [Param] {
        &mut self.own[slots.start - self.kernel.tree().slots..][..slots.len()]
    }

    pub fn noise_mut(&mut self) -> &mut [Param] {
        self.own_mut(self.layout().noises)
    }

    pub fn means_mut(&mut self) -> &mut [Param] {
        self.own_mut(self.layout().means)
    }

    pub fn slots_mut(&mut self) -> impl Iterator<Item = &mut Param> {
        self.kernel.slots_mut().chain(&mut self.own)
    }

    pub fn named_slots(&self) -> Vec<NamedParam> {
        let (layout, rank) = (self.layout(), self.rank());
        let describe = |slot: usize| {
            let within = |range: &Range<usize>| range.contains(&slot).then(|| slot - range.start);
            let of =
                |output, name: &str, kind: Kind| (prefix(output) + name, kind.of_output(output));
            // For the `index` of a row of W or an entry of κ, among those of all the terms.
            let of_term = |index: usize, name: &str, kind: Kind| {
                let (name, kind) = of(index % self.outputs, name, kind.with_role(Role::Mixing));
                (
                    if self.terms > 1 {
                        format!("term[{}].{name}", index / self.outputs)
                    } else {
                        name
                    },
                    kind,
                )
            };
            if let Some(index) = within(&layout.noise_loadings) {
                let kind = Kind {
                    is_of_noise: true,
                    ..Kind::new(1.0, 0.0, Domain::Real).with_role(Role::Mixing)
                };
                return of(
                    index / self.noise_rank,
                    &format!("noise_loading[{}]", index % self.noise_rank),
                    kind,
                );
            }
            match (
                within(&layout.loadings),
                within(&layout.variances),
                within(&layout.noises),
                self.coupling,
            ) {
                (Some(last), .., Coupling::Fidelities) => of(
                    last + 1,
                    "multiple",
                    Kind { per_output: Some(last), ..Kind::new(1.0, 0.0, Domain::Real) },
                ),
                (_, Some(output), _, Coupling::Fidelities) => {
                    of(output, "own_variance", Kind::variance())
                }
                (Some(index), ..) => of_term(
                    index / rank,
                    &format!("loading[{}]", index % rank),
                    Kind::new(1.0, 0.0, Domain::Real),
                ),
                (_, Some(output), _, Coupling::Shared) => {
                    of(output, "scale", Kind::new(2.0, 0.0, Domain::Positive))
                }
                (_, Some(index), ..) => of_term(index, "own_variance", Kind::variance()),
                (.., Some(_), Coupling::Shared) => {
                    ("relative_noise_variance".into(), Kind::noise_variance())
                }
                (.., Some(output), _) => of(output, "noise_variance", Kind::noise_variance()),
                _ => of(slot - layout.means.start, "mean", Kind::mean()),
            }
        };
        let own = self.own.iter().zip(layout.kernel.end..).map(|(param, slot)| {
            let (name, kind) = describe(slot);
            NamedParam::new(name, param, kind)
        });
        self.kernel.params().into_iter().chain(own).collect()
    }

    /// Checks the parameters, which are those of `table`, and that they suit the data.
    pub fn check(&self, table: &Table, data: &MultiObservations) -> Result<()> {
        table.check()?;
        if self.coupling == Coupling::Shared && data.has_known_noise() {
            let reason = "outputs with one shared factorisation cannot have any; use `independent`, or `coregionalized` with rank 0";
            return Err(Error::argument("known noise", reason));
        }
        self.kernel.check_columns(Points::of(&data.x).columns())?;
        self.kernel.check_points(Points::of(&data.x), "x", |row| data.rows[row])
    }
}

impl fmt::Display for Coupling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shared => f.write_str("with a shared kernel"),
            Self::Fidelities => f.write_str("each a multiple of the last plus a discrepancy"),
            Self::Correlated { rank } => write!(f, "coregionalised with rank {rank}"),
        }
    }
}

/// What begins the names of one output's parameters.
pub(super) fn prefix(output: usize) -> String {
    format!("output[{output}].")
}
