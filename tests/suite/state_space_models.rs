//! Models that reach the state-space solver with no code of their own. A kernel that sees a second, unused
//! column brings back the dense one.

use crate::common::*;
use crate::state_space::dense as on_both_columns;
use approx::assert_relative_eq;
use covary::classification::{Classifier, Inference, Likelihood};
use covary::multi_output::MultiGp;
use covary::prelude::*;
use nalgebra::DMatrix;

fn padded(x: &DMatrix<f64>) -> DMatrix<f64> {
    x.clone().insert_column(1, 0.0)
}

/// They follow the probit of 2·sin t.
fn labels(times: &[f64]) -> Vec<bool> {
    observe(times, |t| 2.0 * t.sin(), 1.0, 0).iter().map(|&latent| latent > 0.0).collect()
}

#[test]
fn every_classifier_agrees_with_the_dense_solver() {
    let (x, at) = (scatter(240, 1, 0).map(|x| (x * 200.0).round() / 40.0), scatter(9, 1, 1) * 6.0);
    let three = Vec::from_iter(
        labels(x.as_slice())
            .iter()
            .zip(&x)
            .map(|(&label, &t)| if t > 7.0 { 2 } else { u8::from(label) }),
    );
    let kernel = (Matern::new(2.0).with_variance(30.0)
        + Matern::new(9.0).with_nu(0.5) * Cosine::new(3.0))
    .on([0]);
    let methods = [Inference::ExpectationPropagation, Inference::Laplace, Inference::Variational];
    let models = |kernel: BoxedKernel| {
        let latent = |inference| {
            [Likelihood::Probit, Likelihood::Logistic].map(|likelihood| {
                Classifier::new(kernel.clone())
                    .with_inference(inference)
                    .with_likelihood(likelihood)
                    .with_mean(0.4)
            })
        };
        let least_squares = Classifier::new(kernel.clone()).with_inference(Inference::LeastSquares);
        Vec::from_iter(methods.into_iter().flat_map(latent).chain([least_squares]))
    };
    for (wide, model) in models(on_both_columns(&kernel)).into_iter().zip(models(kernel)) {
        let (series, dense) =
            (model.condition(&x, &three).unwrap(), wide.condition(&padded(&x), &three).unwrap());
        assert!(series.converged() && dense.converged(), "{series}");
        assert_relative_eq!(
            series.log_marginal_likelihood(),
            dense.log_marginal_likelihood(),
            epsilon = 1e-7
        );
        assert_relative_eq!(
            series.log_marginal_likelihood_gradient().unwrap(),
            dense.log_marginal_likelihood_gradient().unwrap(),
            epsilon = 1e-6,
            max_relative = 1e-7
        );
        assert_relative_eq!(
            series.predict(&at).unwrap().probabilities(),
            dense.predict(&padded(&at)).unwrap().probabilities(),
            epsilon = 1e-7
        );
        assert_relative_eq!(
            *series.latents()[1].predict_joint(&at).unwrap().covariance(),
            *dense.latents()[1].predict_joint(&padded(&at)).unwrap().covariance(),
            epsilon = 1e-6
        );
    }
}

#[test]
fn outputs_that_share_a_kernel_fit_as_with_the_dense_solver() {
    let x = scatter(200, 1, 0) * 4.0;
    let [a, b] = [0, 1].map(|seed| observe(&x, |x| x.sin() + (seed as f64 * x).cos(), 0.2, seed));
    let table = Vec::from_iter(a.iter().zip(b).map(|(&a, b)| [a, 100.0 * b]));
    let kernel = Matern::new(1.0).boxed();
    let models = |kernel: BoxedKernel| {
        [MultiGp::shared(kernel.clone(), 2), MultiGp::coregionalized(kernel, 2, 1)]
    };
    for (wide, model) in models(on_both_columns(&kernel)).into_iter().zip(models(kernel)) {
        let (series, dense) =
            (model.fit(&x, &table).unwrap(), wide.fit(&padded(&x), &table).unwrap());
        assert_relative_eq!(
            series.log_marginal_likelihood(),
            dense.log_marginal_likelihood(),
            epsilon = 1e-3
        );
        let mut wide = dense.model().clone();
        series
            .model()
            .params()
            .iter()
            .for_each(|own| wide.set_param(own.name(), own.value()).unwrap());
        let same = wide.condition(&padded(&x), &table).unwrap();
        assert_relative_eq!(
            series.predict_mean(&x).unwrap(),
            same.predict_mean(&padded(&x)).unwrap(),
            epsilon = 1e-7
        );
    }
}

/// A dense factor of this order would take 40 GB.
#[test]
fn a_hundred_thousand_labelled_times_take_little_memory() {
    let (times, at) = (grid(0.0, 2000.0, 100_000), grid(3.0, 1997.0, 500));
    let model = Classifier::new(Matern::new(2.5).with_variance(3.0)).with_memory_limit(200 << 20);
    let posterior = model.condition(&times, &labels(&times)).unwrap();
    let (latent, truth) =
        (posterior.latents()[0].predict(&at).unwrap(), observe(&at, |t| 2.0 * t.sin(), 0.0, 0));
    assert!(
        posterior.converged()
            && latent.rmse(&truth).unwrap() < 0.3
            && latent.coverage(&truth, 0.95).unwrap() > 0.93
    );
}

#[test]
fn the_memory_limit_counts_every_column_of_targets() {
    let (times, limit) = (grid(0.0, 100.0, 10_000), 8 << 20);
    let (table, classes) =
        (scatter(10_000, 100, 0), Vec::from_iter((0..10_000).map(|row| row % 40)));
    let shared =
        MultiGp::shared(Matern::new(1.0), 100).with_noise_variance(0.1).with_memory_limit(limit);
    let classifier = Classifier::new(Matern::new(1.0))
        .with_inference(Inference::LeastSquares)
        .with_memory_limit(limit);
    for outcome in [
        shared.condition(&times, &table).map(drop),
        shared.fit(&times, &table).map(drop),
        classifier.condition(&times, &classes).map(drop),
        classifier.fit(&times, &classes).map(drop),
    ] {
        assert!(matches!(outcome, Err(covary::Error::TooLarge { .. })), "{outcome:?}");
    }
}
