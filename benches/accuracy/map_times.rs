//! How long maps take. `peers/maps.py` times GPBoost beside this.

use crate::common::{observe, rng, scatter};
use crate::maps::{NEIGHBORS, exponential, heaton};
use crate::{Marks, Outcome};
use covary::prelude::*;
use covary::vecchia::VecchiaGp;
use nalgebra::DMatrix;
use rand::RngExt;
use std::f64::consts::TAU;
use std::ops::ControlFlow;
use std::time::Instant;

fn seconds<T>(work: impl FnOnce() -> covary::Result<T>) -> Outcome<f64> {
    let began = Instant::now();
    work().map(|_| began.elapsed().as_secs_f64()).map_err(Into::into)
}

/// Waves of every length from the whole to a thousandth of it, and noise.
fn rough_field(x: &DMatrix<f64>, seed: u64) -> Vec<f64> {
    let mut rng = rng(seed);
    let waves = Vec::from_iter((0..120).map(|k| {
        (1.06f64.powi(k), rng.random_range(0.0..TAU).sin_cos(), rng.random_range(0.0..TAU))
    }));
    let height = |a: f64, b: f64| {
        waves
            .iter()
            .map(|(rate, (sin, cos), phase)| {
                0.3 * (rate * (cos * a + sin * b) + phase).sin() / rate.sqrt()
            })
            .sum()
    };
    observe(x.row_iter(), |x| height(x[0], x[1]), 0.1, seed)
}

pub fn run(marks: &mut Marks) -> Outcome {
    let (train, _) = heaton("satellite")?;
    let model = VecchiaGp::new(Gp::new(exponential(1.0)).with_mean(Mean::linear()), NEIGHBORS);
    model.fit(&train.x.rows(0, 2000), &train.y.rows(0, 2000))?;
    let mut times = Vec::new();
    let options = FitOptions::new().with_progress(|progress| {
        times.extend(progress.best().map(|_| progress.elapsed().as_secs_f64()));
        ControlFlow::Continue(())
    });
    marks.show(
        "satellite: seconds to fit",
        seconds(|| model.fit_with(&train.x, &train.y, options))?,
    );
    marks.show("  evaluations on all the rows", times.len() as f64);
    marks.show(
        "  seconds for each, with gradient and curvature",
        (times[times.len() - 1] - times[0]) / (times.len() - 1) as f64,
    );

    // A step more or less makes a large difference, so there are several fields.
    let (model, mut totals) = (VecchiaGp::new(Gp::new(exponential(1.0)), NEIGHBORS), [0.0; 2]);
    for seed in 0..3 {
        for (total, n) in totals.iter_mut().zip([100_000, 1_000_000]) {
            let x = scatter(n, 2, seed);
            let y = rough_field(&x, seed);
            let own = seconds(|| model.fit(&x, &y))?;
            marks.show(&format!("{n} scattered points: seconds to fit"), own);
            *total += own;
        }
    }
    marks.at_most("a million, as a multiple of 100,000", totals[1] / totals[0], 12.0);

    let gp = Gp::new(exponential(1.0).on([0]) * exponential(1.0).on([1])).with_noise_variance(0.01);
    let cells = DMatrix::from_fn(1_000_000, 2, |i, j| [i % 1000, i / 1000][j] as f64 / 250.0);
    let cases = [cells, scatter(5000, 2, 0)].map(|x| (rough_field(&x, 0), x));
    let mut best = [f64::INFINITY; 2];
    for (which, (y, x)) in cases.iter().enumerate().cycle().take(8) {
        best[which] =
            best[which].min(seconds(|| gp.condition(x, y)?.log_marginal_likelihood_gradient())?);
    }
    marks.show("a million cells: seconds for the likelihood and its gradient", best[0]);
    marks.at_most("  as a multiple of 5,000 scattered rows", best[0] / best[1], 1.0);
    Ok(())
}
