//! A posterior's rows with their solution, and on a line, the changes to them that have not been solved for.
//!
//! While rows come at the end of a series and go from its start, only the filter's last state is kept up. That serves
//! forecasts. Whatever else is asked for conditions on all the rows, once.

use crate::Result;
use crate::data::{KnownNoise, NoiseLevels, Observations};
use crate::gp::mean::Features;
use crate::gp::{Basis, Gp, Trend};
use crate::numeric::{Points, memory, row_major};
use crate::solver::{Ahead, Frontier, Readings, Solved};
use nalgebra::{DMatrix, DVector};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

#[derive(Clone)]
pub(super) enum HeldRows {
    Conditioned(Conditioned),
    Streamed(Arc<Streamed>),
}

impl HeldRows {
    /// For those that are known to have no stream.
    pub fn conditioned_mut(&mut self) -> &mut Conditioned {
        match self {
            Self::Conditioned(whole) => whole,
            Self::Streamed(_) => unreachable!("the stream has been ended"),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Conditioned {
    pub data: Arc<Observations>,
    /// Shared with components, derivatives and draws, which so need no lifetime and no copy.
    pub solved: Arc<Solved>,
    /// The posterior of the mean's basis, if it has one.
    pub trend: Option<Trend>,
    /// Whether the factor was made with these targets, and not shared with others.
    pub is_own_factor: bool,
    /// Where a stream would start, for the targets and the basis of the mean or its level, if that was found in advance.
    pub frontier: Option<Arc<Frontier>>,
}

/// Rows that came later, one after another: the point, the target, the known noise and the number as given. Copies of a
/// stream share it, and each knows how much is its own.
type Log = Arc<Mutex<Vec<f64>>>;

#[derive(Clone)]
pub(super) struct Stream {
    old: Conditioned,
    log: Log,
    logged: usize,
    /// How many rows have been given, and how many of them dropped, with any that were skipped.
    given: usize,
    dropped: usize,
    /// The first of the old rows that is still held.
    first: usize,
    /// The basis of the mean or of its level, with the coefficients that are taken from the targets.
    basis: Option<(Features, DVector<f64>)>,
    pub frontier: Frontier,
    /// The known noise of the old rows, once it has been needed, and that of the rows that came and went.
    old_noise: Arc<OnceLock<NoiseLevels>>,
    noise_changes: [NoiseLevels; 2],
}

/// A stream, with what is derived from it.
pub(super) struct Streamed {
    pub stream: Stream,
    pub ahead: Ahead,
    pub trend: Option<Trend>,
    data: OnceLock<Arc<Observations>>,
    pub whole: OnceLock<Conditioned>,
}

impl Stream {
    /// `None` if it is better to condition afresh, here and below.
    pub fn new(gp: &Gp, old: &Conditioned, level: Option<&Basis>) -> Option<Self> {
        let data = &old.data;
        old.solved.can_stream().then_some(())?;
        let basis = match (&old.trend, level) {
            (Some(trend), _) => Some((trend.features.clone(), trend.coefficients.clone())),
            (None, Some(level)) => {
                let features = level.features(data.points().row(0), &[]).ok()?;
                Some((features.clone(), DVector::zeros(features.count)))
            }
            (None, None) => None,
        };
        let frontier = match (&basis, &old.frontier) {
            (Some(_), Some(frontier)) => Frontier::clone(frontier),
            (None, _) if old.is_own_factor => old.solved.frontier(None)?,
            _ => old.solved.frontier(Some(&values(gp, basis.as_ref(), data)?))?,
        };
        Some(Self {
            frontier,
            first: 0,
            old: old.clone(),
            log: Log::default(),
            logged: 0,
            given: data.given_len(),
            dropped: 0,
            basis,
            old_noise: Arc::default(),
            noise_changes: Default::default(),
        })
    }

    pub fn has_basis(&self) -> bool {
        self.basis.is_some()
    }

    pub fn len(&self) -> usize {
        self.old.data.len() - self.first + self.logged
    }

    pub fn given_len(&self) -> usize {
        self.given - self.dropped
    }

    /// A point of the right width.
    pub fn example(&self) -> Points<'_> {
        self.old.data.points().row(0)
    }

    /// Refuses rows for which conditioning would have no room. The system is asked only as they grow by a sixteenth or so
    /// from those that there were `before`.
    pub fn check_memory(&self, gp: &Gp, before: usize) -> Result<()> {
        let (rows, functions) = (self.len(), self.basis.as_ref().map_or(0, |basis| basis.1.len()));
        let each = self.frontier.row_size() + (5 * functions) as f64;
        let stage = |rows: usize| rows >> rows.max(16).ilog2().saturating_sub(4);
        let is_new =
            rows > before && rows > self.old.data.len() + 1 && stage(rows) != stage(before);
        let [held, new] = [!is_new, is_new].map(|is| f64::from(is) * each * rows as f64);
        memory::check_beside("adding rows", held, new, gp.memory_limit, "use fewer rows")
    }

    fn readings(&self, gp: &Gp, data: &Observations) -> Option<Readings> {
        let noise = gp.values().noise_variance;
        Some(Readings {
            values: values(gp, self.basis.as_ref(), data)?,
            times: data.points().column(self.frontier.column()).into(),
            noise: data.known_noise.iter().map(|known| known + noise).collect(),
        })
    }

    pub fn followed_by(&self, gp: &Gp, more: &Observations) -> Option<Self> {
        let mut next = Self { given: self.given + more.given_len(), ..self.clone() };
        if more.len() == 0 {
            return Some(next);
        }
        let columns = self.old.data.x.ncols();
        (more.x.ncols() == columns).then_some(())?;
        next.frontier = self.frontier.followed_by(&self.readings(gp, more)?)?;
        next.noise_changes[0].add(&more.known_noise);

        let mut log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let (held, mut own) = (self.logged * (columns + 3), Vec::new());
        let is_shared = log.len() > held;
        let entries = if is_shared { &mut own } else { &mut *log };
        entries.try_reserve(more.size() as usize).ok()?;
        for row in 0..more.len() {
            entries.extend_from_slice(&row_major(more.points().row(row)));
            entries.extend([
                more.y[row],
                more.known_noise[row],
                (self.given + more.rows[row]) as f64,
            ]);
        }
        if is_shared {
            next.log = Arc::new([&log[..held], &own].concat().into());
        }
        next.logged += more.len();
        Some(next)
    }

    /// Without the first `count` of the rows as given.
    pub fn without_first(&self, gp: &Gp, count: usize) -> Option<Self> {
        let (old, mut next) =
            (&self.old.data, Self { dropped: self.dropped + count, ..self.clone() });
        next.first = old.rows.partition_point(|&row| row < next.dropped);
        (next.first < old.len() && next.len() >= self.frontier.least_rows()).then_some(())?;
        if !self.frontier.has_window() {
            let numbers = self.frontier.window_size() * self.len() as f64;
            memory::check("a window", numbers, gp.memory_limit, "").ok()?;
            let new = self.readings(gp, &self.new_rows())?;
            next.frontier = self.frontier.with_window(self.readings(gp, old)?, &new)?;
        }
        next.frontier = next.frontier.starting_at(next.first)?;
        let gone = self.first..next.first;
        next.noise_changes[1].add(&old.known_noise[gone]);
        Some(next)
    }

    /// Those in the log, numbered from the end of the old ones.
    fn new_rows(&self) -> Observations {
        let (log, columns) =
            (self.log.lock().unwrap_or_else(PoisonError::into_inner), self.old.data.x.ncols());
        let column = |j: usize| log.iter().skip(j).step_by(columns + 3).take(self.logged).copied();
        let first = self.old.data.given_len();
        let rows = Vec::from_iter(column(columns + 2).map(|row| row as usize - first));
        Observations {
            x: DMatrix::from_iterator(self.logged, columns, (0..columns).flat_map(column)),
            y: DVector::from_iterator(self.logged, column(columns)),
            known_noise: column(columns + 1).collect(),
            skipped_at_end: self.given - first - rows.last().map_or(0, |last| last + 1),
            rows,
        }
    }

    /// With the uncertainty about any level, if it `has_level`.
    pub fn streamed(self, has_level: bool) -> Option<Arc<Streamed>> {
        let is_learned = self.old.trend.is_some();
        let basis = self.basis.as_ref().filter(|_| is_learned || has_level);
        let ahead =
            self.frontier.ahead(basis.map_or(0, |(features, _)| features.count), is_learned)?;
        let trend = basis.map(|(features, taken)| Trend {
            features: features.clone(),
            coefficients: taken + &ahead.coefficients,
            spread: ahead.spread.clone(),
        });
        let (data, whole) = match (self.given, self.dropped) == (self.old.data.given_len(), 0) {
            true => (self.old.data.clone().into(), self.old.clone().into()),
            false => Default::default(),
        };
        Some(Streamed { stream: self, ahead, trend, data, whole }.into())
    }
}

impl KnownNoise for Stream {
    fn typical(&self, noise: f64) -> f64 {
        let old = self.old_noise.get_or_init(|| NoiseLevels::of(&self.old.data.known_noise));
        let (mut levels, [came, went]) = (old.clone(), &self.noise_changes);
        levels.merge(came.bins().chain(went.bins().map(|(count, variance)| (-count, variance))));
        levels.typical(self.len() as f64, noise)
    }
}

impl Streamed {
    pub fn data(&self) -> &Arc<Observations> {
        self.data.get_or_init(|| {
            let Stream { old, dropped, .. } = &self.stream;
            let all =
                old.data.followed_by(&self.stream.new_rows()).expect("the columns were checked");
            all.without(&Vec::from_iter(0..*dropped)).into()
        })
    }
}

/// The targets less their mean, and then each basis function.
fn values(
    gp: &Gp,
    basis: Option<&(Features, DVector<f64>)>,
    data: &Observations,
) -> Option<DMatrix<f64>> {
    let numbers = (4 + 2 * basis.map_or(0, |(features, _)| features.count)) * data.len();
    memory::check("a stream", numbers as f64, gp.memory_limit, "").ok()?;
    let mut targets = gp.mean.without_function(data).ok()?.add_scalar(-gp.values().mean);
    let mut values = DMatrix::zeros(data.len(), 0);
    if let Some((features, taken)) = basis {
        values = features.matrix(data.points(), &data.rows).ok()?;
        targets -= &values * taken;
    }
    values = values.insert_column(0, 0.0);
    values.set_column(0, &targets);
    Some(values)
}
