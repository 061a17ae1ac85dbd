//! The empirical variogram, to plot beside a model's.

use crate::data::{Inputs, Observations, Outputs};
use crate::error::{counted, ensure_finite, ensure_within};
use crate::fit::write_table;
use crate::gp::Gp;
use crate::kernels::{Constant, Kernel, MOST_COLUMNS, cartesian};
use crate::numeric::{
    KdTree, Points, blocks, memory, parallel, row_major, select_columns, squared_distance,
};
use crate::params::significant;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use std::borrow::Borrow;
use std::fmt;

/// With more pairs within reach, the rows are sampled.
const MOST_PAIRS: f64 = 2e7;
/// The pairs of each bin on which a model is evaluated.
const KEPT_PAIRS: usize = 200;

/// Which pairs of rows a [`Variogram`] compares, and in what bins of distance.
///
/// ```
/// use covary::variogram::Lags;
///
/// // Pairs that lie about north-east of each other, in a table whose third column is the height.
/// let lags = Lags::new(10).on([0, 1]).with_max_distance(500.0).with_direction(45.0, 22.5);
/// ```
#[derive(Clone, Debug)]
pub struct Lags {
    bins: usize,
    max_distance: Option<f64>,
    columns: Option<Vec<usize>>,
    radius: Option<f64>,
    direction: Option<[f64; 2]>,
}

impl Lags {
    /// From 1 to 1,000 `bins` of equal width, up to a third of the diagonal of the points' box.
    pub fn new(bins: usize) -> Self {
        Self { bins, max_distance: None, columns: None, radius: None, direction: None }
    }

    /// Sets where the last bin ends.
    #[must_use]
    pub fn with_max_distance(self, distance: f64) -> Self {
        Self { max_distance: Some(distance), ..self }
    }

    /// Measures distance in these columns alone.
    #[must_use]
    pub fn on(self, columns: impl IntoIterator<Item: Borrow<usize>>) -> Self {
        Self {
            columns: Some(
                columns.into_iter().take(MOST_COLUMNS + 1).map(|own| *own.borrow()).collect(),
            ),
            ..self
        }
    }

    /// Takes the columns for latitude and longitude, and measures chords, as [`Kernel::on_sphere`] does.
    #[must_use]
    pub fn on_sphere(self, radius: f64) -> Self {
        Self { radius: Some(radius), ..self }
    }

    /// Keeps the pairs within a `tolerance` of the direction that lies so many `degrees` from the first column towards the second.
    #[must_use]
    pub fn with_direction(self, degrees: f64, tolerance: f64) -> Self {
        Self { direction: Some([degrees, tolerance]), ..self }
    }

    /// The coordinates in which it measures, one point after another, and their number.
    fn coordinates(&self, data: &Observations) -> Result<(Vec<f64>, usize)> {
        let (x, all) = (data.points(), || Vec::from_iter(0..data.x.ncols()));
        let (columns, unit) =
            (self.columns.clone().unwrap_or_else(all), Constant::new(1.0).boxed());
        let like = self.radius.into_iter().fold(unit, Kernel::on_sphere).on(&columns);
        like.check_columns(x.columns()).map_err(|error| match error {
            Error::InvalidKernel { reason, .. } => Error::argument("lags", reason),
            error => error,
        })?;
        like.check_points(x, "x", |row| data.rows[row])?;
        ensure_within("number of bins", self.bins, 1..=1000)?;
        if self
            .max_distance
            .is_some_and(|distance| !((distance * distance).is_normal() && distance > 0.0))
        {
            return Err(Error::argument("greatest distance", "it must be positive and finite"));
        }
        let is_planar = self.radius.is_none() && columns.len() > 1;
        if self.direction.is_some_and(|[angle, tolerance]| {
            !(is_planar && angle.is_finite() && tolerance > 0.0 && tolerance <= 90.0)
        }) {
            return Err(Error::argument(
                "direction",
                "it needs two columns that are not on a sphere, and a tolerance above 0 and up to 90 degrees",
            ));
        }
        let chosen = match self.radius {
            Some(radius) => cartesian(x.column(columns[0]), x.column(columns[1]), radius),
            None => select_columns(x, columns.into_iter()),
        };
        Ok((row_major(Points::from_columns(&chosen, x.len())).to_vec(), chosen.len() / x.len()))
    }

