//! A greedy search among kernels, and its result.

use super::default::{self, MOST_LENGTHS};
use super::description::describe;
use super::expression::{Base, Expression, Factor, Product, Shape};
use super::moves::{Starts, neighbours};
use crate::Result;
use crate::data::{Inputs, Observations, Outputs};
use crate::error::ensure_within;
use crate::fit::{self, FitOptions, Stopwatch, TargetScale, write_table};
use crate::gp::{self, Posterior};
use crate::kernels::BoxedKernel;
use crate::numeric::parallel;
use crate::params::{Role, Tabulated};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Kernels are compared on this many rows at most, and with terms on this many columns.
const ROWS: usize = 500;
const COLUMNS: usize = 6;
/// On a longer series, only kernels that take linear time are tried.
const MOST_DENSE_ROWS: usize = 10_000;
/// The evaluations that each kernel gets, and the few best that get a longer search.
const FIRST_LOOK: usize = 12;
const FINALISTS: usize = 4;
/// A climb ends with a step that gains fewer nats.
const LEAST_GAIN: f64 = 0.5;
/// The share of the time that is for the search. The rest is for the winner's fit.
const SEARCH_SHARE: f64 = 0.75;

/// A search among sums and products of smooth, rough, seasonal and linear kernels, and of steps.
///
/// From plain noise it adds, changes or drops one part at a time, while that raises the evidence less ½·ln n for each parameter, and more for a period or a place.
/// Unless its time runs out, the same call gives the same result.
///
/// ```
/// use covary::kernel_search::KernelSearch;
///
/// let x = Vec::from_iter((0..60).map(f64::from));
/// let y = Vec::from_iter(x.iter().map(|x| 0.2 * x + (0.9 * x).sin() + 0.1 * (x * x).sin()));
/// let found = KernelSearch::new().with_max_terms(2).fit(&x, &y)?;
/// assert!(found.description().iter().any(|line| line.contains("a period of 6.98")), "{found}");
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KernelSearch {
    time_limit: Option<Duration>,
    max_terms: usize,
}

/// What a [`KernelSearch`] found. It prints the description, the best few kernels and the posterior.
///
/// ```
/// use covary::{kernel_search::KernelSearch, prelude::*};
///
/// let found = KernelSearch::new().fit(&[1, 2, 3, 4, 5, 6], &[2.1, 3.9, 6.1, 8.0, 9.9, 12.1])?;
/// assert!((found.posterior().mean_at(&[7.0])? - 14.0).abs() < 0.2);
///
/// let [(best, score), (_, next), ..] = found.ranking() else { panic!() };
/// assert!(best.to_string() == "term_1: linear" && score > next);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SearchResult {
    posterior: Posterior,
    description: Vec<String>,
    ranking: Vec<(BoxedKernel, f64)>,
    is_complete: bool,
}

#[derive(Clone)]
struct Scored {
    expression: Expression,
    kernel: BoxedKernel,
    /// α, which is what it leaves of each row.
    weights: Vec<f64>,
    score: f64,
}

/// `None` if it has no posterior.
fn scored(
    expression: Expression,
    data: &Arc<Observations>,
    options: &FitOptions<'_>,
) -> Result<Option<Scored>> {
    let gp = expression.prior(data.x.ncols(), true).centred_on(data.points()).into_owned();
    let condition = |found: fit::Found| Posterior::new(gp.with_values(&found.values), data.clone());
    let posterior = match gp::search(&gp, data, options).and_then(condition) {
        Ok(posterior) => posterior,
        Err(error) => return if error.is_about_memory() { Err(error) } else { Ok(None) },
    };
    let score = posterior.log_marginal_likelihood()
        - 0.5 * expression.size() as f64 * (data.len() as f64).ln().max(2.0);
    Ok(Some(Scored {
        expression: expression.with_values_of(posterior.gp()),
        kernel: posterior.gp().kernel().clone(),
        weights: posterior.weights().as_slice().into(),
        score,
    }))
}

