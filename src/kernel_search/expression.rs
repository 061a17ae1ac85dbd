//! The kernels that are searched: sums of products of a few base kernels, each with its values.

use crate::gp::Gp;
use crate::kernels::{BoxedKernel, Constant, Gate, Kernel, Linear, Matern, Rbf, Seasonal};
use crate::params::{Param, Role};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Base {
    /// Of every column at once.
    Joint,
    Periodic,
    Smooth,
    Rough,
    Linear,
    /// It is 0 before some place.
    Onset,
}

#[derive(Clone)]
pub(super) struct Factor {
    pub base: Base,
    pub column: usize,
    /// Of a season, which unlike `Periodic` has no constant part to pass for a trend.
    pub harmonics: u32,
    /// Its parameters beside any variance. For a line, the square of the distance in which it gains the product's variance.
    pub values: Vec<f64>,
}

#[derive(Clone)]
pub(super) struct Product {
    pub variance: f64,
    pub factors: Vec<Factor>,
}

#[derive(Clone)]
pub(super) struct Expression {
    pub terms: Vec<Product>,
    pub noise_variance: f64,
    /// Whether it is for a series that is too long for the dense solver. A smooth factor is then a Matérn 5/2, and not an RBF.
    pub is_markov: bool,
}

/// An expression without its values.
pub(super) type Shape = Vec<Vec<(Base, usize)>>;

pub(super) fn term_name(index: usize) -> String {
    format!("term_{}", index + 1)
}

impl Product {
    pub fn is_line(&self) -> bool {
        matches!(self.factors[..], [Factor { base: Base::Linear, .. }])
    }

    /// Its first free parameter is its variance, and then come its factors' values.
    fn kernel(&self, columns: usize, is_bounded: bool, is_markov: bool) -> BoxedKernel {
        let placed =
            |kernel: BoxedKernel, column| if columns > 1 { kernel.on([column]) } else { kernel };
        if self.is_line() {
            let Factor { column, values, .. } = &self.factors[0];
            return placed(Linear::new().with_variance(self.variance / values[0]).boxed(), *column);
        }
        let within = |value: f64, least: f64, most: f64| match is_bounded {
            true => Param::new(value.clamp(least, most)).with_bounds(least, most),
            false => Param::new(value),
        };
        let mut variance = Some(Param::new(self.variance));
        let carrier = (self.factors[0].base >= Base::Linear)
            .then(|| Constant::new(variance.take().expect("it is new")).boxed());
        let factors = self.factors.iter().map(|Factor { base, column, harmonics, values }| {
            let variance = variance.take().unwrap_or(Param::fixed(1.0));
            let kernel = match base {
                Base::Joint => return Matern::ard(values).with_variance(variance).boxed(),
                Base::Periodic => {
                    Seasonal::new(within(values[0], 0.9 * values[0], 1.1 * values[0]))
                        .with_harmonics(*harmonics)
                        .with_falloff(within(values[1], 0.1, 10.0))
                        .with_variance(variance)
                        .boxed()
                }
                Base::Smooth if is_markov => Matern::new(values[0]).with_variance(variance).boxed(),
                Base::Smooth => Rbf::new(values[0]).with_variance(variance).boxed(),
                Base::Rough => Matern::new(values[0]).with_nu(0.5).with_variance(variance).boxed(),
                // Beside a constant, the line's origin is free to move to the data.
                Base::Linear => {
                    Constant::new(variance) + Linear::new().with_variance(values[0].recip())
                }
                Base::Onset => Gate::after(values[0])
                    .with_width(within(values[1], 0.1 * values[1], 2.0 * values[1]))
                    .boxed(),
            };
            placed(kernel, *column)
        });
        carrier.into_iter().chain(factors).product()
    }
}

impl Expression {
    /// With the factors of each term in order.
    pub fn tidied(mut self) -> Self {
        self.terms.retain(|term| !term.factors.is_empty());
        self.terms
            .iter_mut()
            .for_each(|term| term.factors.sort_by_key(|factor| (factor.base, factor.column)));
        self
    }

    pub fn shape(&self) -> Shape {
        let own = |term: &Product| {
            Vec::from_iter(term.factors.iter().map(|factor| (factor.base, factor.column)))
        };
        let mut shape = Vec::from_iter(self.terms.iter().map(own));
        shape.sort_unstable();
        shape
    }

    /// The number of values that it learns, beside the mean and the noise. The rows pin a period down as n^−3/2 and a step's place
    /// as 1/n, where they do most values as n^−1/2, so those count three times and twice.
    pub fn size(&self) -> usize {
        let of_factor = |factor: &Factor| match factor.base {
            Base::Periodic => 4,
            Base::Onset => 3,
            _ => factor.values.len(),
        };
        let of_term = |term: &Product| {
            usize::from(!term.is_line()) + term.factors.iter().map(of_factor).sum::<usize>()
        };
        self.terms.iter().map(of_term).sum()
    }

    /// While it `is_bounded`, a period cannot turn into another, nor a step into a trend.
    pub fn prior(&self, columns: usize, is_bounded: bool) -> Gp {
        let terms = self.terms.iter().enumerate().map(|(index, term)| {
            term.kernel(columns, is_bounded, self.is_markov).named(term_name(index))
        });
        match self.terms.is_empty() {
            true => Gp::new(Constant::new(Param::fixed(0.0))),
            false => Gp::new(terms.sum::<BoxedKernel>()),
        }
        .with_noise_variance(self.noise_variance)
    }

    /// With the values of its [`prior`](Self::prior) once `fitted`.
    pub fn with_values_of(mut self, fitted: &Gp) -> Self {
        let free = fitted
            .params()
            .iter()
            .filter(|param| param.is_free() && param.kind.role != Role::Origin);
        let mut values = free.map(|param| param.value());
        let mut next = || values.next().expect("the prior has these parameters");
        for term in &mut self.terms {
            if term.is_line() {
                term.variance = next() * term.factors[0].values[0];
                continue;
            }
            term.variance = next();
            for Factor { base, values, .. } in &mut term.factors {
                values.fill_with(|| {
                    if *base == Base::Linear { next().recip().min(f64::MAX) } else { next() }
                });
            }
        }
        self.noise_variance = next();
        self
    }
}
