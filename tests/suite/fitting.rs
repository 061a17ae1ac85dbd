//! What `fit` learns, and what it leaves alone.

use crate::common::*;
use approx::assert_relative_eq;
use covary::fit::{Finding, Warning};
use covary::prelude::*;

fn wave() -> (Vec<f64>, Vec<f64>) {
    let x = grid(0.0, 12.0, 60);
    let y = observe(&x, |x| 5.0 + x.sin() + 0.5 * (2.3 * x).cos(), 0.1, 0);
    (x, y)
}

fn fit(gp: Gp) -> Posterior {
    let (x, y) = wave();
    gp.fit(&x, &y).unwrap()
}

fn held(kernel: BoxedKernel) -> Vec<String> {
    let (x, y) = wave();
    let gp = Gp::new(kernel);
    let posterior = gp.fit_with(&x, &y, FitOptions::local()).unwrap();
    let is_held =
        |name: &&str| posterior.fit_report().unwrap().finding(name).unwrap() == Some(Finding::Held);
    let held: Vec<String> = names(&gp).into_iter().filter(is_held).map(Into::into).collect();
    held.iter().for_each(|name| assert_eq!(posterior.gp().param(name), gp.param(name)));
    assert_eq!(posterior.to_string().matches("held").count(), held.len());
    held
}

#[test]
fn a_fit_ends_where_the_gradient_vanishes_and_is_an_ordinary_posterior() {
    let (x, y) = wave();
    for kernel in all_kernels(1) {
        for options in [FitOptions::local(), FitOptions::new().with_max_starts(6)] {
            let posterior = Gp::new(kernel.clone()).fit_with(&x, &y, options).unwrap();
            assert!(posterior.fit_report().unwrap().converged(), "{posterior}");
            let gradient = posterior.log_marginal_likelihood_gradient().unwrap();
            for (param, slope) in posterior.gp().params().iter().zip(&gradient) {
                let report = posterior.fit_report().unwrap();
                // These are taken from the points, and are not searched for.
                let is_set = ["polynomial.origin[0]", "linear.offset"].contains(&param.name());
                if is_set || report.finding(param.name()).unwrap() == Some(Finding::Undetermined) {
                    continue;
                }
                let scale = report.standard_error(param.name()).unwrap().unwrap_or(param.value());
                assert!((slope * scale).abs() < 0.02, "{}: {slope} in {posterior}", param.name());
            }
            let again = posterior.gp().condition(&x, &y).unwrap();
            assert_eq!(again.log_marginal_likelihood(), posterior.log_marginal_likelihood());
            assert!(again.fit_report().is_none());
        }
    }
}

#[test]
fn with_a_fixed_kernel_of_no_variance_the_fit_is_the_sample_mean_and_variance() {
    let y = nalgebra::DVector::from(wave().1);
    let posterior = fit(Gp::new(Constant::new(Param::fixed(0.0))));
    let report = posterior.fit_report().unwrap();
    assert_relative_eq!(posterior.gp().param("mean").unwrap(), y.mean(), max_relative = 1e-4);
    assert_relative_eq!(
        posterior.gp().param("noise_variance").unwrap(),
        y.variance(),
        max_relative = 1e-3
    );
    assert_relative_eq!(
        report.standard_error("mean").unwrap().unwrap(),
        (y.variance() / 60.0).sqrt(),
        max_relative = 1e-3
    );
    assert_relative_eq!(
        report.standard_error("noise_variance").unwrap().unwrap(),
        y.variance() / 30f64.sqrt(),
        max_relative = 1e-3
    );
}

