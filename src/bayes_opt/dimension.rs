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
    LogInteger(i64, i64),
    Categorical(usize),
}

const MOST_CATEGORIES: usize = 1024;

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

    /// A whole number from 1 to 10¹² whose ratios matter, such as a batch size. The model sees its natural logarithm.
    pub fn log_integer(lower: i64, upper: i64) -> Self {
        Self(Range::LogInteger(lower, upper))
    }

    /// One of up to 1,024 choices that have no order, which come as 0.0, 1.0 and so on. The model
    /// [learns how alike they are](crate::Categorical).
    pub fn categorical(count: usize) -> Self {
        Self(Range::Categorical(count))
    }

    pub(super) fn categories(self) -> Option<usize> {
        if let Range::Categorical(count) = self.0 { Some(count) } else { None }
    }

    fn is_whole(self) -> bool {
        !matches!(self.0, Range::Linear(..) | Range::Log(..))
    }

    fn is_logarithmic(self) -> bool {
        matches!(self.0, Range::Log(..) | Range::LogInteger(..))
    }

    /// The range of its places. A discrete value owns a cell around it.
    pub(super) fn cell(self) -> (f64, f64) {
        let ((lower, upper), margin) = (self.bounds(), 0.5 * f64::from(self.is_discrete()));
        match self.is_whole() {
            true => (self.place(lower - margin), self.place(upper + margin)),
            false => (self.place(lower) - margin, self.place(upper) + margin),
        }
    }

    /// The value that lies this share of the way through its cell.
    pub(super) fn at_share(self, share: f64) -> f64 {
        self.value(self.cell().0 + share * (self.cell().1 - self.cell().0))
    }

    /// The number of its values, if it is discrete.
    pub(super) fn count(self) -> Option<f64> {
        self.is_discrete().then(|| self.bounds().1 - self.bounds().0 + 1.0)
    }

    /// The values that are one move from a discrete one.
    pub(super) fn hops(self, value: f64) -> impl Iterator<Item = f64> {
        let ((lower, upper), reach) = (self.bounds(), self.categories().unwrap_or(1) as f64);
        let (from, to) = ((value - reach).max(lower), (value + reach).min(upper));
        let count = if self.is_whole() { (to - from) as usize + 1 } else { 0 };
        (0..count).map(move |step| from + step as f64).filter(move |&other| other != value)
    }

    /// How far apart two places are, as a share of its width. All categories are a half apart.
    pub(super) fn gap(self, a: f64, b: f64, width: f64) -> f64 {
        if self.categories().is_some() { 0.5 * f64::from(a != b) } else { (a - b).abs() / width }
    }

    pub(super) fn bounds(self) -> (f64, f64) {
        match self.0 {
            Range::Linear(lower, upper) | Range::Log(lower, upper) => (lower, upper),
            Range::Integer(lower, upper) | Range::LogInteger(lower, upper) => {
                (lower as f64, upper as f64)
            }
            Range::Categorical(count) => (0.0, count as f64 - 1.0),
        }
    }

    /// Whether it has only the values `lower`, `lower + 1` and so on.
    pub(super) fn is_discrete(self) -> bool {
        let (lower, upper) = self.bounds();
        self.is_whole() || lower == upper
    }

    /// Why it cannot be searched.
    pub(super) fn fault(self) -> Option<String> {
        let (lower, upper) = self.bounds();
        let need = match self.0 {
            Range::Categorical(count) if !(1..=MOST_CATEGORIES).contains(&count) => {
                return Some(format!("it has {count} categories; give 1 to {MOST_CATEGORIES}"));
            }
            _ if !(lower.is_finite() && upper.is_finite() && lower <= upper) => {
                "give two finite numbers, the lower first"
            }
            _ if self.is_logarithmic() && lower <= 0.0 => {
                "a logarithmic dimension needs positive bounds"
            }
            Range::LogInteger(..) if upper > 1e12 => {
                "keep them within 1e12, where logarithms tell them apart"
            }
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
            Range::Categorical(count) if !is_same(value, inside.round()) => {
                Err(format!("{value:?} is none of its {count} categories; number them from 0"))
            }
            _ if !is_same(value, inside) => Err(format!(
                "{value:?} is outside its bounds, {lower:?} to {upper:?}; widen them, or leave this point out"
            )),
            _ if self.is_whole() && !is_same(value, value.round()) => {
                Err(format!("{value:?} is not a whole number; give the one that was tried"))
            }
            _ if self.is_whole() => Ok(inside.round() + 0.0),
            _ => Ok(inside),
        }
    }

    /// A value as the model sees it.
    pub(super) fn place(self, value: f64) -> f64 {
        if self.is_logarithmic() { value.ln() } else { value }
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
            Range::Integer(..) | Range::Categorical(_) => place.round() + 0.0,
            Range::LogInteger(..) => place.exp().round(),
        }
    }
}
