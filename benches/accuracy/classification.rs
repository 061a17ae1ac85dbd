//! Ten-fold cross-validation, beside table 1 of Kuss & Rasmussen (2005).

use crate::common::{grid, observe, rng};
use crate::data::{Data, standardised};
use crate::{Marks, Outcome};
use covary::classification::{Classifier, Inference::*};
use covary::prelude::*;
use rand::seq::SliceRandom;
use std::time::Instant;

/// The error in percent and the information in bits, of Laplace's method and then of EP.
const PUBLISHED: [(&str, [[f64; 2]; 2]); 4] = [
    ("pima", [[22.77, 0.252], [22.63, 0.253]]),
    ("ionosphere", [[8.84, 0.591], [7.99, 0.661]]),
    ("sonar", [[15.36, 0.439], [13.85, 0.537]]),
    ("crabs", [[2.0, 0.682], [2.0, 0.908]]),
];

pub fn run(marks: &mut Marks) -> Outcome {
    for (name, [laplace, propagation]) in PUBLISHED {
        let data = Data::read(&format!("classification/{name}"))?;
        for (inference, published) in [
            (Laplace, Some(laplace)),
            (ExpectationPropagation, Some(propagation)),
            (Variational, None),
            (LeastSquares, None),
        ] {
            let [error, bits] =
                cross_validate(&Classifier::new(Rbf::new(1.0)).with_inference(inference), &data)?;
            let [of_error, of_bits] = ["error in %", "information in bits"]
                .map(|what| format!("{name}, {inference:?}: {what}"));
            if let Some(published) = published {
                marks.at_most(&of_error, error, published[0] + 2.0);
                marks.at_least(&of_bits, bits, published[1] - 0.04);
            } else {
                marks.show(&of_error, error);
                marks.show(&of_bits, bits);
            }
        }
    }
    Ok(())
}

fn cross_validate(model: &Classifier, Data { x, y }: &Data) -> Outcome<[f64; 2]> {
    let (x, mut order, mut totals) = (standardised(x), Vec::from_iter(0..y.len()), [0.0; 2]);
    order.shuffle(&mut rng(0));
    let labels = |rows: &[usize]| Vec::from_iter(rows.iter().map(|&row| y[row] == 1.0));
    for fold in 0..10 {
        let (test, train): (Vec<usize>, Vec<usize>) =
            (0..y.len()).partition(|&row| order[row] % 10 == fold);
        let prediction =
            model.fit(&x.select_rows(&train), &labels(&train))?.predict(&x.select_rows(&test))?;
        let (share, weight) = (y.select_rows(&train).mean(), test.len() as f64 / y.len() as f64);
        let entropy = -share * share.log2() - (1.0 - share) * (1.0 - share).log2();
        totals[0] += weight * 100.0 * (1.0 - prediction.accuracy(&labels(&test))?);
        totals[1] +=
            weight * (prediction.mean_log_probability(&labels(&test))? / 2f64.ln() + entropy);
    }
    Ok(totals)
}

/// The default fit to labels along a line, whose probability is Φ(2·sin t), at two lengths.
pub fn series(marks: &mut Marks) -> Outcome {
    let mut seconds = Vec::new();
    for n in [25_000, 100_000] {
        let (times, at) = (grid(0.0, 0.02 * n as f64, n), grid(3.0, 497.0, 1000));
        let labels =
            Vec::from_iter(observe(&times, |t| 2.0 * t.sin(), 1.0, 0).iter().map(|&f| f > 0.0));
        let began = Instant::now();
        let posterior = Classifier::new(Matern::new(1.0)).fit(&times, &labels)?;
        seconds.push(began.elapsed().as_secs_f64());
        let (latent, truth) =
            (posterior.latents()[0].predict(&at)?, observe(&at, |t| 2.0 * t.sin(), 0.0, 0));
        marks.show(&format!("{n} labelled times: seconds to fit"), seconds[seconds.len() - 1]);
        marks.at_most(
            &format!("{n} labelled times: the latent function's error"),
            latent.rmse(&truth)?,
            0.3,
        );
        marks.at_least(
            &format!("{n} labelled times: its 95% coverage"),
            latent.coverage(&truth, 0.95)?,
            0.93,
        );
    }
    marks.at_most("Four times the rows: the time, as a multiple", seconds[1] / seconds[0], 5.0);
    Ok(())
}
