//! Tensors that depend on the input, element by element.
//!
//! Each element is a [`Cell`]: a multiple of one value of some linear map, plus a constant. Moving,
//! padding, scaling and shifting only rewrite cells. The next convolution or activation recognises
//! the pattern that they form, so NHWC, slices and batch norm cost nothing.

use std::collections::HashMap;

use onn_model::{Axis, Shape, Window, limits};

use super::affine::{Kernel, Row};
use crate::tensor::Array;

/// A constant that is no greater than this stands for −∞.
pub const MINUS_INFINITY: f32 = -1e30;

pub type Cells = Array<Cell>;

/// `scale · source + offset`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    /// The map and the index in its result. A constant has none.
    pub source: Option<(u32, u32)>,
    pub scale: f32,
    pub offset: f32,
}

impl Cell {
    pub fn constant(offset: f32) -> Self {
        Self {
            offset,
            ..Self::default()
        }
    }

    /// The value of a `map` at that `index`, or else zero.
    pub fn at(map: usize, index: Option<u32>) -> Self {
        Self {
            source: index.map(|index| (map as u32, index)),
            scale: f32::from(index.is_some()),
            offset: 0.0,
        }
    }

    /// Whether it is a constant zero. A trained scale of zero does not count, since a plan must not show it.
    pub fn is_zero(self) -> bool {
        self.offset == 0.0 && self.source.is_none()
    }

    /// Dividing by its own scale leaves exactly 1, which multiplying by the reciprocal may not.
    pub fn divided(self, divisor: f32) -> Self {
        Self {
            scale: self.scale / divisor,
            offset: self.offset / divisor,
            ..self
        }
    }

    pub fn scaled(self, scale: f32, offset: f32) -> Self {
        Self {
            scale: self.scale * scale,
            offset: self.offset * scale + offset,
            ..self
        }
    }

    pub fn place(self) -> Option<(usize, usize)> {
        self.source
            .map(|(map, index)| (map as usize, index as usize))
    }
}

/// How the elements of an ONNX tensor lie in planes.
pub struct Layout {
    pub shape: Shape,
    /// For each element, its index in the planes.
    pub order: Array<u32>,
}

impl Layout {
    /// The elements as they come.
    pub fn channels_first(shape: Shape, dims: &[usize]) -> Self {
        Self::new(shape, dims, |element| element)
    }

    pub fn channels_last(shape: Shape, dims: &[usize]) -> Self {
        Self::new(shape, dims, |element| {
            element % shape.channels * shape.area() + element / shape.channels
        })
    }

    fn new(shape: Shape, dims: &[usize], index: impl Fn(usize) -> usize) -> Self {
        let order = Array::new(
            dims.to_vec(),
            (0..shape.size())
                .map(|element| index(element) as u32)
                .collect(),
        );
        Self {
            shape,
            order: order.expect("the shape was made from the dimensions"),
        }
    }

    /// The layout of the map whose result `cells` are, if they are all of one and no more.
    pub fn inherited(cells: &Cells, shape_of: impl Fn(usize) -> Shape) -> Option<Self> {
        let (map, _) = cells.data().first()?.place()?;
        let shape = shape_of(map);
        let mut seen = vec![false; shape.size()];
        let mut is_new = |cell: &Cell| {
            cell.place().is_some_and(|(from, index)| {
                from == map && !std::mem::replace(&mut seen[index], true)
            })
        };
        (cells.data().len() == shape.size() && cells.data().iter().all(&mut is_new)).then(|| Self {
            shape,
            order: cells.map(|cell| cell.source.map_or(0, |(_, index)| index)),
        })
    }

