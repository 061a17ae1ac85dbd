//! Categories on real reactions, and optimisation at the edge of a region that fails.

use crate::common::rng;
use crate::{Marks, Outcome, data};
use covary::bayes_opt::{Dimension, Optimizer};
use covary::prelude::*;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// The yield at each setting in the full factorial of Shields et al. Its first three columns are categories.
type Yields = BTreeMap<[usize; 5], f64>;

const LEVELS: [usize; 5] = [4, 12, 4, 3, 3];

fn yields() -> Outcome<Yields> {
    let rows: Vec<(String, String, String, String, u32, f64)> =
        data::records("optimisation/direct_arylation")?;
    let settings =
        Vec::from_iter(rows.iter().map(|(base, ligand, solvent, molarity, celsius, _)| {
            [
                base.clone(),
                ligand.clone(),
                solvent.clone(),
                molarity.clone(),
                format!("{celsius:03}"),
            ]
        }));
    let levels: [BTreeSet<&String>; 5] =
        std::array::from_fn(|d| settings.iter().map(|own| &own[d]).collect());
    let code = |own: &[String; 5]| {
        std::array::from_fn(|d| levels[d].range::<&String, _>(..&own[d]).count())
    };
    Ok(settings.iter().map(code).zip(rows.iter().map(|row| row.5)).collect())
}

/// The error and the coverage on all the other reactions, from a fit to some, on average over ten choices of those.
fn regression(yields: &Yields, rows: usize, rank: usize) -> Outcome<[f64; 2]> {
    let categories = (0..3).map(|d| Categorical::new(LEVELS[d]).with_rank(rank).on([d]));
    let gp = Gp::new(Matern::ard([1.0; 2]).on([3, 4]) * categories.product::<BoxedKernel>());
    let scores = |seed| {
        let mut all = Vec::from_iter(yields.iter().map(|(x, &y)| (x.map(|x| x as f64), y)));
        all.shuffle(&mut rng(seed));
        let (x, y): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let (fresh, prediction) =
            (&y[rows..], gp.fit(&x[..rows], &y[..rows])?.predict_observed(&x[rows..])?);
        Ok([prediction.rmse(fresh)?, prediction.coverage(fresh, 0.95)?])
    };
    let all = (0..10).into_par_iter().map(scores).collect::<covary::Result<Vec<_>>>()?;
    Ok([0, 1].map(|which| all.iter().map(|own| own[which]).sum::<f64>() / 10.0))
}

/// The best yield after each batch of five.
fn arylation(yields: &Yields, seeds: u64) -> Outcome<Vec<Vec<f64>>> {
    let space = Vec::from_iter((0..5).map(|d| match d {
        0..3 => Dimension::categorical(LEVELS[d]),
        _ => Dimension::integer(0, LEVELS[d] as i64 - 1),
    }));
    let search = |seed| {
        let mut optimizer = Optimizer::maximizing(&space).with_seed(seed);
        let batch = |_| {
            for point in (0..5).map(|_| optimizer.ask()).collect::<covary::Result<Vec<_>>>()? {
                optimizer.tell(&point, yields[&std::array::from_fn(|d| point[d] as usize)])?;
            }
            Ok(optimizer.best()?.observed())
        };
        (0..10).map(batch).collect::<covary::Result<_>>()
    };
    Ok((0..seeds).into_par_iter().map(search).collect::<Result<_, _>>()?)
}

/// A function on the unit cube that may fail. Its least value is 0.
type Fallible = fn(&[f64]) -> Option<f64>;

const FALLIBLE: [(&str, usize, Fallible); 4] = [
    ("at a straight edge", 2, |x| (x[0] + x[1] <= 1.0).then(|| from(x, 0.7) - 0.08)),
    ("at a curved edge", 3, |x| (from(x, 0.4) <= 0.27).then(|| from(x, 0.9) - 0.12)),
    ("at an edge in one of four dimensions", 4, |x| (x[0] <= 0.5).then(|| from(x, 0.7) - 0.04)),
    ("a fifth, by chance", 3, |x| ((1e7 * from(x, 0.0)).fract() > 0.2).then(|| from(x, 0.3))),
];

/// The squared distance from a point on the diagonal.
fn from(x: &[f64], centre: f64) -> f64 {
    x.iter().map(|x| (x - centre).powi(2)).sum()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

pub fn failures(marks: &mut Marks) -> Outcome {
    for (name, dimensions, function) in FALLIBLE {
        let search = |seed| {
            let space = vec![Dimension::linear(0.0, 1.0); dimensions];
            let mut optimizer = Optimizer::minimizing(space).with_seed(seed);
            let regret = optimizer.run(40, function)?.value();
            let failed = optimizer.trials().iter().filter(|trial| trial.value().is_none());
            Ok([failed.count() as f64, regret.log10()])
        };
        let all = (0..20).into_par_iter().map(search).collect::<covary::Result<Vec<_>>>()?;
        let [failed, regret] = [0, 1].map(|which| median(all.iter().map(|own| own[which])));
        marks.at_most(&format!("failures {name}: of 40 tries"), failed, 20.0);
        marks.show(&format!("failures {name}: log₁₀ regret"), regret);
    }
    Ok(())
}

pub fn reactions(marks: &mut Marks) -> Outcome {
    let yields = yields()?;
    for (rows, rank) in [(50, 0), (50, 2), (200, 0), (200, 2)] {
        let [error, coverage] = regression(&yields, rows, rank)?;
        marks.show(&format!("yield from {rows} reactions, rank {rank}: RMSE"), error);
        marks.at_least(
            &format!("yield from {rows} reactions, rank {rank}: coverage"),
            coverage,
            0.88,
        );
    }
    for seeds in [20, 500] {
        let searches = arylation(&yields, seeds)?;
        for (batches, mark) in [(6, 92.9), (10, 98.5)] {
            let mean = searches.iter().map(|own| own[batches - 1]).sum::<f64>() / seeds as f64;
            let what =
                format!("direct arylation, {seeds} seeds: mean best yield of {}", 5 * batches);
            marks.at_least(&what, mean, mark);
        }
    }
    Ok(())
}
