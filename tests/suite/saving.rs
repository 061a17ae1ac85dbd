//! Saved models: round trips, kept files, files that people write, and damage.

use crate::common::*;
use approx::assert_relative_eq;
use covary::linear::{LinearModel, LinearPosterior};
use covary::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::path::PathBuf;

/// The model after JSON, TOML and postcard.
pub fn reloaded<T: Serialize + DeserializeOwned>(model: &T) -> [T; 3] {
    [
        serde_json::from_str(&serde_json::to_string(model).unwrap()).unwrap(),
        toml::from_str(&toml::to_string(model).unwrap()).unwrap(),
        postcard::from_bytes(&postcard::to_allocvec(model).unwrap()).unwrap(),
    ]
}

#[track_caller]
pub fn assert_refuses<T: DeserializeOwned + std::fmt::Debug>(form: Value, parts: &[&str]) {
    let message = serde_json::from_value::<T>(form).unwrap_err().to_string();
    parts.iter().for_each(|part| assert!(message.contains(part), "{part:?} is not in {message:?}"));
}

/// It uses every key of a kernel's form.
pub fn elaborate() -> BoxedKernel {
    let shared = Param::new(0.7).shared("width").with_prior(Prior::gamma(2.0, 1.0));
    Rbf::ard([shared.clone(), Param::new(2.0).with_bounds(0.1, f64::INFINITY)]).named("a \"b\" é")
        + (Periodic::new(Param::fixed(1.5)).with_length_scale(2.0)
            * Matern::new(shared).with_nu(0.8))
        .on([1])
        + RationalQuadratic::new(3.0)
            .with_alpha(Param::new(2.0).with_prior(Prior::log_normal(0.0, 1.0)))
            .on_sphere(60.0)
            .named("inner")
            .on([1, 0])
        + Polynomial::new(2).with_offset(0.5).with_variance(0.1) * Cosine::new(4.0)
        + Linear::new() * Constant::new(Param::new(0.2).with_prior(Prior::normal(0.2, 0.1)))
}

fn data() -> (nalgebra::DMatrix<f64>, Targets) {
    let x = scatter(12, 2, 1);
    let y = observe(x.row_iter(), |x| x[0].sin() + x[1], 0.1, 1);
    (x, Targets::new(&y).with_noise_variances(&grid(0.0, 0.02, 12)))
}

#[test]
fn kernels_priors_and_posteriors_come_back_to_the_last_bit() {
    let ((x, y), queries) = (data(), scatter(4, 2, 2));
    for kernel in all_kernels(2).into_iter().chain([elaborate()]) {
        for again in reloaded(&kernel) {
            assert_eq!((again.params(), again.to_string()), (kernel.params(), kernel.to_string()));
        }
        for mean in [Mean::from(Param::fixed(0.5)), Mean::linear()] {
            let gp = Gp::new(kernel.clone()).with_mean(mean).with_memory_limit(1 << 30);
            let posterior =
                gp.fit_with(&x, &y, FitOptions::local().with_max_evaluations(4)).unwrap();
            for again in reloaded(&gp) {
                assert_eq!(format!("{again:?}"), format!("{gp:?}"));
            }
            for again in reloaded(&posterior) {
                assert_eq!(again.predict_observed(&queries), posterior.predict_observed(&queries));
                assert_eq!(again.to_string(), posterior.to_string());
                assert_eq!(again.fit_report(), posterior.fit_report());
            }
        }
    }
    let single = Matern::new(2.0).with_nu(1.5);
    assert_eq!(reloaded(&single)[2].matrix(&x, &x), single.matrix(&x, &x));
    let empty = Gp::new(Rbf::new(1.0)).condition(&[0.0; 0], &[0.0; 0]).unwrap();
    assert_eq!(reloaded(&empty)[0].predict_at(&[1.0]).unwrap(), (0.0, 1.0));
}