    fn keeps(&self, a: &[f64], b: &[f64], distance: f64) -> bool {
        self.direction.is_none_or(|[angle, tolerance]| {
            let (sin, cos) = angle.to_radians().sin_cos();
            (cos * (a[0] - b[0]) + sin * (a[1] - b[1])).abs()
                >= (tolerance.to_radians().cos() - 1e-12) * distance
        })
    }
}

/// Matheron's estimator: half the mean squared difference between targets, in each bin of distance that has any pairs.
///
/// Take any trend from the targets first. Past about twenty million pairs within reach, it uses a sample of the rows. It prints as a table.
///
/// ```
/// use covary::prelude::*;
/// use covary::variogram::{Lags, Variogram};
///
/// let (x, y) = ([0.0, 1.0, 2.0, 3.0], [0.0, 1.0, 0.0, 3.0]);
/// let variogram = Variogram::new(&x, &y, &Lags::new(2).with_max_distance(2.0))?;
/// assert_eq!(variogram.semivariances().as_slice(), [11.0 / 6.0, 1.0]);
///
/// let gp = Gp::new(Spherical::new(2.0)).with_noise_variance(0.5);
/// assert_eq!(variogram.expected(&gp)?.as_slice(), [1.1875, 1.5]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Variogram {
    distances: DVector<f64>,
    semivariances: DVector<f64>,
    pairs: Vec<u64>,
    /// For each bin, the points of some of its pairs in adjacent rows, and their mean known noise.
    examples: Vec<(DMatrix<f64>, f64)>,
}

#[derive(Clone, Default)]
struct Bin {
    pairs: u64,
    distance: f64,
    squares: f64,
    known_noise: f64,
    /// Pairs of rows, each after a random key. Those with the least are kept.
    examples: Vec<(u32, [usize; 2])>,
}

impl Bin {
    fn thin(&mut self) {
        self.examples.sort_unstable();
        self.examples.truncate(KEPT_PAIRS);
    }

    fn add(&mut self, other: Self) {
        (self.pairs, self.distance) = (self.pairs + other.pairs, self.distance + other.distance);
        (self.squares, self.known_noise) =
            (self.squares + other.squares, self.known_noise + other.known_noise);
        self.examples.extend(other.examples);
        self.thin();
    }
}

impl Variogram {
    /// That of the targets `y` at the points `x`.
    ///
    /// # Errors
    /// If the data or the lags are invalid, or no pair of rows falls in a bin.
    pub fn new(
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        lags: &Lags,
    ) -> Result<Self> {
        Self::of(&Observations::new(x, y)?, lags)
    }

