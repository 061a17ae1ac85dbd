//! What the saved forms of all models share. `docs/saving.md` describes the format.

mod data;
mod given;
mod keys;
mod outermost;
mod param;
mod reader;
mod writer;

#[cfg(feature = "serde")]
pub(crate) use data::SavedData;
pub(crate) use data::{rows, size_of_rows};
pub(crate) use given::given;
pub(crate) use outermost::{Named, deserialize, serialize};
#[cfg(feature = "serde")]
pub(crate) use param::{SavedParam, SavedParams};

use crate::data::Label;
use crate::numeric::memory::DEFAULT_LIMIT;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

const FORMAT: u64 = 2;

/// The first field of every form, and the key that follows it in the outermost one.
const FORMAT_KEY: &str = "covary_format";
const TYPE_KEY: &str = "covary_type";

/// A type that is saved as what defines it, and built again from that with all its checks.
pub(crate) trait Saved: Sized {
    type Form;

    /// About how many numbers its form holds, if that grows with the data.
    fn size(&self) -> f64 {
        0.0
    }

    fn to_form(&self) -> Result<Self::Form>;

    fn from_form(form: Self::Form) -> Result<Self>;
}

/// Implements serde's traits for types that are [`Saved`]. Files name a type as it is written here.
macro_rules! saved_type {
    (labelled $type:ident) => {
        $crate::saved::saved_type!(@ $type<L>, $type, L);
    };
    ($type:ident as $name:ident) => {
        $crate::saved::saved_type!(@ $type, $name);
    };
    (@ $type:ty, $name:ident $(, $label:ident)?) => {
        impl<$($label: $crate::data::Label)?> $crate::saved::Named for $type {
            const NAME: &'static str = stringify!($name);

            fn keys() -> &'static std::sync::OnceLock<Vec<&'static str>> {
                static KEYS: std::sync::OnceLock<Vec<&str>> = std::sync::OnceLock::new();
                &KEYS
            }
        }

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
    ($($type:ident),*) => {
        $($crate::saved::saved_type!($type as $type);)*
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

/// A memory limit, which forms leave out unless the user has set one. It cannot raise what the
/// process may use, since `memory::check` holds every request to that too.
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
