//! Basis functions, for the mean of a Gaussian process and for linear regression.

use super::variables::{ABSENT, Selection, Variable, values_of};
use crate::kernels::{MOST_COLUMNS, finite_difference};
use crate::numeric::{Points, Scratch, memory, row_major};
use crate::params::Domain;
use crate::{Error, Result};
use nalgebra::DMatrix;
use std::borrow::Borrow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

const MOST_FUNCTIONS: usize = 1 << 14;

/// A list of up to 16,384 functions of a point, for [`Mean::basis`](crate::gp::Mean::basis) and
/// [`LinearModel`](crate::linear::LinearModel).
///
/// ```
/// use covary::prelude::*;
///
/// let wave = Basis::new(|x| [1.0, x[0].sin(), x[0].cos()]);
/// let (x, y) = ([0.0, 1.0, 2.0, 3.0], [0.0, 1.0, 2.0, 3.0].map(|x: f64| 5.0 + 2.0 * x.sin()));
/// let posterior = Gp::new(Rbf::new(1.0)).with_mean(wave).condition(&x, &y)?;
/// approx::assert_relative_eq!(posterior.mean_at(&[50.0])?, 5.0 + 2.0 * 50f64.sin(), epsilon = 1e-9);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct Basis {
    form: BasisForm,
    pub(crate) selection: Selection,
}

/// Lends the functions' values at a point to its second argument.
type Functions = Arc<dyn Fn(&[f64], &mut dyn FnMut(&[f64])) + Send + Sync>;

#[derive(Clone)]
enum BasisForm {
    Polynomial(u32),
    Functions(Functions),
}

impl Basis {
    /// Functions of your own. `functions` gives all their values at a point, as an array or a `Vec`
    /// of the same length everywhere.
    ///
    /// Their derivatives, where a slope needs them, come from finite differences and keep about nine
    /// digits.
    pub fn new<V: AsRef<[f64]>>(functions: impl Fn(&[f64]) -> V + Send + Sync + 'static) -> Self {
        let form =
            BasisForm::Functions(Arc::new(move |point, read| read(functions(point).as_ref())));
        Self { form, selection: Selection::default() }
    }

    /// Every product of up to `degree` columns, lower degrees first: 1, x₀, x₁, x₀², x₀x₁, x₁², …
    ///
    /// As the mean of a kernel that is [on a sphere](crate::Kernel::on_sphere), it has no seam either. If the rows lie within 45° of their
    /// centre, it sees a latitude and its longitude as degrees north and east on the tangent plane there. If not, it sees three Cartesian coordinates.
    pub fn polynomial(degree: u32) -> Self {
        Self { form: BasisForm::Polynomial(degree), selection: Selection::default() }
    }

    /// The basis on these columns alone, which it sees in this order.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// // A map in two columns, and a trend in the third.
    /// let trend = Basis::polynomial(1).on([2]).with_names(["height"]);
    /// let x = [[0.0, 0.0, 10.0], [1.0, 0.0, 30.0], [0.0, 1.0, 20.0]];
    /// let posterior = Gp::new(Matern::new(1.0).on([0, 1])).with_mean(trend).condition(&x, &[9.0, 7.0, 8.0])?;
    /// assert!(posterior.to_string().contains("height"));
    /// approx::assert_relative_eq!(posterior.mean_coefficients()?.mean()[1], -0.1, epsilon = 1e-12);
    /// # Ok::<(), covary::Error>(())
    /// ```
    #[must_use]
    pub fn on(mut self, columns: impl IntoIterator<Item: Borrow<usize>>) -> Self {
        let outer =
            Vec::from_iter(columns.into_iter().take(MOST_COLUMNS + 1).map(|own| *own.borrow()));
        let through = |inner: Vec<usize>| {
            inner.iter().map(|&own| outer.get(own).copied().unwrap_or(ABSENT)).collect()
        };
        self.selection.columns = Some(self.selection.columns.map_or(outer.clone(), through));
        self
    }

