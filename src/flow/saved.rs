//! The saved forms of flow models.

use super::corridor::Corridor;
use super::prior::check_steps;
use super::scaling::Scalings;
use super::track::{StepLayout, sorted};
use super::{AnomalyDetector, Flow, FlowClassifier, FlowField, Motion};
use crate::data::{Classes, Label};
use crate::multi_output::MultiPosterior;
use crate::saved::{Saved, Version, check_order, damaged, saved_type};
use crate::{Gp, Result};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedFlow {
    #[serde(default)]
    covary_format: Version,
    motion: Motion,
    #[serde(
        default,
        deserialize_with = "crate::saved::given",
        skip_serializing_if = "Option::is_none"
    )]
    steps: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gp: Option<<Gp as Saved>::Form>,
}

impl Saved for Flow {
    type Form = SavedFlow;

    fn to_form(&self) -> Result<SavedFlow> {
        let steps = self.steps.map(check_steps).transpose()?;
        let gp = self.gp.as_ref().map(Gp::to_form).transpose()?;
        Ok(SavedFlow { covary_format: Version, motion: self.motion, steps, gp })
    }

    fn from_form(form: SavedFlow) -> Result<Self> {
        let steps = form.steps.map(check_steps).transpose()?;
        let gp = form.gp.map(Gp::from_form).transpose()?;
        Ok(Self { motion: form.motion, steps, gp })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedField {
    covary_format: Version,
    layout: StepLayout,
    starts: Vec<Vec<f64>>,
    #[serde(
        default,
        deserialize_with = "crate::saved::given",
        skip_serializing_if = "Option::is_none"
    )]
    corridor: Option<Corridor>,
    extents: Vec<f64>,
    pace: f64,
    components: <MultiPosterior as Saved>::Form,
}

impl Saved for FlowField {
    type Form = SavedField;

    fn size(&self) -> f64 {
        let paths = self.corridor.iter().flat_map(|corridor| &corridor.paths);
        let points = paths.map(|path| path.points.len()).sum();
        self.components.size() + crate::saved::size_of_rows((points, self.dimensions()))
    }

    fn to_form(&self) -> Result<SavedField> {
        Ok(SavedField {
            covary_format: Version,
            layout: self.layout,
            starts: self.starts.places.clone(),
            corridor: self.corridor.clone(),
            extents: self.extents.clone(),
            pace: self.pace,
            components: self.components.to_form()?,
        })
    }

    fn from_form(
        SavedField { layout, starts, corridor, extents, pace, components, .. }: SavedField,
    ) -> Result<Self> {
        let components = MultiPosterior::from_form(components)?;
        let (tracks, d) = (starts.len(), components.model().outputs());
        let sizes = [pace, layout.usual_extent, layout.least_deviation, layout.least_bandwidth];
        if !sizes.iter().chain(&extents).all(|size| size.is_finite() && *size > 0.0) {
            return Err(damaged("its layout, extents and pace must be positive"));
        }
        let is_whole = components.inputs().shape() == (tracks * check_steps(layout.steps)?, d + 1)
            && (d >= 2 && tracks > 0 && extents.len() == tracks)
            && starts.iter().all(|start| start.len() == d)
            && starts.iter().flatten().chain(components.targets()).all(|value| value.is_finite());
        if !is_whole {
            return Err(damaged("its starts, extents and steps do not match its components"));
        }
        corridor.iter().try_for_each(|corridor| check_corridor(corridor, layout.steps, d))?;
        Ok(Self { corridor, ..Self::new(layout, components, starts, sorted(extents), pace)? })
    }
}

fn check_corridor(
    Corridor { paths, offsets, excursions }: &Corridor,
    steps: usize,
    d: usize,
) -> Result<()> {
    let is_place = |place: &Vec<f64>| place.len() == d && place.iter().all(|at| at.is_finite());
    let is_whole = !paths.is_empty()
        && paths.iter().all(|path| path.points.len() > 1 && path.points.iter().all(is_place))
        && [offsets.len(), excursions.len()] == [steps; 2]
        && offsets.iter().chain(excursions).all(|&size| size > 0.0);
    is_whole
        .then_some(())
        .ok_or_else(|| damaged("its corridor does not match its steps and coordinates"))
}

fn check_scalings(Scalings { whole, beginnings }: &Scalings, fields: &[FlowField]) -> Result<()> {
    let is_whole = !beginnings.is_empty()
        && beginnings.iter().chain([whole]).all(|scaling| {
            [scaling.inverse_temperature, scaling.tail]
                .iter()
                .all(|size| size.is_finite() && *size > 0.0)
                && scaling.offsets.len() == fields.len()
                && scaling.offsets.iter().all(|offset| offset.is_finite())
        });
    is_whole.then_some(()).ok_or_else(|| damaged("its scalings do not match its classes"))
}

fn to_forms(fields: &[FlowField]) -> Result<Vec<SavedField>> {
    fields.iter().map(FlowField::to_form).collect()
}

fn from_forms(forms: Vec<SavedField>) -> Result<Vec<FlowField>> {
    let fields = forms.into_iter().map(FlowField::from_form).collect::<Result<Vec<_>>>()?;
    let are_alike = fields.windows(2).all(|pair| {
        pair[0].layout == pair[1].layout && pair[0].dimensions() == pair[1].dimensions()
    });
    if are_alike && !fields.is_empty() {
        Ok(fields)
    } else {
        Err(damaged("its fields are none, or differ in their layout"))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedFlowClassifier<L> {
    covary_format: Version,
    classes: Vec<L>,
    fields: Vec<SavedField>,
    #[serde(
        default,
        deserialize_with = "crate::saved::given",
        skip_serializing_if = "Option::is_none"
    )]
    scalings: Option<Scalings>,
}

impl<L: Label> Saved for FlowClassifier<L> {
    type Form = SavedFlowClassifier<L>;

    fn size(&self) -> f64 {
        self.fields.iter().map(FlowField::size).sum()
    }

    fn to_form(&self) -> Result<Self::Form> {
        Ok(SavedFlowClassifier {
            covary_format: Version,
            classes: self.classes.clone(),
            fields: to_forms(&self.fields)?,
            scalings: self.scalings.clone(),
        })
    }

    fn from_form(form: Self::Form) -> Result<Self> {
        check_order(&form.classes)?;
        Classes::new(&form.classes, form.fields.len())?;
        let fields = from_forms(form.fields)?;
        form.scalings.iter().try_for_each(|scalings| check_scalings(scalings, &fields))?;
        Ok(Self { classes: form.classes, fields, scalings: form.scalings })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedDetector {
    covary_format: Version,
    false_alarm_rate: f64,
    scores: Vec<f64>,
    fields: Vec<SavedField>,
}

impl Saved for AnomalyDetector {
    type Form = SavedDetector;

    fn size(&self) -> f64 {
        self.fields.iter().map(FlowField::size).sum()
    }

    fn to_form(&self) -> Result<SavedDetector> {
        let (false_alarm_rate, scores) = (self.false_alarm_rate, self.scores.clone());
        Ok(SavedDetector {
            covary_format: Version,
            false_alarm_rate,
            scores,
            fields: to_forms(&self.fields)?,
        })
    }

    fn from_form(form: SavedDetector) -> Result<Self> {
        if !form.scores.iter().all(|score| score.is_finite()) {
            return Err(damaged("its scores must be finite"));
        }
        Self::new(from_forms(form.fields)?, form.scores, form.false_alarm_rate)
    }
}

saved_type!(Flow, FlowField, AnomalyDetector);
saved_type!(labelled FlowClassifier);
