//! The saved form of a parameter: a bare number, or a map if it has more to say.

use crate::params::{Family, Param, Prior};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;

pub(crate) struct SavedParam(pub Param);

/// One parameter, or one for each column.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum SavedParams {
    One(SavedParam),
    Each(Vec<SavedParam>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    value: f64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    fixed: bool,
    #[serde(default, deserialize_with = "super::given", skip_serializing_if = "Option::is_none")]
    lower: Option<f64>,
    #[serde(default, deserialize_with = "super::given", skip_serializing_if = "Option::is_none")]
    upper: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prior: Option<Family>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shared: Option<String>,
}

impl SavedParam {
    /// A default is left out, so that `fit` still starts it from the data.
    pub fn if_written(param: &Param) -> Option<Self> {
        param.is_written.then(|| Self(param.clone()))
    }

    pub fn or_default(saved: Option<Self>, default: f64) -> Param {
        saved.map_or(Param::default_of(default), |saved| saved.0)
    }
}

impl Serialize for SavedParam {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Param { value, is_fixed: fixed, bounds, prior, shared, .. } = self.0.clone();
        if self.0 == Param::new(value) {
            return serializer.serialize_f64(value);
        }
        // JSON has no infinity.
        let (lower, upper) = bounds.unzip();
        let [lower, upper] = [lower, upper].map(|bound| bound.filter(|bound| bound.is_finite()));
        Fields { value, fixed, lower, upper, prior: prior.map(|prior| prior.0), shared }
            .serialize(serializer)
    }
}

/// Written out, since an untagged enum's error would not name a misspelt key.
struct ParamReader {
    takes_list: bool,
}

impl<'de> Visitor<'de> for ParamReader {
    type Value = SavedParams;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, or a map with a `value`")
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<SavedParams, E> {
        Ok(SavedParams::One(SavedParam(value.into())))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<SavedParams, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<SavedParams, E> {
        self.visit_f64(value as f64)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<SavedParams, A::Error> {
        let Fields { value, fixed, lower, upper, prior, shared } =
            Fields::deserialize(MapAccessDeserializer::new(map))?;
        let bounds = lower
            .or(upper)
            .map(|_| (lower.unwrap_or(f64::NEG_INFINITY), upper.unwrap_or(f64::INFINITY)));
        Ok(SavedParams::One(SavedParam(Param {
            is_fixed: fixed,
            bounds,
            prior: prior.map(Prior),
            shared,
            ..value.into()
        })))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<SavedParams, A::Error> {
        match self.takes_list {
            true => Vec::deserialize(SeqAccessDeserializer::new(list)).map(SavedParams::Each),
            false => Err(Error::invalid_type(Unexpected::Seq, &self)),
        }
    }
}

impl<'de> Deserialize<'de> for SavedParams {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ParamReader { takes_list: true })
    }
}

impl<'de> Deserialize<'de> for SavedParam {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.deserialize_any(ParamReader { takes_list: false })? {
            SavedParams::One(param) => Ok(param),
            SavedParams::Each(_) => Err(Error::custom("expected one parameter")),
        }
    }
}
