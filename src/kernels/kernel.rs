//! The trait that every kernel implements.

use super::{BoxedKernel, FLOPS_PER_ENTRY};
use crate::data::{Inputs, ensure_columns, read_points};
use crate::error::ensure_finite;
use crate::numeric::{BAND, EDGE, Points, Scratch, blocks, memory, parallel, row_major};
use crate::params::{Kind, NamedParam, Table};
use crate::{Error, Result};
use nalgebra::DMatrix;
use std::borrow::Borrow;

/// A covariance function.
///
/// A kernel of your own needs only [`params`](Self::params) and [`value`](Self::value). The
/// model owns the parameters' values and passes them in as `theta`, so never read them from
/// `self`. Test the result with [`check_kernel`](super::check_kernel).
///
/// ```
/// use covary::prelude::*;
///
/// /// Brownian motion that starts at time 0.
/// struct RandomWalk;
///
/// impl Kernel for RandomWalk {
///     fn params(&self) -> Vec<NamedParam> {
///         // The rate is a variance per unit of time: y²/x.
///         vec![NamedParam::new("rate", 1.0, Kind::new(2.0, -1.0, Domain::Positive))]
///     }
///
///     fn value(&self, theta: &[f64], a: &[f64], b: &[f64]) -> f64 {
///         theta[0] * a[0].min(b[0])
///     }
/// }
///
/// let times = [1.0, 2.0, 4.0, 7.0];
/// check_kernel(RandomWalk, &times)?;
///
/// // On the left of an operator, box it first.
/// let gp = Gp::new(RandomWalk.boxed() + Rbf::new(1.0));
/// assert_eq!(gp.param("random_walk.rate")?, 1.0);
/// # Ok::<(), covary::Error>(())
/// ```
pub trait Kernel: Send + Sync + 'static {
    /// The parameters with their starting values, in the order in which `theta` holds them.
    fn params(&self) -> Vec<NamedParam>;

    /// k(a, b), for two finite points of the same length.
    ///
    /// This and the other formulas check nothing: they expect a `theta` that matches
    /// [`params`](Self::params), and points that [`validate`](Self::validate) accepts.
    /// [`matrix`](Self::matrix) is the checked way to evaluate a kernel.
    fn value(&self, theta: &[f64], a: &[f64], b: &[f64]) -> f64;

    /// ∂k(a, b)/∂θ for the parameter at `index`.
    ///
    /// Where this gives `None`, as it does by default, the derivative comes from finite
    /// differences, which keep about nine digits and cost six or more evaluations.
    fn derivative(&self, theta: &[f64], index: usize, a: &[f64], b: &[f64]) -> Option<f64> {
        let _ = (theta, index, a, b);
        None
    }

    /// ∂k(a, b)/∂aᵢ for the column i = `of_a`, or ∂²k(a, b)/∂aᵢ∂bⱼ if `of_b` gives a column j.
    ///
    /// Only the [`derivative`](crate::ProcessExt::derivative) of a process needs this. Where it
    /// gives `None`, as it does by default, gradients of the mean and the variance come from finite
    /// differences.
    fn input_derivative(
        &self,
        theta: &[f64],
        a: &[f64],
        b: &[f64],
        of_a: usize,
        of_b: Option<usize>,
    ) -> Option<f64> {
        let _ = (theta, a, b, of_a, of_b);
        None
    }

    /// Sets `block[i + j * a.len()]` to k(aᵢ, bⱼ), for a block that is small enough to stay in
    /// cache, and never empty. Override this to share work between pairs, or to vectorise it.
    fn block(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        for_each_pair(a, b, block, |a, b| Some(self.value(theta, a, b)));
    }

    /// Says whether the kernel can work on points with this many columns.
    ///
    /// # Errors
    /// What is wrong and what to do, which reaches the caller as [`Error::InvalidKernel`].
    fn validate(&self, columns: usize) -> Result<(), String> {
        let _ = columns;
        Ok(())
    }

    /// The first part of its parameters' names. By default, the type's name in snake case.
    fn name(&self) -> String {
        let path = std::any::type_name::<Self>().split('<').next();
        let mut name = String::new();
        for letter in path.and_then(|path| path.rsplit("::").next()).unwrap_or_default().chars() {
            if letter.is_uppercase() && !name.is_empty() {
                name.push('_');
            }
            name.extend(letter.to_lowercase());
        }
        name
    }

    /// The same kernel as the one type that can hold any.
    fn boxed(self) -> BoxedKernel
    where
        Self: Sized,
    {
        let params = self.params();
        let kinds = params.iter().map(|param| param.kind.clone()).collect();
        BoxedKernel::leaf(params, UserKernel { kernel: Box::new(self), kinds })
    }

    /// The kernel on these input columns alone, which it sees in this order.
    fn on(self, columns: impl IntoIterator<Item: Borrow<usize>>) -> BoxedKernel
    where
        Self: Sized,
    {
        self.boxed().select(&mut columns.into_iter().map(|column| *column.borrow()))
    }

    /// The kernel on a sphere of this `radius`, for two columns: latitude, then longitude, in
    /// degrees. Follow it with [`on`](Self::on) to pick those from a wider table.
    ///
    /// The kernel sees each place as three Cartesian coordinates, so distances are chords, in the
    /// radius's unit. Any kernel stays valid, and has no seam at ±180° or at the poles.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// let kernel = Matern::new(500.0).on_sphere(6371.0); // kilometres on the Earth
    /// let k = kernel.matrix(&[[-17.0, 179.5]], &[[-17.0, -179.5], [-17.0, 178.5]])?;
    /// approx::assert_relative_eq!(k[(0, 0)], k[(0, 1)], epsilon = 1e-12);
    /// # Ok::<(), covary::Error>(())
    /// ```
    fn on_sphere(self, radius: f64) -> BoxedKernel
    where
        Self: Sized,
    {
        self.boxed().wrap_around(radius)
    }

    /// The kernel under a name, which begins the names of its parameters: `trend.length_scale`
    /// for a single kernel, and `season.periodic.period` within a sum or product.
    fn named(self, name: impl Into<String>) -> BoxedKernel
    where
        Self: Sized,
    {
        self.boxed().label(name.into())
    }

    /// The covariance of each point of `a` (a row) with each point of `b` (a column).
    ///
    /// # Errors
    /// If a point or a parameter is invalid, the columns do not suit the kernel or each other, an
    /// entry is not finite, or the matrix would not fit in memory.
    fn matrix(&self, a: &(impl Inputs + ?Sized), b: &(impl Inputs + ?Sized)) -> Result<DMatrix<f64>>
    where
        Self: Sized,
    {
        checked_matrix(self, &read_points(a, "a")?, &read_points(b, "b")?)
    }
}

