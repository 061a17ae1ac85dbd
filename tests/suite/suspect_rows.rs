//! Rows that were entered twice, sentinels, and noise that a kernel could imitate, in every model.

use crate::common::*;
use approx::assert_relative_eq;
use covary::fit::{FitReport, Warning};
use covary::linear::LinearModel;
use covary::local::LocalGp;
use covary::multi_output::{MultiGp, MultiTargets};
use covary::prelude::*;
use covary::sparse::SparseGp;

fn copies(warnings: &[Warning]) -> Vec<usize> {
    let rows = |warning: &Warning| {
        if let Warning::Copies { rows, .. } = warning { rows.clone() } else { Vec::new() }
    };
    warnings.iter().flat_map(rows).collect()
}

fn outliers<'a>(warnings: impl IntoIterator<Item = &'a Warning>) -> Vec<usize> {
    let rows = |warning: &Warning| {
        if let Warning::Outliers { rows, .. } = warning { rows.clone() } else { Vec::new() }
    };
    warnings.into_iter().flat_map(rows).collect()
}

fn warnings(report: Option<&FitReport>) -> &[Warning] {
    report.unwrap().warnings()
}

fn values(params: &[NamedParam]) -> Vec<f64> {
    params.iter().map(NamedParam::value).collect()
}

fn with_copies<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    values.iter().copied().chain(rows.iter().map(|&row| values[row])).collect()
}

fn wave(x: &f64) -> f64 {
    (6.0 * x).sin()
}

#[test]
fn copied_rows_count_once() {
    let (x, fresh, gp) = (grid(0.0, 1.0, 40), grid(0.003, 0.997, 400), Gp::new(Matern::new(1.0)));
    let mut coverage = 0.0;
    for seed in 0..6 {
        let y = observe(&x, wave, 0.3, seed);
        let clean = gp.fit(&x, &y).unwrap();
        let posterior = gp.fit(&with_copies(&x, &[7, 30]), &with_copies(&y, &[7, 30])).unwrap();
        assert_eq!(values(posterior.gp().params()), values(clean.gp().params()));
        assert_eq!(copies(warnings(posterior.fit_report())), [40, 41]);
        assert_eq!(posterior.targets().len(), 42);
        coverage += posterior
            .predict_observed(&fresh)
            .unwrap()
            .coverage(&observe(&fresh, wave, 0.3, 99), 0.95)
            .unwrap()
            / 6.0;

        let all = Vec::from_iter(0..40);
        let mut twice = gp.fit(&with_copies(&x, &all), &with_copies(&y, &all)).unwrap();
        assert_eq!(twice.predict(&fresh), clean.predict(&fresh));
        assert!(twice.to_string().contains("and 20 more are copies"), "{twice}");
        twice.remove(40..80).unwrap();
        assert_eq!(twice.predict(&fresh), clean.predict(&fresh));
    }
    assert!(coverage > 0.9, "{coverage}");
}

#[test]
fn copied_rows_count_once_in_every_model() {
    let x = grid(0.0, 1.0, 40);
    let (y, other) = (observe(&x, wave, 0.3, 0), observe(&x, |x| -wave(x), 0.3, 1));
    let table = Vec::from_iter(y.iter().zip(&other).map(|(&a, &b)| [a, b]));
    let rows = [7, 30];
    let (more_x, more_y, more_table) =
        (with_copies(&x, &rows), with_copies(&y, &rows), with_copies(&table, &rows));

    for model in
        [MultiGp::shared(Matern::new(1.0), 2), MultiGp::coregionalized(Matern::new(1.0), 2, 1)]
    {
        let (clean, copied) =
            (model.fit(&x, &table).unwrap(), model.fit(&more_x, &more_table).unwrap());
        assert_eq!(values(copied.model().params()), values(clean.model().params()));
        assert_eq!(copies(warnings(copied.fit_report())), [40, 41]);
    }
    let sparse = SparseGp::new(Gp::new(Matern::new(1.0)), 40);
    let (clean, copied) = (sparse.fit(&x, &y).unwrap(), sparse.fit(&more_x, &more_y).unwrap());
    assert_eq!(values(copied.gp().params()), values(clean.gp().params()));
    assert_eq!(copies(warnings(copied.fit_report())), [40, 41]);

    let linear = LinearModel::new(Basis::polynomial(4)).fit(&more_x, &more_y).unwrap();
    assert_eq!(copies(warnings(linear.fit_report())), [40, 41]);

    let (clean, copied) =
        (LocalGp::new().fit(&x, &y).unwrap(), LocalGp::new().fit(&more_x, &more_y).unwrap());
    assert_eq!(copied.predict_observed(&[0.2, 0.7]), clean.predict_observed(&[0.2, 0.7]));
    assert_eq!(copies(copied.warnings()), [40, 41]);
}

