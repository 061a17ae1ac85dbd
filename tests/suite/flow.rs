//! Flow fields, on tracks from a known flow.

mod lanes;

use crate::common::*;
use approx::assert_relative_eq;
use covary::flow::{Flow, FlowField, Motion};
use covary::prelude::*;
use rand::RngExt;

type Track = Vec<[f64; 3]>;

const MOTIONS: [Motion; 2] = [Motion::Velocity, Motion::Direction];

/// Two radians about the origin at this `rate`, each with its own radius, clock and sampling.
fn arcs(count: usize, rate: f64, seed: u64) -> Vec<Track> {
    let mut rng = rng(seed);
    let arc = |_| {
        let (radius, begins, points) =
            (rng.random_range(8.0..12.0), rng.random_range(0.0..100.0), rng.random_range(15..40));
        let point = |angle: f64| {
            let mut jitter = || rng.random_range(-0.03..0.03);
            [
                radius * angle.cos() + jitter(),
                rate.signum() * radius * angle.sin() + jitter(),
                begins + angle / rate.abs(),
            ]
        };
        grid(0.0, 2.0, points).into_iter().map(point).collect()
    };
    (0..count).map(arc).collect()
}

fn field(motion: Motion) -> FlowField {
    Flow::new(motion).with_steps(10).fit(&arcs(15, 0.5, 1)).unwrap()
}

fn mapped(tracks: &[Track], change: impl Fn([f64; 3]) -> [f64; 3]) -> Vec<Track> {
    tracks.iter().map(|track| track.iter().map(|&point| change(point)).collect()).collect()
}

#[test]
fn the_field_is_the_flow_and_is_sure_only_where_tracks_passed() {
    for (motion, speed) in MOTIONS.into_iter().zip([5.0, 1.0]) {
        let flow = field(motion)
            .predict(&[[10.0 * 1f64.cos(), 10.0 * 1f64.sin(), 0.5], [-30.0, -30.0, 0.5]])
            .unwrap();
        for (component, expected) in flow.iter().zip([-1f64.sin(), 1f64.cos()]) {
            assert_relative_eq!(component.mean()[0], speed * expected, max_relative = 0.02);
            assert!(component.std_dev()[1] > 10.0 * component.std_dev()[0]);
        }
    }
}

#[test]
fn speed_counts_only_for_velocities() {
    let normal = arcs(1, 0.5, 2);
    let hurried = mapped(&normal, |[u, v, t]| [u, v, t.powi(2) / 1e3]);
    let mut paused = normal.clone();
    let [u, v, t] = paused[0][7];
    paused[0][8..].iter_mut().for_each(|point| point[2] += 9.0);
    paused[0].push([u, v, t + 9.0]);
    let [by_velocity, by_direction] = MOTIONS.map(|motion| {
        field(motion).log_likelihoods(&[&normal[0], &hurried[0], &paused[0]]).unwrap()
    });
    for other in [1, 2] {
        assert!(by_velocity[other] < by_velocity[0] - 50.0);
        assert_relative_eq!(by_direction[other], by_direction[0], epsilon = 1e-9);
    }
}

#[test]
fn the_order_of_rows_repeated_times_and_the_sampling_rate_do_not_count() {
    let track = arcs(1, 0.5, 2).remove(0);
    let shuffled: Track =
        track.iter().rev().flat_map(|&[u, v, t]| [[u + 1.0, v, t], [u - 1.0, v, t]]).collect();
    let between = track.windows(2).map(|pair| [0, 1, 2].map(|j| pair[0][j].midpoint(pair[1][j])));
    let finer: Track = between.chain(track.clone()).collect();
    for motion in MOTIONS {
        let logs = field(motion).log_likelihoods(&[&track, &shuffled, &finer]).unwrap();
        assert_relative_eq!(logs.min(), logs.max(), epsilon = 1e-6);
    }
}

