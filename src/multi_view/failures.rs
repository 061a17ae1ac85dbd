//! Finds the examples that a view fails to describe.
//!
//! They tend to lie apart in it: in a place of their own, all alike, or far from everything. So the view
//! is cut into cells, by place and again by crowding, and a cell has failed if neighbours there share
//! their labels little more than by chance.
//!
//! Only that verdict reaches the model. Given a weight for every cell, the likelihood of ±1 targets
//! would exploit the cells that hold one class, and predict worse than with no cells at all.

use super::cells::Cells;
use super::view::Content;
use crate::classification::Examples;
use crate::kernels::{BoxedKernel, Constant, Kernel, Rbf};
use crate::numeric::{BAND, blocks};
use crate::{Gp, ProcessExt, Result};
use nalgebra::{DMatrix, DVector};

const NEIGHBOURS: usize = 5;
/// A cell with fewer labels is not judged.
const FEWEST_LABELS: f64 = 5.0;
/// Skill runs from 0 for chance to 1. A view with less than this anywhere is simply weak.
const LEAST_SKILL: f64 = 0.2;

#[derive(Clone, Debug)]
pub(super) struct Failures {
    pub cells: Cells,
    pub has_failed: Vec<bool>,
    /// Each training row's crowding, if the cells are by that.
    pub crowding: Option<DVector<f64>>,
}

/// The kernel that measures a view, which does not depend on any fit: a Gram matrix itself, or else RBF
/// on the columns that the view's own kernel sees, each in units of its deviation.
fn metric(view: &Content, training: &DMatrix<f64>) -> BoxedKernel {
    if view.gram.is_some() {
        return view.kernel.clone();
    }
    let distances = Vec::from_iter(
        view.kernel.params().into_iter().map(|param| param.kind).filter(|kind| kind.x_power != 0.0),
    );
    let mut is_seen = vec![distances.is_empty(); training.ncols()];
    for kind in distances {
        match kind.sphere.map(|sphere| sphere.columns.into()).or(kind.columns) {
            Some(columns) => columns.into_iter().for_each(|column| is_seen[column] = true),
            None => is_seen.fill(true),
        }
    }
    let deviation = |column: usize| {
        let centred = training.column(column).add_scalar(-training[(0, column)]);
        (&centred / centred.amax()).variance().sqrt() * centred.amax()
    };
    let columns = Vec::from_iter(
        (0..is_seen.len()).filter(|&column| is_seen[column] && deviation(column).is_normal()),
    );
    let lengths = columns.iter().map(|&column| deviation(column) * (columns.len() as f64).sqrt());
    if columns.is_empty() { Constant::new(1.0).boxed() } else { Rbf::ard(lengths).on(columns) }
}

/// A view's metric on its training rows.
struct Geometry {
    matrix: DMatrix<f64>,
    crowding: DVector<f64>,
    /// What ranks a row as a neighbour, but for its product with the other.
    handicaps: DVector<f64>,
}

impl Geometry {
    fn of(view: &Content) -> Result<Self> {
        let matrix = metric(view, &view.x).matrix(&*view.x, &*view.x)?;
        let diagonal = matrix.diagonal();
        let crowding = diagonal.map_with_location(|row, _, own| {
            crowding(&diagonal, matrix.column(row).as_slice(), own, Some(row))
        });
        // A crowd of blank rows at the centre would be everyone's neighbours. So a row's distances
        // count less half of those to its own neighbours.
        let handicaps =
            &diagonal - crowding.map(f64::exp) * (0.5 * diagonal.mean() / NEIGHBOURS as f64);
        Ok(Self { matrix, crowding, handicaps })
    }

    /// The other `rows` that are nearest to one.
    fn neighbours(&self, row: usize, rows: &[usize], count: usize) -> Vec<usize> {
        let others = rows.iter().enumerate().filter(|&(_, &other)| other != row);
        let distances = others.map(|(index, &other)| {
            (self.handicaps[other] - 2.0 * self.matrix[(other, row)], index)
        });
        least(distances.collect(), count).into_iter().map(|(_, index)| index).collect()
    }

    /// The cells by crowding are k-means on a line, whose kernel is the product.
    fn cells(&self, by_crowding: bool, cut: impl FnOnce(&DMatrix<f64>) -> Cells) -> Failures {
        let crowding = by_crowding.then(|| self.crowding.clone());
        let cells = match &crowding {
            Some(crowding) => cut(&(crowding * crowding.transpose())),
            None => cut(&self.matrix),
        };
        Failures { has_failed: vec![false; cells.count()], cells, crowding }
    }
}

