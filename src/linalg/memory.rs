//! Large allocations, which fail with an error instead of aborting the program.

use crate::{Error, Result};
use nalgebra::DMatrix;
use std::ops::{Deref, DerefMut};

/// The memory that one call may ask for unless the user says otherwise: 16 GiB.
pub const DEFAULT_LIMIT: u64 = 16 << 30;

/// Refuses work on `numbers` values of `f64`, counted as a float so that no size overflows.
pub fn check(what: &'static str, numbers: f64, limit: u64, advice: &'static str) -> Result<()> {
    let bytes = (numbers * size_of::<f64>() as f64) as u64;
    if bytes <= limit {
        return Ok(());
    }
    let limit = Some(limit);
    Err(Error::TooLarge { what, bytes, limit, advice })
}

pub fn zeros(len: usize) -> Result<Vec<f64>> {
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| Error::TooLarge {
        what: "a matrix",
        bytes: (len as u64).saturating_mul(size_of::<f64>() as u64),
        limit: None,
        advice: "free some memory, or use fewer points",
    })
}

pub fn zero_matrix(rows: usize, columns: usize) -> Result<DMatrix<f64>> {
    let values = zeros(rows.saturating_mul(columns))?;
    Ok(DMatrix::from_vec(rows, columns, values))
}

/// Numbers that start on a cache line, so that no vector load straddles two lines.
#[derive(Debug, Default)]
pub struct Aligned {
    values: Vec<f64>,
    start: usize,
}

impl Aligned {
    /// The numbers in a cache line.
    pub(super) const SLACK: usize = 8;

    pub fn zeros(len: usize) -> Result<Self> {
        Ok(Self::within(zeros(len.saturating_add(Self::SLACK))?))
    }

    /// The aligned part of `values`, which is shorter by [`Self::SLACK`].
    pub(super) fn within(mut values: Vec<f64>) -> Self {
        let start = values.as_ptr().align_offset(64) % Self::SLACK;
        values.truncate(values.len() - Self::SLACK + start);
        Self { values, start }
    }
}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        let mut copy = Self::within(vec![0.0; self.len() + Self::SLACK]);
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Aligned {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.values[self.start..]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.values[self.start..]
    }
}
