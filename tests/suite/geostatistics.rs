//! Turned axes, the spherical kernel, variograms, and trends on chosen columns.

use crate::common::*;
use approx::assert_relative_eq;
use covary::prelude::*;
use covary::sparse::SparseGp;
use covary::variogram::{Lags, Variogram};
use nalgebra::{DMatrix, dmatrix};

#[test]
fn an_angle_is_a_turn_of_the_points() {
    let (x, (sin, cos)) = (scatter(12, 3, 0), 25f64.to_radians().sin_cos());
    let (turn, lengths) = (dmatrix![cos, -sin, 0.0; sin, cos, 0.0; 0.0, 0.0, 1.0], [3.0, 1.2, 2.0]);
    let (y, at) = (observe(0..12, |_| 0.0, 1.0, 0), scatter(4, 3, 1));
    macro_rules! pairs {
        ($($kernel:ident),*) => { [$(($kernel::ard(lengths).with_angle(25.0).boxed(), $kernel::ard(lengths).boxed())),*] };
    }
    for (index, (turned, plain)) in
        pairs![Spherical, Rbf, Matern, RationalQuadratic, Wendland].into_iter().enumerate()
    {
        check_kernel(turned.clone(), &x).unwrap();
        let far = x.add_scalar(2f64.powi(20));
        let near = far.add_scalar(-2f64.powi(20)) * &turn;
        assert_relative_eq!(
            turned.matrix(&far, &far).unwrap(),
            plain.matrix(&near, &near).unwrap(),
            epsilon = 1e-13
        );
        let (turned, plain) = (
            Gp::new(turned).condition(&x, &y).unwrap(),
            Gp::new(plain).condition(&(&x * &turn), &y).unwrap(),
        );
        let slopes = plain.mean_gradient(&(&at * &turn)).unwrap() * turn.transpose();
        assert_relative_eq!(turned.mean_gradient(&at).unwrap(), slopes, epsilon = 1e-8);
        if index > 0 {
            assert_relative_eq!(
                turned.derivative(1).unwrap().predict_mean(&at).unwrap(),
                slopes.column(1).into_owned(),
                epsilon = 1e-8
            );
        }
    }
    assert_says(Rbf::new(1.0).with_angle(5.0).matrix(&x, &x), &["angle", "`ard`"]);
    assert_says(Spherical::new(1.0).matrix(&[[0.0; 4]], &[[0.0; 4]]), &["3 columns"]);
}

#[test]
fn a_fit_finds_the_angle_from_any_start() {
    let x = scatter(150, 2, 0);
    for angle in [45.0, -80.0, 10.0] {
        let f =
            Gp::new(Matern::ard([3.0, 0.5]).with_angle(angle)).sample(&x, 1, &mut rng(0)).unwrap();
        let posterior = Gp::new(Matern::ard([1.0; 2]).with_angle(0.0))
            .fit(&x, &observe(&f, |f| *f, 0.1, 0))
            .unwrap();
        let [first, second, found] = ["length_scale[0]", "length_scale[1]", "angle"]
            .map(|name| posterior.gp().param(&format!("matern.{name}")).unwrap());
        let error = found + if first < second { 90.0 } else { 0.0 } - angle;
        assert!(error.to_radians().sin().abs() < 0.08, "{posterior}");
    }
}

#[test]
fn a_variogram_is_the_average_over_pairs_and_follows_its_model() {
    let x = scatter(600, 2, 0);
    let gp = Gp::new(Spherical::ard([0.8, 0.2]).with_angle(45.0)).with_noise_variance(0.09);
    let y = observe(&gp.sample(&x, 1, &mut rng(0)).unwrap(), |f| *f, 0.3, 0);
    let [along, across] = [45.0, 135.0].map(|angle| {
        let variogram = Variogram::new(
            &x,
            &y,
            &Lags::new(4).with_max_distance(0.8).with_direction(angle, 20.0),
        )
        .unwrap();
        assert_relative_eq!(
            variogram.expected(&gp).unwrap(),
            variogram.semivariances(),
            max_relative = 0.25
        );
        variogram
    });
    assert!(along.semivariances()[0] < 0.7 * across.semivariances()[0]);
    let is_kept = |&(a, b): &(usize, usize)| {
        let gap = x.row(a) - x.row(b);
        (0.2..0.4).contains(&gap.norm())
            && ((gap[1] / gap[0]).atan().to_degrees() - 45.0).abs() < 20.0
    };
    let pairs = (0..600).flat_map(|a| (0..a).map(move |b| (a, b))).filter(is_kept);
    let halves = Vec::from_iter(pairs.map(|(a, b)| 0.5 * (y[a] - y[b]).powi(2)));
    assert_eq!(along.pairs()[1], halves.len() as u64);
    assert_relative_eq!(
        along.semivariances()[1],
        halves.iter().sum::<f64>() / halves.len() as f64,
        epsilon = 1e-12
    );

    let date_line = Variogram::new(
        &[[0.0, 179.5], [0.0, -179.5]],
        &[1, 3],
        &Lags::new(3).on_sphere(6371.0).with_max_distance(500.0),
    );
    assert_relative_eq!(date_line.unwrap().distances()[0], 111.19, epsilon = 0.01);
    assert_says(Variogram::new(&x, &y, &Lags::new(0)), &["bins"]);
    assert_says(Variogram::new(&x, &y, &Lags::new(5).on([2])), &["column 2"]);
    assert_says(Variogram::new(&x, &y, &Lags::new(5).with_max_distance(1e-9)), &["no pair"]);
}

