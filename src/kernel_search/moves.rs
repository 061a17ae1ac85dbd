//! The expressions that are one step from another: the grammar of Duvenaud et al.

use super::expression::{Base, Expression, Factor, Product};
use crate::data::Observations;
use crate::fit::{Periodogram, TargetScale};
use crate::numeric::vector;

const MOST_FACTORS: usize = 3;
const MOST_HARMONICS: u32 = 12;

/// What new factors start from, on one column.
pub(super) struct Starts {
    column: usize,
    spacing: f64,
    factors: Vec<(Base, Vec<f64>)>,
}

impl Starts {
    /// Given what the best expression so far leaves in each row, as `residuals`. `None` for a constant column.
    pub fn new(data: &Observations, column: usize, residuals: &[f64]) -> Option<Self> {
        let x = data.points().column(column);
        let mut order = Vec::from_iter(0..x.len());
        order.sort_by(|&a, &b| x[a].total_cmp(&x[b]));
        let gaps = Vec::from_iter(
            order.windows(2).map(|pair| x[pair[1]] - x[pair[0]]).filter(|&gap| gap > 0.0),
        );
        let span = Some(vector::sum(&gaps)).filter(|span| (span * span).is_normal())?;
        let spacing = vector::quantiles(&gaps, [0.5])[0].max(0.1 * span / x.len() as f64);

        // The first two are those that modify a new season.
        let mut factors = vec![
            (Base::Linear, vec![span * span / 4.0]),
            (Base::Smooth, vec![0.5 * span]),
            (Base::Rough, vec![0.5 * span]),
        ];
        if gaps.len() >= 8 {
            factors.extend([Base::Smooth, Base::Rough].map(|base| (base, vec![4.0 * spacing])));
            let mut periods = Vec::<f64>::new();
            for series in [data.y.as_slice(), residuals] {
                let size = series.iter().fold(f64::MIN_POSITIVE, |size, y| y.abs().max(size));
                let spectrum =
                    Periodogram::new(x, &Vec::from_iter(series.iter().map(|y| y / size)), spacing);
                let is_new = |period: &f64| {
                    *period < span / 2.5
                        && periods.iter().all(|own| (span / own - span / period).abs() > 0.5)
                };
                let new = Vec::from_iter(
                    spectrum.peaks.iter().map(|&(period, _)| period).filter(is_new).take(2),
                );
                periods.extend(new);
            }
            factors.extend(periods.into_iter().map(|period| (Base::Periodic, vec![period, 1.0])));
            // Where the residuals' running sum turns, a step would gain most.
            let sums = order.windows(2).scan(0.0, |sum, pair| {
                *sum += residuals[pair[0]];
                Some((sum.abs(), x[pair[0]].midpoint(x[pair[1]])))
            });
            let turn = sums.max_by(|a, b| a.0.total_cmp(&b.0));
            factors.extend(turn.map(|(_, place)| (Base::Onset, vec![place, spacing])));
        }
        Some(Self { column, spacing, factors })
    }
}

/// Each has a term or a factor more, fewer or changed. Those that are likeliest to pay come first.
pub(super) fn neighbours(
    parent: &Expression,
    data: &Observations,
    starts: &[Starts],
    most_terms: usize,
) -> Vec<Expression> {
    let factors = Vec::from_iter(starts.iter().flat_map(|own| {
        own.factors.iter().map(|(base, values)| Factor {
            base: *base,
            column: own.column,
            harmonics: ((0.5 * values[0] / own.spacing + 0.1) as u32).clamp(1, MOST_HARMONICS),
            values: values.clone(),
        })
    }));
    let whole = TargetScale::new(data.y.as_slice(), &data.known_noise, None).spread.powi(2);
    let noise_variance = parent.noise_variance.max(1e-8 * whole);
    let changed = |change: &dyn Fn(&mut Vec<Product>)| {
        let mut child = Expression { noise_variance, ..parent.clone() };
        change(&mut child.terms);
        child.tidied()
    };
    let mut children = Vec::new();
    for factor in factors.iter().filter(|_| parent.terms.len() < most_terms) {
        let term = Product {
            variance: (whole.sqrt() * noise_variance.sqrt()).min(0.5 * whole),
            factors: vec![factor.clone()],
        };
        children.push(changed(&|terms| terms.push(term.clone())));
        // A season that grows or drifts may gain little until it can.
        let modifiers = factors
            .iter()
            .filter(|own| factor.base == Base::Periodic && own.column == factor.column);
        let modifiers = modifiers.take(2).map(Some).chain([None]);
        for modifier in modifiers.filter(|_| {
            matches!(factor.base, Base::Periodic | Base::Onset) && !parent.terms.is_empty()
        }) {
            let mut term = term.clone();
            term.factors.extend(modifier.cloned());
            // The other terms may have shortened to follow it, and no slope leads them back.
            children.push(changed(&|terms| {
                let others = terms.iter_mut().flat_map(|term| &mut term.factors);
                others
                    .filter(|own| matches!(own.base, Base::Smooth | Base::Rough))
                    .for_each(|own| own.values[0] *= 10.0);
                terms.push(term.clone());
            }));
        }
    }
    for (index, term) in parent.terms.iter().enumerate() {
        // A product of two such kernels on one column is little different from either.
        let is_like = |a: &Factor, b: &Factor| {
            a.column == b.column
                && (a.base == b.base
                    || [a.base, b.base]
                        .iter()
                        .all(|base| matches!(base, Base::Smooth | Base::Rough)))
        };
        for factor in factors.iter().filter(|new| {
            term.factors.len() < MOST_FACTORS
                && !term.factors.iter().any(|own| is_like(own, new) && own.base != Base::Linear)
        }) {
            children.push(changed(&|terms| terms[index].factors.push(factor.clone())));
        }
        for (place, own) in term.factors.iter().enumerate() {
            children.push(changed(&|terms| drop(terms[index].factors.remove(place))));
            let swapped = match own.base {
                Base::Smooth => {
                    Some(Factor { base: Base::Rough, values: vec![4.0 * own.values[0]], ..*own })
                }
                Base::Rough => Some(Factor { base: Base::Smooth, ..own.clone() }),
                // The strongest peak may have been a harmonic.
                Base::Periodic => {
                    let harmonics = (2 * own.harmonics).min(MOST_HARMONICS);
                    Some(Factor { values: vec![2.0 * own.values[0], 1.0], harmonics, ..*own })
                }
                _ => None,
            };
            children.extend(
                swapped
                    .map(|factor| changed(&|terms| terms[index].factors[place] = factor.clone())),
            );
        }
    }
    children
}
