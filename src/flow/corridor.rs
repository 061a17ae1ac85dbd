//! Where the training tracks passed.
//!
//! The field judges only the velocity of each step. It is blind to a track that keeps the right
//! velocity in the wrong place, and to whatever happens between a step's ends.

use super::Motion;
use super::track::{Steps, Track, length, quantile, sorted};
use crate::numeric::parallel;

/// A training track is thinned to this many segments.
const MOST_SEGMENTS: usize = 256;

/// A distance surprises once it is this many times the usual one.
const TOLERATED: f64 = 4.5;

#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(super) struct Corridor {
    pub paths: Vec<Polyline>,
    /// For each step, the [offset](offsets) that nine held-out tracks in ten stay within.
    pub offsets: Vec<f64>,
    /// Likewise the [excursion](excursions).
    pub excursions: Vec<f64>,
}

impl Corridor {
    /// `least_width` stands in for what the tracks are too few or too alike to show.
    pub fn new(tracks: &[(&Track, &Steps)], least_width: f64) -> Self {
        let paths = Vec::from_iter(tracks.iter().map(|(track, _)| Polyline::of(track)));
        let flops = 1e5 * (tracks.len() as f64).powi(2);
        let held_out = parallel::map(tracks.iter().zip(&paths), flops, |(&(track, steps), own)| {
            match Vec::from_iter(paths.iter().filter(|path| path.points != own.points)) {
                others if others.is_empty() => vec![least_width; steps.len()],
                others => offsets(&others, track, steps),
            }
        });
        let chords = tracks.iter().flat_map(|(_, steps)| {
            (0..steps.len()).map(|k| distance(&steps.place(k), &steps.place(k + 1)))
        });
        let chord = quantile(&sorted(chords), 0.5).max(least_width);
        let within = Vec::from_iter(tracks.iter().map(|(track, steps)| excursions(track, steps)));
        // Tracks with a point only at each step's ends show no excursions, where finer ones would.
        Self {
            offsets: usual(&held_out, 1e-3 * chord),
            excursions: usual(&within, 0.1 * chord),
            paths,
        }
    }

    /// For the track's offsets and for its excursions: the surprise of the worst in nats, and the
    /// step at which the run that leads up to it begins.
    pub fn surprises(&self, track: &Track, steps: &Steps) -> [(f64, usize); 2] {
        let offsets = offsets(&Vec::from_iter(&self.paths), track, steps);
        [(offsets, &self.offsets), (excursions(track, steps), &self.excursions)].map(
            |(own, usual)| {
                let ratios = nalgebra::DVector::from_fn(own.len(), |k, _| own[k] / usual[k]);
                let (worst, ratio) = ratios.argmax();
                let begins = (0..worst).rfind(|&k| ratios[k] <= TOLERATED).map_or(0, |k| k + 1);
                (0.5 * (ratio * ratio - TOLERATED * TOLERATED).max(0.0), begins)
            },
        )
    }
}

/// For each step, what nine of the tracks in ten stay within, there and in the steps beside it.
fn usual(of_tracks: &[Vec<f64>], least: f64) -> Vec<f64> {
    let count = of_tracks[0].len();
    let at = |k: usize| {
        let near = k.saturating_sub(1)..count.min(k + 2);
        let most = |own: &Vec<f64>| own[near.clone()].iter().copied().fold(least, f64::max);
        quantile(&sorted(of_tracks.iter().map(most)), 0.9)
    };
    (0..count).map(at).collect()
}

/// For each step, the furthest that the track gets from the nearest of the `paths`.
fn offsets(paths: &[&Polyline], track: &Track, steps: &Steps) -> Vec<f64> {
    let mut furthest = vec![0f64; steps.len()];
    let ends = (0..steps.len()).map(|k| (k, steps.place(k + 1)));
    for (k, place) in ends.chain(track.places_in(steps.len()).map(|(k, _, place)| (k, place))) {
        let mut nearest = f64::INFINITY;
        for path in paths {
            nearest = path.distance_below(&place, nearest);
            if nearest <= furthest[k] {
                break;
            }
        }
        furthest[k] = furthest[k].max(nearest);
    }
    furthest
}

/// For each step, the furthest that the track gets from where steady motion would have put it.
/// Steps of equal distance have no excursions: a long one takes up steps of its own.
fn excursions(track: &Track, steps: &Steps) -> Vec<f64> {
    let mut furthest = vec![0f64; steps.len()];
    for (k, share, place) in
        track.places_in(steps.len()).filter(|_| track.motion == Motion::Velocity)
    {
        let away = distance_along(&place, &steps.place(k), &steps.place(k + 1), share);
        furthest[k] = furthest[k].max(away);
    }
    furthest
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    distance_along(a, b, b, 0.0)
}

/// The distance of a `place` from the point that is this `share` of the way along a segment.
fn distance_along(place: &[f64], from: &[f64], to: &[f64], share: f64) -> f64 {
    let gaps = (0..place.len()).map(|j| place[j] - from[j] - share * (to[j] - from[j]));
    gaps.map(|gap| gap * gap).sum::<f64>().sqrt()
}

#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(from = "Vec<Vec<f64>>", into = "Vec<Vec<f64>>")
)]
pub(super) struct Polyline {
    pub points: Vec<Vec<f64>>,
    /// The length up to each point.
    arcs: Vec<f64>,
}

impl From<Vec<Vec<f64>>> for Polyline {
    fn from(points: Vec<Vec<f64>>) -> Self {
        let mut arcs = vec![0.0];
        for (i, pair) in points.windows(2).enumerate() {
            arcs.push(arcs[i] + length(pair[0].iter().zip(&pair[1]).map(|(a, b)| b - a)));
        }
        Self { points, arcs }
    }
}

impl From<Polyline> for Vec<Vec<f64>> {
    fn from(path: Polyline) -> Self {
        path.points
    }
}

impl Polyline {
    fn of(track: &Track) -> Self {
        let kept = track.segments().min(MOST_SEGMENTS);
        Vec::from_iter((0..=kept).map(|i| track.place(i * track.segments() / kept))).into()
    }

    /// The distance to a `place`, or else the `bound` if that is less.
    fn distance_below(&self, place: &[f64], mut bound: f64) -> f64 {
        let mut i = 0;
        while let [from, to, ..] = &self.points[i..] {
            // By the triangle inequality, the path comes no nearer than the bound before this arc.
            let clear = self.arcs[i] + distance(place, from) - bound;
            if clear >= self.arcs[i + 1] {
                i = self.arcs.partition_point(|&arc| arc <= clear) - 1;
                continue;
            }
            let along: f64 =
                (0..place.len()).map(|j| (place[j] - from[j]) * (to[j] - from[j])).sum();
            let share = along / distance(from, to).powi(2).max(f64::MIN_POSITIVE);
            bound = bound.min(distance_along(place, from, to, share.clamp(0.0, 1.0)));
            i += 1;
        }
        bound
    }
}
