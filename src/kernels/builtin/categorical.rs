//! The kernel on unordered categories.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, FeatureFactor, FeatureSampler, HyperDual, InputDerivatives, KernelSpec, KeyType,
    Moving, Settings, Spectrum, hyper_dual, one_column, provides,
};
use crate::kernels::{Contraction, Leaf};
use crate::numeric::{Points, Scratch, exp, vector};
use crate::params::{Domain, Kind, NamedParam, Param, Prior, Role};

const MOST_CATEGORIES: usize = 1 << 16;
const MOST_RANK: usize = 8;
/// More categories than this have no positions by default, which would make a fit slow.
const MOST_PLACED: usize = 64;
/// Positions are many for the rows that place them. Under a wider prior they fit chance, and predict worse than none.
const SPREAD: f64 = 0.15;

/// Unordered categories, written 0, 1, 2, … in one column: v·exp(−r²/2).
///
/// For categories a ≠ b, r² = d² + ‖zₐ − zᵦ‖². The `distance` d says how much they all differ. Each also has a
/// `position` z, by which `fit` learns which are alike, as in the latent-variable GP of Zhang et al. Positions have a
/// normal prior with a standard deviation of 0.15, so they part only on clear evidence.
///
/// Multiply it by a kernel on the other columns. A value that is no category is an error.
///
/// ```
/// use covary::prelude::*;
///
/// // Catalysts 0 and 2 behave alike.
/// let x: Vec<[f64; 2]> = (0..45).map(|i| [f64::from(i) / 8.0, f64::from(i % 3)]).collect();
/// let y: Vec<f64> = x.iter().map(|[t, c]| if *c == 1.0 { (2.0 * t).cos() } else { t.sin() }).collect();
/// let kernel = Matern::new(1.0).on([0]) * Categorical::new(3).on([1]);
/// let posterior = Gp::new(kernel).fit(&x, &y)?;
///
/// let k = posterior.gp().kernel().matrix(&[[1.0, 0.0]], &[[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]])?;
/// assert!(k[2] > 0.99 * k[0] && k[1] < 0.9 * k[0]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Categorical {
    categories: usize,
    rank: usize,
    variance: Param,
    distance: Param,
    /// A category after another.
    positions: Vec<Param>,
}

impl Categorical {
    /// A kernel on 1 to 65,536 `categories`. Positions have two coordinates, or fewer if there are under four
    /// categories, and none if there are over 64.
    pub fn new(categories: usize) -> Self {
        let [variance, distance] = [1.0; 2].map(Param::default_of);
        let rank = if categories > MOST_PLACED { 0 } else { categories.saturating_sub(2).min(2) };
        Self { categories, rank, variance, distance, positions: Vec::new() }.with_rank(rank)
    }

    /// Sets the number of coordinates in a position, up to 8. With 0, all pairs of categories are equally alike.
    #[must_use]
    pub fn with_rank(self, rank: usize) -> Self {
        let count = self.categories.min(MOST_CATEGORIES) * rank.min(MOST_RANK);
        // Positions that coincide would be a saddle point, so they start a little apart.
        let start = |slot: usize| 0.3 * SPREAD * ((slot * slot + 1) as f64).sin();
        let position = |slot| Param::new(start(slot)).with_prior(Prior::normal(0.0, SPREAD));
        Self { rank, positions: (0..count).map(position).collect(), ..self }
    }

    /// Sets the distance d, which is 1 by default.
    #[must_use]
    pub fn with_distance(self, distance: impl Into<Param>) -> Self {
        Self { distance: distance.into(), ..self }
    }

    /// Sets the variance v, which is 1 by default.
    #[must_use]
    pub fn with_variance(self, variance: impl Into<Param>) -> Self {
        Self { variance: variance.into(), ..self }
    }

    /// Each point's category. Solvers probe between them, and get the nearest.
    fn codes(&self, x: Points<'_>) -> Scratch {
        let (mut codes, last) = (Scratch::copy_of(x.column(0)), (self.categories - 1) as f64);
        codes.iter_mut().for_each(|code| *code = code.round().clamp(0.0, last));
        codes
    }

    /// One coordinate of the positions of some categories.
    fn coordinates(&self, theta: &[f64], codes: &[f64], axis: usize) -> Scratch {
        let mut own = Scratch::copy_of(codes);
        own.iter_mut().for_each(|code| *code = theta[2 + *code as usize * self.rank + axis]);
        own
    }

    fn correlations(&self, theta: &[f64], [a, b]: [&[f64]; 2], block: &mut [f64]) {
        let apart = theta[1] * theta[1];
        vector::outer_map(block, a, b, move |_, a, b| if a == b { 0.0 } else { apart });
        for axis in 0..self.rank {
            let [a, b] = [a, b].map(|codes| self.coordinates(theta, codes, axis));
            vector::outer_map(block, &a, &b, |r2, a, b| r2 + (a - b) * (a - b));
        }
        vector::map(
            block,
            #[inline(always)]
            |r2| exp(-0.5 * r2),
        );
    }
}