/// With one step, a track is its start and its end, so its density can be summed on a grid.
#[test]
fn the_likelihood_is_a_density() {
    let steps = scatter(12, 4, 1);
    let tracks: Vec<_> = steps
        .row_iter()
        .map(|s| [[s[0], s[1], 0.0], [s[0] + 3.0 + 0.2 * s[2], s[1] + 0.2 * s[3], 1.0]])
        .collect();
    let gp = Gp::new(Rbf::new(Param::fixed(50.0)));
    let field = Flow::new(Motion::Velocity).with_gp(gp).fit(&tracks).unwrap();
    let (places, speeds, mut all) = (grid(-6.0, 6.0, 13), grid(-1.5, 1.5, 11), Vec::new());
    for (u, v) in places.iter().flat_map(|u| places.iter().map(move |v| (*u, *v))) {
        all.extend(
            speeds
                .iter()
                .flat_map(|a| speeds.iter().map(move |b| [[u, v, 0.0], [u + 3.0 + a, v + b, 1.0]])),
        );
    }
    assert_relative_eq!(
        field.log_likelihoods(&all).unwrap().map(f64::exp).sum() * 0.09,
        1.0,
        epsilon = 0.01
    );
}

#[test]
fn scores_do_not_depend_on_units() {
    let (train, test) = (arcs(10, 0.5, 1), [arcs(2, 0.5, 2), arcs(1, 0.55, 3)].concat());
    let far = |tracks: &[Track]| {
        mapped(tracks, |[u, v, t]| [1e-6 * u, 1e-6 * v + 1e-3, 1.7e9 + 3600.0 * t])
    };
    for flow in MOTIONS.map(|motion| Flow::new(motion).with_steps(8)) {
        let plain = flow.fit(&train).unwrap().anomaly_scores(&test).unwrap();
        let other = flow.fit(&far(&train)).unwrap().anomaly_scores(&far(&test)).unwrap();
        assert_relative_eq!(plain, other, epsilon = 0.02, max_relative = 0.02);
    }
}

#[test]
fn classes_are_told_from_whole_tracks_and_from_beginnings() {
    let set = |count, seed| {
        [0.8, 0.5, -0.5].map(|rate| arcs(count, rate, seed + (10.0 * rate + 9.0) as u64)).concat()
    };
    let labels =
        |count| ["fast", "left", "right"].map(|label| vec![label.to_string(); count]).concat();
    let classifier =
        Flow::new(Motion::Velocity).with_steps(8).fit_classes(&set(8, 0), &labels(8)).unwrap();
    let test = set(10, 100);
    let prediction = classifier.predict(&test).unwrap();
    assert_eq!((prediction.labels(), prediction.classes()), (labels(10), &labels(1)[..]));
    assert_relative_eq!(prediction.probabilities().sum(), 30.0, epsilon = 1e-12);
    assert!(prediction.mean_log_probability(&labels(10)).unwrap() > -0.01);

    let first = |points: usize| {
        classifier
            .predict_unfinished(&Vec::from_iter(test.iter().map(|track| &track[..points])))
            .unwrap()
    };
    assert_eq!(first(5).accuracy(&labels(10)), Ok(1.0));
    assert!(first(1).probabilities().max() < 0.7, "every class starts in the same place");

    let detector = classifier.calibrate(&test, 0.05).unwrap();
    let verdicts = detector.examine(&[arcs(1, -0.5, 7), arcs(1, -0.8, 7)].concat()).unwrap();
    assert_eq!([verdicts[0].is_anomalous(), verdicts[1].is_anomalous()], [false, true]);
}

#[test]
fn alarms_come_at_the_stated_rate_and_say_where() {
    for motion in MOTIONS {
        let detector = field(motion).calibrate(&arcs(299, 0.5, 2), 0.1).unwrap();
        let verdicts = detector.examine(&arcs(600, 0.5, 3)).unwrap();
        assert!(
            (30..90).contains(&verdicts.iter().filter(|verdict| verdict.is_anomalous()).count())
        );
        assert!(
            verdicts
                .iter()
                .all(|verdict| verdict.is_anomalous() == (verdict.score() > detector.threshold()))
        );

        // Each leaves outwards, six tenths of the way along.
        let mut found = 0;
        for mut track in arcs(20, 0.5, 4) {
            let turn = track.len() * 6 / 10;
            let [u, v, t] = track[turn];
            track[turn..].iter_mut().for_each(|point| {
                *point =
                    [u * (1.0 + 0.5 * (point[2] - t)), v * (1.0 + 0.5 * (point[2] - t)), point[2]]
            });
            let verdict = detector.examine(&[track]).unwrap().remove(0);
            let at = verdict.departure().unwrap();
            found += usize::from((at[0] - u).hypot(at[1] - v) < 3.0 && (at[2] - t).abs() < 0.6);
        }
        assert!(found >= 17, "{found}");
    }
}

