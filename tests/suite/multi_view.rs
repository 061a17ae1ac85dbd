//! Several views, against explicit matrices and on data whose useful views are known.

use crate::common::*;
use approx::assert_relative_eq;
use covary::classification::{Classifier, Inference};
use covary::multi_view::{CoTraining, MultiView, View, ViewQuery};
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};

type Table = DMatrix<f64>;

fn classes(n: usize) -> Vec<usize> {
    (0..n).map(|i| i % 3).collect()
}

/// Three clusters, a `gap` apart. With no gap it is noise.
fn clusters(n: usize, gap: f64, seed: u64) -> Table {
    scatter(n, 2, seed).map_with_location(|i, j, noise| noise + gap * f64::from(i % 3 == j))
}

fn views(tables: &[Table]) -> Vec<View> {
    tables.iter().map(|table| View::new(Rbf::new(1.5), table)).collect()
}

fn queries(tables: &[Table]) -> Vec<ViewQuery> {
    tables.iter().map(ViewQuery::new).collect()
}

fn some_labels(n: usize, known: usize) -> Vec<Option<usize>> {
    (0..n).map(|i| (i < known).then_some(i % 3)).collect()
}

/// The log density of each class's centred ±1 targets under one covariance.
fn log_likelihood(covariance: Table, labels: &[usize]) -> f64 {
    let (n, factor) = (labels.len(), covariance.cholesky().unwrap());
    let of_class = |class| {
        let y = DVector::from_fn(n, |i, _| if labels[i] == class { 1.0 } else { -1.0 });
        let y = y.add_scalar(-y.mean());
        -0.5 * (y.dot(&factor.solve(&y))
            + factor.ln_determinant()
            + n as f64 * std::f64::consts::TAU.ln())
    };
    (0..3).map(of_class).sum()
}

fn gram(a: &Table, b: &Table) -> Table {
    Rbf::new(1.5).matrix(a, b).unwrap()
}

#[test]
fn views_and_gram_matrices_are_the_sum_of_their_kernels() {
    let (x, new, labels) = (scatter(24, 4, 1), scatter(5, 4, 2), classes(24));
    let split = |x: &Table| [0, 2].map(|first| x.columns(first, 2).into_owned());
    let (tables, asked) = (split(&x), split(&new));
    let sum = Classifier::new(Rbf::new(1.5).on(0..2) + Rbf::new(1.5).on(2..4));
    let expected = sum
        .with_inference(Inference::LeastSquares)
        .condition(&x, &labels)
        .unwrap()
        .predict(&new)
        .unwrap();
    let covariance =
        gram(&tables[0], &tables[0]) + gram(&tables[1], &tables[1]) + Table::identity(24, 24) * 0.1;

    let mixed = [views(&tables).remove(0), View::gram(&gram(&tables[1], &tables[1]))];
    let for_mixed =
        [ViewQuery::new(&asked[0]), ViewQuery::gram(&gram(&asked[1], &tables[1]), &[1.0; 5])];
    for (views, queries) in [(views(&tables), queries(&asked)), (mixed.into(), for_mixed.into())] {
        let posterior = MultiView::weighted().condition(&views, &labels).unwrap();
        assert_relative_eq!(
            posterior.log_marginal_likelihood(),
            log_likelihood(covariance.clone(), &labels),
            epsilon = 1e-9
        );
        assert_relative_eq!(
            posterior.predict(&queries).unwrap().probabilities(),
            expected.probabilities(),
            epsilon = 1e-6
        );
    }
}

#[test]
fn the_weights_maximise_the_penalised_likelihood() {
    let (labels, tables) = (classes(45), [clusters(45, 4.0, 1), clusters(45, 3.0, 2)]);
    let grams = tables.each_ref().map(|table| gram(table, table));
    for (l1, l2) in [(0.0, 0.0), (20.0, 0.0), (1.0, 30.0)] {
        let model = MultiView::weighted().with_l1_penalty(l1).with_l2_penalty(l2);
        let posterior = model.fit(&grams.each_ref().map(View::gram), &labels).unwrap();
        let objective = |at: &DVector<f64>| {
            let covariance =
                &grams[0] * at[0] + &grams[1] * at[1] + Table::identity(45, 45) * at[2];
            log_likelihood(covariance, &labels) - l1 * (at[0] + at[1]) - l2 * at[0].hypot(at[1])
        };
        let found = posterior.weights().push(posterior.param("noise_variance").unwrap());
        for (index, factor) in (0..3).flat_map(|index| [(index, 0.97), (index, 1.03)]) {
            let mut moved = found.clone();
            moved[index] *= factor;
            assert!(objective(&moved) < objective(&found) + 1e-4, "{posterior}");
        }
    }
}

