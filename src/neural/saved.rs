//! Models as safetensors files. `docs/saving.md` describes the format.

use super::adam::Adam;
use super::design::Design;
use super::file;
use super::model::{NeuralProcess, Run, Variant};
use super::network::{Entry, NetworkWeights};
use super::watch::Snapshot;
use crate::numeric::memory;
use crate::saved::{Version, damaged};
use crate::{Error, Result};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use std::io;
use std::marker::PhantomData;
use std::path::Path;

/// The metadata's key for the [`Header`], which is JSON.
const KEY: &str = "covary";

/// What comes before the names of the weights in an unfinished run's tensors.
const LATEST: &str = "run.latest.";
const BEST: &str = "run.best.";
const FIRST_MOMENT: &str = "run.first_moment.";
const SECOND_MOMENT: &str = "run.second_moment.";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    covary_format: Version,
    model: Design,
    earlier_steps: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<SavedRun>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedRun {
    steps: usize,
    seed: u64,
    batch_size: usize,
    learning_rate: f64,
    step: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    best_step: Option<usize>,
}

impl<V: Variant> NeuralProcess<V> {
    /// Writes the model as a safetensors file, with its architecture, its units, a format version
    /// and any unfinished run. The file is replaced whole or not at all. A symbolic link stays, and
    /// its target is written.
    ///
    /// # Errors
    /// If the file cannot be written, or memory is short.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        // Two copies in single precision, of the weights and of an unfinished run's four sets.
        let numbers =
            self.weight_count() as f64 * if self.unfinished.is_some() { 5.0 } else { 1.0 };
        memory::check("saving", numbers, memory::DEFAULT_LIMIT, "free some memory first")?;
        file::write(path.as_ref(), &self.to_bytes())
    }

    /// Reads a file that [`save`](Self::save) or a checkpoint wrote.
    ///
    /// # Errors
    /// If the file cannot be read, is damaged, is from a newer release, or holds another variant.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&file::read(path.as_ref())?)
    }

    /// The bytes that [`save`](Self::save) writes.
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(&self.design, &self.weights, self.earlier_steps, self.unfinished.as_ref())
    }

    /// Reads the bytes of a saved model, such as those from `include_bytes!`.
    ///
    /// # Errors
    /// If they are damaged, are from a newer release, or hold another variant.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (design, weights, earlier_steps, unfinished) = decode(bytes)?;
        if design.kind != V::KIND {
            let (found, expected) = (design.kind, V::KIND);
            let reason = format!("it is not {expected:?}; load it as `NeuralProcess::<{found:?}>`");
            return Err(Error::argument("saved model", reason));
        }
        Ok(Self { design, weights, earlier_steps, unfinished, variant: PhantomData })
    }

    /// Refuses a checkpoint's path if it holds anything but this model as it stands.
    pub(super) fn ensure_own_checkpoint(&self, path: &Path) -> Result<()> {
        file::ensure_writable(path)?;
        if path.metadata().map_or(0, |found| found.len()) == 0 {
            return Ok(());
        }
        // Written again, a file of an older format has today's bytes.
        match Self::from_bytes(&file::read(path)?) {
            Ok(saved) if saved.to_bytes() == self.to_bytes() => Ok(()),
            _ => {
                let reason = "it holds something other than this model, which a checkpoint would replace; to go on from it, `load` it and train that, and to start afresh, remove it or give another path";
                Err(file::failed(
                    path,
                    "written",
                    &io::Error::new(io::ErrorKind::AlreadyExists, reason),
                ))
            }
        }
    }
}

