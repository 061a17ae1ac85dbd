//! The doubt that a fitted posterior carries, and keeps as it takes more rows.

use super::solution::{GeneralizedSolution, Inferred};
use super::{GeneralizedGp, GeneralizedPosterior};
use crate::Result;
use crate::data::{Inputs, Outputs};
use crate::fit::{Doubt, Ensemble, Learned};
use crate::gp::MOST_ROWS_WITH_DRAWS;
use crate::inference::Thinned;
use crate::likelihood::Scatter;
use crate::params::{Role, Tabulated};
use std::sync::Arc;

impl GeneralizedPosterior {
    /// With this `doubt`. If it is of draws, and they have yet to be weighed, that takes what was `learned`.
    pub(super) fn with_doubt(mut self, doubt: Doubt, learned: Option<Learned>) -> Result<Self> {
        let model = self.model.without_level();
        let condition = |held: usize, model: &GeneralizedGp| {
            GeneralizedSolution::new(model, &self.data, false, held + 1)
        };
        let Ensemble { mut doubt, mut members } =
            Ensemble::new(doubt, |held, values| condition(held, &model.with_values(values)))?;
        if let Some(learned) = learned.filter(|_| !members.is_empty()) {
            let drawn = Vec::from_iter(members.iter().map(|member| vec![member.held_out.clone()]));
            doubt.weigh(std::slice::from_ref(&self.solution.held_out), &drawn, learned);
        }
        if doubt.has_draws()
            && matches!(model.scatter(), Scatter::Gaussian)
            && model.family.own.iter().any(|own| own.is_free())
        {
            // Under another warp the latent function is another quantity, so its own doubt is that under the fitted warp.
            let drawn = doubt.values.iter().zip(&mut members).map(|(values, member)| {
                let own = model.with_values(values);
                let fitted =
                    GeneralizedGp { family: model.family.clone(), ..own.clone() }.tabulated();
                let process = member.latent.process.clone();
                *member = condition(2 * doubt.values.len(), &fitted)
                    .unwrap_or_else(|_| GeneralizedSolution::clone(&self.solution));
                (own, process)
            });
            self.alternatives = drawn.collect();
        }
        let table = &self.model.table;
        for slot in
            (0..self.slots.len()).filter(|&slot| table.in_slot(slot).kind.role == Role::Noise)
        {
            let drawn = doubt.values.iter().map(|values| values[table.owners()[slot]]);
            self.slots[slot] = doubt.noise_variance(self.slots[slot], drawn);
        }
        if let (Some(process), Some(fitted)) = (&mut self.log_noise, &self.solution.log_noise) {
            let typical = |own: &Inferred| own.cavities.mean.mean().exp();
            let drawn = members.iter().filter_map(|member| member.log_noise.as_ref()).map(typical);
            let ratio = doubt.noise_variance(typical(fitted), drawn) / typical(fitted);
            process.mean += if ratio.is_normal() { ratio.ln() } else { 0.0 };
        }
        let members = members.into_iter().map(|member| member.latent.process).collect();
        self.latent.doubt = Some(Ensemble { doubt, members }.into());
        Ok(self)
    }

    /// The same with the fitted values taken as known, as if it came from [`GeneralizedGp::condition`]. It conditions afresh.
    ///
    /// # Errors
    /// If that would pass the memory limit.
    pub fn plug_in(&self) -> Result<Self> {
        Ok(Self {
            report: self.report.clone(),
            ..Self::new(self.model.clone(), self.data.clone(), false)?
        })
    }

    /// Adds rows after those held, with the parameters and any inducing points as they are. It conditions afresh, keeps any
    /// uncertainty about fitted values, and drops the [`fit_report`](Self::fit_report).
    ///
    /// Rows with no exposures or trials have those that all the earlier rows share.
    ///
    /// # Errors
    /// As [`GeneralizedGp::condition`], and if the columns differ from those held, or the rows lack exposures or trials that they need. The model is then as it was.
    pub fn update(
        &mut self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<()> {
        let shared = Some(self.typical())
            .filter(|&size| self.data.known_noise.iter().all(|&own| own == size));
        let more = self.model.read(x, y, shared)?;
        let data = Arc::new(self.data.followed_by(&more)?);
        self.model.check_data(&more)?;
        let mut updated = Self::new(self.model.thinned(&data)?, data, self.doubt().is_some())?;
        if let Some(doubt) = self.doubt() {
            let doubt = match doubt.has_draws() && updated.data.len() > MOST_ROWS_WITH_DRAWS {
                true => Doubt::of_many_rows(
                    std::slice::from_ref(&updated.solution.held_out),
                    Learned::of_free(self.model.params()),
                ),
                false => doubt.clone(),
            };
            updated = updated.with_doubt(doubt, None)?;
        }
        *self = updated;
        Ok(())
    }
}
