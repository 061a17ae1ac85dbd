//! How tracks are to become a field.

use super::corridor::Corridor;
use super::scaling::Scalings;
use super::track::{StepLayout, Steps, Track, each, length, quantile, sorted, stacked};
use super::{FlowClassifier, FlowField, Motion};
use crate::data::{Classes, Inputs, Label};
use crate::error::ensure_within;
use crate::multi_output::MultiGp;
use crate::numeric::memory;
use crate::{Error, FitOptions, Gp, Matern, Param, Prior, Result};

use std::collections::BTreeSet;

const MOST_STEPS: usize = 1000;
const MOST_DEFAULT_STEPS: usize = 16;

/// For a fit to most of the tracks, which starts from the fit to all.
const REFIT_EVALUATIONS: usize = 10;

/// A model of flow, before any tracks. The [module](super) says what a track is.
///
/// A field is an exact GP on tracks × steps points, so a few hundred tracks for each suit it.
///
/// ```
/// use covary::flow::{Flow, Motion};
///
/// // Arcs about the origin, anticlockwise, each at its own speed and sampling rate.
/// let arc = |i: i32| Vec::from_iter((0..=10 + i).map(|k| {
///     let (radius, angle) = (1.0 + 0.1 * f64::from(i), 2.0 * f64::from(k) / f64::from(10 + i));
///     [radius * angle.cos(), radius * angle.sin(), f64::from(k)]
/// }));
/// let tracks: Vec<_> = (0..8).map(arc).collect();
/// let field = Flow::new(Motion::Direction).with_steps(8).fit(&tracks)?;
///
/// let flow = field.predict(&[[0.0, 1.3, 0.79]])?; // u, v and the phase
/// assert!(flow[0].mean()[0] < -0.95 && flow[1].mean()[0].abs() < 0.1);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Flow {
    pub(super) motion: Motion,
    pub(super) steps: Option<usize>,
    pub(super) gp: Option<Gp>,
}

impl Flow {
    /// A model of this aspect of the tracks.
    pub fn new(motion: Motion) -> Self {
        Self { motion, steps: None, gp: None }
    }

    /// Cuts each track into this many steps, from 1 to 1,000. The default is the median number
    /// of segments in a track, but at most 16.
    #[must_use]
    pub fn with_steps(self, steps: usize) -> Self {
        Self { steps: Some(steps), ..self }
    }

    /// Sets the prior of each component of the flow, whose columns are the coordinates and then the
    /// phase. The default is Matérn with a length scale for each, and a prior that keeps
    /// those of the coordinates near the tracks' own spread.
    #[must_use]
    pub fn with_gp(self, gp: Gp) -> Self {
        Self { gp: Some(gp), ..self }
    }

