//! The saved form of a kernel, which people can also write by hand.

use super::custom::Custom;
use super::leaf::Leaf;
use super::origin::Frame;
use super::{
    BoxedKernel, Constant, Cosine, Kernel, Linear, Matern, Node, Periodic, Polynomial,
    RationalQuadratic, Rbf, Tree,
};
use crate::params::{NamedParam, Param, Table};
use crate::saved::{self, Saved, SavedParam, SavedParams, Version, saved_type};
use crate::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize};
use std::any::Any;
use std::cell::Cell;

/// Lists of terms within lists. Each is two levels of JSON, whose readers commonly stop at 128.
const MOST_LEVELS: usize = 50;

/// A leaf, a sum or a product, put on a sphere, then on columns, then under a name.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedKernel {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub covary_format: Option<Version>,
    r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    on: Option<Vec<usize>>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    on_sphere: Option<f64>,
    #[serde(default, deserialize_with = "nested", skip_serializing_if = "Option::is_none")]
    terms: Option<Vec<SavedKernel>>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    nu: Option<f64>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    degree: Option<u32>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    variance: Option<SavedParam>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    period: Option<SavedParam>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    length_scale: Option<SavedParams>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    alpha: Option<SavedParam>,
    #[serde(default, deserialize_with = "saved::given", skip_serializing_if = "Option::is_none")]
    offset: Option<SavedParam>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    origin: Vec<SavedParam>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unit: Vec<SavedParam>,
}

fn too_deep() -> Error {
    Error::argument(
        "kernel",
        format!(
            "its terms are nested more than {MOST_LEVELS} levels deep, which is the limit when saved; write it as a flatter sum or product"
        ),
    )
}

/// Counts the depth, since not every format does, and the stack is finite.
fn nested<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<SavedKernel>>, D::Error> {
    thread_local!(static LEVELS: Cell<usize> = const { Cell::new(0) });
    let above = LEVELS.get();
    if above >= MOST_LEVELS {
        return Err(serde::de::Error::custom(too_deep()));
    }
    LEVELS.set(above + 1);
    let terms = Option::deserialize(deserializer);
    LEVELS.set(above);
    terms
}

