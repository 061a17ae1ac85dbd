//! Bayesian co-training.

use super::assembly::{Assembly, Views};
use super::consensus::Consensus;
use crate::Result;
use crate::data::{Classes, Label, ensure_one_each};
use crate::fit::model_methods;
use crate::numeric::memory;
use crate::params::{Kind, NamedParam, Param, Prior, Role};

/// Bayesian co-training, the method of Yu et al. (2007): each view has a function of its own, and all
/// must agree, to within that view's noise, on labelled and unlabelled examples alike.
///
/// So labels spread through the unlabelled examples, and it is those that it predicts. The cost is cubic
/// in the number of all examples.
///
/// ```
/// use covary::multi_view::{CoTraining, View};
/// use covary::prelude::*;
///
/// // Example 2 is near example 1 in the second view, which is near example 0 in the first.
/// let first = View::new(Rbf::new(1.0), &[0.0, 0.1, 10.0, 20.0]);
/// let second = View::new(Rbf::new(1.0), &[0.0, 10.0, 10.1, 20.0]);
/// let trained = CoTraining::new().condition(&[first, second], &[Some("a"), None, None, Some("b")])?;
/// assert_eq!(trained.prediction().labels(), ["a", "a"]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CoTraining {
    pub(super) is_heteroscedastic: bool,
    pub(super) view_noise_variance: Param,
    pub(super) noise_variance: Param,
    pub(super) memory_limit: u64,
}

impl Default for CoTraining {
    fn default() -> Self {
        Self::new()
    }
}

impl CoTraining {
    /// One noise variance for each view.
    pub fn new() -> Self {
        let noise = Param::default_of(0.1);
        Self {
            is_heteroscedastic: false,
            view_noise_variance: noise.clone(),
            noise_variance: noise,
            memory_limit: memory::DEFAULT_LIMIT,
        }
    }

    /// Noise that varies by example. Where a view has failed, as
    /// [`MultiView::localized`](super::MultiView::localized) judges from the labelled examples, its noise
    /// is multiplied by `failed.noise_factor`, which is 100 until it is fitted.
    pub fn heteroscedastic() -> Self {
        Self { is_heteroscedastic: true, ..Self::new() }
    }

    /// Sets every view's σ², which is 0.1 and free by default.
    #[must_use]
    pub fn with_view_noise_variance(self, variance: impl Into<Param>) -> Self {
        Self { view_noise_variance: variance.into(), ..self }
    }

    /// Sets the noise variance of the ±1 targets, which is 0.1 and free by default.
    #[must_use]
    pub fn with_noise_variance(self, variance: impl Into<Param>) -> Self {
        Self { noise_variance: variance.into(), ..self }
    }

    model_methods!(with_memory_limit);

    pub(super) fn assemble(&self, views: Views) -> Result<Assembly> {
        let noise =
            |name: String, param: &Param| NamedParam::new(name, param, Kind::noise_variance());
        // With little noise the views must agree everywhere, and only a constant does that. With much, a
        // view is switched off, which a few labels favour by chance. The prior's mode is 0.3.
        let mut view_noise = self.view_noise_variance.clone();
        if !view_noise.is_written {
            view_noise = view_noise.with_prior(Prior::log_normal(-0.85, 0.6));
        }
        let mut own = Vec::from_iter(
            views.names.iter().map(|name| noise(format!("{name}.noise_variance"), &view_noise)),
        );
        // The prior's mode is 100.
        let factor = Param::new(100.0).with_prior(Prior::log_normal(8.6, 2.0));
        for (name, _) in
            views.names.iter().zip(&views.failures).filter(|(_, failures)| failures.is_some())
        {
            own.push(NamedParam::new(
                format!("{name}.failed.noise_factor"),
                &factor,
                Kind::number().with_role(Role::Mixing),
            ));
        }
        own.push(noise("noise_variance".into(), &self.noise_variance));
        Assembly::new(views, false, own)
    }
}

/// Labels for some of the examples.
#[derive(Clone)]
pub(super) struct Partial<L> {
    pub classes: Classes<L>,
    /// The labelled rows, and then the others.
    pub order: Vec<usize>,
}

impl<L: Label> Partial<L> {
    pub fn new(labels: &[Option<L>], rows: usize) -> Result<Self> {
        ensure_one_each(rows, labels.len())?;
        let (labelled, others): (Vec<usize>, Vec<usize>) =
            (0..rows).partition(|&row| labels[row].is_some());
        let known = Vec::from_iter(labels.iter().flatten().cloned());
        Ok(Self {
            classes: Classes::at_rows(&known, |index| labelled[index])?,
            order: [labelled, others].concat(),
        })
    }

    pub fn consensus<'a>(&self, assembly: &'a Assembly, limit: u64) -> Result<Consensus<'a>> {
        Consensus::new(assembly, self.order.clone(), self.classes.of_row.clone(), limit)
    }
}
