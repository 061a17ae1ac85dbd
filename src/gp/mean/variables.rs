//! What a basis reads of a point: some of its columns, with any place on a sphere in coordinates that have no seam.

use crate::error::counted;
use crate::kernels::{MOST_COLUMNS, cartesian, jacobian};
use crate::numeric::{Points, Scratch, vector};
use crate::{Error, Result};
use nalgebra::{MatrixXx3, Vector3};
use std::f64::consts::FRAC_1_SQRT_2;

/// A column that one `on` asked of another that gave fewer.
pub(super) const ABSENT: usize = usize::MAX;

#[derive(Clone, Default)]
pub(crate) struct Selection {
    /// `None` for all.
    pub columns: Option<Vec<usize>>,
    /// A name for each of those, or none.
    pub names: Vec<String>,
    /// The latitudes and longitudes among all the columns, once a model has said which they are.
    pub places: Option<Vec<[usize; 2]>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Variable {
    Column(usize),
    /// A latitude and a longitude, and the vector by which their point on the unit sphere is multiplied.
    Place([usize; 2], [f64; 3]),
}

/// The variables for a `place` of some points. Over a small region the three coordinates would make a bowl of a plane.
fn of_place(place: [usize; 2], x: Points<'_>) -> Vec<(Variable, String)> {
    let points = cartesian(x.column(place[0]), x.column(place[1]), 1.0);
    let points = MatrixXx3::from_column_slice(&points);
    let centre = points.row_mean().transpose().normalize();
    let is_region = (&points * centre).iter().all(|&cosine| cosine > FRAC_1_SQRT_2);
    let east = Vector3::z().cross(&centre).try_normalize(1e-9).unwrap_or(Vector3::y());
    let axes = match is_region {
        true => vec![
            (centre.cross(&east).map(f64::to_degrees), "degrees north"),
            (east.map(f64::to_degrees), "degrees east"),
        ],
        false => vec![
            (Vector3::x(), "cos lat·cos lon"),
            (Vector3::y(), "cos lat·sin lon"),
            (Vector3::z(), "sin lat"),
        ],
    };
    axes.into_iter()
        .map(|(axis, name)| (Variable::Place(place, axis.into()), name.into()))
        .collect()
}

impl Selection {
    /// Each variable for points like these, with its name.
    pub(super) fn variables(&self, x: Points<'_>) -> Result<Vec<(Variable, String)>> {
        let columns = x.columns();
        let chosen = self.columns.clone().unwrap_or_else(|| (0..columns).collect());
        let fault = if chosen.len() > MOST_COLUMNS {
            Some(format!("`on` was given more than {MOST_COLUMNS} columns; give fewer"))
        } else if chosen.contains(&ABSENT) {
            Some(
                "its first `on` asks for a column that the second does not give; call `on` once"
                    .into(),
            )
        } else if ![0, chosen.len()].contains(&self.names.len()) {
            Some(format!(
                "it has {} but reads {}; give one for each",
                counted(self.names.len(), "name"),
                counted(chosen.len(), "column")
            ))
        } else {
            let absent = chosen.iter().find(|&&column| column >= columns);
            absent.map(|column| {
                format!(
                    "it asks for column {column} of {}, and they count from 0",
                    counted(columns, "column")
                )
            })
        };
        fault.map_or(Ok(()), |reason| Err(Error::argument("basis", reason)))?;

        let places = Vec::from_iter(
            self.places
                .iter()
                .flatten()
                .filter(|place| place.iter().all(|own| chosen.contains(own))),
        );
        let mut variables = Vec::new();
        for (index, &column) in chosen.iter().enumerate() {
            let name = || {
                self.names.get(index).map_or_else(
                    || format!("column {column}"),
                    |name| name.escape_debug().to_string(),
                )
            };
            match places.iter().find(|place| place.contains(&column)) {
                None => variables.push((Variable::Column(column), name())),
                Some(&&place) if place[0] == column => variables.extend(of_place(place, x)),
                Some(_) => {}
            }
        }
        Ok(variables)
    }
}

/// The value of each of some `variables` at a `point`, or its derivative `by` a column.
pub(super) fn values_of(
    variables: &[(Variable, String)],
    point: &[f64],
    by: Option<usize>,
) -> Scratch {
    let mut values = Scratch::new(variables.len());
    for (value, &(variable, _)) in values.iter_mut().zip(variables) {
        *value = match (variable, by) {
            (Variable::Column(column), None) => point[column],
            (Variable::Column(column), Some(by)) => f64::from(column == by),
            (Variable::Place([north, east], axis), None) => {
                vector::dot(&cartesian(&[point[north]], &[point[east]], 1.0), &axis)
            }
            (Variable::Place(place, axis), Some(by)) => {
                let slopes = jacobian(Points::one(&place.map(|column| point[column])), 0, 1.0);
                place
                    .iter()
                    .position(|&column| column == by)
                    .map_or(0.0, |own| vector::dot(&slopes.map(|row| row[own]), &axis))
            }
        };
    }
    values
}
