//! The kernel that turns others on and off.

use crate::Result;
use crate::kernels::leaf::{
    BuiltIn, HyperDual, InputDerivatives, KernelSpec, KeyType, Moving, hyper_dual, one_column,
    provides,
};
use crate::kernels::{Contraction, Leaf};
use crate::numeric::{Points, Scratch, exp, vector};
use crate::params::{Kind, NamedParam, Param};

/// g(x)·g(x′) on one column, where g passes from 0 to 1 or back as the logistic function of (x − location)/width.
///
/// A kernel that is multiplied by it acts on one side of the location alone. [`change_point`](crate::kernels::change_point)
/// and [`window`](crate::kernels::window) are made of these. On a table, choose its column with [`on`](crate::Kernel::on).
///
/// ```
/// use covary::prelude::*;
///
/// let after_launch = Gate::after(2020.0).with_width(0.1) * Matern::new(3.0);
/// let k = after_launch.matrix(&[2010.0, 2020.0, 2030.0], &[2010.0, 2020.0, 2030.0])?;
/// approx::assert_relative_eq!(k.diagonal().as_slice(), &[0.0, 0.25, 1.0][..]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gate {
    opens: Option<Param>,
    closes: Option<Param>,
    width: Param,
}

impl Gate {
    /// One that is 1 after the `location`.
    pub fn after(location: impl Into<Param>) -> Self {
        Self { opens: Some(location.into()), closes: None, width: Param::default_of(1.0) }
    }

    /// One that is 1 before the `location`.
    pub fn before(location: impl Into<Param>) -> Self {
        Self { opens: None, closes: Some(location.into()), width: Param::default_of(1.0) }
    }

    /// One that is 1 between two locations, or if `closes` comes first, outside them.
    pub fn between(opens: impl Into<Param>, closes: impl Into<Param>) -> Self {
        Self { closes: Some(closes.into()), ..Self::after(opens) }
    }

    /// Sets the width, which is 1 by default.
    #[must_use]
    pub fn with_width(self, width: impl Into<Param>) -> Self {
        Self { width: width.into(), ..self }
    }

    /// g, and for each edge its part in g′ with the distance from it in widths.
    fn edges(&self, theta: &[f64], x: f64) -> (f64, [[f64; 2]; 2]) {
        let (locations, width) = (&theta[..theta.len() - 1], theta[theta.len() - 1]);
        let signs = [self.opens.as_ref().map(|_| 1.0), self.closes.as_ref().map(|_| -1.0)];
        let (mut g, mut edges) = (0.0, [[0.0; 2]; 2]);
        for ((sign, location), edge) in signs.iter().flatten().zip(locations).zip(&mut edges) {
            let z = ((x - location) / width).clamp(-1e3, 1e3);
            let tail = exp(-z.abs());
            g += if sign * z < 0.0 { tail } else { 1.0 } / (1.0 + tail);
            *edge = [sign * tail / (1.0 + tail).powi(2) / width, z];
        }
        (if matches!(locations, [opens, closes] if opens <= closes) { g - 1.0 } else { g }, edges)
    }

    fn levels(&self, theta: &[f64], x: Points<'_>) -> Scratch {
        let mut levels = Scratch::copy_of(x.column(0));
        levels.iter_mut().for_each(|x| *x = self.edges(theta, *x).0);
        levels
    }
}

impl Leaf for Gate {
    provides!(input_derivatives: InputDerivatives);

    fn label(&self) -> String {
        "gate".into()
    }

    fn accepts(&self, columns: usize) -> Result<(), String> {
        one_column(columns)
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        vector::outer_map(block, &self.levels(theta, a), &self.levels(theta, b), |_, a, b| a * b);
    }

    fn diagonal(&self, theta: &[f64], x: Points<'_>, diagonal: &mut [f64]) {
        vector::zip_map(diagonal, &self.levels(theta, x), |_, g| g * g);
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let [of_a, of_b] = [a, b].map(|x| self.levels(theta, x));
        let mut block = Scratch::new(sink.len());
        for slot in 0..theta.len() {
            let slope = |&x: &f64| match self.edges(theta, x).1 {
                edges if slot + 1 < theta.len() => -edges[slot][0],
                edges => edges.iter().map(|[slope, z]| -slope * z).sum(),
            };
            let [by_a, by_b] = [a, b].map(|x| Vec::from_iter(x.column(0).iter().map(slope)));
            vector::outer_map(&mut block, &by_a, &of_b, |_, a, b| a * b);
            vector::outer_map(&mut block, &of_a, &by_b, |sum, a, b| sum + a * b);
            sink.add(slot, &mut block);
        }
    }
}

impl InputDerivatives for Gate {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let level = |x: HyperDual| {
            let (g, [[first, _], [second, _]]) = self.edges(theta, x[0]);
            // Each point moves alone, so the second derivative is never needed.
            hyper_dual::chain([g, first + second, 0.0], x)
        };
        hyper_dual::map_pairs(block, a, b, 0, |_, a, b| hyper_dual::multiply(level(a), level(b)));
    }
}

impl BuiltIn for Gate {
    const KEYS: &[(&str, KeyType)] =
        &[("opens", KeyType::Param), ("closes", KeyType::Param), ("width", KeyType::Param)];

    fn declare(&self) -> Vec<NamedParam> {
        let edges = [("opens", &self.opens), ("closes", &self.closes)].into_iter();
        edges
            .filter_map(|(name, at)| Some(NamedParam::new(name, at.as_ref()?, Kind::location())))
            .chain([NamedParam::new("width", &self.width, Kind::length_scale())])
            .collect()
    }

    fn restore(spec: &KernelSpec) -> Result<Self, String> {
        match ["opens", "closes"].map(|key| spec.list(key).pop()) {
            [None, None] => Err("it needs the place where it `opens` or `closes`".into()),
            [opens, closes] => Ok(Self { opens, closes, width: spec.param("width") }),
        }
    }
}
