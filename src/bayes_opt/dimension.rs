//! One side of a box.

use crate::Result;

/// The range of one setting, with both ends included.
///
/// ```
/// use covary::bayes_opt::{Dimension, Optimizer};
///
/// let space = [Dimension::linear(250.0, 400.0), Dimension::log(1e3, 1e7), Dimension::integer(1, 4)];
/// let [kelvin, pascals, stages] = Optimizer::maximizing(space).ask()?[..] else { panic!() };
/// assert!(kelvin >= 250.0 && pascals <= 1e7 && stages.fract() == 0.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Dimension(Range);

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
enum Range {
    Linear(f64, f64),
    Log(f64, f64),
    Integer(i64, i64),
}

/// The squares of lengths must be finite, and not zero.
const SIZES: std::ops::RangeInclusive<f64> = 1e-140..=1e140;

/// Whether two numbers differ only in their last bits, as one does after a JSON reader that rounds
/// inexactly. Whole numbers within ±1e15 stay apart.
pub(super) fn is_same(a: f64, b: f64) -> bool {
    (a - b).abs() <= 4.0 * f64::EPSILON * a.abs().max(b.abs())
}

pub(super) fn is_same_point(a: &[f64], b: &[f64]) -> bool {
    a.iter().zip(b).all(|(&a, &b)| is_same(a, b))
}

impl Dimension {
    /// Any number from `lower` to `upper`.
    pub fn linear(lower: f64, upper: f64) -> Self {
        Self(Range::Linear(lower, upper))
    }

    /// A positive number whose ratios matter, such as a learning rate. The model sees its natural
    /// logarithm.
    pub fn log(lower: f64, upper: f64) -> Self {
        Self(Range::Log(lower, upper))
    }

    /// A whole number, which comes as an `f64`.
    pub fn integer(lower: i64, upper: i64) -> Self {
        Self(Range::Integer(lower, upper))
    }

    pub(super) fn bounds(self) -> (f64, f64) {
        match self.0 {
            Range::Linear(lower, upper) | Range::Log(lower, upper) => (lower, upper),
            Range::Integer(lower, upper) => (lower as f64, upper as f64),
        }
    }

    /// Whether it has only the values `lower`, `lower + 1` and so on.
    pub(super) fn is_discrete(self) -> bool {
        let (lower, upper) = self.bounds();
        matches!(self.0, Range::Integer(..)) || lower == upper
    }

    /// Why it cannot be searched.
    pub(super) fn fault(self) -> Option<String> {
        let (lower, upper) = self.bounds();
        let need = match self.0 {
            _ if !(lower.is_finite() && upper.is_finite() && lower <= upper) => {
                "give two finite numbers, the lower first"
            }
            Range::Log(..) if lower <= 0.0 => "a logarithmic dimension needs positive bounds",
            Range::Integer(..) if lower.abs().max(upper.abs()) > 1e15 => {
                "keep whole numbers within ±1e15, where `f64` holds them exactly"
            }
            _ if lower < upper && !SIZES.contains(&(self.place(upper) - self.place(lower))) => {
                "use units in which the range is nearer to 1"
            }
            _ => return None,
        };
        Some(format!("its bounds are {lower:?} and {upper:?}; {need}"))
    }

    /// The one of its values that `value` is, but for the last bits, or else why it is none.
    pub(super) fn admit(self, value: f64) -> Result<f64, String> {
        let (lower, upper) = self.bounds();
        let inside = value.clamp(lower, upper);
        match self.0 {
            _ if !is_same(value, inside) => Err(format!(
                "{value:?} is outside its bounds, {lower:?} to {upper:?}; widen them, or leave this point out"
            )),
            Range::Integer(..) if !is_same(value, value.round()) => {
                Err(format!("{value:?} is not a whole number; give the one that was tried"))
            }
            Range::Integer(..) => Ok(inside.round()),
            _ => Ok(inside),
        }
    }

    /// A value as the model sees it.
    pub(super) fn place(self, value: f64) -> f64 {
        if matches!(self.0, Range::Log(..)) { value.ln() } else { value }
    }

    /// The value that is nearest to a place.
    pub(super) fn value(self, place: f64) -> f64 {
        let (lower, upper) = self.bounds();
        match self.0 {
            _ if place <= self.place(lower) => lower,
            _ if place >= self.place(upper) => upper,
            Range::Linear(..) => place,
            Range::Log(..) => place.exp().clamp(lower, upper),
            // Adding 0 turns −0 into 0.
            Range::Integer(..) => place.round() + 0.0,
        }
    }
}
