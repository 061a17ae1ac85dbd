//! Rows at one site are, exactly, their weighted mean and some contrasts, which are independent of it and of the function.
//!
//! Each later row's contrast is its distance from the mean so far, as in Welford's update.

use super::graph::Graph;

pub(super) struct Pooling {
    /// The noise variance of each site's mean.
    pub noise: Vec<f64>,
    /// For each repeat, the shares of the mean so far and of the row in the new mean, and the contrast's scale.
    steps: Vec<[f64; 3]>,
}

impl Pooling {
    /// Fails with a row whose contrast has no more variance than the `least` for that row.
    pub fn new(
        graph: &Graph,
        of_rows: &[f64],
        least: impl Fn(usize) -> f64,
    ) -> Result<Self, usize> {
        let mut noise = Vec::from_iter(graph.rows.iter().map(|&row| of_rows[row]));
        let step = |&(row, site): &(usize, usize)| {
            let total =
                Some(noise[site] + of_rows[row]).filter(|&total| total > least(row)).ok_or(row)?;
            let [kept, share] = [of_rows[row], noise[site]].map(|own| own / total);
            noise[site] *= kept;
            Ok([kept, share, total.sqrt().recip()])
        };
        let steps = graph.repeats.iter().map(step).collect::<Result<_, usize>>()?;
        Ok(Self { noise, steps })
    }

    pub fn log_determinant(&self) -> f64 {
        -2.0 * self.steps.iter().map(|[.., scale]| scale.ln()).sum::<f64>()
    }

    /// The sites' means, and then the contrasts in standard deviations.
    pub fn pool(&self, graph: &Graph, of_rows: &[f64]) -> Vec<f64> {
        let mut pooled = Vec::with_capacity(of_rows.len());
        pooled.extend(graph.rows.iter().map(|&row| of_rows[row]));
        for (&(row, site), [kept, share, scale]) in graph.repeats.iter().zip(&self.steps) {
            pooled.push(scale * (of_rows[row] - pooled[site]));
            pooled[site] = kept * pooled[site] + share * of_rows[row];
        }
        pooled
    }

    /// The transpose of that.
    pub fn unpool(
        &self,
        graph: &Graph,
        mut means: Vec<f64>,
        contrasts: &[f64],
        of_rows: &mut [f64],
    ) {
        for ((&(row, site), [kept, share, scale]), contrast) in
            graph.repeats.iter().zip(&self.steps).zip(contrasts).rev()
        {
            of_rows[row] = share * means[site] + scale * contrast;
            means[site] = kept * means[site] - scale * contrast;
        }
        graph.rows.iter().zip(means).for_each(|(&row, value)| of_rows[row] = value);
    }

    /// Each row's, from that of each site's mean.
    pub fn precisions(&self, graph: &Graph, of_sites: &[f64]) -> Vec<f64> {
        self.shares(graph)
            .into_iter()
            .map(|(site, share, own)| share * share * of_sites[site] + own)
            .collect()
    }

    /// For each row, its site, its share of that site's mean, and the precision that it has from the contrasts.
    pub fn shares(&self, graph: &Graph) -> Vec<(usize, f64, f64)> {
        let mut shares = vec![(0, 1.0, 0.0); graph.len() + graph.repeats.len()];
        graph.rows.iter().enumerate().for_each(|(site, &row)| shares[row].0 = site);
        for (&(row, site), [kept, share, scale]) in graph.repeats.iter().zip(&self.steps).rev() {
            let (_, weight, precision) = shares[graph.rows[site]];
            let part =
                |share: f64| (site, share * weight, scale * scale + share * share * precision);
            (shares[row], shares[graph.rows[site]]) = (part(*share), part(*kept));
        }
        shares
    }
}