    /// Names the columns that it sees, for the table of a polynomial's coefficients.
    #[must_use]
    pub fn with_names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.selection.names = names.into_iter().take(MOST_COLUMNS + 1).map(Into::into).collect();
        self
    }

    /// For points in which these are latitudes and longitudes, unless it knows already.
    pub(crate) fn with_places(mut self, places: Vec<[usize; 2]>) -> Self {
        if self.degree().is_some() {
            self.selection.places.get_or_insert(places);
        }
        self
    }

    /// The degree, unless the functions are a user's.
    pub(crate) fn degree(&self) -> Option<u32> {
        match self.form {
            BasisForm::Polynomial(degree) => Some(degree),
            BasisForm::Functions(_) => None,
        }
    }

    /// The functions for points like some `examples`. Polynomials are in x − `centre`.
    pub(crate) fn features(&self, examples: Points<'_>, centre: &[f64]) -> Result<Features> {
        let (mut count, mut steps, variables) =
            (0, Vec::new(), self.selection.variables(examples)?);
        match &self.form {
            BasisForm::Functions(functions) => functions(
                &values_of(&variables, &row_major(examples.row(0)), None),
                &mut |values| count = values.len(),
            ),
            &BasisForm::Polynomial(degree) => {
                steps = monomials(degree, &variables);
                count = steps.len() + 1;
            }
        }
        if !(1..=MOST_FUNCTIONS).contains(&count) {
            let found = if count == 0 { "no" } else { "too many" };
            return Err(Error::argument(
                "basis",
                format!("it has {found} functions; give 1 to {MOST_FUNCTIONS}"),
            ));
        }
        let own = |(variable, _): &(Variable, _)| {
            if let Variable::Column(column) = variable { centre[*column] } else { 0.0 }
        };
        let centre = variables.iter().filter(|_| !centre.is_empty()).map(own).collect();
        Ok(Features {
            form: self.form.clone(),
            count,
            steps,
            variables: Some(variables.into()),
            centre,
            what: "the basis",
        })
    }
}

/// Each monomial after the constant, as an earlier one times a variable. It stops past the limit.
fn monomials(degree: u32, variables: &[(Variable, String)]) -> Vec<(usize, usize)> {
    let (mut steps, mut highest) = (Vec::<(usize, usize)>::new(), 0..1usize);
    for _ in 0..degree {
        for parent in highest.clone() {
            if steps.len() >= MOST_FUNCTIONS {
                return steps;
            }
            // On a sphere z² is 1 − x² − y².
            let first = |last: usize| {
                last + usize::from(matches!(variables[last].0, Variable::Place(_, [0.0, 0.0, 1.0])))
            };
            let first = parent.checked_sub(1).map_or(0, |step| first(steps[step].1));
            steps.extend((first..variables.len()).map(|variable| (parent, variable)));
        }
        if highest.end == steps.len() + 1 {
            break;
        }
        highest = highest.end..steps.len() + 1;
    }
    steps
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.degree() {
            Some(degree) => write!(f, "polynomial of degree {degree}"),
            None => f.write_str("custom basis"),
        }?;
        self.selection.columns.iter().try_for_each(|columns| write!(f, " on {columns:?}"))
    }
}

impl fmt::Debug for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Basis({self})")
    }
}

/// A basis for points with a known number of columns.
#[derive(Clone)]
pub(crate) struct Features {
    form: BasisForm,
    pub count: usize,
    steps: Vec<(usize, usize)>,
    /// With their names. `None` if they are the columns as they stand.
    variables: Option<Arc<[(Variable, String)]>>,
    /// Of the variables, or empty for the origin.
    centre: Vec<f64>,
    what: &'static str,
}

impl Features {
    pub(crate) fn of_mean(function: impl Fn(&[f64]) -> f64 + Send + Sync + 'static) -> Self {
        let Basis { form, .. } = Basis::new(move |point| [function(point)]);
        Self {
            form,
            count: 1,
            steps: Vec::new(),
            variables: None,
            centre: Vec::new(),
            what: "the mean function",
        }
    }

    /// Sets the column-major `out`, with a row for each point, to the functions or to their
    /// derivatives `by` a column. Errors give each point its `original_row`.
    pub fn fill(
        &self,
        x: Points<'_>,
        by: Option<usize>,
        original_row: &dyn Fn(usize) -> usize,
        out: &mut [f64],
    ) -> Result<()> {
        let mut values = Scratch::new(self.count);
        for i in 0..x.len() {
            let (point, row) = (row_major(x.row(i)), original_row(i));
            let found = self.evaluate(&point, &mut values);
            if found != self.count {
                let reason = format!(
                    "it gives {found} values at row {row} but {} elsewhere; give the same number at every point",
                    self.count
                );
                return Err(Error::argument("basis", reason));
            }
            by.into_iter().for_each(|column| self.differentiate(&point, column, &mut values));
            for (column, &value) in values.iter().enumerate() {
                if !value.is_finite() {
                    let advice =
                        "it must be finite at every point, and so must any slope that is asked for";
                    return Err(Error::NotFinite { what: self.what, row, column, value, advice });
                }
                out[i + column * x.len()] = value;
            }
        }
        Ok(())
    }

