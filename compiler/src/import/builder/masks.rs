//! The maximum and the exponentials of rows of scores that have a mask.
//!
//! A score that is closed for every sample, as by a causal mask, is not computed: the open ones are
//! packed together. A score that only padding closes is driven to the floor of its stage.

use std::ops::Range;

use onn_model::{Axis, Dimension, Max, Shape, Text, View, limits};

use super::text::place_of;
use super::{Builder, checked_shape, maps_under};
use crate::error::{Outcome, within};
use crate::float::{Curve, Interval, Mask, Step};
use crate::import::affine::Affine;
use crate::import::cell::{Cell, Cells, Layout};
use crate::import::masked::Gate;
use crate::tensor::Array;

/// Some scores, with their rows along the last axis. Each row has a gate that is open.
pub struct Rows<'a> {
    pub scores: &'a Cells,
    pub gates: &'a Array<Gate>,
    /// It is needed only for gates that are neither open nor closed.
    pub text: Option<&'a Text>,
}

/// The scores that are not closed, in a tensor of their own.
struct Packed {
    tensor: usize,
    lines: Lines,
    /// For each value of the tensor, the index of its score.
    scores: Vec<usize>,
    /// The scores are this multiple of the tensor.
    scale: f32,
    mask: Option<Mask>,
}

/// Rows of any lengths, each cut into lines of one width. The last line of a row repeats its end.
struct Lines {
    shape: Shape,
    /// For each row of a plane, its lines.
    rows: Vec<Range<usize>>,
}

impl Lines {
    /// Also gives what each value holds, from the `members` of each row of each of so many `planes`.
    fn new(members: &[Vec<usize>], planes: usize) -> Outcome<(Self, Vec<usize>)> {
        let first_plane = &members[..members.len() / planes];
        let lines = |width: usize| first_plane.iter().map(move |row| row.len().div_ceil(width));
        let width = match first_plane.iter().all(|row| row.len() == members[0].len()) {
            true => members[0].len(),
            // Pairs waste the fewest comparisons.
            false => (2..limits::MAX_TAPS)
                .find(|&width| lines(width).sum::<usize>() <= limits::SIDE)
                .unwrap_or(limits::MAX_TAPS),
        };
        within(
            "values along an axis of one maximum",
            width,
            limits::MAX_TAPS,
        )?;
        let mut rows = Vec::new();
        let mut height = 0;
        for count in lines(width) {
            rows.push(height..height + count);
            height += count;
        }
        let mut held = Vec::new();
        for row in members {
            let places = 0..row.len().next_multiple_of(width);
            held.extend(places.map(|place| row[place.min(row.len() - 1)]));
        }
        let shape = checked_shape(planes, height, width)?;
        Ok((Self { shape, rows }, held))
    }

    /// For each row of each plane, its lines among those of all planes.
    fn all_rows(&self) -> impl Iterator<Item = Range<usize>> {
        let firsts = (0..self.shape.channels).map(|plane| plane * self.shape.height);
        firsts.flat_map(|first| {
            self.rows
                .iter()
                .map(move |row| first + row.start..first + row.end)
        })
    }
}

impl Builder {
    /// The greatest open score of each row, in a last axis of extent 1.
    pub fn masked_maximum(&mut self, rows: &Rows) -> Outcome<Cells> {
        let packed = self.pack(rows)?;
        let largest = self.maxima(&packed)?;
        let outer = &rows.scores.dims()[..rows.scores.dims().len() - 1];
        let scaled = largest
            .into_iter()
            .map(|cell| cell.scaled(packed.scale, 0.0));
        Array::new([outer, &[1]].concat(), scaled.collect())
    }

    /// The `curve` of each open score less its row's greatest. It must vanish far below zero, and is 0
    /// for the other scores.
    pub fn masked_exponentials(&mut self, rows: &Rows, curve: &Curve) -> Outcome<Cells> {
        let packed = self.pack(rows)?;
        let shape = packed.lines.shape;
        let largest = self.maxima(&packed)?;
        let own = self.map(Affine::identity(packed.tensor, shape))?;
        let own = (0..shape.size() as u32).map(|index| Cell::at(own, Some(index)));
        let own: Vec<Cell> = own.map(|cell| cell.scaled(packed.scale, 0.0)).collect();
        let mut lowered = Vec::new();
        for (lines, largest) in packed.lines.all_rows().zip(largest) {
            lowered.resize(lines.end * shape.width, largest.scaled(-packed.scale, 0.0));
        }
        let mut difference = self.lower(&own, shape)?;
        difference.add(self.lower(&lowered, shape)?);
        let difference = self.clamp(difference, Interval::ALL)?;
        self.set_mask(difference, packed.mask);

        let table = self.layer(shape, Step::Table(difference, curve.clone()))?;
        let table = self.map(Affine::identity(table, shape))?;
        let mut results = vec![Cell::default(); rows.scores.data().len()];
        for (index, &score) in packed.scores.iter().enumerate().rev() {
            results[score] = Cell::at(table, Some(index as u32));
        }
        Array::new(rows.scores.dims().to_vec(), results)
    }

