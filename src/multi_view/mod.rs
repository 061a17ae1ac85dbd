//! Classification of examples that have several descriptions, or *views*.
//!
//! Each [`View`] is some columns with a kernel, or a Gram matrix. Every model here combines their
//! kernels Kᵢ into one, learns it for all classes at once, and classifies by
//! [least squares](crate::classification::Inference::LeastSquares).
//!
//! | Model | K | For |
//! |---|---|---|
//! | [`MultiView::weighted`] | Σ αᵢKᵢ | finding which views matter |
//! | [`MultiView::localized`] | Σ Bᵢ ⊙ Kᵢ | a view that fails for some of the examples |
//! | [`CoTraining::new`] | (Σ (Kᵢ + σᵢ²I)⁻¹)⁻¹ | few labels, and many unlabelled examples |
//! | [`CoTraining::heteroscedastic`] | the same, with a larger σᵢ² where the view fails | both at once |

mod assembly;
mod cells;
mod co_posterior;
mod co_training;
mod combination;
mod consensus;
mod failures;
mod gate;
mod penalty;
mod posterior;
mod precomputed;
#[cfg(feature = "serde")]
mod saved;
mod view;

pub use co_posterior::CoTrainingPosterior;
pub use co_training::CoTraining;
pub use combination::MultiView;
pub use posterior::MultiViewPosterior;
pub use view::{View, ViewQuery};
