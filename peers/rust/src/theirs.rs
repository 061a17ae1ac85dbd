//! gprx's tasks, through its calls that reuse buffers.

use crate::{LENGTHS, NOISE, Online, Problem, SINGLE_QUERIES, Task, VARIANCE};
use covary::nalgebra::DMatrix;
use gprx::kernel::{ConstantKernel, KernelSpec, RbfArdKernel};
use gprx::{Fixed, GaussianLikelihood, Gpr, OnlineGpr, Prediction};

fn model() -> Gpr {
    let lengths = KernelSpec::from(RbfArdKernel::new(&LENGTHS).unwrap());
    let variance = KernelSpec::from(ConstantKernel::new(VARIANCE).unwrap());
    Gpr::new(variance * lengths, GaussianLikelihood::new(NOISE).unwrap())
}

pub fn task(name: &str, Problem { x, y, query }: Problem) -> Option<Task> {
    let n = x.nrows();
    if name == "fit_local" {
        return Some(Box::new(move || {
            let fitted = model().fit(x.as_slice(), n, 8, y.as_slice()).ok().unwrap();
            vec![-fitted.neg_log_marginal_likelihood().unwrap()]
        }));
    }
    let condition = move || {
        model().with_optimizer(Fixed).factor(x.as_slice(), n, 8, y.as_slice()).ok().unwrap()
    };
    let mut fitted = condition();
    Some(match name {
        "condition" => Box::new(move || vec![-condition().neg_log_marginal_likelihood().unwrap()]),
        "gradient" => {
            let (mut logs, mut slopes, mut nudge) = ([0.0; 10], [0.0; 10], 1e-10);
            fitted.get_params(&mut logs).unwrap();
            Box::new(move || {
                // It keeps the last factor, so each call moves the parameters a little.
                nudge = -nudge;
                let value = fitted
                    .value_and_gradient_into(&logs.map(|log| log + nudge), &mut slopes)
                    .unwrap();
                vec![-value, -slopes[1]]
            })
        }
        "leave_one_out" => Box::new(move || vec![fitted.loo_predict().unwrap().mean.iter().sum()]),
        "predict" | "predict_at" => {
            let (points, calls) = if name == "predict" { (1000, 1) } else { (1, SINGLE_QUERIES) };
            let query = if points == 1 { query.transpose() } else { query };
            let mut out = Prediction::default();
            Box::new(move || {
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

pub fn online(Problem { x, y, query }: Problem) -> Box<dyn Online> {
    let fitted = model().with_optimizer(Fixed).factor(x.as_slice(), x.nrows(), 8, y.as_slice());
    Box::new((fitted.ok().unwrap().into_online().unwrap(), query.transpose()))
}

impl Online for (OnlineGpr<Fixed>, DMatrix<f64>) {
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
