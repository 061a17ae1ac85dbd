//! A neural process names handwritten characters that it has never seen, from one or five examples.
//!
//! `few_shot FOLDER` takes Omniglot: as its makers ship it, with a folder of pictures for each
//! character, or as the IDX file `omniglot-images*` and the table `omniglot_labels*`, with a column
//! `class_id`. `--steps N` sets the training's length, and `--trained` uses the model that the last
//! run saved.

mod pictures;
mod plot;
mod training;

use covary::classification::ClassPrediction;
use covary::nalgebra::DMatrix;
use covary::neural::{Architecture, FewShot, NeuralProcess, Task, Tasks, TrainingOptions};
use covary::rand::seq::{IndexedRandom, SliceRandom};
use covary::rand::{RngExt, SeedableRng, rngs::StdRng};
use pictures::Picture;
use plot::Outcome;
use std::collections::BTreeMap;
use std::f32::consts::FRAC_PI_2;
use std::path::{Path, PathBuf};

const NAME: &str = "few_shot";

/// One character's drawings, light on dark.
type Character = Vec<Picture>;

fn read(folder: &Path) -> Outcome<Vec<Character>> {
    let mut characters = BTreeMap::<PathBuf, Character>::new();
    if let (Some(images), Some(table)) =
        (pictures::find(folder, "omniglot-images")?, pictures::find(folder, "omniglot_labels")?)
    {
        let pictures = pictures::read_idx(&images)?;
        let labels = pictures::read_labels(&table, "class_id")?;
        if labels.len() != pictures.len() {
            let (table, rows, count) = (table.display(), labels.len(), pictures.len());
            return Err(
                format!("{table} has {rows} rows for {count} pictures; give one each").into()
            );
        }
        for (label, picture) in labels.into_iter().zip(pictures) {
            characters.entry(label.into()).or_default().push(picture);
        }
    } else {
        for (character, picture) in pictures::read_tree(folder, 28)? {
            let values = (0..picture.pixels()).map(|pixel| 1.0 - picture.shade(pixel)).collect();
            characters.entry(character).or_default().push(Picture { values, ..picture });
        }
    }
    characters.retain(|name, drawn| {
        if drawn.len() < 10 {
            eprintln!(
                "leaving out the class {name:?}, which has {} of the ten pictures needed",
                drawn.len()
            );
        }
        drawn.len() >= 10
    });
    let characters: Vec<_> = characters.into_values().collect();
    if characters.len() < 100 {
        let (folder, found) = (folder.display(), characters.len());
        return Err(
            format!("{folder} has {found} classes of ten pictures or more; give 100").into()
        );
    }
    println!("{} classes, {} pictures", characters.len(), characters.iter().flatten().count());
    Ok(characters)
}

/// A drawing after some quarter turns, and a small random turn, stretch and shift.
fn jolted(picture: &Picture, quarters: usize, rng: &mut StdRng) -> Vec<f32> {
    let mut up_to = |most: f32| rng.random_range(-most..most);
    let (sin, cos) = (quarters as f32 * FRAC_PI_2 + up_to(0.15)).sin_cos();
    let ([wider, taller], [right, down]) = ([up_to(0.1), up_to(0.1)], [up_to(1.5), up_to(1.5)]);
    let (side, centre) = (picture.side, (picture.side - 1) as f32 / 2.0);
    let at = |x: f32, y: f32| match [x, y].map(|place| (0.0..side as f32).contains(&place)) {
        [true, true] => picture.values[y as usize * side + x as usize],
        _ => 0.0,
    };
    let value = |pixel: usize| {
        let (u, v) = ((pixel % side) as f32 - centre, (pixel / side) as f32 - centre);
        let x = centre + right + (1.0 + wider) * (cos * u - sin * v);
        let y = centre + down + (1.0 + taller) * (sin * u + cos * v);
        let (left, top) = (x.floor(), y.floor());
        let along = |y| at(left, y) * (left + 1.0 - x) + at(left + 1.0, y) * (x - left);
        along(top) * (top + 1.0 - y) + along(top + 1.0) * (y - top)
    };
    (0..picture.pixels()).map(value).collect()
}