#[test]
fn a_trend_on_the_sphere_has_no_seam() {
    let x = scatter(40, 3, 0).map_with_location(|_, j, x| x * [1.0, 44.0, 90.0][j]);
    let truth = |x: &[f64]| 2.0 * x[0] + x[1].to_radians().cos() * x[2].to_radians().sin();
    let y = Vec::from_iter(x.row_iter().map(|x| truth(&[x[0], x[1], x[2]])));
    for (degree, count) in [(1, 5), (2, 14)] {
        let gp = Gp::new(Matern::new(0.3).on_sphere(1.0).on([1, 2]))
            .with_mean(Basis::polynomial(degree));
        let posterior = gp.condition(&x, &y).unwrap();
        for at in [[0.5, 10.0, 180.0], [0.5, 10.0, -180.0], [0.5, 90.0, 77.0]] {
            assert_relative_eq!(posterior.mean_at(&at).unwrap(), truth(&at), epsilon = 1e-9);
        }
        assert_relative_eq!(
            posterior.mean_gradient(&[[0.0, 0.0, 0.0]]).unwrap(),
            dmatrix![2.0, 0.0, 1f64.to_radians()],
            epsilon = 1e-9
        );
        let coefficients = posterior.mean_coefficients().unwrap().mean().clone();
        assert_relative_eq!(
            coefficients.as_slice()[..5],
            [0.0, 2.0, 0.0, 1.0, 0.0][..],
            epsilon = 1e-8
        );
        assert!(coefficients.len() == count && posterior.to_string().contains("cos lat·sin lon"));
    }
}

#[test]
fn over_a_region_it_is_a_plane() {
    let east = |x: f64| if x > 0.0 { x - 180.0 } else { x + 180.0 };
    let x = scatter(30, 2, 0) * 0.2;
    let y = observe(x.row_iter(), |x| x[0] + 2.0 * x[1], 0.01, 0);
    let gp =
        Gp::new(Matern::new(1e-4).with_variance(1e-4).on_sphere(1.0)).with_mean(Mean::linear());
    let posterior =
        gp.condition(&x.map_with_location(|_, j, x| if j == 1 { east(x) } else { x }), &y).unwrap();
    assert_relative_eq!(
        posterior.mean_coefficients().unwrap().mean().as_slice()[1..],
        [1.0, 2.0][..],
        epsilon = 0.03
    );
    assert_relative_eq!(posterior.mean_at(&[2.0, east(2.0)]).unwrap(), 6.0, epsilon = 0.1);
}

#[test]
fn a_sparse_trend_is_the_exact_one_and_merges() {
    let (x, at) = (scatter(30, 3, 0), scatter(4, 3, 1) * 2.0);
    let y = observe(x.row_iter(), |x| 20.0 + x[0].sin() - 3.0 * x[2], 0.1, 0);
    let trend = Basis::polynomial(2).on([2]).with_names(["height\n"]);
    let gp =
        Gp::new(Matern::new(1.0).on([0, 1])).with_noise_variance(0.01).with_mean(trend.clone());
    let (exact, model) = (gp.condition(&x, &y).unwrap(), SparseGp::at(gp.clone(), &x));
    let mut summary = model.summarize(&x.rows(0, 1), &y[..1]).unwrap();
    assert_says(summary.posterior(), &["basis function 1"]);
    summary.merge(&model.summarize(&x.rows(1, 29), &y[1..]).unwrap()).unwrap();
    let ours = summary.posterior().unwrap();
    assert_relative_eq!(
        [ours.lower_bound(), ours.upper_bound()][..],
        [exact.log_marginal_likelihood(); 2][..],
        epsilon = 1e-5
    );
    let pairs = [
        [ours.predict_joint(&at), exact.predict_joint(&at)],
        [ours.mean_coefficients(), exact.mean_coefficients()],
    ];
    for [a, b] in pairs.map(|pair| pair.map(Result::unwrap)) {
        assert_relative_eq!(a.mean(), b.mean(), epsilon = 1e-7);
        assert_relative_eq!(a.covariance(), b.covariance(), epsilon = 1e-7);
    }
    assert!(ours.to_string().contains("height\\n × height\\n"), "{ours}");
    let other = SparseGp::at(gp.clone().with_mean(Basis::polynomial(2).on([1])), &x);
    assert_says(summary.merge(&other.summarize(&x, &y).unwrap()), &["means"]);

    let few: DMatrix<f64> = x.rows(0, 8).into();
    let bound = |gp: &Gp| SparseGp::at(gp.clone(), &few).lower_bound_and_gradient(&x, &y).unwrap();
    for (param, slope) in gp.params().iter().zip(&bound(&gp).1) {
        let mut moved = gp.clone();
        moved.set_param(param.name(), param.value() * (1.0 + 1e-6)).unwrap();
        assert_relative_eq!(
            (bound(&moved).0 - bound(&gp).0) / 1e-6,
            slope * param.value(),
            max_relative = 1e-3
        );
    }
    let fitted =
        SparseGp::new(Gp::new(Matern::new(1.0).on([0])).with_mean(trend), 10).fit(&x, &y).unwrap();
    assert_relative_eq!(fitted.mean_coefficients().unwrap().mean()[1], -3.0, epsilon = 0.1);
    assert_says(gp.with_mean(Basis::polynomial(1).on([3])).condition(&x, &y), &["column 3 of 3"]);
}
