//! What kind of quantity a parameter is.

/// The values that a parameter can take. All are finite.
///
/// ```
/// use covary::params::{Domain, Kind};
///
/// // The γ of exp(−γ·Δ²) is in units of 1/x².
/// let gamma = Kind::new(0.0, -2.0, Domain::Positive);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Domain {
    /// Above zero.
    Positive,
    /// Zero or above.
    NonNegative,
    /// Of either sign.
    Real,
}

impl Domain {
    pub(crate) fn contains(self, value: f64) -> bool {
        match self {
            // A subnormal number has no finite reciprocal.
            Self::Positive => value.is_normal() && value > 0.0,
            Self::NonNegative => value.is_finite() && value >= 0.0,
            Self::Real => value.is_finite(),
        }
    }

    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Positive => "positive and finite",
            Self::NonNegative => "finite and not negative",
            Self::Real => "finite",
        }
    }
}

/// A parameter's units, as powers of the targets' unit y and the inputs' unit x, and its domain.
///
/// From this alone `fit` derives starts, bounds and steps, so that its answer does not depend on
/// the data's units.
///
/// ```
/// use covary::prelude::*;
///
/// let second_length = NamedParam::new("length_scale[1]", 2.0, Kind::length_scale().in_column(1));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Kind {
    pub(crate) y_power: f64,
    pub(crate) x_power: f64,
    pub(crate) domain: Domain,
    pub(crate) role: Role,
    /// The input columns that set the unit x, or `None` for all.
    pub(crate) columns: Option<Vec<usize>>,
    /// If the kernel sees places on a sphere, they set the unit instead.
    pub(crate) sphere: Option<Sphere>,
    /// In a model of several outputs, the one that sets the unit y.
    pub(crate) output: Option<usize>,
    /// For a ratio of two outputs, the one that divides.
    pub(crate) per_output: Option<usize>,
    /// Whether a magnitude is measured from the middle of the points, and not from 0.
    pub(crate) is_centred: bool,
    /// Whether a part of the outputs' covariance is of their noise, and so does not multiply the kernel.
    pub(crate) is_of_noise: bool,
}

/// The input columns of latitude and longitude, and the radius of their sphere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sphere {
    pub columns: [usize; 2],
    pub radius: f64,
}

/// Which feature of the data gives a parameter its likely values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// The distances between points, and the spread of the targets.
    Scale,
    /// The points' distance from the origin.
    Magnitude,
    /// The targets' spectrum.
    Period,
    /// Where the points lie.
    Location,
    /// A direction in degrees, which is the same again after half a turn.
    Angle,
    /// The point from which dot products are taken, or what goes with it. A fit sets it before the search, which holds it.
    Origin,
    /// A pure number that divides a phase, as in a periodic kernel.
    Sharpness,
    /// A part of a factor of the outputs' covariance, of which only the whole is determined.
    Mixing,
    Noise,
    Mean,
}

impl Kind {
    /// A quantity in units of y^`y_power`·x^`x_power`. A linear kernel's variance has powers 2
    /// and −2.
    pub fn new(y_power: f64, x_power: f64, domain: Domain) -> Self {
        Self {
            y_power,
            x_power,
            domain,
            role: Role::Scale,
            columns: None,
            sphere: None,
            output: None,
            per_output: None,
            is_centred: false,
            is_of_noise: false,
        }
    }

    /// A factor of the whole kernel, in y².
    pub fn variance() -> Self {
        Self::new(2.0, 0.0, Domain::NonNegative)
    }

    /// A distance over which the function changes, in x.
    pub fn length_scale() -> Self {
        Self::new(0.0, 1.0, Domain::Positive)
    }

    /// A distance after which the function repeats, in x. Its starts come from a periodogram.
    pub fn period() -> Self {
        Self::length_scale().with_role(Role::Period)
    }

    /// A place among the inputs, such as a change point. It moves with them when they are shifted.
    pub fn location() -> Self {
        Self::new(0.0, 1.0, Domain::Real).with_role(Role::Location)
    }

    /// A positive number with no unit, of the order of 1.
    pub fn number() -> Self {
        Self::new(0.0, 0.0, Domain::Positive)
    }

    /// Takes the unit x from this one column, of those that the kernel sees.
    #[must_use]
    pub fn in_column(self, column: usize) -> Self {
        Self { columns: Some(vec![column]), ..self }
    }

    /// The variance of a slope, in y²/x².
    pub(crate) fn slope_variance() -> Self {
        Self::new(2.0, -2.0, Domain::NonNegative).with_role(Role::Magnitude)
    }

    pub(crate) fn noise_variance() -> Self {
        Self::variance().with_role(Role::Noise)
    }

    pub(crate) fn mean() -> Self {
        Self::new(1.0, 0.0, Domain::Real).with_role(Role::Mean)
    }

    pub(crate) fn of_output(self, output: usize) -> Self {
        Self { output: Some(output), ..self }
    }

    pub(crate) fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// The same quantity, for a kernel that sees only the `selected` columns.
    pub(crate) fn seen_through(&mut self, selected: &[usize]) {
        if let Some(Sphere { columns, .. }) = &mut self.sphere {
            *columns = columns.map(|column| selected.get(column).copied().unwrap_or(column));
        }
        self.columns = Some(match &self.columns {
            None => selected.to_vec(),
            Some(own) => own.iter().filter_map(|&column| selected.get(column).copied()).collect(),
        });
    }

    /// Takes in the kind of another use of the same shared parameter.
    pub(super) fn merge(&mut self, other: &Self) {
        self.domain = self.domain.min(other.domain);
        self.columns =
            self.columns.take().zip(other.columns.as_ref()).map(|(mut columns, more)| {
                columns.extend(more);
                columns.sort_unstable();
                columns.dedup();
                columns
            });
    }
}
