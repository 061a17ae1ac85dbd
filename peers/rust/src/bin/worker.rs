//! covary as a worker for the tables of `docs/performance.md`.

use covary::classification::{Classifier, Inference, Likelihood};
use covary::generalized::{Family, GeneralizedGp};
use covary::nalgebra::{DMatrix, DVector};
use covary::prelude::*;
use covary::rand::{SeedableRng, rngs::StdRng};
use peers::exact::{self, LENGTHS, NOISE, Online, Problem, SINGLE_QUERIES, VARIANCE};
use peers::timing::{Task, per_call, timed};
use std::ops::ControlFlow;

fn main() {
    exact::serve(task, online);
}

fn model(kernel: impl Kernel) -> Gp {
    Gp::new(kernel).with_noise_variance(NOISE).with_mean(Param::fixed(0.0))
}

fn gradient(gp: Gp, x: DMatrix<f64>, y: DVector<f64>) -> Task {
    timed(move || {
        let posterior = gp.condition(&x, &y).unwrap();
        let slope = posterior.log_marginal_likelihood_gradient().unwrap()[1];
        vec![posterior.log_marginal_likelihood(), slope * LENGTHS[0]]
    })
}

fn task(name: &str, Problem { x, y, query, target }: Problem) -> Option<Task> {
    let gp = model(Rbf::ard(LENGTHS).with_variance(VARIANCE));
    Some(match name {
        "condition" => timed(move || vec![gp.condition(&x, &y).unwrap().log_marginal_likelihood()]),
        "gradient" => gradient(gp, x, y),
        "predict" => {
            let posterior = gp.condition(&x, &y).unwrap();
            timed(move || {
                let prediction = posterior.predict(&query).unwrap();
                vec![prediction.mean().sum(), prediction.variance().sum()]
            })
        }
        "predict_at" => {
            let (posterior, points) = (gp.condition(&x, &y).unwrap(), query.transpose());
            per_call(SINGLE_QUERIES, move || {
                let points = points.as_slice().chunks(8).take(SINGLE_QUERIES);
                let (means, variances): (Vec<f64>, Vec<f64>) =
                    points.map(|point| posterior.predict_at(point).unwrap()).unzip();
                vec![means.iter().sum(), variances.iter().sum()]
            })
        }
        "leave_one_out" => {
            let posterior = gp.condition(&x, &y).unwrap();
            timed(move || vec![posterior.leave_one_out().unwrap().mean().sum()])
        }
        _ if name.starts_with("pathwise/") => {
            let count = name.split_once('/')?.1.parse().ok()?;
            let query = DMatrix::from_fn(count, 8, |i, j| query[((i + j * i / 1000) % 1000, j)]);
            let posterior = gp.condition(&x, &y).unwrap();
            let f = posterior.sample_approximate_function(1024, &mut StdRng::seed_from_u64(1));
            let f = f.unwrap();
            timed(move || vec![f.values(&query).unwrap().sum()])
        }
        "fit" | "fit_local" => {
            let options = options(name, target);
            timed(move || {
                vec![gp.fit_with(&x, &y, options.clone()).unwrap().log_marginal_likelihood()]
            })
        }
        "fit/laplace" | "fit/ep" | "fit_local/laplace" | "fit_local/ep" => {
            let mut model = Classifier::new(Rbf::ard(LENGTHS)).with_mean(Param::fixed(0.0));
            if name.ends_with("laplace") {
                model =
                    model.with_inference(Inference::Laplace).with_likelihood(Likelihood::Logistic);
            }
            let options = options(name, target);
            let labels = Vec::from_iter(y.iter().map(|&y| y > 0.0));
            timed(move || {
                vec![
                    model.fit_with(&x, &labels, options.clone()).unwrap().log_marginal_likelihood(),
                ]
            })
        }
        "fit/poisson" | "fit_local/poisson" => {
            let gp = Gp::new(Rbf::ard(LENGTHS)).with_mean(Param::fixed(0.0));
            let (model, name) = (GeneralizedGp::new(gp, Family::poisson()), name.to_owned());
            // The posterior's evidence is by expectation propagation, which is timed too. The search's is Laplace's, as GPy's is.
            timed(move || {
                let mut highest = f64::MIN;
                let options = options(&name, target).with_progress(|progress| {
                    highest = progress.best().unwrap_or(highest);
                    if highest >= target {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    }
                });
                model.fit_with(&x, &y, options).unwrap();
                vec![highest]
            })
        }
        _ => {
            let (kernel, columns) = name.split_once('/')?;
            let columns: usize = columns.parse().ok()?;
            // Further columns repeat the eight, with their rows rotated.
            let x =
                DMatrix::from_fn(x.nrows(), columns, |i, j| x[((i + j / 8) % x.nrows(), j % 8)]);
            gradient(model(other_kernel(kernel, columns)?), x, y)
        }
    })
}

fn options<'a>(name: &str, target: f64) -> FitOptions<'a> {
    let options =
        if name.starts_with("fit_local") { FitOptions::local() } else { FitOptions::new() };
    // No peer finds the doubt about its fitted values.
    let options = options.plug_in();
    options.with_progress(move |progress| match progress.best() {
        Some(best) if best >= target => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    })
}

fn other_kernel(name: &str, columns: usize) -> Option<BoxedKernel> {
    let lengths = vec![(columns as f64 / 2.0).sqrt(); columns];
    Some(match name {
        "rbf" => Rbf::ard(lengths).boxed(),
        "matern" => Matern::ard(lengths).boxed(),
        "periodic" => Periodic::new(5.0).with_length_scale(lengths[0]).boxed(),
        "mauna_loa" => {
            Rbf::new(5.0)
                + Periodic::new(0.08) * Rbf::new(7.0)
                + RationalQuadratic::new(0.1)
                + Rbf::new(0.01)
        }
        _ => return None,
    })
}

/// A posterior and the queries.
struct Window(Posterior, DMatrix<f64>);

fn online(Problem { x, y, query, .. }: Problem) -> Window {
    Window(model(Rbf::ard(LENGTHS).with_variance(VARIANCE)).condition(&x, &y).unwrap(), query)
}

impl Online for Window {
    fn add(&mut self, row: usize) {
        self.0.update(&self.1.rows(row, 1), &[0.5]).unwrap();
    }

    fn remove_oldest(&mut self) {
        self.0.remove([0]).unwrap();
    }

    fn predict(&mut self) -> Vec<f64> {
        <[f64; 2]>::from(self.0.predict_at(&[0.1; 8]).unwrap()).into()
    }
}
