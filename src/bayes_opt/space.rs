//! Where the search may look.
//!
//! A *point* is what the user sees. Its *place* is what the model sees: the same, but for the
//! logarithm of each logarithmic dimension.

use super::Dimension;
use super::dimension::{is_same, is_same_point};
use super::names::Names;
use crate::data::{Inputs, Point, QUERY, ensure_columns, read_point, read_points};
use crate::error::ensure_count;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use std::fmt;
use std::sync::Arc;

const MOST_DIMENSIONS: usize = 256;

/// A box of whole numbers with no more points than this is listed, and so searched exactly.
const MOST_LISTED: f64 = 4096.0;

/// A box of up to 256 [`Dimension`]s, or a finite set of candidates.
///
/// An array, slice or `Vec` of dimensions converts to it. A fault in it is reported when an
/// [`Optimizer`](super::Optimizer) first uses it.
///
/// ```
/// use covary::bayes_opt::{SearchSpace, maximize};
///
/// let recipes = [[180.0, 20.0], [180.0, 35.0], [200.0, 25.0], [220.0, 15.0]];
/// let best = maximize(SearchSpace::candidates(&recipes), 4, |x| -(x[0] * x[1] - 5100.0).abs())?;
/// assert_eq!(best.point(), [200.0, 25.0]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SearchSpace(pub(super) Result<Arc<UnitCube>>);

#[derive(Clone, Debug)]
pub(super) struct UnitCube {
    /// Empty for candidates.
    pub dimensions: Vec<Dimension>,
    /// Every place, a row each, if they are few or were given.
    pub listed: Option<DMatrix<f64>>,
    /// The extent of each column of the places. A discrete value owns a cell around it.
    pub widths: DVector<f64>,
    pub names: Arc<Names>,
    pub known: Vec<KnownConstraint>,
}

type Excess = dyn Fn(&[f64]) -> f64 + Send + Sync;

#[derive(Clone)]
pub(super) struct KnownConstraint(pub Arc<Excess>);

impl fmt::Debug for KnownConstraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl SearchSpace {
    /// Every point whose coordinates lie in these dimensions.
    pub fn new(dimensions: impl IntoIterator<Item = Dimension>) -> Self {
        let dimensions = dimensions.into_iter().take(MOST_DIMENSIONS + 1).collect();
        Self(UnitCube::of_box(dimensions).map(Arc::new))
    }

    /// Only these points. Results may be told for others too, such as those tested before,
    /// and one of those may then be the answer.
    pub fn candidates(x: &(impl Inputs + ?Sized)) -> Self {
        Self(read_points(x, "the candidates").and_then(UnitCube::of_candidates).map(Arc::new))
    }

    /// Names each dimension, for printed results.
    ///
    /// ```
    /// use covary::bayes_opt::{Dimension, SearchSpace, maximize};
    ///
    /// let space = SearchSpace::new([Dimension::categorical(2), Dimension::integer(1, 3)])
    ///     .with_names(["base", "hours"])
    ///     .with_labels(0, ["KOAc", "CsOPiv"]);
    /// let best = maximize(space, 7, |x| x[0] + x[1])?;
    /// assert!(best.to_string().ends_with("at base = CsOPiv, hours = 3"));
    /// # Ok::<(), covary::Error>(())
    /// ```
    #[must_use]
    pub fn with_names(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.changed(|space| {
            let names =
                counted_names(names, "names", space.columns(), "give one for each dimension")?;
            Arc::make_mut(&mut space.names).dimensions = names;
            Ok(())
        })
    }

    /// Names each category of one [categorical](Dimension::categorical) dimension, which counts from 0.
    #[must_use]
    pub fn with_labels(
        self,
        dimension: usize,
        labels: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        self.changed(|space| {
            let reason = format!(
                "dimension {dimension} is not categorical; give one that is, counting from 0"
            );
            let count = space.dimensions.get(dimension).and_then(|side| side.categories());
            let count = count.ok_or_else(|| Error::argument("labels", reason))?;
            let labels = counted_names(labels, "labels", count, "give one for each category")?;
            Arc::make_mut(&mut space.names).categories.insert(dimension, labels);
            Ok(())
        })
    }

    /// Keeps only the points whose `excess` is at most 0: no other is ever proposed, or is the answer. Call it once
    /// for each constraint.
    ///
    /// The function is called thousands of times for each point proposed, so it must be quick. For one that takes
    /// an experiment, see [`Optimizer::with_constraints`](super::Optimizer::with_constraints).
    ///
    /// ```
    /// use covary::bayes_opt::{Dimension, SearchSpace, maximize};
    ///
    /// let shares = SearchSpace::new([Dimension::linear(0.0, 1.0); 2]).subject_to(|x| x[0] + x[1] - 1.0);
    /// let best = maximize(shares, 15, |x| x[0] * x[1])?;
    /// assert!((0.249..=0.25).contains(&best.value()));
    /// # Ok::<(), covary::Error>(())
    /// ```
    #[must_use]
    pub fn subject_to(self, excess: impl Fn(&[f64]) -> f64 + Send + Sync + 'static) -> Self {
        self.changed(|space| {
            space.known.push(KnownConstraint(Arc::new(excess)));
            Ok(())
        })
    }

