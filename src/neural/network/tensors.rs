//! Making and rearranging tensors.
//!
//! The CPU backend is quick on contiguous tensors, but steps through a broadcast or permuted one of
//! three dimensions ten times as slowly. So values are rearranged by [`gather`], in two.

use burn_tensor::backend::Backend;
use burn_tensor::{Tensor, TensorData};

pub(super) fn tensor<B: Backend, const D: usize>(
    values: Vec<f32>,
    shape: [usize; D],
) -> Tensor<B, D> {
    Tensor::from_data(TensorData::new(values, shape), &Default::default())
}

pub(super) fn numbers<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    tensor.into_data().into_vec().expect("every tensor here holds f32")
}

/// The tensor of this `shape` that is made of some `rows` of a matrix, in order.
pub(super) fn gather<B: Backend, const D: usize>(
    matrix: Tensor<B, 2>,
    rows: impl Iterator<Item = usize>,
    shape: [usize; D],
) -> Tensor<B, D> {
    let count = shape.iter().product::<usize>() / matrix.dims()[1];
    let mut places = Vec::with_capacity(count);
    rows.for_each(|row| places.push(row as i64));
    let places = Tensor::from_data(TensorData::new(places, [count]), &Default::default());
    matrix.select(0, places).reshape(shape)
}

/// Repeats a tensor of [set, point, unit] that has one set or one point, to have this many of each.
pub(super) fn spread<B: Backend>(tensor: Tensor<B, 3>, [sets, points]: [usize; 2]) -> Tensor<B, 3> {
    let [own_sets, own_points, units] = tensor.dims();
    if [own_sets, own_points] == [sets, points] {
        return tensor;
    }
    let rows =
        pairs(sets, points).map(|(set, point)| set % own_sets * own_points + point % own_points);
    gather(tensor.flatten(0, 1), rows, [sets, points, units])
}

/// Each pair of indices, the second changing fastest.
pub(super) fn pairs(outer: usize, inner: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..outer).flat_map(move |i| (0..inner).map(move |j| (i, j)))
}

/// Lists of up to `rows` rows each, padded with zeros, as [list, row, column].
pub(super) fn padded<'a, B: Backend>(
    lists: impl ExactSizeIterator<Item = &'a [f32]>,
    rows: usize,
    columns: usize,
) -> Tensor<B, 3> {
    let shape = [lists.len(), rows, columns];
    let mut values = vec![0.0; shape.iter().product()];
    for (slot, list) in values.chunks_mut(rows * columns).zip(lists) {
        slot[..list.len()].copy_from_slice(list);
    }
    tensor(values, shape)
}
