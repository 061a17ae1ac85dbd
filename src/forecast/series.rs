//! The rows of a series: in order, checked and sampled.

use crate::data::Observations;
use crate::{Error, Result};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// Parameters are learned from about this many rows at most.
pub(super) const SAMPLE: usize = 3000;
const MOST_COVARIATES: usize = 256;

pub(super) fn sorted(data: &Observations) -> Observations {
    let mut rows = Vec::from_iter(0..data.len());
    rows.sort_by(|&a, &b| data.x[a].total_cmp(&data.x[b]));
    data.select(&rows)
}

pub(super) fn check_rows(data: &Observations) -> Result<()> {
    let (n, covariates) = (data.len(), data.x.ncols().saturating_sub(1));
    let reason = match covariates {
        _ if covariates > MOST_COVARIATES => {
            format!("it has more than {MOST_COVARIATES} covariates; give fewer")
        }
        0 if n < 3 => format!("a forecast needs 3 values, but there are {n}; add more"),
        _ if n < 3 + covariates => format!(
            "its {n} values are too few for {covariates} covariates; add values, or drop columns after the first, which is the time"
        ),
        _ if data.x[0] == data.x[n - 1] => {
            "all its values are at one time; put the times in column 0".into()
        }
        _ if !(data.x[n - 1] - data.x[0]).powi(3).is_normal() => {
            "the cube of its span is beyond `f64`; use another unit of time".into()
        }
        _ if data.y.amax() > 1e140 => {
            "the squares of its values are beyond `f64`; use a larger unit".into()
        }
        _ => return Ok(()),
    };
    Err(Error::argument("series", reason))
}

/// The rows to learn from. All the recent ones are kept, and older ones in inverse proportion to their age, so that each scale of
/// time has its share.
pub(super) fn sample(rows: usize) -> Vec<usize> {
    if rows <= SAMPLE {
        return (0..rows).collect();
    }
    let recent =
        (0..4).fold(SAMPLE as f64, |recent, _| SAMPLE as f64 / (1.0 + (rows as f64 / recent).ln()));
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    (0..rows).filter(|row| rng.random::<f64>() * ((rows - row) as f64) < recent).collect()
}
