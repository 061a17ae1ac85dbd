//! How often 95% intervals hold on fresh rows, and how often a misfit is named.
//!
//! It leaves its problems in a file, on which `peers/calibration.py` runs scikit-learn.

use crate::common::rng;
use crate::data::{Data, table};
use crate::misfit_data::{MISFITS, unequal_columns, well_specified};
use crate::scant::{self, Trial};
use crate::{Marks, Outcome};
use covary::classification::Classifier;
use covary::fit::Warning;
use covary::local::LocalGp;
use covary::multi_output::MultiGp;
use covary::prelude::*;
use nalgebra::{DMatrix, Vector4};
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde_json::{Value, json};
use std::time::Instant;

const SEEDS: u64 = 40;

pub fn run(marks: &mut Marks) -> Outcome {
    let problems = json!({"regression": few_rows(marks)?, "digits": digits(marks)?});
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/calibration.json");
    std::fs::write(path, problems.to_string())?;
    println!("For scikit-learn's figures: peers/calibration.py {path}");
    other_models(marks);
    gaps(marks)?;
    misfits(marks);
    cost(marks)
}

fn average(seeds: u64, figure: impl Fn(u64) -> f64 + Sync + Send) -> f64 {
    (0..seeds).into_par_iter().map(figure).sum::<f64>() / seeds as f64
}

fn rows(table: &DMatrix<f64>) -> Vec<Vec<f64>> {
    table.row_iter().map(|row| row.iter().copied().collect()).collect()
}

fn few_rows(marks: &mut Marks) -> Outcome<Vec<Value>> {
    let mut cells = Vec::new();
    let mut add = |name: String, kernel, trial: &dyn Fn(u64) -> Trial| {
        cells.push((format!("{name}, {kernel}"), kernel, Vec::from_iter((0..SEEDS).map(trial))))
    };
    for simulator in [scant::BOREHOLE, scant::OTL, scant::PISTON, scant::WING, scant::ISHIGAMI] {
        for (runs, kernel) in [3, 5, 10].into_iter().flat_map(|each| {
            ["RBF", "Matérn"].map(|kernel| (each * simulator.ranges.len(), kernel))
        }) {
            add(format!("{}, {runs} runs", simulator.name), kernel, &|seed| {
                simulator.trial(runs, seed)
            });
        }
    }
    for (n, d) in [(10, 1), (20, 2), (40, 4), (150, 1), (400, 16)] {
        add(format!("own draw, {n} × {d}"), "Matérn", &|seed| scant::own_draw(n, d, seed));
    }
    for (n, d) in [(20, 8), (40, 20), (30, 50)] {
        add(format!("wide table, {n} × {d}"), "Matérn", &|seed| scant::wide_table(n, d, seed));
    }

    let (mut total, mut problems) = (0.0, Vec::new());
    for (name, kernel, trials) in &cells {
        let figures = trials
            .par_iter()
            .map(|trial| judged(kernel, trial))
            .collect::<covary::Result<Vec<_>>>()?;
        let [observed, function, plug_in, gain] =
            (figures.into_iter().sum::<Vector4<f64>>() / SEEDS as f64).into();
        marks.at_least(&format!("{name}: coverage of observations"), observed, 0.88);
        marks.at_least("  of the function", function, 0.88);
        marks.show("  of observations, by plug-in", plug_in);
        marks.at_least("  log score, less plug-in's", gain, -0.1);
        total += observed;
        let each = trials.iter().map(|t| json!({"x": rows(&t.x), "y": t.y, "queries": rows(&t.queries), "observed": t.observed}));
        problems.push(json!({"name": name, "kernel": kernel, "trials": Vec::from_iter(each)}));
    }
    marks.near("The cells' mean coverage", total / cells.len() as f64, 0.955, 0.025);
    Ok(problems)
}

/// The coverage of observations and of the function, plug-in's of observations, and the gain in log score.
fn judged(kernel: &str, trial: &Trial) -> covary::Result<Vector4<f64>> {
    let lengths = vec![1.0; trial.x.ncols()];
    let gp =
        if kernel == "RBF" { Gp::new(Rbf::ard(lengths)) } else { Gp::new(Matern::ard(lengths)) };
    let (posterior, y) = (gp.fit(&trial.x, &trial.y)?, &trial.observed);
    let (ours, plain) = (
        posterior.predict_observed(&trial.queries)?,
        posterior.plug_in()?.predict_observed(&trial.queries)?,
    );
    Ok(Vector4::new(
        ours.coverage(y, 0.95)?,
        posterior.predict(&trial.queries)?.coverage(&trial.truth, 0.95)?,
        plain.coverage(y, 0.95)?,
        ours.mean_log_density(y)? - plain.mean_log_density(y)?,
    ))
}