fn linear_model() -> LinearModel {
    let covariance = [[2.0, 0.5, 0.0], [0.5, 1.0, 0.0], [0.0, 0.0, 3.0]];
    LinearModel::new(Basis::polynomial(1))
        .with_weight_mean(&[1.0, 2.0, 3.0])
        .with_weight_covariance(&covariance)
}

#[test]
fn linear_models_come_back() {
    let (x, y) = data();
    let posterior = linear_model().fit(&x, &y).unwrap();
    for (model, again) in reloaded(&linear_model()).into_iter().zip(reloaded(&posterior)) {
        assert_eq!(model.predict(&x), linear_model().predict(&x));
        assert_eq!(
            (again.predict(&x), again.to_string()),
            (posterior.predict(&x), posterior.to_string())
        );
    }
}

/// Where `tests/saved` keeps a file of this format.
pub fn kept(format: u64, name: &str, extension: &str) -> PathBuf {
    format!("{}/tests/saved/{format}-{name}.{extension}", env!("CARGO_MANIFEST_DIR")).into()
}

/// The format that is written today.
pub const FORMAT: u64 = 2;

/// Whether to write the kept files of today's format that are missing.
pub fn keeps_new_files() -> bool {
    std::env::var_os("COVARY_KEEP_FILES").is_some()
}

/// Today's files are all written together, once its forms are final.
pub fn last_kept_format() -> u64 {
    if kept(FORMAT, "gp", "json").exists() { FORMAT } else { FORMAT - 1 }
}

/// Checks a type whose first kept file is `tests/saved/<first>.json`, such as `1-gp`.
///
/// Each format's `.json` and `.postcard`, which are never rewritten, must predict what its
/// `.expected.json` says. What `model` writes today must come back from every serde format, and
/// survive damage.
pub fn assert_still_opens<T: Serialize + DeserializeOwned>(
    first: &str,
    model: impl FnOnce() -> T,
    predict: impl Fn(&T) -> Vec<f64>,
) {
    let (first, name) = first.split_once('-').unwrap();
    let model = model();
    let (text, bytes) =
        (serde_json::to_vec(&model).unwrap(), postcard::to_allocvec(&model).unwrap());
    let assert_opens = |text: &[u8], bytes: &[u8], expected: &[f64]| {
        for model in [serde_json::from_slice(text).unwrap(), postcard::from_bytes(bytes).unwrap()] {
            let found = predict(&model);
            assert_relative_eq!(found[..], expected, epsilon = 1e-9, max_relative = 1e-9);
        }
    };
    let expected = predict(&model);
    assert!(!expected.is_empty());
    assert_opens(&text, &bytes, &expected);
    crate::formats::assert_survives_every_format(&model);

    let extensions = ["json", "postcard", "expected.json"];
    if keeps_new_files() && !kept(FORMAT, name, "json").exists() {
        let contents = [&text, &bytes, &serde_json::to_vec(&expected).unwrap()];
        for (extension, contents) in extensions.into_iter().zip(contents) {
            std::fs::write(kept(FORMAT, name, extension), contents).unwrap();
        }
    }
    assert_survives_damage(&text, &bytes, &predict);
    for format in first.parse().unwrap()..=last_kept_format() {
        let [text, bytes, expected] =
            extensions.map(|extension| std::fs::read(kept(format, name, extension)).unwrap());
        assert_opens(&text, &bytes, &serde_json::from_slice::<Vec<f64>>(&expected).unwrap());
        if format < FORMAT {
            assert_survives_damage(&text, &bytes, &predict);
        }
    }
}

