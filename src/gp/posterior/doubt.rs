//! The doubt that a fitted posterior carries: about its mean's level, and about its other values.

use super::Posterior;
use super::conditioned::Level;
use super::stream::HeldRows;
use crate::Result;
use crate::data::Observations;
use crate::fit::{Doubt, Ensemble, HeldOut, Learned};
use crate::gp::mean::MeanForm;
use crate::gp::{Basis, Gp, Mean};
use crate::numeric::memory;
use crate::params::Tabulated;
use std::borrow::Cow;
use std::sync::Arc;

/// Past so many rows, an update trades the draws for a scale, so that it costs what one posterior does.
pub(crate) const MOST_ROWS_WITH_DRAWS: usize = 1000;

impl Gp {
    /// The constant function, if `fit` solves for the mean in closed form.
    pub(crate) fn level(&self) -> Option<Basis> {
        matches!(&self.mean.0, MeanForm::Constant(mean) if mean.is_plain())
            .then(|| Basis::polynomial(0))
    }

    /// The model with that level integrated out. It has the same parameters, but for the mean, which is last.
    pub(crate) fn without_level(&self) -> Cow<'_, Self> {
        self.level().map_or(Cow::Borrowed(self), |level| {
            Cow::Owned(self.clone().with_mean(Mean::basis(level)))
        })
    }
}

impl Posterior {
    /// The same posterior with the fitted values taken as known, as if it came from [`Gp::condition`].
    ///
    /// It has the same means and narrower error bars. With few rows it predicts many times faster.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0], [0.0, 0.8, 0.9, 0.1, -0.8]);
    /// let posterior = Gp::new(Matern::new(1.0)).fit(&x, &y)?;
    /// let (mean, variance) = posterior.plug_in()?.predict_at(&[5.0])?;
    /// assert_eq!((mean, variance), posterior.gp().condition(&x, &y)?.predict_at(&[5.0])?);
    /// assert!(variance < posterior.predict_at(&[5.0])?.1);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// None for this model. Those that must condition afresh can pass the memory limit.
    pub fn plug_in(&self) -> Result<Self> {
        Ok(Self { doubt: None, ..self.share() }.with_level(None))
    }

    /// With this `doubt`, and that about its level.
    pub(crate) fn with_doubt(self, doubt: Doubt) -> Result<Self> {
        let gp = self.gp.without_level();
        self.check_members(self.data(), doubt.values.len())?;
        let ensemble = Ensemble::new(doubt, |_, values| {
            Self::with_neighbors(gp.with_values(values), self.neighbors, self.data().clone())
                .map(Self::primed)
        })?;
        let level = self.gp.level();
        Ok(Self { doubt: Some(ensemble.into()), ..self }.with_level(level).primed())
    }

    /// With the doubt that these `draws` of the values show, given its own rows `held_out`.
    pub(crate) fn with_draws(
        self,
        draws: Vec<Vec<f64>>,
        held_out: HeldOut,
        learned: Learned,
    ) -> Result<Self> {
        let mut posterior = self.with_doubt(Doubt::at(draws))?;
        if let Some(ensemble) = posterior.doubt.as_mut().map(Arc::make_mut) {
            ensemble.weigh(&[held_out], learned, |member| Ok(vec![member.held_out()?]))?;
        }
        Ok(posterior)
    }

    /// That of a new observation, beside any that is known.
    pub(crate) fn expected_noise_variance(&self) -> f64 {
        let noise = |of: &Self| of.gp.values().noise_variance;
        self.doubt.as_ref().map_or(noise(self), |all| {
            all.doubt.noise_variance(noise(self), all.members.iter().map(noise))
        })
    }

    fn check_members(&self, data: &Observations, count: usize) -> Result<()> {
        let (size, advice) =
            (self.gp.plan_with(self.neighbors, data).cost.size, "use fewer rows, or `plug_in`");
        let what = "the doubt about the fitted values";
        memory::check_beside(what, size, count as f64 * size, self.gp.memory_limit, advice)
    }

    /// Its doubt for the same values on `more` rows. Those that are newer than the fit judge it fairly.
    fn reviewed(&self, more: Self) -> Result<Self> {
        let held_out = more.held_out()?;
        let Some(ours) = self.doubt.as_ref().filter(|_| more.data().len() <= MOST_ROWS_WITH_DRAWS)
        else {
            let noises = usize::from(!self.gp.noise_variance.is_fixed);
            let learned = Learned { noises, others: self.gp.kernel().tree().slots };
            return more.with_doubt(Doubt::of_many_rows(&[held_out], learned));
        };
        let mut more = more.with_doubt(ours.doubt.clone())?;
        if let Some(Ensemble { doubt, members }) = more.doubt.as_mut().map(Arc::make_mut) {
            doubt.review(
                &held_out,
                &members.iter().map(Self::held_out).collect::<Result<Vec<_>>>()?,
            );
        }
        Ok(more)
    }

    /// Makes a `change` to its rows, after which there are `rows`, and to those of each member. If it fails,
    /// all are as they were.
    pub(super) fn change_rows(
        &mut self,
        rows: usize,
        change: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (mut doubt, level) =
            (self.doubt.clone(), self.level.as_ref().map(|level| level.basis.clone()));
        let has_draws = doubt.as_ref().is_some_and(|ensemble| ensemble.doubt.has_draws());
        // A review costs what conditioning does, so there is one each time that the rows grow by √2. The 3
        // keeps those times off the powers of two, at which a sliding window would have one in every step.
        let stage = |rows: usize| (3 * rows as u128 * rows as u128).checked_ilog2();
        if has_draws && (rows > MOST_ROWS_WITH_DRAWS || stage(rows) > stage(self.counts()[0])) {
            let mut changed = self.plug_in()?;
            change(&mut changed)?;
            return self.reviewed(changed).map(|changed| *self = changed);
        }
        if let Some(held) = &doubt {
            if let HeldRows::Conditioned(whole) = &self.rows {
                self.check_members(&whole.data, held.members.len())?;
            }
            let changed = Ensemble::new(held.doubt.clone(), |index, _| {
                let mut member = held.members[index].share();
                change(&mut member).map(|()| member)
            });
            doubt = Some(changed?.into());
        }
        // The level's solution holds the factor, which would otherwise be copied.
        self.level = level.clone().map(Level::new);
        let outcome = change(self);
        self.level = level.map(Level::new);
        outcome.map(|()| self.doubt = doubt)
    }
}
