//! Neural processes, which learn their prior from many related tasks. Needs the feature `neural`.
//!
//! A network encodes each of n context points, averages the codes, and decodes the average at each
//! of m queries, in O(n + m). No kernel is chosen and no matrix is factored. The price is a
//! training run, and predictions that are only as good as the tasks were like the data.
//!
//! | Model | Predicts | Method's origin |
//! |---|---|---|
//! | [`NeuralProcess::conditional`] | A Gaussian for each output | Garnelo et al. 2018, "Conditional neural processes" |
//! | [`NeuralProcess::latent`] | A mixture, and whole functions | Garnelo et al. 2018, "Neural processes" |
//! | [`NeuralProcess::few_shot`] | The probabilities of classes, from a few examples of each | The first of those |
//!
//! [`Architecture::with_attention`] is an option of each. It gives regression a sharper fit, in O(nm).
//!
//! ```
//! use covary::neural::{Architecture, NeuralProcess, Tasks, TrainingOptions};
//! use covary::prelude::*;
//!
//! let tasks = Tasks::from_gp(Gp::new(Rbf::new(3.0)), &[(0.0, 10.0)]);
//! let mut model = NeuralProcess::conditional(Architecture::new().with_width(32), &tasks)?;
//! model.train(&tasks, TrainingOptions::new(300))?; // thousands of steps do better
//!
//! let posterior = model.condition(&[1.0, 2.0, 3.0], &[1.0, 1.2, 1.1])?;
//! let prediction = &posterior.predict(&[2.5, 9.0])?[0]; // the first output
//! assert!(prediction.std_dev()[0] < prediction.std_dev()[1]);
//! # Ok::<(), covary::Error>(())
//! ```

mod adam;
mod architecture;
mod baseline;
mod batch;
mod design;
mod few_shot;
mod file;
mod model;
mod network;
mod posterior;
mod report;
mod run;
mod saved;
mod set;
mod support;
mod task;
mod tasks;
mod training;
mod watch;

pub use architecture::Architecture;
pub use few_shot::FewShotPosterior;
pub use model::{Conditional, FewShot, Latent, NeuralProcess, Variant};
pub use posterior::NeuralPosterior;
pub use report::{TrainingProgress, TrainingReport};
pub use task::Task;
pub use tasks::Tasks;
pub use training::TrainingOptions;
