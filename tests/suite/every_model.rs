//! Every model on awkward data: it gives an error or finite answers, and never panics. On sound data
//! every call succeeds.

use crate::common::*;
use covary::Result;
use covary::bayes_opt::{Acquisition, Dimension, Goal, Optimizer, SearchSpace};
use covary::classification::{Classifier, Inference, Likelihood};
use covary::flow::{Flow, Motion};
use covary::forecast::Forecaster;
use covary::generalized::{Family, GeneralizedGp};
use covary::gradients::GradientGp;
use covary::kernel_search::KernelSearch;
use covary::linear::LinearModel;
use covary::local::LocalGp;
use covary::multi_output::MultiGp;
use covary::multi_view::{CoTraining, MultiView, View, ViewQuery};
use covary::prelude::*;
use covary::sparse::SparseGp;
use covary::variogram::{Lags, Variogram};
use covary::vecchia::VecchiaGp;
use nalgebra::DMatrix;
use rand::RngExt;
use rand::seq::IndexedRandom;
use std::fmt::{Debug, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

const CASES: u64 = 120;
const EXTREMES: [f64; 9] = [0.0, 1e-320, 1e-300, 1e-150, 1e20, 1e150, 1e300, f64::MAX, f64::MIN];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    Few,
    Duplicates,
    ConstantX,
    ConstantY,
    ScaledX,
    ScaledY,
    ShiftedX,
    ExtremeX,
    ExtremeY,
    NotFinite,
    Mismatched,
}

#[derive(Debug)]
struct Case {
    seed: u64,
    flaw: Flaw,
    extreme: f64,
    x: DMatrix<f64>,
    y: Vec<f64>,
    /// Some like the data, some far from it, and some that are invalid.
    queries: Vec<DMatrix<f64>>,
}

impl Case {
    fn new(seed: u64) -> Self {
        use Flaw::*;
        let flaws = [
            None, Few, Duplicates, ConstantX, ConstantY, ScaledX, ScaledY, ShiftedX, ExtremeX,
            ExtremeY, NotFinite, Mismatched,
        ];
        let (flaw, mut rng) = (flaws[seed as usize % flaws.len()], rng(seed));
        let n = if flaw == Few { rng.random_range(0..4) } else { rng.random_range(8..16) };
        let columns = rng.random_range(1..=2);
        let extreme = *EXTREMES.choose(&mut rng).unwrap();
        let mut x = scatter(n, columns, seed);
        let mut y = observe(x.row_iter(), |x| x.sum().sin(), 0.1, seed);
        match flaw {
            None | Few => {}
            Duplicates => x = DMatrix::from_fn(n, columns, |i, j| x[(i % 2, j)]),
            ConstantX => x.fill(extreme),
            ConstantY => y.fill(extreme),
            ScaledX => x *= extreme / 2.0,
            ScaledY => y.iter_mut().for_each(|y| *y *= extreme / 2.0),
            ShiftedX => x.add_scalar_mut(extreme),
            ExtremeX => x[(1, 0)] = extreme,
            ExtremeY => y[1] = extreme,
            NotFinite => x[(1, 0)] = *[f64::NAN, f64::INFINITY].choose(&mut rng).unwrap(),
            Mismatched => y.truncate(n - 1),
        }
        let mut queries = vec![x.rows(0, n.min(2)).into(), scatter(2, columns + 1, seed)];
        // Updates take these in, so sound data meets none that would spoil it.
        let others = if flaw == None {
            [0.3, -1.7, 0.0, f64::NAN]
        } else {
            [0.3, extreme, -1e300, f64::NAN]
        };
        queries.extend(others.map(|value| DMatrix::repeat(1, columns, value)));
        queries.push(DMatrix::zeros(0, columns));
        Self { seed, flaw, extreme, x, y, queries }
    }

