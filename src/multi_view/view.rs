//! Users' views and queries are checked here.

use super::precomputed::Precomputed;
use crate::data::{Inputs, QUERY, ensure_columns, read_points};
use crate::kernels::{BoxedKernel, Constant, Kernel};
use crate::numeric::{Cholesky, Points};
use crate::params::Param;
use crate::solver::{CachedCovariance, Covariance};
use crate::{Error, Result};
use nalgebra::DMatrix;
use std::sync::Arc;

/// How far a Gram matrix may be from symmetric and positive semi-definite, as a fraction of its largest
/// entry. It allows for one that was computed in single precision.
const SLACK: f64 = 1e-5;

/// One description of the training examples. Every view has a row for each, in the same order.
///
/// Faults are reported by the call that uses the view.
///
/// ```
/// use covary::multi_view::{MultiView, View};
/// use covary::prelude::*;
///
/// let sizes = View::new(Rbf::new(1.0), &[1.0, 2.0, 7.0]).named("size");
/// let likeness = View::gram(&[[2.0, 1.0, 0.0], [1.0, 2.0, 0.0], [0.0, 0.0, 2.0]]);
/// let posterior = MultiView::weighted().condition(&[sizes, likeness], &["cat", "cat", "dog"])?;
/// assert_eq!(posterior.weights().as_slice(), [1.0, 2.0]);
/// assert_eq!(posterior.param("size.rbf.length_scale")?, 1.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct View {
    pub(super) name: Option<String>,
    pub(super) content: Result<Content>,
}

/// A kernel and its points. Those of a Gram matrix are the indices of its rows.
#[derive(Clone, Debug)]
pub(super) struct Content {
    pub kernel: BoxedKernel,
    pub x: Arc<DMatrix<f64>>,
    pub gram: Option<Precomputed>,
}

impl View {
    /// Points with a kernel, whose variance serves as the view's weight. To take the view's columns
    /// from a wider table, use [`Kernel::on`].
    pub fn new(kernel: impl Kernel, x: &(impl Inputs + ?Sized)) -> Self {
        let mut kernel = kernel.boxed();
        if kernel.params().iter().all(|param| param.kind.y_power == 0.0) {
            kernel *= Constant::new(1.0);
        }
        Self {
            name: None,
            content: read_points(x, "x").map(|x| Content { kernel, x: x.into(), gram: None }),
        }
    }

    /// A kernel's matrix on the training examples, in any units. Its parameter `gram.variance`
    /// multiplies it.
    ///
    /// It must be symmetric and positive semi-definite, to within 1e-5 of its largest entry.
    pub fn gram(matrix: &(impl Inputs + ?Sized)) -> Self {
        let gram = read_points(matrix, "the Gram matrix").and_then(checked).map(Precomputed::new);
        Self { name: None, content: gram.map(|gram| Content::of(gram, false)) }
    }

    /// Sets what begins the names of its parameters, which is otherwise such as `view[0]`.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }
}

fn checked(matrix: DMatrix<f64>) -> Result<DMatrix<f64>> {
    let (n, tolerance) = (matrix.nrows(), (SLACK * matrix.amax()).max(f64::MIN_POSITIVE));
    if matrix.ncols() != n {
        let advice = "give a row and a column for each training example";
        return Err(Error::Mismatch {
            what: "columns in the Gram matrix",
            expected: n,
            found: matrix.ncols(),
            advice,
        });
    }
    let refuse = |fault: String| {
        Error::argument(
            "Gram matrix",
            format!("{fault}; give a kernel's values, not distances or scores"),
        )
    };
    if let Some((i, j)) = (0..n)
        .flat_map(|i| (0..i).map(move |j| (i, j)))
        .find(|&(i, j)| (matrix[(i, j)] - matrix[(j, i)]).abs() > tolerance)
    {
        return Err(refuse(format!(
            "it is not symmetric: ({i}, {j}) is {:?} but ({j}, {i}) is {:?}",
            matrix[(i, j)],
            matrix[(j, i)]
        )));
    }
    let stored = CachedCovariance::from_lower(matrix);
    let mut lower = stored.lower()?;
    (0..n).for_each(|i| *lower.get_mut(i, i) += tolerance);
    Cholesky::new(lower, n).map_err(|row| {
        refuse(format!("it is not positive semi-definite, as rows 0 to {row} show"))
    })?;
    Ok(stored.into_matrix())
}

/// Refuses a query that breaks the Cauchy–Schwarz inequality.
fn check_diagonal(training: &DMatrix<f64>, cross: &DMatrix<f64>, diagonal: &[f64]) -> Result<()> {
    let slack = SLACK * training.diagonal().amax();
    let holds = |row: usize, column: usize| {
        let bound = (diagonal[row] + slack).sqrt() * (training[(column, column)] + slack).sqrt();
        cross[(row, column)].abs() <= bound * (1.0 + SLACK)
    };
    let Some(row) =
        (0..cross.nrows()).find(|&row| !(0..cross.ncols()).all(|column| holds(row, column)))
    else {
        return Ok(());
    };
    let reason = format!(
        "row {row} has {:?}, which is too small for its row of the cross matrix; give the kernel of each new example with itself",
        diagonal[row]
    );
    Err(Error::argument("diagonal", reason))
}