fn main() -> Outcome {
    let mut arguments = pico_args::Arguments::from_env();
    let steps = arguments.opt_value_from_str("--steps")?.unwrap_or(1500);
    let is_trained = arguments.contains("--trained");
    let folder: PathBuf = arguments.free_from_str().map_err(|_| "name Omniglot's folder")?;
    training::ensure_all_used(arguments)?;

    // As in Garnelo et al. (2018): 1,200 of the 1,623 characters train, each turned into four.
    let (mut characters, mut rng) = (read(&folder)?, StdRng::seed_from_u64(1));
    characters.shuffle(&mut rng);
    let (train, test) = characters.split_at(characters.len() * 1200 / 1623);
    let tasks = Tasks::from_fn(|rng| {
        let (mut x, mut labels) = (Vec::new(), Vec::new());
        for class in covary::rand::seq::index::sample(rng, 4 * train.len(), 40) {
            for picture in train[class / 4].sample(rng, 3) {
                x.push(jolted(picture, class % 4, rng));
                labels.push(class);
            }
        }
        Task::labeled(&x, &labels)
    });
    let tasks = tasks.with_classes(40).with_context(1..=1);
    let model = if is_trained {
        NeuralProcess::load(training::path(NAME))?
    } else {
        let side = train[0][0].side;
        let architecture = Architecture::new().with_image_inputs(side, side, 1);
        let mut model = NeuralProcess::few_shot(architecture, &tasks)?;
        training::train(NAME, &mut model, &tasks, TrainingOptions::new(steps))?;
        model
    };

    println!(
        "| Classes | Examples of each | Accuracy | Confidence | In a stranger |\n|---|---|---|---|---|"
    );
    for (ways, shots) in [(5, 1), (5, 5), (20, 1), (20, 5)] {
        let trials = 4000 / ways;
        let mut scores = DMatrix::zeros(trials, 3);
        for mut score in scores.row_iter_mut() {
            let Trial { answers, truth, .. } =
                Trial::new(&model, test, [ways, shots, 2], &mut rng)?;
            let (known, labels) = (truth.len(), answers.labels());
            let right = labels.iter().zip(&truth).filter(|(label, truth)| label == truth);
            let confidences: Vec<_> =
                answers.probabilities().row_iter().map(|row| row.max()).collect();
            let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
            score[0] = right.count() as f64 / known as f64;
            score[1] = mean(&confidences[..known]);
            score[2] = mean(&confidences[known..]);
        }
        let error = 100.0 * (scores.column(0).variance() / trials as f64).sqrt();
        let [accuracy, known, stranger] =
            [0, 1, 2].map(|column| 100.0 * scores.column(column).mean());
        println!(
            "| {ways} | {shots} | {accuracy:.1}% ± {error:.1} | {known:.1}% | {stranger:.1}% |"
        );
    }
    draw(&model, test, &mut rng)
}

/// The answers to queries of the context's classes, which have a `truth`, and then of two strangers.
struct Trial<'a> {
    context: Vec<&'a Picture>,
    queries: Vec<&'a Picture>,
    truth: Vec<char>,
    answers: ClassPrediction<char>,
}

impl<'a> Trial<'a> {
    fn new(
        model: &NeuralProcess<FewShot>,
        characters: &'a [Character],
        [ways, shots, asked]: [usize; 3],
        rng: &mut StdRng,
    ) -> covary::Result<Self> {
        let (mut context, mut labels, mut queries, mut truth) = (vec![], vec![], vec![], vec![]);
        let chosen: Vec<_> = characters.sample(rng, ways + 2).collect();
        for (character, label) in chosen[..ways].iter().zip('A'..) {
            let drawings: Vec<_> = character.sample(rng, shots + asked).collect();
            context.extend(&drawings[..shots]);
            labels.extend(vec![label; shots]);
            queries.extend(&drawings[shots..]);
            truth.extend(vec![label; asked]);
        }
        queries.extend(chosen[ways..].iter().filter_map(|stranger| stranger.choose(rng)));
        let rows =
            |pictures: &[&'a Picture]| Vec::from_iter(pictures.iter().map(|p| &p.values[..]));
        let answers = model.condition(&rows(&context), &labels)?.predict(&rows(&queries))?;
        Ok(Self { context, queries, truth, answers })
    }
}

/// Two trials: a row of examples, and under each a query of its class. Strangers are on the right.
fn draw(model: &NeuralProcess<FewShot>, characters: &[Character], rng: &mut StdRng) -> Outcome {
    let mut rows = Vec::new();
    for _ in 0..2 {
        let Trial { context, queries, truth, answers } =
            Trial::new(model, characters, [8, 1, 1], rng)?;
        let example =
            |(picture, label): (&Picture, _)| Some((format!("this is {label}"), picture.clone()));
        rows.push(context.into_iter().zip('A'..).map(example).collect());
        let (labels, probabilities) = (answers.labels(), answers.probabilities());
        let answered = queries.into_iter().enumerate().map(|(row, picture)| {
            let caption = format!("{}: {:.0}%", labels[row], 100.0 * probabilities.row(row).max());
            Some((
                if row < truth.len() { caption } else { format!("new, {caption}") },
                picture.clone(),
            ))
        });
        let mut row: Vec<_> = answered.collect();
        row.insert(truth.len(), None);
        rows.push(row);
    }
    pictures::save_sheet(NAME, &rows)
}
