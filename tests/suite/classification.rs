//! Classifiers, against peers, quadrature and finite differences. `fixtures/classifiers.py` writes the
//! peers' values.

use crate::common::*;
use approx::assert_relative_eq;
use covary::classification::{
    ClassPosterior, Classifier, Inference, Inference::*, Likelihood, Likelihood::*,
};
use covary::fit::Warning;
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use serde_json::{Value, from_value};

fn approximate(
    kernel: impl Kernel + Clone,
) -> impl Iterator<Item = (Inference, Likelihood, Classifier)> {
    let pairs = [ExpectationPropagation, Laplace, Variational]
        .into_iter()
        .flat_map(|inference| [(inference, Probit), (inference, Logistic)]);
    pairs.map(move |(inference, likelihood)| {
        (
            inference,
            likelihood,
            Classifier::new(kernel.clone()).with_inference(inference).with_likelihood(likelihood),
        )
    })
}

fn every(kernel: impl Kernel + Clone) -> impl Iterator<Item = Classifier> {
    let regression = Classifier::new(kernel.clone()).with_inference(LeastSquares);
    approximate(kernel).map(|(.., model)| model).chain([regression])
}

fn chance(x: &DMatrix<f64>) -> DVector<f64> {
    DVector::from_fn(x.nrows(), |i, _| {
        1.0 / (1.0 + (1.0 - 3.0 * (1.5 * x[(i, 0)]).sin() - x[(i, 1)]).exp())
    })
}

fn data(n: usize, seed: u64) -> (DMatrix<f64>, Vec<bool>) {
    let (x, mut rng) = (scatter(n, 2, seed), rng(seed + 1000));
    let labels = chance(&x).iter().map(|&chance| rng.random_bool(chance)).collect();
    (x, labels)
}

/// Three sectors, whose edges are blurred.
fn sectors(n: usize, seed: u64) -> (DMatrix<f64>, Vec<String>) {
    let x = scatter(n, 2, seed);
    let angles = observe(x.row_iter(), |x| x[1].atan2(x[0]), 0.1, seed);
    (
        x,
        angles
            .iter()
            .map(|angle| {
                ["south", "east", "north"][usize::from(*angle > -1.0) + usize::from(*angle > 1.0)]
                    .into()
            })
            .collect(),
    )
}

#[test]
fn laplace_and_expectation_propagation_agree_with_the_peers() {
    let all: Value = serde_json::from_str(include_str!("../fixtures/classifiers.json")).unwrap();
    let [x, query] =
        ["x", "query"].map(|key| from_value::<Vec<Vec<f64>>>(all[key].clone()).unwrap());
    let labels: Vec<bool> = from_value(all["labels"].clone()).unwrap();
    // scikit-learn approximates the last integral by five error functions.
    for (name, inference, likelihood, last) in [
        ("laplace_logistic", Laplace, Logistic, 1e-3),
        ("laplace_probit", Laplace, Probit, 1e-6),
        ("ep_probit", ExpectationPropagation, Probit, 1e-6),
    ] {
        let model = Classifier::new(Rbf::ard([0.9, 1.7]).with_variance(4.0))
            .with_inference(inference)
            .with_likelihood(likelihood);
        let posterior = model.condition(&x, &labels).unwrap();
        let latent = posterior.latents()[0].predict(&query).unwrap();
        let expected =
            |key: &str| DVector::from(from_value::<Vec<f64>>(all[name][key].clone()).unwrap());
        assert_relative_eq!(
            posterior.log_marginal_likelihood(),
            expected("likelihood")[0],
            epsilon = 1e-7
        );
        assert_relative_eq!(
            posterior.log_marginal_likelihood_gradient().unwrap().remove_row(3),
            expected("gradient"),
            epsilon = 1e-6
        );
        assert_relative_eq!(*latent.mean(), expected("mean"), epsilon = 1e-6);
        assert_relative_eq!(*latent.variance(), expected("variance"), epsilon = 1e-6);
        assert_relative_eq!(
            posterior.predict(&query).unwrap().probability_of(&true).unwrap(),
            expected("probability"),
            epsilon = last
        );
    }
}