fn other_models(marks: &mut Marks) {
    let [together, apart] =
        [MultiGp::coregionalized(Rbf::new(1.0), 2, 1), MultiGp::independent(Rbf::new(1.0), 2)];
    for (is_rounded, name) in [(false, "exact"), (true, "rounded")] {
        let figure = |model, index: usize| {
            average(SEEDS, |seed| scant::two_thermometers(model, is_rounded, seed)[index])
        };
        let name = format!("One reading in °C and °F, {name}: coverage");
        marks.at_least(&name, figure(&together, 0), 0.88);
        marks.at_most(
            "  error, over that of independent outputs",
            figure(&together, 1) / figure(&apart, 1),
            1.1,
        );
    }
    let pairs =
        Vec::from_iter((0..11).flat_map(|second| (0..second).map(move |first| [first, second])));
    marks.at_least(
        "An output seen at any two of eleven points: coverage",
        average(55, |pair| scant::scarce_output(pairs[pair as usize])),
        0.88,
    );
    let model = Classifier::new(Rbf::ard([1.0; 10]));
    marks.at_most(
        "Coin flips, 40 × 10: log loss",
        average(SEEDS, |seed| scant::coin_flips(&model, seed)),
        0.73,
    );
}

fn digits(marks: &mut Marks) -> Outcome<Value> {
    let Data { x, y } = Data::read("trajectories/pendigits_train")?;
    let mut order = Vec::from_iter(0..y.len());
    order.shuffle(&mut rng(0));
    let [(x, labels), (queries, truth)] = [&order[..300], &order[300..2300]]
        .map(|rows| (x.select_rows(rows), Vec::from_iter(rows.iter().map(|&row| y[row] as u8))));
    let posterior = Classifier::new(Rbf::new(1.0)).fit(&x, &labels)?;
    let plug_in = -posterior.plug_in()?.predict(&queries)?.mean_log_probability(&truth)?;
    marks.at_most(
        "Ten pen digits from 300 rows: log loss, against plug-in's",
        -posterior.predict(&queries)?.mean_log_probability(&truth)?,
        plug_in,
    );
    Ok(json!({"x": rows(&x), "y": labels, "queries": rows(&queries), "observed": truth}))
}

fn gaps(marks: &mut Marks) -> Outcome {
    let all = table("spatial/heaton_satellite")?;
    let (test, train): (Vec<usize>, Vec<usize>) =
        (0..all.nrows()).partition(|&row| all[(row, 3)] == 1.0);
    let train = all.select_rows(&train);
    let experts = LocalGp::new().fit(&train.columns(0, 2), &train.column(2))?;
    let is_deep = |row: &usize| {
        let distance = |i: usize| {
            (train[(i, 0)] - all[(*row, 0)]).powi(2) + (train[(i, 1)] - all[(*row, 1)]).powi(2)
        };
        (0..train.nrows()).all(|i| distance(i) > 0.15 * 0.15)
    };
    let deep = test.par_iter().copied().filter(is_deep).collect();
    for (name, rows) in
        [("Local experts in Heaton's gaps: coverage", test), ("  over 0.15° from any row", deep)]
    {
        let test = all.select_rows(&rows);
        marks.at_least(
            name,
            experts.predict_observed(&test.columns(0, 2))?[0].coverage(&test.column(2), 0.95)?,
            0.88,
        );
    }
    Ok(())
}

fn misfits(marks: &mut Marks) {
    for misfit in MISFITS {
        let share =
            average(100, |seed| f64::from(misfit.warnings(seed).iter().any(misfit.is_named)));
        marks.at_least(&format!("Named at 200 rows: {}", misfit.name), share, 0.9);
    }
    let is_named = |warning: &Warning| matches!(warning, Warning::UnequalColumns { .. });
    marks.at_least(
        "Named at 200 rows: unequal columns",
        average(SEEDS, |seed| f64::from(unequal_columns(seed).iter().any(is_named))),
        0.9,
    );
    marks.at_most(
        "Well-specified fits that warn",
        average(300, |seed| f64::from(!well_specified(seed).is_empty())),
        0.05,
    );
}

fn cost(marks: &mut Marks) -> Outcome {
    let mut seconds = Vec::new();
    for trial in (0..21).map(|seed| scant::OTL.trial(50, seed)) {
        let began = Instant::now();
        Gp::new(Matern::ard([1.0; 6])).fit(&trial.x, &trial.y)?;
        seconds.push(began.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    marks.at_most("A fit of 50 rows in 6 columns: median seconds", seconds[10], 0.1);
    Ok(())
}