impl Leaf for Categorical {
    provides!(input_derivatives: InputDerivatives, spectrum: Spectrum);

    fn label(&self) -> String {
        "categorical".into()
    }

    fn accepts(&self, columns: usize) -> Result<(), String> {
        if !(1..=MOST_CATEGORIES).contains(&self.categories) || self.rank > MOST_RANK {
            return Err(format!(
                "it must have 1 to {MOST_CATEGORIES} categories, and a rank of {MOST_RANK} at most"
            ));
        }
        one_column(columns)
    }

    fn categories(&self) -> Option<usize> {
        Some(self.categories)
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        self.correlations(theta, [&self.codes(a), &self.codes(b)], block);
        vector::map(block, |correlation| theta[0] * correlation);
    }

    fn diagonal(&self, theta: &[f64], _: Points<'_>, diagonal: &mut [f64]) {
        diagonal.fill(theta[0]);
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let [a, b] = [a, b].map(|x| self.codes(x));
        let [mut k, mut block, mut pull] = [(); 3].map(|()| Scratch::new(sink.len()));
        self.correlations(theta, [&a, &b], &mut k);
        vector::outer_scale(&mut block, &k, &a, &b, |a, b| {
            f64::from(a != b) * -theta[0] * theta[1]
        });
        sink.add(1, &mut block);

        let mut present = [&a[..], &b[..]].concat();
        present.sort_by(f64::total_cmp);
        present.dedup();
        for axis in 0..self.rank {
            // ∂k/∂zₐ = k·(zᵦ − zₐ) = −∂k/∂zᵦ.
            let [z_a, z_b] = [&a, &b].map(|codes| self.coordinates(theta, codes, axis));
            vector::outer_scale(&mut pull, &k, &z_a, &z_b, |a, b| theta[0] * (b - a));
            for &code in &present {
                vector::outer_scale(&mut block, &pull, &a, &b, move |a, b| {
                    f64::from(a == code) - f64::from(b == code)
                });
                sink.add(2 + code as usize * self.rank + axis, &mut block);
            }
        }
        sink.add(0, &mut k);
    }
}

/// No step leaves a category.
impl InputDerivatives for Categorical {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let mut values = Scratch::new(block.len());
        self.fill(theta, a.at, b.at, &mut values);
        block.iter_mut().zip(&*values).for_each(|(entry, &k)| *entry = hyper_dual::constant(k));
    }

    fn pull_back(&self, _: &[f64], _: [Points<'_>; 2], _: &[f64], _: &mut [f64]) {}
}

impl Spectrum for Categorical {
    fn features(
        &self,
        theta: &[f64],
        source: &mut FeatureSampler<'_>,
    ) -> Result<Vec<FeatureFactor>, String> {
        if self.categories > 1024 {
            return Err("it has no random features for over 1024 categories".into());
        }
        Ok(vec![source.table(theta[0], theta[1], &theta[2..], self.categories)])
    }
}

impl BuiltIn for Categorical {
    const KEYS: &[(&str, KeyType)] = &[
        ("categories", KeyType::Count),
        ("rank", KeyType::Count),
        ("variance", KeyType::Param),
        ("distance", KeyType::Param),
        ("position", KeyType::Params),
    ];

    fn declare(&self) -> Vec<NamedParam> {
        let positions = self.positions.iter().enumerate().map(|(slot, position)| {
            let name = format!("position[{}][{}]", slot / self.rank, slot % self.rank);
            NamedParam::new(
                name,
                position,
                Kind::new(0.0, 0.0, Domain::Real).with_role(Role::Mixing),
            )
        });
        [
            NamedParam::new("variance", &self.variance, Kind::variance()),
            NamedParam::new("distance", &self.distance, Kind::number()),
        ]
        .into_iter()
        .chain(positions)
        .collect()
    }

    fn settings(&self) -> Settings {
        vec![("categories", self.categories as f64), ("rank", self.rank as f64)]
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        let categories = spec.count("categories").ok_or("it needs the number of `categories`")?;
        let mut kernel = Self::new(categories as usize);
        kernel = spec.count("rank").into_iter().fold(kernel, |own, r| own.with_rank(r as usize));
        match spec.list("position") {
            given if given.is_empty() => {}
            given if given.len() == kernel.positions.len() => kernel.positions = given,
            _ => return Err("`position` must have `rank` numbers for each category".into()),
        }
        Ok(kernel.with_variance(spec.param("variance")).with_distance(spec.param("distance")))
    }
}
