//! An exact draw of a function, revealed a point at a time.

use crate::data::{Inputs, Point, QUERY, ensure_columns, read_point, read_points};
use crate::gp::{Predictor, Process};
use crate::numeric::{Cholesky, Panels, Points, memory, row_major, vector};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::StandardNormal;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

/// One exact draw of a process, from [`sample_function`](crate::gp::ProcessExt::sample_function), which
/// can be evaluated anywhere, at any time.
///
/// Each new value is drawn given those before it, and a point that is asked again gets the same
/// value. So the kth point costs O(k²), on top of a prediction. For many thousands of points use an
/// [`ApproximateFunction`](crate::gp::ApproximateFunction). Values carry a rounding error of about
/// √(k·ε) of the prior's standard deviation.
///
/// ```
/// use covary::prelude::*;
/// use covary::rand::{SeedableRng, rngs::StdRng};
///
/// let mut f = Gp::new(Rbf::new(1.0)).sample_function(&mut StdRng::seed_from_u64(1))?;
/// let coarse = f.values(&[0.0, 1.0, 2.0])?;
/// assert_eq!(f.value_at(&[1.0])?, coarse[1]);
/// assert!((f.value_at(&[1.001])? - coarse[1]).abs() < 0.01);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct SampledFunction {
    process: Arc<dyn Process>,
    rng: Xoshiro256PlusPlus,
    /// Each value so far, by the bits of its point.
    known: HashMap<Vec<u64>, f64>,
    anchors: Anchors,
}

/// The points whose values were not already settled by those before them.
#[derive(Clone)]
struct Anchors {
    points: DMatrix<f64>,
    /// The factor of their covariance, and the normal draws that it turns into their values.
    factor: Cholesky,
    normals: Vec<f64>,
    /// For each, −v and u, whose product with another point's v and u corrects the prior covariance.
    projections: Vec<Vec<f64>>,
}

impl SampledFunction {
    pub(crate) fn new(process: Arc<dyn Process>, rng: Xoshiro256PlusPlus) -> Result<Self> {
        process.predictor(Points::NONE)?.check_global()?;
        let (points, factor) = (DMatrix::zeros(0, 0), Cholesky::empty()?);
        let anchors = Anchors { points, factor, normals: Vec::new(), projections: Vec::new() };
        Ok(Self { process, rng, known: HashMap::new(), anchors })
    }

    /// The function's value at each point.
    ///
    /// # Errors
    /// As [`predict`](crate::gp::ProcessExt::predict), if the columns differ from those of earlier
    /// points, or if the points so far would pass the [memory limit](crate::gp::Gp::with_memory_limit).
    /// Values that were given before stay as they were.
    pub fn values(&mut self, x: &(impl Inputs + ?Sized)) -> Result<DVector<f64>> {
        self.reveal(Points::of(&read_points(x, QUERY)?)).map(DVector::from)
    }

    /// The function's value at one point.
    ///
    /// # Errors
    /// As [`values`](Self::values).
    pub fn value_at(&mut self, point: &(impl Point + ?Sized)) -> Result<f64> {
        let coordinates = read_point(point, QUERY)?;
        Ok(self.reveal(Points::one(&coordinates))?[0])
    }

    fn reveal(&mut self, x: Points<'_>) -> Result<Vec<f64>> {
        ensure_columns(
            "columns in the query",
            self.known.keys().next().map_or(0, Vec::len),
            x.columns(),
        )?;
        let predictor = self.process.predictor(x)?;
        let most = self.anchors.normals.len() + x.len();
        let numbers = Panels::triangle_size(most)
            + (most + 4) as f64
                * (predictor.evidence.points.len() * (1 + predictor.each_member().len())) as f64;
        let advice = "use `sample_approximate_function`, whose memory does not grow";
        memory::check("an exact draw at these points", numbers, predictor.memory_limit, advice)?;

        let value = |row: usize| {
            // Adding zero makes −0 the same point as 0.
            let key: Vec<u64> = row_major(x.row(row)).iter().map(|x| (x + 0.0).to_bits()).collect();
            if let Some(&value) = self.known.get(&key) {
                return Ok(value);
            }
            let value =
                self.anchors.draw(&predictor, x.row(row), row, self.rng.sample(StandardNormal))?;
            self.known.insert(key, value);
            Ok(value)
        };
        (0..x.len()).map(value).collect()
    }
}

