//! Every family, and classification, on a line and through inducing points.

use super::*;
use crate::common::*;
use approx::assert_relative_eq;
use covary::classification::{Classifier, Inference};
use covary::generalized::GeneralizedPosterior;
use nalgebra::DMatrix;

/// All that a posterior says, on the scale of its own deviations.
#[track_caller]
fn assert_alike(source: &str, posteriors: [&GeneralizedPosterior; 2], tolerance: f64) {
    let [a, b] =
        posteriors.map(|posterior| {
            let queries = DMatrix::from_fn(3, posterior.inputs().ncols(), |i, j| {
                if j == 0 { QUERIES[i] } else { 0.0 }
            });
            let (latent, slope) = (
                posterior.latent().predict(&queries).unwrap(),
                posterior.latent().derivative(0).unwrap().predict(&queries).unwrap(),
            );
            let held_out = posterior.leave_one_out().unwrap().mean_log_density(posterior.targets());
            (
                posterior.log_marginal_likelihood(),
                [latent, slope],
                held_out.ok(),
                posterior.latent().variance_gradient(&queries).unwrap()[1],
            )
        });
    assert!((a.0 - b.0).abs() < 10.0 * tolerance, "{source}: {} {}", a.0, b.0);
    for (a, b) in a.1.iter().zip(&b.1) {
        let gaps = [a.mean() - b.mean(), a.std_dev() - b.std_dev()]
            .map(|gap| gap.component_div(&a.std_dev()).amax());
        assert!(gaps.iter().all(|&gap| gap < tolerance), "{source}: {gaps:?}");
    }
    assert_relative_eq!(a.2.unwrap(), b.2.unwrap(), epsilon = tolerance);
    assert_relative_eq!(a.3, b.3, max_relative = 100.0 * tolerance);
}

/// A second, constant column keeps a model from the state-space solver.
#[test]
fn on_a_line_they_equal_the_dense_solver() {
    for source in EACH {
        let (rows, model) = written(source, 220, Matern::new);
        let family = if source == "varying_noise" {
            family(source).with_noise_kernel(Matern::new(1e7))
        } else {
            family(source)
        };
        let trend = Mean::basis(Basis::new(|x| [1.0, x[0] - 1.7e9]));
        for gp in [model.gp().clone(), model.gp().clone().with_mean(trend)] {
            let on = |x: &DMatrix<f64>| {
                GeneralizedGp::new(gp.clone(), family.clone()).condition(x, &rows.targets).unwrap()
            };
            assert_alike(source, [&on(&rows.x), &on(&rows.x.clone().insert_column(1, 0.0))], 1e-4);
        }
    }
}

#[test]
fn with_every_row_as_an_inducing_point_they_are_exact() {
    for source in EACH {
        let (rows, model) = written(source, 40, Rbf::new);
        for mean in [None, Some(Mean::linear())] {
            let model = GeneralizedGp::new(
                mean.into_iter().fold(model.gp().clone(), Gp::with_mean),
                family(source),
            );
            let points = [rows.x.as_slice(), &QUERIES].concat();
            let [exact, sparse] = [model.clone(), model.with_inducing_points_at(&points)]
                .map(|model| model.condition(&rows.x, &rows.targets).unwrap());
            assert_alike(source, [&exact, &sparse], 1e-3);
        }
    }
}

/// The memory limit is far below what a dense matrix would take.
#[test]
fn many_rows_need_no_dense_matrix() {
    for source in EACH {
        let ((rows, model), test) = (written(source, 6000, Matern::new), draw(source, 500, 1, 2));
        let own =
            if source == "beta" { family(source).with_dispersion(0.03) } else { family(source) };
        let model = GeneralizedGp::new(model.gp().clone().with_memory_limit(30 << 20), own);
        for model in [model.clone(), model.with_inducing_points(16)] {
            let posterior = model.condition(&rows.x, &rows.targets).unwrap();
            let score = posterior
                .predict_observed(&test.x)
                .unwrap()
                .mean_log_density(&test.targets)
                .unwrap();
            assert!(
                posterior.converged() && score > test.truth - 0.3,
                "{source}: {score} {}",
                test.truth
            );
        }
    }
    let (rows, model) = written("poisson", 6000, Rbf::new);
    let model =
        GeneralizedGp::new(model.gp().clone().with_memory_limit(30 << 20), family("poisson"));
    assert_says(model.condition(&rows.x, &rows.targets), &["with_inducing_points"]);
}

#[test]
fn a_fit_through_inducing_points_nears_the_true_model() {
    for source in ["poisson", "warped, sinh", "varying_noise"] {
        let (train, test) = (draw(source, 700, 2, 1), draw(source, 500, 2, 1));
        let model = crate::family_data::model(source, 2).with_inducing_points(30);
        let posterior =
            model.fit_with(&train.x, &train.targets, FitOptions::new().with_max_starts(3)).unwrap();
        let score =
            posterior.predict_observed(&test.x).unwrap().mean_log_density(&test.targets).unwrap();
        assert!(
            score > test.truth - 0.1 && posterior.to_string().contains("inducing points: 30"),
            "{score} {} {posterior}",
            test.truth
        );
    }
}

#[test]
fn classifiers_take_inducing_points() {
    let class = |x: &DMatrix<f64>| {
        Vec::from_iter(x.row_iter().map(|x| u8::from(x[0] > x[1].sin()) + u8::from(x[0] > 1.3)))
    };
    let (x, queries) = (scatter(40, 2, 1), scatter(300, 2, 2));
    for inference in [Inference::ExpectationPropagation, Inference::Laplace, Inference::Variational]
    {
        let model = Classifier::new(Matern::new(1.5).with_variance(4.0)).with_inference(inference);
        let [exact, sparse] = [model.clone(), model.with_inducing_points(40)]
            .map(|model| model.condition(&x, &class(&x)).unwrap());
        assert_relative_eq!(
            exact.predict(&queries).unwrap().probabilities(),
            sparse.predict(&queries).unwrap().probabilities(),
            epsilon = 1e-5
        );
        assert_relative_eq!(
            exact.log_marginal_likelihood_gradient().unwrap(),
            sparse.log_marginal_likelihood_gradient().unwrap(),
            epsilon = 1e-4
        );
    }
    let (x, model) = (
        scatter(2000, 2, 3),
        Classifier::new(Rbf::new(1.0)).with_memory_limit(8 << 20).with_inducing_points(20),
    );
    let posterior = model
        .clone()
        .with_inference(Inference::Laplace)
        .fit_with(&x, &class(&x), FitOptions::local())
        .unwrap();
    assert!(posterior.predict(&queries).unwrap().accuracy(&class(&queries)).unwrap() > 0.97);
    assert_says(
        model.clone().with_inference(Inference::LeastSquares).fit(&x, &class(&x)),
        &["least squares takes none"],
    );
    assert_says(
        model.clone().with_inducing_points(0).fit(&x, &class(&x)),
        &["inducing points", "none"],
    );
    assert_says(model.with_inducing_points_at(&[0.0, 1.0]).condition(&x, &class(&x)), &["columns"]);
}
