//! The parameters that every radial kernel has, and the axes along which it measures.

use super::{KernelSpec, KeyValue};
use crate::error::counted;
use crate::numeric::{Points, Scratch, cos_pi, select_columns, sin_pi};
use crate::params::{Domain, Kind, NamedParam, Param, Role};

/// The most columns that a kernel can list.
pub(crate) const MOST_COLUMNS: usize = 1 << 16;

/// The variance, the length scales, and any angle by which the first two of those are turned.
#[derive(Clone, Debug)]
pub(crate) struct Scales {
    pub variance: Param,
    lengths: Vec<Param>,
    is_per_column: bool,
    pub angle: Option<Param>,
}

impl Scales {
    pub fn isotropic(length: Param) -> Self {
        Self { is_per_column: false, ..Self::per_column([length]) }
    }

    pub fn per_column(lengths: impl IntoIterator<Item: Into<Param>>) -> Self {
        let lengths = lengths.into_iter().take(MOST_COLUMNS + 1).map(Into::into).collect();
        Self { variance: Param::default_of(1.0), lengths, is_per_column: true, angle: None }
    }

    pub fn restore(spec: &KernelSpec) -> Self {
        let scales = match spec.get("length_scale") {
            Some(KeyValue::Each(lengths)) => Self::per_column(lengths),
            _ => Self::isotropic(spec.param("length_scale")),
        };
        Self { variance: spec.param("variance"), angle: spec.list("angle").pop(), ..scales }
    }

    pub fn declare(&self) -> Vec<NamedParam> {
        let lengths = self.lengths.iter().enumerate().map(|(column, length)| {
            if !self.is_per_column {
                return NamedParam::new("length_scale", length, Kind::length_scale());
            }
            let columns =
                Some(if self.angle.is_some() && column < 2 { vec![0, 1] } else { vec![column] });
            NamedParam::new(
                format!("length_scale[{column}]"),
                length,
                Kind { columns, ..Kind::length_scale() },
            )
        });
        let of_angle = || Kind::new(0.0, 0.0, Domain::Real).with_role(Role::Angle);
        [NamedParam::new("variance", &self.variance, Kind::variance())]
            .into_iter()
            .chain(lengths)
            .chain(self.angle.iter().map(|angle| NamedParam::new("angle", angle, of_angle())))
            .collect()
    }

    pub(super) fn accepts(&self, columns: usize) -> Result<(), String> {
        Err(match self.lengths.len() {
            count if count > MOST_COLUMNS => {
                format!("it has more than {MOST_COLUMNS} length scales, which is the limit")
            }
            0 => "it has no length scales; give one for each column".into(),
            1 if self.angle.is_some() => {
                "it has an angle but one length scale; make it with `ard`, on two columns or more"
                    .into()
            }
            count if self.is_per_column && count != columns && columns > 0 => format!(
                "it has {} but sees {}; give one for each column, or choose columns with `on`",
                counted(count, "length scale"),
                counted(columns, "column")
            ),
            _ => return Ok(()),
        })
    }

    /// The variance, the length scales, the turn, and the parameters that follow.
    pub(super) fn split<'a>(&self, theta: &'a [f64]) -> (f64, &'a [f64], Turn, &'a [f64]) {
        let (lengths, rest) = theta[1..].split_at(self.lengths.len());
        let (angle, rest) = rest.split_at(usize::from(self.angle.is_some()));
        let half_turns = angle.first().map(|degrees| degrees % 360.0 / 180.0);
        (theta[0], lengths, Turn(half_turns.map(|own| (cos_pi(own), sin_pi(own)))), rest)
    }
}

/// The cosine and sine of any angle from the first column towards the second.
#[derive(Clone, Copy)]
pub(super) struct Turn(pub Option<(f64, f64)>);

impl Turn {
    /// Runs `work` on each of some points as the turned axes measure them. The first `places` are places and the rest are directions.
    pub fn with_points<const N: usize, R>(
        self,
        points: [Points<'_>; N],
        places: usize,
        work: impl FnOnce([Points<'_>; N]) -> R,
    ) -> R {
        let Some((cos, sin)) = self.0 else { return work(points) };
        // Turning about one of the places keeps the digits of those that are far from the origin.
        let pivot = [0, 1].map(|column| points[places - 1].column(column)[0]);
        let copies: [Scratch; N] = std::array::from_fn(|index| {
            let (x, [a, b]) = (points[index], if index < places { pivot } else { [0.0; 2] });
            let mut copy = select_columns(x, 0..x.columns());
            let (along, across) = copy.split_at_mut(x.len());
            for (p, q) in along.iter_mut().zip(across) {
                (*p, *q) = (cos * (*p - a) + sin * (*q - b), cos * (*q - b) - sin * (*p - a));
            }
            copy
        });
        work(std::array::from_fn(|index| Points::from_columns(&copies[index], points[index].len())))
    }

    /// What a slope along one of the turned axes adds to that along each of two columns.
    pub fn shares(self, axis: usize) -> [(usize, f64); 2] {
        match (self.0, axis) {
            (Some((cos, sin)), 0) => [(0, cos), (1, sin)],
            (Some((cos, sin)), 1) => [(0, -sin), (1, cos)],
            _ => [(axis, 1.0), (axis, 0.0)],
        }
    }
}

/// Within a radial kernel's `impl`, defines that builder.
macro_rules! with_angle {
    () => {
        /// Turns the first two length scales of an [`ard`](Self::ard) kernel by the parameter `angle`, which `fit` learns. The first
        /// then measures along the direction that lies so many `degrees` from the first column towards the second, and the second
        /// across it. Those two columns must have one unit.
        #[must_use]
        pub fn with_angle(mut self, degrees: impl Into<Param>) -> Self {
            self.scales.angle = Some(degrees.into());
            self
        }
    };
}

pub(crate) use with_angle;
