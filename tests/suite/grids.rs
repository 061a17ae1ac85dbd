//! The solver for grids against the dense one, which a term of no variance brings back.

use crate::common::*;
use approx::assert_relative_eq;
use covary::prelude::*;
use nalgebra::DMatrix;
use rand::seq::SliceRandom;

/// Every row of each of the `axes` with every row of the others, shuffled.
fn complete(axes: &[DMatrix<f64>]) -> DMatrix<f64> {
    let mut rows = axes.iter().fold(vec![Vec::new()], |rows, axis| {
        let longer = |row: &Vec<f64>| {
            Vec::from_iter(axis.row_iter().map(|own| row.iter().chain(&own).copied().collect()))
        };
        rows.iter().flat_map(longer).collect()
    });
    rows.shuffle(&mut rng(0));
    DMatrix::from_fn(rows.len(), rows[0].len(), |i, j| rows[i][j])
}

fn field(x: &DMatrix<f64>) -> Vec<f64> {
    observe(x.row_iter(), |x| (2.0 * x[0]).sin() * (3.0 * x[1]).cos() + 0.3 * x[0], 0.1, 0)
}

/// Too little for the matrix of 1,200 rows.
const LIMIT: u64 = 5 << 20;

#[test]
fn it_agrees_with_the_dense_solver() {
    let cases = [
        (
            Matern::new(1.0).with_nu(0.5).on([0]) * Periodic::new(1.7).with_variance(2.0).on([1]),
            vec![scatter(40, 1, 0), scatter(30, 1, 1)],
        ),
        (
            Rbf::ard([1.0, 0.7, 2.0]).with_variance(3.0).boxed(),
            vec![scatter(10, 1, 0), scatter(15, 1, 1), scatter(8, 1, 2)],
        ),
        (Rbf::new(1.0).boxed(), vec![scatter(40, 2, 0), scatter(1, 1, 2), scatter(30, 1, 1)]),
        (
            Matern::new(1.0).on([0, 1]) * (Linear::new() + Rbf::new(1.0)).on([2]),
            vec![scatter(24, 2, 0), scatter(50, 1, 1)],
        ),
    ];
    for ((kernel, axes), mean) in cases
        .into_iter()
        .zip([Mean::from(0.4), Basis::polynomial(1).on([0, 1]).into()].into_iter().cycle())
    {
        let x = complete(&axes);
        let (y, at, slots) = (field(&x), scatter(7, x.ncols(), 5), kernel.params().len());
        let gp = |kernel| Gp::new(kernel).with_mean(mean.clone()).with_noise_variance(0.02);
        let ours = gp(kernel.clone()).with_memory_limit(LIMIT).condition(&x, &y).unwrap();
        let dense = gp(kernel + Constant::new(Param::fixed(0.0))).condition(&x, &y).unwrap();
        let facts = |posterior: &Posterior, extra: usize| {
            let (joint, held_out) =
                (posterior.predict_joint(&at).unwrap(), posterior.leave_one_out().unwrap());
            let slope = posterior.derivative(1).unwrap().predict(&at).unwrap();
            [
                &[
                    posterior.log_marginal_likelihood(),
                    posterior.predict_at(&vec![0.1; x.ncols()]).unwrap().1,
                ][..],
                posterior
                    .log_marginal_likelihood_gradient()
                    .unwrap()
                    .remove_rows(slots, extra)
                    .as_slice(),
                joint.mean().as_slice(),
                joint.covariance().as_slice(),
                slope.mean().as_slice(),
                slope.variance().as_slice(),
                posterior.variance_gradient(&at).unwrap().as_slice(),
                held_out.mean().as_slice(),
                held_out.variance().as_slice(),
            ]
            .concat()
        };
        assert_relative_eq!(
            facts(&ours, 0)[..],
            facts(&dense, 1)[..],
            epsilon = 1e-8,
            max_relative = 1e-8
        );

        let (cells, draws) =
            (ours.predict(&x.rows(0, 600)).unwrap(), ours.sample(&x, 200, &mut rng(0)).unwrap());
        let ratios = draws.rows(0, 600).column_variance().component_div(cells.variance());
        assert!((ratios.mean() - 1.0).abs() < 0.08 && ratios.max() < 1.6);
    }
}

#[test]
fn a_fit_is_the_dense_one_and_a_large_one_goes_by_smaller_grids() {
    let kernel = Matern::new(1.0).on([0]) * Matern::new(1.0).on([1]);
    let x = complete(&[scatter(30, 1, 0), scatter(30, 1, 1)]);
    let ours = Gp::new(kernel.clone()).fit_with(&x, &field(&x), FitOptions::local()).unwrap();
    let dense = Gp::new(kernel.clone() + Constant::new(Param::fixed(0.0)))
        .fit_with(&x, &field(&x), FitOptions::local())
        .unwrap();
    assert_relative_eq!(
        ours.log_marginal_likelihood(),
        dense.log_marginal_likelihood(),
        epsilon = 1e-3
    );
    let [a, b] = [ours, dense].map(|own| {
        own.fit_report().unwrap().standard_error("matern_2.length_scale").unwrap().unwrap()
    });
    assert_relative_eq!(a, b, max_relative = 0.01);

    let x = complete(&[scatter(300, 1, 0), scatter(200, 1, 1)]);
    let posterior = Gp::new(kernel).with_memory_limit(200 << 20).fit(&x, &field(&x)).unwrap();
    assert!(posterior.fit_report().unwrap().converged(), "{posterior}");
    assert_relative_eq!(posterior.gp().param("noise_variance").unwrap(), 0.01, max_relative = 0.03);
}

#[test]
fn what_is_not_quite_a_grid_is_not_taken_for_one() {
    let x = complete(&[scatter(40, 1, 0), scatter(30, 1, 1)]);
    let (y, gp) = (field(&x), |kernel: BoxedKernel| {
        Gp::new(kernel).with_noise_variance(0.01).with_memory_limit(LIMIT)
    });
    let refuses = |result| assert_says::<Posterior>(result, &["complete grid"]);
    for kernel in [
        Matern::new(1.0).boxed(),
        Rbf::ard([1.0, 2.0]).with_angle(10.0).boxed(),
        Rbf::new(1.0).on([0]) + Rbf::new(1.0).on([1]),
    ] {
        refuses(gp(kernel).condition(&x, &y));
    }
    let (gp, mut doubled) = (gp(Rbf::new(1.0).boxed()), x.clone());
    doubled.set_row(0, &x.row(1));
    refuses(gp.condition(&doubled, &y));
    refuses(gp.condition(&x.rows(1, 1199), &y[1..]));
    refuses(gp.condition(&x, &Targets::new(&y).with_noise_variances(&grid(0.0, 1.0, 1200))));

    let smooth = Vec::from_iter(x.row_iter().map(|x| x.sum().sin()));
    let posterior = gp.with_noise_variance(0.0).condition(&x, &smooth).unwrap();
    assert_relative_eq!(posterior.mean_at(&[0.3, 0.4]).unwrap(), 0.7f64.sin(), epsilon = 1e-5);
}
