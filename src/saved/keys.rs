//! Passes a map's keys to a form, but for the one that names its type.

use super::reader::{Names, Reader};
use super::{FORMAT_KEY, TYPE_KEY, Version};
use serde::de::{
    DeserializeSeed, Deserializer, Error, IgnoredAny, IntoDeserializer, MapAccess, Visitor,
};
use std::fmt;
use std::marker::PhantomData;

pub(super) struct Keys<A> {
    map: A,
    /// The first key or the map's end, if it has been read already.
    first: Option<Option<String>>,
    /// The struct's fields, or none if they are unknown. A map that is no struct has `None`.
    fields: Option<Names>,
    /// The type that is being loaded, if this is the outermost form.
    wanted: Option<&'static str>,
}

impl<'de, A: MapAccess<'de>> Keys<A> {
    pub fn of_map(map: A) -> Self {
        Self { map, first: None, fields: None, wanted: None }
    }

    pub fn of_struct(map: A, fields: Names, wanted: Option<&'static str>) -> Self {
        Self { map, first: None, fields: Some(fields), wanted }
    }

    /// For a struct whose `first` key has been taken from the `map`.
    pub fn after(first: Option<String>, map: A) -> Self {
        Self { first: Some(first), ..Self::of_struct(map, &[], None) }
    }

    pub fn first_of(map: &mut A) -> Result<Option<String>, A::Error> {
        let key =
            map.next_key_seed(Sift { seed: PhantomData::<String>, holds_back: |_: &str| false })?;
        Ok(key.map(|(Key::Passed(key) | Key::Held(key, _))| key))
    }

    /// A saved model that is pasted into another keeps its type's name, which is then not checked.
    fn read_type(&mut self) -> Result<(), A::Error> {
        let found: String = self.map.next_value()?;
        match self.wanted.filter(|&wanted| wanted != found) {
            None => Ok(()),
            Some(wanted) => Err(A::Error::custom(format!(
                "the data is a saved `{found}`, not a `{wanted}`; load it as the type that wrote it"
            ))),
        }
    }

    /// A reader that sorts keys can put an unknown one before the version or the type that explains it.
    fn explain_unknown(&mut self, key: &str, fields: Names) -> Result<(), A::Error> {
        self.map.next_value::<IgnoredAny>()?;
        while let Some(later) = Self::first_of(&mut self.map)? {
            match later.as_str() {
                FORMAT_KEY => self.map.next_value::<Version>().map(drop)?,
                TYPE_KEY => self.read_type()?,
                _ => self.map.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Err(A::Error::unknown_field(key, fields))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Keys<A> {
    type Error = A::Error;

    fn next_key_seed<T>(&mut self, mut seed: T) -> Result<Option<T::Value>, A::Error>
    where
        T: DeserializeSeed<'de>,
    {
        let Some(fields) = self.fields else { return self.map.next_key_seed(seed) };
        if let Some(first) = self.first.take() {
            match first {
                Some(key) if key == TYPE_KEY => self.read_type()?,
                _ => return first.map(|key| seed.deserialize(key.into_deserializer())).transpose(),
            }
        }
        let is_outermost = self.wanted.is_some();
        let holds_back = |key: &str| {
            key == TYPE_KEY || (is_outermost && key < TYPE_KEY && !fields.contains(&key))
        };
        loop {
            match self.map.next_key_seed(Sift { seed, holds_back })? {
                None => return Ok(None),
                Some(Key::Passed(key)) => return Ok(Some(key)),
                Some(Key::Held(key, unused)) => {
                    seed = unused;
                    match key.as_str() {
                        TYPE_KEY => self.read_type()?,
                        _ => self.explain_unknown(&key, fields)?,
                    }
                }
            }
        }
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, A::Error> {
        self.map.next_value_seed(Reader(seed))
    }
}

/// Reads a key and passes it to the `seed`, unless it is one to hold back.
struct Sift<T, F> {
    seed: T,
    holds_back: F,
}

enum Key<V, T> {
    Passed(V),
    Held(String, T),
}

impl<'de, T: DeserializeSeed<'de>, F: Fn(&str) -> bool> DeserializeSeed<'de> for Sift<T, F> {
    type Value = Key<T::Value, T>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, T: DeserializeSeed<'de>, F: Fn(&str) -> bool> Visitor<'de> for Sift<T, F> {
    type Value = Key<T::Value, T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<Self::Value, E> {
        match (self.holds_back)(key) {
            true => Ok(Key::Held(key.into(), self.seed)),
            false => self.seed.deserialize(key.into_deserializer()).map(Key::Passed),
        }
    }
}
