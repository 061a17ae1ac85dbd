//! What inference asks of an observation model.

use crate::numeric::{Bend, quadrature};
use crate::params::NamedParam;

/// A logarithm, its derivative, and minus its second derivative.
#[derive(Clone, Copy, Default)]
pub(crate) struct Expansion {
    pub log: f64,
    pub slope: f64,
    pub curvature: f64,
}

/// The probability of a target y given the latent function f. It need not be log-concave.
///
/// `theta` holds the values of its parameters. Inference finds the derivatives by those itself.
pub(crate) trait ObservationModel: Sync {
    fn params(&self) -> Vec<NamedParam> {
        Vec::new()
    }

    /// log p(y | f) with derivatives by f, and the derivative of that curvature.
    fn log_density(&self, theta: &[f64], y: f64, f: f64) -> (Expansion, f64);

    /// Where, as a function of f, it changes fastest.
    fn bend(&self, theta: &[f64], y: f64) -> Bend;

    /// E[log p(y | f)] for a Gaussian f, with derivatives by its mean.
    fn expected(&self, theta: &[f64], y: f64, mean: f64, variance: f64) -> Expansion {
        let mut sum = Expansion::default();
        quadrature::about_gaussian(mean, variance.sqrt(), self.bend(theta, y), |f, z, weight| {
            let (at, weight) = (self.log_density(theta, y, f).0, weight * (-0.5 * z * z).exp());
            sum.log += weight * at.log;
            sum.slope += weight * at.slope;
            sum.curvature += weight * at.curvature;
        });
        sum
    }

    /// log E[p(y | f)] for a Gaussian f, with derivatives by its mean.
    fn tilted(&self, theta: &[f64], y: f64, mean: f64, variance: f64) -> Expansion {
        // The product's mass lies about its mode, which may be many deviations from the mean.
        let pull = |f: f64| variance * self.log_density(theta, y, f).0.slope - (f - mean);
        let step = variance.sqrt().copysign(pull(mean));
        let beyond = (0..60)
            .map(|doublings| mean + step * 2f64.powi(doublings))
            .find(|&f| pull(f) * step <= 0.0);
        let [mode, _] =
            quadrature::bisect([mean, beyond.unwrap_or(mean)], |f| pull(f) * step > 0.0);
        tilted_about(self, theta, y, [mean, variance], mode)
    }
}

/// [`ObservationModel::tilted`] by quadrature, where the product's mass lies about `centre`.
pub(super) fn tilted_about(
    model: &(impl ObservationModel + ?Sized),
    theta: &[f64],
    y: f64,
    [mean, variance]: [f64; 2],
    centre: f64,
) -> Expansion {
    let offset = if centre == mean { 0.0 } else { (centre - mean) / variance.sqrt() };
    let (mut mass, mut first, mut second) = (0.0, 0.0, 0.0);
    let peak = model.log_density(theta, y, centre).0.log;
    quadrature::about_gaussian(centre, variance.sqrt(), model.bend(theta, y), |f, z, weight| {
        let at = model.log_density(theta, y, f).0;
        let weight = weight * (at.log - peak - z * (0.5 * z + offset)).exp();
        mass += weight;
        first += weight * at.slope;
        second += weight * (at.slope * at.slope - at.curvature);
    });
    let slope = first / mass;
    Expansion {
        log: mass.ln() + peak - 0.5 * offset * offset,
        slope,
        curvature: slope * slope - second / mass,
    }
}
