//! What the saved forms of all models share. `docs/saving.md` describes the format.

mod data;
mod param;

pub(crate) use data::{SavedData, rows};
pub(crate) use param::{SavedParam, SavedParams};

use crate::data::Label;
use crate::linalg::memory::DEFAULT_LIMIT;
use crate::{Error, Result};
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const FORMAT: u64 = 1;

/// A type that is saved as what defines it, and built again from that with all its checks.
pub(crate) trait Saved: Sized {
    type Form;

    fn to_form(&self) -> Result<Self::Form>;

    fn from_form(form: Self::Form) -> Result<Self>;
}

/// Forms leave out defaults and will gain keys, which a format such as postcard cannot express,
/// having no keys. So every binary format carries the form as one string of CBOR.
pub(crate) fn serialize<S: Serializer>(
    model: &impl Saved<Form: Serialize>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let form = model.to_form().map_err(S::Error::custom)?;
    if serializer.is_human_readable() {
        return form.serialize(serializer);
    }
    let mut bytes = Vec::new();
    ciborium::into_writer(&form, &mut bytes).map_err(S::Error::custom)?;
    serializer.serialize_bytes(&bytes)
}

pub(crate) fn deserialize<'de, T: Saved<Form: DeserializeOwned>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let form = if deserializer.is_human_readable() {
        T::Form::deserialize(deserializer)?
    } else {
        let bytes = serde_bytes::ByteBuf::deserialize(deserializer)?;
        ciborium::from_reader(&bytes[..])
            .map_err(|error| D::Error::custom(format!("the saved model cannot be read: {error}")))?
    };
    T::from_form(form).map_err(D::Error::custom)
}

/// Reads a key that may be left out, but not be null: that is how JSON writes a NaN, which must not
/// turn into a default.
pub(crate) fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Implements serde's traits for types that are [`Saved`].
macro_rules! saved_type {
    (labelled $type:ident) => {
        $crate::saved::saved_type!(@ $type<L>, L);
    };
    (@ $type:ty $(, $label:ident)?) => {
        impl<$($label: $crate::data::Label + serde::Serialize)?> serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $crate::saved::serialize(self, serializer)
            }
        }

        impl<'de $(, $label: $crate::data::Label + serde::de::DeserializeOwned)?>
            serde::Deserialize<'de> for $type
        {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::saved::deserialize(deserializer)
            }
        }
    };
    ($($type:ty),*) => {
        $($crate::saved::saved_type!(@ $type);)*
    };
}

pub(crate) use saved_type;

/// The format's version. It comes first in a form, so newer data is named as such before any of
/// its keys can be taken for a misspelling.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(into = "u64", try_from = "u64")]
pub(crate) struct Version;

impl From<Version> for u64 {
    fn from(_: Version) -> u64 {
        FORMAT
    }
}

impl TryFrom<u64> for Version {
    type Error = String;

    fn try_from(found: u64) -> Result<Self, String> {
        match found {
            1..=FORMAT => Ok(Self),
            0 => Err("covary_format is 0, but versions count from 1; the data is damaged".into()),
            _ => Err(format!(
                "the data is in format version {found}, which is newer than this release's {FORMAT}; upgrade covary"
            )),
        }
    }
}

/// A memory limit, which forms leave out unless the user has set one.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Limit(pub u64);

impl Limit {
    pub fn is_default(&self) -> bool {
        self.0 == DEFAULT_LIMIT
    }
}

impl Default for Limit {
    fn default() -> Self {
        Self(DEFAULT_LIMIT)
    }
}

pub(crate) fn damaged(fault: &str) -> Error {
    Error::argument("saved model", format!("{fault}; the data is damaged"))
}

/// Classes are saved in ascending order, on which a model's values depend.
pub(crate) fn check_order<L: Label>(classes: &[L]) -> Result<()> {
    if classes.is_sorted_by(|a, b| a < b) {
        return Ok(());
    }
    let reason = format!(
        "its classes {classes:?} do not ascend as this type of label orders them; load it with labels that sort as they did when it was saved"
    );
    Err(Error::argument("saved model", reason))
}

pub(crate) fn users_code(part: &str) -> Error {
    let reason = format!(
        "{part} is code of your own, which cannot be saved; save the names and values of `params()`, and restore them with `set_param`"
    );
    Error::argument("model to save", reason)
}
