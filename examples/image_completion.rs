//! A latent neural process completes pictures, as functions from a place to a shade or a colour.
//!
//! `image_completion FOLDER` takes MNIST's IDX files, or any tree of image files, grey or in
//! colour. `--steps N` sets the training's length, `--attention` adds attention, and `--trained`
//! uses the model that the last run saved.

mod pictures;
mod plot;
mod training;

use covary::Rows;
use covary::nalgebra::DVector;
use covary::neural::{
    Architecture, Latent, NeuralPosterior, NeuralProcess, Task, Tasks, TrainingOptions,
};
use covary::rand::seq::{IndexedRandom, SliceRandom};
use covary::rand::{RngExt, SeedableRng, rngs::StdRng};
use pictures::Picture;
use plot::Outcome;
use std::path::{Path, PathBuf};

const NAME: &str = "image_completion";

#[derive(Clone, Copy)]
enum Pattern {
    Random(usize),
    /// The pixels on the side of the centre that this (x, y) points to.
    Half([f64; 2]),
}

const TOP_HALF: Pattern = Pattern::Half([0.0, -1.0]);

impl Pattern {
    fn for_training(pixels: usize, rng: &mut StdRng) -> Self {
        match rng.random_range(0..16) {
            0 => TOP_HALF,
            1 => Self::Half([(); 2].map(|()| rng.random_range(-1.0..1.0))),
            // Few pixels, where there is most to imagine, as often as many.
            _ => Self::Random((0.6 * pixels as f64 * rng.random::<f64>().powi(2)) as usize + 1),
        }
    }

    /// The pixels that are seen, and the others, in a random order.
    fn split(self, side: usize, rng: &mut StdRng) -> (Vec<usize>, Vec<usize>) {
        let mut pixels = Vec::from_iter(0..side * side);
        pixels.shuffle(rng);
        match self {
            Self::Random(count) => (pixels[..count].into(), pixels[count..].into()),
            Self::Half([u, v]) => pixels.into_iter().partition(|&pixel| {
                let [x, y] = place(pixel, side);
                u * (x - 0.5) + v * (y - 0.5) > 0.0
            }),
        }
    }

    fn name(self) -> String {
        match self {
            Self::Random(count) => format!("{count} pixels"),
            Self::Half(_) => "top half".into(),
        }
    }
}

/// A pixel's centre in the unit square, which means the same at any resolution.
fn place(pixel: usize, side: usize) -> [f64; 2] {
    [pixel % side, pixel / side].map(|index| (index as f64 + 0.5) / side as f64)
}

fn places(pixels: impl IntoIterator<Item = usize>, side: usize) -> Vec<[f64; 2]> {
    pixels.into_iter().map(|pixel| place(pixel, side)).collect()
}

fn observe(picture: &Picture, pixels: &[usize]) -> (Vec<[f64; 2]>, Vec<f32>) {
    let values = pixels.iter().flat_map(|&pixel| picture.pixel(pixel)).copied().collect();
    (places(pixels.iter().copied(), picture.side), values)
}

/// Pictures to train on, and others to test on.
fn read(folder: &Path, rng: &mut StdRng) -> Outcome<(Vec<Picture>, Vec<Picture>)> {
    if let (Some(train), Some(test)) =
        (pictures::find(folder, "train-images")?, pictures::find(folder, "t10k-images")?)
    {
        let (train, test) = (pictures::read_idx(&train)?, pictures::read_idx(&test)?);
        return match train[0].side == test[0].side && train[0].side >= 20 {
            true => Ok((train, test)),
            false => Err("the two IDX files need pictures of one size, 20 × 20 or more".into()),
        };
    }
    let mut all: Vec<_> =
        pictures::read_tree(folder, 28)?.into_iter().map(|found| found.1).collect();
    if all.len() < 10 {
        return Err(format!("{} holds neither MNIST nor ten pictures", folder.display()).into());
    }
    all.shuffle(rng);
    let test = all.split_off(all.len() * 9 / 10);
    Ok((all, test))
}

fn main() -> Outcome {
    let mut arguments = pico_args::Arguments::from_env();
    let steps = arguments.opt_value_from_str("--steps")?.unwrap_or(7000);
    let (attends, is_trained) =
        (arguments.contains("--attention"), arguments.contains("--trained"));
    let folder: PathBuf = arguments.free_from_str().map_err(|_| "name a folder of pictures")?;
    training::ensure_all_used(arguments)?;
    let mut rng = StdRng::seed_from_u64(1);
    let (train, test) = read(&folder, &mut rng)?;

    let tasks = Tasks::from_fn(|rng| {
        let picture = &train[rng.random_range(0..train.len())];
        let (seen, unseen) = Pattern::for_training(picture.pixels(), rng).split(picture.side, rng);
        let [(x, y), (queries, truth)] =
            [&seen, &unseen[..unseen.len().min(256)]].map(|pixels| observe(picture, pixels));
        let channels = picture.channels();
        Task::split((&x, &Rows::new(&y, channels)), (&queries, &Rows::new(&truth, channels)))
    });
    let model = if is_trained {
        NeuralProcess::load(training::path(NAME))?
    } else {
        let plain = Architecture::new().with_min_std_dev(0.15);
        let architecture = if attends { plain.with_attention() } else { plain };
        let mut model = NeuralProcess::latent(architecture, &tasks)?;
        training::train(NAME, &mut model, &tasks, TrainingOptions::new(steps))?;
        model
    };
    print_errors(&model, &train, &test[..test.len().min(200)], &mut rng)?;
    draw(&model, &test, &mut rng)
}