fn assert_survives_damage<T: DeserializeOwned>(
    text: &[u8],
    bytes: &[u8],
    predict: impl Fn(&T) -> Vec<f64>,
) {
    for cut in (0..text.len().min(bytes.len())).step_by(7) {
        assert!(serde_json::from_slice::<T>(&text[..cut]).is_err());
        assert!(postcard::from_bytes::<T>(&bytes[..cut]).is_err());
    }
    // Whatever one value is changed to, the model is refused or works.
    let form: Value = serde_json::from_slice(text).unwrap();
    for pointer in pointers(&form, String::new()) {
        for damage in [json!(-1), json!(0), json!(1e308), json!(u64::MAX), json!([]), json!(null)] {
            let mut damaged = form.clone();
            *damaged.pointer_mut(&pointer).unwrap() = damage;
            if let Ok(model) = serde_json::from_value::<T>(damaged) {
                assert!(predict(&model).iter().all(|number| number.is_finite()), "{pointer}");
            }
        }
    }
}

/// Where every value is, but for the third and later items of a list of numbers or of lists.
fn pointers(form: &Value, at: String) -> Vec<String> {
    let children: Vec<(String, &Value)> = match form {
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(list) => {
            let items = list.iter().enumerate().filter(|(i, item)| *i < 2 || item.is_object());
            items.map(|(i, item)| (i.to_string(), item)).collect()
        }
        _ => Vec::new(),
    };
    let below =
        children.into_iter().flat_map(|(key, child)| pointers(child, format!("{at}/{key}")));
    below.chain([at.clone()]).collect()
}

const PROBE: [f64; 2] = [0.3, -0.4];

fn probe(process: &(impl Process + std::fmt::Display)) -> Vec<f64> {
    assert!(!process.to_string().is_empty());
    process.predict_at(&PROBE).map_or(Vec::new(), |(mean, variance)| vec![mean, variance])
}

#[test]
fn kept_kernels_still_open() {
    assert_still_opens("1-kernel", elaborate, |kernel| {
        kernel.matrix(&[PROBE], &[[1.0, 0.5]]).map_or(Vec::new(), |matrix| matrix.data.into())
    });
}

#[test]
fn kept_priors_still_open() {
    let gp =
        || Gp::new(elaborate()).with_noise_variance(0.1).with_mean(2.0).with_memory_limit(1 << 30);
    assert_still_opens("1-gp", gp, probe);
}

#[test]
fn kept_posteriors_still_open() {
    let (x, y) = data();
    let gp = Gp::new(Matern::ard([Param::new(0.2).with_bounds(0.1, 0.3), 1.0.into()]));
    assert_still_opens("1-posterior", || gp.with_mean(Mean::linear()).fit(&x, &y).unwrap(), probe);
}

/// With origins, standardised columns, known noise and warnings about rows.
#[test]
fn kept_fits_to_raw_data_still_open() {
    let x = Vec::from_iter(scatter(12, 2, 0).row_iter().map(|x| [x[0] + 9.0, x[1]]));
    let mut y = observe(&x, |x| x[0] - x[1], 0.1, 0);
    y[3] = -9999.0;
    let y = Targets::new(&y).with_noise_variances(&grid(0.01, 0.03, 12));
    let gp = Gp::new(Linear::new() + Polynomial::new(2).on([1]));
    fn observed(process: &impl Process) -> Vec<f64> {
        process
            .predict_observed(&[PROBE])
            .map_or(Vec::new(), |at| vec![at.mean()[0], at.variance()[0]])
    }
    assert_still_opens("2-centred-posterior", || gp.fit(&x, &y).unwrap(), observed);
    let linear = LinearModel::new(Basis::polynomial(1));
    assert_still_opens("2-standardised-linear-posterior", || linear.fit(&x, &y).unwrap(), observed);
    let sparse = covary::sparse::SparseGp::new(gp.with_noise_variance(0.1), 3);
    assert_still_opens(
        "2-sparse-posterior-with-known-noise",
        || sparse.condition(&x, &y).unwrap(),
        observed,
    );

    let experts = covary::local::LocalGp::new().fit(&x, &y).unwrap();
    assert_eq!(
        (reloaded(&experts)[0].warnings(), experts.warnings().len()),
        (experts.warnings(), 1)
    );
    let report = linear.fit(&x, &y).unwrap().fit_report().unwrap().clone();
    assert_eq!(postcard::from_bytes(&postcard::to_allocvec(&report).unwrap()), Ok(report));
}

