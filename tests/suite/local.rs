//! Local experts, on mappings whose answers are known.

use crate::common::*;
use approx::assert_relative_eq;
use covary::local::{LocalGp, LocalPosterior};
use covary::prelude::*;
use std::f64::consts::TAU;

/// Bishop's inverse problem, which has three answers for x near 0.5.
fn folded(count: usize, noise: f64, seed: u64) -> (Vec<f64>, Vec<f64>) {
    let y = Vec::from_iter(scatter(count, 1, seed).iter().map(|u| u / 4.0 + 0.5));
    (observe(&y, |y| y + 0.3 * (TAU * y).sin(), noise, seed), y)
}

/// The weights and means at one point, in the order of the means.
fn experts(model: &LocalPosterior, x: f64) -> Vec<(f64, f64)> {
    let mixture = model.predict(&[x]).unwrap().remove(0);
    let mut experts = Vec::from_iter(
        mixture.gaussians().flatten().map(|expert| (expert.weight(), expert.mean())),
    );
    experts.sort_by(|a, b| a.1.total_cmp(&b.1));
    experts
}

#[test]
fn they_find_all_three_branches_and_no_others() {
    for (seed, (count, noise)) in
        [(600, 0.02), (1000, 0.03), (5000, 0.005), (3000, 0.03)].into_iter().enumerate()
    {
        let (x, y) = folded(count, noise, seed as u64);
        let model = LocalGp::new().fit(&x, &y).unwrap();
        let (weights, means): (Vec<f64>, Vec<f64>) = experts(&model, 0.5).into_iter().unzip();
        assert_relative_eq!(means[..], [0.2096, 0.5, 0.7904], epsilon = 0.03);
        // A branch's share of the rows is inverse to its slope.
        assert_relative_eq!(weights[..], [0.27, 0.46, 0.27], epsilon = 0.15);
        assert_relative_eq!(weights.iter().sum::<f64>(), 1.0, epsilon = 1e-12);
        assert!([0.1, 0.25, 0.8].iter().all(|&x| experts(&model, x).len() == 1));
    }
}

#[test]
fn a_function_has_one_expert_and_honest_intervals() {
    let f = |x: nalgebra::MatrixView1xX<f64, _, _>| (2.0 * x[0]).sin() + x[1] * x[1];
    let [(x, y), (query, truth)] = [(4000, 1), (400, 2)].map(|(count, seed)| {
        let x = scatter(count, 3, seed);
        let y = observe(x.row_iter(), f, 0.1, seed);
        (x, y)
    });
    let mixture = LocalGp::new().fit(&x, &y).unwrap().predict_observed(&query).unwrap().remove(0);
    assert!(mixture.gaussians().filter(|experts| experts.len() > 1).count() < 8);
    let (lower, upper) = mixture.interval(0.9).unwrap();
    let covered = (0..400).filter(|&i| (lower[i]..upper[i]).contains(&truth[i])).count();
    assert!((340..380).contains(&covered), "{covered}");
    assert!(mixture.rmse(&truth).unwrap() < 0.115);
}

#[test]
fn an_expert_is_the_exact_model_on_the_nearest_rows() {
    let x = grid(0.0, 99.0, 100);
    let y = observe(&x, |x| (x / 3.0).sin(), 0.1, 1);
    let gp = Gp::new(Rbf::new(Param::fixed(4.0)).with_variance(Param::fixed(1.0)));
    let gp = gp.with_noise_variance(Param::fixed(0.01)).with_mean(Param::fixed(0.0));
    let model = LocalGp::new().with_gp(gp.clone()).with_neighbors(10).with_max_experts(1);
    let mixture = model.fit(&x, &y).unwrap().predict(&[40.4]).unwrap().remove(0);
    let exact = gp.condition(&x[36..46], &y[36..46]).unwrap();
    let (mean, variance) = exact.predict_at(&[40.4]).unwrap();
    assert_relative_eq!(mixture.mean()[0], mean, epsilon = 1e-12);
    assert_relative_eq!(mixture.variance()[0], variance, epsilon = 1e-12);
}

