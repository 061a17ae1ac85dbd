//! The covariance B of each site with its neighbours, factored for several sites at once.
//!
//! With B = LLᵀ and the site last, its row of W is u, the last row of L⁻¹.

use super::graph::Graph;
use crate::kernels::Term;
use crate::numeric::lanes::{self, LANES, Lane, triangle};
use crate::numeric::{Points, Scratch, vector};

pub(super) struct Blocks {
    /// If the sites run out, the last fills the other lanes.
    pub sites: [usize; LANES],
    factor: Scratch,
    derivatives: Scratch,
    row: Scratch,
    /// The function's variance at the site: in the prior, and given its neighbours.
    pub prior_variances: Lane,
    pub variances: Lane,
}

pub(super) fn as_lanes(values: &mut [f64]) -> &mut [Lane] {
    values.as_chunks_mut().0
}

impl Graph {
    /// The value that each member of these sites' sets has.
    pub fn gather(&self, sites: [usize; LANES], values: &[f64], out: &mut [Lane]) {
        for (lane, site) in sites.into_iter().enumerate() {
            out.iter_mut()
                .zip(self.set(site))
                .for_each(|(out, &other)| out[lane] = values[other as usize]);
        }
    }
}

impl Blocks {
    /// For the sites from the `first` on, with derivatives by this many of the kernel's `slots`: all or none.
    pub fn new(graph: &Graph, kernel: Term<'_>, noise: &[f64], first: usize, slots: usize) -> Self {
        let (sites, width) =
            (std::array::from_fn(|lane| (first + lane).min(graph.len() - 1)), graph.width);
        let (x, size) = (Points::of(&graph.points), triangle(width) * LANES);
        let mut sets = Scratch::new(width * LANES * x.columns());
        for (column, out) in as_lanes(&mut sets).chunks_exact_mut(width).enumerate() {
            graph.gather(sites, x.column(column), out);
        }
        let (mut factor, mut derivatives) = (Scratch::new(size), Scratch::new(slots * size));
        kernel.fill_sets(Points::from_columns(&sets, width * LANES), &mut factor, &mut derivatives);

        let mut row = Scratch::new(width * LANES);
        let (lower, own) = (as_lanes(&mut factor), as_lanes(&mut row));
        graph.gather(sites, noise, own);
        for (lane, site) in sites.into_iter().enumerate() {
            own[site.min(width - 1)..width - 1]
                .iter_mut()
                .for_each(|lacking| lacking[lane] = f64::INFINITY);
        }
        let prior_variances = lower[lower.len() - 1];
        let variances = lanes::factor(lower, own);
        own.fill([0.0; LANES]);
        own[width - 1] = [1.0; LANES];
        lanes::solve_upper(lower, own);
        Self { sites, factor, derivatives, row, prior_variances, variances }
    }

    /// u.
    pub fn row(&self) -> &[Lane] {
        self.row.as_chunks().0
    }

    /// Sets `product` to (∂B/∂θ)·u, for one `slot`.
    pub fn derivative_product(&self, slot: usize, product: &mut [Lane]) {
        let derivative = &self.derivatives[slot * self.factor.len()..][..self.factor.len()];
        lanes::symmetric_product(derivative.as_chunks().0, self.row(), product);
    }

    /// Turns g = dB·u into du = ½·(uᵀg)·u − B⁻¹g. The map is its own transpose.
    pub fn respond(&self, g: &mut [Lane]) {
        let along = lanes::dot(self.row(), g).map(|own| 0.5 * own);
        lanes::solve(self.factor.as_chunks().0, g);
        lanes::subtract_multiple(g, along, self.row());
        vector::map(g.as_flattened_mut(), |entry| -entry);
    }
}
