//! How an expression uses the columns of its points.

use super::{Node, Tree};

impl Tree {
    /// The columns that it takes for a latitude and a longitude. None is in two pairs.
    pub fn places(&self) -> Vec<[usize; 2]> {
        let mut places = Vec::<[usize; 2]>::new();
        for place in self.children().iter().flat_map(Self::places) {
            if !places.as_flattened().iter().any(|column| place.contains(column)) {
                places.push(place);
            }
        }
        match &self.node {
            Node::Sphere(..) => vec![[0, 1]],
            Node::Columns(selected, _) => {
                let outer = |[a, b]: [usize; 2]| Some([*selected.get(a)?, *selected.get(b)?]);
                places.into_iter().filter_map(outer).collect()
            }
            _ => places,
        }
    }

    /// Takes from the values in its slots the variance of each term that is a polynomial.
    pub fn silence_polynomials(&self, theta: &mut [f64]) {
        match &self.node {
            Node::Leaf(leaf) if leaf.is_polynomial() => theta[0] = 0.0,
            Node::Product(_) => {}
            _ => self
                .placed_children(0)
                .for_each(|(first, child)| child.silence_polynomials(&mut theta[first..])),
        }
    }

    /// The terms of its sum, each as a kernel on the same inputs and after its first slot.
    pub fn summands(&self) -> Vec<(usize, Tree)> {
        if matches!(self.node, Node::Leaf(_) | Node::Product(_)) {
            return vec![(0, self.clone())];
        }
        let of_child = |(first, child): (usize, &Tree)| {
            child.summands().into_iter().map(move |(own, term)| (first + own, self.around(term)))
        };
        self.placed_children(0).flat_map(of_child).collect()
    }

    /// The least groups of these `columns` for which it is a product of kernels that each read one group.
    pub fn separable_groups(&self, columns: &[usize]) -> Vec<Vec<usize>> {
        let parts = match &self.node {
            Node::Leaf(leaf) if leaf.is_separable() => {
                columns.iter().map(|&column| vec![column]).collect()
            }
            Node::Leaf(_) | Node::Sphere(..) => vec![columns.to_vec()],
            Node::Columns(selected, child) => {
                child.separable_groups(&Vec::from_iter(selected.iter().map(|&own| columns[own])))
            }
            _ => Vec::from_iter(
                self.children().iter().flat_map(|child| child.separable_groups(columns)),
            ),
        };
        let is_sum = matches!(&self.node, Node::Sum(terms) if terms.len() > 1);
        let mut groups = Vec::<Vec<usize>>::new();
        for mut part in parts {
            let shared =
                groups.extract_if(.., |group| is_sum || group.iter().any(|own| part.contains(own)));
            let shared = Vec::from_iter(shared.flatten());
            part.extend(shared);
            part.sort_unstable();
            part.dedup();
            groups.push(part);
        }
        groups.sort_unstable();
        groups
    }
}
