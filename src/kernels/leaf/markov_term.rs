//! One term of a kernel's state-space form, and how its values follow from the kernel's.

use super::{Cascade, MarkovProcess, PlanarProcess};
use crate::numeric::Dual;

/// A value, with its derivative by each slot that it depends on. A slot may come more than once.
#[derive(Clone, Default)]
pub(crate) struct Derived {
    pub value: f64,
    pub slopes: Vec<(usize, f64)>,
}

/// For a leaf whose first slots are the variables.
impl<const N: usize> From<Dual<N>> for Derived {
    fn from(Dual { value, slopes }: Dual<N>) -> Self {
        let slopes = slopes.into_iter().enumerate().filter(|&(_, slope)| slope != 0.0).collect();
        Self { value, slopes }
    }
}

impl Derived {
    fn times(&self, other: &Self) -> Self {
        let slopes = [(self, other), (other, self)].into_iter().flat_map(|(own, other)| {
            own.slopes.iter().map(|&(slot, slope)| (slot, slope * other.value))
        });
        Self { value: self.value * other.value, slopes: slopes.collect() }
    }
}

/// A variance, times either a stationary process and a cosine, or a planar process.
#[derive(Clone)]
pub(crate) struct MarkovTerm {
    /// A slot of the kernel that it is part of, and the column that it reads.
    pub slot: usize,
    pub column: Option<usize>,
    pub variance: Derived,
    pub process: &'static dyn MarkovProcess,
    /// Without one the process is a constant.
    pub length: Option<Derived>,
    pub period: Option<Derived>,
    pub planar: Option<&'static dyn PlanarProcess>,
    /// Those of a planar process.
    pub values: [Derived; 2],
}

impl MarkovTerm {
    pub fn constant<const N: usize>(variance: Dual<N>) -> Self {
        Self {
            slot: 0,
            column: None,
            variance: variance.into(),
            process: &Cascade::<1>,
            length: None,
            period: None,
            planar: None,
            values: Default::default(),
        }
    }

    pub fn planar<const N: usize>(
        process: &'static dyn PlanarProcess,
        variance: Dual<N>,
        values: [Dual<N>; 2],
    ) -> Self {
        Self { planar: Some(process), values: values.map(Into::into), ..Self::constant(variance) }
    }

    pub fn with_period<const N: usize>(self, period: Dual<N>) -> Self {
        Self { period: Some(period.into()), ..self }
    }

    pub fn is_constant(&self) -> bool {
        self.length.is_none() && self.period.is_none() && self.planar.is_none()
    }

    pub fn planar_values(&self) -> [f64; 2] {
        self.values.each_ref().map(|own| own.value)
    }

    pub fn states(&self) -> usize {
        let copies = if self.period.is_some() { 2 } else { 1 };
        self.planar.map_or(copies * self.process.states(), PlanarProcess::states)
    }

    /// The same in a leaf whose slots start at `first`, and that reads this `column`.
    pub fn placed(mut self, first: usize, column: Option<usize>) -> Option<Self> {
        let all = [&mut self.variance].into_iter().chain(&mut self.length).chain(&mut self.period);
        for derived in all.chain(&mut self.values) {
            derived.slopes.iter_mut().for_each(|(slot, _)| *slot += first);
        }
        let column = if self.is_constant() { None } else { Some(column?) };
        Some(Self { slot: first, column, ..self })
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let variance = self.variance.times(&other.variance);
        let (own, factor) = if self.is_constant() || other.length.is_some() {
            (other, self)
        } else {
            (self, other)
        };
        let is_wave = factor.length.is_none() && factor.planar.is_none();
        let takes_wave =
            own.period.is_none() && own.planar.is_none() && own.column == factor.column;
        let period = own.period.clone().or(factor.period.clone());
        (factor.is_constant() || is_wave && takes_wave).then(|| Self {
            variance,
            period,
            ..own.clone()
        })
    }
}
