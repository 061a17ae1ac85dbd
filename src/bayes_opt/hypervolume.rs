//! The region that a front does not dominate, as boxes. Higher is better in every objective.
//!
//! With independent objectives, the expected volume that a result gains is Σ Π (EI(l) − EI(u)) over the boxes [l, u],
//! where EI(t) = E[max(y − t, 0)]. With one objective there is one box, and that is expected improvement.

use super::acquisition::log_expected_improvement;
use crate::numeric::vector::quantiles;

pub(super) const MOST_OBJECTIVES: usize = 4;

/// A box that can gain this many nats less than another is left out.
const NEGLIGIBLE: f64 = 50.0;

/// Whether `a` is nowhere below `b`.
fn covers(a: &[f64], b: &[f64]) -> bool {
    a.iter().zip(b).all(|(a, b)| a >= b)
}

/// The indices of the gains that no others dominate. Of those that tie, the first stands for all.
pub(super) fn non_dominated(gains: &[Vec<f64>]) -> Vec<usize> {
    let mut front = Vec::<usize>::new();
    for (index, own) in gains.iter().enumerate() {
        if !front.iter().any(|&other| covers(&gains[other], own)) {
            front.retain(|&other| !covers(own, &gains[other]));
            front.push(index);
        }
    }
    front
}

/// A reference point that lies beyond the worst of a `front` by half its range, or half the interquartile range of `all` the
/// gains. With less, the front would creep towards its ends.
pub(super) fn default_reference(front: &[Vec<f64>], all: &[Vec<f64>]) -> Vec<f64> {
    let column = |of: &[Vec<f64>], m: usize| Vec::from_iter(of.iter().map(|gains| gains[m]));
    let beyond = |m: usize| {
        let ([worst, best], [lower, upper]) =
            (quantiles(&column(front, m), [0.0, 1.0]), quantiles(&column(all, m), [0.25, 0.75]));
        worst - 0.5 * (best - worst).max(upper - lower)
    };
    (0..front[0].len()).map(beyond).collect()
}

/// For each objective, the indices of the levels at which it begins and ends.
type Cell = [[usize; 2]; MOST_OBJECTIVES];

pub(super) struct Undominated {
    /// For each objective: the reference, the front's values in ascending order, and ∞.
    levels: Vec<Vec<f64>>,
    cells: Vec<Cell>,
    /// The volume above the reference that the front does dominate.
    pub hypervolume: f64,
}

impl Undominated {
    pub fn new(front: &[Vec<f64>], reference: &[f64]) -> Self {
        let is_inside = |gains: &&Vec<f64>| gains.iter().zip(reference).all(|(own, r)| own > r);
        let mut front = Vec::from_iter(front.iter().filter(is_inside));
        // In this order, what lies above a point in the first objective is never cut again.
        front.sort_by(|a, b| b[0].total_cmp(&a[0]));
        let levels = Vec::from_iter(reference.iter().enumerate().map(|(m, &reference)| {
            let own = front.iter().map(|gains| gains[m]).chain([reference, f64::INFINITY]);
            let mut own = Vec::from_iter(own);
            own.sort_by(f64::total_cmp);
            own.dedup();
            own
        }));
        let whole = std::array::from_fn(|m| [0, levels.get(m).map_or(1, |own| own.len() - 1)]);
        let (mut cells, mut hypervolume): (Vec<Cell>, _) = (vec![whole], 0.0);
        for gains in front {
            let corner =
                levels.iter().zip(gains).map(|(own, gain)| own.partition_point(|l| l < gain));
            let corner = Vec::from_iter(corner);
            let is_cut =
                |cell: &mut Cell| corner.iter().zip(*cell).all(|(&at, [from, _])| from < at);
            for mut rest in Vec::from_iter(cells.extract_if(.., is_cut)) {
                for (m, &at) in corner.iter().enumerate() {
                    if at < rest[m][1] {
                        let mut above = rest;
                        (above[m][0], rest[m][1]) = (at, at);
                        cells.push(above);
                    }
                }
                let sides = levels.iter().zip(rest).map(|(own, [from, to])| own[to] - own[from]);
                hypervolume += sides.product::<f64>();
            }
        }
        Self { levels, cells, hypervolume }
    }