#[test]
fn kept_linear_models_still_open() {
    assert_still_opens("1-linear-model", linear_model, probe);
}

#[test]
fn kept_linear_posteriors_still_open() {
    let (x, y) = data();
    assert_still_opens::<LinearPosterior>(
        "1-linear-posterior",
        || linear_model().fit(&x, &y).unwrap(),
        probe,
    );
}

#[cfg(feature = "mcmc")]
#[test]
fn kept_draws_still_open() {
    let ((x, y), between) = (data(), |low, high| Param::new(high).with_bounds(low, high));
    let gp = Gp::new(Rbf::new(between(0.1, 5.0)).with_variance(Param::fixed(1.0)))
        .with_noise_variance(between(0.0, 1.0));
    let options = covary::mcmc::McmcOptions::new().with_chains(2).with_warm_up(50).with_draws(8);
    assert_still_opens(
        "1-mcmc",
        || gp.mcmc_with(&x, &y, options, &mut rng(1)).unwrap(),
        |draws| {
            assert!(!draws.to_string().is_empty());
            draws.predict(&[PROBE]).map_or(Vec::new(), |at| vec![at.mean()[0], at.variance()[0]])
        },
    );
}

#[test]
fn people_can_write_a_kernel_in_a_config_file() {
    let written = r#"
        type = "sum"
        [[terms]]
        type = "rbf"
        name = "trend"
        length_scale = 50
        [[terms]]
        type = "product"
        terms = [{ type = "periodic", period = { value = 1, fixed = true } }, { type = "matern", length_scale = [9.5] }]
    "#;
    let built =
        Rbf::new(50.0).named("trend") + Periodic::new(Param::fixed(1.0)) * Matern::ard([9.5]);
    assert_eq!(toml::from_str::<BoxedKernel>(written).unwrap().params(), built.params());
    assert_eq!(
        json!(Rbf::new(2.0)),
        json!({"covary_format": 2, "covary_type": "Kernel", "type": "rbf", "length_scale": 2.0})
    );

    for (form, parts) in [
        (json!({"type": "rbf", "lengthscale": 1}), &["lengthscale", "length_scale"][..]),
        (json!({"type": "rbf", "variance": {"value": 1, "fix": true}}), &["`fix`", "fixed"]),
        (json!({"type": "rbf", "period": 1}), &["rbf", "no `period`"]),
        (json!({"type": "RBF"}), &["\"RBF\"", "rbf, matern"]),
        (json!({"type": "rbf", "length_scale": "2"}), &["a number"]),
        (json!({"type": "rbf", "length_scale": -2}), &["rbf.length_scale", "positive"]),
        (json!({"type": "rbf", "length_scale": {"value": 2, "upper": 1}}), &["bounds"]),
        (json!({"type": "matern", "nu": 0}), &["matern", "nu"]),
        (json!({"type": "sum"}), &["terms"]),
        (json!({"length_scale": 2}), &["type"]),
    ] {
        assert_refuses::<BoxedKernel>(form, parts);
    }
    assert_refuses::<Rbf>(json!({"type": "matern"}), &["BoxedKernel"]);
}

