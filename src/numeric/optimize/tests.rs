use super::*;
use approx::assert_abs_diff_eq;
use nalgebra::{dmatrix, dvector};

/// Minus Rosenbrock's function, with its Gauss–Newton curvature if asked.
fn rosenbrock(point: &DVector<f64>, with_curvature: bool) -> Evaluation {
    let residuals = dvector![100.0 * (point[1] - point[0] * point[0]), 10.0 * (1.0 - point[0])];
    let jacobian = dmatrix![-200.0 * point[0], 100.0; -10.0, 0.0];
    let curvature =
        if with_curvature { jacobian.tr_mul(&jacobian) } else { DMatrix::identity(2, 2) };
    let slopes =
        GradientAndCurvature { gradient: -jacobian.tr_mul(&residuals), curvature, resolution: 0.0 };
    Evaluation {
        warm: Vec::new(),
        value: -0.5 * residuals.norm_squared(),
        shift: DVector::zeros(2),
        slopes: Some(slopes),
    }
}

fn climb(upper: f64, objective: impl Fn(&DVector<f64>) -> Option<Evaluation>) -> Search {
    let start = dvector![-1.2, 1.0];
    let bounds = Bounds { lower: dvector![-5.0, -5.0], upper: dvector![upper, 5.0] };
    let mut search = Search::new(start.clone(), objective(&start).unwrap(), bounds).unwrap();
    for _ in 0..300 {
        if search.state() == State::Climbing {
            let before = search.value();
            search.advance(objective(&search.trial()));
            assert!(search.value() >= before);
        }
    }
    search
}

#[test]
fn finds_the_optimum_inside_the_bounds_or_on_one() {
    for with_curvature in [true, false] {
        for (upper, optimum) in [(5.0, dvector![1.0, 1.0]), (0.5, dvector![0.5, 0.25])] {
            let search = climb(upper, |point| Some(rosenbrock(point, with_curvature)));
            assert_eq!(search.state(), State::Converged);
            assert_abs_diff_eq!(*search.point(), optimum, epsilon = 1e-3);
        }
    }
}

#[test]
fn backs_off_from_points_with_no_value() {
    let search = climb(5.0, |point| (point[1] > -0.1).then(|| rosenbrock(point, true)));
    assert_abs_diff_eq!(*search.point(), dvector![1.0, 1.0], epsilon = 1e-3);
}

#[test]
fn stalls_at_a_wall_and_keeps_its_best_point() {
    let search = climb(5.0, |point| (point[0] < 0.0).then(|| rosenbrock(point, true)));
    assert_eq!(search.state(), State::Stalled);
    assert_abs_diff_eq!(search.point()[0], 0.0, epsilon = 1e-3);
}

#[test]
fn limited_memory_finds_the_same_optima_around_a_hole() {
    let objective = |point: &DVector<f64>| {
        let Evaluation { value, slopes, .. } = rosenbrock(point, false);
        slopes.filter(|_| point[1] > -0.1).map(|slopes| (value, slopes.gradient))
    };
    for (upper, optimum) in [(5.0, dvector![1.0, 1.0]), (0.5, dvector![0.5, 0.25])] {
        let (start, lower) = (dvector![-1.2, 1.0], dvector![-5.0, -5.0]);
        let bounds = Bounds { lower, upper: dvector![upper, 5.0] };
        let mut search = LimitedMemory::new(
            start.clone(),
            objective(&start).unwrap(),
            bounds,
            Tolerance { steps: 10, gain: 1e-4 },
            Secants::new(),
        );
        for _ in 0..300 {
            if search.state() == State::Climbing {
                search.advance(objective(&search.trial()));
            }
        }
        assert_eq!(search.state(), State::Converged);
        assert_abs_diff_eq!(*search.point(), optimum, epsilon = 1e-3);
    }
}
