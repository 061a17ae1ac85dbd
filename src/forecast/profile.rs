//! The amplitudes of the harmonics that a season has no states for.
//!
//! They are found together, by sparse Bayesian regression. One at a time they would be missed where they resemble each other,
//! as in opening hours, or where a covariate follows the season.

use nalgebra::{DMatrix, DVector};

/// A prior's precision at first, in units of that which the rows give a wave alone.
const VAGUE: f64 = 1e-3;
const ITERATIONS: usize = 5;
/// The standard errors, and the nats beyond those, by which the further waves must beat chance.
const MARGIN: (f64, f64) = (4.0, 10.0);
/// A wave whose two amplitudes take fewer degrees of freedom is left out.
const LEAST_FREEDOM: f64 = 0.3;

/// The posterior means of some coefficients, and the degree of freedom that each takes.
struct Ridge {
    means: DVector<f64>,
    freedoms: DVector<f64>,
    /// The sum of squares that they explain.
    explained: f64,
}

impl Ridge {
    /// For as many of the first columns of X as there are `precisions`, given XᵀX and Xᵀy.
    fn new(
        gram: &DMatrix<f64>,
        products: &DVector<f64>,
        precisions: &DVector<f64>,
    ) -> Option<Self> {
        let count = precisions.len();
        let (gram, products) = (gram.view((0, 0), (count, count)), products.rows(0, count));
        let covariance = (gram + DMatrix::from_diagonal(precisions)).cholesky()?.inverse();
        let means = &covariance * products;
        Some(Self {
            freedoms: covariance
                .diagonal()
                .zip_map(precisions, |variance, own| 1.0 - own * variance),
            explained: means.dot(&products) + means.component_mul(&means).dot(precisions),
            means,
        })
    }
}

/// Given the whitened cosine and sine of each wave and the whitened `targets`, the amplitudes of those that come after the
/// first, which have `states`. There are none unless they are worth having.
pub(super) fn amplitudes(
    waves: Vec<[DVector<f64>; 2]>,
    states: usize,
    targets: &DVector<f64>,
) -> Vec<Option<[f64; 2]>> {
    let sizes =
        Vec::from_iter(waves.iter().map(|[a, b]| a.norm().hypot(b.norm()).max(f64::MIN_POSITIVE)));
    let x = DMatrix::from_fn(targets.len(), 2 * waves.len(), |i, j| {
        waves[j / 2][j % 2][i] / sizes[j / 2]
    });
    let (gram, products) = (x.transpose() * &x, x.tr_mul(targets));
    let ridge = |precisions: &DVector<f64>| Ridge::new(&gram, &products, precisions);
    let found = || {
        let (few, mut all) = (
            ridge(&DVector::repeat(2 * states, VAGUE))?,
            ridge(&DVector::repeat(x.ncols(), VAGUE))?,
        );
        let left = (targets.norm_squared() - all.explained).max(1e-6 * targets.norm_squared());
        let variance = left / (targets.len() as f64 - all.freedoms.sum()).max(1.0);
        // By chance the gain would be half a χ².
        let chance = 0.5 * (all.freedoms.sum() - few.freedoms.sum());
        let gain = 0.5 * (all.explained - few.explained) / variance;
        (gain > chance + MARGIN.0 * chance.sqrt() + MARGIN.1).then_some(())?;

        // MacKay's update, with one precision for each wave.
        for _ in 0..ITERATIONS {
            let precision = |j: usize, _| {
                let (means, freedom) =
                    (all.means.rows(j & !1, 2), all.freedoms.rows(j & !1, 2).sum());
                (freedom * variance / means.norm_squared().max(f64::MIN_POSITIVE)).clamp(1e-8, 1e8)
            };
            all = ridge(&DVector::from_fn(x.ncols(), precision))?;
        }
        let of_wave = |k: usize| {
            (all.freedoms.rows(2 * k, 2).sum() > LEAST_FREEDOM)
                .then(|| [0, 1].map(|j| all.means[2 * k + j] / sizes[k]))
        };
        Some((states..waves.len()).map(of_wave).collect())
    };
    found().unwrap_or_default()
}
