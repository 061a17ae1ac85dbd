//! Passes a struct's keys to a form, but for the one that names its type.

use super::{FORMAT_KEY, TYPE_KEY, Version};
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use std::fmt;

pub(super) struct Keys<A> {
    pub map: A,
    /// The first key or the map's end, if it has been read already.
    first: Option<Option<String>>,
    fields: Names,
    /// The type that is being loaded, if this is the outermost form.
    wanted: Option<&'static str>,
}

impl<'de, A: MapAccess<'de>> Keys<A> {
    pub fn new(map: A, fields: Names, wanted: Option<&'static str>) -> Self {
        Self { map, first: None, fields, wanted }
    }

    pub fn first_is(&mut self, key: &str) -> Result<bool, A::Error> {
        let first = self.next()?;
        Ok(self.first.insert(first).as_deref() == Some(key))
    }

    // One copy for each format, instead of one for each format and form.
    #[inline(never)]
    pub fn next(&mut self) -> Result<Option<String>, A::Error> {
        if let Some(first) = self.first.take() {
            return Ok(first);
        }
        let mut unknown = None::<String>;
        loop {
            let known = if unknown.is_some() { &[] } else { self.fields };
            match (self.map.next_key_seed(Key(known))?, &unknown) {
                (Some(key), _) if key == TYPE_KEY => self.read_type()?,
                (Some(key), Some(_)) if key == FORMAT_KEY => {
                    self.map.next_value::<Version>().map(drop)?
                }
                (Some(_), Some(_)) => self.map.next_value::<IgnoredAny>().map(drop)?,
                (None, Some(key)) => return Err(A::Error::unknown_field(key, self.fields)),
                // The version or the type may yet explain it.
                (Some(key), None) if is_unknown(&key, self.fields) => {
                    self.map.next_value::<IgnoredAny>()?;
                    unknown = Some(key);
                }
                (key, None) => return Ok(key),
            }
        }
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
}

/// Only a model's form is judged here. Another struct, such as a user's label, judges for itself.
fn is_unknown(key: &str, fields: Names) -> bool {
    fields.contains(&FORMAT_KEY) && !fields.contains(&key)
}

/// Reads a key, and refuses an unknown one while the format can still say where it stands. One that
/// sorting would put before the version or the type has to wait for them.
struct Key(Names);

impl<'de> DeserializeSeed<'de> for Key {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for Key {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<String, E> {
        if key > TYPE_KEY && is_unknown(key, self.0) {
            return Err(E::unknown_field(key, self.0));
        }
        Ok(key.into())
    }
}

pub(super) type Names = &'static [&'static str];
