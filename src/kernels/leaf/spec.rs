//! A built-in kernel as keys and values, from which its file restores it.

use crate::params::Param;

/// What a key holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KeyType {
    Number,
    Count,
    Param,
    /// One parameter, or one for each column.
    Params,
}

#[derive(Clone)]
pub(crate) enum KeyValue {
    Number(f64),
    Count(u32),
    One(Param),
    Each(Vec<Param>),
}

#[derive(Default)]
pub(crate) struct KernelSpec(pub Vec<(&'static str, KeyValue)>);

impl KernelSpec {
    pub fn get(&self, key: &str) -> Option<&KeyValue> {
        self.0.iter().find(|(own, _)| *own == key).map(|(_, value)| value)
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        if let KeyValue::Number(number) = self.get(key)? { Some(*number) } else { None }
    }

    pub fn count(&self, key: &str) -> Option<u32> {
        if let KeyValue::Count(count) = self.get(key)? { Some(*count) } else { None }
    }

    /// One that is left out is 1, and `fit` starts it from the data.
    pub fn param(&self, key: &str) -> Param {
        self.list(key).pop().unwrap_or(Param::default_of(1.0))
    }

    pub fn list(&self, key: &str) -> Vec<Param> {
        match self.get(key) {
            Some(KeyValue::One(param)) => vec![param.clone()],
            Some(KeyValue::Each(params)) => params.clone(),
            _ => Vec::new(),
        }
    }
}

/// A kernel's choices that are not parameters, by key.
pub(crate) type Settings = Vec<(&'static str, f64)>;