    fn kernel(&self) -> BoxedKernel {
        all_kernels(self.x.ncols()).choose(&mut rng(self.seed + 1)).unwrap().clone()
    }

    fn gp(&self) -> Gp {
        Gp::new(self.kernel()).with_noise_variance(0.1)
    }

    /// For an update with a query.
    fn targets_for(&self, x: &DMatrix<f64>) -> Vec<f64> {
        if self.flaw == Flaw::None {
            x.row_iter().map(|x| x.sum().sin()).collect()
        } else {
            vec![self.extreme; x.nrows()]
        }
    }

    fn table(&self) -> Vec<[f64; 2]> {
        self.y.iter().enumerate().map(|(row, &y)| [y, (row % 3) as f64]).collect()
    }

    fn labels(&self) -> Vec<usize> {
        (0..self.y.len()).map(|row| row % (2 + self.seed as usize / 12 % 2)).collect()
    }
}

fn brief() -> FitOptions<'static> {
    FitOptions::new().with_max_evaluations(25)
}

/// Runs `try_model` on every case. It says whether it got a model: it must from sound data, and
/// must not from invalid data.
fn on_every_case(try_model: impl Fn(&Case) -> bool) {
    let failed = (0..CASES).map(Case::new).filter(|case| {
        let is_right = |got_model: bool| match case.flaw {
            Flaw::None => got_model,
            Flaw::NotFinite | Flaw::Mismatched => !got_model,
            _ => true,
        };
        !catch_unwind(AssertUnwindSafe(|| try_model(case))).is_ok_and(is_right)
    });
    let failed = Vec::from_iter(failed.map(|case| (case.seed, case.flaw, case.extreme)));
    assert!(failed.is_empty(), "{failed:?}");
}

impl Case {
    /// The answer is finite. It may be an error only if the data is flawed.
    #[track_caller]
    fn sound(&self, answer: Result<impl Debug>) {
        assert!(answer.is_ok() || self.flaw != Flaw::None, "{answer:?}");
        finite(answer);
    }

    /// The same for an answer about a query, which must be given if that is an ordinary one.
    #[track_caller]
    fn sound_at(&self, query: &DMatrix<f64>, answer: Result<impl Debug>) {
        if query.ncols() == self.x.ncols() && query.iter().all(|x| x.abs() <= 2.0) {
            self.sound(answer)
        } else {
            finite(answer)
        }
    }

    /// Uses each of the models that came to be, and says whether any did. From sound data all must.
    fn each<M: Display>(
        &self,
        models: impl IntoIterator<Item = Result<M>>,
        using: impl Fn(M),
    ) -> bool {
        let mut has_any = false;
        for model in models {
            self.sound(model.as_ref().map(drop).map_err(Clone::clone));
            let Ok(model) = model else { continue };
            assert!(!model.to_string().contains("NaN"), "{model}");
            using(model);
            has_any = true;
        }
        has_any
    }
}

/// For a call that may be refused even on sound data.
#[track_caller]
fn finite(answer: Result<impl Debug>) {
    if let Ok(answer) = answer {
        let text = format!("{answer:?}");
        assert!(!text.contains("NaN") && !text.contains("inf"), "{text}");
    }
}

/// `Ok` in place of the refusal that says this.
fn unless<T>(refusal: &str, answer: Result<T>) -> Result<Option<T>> {
    answer
        .map(Some)
        .or_else(|error| if error.to_string().contains(refusal) { Ok(None) } else { Err(error) })
}

fn use_process(process: &impl Process, case: &Case) {
    for x in &case.queries {
        case.sound_at(x, process.predict(x).and_then(|prediction| prediction.interval(0.99)));
        case.sound_at(x, unless("never observed", process.predict_observed(x)));
        case.sound_at(x, process.predict_mean(x));
        case.sound_at(x, process.predict_joint(x));
        case.sound_at(x, process.sample(x, 2, &mut rng(0)));
        case.sound_at(x, unless("has a corner", process.mean_gradient(x)));
        case.sound_at(x, unless("has a corner", process.variance_gradient(x)));
        case.sound_at(
            x,
            unless("too rough", process.derivative(0).and_then(|slope| slope.predict(x))),
        );
        case.sound_at(x, process.sample_function(&mut rng(0)).and_then(|mut draw| draw.values(x)));
        for point in x.row_iter() {
            case.sound_at(x, process.predict_at(&Vec::from_iter(point.iter().copied())));
        }
    }
}

