//! Saved models in serde's other formats, inside users' own types, and under the wrong type.

use crate::common::*;
use crate::saving::{FORMAT, assert_refuses, elaborate, reloaded};
use approx::assert_relative_eq;
use covary::classification::{ClassPosterior, Classifier, Inference};
use covary::prelude::*;
use covary::sparse::{SparseGp, Summary};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The model's keys stand beside the tag, or under a key of their own.
#[derive(Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged<T> {
    Beside(T),
    Under { model: T },
}

#[derive(Serialize, Deserialize)]
struct Flattened<T> {
    id: u8,
    #[serde(flatten)]
    model: T,
    #[serde(flatten)]
    note: Note,
}

#[derive(Serialize, Deserialize)]
struct Note {
    author: String,
}

fn flattened<T>(model: T) -> Flattened<T> {
    Flattened { id: 7, model, note: Note { author: "me".into() } }
}

impl<T> Tagged<T> {
    fn model(self) -> T {
        let (Self::Beside(model) | Self::Under { model }) = self;
        model
    }
}

/// The value as serde_json's `arbitrary_precision` presents it, where each float is a map.
fn with_floats_as_text(value: Value) -> Value {
    match value {
        Value::Number(n) if n.is_f64() => json!({"$serde_json::private::Number": n.to_string()}),
        Value::Array(list) => list.into_iter().map(with_floats_as_text).collect(),
        Value::Object(map) => map.into_iter().map(|(k, v)| (k, with_floats_as_text(v))).collect(),
        other => other,
    }
}

/// MessagePack as it is by default, with no keys for structs.
fn through_message_pack<T: DeserializeOwned>(value: &impl Serialize) -> T {
    rmp_serde::from_slice(&rmp_serde::to_vec(value).unwrap()).unwrap()
}

fn through_cbor<T: DeserializeOwned>(value: &impl Serialize) -> T {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).unwrap();
    ciborium::from_reader(&bytes[..]).unwrap()
}

fn through_ron<T: DeserializeOwned>(value: &impl Serialize) -> T {
    ron::from_str(&ron::to_string(value).unwrap()).unwrap()
}

/// Every saved type goes through this, from `assert_still_opens`.
pub fn assert_survives_every_format<T: Serialize + DeserializeOwned>(model: &T) {
    let form = json!(model);
    assert!(form["covary_format"] == FORMAT && form["covary_type"].is_string());
    let copies: [T; _] = [
        through_ron(model),
        serde_json::from_value(with_floats_as_text(form.clone())).unwrap(),
        through_message_pack::<Tagged<T>>(&Tagged::Beside(model)).model(),
        through_message_pack::<Tagged<T>>(&Tagged::Under { model }).model(),
        through_message_pack::<Flattened<T>>(&flattened(model)).model,
    ];
    for (index, copy) in copies.iter().enumerate() {
        assert_eq!(json!(copy), form, "{index}");
    }
}

#[test]
fn a_model_can_stand_anywhere_in_a_users_type() {
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Either {
        Classifier(Classifier),
        Gp(Gp),
    }
    #[derive(Serialize, Deserialize)]
    enum External {
        Only { model: Gp },
    }
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "kind", content = "content")]
    enum Adjacent {
        Only(Gp),
    }
    #[derive(Serialize, Deserialize)]
    struct All(Tagged<Gp>, Tagged<Gp>, Flattened<Gp>, Flattened<External>, Adjacent, Either, Gp);

    let gp = || Gp::new(elaborate()).with_noise_variance(0.1).with_memory_limit(1 << 30);
    let all = All(
        Tagged::Beside(gp()),
        Tagged::Under { model: gp() },
        flattened(gp()),
        flattened(External::Only { model: gp() }),
        Adjacent::Only(gp()),
        Either::Gp(gp()),
        gp(),
    );
    let as_text = serde_json::from_value(with_floats_as_text(json!(all))).unwrap();
    for copy in [through_cbor::<All>(&all), through_message_pack(&all), as_text] {
        assert_eq!(json!(copy), json!(all));
    }
}

#[test]
fn people_can_write_ron() {
    let written = r#"(
        kernel: (type: "matern", nu: 1.5, length_scale: Some([2, (value: 3, fixed: true)])),
        inference: laplace,
    )"#;
    let kernel = Matern::ard([2.0.into(), Param::fixed(3.0)]).with_nu(1.5);
    let built = Classifier::new(kernel).with_inference(Inference::Laplace);
    assert_eq!(json!(ron::from_str::<Classifier>(written).unwrap()), json!(built));
}

#[test]
fn an_error_in_a_config_file_has_its_line() {
    for (written, line) in [
        ("noise_variance = 1\nmaen = 2\n[kernel]\ntype = 'rbf'", "line 2"),
        ("[kernel]\ntype = 'rbf'\n\nlengthscale = 2", "line 4"),
        ("[kernel]\ntype = 'matern'\nnu = 'half'", "line 3"),
    ] {
        let message = toml::from_str::<Gp>(written).unwrap_err().to_string();
        assert!(message.contains(line), "{message}");
    }
}

