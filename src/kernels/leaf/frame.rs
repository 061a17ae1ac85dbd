//! The axes of the kernels that depend on the origin, which `fit` moves to the middle of the data.
//!
//! Beside a learned intercept, the origin does not change which functions they can be. But a fitted
//! intercept is then taken as known, and far from the data that would fix the slope as well. Far
//! from the origin, too, rounding takes the differences between the dot products. Likewise a column
//! that is tiny beside another would be lost, so it gets a unit of its own.

use super::{Contraction, KernelSpec, KeyType, MarkovTerm, Moving, PlanarProcess};
use crate::Result;
use crate::numeric::{Dual, Points, Scratch, select_columns, vector};
use crate::params::{Domain, Kind, NamedParam, Param, Role};

/// A column that reaches less than this share as far as the widest gets a unit.
const TINY: f64 = 1.0 / 30.0;
/// Unless fewer rows than this rise above its least value, as at the edge of an image.
const LEAST_ROWS: usize = 4;

/// Parameters for the first columns, in the slots after a kernel's own. For the rest the origin is 0
/// and the unit 1.
#[derive(Clone, Debug, Default)]
pub(crate) struct Frame {
    pub origin: Vec<Param>,
    pub unit: Vec<Param>,
}

impl Frame {
    /// The one that a leaf's `slots` hold.
    pub fn among(slots: &[NamedParam]) -> Self {
        let list = |prefix| {
            let own = slots.iter().filter(|slot| slot.kind.role == Role::Origin);
            own.filter(|slot| slot.name.starts_with(prefix))
                .map(|slot| slot.param.clone())
                .collect()
        };
        Self { origin: list("origin["), unit: list("unit[") }
    }

    /// The one that suits these points, with their mean square distance from its origin as the offset.
    pub fn of_points(x: Points<'_>, variance: &Param) -> Placement {
        let columns = || (0..x.columns()).map(|column| x.column(column));
        let origin = Vec::from_iter(columns().map(vector::average));
        let reaches = Vec::from_iter(
            columns()
                .zip(&origin)
                .map(|(x, origin)| x.iter().fold(0.0, |reach, x| (x - origin).abs().max(reach))),
        );
        let widest = reaches.iter().copied().fold(0.0, f64::max);
        let mut unit = Vec::from_iter(columns().zip(&reaches).map(|(x, reach)| {
            let (share, least) = (reach / widest, x.iter().copied().fold(f64::INFINITY, f64::min));
            let is_tiny = share < TINY && x.iter().filter(|&&x| x > least).count() >= LEAST_ROWS;
            // A variance that the user has tied down is in the columns' own units.
            if variance.is_plain() && is_tiny && share.is_normal() { share } else { 1.0 }
        }));
        let squares = columns()
            .zip(origin.iter().zip(&unit))
            .flat_map(|(x, (origin, unit))| x.iter().map(move |x| ((x - origin) / unit).powi(2)));
        let mean_square = (squares.sum::<f64>() / x.len() as f64).min(f64::MAX);
        unit.truncate(unit.iter().rposition(|&unit| unit != 1.0).map_or(0, |last| last + 1));
        let [origin, unit] = [origin, unit].map(|list| list.into_iter().map(Param::new).collect());
        Placement { frame: Self { origin, unit }, offset: Param::new(mean_square) }
    }

    pub fn restore(spec: &KernelSpec) -> Self {
        Self { origin: spec.list("origin"), unit: spec.list("unit") }
    }

    pub fn is_empty(&self) -> bool {
        self.origin.is_empty() && self.unit.is_empty()
    }

    /// The kernel's `own` parameters, and then these.
    pub fn declare(&self, mut own: Vec<NamedParam>) -> Vec<NamedParam> {
        own.iter_mut().for_each(|named| named.kind.is_centred = !self.origin.is_empty());
        let lists =
            [("origin", &self.origin, Kind::location()), ("unit", &self.unit, Kind::number())];
        for (name, list, kind) in lists {
            own.extend(list.iter().enumerate().map(|(column, param)| {
                NamedParam::new(
                    format!("{name}[{column}]"),
                    param,
                    kind.clone().with_role(Role::Origin),
                )
            }));
        }
        own
    }

