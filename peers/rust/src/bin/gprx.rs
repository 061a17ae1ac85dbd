//! gprx as a worker, through its calls that reuse buffers: `gprx gprx TABLE [uncached] [fast_exp]`.

use gprx::kernel::{ConstantKernel, KernelSpec, RbfArdKernel};
use gprx::{Differentiable, Fixed, GaussianLikelihood, Gpr, GprError, Interval, KernelExp, Lbfgs};
use gprx::{Objective, OnlineGpr, OptResult, Optimizer, Prediction};
use nalgebra::DMatrix;
use peers::exact::{self, LENGTHS, NOISE, Online, Problem, SINGLE_QUERIES, VARIANCE};
use peers::timing::{Task, per_call, timed};

fn main() {
    exact::serve(task, online);
}

fn model() -> Gpr {
    let has = |setting| std::env::args().any(|word| word == setting);
    let lengths = KernelSpec::from(RbfArdKernel::new(&LENGTHS).unwrap());
    let variance = KernelSpec::from(ConstantKernel::new(VARIANCE).unwrap());
    let model = Gpr::new(variance * lengths, GaussianLikelihood::new(NOISE).unwrap());
    let model = if has("fast_exp") { model.with_math(KernelExp::FastApprox) } else { model };
    if has("uncached") { model.with_prefer_memory() } else { model }
}

fn task(name: &str, Problem { x, y, query, target }: Problem) -> Option<Task> {
    let (n, model) = (x.nrows(), model());
    if name == "fit_local" {
        return Some(timed(move || {
            let model = model.clone().with_optimizer(Until(target));
            let fitted = model.fit(x.as_slice(), n, 8, y.as_slice()).ok().unwrap();
            vec![-fitted.neg_log_marginal_likelihood().unwrap()]
        }));
    }
    let condition = move || {
        model.clone().with_optimizer(Fixed).factor(x.as_slice(), n, 8, y.as_slice()).ok().unwrap()
    };
    let mut fitted = condition();
    Some(match name {
        "condition" => timed(move || vec![-condition().neg_log_marginal_likelihood().unwrap()]),
        "gradient" => {
            let (mut logs, mut slopes, mut nudge) = ([0.0; 10], [0.0; 10], 1e-10);
            fitted.get_params(&mut logs).unwrap();
            timed(move || {
                // It keeps the last factor, so each call moves the parameters a little.
                nudge = -nudge;
                let value = fitted
                    .value_and_gradient_into(&logs.map(|log| log + nudge), &mut slopes)
                    .unwrap();
                vec![-value, -slopes[1]]
            })
        }
        "leave_one_out" => timed(move || vec![fitted.loo_predict().unwrap().mean.iter().sum()]),
        "predict" | "predict_at" => {
            let (points, calls) = if name == "predict" { (1000, 1) } else { (1, SINGLE_QUERIES) };
            let query = if points == 1 { query.transpose() } else { query };
            let mut out = Prediction::default();
            per_call(calls, move || {
                let mut sums = vec![0.0; 2];
                for batch in query.as_slice().chunks(8 * points).take(calls) {
                    fitted.predict_into(batch, points, 8, &mut out).unwrap();
                    sums[0] += out.mean.iter().sum::<f64>();
                    sums[1] += out.variance.iter().sum::<f64>() - NOISE * points as f64;
                }
                sums
            })
        }
        _ => return None,
    })
}

/// gprx's own L-BFGS, which ends at its first log marginal likelihood that is this high.
#[derive(Clone, Debug)]
struct Until(f64);

impl<P: Differentiable> Optimizer<P> for Until {
    fn minimize(&self, objective: &mut P, init: &[f64]) -> Result<OptResult, GprError> {
        Lbfgs::new().minimize(&mut Flattened { objective, below: -self.0 }, init)
    }
}

/// L-BFGS takes no callback, but it stops where the gradient is zero.
struct Flattened<'a, P> {
    objective: &'a mut P,
    below: f64,
}

impl<P: Objective> Objective for Flattened<'_, P> {
    fn num_params(&self) -> usize {
        self.objective.num_params()
    }

    fn value(&mut self, params: &[f64]) -> Result<f64, GprError> {
        self.objective.value(params)
    }

    fn fill_intervals(&self, out: &mut [Interval]) -> Result<(), GprError> {
        self.objective.fill_intervals(out)
    }
}

impl<P: Differentiable> Differentiable for Flattened<'_, P> {
    fn gradient_into(&mut self, params: &[f64], out: &mut [f64]) -> Result<(), GprError> {
        self.value_and_gradient_into(params, out).map(drop)
    }

    fn value_and_gradient_into(
        &mut self,
        params: &[f64],
        out: &mut [f64],
    ) -> Result<f64, GprError> {
        let value = self.objective.value_and_gradient_into(params, out)?;
        if value <= self.below {
            out.fill(0.0);
        }
        Ok(value)
    }
}

/// A model and the queries, as columns.
struct Window(OnlineGpr<Fixed>, DMatrix<f64>);

fn online(Problem { x, y, query, .. }: Problem) -> Window {
    let fitted = model().with_optimizer(Fixed).factor(x.as_slice(), x.nrows(), 8, y.as_slice());
    Window(fitted.ok().unwrap().into_online().unwrap(), query.transpose())
}

impl Online for Window {
    fn add(&mut self, row: usize) {
        self.0.insert(self.1.column(row).as_slice(), 0.5).unwrap();
    }

    fn remove_oldest(&mut self) {
        self.0.delete(self.0.point_ids()[0]).unwrap();
    }

    fn predict(&mut self) -> Vec<f64> {
        let mut out = Prediction::default();
        self.0.predict_into(&[0.1; 8], 1, 8, &mut out).unwrap();
        vec![out.mean[0], out.variance[0] - NOISE]
    }
}
