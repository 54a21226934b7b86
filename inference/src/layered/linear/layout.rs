//! Where the inputs of a linear stage lie in polynomials, so that it becomes a sum of shifts.
//!
//! The output is cut into equal *tiles*. For one tile, each padded input channel is split into
//! *planes*, one for each pair of [phases](super::phases). All planes have one row pitch, so output
//! `(y, x)` is at place `y·pitch + x` for every term, whatever its stride. Planes lie whole in the
//! first `slot` coefficients of as many polynomials as they need.

use std::ops::Range;

use onn_model::{Axis, Shape, Sum, Tensor, Window};

use super::phases::{self, Phase, Phases};

pub struct Layout {
    /// The coefficients of a polynomial that may hold inputs.
    pub slot: usize,
    /// The outputs of one tile.
    pub tile: Shape,
    /// The polynomials that the inputs of one tile fill.
    pub polynomials: usize,
    /// The places in them that hold an input or padding.
    pub used: usize,
    pitch: usize,
    output: Shape,
    terms: Vec<Planes>,
}

/// The planes of one term, by channel, row phase and column phase. They start a new polynomial.
struct Planes {
    source: Shape,
    rows: Phases,
    columns: Phases,
    first_polynomial: usize,
    per_polynomial: usize,
    /// From the start of one plane to the start of the next.
    step: usize,
}

struct Plane {
    channel: usize,
    rows: Phase,
    columns: Phase,
    start: usize,
}

impl Layout {
    /// The layout of a valid sum in slots of so many coefficients.
    pub fn new(sum: &Sum, tensors: &[Tensor], slot: usize) -> Self {
        let tile = largest_tile(sum, slot);
        let mut terms: Vec<Planes> = sum
            .terms
            .iter()
            .map(|term| {
                let source = term.source_shape(tensors[term.input].shape);
                Planes {
                    source,
                    rows: Phases::new(term.window.rows, source.height, tile.height),
                    columns: Phases::new(term.window.columns, source.width, tile.width),
                    first_polynomial: 0,
                    per_polynomial: 0,
                    step: 0,
                }
            })
            .collect();
        let row_length =
            |planes: &Planes| planes.columns.longest() - planes.shared_padding(tile, sum.shape).1;
        let pitch = terms.iter().map(row_length).max().unwrap_or(1);
        let mut polynomials = 0;
        let mut used = 0;
        for planes in &mut terms {
            let length = (planes.rows.longest() - 1) * pitch + planes.columns.longest();
            let has_gaps = planes.columns.longest() < pitch || planes.per_channel() > 1;
            let (rows, columns) = planes.shared_padding(tile, sum.shape);
            let overlap = if has_gaps { 0 } else { rows * pitch + columns };
            planes.step = length - overlap;
            planes.per_polynomial = (slot - overlap) / planes.step;
            planes.first_polynomial = polynomials;
            let filled = planes.count().div_ceil(planes.per_polynomial);
            polynomials += filled;
            used += if has_gaps {
                planes.source.channels * planes.rows.total() * planes.columns.total()
            } else {
                planes.count() * planes.step + filled * overlap
            };
        }
        Self {
            slot,
            tile,
            polynomials,
            used,
            pitch,
            output: sum.shape,
            terms,
        }
    }

    pub fn tiles(&self) -> usize {
        self.output.height.div_ceil(self.tile.height) * self.output.width.div_ceil(self.tile.width)
    }

    /// The values that the terms read.
    pub fn sources(&self) -> usize {
        self.terms.iter().map(|planes| planes.source.size()).sum()
    }

    /// The bytes in its lists.
    pub fn memory(&self) -> usize {
        let lists = |planes: &Planes| planes.rows.memory() + planes.columns.memory();
        size_of_val(&self.terms[..]) + self.terms.iter().map(lists).sum::<usize>()
    }

