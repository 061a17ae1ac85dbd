//! Designs, the next runs, sensitivity, and inputs that are uncertain.

use crate::common::*;
use crate::emulation::{ishigami, ishigami_indices};
use approx::assert_relative_eq;
use covary::bayes_opt::{Dimension, SearchSpace};
use covary::prelude::*;
use covary::surrogate::{main_effect, next_runs, sensitivity};
use nalgebra::{DMatrix, DVector};

fn cube(dimensions: usize) -> SearchSpace {
    SearchSpace::new(vec![Dimension::linear(0.0, 1.0); dimensions])
}

fn least_distance(x: &DMatrix<f64>) -> f64 {
    let pairs = (0..x.nrows()).flat_map(|i| (0..i).map(move |j| (x.row(i) - x.row(j)).norm()));
    pairs.fold(f64::INFINITY, f64::min)
}

#[test]
fn a_design_is_a_latin_hypercube_whose_points_keep_apart() {
    for seed in 0..5 {
        let design = cube(2).design(30, &mut rng(seed)).unwrap();
        for column in design.column_iter() {
            let mut parts = Vec::from_iter(column.iter().map(|x| (30.0 * x) as usize));
            parts.sort_unstable();
            assert_eq!(parts, Vec::from_iter(0..30));
        }
        // A Latin hypercube drawn at random has 0.047 as a rule.
        assert!(least_distance(&design) > 0.09, "{}", least_distance(&design));
    }
    for count in 0..3 {
        assert_eq!(cube(256).design(count, &mut rng(0)).unwrap().shape(), (count, 256));
    }
}

#[test]
fn a_design_keeps_to_a_finite_or_constrained_space() {
    let triangle = cube(2).subject_to(|x| x[0] + x[1] - 0.1).design(20, &mut rng(0)).unwrap();
    assert!(triangle.column_sum().max() <= 0.1 && least_distance(&triangle) > 0.005);
    let finite = SearchSpace::new([Dimension::categorical(3), Dimension::integer(0, 3)]);
    assert_eq!(least_distance(&finite.design(12, &mut rng(0)).unwrap()), 1.0);
    assert_says(finite.design(13, &mut rng(0)), &["only 12 points"]);
    assert_says(cube(1).design(usize::MAX, &mut rng(0)), &["10000"]);
}

#[test]
fn the_next_runs_are_those_that_conditioning_shows_to_be_best() {
    let (candidates, mut x) = (grid(0.0, 1.0, 41), vec![0.1, 0.15, 0.7]);
    let gp = Gp::new(Matern::new(0.2)).with_noise_variance(0.05);
    let given = |x: &[f64]| gp.condition(x, &vec![0.0; x.len()]).unwrap();
    let runs = next_runs(&given(&x), SearchSpace::candidates(&candidates), 3, &mut rng(0)).unwrap();
    for &run in &runs {
        let left = |run: f64| {
            given(&[&x[..], &[run]].concat()).predict(&candidates).unwrap().variance().sum()
        };
        assert!(candidates.iter().all(|&other| left(run) <= left(other) + 1e-9));
        x.push(run);
    }
    assert_says(next_runs(&given(&x), cube(2), 3, &mut rng(0)), &["dimensions in the space"]);
}

#[test]
fn ishigamis_indices_match_their_closed_form() {
    let indices = ishigami(Rbf::ard([1.0; 3]), 200, 100).unwrap();
    for (found, truth) in
        [indices.first_order(), indices.total()].into_iter().zip(ishigami_indices())
    {
        assert_relative_eq!(found.mean().as_slice(), &truth[..], epsilon = 0.03);
        assert!(found.std_dev().max() < 0.03, "{indices}");
    }
    let few = ishigami(Rbf::ard([1.0; 3]), 30, 100).unwrap();
    assert!(few.total().std_dev().max() > 0.05, "{few}");
}