#[test]
fn propagation_is_near_the_true_evidence_and_the_bound_is_below_it() {
    let (x, nodes) = ([0.0, 0.7, 2.0], grid(-6.0, 6.0, 81));
    for (variance, labels) in
        [(1.0, [true, false, true]), (9.0, [true, true, false]), (25.0, [false, true, true])]
    {
        let kernel = Rbf::new(1.0).with_variance(variance);
        let root = kernel.matrix(&x, &x).unwrap().cholesky().unwrap().l();
        for (inference, likelihood, model) in approximate(kernel) {
            let factor = |row: usize, z: [f64; 3]| {
                let f = (0.4 + (0..3).map(|j| root[(row, j)] * z[j]).sum::<f64>())
                    * if labels[row] { 1.0 } else { -1.0 };
                let chance = if likelihood == Probit {
                    0.5 * libm::erfc(-f / 2f64.sqrt())
                } else {
                    1.0 / (1.0 + (-f).exp())
                };
                chance * 0.15 * (-0.5 * z[row] * z[row]).exp() / std::f64::consts::TAU.sqrt()
            };
            let over = |term: &dyn Fn(f64) -> f64| nodes.iter().map(|&z| term(z)).sum::<f64>();
            let truth = over(&|a| {
                factor(0, [a, 0.0, 0.0])
                    * over(&|b| factor(1, [a, b, 0.0]) * over(&|c| factor(2, [a, b, c])))
            })
            .ln();
            let gap = truth
                - model.with_mean(0.4).condition(&x, &labels).unwrap().log_marginal_likelihood();
            let allowed = match inference {
                ExpectationPropagation => -0.02..0.02,
                Variational => 0.0..0.4,
                _ => -0.6..0.6,
            };
            assert!(allowed.contains(&gap), "{inference:?}, {likelihood:?}, {variance}: {gap}");
        }
    }
}

#[test]
fn gradients_match_finite_differences() {
    let (x, names) = sectors(40, 1);
    let width = Param::new(1.2).shared("width");
    for labels in [names.clone(), names.iter().map(|name| name.len().to_string()).collect()] {
        for mut model in
            every(Rbf::ard([width.clone(), 2.0.into()]).with_variance(30.0) + Matern::new(&width))
        {
            model.set_param("mean", 0.3).ok();
            let gradient =
                model.condition(&x, &labels).unwrap().log_marginal_likelihood_gradient().unwrap();
            for (param, slope) in model.params().iter().zip(&gradient) {
                let [below, above] = [-1e-4, 1e-4].map(|step| {
                    let mut moved = model.clone();
                    moved.set_param(param.name(), param.value() * (1.0 + step)).unwrap();
                    moved.condition(&x, &labels).unwrap().log_marginal_likelihood()
                });
                assert_relative_eq!(slope * param.value(), (above - below) / 2e-4, epsilon = 2e-5);
            }
        }
    }
}

#[test]
fn fitted_probabilities_are_near_the_true_ones_in_any_units() {
    let ((x, labels), queries) = (data(200, 1), scatter(300, 2, 2));
    let far = |x: &DMatrix<f64>| x.map_with_location(|_, j, x| [1.7e9 + 3600.0 * x, 1e-9 * x][j]);
    for model in every(Rbf::ard([1.0; 2])) {
        let posterior = model.fit(&x, &labels).unwrap();
        assert!(
            posterior.fit_report().unwrap().converged()
                && posterior.fit_report().unwrap().warnings().is_empty(),
            "{posterior}"
        );
        let found = posterior.predict(&queries).unwrap().probability_of(&true).unwrap();
        assert!((&found - chance(&queries)).abs().mean() < 0.07, "{posterior}");
        let other = model.fit(&far(&x), &labels).unwrap().predict(&far(&queries)).unwrap();
        assert_relative_eq!(other.probability_of(&true).unwrap(), found, epsilon = 0.01);
    }
}

#[test]
fn many_classes_come_back_as_given() {
    let ((x, labels), (queries, truth)) = (sectors(70, 1), sectors(300, 2));
    for inference in [ExpectationPropagation, Laplace, Variational, LeastSquares] {
        let posterior =
            Classifier::new(Rbf::new(1.0)).with_inference(inference).fit(&x, &labels).unwrap();
        assert_eq!(
            (posterior.classes(), posterior.labels()),
            (&["east", "north", "south"].map(String::from)[..], labels.clone())
        );
        let prediction = posterior.predict(&queries).unwrap();
        assert_relative_eq!(
            prediction.probabilities().column_sum(),
            DVector::repeat(300, 1.0),
            epsilon = 1e-14
        );
        assert!(
            prediction.accuracy(&truth).unwrap() > 0.9
                && prediction.mean_log_probability(&truth).unwrap() > -0.35,
            "{posterior}"
        );
    }
}

