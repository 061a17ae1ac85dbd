//! Saved models open, whole.

use super::*;
use crate::saving::assert_still_opens;
use covary::classification::{ClassPosterior, Classifier};
use covary::generalized::GeneralizedPosterior;

/// A quantile may be infinite, but not NaN.
fn probe(posterior: &GeneralizedPosterior) -> Vec<f64> {
    let Ok(prediction) = posterior.predict_observed(&QUERIES[1..2]) else { return Vec::new() };
    let quantile = prediction.quantile(0.8).unwrap()[0].clamp(f64::MIN, f64::MAX);
    [quantile]
        .into_iter()
        .chain(prediction.mean_log_density(&[0.5f64.max(quantile.floor())]))
        .collect()
}

#[test]
fn kept_files_still_open() {
    for source in EACH {
        let (rows, model) = written(source, 6, Matern::new);
        let model = if source == "poisson" || source == "varying_noise" {
            model.with_inducing_points(3)
        } else {
            model
        };
        let name = format!("2-generalized-{}", model.family().to_string().replace('_', "-"));
        assert_still_opens(&name, || model.condition(&rows.x, &rows.targets).unwrap(), probe);
    }
    let (rows, model) = written("varying_noise", 6, Rbf::new);
    assert_still_opens(
        "2-generalized-gp",
        || model.with_inducing_points(4),
        |model| {
            model
                .condition(&rows.x, &rows.targets)
                .map_or(Vec::new(), |posterior| probe(&posterior))
        },
    );
    let model = Classifier::new(Rbf::new(1.0)).with_inducing_points(2);
    assert_still_opens(
        "2-class-inducing",
        || model.condition(&[0.0, 1.0, 2.0], &[1, 1, 2]).unwrap(),
        |posterior: &ClassPosterior<u8>| {
            posterior
                .predict(&[1.5])
                .map_or(Vec::new(), |prediction| prediction.probabilities().as_slice().into())
        },
    );
}

#[test]
fn a_fitted_model_keeps_its_doubt_and_its_report() {
    for source in EACH {
        let rows = draw(source, 14, 1, 6);
        let mut posterior =
            crate::family_data::model(source, 1).fit(&rows.x, &rows.targets).unwrap();
        for _ in 0..2 {
            let loaded: GeneralizedPosterior =
                serde_json::from_str(&serde_json::to_string(&posterior).unwrap()).unwrap();
            assert_eq!(
                (probe(&loaded), loaded.to_string()),
                (probe(&posterior), posterior.to_string())
            );
            assert_ne!(
                loaded.latent().predict(&QUERIES),
                loaded.plug_in().unwrap().latent().predict(&QUERIES)
            );
            let more = draw(source, 3, 1, 6);
            posterior.update(&more.x, &more.targets).unwrap();
        }
    }
}
