//! The saved form of a kernel, which people can also write by hand.

use super::builtin::public::*;
use super::builtin::{REGISTRY, each_kernel};
use super::expression::placed;
use super::leaf::{KernelSpec, KeyType, KeyValue};
use super::{BoxedKernel, Kernel, Leaf, Node, Tree};
use crate::params::{NamedParam, Table};
use crate::saved::{self, Saved, SavedParam, SavedParams, Version, saved_type};
use crate::{Error, Result};
use serde::de::{Error as _, MapAccess, Visitor};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

/// Lists of terms within lists. Each is two levels of JSON, whose readers commonly stop at 128.
const MOST_LEVELS: usize = 50;

/// The keys that every kernel may have.
const COMMON_KEYS: [&str; 6] = ["covary_format", "type", "name", "on", "on_sphere", "terms"];

static KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let own = REGISTRY.iter().flat_map(|entry| entry.keys).map(|&(key, _)| key);
    COMMON_KEYS.into_iter().chain(BTreeSet::from_iter(own)).collect()
});

/// A leaf, a sum or a product, put on a sphere, then on columns, then under a name.
#[derive(Default)]
pub(crate) struct SavedKernel {
    pub covary_format: Option<Version>,
    r#type: String,
    name: Option<String>,
    on: Option<Vec<usize>>,
    on_sphere: Option<f64>,
    terms: Option<Vec<SavedKernel>>,
    spec: KernelSpec,
}

// These two are written out because the keys come from the registry.
impl Serialize for SavedKernel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let given = [
            self.covary_format.is_some(),
            true,
            self.name.is_some(),
            self.on.is_some(),
            self.on_sphere.is_some(),
            self.terms.is_some(),
        ];
        let common =
            Vec::from_iter(COMMON_KEYS.into_iter().zip(given).filter(|&(_, is_given)| is_given));
        let mut form =
            serializer.serialize_struct("SavedKernel", common.len() + self.spec.0.len())?;
        for (key, _) in common {
            match key {
                "covary_format" => form.serialize_field(key, &self.covary_format),
                "type" => form.serialize_field(key, &self.r#type),
                "name" => form.serialize_field(key, &self.name),
                "on" => form.serialize_field(key, &self.on),
                "on_sphere" => form.serialize_field(key, &self.on_sphere),
                _ => form.serialize_field(key, &self.terms),
            }?;
        }
        for (key, value) in self.spec.0.iter().cloned() {
            match value {
                KeyValue::Number(number) => form.serialize_field(key, &number),
                KeyValue::Count(count) => form.serialize_field(key, &count),
                KeyValue::One(param) => form.serialize_field(key, &SavedParam(param)),
                KeyValue::Each(params) => {
                    form.serialize_field(key, &Vec::from_iter(params.into_iter().map(SavedParam)))
                }
            }?;
        }
        form.end()
    }
}

impl<'de> Deserialize<'de> for SavedKernel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("SavedKernel", &KEYS, Self::default())
    }
}

