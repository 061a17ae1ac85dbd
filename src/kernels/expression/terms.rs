//! Finds a term of a sum by its name.

use super::{BoxedKernel, Node, Tree};
use crate::params::UniqueNames;
use std::ops::Range;

/// A named part of an expression.
struct NamedPart<'a> {
    name: String,
    tree: &'a Tree,
    slots: Range<usize>,
    /// The nodes above it, outermost first.
    ancestors: Vec<&'a Tree>,
}

impl NamedPart<'_> {
    /// Whether the whole expression is this part plus a remainder.
    fn is_term(&self) -> bool {
        !self.ancestors.iter().any(|tree| matches!(tree.node, Node::Product(_)))
    }
}

impl BoxedKernel {
    /// The names of the terms. They are those that begin the names of the parameters.
    pub(crate) fn term_names(&self) -> Vec<String> {
        self.named_parts().into_iter().filter(NamedPart::is_term).map(|found| found.name).collect()
    }

    /// The term of this name as a kernel on the same inputs, and the slots that it has in this one.
    pub(crate) fn named_term(&self, name: &str) -> Option<(Tree, Range<usize>)> {
        let found =
            self.named_parts().into_iter().find(|found| found.name == name && found.is_term())?;
        let tree = found
            .ancestors
            .iter()
            .rev()
            .fold(found.tree.clone(), |inner, outer| outer.around(inner));
        Some((tree, found.slots))
    }

    /// Whether this names a part that is within a product.
    pub(crate) fn has_factor(&self, name: &str) -> bool {
        self.named_parts().iter().any(|found| found.name == name && !found.is_term())
    }

    fn named_parts(&self) -> Vec<NamedPart<'_>> {
        let mut parts = Vec::new();
        self.tree().visit_names(&mut |name, tree, slots, ancestors| {
            parts.push(NamedPart { name: name.into(), tree, slots, ancestors: ancestors.to_vec() });
        });
        parts
    }
}

type VisitName<'a, 'v> = dyn FnMut(&str, &'a Tree, Range<usize>, &[&'a Tree]) + 'v;

impl Tree {
    /// Visits each named node, and each leaf that has no name of its own, with its full name, its
    /// slots and the nodes above it. Outer nodes come first.
    pub(crate) fn visit_names<'a>(&'a self, visit: &mut VisitName<'a, '_>) {
        self.visit_under("", 0, &mut UniqueNames::default(), &mut Vec::new(), visit);
    }

    fn visit_under<'a>(
        &'a self,
        prefix: &str,
        first: usize,
        names: &mut UniqueNames,
        ancestors: &mut Vec<&'a Tree>,
        visit: &mut VisitName<'a, '_>,
    ) {
        let mut above = ancestors.iter().rev().map(|tree| &tree.node);
        let parent = above.find(|node| !matches!(node, Node::Columns(..) | Node::Sphere(..)));
        let own = match (&self.node, parent) {
            (Node::Named(name, _), _) => Some(name.clone()),
            (_, Some(Node::Named(..))) => None,
            (Node::Leaf(leaf), _) => Some(leaf.label()),
            _ => None,
        };
        let name = own.map(|own| names.claim(&format!("{prefix}{own}")));
        if let Some(name) = &name {
            visit(name, self, first..first + self.slots, ancestors);
        }
        let prefix = name.map_or_else(|| prefix.to_owned(), |name| name + ".");
        ancestors.push(self);
        for (first, child) in self.placed_children(first) {
            child.visit_under(&prefix, first, names, ancestors, visit);
        }
        ancestors.pop();
    }
}
