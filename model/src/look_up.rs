//! A term that looks its weights up, as an embedding does. It is a dense layer on one-hot rows.

use crate::validate::{Checked, Checker, Quantity, Rule, require};
use crate::{Shape, Term, Window};

/// The bytes of the greatest index.
const INDEX_BYTES: usize = 3;

const _: () = assert!(onn_encoding::text::MAX_VOCABULARY <= 1 << (8 * INDEX_BYTES));

impl Term {
    /// For each position of an `input`, one of so many `entries` for each of so many `outputs`.
    pub fn look_up(input: usize, entries: usize, outputs: usize) -> Self {
        Self {
            is_look_up: true,
            ..Self::dense(input, 0..entries, outputs)
        }
    }

    /// The entry that each position of a look-up's `input` names, if there is one.
    pub fn entries<T: Copy>(
        &self,
        input: Shape,
        values: &[T],
        as_byte: impl Fn(T) -> u8,
    ) -> Vec<Option<usize>> {
        let entry = |position: usize| {
            let bytes = values[position..].iter().step_by(input.area()).rev();
            let index = bytes.fold(0, |index, &byte| (index << 8) | usize::from(as_byte(byte)));
            self.channels.contains(&index).then_some(index)
        };
        (0..input.area()).map(entry).collect()
    }

    /// A plane for each entry, with a 1 wherever `values` name it.
    pub(crate) fn one_hot(&self, input: Shape, values: &[u32]) -> Vec<u32> {
        let entries = self.entries(input, values, |value| value as u8);
        // Every place is written, so no address depends on a token.
        let named: Vec<u32> = entries
            .into_iter()
            .map(|entry| entry.map_or(u32::MAX, |entry| entry as u32))
            .collect();
        let mut planes = Vec::with_capacity(self.channels.len() * named.len());
        for entry in 0..self.channels.len() as u32 {
            planes.extend(named.iter().map(|&own| u32::from(own == entry)));
        }
        planes
    }

    /// Adds the weights of each position's entry to the `totals` of its outputs.
    pub fn add_entries<W: Copy + Into<T>, T: std::ops::AddAssign>(
        &self,
        kernel: &[W],
        entries: &[Option<usize>],
        totals: &mut [T],
    ) {
        let rows = kernel.chunks(self.fan_in());
        for (row, totals) in rows.zip(totals.chunks_mut(entries.len())) {
            for (total, entry) in totals.iter_mut().zip(entries) {
                if let Some(entry) = *entry {
                    *total += row[entry].into();
                }
            }
        }
    }

    /// Only a client can make the one-hot rows, so only an input can be looked up.
    pub(crate) fn check_look_up(&self, output: Shape, checker: &mut Checker) -> Checked {
        let input = checker.tensor(self.input)?;
        let plane = |shape: Shape| (shape.height, shape.width);
        let reads_bytes = self.input < checker.inputs
            && input.largest == u8::MAX.into()
            && input.shape.channels <= INDEX_BYTES
            && self.channels.start == 0
            && self.channels.end <= 1 << (8 * input.shape.channels);
        let is_pointwise = self.pool.is_none()
            && self.window == Window::dense(1, 1)
            && self.groups == 1
            && plane(input.shape) == plane(output);
        require(reads_bytes && is_pointwise, Rule::LookUp)?;
        checker.count(Quantity::Values, self.channels.len() * output.area())
    }
}
