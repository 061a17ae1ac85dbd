//! Counts, outliers, skew and noise that varies.

use crate::data::{Data, columns, records, standardised, table};
use crate::family_data::{SOURCES, draw, model};
use crate::{Marks, Outcome};
use covary::generalized::{Family, GeneralizedGp};
use covary::prelude::*;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use std::collections::HashMap;

pub fn public(marks: &mut Marks) -> Outcome {
    neal(marks)?;
    folds(marks)?;
    lidar(marks)?;
    finland(marks)?;
    concrete(marks)?;
    abalone(marks)
}

fn neal(marks: &mut Marks) -> Outcome {
    let all = table("not_gaussian/neal_outliers")?;
    let (train, test) = Data { x: all.columns(0, 1).into(), y: all.column(1).into() }
        .split(|row| all[(row, 2)] == 1.0);
    let truth = test.x.map(|x| 0.3 + 0.4 * x + 0.5 * (2.7 * x).sin() + 1.1 / (1.0 + x * x));
    let gp = Gp::new(Rbf::new(1.0));
    marks.show(
        "Neal's outliers, Gaussian: RMSE from the true function",
        gp.fit(&train.x, &train.y)?.predict(&test.x)?.rmse(&truth)?,
    );
    let posterior = GeneralizedGp::new(gp, Family::student_t()).fit(&train.x, &train.y)?;
    marks.at_most(
        "Neal's outliers, student_t: RMSE",
        posterior.predict(&test.x)?.rmse(&truth)?,
        0.03,
    );
    Ok(())
}

/// The mean negative log density over a file's folds, which are its last column. Fold −1 is unused.
fn over_folds(
    all: &DMatrix<f64>,
    score: impl Fn(&Data, &Data) -> covary::Result<f64>,
) -> Outcome<f64> {
    let kept =
        all.select_rows(&Vec::from_iter((0..all.nrows()).filter(|&row| all[(row, 2)] >= 0.0)));
    let data = Data { x: kept.columns(0, 1).into(), y: kept.column(1).into() };
    let each = (0..10)
        .map(|fold| data.split(|row| kept[(row, 2)] == f64::from(fold)))
        .map(|(train, test)| score(&train, &test));
    Ok(-each.sum::<covary::Result<f64>>()? / 10.0)
}

fn folds(marks: &mut Marks) -> Outcome {
    let coal = table("not_gaussian/coal_333_bins")?;
    let model = GeneralizedGp::new(Gp::new(Matern::new(1.0)), Family::poisson());
    let once = model.fit(&coal.columns(0, 1), &coal.columns(1, 1))?;
    let held = over_folds(&coal, |train, test| {
        once.model()
            .condition(&train.x, &train.y)?
            .predict_observed(&test.x)?
            .mean_log_density(&test.y)
    })?;
    marks.at_most("coal, poisson, fitted once to all bins: NLPD", held, 0.93);
    let refitted = |model: &GeneralizedGp, all| {
        over_folds(all, |train, test| {
            model.fit(&train.x, &train.y)?.predict_observed(&test.x)?.mean_log_density(&test.y)
        })
    };
    marks.show("coal, poisson, fitted to each fold: NLPD", refitted(&model, &coal)?);

    let mut cycle = table("not_gaussian/mcycle_folds")?;
    let scaled = standardised(&cycle);
    cycle.columns_mut(0, 2).copy_from(&scaled.columns(0, 2));
    let gp = Gp::new(Matern::new(1.0).with_nu(1.5));
    let plain = over_folds(&cycle, |train, test| {
        gp.fit(&train.x, &train.y)?.predict_observed(&test.x)?.mean_log_density(&test.y)
    })?;
    marks.show("motorcycle, Gaussian: NLPD", plain);
    marks.at_most(
        "motorcycle, varying_noise, fitted to each fold: NLPD",
        refitted(&GeneralizedGp::new(gp, Family::varying_noise()), &cycle)?,
        0.46,
    );
    Ok(())
}

/// Each tenth row is held out in turn.
fn lidar(marks: &mut Marks) -> Outcome {
    let (data, mut is_held) = (Data::read("not_gaussian/lidar")?, Vec::new());
    for fold in 0..10 {
        let (train, test) = data.split(|row| row % 10 == fold);
        let posterior = GeneralizedGp::new(Gp::new(Matern::new(1.0)), Family::varying_noise())
            .fit(&train.x, &train.y)?;
        let (lower, upper) = posterior.predict_observed(&test.x)?.interval(0.95)?;
        let third =
            |x: f64| ((3.0 * (x - data.x.min()) / (data.x.max() - data.x.min())) as usize).min(2);
        is_held
            .extend((0..test.y.len()).map(|i| {
                (third(test.x[i]), f64::from((lower[i]..=upper[i]).contains(&test.y[i])))
            }));
    }
    for third in 0..3 {
        let own = DVector::from(Vec::from_iter(
            is_held.iter().filter(|row| row.0 == third).map(|row| row.1),
        ));
        marks.at_least(
            &format!("lidar, varying_noise, third {}: held-out coverage", third + 1),
            own.mean(),
            0.9,
        );
    }
    Ok(())
}