#[test]
fn several_outputs_share_their_experts() {
    // A point on a circle, from its height.
    let angles = Vec::from_iter(scatter(1500, 1, 1).iter().map(|u| u * TAU / 4.0));
    let y = Vec::from_iter(angles.iter().map(|a| [1e6 * a.cos(), 1e-3 * (2.0 * a).sin()]));
    let model = LocalGp::new().fit(&observe(&angles, |a| a.sin(), 0.005, 1), &y).unwrap();
    let outputs = model.predict(&[0.6]).unwrap();
    let [across, doubled] = [0, 1].map(|output| outputs[output].gaussians().next().unwrap());
    assert_eq!(across.len(), 2);
    for (across, doubled) in across.iter().zip(doubled) {
        assert_eq!(across.weight(), doubled.weight());
        assert_relative_eq!(across.mean().abs(), 0.8e6, max_relative = 0.01);
        assert_relative_eq!(doubled.mean(), 0.96e-3 * across.mean().signum(), max_relative = 0.01);
    }
}

#[test]
fn units_do_not_matter() {
    let (x, query) = (scatter(800, 2, 1), scatter(30, 2, 2));
    let y = observe(x.row_iter(), |x| (2.0 * x[0]).sin() * x[1], 0.05, 1);
    let means = |units: [f64; 2]| {
        let [x, query] = [&x, &query].map(|x| x.map_with_location(|_, j, x| (x + 50.0) * units[j]));
        LocalGp::new().fit(&x, &y).unwrap().predict(&query).unwrap()[0].mean().clone()
    };
    assert_relative_eq!(means([1.0, 1.0]), means([1e-7, 1e6]), epsilon = 2e-3);
}

#[test]
fn added_rows_bring_a_new_branch() {
    let x = grid(0.0, 10.0, 500);
    let mut model = LocalGp::new().fit(&x, &observe(&x, |x| x.sin(), 0.05, 1)).unwrap();
    assert_eq!(experts(&model, 5.0).len(), 1);
    for (x, y) in x.iter().zip(observe(&x, |x| 4.0 + x.cos(), 0.05, 2)) {
        model.update(&[*x], &[y]).unwrap();
    }
    for _ in 0..2 {
        let means = Vec::from_iter(experts(&model, 5.0).iter().map(|expert| expert.1));
        assert_relative_eq!(means[..], [5f64.sin(), 4.0 + 5f64.cos()], epsilon = 0.05);
        model.refit().unwrap();
    }
}

#[test]
fn error_bars_widen_in_a_gap_and_beyond_dense_rows() {
    let x = [grid(0.0, 4.0, 20_000), grid(6.0, 10.0, 20_000)].concat();
    let model = LocalGp::new().fit(&x, &observe(&x, |x| x.sin(), 0.1, 1)).unwrap();
    let queries = [2.0, 4.8, 14.1];
    let mixture = model.predict(&queries).unwrap().remove(0);
    assert_eq!(mixture.coverage(&queries.map(f64::sin), 0.99), Ok(1.0));
    assert!(mixture.std_dev()[0] < 0.03);
}

#[test]
fn noisy_rows_and_wild_values_do_not_spoil_the_rest() {
    let x = grid(0.0, 10.0, 2000);
    let clean = observe(&x, |x| x.sin(), 0.05, 1);
    let deviations = Vec::from_iter((0..2000).map(|row| if row % 5 == 0 { 5.0 } else { 0.05 }));
    let normals = observe(&x, |_| 0.0, 1.0, 2);
    let noisy = Vec::from_iter((0..2000).map(|i| x[i].sin() + deviations[i] * normals[i]));
    let (mut wild_x, mut wild_y) = (x.clone(), clean.clone());
    (wild_x[77], wild_y[1000]) = (-9999.0, 9999.0);

    let queries = grid(4.0, 6.0, 41);
    for (x, y) in [
        (&x, Targets::new(&noisy).with_noise_std_devs(&deviations)),
        (&wild_x, Targets::new(&wild_y)),
    ] {
        let mixture = LocalGp::new().fit(x, &y).unwrap().predict(&queries).unwrap().remove(0);
        for (query, experts) in queries.iter().zip(mixture.gaussians()) {
            let (weight, mean, variance) =
                (experts[0].weight(), experts[0].mean(), experts[0].variance());
            assert!(
                weight > 0.97 && (mean - query.sin()).abs() < 0.04 && variance < 0.01,
                "{query}: {experts:?}"
            );
        }
    }
}