/// New examples as one [`View`] describes them.
///
/// ```
/// use covary::multi_view::{MultiView, View, ViewQuery};
/// use covary::prelude::*;
///
/// let (kernel, x, new) = (Rbf::new(2.0), [1.0, 2.0, 7.0], [6.0]);
/// let views = [View::new(kernel.clone(), &x), View::gram(&kernel.matrix(&x, &x)?)];
/// let posterior = MultiView::weighted().condition(&views, &["cat", "cat", "dog"])?;
///
/// let queries = [ViewQuery::new(&new), ViewQuery::gram(&kernel.matrix(&new, &x)?, &[1.0])];
/// assert_eq!(posterior.predict(&queries)?.labels(), ["dog"]);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ViewQuery {
    rows: Result<Arc<DMatrix<f64>>>,
    diagonal: Option<Result<DMatrix<f64>>>,
}

impl ViewQuery {
    /// For a view of points: the new ones, with the same columns.
    pub fn new(x: &(impl Inputs + ?Sized)) -> Self {
        Self { rows: read_points(x, QUERY).map(Arc::new), diagonal: None }
    }

    /// For a Gram matrix: `cross` has a row for each new example and a column for each training one,
    /// and `diagonal` has each new example's kernel with itself.
    pub fn gram(cross: &(impl Inputs + ?Sized), diagonal: &(impl Inputs + ?Sized)) -> Self {
        Self {
            rows: read_points(cross, "the cross matrix").map(Arc::new),
            diagonal: Some(read_points(diagonal, "the diagonal")),
        }
    }
}

impl Content {
    fn of(gram: Precomputed, are_queries: bool) -> Self {
        Self {
            kernel: gram.kernel(Param::default_of(1.0)),
            x: gram.indices(are_queries).into(),
            gram: Some(gram),
        }
    }

    pub fn check(&self, what: &'static str) -> Result<()> {
        self.kernel.check_columns(self.x.ncols())?;
        self.kernel.check_points(Points::of(&self.x), what, |row| row)
    }

    /// The query's points, with a kernel that reaches both them and these.
    pub fn answer(&self, query: &ViewQuery) -> Result<Self> {
        let rows = query.rows.clone()?;
        let answer = match (&self.gram, query.diagonal.clone().transpose()?) {
            (None, None) => {
                ensure_columns("columns in the query", self.x.ncols(), rows.ncols())?;
                Self { x: rows, ..self.clone() }
            }
            (Some(gram), Some(diagonal)) => {
                let advice = "give the cross matrix a row for each new example and a column for each training one";
                let mismatch =
                    |what, expected, found| Err(Error::Mismatch { what, expected, found, advice });
                if !rows.is_empty() && rows.ncols() != self.x.nrows() {
                    return mismatch("columns in the cross matrix", self.x.nrows(), rows.ncols());
                } else if diagonal.len() != rows.nrows() {
                    return mismatch("numbers in the diagonal", rows.nrows(), diagonal.len());
                }
                check_diagonal(&gram.training, &rows, diagonal.as_slice())?;
                Self::of(
                    Precomputed {
                        training: gram.training.clone(),
                        cross: rows,
                        diagonal: diagonal.data.into(),
                    },
                    true,
                )
            }
            (None, Some(_)) => {
                return Err(Error::argument(
                    "query",
                    "the view is of points; use `ViewQuery::new`",
                ));
            }
            (Some(_), None) => {
                return Err(Error::argument(
                    "query",
                    "the view is a Gram matrix; use `ViewQuery::gram`",
                ));
            }
        };
        answer.check(QUERY).map(|()| answer)
    }
}

/// Makes each view's content, and checks that all have as many rows as the first.
pub(super) fn each_view<T>(
    items: impl IntoIterator<Item = T>,
    make: impl Fn(T) -> Result<Content>,
) -> Result<Vec<Content>> {
    let mut contents: Vec<Content> = Vec::new();
    for (index, item) in items.into_iter().enumerate() {
        let content = make(item).and_then(|content| {
            match contents.first().map(|first| (first.x.nrows(), content.x.nrows())) {
                Some((expected, found)) if expected != found => Err(Error::Mismatch {
                    what: "rows",
                    expected,
                    found,
                    advice: "describe the same examples in every view",
                }),
                _ => Ok(content),
            }
        });
        contents.push(content.map_err(|error| error.within("view", index))?);
    }
    Ok(contents)
}