#[test]
fn useless_views_get_no_weight_in_any_units() {
    let tables = |n, seed, unit: f64| {
        [
            clusters(n, 5.0, seed) * unit,
            clusters(n, 0.0, seed + 1),
            clusters(n, 0.0, seed + 2) / unit,
        ]
    };
    for unit in [1.0, 1e9] {
        let posterior = MultiView::weighted()
            .with_l1_penalty(1000.0)
            .fit(&views(&tables(60, 1, unit)), &classes(60))
            .unwrap();
        assert!(posterior.weights()[0] > 0.01, "{posterior}");
        assert_eq!(posterior.weights().as_slice()[1..], [0.0; 2], "{posterior}");
        for (name, weight) in &posterior.named_weights()[1..] {
            assert!(
                *weight == 0.0 && posterior.to_string().contains(&format!("weight of {name}: 0"))
            );
        }
        let prediction = posterior.predict(&queries(&tables(90, 7, unit))).unwrap();
        assert!(prediction.accuracy(&classes(90)).unwrap() > 0.9);
    }
}

#[test]
fn a_linear_view_far_from_the_origin_keeps_its_weight() {
    let years = grid(1990.0, 2020.0, 60);
    let labels = Vec::from_iter(years.iter().map(|&year| year > 2005.0));
    let posterior = MultiView::weighted()
        .fit(&[View::new(Linear::new() + Constant::new(1.0), &years)], &labels)
        .unwrap();
    assert_eq!(posterior.predict(&[ViewQuery::new(&years)]).unwrap().labels(), labels);
}

#[test]
fn a_useless_view_does_not_stand_in_for_the_noise() {
    for seed in [10, 20, 30, 40] {
        let tables =
            [clusters(90, 2.5, seed), clusters(90, 0.0, seed + 1), clusters(90, 0.0, seed + 2)];
        let posterior = MultiView::weighted().fit(&views(&tables), &classes(90)).unwrap();
        assert!(posterior.weights()[0] > 0.99 * posterior.weights().sum(), "{posterior}");
        assert_eq!(
            posterior.fit_report().unwrap().finding("noise_variance").unwrap(),
            None,
            "{posterior}"
        );
    }
}

/// A clear view and a blurred one. In every other row the clear one has failed, and shows a random
/// class in a place of its own.
fn spoilt(n: usize, seed: u64) -> [Table; 2] {
    let junk = scatter(n, 2, seed + 50);
    let clear = clusters(n, 8.0, seed)
        .map_with_location(|i, j, x| if i % 2 == 0 { x } else { 4.0 * junk[(i, j)] - 20.0 });
    [clear, clusters(n, 2.5, seed + 1)]
}

#[test]
fn a_localised_view_weighs_less_where_it_has_failed() {
    let (train, test) = (views(&spoilt(150, 1)), queries(&spoilt(300, 5)));
    let [global, local] = [MultiView::weighted(), MultiView::localized()]
        .map(|model| model.fit(&train, &classes(150)).unwrap());
    let [before, after] = [&global, &local].map(|posterior| {
        posterior.predict(&test).unwrap().mean_log_probability(&classes(300)).unwrap()
    });
    assert!(after > before, "{before} and {after}: {local}");
    let weights = local.local_weights(&test).unwrap();
    let [sound, failed] = [0, 1].map(|first| {
        (first..300).step_by(2).map(|i| weights[(i, 0)] / weights[(i, 1)]).sum::<f64>()
    });
    assert!(sound > 3.0 * failed, "{sound} and {failed}: {local}");
}

