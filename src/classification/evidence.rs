//! The approximate marginal likelihood of all classes, with its slopes, as a model for `fit`.

use super::sites::{Approximation, Binary, Sites};
use super::{Classifier, Examples, Inference};
use crate::Result;
use crate::data::Observations;
use crate::fit::{self, FitOptions, Found, Model, Request};
use crate::gp::{Dense, Derivatives, Gram, Stored, Weights};
use crate::kernels::BoxedKernel;
use crate::linalg::{InverseFactor, memory};
use crate::optimize::{Evaluation, Slopes};
use crate::params::Table;

/// The inner iteration's tolerance for a posterior, and for a trial of the search.
pub(super) const TOLERANCE: f64 = 1e-9;
const SEARCH_TOLERANCE: f64 = 1e-4;

/// The triangles that an iteration holds: two for K, the factor and its inverse.
pub(super) const WORKING_TRIANGLES: f64 = 4.0;

/// A classifier's examples under one value of its parameters.
pub(super) struct Evidence<'a> {
    model: &'a Classifier,
    examples: &'a Examples,
    gram: Gram<'a>,
    pub covariance: Stored,
    pub mean: f64,
}

impl<'a> Evidence<'a> {
    pub fn new(model: &'a Classifier, examples: &'a Examples, slots: &'a [f64]) -> Result<Self> {
        let gram = Gram { kernel: model.kernel.term(slots), points: examples.data.points() };
        Ok(Self {
            model,
            examples,
            covariance: Stored::of(&gram)?,
            gram,
            mean: slots[slots.len() - 1],
        })
    }

    fn with_binary<R>(
        &self,
        class: usize,
        tolerance: f64,
        work: impl FnOnce(Binary<'_>) -> R,
    ) -> R {
        let signs = self.examples.signs(class);
        let likelihood = self.model.likelihood.unwrap_or_default();
        work(Binary {
            covariance: &self.covariance,
            signs: &signs,
            mean: self.mean,
            likelihood,
            tolerance,
        })
    }

    /// One class's posterior, unless rounding leaves it none.
    pub fn approximate(
        &self,
        class: usize,
        tolerance: f64,
        warm: Option<Sites>,
    ) -> Result<Option<Approximation>> {
        self.with_binary(class, tolerance, |binary| match self.model.inference {
            Inference::Laplace => binary.laplace(warm),
            Inference::Variational => binary.propagate(Binary::raise_bound, warm),
            _ => binary.propagate(Binary::match_moments, warm),
        })
    }

    /// W = ααᵀ − A⁻¹ as in regression, since the evidence is stationary in the sites. Laplace's is not
    /// stationary in its mode, and adds uαᵀ + αuᵀ. The gradient is by the classifier's slots.
    pub fn derivatives(
        &self,
        class: usize,
        approximation: &mut Approximation,
    ) -> Result<Derivatives> {
        let gaussian = &approximation.gaussian;
        let inverse = approximation
            .inverse
            .take()
            .map_or_else(|| InverseFactor::new(&gaussian.dense.factor), Ok)?;
        let is_laplace = self.model.inference == Inference::Laplace;
        let u = is_laplace.then(|| {
            self.with_binary(class, 0.0, |binary| binary.through_the_mode(gaussian, &inverse))
        });
        let alpha = gaussian.weights.as_slice();
        let implicit = u.iter().flat_map(|u| [[u.as_slice(), alpha], [alpha, u.as_slice()]]);
        let weights = Weights {
            outer: implicit.chain([[alpha; 2]]).collect(),
            root: inverse.upper(),
            flops: (alpha.len() as f64).powi(3) / 3.0,
            multiplicand: Some(alpha),
        };
        let by_mean = alpha.iter().chain(u.iter().flatten()).sum();
        let mut derivatives = Derivatives::new(&self.gram, &weights, 0.0, by_mean)?;
        derivatives.gradient.remove(self.gram.kernel.theta.len());
        Ok(derivatives)
    }
}

pub(super) fn search(
    model: &Classifier,
    examples: &Examples,
    options: &FitOptions<'_>,
) -> Result<Found> {
    let (n, limit) = (examples.data.len(), model.memory_limit);
    Dense::check_memory(
        "a factor for each class",
        WORKING_TRIANGLES + examples.modelled().len() as f64 - 1.0,
        n,
        limit,
    )?;
    let bytes = Dense::check_fit_memory(
        WORKING_TRIANGLES,
        &examples.data,
        model.table.owners().len(),
        0.0,
        limit,
    )?;
    let mut examples = examples.clone();
    // The latent values of a fair classifier are of about this size.
    examples.data.y *= 2.0;
    fit::search(
        &Search { model, examples, most_at_once: memory::most_at_once(bytes, limit) },
        options,
    )
}

struct Search<'a> {
    model: &'a Classifier,
    examples: Examples,
    most_at_once: usize,
}

impl Model for Search<'_> {
    fn table(&self) -> &Table {
        &self.model.table
    }

    fn kernel(&self) -> &BoxedKernel {
        &self.model.kernel
    }

    fn data(&self) -> &Observations {
        &self.examples.data
    }

    fn most_at_once(&self) -> usize {
        self.most_at_once
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self { examples: self.examples.select(rows), ..*self }
    }

    /// The curvature is that of regression on the sites.
    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let evidence = Evidence::new(self.model, &self.examples, request.slots)?;
        let n = self.data().len();
        let mut value = 0.0;
        let mut slopes = Slopes::zero(request.coordinates);
        let mut sites = Vec::new();
        let mut warm = request.warm.chunks_exact(2 * n).map(Sites::from_column_slice);
        for class in self.examples.modelled() {
            let approximation = evidence.approximate(class, SEARCH_TOLERANCE, warm.next())?;
            let Some(mut approximation) = approximation.filter(|all| all.has_converged) else {
                return Ok(None);
            };
            value += approximation.log_evidence;
            // The evidence of the other classes can only lower it.
            if value < request.worth_above {
                continue;
            }
            let derivatives = evidence.derivatives(class, &mut approximation)?;
            let for_mean = vec![2f64.sqrt(); n];
            let columns = request
                .project_vectors(n, derivatives.products.chunks_exact(n).chain([&for_mean[..]]))?;
            slopes += Slopes {
                gradient: request.project(&derivatives.gradient),
                curvature: approximation.gaussian.dense.information(&columns)?,
                resolution: derivatives.resolution(approximation.log_evidence) + 1e-3,
            };
            sites.extend(&approximation.gaussian.sites);
        }
        Ok(request
            .answer(value, || Ok(slopes))?
            .map(|evaluation| Evaluation { warm: sites, ..evaluation }))
    }
}
