//! Metals in the Jura's soil, and the girths of ANSUR II.

use crate::common::rng;
use crate::data::{columns, table};
use crate::{Marks, Outcome};
use covary::multi_output::{MultiGp, MultiTargets};
use covary::prelude::*;
use nalgebra::DMatrix;
use rand::seq::SliceRandom;

pub fn run(marks: &mut Marks) -> Outcome {
    jura(marks)?;
    ansur(marks)
}

fn jura(marks: &mut Marks) -> Outcome {
    let read =
        |part| columns(&format!("multi_output/jura_{part}"), &["xloc", "yloc", "cd", "ni", "zn"]);
    let (train, test) = (read("train")?, read("test")?);
    let n = train.nrows();
    let all = DMatrix::from_fn(n + test.nrows(), 5, |i, j| match i.checked_sub(n) {
        None => train[(i, j)],
        Some(_) if j == 2 => f64::NAN,
        Some(i) => test[(i, j)],
    });
    let error = |model: MultiGp| -> Outcome<f64> {
        let posterior =
            model.fit(&all.columns(0, 2), &MultiTargets::new(&all.columns(2, 3)).skip_missing())?;
        Ok((posterior.predict_mean(&test.columns(0, 2))?.column(0) - test.column(2)).abs().mean())
    };
    let kernel = || Rbf::ard([1.0; 2]);
    // The published figure is for a mean that is fixed at the average.
    let mut published = MultiGp::independent(kernel(), 3);
    published.set_param("output[0].mean", Param::fixed(train.column(2).mean()))?;
    marks.near("Jura, cadmium alone: mean absolute error", error(published)?, 0.574, 0.005);
    marks.show("Jura, the same with the mean learned", error(MultiGp::independent(kernel(), 3))?);
    marks.at_most(
        "Jura, with nickel and zinc: mean absolute error",
        error(MultiGp::coregionalized(kernel(), 3, 2))?,
        0.47,
    );
    Ok(())
}

fn ansur(marks: &mut Marks) -> Outcome {
    let people = table("multi_output/ansur2")?;
    let mut order = Vec::from_iter(0..people.nrows());
    order.shuffle(&mut rng(0));
    let [train, test] = [&order[..2000], &order[2000..]].map(|rows| people.select_rows(rows));
    let design = |people: &DMatrix<f64>| people.columns(0, 8).insert_column(0, 1.0);
    let weights = design(&train).svd(true, true).solve(&train.columns(8, 8), 0.0)?;
    let linear = design(&test) * weights - test.columns(8, 8);

    let kernel = || Rbf::ard([1.0; 8]);
    for (name, model) in [
        ("independent", MultiGp::independent(kernel(), 8)),
        ("shared", MultiGp::shared(kernel(), 8)),
    ] {
        let posterior = model.fit(&train.columns(0, 8), &train.columns(8, 8))?;
        for (j, girth) in posterior.predict_observed(&test.columns(0, 8))?.iter().enumerate() {
            let (truth, baseline) =
                (test.column(8 + j), linear.column(j).norm() / (test.nrows() as f64).sqrt());
            marks.at_most(
                &format!("ANSUR II, {name}, girth {j}: RMSE over linear regression's"),
                girth.rmse(&truth)? / baseline,
                1.01,
            );
            marks.near(
                &format!("ANSUR II, {name}, girth {j}: coverage at 95%"),
                girth.coverage(&truth, 0.95)?,
                0.95,
                0.02,
            );
        }
    }
    Ok(())
}