pub(super) fn checked_matrix(
    kernel: &dyn Kernel,
    a: &DMatrix<f64>,
    b: &DMatrix<f64>,
) -> Result<DMatrix<f64>> {
    let table = Table::new(kernel.params());
    table.check()?;
    ensure_columns("columns in b", a.ncols(), b.ncols())?;
    let (a, b) = (Points::of(a), Points::of(b));
    let entries = a.len() as f64 * b.len() as f64;
    memory::check("the kernel matrix", entries, memory::DEFAULT_LIMIT, "ask for it in blocks")?;
    let mut matrix = memory::zero_matrix(a.len(), b.len())?;
    if matrix.is_empty() {
        return Ok(matrix);
    }
    kernel.validate(a.columns()).map_err(|reason| Error::kernel(&kernel.name(), reason))?;

    let strips = blocks(0..b.len(), EDGE).zip(matrix.as_mut_slice().chunks_mut(a.len() * EDGE));
    let outcomes = parallel::map(strips, entries * FLOPS_PER_ENTRY, |(columns, strip)| {
        for rows in blocks(0..a.len(), BAND) {
            let mut block = Scratch::new(rows.len() * columns.len());
            kernel.block(
                table.slot_values(),
                a.rows(rows.clone()),
                b.rows(columns.clone()),
                &mut block,
            );
            for (column, piece) in
                strip.chunks_exact_mut(a.len()).zip(block.chunks_exact(rows.len()))
            {
                column[rows.clone()].copy_from_slice(piece);
            }
        }
        strip
            .chunks_exact(a.len())
            .try_for_each(|column| ensure_finite("the kernel matrix", column))
    });
    outcomes.into_iter().collect::<Result<()>>()?;
    Ok(matrix)
}

/// A user's kernel as a leaf of the tree.
pub(super) struct UserKernel {
    pub kernel: Box<dyn Kernel>,
    pub kinds: Vec<Kind>,
}

/// Fills a block from a function of two points, and returns false as soon as that gives `None`.
pub(super) fn for_each_pair(
    a: Points<'_>,
    b: Points<'_>,
    block: &mut [f64],
    entry: impl Fn(&[f64], &[f64]) -> Option<f64>,
) -> bool {
    let (a_rows, b_rows) = (row_major(a), row_major(b));
    for (column, b) in block.chunks_exact_mut(a.len()).zip(b_rows.chunks_exact(b.columns())) {
        for (out, a) in column.iter_mut().zip(a_rows.chunks_exact(a.columns())) {
            let Some(value) = entry(a, b) else { return false };
            *out = value;
        }
    }
    true
}