impl KernelSearch {
    /// One that takes at most about 30 seconds, and five terms.
    pub fn new() -> Self {
        Self { time_limit: Stopwatch::if_keeps(Duration::from_secs(30)), max_terms: 5 }
    }

    /// Sets the time limit. Conditioning on all the rows at the end cannot be cut short.
    /// On `wasm32-unknown-unknown`, which has no clock, there is none, and to set one is an error.
    #[must_use]
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit: Some(time_limit), ..self }
    }

    /// Sets the most terms in the sum, from 1 to 20.
    #[must_use]
    pub fn with_max_terms(self, max_terms: usize) -> Self {
        Self { max_terms, ..self }
    }

    /// Searches on up to 500 of the rows, and fits the winner to them all. On one column of over 10,000 rows it tries only
    /// kernels that take linear time, so no steps and no growing seasons.
    ///
    /// # Errors
    /// As [`Gp::fit`](crate::Gp::fit), and if the limit on terms is out of range, or there are over 200 columns, for which there is [`Gp::auto`](crate::Gp::auto).
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<SearchResult> {
        let (began, all) = (Stopwatch::start(), Observations::new(x, y)?);
        fit::ensure_points(all.len())?;
        ensure_within("limit on terms", self.max_terms, 1..=20)?;
        if all.x.ncols() > MOST_LENGTHS {
            return Err(crate::Error::argument(
                "x",
                format!("it has over {MOST_LENGTHS} columns; use `Gp::auto`"),
            ));
        }
        Stopwatch::ensure_keeps(self.time_limit)?;
        let left = |share: f64| {
            let whole = Duration::try_from_secs_f64(share * self.time_limit?.as_secs_f64());
            Some(whole.unwrap_or(Duration::MAX).saturating_sub(began.elapsed()))
        };
        let has_time = || left(SEARCH_SHARE) != Some(Duration::ZERO);
        let within =
            |share| left(share).into_iter().fold(FitOptions::local(), FitOptions::with_time_limit);
        let data = Arc::new(default::sample(&all.skipping(&all.copies()), ROWS));
        let options = || within(SEARCH_SHARE).timed();
        let variance = TargetScale::new(data.y.as_slice(), &data.known_noise, None).spread.powi(2);
        let is_markov = all.x.ncols() == 1 && all.len() > MOST_DENSE_ROWS;
        let is_affordable = |own: &Expression| {
            !is_markov
                || default::takes_linear_time(&own.prior(1, false).centred_on(data.points()), &all)
        };
        let noise = Expression { terms: Vec::new(), noise_variance: variance, is_markov };
        let Some(mut best) = scored(noise, &data, &options())? else {
            return Err(crate::Error::Overflow { what: "the targets' variance", row: None });
        };
        let mut scores = HashMap::<Shape, (BoxedKernel, f64)>::new();
        let mut record = |own: &Scored| {
            let new = (own.kernel.clone(), own.score);
            let (_, score) = scores.entry(own.expression.shape()).or_insert(new.clone());
            if own.score > *score {
                scores.insert(own.expression.shape(), new);
            }
        };
        record(&best);

        let (columns, mut joint) = (data.x.ncols(), None);
        let mut ranked_columns = Vec::from_iter(0..columns);
        if columns > 1 {
            let gp = default::default_prior(&data, &options())?;
            let gp = gp.with_values(&gp::search(&gp, &data, &options())?.values);
            let lengths = gp
                .params()
                .iter()
                .filter(|param| param.kind.role == Role::Scale && param.kind.y_power == 0.0);
            let (values, spreads) =
                (Vec::from_iter(lengths.map(|param| param.value())), default::spreads(&data));
            ranked_columns
                .sort_by(|&a, &b| (values[a] / spreads[a]).total_cmp(&(values[b] / spreads[b])));
            let term = Product {
                variance: gp.params()[0].value(),
                factors: vec![Factor { base: Base::Joint, column: 0, harmonics: 0, values }],
            };
            let expression = Expression {
                terms: vec![term],
                noise_variance: gp.values().noise_variance,
                is_markov,
            };
            joint = scored(expression, &data, &options())?.inspect(&mut record);
        }

        // On a table the joint kernel leads at first, so single columns have a climb of their own.
        for mut parent in [Some(best.clone()), joint].into_iter().flatten() {
            if parent.score > best.score {
                best = parent.clone();
            }
            loop {
                let residuals = &parent.weights;
                let starts = Vec::from_iter(
                    ranked_columns
                        .iter()
                        .take(COLUMNS)
                        .filter_map(|&column| Starts::new(&data, column, residuals)),
                );
                let climb = |children: Vec<Expression>, evaluations: usize| {
                    let options = options().with_max_evaluations(evaluations);
                    let one = |child| {
                        (has_time() && is_affordable(&child))
                            .then(|| scored(child, &data, &options).transpose())?
                    };
                    let mut found = parallel::map(children, 1e12, one)
                        .into_iter()
                        .flatten()
                        .collect::<Result<Vec<_>>>()?;
                    found.sort_by(|a, b| b.score.total_cmp(&a.score));
                    Ok::<_, crate::Error>(found)
                };
                let mut found = climb(
                    neighbours(&parent.expression, &data, &starts, self.max_terms),
                    FIRST_LOOK,
                )?;
                found.extend(climb(
                    found.iter().take(FINALISTS).map(|own| own.expression.clone()).collect(),
                    60,
                )?);
                found.iter().for_each(&mut record);
                let Some(child) = found.into_iter().max_by(|a, b| a.score.total_cmp(&b.score))
                else {
                    break;
                };
                if child.score > best.score {
                    best = child.clone();
                }
                if child.score < parent.score + LEAST_GAIN {
                    break;
                }
                parent = child;
            }
        }

        let is_complete = has_time();
        let mut ranking = Vec::from_iter(scores);
        ranking.sort_by(|(a, (_, of_a)), (b, (_, of_b))| of_b.total_cmp(of_a).then(a.cmp(b)));
        let gp = best.expression.prior(columns, false);
        let posterior = default::fitted(&gp, all, &within(1.0))?;
        let description =
            describe(&best.expression.with_values_of(posterior.gp()), &posterior, &data)?;
        Ok(SearchResult {
            posterior,
            description,
            ranking: ranking.into_iter().map(|(_, own)| own).collect(),
            is_complete,
        })
    }
}