    /// If `cells` are whole planes of maps, each once and in any arrangement, as the heads of an attention are: those planes.
    pub fn of_whole_planes(cells: &Cells, shape_of: impl Fn(usize) -> Shape) -> Option<Self> {
        let plane = shape_of(cells.data().first()?.place()?.0);
        let shape = Shape {
            channels: cells.data().len() / plane.area(),
            ..plane
        };
        let mut channels = HashMap::new();
        let mut seen = vec![false; shape.size()];
        let mut order = Vec::with_capacity(shape.size());
        for cell in cells.data() {
            let (map, index) = cell.place()?;
            let next = channels.len();
            let channel = *channels.entry((map, index / plane.area())).or_insert(next);
            let place = channel * plane.area() + index % plane.area();
            if std::mem::replace(seen.get_mut(place)?, true) {
                return None;
            }
            order.push(place as u32);
        }
        let order = Array::new(cells.dims().to_vec(), order).ok()?;
        (shape.channels <= limits::SIDE).then_some(Self { shape, order })
    }

    /// Puts the elements of a tensor in planes.
    pub fn arrange(&self, cells: &Cells) -> Vec<Cell> {
        let mut planes = vec![Cell::default(); self.shape.size()];
        for (&index, &cell) in self.order.data().iter().zip(cells.data()) {
            planes[index as usize] = cell;
        }
        planes
    }

    /// The result of `map`, as an ONNX tensor.
    pub fn cells(&self, map: usize) -> Cells {
        self.order.map(|index| Cell::at(map, Some(index)))
    }
}

/// The maps that `planes` read, each with a one-tap kernel. `None` unless every plane is made of at
/// most so many `pieces`, each a padded, cropped or strided multiple of one plane of a map.
pub fn selections(
    planes: &[Cell],
    shape: Shape,
    pieces: usize,
    shape_of: impl Fn(usize) -> Shape,
) -> Option<Vec<(usize, Kernel)>> {
    let mut found: Vec<(usize, Kernel)> = Vec::new();
    for (channel, plane) in planes.chunks(shape.area()).enumerate() {
        let mut left = plane.to_vec();
        let mut taken = 0;
        for start in 0..left.len() {
            let Some((map, _)) = left[start].place() else {
                continue;
            };
            taken += 1;
            let (window, row) =
                take_piece(&mut left, start, shape, shape_of(map)).filter(|_| taken <= pieces)?;
            let known = found
                .iter()
                .position(|(other, kernel)| (*other, kernel.window) == (map, window));
            let at = match known {
                Some(at) => at,
                None if found.len() >= limits::TERMS => return None,
                None => {
                    let rows = vec![Row::default(); shape.channels];
                    found.push((map, Kernel { window, rows }));
                    found.len() - 1
                }
            };
            found[at].1.rows[channel] = row;
        }
    }
    Some(found)
}

/// Clears from `plane` the piece whose first cell is at `start`, and returns the tap that reads it.
fn take_piece(
    plane: &mut [Cell],
    start: usize,
    shape: Shape,
    source: Shape,
) -> Option<(Window, Row)> {
    let (map, index) = plane[start].place()?;
    let scale = plane[start].scale;
    let first = index / source.area();
    let coordinates = |index: usize| [index % source.area() / source.width, index % source.width];
    let axis = |side: usize, at: usize, length: usize, step: usize| {
        let position = coordinates(index)[side];
        let next = (at + 1 < length)
            .then(|| plane[start + step].place())
            .flatten();
        let stride = next.map_or(1, |(_, next)| {
            coordinates(next)[side].saturating_sub(position).max(1)
        });
        Axis {
            stride,
            padding: (at * stride) as isize - position as isize,
            ..Axis::dense(1)
        }
    };
    let window = Window {
        rows: axis(0, start / shape.width, shape.height, shape.width),
        columns: axis(1, start % shape.width, shape.width, 1),
    };
    for (y, line) in plane.chunks_mut(shape.width).enumerate() {
        let Some(row) = window.rows.source(y, 0, source.height) else {
            continue;
        };
        for (x, cell) in line.iter_mut().enumerate() {
            if let Some(column) = window.columns.source(x, 0, source.width) {
                let expected = (first * source.height + row) * source.width + column;
                if cell.place() != Some((map, expected)) || cell.scale != scale {
                    return None;
                }
                cell.source = None;
            }
        }
    }
    Some((
        window,
        Row {
            first,
            weights: vec![scale],
        },
    ))
}
