//! Four neural processes learn the prior of a family of GPs, and are scored beside the exact GP.
//!
//! `--steps N` trains each for longer, and `--tests N` scores them on more functions.

mod plot;
mod training;

use covary::nalgebra::DVector;
use covary::neural::{Architecture, NeuralProcess, Tasks, TrainingOptions};
use covary::prelude::*;
use covary::rand::{RngExt, SeedableRng, rngs::StdRng};
use plot::{INK, ORANGE, Outcome, Panel, grid};
use rand_distr::StandardNormal;
use rayon::prelude::*;

const NOISE: f64 = 0.02;

/// The family of Lee et al. (2020).
fn any_gp(rng: &mut StdRng) -> Gp {
    let (length_scale, amplitude) = (rng.random_range(0.1..0.6), rng.random_range(0.1..1.0f64));
    Gp::new(Rbf::new(length_scale).with_variance(amplitude.powi(2)))
        .with_noise_variance(NOISE * NOISE)
}

/// One function's context and targets, each as (x, y), with the GP that it came from.
struct Case {
    gp: Gp,
    context: (Vec<f64>, Vec<f64>),
    targets: (Vec<f64>, Vec<f64>),
}

impl Case {
    fn draw(gp: Gp, points: usize, targets: Vec<f64>, rng: &mut StdRng) -> covary::Result<Self> {
        let x: Vec<f64> = (0..points).map(|_| rng.random_range(-2.0..2.0)).chain(targets).collect();
        let f = gp.sample(&x, 1, rng)?;
        let y = f.map(|f| f + NOISE * rng.sample::<f64, _>(StandardNormal));
        let (x, y) = (x.split_at(points), y.as_slice().split_at(points));
        Ok(Self { gp, context: (x.0.into(), y.0.into()), targets: (x.1.into(), y.1.into()) })
    }

    fn for_scoring(rng: &mut StdRng) -> covary::Result<Self> {
        let points = rng.random_range(3..=46);
        let targets = (0..rng.random_range(3..=49 - points)).map(|_| rng.random_range(-2.0..2.0));
        let targets = targets.collect();
        Self::draw(any_gp(rng), points, targets, rng)
    }
}

/// The targets' mean log likelihood, as a title.
fn score(
    name: &str,
    cases: &[Case],
    log_density: impl Fn(&Case) -> covary::Result<DVector<f64>> + Sync,
) -> Outcome<String> {
    let scores = cases.par_iter().map(|case| Ok(log_density(case)?.mean()));
    let scores = DVector::from(scores.collect::<covary::Result<Vec<_>>>()?);
    let error = (scores.variance() / cases.len() as f64).sqrt();
    println!("{name}: target log likelihood {:.3} ± {error:.3}", scores.mean());
    Ok(format!("{name}: {:.2}", scores.mean()))
}

fn main() -> Outcome {
    let mut arguments = pico_args::Arguments::from_env();
    let steps = arguments.opt_value_from_str("--steps")?.unwrap_or(1200);
    let tests = arguments.opt_value_from_str("--tests")?.unwrap_or(1000);
    training::ensure_all_used(arguments)?;

    let mut rng = StdRng::seed_from_u64(1);
    let typical = Gp::new(Rbf::new(0.35).with_variance(0.4));
    let shown =
        Case::draw(typical.with_noise_variance(NOISE * NOISE), 9, grid(-2.0, 2.0, 200), &mut rng)?;
    let ((x, y), queries) = (&shown.context, &shown.targets.0);
    let cases: Vec<Case> =
        (0..tests).map(|_| Case::for_scoring(&mut rng)).collect::<Result<_, _>>()?;

    let exact = |case: &Case| {
        case.gp.condition(&case.context.0, &case.context.1)?.predict_observed(&case.targets.0)
    };
    let title = score("exact GP", &cases, |case| exact(case)?.log_density(&case.targets.1))?;
    let exact = Panel::new(&title, "x", "y").prediction(queries, &exact(&shown)?)?;

    let tasks = Tasks::from_gps(any_gp, &[(-2.0, 2.0)]).with_context(1..=46).with_targets(32);
    let mut panels = Vec::new();
    let mut prior = None;
    for (kind, architecture) in
        [("plain", Architecture::new()), ("attentive", Architecture::new().with_attention())]
    {
        let name = format!("{kind}_conditional");
        let mut model = NeuralProcess::conditional(architecture, &tasks)?;
        training::train(&name, &mut model, &tasks, TrainingOptions::new(steps))?;
        let predict = |Case { context, targets, .. }: &Case| {
            Ok::<_, covary::Error>(
                model.condition(&context.0, &context.1)?.predict(&targets.0)?.remove(0),
            )
        };
        let name = name.replace('_', " ");
        let title = score(&name, &cases, |case| predict(case)?.log_density(&case.targets.1))?;
        panels.push(Panel::new(&title, "x", "y").prediction(queries, &predict(&shown)?)?);

        let name = format!("{kind}_latent");
        let mut model = NeuralProcess::latent(architecture, &tasks)?;
        training::train(&name, &mut model, &tasks, TrainingOptions::new(steps))?;
        let title = score(&name.replace('_', " "), &cases, |Case { context, targets, .. }| {
            model.condition(&context.0, &context.1)?.predict(&targets.0)?[0].log_density(&targets.1)
        })?;
        let mut with_draws = |title: &str, x: &[f64], y: &[f64]| -> Outcome<Panel> {
            let posterior = model.condition(x, y)?;
            let mixture = &posterior.predict(queries)?[0];
            let panel =
                Panel::new(title, "x", "y").band(queries, mixture.mean(), mixture.interval(0.95)?);
            Ok(panel.draws(queries, &posterior.sample(queries, 3, &mut rng)?[0]))
        };
        panels.push(with_draws(&title, x, y)?);
        if prior.is_none() {
            prior = Some(with_draws("plain latent, with no context", &[], &[])?);
        }
    }
    let with_data = |panel: Panel| {
        panel.line(Some("truth"), INK, queries, &shown.targets.1).dots("context", ORANGE, x, y)
    };
    let mut panels: Vec<_> = [exact].into_iter().chain(panels).map(with_data).collect();
    panels.splice(1..1, prior);
    plot::save("neural_regression", &panels, 2, (600, 380))
}