#[test]
fn inputs_may_be_logarithmic_categorical_or_a_sample() {
    let known = Gp::new(Constant::new(1e-12))
        .with_mean(Mean::function(|x| x[0].ln() + f64::from(x[1] == 2.0)));
    let space = SearchSpace::new([Dimension::log(1.0, 3f64.exp()), Dimension::categorical(4)]);
    // The variances are 9/12 and 3/16.
    let indices =
        sensitivity(&known, space.clone().with_names(["rate", "kind"]), &mut rng(0)).unwrap();
    assert_relative_eq!(indices.first_order().mean().as_slice(), &[0.8, 0.2][..], epsilon = 5e-3);
    assert!(indices.to_string().contains("kind   0.200 ± 0.00"), "{indices}");
    let sample = SearchSpace::candidates(&[[1.0, 2.0], [1f64.exp(), 0.0]]);
    assert_relative_eq!(
        sensitivity(&known, sample, &mut rng(0)).unwrap().total().mean()[0],
        0.5,
        epsilon = 0.01
    );
    let effect = main_effect(&known, space.clone(), 1, &[0.0, 2.0]).unwrap();
    assert_relative_eq!(effect.mean().as_slice(), &[1.5, 2.5][..], epsilon = 1e-4);
    assert_says(main_effect(&known, space.clone(), 2, &[0.0]), &["column"]);
    assert_says(sensitivity(&known, space.subject_to(|x| x[1] - x[0]), &mut rng(0)), &["depend"]);
    let flat = sensitivity(&Gp::new(Constant::new(0.0)), cube(2), &mut rng(0)).unwrap();
    assert_eq!(flat.total().mean().as_slice(), [0.0; 2]);
}

#[test]
fn a_main_effects_error_bars_hold_the_error_of_its_integral() {
    let known = Gp::new(Constant::new(0.0))
        .with_mean(Mean::function(|x| x[0] + 100.0 * x[1] * x[1] * x[2] * x[3]));
    let effect = main_effect(&known, cube(5), 0, &[0.5]).unwrap();
    let error = (effect.mean()[0] - 0.5 - 100.0 / 12.0).abs();
    assert!(error < 3.0 * effect.std_dev()[0] && effect.std_dev()[0] < 0.02, "{effect:?}");
}

#[test]
fn a_main_effect_has_the_variance_of_an_integral() {
    // ∬ exp(−|u − v|) du dv over the unit square is 2/e.
    let gp = Gp::new(Rbf::new(1.0).on([0]) * Matern::new(1.0).with_nu(0.5).on([1]));
    assert_relative_eq!(
        main_effect(&gp, cube(2), 0, &[0.3]).unwrap().variance()[0],
        2.0 / 1f64.exp(),
        epsilon = 1e-3
    );
}

/// With an RBF kernel and one target of 1 at 0, μ = k and σ² = 1 − k², for k = exp(−|x|²/2).
#[test]
fn an_uncertain_input_matches_the_closed_form() {
    for (d, tolerance) in [(1, 1e-12), (2, 1e-10), (3, 1e-5), (6, 1e-2)] {
        let posterior =
            Gp::new(Rbf::new(1.0)).condition(&DMatrix::<f64>::zeros(1, d), &[1.0]).unwrap();
        let root = scatter(d, d, 1) / (3.0 * (d as f64).sqrt());
        let (covariance, centre) = (&root * root.transpose(), DVector::repeat(d, 0.3));
        let whole = &covariance + DMatrix::identity(d, d);
        let mean = (-0.5 * centre.dot(&whole.clone().lu().solve(&centre).unwrap())).exp()
            / whole.determinant().sqrt();
        let found = posterior.predict_uncertain(&[centre], &covariance).unwrap();
        assert_relative_eq!(found.mean()[0], mean, max_relative = tolerance);
        assert_relative_eq!(found.variance()[0], 1.0 - mean * mean, max_relative = tolerance);
    }
    let line = Gp::new(Constant::new(0.0)).with_mean(Mean::function(|x| 1e-9 * x[0] + 1e9 * x[1]));
    let found = line.predict_uncertain(&[[1e9, 0.0]], &[[4e18, 1.0], [1.0, 1e-18]]).unwrap();
    assert_relative_eq!(found.variance()[0], 7.0, epsilon = 1e-10);
    assert_eq!(line.predict_uncertain(&[[1e9, 0.0]], &[[0.0; 2]; 2]), line.predict(&[[1e9, 0.0]]));
    for bad in [
        [[1.0, 2.0], [2.0, 1.0]],
        [[-1.0, 0.0], [0.0, 1.0]],
        [[1.0, 0.5], [0.0, 1.0]],
        [[0.0, 1.0], [1.0, 1.0]],
    ] {
        assert_says(line.predict_uncertain(&[[0.0; 2]], &bad), &["semi-definite"]);
    }
    assert_says(line.predict_uncertain(&[[0.0; 2]], &[1.0, 1.0]), &["2 × 1", "square"]);
}
