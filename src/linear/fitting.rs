//! Linear regression as a model for `fit`.

use super::scan::{condensed, likely_weight_variance};
use super::solver::{self, WeightPosterior};
use super::wide::Narrowed;
use super::{LinearModel, LinearPosterior};
use crate::data::{Inputs, Observations, Outputs};
use crate::fit::{
    self, Breadth, Doubt, FitOptions, FitReport, Found, HeldOut, Hints, Learned, Model, Request,
    Residuals, TargetScale, Warning,
};
use crate::gp::Trend;
use crate::kernels::Term;
use crate::numeric::{Evaluation, GradientAndCurvature, LeastSquares, memory, vector};
use crate::params::{NamedParam, Table, Tabulated};
use crate::solver::Effort;
use crate::{ProcessExt, Result};
use nalgebra::{DMatrix, DVector};
use std::borrow::Cow;

/// The nats by which a prior that the data suggests must beat the one as written.
const CLEARLY: f64 = 3.0;

impl LinearModel {
    /// The posterior given `y` at `x`, with every parameter as written.
    ///
    /// # Errors
    /// If the data, the basis or a parameter is invalid, if w₀ or Σ does not match the basis, if a
    /// row has no noise, or if the work would pass the memory limit.
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<LinearPosterior> {
        LinearPosterior::new(self.clone(), Observations::new(x, y)?)
    }