    /// The origin and the units, in a `theta` that goes on from the kernel's own.
    pub fn values<'a>(&self, theta: &'a [f64]) -> [&'a [f64]; 2] {
        theta[..self.origin.len() + self.unit.len()].split_at(self.origin.len()).into()
    }

    /// Runs `work` on the points in this frame.
    pub fn around<const N: usize>(
        &self,
        theta: &[f64],
        points: [Points<'_>; N],
        work: impl FnOnce([Points<'_>; N]),
    ) {
        if self.is_empty() {
            return work(points);
        }
        let copies = points.map(|x| transformed(x, self.values(theta)));
        work(std::array::from_fn(|i| Points::from_columns(&copies[i], points[i].len())));
    }

    /// The same for points that move.
    pub fn around_moving(
        &self,
        theta: &[f64],
        points: [Moving<'_>; 2],
        work: impl FnOnce([Moving<'_>; 2]),
    ) {
        let along = points.map(|x| transformed(x.along, [&[], self.values(theta)[1]]));
        self.around(theta, points.map(|x| x.at), |at| {
            work([0, 1].map(|i| Moving::new(at[i], &along[i])))
        });
    }

    /// Passes on the derivatives by its parameters, given that `by_dot` and the points in this frame.
    pub fn differentiate(
        &self,
        theta: &[f64],
        by_dot: &[f64],
        [a, b]: [Points<'_>; 2],
        sink: &mut Contraction<'_>,
    ) {
        let [origin, unit] = self.values(theta);
        for j in 0..a.columns() {
            let rate = -unit.get(j).map_or(1.0, |unit| unit.recip());
            if j < origin.len() {
                let mut block = Scratch::copy_of(by_dot);
                vector::outer_map(&mut block, a.column(j), b.column(j), move |by_dot, a, b| {
                    rate * by_dot * (a + b)
                });
                sink.add(j, &mut block);
            }
            if j < unit.len() {
                let mut block = Scratch::copy_of(by_dot);
                vector::outer_map(&mut block, a.column(j), b.column(j), move |by_dot, a, b| {
                    2.0 * rate * by_dot * a * b
                });
                sink.add(origin.len() + j, &mut block);
            }
        }
    }
}

/// (x − origin)/unit.
fn transformed(x: Points<'_>, [origin, unit]: [&[f64]; 2]) -> Scratch {
    let mut copy = select_columns(x, 0..x.columns());
    for (j, column) in copy.chunks_exact_mut(x.len()).enumerate() {
        let (origin, rate) =
            (*origin.get(j).unwrap_or(&0.0), unit.get(j).map_or(1.0, |unit| unit.recip()));
        vector::map(column, move |x| (x - origin) * rate);
    }
    copy
}

/// A frame, and a number that is added to what a kernel measures in it, so that the level at the origin
/// has an error bar too. Only with a frame does that have a slot.
#[derive(Clone, Debug)]
pub(crate) struct Placement {
    pub frame: Frame,
    pub offset: Param,
}

impl Placement {
    /// Those of a kernel that has only a variance of its own.
    pub const KEYS: &[(&str, KeyType)] = &[
        ("variance", KeyType::Param),
        ("offset", KeyType::Param),
        ("origin", KeyType::Params),
        ("unit", KeyType::Params),
    ];

    pub fn none() -> Self {
        Self { frame: Frame::default(), offset: Param::new(0.0) }
    }

    pub fn restore(spec: &KernelSpec) -> Result<Self, String> {
        match (Frame::restore(spec), spec.list("offset").pop()) {
            (frame, Some(_)) if frame.is_empty() => {
                Err("with no `origin` it has no `offset`; remove it".into())
            }
            (frame, offset) => Ok(Self { frame, offset: offset.unwrap_or(Param::new(0.0)) }),
        }
    }

    /// The parameters of a kernel that has only this `variance` of its own, per x to this `power`.
    pub fn declare(&self, variance: &Param, power: f64) -> Vec<NamedParam> {
        let kind = |y_power, x_power, role| {
            Kind::new(y_power, x_power, Domain::NonNegative).with_role(role)
        };
        let variance = NamedParam::new("variance", variance, kind(2.0, -power, Role::Magnitude));
        let offset = NamedParam::new("offset", &self.offset, kind(0.0, power, Role::Origin));
        self.frame.declare(
            [variance].into_iter().chain((!self.frame.is_empty()).then_some(offset)).collect(),
        )
    }

    /// For a kernel on one column, whose `process` takes the origin as its first value.
    pub fn markov_terms(
        &self,
        process: &'static dyn PlanarProcess,
        theta: &[f64],
    ) -> Option<Vec<MarkovTerm>> {
        if self.frame.is_empty() {
            let [variance] = Dual::<1>::variables(theta);
            return Some(vec![MarkovTerm::planar(process, variance, [Dual::ZERO; 2])]);
        }
        (self.frame.origin.len() == 1 && self.frame.unit.is_empty()).then(|| {
            let [variance, offset, origin] = Dual::<3>::variables(theta);
            let own = MarkovTerm::planar(process, variance, [origin, Dual::ZERO]);
            vec![own, MarkovTerm::constant(variance * offset)]
        })
    }

    /// For a kernel on one column. At unit variance, `of_pair` gives k and the rates at which it grows as both points are
    /// shifted, and as both are scaled.
    #[inline(always)]
    pub fn differentiate_on_line(
        &self,
        theta: &[f64],
        points: [Points<'_>; 2],
        sink: &mut Contraction<'_>,
        of_pair: impl Fn(f64, f64) -> [f64; 3],
    ) {
        let (variance, offset, frame) = self.split(theta);
        let [origin, unit] = self.frame.values(frame);
        let (rate, mut block) =
            (-variance / unit.first().unwrap_or(&1.0), Scratch::new(sink.len()));
        self.frame.around(frame, points, |[a, b]| {
            let (a, b) = (a.column(0), b.column(0));
            vector::outer_map(&mut block, a, b, |_, a, b| of_pair(a, b)[0] + offset);
            sink.add(0, &mut block);
            if !frame.is_empty() {
                block.fill(variance);
                sink.add(1, &mut block);
            }
            if !origin.is_empty() {
                vector::outer_map(&mut block, a, b, |_, a, b| rate * of_pair(a, b)[1]);
                sink.add(2, &mut block);
            }
            if !unit.is_empty() {
                vector::outer_map(&mut block, a, b, |_, a, b| rate * of_pair(a, b)[2]);
                sink.add(2 + origin.len(), &mut block);
            }
        });
    }

    /// The variance, the offset and the frame's values.
    pub fn split<'a>(&self, theta: &'a [f64]) -> (f64, f64, &'a [f64]) {
        if self.frame.is_empty() { (theta[0], 0.0, &[]) } else { (theta[0], theta[1], &theta[2..]) }
    }
}
