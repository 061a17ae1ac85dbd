use super::embedding::Embedding;
use super::tensors::{numbers, pairs, tensor};
use super::weights::Supply;
use super::{Entry, Loaded, NetworkWeights};
use crate::neural::Architecture;
use crate::neural::design::{Design, VariantKind};
use crate::neural::set::{Episode, Set, Units};
use approx::assert_relative_eq;
use burn_flex::Flex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

fn rng() -> StdRng {
    StdRng::seed_from_u64(3)
}

fn design(kind: VariantKind, architecture: Architecture) -> Design {
    let units = |len| Units { centres: vec![0.0; len], spreads: vec![1.0; len] };
    let y = units(if kind == VariantKind::FewShot { 0 } else { 3 });
    Design {
        kind,
        architecture: architecture.with_width(16).with_latent_size(4),
        x: units(2),
        y,
        support: None,
    }
}

fn uniform(count: usize, rng: &mut StdRng) -> Vec<f32> {
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// Of unequal sizes, so that all but one are padded.
fn episodes(design: &Design) -> Vec<Episode> {
    let mut rng = rng();
    let mut set = |len: usize| Set {
        len,
        x: uniform(len * design.inputs(), &mut rng),
        y: uniform(len * design.outputs(), &mut rng),
        classes: (0..len).map(|row| row % 2).collect(),
    };
    let sizes = [(7, 2), (if design.is_labelled() { 2 } else { 0 }, 5), (3, 3)];
    sizes.map(|(context, targets)| Episode { context: set(context), targets: set(targets) }).into()
}

fn designs() -> impl Iterator<Item = Design> {
    let plain = Architecture::new();
    let architectures = [plain, plain.with_attention(), plain.with_image_inputs(13, 5, 2)];
    [VariantKind::Conditional, VariantKind::Latent, VariantKind::FewShot]
        .into_iter()
        .flat_map(move |kind| architectures.map(|architecture| design(kind, architecture)))
}

#[test]
fn every_matrix_has_the_gradient_of_finite_differences() {
    for design in designs() {
        let (episodes, mut weights) = (episodes(&design), NetworkWeights::starting(&design));
        // Biases of 0 put some units exactly on the ReLU's corner.
        let sizes = weights.0.iter().map(Vec::len);
        let jolt = |len| uniform(len, &mut rng()).iter().map(|value| 0.05 * value).collect();
        weights.add(&NetworkWeights(sizes.map(jolt).collect()));
        let (_, gradient) = Loaded::new(&design, &weights).gradient(&episodes, 1.0, &mut rng());
        for (index, entry) in Entry::all(&design).iter().enumerate().filter(|(_, e)| e.is_learned())
        {
            let slopes = &gradient.0[index];
            let length = slopes.iter().map(|slope| slope * slope).sum::<f32>().sqrt();
            // A softmax ignores what is added to all its scores, and a difference to both its codes.
            let is_idle = design.is_labelled()
                && ["decoder.1.bias", "encoder.1.bias"].contains(&&*entry.name);
            assert!(length > 1e-7 || is_idle, "{} is not trained in {design:?}", entry.name);
            let loss_after = |step: f32| {
                let mut moved = weights.clone();
                let values = moved.0[index].iter_mut().zip(slopes);
                values.for_each(|(value, slope)| *value += step * slope / length.max(1e-7));
                Loaded::new(&design, &moved).loss(&episodes, 1.0, &mut rng())
            };
            // Where a ReLU's corner lies within a step, only the other side has the true slope.
            let slopes = [[2e-3, -2e-3], [1e-3, 0.0], [0.0, -1e-3]]
                .map(|[to, from]| (loss_after(to) - loss_after(from)) as f32 / (to - from));
            let agrees = |slope: &f32| (slope - length).abs() < 2e-3f32.max(0.03 * length);
            assert!(slopes.iter().any(agrees), "{}: {length}, not {slopes:?}", entry.name);
        }
    }
}

#[test]
fn padding_changes_no_loss() {
    for design in designs() {
        let (episodes, weights) = (episodes(&design), NetworkWeights::starting(&design));
        let (loaded, mut in_turn) = (Loaded::new(&design, &weights), rng());
        let apart: f64 = episodes.chunks(1).map(|one| loaded.loss(one, 1.0, &mut in_turn)).sum();
        assert_relative_eq!(loaded.loss(&episodes, 1.0, &mut rng()), apart, max_relative = 1e-5);
    }
}

#[test]
fn a_convolution_is_its_definition() {
    let (height, width, filters) = (5, 4, 4);
    let design =
        design(VariantKind::FewShot, Architecture::new().with_image_inputs(height, width, 2));
    let values = uniform(1000, &mut rng());
    let (weight, bias, pictures) = (&values[..128], &values[128..132], &values[200..280]);
    let mut fetch = |index: usize, entry: Entry| tensor([weight, bias][index].into(), entry.shape);
    let (embedding, _) = Embedding::<Flex>::new(&design, &mut Supply::new(&mut fetch));
    let found = numbers(embedding.apply(tensor(pictures.into(), [1, 2, 40])));

    let mut expected = Vec::new();
    for picture in pictures.chunks(40) {
        for ((row, column), filter) in pairs(2, 2).flat_map(|at| (0..filters).map(move |f| (at, f)))
        {
            let mut sum = bias[filter];
            for ((y, x), channel) in pairs(height, width).flat_map(|at| [(at, 0), (at, 1)]) {
                let (v, u) = ((y + 1).wrapping_sub(2 * row), (x + 1).wrapping_sub(2 * column));
                if v < 4 && u < 4 {
                    let tap = weight[((v * 4 + u) * 2 + channel) * filters + filter];
                    sum += tap * picture[(y * width + x) * 2 + channel];
                }
            }
            expected.push(sum.max(0.0));
        }
    }
    assert_relative_eq!(found[..], expected[..], epsilon = 1e-5);
}