#[derive(Deserialize)]
#[serde(transparent, bound = "T: Deserialize<'de>")]
struct NotNull<T>(#[serde(deserialize_with = "saved::given")] Option<T>);

#[derive(Deserialize)]
#[serde(transparent)]
struct Terms(#[serde(deserialize_with = "nested")] Option<Vec<SavedKernel>>);

impl<'de> Visitor<'de> for SavedKernel {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a kernel: a map with a `type`")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = BTreeSet::new();
        while let Some(found) = map.next_key::<String>()? {
            let key = *KEYS
                .iter()
                .find(|&&key| key == found)
                .ok_or_else(|| A::Error::unknown_field(&found, &KEYS))?;
            if !seen.insert(key) {
                return Err(A::Error::duplicate_field(key));
            }
            let mut own = REGISTRY.iter().flat_map(|entry| entry.keys);
            match (key, own.find(|&&(own, _)| own == key)) {
                (_, Some(&(_, key_type))) => {
                    self.spec.0.extend(read(&mut map, key_type)?.map(|value| (key, value)))
                }
                ("covary_format", _) => self.covary_format = map.next_value()?,
                ("type", _) => self.r#type = map.next_value()?,
                ("name", _) => self.name = map.next_value()?,
                ("on", _) => NotNull(self.on) = map.next_value()?,
                ("on_sphere", _) => NotNull(self.on_sphere) = map.next_value()?,
                _ => Terms(self.terms) = map.next_value()?,
            }
        }
        if seen.contains("type") { Ok(self) } else { Err(A::Error::missing_field("type")) }
    }
}

fn read<'de, A: MapAccess<'de>>(
    map: &mut A,
    key_type: KeyType,
) -> Result<Option<KeyValue>, A::Error> {
    Ok(match key_type {
        KeyType::Number => map.next_value::<NotNull<_>>()?.0.map(KeyValue::Number),
        KeyType::Count => map.next_value::<NotNull<_>>()?.0.map(KeyValue::Count),
        KeyType::Param | KeyType::Params => {
            map.next_value::<NotNull<_>>()?.0.map(|params| match params {
                SavedParams::One(param) => KeyValue::One(param.0),
                SavedParams::Each(params) => {
                    KeyValue::Each(params.into_iter().map(|param| param.0).collect())
                }
            })
        }
    })
}

fn too_deep() -> Error {
    Error::argument(
        "kernel",
        format!(
            "its terms are nested more than {MOST_LEVELS} levels deep, which is the limit when saved; write it as a flatter sum or product"
        ),
    )
}

/// Counts the depth, since not every format does, and the stack is finite.
fn nested<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<SavedKernel>>, D::Error> {
    thread_local!(static LEVELS: Cell<usize> = const { Cell::new(0) });
    let above = LEVELS.get();
    if above >= MOST_LEVELS {
        return Err(serde::de::Error::custom(too_deep()));
    }
    LEVELS.set(above + 1);
    let terms = Option::deserialize(deserializer);
    LEVELS.set(above);
    terms
}

impl SavedKernel {
    fn of(mut tree: &Tree, slots: &[NamedParam], levels: usize) -> Result<Self> {
        let mut saved = Self::default();
        if let Node::Named(name, child) = &tree.node {
            (saved.name, tree) = (Some(name.clone()), child);
        }
        if let Node::Columns(columns, child) = &tree.node {
            (saved.on, tree) = (Some(columns.clone()), child);
        }
        if let Node::Sphere(radius, child) = &tree.node {
            (saved.on_sphere, tree) = (Some(*radius), child);
        }
        let (r#type, terms) = match &tree.node {
            Node::Leaf(leaf) => return saved.with_leaf(&**leaf, slots),
            _ if levels >= MOST_LEVELS => return Err(too_deep()),
            Node::Product(factors) => ("product", &factors[..]),
            Node::Sum(terms) => ("sum", &terms[..]),
            // What is wrapped in another order becomes the one term of a sum.
            _ => ("sum", std::slice::from_ref(tree)),
        };
        if terms.is_empty() {
            return Err(Error::kernel(
                r#type,
                "it has no terms, so cannot be saved; use a `Constant`",
            ));
        }
        let terms = placed(terms, 0)
            .map(|(first, term)| Self::of(term, &slots[first..][..term.slots], levels + 1));
        Ok(Self { r#type: r#type.into(), terms: Some(terms.collect::<Result<_>>()?), ..saved })
    }

    fn with_leaf(self, leaf: &dyn Leaf, slots: &[NamedParam]) -> Result<Self> {
        let found = REGISTRY.iter().find_map(|entry| Some((entry, (entry.settings)(leaf)?)));
        let (entry, settings) =
            found.ok_or_else(|| saved::users_code(&format!("the kernel {:?}", leaf.label())))?;
        let value = |&(key, key_type): &(&'static str, KeyType)| {
            let setting = settings.iter().find(|&&(own, _)| own == key).map(|&(_, value)| value);
            let each = slots
                .iter()
                .filter(|slot| slot.name.split_once('[').is_some_and(|(name, _)| name == key));
            let each = Vec::from_iter(each.map(|slot| slot.param.clone()));
            // A default is left out, so that `fit` still starts it from the data.
            let name = key.trim_start_matches("learned_");
            let one = slots.iter().find(|slot| slot.name == name && slot.param.is_written);
            let value = match key_type {
                KeyType::Number => KeyValue::Number(setting?),
                KeyType::Count => KeyValue::Count(setting? as u32),
                _ if each.is_empty() => KeyValue::One(one?.param.clone()),
                _ => KeyValue::Each(each),
            };
            Some((key, value))
        };
        Ok(Self {
            r#type: entry.name.into(),
            spec: KernelSpec(entry.keys.iter().filter_map(value).collect()),
            ..self
        })
    }

    fn restore(mut self) -> Result<BoxedKernel> {
        let mut kernel = match (self.r#type.as_str(), self.terms.take()) {
            (chain @ ("sum" | "product"), terms) => {
                self.check_keys(&[])?;
                let terms = terms
                    .filter(|terms| !terms.is_empty())
                    .ok_or_else(|| self.fault("it needs a list of `terms`, with at least one"))?;
                let terms = terms.into_iter().map(Self::restore);
                if chain == "sum" {
                    terms.sum::<Result<_>>()?
                } else {
                    terms.product::<Result<_>>()?
                }
            }
            (name, terms) => {
                let Some(entry) = REGISTRY.iter().find(|entry| entry.name == name) else {
                    let known = Vec::from_iter(REGISTRY.iter().map(|entry| entry.name)).join(", ");
                    return Err(self
                        .fault(&format!("{name:?} is not a `type`; use {known}, sum or product")));
                };
                self.terms = terms;
                self.check_keys(entry.keys)?;
                (entry.restore)(&self.spec).map_err(|reason| self.fault(&reason))?
            }
        };
        kernel = self.on_sphere.into_iter().fold(kernel, Kernel::on_sphere);
        kernel = self.on.into_iter().fold(kernel, Kernel::on);
        Ok(self.name.into_iter().fold(kernel, Kernel::named))
    }

    /// Refuses any that its type does not have.
    fn check_keys(&self, keys: &[(&str, KeyType)]) -> Result<()> {
        for key in self.terms.iter().map(|_| "terms").chain(self.spec.0.iter().map(|&(key, _)| key))
        {
            let reason = match (keys.iter().find(|&&(own, _)| own == key), self.spec.get(key)) {
                (None, _) => format!("a {} kernel has no `{key}`; remove it", self.r#type),
                (Some((_, KeyType::Param)), Some(KeyValue::Each(_))) => {
                    format!("it has one `{key}`, not a list")
                }
                _ => continue,
            };
            return Err(self.fault(&reason));
        }
        Ok(())
    }

    fn fault(&self, reason: &str) -> Error {
        Error::kernel(self.name.as_ref().unwrap_or(&self.r#type), reason)
    }
}

fn check(kernel: &BoxedKernel) -> Result<()> {
    Table::new(kernel.params()).check()?;
    kernel.check_columns(0)
}

impl Saved for BoxedKernel {
    type Form = SavedKernel;

    fn to_form(&self) -> Result<SavedKernel> {
        let form = SavedKernel::of(self.tree(), &self.slots, 0);
        check(self)?;
        Ok(SavedKernel { covary_format: Some(Version), ..form? })
    }

    fn from_form(form: SavedKernel) -> Result<Self> {
        form.restore().and_then(|kernel| check(&kernel).map(|()| kernel))
    }
}

macro_rules! single_kernels {
    ($($type:ident),*) => {$(
        impl Saved for $type {
            type Form = SavedKernel;

            fn to_form(&self) -> Result<SavedKernel> {
                self.clone().boxed().to_form()
            }

            fn from_form(form: SavedKernel) -> Result<Self> {
                unboxed(&BoxedKernel::from_form(form)?, stringify!($type))
            }
        }

        saved_type!($type as Kernel);
    )*};
}

fn unboxed<K: Any + Clone>(kernel: &BoxedKernel, wanted: &str) -> Result<K> {
    let leaf =
        if let Node::Leaf(leaf) = &kernel.tree().node { Some(&**leaf as &dyn Any) } else { None };
    let reason = || format!("it is not a plain `{wanted}`; load it as a `BoxedKernel`");
    leaf.and_then(|leaf| leaf.downcast_ref().cloned())
        .ok_or_else(|| Error::kernel(&kernel.name(), reason()))
}

// All have one name, so that any loads as a `BoxedKernel`.
saved_type!(BoxedKernel as Kernel);
each_kernel!(single_kernels);