#[test]
fn a_table_or_a_track_that_was_entered_twice_fits_and_loads() {
    let (x, all) = (grid(0.0, 1.0, 40), Vec::from_iter(0..40));
    let (y, other) = (observe(&x, wave, 0.3, 0), observe(&x, |x| -wave(x), 0.3, 1));
    let table = Vec::from_iter(y.iter().zip(&other).map(|(&a, &b)| [a, b]));
    let model = MultiGp::independent(Matern::new(1.0), 2);
    let twice = model.fit(&with_copies(&x, &all), &with_copies(&table, &all)).unwrap();
    assert_eq!(twice.predict(&x), model.fit(&x, &table).unwrap().predict(&x));
    assert_eq!(
        twice.plug_in().unwrap().predict(&x),
        twice.model().condition(twice.inputs(), twice.targets()).unwrap().predict(&x)
    );

    let track =
        |seed| Vec::from_iter(x.iter().zip(observe(&x, wave, 0.02, seed)).map(|(&x, y)| [x, y, x]));
    let flow = covary::flow::Flow::new(covary::flow::Motion::Direction);
    let field = flow.fit(&[0, 1, 2, 3, 0, 1].map(track)).unwrap();
    let mirrored = track(5).iter().map(|&[u, v, t]| [u, -v, t]).collect();
    let scores = field.log_likelihoods(&[track(4), mirrored]).unwrap();
    assert!(scores[0] > scores[1]);
}

#[test]
fn rounded_copies_count_once() {
    let (x, gp) = (grid(0.0, 1.0, 40), Gp::new(Matern::new(1.0)));
    let roundings: [fn(f64) -> f64; 6] = [
        |v| f64::from(v as f32),
        |v| (v as f32).to_string().parse().unwrap(),
        |v| format!("{v:.14e}").parse().unwrap(),
        |v| format!("{v:.5e}").parse().unwrap(),
        |v| (v * 1e4).round() / 1e4,
        |v| format!("{v:.2}").parse().unwrap(),
    ];
    for (seed, round) in (0..).zip(roundings) {
        let y = observe(&x, wave, 0.3, seed);
        let clean = gp.fit(&x, &y).unwrap();
        for rows in [vec![7, 30], Vec::from_iter(0..40)] {
            let more = |v: &[f64]| [v, &Vec::from_iter(rows.iter().map(|&i| round(v[i])))].concat();
            for x in [more(&x), with_copies(&x, &rows)] {
                let posterior = gp.fit(&x, &more(&y)).unwrap();
                assert_eq!(values(posterior.gp().params()), values(clean.gp().params()), "{seed}");
                assert_eq!(copies(warnings(posterior.fit_report())), Vec::from_iter(40..x.len()));
            }
        }
    }
}

#[test]
fn copies_with_their_own_row_number_or_batch_count_once() {
    let x = with_copies(&grid(0.0, 1.0, 40), &[7, 30]);
    let y = with_copies(&observe(&x[..40], wave, 0.3, 0), &[7, 30]);
    let labels: [fn(usize) -> f64; 2] = [|row| (row * 17 % 43) as f64, |row| f64::from(row >= 35)];
    for label in labels {
        let table = Vec::from_iter(x.iter().enumerate().map(|(row, &x)| [label(row), x]));
        for kernel in [Matern::new(1.0).on([1]), Matern::ard([1.0; 2]).boxed()] {
            let gp = Gp::new(kernel);
            let (clean, copied) =
                (gp.fit(&table[..40], &y[..40]).unwrap(), gp.fit(&table, &y).unwrap());
            assert_eq!(values(copied.gp().params()), values(clean.gp().params()));
            assert_eq!(copies(warnings(copied.fit_report())), [40, 41]);
        }
    }
}

