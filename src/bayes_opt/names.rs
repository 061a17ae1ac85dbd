//! What dimensions and categories are called in printed results.

use crate::params::significant;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Names {
    /// One for each dimension, or none.
    pub dimensions: Vec<String>,
    /// For some dimensions, one for each category.
    pub categories: BTreeMap<usize, Vec<String>>,
}

impl Names {
    /// Such as `kelvin = 340, base = KOAc`, or with no names `[340.0, 2.0]`.
    pub fn describe(&self, point: &[f64]) -> String {
        if *self == Self::default() {
            return format!("{point:?}");
        }
        let each = point.iter().enumerate().map(|(d, &value)| {
            let value = match self.categories.get(&d) {
                Some(labels) => labels[value as usize].escape_debug().to_string(),
                None if value.fract() == 0.0 && value.abs() <= 1e15 => value.to_string(),
                None => significant(value, 6),
            };
            match self.dimensions.get(d) {
                Some(name) => format!("{} = {value}", name.escape_debug()),
                None => value,
            }
        });
        Vec::from_iter(each).join(", ")
    }
}
