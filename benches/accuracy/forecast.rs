//! Forecasts of public series.

use crate::data::{Data, records, table};
use crate::{Marks, Outcome};
use covary::forecast::Forecaster;
use covary::kernel_search::KernelSearch;
use covary::prelude::*;
use nalgebra::DVector;
use rayon::prelude::*;
use std::time::Instant;

/// MASE, the scaled CRPS as `peers/forecast.py` finds it, and the coverage at 95% and 80%.
fn scores(rows: &[(String, f64, f64, u8)], period: usize) -> covary::Result<DVector<f64>> {
    let (times, y): (Vec<f64>, Vec<f64>) = rows.iter().map(|row| (row.1, row.2)).unzip();
    let n = rows.partition_point(|row| row.3 == 0);
    let posterior = Forecaster::new().with_periods([period as f64]).fit(&times[..n], &y[..n])?;
    let (forecast, later) =
        (posterior.predict_observed(&times[n..])?, DVector::from_column_slice(&y[n..]));
    let scale =
        (period..n).map(|i| (y[i] - y[i - period]).abs()).sum::<f64>() / (n - period) as f64;
    let mut crps = 0.0;
    for share in (0..20).map(|k| 0.025 + 0.05 * f64::from(k)) {
        let errors = &later - forecast.quantile(share)?;
        crps += errors.map(|error| (share * error).max((share - 1.0) * error)).mean() / 10.0;
    }
    let error = (forecast.mean() - &later).abs().mean();
    Ok(vec![
        error / scale,
        crps / scale,
        forecast.coverage(&later, 0.95)?,
        forecast.coverage(&later, 0.8)?,
    ]
    .into())
}

pub fn m3(marks: &mut Marks) -> Outcome {
    for (name, period, mase, coverage) in
        [("monthly", 12, 0.79, 0.93), ("quarterly", 4, 1.04, 0.91)]
    {
        let rows: Vec<(String, f64, f64, u8)> = records(&format!("forecasting/m3_{name}"))?;
        let (series, began) = (Vec::from_iter(rows.chunk_by(|a, b| a.0 == b.0)), Instant::now());
        let all = series
            .par_iter()
            .map(|rows| scores(rows, period))
            .collect::<covary::Result<Vec<_>>>()?;
        marks.show(&format!("{name}: seconds"), began.elapsed().as_secs_f64());
        let average = |first, step| {
            let own = all.iter().skip(first).step_by(step);
            own.clone().sum::<DVector<f64>>() / own.count() as f64
        };
        let whole = average(0, 1);
        marks.at_most(&format!("{name}: MASE"), whole[0], mase);
        marks.show(&format!("{name}: scaled CRPS"), whole[1]);
        marks.at_least(&format!("{name}: within the 95% interval"), whole[2], coverage);
        marks.near(&format!("{name}: within the 80% interval"), whole[3], 0.8, 0.05);
        for (first, half) in [(0, "that chose the priors"), (1, "that did not")] {
            for (score, figure) in
                ["MASE", "scaled CRPS", "95%", "80%"].into_iter().zip(&average(first, 2))
            {
                marks.show(&format!("{name}, the half {half}: {score}"), *figure);
            }
        }
    }
    Ok(())
}

/// Each series with the RMSE of the Automatic Statistician, with products.
const ABCD: [(&str, f64); 13] = [
    ("01-airline", 32.86),
    ("02-solar", 0.3547),
    ("03-mauna", 1.324),
    ("04-wheat", 39.88),
    ("05-temperature", 2.737),
    ("06-internet", 6108.0),
    ("07-call-centre", 39.45),
    ("08-radio", 1.727),
    ("09-gas-production", 6717.0),
    ("10-sulphuric", 49.97),
    ("11-unemployment", 138.1),
    ("12-births", 26.9),
    ("13-wages", 13.9),
];

pub fn series(marks: &mut Marks) -> Outcome {
    let (mut logs, mut held) = ([0.0; 2], [0.0; 2]);
    for (name, theirs) in ABCD {
        let rows = table(&format!("forecasting/abcd/{name}"))?;
        let all = Data { x: rows.columns(0, 1).into(), y: rows.column(1).into() };
        let (past, later) = all.split(|row| rows[(row, 2)] == 1.0);
        let forecast = Forecaster::new().fit(&past.x, &past.y)?.predict_observed(&later.x)?;
        let searched =
            KernelSearch::new().fit(&past.x, &past.y)?.posterior().predict_observed(&later.x)?;
        let ratios = [forecast.rmse(&later.y)? / theirs, searched.rmse(&later.y)? / theirs];
        let shares = [forecast.coverage(&later.y, 0.95)?, searched.coverage(&later.y, 0.95)?];
        for (k, model) in ["forecaster", "kernel search"].into_iter().enumerate() {
            marks.show(
                &format!("{name}, {model}: RMSE over theirs ({:.2} covered)", shares[k]),
                ratios[k],
            );
            (logs[k], held[k]) = (logs[k] + ratios[k].ln() / 13.0, held[k] + shares[k] / 13.0);
        }
    }
    marks.at_most("forecaster: geometric mean", logs[0].exp(), 1.0);
    marks.show("forecaster: within the 95% interval", held[0]);
    marks.show("kernel search: geometric mean", logs[1].exp());
    marks.show("kernel search: within the 95% interval", held[1]);

    // The marks are the errors of Rasmussen & Williams' kernel, and of `Rbf + Periodic * Rbf + Matern`.
    for (name, first, rmse) in [("co2_sklearn_monthly", 1995.0, 1.76), ("airline", 1959.0, 47.1)] {
        let all = Data::read(&format!("series/{name}"))?;
        let (past, later) = all.split(|row| all.x[row] >= first);
        let forecast = Forecaster::new().fit(&past.x, &past.y)?.predict_observed(&later.x)?;
        marks.at_most(&format!("{name} from {first}: RMSE"), forecast.rmse(&later.y)?, rmse);
        marks.at_least(
            &format!("{name} from {first}: within the 95% interval"),
            forecast.coverage(&later.y, 0.95)?,
            0.85,
        );
    }

    let star = table("series/kic1430163")?;
    let flux = Targets::new(&star.column(1)).with_noise_std_devs(&star.column(2));
    let period = |gp: Gp| gp.fit(&star.column(0), &flux)?.gp().param("rotation.period");
    let gp = Gp::new(Rotation::new(1.0));
    let as_published = period(gp.clone().with_noise_variance(Param::fixed(0.0)))?;
    marks.near("KIC 1430163, with its error bars as the noise: period", as_published, 3.8, 0.15);
    marks.show("KIC 1430163, with more noise learned: period", period(gp)?);
    Ok(())
}