    fn of(data: &Observations, lags: &Lags) -> Result<Self> {
        let (n, mut rng) = (data.len(), Xoshiro256PlusPlus::seed_from_u64(0));
        let no_pairs = || {
            Error::argument(
                "lags",
                format!(
                    "no pair of the {} falls in a bin; add rows, or widen the greatest distance",
                    counted(n, "row")
                ),
            )
        };
        (n > 1).then_some(()).ok_or_else(no_pairs)?;
        memory::check(
            "the variogram",
            3.0 * data.size(),
            memory::DEFAULT_LIMIT,
            "use a sample of the rows",
        )?;
        let (coordinates, columns) = lags.coordinates(data)?;
        let point = |row: usize| &coordinates[row * columns..][..columns];
        let side = |column: usize| {
            let values = (0..n).map(|row| point(row)[column]);
            values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
        };
        let reach =
            lags.max_distance.unwrap_or_else(|| (0..columns).map(side).fold(0.0, f64::hypot) / 3.0);

        let mut rows = Vec::from_iter(0..n);
        rows.shuffle(&mut rng);
        let near = rows
            .windows(2)
            .filter(|pair| squared_distance(point(pair[0]), point(pair[1])) <= reach * reach);
        rows.truncate((2.0 * MOST_PAIRS * n as f64 / near.count().max(1) as f64).sqrt() as usize);
        let tree = KdTree::new(
            &Vec::from_iter(rows.iter().flat_map(|&row| point(row)).copied()),
            columns,
            &rows,
        );
        let parts = parallel::map(
            blocks(0..rows.len(), rows.len().div_ceil(32)),
            1e3 * rows.len().pow(2) as f64,
            |part| {
                let (mut bins, mut rng) = (
                    vec![Bin::default(); lags.bins],
                    Xoshiro256PlusPlus::seed_from_u64(part.start as u64),
                );
                for &a in &rows[part] {
                    tree.within(point(a), reach * reach, |_, b, square| {
                        if b >= a || !lags.keeps(point(a), point(b), square.sqrt()) {
                            return;
                        }
                        let bin = &mut bins[((square.sqrt() / reach * lags.bins as f64).ceil()
                            as usize)
                            .clamp(1, lags.bins)
                            - 1];
                        (bin.pairs, bin.distance) = (bin.pairs + 1, bin.distance + square.sqrt());
                        bin.squares += (data.y[a] - data.y[b]).powi(2);
                        bin.known_noise += data.known_noise[a] + data.known_noise[b];
                        let key = rng.random();
                        if bin.pairs <= 2 * KEPT_PAIRS as u64
                            || key < bin.examples[KEPT_PAIRS - 1].0
                        {
                            bin.examples.push((key, [a, b]));
                        }
                        if bin.examples.len() == 2 * KEPT_PAIRS {
                            bin.thin();
                        }
                    });
                }
                bins
            },
        );
        let mut bins = vec![Bin::default(); lags.bins];
        parts
            .into_iter()
            .for_each(|part| bins.iter_mut().zip(part).for_each(|(bin, own)| bin.add(own)));
        bins.retain(|bin| bin.pairs > 0);
        (!bins.is_empty()).then_some(()).ok_or_else(no_pairs)?;

        let means = |sum: fn(&Bin) -> f64| {
            DVector::from_iterator(bins.len(), bins.iter().map(|bin| sum(bin) / bin.pairs as f64))
        };
        let examples = |bin: &Bin| {
            let rows = Vec::from_iter(bin.examples.iter().flat_map(|(_, pair)| *pair));
            (data.x.select_rows(&rows), 0.5 * bin.known_noise / bin.pairs as f64)
        };
        let (distances, semivariances) =
            (means(|bin| bin.distance), means(|bin| 0.5 * bin.squares));
        ensure_finite("the variogram", (&distances + &semivariances).as_slice())?;
        Ok(Self {
            distances,
            semivariances,
            pairs: bins.iter().map(|bin| bin.pairs).collect(),
            examples: bins.iter().map(examples).collect(),
        })
    }

    /// The mean distance of each bin's pairs.
    pub fn distances(&self) -> &DVector<f64> {
        &self.distances
    }

    /// Half their mean squared difference.
    pub fn semivariances(&self) -> &DVector<f64> {
        &self.semivariances
    }

    /// Their number.
    pub fn pairs(&self) -> &[u64] {
        &self.pairs
    }

    /// The semivariances that a model's kernel and noise give, on up to 200 of each bin's own pairs. So it suits a kernel that varies
    /// with direction or place. The model's mean has no part in them.
    ///
    /// # Errors
    /// If a parameter is invalid, the kernel does not suit the points, or a result is not finite.
    pub fn expected(&self, gp: &Gp) -> Result<DVector<f64>> {
        gp.check(self.examples[0].0.ncols())?;
        let values = gp.values();
        let expected = |(x, known_noise): &(DMatrix<f64>, f64)| {
            let of_pair = |rows| {
                let (pair, mut k) = (Points::of(x).rows(rows), [0.0; 4]);
                values.kernel.fill(pair, pair, &mut k);
                0.5 * (k[0] + k[3]) - k[1]
            };
            blocks(0..x.nrows(), 2).map(of_pair).sum::<f64>() / (x.nrows() / 2) as f64
                + values.noise_variance
                + known_noise
        };
        let all = Vec::from_iter(self.examples.iter().map(expected));
        ensure_finite("the model's variogram", &all).map(|()| all.into())
    }
}

impl fmt::Display for Variogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Empirical variogram")?;
        let row = |i: usize| {
            [
                significant(self.distances[i], 4),
                significant(self.semivariances[i], 4),
                self.pairs[i].to_string(),
                String::new(),
            ]
        };
        write_table(f, ["distance", "semivariance", "pairs", ""], (0..self.pairs.len()).map(row))
    }
}
