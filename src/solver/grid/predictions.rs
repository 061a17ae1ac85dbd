//! Predictions on a grid. Qᵀk* is a product over the axes, and queries that share a place on one share its work.

use super::axes::Levels;
use super::eigenbasis::{Eigenbasis, kronecker_product, outer};
use crate::Result;
use crate::numeric::{
    BAND, EDGE, Panels, Points, blocks, memory, parallel, product_with_transpose, vector,
};
use crate::solver::covariance::lower_triangle;
use crate::solver::query::{Deviations, Predict};
use crate::solver::{Moments, Query};

/// The numbers in one of a band's arrays.
const BAND_SIZE: usize = 1 << 21;

/// One axis's factor of Qᵀk*/v: a column for each distinct place of the queries, and which each has.
struct Projection {
    columns: Vec<f64>,
    size: usize,
    places: Vec<usize>,
}

impl Projection {
    fn of(&self, query: usize) -> &[f64] {
        &self.columns[self.places[query] * self.size..][..self.size]
    }
}

impl Eigenbasis {
    fn widest(&self) -> usize {
        self.axes.sizes().chain([self.axes.sizes().rev().skip(1).product()]).max().unwrap_or(1)
    }

    fn projections(&self, query: Query<'_>) -> Result<Vec<Projection>> {
        let numbers = (self.values.len() + 3) * self.widest() * query.x.len()
            + (3 + query.solution.columns) * self.scales.len();
        memory::check("the prediction", numbers as f64, query.memory_limit, "use fewer queries")?;
        let mut projections = Vec::new();
        for (index, (axis, transposed)) in self.axes.all.iter().zip(&self.transposed).enumerate() {
            let levels =
                Levels::new(query.x, &axis.columns, usize::MAX).expect("there is no limit");
            let (moved, size) = (self.axes.moved(query.x, &levels), axis.points.nrows());
            // A derivative by a column that the kernel does not read is 0 on any axis.
            let holder = query.by.map(|column| {
                self.axes.all.iter().position(|own| own.columns.contains(&column)).unwrap_or(0)
            });
            let own = Query {
                x: Points::of(&moved),
                by: query.by.filter(|_| holder == Some(index)),
                ..query
            };
            let mut k = memory::zeros(moved.nrows() * size)?;
            for (places, block) in blocks(0..size, 4).zip(k.chunks_mut(4 * moved.nrows())) {
                own.fill(Points::of(&axis.points).rows(places), false, block);
            }
            vector::map(&mut k, |entry| entry / self.variance);
            let columns = product_with_transpose(transposed.as_slice(), &k, size)?;
            projections.push(Projection { columns, size, places: levels.of_rows });
        }
        Ok(projections)
    }

    /// Sets each of the `sums` to `scale` times the sum over the cells of a `tensor` and its query's projections.
    fn contract(
        tensor: &[f64],
        projections: &[Projection],
        scale: f64,
        sums: &mut [f64],
    ) -> Result<()> {
        let (last, others) = projections.split_last().expect("a grid has axes");
        let rows = nalgebra::DMatrixView::from_slice(
            &last.columns,
            last.size,
            last.columns.len() / last.size,
        )
        .transpose();
        let (reduced, rest) =
            (product_with_transpose(tensor, rows.as_slice(), last.size)?, tensor.len() / last.size);
        for (query, sum) in sums.iter_mut().enumerate() {
            let (own, mut shorter) = (&reduced[last.places[query] * rest..][..rest], Vec::new());
            for axis in others[1..].iter().rev() {
                let longer = if shorter.is_empty() { own } else { &shorter };
                let mut next = vec![0.0; longer.len() / axis.size];
                vector::add_product(&mut next, longer, axis.of(query));
                shorter = next;
            }
            *sum = scale
                * vector::dot(if shorter.is_empty() { own } else { &shorter }, others[0].of(query));
        }
        Ok(())
    }

