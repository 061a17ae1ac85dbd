//! Priors for the parameters that the user gave none. Each is normal in the search's coordinate, and so
//! scales with the data.

use super::Model;
use super::space::{Axis, Space};
use crate::Result;
use crate::params::{Prior, Role};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Breadth {
    /// Enough to keep a mode off zero and infinity.
    Weak,
    /// For the doubt about fitted values. It must leave room for a simulator that has no noise and is all but
    /// linear in most of its inputs.
    Vague,
}

/// The mean and the standard deviation of an axis's coordinate.
pub(super) fn default_prior(space: &Space<'_>, axis: &Axis, breadth: Breadth) -> (f64, f64) {
    let (kind, is_vague) = (&space.param(axis).kind, breadth == Breadth::Vague);
    let (mean, std_dev) = match axis.role {
        // Under a long length scale the level may lie far from the targets.
        Role::Mean => (0.0, 100.0),
        Role::Location | Role::Angle => (axis.centre(), 4.0),
        _ if !axis.is_logarithmic() => (0.0, 1.5),
        // The log of its share of the targets' variance.
        Role::Noise if is_vague => (-11.0, 5.0),
        Role::Noise => (-4.0, 2.0),
        // An output is seldom fixed by the others, and a few rows cannot show that it is.
        Role::Mixing => (-1.2, 1.5),
        // Nor can they show that a discrepancy is next to nothing.
        _ if axis.is_amplitude && kind.output.is_some() => (-2.0, 3.0),
        _ if axis.is_amplitude => (0.0, kind.y_power.abs() * if is_vague { 4.0 } else { 1.0 }),
        // A third of the span for each of d columns: the more there are, the less each is likely to matter.
        // The likely range ends at √d spans.
        Role::Scale if kind.x_power != 0.0 => {
            let end = if kind.x_power > 0.0 { axis.likely.1 } else { axis.likely.0 };
            let centre = end + kind.x_power * ((axis.dimensions as f64).sqrt() / 3.0).ln();
            (centre, kind.x_power.abs() * if is_vague { 3.5 } else { 1.5 })
        }
        _ => (axis.centre(), 1.5),
    };
    (axis.clamp(mean), std_dev)
}

/// Each parameter that the search would move and that has no prior, with a weak one.
pub(crate) fn default_priors(model: &impl Model) -> Result<Vec<(usize, Prior)>> {
    let space = Space::new(model)?;
    let open = space.axes.iter().filter(|axis| space.param(axis).prior().is_none());
    let prior = |axis: &Axis| {
        let (mean, std_dev) = default_prior(&space, axis, Breadth::Weak);
        let centre = axis.value(mean);
        match axis.is_logarithmic() {
            // Its mode, to which `fit` is drawn, is σ² below its median in logs. They straddle the centre.
            true => (axis.param, Prior::log_normal(centre.ln() + 0.5 * std_dev * std_dev, std_dev)),
            false => (axis.param, Prior::normal(centre, std_dev * axis.rate(centre))),
        }
    };
    Ok(open.map(prior).collect())
}