#[test]
fn paths_follow_the_flow() {
    for motion in MOTIONS {
        let (field, track) = (field(motion), arcs(1, 0.5, 5).remove(0));
        let radius = track[0][0];
        for points in [1, 6, track.len()] {
            let path = field.predict_path(&track[..points]).unwrap();
            assert_eq!(path.row(0).transpose().as_slice(), track[points - 1]);
            for point in path.row_iter() {
                // All arcs take the same time, but their lengths, and so a direction's phases, vary by 20%.
                assert_relative_eq!(
                    point[0].hypot(point[1]),
                    radius,
                    max_relative = if motion == Motion::Direction { 0.08 } else { 0.03 }
                );
                assert_relative_eq!(
                    point[1].atan2(point[0]),
                    0.5 * (point[2] - track[0][2]),
                    epsilon = if points == 1 { 0.4 } else { 0.1 }
                );
            }
            assert!(path[(path.nrows() - 1, 1)].atan2(path[(path.nrows() - 1, 0)]) > 1.6);
        }
        let paths = field.sample_paths(&track[..6], 50, &mut rng(1)).unwrap();
        let radii = nalgebra::DVector::from_iterator(
            50,
            paths.iter().map(|path| path.row(path.nrows() - 1).columns(0, 2).norm()),
        );
        let spread = radii.variance().sqrt();
        assert!((radii.mean() - radius).abs() < 2.0 * spread && spread < 0.06 * radius, "{radii}");
        assert!(field.sample_paths(&track, 0, &mut rng(1)).unwrap().is_empty());
    }
}

fn lane(v: f64) -> Track {
    (0..=10).map(f64::from).map(|t| [10.0 * t, v, t]).collect()
}

#[test]
fn a_distant_class_does_not_blur_near_ones() {
    let tracks = [0.0, 1.0, 2.0, 30.0, 31.0, 32.0, 5e4, 5e4 + 1.0, 5e4 + 2.0].map(lane);
    let classifier =
        Flow::new(Motion::Direction).fit_classes(&tracks, &[0, 0, 0, 1, 1, 1, 2, 2, 2]).unwrap();
    assert!(classifier.predict(&[lane(1.5)]).unwrap().probability_of(&0).unwrap()[0] > 0.99);
}

#[test]
fn a_slow_start_or_a_wait_does_not_set_the_pace() {
    let field = Flow::new(Motion::Direction).fit(&[0.0, 1.0, 2.0].map(lane)).unwrap();
    let waited = [[0.0, 1.0, -60.0], [0.0, 1.0, 0.0], [40.0, 1.0, 4.0]];
    for (beginning, ends) in
        [(&[[0.0, 1.0, 0.0], [0.01, 1.0, 1.0]][..], 11.0..16.0), (&waited, 9.9..10.1)]
    {
        let path = field.predict_path(beginning).unwrap();
        assert!(ends.contains(&path[(path.nrows() - 1, 2)]), "{path}");
    }
}

#[test]
fn three_dimensions_and_a_class_that_stands_still() {
    let rising = |rate: f64| Vec::from_iter((0..5).map(f64::from).map(|t| [1.0, 2.0, rate * t, t]));
    let classifier = Flow::new(Motion::Velocity)
        .fit_classes(&[0.0, 0.0, 1.0, 1.1].map(rising), &[false, false, true, true])
        .unwrap();
    assert_eq!(classifier.predict(&[0.9, 0.01].map(rising)).unwrap().labels(), [true, false]);
}