    /// The functions at the points, a row each.
    pub fn matrix(&self, x: Points<'_>, rows: &[usize]) -> Result<DMatrix<f64>> {
        let mut matrix = memory::zero_matrix(x.len(), self.count)?;
        self.fill(x, None, &|i| rows[i], matrix.as_mut_slice())?;
        Ok(matrix)
    }

    /// Returns the number of values that the basis gave.
    fn evaluate(&self, point: &[f64], values: &mut [f64]) -> usize {
        let (mut found, variables) = (self.count, self.variables_at(point, None));
        if let BasisForm::Functions(functions) = &self.form {
            functions(&variables, &mut |given| {
                found = given.len();
                if found == values.len() {
                    values.copy_from_slice(given)
                } else {
                    values.fill(f64::NAN)
                }
            });
            return found;
        }
        values[0] = 1.0;
        for (step, &(parent, column)) in self.steps.iter().enumerate() {
            values[step + 1] = values[parent] * self.centred(&variables, column);
        }
        found
    }

    /// Turns the functions' values into their derivatives.
    fn differentiate(&self, point: &[f64], by: usize, values: &mut [f64]) {
        if matches!(self.form, BasisForm::Functions(_)) {
            // Each function has its own scale, and so its own step. They try the same nodes.
            let nodes = RefCell::new(HashMap::new());
            for (function, slope) in values.chunks_exact_mut(1).enumerate() {
                let fill = |point: &[f64], value: &mut [f64]| {
                    value[0] = nodes.borrow_mut().entry(point[by].to_bits()).or_insert_with(|| {
                        let mut all = Scratch::new(self.count);
                        self.evaluate(point, &mut all);
                        all
                    })[function];
                };
                finite_difference(&fill, point, by, Domain::Real, slope);
            }
            return;
        }
        let (monomials, slopes) = (Scratch::copy_of(values), values);
        let [variables, rates] = [None, Some(by)].map(|by| self.variables_at(point, by));
        slopes[0] = 0.0;
        for (step, &(parent, column)) in self.steps.iter().enumerate() {
            slopes[step + 1] = slopes[parent] * self.centred(&variables, column)
                + rates[column] * monomials[parent];
        }
    }

    fn variables_at(&self, point: &[f64], by: Option<usize>) -> Scratch {
        self.variables
            .as_ref()
            .map_or_else(|| Scratch::copy_of(point), |variables| values_of(variables, point, by))
    }

    fn centred(&self, variables: &[f64], index: usize) -> f64 {
        variables[index] - self.centre.get(index).unwrap_or(&0.0)
    }

    /// What each function is called.
    pub fn names(&self) -> Vec<String> {
        let Some(variables) =
            self.variables.as_ref().filter(|_| matches!(self.form, BasisForm::Polynomial(_)))
        else {
            return (0..self.count).map(|index| format!("function {index}")).collect();
        };
        let mut names = vec!["intercept".to_owned()];
        for &(parent, variable) in &self.steps {
            let own = &variables[variable].1;
            names.push(if parent == 0 {
                own.clone()
            } else {
                format!("{} × {own}", names[parent])
            });
        }
        names
    }

    /// The matrix that turns coefficients of these functions into those of the basis as written.
    pub fn uncentring(&self) -> DMatrix<f64> {
        let mut expansions = DMatrix::identity(self.count, self.count);
        if self.centre.is_empty() {
            return expansions;
        }
        // Each monomial is known by its columns, in ascending order.
        let mut factors = vec![Vec::new()];
        for &(parent, column) in &self.steps {
            factors.push([&factors[parent][..], &[column]].concat());
        }
        let index: HashMap<&[usize], usize> = factors.iter().map(Vec::as_slice).zip(0..).collect();
        for (step, &(parent, column)) in self.steps.iter().enumerate() {
            let earlier = expansions.column(parent).clone_owned();
            expansions.set_column(step + 1, &(&earlier * -self.centre[column]));
            for (term, coefficient) in earlier.iter().enumerate().filter(|(_, own)| **own != 0.0) {
                let mut raised = factors[term].clone();
                raised.insert(raised.partition_point(|&other| other < column), column);
                expansions[(index[&raised[..]], step + 1)] += coefficient;
            }
        }
        expansions
    }
}
