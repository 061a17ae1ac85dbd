//! A fit says when its model does not suit the data, and otherwise keeps quiet.

use crate::common::*;
use crate::misfit_data::{MISFITS, unequal_columns, warnings, well_specified};
use crate::scant;
use covary::classification::Classifier;
use covary::fit::Warning;
use covary::linear::LinearModel;
use covary::multi_output::MultiGp;
use covary::prelude::*;
use covary::sparse::SparseGp;
use nalgebra::DMatrix;

#[test]
fn each_misfit_is_named() {
    for misfit in MISFITS {
        let named = (0..4).filter(|&seed| misfit.warnings(seed).iter().any(misfit.is_named));
        assert!(named.count() >= 3, "{}", misfit.name);
    }
}

#[test]
fn a_model_that_suits_seldom_warns() {
    assert!((0..20).filter(|&seed| !well_specified(seed).is_empty()).count() <= 1);
}

#[test]
fn a_level_shift_is_not_called_outliers() {
    let shift = MISFITS.iter().find(|misfit| misfit.name.contains("shift")).unwrap();
    let [warning] = &shift.warnings(0)[..] else { panic!() };
    assert!(warning.to_string().contains("keep the rows"));
}

#[test]
fn a_plateau_or_a_steep_trend_does_not_hide_a_shift() {
    let (gp, x) = (Gp::new(Rbf::new(1.0)), DMatrix::from_vec(200, 1, grid(0.0, 10.0, 200)));
    let plateau = |x: f64| x.sin() + f64::from((3.0..7.0).contains(&x));
    let steep = |x: f64| 30.0 * x + x.sin() + f64::from(x > 6.0);
    for f in [&plateau as &dyn Fn(f64) -> f64, &steep] {
        let all = Vec::from_iter(
            (0..6).flat_map(|seed| warnings(&gp, &x, &observe(&x, |x| f(*x), 0.1, seed))),
        );
        let shifts = all.iter().filter(|warning| matches!(warning, Warning::LevelShift { .. }));
        assert!(shifts.count() >= 4, "{all:?}");
        assert!(!all.iter().any(|warning| matches!(warning, Warning::RunOfOutliers { .. })));
    }
}

#[test]
fn rounded_measurements_are_not_counts() {
    let x = grid(0.0, 10.0, 200);
    for seed in 0..4 {
        let y = observe(&x, |x| 36.0 + 18.0 * x.sin(), 6.0, seed);
        let y = Vec::from_iter(y.into_iter().map(|y| y.round().max(0.0)));
        let posterior = Gp::new(Rbf::new(1.0)).fit(&x, &y).unwrap();
        assert!(!posterior.fit_report().unwrap().warnings().contains(&Warning::Counts));
    }
}

#[test]
fn other_models_name_misfits_too() {
    let x = grid(0.0, 10.0, 300);
    let noise = observe(&x, |_| 0.0, 1.0, 0);
    let y = Vec::from_iter(x.iter().zip(noise).map(|(x, noise)| x + (0.1 + 0.1 * x) * noise));
    let table = DMatrix::from_columns(&[
        y.clone().into(),
        nalgebra::DVector::from(observe(&x, |x| *x, 0.5, 1)),
    ]);
    let reports = [
        LinearModel::new(Basis::polynomial(1)).fit(&x, &y).unwrap().fit_report().cloned(),
        SparseGp::new(Gp::new(Rbf::new(1.0)), 20).fit(&x, &y).unwrap().fit_report().cloned(),
        MultiGp::shared(Matern::new(1.0), 2).fit(&x, &table).unwrap().fit_report().cloned(),
    ];
    for report in reports {
        assert!(
            report
                .unwrap()
                .warnings()
                .iter()
                .any(|warning| matches!(warning, Warning::VaryingNoise { .. }))
        );
    }
}

#[test]
fn one_length_scale_across_unequal_columns_is_named() {
    let is_named = |warnings: &[Warning]| {
        warnings.iter().any(|warning| warning.to_string().contains("very unequal"))
    };
    assert!(is_named(&unequal_columns(0)));
    let x = scatter(70, 2, 0).map_with_location(|_, j, x| x * [1e3, 1.0][j]);
    let labels = Vec::from_iter(x.row_iter().map(|x| x[0] > 1e3 * x[1]));
    for (kernel, expected) in [(Rbf::new(1.0), true), (Rbf::ard([1.0; 2]), false)] {
        assert_eq!(
            is_named(
                Classifier::new(kernel).fit(&x, &labels).unwrap().fit_report().unwrap().warnings()
            ),
            expected
        );
    }
}

#[test]
fn pure_noise_in_a_wide_table_is_all_noise() {
    for seed in 0..3 {
        let (x, y) = (scatter(30, 50, seed), observe(0..30, |_| 0.0, 1.0, seed));
        let posterior = Gp::new(Matern::ard([1.0; 50])).fit(&x, &y).unwrap();
        assert!(posterior.fit_report().unwrap().warnings().contains(&Warning::AllNoise));
        assert!(!posterior.to_string().contains("irrelevant"));
    }
}

#[test]
fn no_input_of_ishigami_is_called_irrelevant() {
    for (runs, seed) in
        [9, 15, 30].into_iter().flat_map(|runs| (0..6).map(move |seed| (runs, seed)))
    {
        let trial = scant::ISHIGAMI.trial(runs, seed);
        let table = Gp::new(Matern::ard([1.0; 3])).fit(&trial.x, &trial.y).unwrap().to_string();
        assert!(!table.contains("irrelevant"), "{table}");
    }
}

#[test]
fn heights_in_whole_metres_are_not_counts() {
    let x = scatter(400, 1, 0);
    let scatter = observe(&x, |_| 0.0, 1.0, 0);
    let height = |(x, e): (&f64, &f64)| (130.0 + 30.0 * x + (1.2 + 0.5 * x) * e).round();
    let y = Vec::from_iter(x.iter().zip(&scatter).map(height));
    assert!(!warnings(&Gp::new(Rbf::new(1.0)), &x, &y).contains(&Warning::Counts));
}
