//! A whole saved model: a map in text, and one string of CBOR bytes in a binary format.
//!
//! Forms leave out defaults and will gain keys, which a format such as postcard cannot express,
//! having no keys. Under `tag`, `untagged` and `flatten` serde calls every format text, on one side
//! or on both, so what claims to be text may hold either.

use super::keys::{Keys, Names};
use super::writer::Writer;
use super::{Saved, TYPE_KEY};
use crate::numeric::memory::{self, DEFAULT_LIMIT};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, Error as _, MapAccess, Visitor};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::sync::OnceLock;

/// A type that users save, as opposed to a part of one. `saved_type!` implements it.
pub(crate) trait Named: Saved {
    /// Its name in files, which must never change.
    const NAME: &'static str;

    /// Where the keys of its form are kept, since serde wants them to be `'static`.
    fn keys() -> &'static OnceLock<Vec<&'static str>>;
}

pub(crate) fn serialize<T: Named<Form: Serialize>, S: Serializer>(
    model: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    // Each number is copied into the form, and is then up to 25 bytes of a buffer that doubles.
    let advice = "free some memory first";
    memory::check("saving", 8.0 * model.size(), DEFAULT_LIMIT, advice).map_err(S::Error::custom)?;
    let form = model.to_form().map_err(S::Error::custom)?;
    let form = Writer::named(&form, T::NAME);
    if serializer.is_human_readable() {
        return form.serialize(serializer);
    }
    let mut bytes = Vec::new();
    ciborium::into_writer(&form, &mut bytes).map_err(S::Error::custom)?;
    serializer.serialize_bytes(&bytes)
}

pub(crate) fn deserialize<'de, T: Named<Form: DeserializeOwned>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let visitor = MapOrBytes::<T>(PhantomData);
    let form = if !deserializer.is_human_readable() {
        visitor.visit_bytes(&serde_bytes::ByteBuf::deserialize(deserializer)?)
    } else if type_name::<D>().contains("FlatMapDeserializer") {
        // A flattened model shares its map, and serde gives it only its own keys only if it asks as a
        // struct. No other deserializer may be asked so, since it would refuse bytes.
        deserializer.deserialize_struct(T::NAME, keys::<T>(), visitor)
    } else {
        deserializer.deserialize_any(visitor)
    };
    T::from_form(form?).map_err(D::Error::custom)
}

struct MapOrBytes<T>(PhantomData<T>);

impl<'de, T: Named<Form: DeserializeOwned>> Visitor<'de> for MapOrBytes<T> {
    type Value = T::Form;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a saved `{}`", T::NAME)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T::Form, A::Error> {
        let keys = Keys::new(map, keys::<T>(), Some(T::NAME));
        T::Form::deserialize(MapAccessDeserializer::new(keys))
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<T::Form, E> {
        match ciborium::from_reader(bytes) {
            Ok(InCbor::<T>(form)) => Ok(form),
            Err(ciborium::de::Error::Semantic(_, reason)) => Err(E::custom(reason)),
            Err(error) => Err(E::custom(format!("the saved model cannot be read: {error}"))),
        }
    }
}

struct InCbor<T: Saved>(T::Form);

impl<'de, T: Named<Form: DeserializeOwned>> Deserialize<'de> for InCbor<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MapOrBytes::<T>(PhantomData)).map(Self)
    }
}

/// The form's fields, and the key that names its type.
fn keys<T: Named<Form: DeserializeOwned>>() -> Names {
    T::keys().get_or_init(|| {
        let mut fields = Vec::new();
        T::Form::deserialize(ListFields(&mut fields)).err();
        fields.push(TYPE_KEY);
        fields
    })
}

/// Notes the fields that a struct asks for, and then fails.
struct ListFields<'a>(&'a mut Vec<&'static str>);

impl<'de> Deserializer<'de> for ListFields<'_> {
    type Error = de::value::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        self.0.extend(fields);
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no data"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
