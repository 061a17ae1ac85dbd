//! What quantiles and scores need of the distribution at one point.

use crate::numeric::quadrature;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tail {
    Lower,
    Upper,
}

pub(crate) trait Marginal {
    /// y less the mean.
    fn error(&self, y: f64) -> f64;

    /// `None` if a single value has a probability of its own.
    fn log_density(&self, y: f64) -> Option<f64>;

    /// The probability of `y` and all beyond it.
    fn tail(&self, tail: Tail, y: f64) -> f64;

    /// Values beyond which no tail holds a probability that `f64` can express.
    fn support(&self) -> [f64; 2];

    /// The continuous ranked probability score, ∫ (F(x) − [x ≥ y])² dx.
    fn crps(&self, y: f64) -> f64 {
        crps_by_quadrature(self, y)
    }

    /// Where a tail holds this `probability`.
    fn tail_end(&self, tail: Tail, probability: f64) -> f64 {
        let is_lower = tail == Tail::Lower;
        quadrature::bisect(self.support(), |y| (self.tail(tail, y) < probability) == is_lower)
            [usize::from(is_lower)]
    }
}

pub(super) fn crps_by_quadrature(marginal: &(impl Marginal + ?Sized), y: f64) -> f64 {
    let [least, most] = marginal.support();
    let within = y.clamp(least, most);
    // The score is of the size of the distance to a quartile, however far a faint part lies.
    let [lower, upper] =
        [Tail::Lower, Tail::Upper].map(|tail| (marginal.tail_end(tail, 0.25) - within).abs());
    let tolerance = (1e-12 * lower.max(upper)).max(1e-30 * (most - least));
    let side =
        |tail, ends| quadrature::monotone(&|x| marginal.tail(tail, x).powi(2), ends, tolerance);
    side(Tail::Lower, [least, within]) + side(Tail::Upper, [within, most]) + (y - within).abs()
}
