//! How the state moves over a gap Δ: it is multiplied by Φ, and gains noise of covariance Q.
//!
//! Each term's process gives its own part of those. A cosine makes two copies of the states, which turn
//! into each other.

use super::states::*;
use crate::kernels::{MOST_STATES, MarkovTerm, PlanarProcess, Term, reduced_turns};
use crate::numeric::{Scratch, cos_pi, sin_pi, vector};
use crate::solver::Query;

use std::f64::consts::TAU;
use std::ops::{Index, Range};

/// A number for each state, such as its weight in what is read from them.
pub(super) type PerState = [f64; MOST_STATES];

pub(super) fn narrowed<const N: usize>(values: &PerState) -> Vector<N> {
    std::array::from_fn(|i| values[i])
}

/// The sizes to which a state is padded, so that loops over it have a constant length.
const WIDTHS: [usize; 6] = [2, 3, 6, 12, 24, MOST_STATES];

/// The filter forgets its rounding errors, so they are those of a dense matrix of about this order.
pub(super) const ROUNDING_ROWS: usize = 128;

/// One term with its values, and where its states start.
#[derive(Clone)]
pub(super) struct TermStates {
    pub term: MarkovTerm,
    pub first: usize,
    pub variance: f64,
    /// λ.
    pub rate: f64,
    period: Option<f64>,
    /// The process's number of states, its F, and where noise enters it.
    pub order: usize,
    pub generator: Vec<(usize, usize, f64)>,
    pub diffusion: Vec<(usize, f64)>,
}

#[derive(Clone)]
pub(super) struct Dynamics {
    pub(super) blocks: Vec<TermStates>,
    pub(super) slots: usize,
    /// The column of the points that is time.
    pub(super) column: usize,
    /// The number of states, with padding.
    pub(super) width: usize,
    /// For each state, all those of its block, and the block's variance.
    pub(super) spans: Vec<Range<usize>>,
    pub(super) variances: PerState,
}

/// Φ for each of some gaps and, if it was asked for, Q for blocks of unit variance.
pub(super) struct Transitions {
    transitions: Scratch,
    disturbances: Scratch,
    /// Where each gap's matrices are, if they are large. Like gaps then share theirs.
    places: Vec<usize>,
}

impl Transitions {
    pub fn get<const N: usize>(&self) -> (ByGap<'_, N>, ByGap<'_, N>) {
        let by_gap = |flat| ByGap { squares: squares(flat), places: &self.places };
        (by_gap(&self.transitions), by_gap(&self.disturbances))
    }

    /// The entries of each gap's Φ and Q.
    pub fn flat(&self, width: usize) -> impl Iterator<Item = (&[f64], &[f64])> {
        let area = width * width;
        let count = self.places.len().max(self.transitions.len() / area);
        (0..count).map(move |gap| {
            let first = area * self.places.get(gap).unwrap_or(&gap);
            (&self.transitions[first..][..area], &self.disturbances[first..][..area])
        })
    }
}

/// A matrix for each gap.
#[derive(Clone, Copy)]
pub(super) struct ByGap<'a, const N: usize> {
    squares: &'a [Square<N>],
    places: &'a [usize],
}

impl<const N: usize> Index<usize> for ByGap<'_, N> {
    type Output = Square<N>;

    #[inline(always)]
    fn index(&self, gap: usize) -> &Square<N> {
        &self.squares[if N > LARGEST_BLOCK { self.places[gap] } else { gap }]
    }
}

impl Dynamics {
    pub fn of(kernel: Term<'_>, columns: usize) -> Option<Self> {
        let terms = kernel.markov_terms(0, (columns == 1).then_some(0))?;
        let column = terms.iter().find_map(|term| term.column).or((columns == 1).then_some(0))?;
        if terms.iter().any(|term| {
            term.column.is_some_and(|own| own != column) || term.states() > LARGEST_BLOCK
        }) {
            return None;
        }
        let (mut blocks, mut spans, mut variances) = (Vec::new(), Vec::new(), [0.0; MOST_STATES]);
        for term in terms {
            let first = spans.len();
            let variance = term.variance.value;
            let span = first..first + term.states();
            variances[span.clone()].fill(variance);
            spans.resize(span.end, span);
            let rate =
                term.length.as_ref().map_or(0.0, |own| term.process.rate(own.value).min(f64::MAX));
            let period = term.period.as_ref().map(|own| own.value);
            let (generator, diffusion) = (term.process.generator(), term.process.diffusion());
            blocks.push(TermStates {
                order: term.process.states(),
                term,
                first,
                variance,
                rate,
                period,
                generator,
                diffusion,
            });
        }
        let width = WIDTHS.into_iter().find(|&width| width >= spans.len())?;
        spans.resize(width, 0..0);
        Some(Self { blocks, slots: kernel.theta.len(), column, width, spans, variances })
    }