#[test]
fn regression() {
    on_every_case(|case @ Case { x, y, .. }| {
        let gp = Gp::new(case.kernel().named("term") + Constant::new(1.0)).with_noise_variance(0.1);
        use_process(&gp, case);
        let with_trend = gp.clone().with_mean(Mean::linear());
        let models = [gp.condition(x, y), gp.fit_with(x, y, brief()), with_trend.condition(x, y)];
        case.each(models, |mut posterior| {
            use_process(&posterior, case);
            use_process(&posterior.component("term").unwrap(), case);
            case.sound(posterior.log_marginal_likelihood_gradient());
            case.sound(unless("no coefficients", posterior.mean_coefficients()));
            case.sound(posterior.cross_validate((0..y.len()).map(|row| row % 3)));
            case.sound(posterior.leave_one_out());
            if let Ok(held_out) = posterior.leave_one_out() {
                case.sound(held_out.rmse(y));
                case.sound(held_out.mean_log_density(y));
            }
            for x in &case.queries {
                let draw = posterior.sample_approximate_function(16, &mut rng(0));
                case.sound_at(x, draw.and_then(|draw| draw.values(x)));
                case.sound_at(x, posterior.update(x, &case.targets_for(x)));
                case.sound(posterior.remove([0]));
                case.sound(Ok(posterior.log_marginal_likelihood()));
            }
            case.sound(posterior.refit_with(brief()));
            use_process(&posterior, case);
        })
    });
}

#[test]
fn forecasts() {
    on_every_case(|case @ Case { x, y, .. }| {
        let models = [Forecaster::new().fit(x, y), Forecaster::new().with_periods([1.5]).fit(x, y)];
        let has_model = case.each(models, |mut posterior| {
            for x in &case.queries {
                case.sound_at(x, posterior.predict_observed(x).and_then(|own| own.interval(0.99)));
                case.sound_at(x, posterior.sample_observed(x, 2, &mut rng(0)));
                case.sound_at(x, posterior.components(x));
                case.sound_at(x, posterior.update(x, &case.targets_for(x)));
            }
        });
        // To it a target that is NaN is missing.
        has_model && !y.iter().any(|y| y.is_nan())
    });
}

#[test]
fn kernels_chosen_from_the_data() {
    on_every_case(|case @ Case { x, y, .. }| {
        let found = KernelSearch::new().with_max_terms(1).fit(x, y);
        case.each([found], |found| case.sound(found.posterior().predict(x)))
    });
}

/// Enough rows for the state-space solver to be chosen.
#[test]
fn regression_on_a_line() {
    on_every_case(|case| {
        let copies = 600 / case.y.len().max(1);
        let x = Vec::from_iter(case.x.column(0).iter().copied()).repeat(copies);
        let gp = Gp::new(Matern::new(1.0).with_nu([0.5, 1.5, 2.5][case.seed as usize / 12 % 3]));
        case.each(
            [gp.with_noise_variance(0.1).condition(&x, &case.y.repeat(copies))],
            |posterior| {
                let queries = case.queries.iter().map(|x| {
                    x.columns(0, x.ncols().min(1) + usize::from(x.ncols() > case.x.ncols())).into()
                });
                use_process(
                    &posterior,
                    &Case {
                        x: case.x.columns(0, 1).into(),
                        y: Vec::new(),
                        queries: queries.collect(),
                        ..*case
                    },
                );
                case.sound(posterior.log_marginal_likelihood_gradient());
                case.sound(posterior.leave_one_out());
            },
        )
    });
}