#[test]
fn a_bad_track_is_named() {
    let good = arcs(2, 0.5, 1);
    let with = |bad: &[[f64; 3]]| vec![good[0].clone(), bad.into()];
    for (flow, field) in MOTIONS.map(|motion| (Flow::new(motion), field(motion))) {
        for (bad, part) in [
            (&[][..], "no points"),
            (&[[1.0, 2.0, 3.0]], "single point"),
            (&[[1.0, 2.0, 3.0], [4.0, 5.0, 3.0]], "single time"),
            (&[[1.0, 2.0, 3.0], [4.0, f64::NAN, 4.0]], "row 1, column 1"),
            (&[[-1e308, 2.0, 3.0], [1e308, 2.0, 4.0]], "not finite"),
        ] {
            assert_says(flow.fit(&with(bad)), &["track 1", part]);
            assert_says(field.log_likelihoods(&with(bad)), &["track 1", part]);
            assert_says(field.anomaly_scores(&with(bad)), &["track 1", part]);
        }
        assert_says(
            flow.fit(&[[[0.0, 1.0]; 2]]),
            &["track 0", "number of columns", "expected 3", "time"],
        );
        assert_says(field.predict_path(&[[0.0; 4]]), &["number of columns", "expected 3"]);
        assert_says(field.predict(&[[0.0, 0.0, 7.0]]), &["phase", "row 0"]);
        assert_says(field.sample_paths(&good[0], usize::MAX, &mut rng(0)), &["bytes"]);
        assert_says(flow.fit(&good[..0]), &["none"]);
        assert_says(flow.clone().with_steps(0).fit(&good), &["steps"]);
        assert_says(flow.fit_classes(&good, &[1, 1]), &["only one class"]);
        assert_says(flow.fit_classes(&good, &[1.0, f64::NAN]), &["row 1"]);
        assert_says(flow.fit_classes(&good, &[1]), &["number of labels", "expected 2"]);
        assert_says(field.calibrate(&good, 0.05), &["there are 2", "needs 19"]);
        assert_says(field.calibrate(&good, 1.0), &["false alarm rate"]);
    }
    let still = [[1.0, 2.0, 0.0], [1.0, 2.0, 5.0]];
    assert_says(Flow::new(Motion::Direction).fit(&with(&still)), &["track 1", "never moves"]);
    assert_says(Flow::new(Motion::Velocity).fit(&[still]), &["none moves"]);
}

#[cfg(feature = "serde")]
#[test]
fn saved_models_come_back_and_kept_ones_still_open() {
    use crate::saving::{assert_still_opens, reloaded};
    let (tracks, test) = ([arcs(2, 0.5, 1), arcs(2, -0.5, 2)].concat(), arcs(3, 0.5, 3));
    let flow = Flow::new(Motion::Direction).with_steps(3).with_gp(Gp::new(Rbf::new(5.0)));
    let classifier = flow.fit_classes(&tracks, &["a", "a", "b", "b"].map(String::from)).unwrap();
    let (field, detector) =
        (classifier.fields()[0].clone(), classifier.calibrate(&test, 0.3).unwrap());
    reloaded(&flow).iter().for_each(|again| assert_eq!(format!("{again:?}"), format!("{flow:?}")));
    reloaded(&field).iter().for_each(|again| {
        assert_eq!(again.predict_path(&test[0][..4]), field.predict_path(&test[0][..4]))
    });
    reloaded(&classifier)
        .iter()
        .for_each(|again| assert_eq!(again.predict(&test), classifier.predict(&test)));
    reloaded(&classifier).iter().for_each(|again| {
        let beginning = [&test[0][..9]];
        assert_eq!(again.predict_unfinished(&beginning), classifier.predict_unfinished(&beginning))
    });
    for (key, damage) in
        [("/scalings/beginnings", "scalings"), ("/fields/0/corridor/paths/0/1", "corridor")]
    {
        let mut form = serde_json::to_value(&classifier).unwrap();
        *form.pointer_mut(key).unwrap() = serde_json::json!([]);
        let read = serde_json::from_value::<covary::flow::FlowClassifier<String>>(form);
        assert!(read.unwrap_err().to_string().contains(damage));
    }
    reloaded(&detector)
        .iter()
        .for_each(|again| assert_eq!(again.examine(&tracks), detector.examine(&tracks)));

    let track = [[[10.0, 0.0, 0.0], [8.0, 6.0, 1.0], [1.0, 9.0, 3.0]]];
    let once = || FitOptions::local().with_max_evaluations(1);
    assert_still_opens(
        "1-flow",
        || flow,
        |flow| flow.fit_with(&track, once()).iter().map(|field| field.steps() as f64).collect(),
    );
    assert_still_opens(
        "1-flow-field",
        || field,
        |field| field.predict_path(&track[0][..2]).iter().flatten().copied().collect(),
    );
    assert_still_opens(
        "1-flow-classifier",
        || classifier,
        |classifier| {
            let truth = &classifier.classes()[1..];
            classifier
                .predict(&track)
                .and_then(|all| all.mean_log_probability(truth))
                .into_iter()
                .collect()
        },
    );
    assert_still_opens(
        "1-flow-detector",
        || detector,
        |detector| {
            detector
                .examine(&track)
                .iter()
                .flatten()
                .flat_map(|verdict| [verdict.score(), detector.threshold()])
                .collect()
        },
    );
}
