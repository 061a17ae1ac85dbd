//! Several views as one table of points, one kernel and one table of parameters.

use super::failures::Failures;
use super::gate::Gate;
use super::view::{Content, each_view};
use super::{View, ViewQuery};
use crate::classification::Examples;
use crate::kernels::{BoxedKernel, Kernel};
use crate::numeric::{Points, memory};
use crate::params::{Domain, Kind, NamedParam, Param, Role, Table};
use crate::solver::{Covariance, Gram};
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use std::ops::Range;

const MOST_VIEWS: usize = 1024;

/// Checked views, with where each fails if the model asks.
#[derive(Clone, Debug)]
pub(super) struct Views {
    pub names: Vec<String>,
    pub contents: Vec<Content>,
    pub failures: Vec<Option<Failures>>,
}

impl Views {
    pub fn read(views: &[View]) -> Result<Self> {
        if !(1..=MOST_VIEWS).contains(&views.len()) {
            return Err(Error::argument(
                "views",
                format!("there are {}, but there must be from 1 to {MOST_VIEWS}", views.len()),
            ));
        }
        let contents = each_view(views, |view| {
            view.content.clone().and_then(|content| content.check("x").map(|()| content))
        })?;
        let name = |(index, view): (usize, &View)| {
            view.name.clone().unwrap_or_else(|| format!("view[{index}]"))
        };
        Ok(Self {
            names: views.iter().enumerate().map(name).collect(),
            contents,
            failures: vec![None; views.len()],
        })
    }

    /// As they are fitted: with any origins among their points.
    pub fn centred(mut self) -> Self {
        for Content { kernel, x, .. } in &mut self.contents {
            kernel.centred_on(Points::of(x)).into_iter().for_each(|centred| *kernel = centred);
        }
        self
    }

    pub fn rows(&self) -> usize {
        self.contents[0].x.nrows()
    }

    /// The same with their failures, given the `classes` of some `rows`.
    pub fn examined(self, rows: &[usize], classes: &[usize], limit: u64) -> Result<Self> {
        memory::check(
            "finding where views fail",
            2.0 * (self.rows() as f64).powi(2) + 256.0 * self.rows() as f64,
            limit,
            "use fewer examples",
        )?;
        let labels = Examples::new(DMatrix::zeros(rows.len(), 0), classes.into());
        let failures = self.contents.iter().map(|content| Failures::find(content, rows, &labels));
        Ok(Self { failures: failures.collect::<Result<_>>()?, ..self })
    }

    /// Each view's columns, and then its column of marks if it fails anywhere.
    fn columns(&self) -> impl Iterator<Item = (Range<usize>, Option<usize>)> {
        self.contents.iter().zip(&self.failures).scan(0, |end, (content, failures)| {
            let own = *end..*end + content.x.ncols();
            *end = own.end + failures.iter().count();
            Some((own.clone(), failures.as_ref().map(|_| own.end)))
        })
    }

