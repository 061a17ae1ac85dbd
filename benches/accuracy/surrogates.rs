//! Emulators from several fidelities and from gradients, and Sobol indices. It needs no data.

use crate::emulation::{bare_wing, ishigami, ishigami_indices, two_fidelities, with_gradients};
use crate::scant::{BOREHOLE, OTL, PISTON, WING};
use crate::{Marks, Outcome};
use covary::prelude::*;
use rayon::prelude::*;

const SEEDS: u64 = 20;

type Function = fn(&[f64]) -> f64;

const CHEAP_WINGS: [(&str, Function); 3] = [
    ("no paint", |x| bare_wing(x, 0.758)),
    ("a wrong power", |x| bare_wing(x, 0.9)),
    ("no sweep or load", |x| {
        (WING.function)(&[&x[..3], &[0.0], &x[4..7], &[4.0], &x[8..]].concat())
    }),
];

/// Means over the seeds: the error as a share of that of the values alone, and the coverage.
fn summary(trial: impl Fn(u64) -> covary::Result<[f64; 3]> + Sync + Send) -> Outcome<[f64; 2]> {
    let all = (0..SEEDS).into_par_iter().map(trial).collect::<Result<Vec<_>, _>>()?;
    let [alone, error, coverage] =
        [0, 1, 2].map(|which| all.iter().map(|own| own[which]).sum::<f64>());
    Ok([error / alone, coverage / SEEDS as f64])
}

pub fn fidelities(marks: &mut Marks) -> Outcome {
    for (index, (name, cheap)) in CHEAP_WINGS.into_iter().enumerate() {
        let [error, coverage] = summary(|seed| two_fidelities(cheap, seed))?;
        // The last lacks an input that matters most, so its discrepancy is as hard to learn as the whole.
        let most = if index < 2 { 0.5 } else { 1.0 };
        marks.at_most(&format!("wing weight, cheap with {name}: error / dear alone"), error, most);
        marks.at_least(&format!("wing weight, cheap with {name}: coverage"), coverage, 0.88);
    }
    Ok(())
}

pub fn gradients(marks: &mut Marks) -> Outcome {
    for simulator in [BOREHOLE, OTL, PISTON] {
        let [error, coverage] = summary(|seed| with_gradients(&simulator, 20, seed))?;
        marks.at_most(
            &format!("{}, 20 gradients: error / values alone", simulator.name),
            error,
            0.5,
        );
        marks.at_least(&format!("{}, 20 gradients: coverage", simulator.name), coverage, 0.88);
    }
    Ok(())
}

pub fn sensitivity(marks: &mut Marks) -> Outcome {
    let kernels = [("Matérn", Matern::ard([1.0; 3]).boxed()), ("RBF", Rbf::ard([1.0; 3]).boxed())];
    for (runs, (name, kernel)) in
        [50, 200].into_iter().flat_map(|runs| kernels.iter().map(move |own| (runs, own)))
    {
        let all = (0..SEEDS).into_par_iter().map(|seed| ishigami(kernel.clone(), runs, seed));
        let (mut errors, mut covered) = (Vec::new(), 0.0);
        for own in all.collect::<Result<Vec<_>, _>>()? {
            let mut largest = 0f64;
            for (found, truth) in
                [own.first_order(), own.total()].into_iter().zip(ishigami_indices())
            {
                largest = found
                    .mean()
                    .iter()
                    .zip(truth)
                    .fold(largest, |most, (a, b)| most.max((a - b).abs()));
                covered += found.coverage(&truth, 0.95)? / (2 * SEEDS) as f64;
            }
            errors.push(largest);
        }
        errors.sort_by(f64::total_cmp);
        for (seed, error) in
            [("median", errors[errors.len() / 2]), ("worst", errors[errors.len() - 1])]
        {
            let what = format!("Ishigami, {name}, {runs} runs: largest error, {seed} seed");
            if runs < 200 { marks.show(&what, error) } else { marks.at_most(&what, error, 0.03) }
        }
        marks.at_least(&format!("Ishigami, {name}, {runs} runs: coverage"), covered, 0.88);
    }
    Ok(())
}
