//! Targets whose image under a learned rising map is f plus Gaussian noise (Snelson et al. 2004).
//!
//! The map has two stages, each with an inverse in closed form. For positive targets, the inverse of softplus is a
//! logarithm below a knee and a straight line above it. Then Jones and Pewsey's sinh(δ·asinh(t) − ε) sets the tails and
//! the skew. The whole is scaled to leave two anchors where they are, so the latent function keeps the targets' units,
//! and the map does not trade against the kernel's variance.

use super::{Datum, Description, Link, Scatter, Support};
use crate::data::{Known, Observations};
use crate::numeric::Bend;
use crate::params::{Domain, Kind, NamedParam, Param, Prior};

pub(crate) static WARPED: Description = Description {
    name: "warped",
    support: Support::Real,
    accepts: Known::Nothing,
    link: &Warp,
    scatter: Scatter::Gaussian,
    params,
};

/// The anchors are the targets' first and last deciles. The priors hold the second stage near a straight line.
fn params(data: Option<&Observations>) -> Vec<NamedParam> {
    let y = data.map_or(&[][..], |data| data.y.as_slice());
    let mut sorted = y.to_vec();
    sorted.sort_by(f64::total_cmp);
    let ends = |skipped: usize| Some([*sorted.get(skipped)?, sorted[y.len() - 1 - skipped]]);
    let lone = sorted.first().filter(|&&y| y != 0.0).map_or([1.0, 2.0], |&y| [y, y + y.abs()]);
    let [lower, upper] = [y.len() / 10, 0]
        .into_iter()
        .filter_map(ends)
        .find(|[lower, upper]| lower < upper)
        .unwrap_or(lone);
    let is_positive = sorted.first().is_some_and(|&least| least > 0.0);
    // A bend within two steps of rounding would put a spike of density on a value that many targets share.
    let narrowest =
        (4.0 * data.map_or(0.0, Observations::resolution) / (upper - lower)).clamp(0.05, 100.0);

    let pure = |domain| Kind::new(0.0, 0.0, domain);
    let about_one =
        |sigma: f64| Param::default_of(1.0).with_prior(Prior::log_normal(sigma * sigma, sigma));
    let about_zero = |sigma| Param::default_of(0.0).with_prior(Prior::normal(0.0, sigma));
    let held = |name, value, domain| {
        NamedParam::new(name, Param { is_fixed: true, ..Param::default_of(value) }, pure(domain))
    };
    vec![
        match is_positive {
            true => {
                NamedParam::new("warp.knee", Param::default_of(1e-3), pure(Domain::NonNegative))
            }
            false => held("warp.knee", 0.0, Domain::NonNegative),
        },
        NamedParam::new("warp.skew", about_zero(0.5), pure(Domain::Real)),
        NamedParam::new("warp.power", about_one(0.5).with_bounds(0.1, 2.0), Kind::number()),
        NamedParam::new("warp.centre", about_zero(1.0), pure(Domain::Real)),
        NamedParam::new(
            "warp.width",
            Param { value: narrowest.max(1.0), ..about_one(1.0) }.with_bounds(narrowest, 1e3),
            Kind::number(),
        ),
        held("warp.lower", lower, Domain::Real),
        held("warp.span", upper - lower, Domain::Positive),
    ]
}

struct Warp;

struct Stages {
    /// In the targets' units, or 0 if there is no first stage.
    knee: f64,
    skew: f64,
    power: f64,
    centre: f64,
    width: f64,
    lower: f64,
    span: f64,
}

impl Stages {
    fn new(theta: &[f64]) -> Self {
        let [knee, skew, power, centre, width, lower, span] = std::array::from_fn(|i| theta[i]);
        Self { knee: knee * (lower + span), skew, power, centre, width, lower, span }
    }

    /// k·ln(exp(y/k) − 1), less its value at the lower anchor.
    fn opened(&self, y: f64) -> f64 {
        let (k, gap) = (self.knee, y - self.lower);
        gap + match gap.abs() < 0.5 * self.lower {
            _ if k == 0.0 => 0.0,
            true if self.lower > 80.0 * k => 0.0,
            true => k * (-(-gap / k).exp_m1() / (self.lower / k).exp_m1()).ln_1p(),
            false => k * ((-y.max(0.0) / k).exp_m1() / (-self.lower / k).exp_m1()).ln(),
        }
    }

    /// The inverse of that.
    fn closed(&self, opened: f64) -> f64 {
        let (k, plain) = (self.knee, self.lower + opened);
        if k == 0.0 {
            return plain;
        }
        let z = plain + k * (-(-self.lower / k).exp_m1()).ln();
        (z.max(0.0) + k * (-z.abs() / k).exp().ln_1p()).max(f64::MIN_POSITIVE)
    }

    /// δ·asinh − ε, of a t that is ∓1 at the anchors.
    fn angle(&self, t: f64) -> f64 {
        self.power * ((t - self.centre) / self.width).asinh() - self.skew
    }

    /// The second stage at the lower anchor, and the latent function's change for each unit of it.
    fn scale(&self) -> [f64; 2] {
        let [first, last] = [-1.0, 1.0].map(|t| self.angle(t).sinh());
        [first, self.span / (last - first)]
    }

    /// See [`Link::latent`].
    fn link(self, origin: f64) -> impl Fn(f64) -> [f64; 2] {
        let ([first, unit], rate) = (self.scale(), 2.0 / self.opened(self.lower + self.span));
        move |y| {
            let t = rate * self.opened(y) - 1.0;
            let (sinh, of_first) = (
                self.angle(t).sinh(),
                if self.knee == 0.0 { 1.0 } else { -(-y / self.knee).exp_m1() },
            );
            let of_second = self.power
                * ((1.0 + sinh * sinh) / (self.width.powi(2) + (t - self.centre).powi(2))).sqrt();
            [
                (self.lower - origin) + unit * (sinh - first),
                (unit * rate * of_second / of_first).ln(),
            ]
        }
    }
}

impl Link for Warp {
    fn response(&self, theta: &[f64], f: f64) -> f64 {
        let map = Stages::new(theta);
        let [first, unit] = map.scale();
        let angle = (first + (f - map.lower) / unit).asinh();
        let t = map.centre + map.width * ((angle + map.skew) / map.power).sinh();
        map.closed(0.5 * (t + 1.0) * map.opened(map.lower + map.span))
    }

    fn latent(&self, theta: &[f64], y: f64, origin: f64) -> [f64; 2] {
        Stages::new(theta).link(origin)(y)
    }

    fn latents(&self, theta: &[f64], data: &[Datum], origin: f64) -> Vec<[f64; 2]> {
        data.iter().map(|datum| datum.y).map(Stages::new(theta).link(origin)).collect()
    }

    fn bend(&self, theta: &[f64]) -> Option<Bend> {
        let map = Stages::new(theta);
        let [first, unit] = map.scale();
        Some(Bend { at: map.lower - unit * first, width: (unit * map.power).min(map.span) })
    }
}
