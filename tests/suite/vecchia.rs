//! Vecchia's approximation against the exact model.

use crate::common::*;
use approx::assert_relative_eq;
use covary::classification::{Classifier, Inference};
use covary::fit::Warning;
use covary::generalized::{Family, GeneralizedGp};
use covary::prelude::*;
use covary::validation;
use covary::vecchia::VecchiaGp;
use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::Poisson;
use std::ops::ControlFlow;

fn field(x: &DMatrix<f64>, std_dev: f64, seed: u64) -> Vec<f64> {
    observe(x.row_iter(), |x| (2.0 * x[0]).sin() * (1.5 * x[1]).cos() + 0.3 * x[0], std_dev, seed)
}

/// A draw of a `gp` with its noise.
fn drawn(gp: &Gp, x: &DMatrix<f64>) -> Vec<f64> {
    let (f, noise) = (gp.sample(x, 1, &mut rng(1)).unwrap(), gp.param("noise_variance").unwrap());
    observe(&f, |f| *f, noise.sqrt(), 2)
}

fn kernels() -> Vec<BoxedKernel> {
    let own = Formula {
        params: vec![NamedParam::new("rate", 0.7, Kind::number())],
        value: |theta, a, b| (-theta[0] * ((a[0] - b[0]).abs() + (a[1] - b[1]).abs())).exp(),
    };
    vec![
        Matern::ard([1.2, 0.5]).with_nu(1.5).with_angle(30.0).with_variance(2.0).boxed(),
        Spherical::new(2.0) + Linear::new() * Rbf::new(3.0).on([1]),
        (Sho::new(2.0) + Rotation::new(1.5)).on([0])
            * Seasonal::new(3.0).on([1])
            * Matern::new(2.0),
        Matern::new(150.0).with_nu(0.5).on_sphere(6371.0),
        own.boxed(),
    ]
}

#[track_caller]
fn assert_alike(a: &[f64], b: &[f64], tolerance: f64) {
    assert_relative_eq!(a, b, epsilon = tolerance, max_relative = tolerance);
}

/// With repeated sites, all the others are fewer neighbours than there are rows, so it is the sparse solver that is tested.
#[test]
fn with_every_site_a_neighbour_it_is_exact() {
    let x = scatter(25, 2, 0)
        .select_rows(&Vec::from_iter((0..40).map(|row| row * row % 23 + row / 20)));
    let (y, at) = (field(&x, 0.2, 0), scatter(6, 2, 1));
    let y = Targets::new(&y).with_noise_variances(&grid(0.0, 0.1, 40));
    for (kernel, mean) in
        kernels().into_iter().zip([Mean::linear(), 0.3.into()].into_iter().cycle())
    {
        let gp = Gp::new(kernel).with_mean(mean).with_noise_variance(0.02);
        let facts = |posterior: Posterior| {
            let (joint, held_out) =
                (posterior.predict_joint(&at).unwrap(), posterior.leave_one_out().unwrap());
            let facts = [
                &[posterior.log_marginal_likelihood()][..],
                posterior.weights().as_slice(),
                posterior.log_marginal_likelihood_gradient().unwrap().as_slice(),
                posterior.predict(&at).unwrap().variance().as_slice(),
                joint.mean().as_slice(),
                held_out.variance().as_slice(),
                posterior.mean_gradient(&at).unwrap().as_slice(),
                posterior.variance_gradient(&at).unwrap().as_slice(),
            ]
            .concat();
            (facts, joint.covariance().clone())
        };
        let exact = facts(gp.condition(&x, &y).unwrap());
        for neighbors in [30, 40, usize::MAX] {
            let ours = facts(VecchiaGp::new(gp.clone(), neighbors).condition(&x, &y).unwrap());
            assert_alike(&ours.0, &exact.0, 1e-8);
            assert_alike(ours.1.as_slice(), exact.1.as_slice(), 1e-5);
        }
    }
}