#[test]
fn a_file_loads_only_as_the_type_that_wrote_it() {
    let gp = Gp::new(Rbf::new(1.0));
    let bytes = rmp_serde::to_vec(&gp).unwrap();
    for message in [
        serde_json::from_str::<Classifier>(&json!(gp).to_string()).unwrap_err().to_string(),
        toml::from_str::<Classifier>(&toml::to_string(&gp).unwrap()).unwrap_err().to_string(),
        rmp_serde::from_slice::<Classifier>(&bytes).unwrap_err().to_string(),
        serde_json::from_value::<Flattened<Classifier>>(json!(flattened(&gp)))
            .err()
            .unwrap()
            .to_string(),
    ] {
        assert!(message.contains("a saved `Gp`, not a `Classifier`"), "{message}");
    }
    assert!(postcard::from_bytes::<Classifier>(&postcard::to_allocvec(&gp).unwrap()).is_err());

    // These keys are sorted, so unknown ones come before the format and the type.
    let classes = Classifier::new(Rbf::new(1.0)).condition(&[0.0, 1.0], &[1, 2]).unwrap();
    assert_refuses::<Gp>(json!(classes), &["`ClassPosterior`, not a `Gp`"]);
    assert_refuses::<Gp>(json!({"alpha": 1, "covary_format": FORMAT + 1}), &["upgrade"]);
    assert_refuses::<Gp>(json!({"alpha": 1, "kernel": {"type": "rbf"}}), &["`alpha`", "kernel"]);

    // Any kernel is a `BoxedKernel`, and can be pasted into a model.
    let kernel = json!(Rbf::new(1.0));
    assert_eq!(serde_json::from_value::<BoxedKernel>(kernel.clone()).unwrap().to_string(), "rbf");
    assert_eq!(json!(serde_json::from_value::<Gp>(json!({"kernel": kernel})).unwrap()), json!(gp));
}

#[test]
fn labels_of_a_users_own_type_come_back() {
    #[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
    enum Grade {
        Fail,
        Pass { mark: f32 },
        Other(char, Option<u64>),
    }
    let labels = [Grade::Fail, Grade::Pass { mark: 0.7 }, Grade::Other('x', Some(3))];
    let posterior = Classifier::new(Rbf::new(1.0)).condition(&[0.0, 1.0, 2.0], &labels).unwrap();
    let [.., binary] = reloaded(&posterior);
    for copy in [binary, through_ron::<ClassPosterior<Grade>>(&posterior)] {
        assert_eq!(copy.classes(), labels);
    }
}

/// Every float that is not whole, moved by two units in its last place.
fn misread(value: Value) -> Value {
    match value {
        Value::Number(n) => match n.as_f64().filter(|x| x.fract() != 0.0) {
            Some(x) => json!(x.next_up().next_up()),
            None => n.into(),
        },
        Value::Array(list) => list.into_iter().map(misread).collect(),
        Value::Object(map) => map.into_iter().map(|(k, v)| (k, misread(v))).collect(),
        other => other,
    }
}

#[test]
fn a_summary_whose_last_bits_were_misread_still_merges() {
    let x = scatter(200, 2, 1);
    let y = observe(x.row_iter(), |x| x[0].sin() + x[1], 0.1, 1);
    let rough = Matern::new(1.3).with_nu(1.3) * Periodic::new(2.7).on([0]);
    for kernel in [elaborate(), rough.boxed(), Rbf::new(300.1).on_sphere(6371.1).boxed()] {
        let gp = Gp::new(kernel).with_noise_variance(0.013).with_mean(0.1);
        let model = SparseGp::at(gp, &scatter(30, 2, 2));
        let [first, second] = [0..80, 80..200]
            .map(|rows| model.summarize(&x.rows_range(rows.clone()), &y[rows]).unwrap());
        let read: Summary = serde_json::from_value(misread(json!(first))).unwrap();
        let whole = model.condition(&x, &y).unwrap().predict(&x).unwrap();
        for (mut summary, other) in [(read.clone(), &second), (second.clone(), &read)] {
            summary.merge(other).unwrap();
            let merged = summary.posterior().unwrap().predict(&x).unwrap();
            assert_relative_eq!(merged.mean(), whole.mean(), epsilon = 1e-6);
        }
    }
}

#[test]
fn summaries_that_differ_by_more_than_rounding_do_not_merge() {
    let summary = |kernel: BoxedKernel| {
        let model = SparseGp::at(Gp::new(kernel).with_noise_variance(0.1), &[[1.0, 1.0]]);
        model.summarize(&[[0.0, 2.0]], &[1.0]).unwrap()
    };
    let matern = |length: f64, nu| Matern::new(length).with_nu(nu);
    for (one, other) in [
        (matern(1.0, 1.3).boxed(), matern(1.0 + 1e-12, 1.3).boxed()),
        (matern(1.0, 1.3).boxed(), matern(1.0, 1.300001).boxed()),
        (matern(1.0, 1.5).on([0]), matern(1.0, 1.5).on([1])),
        (matern(1.0, 1.5).on_sphere(60.0), matern(1.0, 1.5).on_sphere(60.00001)),
    ] {
        assert_says(summary(one).merge(&summary(other)), &["they differ"]);
    }
}