    /// The largest k(x, x) at some sorted `times`.
    pub fn variance(&self, times: &[f64]) -> f64 {
        let at = |&time: &f64| self.blocks.iter().map(|block| block.variance_at(time)).sum();
        times.first().into_iter().chain(times.last()).map(at).fold(0.0, f64::max)
    }

    /// A variance that cannot be told from zero there.
    pub fn rounding(&self, times: &[f64]) -> f64 {
        ROUNDING_ROWS as f64 * f64::EPSILON * self.variance(times)
    }

    /// About how long one row of the likelihood takes, as operations of a matrix product.
    pub fn flops_per_row(&self) -> f64 {
        1e3 + 250.0 * (self.width * self.width) as f64
    }

    pub fn row_size(&self) -> f64 {
        (10 + 2 * self.width) as f64
    }

    /// On fewer rows a dense matrix is quicker.
    pub fn least_rows(&self) -> usize {
        128 + self.width * self.width.max(32) / 2
    }

    /// Whether some `draws` at `m` points, given `n` rows, are quicker by walks than by a dense factor.
    pub fn walks_quicker(&self, n: usize, m: usize, draws: usize) -> bool {
        let ([n, m, draws], row) = ([n, m, draws].map(|count| count as f64), self.flops_per_row());
        m > 4096.0
            || 4.0 * draws * (n + m) * row < m * m * (m / 3.0 + 2.0 * draws + 0.1 * row) + n * row
    }

    /// h, which reads the sum of the terms in these `slots` from the state, or its derivative `by` a column.
    pub(super) fn reader(&self, slots: Range<usize>, by: Option<usize>) -> PerState {
        let mut reader = [0.0; MOST_STATES];
        for block in self.blocks.iter().filter(|block| slots.contains(&block.term.slot)) {
            match (by, block.term.planar) {
                (None, _) => reader[block.first] = 1.0,
                _ if by != block.term.column => {}
                (_, Some(process)) => {
                    reader[block.first + 1] = process.slope(block.term.planar_values())
                }
                _ => block.add_slope(&mut reader, block.rate, block.frequency()),
            }
        }
        reader
    }

    pub(super) fn reader_for(&self, query: Query<'_>) -> PerState {
        self.reader(query.first_slot..query.first_slot + query.kernel.theta.len(), query.by)
    }

    /// h for the observations.
    pub(super) fn observer<const N: usize>(&self) -> Vector<N> {
        narrowed(&self.reader(0..usize::MAX, None))
    }

    /// P∞·h for blocks of unit variance, so that a block's k(Δ) is v·hᵀΦ times this. It is 0 for planar blocks.
    pub(super) fn loadings(&self) -> PerState {
        let mut loadings = [0.0; MOST_STATES];
        for TermStates { term, first, .. } in
            self.blocks.iter().filter(|own| own.term.planar.is_none())
        {
            (0..term.process.states()).for_each(|i| loadings[first + i] = term.process.loading(i));
        }
        loadings
    }

    /// The gaps end at the times `ends`, of which the last may be missing.
    pub(super) fn steps(&self, gaps: &[f64], ends: &[f64], with_disturbances: bool) -> Transitions {
        if self.width <= LARGEST_BLOCK {
            return self.each_step(gaps, ends, with_disturbances);
        }
        // Regular times have one gap, and it takes longer to write out its matrices for each row than to use them.
        let mut distinct = Vec::<usize>::new();
        let are_alike = |a: usize, b: usize| {
            gaps[a] == gaps[b]
                && b < ends.len()
                && self.blocks.iter().all(|block| block.steps_alike(gaps[a], [ends[a], ends[b]]))
        };
        let places = Vec::from_iter((0..gaps.len()).map(|gap| {
            distinct.iter().rposition(|&earlier| are_alike(earlier, gap)).unwrap_or_else(|| {
                distinct.push(gap);
                distinct.len() - 1
            })
        }));
        let [gaps, ends] = [gaps, ends]
            .map(|all| Vec::from_iter(distinct.iter().filter_map(|&own| all.get(own).copied())));
        Transitions { places, ..self.each_step(&gaps, &ends, with_disturbances) }
    }

    fn each_step(&self, gaps: &[f64], ends: &[f64], with_disturbances: bool) -> Transitions {
        let len = gaps.len() * self.width * self.width;
        let transitions = Scratch::filled(len, 0.0);
        let disturbances = Scratch::filled(len * usize::from(with_disturbances), 0.0);
        let mut steps = Transitions { transitions, disturbances, places: Vec::new() };
        for block in &self.blocks {
            if let Some(process) = block.term.planar {
                block.set_planar_steps(process, gaps, ends, self.width, &mut steps);
                continue;
            }
            let (place, matrices) = (
                [block.first * (self.width + 1), self.width],
                [&mut *steps.transitions, &mut *steps.disturbances],
            );
            block.term.process.steps(block.rate, gaps, place, matrices);
            block
                .period
                .into_iter()
                .for_each(|period| block.turn(gaps, period, self.width, &mut steps));
        }
        steps
    }
}

