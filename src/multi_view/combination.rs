//! Sums of the views' kernels, with global or local weights.

use super::assembly::{Assembly, Views};
use crate::fit::model_methods;
use crate::numeric::memory;
use crate::params::{Kind, NamedParam, Param};
use crate::{Error, Result};

/// Multiple kernel learning: a classifier whose kernel is a weighted sum of its views'.
///
/// A view's *weight* αᵢ is the prior variance that it gives an average example, so weights compare
/// across views in any units. [`fit`](Self::fit) maximises the marginal likelihood less
/// γ₁‖α‖₁ + γ₂‖α‖₂, over the weights and the kernels' own parameters.
///
/// ```
/// use covary::multi_view::{MultiView, View};
/// use covary::prelude::*;
///
/// let signal: Vec<f64> = (0..40).map(f64::from).collect();
/// let noise: Vec<f64> = signal.iter().map(|i| (1e3 * i * i).sin()).collect();
/// let labels: Vec<bool> = signal.iter().map(|i| (10.0..25.0).contains(i)).collect();
///
/// let views = [View::new(Rbf::new(1.0), &signal), View::new(Rbf::new(1.0), &noise)];
/// let posterior = MultiView::weighted().with_l1_penalty(50.0).fit(&views, &labels)?;
/// assert!(posterior.weights()[0] > 0.0 && posterior.weights()[1] == 0.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MultiView {
    pub(super) is_localised: bool,
    pub(super) penalties: [f64; 2],
    pub(super) noise_variance: Param,
    pub(super) memory_limit: u64,
}

impl MultiView {
    /// One weight for each view, with no penalty.
    pub fn weighted() -> Self {
        Self {
            is_localised: false,
            penalties: [0.0; 2],
            noise_variance: Param::default_of(0.1),
            memory_limit: memory::DEFAULT_LIMIT,
        }
    }

    /// Weights that vary over the data, after Christoudias, Urtasun and Darrell (2009).
    ///
    /// It looks in each view for clusters in which neighbours say nothing about a label, though they do
    /// elsewhere. Where a view has so *failed*, its function is multiplied by `failed.gain`, which makes
    /// its kernel ggᵀ ⊙ K, and each example has a further `failed.variance` of its own. The other views
    /// make up for view i there, by `without[i].gain`. A new example joins the nearest cluster. If no view
    /// fails, this is [`weighted`](Self::weighted).
    pub fn localized() -> Self {
        Self { is_localised: true, ..Self::weighted() }
    }

    /// Sets γ₁. The stronger it is, the more weights are exactly zero. A linear kernel's weight
    /// grows with its inputs' distance from the origin, so centre those first.
    #[must_use]
    pub fn with_l1_penalty(self, penalty: f64) -> Self {
        Self { penalties: [penalty, self.penalties[1]], ..self }
    }

    /// Sets γ₂, which spreads the weight over views that say the same.
    #[must_use]
    pub fn with_l2_penalty(self, penalty: f64) -> Self {
        Self { penalties: [self.penalties[0], penalty], ..self }
    }

    /// Sets the noise variance of the ±1 targets, which is 0.1 and free by default.
    #[must_use]
    pub fn with_noise_variance(self, variance: impl Into<Param>) -> Self {
        Self { noise_variance: variance.into(), ..self }
    }

    model_methods!(with_memory_limit);

    pub(super) fn check(&self) -> Result<()> {
        if let Some(penalty) =
            self.penalties.iter().find(|penalty| !(penalty.is_finite() && **penalty >= 0.0))
        {
            return Err(Error::argument(
                "penalty",
                format!("it is {penalty}, but must be finite and not negative"),
            ));
        }
        Ok(())
    }

    pub(super) fn assemble(&self, views: Views) -> Result<Assembly> {
        let noise = NamedParam::new("noise_variance", &self.noise_variance, Kind::noise_variance());
        Assembly::new(views, true, [noise])
    }
}
