//! Small working buffers, reused so that hot loops do not allocate.

use super::memory::Aligned;
use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

/// Longer buffers are freed after use, which bounds what an idle thread holds.
const LONGEST_KEPT: usize = 1 << 17;

thread_local! {
    static SPARE: RefCell<Vec<Aligned>> = const { RefCell::new(Vec::new()) };
}

/// A buffer on loan from this thread's pool.
pub struct Scratch {
    buffer: Aligned,
    len: usize,
}

impl Scratch {
    /// `len` numbers, left over from earlier work.
    pub fn new(len: usize) -> Self {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let buffer = match spare {
            Ok(Some(buffer)) if buffer.len() >= len => buffer,
            _ => Aligned::small_zeros(len),
        };
        Self { buffer, len }
    }

    pub fn filled(len: usize, value: f64) -> Self {
        let mut scratch = Self::new(len);
        scratch.fill(value);
        scratch
    }

    pub fn copy_of(values: &[f64]) -> Self {
        let mut scratch = Self::new(values.len());
        scratch.copy_from_slice(values);
        scratch
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.buffer.len() <= LONGEST_KEPT {
            let buffer = std::mem::take(&mut self.buffer);
            // A thread that is ending has no pool left, and needs none.
            let _ = SPARE.try_with(|spare| spare.borrow_mut().push(buffer));
        }
    }
}

impl Deref for Scratch {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.buffer[..self.len]
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.buffer[..self.len]
    }
}
