//! Predictions of new observations, where the rows came with error bars.

use crate::common::*;
use approx::assert_relative_eq;
use covary::linear::LinearModel;
use covary::local::LocalGp;
use covary::multi_output::{MultiGp, MultiTargets};
use covary::prelude::*;
use covary::sparse::SparseGp;
use nalgebra::DVector;

/// Points, their targets and their error bars.
fn measured(count: usize, seed: u64) -> (Vec<f64>, Vec<f64>, Vec<f64>) {
    let x = Vec::from_iter(scatter(count, 1, seed).iter().copied());
    let bars = Vec::from_iter(scatter(count, 1, seed + 100).iter().map(|u| 0.3 + 0.1 * u));
    let errors = observe(&x, |_| 0.0, 1.0, seed);
    (x.clone(), (0..count).map(|i| x[i].sin() + bars[i] * errors[i]).collect(), bars)
}

#[test]
fn new_observations_are_covered_by_every_model() {
    let ((x, y, bars), (fresh, truth, fresh_bars)) = (measured(400, 0), measured(1000, 1));
    let (y, gp) = (Targets::new(&y).with_noise_std_devs(&bars), Gp::new(Matern::new(1.0)));
    let with_bars = Targets::new(&truth).with_noise_std_devs(&fresh_bars);
    let holds = |coverage: covary::Result<f64>| {
        assert_relative_eq!(coverage.unwrap(), 0.95, epsilon = 0.025)
    };
    let (points, table) = MultiTargets::stack([(&x, &y)]).unwrap();
    let several = |model: MultiGp| {
        model.fit(&points, &table).unwrap().predict_observed(&fresh).unwrap().remove(0)
    };
    for prediction in [
        gp.fit(&x, &y).unwrap().predict_observed(&fresh).unwrap(),
        SparseGp::new(gp.clone(), 15).fit(&x, &y).unwrap().predict_observed(&fresh).unwrap(),
        LinearModel::new(Basis::polynomial(5))
            .fit(&x, &y)
            .unwrap()
            .predict_observed(&fresh)
            .unwrap(),
        several(MultiGp::independent(Matern::new(1.0), 1)),
        several(MultiGp::coregionalized(Rbf::new(1.0), 1, 0)),
    ] {
        holds(prediction.coverage(&truth, 0.95));
        holds(prediction.coverage(&with_bars, 0.95));
    }
    let mixture = LocalGp::new().fit(&x, &y).unwrap().predict_observed(&fresh).unwrap().remove(0);
    holds(mixture.coverage(&truth, 0.95));
    holds(mixture.coverage(&with_bars, 0.95));
    let own = mixture.clone().with_noise_std_devs(&fresh_bars).unwrap();
    assert_relative_eq!(
        own.log_density(&truth).unwrap(),
        mixture.log_density(&with_bars).unwrap(),
        epsilon = 1e-12
    );
}

#[test]
fn known_noise_counts_once() {
    let (x, y, mut bars) = measured(50, 0);
    let typical = bars[1..].iter().map(|bar| bar * bar).sum::<f64>() / 49.0;
    bars[0] = 1e3; // a row to discount
    let (gp, targets) = (
        Gp::new(Rbf::new(1.0)).with_noise_variance(0.01),
        Targets::new(&y).with_noise_std_devs(&bars),
    );
    let posterior = gp.condition(&x, &targets).unwrap();
    let (latent, observed) =
        (posterior.predict(&x).unwrap(), posterior.predict_observed(&x).unwrap());
    assert_relative_eq!(
        *observed.variance(),
        latent.variance().add_scalar(0.01 + typical),
        epsilon = 1e-12
    );

    let own = observed.clone().with_noise_std_devs(&bars).unwrap();
    let expected = latent.variance() + DVector::from(bars.clone()).map(|bar| 0.01 + bar * bar);
    assert_relative_eq!(*own.variance(), expected, max_relative = 1e-12);
    for prediction in [&observed, &own] {
        assert_relative_eq!(
            prediction.log_density(&targets).unwrap(),
            own.log_density(&y).unwrap(),
            epsilon = 1e-9
        );
    }
    let held_out = posterior.leave_one_out().unwrap();
    assert_relative_eq!(
        held_out.log_density(&targets).unwrap(),
        held_out.log_density(&y).unwrap(),
        epsilon = 1e-9
    );
    assert_says(observed.clone().with_noise_variances(&[0.1]), &["expected 50"]);
    assert_says(observed.with_noise_variances(&[-1.0; 50]), &["row 0", "negative"]);

    // Shards agree on it.
    let model = SparseGp::at(gp, &grid(-2.0, 2.0, 9));
    let shard = |rows: std::ops::Range<usize>| {
        model
            .summarize(
                &x[rows.clone()],
                &Targets::new(&y[rows.clone()]).with_noise_std_devs(&bars[rows]),
            )
            .unwrap()
    };
    let mut whole = shard(0..5);
    whole.merge(&shard(5..50)).unwrap();
    let sparse = whole.posterior().unwrap();
    let added = sparse.predict_observed(&[0.0]).unwrap().variance()[0]
        - sparse.predict_at(&[0.0]).unwrap().1;
    assert_relative_eq!(added, 0.01 + typical, epsilon = 1e-12);
}

#[test]
fn rows_that_are_masked_say_nothing_of_new_ones() {
    for (rows, masked, usual, mask) in
        [(9, 1, 0.0, 1e6), (100, 30, 0.0, 1e6), (100, 15, 0.05, 10.0)]
    {
        let (x, y, _) = measured(rows, 0);
        let bars = Vec::from_iter((0..rows).map(|row| if row < masked { mask } else { usual }));
        let gp = Gp::new(Rbf::new(1.0)).with_noise_variance(0.001);
        let posterior = gp.condition(&x, &Targets::new(&y).with_noise_std_devs(&bars)).unwrap();
        let added = posterior.predict_observed(&[0.0]).unwrap().variance()[0]
            - posterior.predict_at(&[0.0]).unwrap().1;
        assert_relative_eq!(added, 0.001 + usual * usual, epsilon = 1e-12);
    }
}
