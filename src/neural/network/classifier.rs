//! The conditional neural process for classes, with one decoder that all of them share.

use super::Loaded;
use super::attention::{Attention, Memory};
use super::embedding::Embedding;
use super::layers::{BEFORE_RELU, DenseLayer, FAINT, Residual};
use super::tensors::{gather, numbers, spread, tensor};
use super::weights::Supply;
use crate::neural::design::Design;
use crate::neural::set::{Episode, Set, members};
use crate::numeric::parallel;
use burn_flex::Flex;
use burn_tensor::Tensor;
use burn_tensor::activation::{log_softmax, relu};
use burn_tensor::backend::Backend;

pub(super) struct ClassNetwork<B: Backend> {
    inputs: usize,
    embedding: Embedding<B>,
    first: DenseLayer<B>,
    encoder: Residual<B>,
    attention: Option<Attention<B>>,
    decoder: [DenseLayer<B>; 2],
}

/// What a context says of its classes.
struct Lessons<B: Backend> {
    /// Each class's mean code, as [class, 1, unit].
    means: Tensor<B, 3>,
    /// With attention, each class's keys and values, and its points.
    memories: Vec<(Memory<B>, Set)>,
}

impl<B: Backend> ClassNetwork<B> {
    pub fn new(design: &Design, supply: &mut Supply<'_, B>) -> Self {
        let architecture = &design.architecture;
        let (embedding, features) = Embedding::new(design, supply);
        let width = architecture.width;
        Self {
            inputs: design.inputs(),
            embedding,
            first: DenseLayer::new(supply, "encoder.first", [features, width], 0.5),
            encoder: Residual::new(supply, "encoder", width, architecture.depth - 1),
            attention: architecture.attention.then(|| Attention::new(supply, width, width, FAINT)),
            decoder: [
                DenseLayer::new(supply, "decoder.0", [width, width / 4], BEFORE_RELU),
                DenseLayer::new(supply, "decoder.1", [width / 4, 1], FAINT),
            ],
        }
    }

    /// As [1, point, unit].
    fn encode(&self, set: &Set) -> Tensor<B, 3> {
        let x = tensor(set.x.clone(), [1, set.len, self.inputs]);
        self.encoder.apply(self.first.apply(self.embedding.apply(x)))
    }

    fn learn(&self, codes: Tensor<B, 3>, context: &Set) -> Lessons<B> {
        let members = members(&context.classes);
        let mut shares = vec![0.0; members.len() * context.len];
        for (shares, rows) in shares.chunks_mut(context.len).zip(&members) {
            rows.iter().for_each(|&row| shares[row] = 1.0 / rows.len() as f32);
        }
        let means = tensor::<B, 3>(shares, [1, members.len(), context.len]).matmul(codes.clone());
        let remember = |attention: &Attention<B>, rows: &Vec<usize>| {
            let shape = [1, rows.len(), codes.dims()[2]];
            let own = gather(codes.clone().flatten(0, 1), rows.iter().copied(), shape);
            let x = rows.iter().flat_map(|&row| &context.x[row * self.inputs..][..self.inputs]);
            let points = Set { len: rows.len(), x: x.copied().collect(), ..Set::default() };
            (attention.remember(own.clone(), own), points)
        };
        let memories = (self.attention.iter())
            .flat_map(|attention| members.iter().map(|rows| remember(attention, rows)));
        Lessons { memories: memories.collect(), means: means.swap_dims(0, 1) }
    }

    /// Log probabilities, as [class, query, 1]. The decoder reads the squared differences between
    /// a query's code and a class's. It starts as their plain sum, and learns a correction to it.
    fn decode(&self, lessons: &Lessons<B>, queries: &Set) -> Tensor<B, 3> {
        let codes = self.encode(queries);
        let shape = [lessons.means.dims()[0], queries.len];
        let mut differences = spread(codes.clone(), shape) - spread(lessons.means.clone(), shape);
        if let Some(attention) = &self.attention {
            let read = lessons.memories.iter().map(|(memory, points)| {
                attention.attend((codes.clone(), &[queries]), (memory, &[points]))
            });
            differences = differences - Tensor::cat(read.collect(), 0);
        }
        let width = differences.dims()[2];
        let squares = differences.square() / (width as f32).sqrt();
        let correction = self.decoder[1].apply(relu(self.decoder[0].apply(squares.clone())));
        log_softmax(correction - squares.sum_dim(2), 0)
    }

    pub fn loss(&self, episodes: &[Episode]) -> Tensor<B, 1> {
        let losses = episodes.iter().map(|Episode { context, targets }| {
            let logs = self.decode(&self.learn(self.encode(context), context), targets);
            let mut is_own = vec![0.0; logs.shape().num_elements()];
            for (query, class) in targets.classes.iter().enumerate() {
                is_own[class * targets.len + query] = 1.0;
            }
            let is_own = tensor(is_own, logs.dims());
            let surprise = -(is_own.clone() * logs.clone()).sum();
            (surprise + preference_among_others(logs, is_own) * DOUBT) / targets.len as f32
        });
        Tensor::cat(losses.collect(), 0).sum()
    }
}

/// The weight of [`preference_among_others`] in the loss. More buys doubt with accuracy.
const DOUBT: f32 = 0.02;

/// With its own class hidden a query is a stranger, and should favour none of the others. This is
/// KL(uniform ‖ its probabilities among them), summed over the queries.
fn preference_among_others<B: Backend>(logs: Tensor<B, 3>, is_own: Tensor<B, 3>) -> Tensor<B, 1> {
    let others = (logs.dims()[0] - 1) as f32;
    let among_others = log_softmax(logs - is_own.clone() * 1e9, 0);
    ((among_others + others.ln()) * (is_own - 1.0)).sum() / others
}

/// Examples that pass through the layers together.
const ROWS: usize = 32;

/// A network that has read one context.
pub struct TaughtClassifier {
    network: ClassNetwork<Flex>,
    lessons: Lessons<Flex>,
    flops_per_point: f64,
}

impl TaughtClassifier {
    pub(in crate::neural) fn new(loaded: &Loaded<'_>, context: &Set) -> Self {
        let (network, width) = (loaded.build(ClassNetwork::new), loaded.design.architecture.width);
        let flops_per_point = 8.0 * (width * (width + network.inputs)) as f64;
        let codes =
            parallel::map(context.parts(ROWS), flops_per_point * context.len as f64, |rows| {
                network.encode(&context.part(rows))
            });
        Self { lessons: network.learn(Tensor::cat(codes, 1), context), network, flops_per_point }
    }

    /// Log probabilities, as [query, class], for at least one query.
    pub(in crate::neural) fn predict(&self, queries: &Set) -> Vec<f32> {
        let flops = self.flops_per_point * queries.len as f64;
        let parts = parallel::map(queries.parts(ROWS), flops, |rows| {
            numbers(self.network.decode(&self.lessons, &queries.part(rows)).swap_dims(0, 1))
        });
        parts.concat()
    }
}