#[test]
fn co_training_is_regression_on_the_consensus_kernel() {
    let (n, tables) = (90, spoilt(90, 1));
    let labels = Vec::from_iter((0..n).map(|i| (i % 5 < 3).then_some(i % 3)));
    let (known, others): (Vec<usize>, Vec<usize>) = (0..n).partition(|&i| labels[i].is_some());
    let given = Vec::from_iter(labels.iter().flatten().copied());
    let fitted = CoTraining::heteroscedastic().fit(&views(&tables), &labels).unwrap();
    assert!(fitted.param("view[0].failed.noise_factor").unwrap() > 10.0);
    for trained in [CoTraining::new().condition(&views(&tables), &labels).unwrap(), fitted] {
        let precision = |view: usize| {
            let [variance, length] = ["variance", "length_scale"]
                .map(|name| trained.param(&format!("view[{view}].rbf.{name}")).unwrap());
            let own = Rbf::new(length)
                .with_variance(variance)
                .matrix(&tables[view], &tables[view])
                .unwrap();
            (own + Table::from_diagonal(&trained.noise_variances().column(view)))
                .try_inverse()
                .unwrap()
        };
        let (consensus, noise) = (
            (precision(0) + precision(1)).try_inverse().unwrap(),
            trained.param("noise_variance").unwrap(),
        );
        let part = |rows: &[usize]| consensus.select_rows(rows).select_columns(&known);
        let expected = log_likelihood(
            part(&known) + Table::identity(known.len(), known.len()) * noise,
            &given,
        );
        assert_relative_eq!(trained.log_marginal_likelihood(), expected, epsilon = 1e-4);

        let plain = MultiView::weighted()
            .with_noise_variance(noise)
            .condition(&[View::gram(&part(&known))], &given)
            .unwrap();
        let expected = plain
            .predict(&[ViewQuery::gram(&part(&others), &consensus.diagonal().select_rows(&others))])
            .unwrap();
        assert_eq!(trained.unlabeled_rows(), others);
        assert_relative_eq!(
            trained.prediction().probabilities(),
            expected.probabilities(),
            epsilon = 1e-3
        );
    }
}

#[test]
fn a_co_training_fit_ends_at_a_maximum() {
    let (tables, labels) = ([clusters(60, 3.0, 1), clusters(60, 2.0, 2)], some_labels(60, 30));
    let open = || Param::new(1.0).with_prior(Prior::normal(0.0, 1e4));
    let views =
        tables.each_ref().map(|table| View::new(Rbf::new(open()).with_variance(open()), table));
    let model =
        CoTraining::new().with_view_noise_variance(Param::fixed(0.2)).with_noise_variance(open());
    let trained = model.fit(&views, &labels).unwrap();
    // The priors are so wide that the likelihood alone decides.
    let found = Vec::from_iter(trained.params().iter().map(NamedParam::value));
    for (index, factor) in
        [0, 1, 2, 3, 6].into_iter().flat_map(|index| [(index, 0.95), (index, 1.05)])
    {
        let mut at = found.clone();
        at[index] *= factor;
        let views = [0, 1].map(|view| {
            View::new(Rbf::new(at[2 * view + 1]).with_variance(at[2 * view]), &tables[view])
        });
        let moved = CoTraining::new()
            .with_view_noise_variance(0.2)
            .with_noise_variance(at[6])
            .condition(&views, &labels)
            .unwrap();
        assert!(
            moved.log_marginal_likelihood() < trained.log_marginal_likelihood() + 0.01,
            "{index}: {trained}"
        );
    }
}

/// In each view a class is four clusters, and which one an example is in says nothing about the other
/// view. So one label for each class can reach the rest only through unlabelled examples.
#[test]
fn unlabelled_examples_carry_labels_between_clusters() {
    let table = |seed: u64, stride: usize| {
        scatter(96, 1, seed)
            .map_with_location(|i, _, x| 0.1 * x + 10.0 * (i % 2 + 2 * (i / stride % 4)) as f64)
    };
    let views =
        [table(1, 2), table(2, 8)].map(|table| View::new(Rbf::new(Param::fixed(2.0)), &table));
    let truth = Vec::from_iter((0..96).map(|i| i % 2));
    let labels = Vec::from_iter((0..96).map(|i| (i < 2).then_some(truth[i])));
    let trained = CoTraining::new().fit(&views, &labels).unwrap();
    assert_eq!(trained.prediction().labels(), truth[2..], "{trained}");
}