#[test]
fn linear_regression() {
    on_every_case(|case @ Case { x, y, .. }| {
        let model = LinearModel::new(Basis::polynomial(2)).with_noise_variance(0.1);
        use_process(&model, case);
        case.each([model.condition(x, y), model.fit_with(x, y, brief())], |posterior| {
            use_process(&posterior, case);
            case.sound(posterior.weights());
            case.sound(posterior.sample_weights(2, &mut rng(0)));
        })
    });
}

#[test]
fn sparse_regression() {
    on_every_case(|case @ Case { x, y, .. }| {
        let model = SparseGp::new(case.gp(), 4);
        case.sound(model.lower_bound_and_gradient(x, y));
        let (moving, with_trend) = (
            model.clone().with_optimized_points(),
            SparseGp::new(case.gp().with_mean(Mean::linear()), 4),
        );
        case.each(
            [model.condition(x, y), with_trend.condition(x, y), moving.fit_with(x, y, brief())],
            |mut posterior| {
                for x in &case.queries {
                    case.sound_at(x, posterior.update(x, &case.targets_for(x)));
                    case.sound_at(x, Ok((posterior.lower_bound(), posterior.upper_bound())));
                }
                use_process(&posterior, case);
            },
        )
    });
}

#[test]
fn maps() {
    on_every_case(|case @ Case { x, y, .. }| {
        case.sound(
            Variogram::new(x, y, &Lags::new(3).with_max_distance(9.0))
                .and_then(|own| own.expected(&case.gp())),
        );
        let models =
            [case.gp(), case.gp().with_mean(Mean::linear())].map(|gp| VecchiaGp::new(gp, 2));
        case.each(
            [models[0].fit_with(x, y, brief()), models[1].condition(x, y)],
            |mut posterior| {
                case.sound(posterior.log_marginal_likelihood_gradient());
                case.sound(posterior.leave_one_out());
                for x in &case.queries {
                    case.sound_at(x, posterior.predict_observed(x));
                    case.sound_at(x, posterior.sample(x, 2, &mut rng(0)));
                    case.sound_at(x, posterior.update(x, &case.targets_for(x)));
                }
            },
        )
    });
}

#[test]
fn local_experts() {
    on_every_case(|case| {
        case.each([LocalGp::new().fit(&case.x, &case.y)], |mut experts| {
            for x in &case.queries {
                case.sound_at(x, experts.predict(x));
                case.sound_at(x, experts.update(x, &case.targets_for(x)));
                case.sound_at(
                    x,
                    experts.predict_observed(x).and_then(|outputs| outputs[0].interval(0.9)),
                );
            }
        })
    });
}

#[test]
fn regression_with_gradients() {
    on_every_case(|case @ Case { x, y, .. }| {
        let kernel =
            Matern::new(1.0).with_nu([1.5, 2.5, 4.2][case.seed as usize / 12 % 3]) + Linear::new();
        let model = GradientGp::new(Gp::new(kernel).with_noise_variance(0.1), x.ncols())
            .with_gradient_noise_variance(0.1);
        let gradients = x.map_with_location(|row, _, _| y.get(row + 1).copied().unwrap_or(0.0));
        case.each(
            [model.condition(x, y, &gradients), model.fit_with(x, y, &gradients, brief())],
            |posterior| {
                use_process(&posterior, case);
                case.sound(Ok(posterior.log_marginal_likelihood()));
                let blur = DMatrix::from_fn(x.ncols(), x.ncols(), |i, j| f64::from(i + j == 0));
                case.queries
                    .iter()
                    .for_each(|x| case.sound_at(x, posterior.predict_uncertain(x, &blur)));
            },
        )
    });
}

