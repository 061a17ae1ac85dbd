//! One parameter's coordinate, its bounds and its likely range, from its kind and the data.

use crate::fit::TargetScale;
use crate::fit::scales::Extent;
use crate::params::{Domain, Kind, Param, Role, Transform};
use crate::{Error, Result};
use std::f64::consts::LN_2;

/// The coordinate z of a parameter: its value is unit·eᶻ, or origin + unit·z if it has an origin.
#[derive(Clone, Debug)]
pub(in crate::fit) struct Axis {
    pub param: usize,
    pub role: Role,
    /// The leaf that it belongs to, and the number of columns which that leaf measures.
    pub leaf: usize,
    pub dimensions: usize,
    /// Whether it scales a term of the kernel.
    pub is_amplitude: bool,
    /// The range of z that starts are drawn from.
    pub likely: (f64, f64),
    pub bounds: (f64, f64),
    /// For a length scale, the z at which it resolves about the finest detail that the points show.
    pub fine: Option<f64>,
    /// How far through the likely range its centre is.
    pub(super) middle: f64,
    origin: Option<f64>,
    unit: f64,
    /// The user's bounds on the value.
    limits: (f64, f64),
}

/// The data, as one parameter sees it.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub targets: TargetScale,
    /// Of the `columns` that it measures, on this many `rows`.
    pub extent: Extent,
    pub columns: usize,
    pub rows: usize,
    pub leaf: usize,
    pub dimensions: usize,
    /// Where the model says that it is to start, in its unit.
    pub start: Option<f64>,
    /// As a share of the targets' variance.
    pub least_noise: f64,
}

/// What the data suggests for a parameter. Ranges are in its coordinate.
struct Suggestion {
    origin: Option<f64>,
    unit: f64,
    likely: (f64, f64),
    bounds: (f64, f64),
}

const ANYWHERE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

impl Suggestion {
    /// A positive quantity that is `unit` times a ratio to this `power`, with ranges of that ratio.
    fn logarithmic(unit: f64, power: f64, likely: (f64, f64), bounds: (f64, f64)) -> Self {
        let logs = |(low, high): (f64, f64)| {
            let (low, high) = (power * low.ln(), power * high.ln());
            (low.min(high), low.max(high))
        };
        Self { origin: None, unit, likely: logs(likely), bounds: logs(bounds) }
    }

    /// Bounds are so wide that a parameter stops mattering long before it reaches one.
    fn new(
        kind: &Kind,
        Setting { targets, extent, rows, columns, dimensions, least_noise, .. }: Setting,
    ) -> Self {
        let width = if kind.role == Role::Magnitude { 0.0 } else { extent.width };
        let length =
            [width, extent.magnitude].into_iter().find(|&length| length > 0.0).unwrap_or(1.0);
        let unit = targets.size.powf(kind.y_power) * length.powf(kind.x_power);
        // This is 1, unless the mean is fixed far from the targets.
        let detail = targets.spread / targets.size;
        let linear =
            |origin, unit, likely, bounds| Self { origin: Some(origin), unit, likely, bounds };

        match kind.role {
            Role::Mean => linear(targets.average, targets.spread, (0.0, 0.0), ANYWHERE),
            // In eighths of the span, so that one step does not cross all the data.
            Role::Location => linear(extent.least, extent.span / 8.0, (0.0, 8.0), (-8.0, 16.0)),
            Role::Angle => linear(0.0, 45.0, (-2.0, 2.0), ANYWHERE),
            _ if kind.domain == Domain::Real => linear(0.0, unit, (-1.0, 2.0), ANYWHERE),
            Role::Noise => Self::logarithmic(
                targets.spread.powi(2) * length.powf(kind.x_power),
                1.0,
                (1e-3, 0.5),
                (least_noise.max(1e-18), 1e4 / detail.powi(2)),
            ),
            // Amplitudes are not drawn from their range, but balanced against the targets.
            _ if kind.y_power != 0.0 => {
                Self::logarithmic(unit, kind.y_power, (detail, 1.0), (1e-10 * detail, 1e8))
            }
            Role::Magnitude => Self::logarithmic(unit, kind.x_power, (0.3, 3.0), (1e-8, 1e8)),
            Role::Sharpness => Self::logarithmic(1.0, 1.0, (0.15, 3.0), (1e-6, 1e8)),
            _ if kind.x_power == 0.0 => Self::logarithmic(1.0, 1.0, (0.3, 1.0 / 0.3), (1e-6, 1e8)),
            _ => {
                let (shortest, longest) = distances(extent, rows, dimensions, columns);
                let bounds =
                    (1e-2 * extent.finest.min(shortest) / length, 1e8 * extent.span / length);
                Self::logarithmic(unit, kind.x_power, (shortest / length, longest / length), bounds)
            }
        }
    }
}