#[test]
fn each_class_is_the_binary_model_of_it_against_the_rest() {
    let (x, labels) = sectors(30, 1);
    for model in every(Rbf::new(1.0).with_variance(4.0)) {
        let (all, mut evidence) = (model.condition(&x, &labels).unwrap(), 0.0);
        for (class, latent) in all.classes().iter().zip(all.latents()) {
            let alone = model
                .condition(&x, &Vec::from_iter(labels.iter().map(|label| label == class)))
                .unwrap();
            assert_relative_eq!(
                latent.predict_mean(&x).unwrap(),
                alone.latents()[0].predict_mean(&x).unwrap(),
                epsilon = 1e-12
            );
            evidence += alone.log_marginal_likelihood();
        }
        assert_relative_eq!(all.log_marginal_likelihood(), evidence, epsilon = 1e-10);
    }
    let signs = DVector::from_iterator(
        30,
        labels.iter().map(|label| if label == "east" { 1.0 } else { -1.0 }),
    );
    let regression = Gp::new(Rbf::new(1.0))
        .with_noise_variance(0.1)
        .with_mean(signs.mean())
        .condition(&x, &signs)
        .unwrap();
    let posterior =
        Classifier::new(Rbf::new(1.0)).with_inference(LeastSquares).condition(&x, &labels).unwrap();
    assert_relative_eq!(
        posterior.latents()[0].predict_mean(&x).unwrap(),
        regression.predict_mean(&x).unwrap(),
        epsilon = 1e-12
    );
}

/// Where classes separate, the mode lies far below the mean, so this method stays near ½.
fn is_laplace(model: &Classifier) -> bool {
    model.to_string().contains("Laplace")
}

fn chances(posterior: &ClassPosterior<bool>, x: &[f64]) -> DVector<f64> {
    assert!(
        posterior.converged() && posterior.log_marginal_likelihood().is_finite(),
        "{posterior}"
    );
    posterior.predict(x).unwrap().probability_of(&true).unwrap()
}

#[test]
fn separable_data_and_a_huge_variance_give_sensible_results() {
    let x = grid(-3.0, 3.0, 40);
    let labels = Vec::from_iter(x.iter().map(|&x| x > 0.0));
    for model in every(Rbf::new(1.0).with_variance(1e6)) {
        let posterior = model.condition(&x, &labels).unwrap();
        let found = chances(&posterior, &[-2.0, 0.0, 2.0, 100.0]);
        assert!(found[0] < 0.5 && found[2] > 0.5, "{found}{posterior}");
        assert_relative_eq!(found[1], 0.5, epsilon = 1e-4);
        assert_relative_eq!(found[3], 0.5, epsilon = 1e-4);
        assert!(posterior.log_marginal_likelihood_gradient().is_ok());

        let fitted = model.fit(&x, &labels).unwrap();
        let found = chances(&fitted, &[-2.0, 2.0]);
        let warnings = fitted.fit_report().unwrap().warnings();
        assert_eq!(warnings.contains(&Warning::Underconfident), found[0] > 0.1, "{fitted}");
        let doubt = if is_laplace(&model) { 0.4 } else { 0.1 };
        assert!(found[0] < doubt && found[1] > 1.0 - doubt, "{found}{fitted}");
    }
}

#[test]
fn a_rare_class_is_found_and_stays_rare_elsewhere() {
    let x = grid(0.0, 30.2, 303);
    let labels = Vec::from_iter((0..303).map(|i| (150..153).contains(&i)));
    for inference in [ExpectationPropagation, Laplace, LeastSquares] {
        let posterior =
            Classifier::new(Rbf::new(1.0)).with_inference(inference).fit(&x, &labels).unwrap();
        let found = chances(&posterior, &[15.1, 5.0, 1e3]);
        let doubt = if inference == Laplace { 0.3 } else { 0.1 };
        assert!(found[0] > 0.4 && found[1] < doubt && found[2] < 0.25, "{found}{posterior}");
    }
}

