//! The saved forms of the forecaster and its posterior.

use super::harmonics::HIGHEST_ORDER;
use super::member::{Choice, Member};
use super::posterior::ForecastPosterior;
use super::prior::{Forecaster, Scale};
use super::series::{check_rows, sorted};
use super::structure::{NoiseFactors, Structure};
use crate::Result;
use crate::data::{Observations, other_rows};
use crate::fit::Doubt;
use crate::saved::{self, Limit, Saved, SavedData, Version, saved_type};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedForecaster {
    #[serde(default)]
    covary_format: Version,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    periods: Option<Vec<f64>>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    scale: Option<Scale>,
    #[serde(default, skip_serializing_if = "Limit::is_default")]
    memory_limit: Limit,
}

impl Saved for Forecaster {
    type Form = SavedForecaster;

    fn to_form(&self) -> Result<SavedForecaster> {
        let Self { periods, scale, memory_limit } = self.check().map(|()| self.clone())?;
        Ok(SavedForecaster {
            covary_format: Version,
            periods,
            scale,
            memory_limit: Limit(memory_limit),
        })
    }

    fn from_form(
        SavedForecaster { periods, scale, memory_limit, .. }: SavedForecaster,
    ) -> Result<Self> {
        let forecaster = Self { periods, scale, memory_limit: memory_limit.0 };
        forecaster.check().map(|()| forecaster)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedForecastPosterior {
    covary_format: Version,
    prior: SavedForecaster,
    structure: Structure,
    models: Vec<Choice>,
    data: SavedData,
    /// How many of the rows were given to the fit, with any that were missing.
    fitted_rows: usize,
    outliers: Vec<usize>,
}

impl SavedForecastPosterior {
    fn is_sound(&self, data: &Observations) -> bool {
        let Self { structure, models, outliers, .. } = self;
        let NoiseFactors { recent, of_events } = &structure.noise_factors;
        let is_positive = |value: f64| value.is_normal() && value > 0.0;
        let suits = |choice: &Choice| {
            let is_counts = choice.transform.scale == Scale::Counts;
            let Doubt { scale, noise_scale, spread, shares, values } = &choice.doubt;
            let moves_periods = [*scale, *noise_scale] == [1.0; 2]
                && shares.is_empty()
                && values.len() <= 8
                && (1.0..=8.0).contains(spread);
            moves_periods
                && is_positive(choice.weight)
                && choice.transform.knee.is_finite()
                && (!is_counts || models.len() == 1)
        };
        [structure.span, structure.spacing].into_iter().all(is_positive)
            && structure.medians.len() + 1 == data.x.ncols()
            && structure.seasons.len().max(structure.shifts.len()).max(models.len()) <= 8
            && structure.seasons.iter().all(|own| {
                own.harmonics.first() == Some(&1)
                    && own.harmonics.is_sorted_by(|a, b| a < b)
                    && own.profile.is_sorted_by(|a, b| a.0 < b.0)
                    && own.profile.iter().all(|(order, amplitudes)| {
                        *order <= HIGHEST_ORDER && amplitudes.iter().all(|own| own.is_finite())
                    })
            })
            && structure.shifts.iter().chain(&structure.medians).all(|value| value.is_finite())
            && structure
                .events
                .iter()
                .chain(&structure.ignored)
                .all(|column| (1..data.x.ncols()).contains(column))
            && recent
                .map(|(_, factor)| factor)
                .iter()
                .chain(of_events)
                .all(|factor| (1.0..1e30).contains(factor))
            && models.iter().all(suits)
            && (models.iter().map(|choice| choice.weight).sum::<f64>() - 1.0).abs() < 1e-9
            && outliers.is_sorted_by(|a, b| a < b)
            && outliers.iter().all(|row| data.rows.binary_search(row).is_ok())
            && self.fitted_rows <= data.given_len()
    }
}

impl Saved for ForecastPosterior {
    type Form = SavedForecastPosterior;

    fn size(&self) -> f64 {
        SavedData::size(&self.fitted) * self.counts[0] as f64 / self.fitted.len() as f64
    }

    fn to_form(&self) -> Result<SavedForecastPosterior> {
        Ok(SavedForecastPosterior {
            covary_format: Version,
            prior: self.forecaster.to_form()?,
            structure: self.structure.clone(),
            models: self.members.iter().map(|member| Choice::clone(&member.choice)).collect(),
            data: SavedData::of(&self.data()?),
            fitted_rows: self.fitted.given_len(),
            outliers: self.outliers.clone(),
        })
    }

    fn from_form(mut form: SavedForecastPosterior) -> Result<Self> {
        let data = std::mem::take(&mut form.data).restore()?;
        if !form.is_sound(&data) || data.has_known_noise() {
            return Err(saved::damaged("its structure, models and rows do not agree"));
        }
        let forecaster = Forecaster::from_form(form.prior)?;
        let structure = Structure { memory_limit: forecaster.memory_limit, ..form.structure };
        let (fitted, later) = data.split_at(form.fitted_rows);
        check_rows(&sorted(&fitted))?;
        let gone = Vec::from_iter(
            form.outliers.iter().filter_map(|row| data.rows.binary_search(row).ok()),
        );
        let kept = sorted(&data.select(&other_rows(data.len(), &gone)));
        check_rows(&kept)?;
        if !form.models.iter().all(|choice| kept.y.iter().all(|&y| choice.transform.takes(y))) {
            return Err(saved::damaged("a model's scale does not suit its rows"));
        }
        let members = Member::all(&structure, &kept, form.models)?;
        Ok(Self {
            counts: [data.len(), data.given_len()],
            later: Vec::from_iter((later.given_len() > 0).then_some(later)),
            ..Self::new(forecaster, structure, members, fitted, form.outliers)
        })
    }
}

saved_type!(Forecaster, ForecastPosterior);