#[test]
fn the_gradient_is_that_of_the_approximation() {
    let x = scatter(150, 2, 0).select_rows(&Vec::from_iter((0..170).map(|row| row % 150)));
    let y = field(&x, 0.2, 0);
    for kernel in kernels() {
        let gp = Gp::new(kernel).with_mean(Mean::linear()).with_noise_variance(0.05);
        let condition = |gp: &Gp| VecchiaGp::new(gp.clone(), 5).condition(&x, &y).unwrap();
        let gradient = condition(&gp).log_marginal_likelihood_gradient().unwrap();
        for (param, slope) in gp.params().iter().zip(&gradient) {
            let [up, down] = [1e-7, -1e-7].map(|step| {
                let mut moved = gp.clone();
                moved.set_param(param.name(), param.value() * (1.0 + step)).unwrap();
                condition(&moved).log_marginal_likelihood()
            });
            assert_alike(&[slope * param.value()], &[(up - down) / 2e-7], 1e-4);
        }
    }
}

#[test]
fn neighbours_follow_the_kernel() {
    let (plane, wide) = (scatter(700, 2, 0), scatter(700, 10, 0));
    let globe = scatter(700, 3, 0).map_with_location(|_, j, x| x * [44.0, 90.0, 1e6][j]);
    let cases = [
        (
            Matern::new(1.0).with_nu(1.5).on([0, 1]) + Linear::new().with_variance(900.0).on([2]),
            &wide,
        ),
        (Matern::ard([4.0, 0.2]).with_nu(0.5).with_angle(40.0).boxed(), &plane),
        (Matern::ard((0..10).map(|j| if j < 2 { 1.0 } else { 300.0 })).with_nu(1.5).boxed(), &wide),
        (Matern::new(0.7).with_nu(0.5).on_sphere(1.0).on([0, 1]) * Rbf::new(2e7).on([2]), &globe),
    ];
    // Each set of neighbours has to learn a linear term's slope for itself.
    for ((kernel, x), most) in cases.into_iter().zip([50.0, 4.0, 4.0, 4.0]) {
        let gp = Gp::new(kernel).with_noise_variance(0.01);
        let y = drawn(&gp, x);
        let exact = gp.condition(x, &y).unwrap().log_marginal_likelihood();
        let ours = VecchiaGp::new(gp, 20).condition(x, &y).unwrap().log_marginal_likelihood();
        assert!((ours - exact).abs() < most, "{ours} for {exact}");
    }
}

#[test]
fn predictions_and_draws_are_near_exact_deep_in_a_gap() {
    let all = scatter(2200, 2, 0);
    let x = all.select_rows(&Vec::from_iter((0..2200).filter(|&row| all.row(row).norm() > 1.2)));
    let at = scatter(600, 2, 1) * 0.7;
    for kernel in
        [Matern::new(1.5).with_nu(0.5).boxed(), Matern::new(1.0).boxed(), Rbf::new(0.7).boxed()]
    {
        let gp = Gp::new(kernel).with_noise_variance(0.01);
        let (y, gp) = (drawn(&gp, &x), gp.with_mean(Mean::linear()));
        let (exact, ours) =
            (gp.condition(&x, &y).unwrap(), VecchiaGp::new(gp, 30).condition(&x, &y).unwrap());
        let [truth, found] = [&exact, &ours].map(|own| own.predict(&at).unwrap());
        let ratios = found.std_dev().component_div(&truth.std_dev());
        assert!(ratios.min() > 0.98 && ratios.mean() < 1.3, "{} {}", ratios.min(), ratios.mean());
        assert!((found.mean() - truth.mean()).component_div(&found.std_dev()).abs().mean() < 0.5);
        assert_eq!(ours.mean_at(&[at[(7, 0)], at[(7, 1)]]).unwrap(), found.mean()[7]);

        let draws = ours.sample(&at, 400, &mut rng(0)).unwrap();
        let ratios = draws.column_variance().component_div(found.variance());
        assert!(
            (0.7..1.2).contains(&ratios.mean()) && ratios.max() < 2.0,
            "{} {}",
            ratios.mean(),
            ratios.max()
        );
        let (of_draws, (_, of_block)) =
            (draws.row_mean().variance(), exact.predict_average(&at).unwrap());
        assert!((0.7..2.0).contains(&(of_draws / of_block)), "{of_draws} for {of_block}");
    }
}