/// Every fifth cell is held out.
fn finland(marks: &mut Marks) -> Outcome {
    let all = table("not_gaussian/finland_heart_deaths")?;
    let (train, test) =
        Data { x: all.columns(0, 3).into(), y: all.column(3).into() }.split(|row| row % 5 == 0);
    let deaths = |data: &Data| Targets::new(&data.y).with_exposures(&data.x.columns(2, 1));
    let score = |kernel: BoxedKernel, family| -> Outcome<[f64; 2]> {
        let posterior = GeneralizedGp::new(Gp::new(kernel), family)
            .fit(&train.x.columns(0, 2), &deaths(&train))?;
        let prediction = posterior.predict_observed(&test.x.columns(0, 2))?;
        Ok([
            -prediction.mean_log_density(&deaths(&test))?,
            prediction.coverage(&deaths(&test), 0.95)?,
        ])
    };
    let [flat, _] = score(Constant::new(Param::fixed(0.0)).boxed(), Family::negative_binomial())?;
    marks.show("Finland, one rate everywhere, negative_binomial: NLPD", flat);
    for family in [Family::poisson(), Family::negative_binomial()] {
        let [loss, coverage] = score(Matern::new(1.0).with_nu(1.5).boxed(), family.clone())?;
        marks.at_most(&format!("Finland, {family} with exposures: NLPD"), loss, flat);
        marks.at_least(&format!("Finland, {family} with exposures: coverage"), coverage, 0.93);
    }
    Ok(())
}

/// Two folds of the standardised data, as in Jylänki et al. (2011), for each of three shuffles.
fn concrete(marks: &mut Marks) -> Outcome {
    use rand::seq::SliceRandom;
    let all = standardised(&table("regression/concrete")?);
    let (data, gp) = (
        Data { x: all.columns(0, 8).into(), y: all.column(8).into() },
        Gp::new(Rbf::ard([1.0; 8])),
    );
    let (mut plain, mut robust) = (0.0, 0.0);
    for (seed, fold) in (0..3).flat_map(|seed| [(seed, 0), (seed, 1)]) {
        let mut order = Vec::from_iter(0..data.y.len());
        order.shuffle(&mut crate::common::rng(seed));
        let (train, test) = data.split(|row| order[row] % 2 == fold);
        plain +=
            gp.fit(&train.x, &train.y)?.predict_observed(&test.x)?.mean_log_density(&test.y)? / 6.0;
        let posterior =
            GeneralizedGp::new(gp.clone(), Family::student_t()).fit(&train.x, &train.y)?;
        robust += posterior.predict_observed(&test.x)?.mean_log_density(&test.y)? / 6.0;
    }
    marks.show("concrete, Gaussian: log density", plain);
    marks.at_least("concrete, student_t: gain in log density", robust - plain, 0.07);
    Ok(())
}

fn abalone(marks: &mut Marks) -> Outcome {
    let sizes = [
        "length",
        "diameter",
        "height",
        "whole_weight",
        "shucked_weight",
        "viscera_weight",
        "shell_weight",
    ];
    let rows: Vec<HashMap<String, String>> = records("not_gaussian/abalone")?;
    let mut x = columns("not_gaussian/abalone", &sizes)?.insert_columns(7, 3, 0.0);
    for (row, fields) in rows.iter().enumerate() {
        x[(row, 7 + "MFI".find(&fields["sex"]).ok_or("abalone has an unknown sex")?)] = 1.0;
    }
    let y = columns("not_gaussian/abalone", &["rings"])?.column(0).into();
    let ((train, test), gp) =
        (Data { x, y }.split(|row| row % 4 != 0), Gp::new(Rbf::ard([1.0; 10])));
    marks.show(
        "abalone, Gaussian: NLPD",
        -gp.fit(&train.x, &train.y)?.predict_observed(&test.x)?.mean_log_density(&test.y)?,
    );
    let loss = |family| {
        GeneralizedGp::new(gp.clone(), family)
            .fit(&train.x, &train.y)?
            .predict_observed(&test.x)?
            .mean_log_density(&test.y)
    };
    marks.show("abalone, log_normal: NLPD", -loss(Family::log_normal())?);
    marks.at_most("abalone, warped: NLPD", -loss(Family::warped())?, 1.98);
    Ok(())
}

/// The shortfall in log density on fresh rows, from the true model or on Gaussian data from a plain `Gp`, and the coverage.
fn trial(source: &str, rows: usize, columns: usize, seed: u64) -> covary::Result<[f64; 2]> {
    let (train, test, model) = (
        draw(source, rows, columns, seed),
        draw(source, 1000, columns, seed),
        model(source, columns),
    );
    let reference = match source.ends_with("Gaussian") {
        true => model
            .gp()
            .fit(&train.x, &train.y)?
            .predict_observed(&test.x)?
            .mean_log_density(&test.y)?,
        false => test.truth,
    };
    let prediction = model.fit(&train.x, &train.targets)?.predict_observed(&test.x)?;
    Ok([
        reference - prediction.mean_log_density(&test.targets)?,
        prediction.coverage(&test.targets, 0.95)?,
    ])
}

pub fn drawn(marks: &mut Marks) -> Outcome {
    for (rows, columns, seeds) in [(400, 1, 10), (400, 2, 4), (20, 1, 30)] {
        for source in SOURCES {
            let all = (0..seeds)
                .into_par_iter()
                .map(|seed| trial(source, rows, columns, seed))
                .collect::<Result<Vec<_>, _>>()?;
            let [shortfalls, coverages] =
                [0, 1].map(|k| DVector::from_fn(all.len(), |i, _| all[i][k]));
            let name = format!("{source}, {rows} × {columns}");
            let what = format!("{name}: nats short");
            // Such counts scatter by 0.07%, so on two columns their score is that of the kernel's interpolation.
            match rows == 400 && (source, columns) != ("poisson, millions", 2) {
                true => marks.at_most(
                    &what,
                    shortfalls.mean(),
                    if source.ends_with("Gaussian") { 0.02 } else { 0.08 },
                ),
                false => marks.show(&what, shortfalls.mean()),
            }
            marks.at_least(
                &format!("{name}: coverage"),
                coverages.mean(),
                if rows == 400 { 0.93 } else { 0.9 },
            );
        }
    }
    Ok(())
}