#[test]
fn duplicates_with_opposite_labels_give_their_frequency() {
    let (x, labels) = (
        [[0.0; 8], [9.0; 8]].concat(),
        Vec::from_iter((0..16).map(|i| [i % 2 == 0, i % 4 > 0][i / 8])),
    );
    for variance in [4.0, 1e6] {
        for model in every(Rbf::new(1.0).with_variance(variance)) {
            let found = chances(&model.condition(&x, &labels).unwrap(), &[0.0, 9.0]);
            assert!(
                (found[0] - 0.5).abs() < 0.15 && (0.55..0.8).contains(&found[1]),
                "{found}{model}"
            );
            let fitted = model.fit(&x, &labels).unwrap();
            assert!(
                chances(&fitted, &[0.0, 9.0]).iter().all(|chance| (0.4..0.8).contains(chance)),
                "{fitted}"
            );
            assert!(
                fitted.fit_report().unwrap().warnings().contains(&Warning::AllNoise),
                "{fitted}"
            );
        }
    }
}

#[test]
fn any_variance_gives_probabilities_or_says_why_not() {
    let (x, labels) = data(30, 3);
    let mut unsettled = 0;
    for variance in [0.0, 1e-300, 1e-9, 1e9, 1e14, 1e30, 1e300] {
        for model in every(Rbf::new(2.0).with_variance(variance)) {
            match model.condition(&x, &labels) {
                Ok(posterior) => {
                    assert!(posterior.log_marginal_likelihood().is_finite());
                    assert!(posterior.predict(&x).map_or(variance > 1e9, |all| {
                        all.probabilities().iter().all(|p| (0.0..=1.0).contains(p))
                    }));
                    assert_eq!(
                        posterior.to_string().contains("did not settle"),
                        !posterior.converged()
                    );
                    unsettled += usize::from(!posterior.converged());
                }
                Err(error) => assert!(variance > 1e9, "{error}"),
            }
        }
    }
    assert!(unsettled > 0);
}

#[test]
fn bad_input_is_refused() {
    let x = [0.0, 1.0, 2.0];
    for model in every(Rbf::new(1.0)) {
        assert_says(model.fit(&x, &["a"; 3]), &["only one class", "\"a\""]);
        assert_says(model.condition(&x[..0], &[true; 0]), &["none"]);
        assert_says(model.fit(&x, &[1, 2]), &["number of labels", "expected 3", "found 2"]);
        assert_says(model.fit(&[0.0, f64::NAN], &[1, 2]), &["row 1"]);
        assert_says(model.clone().with_memory_limit(100).fit(&x, &[1, 2, 1]), &["bytes"]);
        assert_says(model.clone().with_memory_limit(100).condition(&x, &[1, 2, 1]), &["bytes"]);
        let posterior = model.condition(&x, &[1, 2, 1]).unwrap();
        assert_says(posterior.predict(&[[0.0, 1.0]]), &["expected 1", "found 2"]);
        assert_says(posterior.latents()[0].predict_observed(&x), &["latent"]);
        assert_says(posterior.predict(&x).unwrap().probability_of(&3), &["[1, 2]"]);
        assert!(posterior.predict(&x[..0]).unwrap().labels().is_empty());
    }
    let model = Classifier::new(Rbf::new(1.0));
    assert_says(
        model.fit(&grid(0.0, 1.0, 2000), &grid(0.0, 1.0, 2000)),
        &["1024 classes", "regression"],
    );
    assert_says(model.clone().with_noise_variance(0.1).fit(&x, &[1, 2, 1]), &["LeastSquares"]);
    assert_says(model.with_mean(1.0).with_inference(LeastSquares).fit(&x, &[1, 2, 1]), &["mean"]);
}

