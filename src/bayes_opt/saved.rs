//! The saved form of a search.

use super::acquisition::Rule;
use super::dimension::is_same;
use super::space::UnitCube;
use super::surrogate::{LastFit, default_gp};
use super::{Acquisition, Dimension, Goal, Optimizer, SearchSpace};
use crate::gp::{Gp, SavedGp};
use crate::numeric::Points;
use crate::params::Tabulated;
use crate::saved::{self, Saved, Version, damaged, saved_type};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedOptimizer {
    covary_format: Version,
    goal: Goal,
    /// Of the objectives after the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_goals: Vec<Goal>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    reference_point: Option<Vec<f64>>,
    #[serde(default, skip_serializing_if = "is_zero")]
    constraints: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    known_constraints: usize,
    space: SavedSpace,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    names: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    labels: Vec<SavedLabels>,
    acquisition: Rule,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    gp: Option<SavedGp>,
    /// As text, since TOML and many readers of JSON cannot hold every `u64`.
    seed: String,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    initial_points: Option<usize>,
    noise_free: bool,
    asked: u64,
    #[serde(default)]
    next_repeat: u64,
    trials: Vec<SavedTrial>,
    pending: Vec<Vec<f64>>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    last_fit: Option<LastFit>,
    /// Of the other objectives, and then the constraints.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_fits: Vec<LastFit>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedLabels {
    dimension: usize,
    labels: Vec<String>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedSpace {
    Dimensions(Vec<Dimension>),
    Candidates(Vec<Vec<f64>>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedTrial {
    point: Vec<f64>,
    /// Left out for a failure.
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    value: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_values: Vec<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    excesses: Vec<f64>,
    #[serde(default)]
    asked: bool,
}

impl Saved for Optimizer {
    type Form = SavedOptimizer;

    fn size(&self) -> f64 {
        let Ok(space) = self.checked_as_loaded() else { return 0.0 };
        let listed = space.listed.as_ref().map_or(0, |points| points.nrows());
        saved::size_of_rows((listed + self.trials.len(), space.columns() + self.outputs()))
    }

    fn to_form(&self) -> Result<SavedOptimizer> {
        let space = self.checked_as_loaded()?;
        if let Rule::CustomRule(_) = self.acquisition.0 {
            let reason = "its acquisition is code of your own, which cannot be saved; save a clone with a built-in one, and call `with_acquisition` after loading";
            return Err(Error::argument("optimizer to save", reason));
        }
        let trials = self.trials.iter().map(|trial| SavedTrial {
            point: trial.point.clone(),
            value: trial.value(),
            other_values: trial.values.iter().skip(1).copied().collect(),
            excesses: trial.excesses.clone(),
            asked: trial.was_asked,
        });
        let labels = space.names.categories.iter();
        let labels = labels.map(|(&dimension, own)| SavedLabels { dimension, labels: own.clone() });
        Ok(SavedOptimizer {
            covary_format: Version,
            goal: self.goals[0],
            other_goals: self.goals[1..].into(),
            reference_point: self.reference_point.clone(),
            constraints: self.constraints,
            known_constraints: self.known_constraints.max(space.known.len()),
            names: space.names.dimensions.clone(),
            labels: labels.collect(),
            space: match space.listed.as_ref().filter(|_| space.dimensions.is_empty()) {
                Some(candidates) => SavedSpace::Candidates(saved::rows(candidates)),
                None => SavedSpace::Dimensions(space.dimensions.clone()),
            },
            acquisition: self.acquisition.0.clone(),
            gp: self.gp.as_ref().map(Gp::to_form).transpose()?,
            seed: self.seed.to_string(),
            initial_points: self.initial_points,
            noise_free: self.is_noise_free,
            asked: self.asked,
            next_repeat: self.next_repeat,
            trials: trials.collect(),
            pending: self.pending.clone(),
            last_fit: self.fitted.first().cloned(),
            other_fits: self.fitted.iter().skip(1).cloned().collect(),
        })
    }

    fn from_form(form: SavedOptimizer) -> Result<Self> {
        let mut space = match form.space {
            SavedSpace::Dimensions(dimensions) => SearchSpace::new(dimensions),
            SavedSpace::Candidates(points) => SearchSpace::candidates(&points),
        };
        if !form.names.is_empty() {
            space = space.with_names(form.names);
        }
        space = form
            .labels
            .into_iter()
            .fold(space, |all, own| all.with_labels(own.dimension, own.labels));
        let mut optimizer = Self::pareto(space, [form.goal].into_iter().chain(form.other_goals));
        (optimizer.constraints, optimizer.known_constraints) =
            (form.constraints, form.known_constraints);
        optimizer.reference_point = form.reference_point;
        optimizer.acquisition = Acquisition(form.acquisition);
        optimizer.gp = form.gp.map(Gp::from_form).transpose()?;
        optimizer.seed =
            form.seed.parse().map_err(|_| damaged("its seed is not a whole number"))?;
        (optimizer.initial_points, optimizer.is_noise_free) =
            (form.initial_points, form.noise_free);
        for (index, trial) in form.trials.into_iter().enumerate() {
            let values = trial.value.map(|first| [&[first], &trial.other_values[..]].concat());
            optimizer
                .tell_constrained(&trial.point, values.ok_or(()), &trial.excesses)
                .map_err(|error| error.within("trial", index))?;
            optimizer.trials[index].was_asked = trial.asked;
        }
        let space = optimizer.checked_as_loaded()?;
        let read = |index| {
            space.read(&form.pending[index]).map_err(|error| error.within("pending point", index))
        };
        let pending = (0..form.pending.len()).map(read).collect::<Result<_>>()?;
        let fits = Vec::from_iter(form.last_fit.into_iter().chain(form.other_fits));
        if ![0, optimizer.outputs()].contains(&fits.len()) {
            return Err(damaged("it does not have a fit for each objective and constraint"));
        }
        let fits =
            fits.into_iter().enumerate().map(|(m, last)| restored(last, optimizer.gp_of(m), space));
        let fitted = fits.collect::<Result<Option<_>>>()?.unwrap_or_default();
        (optimizer.asked, optimizer.pending, optimizer.fitted) = (form.asked, pending, fitted);
        optimizer.next_repeat = form.next_repeat;
        Ok(optimizer)
    }
}

/// A fit of the user's model or else the default one, checked, if it can start the next.
fn restored(mut last: LastFit, gp: Option<&Gp>, space: &UnitCube) -> Result<Option<LastFit>> {
    let written = gp.cloned().unwrap_or_else(|| default_gp(space, 1.0, false));
    let gp = written.centred_on(Points::one(&vec![0.0; space.columns()]));
    // Format 1 fitted linear kernels about 0, which is no start for a fit about the data.
    let (before, after) = (written.params().len(), gp.params().len());
    if last.values.len() == before && before < after {
        return Ok(None);
    }
    if last.values.len() != after || last.warp.is_some_and(|own| !(own.is_normal() && own > 0.0)) {
        return Err(damaged("`last_fit` does not have a value for each parameter"));
    }
    for (value, param) in last.values.iter_mut().zip(gp.params()) {
        let mut ends = param.bounds().into_iter().flat_map(<[f64; 2]>::from);
        *value = ends.find(|&end| end.is_finite() && is_same(end, *value)).unwrap_or(*value);
    }
    gp.with_values(&last.values).check(space.columns()).map(|()| Some(last))
}

saved_type!(Optimizer);
