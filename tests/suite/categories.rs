//! The kernel on categories, in every model.

use crate::common::*;
use approx::assert_relative_eq;
use covary::classification::Classifier;
use covary::generalized::{Family, GeneralizedGp};
use covary::multi_output::MultiGp;
use covary::prelude::*;
use covary::sparse::SparseGp;
use covary::vecchia::VecchiaGp;

fn kernel() -> BoxedKernel {
    Matern::new(1.0).on([0]) * Categorical::new(4).on([1])
}

/// Categories 0 and 3 are alike, and so are 1 and 2.
fn truth([x, category]: &[f64; 2]) -> f64 {
    if category % 3.0 == 0.0 { (2.0 * x).sin() } else { x.cos() }
}

fn points(count: usize, seed: u64) -> Vec<[f64; 2]> {
    scatter(count, 1, seed).iter().enumerate().map(|(i, &x)| [x, (i % 4) as f64]).collect()
}

#[test]
fn it_is_its_formula_with_the_right_derivatives() {
    let mut gp = Gp::new(Categorical::new(4).with_distance(0.5).with_variance(3.0));
    for (name, value) in [("[1][0]", 0.2), ("[1][1]", 1.0), ("[3][0]", -0.1), ("[3][1]", 0.6)] {
        gp.set_param(&format!("categorical.position{name}"), value).unwrap();
    }
    let k = gp.kernel().matrix(&[1.0], &[1.0, 3.0]).unwrap();
    assert_relative_eq!(k.as_slice(), &[3.0, 3.0 * (-0.25f64).exp()][..], epsilon = 1e-15);
    check_kernel(kernel(), &points(12, 1)).unwrap();
}

#[test]
fn a_category_with_few_rows_borrows_from_its_like() {
    let mut x = points(80, 1);
    x.retain(|[x, category]| *category < 3.0 || *x < -0.5);
    let (y, fresh) = (
        observe(&x, truth, 0.02, 1),
        Vec::from_iter(grid(0.0, 2.0, 20).into_iter().map(|x| [x, 3.0])),
    );
    let error = |rank| {
        let gp = Gp::new(Matern::new(1.0).on([0]) * Categorical::new(4).with_rank(rank).on([1]));
        gp.fit(&x, &y)
            .unwrap()
            .predict(&fresh)
            .unwrap()
            .rmse(&observe(&fresh, truth, 0.0, 0))
            .unwrap()
    };
    assert!(error(2) < 0.1 && error(0) > 0.3, "{} {}", error(2), error(0));
}

#[test]
fn approximate_draws_have_its_covariance() {
    let gp = Gp::new(Categorical::new(3).with_distance(0.8).with_variance(2.0));
    let (x, mut rng) = ([0.0, 1.0, 2.0], rng(1));
    let prior = gp.condition(&[0.0], &Targets::new(&[0.0]).with_noise_variances(&[1e9])).unwrap();
    let draws = (0..4000)
        .map(|_| prior.sample_approximate_function(16, &mut rng).unwrap().values(&x).unwrap());
    let covariance =
        draws.map(|draw| &draw * draw.transpose() / 4000.0).reduce(|a, b| a + b).unwrap();
    assert_relative_eq!(covariance, gp.kernel().matrix(&x, &x).unwrap(), epsilon = 0.15);
}

#[test]
fn every_model_takes_it_and_refuses_what_is_no_category() {
    let (x, fresh, gp) = (points(160, 1), points(40, 2), Gp::new(kernel()));
    let (y, truth) = (observe(&x, truth, 0.05, 1), observe(&fresh, truth, 0.0, 0));
    let brief = || FitOptions::new().with_max_starts(4).plug_in();
    let heavy = GeneralizedGp::new(gp.clone(), Family::student_t()).with_inducing_points(50);
    let both = Vec::from_iter(y.iter().map(|&y| [y, -y]));
    let outputs = MultiGp::multi_fidelity([kernel(), kernel()])
        .with_noise_variance(0.01)
        .condition(&x, &both)
        .unwrap();
    let vecchia = VecchiaGp::new(gp.clone(), 20).fit_with(&x, &y, brief()).unwrap();
    let sparse =
        SparseGp::new(gp.clone(), 50).fit_with(&x, &y, brief().with_max_evaluations(80)).unwrap();
    let errors = [
        vecchia.predict(&fresh).unwrap().rmse(&truth),
        sparse.predict(&fresh).unwrap().rmse(&truth),
        heavy.fit_with(&x, &y, brief()).unwrap().predict(&fresh).unwrap().rmse(&truth),
        outputs.predict(&fresh).unwrap()[0].rmse(&truth),
    ];
    assert!(errors.iter().all(|error| *error.as_ref().unwrap() < 0.15), "{errors:?}");
    let labels = Vec::from_iter(y.iter().map(|&y| y > 0.0));
    let classifier = Classifier::new(kernel()).condition(&x, &labels).unwrap();
    let chances =
        classifier.predict(&[[-0.8, 0.0], [-0.8, 1.0]]).unwrap().probability_of(&true).unwrap();
    assert!(chances[0] < 0.5 && chances[1] > 0.5);
    assert_eq!(vecchia.mean_gradient(&[[0.3, 1.0]]).unwrap()[1], 0.0);

    for bad in [4.0, -1.0, 0.5] {
        let (query, says) = ([[0.0, 1.0], [0.0, bad]], ["row 1, column 1", "4 categories"]);
        assert_says(gp.fit(&query, &[0.0, 1.0]), &says);
        assert_says(vecchia.predict(&query), &says);
        assert_says(sparse.predict(&query), &says);
        assert_says(outputs.predict(&query), &says);
        assert_says(classifier.predict(&query), &says);
    }
    assert_says(Categorical::new(0).matrix(&[0.0], &[0.0]), &["1 to 65536"]);
    assert_says(
        Categorical::new(usize::MAX).with_rank(usize::MAX).matrix(&[0.0], &[0.0]),
        &["rank"],
    );
}

#[cfg(feature = "serde")]
#[test]
fn a_kept_model_still_opens() {
    let x = points(6, 1);
    let model = || {
        Gp::new(kernel())
            .with_noise_variance(0.1)
            .condition(&x, &observe(&x, truth, 0.1, 1))
            .unwrap()
    };
    crate::saving::assert_still_opens("2-categories", model, |own| {
        own.predict_mean(&x).map_or(Vec::new(), |means| means.data.into())
    });
}
