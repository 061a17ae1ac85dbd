//! The order of the sites, and the neighbours of each. A site is a point at which there is at least one row.

use super::metric::Metric;
use crate::Result;
use crate::numeric::{KdTree, Points, memory, parallel};
use nalgebra::DMatrix;

/// The sites in one task.
pub(super) const TASK: usize = 512;

pub(super) struct Graph {
    pub metric: Metric,
    /// Its rows are the sites.
    pub tree: KdTree,
    /// The same for each of the metric's terms.
    of_terms: Vec<KdTree>,
    /// Each site's point, and its first row.
    pub points: DMatrix<f64>,
    pub rows: Vec<usize>,
    /// The other rows in ascending order, each with its site.
    pub repeats: Vec<(usize, usize)>,
    /// For each site, `width` sites: its nearest predecessors, and then itself. It stands in for any that it lacks.
    sets: Vec<u32>,
    pub width: usize,
}

/// For each row, the first that is at the same point.
fn first_rows(x: Points<'_>) -> Vec<usize> {
    let point = |row: usize| (0..x.columns()).map(move |column| x.column(column)[row]);
    let hash = |row: usize| {
        point(row).fold(0u64, |hash, own| {
            (hash ^ (own + 0.0).to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
        })
    };
    let mut keys = Vec::from_iter((0..x.len()).map(|row| (hash(row), row)));
    keys.sort_unstable();
    let mut firsts = Vec::from_iter(0..x.len());
    for alike in keys.chunk_by(|a, b| a.0 == b.0 && point(a.1).eq(point(b.1))) {
        alike[1..].iter().for_each(|&(_, row)| firsts[row] = alike[0].1);
    }
    firsts
}

/// Among the sites `before` one.
fn nearest_by_terms(
    metric: &Metric,
    trees: &[KdTree],
    point: Points<'_>,
    count: usize,
    before: usize,
) -> impl Iterator<Item = usize> {
    let of_term = move |(own, tree): (&Metric, &KdTree)| {
        let mut place = vec![0.0; own.dimensions()];
        own.embed(point, 0, &mut place);
        tree.nearest(&place, count / trees.len(), before).into_iter().map(|(site, _)| site)
    };
    metric.terms.iter().zip(trees).flat_map(of_term)
}

impl Graph {
    /// The numbers that it holds, or needs to be made, for each row.
    pub fn row_size(metric: &Metric, columns: usize, count: usize) -> f64 {
        (count / 2 + 5 * columns + 10 + metric.terms.len() * (2 * metric.dimensions() + 4)) as f64
    }

    /// With up to `count` neighbours for each of the sites of some points.
    pub fn new(metric: Metric, x: Points<'_>, count: usize) -> Result<Self> {
        let (firsts, dimensions) = (first_rows(x), metric.dimensions());
        let distinct = Vec::from_iter((0..x.len()).filter(|&row| firsts[row] == row));
        let mut tree = metric.tree(x, &distinct);
        let (rows, embedded) = tree.order_by_maximin();

        let points =
            DMatrix::from_fn(rows.len(), x.columns(), |site, column| x.column(column)[rows[site]]);
        let of_terms = Vec::from_iter(
            metric
                .terms
                .iter()
                .map(|own| own.tree(Points::of(&points), &Vec::from_iter(0..rows.len()))),
        );

        let width = count.min(rows.len() - 1) + 1;
        let mut sets = memory::collect(std::iter::repeat_n(0, rows.len() * width))?;
        parallel::map(
            sets.chunks_mut(TASK * width).enumerate(),
            5e3 * (rows.len() * width) as f64,
            |(task, sets)| {
                for (set, site) in sets.chunks_exact_mut(width).zip(task * TASK..) {
                    set.fill(site as u32);
                    let nearest =
                        tree.nearest(&embedded[site * dimensions..][..dimensions], width - 1, site);
                    let point = Points::of(&points).row(site);
                    let by_terms =
                        nearest_by_terms(&metric, &of_terms, point, (width - 1) / 3, site);
                    let mut taken = 0;
                    for other in by_terms.chain(nearest.into_iter().map(|(other, _)| other)) {
                        if taken < width - 1
                            && (of_terms.is_empty() || !set[..taken].contains(&(other as u32)))
                        {
                            set[taken] = other as u32;
                            taken += 1;
                        }
                    }
                }
            },
        );

        let mut sites = distinct;
        sites.resize(x.len(), 0);
        rows.iter().enumerate().for_each(|(site, &row)| sites[row] = site);
        let repeats = (0..x.len())
            .filter(|&row| firsts[row] != row)
            .map(|row| (row, sites[firsts[row]]))
            .collect();
        Ok(Self { metric, tree, of_terms, points, rows, repeats, sets, width })
    }

    /// Up to `count` sites in all, shared among the terms that have their own distances, and nearest to a `point` by those.
    pub fn nearest_by_terms(&self, point: Points<'_>, count: usize) -> impl Iterator<Item = usize> {
        nearest_by_terms(&self.metric, &self.of_terms, point, count, usize::MAX)
    }

    /// The number of sites.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn set(&self, site: usize) -> &[u32] {
        &self.sets[site * self.width..][..self.width]
    }

    /// Those that a site has, without itself.
    pub fn neighbours(&self, site: usize) -> &[u32] {
        &self.set(site)[..site.min(self.width - 1)]
    }

    /// Sets each row to the value of its site.
    pub fn spread(&self, of_sites: &[f64], of_rows: &mut [f64]) {
        self.rows.iter().zip(of_sites).for_each(|(&row, value)| of_rows[row] = *value);
        self.repeats.iter().for_each(|&(row, site)| of_rows[row] = of_sites[site]);
    }

    /// The sum over the rows of each site.
    pub fn totals(&self, of_rows: &[f64]) -> Vec<f64> {
        let mut totals = Vec::from_iter(self.rows.iter().map(|&row| of_rows[row]));
        self.repeats.iter().for_each(|&(row, site)| totals[site] += of_rows[row]);
        totals
    }
}