    /// Learns one field from the tracks.
    ///
    /// # Errors
    /// If there are no tracks or none moves, and as [`Gp::fit`]. If a track is invalid, has a single
    /// time, or has no direction to learn, the error names it.
    pub fn fit(&self, tracks: &[impl Inputs]) -> Result<FlowField> {
        self.fit_with(tracks, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options, which apply as in [`MultiGp::fit_with`].
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if a limit in the options is 0.
    pub fn fit_with(&self, tracks: &[impl Inputs], options: FitOptions<'_>) -> Result<FlowField> {
        let training =
            self.prepare(Track::read_all(tracks, self.motion, None)?, &vec![0; tracks.len()])?;
        self.learn(&training, (0..tracks.len()).collect(), options)
    }

    /// Learns a field for each class, given a label for each track.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if the labels are not one for each track or are all the same.
    pub fn fit_classes<L: Label>(
        &self,
        tracks: &[impl Inputs],
        labels: &[L],
    ) -> Result<FlowClassifier<L>> {
        self.fit_classes_with(tracks, labels, FitOptions::new())
    }

    /// [`fit_classes`](Self::fit_classes), with options for the fields' fits. The five short refits
    /// of each, which calibrate the probabilities, come after those and outside their limits.
    ///
    /// # Errors
    /// As [`fit_classes`](Self::fit_classes), and if a limit in the options is 0.
    pub fn fit_classes_with<L: Label>(
        &self,
        tracks: &[impl Inputs],
        labels: &[L],
        options: FitOptions<'_>,
    ) -> Result<FlowClassifier<L>> {
        let classes = Classes::new(labels, tracks.len())?;
        let training =
            self.prepare(Track::read_all(tracks, self.motion, None)?, &classes.of_row)?;
        let parts = options.parts(classes.labels.len()).into_iter().enumerate();
        let fields = parts.map(|(class, options)| {
            self.learn(&training, classes.rows(class).collect(), options)
                .map_err(|error| error.within("class", class))
        });
        let fields = fields.collect::<Result<Vec<_>>>()?;
        // The parameters are fitted again too, or they would favour each track's own class.
        let refit = |class: usize, chosen: &[usize]| {
            let options = FitOptions::local().with_max_evaluations(REFIT_EVALUATIONS);
            let field = training.fit(fields[class].components.model(), chosen, options);
            field.map_err(|error| error.within("class", class))
        };
        let scalings = Some(Scalings::new(&training.tracks, &classes.of_row, refit)?);
        Ok(FlowClassifier { classes: classes.labels, fields, scalings })
    }

    fn prepare(&self, tracks: Vec<Track>, classes: &[usize]) -> Result<Training> {
        if tracks.is_empty() {
            return Err(Error::argument("tracks", "there are none; give at least one"));
        }
        each(&tracks, Track::ensure_whole)?;
        let median = |of: fn(&Track) -> f64| quantile(&sorted(tracks.iter().map(of)), 0.5);
        let usual = median(|track| track.segments() as f64) as usize;
        let count = check_steps(self.steps.unwrap_or(usual.min(MOST_DEFAULT_STEPS)))?;
        let d = tracks[0].dimensions();
        let rows = tracks.len() * count;
        let limit = self.gp.as_ref().map_or(memory::DEFAULT_LIMIT, |gp| gp.memory_limit);
        memory::check(
            "cutting the tracks into steps",
            6.0 * rows as f64 * d as f64,
            limit,
            "use fewer tracks or fewer steps",
        )?;
        let steps = each(&tracks, |track| track.steps(count))?;

        let rms = |total: f64| total / (rows as f64).sqrt();
        let speed = rms(length(steps.iter().flat_map(|steps| steps.velocities.iter().copied())));
        let labels = BTreeSet::from_iter(classes);
        // The root sum of squared distances from each class's centre, of each track's first `ends`.
        let scatter = |ends: usize| {
            length(labels.iter().map(|class| {
                let own = steps.iter().zip(classes).filter(|(_, own)| own == class);
                let places =
                    stacked(own.map(|(steps, _)| steps.ends.view((0, 0), (ends, d)).into()));
                let centre = places.row_mean();
                length(places.map_with_location(|_, j, place| place - centre[j]).iter().copied())
            }))
        };
        let spread = rms(scatter(count + 1));
        if speed == 0.0 || spread == 0.0 {
            return Err(Error::argument(
                "tracks",
                "none moves from one step to the next; give some that do, or more steps",
            ));
        }
        // A few tracks may start anywhere near. Many show how near, which may be a lane's width.
        let freedom = (tracks.len() - labels.len()) as f64;
        let of_starts = scatter(1) / (d as f64 * freedom.max(1.0)).sqrt();
        let widest = 0.1 * spread;
        let layout = StepLayout {
            motion: self.motion,
            steps: count,
            usual_extent: median(Track::extent),
            least_deviation: 0.01 * speed,
            least_bandwidth: (0.5 * of_starts).max(widest / (1.0 + freedom)).min(widest),
        };
        Ok(Training { tracks, steps, layout, spread })
    }

    fn learn(
        &self,
        training: &Training,
        chosen: Vec<usize>,
        options: FitOptions<'_>,
    ) -> Result<FlowField> {
        let Training { tracks, steps, layout, spread } = training;
        let d = tracks[0].dimensions();
        let gp = self.gp.clone().unwrap_or_else(|| default_gp(d, *spread));
        let field = training.fit(&MultiGp::from_gps(vec![gp; d]), &chosen, options)?;
        let cut = Vec::from_iter(chosen.iter().map(|&i| (&tracks[i], &steps[i])));
        Ok(FlowField { corridor: Some(Corridor::new(&cut, layout.least_bandwidth)), ..field })
    }
}

struct Training {
    tracks: Vec<Track>,
    steps: Vec<Steps>,
    layout: StepLayout,
    /// The root mean square distance of the tracks from their own class's centre.
    spread: f64,
}

impl Training {
    /// The field of the `chosen` tracks, with no corridor.
    fn fit(&self, model: &MultiGp, chosen: &[usize], options: FitOptions<'_>) -> Result<FlowField> {
        let x = stacked(chosen.iter().map(|&i| self.steps[i].inputs(1.0)));
        let y = stacked(chosen.iter().map(|&i| self.steps[i].velocities.clone()));
        let tracks = || chosen.iter().map(|&i| &self.tracks[i]);
        let mut components = model.fit_with(&x, &y, options.plug_in())?;
        // The fit skips steps that are copies, but a field holds whole tracks.
        if components.targets().iter().filter(|y| !y.is_nan()).count() < y.len() {
            let report = components.report.take();
            components = components.model().condition(&x, &y)?;
            components.report = report;
        }
        FlowField::new(
            self.layout,
            components,
            tracks().map(Track::start).collect(),
            sorted(tracks().map(Track::extent)),
            quantile(&sorted(tracks().filter_map(Track::pace)), 0.5),
        )
    }
}

/// Where the phase alone explains the tracks, free length scales would grow without end, and the field
/// would be sure of itself in places where nothing has passed. So their prior's mode is the `spread`.
fn default_gp(dimensions: usize, spread: f64) -> Gp {
    let distance = Param::new(spread).with_prior(Prior::log_normal(spread.ln() + 0.25, 0.5));
    Gp::new(Matern::ard(std::iter::repeat_n(distance, dimensions).chain([Param::new(1.0)])))
}

pub(super) fn check_steps(steps: usize) -> Result<usize> {
    ensure_within("number of steps", steps, 1..=MOST_STEPS).map(|()| steps)
}