    fn changed(self, change: impl FnOnce(&mut UnitCube) -> Result<()>) -> Self {
        Self(self.0.and_then(|mut space| change(Arc::make_mut(&mut space)).map(|()| space)))
    }

    pub(super) fn checked(&self) -> Result<&UnitCube> {
        self.0.as_deref().map_err(Clone::clone)
    }
}

impl<D: AsRef<[Dimension]>> From<D> for SearchSpace {
    fn from(dimensions: D) -> Self {
        Self::new(dimensions.as_ref().iter().copied())
    }
}

impl From<&SearchSpace> for SearchSpace {
    fn from(space: &SearchSpace) -> Self {
        space.clone()
    }
}

fn counted_names(
    names: impl IntoIterator<Item: Into<String>>,
    what: &'static str,
    expected: usize,
    advice: &'static str,
) -> Result<Vec<String>> {
    let names = Vec::<String>::from_iter(names.into_iter().take(expected + 1024).map(Into::into));
    ensure_count(what, expected, names.len(), advice)?;
    match (1..expected).find(|&later| names[..later].contains(&names[later])) {
        Some(later) => {
            Err(Error::argument(what, format!("{:?} comes twice; make each differ", names[later])))
        }
        None => Ok(names),
    }
}

fn ensure_dimensions(count: usize) -> Result<()> {
    let reason = match count {
        0 => "it is empty; give at least one dimension or candidate".into(),
        1..=MOST_DIMENSIONS => return Ok(()),
        _ => format!("it has more than {MOST_DIMENSIONS} dimensions; hold some, or project them"),
    };
    Err(Error::argument("search space", reason))
}

impl UnitCube {
    fn of_box(dimensions: Vec<Dimension>) -> Result<Self> {
        ensure_dimensions(dimensions.len())?;
        for (index, dimension) in dimensions.iter().enumerate() {
            if let Some(reason) = dimension.fault() {
                return Err(Error::argument("range", reason).within("dimension", index));
            }
        }
        let widths = dimensions.iter().map(|side| side.cell().1 - side.cell().0).collect();
        let counts: Option<Vec<f64>> = dimensions.iter().map(|side| side.count()).collect();
        let listed =
            counts.filter(|own| own.iter().product::<f64>() <= MOST_LISTED).map(|counts| {
                DMatrix::from_fn(counts.iter().product::<f64>() as usize, counts.len(), |row, d| {
                    let step =
                        (row as f64 / counts[..d].iter().product::<f64>()).floor() % counts[d];
                    dimensions[d].place(dimensions[d].bounds().0 + step)
                })
            });
        Ok(Self::new(dimensions, listed, widths))
    }

    fn new(dimensions: Vec<Dimension>, listed: Option<DMatrix<f64>>, widths: Vec<f64>) -> Self {
        Self { dimensions, listed, widths: widths.into(), names: Arc::default(), known: Vec::new() }
    }

    fn of_candidates(points: DMatrix<f64>) -> Result<Self> {
        ensure_dimensions(points.ncols())?;
        let widths = Vec::from_iter(points.column_iter().map(|column| {
            let mut levels = column.as_slice().to_vec();
            levels.sort_by(f64::total_cmp);
            levels.dedup();
            match levels.len() as f64 {
                1.0 => levels[0].abs().max(1.0),
                count => (column.max() - column.min()) * count / (count - 1.0),
            }
        }));
        Ok(Self::new(Vec::new(), Some(points), widths))
    }

    pub fn columns(&self) -> usize {
        self.widths.len()
    }

    /// The number of points, if it is finite.
    pub fn count(&self) -> Option<f64> {
        let of_box = || self.dimensions.iter().map(|side| side.count()).product::<Option<f64>>();
        self.listed
            .as_ref()
            .map(|rows| rows.nrows() as f64)
            .or_else(of_box)
            .map(|n| n.min(f64::MAX))
    }

    pub fn categories(&self, column: usize) -> Option<usize> {
        self.dimensions.get(column)?.categories()
    }

    /// The columns that are not categorical.
    pub fn numbers(&self) -> Vec<usize> {
        (0..self.columns()).filter(|&column| self.categories(column).is_none()).collect()
    }

    pub fn is_discrete(&self, column: usize) -> bool {
        self.dimensions.get(column).is_none_or(|dimension| dimension.is_discrete())
    }