#[test]
fn bad_views_are_named() {
    let (good, labels) = (View::new(Rbf::new(1.0), &[0.0, 1.0]), [1, 2]);
    for (bad, part) in [
        (View::gram(&[[1.0, 0.5], [0.2, 1.0]]), "not symmetric"),
        (View::gram(&[[1.0, 2.0], [2.0, 1.0]]), "not positive semi-definite"),
        (View::gram(&[[1.0; 3]; 2]), "columns in the Gram matrix: expected 2"),
        (View::gram(&[[1.0, f64::NAN], [0.0, 1.0]]), "row 0, column 1"),
        (View::new(Rbf::new(1.0), &[0.0; 3]), "rows: expected 2"),
        (View::new(Rbf::new(1.0).on([4]), &[0.0; 2]), "column"),
    ] {
        let views = [good.clone(), bad];
        assert_says(MultiView::weighted().fit(&views, &labels), &["view 1", part]);
        assert_says(CoTraining::new().condition(&views, &labels.map(Some)), &["view 1", part]);
    }
    let views = [good, View::gram(&[[1.0, 0.0], [0.0, 1.0]])];
    assert_says(MultiView::weighted().fit(&[], &labels), &["views"]);
    assert_says(MultiView::weighted().fit(&views, &[1, 1]), &["only one class"]);
    assert_says(CoTraining::new().fit(&views, &[Some(1), None]), &["only one class"]);
    assert_says(MultiView::weighted().with_l1_penalty(-1.0).fit(&views, &labels), &["penalty"]);
    assert!(
        CoTraining::heteroscedastic()
            .fit(&views, &labels.map(Some))
            .unwrap()
            .prediction()
            .labels()
            .is_empty()
    );

    let (posterior, point) =
        (MultiView::localized().fit(&views, &labels).unwrap(), ViewQuery::new(&[0.5]));
    assert_says(
        posterior.predict(std::slice::from_ref(&point)),
        &["number of queries", "expected 2"],
    );
    assert_says(posterior.predict(&[point.clone(), point.clone()]), &["view 1", "ViewQuery::gram"]);
    assert_says(
        posterior.predict(&[point, ViewQuery::gram(&[[0.0; 3]], &[1.0])]),
        &["view 1", "cross matrix"],
    );
    assert_says(
        posterior.predict(&[ViewQuery::new(&[0.5]), ViewQuery::gram(&[[0.9, 0.0]], &[0.5])]),
        &["view 1", "diagonal", "row 0"],
    );
    let none: [f64; 0] = [];
    assert!(
        posterior
            .predict(&[ViewQuery::new(&none), ViewQuery::gram(&none, &none)])
            .unwrap()
            .labels()
            .is_empty()
    );
}

#[cfg(feature = "serde")]
#[test]
fn saved_models_come_back_and_kept_ones_still_open() {
    use crate::saving::{assert_still_opens, reloaded};
    let ([x, _], new) = (spoilt(24, 1), clusters(1, 3.0, 2));
    let views = [View::new(Rbf::new(1.0), &x).named("place"), View::gram(&Table::identity(24, 24))];
    let queries = [ViewQuery::new(&new), ViewQuery::gram(&[[0.0; 24]], &[1.0])];
    let (briefly, labels) = (|| FitOptions::local().with_max_evaluations(2), some_labels(24, 22));
    let (combining, training) =
        (MultiView::localized().with_l2_penalty(0.5), CoTraining::heteroscedastic());
    let posterior = combining.fit_with(&views, &classes(24), briefly()).unwrap();
    assert!(posterior.param("place.failed.gain").is_ok());
    for again in reloaded(&posterior) {
        assert_eq!(
            (again.predict(&queries), again.to_string()),
            (posterior.predict(&queries), posterior.to_string())
        );
    }
    let trained = training.fit_with(&views, &labels, briefly()).unwrap();
    for again in reloaded(&trained) {
        assert_eq!(
            (again.prediction(), again.to_string()),
            (trained.prediction(), trained.to_string())
        );
    }
    assert_still_opens(
        "1-multi-view",
        || combining,
        |model| {
            model
                .condition(&views, &classes(24))
                .iter()
                .map(|all| all.log_marginal_likelihood())
                .collect()
        },
    );
    assert_still_opens(
        "1-co-training",
        || training,
        |model| {
            model
                .condition(&views, &labels)
                .iter()
                .map(|all| all.log_marginal_likelihood())
                .collect()
        },
    );
    assert_still_opens(
        "1-multi-view-posterior",
        || posterior,
        |posterior| {
            posterior.predict(&queries).map_or(Vec::new(), |at| at.probabilities().data.into())
        },
    );
    assert_still_opens(
        "1-co-trained",
        || trained,
        |trained| trained.prediction().probabilities().data.into(),
    );
}