#[test]
fn a_numbered_table_that_was_entered_twice_counts_once() {
    let (x, all) = (grid(0.0, 1.0, 40), Vec::from_iter(0..40));
    let table = Vec::from_iter(
        with_copies(&x, &all).into_iter().zip(0..).map(|(x, row)| [f64::from(row), x]),
    );
    let y = with_copies(&observe(&x, wave, 0.3, 0), &all);
    let posterior = Gp::new(Matern::new(1.0).on([1])).fit(&table, &y).unwrap();
    assert_eq!(copies(warnings(posterior.fit_report())), Vec::from_iter(40..80));
}

#[test]
fn neighbours_that_agree_are_not_copies() {
    let (t, gp) = (grid(0.0, 1.0, 401), Gp::new(Matern::new(1.0).on([0])));
    let noisy = observe(&t, wave, 0.02, 0);
    let shapes: [fn(f64) -> f64; 3] =
        [|y| y.max(0.0), |y| (y * 100.0).round() / 100.0, |y| f64::from(y as f32)];
    let held = Vec::from_iter((0..401).map(|row| noisy[row / 3 * 3]));
    let table = Vec::from_iter(t.iter().enumerate().map(|(row, &t)| [t, f64::from(row % 7 > 4)]));
    for y in
        shapes.map(|shape| noisy.iter().copied().map(shape).collect()).into_iter().chain([held])
    {
        for posterior in [gp.fit(&t, &y).unwrap(), gp.fit(&table, &y).unwrap()] {
            assert_eq!(copies(warnings(posterior.fit_report())), [0; 0]);
        }
    }
    // A line through the origin, and a simulator's grid with an input that has no effect.
    let fixed = |kernel: BoxedKernel| Gp::new(kernel).with_noise_variance(Param::fixed(1e-6));
    let x = grid(0.0, 1.0, 200);
    let posterior =
        fixed(Rbf::new(1.0).boxed()).fit(&x, &observe(&x, |x| x.sin(), 0.0, 0)).unwrap();
    assert_eq!(copies(warnings(posterior.fit_report())), [0; 0]);
    let design =
        Vec::from_iter((0..100).map(|i| [f64::from(i / 4) / 24.0, f64::from(i % 4) / 3.0]));
    let y = observe(&design, |x| (9.0 * x[0]).sin(), 0.0, 0);
    for gp in [fixed(Matern::ard([1.0; 2]).boxed()), Gp::new(Rbf::ard([1.0; 2]))] {
        let posterior = gp.fit(&design, &y).unwrap();
        assert!(posterior.predict(&design).unwrap().rmse(&y).unwrap() < 1e-4, "{posterior}");
    }
    // Careful readings, each taken twice.
    let x = grid(0.0, 1.0, 10).repeat(2);
    let posterior = gp.fit(&x, &observe(&x, wave, 1e-5, 0)).unwrap();
    assert_relative_eq!(posterior.gp().param("noise_variance").unwrap(), 1e-10, max_relative = 0.7);
}

#[test]
fn replicates_that_tie_by_chance_are_kept() {
    let x = grid(0.0, 1.0, 12).repeat(8);
    let gp = Gp::new(Matern::new(1.0));
    let rounded =
        |f: fn(&f64) -> f64| Vec::from_iter(observe(&x, f, 1.0, 0).iter().map(|y| y.round()));
    let mostly_zero = Vec::from_iter(observe(&x, wave, 1.0, 0).iter().map(|y| y.max(0.0)));
    let surcharges = observe(&x, |_| -0.5, 1.0, 0);
    let list_prices =
        Vec::from_iter(x.iter().zip(surcharges).map(|(x, extra)| 10.0 * x + extra.max(0.0)));
    for y in [rounded(|x| 3.0 * wave(x)), rounded(|x| 300.0 * x), mostly_zero, list_prices] {
        let posterior = gp.fit(&x, &y).unwrap();
        assert_eq!(copies(warnings(posterior.fit_report())), [0; 0]);
        assert_eq!(posterior.targets().len(), 96);
    }
    // With no noise, a repeat is just a repeat.
    let posterior = Gp::new(Rbf::new(1.0)).fit(&x, &Vec::from_iter(x.iter().map(wave))).unwrap();
    assert_eq!((warnings(posterior.fit_report()).len(), posterior.targets().len()), (0, 96));

    // True replicates, and then the whole table again.
    let (x, all) = (&x[..24], Vec::from_iter(0..24));
    let y = with_copies(&observe(x, wave, 0.3, 0), &all);
    assert_eq!(
        copies(warnings(gp.fit(&with_copies(x, &all), &y).unwrap().fit_report())),
        Vec::from_iter(24..48)
    );
}

