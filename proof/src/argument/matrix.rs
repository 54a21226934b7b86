//! Integers that are committed row by row, as in Hyrax (Wahby, Tzialla, shelat, Thaler and Walfish, 2018).

use rayon::prelude::*;

use super::{Field, Item, Small, pedersen};

/// Where the rows of a matrix lie in a list of values. Only the last row can be short.
#[derive(Clone, Copy)]
pub struct Grid {
    /// The values from the start of the first row to the end of the list.
    pub length: usize,
    /// From the start of one row to that of the next.
    pub stride: usize,
    pub width: usize,
}

impl Grid {
    /// So many values, in rows that follow each other.
    pub fn filled(length: usize, width: usize) -> Self {
        let width = width.min(length);
        Self {
            length,
            stride: width,
            width,
        }
    }

    pub fn rows(self) -> usize {
        self.length.div_ceil(self.stride)
    }

    pub fn width_of(self, row: usize) -> usize {
        self.width.min(self.length - row * self.stride)
    }
}

/// Some of a session's committed rows.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    /// The number of the first, among all of the session.
    pub first_row: usize,
    pub grid: Grid,
    /// A public bound on each value, with its sign if `T` has one.
    pub bits: u32,
    /// The verifier has none.
    pub values: &'a [T],
}

impl<'a, T: Small> Matrix<'a, T> {
    /// It is empty for the verifier.
    pub fn row(&self, row: usize) -> &'a [T] {
        let start = row * self.grid.stride;
        self.values
            .get(start..start + self.grid.width_of(row))
            .unwrap_or_default()
    }

    /// The commitments to the rows of all `matrices`, with a blinder for each.
    pub fn commit(matrices: &[Self], blinders: &[Field]) -> Vec<Item> {
        let widest = matrices.iter().map(|matrix| matrix.grid.width).max();
        let generators = pedersen::generators(widest.unwrap_or(0));
        let rows_of = |matrix: &Self| {
            let matrix = *matrix;
            (0..matrix.grid.rows()).map(move |row| (matrix.row(row), matrix.bits))
        };
        let rows: Vec<_> = matrices.iter().flat_map(rows_of).collect();
        rows.into_par_iter()
            .zip_eq(blinders)
            .with_max_len(1)
            .map(|((row, bits), &blinder)| pedersen::commit_small(row, bits, &generators, blinder))
            .collect()
    }
}