pub(super) fn encode(
    design: &Design,
    weights: &NetworkWeights,
    earlier_steps: usize,
    run: Option<&Run>,
) -> Vec<u8> {
    let mut groups = vec![("", weights)];
    if let Some(Run { latest, adam, best, .. }) = run {
        groups.extend([(LATEST, &latest.weights), (FIRST_MOMENT, &adam.first)]);
        groups.push((SECOND_MOMENT, &adam.second));
        groups.extend(best.iter().map(|best| (BEST, &best.weights)));
    }
    let (entries, mut tensors) = (Entry::all(design), Vec::new());
    for (prefix, weights) in groups {
        for (entry, values) in entries.iter().zip(&weights.0) {
            let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            tensors.push((format!("{prefix}{}", entry.name), entry.shape, bytes));
        }
    }
    let views = tensors.iter().map(|(name, shape, bytes)| {
        (name, TensorView::new(Dtype::F32, shape.into(), bytes).expect("weights have their shapes"))
    });
    let run = run.map(|run| SavedRun {
        steps: run.steps,
        seed: run.seed,
        batch_size: run.batch_size,
        learning_rate: run.learning_rate,
        step: run.latest.step,
        best_step: run.best.as_ref().map(|best| best.step),
    });
    let header = Header { covary_format: Version, model: design.clone(), earlier_steps, run };
    let header = serde_json::to_string(&header).expect("a header is plain data");
    safetensors::serialize(views, Some([(KEY.into(), header)].into()))
        .expect("the limit on columns keeps the header small")
}

fn decode(bytes: &[u8]) -> Result<(Design, NetworkWeights, usize, Option<Run>)> {
    let unreadable = |error| damaged(&format!("it is not a whole safetensors file ({error})"));
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
    let file = SafeTensors::deserialize(bytes).map_err(unreadable)?;
    let refused = |reason: String| Error::argument("saved model", reason);
    let header = (metadata.metadata().as_ref().and_then(|keys| keys.get(KEY)))
        .ok_or_else(|| refused(format!("its metadata has no {KEY:?}; load a file from `save`")))?;
    let Header { model: design, earlier_steps, run, .. } =
        serde_json::from_str(header).map_err(|error| refused(error.to_string()))?;
    check(&design)?;

    let (entries, mut unread) = (Entry::all(&design), file.len());
    let mut group = |prefix: &str| {
        unread = unread.saturating_sub(entries.len());
        let matrices = entries.iter().map(|entry| read_matrix(&file, prefix, entry));
        matrices.collect::<Result<_>>().map(NetworkWeights)
    };
    let weights = group("")?;
    let run = run.map(|SavedRun { steps, seed, batch_size, learning_rate, step, best_step }| {
        let latest = Snapshot { step, weights: group(LATEST)? };
        let adam = Adam { first: group(FIRST_MOMENT)?, second: group(SECOND_MOMENT)? };
        if step >= steps
            || best_step > Some(step)
            || adam.second.0.iter().flatten().any(|&v| v < 0.0)
        {
            return Err(damaged("its unfinished run is impossible"));
        }
        let best = best_step.map(|step| group(BEST).map(|weights| Snapshot { step, weights }));
        Ok(Run { steps, seed, batch_size, learning_rate, latest, adam, best: best.transpose()? })
    });
    let run = run.transpose()?;
    match unread {
        0 => Ok((design, weights, earlier_steps, run)),
        _ => Err(damaged(&format!("it has {unread} tensors that its architecture does not use"))),
    }
}

fn check(design: &Design) -> Result<()> {
    let suits_image =
        design.architecture.image.is_none_or(|image| image.channels == design.x.len());
    let suits_support = design.support.iter().all(|support| support.is_sound(&design.x, &design.y));
    if !(design.x.is_sound() && design.y.is_sound() && suits_image && suits_support) {
        return Err(damaged("its units are impossible"));
    }
    (design.architecture.check().and_then(|()| design.check()))
        .map_err(|error| damaged(&error.to_string()))
}

fn read_matrix(file: &SafeTensors<'_>, prefix: &str, entry: &Entry) -> Result<Vec<f32>> {
    let (name, shape) = (format!("{prefix}{}", entry.name), entry.shape);
    let view = (file.tensor(&name).ok())
        .filter(|view| view.dtype() == Dtype::F32 && view.shape() == shape)
        .ok_or_else(|| damaged(&format!("it has no F32 tensor {name:?} of shape {shape:?}")))?;
    let values: Vec<f32> =
        view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    match values.iter().find(|value| !value.is_finite()) {
        None => Ok(values),
        Some(value) => Err(damaged(&format!("the tensor {name:?} holds {value}"))),
    }
}
