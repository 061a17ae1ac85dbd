//! Writes a form's structs as maps, and names its type.
//!
//! Forms leave out defaults, so they need their keys. MessagePack writes a struct without them, and
//! serde's `tag` and `flatten` can hide from us that it is the format.

use super::{FORMAT_KEY, TYPE_KEY};
use serde::ser::{
    Serialize, SerializeMap, SerializeSeq, SerializeStruct, SerializeStructVariant, SerializeTuple,
    SerializeTupleStruct, SerializeTupleVariant, Serializer,
};

/// Wraps a value, a serializer, or one of the serializer's parts.
pub(super) struct Writer<T> {
    inner: T,
    /// The type's name, if this is the outermost form.
    name: Option<&'static str>,
}

impl<T> Writer<T> {
    pub fn named(inner: T, name: &'static str) -> Self {
        Self { inner, name: Some(name) }
    }

    fn of(inner: T) -> Self {
        Self { inner, name: None }
    }
}

impl<T: Serialize + ?Sized> Serialize for Writer<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.inner.serialize(Writer { inner: serializer, name: self.name })
    }
}

type Name = &'static str;

macro_rules! scalars {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method(self, $($argument: $type),*) -> Result<S::Ok, S::Error> {
            self.inner.$method($($argument),*)
        }
    )*};
}

macro_rules! wrappers {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(
            self,
            $($argument: $type,)*
            value: &T,
        ) -> Result<S::Ok, S::Error> {
            self.inner.$method($($argument,)* &Writer::of(value))
        }
    )*};
}

macro_rules! collections {
    ($($method:ident($($argument:ident: $type:ty),*) -> $part:ident)*) => {$(
        type $part = Writer<S::$part>;

        fn $method(self, $($argument: $type),*) -> Result<Self::$part, S::Error> {
            self.inner.$method($($argument),*).map(Writer::of)
        }
    )*};
}

impl<S: Serializer> Serializer for Writer<S> {
    type Ok = S::Ok;
    type Error = S::Error;
    type SerializeStruct = Writer<S::SerializeMap>;

    fn serialize_struct(self, _: Name, len: usize) -> Result<Self::SerializeStruct, S::Error> {
        let inner = self.inner.serialize_map(Some(len + usize::from(self.name.is_some())))?;
        Ok(Writer { inner, name: self.name })
    }

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }

    scalars! {
        serialize_i8(v: i8) serialize_i16(v: i16) serialize_i32(v: i32) serialize_i64(v: i64)
        serialize_u8(v: u8) serialize_u16(v: u16) serialize_u32(v: u32) serialize_u64(v: u64)
        serialize_i128(v: i128) serialize_u128(v: u128) serialize_f32(v: f32) serialize_f64(v: f64)
        serialize_bool(v: bool) serialize_char(v: char) serialize_str(v: &str)
        serialize_bytes(v: &[u8]) serialize_none() serialize_unit()
        serialize_unit_struct(name: Name)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }

    wrappers! {
        serialize_some()
        serialize_newtype_struct(name: Name)
        serialize_newtype_variant(name: Name, index: u32, variant: Name)
    }

    collections! {
        serialize_seq(len: Option<usize>) -> SerializeSeq
        serialize_map(len: Option<usize>) -> SerializeMap
        serialize_tuple(len: usize) -> SerializeTuple
        serialize_tuple_struct(name: Name, len: usize) -> SerializeTupleStruct
        serialize_tuple_variant(name: Name, index: u32, variant: Name, len: usize) -> SerializeTupleVariant
        serialize_struct_variant(name: Name, index: u32, variant: Name, len: usize) -> SerializeStructVariant
    }
}

impl<S: SerializeMap> SerializeStruct for Writer<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_field<T>(&mut self, key: Name, value: &T) -> Result<(), S::Error>
    where
        T: Serialize + ?Sized,
    {
        self.inner.serialize_entry(key, &Writer::of(value))?;
        match self.name {
            Some(name) if key == FORMAT_KEY => self.inner.serialize_entry(TYPE_KEY, name),
            _ => Ok(()),
        }
    }

    fn end(self) -> Result<S::Ok, S::Error> {
        self.inner.end()
    }
}

macro_rules! parts {
    ($($part:ident { $($method:ident($($key:ident)?))* })*) => {$(
        impl<S: $part> $part for Writer<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T>(&mut self, $($key: Name,)? value: &T) -> Result<(), S::Error>
            where
                T: Serialize + ?Sized,
            {
                self.inner.$method($($key,)? &Writer::of(value))
            })*

            fn end(self) -> Result<S::Ok, S::Error> {
                self.inner.end()
            }
        }
    )*};
}

parts! {
    SerializeSeq { serialize_element() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeStructVariant { serialize_field(key) }
}
