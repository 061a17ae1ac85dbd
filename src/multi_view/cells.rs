//! k-means in a kernel's feature space.

use crate::numeric::kmeans;
use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const RESTARTS: usize = 8;
const MOST_PASSES: usize = 50;

#[derive(Clone, Debug)]
pub(super) struct Cells {
    /// Each training row's cell. They count from 0, and none is empty.
    pub of_row: Vec<usize>,
    /// The squared length of each cell's centre.
    squares: DVector<f64>,
}

impl Cells {
    /// At most `count` cells, the same ones on every run.
    pub fn find(matrix: &DMatrix<f64>, count: usize) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let centres = |of_row: &mut [usize]| {
            let cells = Self::of(matrix, of_row.into());
            of_row.copy_from_slice(&cells.of_row);
            Some(cells)
        };
        let runs = (0..RESTARTS).filter_map(|_| {
            let seeds = seeded(matrix, count, &mut rng);
            Some(kmeans::lloyd(seeds, MOST_PASSES, centres, |cells| cells.nearest(matrix))?.1)
        });
        // The scatter within cells is the matrix's trace less this.
        let explained =
            |cells: &Self| cells.of_row.iter().map(|&cell| cells.squares[cell]).sum::<f64>();
        runs.reduce(
            |best, run| {
                if explained(&run) > explained(&best) * (1.0 + 1e-9) { run } else { best }
            },
        )
        .expect("there is a run")
    }

    /// The cells that hold these rows.
    pub fn of(matrix: &DMatrix<f64>, mut of_row: Vec<usize>) -> Self {
        let used = Vec::from_iter(std::collections::BTreeSet::from_iter(of_row.iter().copied()));
        of_row.iter_mut().for_each(|cell| *cell = used.partition_point(|other| other < cell));
        let blank = Self { of_row, squares: DVector::zeros(used.len()) };
        Self { squares: blank.averages(&blank.averages(matrix).transpose()).diagonal(), ..blank }
    }

    pub fn count(&self) -> usize {
        self.squares.len()
    }

    /// Averages a table's columns, one for each training row, within each cell.
    pub fn averages(&self, table: &DMatrix<f64>) -> DMatrix<f64> {
        let (mut sums, mut sizes) =
            (DMatrix::zeros(table.nrows(), self.count()), vec![0.0; self.count()]);
        for (column, &cell) in table.column_iter().zip(&self.of_row) {
            sums.column_mut(cell).axpy(1.0, &column, 1.0);
            sizes[cell] += 1.0;
        }
        sums.map_with_location(|_, cell, sum| sum / sizes[cell])
    }

    /// The nearest centre to each example, given its row of the kernel with the training rows.
    pub fn nearest(&self, cross: &DMatrix<f64>) -> Vec<usize> {
        self.averages(cross)
            .row_iter()
            .map(|products| (&self.squares - products.transpose() * 2.0).argmin().0)
            .collect()
    }
}

/// Each row's nearest seed, where seeds are drawn in proportion to their squared distance from those
/// before: k-means++.
fn seeded(matrix: &DMatrix<f64>, count: usize, rng: &mut Xoshiro256PlusPlus) -> Vec<usize> {
    let n = matrix.nrows();
    let (mut distances, mut of_row, mut seed) =
        (vec![f64::INFINITY; n], vec![0; n], rng.random_range(0..n));
    for cell in 0..count {
        for i in 0..n {
            let distance =
                (matrix[(i, i)] + matrix[(seed, seed)] - 2.0 * matrix[(i, seed)]).max(0.0);
            if distance < distances[i] {
                (distances[i], of_row[i]) = (distance, cell);
            }
        }
        let mut left = rng.random::<f64>() * distances.iter().sum::<f64>();
        seed = distances
            .iter()
            .position(|distance| {
                left -= distance;
                left < 0.0
            })
            .unwrap_or(seed);
    }
    of_row
}
