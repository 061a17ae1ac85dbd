//! Reads a form from any format that describes itself, whether or not serde has buffered it.
//!
//! A struct is read from whichever kind of map the format has, and a float from a number or from the
//! map that serde_json's `arbitrary_precision` passes in its place. All else goes straight through,
//! so that errors keep their line and column.

use super::keys::{Keys, Names};
use serde::de::IntoDeserializer;
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};
use std::fmt;

/// The one key of the map that stands for a number. Its value is the number's text.
const NUMBER_KEY: &str = "$serde_json::private::Number";

/// Wraps a deserializer, one of its parts, or a seed.
pub(super) struct Reader<T>(pub T);

/// Wraps a visitor. The constant says what a map from the format may be, and a struct has its fields.
struct Visit<V, const EXPECTS: u8>(V, Names);

const MAP: u8 = 0;
const STRUCT: u8 = 1;
const STRUCT_OR_NUMBER: u8 = 2;

impl<'de, T: DeserializeSeed<'de>> DeserializeSeed<'de> for Reader<T> {
    type Value = T::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T::Value, D::Error> {
        self.0.deserialize(Reader(deserializer))
    }
}

macro_rules! hints {
    (as_any: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
            self.0.deserialize_any(Visit::<_, STRUCT_OR_NUMBER>(visitor, &[]))
        }
    )*};
    (scalars: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
            self.0.$method(visitor)
        }
    )*};
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(
            self,
            $($argument: $type,)*
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            self.0.$method($($argument,)* Visit::<_, MAP>(visitor, &[]))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Reader<D> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(Visit::<_, STRUCT>(visitor, fields))
    }

    fn is_human_readable(&self) -> bool {
        self.0.is_human_readable()
    }

    hints! { as_any: deserialize_any deserialize_f32 deserialize_f64 }

    hints! { scalars:
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_bytes
        deserialize_byte_buf deserialize_unit deserialize_identifier deserialize_ignored_any
    }

    hints! {
        deserialize_option() deserialize_seq() deserialize_map() deserialize_tuple(len: usize)
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_enum(name: &'static str, variants: Names)
    }
}

macro_rules! visits {
    ($($method:ident($($value:ident: $type:ty)?))*) => {$(
        fn $method<E: Error>(self, $($value: $type)?) -> Result<V::Value, E> {
            self.0.$method($($value)?)
        }
    )*};
    ($($method:ident: $part:ident)*) => {$(
        fn $method<A: $part<'de>>(self, part: A) -> Result<V::Value, A::Error> {
            self.0.$method(Reader(part))
        }
    )*};
}

impl<'de, V: Visitor<'de>, const EXPECTS: u8> Visitor<'de> for Visit<V, EXPECTS> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        if const { EXPECTS == MAP } {
            return self.0.visit_map(Reader(map));
        }
        let mut keys = Keys::new(map, self.1, None);
        if const { EXPECTS == STRUCT_OR_NUMBER } && keys.first_is(NUMBER_KEY)? {
            let number = keys.next_value::<String>()?.parse().map_err(A::Error::custom)?;
            return self.0.visit_f64(number);
        }
        self.0.visit_map(keys)
    }

    visits! {
        visit_i64(v: i64) visit_u64(v: u64) visit_i128(v: i128) visit_u128(v: u128) visit_f64(v: f64)
        visit_bool(v: bool) visit_str(v: &str) visit_bytes(v: &[u8]) visit_none() visit_unit()
    }

    visits! {
        visit_some: Deserializer visit_newtype_struct: Deserializer
        visit_seq: SeqAccess visit_enum: EnumAccess
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Reader<A> {
    type Error = A::Error;

    fn next_element_seed<T>(&mut self, seed: T) -> Result<Option<T::Value>, A::Error>
    where
        T: DeserializeSeed<'de>,
    {
        self.0.next_element_seed(Reader(seed))
    }

    fn size_hint(&self) -> Option<usize> {
        self.0.size_hint()
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Reader<A> {
    type Error = A::Error;

    fn next_key_seed<T>(&mut self, seed: T) -> Result<Option<T::Value>, A::Error>
    where
        T: DeserializeSeed<'de>,
    {
        self.0.next_key_seed(seed)
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, A::Error> {
        self.0.next_value_seed(Reader(seed))
    }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Reader<A> {
    type Error = A::Error;
    type Variant = Reader<A::Variant>;

    fn variant_seed<T>(self, seed: T) -> Result<(T::Value, Self::Variant), A::Error>
    where
        T: DeserializeSeed<'de>,
    {
        self.0.variant_seed(seed).map(|(name, variant)| (name, Reader(variant)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Reader<A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, A::Error> {
        self.0.newtype_variant_seed(Reader(seed))
    }

    hints! { tuple_variant(len: usize) struct_variant(fields: Names) }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Keys<A> {
    type Error = A::Error;

    fn next_key_seed<T>(&mut self, seed: T) -> Result<Option<T::Value>, A::Error>
    where
        T: DeserializeSeed<'de>,
    {
        self.next()?.map(|key| seed.deserialize(key.into_deserializer())).transpose()
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, A::Error> {
        self.map.next_value_seed(Reader(seed))
    }
}