#[test]
fn inconsistent_newer_and_deep_data_is_refused_clearly() {
    let (x, y) = data();
    let form = json!(Gp::new(Rbf::ard([1.0, 2.0])).condition(&x, &y).unwrap());
    for (pointer, value, parts) in [
        ("/covary_format", json!(FORMAT + 1), &["newer", "upgrade"][..]),
        ("/data/targets", json!([1.0]), &["expected 12", "found 1"]),
        ("/data/inputs/3", json!([1.0]), &["row 3"]),
        ("/data/noise_variances/3", json!(-1.0), &["row 3"]),
        ("/prior/kernel/length_scale", json!([1, 2, 3]), &["3", "column"]),
    ] {
        let mut damaged = form.clone();
        *damaged.pointer_mut(pointer).unwrap() = value;
        assert_refuses::<Posterior>(damaged, parts);
    }

    let text = r#"{"type":"sum","terms":["#.repeat(100_000);
    let mut reader = serde_json::Deserializer::from_str(&text);
    reader.disable_recursion_limit();
    let error = <BoxedKernel as serde::Deserialize>::deserialize(&mut reader).unwrap_err();
    assert!(error.to_string().contains("50 levels"), "{error}");

    let deep = |levels| {
        (0..levels).fold(Rbf::new(1.0).boxed(), |kernel, _| {
            (kernel + Constant::new(1.0)) * Constant::new(1.0)
        })
    };
    assert_eq!(reloaded(&deep(12))[2].params(), deep(12).params());
    assert!(serde_json::from_str::<BoxedKernel>(&json!(deep(25)).to_string()).is_ok());
    assert!(serde_json::to_string(&deep(26)).unwrap_err().to_string().contains("50 levels"));
}

#[test]
fn a_users_code_is_not_saved() {
    let mine = Formula { params: Vec::new(), value: |_, a, b| a[0] * b[0] };
    for (result, part) in [
        (serde_json::to_string(&Gp::new(Rbf::new(1.0) + mine)), "formula"),
        (
            serde_json::to_string(&Gp::new(Rbf::new(1.0)).with_mean(Mean::function(|x| x[0]))),
            "mean",
        ),
        (serde_json::to_string(&LinearModel::new(Basis::new(|x| [x[0]]))), "basis"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(part) && message.contains("set_param"), "{message}");
    }
}

#[test]
fn a_null_is_not_taken_for_a_default() {
    for key in ["variance", "length_scale", "nu", "on"] {
        assert_refuses::<BoxedKernel>(json!({"type": "matern", key: null}), &["null"]);
    }
    for key in ["noise_variance", "mean", "mean_degree", "memory_limit"] {
        assert_refuses::<Gp>(json!({"kernel": {"type": "rbf"}, key: null}), &["null"]);
    }
    for key in ["lower", "upper"] {
        let variance = json!({"value": 1, key: null});
        assert_refuses::<BoxedKernel>(json!({"type": "rbf", "variance": variance}), &["null"]);
    }
    assert_refuses::<BoxedKernel>(json!({"type": "sum", "terms": []}), &["at least one"]);
}

#[test]
fn rows_keep_their_numbers_when_some_were_skipped() {
    let y = Targets::new(&[1.0, f64::NAN, 3.0, f64::NAN]).skip_missing();
    let posterior = Gp::new(Rbf::new(1.0)).condition(&[0.0, 1.0, 2.0, 3.0], &y).unwrap();
    for mut again in reloaded(&posterior) {
        again.update(&[4.0], &[2.0]).unwrap();
        assert_eq!(again.given_rows(), [0, 2, 4]);
    }
}

#[test]
fn labels_that_sort_otherwise_are_not_called_damage() {
    use covary::classification::{ClassPosterior, Classifier};

    #[derive(Clone, Debug, PartialEq, PartialOrd, serde::Serialize)]
    enum Size {
        Small,
        Large,
    }
    let model = Classifier::new(Rbf::new(1.0));
    let sizes = model.condition(&[0.0, 1.0], &[Size::Small, Size::Large]).unwrap();
    assert_refuses::<ClassPosterior<String>>(json!(sizes), &["sort as they did"]);

    let words = model.condition(&[0.0, 1.0], &["small", "large"]).unwrap();
    let loaded: ClassPosterior<String> = serde_json::from_value(json!(words)).unwrap();
    assert_eq!(
        loaded.predict(&[0.2]).unwrap().probability_of("small"),
        words.predict(&[0.2]).unwrap().probability_of(&"small")
    );
}