fn least(mut distances: Vec<(f64, usize)>, count: usize) -> Vec<(f64, usize)> {
    if count < distances.len() {
        distances.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        distances.truncate(count);
    }
    distances
}

/// The log of an example's squared distance to its nearest training rows, as a fraction of their size.
fn crowding(diagonal: &DVector<f64>, cross: &[f64], own: f64, left_out: Option<usize>) -> f64 {
    let others = (0..cross.len()).filter(|&row| Some(row) != left_out);
    let distances = others.map(|row| ((own + diagonal[row] - 2.0 * cross[row]).max(0.0), row));
    let total: f64 =
        least(distances.collect(), NEIGHBOURS).iter().map(|(distance, _)| distance).sum();
    (total / diagonal.mean().max(f64::MIN_POSITIVE) + 1e-9).ln()
}

impl Failures {
    /// Where the view fails, if it works elsewhere. The `labels` are those of these `rows`.
    pub fn find(view: &Content, rows: &[usize], labels: &Examples) -> Result<Option<Self>> {
        let (geometry, n) = (Geometry::of(view)?, rows.len());
        let neighbours = (n / (2 * labels.shares.len())).clamp(1, NEIGHBOURS);
        // For each label: how far its neighbours beat chance, and how far they could.
        let judge = |(&row, &class): (&usize, &usize)| {
            let nearest = geometry.neighbours(row, rows, neighbours);
            let agree = nearest.iter().filter(|&&other| labels.of_row[other] == class).count();
            [agree as f64 / nearest.len() as f64, 1.0].map(|share| share - labels.shares[class])
        };
        let agreements = Vec::from_iter(rows.iter().zip(&labels.of_row).map(judge));

        let (count, mut best) = ((n / 12).clamp(2, 8).max((n / 60).min(32)), (0.0, None));
        for by_crowding in [false, true] {
            let mut failures = geometry.cells(by_crowding, |matrix| Cells::find(matrix, count));
            let shortfall = failures.judge(rows, &agreements);
            if shortfall > best.0 {
                best = (shortfall, Some(failures));
            }
        }
        Ok(best.1)
    }

    /// Marks the cells whose skill, Cohen's κ, is below a third of that of the better ones. Returns by
    /// how much, over all their labels.
    fn judge(&mut self, rows: &[usize], agreements: &[[f64; 2]]) -> f64 {
        let mut sums = vec![[0.0; 3]; self.cells.count()];
        for (&row, [found, possible]) in rows.iter().zip(agreements) {
            let sum = &mut sums[self.cells.of_row[row]];
            *sum = [sum[0] + found, sum[1] + possible, sum[2] + 1.0];
        }
        let skill = |cell: usize| sums[cell][0] / sums[cell][1];
        let mut skills = Vec::from_iter(rows.iter().map(|&row| skill(self.cells.of_row[row])));
        skills.sort_by(f64::total_cmp);
        let (better, mut shortfall) = (skills[4 * skills.len() / 5], 0.0);
        for (cell, &[.., labels]) in sums.iter().enumerate() {
            if better > LEAST_SKILL && labels >= FEWEST_LABELS && skill(cell) < better / 3.0 {
                self.has_failed[cell] = true;
                shortfall += labels * (better / 3.0 - skill(cell));
            }
        }
        shortfall
    }

    /// With the cell of each training row given, and none marked yet.
    #[cfg(feature = "serde")]
    pub fn restore(view: &Content, by_crowding: bool, of_row: Vec<usize>) -> Result<Self> {
        Ok(Geometry::of(view)?.cells(by_crowding, |matrix| Cells::of(matrix, of_row)))
    }

    pub fn includes(&self, row: usize) -> bool {
        self.has_failed[self.cells.of_row[row]]
    }

    /// Whether each new example is nearest to a cell that has failed.
    pub fn assign(&self, view: &Content, query: &Content) -> Result<Vec<bool>> {
        let metric = metric(query, &view.x);
        let [diagonal, own] =
            [view, query].map(|content| Gp::new(metric.clone()).predict(&*content.x));
        let (diagonal, own, mut cells) = (diagonal?.variance, own?.variance, Vec::new());
        for rows in blocks(0..own.len(), 8 * BAND) {
            let mut cross = metric.matrix(&*view.x, &query.x.rows_range(rows.clone()))?;
            if let Some(of_training) = &self.crowding {
                for (mut column, row) in cross.column_iter_mut().zip(rows) {
                    let crowding = crowding(&diagonal, column.as_slice(), own[row], None);
                    column.copy_from(&(of_training * crowding));
                }
            }
            cells.extend(self.cells.nearest(&cross.transpose()));
        }
        Ok(cells.into_iter().map(|cell| self.has_failed[cell]).collect())
    }
}