    /// The logarithm of the expected gain, given each objective's mean and standard deviation. It also sets the
    /// derivatives by those.
    pub fn log_expected_gain(&self, moments: &[[f64; 2]], slopes: &mut [[f64; 2]]) -> f64 {
        let logs =
            Vec::from_iter(self.levels.iter().zip(moments).map(|(own, &[mean, std_dev])| {
                let finite = own[..own.len() - 1].iter();
                let finite = finite.map(|level| log_expected_improvement(mean - level, std_dev));
                Vec::from_iter(finite.chain([[f64::NEG_INFINITY, 0.0, 0.0]]))
            }));
        let bound =
            |cell: &Cell| logs.iter().zip(cell).map(|(own, ends)| own[ends[0]][0]).sum::<f64>();
        let most = self.cells.iter().map(bound).fold(f64::NEG_INFINITY, f64::max);
        let mut total = 0.0;
        slopes.fill([0.0; 2]);
        for cell in self.cells.iter().filter(|cell| bound(cell) >= most - NEGLIGIBLE) {
            let (mut share, mut rates) = ((bound(cell) - most).exp(), [[0.0; 2]; MOST_OBJECTIVES]);
            for ((own, &[from, to]), rates) in logs.iter().zip(cell).zip(&mut rates) {
                // 1 − EI(u)/EI(l).
                let kept = -(own[to][0] - own[from][0]).exp_m1();
                share *= kept.max(0.0);
                *rates = [1, 2].map(|by| own[to][by] + (own[from][by] - own[to][by]) / kept);
            }
            if share > 0.0 {
                total += share;
                let pairs = slopes.as_flattened_mut().iter_mut().zip(rates.as_flattened());
                pairs.for_each(|(slope, rate)| *slope += share * rate);
            }
        }
        slopes.as_flattened_mut().iter_mut().for_each(|slope| *slope /= total);
        most + total.ln()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use approx::assert_relative_eq;
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
    use rand_distr::StandardNormal;

    /// By inclusion and exclusion, above the origin.
    fn volume(points: &[Vec<f64>]) -> f64 {
        let term = |subset: u32| {
            let chosen = || (0..points.len()).filter(move |i| subset >> i & 1 == 1);
            let side = |m: usize| chosen().map(|i| points[i][m].max(0.0)).fold(f64::MAX, f64::min);
            (0..points[0].len()).map(side).product::<f64>() * -(-1f64).powi(chosen().count() as i32)
        };
        (1..1 << points.len()).map(term).sum()
    }

    #[test]
    fn volumes_and_expected_gains_match_brute_force() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        for m in 1..=MOST_OBJECTIVES {
            // Coarse values, so that some tie and some lie outside.
            let mut point =
                || Vec::from_iter((0..m).map(|_| f64::from(rng.random_range(0..7)) / 6.0));
            let front = Vec::from_iter((0..5).map(|_| point()));
            let (region, held) = (Undominated::new(&front, &vec![0.0; m]), volume(&front));
            assert_relative_eq!(region.hypervolume, held, epsilon = 1e-14);

            let moments = Vec::from_iter((0..m).map(|m| [0.9 - 0.1 * m as f64, 0.3]));
            let gains = (0..20_000).map(|_| {
                let draw = |[mean, sd]: &[f64; 2]| mean + sd * rng.sample::<f64, _>(StandardNormal);
                volume(&[&front[..], &[moments.iter().map(draw).collect()]].concat()) - held
            });
            let (expected, mut slopes) = (gains.sum::<f64>() / 2e4, vec![[0.0; 2]; m]);
            let found = region.log_expected_gain(&moments, &mut slopes).exp();
            assert_relative_eq!(found, expected, max_relative = 0.05);

            for moments in [moments, vec![[-3.0, 0.05]; m]] {
                region.log_expected_gain(&moments, &mut slopes);
                for (index, &slope) in slopes.as_flattened().iter().enumerate() {
                    let [above, below] = [1e-6, -1e-6].map(|step| {
                        let mut moved = moments.clone();
                        moved.as_flattened_mut()[index] += step;
                        region.log_expected_gain(&moved, &mut vec![[0.0; 2]; m])
                    });
                    assert_relative_eq!(
                        slope,
                        (above - below) / 2e-6,
                        max_relative = 1e-5,
                        epsilon = 1e-6
                    );
                }
            }
        }
    }
}
