//! The model that users hold.

use super::adam::Adam;
use super::design::{Design, VariantKind};
use super::network::{Loaded, NetworkWeights};
use super::watch::Snapshot;
use super::{Architecture, Tasks};
use crate::Result;
use std::fmt;
use std::marker::PhantomData;

/// Which model a [`NeuralProcess`] is: [`Conditional`], [`Latent`] or [`FewShot`].
pub trait Variant: sealed::Variant {}

mod sealed {
    pub trait Variant: Clone + Send + Sync {
        const KIND: super::VariantKind;
    }
}

macro_rules! variant {
    ($name:ident, $constructor:ident) => {
        #[doc = concat!("Marks the model that [`NeuralProcess::", stringify!($constructor), "`] builds.")]
        ///
        /// ```no_run
        #[doc = concat!("use covary::neural::{", stringify!($name), ", NeuralProcess};")]
        ///
        #[doc = concat!("let model = NeuralProcess::<", stringify!($name), ">::load(\"model.safetensors\")?;")]
        /// # Ok::<(), covary::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug)]
        pub enum $name {}

        impl Variant for $name {}

        impl sealed::Variant for $name {
            const KIND: VariantKind = VariantKind::$name;
        }
    };
}

variant!(Conditional, conditional);
variant!(Latent, latent);
variant!(FewShot, few_shot);

/// A learned prior over functions or classes: build it, [`train`](Self::train) it, and then
/// `condition` it on each new task's few observations.
///
/// It works in single precision, on columns that it standardises itself.
///
/// ```
/// use covary::neural::{Architecture, Latent, NeuralProcess, Tasks, TrainingOptions};
/// use covary::prelude::*;
///
/// let tasks = Tasks::from_gp(Gp::new(Rbf::new(60.0)).with_mean(290.0), &[(0.0, 600.0)]);
/// let mut model = NeuralProcess::latent(Architecture::new().with_width(16), &tasks)?;
/// model.train(&tasks, TrainingOptions::new(20))?;
///
/// let restored = NeuralProcess::<Latent>::from_bytes(&model.to_bytes())?;
/// let prior = restored.condition(&[0.0; 0], &[0.0; 0])?;
/// assert!((prior.predict(&[300.0])?[0].mean()[0] - 290.0).abs() < 1.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct NeuralProcess<V: Variant> {
    pub(super) design: Design,
    pub(super) weights: NetworkWeights,
    /// The steps of the runs that have ended. The next run draws the batches that follow theirs.
    pub(super) earlier_steps: usize,
    /// A run of training that was stopped, and can go on.
    pub(super) unfinished: Option<Run>,
    pub(super) variant: PhantomData<V>,
}

impl<V: Variant> fmt::Debug for NeuralProcess<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("NeuralProcess");
        fields.field("design", &self.design).field("weights", &self.weight_count());
        fields.finish_non_exhaustive()
    }
}

impl NeuralProcess<Conditional> {
    /// An untrained conditional neural process, with the columns and units of `tasks`. It predicts
    /// each query on its own, and is trained by the likelihood of the targets.
    ///
    /// # Errors
    /// If the architecture or a setting of `tasks` is out of range, there are no tasks, they differ
    /// in their columns, they have labels, or one cannot be drawn.
    pub fn conditional(architecture: Architecture, tasks: &Tasks<'_>) -> Result<Self> {
        Self::untrained(architecture, tasks)
    }
}

impl NeuralProcess<Latent> {
    /// An untrained latent neural process. It has a random z that all queries share, so that each
    /// value of z is one whole function. It is trained by a lower bound on the likelihood.
    ///
    /// # Errors
    /// As [`conditional`](NeuralProcess::conditional).
    pub fn latent(architecture: Architecture, tasks: &Tasks<'_>) -> Result<Self> {
        Self::untrained(architecture, tasks)
    }
}

impl NeuralProcess<FewShot> {
    /// An untrained conditional neural process for classes. It averages the codes within each
    /// class, and one decoder scores a query against each average. So a context may have any
    /// number of classes, which training need never have seen.
    ///
    /// # Errors
    /// As [`conditional`](NeuralProcess::conditional), but the tasks must have labels.
    pub fn few_shot(architecture: Architecture, tasks: &Tasks<'_>) -> Result<Self> {
        Self::untrained(architecture, tasks)
    }
}

impl<V: Variant> NeuralProcess<V> {
    fn untrained(architecture: Architecture, tasks: &Tasks<'_>) -> Result<Self> {
        architecture.check()?;
        let design =
            Design::new(V::KIND, architecture, &tasks.survey(V::KIND == VariantKind::FewShot)?)?;
        let weights = NetworkWeights::starting(&design);
        Ok(Self { design, weights, earlier_steps: 0, unfinished: None, variant: PhantomData })
    }

    /// The architecture that it was built with.
    pub fn architecture(&self) -> &Architecture {
        &self.design.architecture
    }

    /// The number of its weights.
    pub fn weight_count(&self) -> usize {
        self.weights.count()
    }

    pub(super) fn loaded(&self) -> Loaded<'_> {
        Loaded::new(&self.design, &self.weights)
    }
}

/// All that a run needs in order to go on.
#[derive(Clone)]
pub(super) struct Run {
    pub steps: usize,
    pub seed: u64,
    pub batch_size: usize,
    pub learning_rate: f64,
    pub latest: Snapshot,
    pub adam: Adam,
    /// The best so far on the validation tasks.
    pub best: Option<Snapshot>,
}
