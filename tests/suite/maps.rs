//! Kernels on latitude and longitude.

use crate::common::*;
use approx::assert_relative_eq;
use covary::prelude::*;
use rand::RngExt;

const EARTH: f64 = 6371.0;

fn places(count: usize, latitudes: [f64; 2], longitudes: [f64; 2]) -> Vec<[f64; 2]> {
    let mut rng = rng(1);
    (0..count)
        .map(|_| [latitudes, longitudes].map(|[from, to]| rng.random_range(from..to)))
        .collect()
}

#[test]
fn distances_are_chords_by_the_haversine_formula() {
    let x = places(30, [-90.0, 90.0], [-180.0, 360.0]);
    let found = Matern::new(3000.0).with_nu(0.5).on_sphere(EARTH).matrix(&x, &x).unwrap();
    for (index, entry) in found.iter().enumerate() {
        let [a, b] = [x[index % 30], x[index / 30]].map(|place| place.map(f64::to_radians));
        let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
        let share = haversine(a[0] - b[0]) + a[0].cos() * b[0].cos() * haversine(a[1] - b[1]);
        assert_relative_eq!(*entry, (-2.0 * EARTH * share.sqrt() / 3000.0).exp(), epsilon = 1e-13);
    }
}

#[test]
fn every_kernel_stays_valid_with_no_seam() {
    let x = places(40, [-90.0, 90.0], [-180.0, 180.0]);
    for kernel in all_kernels(3) {
        let kernel = kernel.on_sphere(2.0);
        check_kernel(kernel.clone(), &x).unwrap();
        let [west, east] = [[[10.0, -180.0], [90.0, 5.0]], [[10.0, 180.0], [90.0, -77.0]]]
            .map(|same| kernel.matrix(&same, &x).unwrap());
        assert_relative_eq!(west, east, epsilon = 1e-12);
    }
}

#[test]
fn a_fit_across_the_date_line_equals_one_away_from_it() {
    let x = places(100, [-30.0, -10.0], [-15.0, 15.0]);
    let y = observe(&x, |place| (place[0] / 4.0).sin() + (place[1] / 5.0).cos(), 0.05, 1);
    let across: Vec<_> = x.iter().map(|&[lat, lon]| [lat, lon - 180f64.copysign(lon)]).collect();
    let fit =
        |x: &[[f64; 2]], radius| Gp::new(Matern::new(1.0).on_sphere(radius)).fit(x, &y).unwrap();
    let (kilometres, metres) = (fit(&x, EARTH), fit(&across, 1e3 * EARTH));
    assert_eq!(metres.fit_report().unwrap().warnings(), [], "{metres}");
    assert!(metres.leave_one_out().unwrap().rmse(&y).unwrap() < 0.1);
    let lengths = [&kilometres, &metres].map(|fit| fit.gp().param("matern.length_scale").unwrap());
    assert_relative_eq!(1e3 * lengths[0], lengths[1], max_relative = 1e-2);
}

#[test]
fn swapped_columns_and_bad_radii_are_refused() {
    let gp = Gp::new(Rbf::new(100.0).on_sphere(EARTH));
    let swapped = [[10.0, 20.0], [151.2, -33.9]];
    assert_says(gp.condition(&swapped, &[0.0, 1.0]), &["row 1", "latitude"]);
    assert_says(gp.predict(&swapped), &["row 1", "latitude"]);
    assert_says(gp.kernel().matrix(&swapped, &swapped), &["row 1", "latitude"]);
    assert_says(gp.predict(&[[1.0, 2.0, 3.0]]), &["latitude"]);
    for radius in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_says(Gp::new(Rbf::new(1.0).on_sphere(radius)).predict(&[[0.0, 0.0]]), &["radius"]);
    }
}
