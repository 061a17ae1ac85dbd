//! Users' own kernels, and the check that is offered to their authors.

use crate::common::*;
use approx::assert_relative_eq;
use covary::data::Points;
use covary::prelude::*;

fn my_periodic(period: f64) -> Formula {
    let params = vec![
        NamedParam::new("variance", 1.5, Kind::variance()),
        NamedParam::new("period", period, Kind::period()),
        NamedParam::new("length_scale", 1.0, Kind::number()),
    ];
    Formula {
        params,
        value: |t, a, b| {
            t[0] * (-2.0 * ((std::f64::consts::PI * (a[0] - b[0]) / t[1]).sin() / t[2]).powi(2))
                .exp()
        },
    }
}

fn gradient(kernel: impl Kernel, x: &[f64]) -> nalgebra::DVector<f64> {
    let posterior = Gp::new(kernel)
        .with_noise_variance(0.1)
        .condition(x, &observe(x, |_| 0.0, 1.0, 0))
        .unwrap();
    posterior.log_marginal_likelihood_gradient().unwrap()
}

#[test]
fn a_value_alone_gives_what_the_built_in_kernel_does() {
    let x = grid(0.0, 30.0, 110);
    // The shortest period has thousands of cycles, where a step of fixed relative size fails.
    for period in [7.3, 0.0113] {
        let built_in = Periodic::new(period).with_variance(1.5);
        assert_relative_eq!(
            my_periodic(period).matrix(&x, &x).unwrap(),
            built_in.matrix(&x, &x).unwrap(),
            epsilon = 1e-10
        );
        let ours = gradient(Rbf::new(1.0) + built_in * Matern::new(9.0), &x);
        let theirs = gradient(Rbf::new(1.0) + my_periodic(period).boxed() * Matern::new(9.0), &x);
        assert_relative_eq!(theirs, ours, max_relative = 1e-6);
    }
    assert_eq!(names(&Gp::new(my_periodic(1.0)))[1], "formula.period");
}

#[test]
fn finite_differences_find_the_scale_of_a_parameter_at_any_place() {
    // v·g(a)·g(b) with a bump g of width w at c, so ∂k/∂c = k·(a + b − 2c)/w².
    for (centre, width) in [(0.0, 1.0), (1e-12, 1.0), (0.0, 1e-9), (0.0, 1e9), (1.7e9, 100.0)] {
        let params = vec![
            NamedParam::new("centre", centre, Kind::location()),
            NamedParam::new("width", width, Kind::length_scale()),
        ];
        let bump = Formula {
            params,
            value: |t, a, b| {
                (-((a[0] - t[0]).powi(2) + (b[0] - t[0]).powi(2)) / (2.0 * t[1] * t[1])).exp()
            },
        };
        let (theta, a, b) = ([centre, width], [centre + width], [centre + 0.5 * width]);
        let expected = bump.value(&theta, &a, &b) * 1.5 / width;
        assert_relative_eq!(
            bump.boxed().derivative(&theta, 0, &a, &b).unwrap(),
            expected,
            epsilon = 0.0,
            max_relative = 1e-8
        );
    }
    // At the edge of its domain a parameter is differenced on one side.
    let params = vec![NamedParam::new("variance", 0.0, Kind::variance())];
    let rooted = Formula { params, value: |t, _, _| 3.0 * t[0].sqrt().powi(2) };
    assert_relative_eq!(
        rooted.boxed().derivative(&[0.0], 0, &[0.0], &[0.0]).unwrap(),
        3.0,
        max_relative = 1e-9
    );
}

/// exp(−|Δ|/l), with a choice of faults.
struct Laplace {
    length_power: i32,
    block_scale: f64,
}

impl Kernel for Laplace {
    fn params(&self) -> Vec<NamedParam> {
        vec![NamedParam::new("length", 1.0, Kind::length_scale())]
    }

    fn value(&self, theta: &[f64], a: &[f64], b: &[f64]) -> f64 {
        (-(a[0] - b[0]).abs() / theta[0]).exp()
    }

    fn derivative(&self, theta: &[f64], _: usize, a: &[f64], b: &[f64]) -> Option<f64> {
        Some(self.value(theta, a, b) * (a[0] - b[0]).abs() / theta[0].powi(self.length_power))
    }

    fn block(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let pairs = b.column(0).iter().flat_map(|b| a.column(0).iter().map(move |a| (*a, *b)));
        block
            .iter_mut()
            .zip(pairs)
            .for_each(|(entry, (a, b))| *entry = self.block_scale * self.value(theta, &[a], &[b]));
    }

    fn validate(&self, columns: usize) -> Result<(), String> {
        (columns == 1).then_some(()).ok_or_else(|| "it takes one column".into())
    }
}

#[test]
fn overrides_are_used_and_checked() {
    let x = grid(0.0, 4.0, 15);
    let laplace = |length_power, block_scale| Laplace { length_power, block_scale };
    check_kernel(laplace(2, 1.0), &x).unwrap();
    assert_relative_eq!(
        gradient(laplace(2, 1.0), &x)[0],
        gradient(Matern::new(1.0).with_nu(0.5), &x)[1],
        max_relative = 1e-13
    );
    // This derivative is right at the written length of 1, and nowhere else.
    assert_says(check_kernel(laplace(3, 1.0), &x), &["derivative", "laplace.length"]);
    assert_says(check_kernel(Rbf::new(1.0) * laplace(2, 1.001), &x), &["`block`", "`value`"]);
    assert_says(Gp::new(laplace(2, 1.0)).predict(&[[0.0, 0.0]]), &["laplace", "one column"]);
    assert_says(check_kernel(laplace(2, 1.0), &[0.0]), &["2 to 256"]);
}

#[test]
fn faulty_kernels_fail_the_check_and_give_errors_in_use() {
    let x = grid(0.0, 4.0, 15);
    let formula = |value| Formula { params: Vec::new(), value };
    let lopsided = formula(|_, a, b| (-(a[0] - b[0] - 0.1).powi(2)).exp());
    assert_says(check_kernel(lopsided, &x), &["not symmetric"]);

    let window = formula(|_, a, b| f64::from((a[0] - b[0]).abs() < 1.0));
    assert_says(check_kernel(window.clone(), &x), &["not positive semi-definite"]);
    assert_says(
        Gp::new(window.clone()).condition(&x, &x),
        &["not positive definite", "check_kernel"],
    );
    assert_says(Gp::new(window).sample(&x, 1, &mut rng(0)), &["not positive definite"]);

    let sinc = formula(|_, a, b| (a[0] - b[0]).sin() / (a[0] - b[0]));
    assert_says(check_kernel(sinc.clone(), &x), &["NaN", "rows 0 and 0"]);
    assert_says(Gp::new(sinc.clone()).condition(&x, &x), &["not finite", "row 0"]);
    assert_says(Gp::new(sinc.clone()).fit(&x, &x), &["not finite"]);
    assert_says(Gp::new(sinc).predict(&x), &["not finite"]);
}