#[cfg(feature = "serde")]
#[test]
fn saved_models_come_back_and_kept_ones_still_open() {
    use crate::saving::{assert_still_opens, reloaded};
    let (x, labels) = sectors(9, 1);
    let fit = |model: Classifier| {
        model.fit_with(&x, &labels, FitOptions::local().with_max_evaluations(3)).unwrap()
    };
    for model in every(Rbf::new(1.0)) {
        reloaded(&model).iter().for_each(|again| assert_eq!(again.to_string(), model.to_string()));
        let posterior = fit(model);
        for again in reloaded(&posterior) {
            assert_eq!(
                (again.predict(&x), again.to_string()),
                (posterior.predict(&x), posterior.to_string())
            );
        }
    }
    let model = Classifier::new(Rbf::new(1.0)).with_likelihood(Logistic).with_mean(0.5);
    let probe = |posterior: &ClassPosterior<String>| {
        posterior.predict(&[[0.3, 0.4]]).map_or(Vec::new(), |at| at.probabilities().data.into())
    };
    assert_still_opens(
        "1-classifier",
        || model.clone(),
        |model| model.condition(&x, &labels).iter().flat_map(probe).collect(),
    );
    assert_still_opens("1-class-posterior", || fit(model.clone().with_inference(Laplace)), probe);
    assert_still_opens(
        "1-class-least-squares",
        || fit(Classifier::new(Rbf::new(1.0)).with_inference(LeastSquares)),
        probe,
    );
}

#[test]
fn other_class_shares_give_the_probabilities_of_that_population() {
    // Unit Gaussians at ±1, so that the log odds are 2x and those of the shares.
    let draw = |count: usize, share: f64, seed| {
        let labels = Vec::from_iter((0..count).map(|row| (row as f64) < share * count as f64));
        (observe(labels.iter(), |&label| if label { 1.0 } else { -1.0 }, 1.0, seed), labels)
    };
    let ((x, labels), (fresh, truth)) = (draw(600, 0.7, 1), draw(4000, 0.05, 2));
    let true_log = |(x, &label): (&f64, &bool)| {
        let odds = 2.0 * x + (0.05f64 / 0.95).ln();
        -(if label { -odds } else { odds }).exp().ln_1p()
    };
    let best = fresh.iter().zip(&truth).map(true_log).sum::<f64>() / 4000.0;
    for inference in [ExpectationPropagation, LeastSquares] {
        let posterior =
            Classifier::new(Matern::new(1.0)).with_inference(inference).fit(&x, &labels);
        let plain = posterior.unwrap().predict(&fresh).unwrap();
        let shifted = plain.clone().with_class_shares([(true, 5.0), (false, 95.0)]).unwrap();
        assert!(plain.mean_log_probability(&truth).unwrap() < best - 0.3);
        assert!(shifted.mean_log_probability(&truth).unwrap() > best - 0.02);

        // The last shares given are those that hold.
        let back = shifted.with_class_shares([(false, 0.3), (true, 0.7)]).unwrap();
        assert_relative_eq!(back.probabilities(), plain.probabilities(), epsilon = 1e-12);
    }
}

#[test]
fn class_weights_multiply_the_odds() {
    let (x, labels) = sectors(60, 1);
    let plain = Classifier::new(Rbf::new(1.0)).condition(&x, &labels).unwrap().predict(&x).unwrap();
    let weighted = plain.clone().with_class_weights([("north", 8.0)]).unwrap();
    let [before, after] = [&plain, &weighted].map(|own| own.probability_of("north").unwrap());
    assert_relative_eq!(after, before.map(|p| 8.0 * p / (1.0 + 7.0 * p)), epsilon = 1e-12);
    let shares = [("east", 1.0), ("north", 2.0), ("south", 3.0)];
    let first =
        plain.clone().with_class_shares(shares).unwrap().with_class_weights([("north", 8.0)]);
    assert_relative_eq!(
        weighted.with_class_shares(shares).unwrap().probabilities(),
        first.unwrap().probabilities(),
        epsilon = 1e-12
    );

    let weigh = |weights: &[(&str, f64)]| plain.clone().with_class_weights(weights.iter().copied());
    assert_says(weigh(&[("west", 2.0)]), &["\"west\"", "\"north\""]);
    assert_says(weigh(&[("east", 2.0), ("east", 3.0)]), &["\"east\"", "twice"]);
    for bad in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_says(weigh(&[("east", bad)]), &["\"east\"", "positive"]);
    }
    assert_eq!(weigh(&[("east", f64::MAX), ("north", 1e-320)]).unwrap().labels()[0], "east");
    assert_says(plain.with_class_shares([("east", 1.0), ("north", 1.0)]), &["\"south\"", "every"]);
}
