//! Pictures for the examples: read from a folder, and laid out on a sheet.

// Each example uses only some of this.
#![allow(dead_code, unused_imports)]

mod labels;
mod read;
mod sheet;
#[cfg(test)]
mod tests;

pub use labels::read_labels;
pub use read::{find, read_idx, read_tree};
pub use sheet::save_sheet;

/// A square picture, row by row, with a pixel's one or three channels together, from 0 to 1.
#[derive(Clone)]
pub struct Picture {
    pub side: usize,
    pub values: Vec<f32>,
}

impl Picture {
    pub fn pixels(&self) -> usize {
        self.side * self.side
    }

    pub fn channels(&self) -> usize {
        self.values.len() / self.pixels()
    }

    pub fn pixel(&self, index: usize) -> &[f32] {
        &self.values[index * self.channels()..][..self.channels()]
    }

    pub fn shade(&self, index: usize) -> f32 {
        self.pixel(index).iter().sum::<f32>() / self.channels() as f32
    }

    /// Red, green and blue, even if it is grey.
    pub fn colour(&self, index: usize) -> [f32; 3] {
        let pixel = self.pixel(index);
        [0, 1, 2].map(|channel| pixel[channel % pixel.len()])
    }
}