#[test]
fn optimisation_with_objectives_and_constraints() {
    on_every_case(|case @ Case { x, y, .. }| {
        let mut search =
            Optimizer::pareto(SearchSpace::candidates(x), [Goal::Minimize, Goal::Maximize])
                .with_constraints(1);
        let told = x.row_iter().enumerate().skip(1).try_for_each(|(row, point)| {
            let excesses = Vec::from_iter(y.get(row).map(|y| if row == 2 { -y.abs() } else { *y }));
            search.tell_constrained(&point, [y[row - 1], (row % 3) as f64], &excesses)
        });
        case.each([told.map(|()| search)], |mut search| {
            case.sound(unless("no point is left", search.ask()));
            case.sound(search.front().map(|front| front.points().to_vec()));
            case.queries.iter().for_each(|x| case.sound_at(x, search.feasibility(x)));
        })
    });
}

#[test]
fn several_outputs() {
    on_every_case(|case| {
        let model = match case.seed / 12 % 5 {
            0 => MultiGp::independent(case.kernel(), 2),
            1 => MultiGp::shared(case.kernel(), 2),
            2 => MultiGp::multi_fidelity([case.kernel(), case.kernel()]),
            3 => MultiGp::coregionalized_sum([case.kernel(), Rbf::new(1.0).boxed()], 2, 1),
            _ => MultiGp::coregionalized(case.kernel(), 2, 1),
        };
        let (model, x, y) = (model.with_noise_variance(0.1), &case.x, &case.table());
        case.each([model.condition(x, y), model.fit_with(x, y, brief())], |posterior| {
            case.sound(Ok((posterior.correlations(), posterior.log_marginal_likelihood())));
            for x in &case.queries {
                case.sound_at(x, posterior.predict_observed(x));
                case.sound_at(x, posterior.predict_mean(x));
                case.sound_at(x, posterior.predict_joint(x));
                case.sound_at(x, posterior.sample(x, 2, &mut rng(0)));
            }
        })
    });
}

#[test]
fn classification() {
    on_every_case(|case| {
        let model = Classifier::new(case.kernel());
        let model = match case.seed / 24 % 4 {
            0 => model,
            1 => model.with_inference(Inference::Laplace).with_likelihood(Likelihood::Logistic),
            2 => model.with_inference(Inference::Variational),
            _ => model.with_inference(Inference::LeastSquares),
        };
        let (x, labels) = (&case.x, &case.labels());
        case.each([model.condition(x, labels), model.fit_with(x, labels, brief())], |posterior| {
            case.sound(posterior.log_marginal_likelihood_gradient());
            use_process(&posterior.latents()[0], case);
            for x in &case.queries {
                case.sound_at(x, posterior.predict(x).map(|answer| answer.probabilities()));
            }
        })
    });
}

#[test]
fn several_views() {
    on_every_case(|case| {
        let views = [View::new(case.kernel(), &case.x), View::new(Rbf::new(1.0), &case.y)];
        let (model, co_training) = match case.seed / 24 % 2 {
            0 => (MultiView::weighted().with_l1_penalty(1.0), CoTraining::new()),
            _ => (MultiView::localized(), CoTraining::heteroscedastic()),
        };
        let labels = case.labels();
        let some = Vec::from_iter((0..labels.len()).map(|row| (row < 6).then(|| labels[row])));
        let co_trained =
            [co_training.condition(&views, &some), co_training.fit_with(&views, &some, brief())];
        let combined = [model.condition(&views, &labels), model.fit_with(&views, &labels, brief())];
        case.each(co_trained, |posterior| {
            case.sound(Ok((posterior.prediction().probabilities(), posterior.noise_variances())));
        }) & case.each(combined, |posterior| {
            case.sound(Ok(posterior.weights()));
            for x in &case.queries {
                let queries = [ViewQuery::new(x), ViewQuery::new(&vec![0.0; x.nrows()])];
                case.sound_at(x, posterior.predict(&queries).map(|answer| answer.probabilities()));
                case.sound_at(x, posterior.local_weights(&queries));
            }
        })
    });
}