#[test]
fn a_fit_finds_the_exact_optimum_in_any_units() {
    let x = scatter(1000, 2, 0);
    let truth =
        Gp::new(Matern::ard([1.5, 0.3]).with_nu(1.5).with_angle(-35.0)).with_noise_variance(0.02);
    let (y, gp) = (drawn(&truth, &x), Gp::new(Matern::ard([1.0; 2]).with_nu(1.5).with_angle(0.0)));
    let mut shown = Vec::new();
    let options = FitOptions::new().with_progress(|progress| {
        shown.push(progress.fraction());
        ControlFlow::Continue(())
    });
    let ours = VecchiaGp::new(gp.clone(), 20).fit_with(&x, &y, options).unwrap();
    let report = ours.fit_report().unwrap();
    assert!(
        report.converged()
            && report.warnings().is_empty()
            && report.neighbor_gain().unwrap() < 0.03,
        "{ours}"
    );
    assert!(
        shown.is_sorted() && shown.len() == report.evaluations() && shown[shown.len() - 1] > 0.3
    );
    let (at_ours, exact) = (
        ours.gp().condition(&x, &y).unwrap(),
        truth.fit_with(&x, &y, FitOptions::local()).unwrap(),
    );
    assert!(
        at_ours.log_marginal_likelihood() > exact.log_marginal_likelihood() - 0.3,
        "{ours}\n{exact}"
    );

    let (far, large) = ((&x * 1e3).add_scalar(5e6), Vec::from_iter(y.iter().map(|y| 1e4 * y)));
    let other = VecchiaGp::new(gp, 20).fit(&far, &large).unwrap();
    assert_relative_eq!(
        other.mean_at(&[5e6; 2]).unwrap(),
        1e4 * ours.mean_at(&[0.0; 2]).unwrap(),
        epsilon = 20.0
    );
}

#[test]
fn the_report_asks_for_more_neighbours_under_heavy_noise() {
    let x = scatter(2000, 2, 0);
    let posterior = VecchiaGp::new(Gp::new(Rbf::new(1.0)), 5)
        .fit_with(&x, &field(&x, 1.0, 0), FitOptions::local())
        .unwrap();
    assert!(
        posterior.fit_report().unwrap().warnings().contains(&Warning::FewNeighbors),
        "{posterior}"
    );
}

#[test]
fn a_simulator_without_noise_is_interpolated() {
    let (x, at) = (scatter(1500, 2, 0), scatter(200, 2, 1) * 0.9);
    let posterior =
        VecchiaGp::new(Gp::new(Rbf::new(1.0)), 30).condition(&x, &field(&x, 0.0, 0)).unwrap();
    assert!(posterior.predict(&at).unwrap().rmse(&field(&at, 0.0, 0)).unwrap() < 1e-5);
    let draw = posterior.sample(&(scatter(800, 2, 1) * 0.9), 1, &mut rng(0)).unwrap();
    assert_alike(draw.as_slice(), &field(&(scatter(800, 2, 1) * 0.9), 0.0, 0), 1e-3);
    assert_says(
        VecchiaGp::new(Gp::new(Rbf::new(1.0)), 30).condition(&x, &field(&x, 0.1, 0)),
        &["noise"],
    );
}

#[test]
fn values_that_suit_few_neighbours_are_not_too_sure_of_many() {
    let friedman = |x: &DMatrix<f64>| {
        let x = x.map(|own| 0.25 * own + 0.5);
        Vec::from_iter(x.row_iter().map(|x| {
            10.0 * (3.0 * x[0] * x[1]).sin()
                + 20.0 * (x[2] - 0.5).powi(2)
                + 10.0 * x[3]
                + 5.0 * x[4]
        }))
    };
    let (x, at) = (scatter(1500, 10, 0), scatter(300, 10, 1));
    let posterior =
        VecchiaGp::new(Gp::new(Rbf::ard([1.0; 10])), 30).fit(&x, &friedman(&x)).unwrap();
    let coverage = posterior.predict(&at).unwrap().coverage(&friedman(&at), 0.95).unwrap();
    assert!(coverage > 0.88, "{coverage} {posterior}");
}

