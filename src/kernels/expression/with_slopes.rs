//! The covariance of a function's values and its derivatives together: Rasmussen & Williams (9.1).

use super::{BoxedKernel, Term, Tree};
use crate::kernels::leaf::{HyperDual, HyperDuals, InputDerivatives, Moving, provides};
use crate::kernels::{Contraction, Leaf};
use crate::numeric::{Points, Scratch, select_columns, vector};
use crate::params::Domain;

/// A kernel on points that may be followed by as many columns again: the direction along which the function is
/// differentiated there. With no direction, or one of zero, it is the function itself.
struct WithSlopes {
    tree: Tree,
    domains: Vec<Domain>,
    columns: usize,
}

impl BoxedKernel {
    /// It has the same slots. The kernel must have a derivative by each of the `columns`.
    pub(crate) fn with_slopes(&self, columns: usize) -> Self {
        let domains = self.slots.iter().map(|slot| slot.kind.domain).collect();
        Self::leaf(self.slots.clone(), WithSlopes { tree: self.tree.clone(), domains, columns })
    }
}

/// One side of a block, as the function's own kernel sees it.
struct Side<'a> {
    at: Points<'a>,
    along: Scratch,
    is_slope: Vec<bool>,
}

impl Side<'_> {
    fn moving(&self) -> Moving<'_> {
        Moving::new(self.at, &self.along)
    }
}

/// Each pair's covariance with its derivatives as the points move, given those of the function's own.
fn covariances<'a>(
    [a, b]: &'a [Side<'_>; 2],
    block: &'a [HyperDual],
) -> impl Iterator<Item = HyperDual> + 'a {
    let pairs = b.is_slope.iter().flat_map(|&b| a.is_slope.iter().map(move |&a| (a, b)));
    pairs.zip(block).map(|(are_slopes, &[k, by_a, by_b, by_both])| match are_slopes {
        (false, false) => [k, by_a, by_b, by_both],
        (true, false) => [by_a, 0.0, by_both, 0.0],
        (false, true) => [by_b, by_both, 0.0, 0.0],
        (true, true) => [by_both, 0.0, 0.0, 0.0],
    })
}

fn write(sides: &[Side<'_>; 2], block: &[HyperDual], out: &mut [f64]) {
    out.iter_mut().zip(covariances(sides, block)).for_each(|(entry, [k, ..])| *entry = k);
}

impl WithSlopes {
    /// Only points that have no direction may be `moved`.
    fn side<'a>(&self, x: Points<'a>, moved: Option<Points<'_>>) -> Side<'a> {
        let d = self.columns;
        let mut along = match x.columns() > d {
            true => select_columns(x, d..2 * d),
            false => Scratch::filled(x.len() * d, 0.0),
        };
        let is_slope = |row: usize| along[row..].iter().step_by(x.len()).any(|&rate| rate != 0.0);
        let is_slope = (0..x.len()).map(is_slope).collect();
        moved
            .into_iter()
            .for_each(|own| vector::add_scaled(&mut along, 1.0, &select_columns(own, 0..d)));
        Side { at: x.first_columns(d), along, is_slope }
    }

    fn own_block(&self, theta: &[f64], [a, b]: &[Side<'_>; 2]) -> HyperDuals {
        let mut block = HyperDuals::new(a.at.len() * b.at.len());
        Term { tree: &self.tree, theta }.hyper_duals(a.moving(), b.moving(), &mut block);
        block
    }
}

impl Leaf for WithSlopes {
    provides!(input_derivatives: InputDerivatives);

    fn label(&self) -> String {
        self.tree.to_string()
    }

    fn fill(&self, theta: &[f64], a: Points<'_>, b: Points<'_>, block: &mut [f64]) {
        let sides = [a, b].map(|x| self.side(x, None));
        write(&sides, &self.own_block(theta, &sides), block);
    }

    fn differentiate(
        &self,
        theta: &[f64],
        a: Points<'_>,
        b: Points<'_>,
        sink: &mut Contraction<'_>,
    ) {
        let (sides, mut derivative) =
            ([a, b].map(|x| self.side(x, None)), Scratch::new(sink.len()));
        let (term, moving) = (Term { tree: &self.tree, theta }, sides.each_ref().map(Side::moving));
        term.differentiate_hyper_duals(&self.domains, moving, &mut |slot, block| {
            write(&sides, block, &mut derivative);
            sink.add(slot, &mut derivative);
        });
    }
}

impl InputDerivatives for WithSlopes {
    fn hyper_duals(&self, theta: &[f64], a: Moving<'_>, b: Moving<'_>, block: &mut [HyperDual]) {
        let sides = [a, b].map(|x| self.side(x.at, Some(x.along)));
        let own = self.own_block(theta, &sides);
        block.iter_mut().zip(covariances(&sides, &own)).for_each(|(entry, own)| *entry = own);
    }
}