#[test]
fn flow_fields() {
    on_every_case(|case| {
        let mut rows = Vec::from_iter(
            (case.x.column(0).iter().zip(&case.y).zip(0..))
                .map(|((&u, &v), t)| vec![u, v, f64::from(t)]),
        );
        if case.flaw == Flaw::Mismatched {
            rows[1].pop();
        }
        let tracks = Vec::from_iter(rows.windows(4).step_by(2));
        let flow = Flow::new([Motion::Velocity, Motion::Direction][case.seed as usize / 12 % 2]);
        let labels = Vec::from_iter((0..tracks.len()).map(|track| track % 2));
        let classifier = flow.fit_classes_with(&tracks, &labels, brief());
        case.sound(classifier.as_ref().map(drop).map_err(Clone::clone));
        if let Ok(classifier) = classifier {
            case.sound(classifier.predict(&tracks).map(|answer| answer.probabilities()));
            case.sound(
                classifier.predict_unfinished(&[&rows[..2]]).map(|answer| answer.probabilities()),
            );
        }
        case.each([flow.fit_with(&tracks, brief())], |field| {
            let far = [[0.0, 0.0, 0.0], [case.extreme, 1.0, 1.0], [2.0, 1.0, 2.0]];
            case.sound(field.log_likelihoods(&tracks));
            finite(field.log_likelihoods(&[far]));
            case.sound(field.predict_path(&rows[..2]));
            finite(field.sample_paths(&far, 2, &mut rng(0)));
            finite(field.calibrate(&tracks, 0.5).and_then(|detector| detector.examine(&[far])));
        })
    });
}

#[test]
fn optimisation() {
    on_every_case(|case @ Case { x, y, .. }| {
        let sides = x.column_iter().map(|column| Dimension::linear(column.min(), column.max()));
        let space = match case.seed / 12 % 2 {
            0 if !x.is_empty() => SearchSpace::new(sides),
            _ => SearchSpace::candidates(x),
        };
        let acquisitions =
            [Acquisition::expected_improvement(), Acquisition::ucb(4.0), Acquisition::thompson()];
        let acquisition = acquisitions[case.seed as usize / 24 % 3].clone();
        let mut search = Optimizer::minimizing(space).with_acquisition(acquisition);
        let told = x.row_iter().skip(1).zip(y).try_for_each(|(point, &value)| {
            let extra = (case.flaw == Flaw::Mismatched).then_some(0.0);
            search.tell(&Vec::from_iter(point.iter().copied().chain(extra)), value)
        });
        case.each([told.map(|()| search)], |mut search| {
            case.sound(unless("no point is left", search.ask()));
            case.sound(search.best());
            case.queries
                .iter()
                .for_each(|x| case.sound_at(x, unless("outside its bounds", search.predict(x))));
        })
    });
}

#[cfg(feature = "mcmc")]
#[test]
fn uncertain_hyperparameters() {
    let between = |lower, upper| Param::new(upper).with_bounds(lower, upper);
    let gp = Gp::new(Rbf::new(between(0.1, 5.0)).with_variance(Param::fixed(1.0)))
        .with_noise_variance(between(0.01, 1.0))
        .with_mean(Param::fixed(0.0));
    let options = covary::mcmc::McmcOptions::new().with_chains(1).with_warm_up(20).with_draws(8);
    on_every_case(|case| {
        case.each([gp.mcmc_with(&case.x, &case.y, options.clone(), &mut rng(0))], |draws| {
            case.sound(Ok(draws.draws()));
            for x in &case.queries {
                case.sound_at(
                    x,
                    draws.predict_observed(x).and_then(|mixture| mixture.interval(0.9)),
                );
                case.sound_at(x, draws.sample(x, 2, &mut rng(0)));
            }
        })
    });
}

