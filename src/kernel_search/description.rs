//! The winning kernel in plain words.

use super::expression::{Base, Expression, Factor, Product, term_name};
use crate::Result;
use crate::data::Observations;
use crate::fit::TargetScale;
use crate::gp::{Posterior, ProcessExt};
use crate::numeric::vector;
use crate::params::significant;

/// Three digits, with their zeros.
fn number(value: f64) -> String {
    match value.abs() {
        size @ 1e-3..1e3 => {
            format!("{value:.*}", (2.0 - (1.0005 * size).log10().floor()).max(0.0) as usize)
        }
        _ => significant(value, 3),
    }
}

/// A phrase for each term and for the noise, judged at some of the `data`.
pub(super) fn describe(
    expression: &Expression,
    posterior: &Posterior,
    data: &Observations,
) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for (index, term) in expression.terms.iter().enumerate() {
        let effect = posterior.component(&term_name(index))?.predict_mean(&data.x)?;
        let words = term
            .factors
            .iter()
            .enumerate()
            .map(|(place, factor)| phrase(term, place, factor, data, effect.as_slice()));
        let scale = TargetScale::new(effect.as_slice(), &[], None);
        let size = number(if scale.is_constant { 0.0 } else { scale.spread });
        lines.push(format!("{}, with a deviation of {size}", Vec::from_iter(words).concat()));
    }
    lines.push(format!("noise, with a deviation of {}", number(expression.noise_variance.sqrt())));
    Ok(lines)
}

/// The first factor is the noun, and the others qualify it.
fn phrase(
    term: &Product,
    place: usize,
    Factor { base, column, values, .. }: &Factor,
    data: &Observations,
    effect: &[f64],
) -> String {
    let x = data.points().column(*column);
    // The effect over the lowest and the highest third of the column.
    let [low, high] = vector::quantiles(x, [1.0 / 3.0, 2.0 / 3.0]);
    let part = |is_in: &dyn Fn(f64) -> bool| {
        let own = Vec::from_iter(
            x.iter().zip(effect).filter(|(x, _)| is_in(**x)).map(|(_, effect)| *effect),
        );
        TargetScale::new(&own, &[], None)
    };
    let (early, late) = (part(&|x| x <= low), part(&|x| x >= high));
    let (value, is_periodic) = (number(values[0]), term.factors[0].base == Base::Periodic);
    let along = if data.x.ncols() > 1 { format!(" along column {column}") } else { String::new() };
    // With the digits that tell one row from the next.
    let location = || {
        significant(
            values[0],
            ((values[0].abs() / (high - low) * x.len() as f64).log10() as usize + 1).clamp(3, 15),
        )
    };
    let manner = if *base == Base::Smooth { "smooth" } else { "rough" };
    match (base, place) {
        (Base::Joint, _) => "a smooth function of all the columns".into(),
        (Base::Periodic, 0) => format!("a period of {value}{along}"),
        (Base::Periodic, _) => format!(" modulated with a period of {value}{along}"),
        (Base::Smooth | Base::Rough, 0) => {
            format!("a {manner} function{along} with a length scale of {value}")
        }
        (Base::Smooth | Base::Rough, _) if is_periodic => {
            format!(" whose shape drifts over about {value}{along}")
        }
        (Base::Smooth | Base::Rough, _) => format!(" that varies over about {value}{along}"),
        (Base::Linear, 0) if term.is_line() => format!(
            "a line that {}{along}",
            if late.average > early.average { "rises" } else { "falls" }
        ),
        (Base::Linear, 0) => format!("a line{along}"),
        (Base::Linear, _) if term.factors[0].base == Base::Linear => {
            format!(" times a line{along}")
        }
        (Base::Linear, _) => format!(
            " whose amplitude {}{along}",
            if late.spread > early.spread { "grows" } else { "shrinks" }
        ),
        (Base::Onset, 0) => format!("a step at {}{along}", location()),
        (Base::Onset, _) => format!(" from {} on{along}", location()),
    }
}