    /// The terms of the kernel, each with its view, for the kernels in `contents`. If they `are_gated`,
    /// the variance that a view leaves unexplained where it fails follows those of all the views.
    fn terms(&self, contents: &[Content], are_gated: bool) -> Vec<(usize, BoxedKernel)> {
        let kind = Kind::new(0.0, 0.0, Domain::NonNegative).with_role(Role::Mixing);
        let gain = |value| NamedParam::new("gain", Param::default_of(value), kind.clone());
        let gates =
            self.columns().enumerate().filter_map(|(view, (_, marks))| Some((view, marks?)));
        let gates = Vec::from_iter(gates.filter(|_| are_gated));
        let variance = NamedParam::new("variance", Param::default_of(0.1), Kind::variance());
        let (mut terms, mut scatters) = (Vec::new(), Vec::new());
        for (view, (columns, marks)) in self.columns().enumerate() {
            let mut term = contents[view].kernel.clone().on(columns);
            for &(failed, marks) in &gates {
                let name =
                    if failed == view { "failed".into() } else { format!("without[{failed}]") };
                term *= Gate::Gain
                    .with_slot(gain(if failed == view { 0.3 } else { 1.0 }))
                    .on([marks])
                    .named(name);
            }
            if let Some(marks) = marks.filter(|_| are_gated) {
                scatters.push((view, Gate::Scatter.with_slot(variance.clone()).on([marks])));
            }
            terms.push((view, term));
        }
        [terms, scatters].concat()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Assembly {
    pub views: Views,
    is_gated: bool,
    pub x: DMatrix<f64>,
    /// Each view's kernel on `x` with its slots, and the whole kernel.
    pub terms: Vec<(BoxedKernel, Range<usize>)>,
    pub kernel: BoxedKernel,
    /// The kernel's, and then the model's own.
    slots: Vec<NamedParam>,
    pub table: Table,
}

impl Assembly {
    pub fn new(
        views: Views,
        is_gated: bool,
        own: impl IntoIterator<Item = NamedParam>,
    ) -> Result<Self> {
        let (mut slots, mut terms) = (Vec::new(), Vec::new());
        for (view, term) in views.terms(&views.contents, is_gated) {
            let (first, name) = (slots.len(), &views.names[view]);
            slots.extend(
                term.params()
                    .into_iter()
                    .map(|slot| NamedParam { name: format!("{name}.{}", slot.name), ..slot }),
            );
            terms.push((term, first..slots.len()));
        }
        slots.extend(own);
        let kernel: BoxedKernel = terms.iter().map(|(term, _)| term.clone()).sum();
        terms.truncate(views.names.len());
        let verdicts =
            |failures: &Failures| (0..views.rows()).map(|row| failures.includes(row)).collect();
        let x = joined(
            &views.contents,
            views.failures.iter().map(|failures| failures.as_ref().map(verdicts)).collect(),
            1,
        );
        let table = Table::new(slots.clone());
        table.check().and_then(|()| kernel.check_columns(x.ncols()))?;
        Ok(Self { views, is_gated, x, terms, kernel, slots, table })
    }

    /// The same with a value for each parameter.
    pub fn with_values(mut self, values: &[f64]) -> Result<Self> {
        self.table.assign(values, self.slots.iter_mut().map(|slot| &mut slot.param));
        self.table = Table::new(self.slots.clone());
        self.table.check().map(|()| self)
    }

    /// Each view's kernel on some rows of `x`.
    pub fn grams<'a>(
        &'a self,
        slots: &'a [f64],
        x: &'a DMatrix<f64>,
    ) -> impl Iterator<Item = Gram<'a>> {
        self.terms.iter().map(move |(term, own)| Gram {
            kernel: term.term(&slots[own.clone()]),
            points: Points::of(x),
        })
    }

    /// The prior variance that each view gives those rows, on average.
    pub fn weights(&self, slots: &[f64], x: &DMatrix<f64>) -> DVector<f64> {
        DVector::from_iterator(
            self.terms.len(),
            self.grams(slots, x).map(|gram| DVector::from(gram.diagonal()).mean()),
        )
    }

    /// The queries as rows like those of `x`, and each term of the kernel as it reaches them.
    pub fn answer(&self, queries: &[ViewQuery]) -> Result<(DMatrix<f64>, Vec<BoxedKernel>)> {
        let Views { contents, failures, .. } = &self.views;
        if queries.len() != contents.len() {
            return Err(Error::Mismatch {
                what: "queries",
                expected: contents.len(),
                found: queries.len(),
                advice: "give one for each view, in the same order",
            });
        }
        let answers =
            each_view(contents.iter().zip(queries), |(content, query)| content.answer(query))?;
        let verdicts = failures.iter().enumerate().map(|(view, failures)| {
            failures
                .as_ref()
                .map(|failures| failures.assign(&contents[view], &answers[view]))
                .transpose()
        });
        let x = joined(&answers, verdicts.collect::<Result<_>>()?, self.x.nrows() + 1);
        let terms =
            self.views.terms(&answers, self.is_gated).into_iter().scan(0, |first, (_, term)| {
                let values = &self.table.slot_values()[*first..];
                *first += term.tree().slots;
                Some(term.with_slots_fixed(values))
            });
        Ok((x, terms.collect()))
    }
}

/// One table of all the views. A row at which one has failed is marked by its number, from `first`.
fn joined(contents: &[Content], failed: Vec<Option<Vec<bool>>>, first: usize) -> DMatrix<f64> {
    let (rows, mut values) = (contents[0].x.nrows(), Vec::new());
    for (content, failed) in contents.iter().zip(failed) {
        values.extend(content.x.iter());
        let marks = failed.into_iter().flatten().zip(first..);
        values.extend(marks.map(|(has_failed, row)| f64::from(has_failed) * row as f64));
    }
    DMatrix::from_vec(rows, values.len().checked_div(rows).unwrap_or(0), values)
}