    fn set_moments(
        &self,
        query: Query<'_>,
        mut projections: Vec<Projection>,
        out: Moments<'_>,
    ) -> Result<()> {
        let (n, m, solution) = (self.scales.len(), query.x.len(), query.solution);
        let parts = [
            (solution.whitened.as_slice(), out.means, self.variance),
            (solution.corrections.whitened.q.as_slice(), out.loadings, -self.variance),
        ];
        for (whitened, sums, scale) in parts {
            for (whitened, sums) in whitened.chunks(n).zip(sums.chunks_mut(m)) {
                Self::contract(&self.scaled(whitened), &projections, scale, sums)?;
            }
        }
        if !out.variances.is_empty() {
            projections
                .iter_mut()
                .for_each(|axis| vector::map(&mut axis.columns, |entry| entry * entry));
            let shares =
                Vec::from_iter(self.scales.iter().map(|scale| scale * self.variance * scale));
            Self::contract(&shares, &projections, self.variance, out.variances)?;
            vector::zip_map(out.variances, &query.prior_variances(), |explained, prior| {
                prior - explained
            });
        }
        Ok(())
    }
}

impl Predict for Eigenbasis {
    fn bands(&self, query: Query<'_>, _: bool) -> (usize, f64) {
        (
            (BAND_SIZE.min((query.memory_limit / 256) as usize) / self.widest()).clamp(EDGE, 4096),
            4.0 * query.x.len() as f64 * self.scales.len() as f64,
        )
    }

    fn moments(&self, query: Query<'_>, out: Moments<'_>) -> Result<()> {
        self.set_moments(query, self.projections(query)?, out)
    }

    fn joint_size(&self, _: usize) -> f64 {
        ((self.values.len() + 4) * self.widest()) as f64
    }

    /// K** − VVᵀ, with the columns of V for one place on the last axis at a time.
    fn joint(&self, query: Query<'_>, out: Moments<'_>) -> Result<Panels> {
        let (m, projections) = (query.x.len(), self.projections(query)?);
        let (last, others) = projections.split_last().expect("a grid has axes");
        let rest = self.scales.len() / last.size;
        let mut shared = memory::zero_matrix(m, rest)?;
        (0..m).for_each(|i| {
            shared.row_mut(i).copy_from_slice(&outer(others.iter().map(|axis| axis.of(i))))
        });
        let mut lower = lower_triangle(m, &|rows, columns, block| {
            query.rows(rows).fill(query.x.rows(columns), true, block)
        })?;
        let (mut block, mut v) = (memory::zeros(m * rest)?, Panels::full(0..m, 0..rest)?);
        for (place, scales) in self.scales.chunks(rest).enumerate() {
            let of_last = Vec::from_iter((0..m).map(|i| self.variance * last.of(i)[place]));
            vector::outer_scale(&mut block, shared.as_slice(), &of_last, scales, |a, b| a * b);
            v.write_block(0..m, 0..rest, &block);
            parallel::map(
                lower.bands(BAND).into_iter().rev(),
                (m * m * rest) as f64,
                |mut band| band.subtract_product(&v, &v),
            );
        }
        self.set_moments(query, projections, out).map(|()| lower)
    }

    /// At the cells, the eigenvectors' coefficients are independent in the posterior too.
    fn deviations<'a>(&'a self, query: Query<'a>, count: usize) -> Result<Option<Deviations<'a>>> {
        let is_quicker = query.by.is_none()
            && query.x.len().pow(2) > 4 * count * self.axes.sizes().sum::<usize>();
        let Some(cells) = is_quicker.then(|| self.axes.cells_of(query.x)).flatten() else {
            return Ok(None);
        };
        let n = self.scales.len();
        memory::check("sampling", 6.0 * n as f64, query.memory_limit, "use fewer points")?;
        Ok(Some(Box::new(move |normal, draw| {
            let cell =
                |(value, scale): (&f64, &f64)| value.sqrt() * scale * self.noise.sqrt() * normal();
            let mut coefficients = Vec::from_iter(self.spectrum.iter().zip(&self.scales).map(cell));
            let lacking = query.solution.draw_corrections(normal, |index, size| {
                let mut own =
                    self.scaled(&query.solution.corrections.whitened.q.as_slice()[index * n..]);
                vector::multiply(&mut own, &self.spectrum);
                vector::add_scaled(&mut coefficients, -size, &own);
            });
            // A draw that is not finite is an error.
            let tensor = kronecker_product(self.vectors.iter(), coefficients);
            draw.iter_mut().zip(&cells).for_each(|(value, &cell)| {
                *value = tensor.as_ref().map_or(f64::NAN, |all| all[cell])
            });
            lacking
        })))
    }
}
