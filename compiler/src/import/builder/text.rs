//! Adds the stages that read a text.

use onn_encoding::text::Padding;
use onn_model::{Term, Text};

use super::{Builder, checked_shape};
use crate::error::Outcome;
use crate::float::{Convolution, Interval, Linear, Step};
use crate::import::affine::Affine;
use crate::import::cell::{Cell, Cells, Layout};
use crate::tensor::Array;

/// The place whose flag says whether a text has at least that `length`.
pub fn place_of(text: &Text, length: usize) -> usize {
    match text.padding {
        Padding::Right => length - 1,
        Padding::Left => text.tokens - length,
    }
}

impl Builder {
    /// For each length from 1, whether the `text` has at least that many tokens.
    pub fn flags(&mut self, text: &Text) -> Outcome<Vec<Cell>> {
        let map = self.map(Affine::identity(
            Text::MASK,
            text.tensors()[Text::MASK].shape,
        ))?;
        let flag = |length| Cell::at(map, Some(place_of(text, length) as u32));
        Ok((1..=text.tokens).map(flag).collect())
    }

    /// For each of so many `places`, the row of a `table` that an `input` names there.
    pub fn look_up(&mut self, input: usize, table: &Array<f32>, places: usize) -> Outcome<Cells> {
        let entries = table.dims()[0];
        let width = table.dims()[1];
        let shape = checked_shape(width, 1, places)?;
        self.count_values(table.data().len())?;
        let look_up = Convolution {
            term: Term::look_up(input, entries, width),
            weights: table.transpose(&[1, 0])?.data().to_vec(),
        };
        let linear = Linear::new(vec![look_up], vec![0.0; shape.size()]);
        let tensor = self.layer(shape, Step::Clamp(linear, vec![Interval::ALL; width]))?;
        let layout = Layout::channels_last(shape, &[places, width]);
        self.cells(Affine::identity(tensor, shape), &layout)
    }
}
