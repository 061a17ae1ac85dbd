//! Rows drawn from each family in awkward units, with their true log densities.

use covary::generalized::{Family, GeneralizedGp};
use covary::prelude::*;
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::StandardNormal;
use statrs::distribution::{self as exact, Continuous, Discrete};

/// What the rows are drawn from. Each name begins with that of the family that suits it.
pub const SOURCES: [&str; 18] = [
    "student_t",
    "student_t, Gaussian",
    "poisson",
    "poisson, rare",
    "poisson, millions",
    "negative_binomial",
    "negative_binomial, millions",
    "binomial",
    "binomial, one trial",
    "beta",
    "beta, near the ends",
    "log_normal",
    "warped, logarithm",
    "warped, square",
    "warped, sinh",
    "warped, Gaussian",
    "varying_noise",
    "varying_noise, Gaussian",
];

pub fn family(source: &str) -> Family {
    match source.split(',').next().unwrap() {
        "student_t" => Family::student_t(),
        "poisson" => Family::poisson(),
        "negative_binomial" => Family::negative_binomial(),
        "binomial" => Family::binomial(),
        "beta" => Family::beta(),
        "log_normal" => Family::log_normal(),
        "warped" => Family::warped(),
        _ => Family::varying_noise(),
    }
}

/// With the library's default values, which are far from those of the data.
pub fn model(source: &str, columns: usize) -> GeneralizedGp {
    GeneralizedGp::new(Gp::new(Matern::ard(vec![1.0; columns])), family(source))
}

pub struct Drawn {
    /// Timestamps, and any further columns in thousandths.
    pub x: DMatrix<f64>,
    pub y: Vec<f64>,
    pub targets: Targets,
    sizes: Vec<f64>,
    source: String,
    /// The mean log density under the model that drew them.
    pub truth: f64,
}

/// The `seed` sets the function, and with the number of `rows`, where they lie.
pub fn draw(source: &str, rows: usize, columns: usize, seed: u64) -> Drawn {
    let mut rng = StdRng::seed_from_u64(seed);
    let waves: [[f64; 3]; 3] = rng.random();
    let mut rng = StdRng::seed_from_u64(seed << 32 | rows as u64);
    let unit = DMatrix::from_fn(rows, columns, |_, _| rng.random::<f64>());
    let (mut y, mut sizes, mut truth) = (Vec::new(), Vec::new(), 0.0);
    for point in unit.row_iter() {
        let wave = |(k, [a, b, c]): (usize, &[f64; 3])| {
            (0.4 + 0.5 * a)
                * ((2.0 + 3.0 * k as f64 + 3.0 * b) * point[k % columns] + 6.3 * c).sin()
        };
        let f = waves.iter().enumerate().map(wave).sum();
        let [target, size, log_density] =
            draw_one(source, f, (5.0 * point[0] + 6.3 * waves[0][0]).sin(), &mut rng);
        y.push(target);
        sizes.push(size);
        truth += log_density / rows as f64;
    }
    let x = unit.map_with_location(|_, j, u| if j == 0 { 1.7e9 + 3e7 * u } else { 1e-3 * u });
    let drawn = Drawn { x, targets: Targets::new(&y), y, sizes, source: source.into(), truth };
    Drawn { targets: drawn.with_values(|_, y| y), ..drawn }
}

impl Drawn {
    /// Its exposures or trials, with what `value` makes of each row's number and target.
    pub fn with_values(&self, value: impl Fn(usize, f64) -> f64) -> Targets {
        let targets =
            Targets::new(&Vec::from_iter(self.y.iter().enumerate().map(|(row, &y)| value(row, y))));
        match self.source.split(',').next().unwrap() {
            "poisson" | "negative_binomial" => targets.with_exposures(&self.sizes),
            "binomial" => targets.with_trials(&self.sizes),
            _ => targets,
        }
    }
}

/// A target, its exposure or trials, and its log density, for latent values `f` and `g` of about 1.
fn draw_one(source: &str, f: f64, g: f64, rng: &mut StdRng) -> [f64; 3] {
    let (z, probability) =
        (rng.sample::<f64, _>(StandardNormal), |f: f64| 1.0 / (1.0 + (-f).exp()));
    let size = rng.random_range(1.0..30.0f64).floor();
    // A target whose slope by z is given.
    let mapped =
        |y: f64, slope: f64| [y, 1.0, -0.5 * (z * z + std::f64::consts::TAU.ln()) - slope.ln()];
    let u = f + 0.3 * z;
    let counts =
        |mean: f64, rng: &mut StdRng| rng.sample::<f64, _>(rand_distr::Poisson::new(mean).unwrap());
    match source {
        "student_t" => {
            let y = 4e6
                + 2e3 * (f + 0.2 * rng.sample::<f64, _>(rand_distr::StudentT::new(3.0).unwrap()));
            [y, 1.0, exact::StudentsT::new(4e6 + 2e3 * f, 400.0, 3.0).unwrap().ln_pdf(y)]
        }
        "poisson" | "poisson, rare" | "poisson, millions" => {
            let mean = size
                * f.exp()
                * if source == "poisson" {
                    0.4
                } else if source.ends_with("rare") {
                    0.005
                } else {
                    2e5
                };
            let y = counts(mean, rng);
            [y, 1e5 * size, exact::Poisson::new(mean).unwrap().ln_pmf(y as u64)]
        }
        "negative_binomial" | "negative_binomial, millions" => {
            let (mean, r) = if source.ends_with("millions") {
                (2e5 * size * f.exp(), 30.0)
            } else {
                (size * f.exp(), 2.0)
            };
            let y = counts(rng.sample(rand_distr::Gamma::new(r, mean / r).unwrap()), rng);
            [
                y,
                1e-3 * size,
                exact::NegativeBinomial::new(r, r / (r + mean)).unwrap().ln_pmf(y as u64),
            ]
        }
        "binomial" | "binomial, one trial" => {
            let (trials, p) = if source == "binomial" {
                (size as u64, probability(f - 2.0))
            } else {
                (1, probability(3.0 * f))
            };
            let y = rng.sample(rand_distr::Binomial::new(trials, p).unwrap());
            [y as f64, trials as f64, exact::Binomial::new(p, trials).unwrap().ln_pmf(y)]
        }
        "beta" | "beta, near the ends" => {
            let (mean, phi) =
                if source == "beta" { (probability(f), 40.0) } else { (probability(f - 1.5), 3.0) };
            let y = rng
                .sample::<f64, _>(rand_distr::Beta::new(phi * mean, phi * (1.0 - mean)).unwrap());
            let (a, b) = (phi * mean, phi * (1.0 - mean));
            [
                y,
                1.0,
                (a - 1.0) * y.ln() + (b - 1.0) * (-y).ln_1p()
                    - statrs::function::beta::ln_beta(a, b),
            ]
        }
        "log_normal" | "warped, logarithm" => {
            mapped(1e-7 * (2.0 * u).exp(), 0.6e-7 * (2.0 * u).exp())
        }
        "warped, square" => mapped(1e4 * (u + 4.0).powi(2), 6e3 * (u + 4.0)),
        "warped, sinh" => {
            mapped(50.0 * (1.5 * u + 0.7).sinh() - 300.0, 22.5 * (1.5 * u + 0.7).cosh())
        }
        "varying_noise" => mapped(1e-5 * (f + 0.2 * (1.3 * g).exp() * z), 2e-6 * (1.3 * g).exp()),
        _ => mapped(101_325.0 + 80.0 * u, 24.0),
    }
}
