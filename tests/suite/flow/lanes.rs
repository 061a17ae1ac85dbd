//! Routes that coincide, and tracks that keep the right velocity in the wrong place.

use super::*;
use rand_distr::StandardNormal;

/// For each of the `turns` in radians, `count` tracks that go east for 50 m, then turn and go on for
/// 50 m. Each has its own speed and place in a lane of 1 m spread, and a point every 2 m.
fn routes(turns: &[f64], count: usize, seed: u64) -> (Vec<Track>, Vec<usize>) {
    let mut rng = rng(seed);
    let mut normal = || rng.sample::<f64, _>(StandardNormal);
    let route = |class: usize| {
        let (aside, speed, (sin, cos)) = (normal(), 10.0 + 0.5 * normal(), turns[class].sin_cos());
        let point = |gone: f64| {
            let (before, after) = (gone.min(50.0), (gone - 50.0).max(0.0));
            [
                before + after * cos + 0.1 * normal(),
                aside + after * sin + 0.1 * normal(),
                gone / speed,
            ]
        };
        (grid(0.0, 100.0, 51).into_iter().map(point).collect(), class)
    };
    (0..turns.len() * count).map(|i| i / count).map(route).unzip()
}

#[test]
fn routes_are_alike_until_they_part() {
    let turns = [0.0, 1.5, -1.5];
    for motion in MOTIONS {
        let ((tracks, labels), (test, truth)) = (routes(&turns, 15, 1), routes(&turns, 20, 2));
        let classifier = Flow::new(motion).with_steps(12).fit_classes(&tracks, &labels).unwrap();
        let after = |metres: usize| {
            let beginnings = Vec::from_iter(test.iter().map(|track| &track[..=metres / 2]));
            classifier.predict_unfinished(&beginnings).unwrap()
        };
        for metres in [0, 10, 24, 36, 44, 48] {
            let prediction = after(metres);
            let shares = prediction.probabilities().row_mean();
            assert!(
                shares.iter().all(|share| (share - 1.0 / 3.0).abs() < 0.1),
                "{metres}: {shares}"
            );
            let score = prediction.mean_log_probability(&truth).unwrap();
            assert!(score > -3f64.ln() - 0.15, "{metres}: {score}");
        }
        // A track that is faster or further aside than all 15 of its class may still be missed.
        assert!(after(70).accuracy(&truth).unwrap() > 0.95);
        assert!(after(70).mean_log_probability(&truth).unwrap() > -0.25);
    }
}

#[test]
fn whole_tracks_of_classes_that_are_alike_get_their_shares() {
    let (tracks, _) = routes(&[1.0], 40, 1);
    let labels = Vec::from_iter((0..40).map(|i| i % 4 == 0));
    let classifier =
        Flow::new(Motion::Velocity).with_steps(8).fit_classes(&tracks, &labels).unwrap();
    let rare = classifier.predict(&routes(&[1.0], 50, 2).0).unwrap().probability_of(&true).unwrap();
    assert!((rare.mean() - 0.25).abs() < 0.1 && rare.variance().sqrt() < 0.15, "{rare}");
}

/// Tracks along a lane of 1 km and 1 m spread, which runs at this `angle` to the axes.
fn long_lane(count: usize, angle: f64, seed: u64, moved: impl Fn(usize) -> [f64; 2]) -> Vec<Track> {
    let (mut rng, (sin, cos)) = (rng(seed), angle.sin_cos());
    let mut normal = || rng.sample::<f64, _>(StandardNormal);
    let track = |_| {
        let (aside, speed) = (normal(), 10.0 + 0.5 * normal());
        let point = |k: usize| {
            let gone = 10.0 * k as f64;
            let (u, v) =
                (gone + moved(k)[0] + 0.2 * normal(), aside + moved(k)[1] + 0.2 * normal());
            [u * cos - v * sin, u * sin + v * cos, gone / speed]
        };
        (0..=100).map(point).collect()
    };
    (0..count).map(track).collect()
}

#[test]
fn tracks_beside_the_lane_and_jumps_within_a_step_are_flagged() {
    // How each point is moved, along the lane and across it, and where along it that begins.
    type Shift = fn(usize) -> [f64; 2];
    let cases: [(Shift, f64); 6] = [
        (|_| [0.0, 10.0], 0.0),
        (|k| [0.0, 0.12 * k as f64], 300.0),
        (|k| [0.0, if k == 43 { 1000.0 } else { 0.0 }], 430.0),
        (|k| [0.0, if k == 43 { -15.0 } else { 0.0 }], 430.0),
        (|k| [if k == 43 { 400.0 } else { 0.0 }, 0.0], 430.0),
        (|k| [0.0, if k >= 43 { 1000.0 } else { 0.0 }], 430.0),
    ];
    for (motion, angle) in MOTIONS.into_iter().zip([0.0, 0.7]) {
        let normal = |count, seed| long_lane(count, angle, seed, |_| [0.0; 2]);
        let field = Flow::new(motion).with_steps(10).fit(&normal(20, 1)).unwrap();
        let detector = field.calibrate(&normal(99, 2), 0.05).unwrap();
        let verdicts = detector.examine(&normal(200, 3)).unwrap();
        assert!(verdicts.iter().filter(|verdict| verdict.is_anomalous()).count() < 25);
        for (case, (moved, begins)) in cases.into_iter().enumerate() {
            for verdict in detector.examine(&long_lane(5, angle, 4, moved)).unwrap() {
                let at = verdict
                    .departure()
                    .unwrap_or_else(|| panic!("{motion:?}, {case}: {verdict:?}"));
                let along = at[0] * angle.cos() + at[1] * angle.sin();
                assert!((along - begins).abs() < 350.0, "{motion:?}, {case}: {along}");
            }
        }
    }
}

#[test]
fn lanes_side_by_side_are_told_apart() {
    let lanes = |count, seed| {
        [0.0, 10.0].map(|v| long_lane(count, 0.0, seed + v as u64, |_| [0.0, v])).concat()
    };
    let labels = |count: usize| Vec::from_iter((0..2 * count).map(|i| i / count));
    let classifier =
        Flow::new(Motion::Velocity).with_steps(6).fit_classes(&lanes(15, 1), &labels(15)).unwrap();
    let accuracy = classifier.predict(&lanes(30, 2)).unwrap().accuracy(&labels(30)).unwrap();
    assert!(accuracy > 0.95, "{accuracy}");
}