fn condition(
    model: &NeuralProcess<Latent>,
    picture: &Picture,
    seen: &[usize],
) -> covary::Result<NeuralPosterior<Latent>> {
    let (x, y) = observe(picture, seen);
    model.condition(&x, &Rows::new(&y, picture.channels()))
}

/// The mean squared error on unseen pixels, beside that of the training pictures' mean.
fn print_errors(
    model: &NeuralProcess<Latent>,
    train: &[Picture],
    test: &[Picture],
    rng: &mut StdRng,
) -> Outcome {
    let mut average = Picture { values: vec![0.0; train[0].values.len()], ..train[0] };
    for picture in train {
        let values = average.values.iter_mut().zip(&picture.values);
        values.for_each(|(sum, value)| *sum += value / train.len() as f32);
    }
    println!("| Context | Neural process | Mean picture |\n|---|---|---|");
    for pattern in [3, 10, 30, 100, 300].map(Pattern::Random).into_iter().chain([TOP_HALF]) {
        let mut errors = [0.0; 2];
        for picture in test {
            let (seen, unseen) = pattern.split(picture.side, rng);
            let unseen = &unseen[..unseen.len().min(128)];
            let (queries, truth) = observe(picture, unseen);
            let channels = condition(model, picture, &seen)?.predict(&queries)?;
            let predicted = interleave(channels.iter().map(|channel| channel.mean().clone()));
            for (error, guess) in errors.iter_mut().zip([predicted, observe(&average, unseen).1]) {
                let squares =
                    guess.iter().zip(&truth).map(|(guess, truth)| (guess - truth).powi(2));
                *error += squares.sum::<f32>() / (truth.len() * test.len()) as f32;
            }
        }
        println!("| {} | {:.4} | {:.4} |", pattern.name(), errors[0], errors[1]);
    }
    Ok(())
}

/// Each pixel's values together, from a vector for each channel.
fn interleave(channels: impl Iterator<Item = DVector<f64>>) -> Vec<f32> {
    let by_pixel =
        covary::nalgebra::DMatrix::from_columns(&channels.collect::<Vec<_>>()).transpose();
    by_pixel.iter().map(|&value| value as f32).collect()
}

fn draw(model: &NeuralProcess<Latent>, test: &[Picture], rng: &mut StdRng) -> Outcome {
    let mut rows = Vec::new();
    for pattern in [0, 3, 10, 30, 100, 300].map(Pattern::Random).into_iter().chain([TOP_HALF]) {
        let picture = test.choose(rng).ok_or("there are no pictures to test on")?;
        let (side, seen) = (picture.side, pattern.split(picture.side, rng).0);
        let posterior = condition(model, picture, &seen)?;
        let everywhere = |side: usize| places(0..side * side, side);
        let [coarse, fine] = [side, 3 * side].map(|side| posterior.predict(&everywhere(side)));
        let (coarse, fine) = (coarse?, fine?);
        let shown =
            |pixel| if seen.contains(&pixel) { picture.colour(pixel) } else { [0.2, 0.4, 0.7] };
        let mut row = vec![
            ("truth".into(), side, picture.values.clone()),
            (pattern.name(), side, (0..side * side).flat_map(shown).collect()),
            ("mean".into(), side, interleave(coarse.iter().map(|channel| channel.mean().clone()))),
            (
                "2 × sd".into(),
                side,
                interleave(coarse.iter().map(|channel| 2.0 * channel.std_dev())),
            ),
            (
                "3 × finer".into(),
                3 * side,
                interleave(fine.iter().map(|channel| channel.mean().clone())),
            ),
        ];
        let draws = posterior.sample(&everywhere(side), 6, rng)?;
        row.extend((0..6).map(|draw| {
            (
                "draw".into(),
                side,
                interleave(draws.iter().map(|channel| channel.column(draw).into())),
            )
        }));
        let cell = |(caption, side, values)| Some((caption, Picture { side, values }));
        rows.push(row.into_iter().map(cell).collect());
    }
    pictures::save_sheet(NAME, &rows)
}
