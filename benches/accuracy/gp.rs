//! Published likelihoods.

use crate::data::Data;
use crate::{Marks, Outcome};
use covary::prelude::*;

/// Rasmussen & Williams' model of Mauna Loa, from their θ₁ to θ₁₁ (section 5.4.3).
fn mauna_loa(t: [f64; 11]) -> Gp {
    let kernel = Rbf::new(t[1]).with_variance(t[0].powi(2))
        + Rbf::new(t[3]).with_variance(t[2].powi(2)) * Periodic::new(1.0).with_length_scale(t[4])
        + RationalQuadratic::new(t[6]).with_alpha(t[7]).with_variance(t[5].powi(2))
        + Rbf::new(t[9]).with_variance(t[8].powi(2));
    Gp::new(kernel).with_noise_variance(t[10].powi(2))
}

pub fn run(marks: &mut Marks) -> Outcome {
    let book = [66.0, 67.0, 2.4, 90.0, 1.3, 0.66, 1.2, 0.78, 0.18, 1.6 / 12.0, 0.19];
    let scikit_learn =
        [34.4, 41.8, 3.27, 180.0, 1.44, 0.446, 0.957, 17.7, 0.197, 0.138, 0.0336f64.sqrt()];
    for (what, file, theta, mark) in [
        ("Mauna Loa 1958-2003, the book's values", "series/co2_1958_2003", book, -108.633),
        (
            "Mauna Loa 1959-1997, scikit-learn's values",
            "series/co2_1959_1997",
            scikit_learn,
            -83.2147,
        ),
    ] {
        let Data { x, y } = Data::read(file)?;
        let posterior = mauna_loa(theta).with_mean(y.mean()).condition(&x, &y)?;
        marks.near(&format!("{what}: likelihood"), posterior.log_marginal_likelihood(), mark, 1e-4);
    }

    let Data { x, y } = Data::read("series/snelson")?;
    let gp = Gp::new(Rbf::new(1.0)).with_mean(Param::fixed(y.mean()));
    for (what, options) in [("local", FitOptions::local()), ("default", FitOptions::new())] {
        let likelihood = gp.fit_with(&x, &y, options)?.log_marginal_likelihood();
        marks.near(&format!("Snelson, {what} fit: likelihood"), likelihood, -55.5647, 1e-4);
    }
    let is_refused = matches!(gp.condition(&x, &y), Err(covary::Error::NeedsNoise { .. }));
    marks.at_least("Snelson with no noise is refused", f64::from(is_refused), 1.0);
    Ok(())
}
