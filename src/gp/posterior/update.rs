//! Adding and removing observations, and fitting again.

use super::Posterior;
use super::stream::{HeldRows, Stream};
use crate::data::{Inputs, Observations, Outputs};
use crate::fit::FitOptions;
use crate::gp::Gp;
use crate::gp::mean::Centred;
use crate::numeric::memory;
use crate::params::Tabulated;
use crate::solver::Plan;
use crate::{Error, Result};
use std::borrow::Borrow;
use std::collections::BTreeSet;

use std::sync::Arc;

impl Posterior {
    /// Adds observations after those held, in O(n²) each, with the parameters as they are.
    ///
    /// The result is that of conditioning on all the rows, to rounding, with any uncertainty about fitted values
    /// still in it. A [`fit_report`](Self::fit_report) no longer describes the rows, and is dropped.
    /// On the rare step that changes the
    /// [`jitter`](Self::jitter), the model is conditioned afresh. With the state-space solver, a row at the end of the series and a
    /// prediction beyond it take constant time. Anything else then conditions afresh, once, in O(n).
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// let gp = Gp::new(Matern::new(5.0)).with_noise_variance(0.01);
    /// let mut window = gp.condition(&[0.0, 1.0, 2.0], &[0.0, 0.2, 0.4])?;
    /// window.update(&[3.0], &[0.55])?;
    /// window.remove([0])?;
    ///
    /// let afresh = gp.condition(&[1.0, 2.0, 3.0], &[0.2, 0.4, 0.55])?;
    /// approx::assert_relative_eq!(window.mean_at(&[4.0])?, afresh.mean_at(&[4.0])?, epsilon = 1e-12);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Gp::condition`](crate::gp::Gp::condition), and if the columns differ from those held. The
    /// model is then as it was. An error about the values given counts rows within `x`; one about
    /// the whole model counts on from the rows given before.
    pub fn update(
        &mut self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<()> {
        self.take_in(&Observations::new(x, y)?)
    }

    pub(crate) fn take_in(&mut self, more: &Observations) -> Result<()> {
        self.gp.check_data(more)?;
        self.change_rows(self.counts()[0] + more.len(), |posterior| posterior.add(more))
    }

    /// Makes a `change` to its stream, if it can have one and the change is sound. If not, it is left with no stream.
    fn streams(&mut self, change: impl FnOnce(&Stream, &Gp) -> Option<Stream>) -> Result<bool> {
        let level = self.level.as_ref().map(|level| &level.basis);
        let changed = match &self.rows {
            HeldRows::Streamed(own) => change(&own.stream, &self.gp),
            _ if self.jitter > 0.0 => None,
            HeldRows::Conditioned(whole) => {
                Stream::new(&self.gp, whole, level).and_then(|stream| change(&stream, &self.gp))
            }
        };
        let Some(streamed) = changed.and_then(|stream| stream.streamed(level.is_some())) else {
            self.rows = HeldRows::Conditioned(self.try_whole()?.clone());
            return Ok(false);
        };
        streamed.stream.check_memory(&self.gp, self.counts()[0])?;
        (self.rows, self.report) = (HeldRows::Streamed(streamed), None);
        self.typical_noise.take();
        Ok(true)
    }

    /// With the pass over its rows made that a first update would need for a basis.
    pub(super) fn primed(mut self) -> Self {
        if let HeldRows::Conditioned(whole) = &mut self.rows {
            let stream =
                Stream::new(&self.gp, whole, self.level.as_ref().map(|level| &level.basis));
            whole.frontier = stream.filter(Stream::has_basis).map(|stream| stream.frontier.into());
        }
        self
    }

    /// Readies it to predict beyond its rows at no cost that grows with them.
    pub(crate) fn streaming(mut self) -> Result<Self> {
        let report = self.report.clone();
        self.streams(|stream, _| Some(stream.clone())).map(|_| Self { report, ..self })
    }

    fn add(&mut self, more: &Observations) -> Result<()> {
        if self.streams(|stream, gp| stream.followed_by(gp, more))? {
            return Ok(());
        } else if more.len() == 0 {
            Arc::make_mut(&mut self.rows.conditioned_mut().data).skipped_at_end += more.given_len();
            return Ok(());
        }
        self.check_copy(more.size())?;
        let data = Arc::new(self.data().followed_by(more)?);
        let plan = self.gp.plan_with(self.neighbors, &data);
        // For a large batch the threaded factorisation is quicker.
        if more.len() <= 8 + self.data().len() / 4 && self.solved().can_update(&plan) {
            let centred =
                self.centred("adding rows", &plan, f64::from(self.solved().is_shared()), &data)?;
            let system = self.gp.system(&plan, &data, &centred);
            if system.allows(self.jitter)
                && self.rows.conditioned_mut().solved.extend(&system, self.jitter)?
            {
                *self = Self {
                    neighbors: self.neighbors,
                    ..Self::of(self.gp.clone(), data, centred, self.solved().clone(), self.jitter)
                };
                return Ok(());
            }
        }
        self.on(data).map(|afresh| *self = afresh)
    }

    /// The targets less their mean, if there is room for some `new` factors beside the one that is held.
    fn centred(
        &self,
        what: &'static str,
        plan: &Plan,
        new: f64,
        data: &Observations,
    ) -> Result<Centred> {
        plan.check_memory(what, [1.0, new], self.gp.mean.working_size(data)?)?;
        self.gp.mean.centre(data, self.gp.memory_limit)
    }

    /// Refuses to copy the rows, with `more` numbers, if there is no room.
    fn check_copy(&self, more: f64) -> Result<()> {
        let numbers = 1.5 * (self.data().size() + more);
        memory::check("a copy of the rows", numbers, self.gp.memory_limit, "use fewer rows")
    }

    /// Removes observations, in O(n²) each, or for the oldest of a series in constant time on average. Otherwise it is as [`update`](Self::update).
    ///
    /// `rows` may come in any order. They count as warnings do: among all the rows given, with any
    /// that were [skipped](crate::Targets::skip_missing). Later rows move up, as in a `Vec`.
    ///
    /// # Errors
    /// If a row is out of range or is given twice, if the rest cannot be conditioned on, or if a
    /// second factor would pass the [memory limit](crate::gp::Gp::with_memory_limit). The model is then
    /// as it was.
    pub fn remove(&mut self, rows: impl IntoIterator<Item: Borrow<usize>>) -> Result<()> {
        let (mut gone, count) = (BTreeSet::new(), self.counts()[1]);
        for row in rows.into_iter().map(|row| *row.borrow()) {
            let fault = match row < count {
                true if gone.insert(row) => continue,
                true => format!("row {row} is given twice; give each once"),
                false => {
                    format!("there is no row {row} among the {count} given, which count from 0")
                }
            };
            return Err(Error::argument("rows", fault));
        }
        let gone = Vec::from_iter(gone);
        self.change_rows(self.counts()[0], |posterior| posterior.discard(&gone))
    }

    /// `given` is in ascending order.
    fn discard(&mut self, given: &[usize]) -> Result<()> {
        let is_start = given.last().is_some_and(|last| last + 1 == given.len());
        let dropping =
            |stream: &Stream, gp: &Gp| is_start.then(|| stream.without_first(gp, given.len()))?;
        if given.is_empty() || self.streams(dropping)? {
            return Ok(());
        }
        self.check_copy(0.0)?;
        let data = Arc::new(self.data().without(given));
        let gone = given.iter().filter_map(|row| self.data().rows.binary_search(row).ok());
        let gone = Vec::from_iter(gone);
        if gone.is_empty() {
            // Only skipped rows went, but the report's warnings count the rows as they stood.
            (self.rows.conditioned_mut().data, self.report) = (data, None);
            return Ok(());
        }
        let plan = self.gp.plan_with(self.neighbors, &data);
        if self.solved().can_update(&plan) {
            let centred = self.centred("removing rows", &plan, gone.len().min(2) as f64, &data)?;
            let system = self.gp.system(&plan, &data, &centred);
            if gone.len() <= 4 + data.len() / 256
                && system.allows(self.jitter)
                && let Some(solved) = self.solved().without(&gone, &system, self.jitter)?
            {
                *self = Self {
                    neighbors: self.neighbors,
                    ..Self::of(self.gp.clone(), data, centred, solved.into(), self.jitter)
                };
                return Ok(());
            }
        }
        self.on(data).map(|afresh| *self = afresh)
    }

    /// Learns the parameters again from the data held, by a local search from their present values.
    /// It maximises the marginal likelihood, whatever an earlier fit did: for another objective, use
    /// [`refit_with`](Self::refit_with).
    ///
    /// A value that an earlier fit drove to nothing or to infinity has no slope there, so if there
    /// is one, a second search starts with it brought back.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// let mut posterior = Gp::new(Rbf::new(1.0)).fit(&[0.0, 1.0, 2.0, 3.0], &[0.0, 0.8, 0.9, 0.1])?;
    /// posterior.update(&[4.0, 5.0], &[-0.8, -1.0])?;
    /// let before = posterior.log_marginal_likelihood();
    /// posterior.refit()?;
    /// assert!(posterior.log_marginal_likelihood() > before);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Gp::fit`](crate::gp::Gp::fit). The model is then as it was.
    pub fn refit(&mut self) -> Result<()> {
        self.refit_with(FitOptions::local())
    }

    /// [`refit`](Self::refit), with options. The default ones make it a global search.
    ///
    /// # Errors
    /// As [`Gp::fit_with`](crate::gp::Gp::fit_with). The model is then as it was.
    pub fn refit_with(&mut self, options: FitOptions<'_>) -> Result<()> {
        self.check_copy(0.0)?;
        let values: Vec<f64> = self.gp.params().iter().map(|param| param.value()).collect();
        let data = Observations::clone(self.data());
        *self = self.gp.with_values(&values).fit_near(self.neighbors, data, &options.reviving())?;
        Ok(())
    }
}
