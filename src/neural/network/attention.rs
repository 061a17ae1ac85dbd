//! Multi-head attention from queries to a context.

use super::layers::DenseLayer;
use super::tensors::{gather, pairs, tensor};
use super::weights::{Start, Supply};
use crate::neural::architecture::HEADS;
use crate::neural::set::Set;
use burn_tensor::Tensor;
use burn_tensor::activation::softmax;
use burn_tensor::backend::Backend;

/// A head's score for a point is q·k/√d − s·r, where r is their distance and s is learned. With the
/// second term, heads are local at a range of scales from the first step.
///
/// Each context also has one learned blank, for a query that has nothing near it.
pub(super) struct Attention<B: Backend> {
    query: DenseLayer<B>,
    key: DenseLayer<B>,
    value: DenseLayer<B>,
    output: DenseLayer<B>,
    blank_key: Tensor<B, 2>,
    blank_value: Tensor<B, 2>,
    log_slopes: Tensor<B, 2>,
}

/// The distances of the blank, and of padding, which no slope brings within reach.
const TO_BLANK: f32 = 0.25;
const TO_PADDING: f32 = 1e15;

/// Some contexts' keys and values, as [context, point, unit].
#[derive(Clone)]
pub(super) struct Memory<B: Backend> {
    keys: Tensor<B, 3>,
    values: Tensor<B, 3>,
}

impl<B: Backend> Memory<B> {
    /// The parts of one context, end to end.
    pub fn join(parts: Vec<Self>) -> Self {
        let (keys, values) = parts.into_iter().map(|part| (part.keys, part.values)).unzip();
        Self { keys: Tensor::cat(keys, 1), values: Tensor::cat(values, 1) }
    }
}

impl<B: Backend> Attention<B> {
    pub fn new(supply: &mut Supply<'_, B>, features: usize, width: usize, gain: f32) -> Self {
        let mut row =
            |name: &str, len, start| supply.take(format!("attention.{name}"), [1, len], start);
        Self {
            blank_key: row("blank_key", width, Start::Normal(0.0)),
            blank_value: row("blank_value", width, Start::Normal(1.0)),
            log_slopes: row("log_slopes", HEADS, Start::Ramp(0.55)),
            query: DenseLayer::new(supply, "attention.query", [features, width], 0.5),
            key: DenseLayer::new(supply, "attention.key", [features, width], 0.5),
            value: DenseLayer::new(supply, "attention.value", [width, width], 1.0),
            output: DenseLayer::new(supply, "attention.output", [width, width], gain),
        }
    }

    pub fn remember(&self, features: Tensor<B, 3>, codes: Tensor<B, 3>) -> Memory<B> {
        Memory { keys: self.key.apply(features), values: self.value.apply(codes) }
    }

    /// What each context's queries read from it, as [context, query, unit].
    pub fn attend(
        &self,
        (features, queries): (Tensor<B, 3>, &[&Set]),
        (memory, contexts): (&Memory<B>, &[&Set]),
    ) -> Tensor<B, 3> {
        let ([sets, n, width], [_, m, _]) = (memory.keys.dims(), features.dims());
        let per_head = width / HEADS;
        // From rows of all the heads' units to [context, head, slot, unit].
        let by_head = |rows: Tensor<B, 2>, slots, row_of: &dyn Fn(usize, usize) -> usize| {
            let places = pairs(sets, HEADS).flat_map(|(set, head)| {
                (0..slots).map(move |slot| row_of(set, slot) * HEADS + head)
            });
            let pieces = [rows.dims()[0] * HEADS, per_head];
            gather(rows.reshape(pieces), places, [sets, HEADS, slots, per_head])
        };
        let after = |blank: &Tensor<B, 2>, points: &Tensor<B, 3>| {
            let rows = Tensor::cat(vec![blank.clone(), points.clone().flatten(0, 1)], 0);
            by_head(rows, n + 1, &|set, slot| if slot == 0 { 0 } else { set * n + slot })
        };
        let q = self.query.apply(features).flatten(0, 1) / (per_head as f32).sqrt();
        let q = by_head(q, m, &|set, query| set * m + query);
        let likeness = q.matmul(after(&self.blank_key, &memory.keys).transpose());
        let slopes = self.log_slopes.clone().exp().reshape([1, HEADS, 1]);
        let distances = tensor(distances(queries, contexts, [m, n + 1]), [sets, 1, m * (n + 1)]);
        let scores = likeness - slopes.matmul(distances).reshape([sets, HEADS, m, n + 1]);
        let read = softmax(scores, 3).matmul(after(&self.blank_value, &memory.values));
        let places = pairs(sets, m)
            .flat_map(|(set, query)| (0..HEADS).map(move |head| (set * HEADS + head) * m + query));
        self.output.apply(gather(read.flatten(0, 2), places, [sets, m, width]))
    }
}

/// Root mean square differences, as [context, query, slot], where slot 0 is the blank.
fn distances(queries: &[&Set], contexts: &[&Set], [m, slots]: [usize; 2]) -> Vec<f32> {
    let mut table = vec![TO_PADDING; contexts.len() * m * slots];
    table.iter_mut().step_by(slots).for_each(|blank| *blank = TO_BLANK);
    let sets = contexts.iter().zip(queries);
    for (block, (context, queries)) in table.chunks_mut(m * slots).zip(sets) {
        for (row, query) in block.chunks_mut(slots).zip(queries.points()) {
            for (distance, point) in row[1..].iter_mut().zip(context.points()) {
                let squares = query.iter().zip(point).map(|(a, b)| (a - b).powi(2));
                *distance = (squares.sum::<f32>() / query.len() as f32).sqrt();
            }
        }
    }
    table
}
