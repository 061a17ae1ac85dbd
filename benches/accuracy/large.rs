//! Sparse models and local experts on raw data, and a large exact fit.

use crate::data::{Data, standardised, table};
use crate::{Marks, Outcome};
use covary::local::LocalGp;
use covary::prelude::*;
use covary::sparse::SparseGp;
use nalgebra::DVector;
use std::time::Instant;

fn rmse(means: &DVector<f64>, test: &Data) -> f64 {
    means.metric_distance(&test.y) / (means.len() as f64).sqrt()
}

fn rbf(data: &Data) -> Gp {
    Gp::new(Rbf::ard(vec![1.0; data.x.ncols()]))
}

pub fn sparse(marks: &mut Marks) -> Outcome {
    let Data { x, y } = Data::read("series/snelson")?;
    let gp = Gp::new(Rbf::new(1.0)).with_mean(Param::fixed(y.mean()));
    let fitted = SparseGp::new(gp, 15).with_optimized_points().fit(&x, &y)?;
    marks.near("Snelson, 15 optimised points: bound", fitted.lower_bound(), -55.571, 0.001);
    let exact = fitted.gp().condition(&x, &y)?.log_marginal_likelihood();
    let whole = SparseGp::at(fitted.gp().clone(), &x).condition(&x, &y)?;
    marks.near(
        "Snelson, every point: bound less the exact",
        whole.lower_bound() - exact,
        0.0,
        1e-6,
    );

    for (name, splits, mark) in [("power", 5, 4.05), ("kin8nm", 1, 0.085), ("protein", 1, 4.45)] {
        let mut errors = [0.0; 2];
        for (train, test) in Data::splits(name)?.iter().take(splits) {
            let model = SparseGp::new(rbf(train), 100);
            for (error, model) in
                errors.iter_mut().zip([model.clone(), model.with_optimized_points()])
            {
                let fitted = model.fit(&train.x, &train.y)?;
                *error += rmse(&fitted.predict_mean(&test.x)?, test) / splits as f64;
            }
        }
        marks.show(&format!("{name}, 100 chosen points: RMSE"), errors[0]);
        marks.at_most(&format!("{name}, 100 optimised points: RMSE"), errors[1], mark);
    }
    Ok(())
}

pub fn local(marks: &mut Marks) -> Outcome {
    let folds = table("regression/kin40k_test_fold")?;
    let (train, test) = Data::read("regression/kin40k")?.split(|row| folds[row] == 0.0);
    let mixture = LocalGp::new().fit(&train.x, &train.y)?.predict_observed(&test.x)?.remove(0);
    let error = rmse(mixture.mean(), &test);
    marks.at_most("kin40k, local experts: RMSE", error, 0.15);
    marks.near("their 95% interval's coverage", mixture.coverage(&test.y, 0.95)?, 0.95, 0.03);
    let sparse = SparseGp::new(rbf(&train), 512).fit(&train.x, &train.y)?;
    marks.at_least(
        "kin40k, 512 chosen points: RMSE",
        rmse(&sparse.predict_mean(&test.x)?, &test),
        error,
    );
    Ok(())
}

/// As Wang et al. (2019): standardised data, Matérn 3/2 with one length scale, 25,600 rows to fit and 8,000 to test.
pub fn exact(marks: &mut Marks) -> Outcome {
    let all = standardised(&table("regression/kin40k")?);
    let [train, test] = [(0, 25_600), (32_000, 8000)].map(|(first, count)| Data {
        x: all.view((first, 0), (count, 8)).into(),
        y: all.column(8).rows(first, count).into(),
    });
    let began = Instant::now();
    let posterior = Gp::new(Matern::new(1.0).with_nu(1.5)).fit(&train.x, &train.y)?;
    marks.show("kin40k, exact fit: seconds", began.elapsed().as_secs_f64());
    let prediction = posterior.predict_observed(&test.x)?;
    marks.at_most("its RMSE", rmse(prediction.mean(), &test), 0.099);
    marks.show("its negative log density", -prediction.log_density(&test.y)?.mean());
    marks.show("its 95% interval's coverage", prediction.coverage(&test.y, 0.95)?);
    Ok(())
}