#[test]
fn fixed_values_stay_and_bounds_hold() {
    let kernel = Rbf::new(Param::new(0.3).with_bounds(0.1, 0.4)).with_variance(Param::fixed(0.7));
    let posterior = fit(Gp::new(kernel).with_mean(Param::new(4.0).with_bounds(4.0, 4.0)));
    let value = |name| posterior.gp().param(name).unwrap();
    assert_eq!([value("rbf.variance"), value("rbf.length_scale"), value("mean")], [0.7, 0.4, 4.0]);
    let warnings = posterior.fit_report().unwrap().warnings();
    assert!(
        matches!(warnings, [Warning::AtBound { name, bound: 0.4, .. }] if name == "rbf.length_scale")
    );

    let rigid = Gp::new(Rbf::new(Param::fixed(1.0)).with_variance(Param::fixed(1.0)));
    let rigid = rigid.with_noise_variance(Param::fixed(0.1)).with_mean(Param::fixed(0.0));
    let posterior = fit(rigid.clone());
    assert!(posterior.fit_report().unwrap().converged());
    assert_eq!(
        posterior.predict(&[1.0]),
        rigid.condition(&wave().0, &wave().1).unwrap().predict(&[1.0])
    );
}

#[test]
fn a_shared_length_scale_fits_as_one() {
    let x = scatter(50, 2, 0);
    let y = observe(x.row_iter(), |x| (2.0 * x[0]).sin() + x[1].cos(), 0.1, 0);
    let shared = Gp::new(Rbf::ard(vec![Param::new(1.0).shared("l"); 2])).fit(&x, &y).unwrap();
    let isotropic = Gp::new(Rbf::new(1.0)).fit(&x, &y).unwrap();
    assert_relative_eq!(
        shared.gp().param("l").unwrap(),
        isotropic.gp().param("rbf.length_scale").unwrap(),
        max_relative = 1e-3
    );
}

#[test]
fn one_variance_is_held_for_each_redundancy() {
    let (a, b, c, d) =
        (|| Rbf::new(3.0), || Matern::new(1.0), || Periodic::new(6.0), || Constant::new(1.0));
    let bounded = || Param::new(1.0).with_bounds(0.1, 10.0);
    let shared = || Param::new(1.0).shared("v");
    assert!(held(a() + b()).is_empty());
    assert_eq!(held(a() * b()), ["matern.variance"]);
    assert_eq!(held(a() * b().with_variance(2.0)), ["rbf.variance"]);
    assert_eq!(held(a() * b() * c()).len(), 2);
    assert_eq!(held((a() + b()) * (c() + d())).len(), 1);
    assert_eq!(held(a() * b() + c() * d()).len(), 2);
    assert_eq!(held(a() * b().with_variance(bounded())), ["rbf.variance"]);
    assert_eq!(
        held(a() * b().with_variance(Param::new(1.0).with_prior(Prior::gamma(2.0, 1.0)))),
        ["rbf.variance"]
    );
    assert_eq!(held(a() * b().with_variance(shared())), ["rbf.variance"]);
    assert!(held(a().with_variance(bounded()) * b().with_variance(bounded())).is_empty());
    assert!(held(a() * b().with_variance(Param::fixed(1.0))).is_empty());
    assert!(held((a().with_variance(Param::fixed(1.0)) + b()) * c()).is_empty());
    assert!(held(a().with_variance(shared()) * b() + c().with_variance(shared())).is_empty());
}

#[test]
fn noise_fixed_at_zero_interpolates_even_noisy_targets() {
    let (x, y) = wave();
    let exact = Gp::new(Rbf::new(1.0)).with_noise_variance(Param::fixed(0.0));
    let posterior = exact.fit(&x, &y).unwrap();
    assert_eq!(posterior.gp().param("noise_variance"), Ok(0.0));
    assert_relative_eq!(posterior.predict_mean(&x).unwrap().as_slice(), &y[..], epsilon = 2e-4);
    assert_says(exact.fit(&[0.0, 1.0, 1.0, 2.0], &[0.0, 1.0, 1.2, 0.0]), &["rows [1, 2]", "noise"]);
}

#[test]
fn known_noise_is_not_learned_again() {
    let (x, y) = wave();
    let posterior =
        Gp::new(Rbf::new(1.0)).fit(&x, &Targets::new(&y).with_noise_std_devs(&[0.15; 60])).unwrap();
    assert!(posterior.gp().param("noise_variance").unwrap() < 1e-4);
    assert_eq!(posterior.fit_report().unwrap().warnings(), []);
}