#[test]
fn what_cannot_be_told_from_noise_is_noise() {
    let x = grid(0.0, 100.0, 101);
    let trend = Gp::new(Matern::new(1.0)).with_mean(Mean::linear());
    let sum = Gp::new(Linear::new() + Rbf::new(1.0));
    for (gp, seeds) in [(trend, 40), (sum, 10)] {
        for seed in 0..seeds {
            let posterior = gp.fit(&x, &observe(&x, |x| 10.0 + 0.5 * x, 1.0, seed)).unwrap();
            let truth = Vec::from_iter(x.iter().map(|x| 10.0 + 0.5 * x));
            assert!(
                posterior.gp().param("noise_variance").unwrap() > 0.5,
                "seed {seed}: {posterior}"
            );
            assert!(
                posterior.predict(&x).unwrap().rmse(&truth).unwrap() < 0.4,
                "seed {seed}: {posterior}"
            );
        }
    }
    for seed in 0..8 {
        let table =
            Vec::from_iter(observe(0..202, |_| 0.0, 1.0, seed).chunks(2).map(<[f64]>::to_vec));
        for model in
            [MultiGp::shared(Matern::new(1.0), 2), MultiGp::coregionalized(Matern::new(1.0), 2, 0)]
        {
            let posterior = model.fit(&x, &table).unwrap();
            assert!(
                posterior.predict_mean(&x).unwrap().norm() < 0.4 * 202f64.sqrt(),
                "seed {seed}: {posterior}"
            );
        }
    }
}

#[test]
fn rough_signal_that_the_rows_do_show_is_kept() {
    let x = grid(0.0, 399.0, 400);
    let y = Gp::new(Matern::new(1.3).with_nu(0.5)).sample(&x, 1, &mut rng(0)).unwrap();
    let posterior = Gp::new(Matern::new(1.0).with_nu(0.5)).fit(&x, &y).unwrap();
    assert_relative_eq!(
        posterior.gp().param("matern.length_scale").unwrap(),
        1.3,
        max_relative = 0.4
    );
}

#[test]
fn with_free_noise_a_fit_never_needs_noise() {
    for n in [30, 60, 61, 90] {
        let x = Vec::from_iter((0..n).map(f64::from));
        let y = Vec::from_iter(x.iter().map(|x| 0.5 * x + (3.0 * x * x).sin()));
        let season =
            Rbf::new(50.0) + Periodic::new(Param::fixed(4.0)) * Rbf::new(50.0) + Matern::new(1.0);
        for kernel in [Matern::new(1.0).boxed(), Rbf::new(1.0).boxed(), season] {
            let posterior = Gp::new(kernel).with_mean(Mean::linear()).fit(&x, &y).unwrap();
            let later =
                posterior.plug_in().unwrap().predict_observed(&[f64::from(n) + 3.5]).unwrap();
            assert_relative_eq!(later.mean()[0], 0.5 * (f64::from(n) + 3.5), epsilon = 1.0);
            assert!(later.std_dev()[0] < 1.0, "{posterior}");
        }
    }
}