#[cfg(feature = "neural")]
#[test]
fn neural_processes() {
    use covary::neural::{Architecture, NeuralProcess, Task, Tasks, TrainingOptions};

    let architecture = Architecture::new().with_width(8).with_attention();
    let brief = || TrainingOptions::new(2).with_batch_size(2);
    on_every_case(|case @ Case { x, y, .. }| {
        let regress = || -> Result<()> {
            let tasks = Tasks::new([Task::new(x, y)?]);
            let mut model = NeuralProcess::latent(architecture, &tasks)?;
            case.sound(model.train(&tasks, brief()));
            let posterior = NeuralProcess::<covary::neural::Latent>::from_bytes(&model.to_bytes());
            let posterior = posterior.unwrap().condition(x, y)?;
            for x in &case.queries {
                case.sound_at(x, posterior.predict(x));
                case.sound_at(x, posterior.sample(x, 2, &mut rng(0)));
            }
            Ok(())
        };
        let classify = || -> Result<()> {
            let tasks = Tasks::new([Task::labeled(x, &case.labels())?]);
            let mut model = NeuralProcess::few_shot(architecture, &tasks)?;
            case.sound(model.train(&tasks, brief()));
            let posterior = model.condition(x, &case.labels())?;
            for x in &case.queries {
                case.sound_at(x, posterior.predict(x).map(|answer| answer.probabilities()));
            }
            Ok(())
        };
        regress().is_ok() & classify().is_ok()
    });
}

/// A mean or a quantile may be infinite, where a tail is too heavy for `f64`.
#[test]
fn every_family() {
    type Target = fn(f64) -> f64;
    let families: [(Family, Target); 8] = [
        (Family::student_t(), |y| y),
        (Family::poisson(), |y| (3.0 * y).abs().round()),
        (Family::negative_binomial(), |y| (3.0 * y).abs().round()),
        (Family::binomial(), |y| y.abs().round().min(1.0)),
        (Family::beta(), |y| y.abs() / (1.0 + y.abs())),
        (Family::log_normal(), f64::abs),
        (Family::warped(), |y| y + 1.0),
        (Family::varying_noise(), |y| y),
    ];
    for (family, target) in families {
        on_every_case(|case| {
            let gp = if case.seed / 12 % 3 == 0 {
                case.gp().with_mean(Basis::polynomial(0))
            } else {
                case.gp()
            };
            let (model, y) = (
                GeneralizedGp::new(gp, family.clone()),
                Vec::from_iter(case.y.iter().copied().map(target)),
            );
            let model = if case.seed / 12 % 2 == 0 { model } else { model.with_inducing_points(5) };
            let brief = FitOptions::new().with_max_evaluations(8);
            case.each(
                [model.condition(&case.x, &y), model.fit_with(&case.x, &y, brief)],
                |mut posterior| {
                    let has_no_nan = |answer: &dyn Debug| {
                        assert!(!format!("{answer:?}").contains("NaN"), "{family}: {answer:?}")
                    };
                    case.sound(
                        posterior
                            .leave_one_out()
                            .and_then(|rows| rows.coverage(posterior.targets(), 0.9)),
                    );
                    for query in
                        case.queries.iter().filter(|query| query.iter().all(|x| !x.is_nan()))
                    {
                        let y = Vec::from_iter(case.targets_for(query).into_iter().map(target));
                        case.sound_at(query, posterior.latent().predict(query));
                        for prediction in
                            [posterior.predict(query), posterior.predict_observed(query)]
                                .into_iter()
                                .flatten()
                        {
                            has_no_nan(&(&prediction, prediction.quantile(0.9)));
                            finite(prediction.log_density(&y));
                        }
                        has_no_nan(&posterior.sample_observed(query, 2, &mut rng(1)).ok());
                    }
                    finite(posterior.update(&case.queries[3], &[target(case.extreme)]));
                },
            )
        });
    }
}
