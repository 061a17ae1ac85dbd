//! The saved form of the draws.

use super::McmcPosterior;
use super::options::FEWEST_DRAWS;
use crate::data::read_points;
use crate::params::Tabulated;
use crate::saved::{self, Saved, SavedData, Version, damaged, saved_type};
use crate::{Gp, Result};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedDraws {
    covary_format: Version,
    prior: <Gp as Saved>::Form,
    data: SavedData,
    chains: usize,
    divergences: usize,
    /// The names of the parameters that were drawn.
    sampled: Vec<String>,
    draws: Vec<Vec<f64>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<crate::fit::Warning>,
}

impl Saved for McmcPosterior {
    type Form = SavedDraws;

    fn size(&self) -> f64 {
        SavedData::size(&self.data) + saved::size_of_rows(self.draws().shape())
    }

    fn to_form(&self) -> Result<SavedDraws> {
        Ok(SavedDraws {
            covary_format: Version,
            prior: self.gp().to_form()?,
            data: SavedData::of(&self.data),
            chains: self.chains(),
            divergences: self.divergences(),
            sampled: self
                .sampled()
                .into_iter()
                .map(|param| self.gp().params()[param].name().into())
                .collect(),
            draws: saved::rows(self.draws()),
            warnings: self.warnings.clone(),
        })
    }

    fn from_form(form: SavedDraws) -> Result<Self> {
        let (gp, draws) = (Gp::from_form(form.prior)?, read_points(&form.draws, "the draws")?);
        let (count, chains) = (draws.nrows(), form.chains);
        if count.checked_rem(chains) != Some(0)
            || count / chains < FEWEST_DRAWS
            || draws.ncols() != gp.params().len()
        {
            let reason = format!(
                "{count} draws of {} values do not make {chains} chains for {} parameters",
                draws.ncols(),
                gp.params().len()
            );
            return Err(damaged(&reason));
        }
        form.draws.iter().try_for_each(|values| gp.with_values(values).table.check())?;
        let sampled =
            form.sampled.iter().map(|name| gp.table.index_of(name)).collect::<Result<Vec<_>>>()?;
        let varies = |param: &usize| draws.column(*param).min() < draws.column(*param).max();
        if (0..draws.ncols()).filter(varies).any(|param| !sampled.contains(&param)) {
            return Err(damaged("a parameter varies but is not among the `sampled`"));
        }
        let mut posterior =
            Self::new(gp, form.data.restore()?, draws, chains, &sampled, form.divergences);
        posterior.warnings = form.warnings;
        posterior.posterior(0).map(|_| posterior)
    }
}

saved_type!(McmcPosterior);
