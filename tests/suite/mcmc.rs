//! Hyperparameters integrated out, against quadrature.

use crate::common::*;
use approx::assert_relative_eq;
use covary::mcmc::McmcOptions;
use covary::prelude::*;

fn data() -> (Vec<f64>, Vec<f64>) {
    let x = grid(0.0, 6.0, 12);
    let y = observe(&x, |x| x.sin(), 0.2, 1);
    (x, y)
}

/// A log-normal prior on the length scale, and a uniform one on the noise variance.
fn two_parameters(length: f64, noise: f64) -> Gp {
    let length = Param::new(length).with_prior(Prior::log_normal(0.0, 0.8));
    Gp::new(Rbf::new(length).with_variance(Param::fixed(1.0)))
        .with_noise_variance(Param::new(noise).with_bounds(0.0, 0.5))
        .with_mean(Param::fixed(0.0))
}

#[test]
fn draws_and_predictions_agree_with_quadrature() {
    let ((x, y), queries) = (data(), [2.2, 7.5]);
    let (mut nodes, mut predictions) = (Vec::new(), Vec::new());
    for log_length in grid(-3.0, 3.0, 90) {
        for noise in grid(0.001, 0.499, 250) {
            let posterior = two_parameters(log_length.exp(), noise).condition(&x, &y).unwrap();
            let weight =
                (posterior.log_marginal_likelihood() - 0.5 * (log_length / 0.8).powi(2)).exp();
            nodes.push((weight, [log_length.exp(), noise]));
            predictions.push((weight, posterior.predict_observed(&queries).unwrap()));
        }
    }
    let expectation = |f: &dyn Fn([f64; 2]) -> f64| {
        nodes.iter().map(|&(weight, node)| weight * f(node)).sum::<f64>()
            / nodes.iter().map(|(weight, _)| weight).sum::<f64>()
    };

    let options = McmcOptions::new().with_draws(2000);
    let found = two_parameters(1.0, 0.1).mcmc_with(&x, &y, options, &mut rng(1)).unwrap();
    assert!(found.converged(), "{found}");
    for (index, name) in ["rbf.length_scale", "noise_variance"].into_iter().enumerate() {
        let mean = expectation(&|node| node[index]);
        let variance = expectation(&|node| (node[index] - mean).powi(2));
        let (draws, size) =
            (found.param(name).unwrap(), found.effective_sample_size(name).unwrap());
        assert_relative_eq!(draws.mean(), mean, epsilon = 4.0 * (variance / size).sqrt());
        assert_relative_eq!(draws.variance(), variance, max_relative = 0.15);
    }
    let (ours, theirs) =
        (found.predict_observed(&queries).unwrap(), Mixture::new(predictions).unwrap());
    for probability in [0.01, 0.5, 0.9] {
        let [ours, theirs] = [&ours, &theirs].map(|mixture| mixture.quantile(probability).unwrap());
        assert_relative_eq!(ours, theirs, epsilon = 0.03);
    }
    let samples = found.sample(&queries, 4000, &mut rng(2)).unwrap();
    let latent = found.thin(10).unwrap().predict(&queries).unwrap();
    assert_relative_eq!(&samples.column_variance(), latent.variance(), max_relative = 0.12);
}

#[test]
fn raw_units_and_a_free_mean_need_no_tuning() {
    let (x, y) = data();
    let seconds: Vec<f64> = x.iter().map(|x| 1.7e9 + 1e5 * x).collect();
    let metres: Vec<f64> = y.iter().map(|y| 3e-4 + 1e-6 * y).collect();
    let about = |value: f64| Param::new(1.0).with_prior(Prior::log_normal(value.ln(), 1.0));
    let gp = Gp::new(Matern::new(about(1e5)).with_variance(about(1e-12)))
        .with_noise_variance(about(1e-13));
    let options = McmcOptions::new().with_draws(1000);
    let found = gp.mcmc_with(&seconds, &metres, options, &mut rng(1)).unwrap();
    assert!(found.converged(), "{found}");
    assert_relative_eq!(found.param("mean").unwrap().mean(), 3e-4, epsilon = 1e-6);
}

#[test]
fn a_short_run_is_repeatable_and_says_that_it_is_short() {
    let (x, y) = data();
    let options = McmcOptions::new().with_warm_up(20).with_draws(10);
    let run = || two_parameters(1.0, 0.1).mcmc_with(&x, &y, options.clone(), &mut rng(3)).unwrap();
    assert_eq!(run().draws(), run().draws());
    assert!(!run().converged() && run().to_string().contains("have not mixed"));
    assert_says(run().r_hat("mean"), &["fixed"]);
    assert_says(run().thin(2), &["from 1 to 1"]);
    assert_says(run().posterior(40), &["40 draws"]);
}

#[test]
fn bad_options_are_refused() {
    let (x, y) = data();
    let with = |options| two_parameters(1.0, 0.1).mcmc_with(&x, &y, options, &mut rng(1));
    assert_says(with(McmcOptions::new().with_chains(0)), &["chains"]);
    assert_says(with(McmcOptions::new().with_draws(usize::MAX)), &["draws"]);
    assert_says(with(McmcOptions::new().with_target_acceptance(f64::NAN)), &["acceptance"]);
}
