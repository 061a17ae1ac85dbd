//! The saved form of a search.

use super::acquisition::Rule;
use super::dimension::is_same;
use super::surrogate::{LastFit, default_gp};
use super::{Acquisition, Dimension, Optimizer, SearchSpace};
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
    space: SavedSpace,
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
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Goal {
    Maximize,
    Minimize,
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
    #[serde(default)]
    asked: bool,
}

impl Saved for Optimizer {
    type Form = SavedOptimizer;

    fn size(&self) -> f64 {
        let Ok(space) = self.checked() else { return 0.0 };
        let listed = space.listed.as_ref().map_or(0, |points| points.nrows());
        saved::size_of_rows((listed + self.trials.len(), space.columns() + 1))
    }

    fn to_form(&self) -> Result<SavedOptimizer> {
        let space = self.checked()?;
        if let Rule::CustomRule(_) = self.acquisition.0 {
            let reason = "its acquisition is code of your own, which cannot be saved; save a clone with a built-in one, and call `with_acquisition` after loading";
            return Err(Error::argument("optimizer to save", reason));
        }
        let trials = self.trials.iter().map(|trial| SavedTrial {
            point: trial.point.clone(),
            value: trial.value,
            asked: trial.was_asked,
        });
        Ok(SavedOptimizer {
            covary_format: Version,
            goal: if self.sign > 0.0 { Goal::Maximize } else { Goal::Minimize },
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
            last_fit: self.fitted.clone(),
        })
    }

    fn from_form(form: SavedOptimizer) -> Result<Self> {
        let space = match form.space {
            SavedSpace::Dimensions(dimensions) => SearchSpace::new(dimensions),
            SavedSpace::Candidates(points) => SearchSpace::candidates(&points),
        };
        let mut optimizer = match form.goal {
            Goal::Maximize => Self::maximizing(space),
            Goal::Minimize => Self::minimizing(space),
        };
        optimizer.acquisition = Acquisition(form.acquisition);
        optimizer.gp = form.gp.map(Gp::from_form).transpose()?;
        optimizer.seed =
            form.seed.parse().map_err(|_| damaged("its seed is not a whole number"))?;
        (optimizer.initial_points, optimizer.is_noise_free) =
            (form.initial_points, form.noise_free);
        for (index, trial) in form.trials.into_iter().enumerate() {
            optimizer
                .tell(&trial.point, trial.value)
                .map_err(|error| error.within("trial", index))?;
            optimizer.trials[index].was_asked = trial.asked;
        }
        let space = optimizer.checked()?;
        let read = |index| {
            space.read(&form.pending[index]).map_err(|error| error.within("pending point", index))
        };
        let pending = (0..form.pending.len()).map(read).collect::<Result<_>>()?;
        let mut last_fit = form.last_fit;
        let written = optimizer.gp.clone().unwrap_or_else(|| default_gp(space, 1.0, false));
        let gp = written.centred_on(Points::one(&vec![0.0; space.columns()]));
        // Format 1 fitted linear kernels about 0, which is no start for a fit about the data.
        let (before, after) = (written.params().len(), gp.params().len());
        last_fit.take_if(|last| last.values.len() == before && before < after);
        if let Some(LastFit { values, .. }) = &mut last_fit {
            if values.len() != gp.params().len() {
                return Err(damaged("`last_fit` does not have a value for each parameter"));
            }
            for (value, param) in values.iter_mut().zip(gp.params()) {
                let mut ends = param.bounds().into_iter().flat_map(<[f64; 2]>::from);
                *value =
                    ends.find(|&end| end.is_finite() && is_same(end, *value)).unwrap_or(*value);
            }
            gp.with_values(values).check(space.columns())?;
        }
        (optimizer.asked, optimizer.pending, optimizer.fitted) = (form.asked, pending, last_fit);
        optimizer.next_repeat = form.next_repeat;
        Ok(optimizer)
    }
}

saved_type!(Optimizer);
