//! A fit's doubts.

use std::fmt;

/// A reason to doubt a fit. It prints in plain words, with what to do.
///
/// ```
/// use covary::{fit::Warning, prelude::*};
///
/// let posterior = Gp::new(Rbf::new(1.0)).fit(&[0.0, 1.0, 2.0], &[5.0, 5.0, 5.0])?;
/// assert_eq!(posterior.fit_report().unwrap().warnings(), [Warning::ConstantTargets]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields, rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Warning {
    /// A parameter ended at a bound, so the best value may lie beyond it.
    #[non_exhaustive]
    AtBound {
        /// Its name.
        name: String,
        /// The bound.
        bound: f64,
    },
    /// The likelihood hardly changes with a parameter.
    #[non_exhaustive]
    Undetermined {
        /// Its name.
        name: String,
    },
    /// The model does no better than a constant with noise.
    AllNoise,
    /// All the targets are equal, or a trend or a known mean leaves nothing of them.
    ConstantTargets,
    /// A column has one value in every row, so a parameter that measures it was held.
    #[non_exhaustive]
    ConstantColumn {
        /// The column.
        column: usize,
        /// The parameter's name.
        name: String,
    },
    /// Some rows lie far from what the others predict. Of those, it names the worst twenty.
    #[non_exhaustive]
    Outliers {
        /// The rows, as they were given and in ascending order.
        /// [`Posterior::remove`](crate::Posterior::remove) takes them as they are.
        rows: Vec<usize>,
    },
    /// Some rows repeat an earlier one, but for rounding or a row number, although the data is
    /// noisy. The fit counted each once. If they are over a tenth of the rows, the posterior
    /// [skips](crate::Targets::skip_missing) them too, as local experts and MCMC always do.
    #[non_exhaustive]
    Copies {
        /// The later rows, as they were given and in ascending order.
        rows: Vec<usize>,
    },
    /// Some rows that lie together are all too high, or all too low.
    #[non_exhaustive]
    RunOfOutliers {
        /// The rows, as they were given and in ascending order.
        rows: Vec<usize>,
    },
    /// The targets jump, and stay at their new level.
    #[non_exhaustive]
    LevelShift {
        /// The column along which they do.
        column: usize,
        /// The first row after the jump, as it was given.
        row: usize,
    },
    /// The targets are counts, whose noise is not Gaussian.
    Counts,
    /// The residuals reach much further on one side.
    Skew,
    /// The residuals have heavier tails than a Gaussian.
    HeavyTails,
    /// The noise is much larger in some places than in others.
    #[non_exhaustive]
    VaryingNoise {
        /// The column along which it varies most clearly, or `None` if it follows the function's value.
        column: Option<usize>,
    },
    /// Rows that are near each other have residuals that are alike, so the kernel lacks a term.
    CorrelatedResiduals,
    /// One length scale measures columns whose ranges are so unequal that it cannot see the narrow ones.
    #[non_exhaustive]
    UnequalColumns {
        /// Its name.
        name: String,
    },
    /// The prior variance is so far above the targets' that rounding hides their detail, and sets
    /// the noise.
    LowPrecision,
    /// A limit on evaluations or on time ended the search.
    BudgetSpent,
    /// The search stalled or was cancelled.
    NotConverged,
    /// The inner iteration of a classifier or a family did not settle.
    InferenceNotConverged,
    /// Laplace's method is far less sure of the training labels than its own mode is.
    Underconfident,
    /// A sparse model has too few inducing points, so its fit took detail for noise.
    FewInducingPoints,
    /// Counts scatter more than a Poisson or a binomial distribution allows.
    Overdispersion,
    /// More neighbours would predict much better.
    FewNeighbors,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtBound { name, bound } => write!(f, "{name:?} ended at its bound, {bound:.4e}; if a value beyond that makes sense, give it wider bounds"),
            Self::Undetermined { name } => write!(f, "the data does not determine {name:?}; fix it, give it a prior, or add data"),
            Self::AllNoise => f.write_str("the model explains everything as noise, or does no better than that by more than chance; check that x and y are paired correctly, or try another kernel, with `ard` if the columns differ in their units"),
            Self::ConstantTargets => f.write_str("the targets are constant, or the mean meets them exactly, so the model predicts that and its error bars mean nothing; check the data"),
            Self::ConstantColumn { column, name } => write!(f, "column {column} is constant, so {name:?} is held as written; drop the column, or add rows in which it varies"),
            Self::Outliers { rows } => write!(f, "rows {} look like outliers; check them, and drop any that are wrong, or use a `GeneralizedGp` with `Family::student_t`", listed(rows)),
            Self::Copies { rows } => write!(f, "rows {} are copies of earlier rows, so the fit counted each once; drop them, or if the data truly has no noise, fix `noise_variance` at 0", listed(rows)),
            Self::RunOfOutliers { rows } => write!(f, "rows {} are a run of outliers, which bends the fit around them; drop them if they are wrong, or add a column that marks them, with a `Linear` term on it", listed(rows)),
            Self::LevelShift { column, row } => write!(f, "the level shifts for good at row {row}, along column {column}; keep the rows, and add a step there with `Mean::basis`, or fit each side alone"),
            Self::Counts => f.write_str("the targets are counts, whose noise grows with their mean and which cannot be negative; use a `GeneralizedGp` with `Family::poisson` or `negative_binomial`, or with `binomial` if they are out of some trials or only 0 and 1"),
            Self::Skew => f.write_str("the residuals are skewed, so the intervals are too short on one side; use a `GeneralizedGp` with `Family::warped`, or `log_normal` if the targets are positive, or `beta` if they are proportions"),
            Self::HeavyTails => f.write_str("the residuals have heavy tails, so wide intervals hold less than they say and wild rows pull the mean; use a `GeneralizedGp` with `Family::student_t`"),
            Self::VaryingNoise { column: Some(column) } => write!(f, "the noise varies along column {column}, so the intervals are too wide in places and too narrow in others; use a `GeneralizedGp` with `Family::varying_noise`, or give each row a known noise"),
            Self::VaryingNoise { column: None } => f.write_str("the noise varies with the function's value, so the intervals are too wide in places and too narrow in others; use a `GeneralizedGp` with `Family::warped` or `varying_noise`"),
            Self::CorrelatedResiduals => f.write_str("the residuals are correlated, so the kernel lacks a term; add a rough one such as `Matern::new(1.0).with_nu(0.5)`, or a periodic one for a season, on a column for time if the rows are in order of time"),
            Self::UnequalColumns { name } => write!(f, "{name:?} measures columns of very unequal ranges, and so ignores the narrow ones; give each its own with `ard`, or standardise them"),
            Self::LowPrecision => f.write_str("the prior variance dwarfs the targets' variation, so rounding sets the noise and may hide detail; let the mean be learned, and if a linear kernel is a factor of a product, subtract an origin near the data from x"),
            Self::InferenceNotConverged => f.write_str("the approximate posterior did not settle, so its predictions may be off; bound the kernel's variance, or use another family or method of inference"),
            Self::Underconfident => f.write_str("the classes all but separate, so Laplace's method leaves the probabilities much too near 1/2; use expectation propagation"),
            Self::FewInducingPoints => f.write_str("there are too few inducing points to follow the data, or the kernel is too simple, so detail has passed for noise and the error bars are too narrow; use more points, a richer kernel, or `vecchia::VecchiaGp`"),
            Self::Overdispersion => f.write_str("the counts scatter more than the family allows, so the intervals are too short; use `Family::negative_binomial`, or give the `Gp` a noise variance, which is then learned"),
            Self::FewNeighbors => f.write_str("twice as many neighbours would narrow the function's error bars by over a tenth, though those of a new target less; if those matter, use more, or inducing points if it is smooth"),
            Self::BudgetSpent => f.write_str("the budget was spent before the search ended, so a better fit may exist; raise the limit, or fit again from these values"),
            Self::NotConverged => f.write_str("the search did not converge, so a better fit may exist; if it stalled, let the noise be learned, and test any kernel of your own with `check_kernel`"),
        }
    }
}

/// The first rows, and how many more there are.
pub(crate) fn listed(rows: &[usize]) -> String {
    match rows.split_at(rows.len().min(20)) {
        (first, []) => format!("{first:?}"),
        (first, rest) => format!("{first:?} and {} more", rest.len()),
    }
}
