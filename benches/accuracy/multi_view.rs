//! Handwritten digits in six views.

use crate::common::rng;
use crate::data::{Data, standardised};
use crate::{Marks, Outcome};
use covary::classification::ClassPrediction;
use covary::multi_view::{CoTraining, MultiView, MultiViewPosterior, View, ViewQuery};
use covary::prelude::*;
use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::StandardNormal;

type Table = DMatrix<f64>;

/// The file has 200 rows of each digit in turn. These are the same `range` of each.
fn rows(range: std::ops::Range<usize>) -> Vec<usize> {
    (0..2000).filter(|row| range.contains(&(row % 200))).collect()
}

fn digits(rows: &[usize]) -> Vec<usize> {
    rows.iter().map(|row| row / 200).collect()
}

fn views(tables: &[Table], rows: &[usize]) -> Vec<View> {
    tables.iter().map(|table| View::new(Rbf::new(1.0), &table.select_rows(rows))).collect()
}

fn noise(columns: usize, seed: u64) -> Table {
    let mut rng = rng(seed);
    Table::from_fn(2000, columns, |_, _| rng.sample(StandardNormal))
}

/// The accuracy and the mean log probability.
fn scores(prediction: &ClassPrediction<usize>, rows: &[usize]) -> Outcome<[f64; 2]> {
    Ok([prediction.accuracy(&digits(rows))?, prediction.mean_log_probability(&digits(rows))?])
}

/// Fits to 30 rows of each digit, and scores on the rest.
fn combine(model: MultiView, tables: &[Table]) -> Outcome<([f64; 2], MultiViewPosterior<usize>)> {
    let (train, test) = (rows(0..30), rows(30..200));
    let posterior = model.fit(&views(tables, &train), &digits(&train))?;
    let queries =
        Vec::from_iter(tables.iter().map(|table| ViewQuery::new(&table.select_rows(&test))));
    Ok((scores(&posterior.predict(&queries)?, &test)?, posterior))
}

/// Co-trains on 50 rows of each digit, of which this many have labels, and scores on the others.
fn co_train(model: CoTraining, tables: &[Table], labelled: usize) -> Outcome<[f64; 2]> {
    let all = rows(0..50);
    let labels = Vec::from_iter(all.iter().map(|row| (row % 200 < labelled).then_some(row / 200)));
    let trained = model.fit(&views(tables, &all), &labels)?;
    scores(trained.prediction(), &rows(labelled..50))
}

/// The accuracy of the same when each example is the only one with no label.
fn one_by_one(tables: &[Table], labelled: usize) -> Outcome<f64> {
    let (known, test, mut right) = (rows(0..labelled), rows(labelled..50), 0.0);
    let labels = Vec::from_iter(digits(&known).into_iter().map(Some).chain([None]));
    for &row in &test {
        let views = views(tables, &[&known[..], &[row]].concat());
        right += scores(
            CoTraining::new().fit_with(&views, &labels, FitOptions::local())?.prediction(),
            &[row],
        )?[0];
    }
    Ok(right / test.len() as f64)
}

fn compare(marks: &mut Marks, what: &str, ours: [f64; 2], baseline: [f64; 2]) {
    marks.at_least(&format!("{what}: accuracy"), ours[0], baseline[0]);
    marks.at_least(&format!("{what}: log probability"), ours[1], baseline[1]);
}

pub fn run(marks: &mut Marks) -> Outcome {
    let read = |name| Ok(standardised(&Data::read(&format!("mfeat/{name}"))?.x));
    let tables = ["fou", "kar", "fac", "pix", "zer", "mor"]
        .map(read)
        .into_iter()
        .collect::<Outcome<Vec<_>>>()?;
    let singles = tables.chunks(1).map(|table| Ok(combine(MultiView::weighted(), table)?.0[0]));
    let best = singles.collect::<Outcome<Vec<_>>>()?.into_iter().fold(0.0, f64::max);
    marks.show("The best single view: accuracy", best);
    marks.at_least(
        "Six views: accuracy",
        combine(MultiView::weighted(), &tables)?.0[0],
        best.max(0.98),
    );

    let padded = Vec::from_iter(
        tables
            .iter()
            .cloned()
            .chain(tables.iter().zip(0..).map(|(table, seed)| noise(table.ncols(), seed))),
    );
    let ([accuracy, _], posterior) = combine(MultiView::weighted(), &padded)?;
    marks.at_least("With six more of noise: accuracy", accuracy, best.max(0.98));
    marks.at_most(
        "With six more of noise: their share of the weight",
        posterior.weights().rows(6, 6).sum() / posterior.weights().sum(),
        0.01,
    );

    // Each mark from here on is the simpler model's own figure.
    let (clean, junk) = (&tables[1], noise(tables[1].ncols(), 9));
    for (fault, size) in [("blank", 0.05), ("noise", 1.0)] {
        let spoilt = clean
            .map_with_location(|i, j, value| if i % 5 < 2 { size * junk[(i, j)] } else { value });
        let pair = [tables[0].clone(), spoilt];
        let (local, global) =
            (combine(MultiView::localized(), &pair)?.0, combine(MultiView::weighted(), &pair)?.0);
        compare(marks, &format!("40% of a view {fault}, localised"), local, global);
        let (local, global) = (
            co_train(CoTraining::heteroscedastic(), &pair, 10)?,
            co_train(CoTraining::new(), &pair, 10)?,
        );
        compare(marks, &format!("40% of a view {fault}, heteroscedastic"), local, global);
    }
    // Co-training assumes that the views err independently. Pixels from another image of the same digit
    // do, and two descriptions of one image do not.
    let another = Vec::from_iter((0..2000).map(|row| row / 200 * 200 + (row + 100) % 200));
    let independent = [tables[2].clone(), tables[3].select_rows(&another)];
    for labelled in [1, 2] {
        let (together, alone) = (
            co_train(CoTraining::new(), &independent, labelled)?,
            one_by_one(&independent, labelled)?,
        );
        marks.at_least(
            &format!("Co-training, independent views, {labelled} of each: accuracy"),
            together[0],
            alone,
        );
    }
    marks.show(
        "Co-training, views of one image, 2 of each: accuracy",
        co_train(CoTraining::new(), &tables[..2], 2)?[0],
    );
    marks.show("The same one by one", one_by_one(&tables[..2], 2)?);
    Ok(())
}