    fn pack(&mut self, rows: &Rows) -> Outcome<Packed> {
        let dims = rows.scores.dims();
        let gates = rows.gates.data();
        let length = dims[dims.len() - 1];
        let open = |first: usize| {
            Vec::from_iter((first..first + length).filter(|&score| gates[score] != Gate::CLOSED))
        };
        let members: Vec<Vec<usize>> = (0..gates.len()).step_by(length).map(open).collect();
        let (lines, scores) = Lines::new(&members, self.planes(rows.scores, &members))?;

        let first = rows.scores.data()[scores[0]].scale;
        let scale = if first > 0.0 { first } else { 1.0 };
        let cells = scores
            .iter()
            .map(|&score| rows.scores.data()[score].divided(scale));
        let tensor = self.own_stage(&Vec::from_iter(cells), lines.shape)?;
        let is_gated = scores.iter().any(|&score| gates[score] != Gate::OPEN);
        let mask = rows.text.filter(|_| is_gated).map(|text| {
            let place = |&score: &usize| Some(place_of(text, gates[score].0 as usize) as u32);
            Mask(View::of(&Vec::from_iter(scores.iter().map(place))))
        });
        self.set_mask(tensor, mask.clone());
        Ok(Packed {
            tensor,
            lines,
            scores,
            scale,
            mask,
        })
    }

    /// How many planes the rows make. Each has a range of its own, so each head should be one.
    fn planes(&self, scores: &Cells, members: &[Vec<usize>]) -> usize {
        let channel = |row: &Vec<usize>| {
            let (map, index) = scores.data()[row[0]].place()?;
            Some((map, index / self.maps[map].shape.area()))
        };
        let rows = members
            .iter()
            .take_while(|row| channel(row) == channel(&members[0]))
            .count();
        let repeats = |(row, own): (usize, &Vec<usize>)| own.len() == members[row % rows].len();
        match members.len().is_multiple_of(rows) && members.iter().enumerate().all(repeats) {
            true => members.len() / rows,
            false => 1,
        }
    }

    /// A new stage that holds these `planes`. If they are results of a product, it takes that over.
    fn own_stage(&mut self, planes: &[Cell], shape: Shape) -> Outcome<usize> {
        if let [map] = maps_under(planes)[..]
            && let Some(tensor) = self.product_as(map, planes, shape)?
        {
            return Ok(tensor);
        }
        let affine = self.lower(planes, shape)?;
        self.clamp(affine, Interval::ALL)
    }

    fn set_mask(&mut self, tensor: usize, mask: Option<Mask>) {
        if let Step::Clamp(linear, _) = &mut self.layers[tensor - 1].step {
            linear.mask = mask;
        }
    }

    /// The greatest value of each row: that of each line, and so on until each row is one line.
    fn maxima(&mut self, packed: &Packed) -> Outcome<Vec<Cell>> {
        let mut tensor = packed.tensor;
        let mut later = None;
        loop {
            let lines = later.as_ref().unwrap_or(&packed.lines);
            let max = Max {
                input: tensor,
                along: Dimension::Columns,
                axis: Axis::dense(lines.shape.width),
                length: 1,
            };
            let shape = max.shape(lines.shape);
            if max.axis.size > 1 {
                tensor = self.layer(shape, Step::Max(max))?;
            }
            if lines.rows.len() == shape.height {
                let layout = Layout::channels_first(shape, &[shape.size()]);
                return Ok(self
                    .cells(Affine::identity(tensor, shape), &layout)?
                    .data()
                    .to_vec());
            }
            let members: Vec<Vec<usize>> = lines.all_rows().map(Vec::from_iter).collect();
            let (next, winners) = Lines::new(&members, shape.channels)?;
            let sources = winners.into_iter().map(|winner| Some(winner as u32));
            tensor = self.gather(tensor, &Vec::from_iter(sources), next.shape)?;
            later = Some(next);
        }
    }
}
