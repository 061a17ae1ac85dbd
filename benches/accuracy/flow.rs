//! Pen strokes, and Atlantic storms.

use crate::common::rng;
use crate::data::{Data, columns};
use crate::{Marks, Outcome};
use covary::flow::{Flow, Motion};
use rand::seq::SliceRandom;

type Track = Vec<[f64; 3]>;

pub fn run(marks: &mut Marks) -> Outcome {
    digits(marks)?;
    storms(marks)
}

fn strokes(part: &str) -> Outcome<(Vec<Track>, Vec<u8>)> {
    let Data { x, y } = Data::read(&format!("trajectories/pendigits_{part}"))?;
    let stroke = |i| (0..8).map(|k| [x[(i, 2 * k)], x[(i, 2 * k + 1)], k as f64]).collect();
    Ok(((0..y.len()).map(stroke).collect(), y.iter().map(|&digit| digit as u8).collect()))
}

fn digits(marks: &mut Marks) -> Outcome {
    let ((strokes, digits), (test, truth)) = (self::strokes("train")?, self::strokes("test")?);
    let first = |digit| strokes.iter().zip(&digits).filter(move |&(_, &own)| own == digit).take(60);
    let (train, labels): (Vec<&Track>, Vec<u8>) = (0..10).flat_map(first).unzip();
    let classifier = Flow::new(Motion::Velocity).fit_classes(&train, &labels)?;
    let whole = classifier.predict(&test)?;
    marks.at_least("Pen digits, 60 strokes each: accuracy", whole.accuracy(&truth)?, 0.915);
    let halves =
        classifier.predict_unfinished(&Vec::from_iter(test.iter().map(|stroke| &stroke[..4])))?;
    marks.show("Pen digits, from the first 4 of 8 points: accuracy", halves.accuracy(&truth)?);
    for (name, prediction) in [("whole", whole), ("from 4 points", halves)] {
        let surest = prediction.probabilities().row_iter().map(|row| row.max()).sum::<f64>();
        marks.near(
            &format!("Pen digits, {name}: mean probability of the answer"),
            surest / truth.len() as f64,
            (1e3 * prediction.accuracy(&truth)?).round() / 1e3,
            0.05,
        );
        marks.show(
            &format!("Pen digits, {name}: log loss"),
            -prediction.mean_log_probability(&truth)?,
        );
    }
    Ok(())
}

fn storms(marks: &mut Marks) -> Outcome {
    let table = columns("trajectories/atlantic_storms", &["track", "lon", "lat", "hours"])?;
    let rows: Vec<_> = table.row_iter().collect();
    let mut tracks: Vec<Track> = rows
        .chunk_by(|a, b| a[0] == b[0])
        .map(|rows| rows.iter().map(|row| [row[1], row[2], row[3]]).collect())
        .collect();
    tracks.shuffle(&mut rng(0));
    let (train, held_out) = tracks.split_at(100);
    let field = Flow::new(Motion::Direction).fit(train)?;

    let reversed: Vec<Track> =
        held_out.iter().map(|track| track.iter().map(|&[u, v, t]| [u, v, -t]).collect()).collect();
    let (normal, odd) = (field.anomaly_scores(held_out)?, field.anomaly_scores(&reversed)?);
    let area = normal.map(|normal| odd.map(|odd| f64::from(odd > normal)).mean()).mean();
    marks.at_least("Storms from 100 tracks, against their reverses: AUC", area, 0.95);

    let (calibration, test) = held_out.split_at(200);
    let verdicts = field.calibrate(calibration, 0.05)?.examine(test)?;
    let alarms = verdicts.iter().filter(|verdict| verdict.is_anomalous()).count();
    marks.near(
        "Storms, calibrated on 200 for 5%: false alarms",
        alarms as f64 / test.len() as f64,
        0.05,
        0.04,
    );

    // The distance in degrees from where the storm was two days later, by three forecasts.
    let (mut totals, mut count) = ([0.0; 3], 0.0);
    for track in held_out {
        let half = &track[..track.len() / 2];
        let [.., before, now] = half else { continue };
        let Some(truth) =
            track.iter().find(|point| point[2] == now[2] + 48.0 && before[2] < now[2])
        else {
            continue;
        };
        let path = field.predict_path(half)?;
        let row = path.column(2).add_scalar(-truth[2]).iamin();
        let straight = |j: usize| now[j] + 48.0 * (now[j] - before[j]) / (now[2] - before[2]);
        let forecasts =
            [[path[(row, 0)], path[(row, 1)]], [straight(0), straight(1)], [now[0], now[1]]];
        for (total, [u, v]) in totals.iter_mut().zip(forecasts) {
            *total += (u - truth[0]).hypot(v - truth[1]);
        }
        count += 1.0;
    }
    let [predicted, straight, unmoved] = totals.map(|total| total / count);
    marks.at_most(
        "Storms, two days on from half a track: error, against staying put",
        predicted,
        unmoved,
    );
    marks.show("Storms, the same by a straight line", straight);
    Ok(())
}
