//! Finds the axes of a grid among some points.
//!
//! An axis may be several columns, such as the latitude and longitude of stations. A tensor has a number for each cell,
//! and its first axis changes fastest.

use crate::kernels::Tree;
use crate::numeric::Points;
use nalgebra::DMatrix;
use std::collections::HashMap;

/// A kernel that is a product over more groups of columns is not looked into.
const MOST_GROUPS: usize = 12;

pub(super) struct Axes {
    pub all: Vec<Axis>,
    /// The cell of each row.
    pub cells: Vec<usize>,
    /// The point at which the other axes are held while one moves.
    pub reference: Vec<f64>,
}

pub(super) struct Axis {
    pub columns: Vec<usize>,
    /// The reference point, moved to each of its places.
    pub points: DMatrix<f64>,
}

/// Some columns, the index of each row's values there among the distinct ones, and the first row that has each of those.
pub(super) struct Levels {
    columns: Vec<usize>,
    pub of_rows: Vec<usize>,
    pub firsts: Vec<usize>,
}

impl Levels {
    /// `None` if there are more than the `most`.
    fn by(columns: Vec<usize>, keys: impl Iterator<Item = u64>, most: usize) -> Option<Self> {
        let (mut index, mut firsts, mut of_rows) = (HashMap::new(), Vec::new(), Vec::new());
        for (row, key) in keys.enumerate() {
            of_rows.push(*index.entry(key).or_insert_with(|| {
                firsts.push(row);
                firsts.len() - 1
            }));
            (firsts.len() <= most).then_some(())?;
        }
        Some(Self { columns, of_rows, firsts })
    }

    pub fn new(x: Points<'_>, columns: &[usize], most: usize) -> Option<Self> {
        let of = |column: usize| {
            Self::by(vec![column], x.column(column).iter().map(|own| (own + 0.0).to_bits()), most)
        };
        columns[1..]
            .iter()
            .try_fold(of(columns[0])?, |levels, &column| levels.joined(&of(column)?, most))
    }

    fn joined(&self, other: &Self, most: usize) -> Option<Self> {
        let keys = self
            .of_rows
            .iter()
            .zip(&other.of_rows)
            .map(|(&a, &b)| a as u64 * other.len() as u64 + b as u64);
        Self::by([&self.columns[..], &other.columns].concat(), keys, most)
    }

    fn len(&self) -> usize {
        self.firsts.len()
    }
}

/// The cell of each row, if each cell has one.
fn cells(groups: &[Levels], rows: usize) -> Option<Vec<usize>> {
    groups
        .iter()
        .try_fold(1usize, |count, own| count.checked_mul(own.len()))
        .filter(|&count| count == rows)?;
    let cell =
        |row: usize| groups.iter().rev().fold(0, |cell, own| cell * own.len() + own.of_rows[row]);
    let (cells, mut is_taken) = (Vec::from_iter((0..rows).map(cell)), vec![false; rows]);
    cells.iter().all(|&cell| !std::mem::replace(&mut is_taken[cell], true)).then_some(cells)
}