#[test]
fn odd_data_has_a_sensible_answer() {
    let x = grid(0.0, 5.0, 300);
    let alternating = Vec::from_iter((0..300).map(|i| f64::from(i % 2)));
    for (x, y, expected) in [
        (&x[..], &[7.0; 300][..], 7.0),
        (&[2.0; 300], &alternating, 0.5),
        (&x, &alternating, 0.5),
        (&[2.0], &[4.0], 4.0),
    ] {
        let outputs = LocalGp::new().fit(x, y).unwrap().predict(&[2.0, 1e300]).unwrap();
        assert_relative_eq!(outputs[0].mean()[0], expected, epsilon = 0.1);
    }
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    let (x, y) = folded(150, 0.02, 1);
    assert_says(LocalGp::new().with_neighbors(0).fit(&x, &y), &["neighbours", "from 1"]);
    assert_says(LocalGp::new().with_max_experts(0).fit(&x, &y), &["experts"]);
    assert_says(LocalGp::new().fit(&x[..0], &y[..0]), &["no points"]);
    assert_says(LocalGp::new().with_gp(Gp::new(Rbf::ard([1.0; 2]))).fit(&x, &y), &["2", "1"]);
    let mut model = LocalGp::new().fit(&x, &y).unwrap();
    assert_says(model.update(&[0.1, 0.2], &[0.0, f64::NAN]), &["NaN", "row 1"]);
    assert_says(model.update(&[[0.1, 0.2]], &[0.0]), &["columns"]);
    assert_says(model.update(&[0.1], &[[0.0, 1.0]]), &["1", "2"]);
    assert_says(model.predict(&[[0.1, 0.2]]), &["columns"]);
    assert_eq!(model.rows(), 150);
    assert!(model.predict(&x[..0]).unwrap()[0].mean().is_empty());
}

#[cfg(feature = "serde")]
#[test]
fn saved_models_reopen() {
    use crate::saving::{assert_still_opens, reloaded};
    let ((x, y), model) = (folded(30, 0.02, 1), LocalGp::new().with_neighbors(20));
    let mut fitted = model.fit(&x[..20], &y[..20]).unwrap();
    fitted.update(&x[20..], &y[20..]).unwrap();
    reloaded(&fitted).iter().for_each(|again| assert_eq!(again.predict(&x), fitted.predict(&x)));
    let means = |model: &LocalPosterior| {
        model.predict(&[0.2, 0.5]).map_or(vec![], |outputs| outputs[0].mean().as_slice().into())
    };
    assert_still_opens("1-local-posterior", || fitted, means);
    let gp = Gp::new(Rbf::new(Param::fixed(0.3)).with_variance(Param::fixed(1.0)));
    let model =
        model.with_gp(gp.with_noise_variance(Param::fixed(0.01)).with_mean(Param::fixed(0.0)));
    assert_still_opens(
        "1-local-gp",
        || model,
        |model| model.fit(&x, &y).as_ref().map_or(vec![], means),
    );
}

#[test]
fn thousands_of_columns_in_any_units_share_a_length_scale() {
    let (causes, units) = (scatter(130, 2, 1), scatter(1, 3000, 2).map(|power| 100f64.powf(power)));
    let mut x = &causes * scatter(2, 3000, 3) + scatter(130, 3000, 4) * 0.1;
    x.row_iter_mut().for_each(|mut row| row.component_mul_assign(&units));
    let y = observe(causes.row_iter(), |cause| cause[0].sin() + 0.5 * cause[1], 0.05, 1);
    let experts = LocalGp::new().fit(&x.rows(0, 110), &y[..110]).unwrap();
    let means = |model: &LocalPosterior| model.predict(&x.rows(110, 20)).unwrap()[0].mean().clone();
    assert!((means(&experts) - nalgebra::DVector::from(y[110..].to_vec())).amax() < 0.25);
    #[cfg(feature = "serde")]
    {
        let loaded = rmp_serde::from_slice(&rmp_serde::to_vec_named(&experts).unwrap()).unwrap();
        assert_eq!(means(&loaded), means(&experts));
    }
}

#[test]
fn the_few_columns_that_matter_are_found_among_a_thousand() {
    let x = scatter(200, 1200, 1);
    let f = |row: usize| x[(row, 7)].sin() + 0.3 * x[(row, 150)].powi(2) + 0.4 * x[(row, 399)];
    let experts = LocalGp::new().fit(&x.rows(0, 150), &observe(0..150, f, 0.05, 1)).unwrap();
    let means = experts.predict(&x.rows(150, 50)).unwrap().remove(0);
    let errors = means.mean().map_with_location(|row, _, mean| mean - f(150 + row));
    assert!(errors.norm() / 50f64.sqrt() < 0.15, "{errors}");
}
