//! A model's one table of parameters.

use super::{NamedParam, Param, Role};
use crate::{Error, Result};
use std::collections::HashMap;

/// The distinct parameters of a model. Each fills one *slot* in its formulas, or several if it
/// is shared.
#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    params: Vec<NamedParam>,
    /// The parameter that fills each slot.
    owners: Vec<usize>,
    slot_values: Vec<f64>,
    /// Builders cannot fail, so faults wait here, with their parameters, until the model is used.
    faults: Vec<(usize, String)>,
}

impl Table {
    pub fn new(slots: impl IntoIterator<Item = NamedParam>) -> Self {
        let mut table = Self::default();
        let mut conflicts = Vec::new();
        let mut by_name = HashMap::new();
        for mut slot in slots {
            if let Some(name) = &slot.param.shared {
                slot.name.clone_from(name);
            }
            table.slot_values.push(slot.value());
            let owner = *by_name.entry(slot.name.clone()).or_insert(table.params.len());
            table.owners.push(owner);
            let conflict = match table.params.get_mut(owner) {
                None => {
                    table.params.push(slot);
                    None
                }
                Some(first) if first.param.shared.is_some() && slot.param.shared.is_some() => {
                    first.kind.merge(&slot.kind);
                    first.param.merge(&slot.param)
                }
                Some(_) => Some("two different parameters have this name; rename one".into()),
            };
            conflicts.extend(conflict.map(|reason| (owner, reason)));
        }
        let faults = table.params.iter().map(|named| named.param.fault(named.kind.domain));
        let faults = faults.enumerate().filter_map(|(index, fault)| Some((index, fault?)));
        table.faults = faults.chain(conflicts).collect();
        table
    }

    pub fn params(&self) -> &[NamedParam] {
        &self.params
    }

    pub fn owners(&self) -> &[usize] {
        &self.owners
    }

    pub fn slot_values(&self) -> &[f64] {
        &self.slot_values
    }

    pub fn in_slot(&self, slot: usize) -> &NamedParam {
        &self.params[self.owners[slot]]
    }

    /// An item for each slot, from one for each parameter.
    pub fn spread<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.owners.iter().map(|&owner| values[owner]).collect()
    }

    /// The chain rule: a derivative by each parameter, from a derivative by each slot.
    pub fn gather(&self, by_slot: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.params.len()];
        self.owners.iter().zip(by_slot).for_each(|(&owner, term)| sums[owner] += term);
        sums
    }

    /// Adds `amount` to the value of the parameter in a slot, as far as it is free to move.
    pub fn raise(&self, values: &mut [f64], slot: usize, amount: f64) {
        let (named, value) = (self.in_slot(slot), &mut values[self.owners[slot]]);
        if named.is_free() {
            *value = (*value + amount).min(named.bounds().map_or(f64::MAX, |(_, upper)| upper));
        }
    }

    /// The constant mean, unless it is free. A model with none has taken its mean from the targets.
    pub fn fixed_mean(&self) -> Option<f64> {
        let mean = self.params.iter().find(|param| param.kind.role == Role::Mean);
        mean.map_or(Some(0.0), |mean| (!mean.is_free()).then(|| mean.value()))
    }

    pub fn index_of(&self, name: &str) -> Result<usize> {
        self.params.iter().position(|param| param.name == name).ok_or_else(|| Error::UnknownParam {
            name: name.into(),
            known: self.params.iter().map(|param| param.name.clone()).collect(),
        })
    }

    pub fn value_of(&self, name: &str) -> Result<f64> {
        Ok(self.params[self.index_of(name)?].value())
    }

    /// Gives the `slots` from which this table was made a new value for each parameter.
    pub fn assign<'a>(&self, values: &[f64], slots: impl IntoIterator<Item = &'a mut Param>) {
        slots
            .into_iter()
            .zip(&self.owners)
            .for_each(|(slot, &owner)| *slot = slot.with_value(values[owner]));
    }

    pub fn check(&self) -> Result<()> {
        self.check_where(|_| true)
    }

    /// The first fault of a parameter whose index is `wanted`.
    pub(super) fn check_where(&self, wanted: impl Fn(usize) -> bool) -> Result<()> {
        match self.faults.iter().find(|(index, _)| wanted(*index)) {
            Some((index, reason)) => Err(Error::param(&self.params[*index].name, reason)),
            None => Ok(()),
        }
    }
}

/// Numbers repeats: `rbf`, `rbf_2`, `rbf_3`. The first keeps its name when more are added.
#[derive(Default)]
pub(crate) struct UniqueNames {
    uses: HashMap<String, usize>,
}

impl UniqueNames {
    pub fn claim(&mut self, name: &str) -> String {
        let mut candidate = name.to_owned();
        while self.uses.contains_key(&candidate) {
            let uses = self.uses.entry(name.to_owned()).or_default();
            *uses += 1;
            candidate = format!("{name}_{uses}");
        }
        self.uses.insert(candidate.clone(), 1);
        candidate
    }
}
