//! The Matérn profile for any ν, as a mixture of RBF profiles.
//!
//! f(r²) is the mean of exp(−r²/2u) over u ~ Gamma(ν, rate ν). With u = eʷ the density is
//! proportional to exp(ν·(w − eʷ + 1)), and the trapezoid rule in w converges exponentially. Unlike
//! s^ν·K_ν(s) this cannot overflow for any ν or r, it vectorises, and since its weights are
//! positive it is positive semi-definite as computed.

use crate::numeric::{LEAST_EXPONENT, Scratch, exp, special, vector};
use std::fmt;

#[derive(Clone)]
pub(super) struct RbfMixture {
    pub nu: f64,
    /// Each term's weight and its 1/2u, from the widest RBF to the narrowest.
    terms: Vec<(f64, f64)>,
}

impl RbfMixture {
    pub fn new(nu: f64) -> Self {
        // The profile differs from the RBF's by O(1/ν), which beyond this is below rounding.
        let shape = nu.min(1e18);
        // The rule's error is about |Γ(ν + 2πi/step)|/Γ(ν), which this keeps below 1e-17.
        let step = (36.0 + 3.0 * shape).sqrt().recip();
        let node = |i: i32| {
            let w = f64::from(i) * step;
            (w, shape * (w - w.exp_m1()))
        };
        // Wide terms are kept until they underflow, as they are all there is to the far tail.
        let wide = (1..).map(node).take_while(|&(_, log)| log > LEAST_EXPONENT).count() as i32;
        let nodes: Vec<_> = (0..)
            .map(|i| node(wide - i))
            .take_while(|&(w, log)| w > 0.0 || (w > -600.0 && log > -40.0))
            .collect();
        // The narrower terms count only at r = 0, and their weights fall geometrically.
        let rest = nodes.last().map_or(0.0, |&(_, log)| log.exp() / (shape * step).exp_m1());
        let total = rest + nodes.iter().map(|(_, log)| log.exp()).sum::<f64>();
        let terms = nodes.iter().map(|&(w, log)| (log.exp() / total, 0.5 * (-w).exp())).collect();
        Self { nu, terms }
    }

    /// Turns each r² into `variance`·f(r²).
    pub fn profile(&self, variance: f64, block: &mut [f64]) {
        let sums = self.sum(block, |weight, _| weight);
        vector::zip_map(block, &sums, move |r2, f| if r2 > 0.0 { variance * f } else { variance });
    }

    /// Turns each r² into −2·f′(r²), or 0 where that is infinite.
    pub fn slope(&self, block: &mut [f64]) {
        let sums = self.sum(block, |weight, rate| 2.0 * weight * rate);
        let at_zero = if self.nu > 1.0 { self.nu / (self.nu - 1.0) } else { 0.0 };
        vector::zip_map(block, &sums, move |r2, slope| if r2 > 0.0 { slope } else { at_zero });
    }

    /// Turns each r² into 4·f″(r²), or 0 where r = 0.
    pub fn second_derivative(&self, block: &mut [f64]) {
        let sums = self.sum(block, |weight, rate| 4.0 * weight * rate * rate);
        vector::zip_map(
            block,
            &sums,
            |r2, second_derivative| if r2 > 0.0 { second_derivative } else { 0.0 },
        );
    }

    /// Turns each r² into ∂(ln f)/∂ν. A weight's logarithm moves by ln u − u + 1, less the mean of that, which is ψ(ν) − ln ν.
    pub fn log_slope_by_nu(&self, block: &mut [f64]) {
        let profile = self.sum(block, |weight, _| weight);
        let mut moved =
            self.sum(block, |weight, rate| weight * (1.0 - 0.5 / rate - (2.0 * rate).ln()));
        let mean = special::polygamma(self.nu)[0] - self.nu.ln();
        vector::zip_map(
            &mut moved,
            &profile,
            |moved, f| if f > 0.0 { moved / f - mean } else { 0.0 },
        );
        vector::zip_map(block, &moved, |r2, slope| if r2 > 0.0 { slope } else { 0.0 });
    }

    /// Σ coefficient·exp(−rate·r²), less the terms that are zero for every r > 0 in the block.
    fn sum(&self, r2: &[f64], coefficient: fn(f64, f64) -> f64) -> Scratch {
        let nearest = r2.iter().copied().filter(|&r2| r2 > 0.0).fold(f64::INFINITY, f64::min);
        let mut sums = Scratch::filled(r2.len(), 0.0);
        for &(weight, rate) in
            self.terms.iter().take_while(|(_, rate)| -rate * nearest >= LEAST_EXPONENT)
        {
            let coefficient = coefficient(weight, rate);
            vector::zip_map(
                &mut sums,
                r2,
                #[inline(always)]
                move |sum, r2| sum + coefficient * exp(-rate * r2),
            );
        }
        sums
    }
}

impl fmt::Debug for RbfMixture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RbfMixture").field("nu", &self.nu).finish_non_exhaustive()
    }
}