    /// Checks a user's point.
    pub fn read(&self, point: &(impl Point + ?Sized)) -> Result<Vec<f64>> {
        self.inside(self.read_coordinates(point)?)
    }

    /// Checks a user's points.
    pub fn read_all(&self, x: &(impl Inputs + ?Sized)) -> Result<Vec<Vec<f64>>> {
        let x = read_points(x, QUERY)?;
        ensure_columns("columns in the query", self.columns(), x.ncols())?;
        let read = |row| self.read(&x.row(row)).map_err(|error| error.within("row", row));
        (0..x.nrows()).map(read).collect()
    }

    /// Checks all but a point's ranges.
    pub fn read_coordinates(&self, point: &(impl Point + ?Sized)) -> Result<Vec<f64>> {
        let point = read_point(point, "the point")?.to_vec();
        let advice = "give one for each dimension of the search space, in its order";
        ensure_count("coordinates in a point", self.columns(), point.len(), advice).map(|()| point)
    }

    pub fn inside(&self, mut point: Vec<f64>) -> Result<Vec<f64>> {
        for (index, (dimension, value)) in self.dimensions.iter().zip(&mut point).enumerate() {
            *value = dimension.admit(*value).map_err(|reason| {
                let reason = match self.names.dimensions.get(index) {
                    Some(name) => format!("for {name:?}, {reason}"),
                    None => reason,
                };
                Error::argument("point", reason).within("dimension", index)
            })?;
        }
        Ok(point)
    }

    pub fn place(&self, point: &[f64]) -> DVector<f64> {
        DVector::from_fn(point.len(), |d, _| {
            self.dimensions.get(d).map_or(point[d], |dimension| dimension.place(point[d]))
        })
    }

    /// The places of some points, a row each.
    pub fn places<'a>(&self, points: impl IntoIterator<Item = &'a [f64]>) -> DMatrix<f64> {
        let rows = Vec::from_iter(points.into_iter().map(|point| self.place(point)));
        DMatrix::from_fn(rows.len(), self.columns(), |row, d| rows[row][d])
    }

    /// The point of the space that is nearest to a place.
    pub fn point(&self, place: &[f64]) -> Vec<f64> {
        let value = |d: usize| self.dimensions.get(d).map_or(place[d], |side| side.value(place[d]));
        (0..place.len()).map(value).collect()
    }

    /// The place of that point.
    pub fn snapped(&self, place: &[f64]) -> DVector<f64> {
        self.place(&self.point(place))
    }

    /// A point that was told, as it may be proposed. One that is none of the candidates may not be.
    pub fn proposable(&self, point: Vec<f64>) -> Option<Vec<f64>> {
        let Some(candidates) = self.listed.as_ref().filter(|_| self.dimensions.is_empty()) else {
            return Some(point);
        };
        let mut rows = candidates.row_iter().map(|row| Vec::from_iter(row.iter().copied()));
        rows.find(|row| is_same_point(row, &point))
    }

    /// A place in the box, drawn uniformly.
    pub fn draw(&self, rng: &mut Xoshiro256PlusPlus) -> DVector<f64> {
        let cells = Vec::from_iter(self.dimensions.iter().map(|side| side.cell()));
        self.snapped(&Self::draw_within(&cells, rng))
    }

    pub fn draw_within(cells: &[(f64, f64)], rng: &mut Xoshiro256PlusPlus) -> Vec<f64> {
        cells.iter().map(|(lower, upper)| lower + (upper - lower) * rng.random::<f64>()).collect()
    }

    /// How far apart two places are in one column, as a share of its width.
    pub fn gap(&self, a: &DVector<f64>, b: &DVector<f64>, d: usize) -> f64 {
        let plain = (a[d] - b[d]).abs() / self.widths[d];
        self.dimensions.get(d).map_or(plain, |side| side.gap(a[d], b[d], self.widths[d]))
    }

    /// The squared distance between two places, in a box of unit sides.
    pub fn squared_distance(&self, a: &DVector<f64>, b: &DVector<f64>) -> f64 {
        (0..a.len()).map(|d| self.gap(a, b, d).powi(2)).sum()
    }

    /// Whether two places are within this share of each width. Candidates may be packed at any
    /// density, so `a` must be `b` but for its last bits, or `b` in single precision.
    pub fn is_near(&self, a: &DVector<f64>, b: &DVector<f64>, share: f64) -> bool {
        let is_within = |d: usize, share: f64| self.gap(a, b, d) <= share;
        (0..a.len()).all(|d| match self.dimensions.is_empty() {
            true => {
                is_same(a[d], b[d])
                    || (a[d] == f64::from(b[d] as f32) && is_within(d, share.min(1e-6)))
            }
            false => is_within(d, share) || is_same(a[d], b[d]),
        })
    }
}