impl Default for KernelSearch {
    fn default() -> Self {
        Self::new()
    }
}

impl SearchResult {
    /// The winner, fitted. Its [components](Posterior::component) are `term_1`, `term_2` and so on.
    pub fn posterior(&self) -> &Posterior {
        &self.posterior
    }

    /// The same, to keep.
    pub fn into_posterior(self) -> Posterior {
        self.posterior
    }

    /// A phrase for each term, and then one for the noise.
    pub fn description(&self) -> &[String] {
        &self.description
    }

    /// Every kernel that was tried, the best first. Each has the best values found for it, and its score: the log marginal
    /// likelihood on the rows searched, less the penalty.
    pub fn ranking(&self) -> &[(BoxedKernel, f64)] {
        &self.ranking
    }

    /// Whether it ended because no change paid, and not for lack of time.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }
}

impl fmt::Display for SearchResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = if self.is_complete { "" } else { ", when the time ran out" };
        writeln!(f, "The best of {} kernels{ending}, is the sum of:", self.ranking.len())?;
        self.description.iter().try_for_each(|line| writeln!(f, "- {line}"))?;
        let row = |(kernel, score): &(BoxedKernel, f64)| {
            [String::new(), format!("{score:.1}"), kernel.to_string()]
        };
        write_table(f, ["", "score", "kernel"], self.ranking.iter().take(5).map(row))?;
        write!(f, "\n\n{}", self.posterior)
    }
}
