//! A posterior's rows and their solution, whether or not a stream has changed them, and the predictor that they give.

use super::Posterior;
use super::conditioned::Level;
use super::stream::{Conditioned, HeldRows};
use crate::Result;
use crate::data::Observations;
use crate::gp::predict::Members;
use crate::gp::{Basis, Predictor, Process, Trend, sealed};
use crate::numeric::{Points, memory};
use crate::solver::Solved;
use std::sync::Arc;

impl Posterior {
    /// With the doubt about the coefficients of a `basis`, for a mean that has none of its own.
    pub(crate) fn with_level(self, basis: Option<Basis>) -> Self {
        let rows = match &self.rows {
            HeldRows::Streamed(own) if basis.is_some() != self.level.is_some() => {
                let stream = Some(own.stream.clone()).filter(|own| own.has_basis());
                let streamed = stream.and_then(|own| own.streamed(basis.is_some()));
                streamed
                    .map_or_else(|| HeldRows::Conditioned(self.whole().clone()), HeldRows::Streamed)
            }
            HeldRows::Conditioned(own) => {
                HeldRows::Conditioned(Conditioned { frontier: None, ..own.clone() })
            }
            rows => rows.clone(),
        };
        Self { level: basis.map(Level::new), rows, ..self }
    }

    /// Conditions on all the rows of a stream, unless that has been done.
    pub(crate) fn try_whole(&self) -> Result<&Conditioned> {
        let own = match &self.rows {
            HeldRows::Conditioned(whole) => return Ok(whole),
            HeldRows::Streamed(own) => own,
        };
        if let Some(whole) = own.whole.get() {
            return Ok(whole);
        }
        let copies = 2.0 * (own.stream.len() * (own.stream.example().columns() + 3)) as f64;
        memory::check("a copy of the rows", copies, self.gp.memory_limit, "use fewer rows")?;
        let afresh = self.on(own.data().clone())?;
        Ok(own.whole.get_or_init(|| afresh.whole().clone()))
    }

    fn whole(&self) -> &Conditioned {
        self.try_whole().expect("a stream takes only rows that can be solved for, and have room")
    }

    pub(crate) fn data(&self) -> &Arc<Observations> {
        match &self.rows {
            HeldRows::Conditioned(whole) => &whole.data,
            HeldRows::Streamed(own) => own.data(),
        }
    }

    pub(crate) fn solved(&self) -> &Arc<Solved> {
        &self.whole().solved
    }

    pub(crate) fn trend(&self) -> Option<&Trend> {
        self.whole().trend.as_ref()
    }

    /// The number of rows, without and with those that were skipped.
    pub(super) fn counts(&self) -> [usize; 2] {
        match &self.rows {
            HeldRows::Conditioned(whole) => [whole.data.len(), whole.data.given_len()],
            HeldRows::Streamed(own) => [own.stream.len(), own.stream.given_len()],
        }
    }

    /// What predictions are made from.
    pub(crate) fn solved_with_level(&self) -> Result<(&Solved, Option<&Trend>)> {
        let plain = self.try_whole().map(|whole| (&*whole.solved, whole.trend.as_ref()))?;
        let Some(level) = self.level.as_ref().filter(|_| self.data().len() > 0) else {
            return Ok(plain);
        };
        if level.solved.get().is_none() {
            let features = level.basis.features(self.data().points().row(0), &[])?;
            let numbers = (5 * features.count + 2) as f64 * self.data().len() as f64;
            memory::check(
                "the doubt about the mean",
                numbers,
                self.gp.memory_limit,
                "use `plug_in`",
            )?;
            let solved =
                self.solved().doubting(features.matrix(self.data().points(), &self.data().rows)?);
            let with_trend = |solved: Solved| {
                let trend = Trend::about_zero(features, &solved);
                Arc::new((solved, trend))
            };
            level.solved.get_or_init(|| solved.map(with_trend));
        }
        Ok(level
            .solved
            .get()
            .and_then(Option::as_deref)
            .map_or(plain, |(solved, trend)| (solved, Some(trend))))
    }
}

impl sealed::Process for Posterior {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        let (solved, trend) = self.solved_with_level()?;
        let predictor = Predictor::of_gp(&self.gp, x, solved.at(self.data().points()), trend)?;
        Ok(Predictor {
            known_noise: Some((&self.data().known_noise, &self.typical_noise)),
            members: self.doubt.as_deref().map(|ensemble| ensemble as &dyn Members),
            ..predictor
        })
    }

    fn predictor_at(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        let HeldRows::Streamed(own) = &self.rows else { return self.predictor(x) };
        let evidence = own.ahead.at(own.stream.example());
        let predictor = Predictor::of_gp(&self.gp, x, evidence, own.trend.as_ref())?;
        if !own.ahead.serves(x) {
            return self.predictor(x);
        }
        Ok(Predictor {
            known_noise: Some((&own.stream, &self.typical_noise)),
            members: self.doubt.as_deref().map(|ensemble| ensemble as &dyn Members),
            is_ahead: true,
            ..predictor
        })
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.share())
    }
}
