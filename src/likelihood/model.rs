//! What inference asks of an observation model.

use crate::numeric::Bend;
use crate::numeric::quadrature::{self, REACH};

/// A target, and what is [known](crate::data::Known) of it: its noise variance, exposure or trials.
#[derive(Clone, Copy)]
pub(crate) struct Datum {
    pub y: f64,
    pub known: f64,
}

impl From<f64> for Datum {
    fn from(y: f64) -> Self {
        Self { y, known: 0.0 }
    }
}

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
    /// log p(y | f) less the [constant](Self::log_constant), with derivatives by f, and the derivative of that curvature.
    fn log_density(&self, theta: &[f64], datum: Datum, f: f64) -> (Expansion, f64);

    /// Terms of log p(y | f) that are free of f, which an iteration need not find again.
    fn log_constant(&self, _theta: &[f64], _datum: Datum) -> f64 {
        0.0
    }

    /// Where, as a function of f, it changes fastest.
    fn bend(&self, theta: &[f64], datum: Datum) -> Bend;

    /// E[log p(y | f)] for a Gaussian f, or a lower bound on it, with its derivative by the mean. The curvature is −2 times that
    /// by the variance.
    fn expected(&self, theta: &[f64], datum: Datum, mean: f64, variance: f64) -> Expansion {
        let mut sum = Expansion::default();
        quadrature::over_gaussian(mean, variance, self.bend(theta, datum), |f, weight| {
            let at = self.log_density(theta, datum, f).0;
            sum.log += weight * at.log;
            sum.slope += weight * at.slope;
            sum.curvature += weight * at.curvature;
        });
        sum
    }

    /// log E[p(y | f)] for a Gaussian f, with derivatives by its mean.
    fn tilted(&self, theta: &[f64], datum: Datum, mean: f64, variance: f64) -> Expansion {
        let (at, deviation) = (|f| self.log_density(theta, datum, f).0, variance.sqrt());
        let Expansion { slope, curvature, .. } = at(mean);
        let is_faint = deviation * slope.abs() < 0.5 && variance * curvature.abs() < 0.04;
        if is_faint && self.bend(theta, datum).is_gentle_for(deviation) {
            let mut product = Product::default();
            quadrature::hermite()
                .for_each(|(z, weight)| product.add(at(mean + deviation * z), weight, 0.0));
            return product.by_slopes();
        }
        // The product's mass lies about its mode, which may be many deviations from the mean.
        let excess = |z: f64| z - deviation * at(mean + deviation * z).slope;
        let [(mut below, _), (mut above, _)] = quadrature::bracket(&excess, 0.0, 1.0);
        while above - below > 1.0f64.max(1e-15 * above.abs()) {
            let middle = below.midpoint(above);
            *(if excess(middle) < 0.0 { &mut below } else { &mut above }) = middle;
        }
        tilted_about(self, theta, datum, [mean, variance], mean + deviation * below.midpoint(above))
    }
}

/// Sums over the nodes of a Gaussian times a likelihood, each divided by exp(`peak`).
#[derive(Default)]
struct Product {
    peak: f64,
    /// The mass, with its two derivatives by the Gaussian's mean and its two moments in z.
    sums: [f64; 5],
}

impl Product {
    fn add(&mut self, at: Expansion, weight: f64, z: f64) {
        if at.log > self.peak + 100.0 || self.sums[0] == 0.0 {
            let shrinkage = (self.peak - at.log).exp().min(1.0);
            (self.peak, self.sums) = (at.log, self.sums.map(|sum| sum * shrinkage));
        }
        let weight = weight * (at.log - self.peak).exp();
        if weight > 0.0 {
            let terms = [1.0, at.slope, at.slope * at.slope - at.curvature, z, z * z];
            self.sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
        }
    }

    fn by_slopes(&self) -> Expansion {
        let [mass, first, second, ..] = self.sums;
        let slope = first / mass;
        Expansion { log: mass.ln() + self.peak, slope, curvature: slope * slope - second / mass }
    }
}

/// [`ObservationModel::tilted`] by quadrature, where the product's mass lies about `centre`.
pub(super) fn tilted_about(
    model: &(impl ObservationModel + ?Sized),
    theta: &[f64],
    datum: Datum,
    [mean, variance]: [f64; 2],
    centre: f64,
) -> Expansion {
    let (bend, deviation) = (model.bend(theta, datum), variance.sqrt());
    let in_deviations = |gap: f64| if gap == 0.0 { 0.0 } else { gap / deviation };
    let (offset, to_bend) = (in_deviations(centre - mean), in_deviations(bend.at - centre));
    let at = |f: f64, z: f64| {
        let at = model.log_density(theta, datum, f).0;
        Expansion { log: at.log - z * (0.5 * z + offset), ..at }
    };
    // A heavy tail has a second mode, where the likelihood has its own.
    let is_bimodal = (3.0..1e3).contains(&to_bend.abs())
        && at(bend.at, to_bend).log > at(centre, 0.0).log - 30.0;
    let second = if is_bimodal { to_bend } else { 0.0 };
    let ends = [second.min(0.0) - REACH, second.max(0.0) + REACH];
    let (mut product, origin) = (Product::default(), to_bend.clamp(ends[0], ends[1]));
    quadrature::in_panels(centre, deviation, ends, bend, |f, z, weight| {
        product.add(at(f, z), weight, z - origin)
    });

    let ([mass, .., first, second], mut tilted) = (product.sums, product.by_slopes());
    let narrowing = second / mass - (first / mass).powi(2);
    // The slopes of a narrow likelihood are large, and all but cancel.
    if narrowing < 0.5 {
        tilted.slope = (offset + origin + first / mass) / deviation;
        tilted.curvature = (1.0 - narrowing) / variance;
    }
    Expansion { log: tilted.log - 0.5 * offset * offset, ..tilted }
}