    /// The posterior at the two variances that maximise the evidence, times any priors.
    ///
    /// # Errors
    /// As [`condition`](Self::condition), and if there are no points.
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<LinearPosterior> {
        self.fit_with(x, y, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if a limit is 0 or the objective is not the marginal likelihood.
    pub fn fit_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<LinearPosterior> {
        fit(self, Observations::new(x, y)?, &options)
    }
}

fn fit(
    model: &LinearModel,
    data: Observations,
    options: &FitOptions<'_>,
) -> Result<LinearPosterior> {
    options.ensure_likelihood("a linear model")?;
    let options = &options.timed();
    fit::ensure_points(data.len())?;
    let numbers = 2.0 * data.size() + 10.0 * data.len() as f64;
    memory::check("the fit", numbers, model.memory_limit, "use fewer rows")?;
    let (copies, given) = (data.copies(), data);
    let data = given.skipping(&copies).into_owned();
    let model = &standardised(model, &data)?;
    let (unit, observed) = narrowest(model, data)?;
    let mut residuals = observed.y.clone();
    for chunk in solver::chunks(&unit, &observed) {
        let (rows, values) = chunk?;
        residuals.rows_range_mut(rows).gemv(-1.0, &values, &unit.coefficients, 1.0);
    }
    let scale = TargetScale::new(residuals.as_slice(), &observed.known_noise, Some(0.0));
    let (likely, _) = likely_weight_variance(&condensed(&unit, &observed)?, observed.len());
    let search = WeightSpace { table: &model.table, unit: &unit, observed, scale, likely };
    let Found { values, mut report } = fit::search(&search, options)?;
    let fitted = model.with_values(&values);
    let are_skipped =
        report.name_copies(&copies, &given.rows, fitted.params(), given.has_known_noise());
    let mut posterior = LinearPosterior::new(
        fitted,
        if are_skipped { given.skipping(&copies).into_owned() } else { given },
    )?;
    if !report.warnings().contains(&Warning::ConstantTargets) {
        let held_out = held_out(&posterior)?;
        let solve = |vector| precision_times(&posterior, &held_out.noises, vector);
        let scores = Vec::from_iter(held_out.rows().map(|row| held_out.score(row)));
        let residuals = Residuals { data: &posterior.data, held_out: &held_out, solve: &solve };
        let warnings = residuals.warnings(&report, || fit::are_correlated(&scores))?;
        warnings.into_iter().for_each(|warning| report.warn(warning));
        if options.carries_doubt() {
            posterior = with_doubt(posterior, &search, held_out, &mut report, options)?;
        }
    }
    posterior.report = Some(report);
    Ok(posterior)
}

/// The prior with v = 1 and the rows, or those of a smaller model with the same evidence.
fn narrowest(model: &LinearModel, data: Observations) -> Result<(Trend, Observations)> {
    let unit = model.unit_prior(data.points().row(0))?;
    Ok(match Narrowed::new(model, &unit, &data)? {
        Some(Narrowed { model, data, .. }) => (model.unit_prior(data.points().row(0))?, data),
        None => (unit, data),
    })
}

fn with_doubt(
    posterior: LinearPosterior,
    search: &WeightSpace<'_>,
    held_out: HeldOut,
    report: &mut FitReport,
    options: &FitOptions<'_>,
) -> Result<LinearPosterior> {
    let learned = Learned::new(posterior.model().params(), report);
    let values = Vec::from_iter(posterior.model().params().iter().map(NamedParam::value));
    let draws = match fit::needs_draws(held_out.len(), learned.total()) {
        true => fit::draws(search, &values, Breadth::Vague, report, options)?,
        false => Vec::new(),
    };
    let mut ensemble = posterior.ensemble(Doubt::at(draws))?;
    if ensemble.members.is_empty() {
        ensemble.doubt = Doubt::of_many_rows(&[held_out], learned);
    } else {
        ensemble.weigh(&[held_out], learned, |member| Ok(vec![self::held_out(member)?]))?;
    }
    Ok(posterior.with_doubt(ensemble))
}

/// The model with a Σ that suits the data, unless the user has said anything of the weights' size.
fn standardised(model: &LinearModel, data: &Observations) -> Result<LinearModel> {
    let mut model = model.clone();
    if model.weight_covariance.is_some() || !model.slots[0].is_plain() {
        return Ok(model);
    }
    if model.basis.degree().is_some() {
        let standard = |column| {
            let values = data.points().column(column);
            let origin = vector::average(values);
            let reach = values.iter().fold(0.0, |reach, x| (x - origin).abs().max(reach));
            [origin, [reach, origin.abs()].into_iter().find(|unit| unit.is_normal()).unwrap_or(1.0)]
        };
        model.standard = (0..data.x.ncols()).map(standard).collect();
        return with_level(model, data);
    }
    // Zellner's g-prior is the same for any combinations of the functions. But it gives up the shrinkage
    // that many like functions need, so the evidence decides.
    let (unit, n) = (model.unit_prior(data.points().row(0))?, data.len());
    let m = unit.features.count;
    if m > n {
        return Ok(model);
    }
    let rows = condensed(&unit, data)?;
    let Ok(fit) = LeastSquares::new(rows.columns(0, m).into()) else { return Ok(model) };
    let (root, mut orthonormal) = (fit.inverse * (n as f64).sqrt(), rows.clone());
    orthonormal.columns_mut(0, m).copy_from(&(fit.q * (n as f64).sqrt()));
    let [as_written, other] = [rows, orthonormal].map(|rows| likely_weight_variance(&rows, n).1);
    if other > as_written + CLEARLY + 0.5 * m as f64 {
        model.weight_covariance = Some(Ok([&root * root.transpose(), root]));
    }
    Ok(model)
}

/// A polynomial `model` whose intercept is centred on the targets, if they are few for its functions and clearly likelier so. With
/// one variance for very many weights, a level far from 0 would pass for noise.
fn with_level(model: LinearModel, data: &Observations) -> Result<LinearModel> {
    let m = model.unit_prior(data.points().row(0))?.features.count;
    // The average of a handful is no level to take as known.
    if model.weight_mean.is_some() || m < 8 || !(12..=4 * m).contains(&data.len()) {
        return Ok(model);
    }
    let mut mean = vec![0.0; m];
    mean[0] = vector::average(data.y.as_slice());
    let centred = model.clone().with_weight_mean(&mean);
    let evidence = |model| {
        let (unit, data) = narrowest(model, data.clone())?;
        Ok(likely_weight_variance(&condensed(&unit, &data)?, data.len()).1)
    };
    Ok(if evidence(&centred)? > evidence(&model)? + CLEARLY { centred } else { model })
}

/// The targets' precision is P = N⁻¹ − N⁻¹·UUᵀ·N⁻¹, for their noise N and the posterior's loadings U = ΦS.
fn held_out(posterior: &LinearPosterior) -> Result<HeldOut> {
    let (data, prediction) = (&*posterior.data, posterior.predict(&posterior.data.x)?);
    let noises =
        DVector::from(data.known_noise.clone()).add_scalar(posterior.model().slots[1].value);
    let precisions = prediction.variance.zip_map(&noises, |variance, noise| {
        Some((1.0 - variance / noise) / noise)
            .filter(|precision| precision * noise > 1e-9)
            .unwrap_or(0.0)
    });
    Ok(HeldOut { weights: (&data.y - prediction.mean).component_div(&noises), precisions, noises })
}

fn precision_times(
    posterior: &LinearPosterior,
    noises: &DVector<f64>,
    mut vector: DVector<f64>,
) -> Result<DVector<f64>> {
    let (trend, scaled) = (posterior.trend()?, vector.component_div(noises));
    let mut moments = DVector::zeros(trend.features.count);
    for chunk in solver::chunks(trend, &posterior.data) {
        let (rows, values) = chunk?;
        moments.gemv_tr(1.0, &values, &scaled.rows_range(rows), 1.0);
    }
    let weights = &trend.spread * trend.spread.tr_mul(&moments);
    for chunk in solver::chunks(trend, &posterior.data) {
        let (rows, values) = chunk?;
        vector.rows_range_mut(rows).gemv(-1.0, &values, &weights, 1.0);
    }
    Ok(vector.component_div(noises))
}

struct WeightSpace<'a> {
    table: &'a Table,
    unit: &'a Trend,
    observed: Observations,
    /// Of the targets less their prior mean.
    scale: TargetScale,
    /// The likely weight variance.
    likely: f64,
}

impl Model for WeightSpace<'_> {
    /// No parameter is measured in the inputs' units.
    fn hints(&self) -> Hints<'_> {
        let (x, signal) =
            (Cow::Owned(DMatrix::zeros(self.observed.len(), 0)), Cow::Borrowed(&self.observed.y));
        let amplitude = self.likely.is_normal().then(|| (self.table.owners()[0], self.likely));
        Hints {
            x,
            amplitude,
            ..Hints::new(self.table, Term::ZERO.tree, &self.observed.x, signal, self.scale, 1)
        }
    }

    fn effort(&self) -> Effort {
        Effort::linear(self.observed.len(), 8.0 * (self.unit.features.count as f64).powi(2) + 1e3)
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self { observed: self.observed.select(rows), ..*self }
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let (weight_variance, noise_variance) = (request.slots[0], request.slots[1]);
        let Ok(WeightPosterior { posterior, log_evidence, weight_size, freedom }) =
            solver::solve(self.unit, &self.observed, weight_variance, noise_variance)
        else {
            return Ok(None);
        };
        // By the noise, the slope is ½ Σ (αᵢ² − Pᵢᵢ), and the information about ½ Σ Pᵢᵢ². Both are
        // summed per unit of its coordinate, which keeps them in range.
        let rate = |slot: usize| request.directions[slot].map_or(0.0, |(_, rate)| rate);
        let (mut by_noise, mut noise_information, mut rounding) = (0.0, 0.0, log_evidence.abs());
        for chunk in solver::chunks(&posterior, &self.observed) {
            let (rows, values) = chunk?;
            let (means, loadings) = (&values * &posterior.coefficients, values * &posterior.spread);
            for (i, row) in rows.enumerate() {
                let noise = noise_variance + self.observed.known_noise[row];
                let (share, residual) = (rate(1) / noise, self.observed.y[row] - means[i]);
                let precision = 1.0 - loadings.row(i).norm_squared() / noise;
                by_noise += 0.5 * share * (residual * residual / noise - precision);
                noise_information += 0.5 * (share * precision).powi(2);
                rounding += (residual * self.observed.y[row] / noise).abs();
            }
        }
        let zeros = DVector::zeros(request.coordinates);
        let (mut gradient, mut information) = (zeros.clone(), zeros);
        let by_slot = [
            (0.5 * (weight_size - freedom), 0.5 * freedom.max(0.0)),
            (by_noise, noise_information),
        ];
        for (direction, (slope, curvature)) in request.directions.iter().zip(by_slot) {
            if let Some((coordinate, _)) = *direction {
                gradient[coordinate] += slope;
                information[coordinate] += curvature;
            }
        }
        let slopes = GradientAndCurvature {
            gradient,
            curvature: DMatrix::from_diagonal(&information),
            resolution: 16.0 * f64::EPSILON * rounding,
        };
        request.answer(log_evidence, || Ok(slopes))
    }
}
