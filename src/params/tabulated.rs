//! How any model's parameters are changed.

use super::{Param, ParamChange, Table};
use crate::Result;

/// A model that holds its parameters as they were written, and a [`Table`] derived from them.
pub(crate) trait Tabulated: Clone {
    fn table(&self) -> &Table;

    /// The parameters as written, in the order of the table's slots.
    fn slots_mut(&mut self) -> impl Iterator<Item = &mut Param>;

    /// The model with its table derived afresh.
    fn tabulated(self) -> Self;

    /// The model with a parameter of this name, if that is one that only a fit would have added.
    fn reaching_to(&self, _name: &str) -> Self {
        self.clone()
    }

    /// The same model with a new value for each parameter.
    fn with_values(&self, values: &[f64]) -> Self {
        let mut model = self.clone();
        self.table().assign(values, model.slots_mut());
        model.tabulated()
    }

    /// The model with one parameter changed, unless the new one is invalid. Faults in others can wait.
    fn changed(&self, name: &str, change: impl ParamChange) -> Result<Self> {
        let (table, mut changed) = (self.table(), self.clone());
        let index = table.index_of(name)?;
        let param = change.applied_to(&table.params()[index].param);
        let is_own = |slot: &usize| table.owners()[*slot] == index;
        let own = changed.slots_mut().enumerate().filter(|(slot, _)| is_own(slot));
        own.for_each(|(_, written)| written.clone_from(&param));

        // Sharing it may have given it another name and place.
        let changed = changed.tabulated();
        let slot = (0..table.owners().len()).find(is_own);
        let successor = slot.map(|slot| changed.table().owners()[slot]);
        changed.table().check_where(|index| Some(index) == successor)?;
        Ok(changed)
    }
}