impl SavedKernel {
    fn of(mut tree: &Tree, slots: &[NamedParam], levels: usize) -> Result<Self> {
        let mut saved = Self::default();
        if let Node::Named(name, child) = &tree.node {
            (saved.name, tree) = (Some(name.clone()), child);
        }
        if let Node::Columns(columns, child) = &tree.node {
            (saved.on, tree) = (Some(columns.clone()), child);
        }
        if let Node::Sphere(radius, child) = &tree.node {
            (saved.on_sphere, tree) = (Some(*radius), child);
        }
        let (r#type, terms) = match &tree.node {
            Node::Leaf(leaf) => return saved.with_leaf(&**leaf, slots),
            _ if levels >= MOST_LEVELS => return Err(too_deep()),
            Node::Product(factors) => ("product", &factors[..]),
            Node::Sum(terms) => ("sum", &terms[..]),
            // What is wrapped in another order becomes the one term of a sum.
            _ => ("sum", std::slice::from_ref(tree)),
        };
        if terms.is_empty() {
            return Err(Error::kernel(
                r#type,
                "it has no terms, so cannot be saved; use a `Constant`",
            ));
        }
        let terms = super::tree::placed(terms, 0)
            .map(|(first, term)| Self::of(term, &slots[first..][..term.slots], levels + 1));
        Ok(Self { r#type: r#type.into(), terms: Some(terms.collect::<Result<_>>()?), ..saved })
    }

    fn with_leaf(self, leaf: &dyn Leaf, slots: &[NamedParam]) -> Result<Self> {
        let (r#type, leaf): (_, &dyn Any) = (leaf.label(), leaf);
        if leaf.is::<Custom>() {
            return Err(saved::users_code(&format!("the kernel {type:?}")));
        }
        let param = |name: &str| {
            SavedParam::if_written(&slots.iter().find(|slot| slot.name == name)?.param)
        };
        let each = slots.iter().filter(|slot| slot.name.starts_with("length_scale["));
        let each: Vec<_> = each.map(|slot| SavedParam(slot.param.clone())).collect();
        let Frame { origin, unit } = Frame::among(slots);
        Ok(Self {
            r#type,
            nu: leaf.downcast_ref().map(Matern::nu).filter(|&nu| nu != 2.5),
            degree: leaf.downcast_ref::<Polynomial>().map(|polynomial| polynomial.degree),
            variance: param("variance"),
            period: param("period"),
            length_scale: if each.is_empty() {
                param("length_scale").map(SavedParams::One)
            } else {
                Some(SavedParams::Each(each))
            },
            alpha: param("alpha"),
            offset: param("offset"),
            origin: origin.into_iter().map(SavedParam).collect(),
            unit: unit.into_iter().map(SavedParam).collect(),
            ..self
        })
    }

    fn restore(mut self) -> Result<BoxedKernel> {
        let mut kernel = self.take_kernel()?;
        let left = [
            ("terms", self.terms.is_some()),
            ("nu", self.nu.is_some()),
            ("degree", self.degree.is_some()),
            ("variance", self.variance.is_some()),
            ("period", self.period.is_some()),
            ("length_scale", self.length_scale.is_some()),
            ("alpha", self.alpha.is_some()),
            ("offset", self.offset.is_some()),
            ("origin", !self.origin.is_empty()),
            ("unit", !self.unit.is_empty()),
        ];
        if let Some((key, _)) = left.into_iter().find(|&(_, is_left)| is_left) {
            return Err(self.fault(&format!("a {} kernel has no `{key}`; remove it", self.r#type)));
        }
        kernel = self.on_sphere.into_iter().fold(kernel, Kernel::on_sphere);
        kernel = self.on.into_iter().fold(kernel, Kernel::on);
        Ok(self.name.into_iter().fold(kernel, Kernel::named))
    }

    /// Builds the kernel of its type, and takes the keys that it uses.
    fn take_kernel(&mut self) -> Result<BoxedKernel> {
        let take = |saved: &mut Option<SavedParam>| SavedParam::or_default(saved.take(), 1.0);
        if let "sum" | "product" = self.r#type.as_str() {
            let terms = self
                .terms
                .take()
                .filter(|terms| !terms.is_empty())
                .ok_or_else(|| self.fault("it needs a list of `terms`, with at least one"))?;
            let terms = terms.into_iter().map(Self::restore);
            return if self.r#type == "sum" { terms.sum() } else { terms.product() };
        }
        let v = take(&mut self.variance);
        Ok(match self.r#type.as_str() {
            "rbf" => self.take_lengths(Rbf::new, Rbf::ard).with_variance(v).boxed(),
            "matern" => self
                .take_lengths(Matern::new, Matern::ard)
                .with_nu(self.nu.take().unwrap_or(2.5))
                .with_variance(v)
                .boxed(),
            "rational_quadratic" => {
                let kernel = self.take_lengths(RationalQuadratic::new, RationalQuadratic::ard);
                kernel.with_alpha(take(&mut self.alpha)).with_variance(v).boxed()
            }
            "periodic" => {
                let length = self
                    .take_lengths(Some, |_| None)
                    .ok_or_else(|| self.fault("it has one `length_scale`, not a list"))?;
                Periodic::new(take(&mut self.period))
                    .with_length_scale(length)
                    .with_variance(v)
                    .boxed()
            }
            "cosine" => Cosine::new(take(&mut self.period)).with_variance(v).boxed(),
            "linear" => {
                let offset = self
                    .offset
                    .take_if(|_| !self.origin.is_empty() || !self.unit.is_empty())
                    .map_or(Param::new(0.0), |offset| offset.0);
                Linear { variance: v, offset, frame: self.take_frame() }.boxed()
            }
            "polynomial" => {
                let degree = self.degree.take().ok_or_else(|| self.fault("it needs a `degree`"))?;
                Polynomial {
                    degree,
                    variance: v,
                    offset: take(&mut self.offset),
                    frame: self.take_frame(),
                }
                .boxed()
            }
            "constant" => Constant::new(v).boxed(),
            other => {
                let known = "rbf, matern, rational_quadratic, periodic, cosine, linear, polynomial, constant, sum or product";
                return Err(self.fault(&format!("{other:?} is not a `type`; use {known}")));
            }
        })
    }

    fn take_frame(&mut self) -> Frame {
        let [origin, unit] = [&mut self.origin, &mut self.unit]
            .map(|list| list.drain(..).map(|column| column.0).collect());
        Frame { origin, unit }
    }

    fn take_lengths<K>(&mut self, one: fn(Param) -> K, each: fn(Vec<Param>) -> K) -> K {
        match self.length_scale.take() {
            None => one(Param::default_of(1.0)),
            Some(SavedParams::One(length)) => one(length.0),
            Some(SavedParams::Each(lengths)) => {
                each(lengths.into_iter().map(|length| length.0).collect())
            }
        }
    }

    fn fault(&self, reason: &str) -> Error {
        Error::kernel(self.name.as_ref().unwrap_or(&self.r#type), reason)
    }
}

fn check(kernel: &BoxedKernel) -> Result<()> {
    Table::new(kernel.params()).check()?;
    kernel.check_columns(0)
}

impl Saved for BoxedKernel {
    type Form = SavedKernel;

    fn to_form(&self) -> Result<SavedKernel> {
        let form = SavedKernel::of(self.tree(), self.slots(), 0);
        check(self)?;
        Ok(SavedKernel { covary_format: Some(Version), ..form? })
    }

    fn from_form(form: SavedKernel) -> Result<Self> {
        form.restore().and_then(|kernel| check(&kernel).map(|()| kernel))
    }
}

macro_rules! single_kernels {
    ($($type:ident),*) => {$(
        impl Saved for $type {
            type Form = SavedKernel;

            fn to_form(&self) -> Result<SavedKernel> {
                self.clone().boxed().to_form()
            }

            fn from_form(form: SavedKernel) -> Result<Self> {
                unboxed(&BoxedKernel::from_form(form)?, stringify!($type))
            }
        }

        saved_type!($type as Kernel);
    )*};
}

fn unboxed<K: Any + Clone>(kernel: &BoxedKernel, wanted: &str) -> Result<K> {
    let leaf =
        if let Node::Leaf(leaf) = &kernel.tree().node { Some(&**leaf as &dyn Any) } else { None };
    let reason = || format!("it is not a plain `{wanted}`; load it as a `BoxedKernel`");
    leaf.and_then(|leaf| leaf.downcast_ref().cloned())
        .ok_or_else(|| Error::kernel(&kernel.name(), reason()))
}

// All have one name, so that any loads as a `BoxedKernel`.
saved_type!(BoxedKernel as Kernel);
single_kernels!(Rbf, Matern, RationalQuadratic, Periodic, Cosine, Linear, Polynomial, Constant);