/// A sentinel, a run of them, and a slip that stays within three times the targets' range.
#[test]
fn an_outlier_is_named_in_every_model() {
    let x = grid(0.0, 1.0, 120);
    for (rows, value) in [(vec![17], -9999.0), ((50..58).collect(), -9999.0), (vec![90], 5.0)] {
        let (mut y, other) = (observe(&x, wave, 0.05, 0), observe(&x, |x| 2.0 - wave(x), 0.05, 1));
        rows.iter().for_each(|&row| y[row] = value);
        let gp = Gp::new(Matern::new(1.0));
        assert_eq!(outliers(warnings(gp.fit(&x, &y).unwrap().fit_report())), rows);
        assert_eq!(
            outliers(warnings(SparseGp::new(gp, 15).fit(&x, &y).unwrap().fit_report())),
            rows
        );
        assert_eq!(
            outliers(warnings(
                LinearModel::new(Basis::polynomial(7)).fit(&x, &y).unwrap().fit_report()
            )),
            rows
        );
        if value < -100.0 {
            let experts = LocalGp::new().fit(&x, &y).unwrap();
            assert_eq!(outliers(experts.warnings()), rows);
            assert!(experts.to_string().contains("look like outliers"));
        }

        let mut table = Vec::from_iter(other.iter().zip(&y).map(|(&a, &b)| [a, b]));
        for has_gap in [false, true] {
            table[3][0] = if has_gap { f64::NAN } else { other[3] };
            for model in [
                MultiGp::shared(Matern::new(1.0), 2),
                MultiGp::coregionalized(Matern::new(1.0), 2, 1),
            ] {
                let options = FitOptions::new().with_max_starts(6);
                let posterior =
                    model.fit_with(&x, &MultiTargets::new(&table).skip_missing(), options).unwrap();
                let report = posterior.fit_report().unwrap();
                assert_eq!(outliers(report.warnings_about(1)), rows, "{posterior}");
                assert_eq!(outliers(report.warnings_about(0)), [0; 0], "{posterior}");
            }
        }
    }
}

#[test]
fn codes_for_missing_values_are_named_however_many_and_a_plateau_is_not() {
    let (x, model) = (grid(0.0, 1.0, 60), SparseGp::new(Gp::new(Matern::new(1.0)), 12));
    let named = |y: &[f64]| outliers(warnings(model.fit(&x, y).unwrap().fit_report()));
    for rows in [Vec::from_iter(20..25), Vec::from_iter((0..60).step_by(3))] {
        let mut y = observe(&x, |x| 3000.0 + 2000.0 * wave(x), 100.0, 0);
        rows.iter().for_each(|&row| y[row] = -9999.0);
        assert_eq!(named(&y), rows);
    }
    let mut y = observe(&x, |_| 0.0, 0.1, 0);
    y[48..].fill(10.0);
    assert!(named(&y).iter().all(|row| (47..=48).contains(row)));
}

#[test]
fn a_sentinel_is_named_among_few_rows_and_a_far_point_is_not_one() {
    let (x, mut y) = (grid(0.0, 1.0, 8), observe(&grid(0.0, 1.0, 8), wave, 0.1, 0));
    y[2] = 9999.0;
    assert_eq!(
        outliers(warnings(Gp::new(Matern::new(1.0)).fit(&x, &y).unwrap().fit_report())),
        [2]
    );
    let x = [grid(0.0, 1.0, 20), vec![500.0]].concat();
    let posterior = Gp::new(Linear::new()).fit(&x, &observe(&x, |x| 2.0 * x, 0.1, 0)).unwrap();
    assert_eq!(outliers(warnings(posterior.fit_report())), [0; 0]);
}

#[test]
fn structure_that_inducing_points_miss_is_noticed() {
    let is_doubted = |model: &SparseGp, x: &nalgebra::DMatrix<f64>, y: &[f64]| {
        warnings(model.fit(x, y).unwrap().fit_report()).contains(&Warning::FewInducingPoints)
    };
    let t = nalgebra::DMatrix::from_vec(20_000, 1, grid(0.0, 1000.0, 20_000));
    let model = SparseGp::new(Gp::new(Rbf::new(1.0)), 50);
    assert!(is_doubted(&model, &t, &observe(&t, |t| (t / 10.0).sin() + (30.0 * t).sin(), 0.05, 0)));

    // With the noise known, the bounds end far apart.
    let model = SparseGp::new(Gp::new(Rbf::new(1.0)).with_noise_variance(Param::fixed(0.0025)), 50);
    let t = t.rows(0, 2000).into_owned();
    assert!(is_doubted(&model, &t, &observe(&t, |t| (t / 10.0).sin() + (30.0 * t).sin(), 0.05, 0)));

    let x = scatter(3000, 2, 0);
    let model = SparseGp::new(Gp::new(Rbf::new(1.0)), 30);
    assert!(is_doubted(
        &model,
        &x,
        &observe(x.row_iter(), |x| x[0] + 0.3 * (12.0 * x[0]).sin() * (12.0 * x[1]).sin(), 0.1, 0)
    ));
    assert!(!is_doubted(&model, &x, &observe(x.row_iter(), |x| x[0] + (x[1] / 2.0).sin(), 0.1, 0)));
}
