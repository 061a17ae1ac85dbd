//! Where tasks come from, and how each is split into a context and targets.

use super::Task;
use super::design::Design;
use super::set::Episode;
use super::task::TaskLayout;
use crate::error::ensure_within;
use crate::{Error, Gp, ProcessExt, Result};
use nalgebra::DMatrix;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, index};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use std::borrow::Cow;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// The most points in a context, and among its targets.
const MOST_POINTS: usize = 1 << 20;

/// A family of related tasks, from which a model learns its prior.
///
/// Each time that a task is drawn, it is split at random into a context and targets:
///
/// | | Points in the context | Targets | Classes |
/// |---|---|---|---|
/// | [`Task::new`] | 0 to 50 | up to 50 others | |
/// | [`Task::labeled`] | 1 to 5 of each class | up to 5 others of each | up to 20 |
/// | Set by | [`with_context`](Self::with_context) | [`with_targets`](Self::with_targets) | [`with_classes`](Self::with_classes) |
///
/// Train with contexts as large as those that the model will meet. Whatever their size, one in 32
/// is emptied, so that a regression model learns what to say with no data.
///
/// ```
/// use covary::neural::{Task, Tasks};
/// use covary::prelude::*;
/// use covary::rand::RngExt;
///
/// let days = [1.0, 2.0, 3.0];
/// let measured = Tasks::new([Task::new(&days, &[5.0, 7.1, 8.0])?, Task::new(&days, &[4.2, 5.0, 5.3])?]);
///
/// let simulated = Tasks::from_fn(|rng| {
///     let rate: f64 = rng.random_range(0.1..1.0);
///     Task::new(&days, &days.map(|day| (rate * day).exp()))
/// });
///
/// let smooth = Tasks::from_gp(Gp::new(Rbf::new(0.5)), &[(-2.0, 2.0)]).with_context(3..=20);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct Tasks<'a> {
    source: TaskSource<'a>,
    context: Option<RangeInclusive<usize>>,
    targets: Option<usize>,
    classes: usize,
}

/// It is told how many points are wanted in the context, and as targets.
type Maker<'a> = dyn Fn(&mut StdRng, [usize; 2]) -> Result<Task> + Send + Sync + 'a;

#[derive(Clone)]
enum TaskSource<'a> {
    Listed(Arc<[Task]>),
    Made(Arc<Maker<'a>>),
}

impl fmt::Debug for Tasks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { context, targets, classes, .. } = self;
        let mut fields = f.debug_struct("Tasks");
        fields.field("context", context).field("targets", targets).field("classes", classes);
        fields.finish_non_exhaustive()
    }
}

impl<'a> Tasks<'a> {
    /// Your own tasks, which may differ in length. Each is as likely to be drawn.
    pub fn new(tasks: impl IntoIterator<Item = Task>) -> Self {
        Self::of(TaskSource::Listed(tasks.into_iter().collect()))
    }

    /// A fresh task from each call. Take all chance from `rng`, and training can be repeated.
    pub fn from_fn(make: impl Fn(&mut StdRng) -> Result<Task> + Send + Sync + 'a) -> Self {
        Self::of(TaskSource::Made(Arc::new(move |rng, _| make(rng))))
    }

    /// Draws from a GP with its values as written, noise included, at points that are uniform
    /// between a lower and an upper bound for each column.
    pub fn from_gp(gp: Gp, bounds: &[(f64, f64)]) -> Self {
        Self::from_gps(move |_| gp.clone(), bounds)
    }

    /// Like [`from_gp`](Self::from_gp), with a GP chosen for each task. The model then learns to
    /// tell the hyperparameters from the context.
    pub fn from_gps(
        choose: impl Fn(&mut StdRng) -> Gp + Send + Sync + 'a,
        bounds: &[(f64, f64)],
    ) -> Self {
        let bounds = bounds.to_vec();
        Self::of(TaskSource::Made(Arc::new(move |rng, sizes| {
            draw(&choose(rng), &bounds, sizes, rng)
        })))
    }

    fn of(source: TaskSource<'a>) -> Self {
        Self { source, context: None, targets: None, classes: 20 }
    }

    /// Sets the range of the context's size: for labelled tasks, in examples of each class. A
    /// short task gives what it can while keeping one target.
    #[must_use]
    pub fn with_context(self, points: RangeInclusive<usize>) -> Self {
        Self { context: Some(points), ..self }
    }

    /// Sets the most targets: for labelled tasks, of each class.
    #[must_use]
    pub fn with_targets(self, points: usize) -> Self {
        Self { targets: Some(points), ..self }
    }

    /// Sets the most classes that are picked from a labelled task: 2 to 1,024.
    #[must_use]
    pub fn with_classes(self, classes: usize) -> Self {
        Self { classes, ..self }
    }