    /// The places of a polynomial that hold an input or padding, in order.
    pub fn runs(&self, polynomial: usize) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for plane in self.terms[self.term_of(polynomial)].within(polynomial) {
            for row in 0..plane.rows.extent {
                let start = plane.start + row * self.pitch;
                let end = start + plane.columns.extent;
                match runs.last_mut() {
                    Some(last) if start <= last.end => last.end = last.end.max(end),
                    _ => runs.push(start..end),
                }
            }
        }
        runs
    }

    /// Visits each place of a polynomial that holds an input of `tile`, with its value in `sources`.
    /// There is one source for each term.
    pub fn scatter(
        &self,
        tile: usize,
        polynomial: usize,
        sources: &[Vec<u32>],
        mut visit: impl FnMut(usize, u32),
    ) {
        let (top, left) = self.corner(tile);
        let term = self.term_of(polynomial);
        let planes = &self.terms[term];
        let Shape { height, width, .. } = planes.source;
        for plane in planes.within(polynomial) {
            for y in 0..plane.rows.extent {
                let Some(row) = planes.rows.source(plane.rows, top + y) else {
                    continue;
                };
                let row = &sources[term][(plane.channel * height + row) * width..][..width];
                for x in 0..plane.columns.extent {
                    if let Some(column) = planes.columns.source(plane.columns, left + x) {
                        visit(plane.start + y * self.pitch + x, row[column]);
                    }
                }
            }
        }
    }

    /// The place of each output position of a tile.
    pub fn output_places(&self) -> Vec<usize> {
        (0..self.tile.height)
            .flat_map(|y| (0..self.tile.width).map(move |x| y * self.pitch + x))
            .collect()
    }

    /// One more than the last of the output places.
    pub fn span(&self) -> usize {
        (self.tile.height - 1) * self.pitch + self.tile.width
    }

    /// For each term, where each tap of each input channel reads for output 0: the `address` of that
    /// polynomial and place.
    pub fn taps(&self, address: impl Fn(usize, usize) -> usize) -> Vec<Vec<usize>> {
        let term_taps = |planes: &Planes| {
            let mut taps = Vec::new();
            for channel in 0..planes.source.channels {
                for &(row_phase, y) in &planes.rows.taps {
                    let first =
                        channel * planes.per_channel() + row_phase * planes.columns.phases.len();
                    taps.extend(planes.columns.taps.iter().map(|&(column_phase, x)| {
                        let plane = first + column_phase;
                        let start = plane % planes.per_polynomial * planes.step;
                        let polynomial = planes.first_polynomial + plane / planes.per_polynomial;
                        address(polynomial, start + y * self.pitch + x)
                    }));
                }
            }
            taps
        };
        self.terms.iter().map(term_taps).collect()
    }

    /// Copies the `values` of a tile to the whole `output`, less any that hang over its edge.
    pub fn place<T: Copy>(&self, tile: usize, values: &[T], output: &mut [T]) {
        let (top, left) = self.corner(tile);
        let width = self.tile.width.min(self.output.width - left);
        let channels = output.chunks_exact_mut(self.output.area());
        for (channel, values) in channels.zip(values.chunks_exact(self.tile.area())) {
            let rows = channel.chunks_exact_mut(self.output.width).skip(top);
            for (row, values) in rows.zip(values.chunks_exact(self.tile.width)) {
                row[left..][..width].copy_from_slice(&values[..width]);
            }
        }
    }

    /// The row and column of a tile's first output.
    fn corner(&self, tile: usize) -> (usize, usize) {
        let across = self.output.width.div_ceil(self.tile.width);
        (
            tile / across * self.tile.height,
            tile % across * self.tile.width,
        )
    }

    fn term_of(&self, polynomial: usize) -> usize {
        self.terms
            .partition_point(|planes| planes.first_polynomial <= polynomial)
            - 1
    }
}

impl Planes {
    fn per_channel(&self) -> usize {
        self.rows.phases.len() * self.columns.phases.len()
    }

    fn count(&self) -> usize {
        self.source.channels * self.per_channel()
    }

    /// The rows of padding that one plane can share with the next, and the columns that one row can.
    /// Along an axis that is cut into tiles, a tile's border holds inputs.
    fn shared_padding(&self, tile: Shape, output: Shape) -> (usize, usize) {
        let along = |phases: &Phases, tile: usize, output: usize| {
            if tile == output && self.per_channel() == 1 {
                phases.shared_padding(tile)
            } else {
                0
            }
        };
        (
            along(&self.rows, tile.height, output.height),
            along(&self.columns, tile.width, output.width),
        )
    }

    fn within(&self, polynomial: usize) -> impl Iterator<Item = Plane> {
        let first = (polynomial - self.first_polynomial) * self.per_polynomial;
        let columns = self.columns.phases.len();
        (first..self.count().min(first + self.per_polynomial)).map(move |plane| Plane {
            channel: plane / self.per_channel(),
            rows: self.rows.phases[plane % self.per_channel() / columns],
            columns: self.columns.phases[plane % columns],
            start: (plane - first) * self.step,
        })
    }
}

/// Cuts the longer side into more parts until every plane fits a slot. One output always does.
fn largest_tile(sum: &Sum, slot: usize) -> Shape {
    let spread = |axis_of: fn(&Window) -> Axis| {
        let axes = sum.terms.iter().map(|term| axis_of(&term.window));
        let spreads = axes.map(|axis| (axis.size - 1) * axis.dilation / axis.stride);
        spreads.max().unwrap_or(0)
    };
    let row_spread = spread(|window| window.rows);
    let column_spread = spread(|window| window.columns);
    let extent = |outputs: usize, spread: usize| outputs + spread.min(phases::reach(outputs));
    // The next length at which the parts are as even as they can be.
    let shorter = |part: usize, whole: usize| {
        let parts = whole.div_ceil(part - 1);
        whole.div_ceil(parts)
    };
    let mut tile = sum.shape;
    while extent(tile.height, row_spread) * extent(tile.width, column_spread) > slot {
        if tile.height >= tile.width {
            tile.height = shorter(tile.height, sum.shape.height);
        } else {
            tile.width = shorter(tile.width, sum.shape.width);
        }
    }
    tile
}