impl Axes {
    /// `None` unless the points are a grid of several axes over which the kernel is a product.
    pub fn find(tree: &Tree, x: Points<'_>, reference: usize) -> Option<Self> {
        let (n, groups) = (x.len(), tree.separable_groups(&Vec::from_iter(0..x.columns())));
        (2..=MOST_GROUPS).contains(&groups.len()).then_some(())?;
        let mut groups = groups
            .iter()
            .map(|columns| Levels::new(x, columns, n / 2))
            .collect::<Option<Vec<_>>>()?;
        let cells = loop {
            // A constant column joins any other, and so do two that do not take every pair of their values.
            let has_constant = groups.iter().any(|own| own.len() == 1);
            if let Some(cells) = cells(&groups, n).filter(|_| !has_constant) {
                break cells;
            }
            let mut pairs = (1..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
            let (a, b, joined) = pairs.find_map(|(a, b)| {
                let [first, second] = [a, b].map(|own| groups[own].len());
                let most = first.saturating_mul(second) - usize::from(first.min(second) > 1);
                Some((a, b, groups[a].joined(&groups[b], most.min(n / 2))?))
            })?;
            groups[a] = joined;
            groups.remove(b);
        };
        let mut axes = Self {
            all: Vec::new(),
            cells,
            reference: (0..x.columns()).map(|j| x.column(j)[reference]).collect(),
        };
        axes.all = Vec::from_iter(
            groups
                .iter()
                .map(|own| Axis { columns: own.columns.clone(), points: axes.moved(x, own) }),
        );
        Some(axes)
    }

    /// The reference point at each of the `levels` of some points.
    pub fn moved(&self, x: Points<'_>, levels: &Levels) -> DMatrix<f64> {
        DMatrix::from_fn(levels.len(), x.columns(), |i, j| match levels.columns.contains(&j) {
            true => x.column(j)[levels.firsts[i]],
            false => self.reference[j],
        })
    }

    pub fn sizes(&self) -> impl DoubleEndedIterator<Item = usize> + Clone {
        self.all.iter().map(|axis| axis.points.nrows())
    }

    pub fn tensor_of(&self, of_rows: &[f64]) -> Vec<f64> {
        let mut tensor = vec![0.0; of_rows.len()];
        self.cells.iter().zip(of_rows).for_each(|(&cell, value)| tensor[cell] = *value);
        tensor
    }

    pub fn read(&self, tensor: &[f64], of_rows: &mut [f64]) {
        of_rows.iter_mut().zip(&self.cells).for_each(|(value, &cell)| *value = tensor[cell]);
    }

    /// The cell of each of some points, if all are on the grid.
    pub fn cells_of(&self, x: Points<'_>) -> Option<Vec<usize>> {
        let mut cells = vec![0; x.len()];
        for Axis { columns, points } in self.all.iter().rev() {
            let key = |x: Points<'_>, row: usize| {
                Vec::from_iter(columns.iter().map(|&j| (x.column(j)[row] + 0.0).to_bits()))
            };
            let index: HashMap<_, _> =
                (0..points.nrows()).map(|place| (key(Points::of(points), place), place)).collect();
            for (row, cell) in cells.iter_mut().enumerate() {
                *cell = *cell * points.nrows() + index.get(&key(x, row))?;
            }
        }
        Some(cells)
    }

    /// The rows of a grid within this one, of about `count` cells. On each axis, half its places are spread out to show the long
    /// scales, and half lie together to show the short ones.
    pub fn subgrid(&self, count: usize) -> Vec<usize> {
        let mut shortest_first = Vec::from_iter(self.all.iter().enumerate());
        shortest_first.sort_by_key(|(_, axis)| axis.points.nrows());
        let (mut is_kept, mut left) = (vec![Vec::new(); self.all.len()], count as f64);
        for (done, (index, Axis { columns, points })) in shortest_first.into_iter().enumerate() {
            let size = points.nrows();
            let taken = (left.powf(((self.all.len() - done) as f64).recip()).ceil() as usize)
                .clamp(2, size);
            let mut places = Vec::from_iter(0..size);
            places.sort_by(|&a, &b| points[(a, columns[0])].total_cmp(&points[(b, columns[0])]));
            // Steps of the golden ratio are spread out, and alias no period.
            let spread = (0..taken / 2)
                .map(|k| ((k as f64 * 0.618_033_988_75).fract() * size as f64) as usize);
            is_kept[index] = vec![false; size];
            let mut kept = 0;
            for place in spread.chain((size / 3..size).chain(0..size / 3)) {
                if kept < taken && !std::mem::replace(&mut is_kept[index][places[place]], true) {
                    kept += 1;
                }
            }
            left /= taken as f64;
        }
        let keeps = |cell: usize| {
            is_kept
                .iter()
                .try_fold(cell, |cell, own| own[cell % own.len()].then_some(cell / own.len()))
                .is_some()
        };
        (0..self.cells.len()).filter(|&row| keeps(self.cells[row])).collect()
    }
}
