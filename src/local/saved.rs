//! The saved forms of the local model. The index is built again on loading.

use super::experts::Region;
use super::store::Store;
use super::{LocalGp, LocalPosterior};
use crate::Result;
use crate::data::MultiTargets;
use crate::gp::{Gp, SavedGp};
use crate::numeric::KdForest;
use crate::saved::{self, Saved, Version, damaged, saved_type};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedLocalGp {
    covary_format: Version,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    expert: Option<SavedGp>,
    neighbours: usize,
    max_experts: usize,
}

impl Saved for LocalGp {
    type Form = SavedLocalGp;

    fn to_form(&self) -> Result<SavedLocalGp> {
        self.check()?;
        let expert = self.gp.as_ref().map(Gp::to_form).transpose()?;
        Ok(SavedLocalGp {
            covary_format: Version,
            expert,
            neighbours: self.neighbours,
            max_experts: self.most_experts,
        })
    }

    fn from_form(form: SavedLocalGp) -> Result<Self> {
        let gp = form.expert.map(Gp::from_form).transpose()?;
        let model = Self { gp, neighbours: form.neighbours, most_experts: form.max_experts };
        model.check().map(|()| model)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedLocalPosterior {
    covary_format: Version,
    model: SavedLocalGp,
    input_scales: Vec<f64>,
    output_scales: Vec<f64>,
    regions: Vec<SavedRegion>,
    priors: Vec<SavedGp>,
    inputs: Vec<Vec<f64>>,
    targets: Vec<Vec<f64>>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    noise_variances: Option<Vec<Vec<f64>>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<crate::fit::Warning>,
    #[serde(default)]
    doubt: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedRegion {
    centre: Vec<f64>,
    priors: Vec<SavedGp>,
}

impl Saved for LocalPosterior {
    type Form = SavedLocalPosterior;

    fn size(&self) -> f64 {
        let (store, rows) = (&self.store, self.store.len());
        let tables = if store.known_noise.iter().any(|&noise| noise > 0.0) { 2.0 } else { 1.0 };
        saved::size_of_rows((rows, store.columns))
            + tables * saved::size_of_rows((rows, store.outputs))
    }

    fn to_form(&self) -> Result<SavedLocalPosterior> {
        let (store, rows) =
            (&self.store, |flat: &[f64], width| flat.chunks(width).map(Vec::from).collect());
        let regions = self.regions.iter().map(|Region { centre, gps }| {
            Ok(SavedRegion {
                centre: centre.clone(),
                priors: gps.iter().map(Gp::to_form).collect::<Result<_>>()?,
            })
        });
        let has_noise = store.known_noise.iter().any(|&noise| noise > 0.0);
        Ok(SavedLocalPosterior {
            covary_format: Version,
            model: self.model.to_form()?,
            input_scales: self.input_scales.clone(),
            output_scales: self.output_scales.clone(),
            regions: regions.collect::<Result<_>>()?,
            priors: self.overall.iter().map(Gp::to_form).collect::<Result<_>>()?,
            inputs: rows(&store.x, store.columns),
            targets: rows(&store.y, store.outputs),
            warnings: self.warnings.clone(),
            doubt: self.carries_doubt,
            noise_variances: has_noise.then(|| rows(&store.known_noise, store.outputs)),
        })
    }

    fn from_form(form: SavedLocalPosterior) -> Result<Self> {
        let SavedLocalPosterior { input_scales, output_scales, .. } = form;
        let (columns, outputs) = (input_scales.len(), output_scales.len());
        let centres = form.regions.iter().flat_map(|region| &region.centre);
        let is_finite =
            centres.chain(&input_scales).chain(&output_scales).all(|number| number.is_finite());
        let fits = |region: &SavedRegion| {
            (region.centre.len(), region.priors.len()) == (columns + outputs, outputs)
        };
        if [columns, outputs, form.regions.len(), form.inputs.len()].contains(&0)
            || !is_finite
            || form.priors.len() != outputs
            || !form.regions.iter().all(fits)
        {
            return Err(damaged("its scales, regions and rows do not match"));
        }
        let gps = |priors: Vec<SavedGp>| {
            let gps = priors.into_iter().map(Gp::from_form).collect::<Result<Vec<_>>>()?;
            gps.iter().try_for_each(|gp| gp.check(columns)).map(|()| gps)
        };
        let regions = form
            .regions
            .into_iter()
            .map(|SavedRegion { centre, priors }| Ok(Region { centre, gps: gps(priors)? }));
        let mut posterior = Self {
            warnings: form.warnings,
            carries_doubt: form.doubt,
            model: LocalGp::from_form(form.model)?,
            store: Store {
                columns,
                outputs,
                x: Vec::new(),
                y: Vec::new(),
                known_noise: Vec::new(),
                kernel_scales: None,
            },
            index: KdForest::new(columns),
            input_scales,
            output_scales,
            regions: regions.collect::<Result<_>>()?,
            overall: gps(form.priors)?,
        };
        // Only on very many columns has the default kernel a single length scale.
        if posterior.model.gp.is_none()
            && posterior.overall[0].values().kernel.theta.len() <= columns
        {
            posterior.store.kernel_scales = Some(posterior.input_scales.clone());
        }
        let targets = form
            .noise_variances
            .iter()
            .fold(MultiTargets::new(&form.targets), MultiTargets::with_noise_variances);
        posterior.update(&form.inputs, &targets).map(|()| posterior)
    }
}

saved_type!(LocalGp, LocalPosterior);