/// One point's share of a covariance that is a weighted sum.
struct Terms {
    variance: f64,
    /// That of its rounding.
    scale: f64,
    /// With each anchor, in the prior.
    covariances: Vec<f64>,
    /// v and u, each times the root of its weight.
    explained: Vec<f64>,
    added: Vec<f64>,
}

impl Terms {
    fn new(anchors: usize) -> Self {
        let (explained, added) = (Vec::new(), Vec::new());
        Self { variance: 0.0, scale: 0.0, covariances: vec![0.0; anchors], explained, added }
    }

    /// Adds a process with this `weight`, and returns its mean.
    fn add(
        &mut self,
        of: &Predictor<'_>,
        weight: f64,
        [point, anchors]: [Points<'_>; 2],
        row: usize,
    ) -> Result<f64> {
        let projection = of.project_one(point, row)?;
        self.variance += weight * projection.variance;
        self.scale += weight * of.prior_variance(point, &projection.loadings, 0);
        vector::add_scaled(
            &mut self.covariances,
            weight,
            &of.query(point).covariances(anchors, true),
        );
        self.explained.extend(projection.solved.iter().map(|v| weight.sqrt() * v));
        self.added.extend(projection.loadings.iter().map(|u| weight.sqrt() * u));
        Ok(projection.mean)
    }
}

impl Anchors {
    /// One more step of the Cholesky factorisation of the process's covariance.
    fn draw(
        &mut self,
        predictor: &Predictor<'_>,
        point: Points<'_>,
        row: usize,
        normal: f64,
    ) -> Result<f64> {
        let ([own, a, b], mut terms) = (predictor.doubt_weights(), Terms::new(self.normals.len()));
        let centre = terms.add(predictor, own, [point, Points::of(&self.points)], row)?;
        for member in predictor.each_member() {
            let member = member?;
            let other = match a > 0.0 {
                true => terms.add(&member, a, [point, Points::of(&self.points)], row)?,
                false => member.moments_at(point, false)?.0,
            };
            let gap = b.sqrt() * (other - centre);
            terms.added.push(gap);
            terms.variance += gap * gap;
            terms.scale += gap * gap;
        }
        let Terms { variance, scale, mut covariances, explained, added } = terms;
        let mut both = [&explained[..], &added].concat();
        for (covariance, other) in covariances.iter_mut().zip(&self.projections) {
            *covariance += vector::dot(other, &both);
        }
        self.factor.solve_lower(&mut covariances);
        let mean = centre + vector::dot(&covariances, &self.normals);
        let left = variance - vector::dot(&covariances, &covariances);
        if !(mean + left).is_finite() {
            return Err(Error::Overflow { what: "the draw", row: Some(row) });
        }
        if left < -1e-4 * scale {
            return Err(Error::NotPositiveDefinite { what: QUERY, row });
        }
        // The order is the caller's, so there is no pivoting, and only jitter keeps the factor stable.
        let jitter = 8.0 * (both.len() + self.normals.len() + 16) as f64 * f64::EPSILON * scale;
        if left <= jitter {
            return Ok(mean);
        }
        self.factor.push(&covariances, left + jitter)?;
        let count = self.normals.len();
        self.points.resize_mut(count + 1, point.columns(), 0.0);
        self.points.row_mut(count).copy_from_slice(&row_major(point));
        both[..explained.len()].iter_mut().for_each(|v| *v = -*v);
        self.projections.push(both);
        self.normals.push(normal);
        Ok(mean + (left + jitter).sqrt() * normal)
    }
}

impl fmt::Debug for SampledFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SampledFunction").field("points", &self.known.len()).finish_non_exhaustive()
    }
}
