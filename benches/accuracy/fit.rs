//! The default fit on raw data, with careless starting values.

use crate::data::Data;
use crate::trials::TRIALS;
use crate::{Marks, Outcome};
use covary::prelude::*;
use nalgebra::DVector;

pub fn run(marks: &mut Marks) -> Outcome {
    const SEEDS: u64 = 500;
    for (what, trial) in TRIALS {
        let successes = (0..SEEDS).filter(|&seed| trial(seed).is_ok()).count();
        marks.at_least(&format!("{what}: share of {SEEDS}"), successes as f64 / SEEDS as f64, 0.98);
    }
    series(marks)?;
    // The likelihood on the first split, then the RMSE and test log-likelihood of one L-BFGS-B
    // search on standardised data.
    for (name, likelihood, rmse, density) in [
        ("yacht", -250.4, 0.349, -0.214),
        ("energy", -585.3, 0.480, -0.700),
        ("concrete", -2925.3, 4.97, -3.00),
    ] {
        let mut scores = Vec::new();
        for (train, test) in Data::splits(name)? {
            let posterior =
                Gp::new(Rbf::ard(vec![1.0; train.x.ncols()])).fit(&train.x, &train.y)?;
            if scores.is_empty() {
                marks.at_least(
                    &format!("{name}, first split: likelihood"),
                    posterior.log_marginal_likelihood(),
                    likelihood,
                );
            }
            let prediction = posterior.predict_observed(&test.x)?;
            let rmse = (prediction.mean() - &test.y).norm() / (test.y.len() as f64).sqrt();
            scores.push([rmse, prediction.log_density(&test.y)?.mean()]);
        }
        let [(mean_rmse, rmse_error), (mean_density, density_error)] = [0, 1].map(|score| {
            let values = DVector::from_fn(scores.len(), |split, _| scores[split][score]);
            (values.mean(), (values.variance() / (values.len() - 1) as f64).sqrt())
        });
        marks.at_most(
            &format!("{name}: RMSE, against {rmse} + its standard error"),
            mean_rmse,
            rmse + rmse_error,
        );
        marks.at_least(
            &format!("{name}: test log-likelihood, against {density} - its standard error"),
            mean_density,
            density - density_error,
        );
    }
    Ok(())
}

fn series(marks: &mut Marks) -> Outcome {
    let Data { x, y } = Data::read("series/co2_1958_2003")?;
    let kernel = Rbf::new(1.0)
        + Rbf::new(1.0) * Periodic::new(Param::fixed(1.0))
        + RationalQuadratic::new(1.0)
        + Rbf::new(1.0);
    marks.at_least(
        "Mauna Loa 1958-2003: likelihood",
        Gp::new(kernel).fit(&x, &y)?.log_marginal_likelihood(),
        -110.0,
    );

    let Data { x, y } = Data::read("series/airline")?;
    let posterior = Gp::new(Rbf::new(1.0) + Periodic::new(3.0) * Rbf::new(1.0)).fit(&x, &y)?;
    marks.at_least("airline passengers: likelihood", posterior.log_marginal_likelihood(), -573.0);
    marks.near("airline passengers: period", posterior.gp().param("periodic.period")?, 1.0, 0.005);
    Ok(())
}
