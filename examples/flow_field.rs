//! Learns the flow of traffic round a bend, and flags a car that leaves it.

mod plot;

use covary::flow::{Flow, Motion};
use plot::{INK, NAVY, ORANGE, Outcome, Panel, grid, mesh};
use plotters::style::RGBColor;
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// Rows of metres east, metres north and seconds. Past `leaves` radians the car stops turning.
fn drive(rng: &mut StdRng, leaves: f64) -> Vec<[f64; 3]> {
    let (radius, drift, rate) =
        (rng.random_range(32.0..46.0), rng.random_range(-2.0..2.0), rng.random_range(0.2..0.3));
    let angles = grid(0.0, 2.4, rng.random_range(20..50));
    let point = |angle: f64| {
        let ((sin, cos), beyond) = (angle.min(leaves).sin_cos(), 0.7 * (angle - leaves).max(0.0));
        let radius = radius + drift * angle + rng.random_range(-0.1..0.1);
        [radius * (cos - beyond * sin), radius * (sin + beyond * cos), angle / rate]
    };
    angles.into_iter().map(point).collect()
}

fn main() -> Outcome {
    let mut rng = StdRng::seed_from_u64(3);
    let tracks: Vec<_> = (0..130).map(|_| drive(&mut rng, f64::INFINITY)).collect();
    let (training, held_out) = tracks.split_at(30);
    let field = Flow::new(Motion::Direction).fit(training)?;
    let detector = field.calibrate(held_out, 0.02)?;
    println!("{field}\n");

    let stray = drive(&mut rng, 1.1);
    let verdict = detector.examine(&[&stray])?.remove(0);
    println!("score {:.1}, against a threshold of {:.1}", verdict.score(), detector.threshold());
    let departure = verdict.departure().ok_or("the car was not flagged")?;

    // The field depends on the phase too. Each place is drawn at the one where the field is surest.
    let (east, north) = (grid(-45.0, 55.0, 101), grid(-5.0, 75.0, 81));
    let places = mesh(&east, &north);
    let mut surest = vec![(f64::INFINITY, [0.0; 2]); places.len()];
    for phase in grid(0.0, 1.0, 41) {
        let flow = field.predict(&Vec::from_iter(places.iter().map(|&[u, v]| [u, v, phase])))?;
        for (i, best) in surest.iter_mut().enumerate() {
            let doubt = (flow[0].variance()[i] + flow[1].variance()[i]).sqrt();
            if doubt < best.0 {
                *best = (doubt, [flow[0].mean()[i], flow[1].mean()[i]]);
            }
        }
    }
    let doubts: Vec<f64> = surest.iter().map(|best| best.0).collect();
    let mut panel = Panel::new("Directions, and their standard deviation", "east (m)", "north (m)")
        .contours([&east, &north], &doubts, &[0.0, 0.02, 0.05, 0.1])?;
    let line = |panel: Panel, label, colour, track: &[[f64; 3]]| {
        let (u, v): (Vec<f64>, Vec<f64>) = track.iter().map(|point| (point[0], point[1])).unzip();
        panel.line(label, colour, &u, &v)
    };
    for (i, track) in training.iter().enumerate() {
        panel = line(panel, (i == 0).then_some("normal"), RGBColor(140, 140, 140), track);
    }
    let arrows = places
        .iter()
        .zip(&surest)
        .filter(|(_, (doubt, _))| *doubt < 0.05)
        .filter(|(place, _)| place.iter().all(|at| (at.round() + 2.0) % 5.0 == 0.0));
    panel = panel.arrows(
        "flow",
        INK,
        arrows.map(|(&place, (_, flow))| (place, flow.map(|part| 3.0 * part))),
    );
    let expected = field.predict_path(&stray[..stray.len() / 3])?;
    panel = line(panel, Some("flagged"), ORANGE, &stray).thick();
    panel = panel
        .line(Some("expected"), NAVY, expected.column(0).as_slice(), expected.column(1).as_slice())
        .thick();
    plot::save(
        "flow_field",
        &[panel.dots("departure", ORANGE, &departure[..1], &departure[1..2])],
        1,
        (900, 650),
    )
}