    fn sizes(&self, is_labelled: bool) -> (RangeInclusive<usize>, usize) {
        let (context, targets) = if is_labelled { (1..=5, 5) } else { (0..=50, 50) };
        (self.context.clone().unwrap_or(context), self.targets.unwrap_or(targets))
    }

    /// Checks the settings, and gives all the tasks or a fair sample of them.
    pub(super) fn survey(&self, is_labelled: bool) -> Result<Cow<'_, [Task]>> {
        let (context, targets) = self.sizes(is_labelled);
        ensure_within("largest context", *context.end(), 1..=MOST_POINTS)?;
        ensure_within("smallest context", *context.start(), is_labelled.into()..=*context.end())?;
        ensure_within("number of targets", targets, 1..=MOST_POINTS)?;
        ensure_within("number of classes", self.classes, 2..=1024)?;
        match &self.source {
            TaskSource::Listed(tasks) if tasks.is_empty() => {
                Err(Error::argument("tasks", "there are none; give many"))
            }
            TaskSource::Listed(tasks) => Ok(Cow::Borrowed(tasks)),
            TaskSource::Made(make) => {
                let mut rng = StdRng::seed_from_u64(0);
                let (mut tasks, mut numbers) = (Vec::new(), 0);
                while tasks.len() < 256 && numbers < 1 << 22 {
                    tasks.push(make(&mut rng, [0, 32])?);
                    numbers += tasks[tasks.len() - 1].data.x.len();
                }
                Ok(Cow::Owned(tasks))
            }
        }
    }

    /// Draws a task and splits it. `fullness`, in [0, 1), places the context's size in its range.
    pub(super) fn episode(
        &self,
        design: &Design,
        fullness: f64,
        rng: &mut StdRng,
    ) -> Result<Episode> {
        let (range, targets) = self.sizes(design.is_labelled());
        let context_among = |points: usize| {
            let [least, most] = [range.start(), range.end()].map(|&end| end.min(points - 1));
            least + (fullness * (most - least + 1) as f64) as usize
        };
        // The context's places, and then the targets', among some points.
        let pick = |points: usize, rng: &mut StdRng| {
            let context = context_among(points);
            let mut picked = index::sample(rng, points, points.min(context + targets)).into_vec();
            let targets = picked.split_off(context);
            [picked, targets]
        };
        let split = |task: &Task, rng: &mut StdRng| {
            design.ensure_suits(task)?;
            let (mut points, mut classes) = ([vec![], vec![]], [vec![], vec![]]);
            match &task.layout {
                TaskLayout::Free => points = pick(task.data.len(), rng),
                &TaskLayout::Split(at) => points = [0..at, at..task.data.len()].map(Vec::from_iter),
                TaskLayout::Classes(members) => {
                    let chosen: Vec<_> = members.sample(rng, self.classes).collect();
                    for (class, rows) in chosen.into_iter().enumerate() {
                        for (side, picked) in pick(rows.len(), rng).into_iter().enumerate() {
                            classes[side].extend(picked.iter().map(|_| class));
                            points[side].extend(picked.iter().map(|&place| rows[place]));
                        }
                    }
                }
            }
            let [context, targets] = [0, 1].map(|side| {
                design.select(&task.data, &points[side], std::mem::take(&mut classes[side]))
            });
            Ok(Episode { context: context?, targets: targets? })
        };
        match &self.source {
            TaskSource::Listed(tasks) => {
                let index = rng.random_range(0..tasks.len());
                split(&tasks[index], rng).map_err(|error: Error| error.within("task", index))
            }
            TaskSource::Made(make) => split(&make(rng, [context_among(usize::MAX), targets])?, rng),
        }
    }
}

fn draw(
    gp: &Gp,
    bounds: &[(f64, f64)],
    [context, targets]: [usize; 2],
    rng: &mut StdRng,
) -> Result<Task> {
    let is_sound = |(lower, upper): &(f64, f64)| lower < upper && (upper - lower).is_finite();
    if bounds.is_empty() || !bounds.iter().all(is_sound) {
        let reason =
            format!("they are {bounds:?}; give each column a finite lower bound below its upper");
        return Err(Error::argument("bounds", reason));
    }
    let x = DMatrix::from_fn(context + targets, bounds.len(), |_, column| {
        rng.random_range(bounds[column].0..bounds[column].1)
    });
    let function = gp.sample(&x, 1, rng)?;
    let noise = gp.param("noise_variance")?.sqrt();
    let y = function.map(|f| f + noise * rng.sample::<f64, _>(StandardNormal));
    Ok(Task { layout: TaskLayout::Split(context), ..Task::new(&x, &y)? })
}
