//! What a user's first program looks like. It depends on nothing but `covary`.

use covary::prelude::*;
use covary::rand::{SeedableRng, rngs::StdRng};

fn main() -> covary::Result<()> {
    let metres: Vec<f64> = (0..20).map(|i| 300.0 * f64::from(i)).collect();
    let heights: Vec<f64> = metres.iter().map(|x| (x / 1000.0).sin()).collect();
    let posterior = Gp::new(Rbf::new(1.0)).fit(&metres, &heights)?;
    println!("{posterior}");
    let draw = posterior.sample(&[1500.0], 1, &mut StdRng::seed_from_u64(0))?;
    assert!((draw[(0, 0)] - 1.5f64.sin()).abs() < 1e-3);
    Ok(())
}