/// The length scales that resolve neighbouring points and that span them all, for a length that
/// measures `own` of the columns in a kernel of this many `dimensions`.
fn distances(extent: Extent, n: usize, dimensions: usize, own: usize) -> (f64, f64) {
    if dimensions == 1 {
        return (extent.spacing, extent.span);
    }
    // Neighbours lie n^(−1/d) of the bulk apart, and the squared distances along columns add.
    let (d, own) = (dimensions as f64, own.min(dimensions) as f64);
    (0.3 * (n as f64).powf(-1.0 / d) * extent.bulk / own.sqrt(), extent.width * (d / own).sqrt())
}

impl Axis {
    pub(super) fn new(param: usize, kind: &Kind, setting: Setting) -> Self {
        let (
            Setting { leaf, dimensions, start, .. },
            Suggestion { origin, unit, mut likely, bounds },
        ) = (setting, Suggestion::new(kind, setting));
        if let Some(start) = start {
            likely = [if origin.is_some() { start } else { start.ln() }; 2].into();
        }
        let is_amplitude = kind.y_power != 0.0 && !matches!(kind.role, Role::Mean | Role::Noise);
        let fine = match kind.role {
            Role::Sharpness => Some(likely.0),
            // Twice the shortest length.
            Role::Scale if origin.is_none() && !is_amplitude && kind.x_power != 0.0 => {
                Some(if kind.x_power > 0.0 { likely.0 } else { likely.1 } + LN_2 * kind.x_power)
            }
            _ => None,
        };
        Self {
            param,
            role: kind.role,
            leaf,
            dimensions,
            is_amplitude,
            likely,
            bounds,
            fine,
            middle: 0.5,
            origin,
            unit,
            limits: ANYWHERE,
        }
    }

    pub(super) fn set_unit(&mut self, unit: f64) {
        self.unit = unit.abs();
    }

    /// Takes in the user's bounds and prior, which overrule what the data suggests.
    pub(super) fn constrain(&mut self, param: &Param) -> Result<()> {
        if !(self.unit.is_normal() && self.likely.0.is_finite() && self.likely.1.is_finite()) {
            return Err(Error::Overflow {
                what: "the scale that the data gives a parameter, or its inverse,",
                row: None,
            });
        }
        let (mut lower, mut upper) = self.bounds;
        let reach = upper - lower;
        if let Some(z) = param.prior.as_ref().and_then(|prior| self.coordinate(prior.centre())) {
            (lower, upper) = (lower.min(z - 10.0), upper.max(z + 10.0));
        }
        self.limits = param.bounds.unwrap_or(self.limits);
        self.bounds = match (self.coordinate(self.limits.0), self.coordinate(self.limits.1)) {
            (Some(lower), Some(upper)) => (lower, upper),
            (Some(lower), None) => (lower, upper.max(lower + reach / 4.0)),
            (None, Some(upper)) => (lower.min(upper - reach / 4.0), upper),
            (None, None) => (lower, upper),
        };
        let likely = (self.clamp(self.likely.0), self.clamp(self.likely.1));
        // Bounds that rule out all the likely values are themselves the best guide.
        let is_ruled_out = likely.0 == likely.1 && self.likely.0 < self.likely.1;
        self.likely = if is_ruled_out {
            (self.clamp(likely.0 - 4.0), self.clamp(likely.0 + 4.0))
        } else {
            likely
        };
        Ok(())
    }

    fn transform(&self) -> Transform {
        let unit = self.unit;
        self.origin.map_or(Transform::Exponential { origin: 0.0, unit }, |origin| {
            Transform::Linear { origin, unit }
        })
    }

    pub fn is_logarithmic(&self) -> bool {
        self.origin.is_none()
    }

    pub fn clamp(&self, z: f64) -> f64 {
        z.max(self.bounds.0).min(self.bounds.1)
    }

    /// The coordinate this `fraction` of the way through the likely range.
    pub fn likely_at(&self, fraction: f64) -> f64 {
        self.likely.0 + fraction * (self.likely.1 - self.likely.0)
    }

    pub fn centre(&self) -> f64 {
        self.likely_at(self.middle)
    }

    /// The value at a coordinate. At one of the user's bounds it is exactly that bound.
    pub fn value(&self, z: f64) -> f64 {
        let (lower, upper) = self.limits;
        if self.coordinate(lower).is_some_and(|bound| z <= bound + 1e-12) {
            lower
        } else if self.coordinate(upper).is_some_and(|bound| z >= bound - 1e-12) {
            upper
        } else {
            self.transform().at(z)[0].clamp(lower, upper)
        }
    }

    /// The coordinate of a value, if it has a finite one.
    pub fn coordinate(&self, value: f64) -> Option<f64> {
        let z = self.transform().coordinate(value);
        z.is_finite().then_some(z)
    }

    /// The coordinate of a value, if it is within the bounds.
    pub fn reachable(&self, value: f64) -> Option<f64> {
        self.coordinate(value).filter(|&z| self.clamp(z) == z)
    }

    /// The value's derivative by the coordinate.
    pub fn rate(&self, value: f64) -> f64 {
        if self.is_logarithmic() { value } else { self.unit }
    }
}
