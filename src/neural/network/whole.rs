//! A whole network, with its loss and its gradient.

use super::classifier::ClassNetwork;
use super::regressor::Regressor;
use super::tensors::{numbers, tensor};
use super::weights::Supply;
use super::{Entry, Loaded, NetworkWeights};
use crate::neural::design::Design;
use crate::neural::set::Episode;
use burn_autodiff::Autodiff;
use burn_flex::Flex;
use burn_tensor::Tensor;
use burn_tensor::backend::Backend;
use rand::SeedableRng;
use rand::rngs::StdRng;

enum Network<B: Backend> {
    Regressor(Box<Regressor<B>>),
    ClassNetwork(Box<ClassNetwork<B>>),
}

impl<B: Backend> Network<B> {
    fn new(design: &Design, supply: &mut Supply<'_, B>) -> Self {
        if design.is_labelled() {
            Self::ClassNetwork(ClassNetwork::new(design, supply).into())
        } else {
            Self::Regressor(Regressor::new(design, supply).into())
        }
    }

    /// The sum over the episodes of each one's loss per target value.
    fn loss(&self, episodes: &[Episode], kl_weight: f32, rng: &mut StdRng) -> Tensor<B, 1> {
        match self {
            Self::Regressor(network) => network.loss(episodes, kl_weight, rng),
            Self::ClassNetwork(network) => network.loss(episodes),
        }
    }
}

impl NetworkWeights {
    pub(in crate::neural) fn starting(design: &Design) -> Self {
        let mut rng = StdRng::seed_from_u64(design.architecture.seed);
        Self(Entry::all(design).iter().map(|entry| entry.draw(&mut rng)).collect())
    }
}

impl Entry {
    /// What a network asks for as it is built, which is the one statement of its layout.
    pub(in crate::neural) fn all(design: &Design) -> Vec<Self> {
        let (mut entries, stand_in) = (Vec::new(), tensor(vec![0.0], [1, 1]));
        let mut record = |_, entry| {
            entries.push(entry);
            stand_in.clone()
        };
        Network::<Flex>::new(design, &mut Supply::new(&mut record));
        entries
    }
}

impl<'a> Loaded<'a> {
    pub fn new(design: &'a Design, weights: &NetworkWeights) -> Self {
        let entries = Entry::all(design).into_iter().zip(&weights.0);
        let tensors = entries.map(|(entry, values)| tensor(values.clone(), entry.shape)).collect();
        Self { design, tensors }
    }

    /// The episodes' summed loss, in standard units.
    pub fn loss(&self, episodes: &[Episode], kl_weight: f32, rng: &mut StdRng) -> f64 {
        self.build(Network::new).loss(episodes, kl_weight, rng).into_scalar().into()
    }

    /// The same, with its gradient.
    pub fn gradient(
        &self,
        episodes: &[Episode],
        kl_weight: f32,
        rng: &mut StdRng,
    ) -> (f64, NetworkWeights) {
        let mut leaves = Vec::<Tensor<Autodiff<Flex>, 2>>::new();
        let mut track = |index: usize, entry: Entry| {
            let leaf = Tensor::from_inner(self.tensors[index].clone());
            leaves.push(if entry.is_learned() { leaf.require_grad() } else { leaf });
            leaves[index].clone()
        };
        let loss =
            Network::new(self.design, &mut Supply::new(&mut track)).loss(episodes, kl_weight, rng);
        let mut gradients = loss.backward();
        let slopes = leaves.iter().map(|leaf| match leaf.grad_remove(&mut gradients) {
            Some(slopes) => numbers(slopes),
            None => vec![0.0; leaf.shape().num_elements()],
        });
        (loss.into_scalar().into(), NetworkWeights(slopes.collect()))
    }
}