#[test]
fn noisy_rows_do_not_crowd_out_precise_ones() {
    let (x, at) = (scatter(5000, 2, 0), scatter(200, 2, 1));
    let std_devs = Vec::from_iter((0..5000).map(|row| if row < 300 { 0.02 } else { 2.0 }));
    let y = [field(&x, 0.02, 0)[..300].to_vec(), field(&x, 2.0, 0)[300..].to_vec()].concat();
    let model = VecchiaGp::new(Gp::new(Matern::new(1.5)), 30);
    let [precise, all] = [300, 5000].map(|n| {
        let posterior = model
            .condition(&x.rows(0, n), &Targets::new(&y[..n]).with_noise_std_devs(&std_devs[..n]))
            .unwrap();
        posterior.predict(&at).unwrap().rmse(&field(&at, 0.0, 0)).unwrap()
    });
    assert!(all < 1.1 * precise, "{all} for {precise}");
}

#[test]
fn a_noise_that_varies_is_followed() {
    let (x, at) = (scatter(1000, 2, 0), scatter(500, 2, 1));
    let read = |x: &DMatrix<f64>, seed| {
        let (f, z) = (field(x, 0.0, 0), observe(0..x.nrows(), |_| 0.0, 0.1, seed));
        Vec::from_iter((0..x.nrows()).map(|row| f[row] + z[row].powi(3) * 50.0 * x[row].exp()))
    };
    let model =
        GeneralizedGp::new(Gp::new(Matern::new(1.0)), Family::varying_noise()).with_neighbors(20);
    let posterior =
        model.fit_with(&x, &read(&x, 0), FitOptions::local().with_max_evaluations(8)).unwrap();
    let coverage = posterior.predict_observed(&at).unwrap().coverage(&read(&at, 1), 0.95).unwrap();
    let spread = posterior.predict_observed(&[[-1.5, 0.0], [1.5, 0.0]]).unwrap().std_dev();
    assert!(
        (0.9..0.99).contains(&coverage) && spread[1] > 5.0 * spread[0],
        "{coverage} {spread} {posterior}"
    );
}

#[test]
fn it_stays_an_approximation_through_updates_and_validation() {
    let x = scatter(3000, 2, 0);
    let (y, gp) = (
        field(&x, 0.1, 0),
        Gp::new(Matern::new(1.0)).with_noise_variance(0.01).with_memory_limit(12 << 20),
    );
    assert_says(gp.condition(&x, &y), &["VecchiaGp"]);
    let model = VecchiaGp::new(gp, 10);
    let mut posterior = model.condition(&x.rows(0, 5), &y[..5]).unwrap();
    posterior.update(&x.rows(5, 1), &y[5..6]).unwrap();
    posterior.update(&x.rows(6, 2994), &y[6..]).unwrap();
    assert_eq!(
        posterior.log_marginal_likelihood(),
        model.condition(&x, &y).unwrap().log_marginal_likelihood()
    );
    let held_out = posterior.cross_validate(validation::blocks(&x, 4).unwrap()).unwrap();
    assert!(held_out.coverage(&y, 0.95).unwrap() > 0.93);
    posterior.remove([0]).unwrap();
    assert_eq!(posterior.neighbors(), Some(10));
    assert_says(posterior.sample_function(&mut rng(0)), &["`sample`"]);
    assert_says(posterior.sample_approximate_function(8, &mut rng(0)), &["`sample`"]);
    assert_says(VecchiaGp::new(model.gp().clone(), 0).fit(&x, &y), &["neighbours", "none"]);
}

#[test]
fn counts_and_labels_are_near_exact() {
    let (x, at, mut rng) = (scatter(500, 2, 0), scatter(100, 2, 1), rng(0));
    let (kernel, options) = (Matern::new(0.6).with_nu(1.5), FitOptions::local);
    let f = drawn(&Gp::new(kernel.clone()), &x);
    let counts =
        Vec::from_iter(f.iter().map(|f| rng.sample(Poisson::new((1.0 + f).exp()).unwrap())));
    let model = GeneralizedGp::new(Gp::new(kernel.clone()), Family::poisson());
    let [exact, ours] = [model.clone(), model.with_neighbors(30)]
        .map(|own| own.fit_with(&x, &counts, options()).unwrap());
    let [truth, found] = [&exact, &ours].map(|own| own.latent().predict(&at).unwrap());
    assert!(
        ours.fit_report().unwrap().converged() && found.rmse(truth.mean()).unwrap() < 0.05,
        "{ours}"
    );
    assert_relative_eq!(found.std_dev(), truth.std_dev(), max_relative = 0.1);

    let labels = Vec::from_iter(observe(&f, |f| 2.0 * f, 1.0, 0).iter().map(|&f| f > 0.0));
    for inference in [Inference::ExpectationPropagation, Inference::Laplace] {
        let model = Classifier::new(kernel.clone()).with_inference(inference);
        let [exact, ours] = [model.clone(), model.with_neighbors(30)]
            .map(|own| own.fit_with(&x, &labels, options()).unwrap());
        let [truth, found] = [&exact, &ours].map(|own| own.predict(&at).unwrap());
        assert!(ours.fit_report().unwrap().converged(), "{ours}");
        assert!((found.probabilities() - truth.probabilities()).amax() < 0.05, "{ours}\n{exact}");
    }
}