impl TermStates {
    fn variance_at(&self, time: f64) -> f64 {
        let values = self.term.planar_values();
        let prior = self.term.planar.map(|process| process.step(values, time, f64::INFINITY));
        self.variance * prior.map_or(1.0, |prior| prior.disturbance[0][0].value)
    }

    /// Whether it moves in the same way over a `gap` at each of two `ends`.
    fn steps_alike(&self, gap: f64, ends: [f64; 2]) -> bool {
        self.term.planar.filter(|process| !process.is_stationary()).is_none_or(|process| {
            let [a, b] = ends.map(|end| {
                let step = process.step(self.term.planar_values(), end, gap);
                [step.transition, step.disturbance]
                    .map(|matrix| matrix.map(|row| row.map(|entry| entry.value)))
            });
            a == b
        })
    }

    fn set_planar_steps(
        &self,
        process: &dyn PlanarProcess,
        gaps: &[f64],
        ends: &[f64],
        width: usize,
        steps: &mut Transitions,
    ) {
        let (values, states, mut last) = (self.term.planar_values(), process.states(), None);
        let is_stationary = process.is_stationary();
        for (index, (&gap, &end)) in gaps.iter().zip(ends).enumerate() {
            last.take_if(|&mut (before, _)| before != gap || !is_stationary);
            let (_, step) = last.get_or_insert_with(|| (gap, process.step(values, end, gap)));
            let corner = index * width * width + self.first * (width + 1);
            for (i, j) in (0..states).flat_map(|i| (0..states).map(move |j| (i, j))) {
                steps.transitions[corner + i * width + j] = step.transition[i][j].value;
                if let Some(q) = steps.disturbances.get_mut(corner + i * width + j) {
                    *q = step.disturbance[i][j].value;
                }
            }
        }
    }

    /// ω, in radians.
    pub fn frequency(&self) -> f64 {
        self.period.map_or(0.0, |period| TAU / period)
    }

    /// Adds hᵀF, where F is the generator of Φ for this `rate` and `frequency`.
    pub fn add_slope(&self, reader: &mut PerState, rate: f64, frequency: f64) {
        for &(_, column, entry) in self.generator.iter().filter(|(row, ..)| *row == 0) {
            reader[self.first + column] += rate * entry;
        }
        if self.period.is_some() {
            reader[self.first + self.order] -= frequency;
        }
    }

    /// Makes the second copy of the states.
    fn turn(&self, gaps: &[f64], period: f64, width: usize, steps: &mut Transitions) {
        let mut cosines = Scratch::copy_of(gaps);
        vector::map(
            &mut cosines,
            #[inline(always)]
            move |gap| if gap < f64::INFINITY { 2.0 * reduced_turns(gap, period) } else { 0.0 },
        );
        let mut sines = Scratch::copy_of(&cosines);
        vector::map(&mut cosines, cos_pi);
        vector::map(&mut sines, sin_pi);

        let (order, area) = (self.order, width * width);
        let (right, below) = (order, order * width);
        for entry in
            (0..order * order).map(|k| self.first * (width + 1) + k / order * width + k % order)
        {
            for (phi, (cos, sin)) in
                steps.transitions.chunks_exact_mut(area).zip(cosines.iter().zip(&*sines))
            {
                let (along, across) = (cos * phi[entry], sin * phi[entry]);
                (phi[entry], phi[entry + right]) = (along, -across);
                (phi[entry + below], phi[entry + below + right]) = (across, along);
            }
            steps
                .disturbances
                .chunks_exact_mut(area)
                .for_each(|q| q[entry + below + right] = q[entry]);
        }
    }
}

impl Dynamics {
    /// P⁻ = ΦPΦᵀ + Q.
    #[inline(always)]
    pub(super) fn predicted<const N: usize>(
        &self,
        phi: &Square<N>,
        q: &Square<N>,
        p: &Square<N>,
    ) -> Square<N> {
        let mut predicted = sandwich(phi, &self.spans, p);
        (0..N).for_each(|i| predicted[i] = plus(predicted[i], self.variances[i], &q[i]));
        predicted
    }

    /// P⁻·x, without forming P⁻.
    #[inline(always)]
    pub(super) fn predicted_times<const N: usize>(
        &self,
        phi: &Square<N>,
        q: &Square<N>,
        p: &Square<N>,
        x: &Vector<N>,
    ) -> Vector<N> {
        let mut sum = forward(phi, &transpose_times(p, &backward(phi, x)));
        let fresh = transpose_times(q, x);
        (0..N).for_each(|i| sum[i] += self.variances[i] * fresh[i]);
        sum
    }
}