#[cfg(feature = "serde")]
#[test]
fn kept_files_still_open() {
    use crate::saving::assert_still_opens;
    use covary::sparse::SparseGp;

    fn probe(process: &impl Process) -> Vec<f64> {
        process
            .predict_at(&[0.3, -0.4, 0.5])
            .map_or(Vec::new(), |(mean, variance)| vec![mean, variance])
    }
    let x = scatter(14, 3, 0);
    let (y, trend) = (field(&x, 0.1, 0), Basis::polynomial(1).on([2]).with_names(["height"]));
    let gp = Gp::new(Spherical::ard([3.0, 1.0]).with_angle(20.0).on([0, 1]))
        .with_noise_variance(0.01)
        .with_mean(trend);
    let (model, options) = (VecchiaGp::new(gp.clone(), 3), FitOptions::local().plug_in());
    assert_still_opens(
        "2-vecchia",
        || model.clone(),
        |own| own.condition(&x, &y).map_or(Vec::new(), |own| probe(&own)),
    );
    assert_still_opens("2-vecchia-posterior", || model.fit_with(&x, &y, options).unwrap(), probe);
    assert_still_opens("2-sparse-trend", || SparseGp::new(gp, 4).condition(&x, &y).unwrap(), probe);
    let globe = Gp::new(Matern::new(0.1).on_sphere(1.0).on([0, 1]))
        .with_noise_variance(0.01)
        .with_mean(Mean::linear());
    assert_still_opens("2-trend-on-a-sphere", || globe.condition(&x, &y).unwrap(), probe);

    let counts = Vec::from_iter(y.iter().map(|y| y.exp().round()));
    let family = GeneralizedGp::new(Gp::new(Matern::new(1.0)), Family::poisson()).with_neighbors(3);
    assert_still_opens(
        "2-vecchia-counts",
        || family.condition(&x, &counts).unwrap(),
        |own| probe(own.latent()),
    );
    let (labels, classifier) = (
        Vec::from_iter(y.iter().map(|&y| y > 0.0)),
        Classifier::new(Matern::new(1.0)).with_neighbors(3),
    );
    assert_still_opens(
        "2-vecchia-labels",
        || classifier.condition(&x, &labels).unwrap(),
        |own| own.latents().iter().flat_map(probe).collect(),
    );
}

#[test]
fn terms_with_unlike_scales_each_have_neighbours() {
    let gp =
        Gp::new(Matern::new(0.4).with_nu(0.5).on([0, 1]) + Matern::new(0.04).with_nu(1.5).on([2]))
            .with_noise_variance(0.3);
    let all = scatter(2000, 3, 0);
    let y = drawn(&gp, &all);
    let ((x, queries), (y, fresh)) = ((all.rows(0, 1500), all.rows(1500, 500)), y.split_at(1500));
    let [exact, near] = [gp.condition(&x, y), VecchiaGp::new(gp, 30).condition(&x, y)]
        .map(|posterior| posterior.unwrap().predict(&queries).unwrap().rmse(fresh).unwrap());
    assert!(near < 1.07 * exact, "{near} against {exact}");
}

#[test]
fn it_has_its_priors_parameters() {
    let mut model = VecchiaGp::new(Gp::new(Rbf::new(1.0)), 5);
    model.set_param("rbf.length_scale", 3.0).unwrap();
    assert_eq!(
        (model.param("rbf.length_scale"), model.gp().param("rbf.length_scale")),
        (Ok(3.0), Ok(3.0))
    );
    assert_says(model.set_param("rbf.length_scale", -1.0), &["rbf.length_scale"]);
    assert_eq!(model.params().len(), 4);
}
