//! Adds products of two tensors to the network.

use std::collections::HashMap;

use onn_model::{Factor, Product, Shape, Sizes, View, Window, limits};

use super::{Builder, checked_shape, maps_under};
use crate::error::{Outcome, require, within};
use crate::float::{Interval, Linear, Step, coordinates};
use crate::import::affine::{Affine, Kernel, Part, Row};
use crate::import::cell::{Cell, Cells, Layout};
use crate::tensor::Array;

/// Some cells, as a multiple of values of one tensor.
#[derive(Clone)]
struct Operand {
    tensor: usize,
    shape: Shape,
    sources: Vec<Option<u32>>,
    scale: f32,
}

/// Where cells lie in some planes.
pub(super) struct Planes {
    pub cells: Vec<Cell>,
    pub shape: Shape,
    pub sources: Vec<Option<u32>>,
}

impl Builder {
    /// The product of two `factors`, whose cells lie as a [`Product`]'s do. For each of its cells,
    /// `order` has the index of a result.
    pub fn multiply(
        &mut self,
        factors: [&Cells; 2],
        sizes: Sizes,
        order: &Array<u32>,
    ) -> Outcome<Cells> {
        within("multiplications", sizes.products(), limits::PRODUCTS)?;
        let left = self.operand(factors[0])?;
        let right = match factors[0].data() == factors[1].data() {
            true => left.clone(),
            false => self.operand(factors[1])?,
        };
        let scale = left.scale * right.scale;
        let operands = [left, right];
        let (shape, places) = match inherited(&operands, sizes) {
            Some(layout) => layout,
            None => by_channel(&operands, sizes, order.data())?,
        };
        let mut results = vec![None; shape.size()];
        for (result, place) in (0..).zip(&places) {
            if let Some(place) = place {
                results[*place as usize] = Some(result);
            }
        }
        let product = Product {
            factors: operands.map(|operand| Factor {
                input: operand.tensor,
                view: View::of(&operand.sources),
            }),
            sizes,
            result: View::of(&results),
        };
        let tensor = self.product_layer(product, shape, vec![0.0; shape.size()])?;
        let map = self.map(Affine::identity(tensor, shape))?;
        Ok(order.map(|result| Cell::at(map, places[result as usize]).scaled(scale, 0.0)))
    }

    /// Planes of one map whose scales differ by position, as rotary embeddings' do. A term has one weight
    /// for all positions, so the scales become a tensor of their own, which is all bias.
    pub(super) fn scaled_by_position(&mut self, planes: &[Cell], shape: Shape) -> Outcome<Cells> {
        let nothing = Row {
            first: 0,
            weights: vec![0.0],
        };
        let kernel = Kernel {
            window: Window::dense(1, 1),
            rows: vec![nothing; shape.channels],
        };
        let scales = Affine {
            shape,
            parts: vec![Part::new(0, self.maps[0].shape, kernel)],
            bias: planes.iter().map(|cell| cell.scale).collect(),
        };
        let layout = Layout::channels_first(shape, &[shape.size()]);
        let scales = self.settled(scales)?;
        let scales = self.cells(scales, &layout)?;
        let bare = planes.iter().map(|&cell| Cell { scale: 1.0, ..cell });
        let sizes = Sizes {
            groups: shape.size(),
            rows: 1,
            columns: 1,
            depth: 1,
        };
        self.multiply(
            [&scales, &Array::list(bare.collect())],
            sizes,
            &layout.order,
        )
    }

    /// If a `map` is a product, and `planes` are its results plus constants: that product again, as a
    /// stage of just those. So what is added to an attention's scores becomes their bias.
    pub(super) fn product_as(
        &mut self,
        map: usize,
        planes: &[Cell],
        shape: Shape,
    ) -> Outcome<Option<usize>> {
        let layer = (self.maps[map].as_tensor()).and_then(|tensor| tensor.checked_sub(1));
        let Some(Step::Clamp(linear, _)) = layer.map(|layer| &self.layers[layer].step) else {
            return Ok(None);
        };
        let index = |cell: &Cell| Some(cell.place().filter(|_| cell.scale == 1.0)?.1);
        let indices: Option<Vec<usize>> = planes.iter().map(index).collect();
        let (Some(mut product), Some(indices), None) =
            (linear.product.clone(), indices, &linear.mask)
        else {
            return Ok(None);
        };
        let results = product.result.sources(product.sizes.results());
        product.result = View::of(&Vec::from_iter(indices.iter().map(|&index| results[index])));
        let bias =
            (planes.iter().zip(indices)).map(|(cell, index)| cell.offset + linear.bias[index]);
        self.product_layer(product, shape, bias.collect()).map(Some)
    }

    fn product_layer(&mut self, product: Product, shape: Shape, bias: Vec<f32>) -> Outcome<usize> {
        self.count_values(product.sizes.factors().iter().sum::<usize>() + shape.size())?;
        let linear = Linear {
            product: Some(product),
            ..Linear::new(Vec::new(), bias)
        };
        self.layer(
            shape,
            Step::Clamp(linear, vec![Interval::ALL; shape.channels]),
        )
    }

    fn operand(&mut self, cells: &Cells) -> Outcome<Operand> {
        let is_read = |cell: &&Cell| cell.source.is_some() && cell.scale != 0.0;
        let scale = (cells.data().iter().find(is_read))
            .ok_or("a factor does not depend on the input")?
            .scale;
        let cells = cells.map(|cell| cell.divided(scale));
        let planes = match self.own_planes(cells.data()) {
            Some(planes) => planes,
            None => {
                // Axes of extent 1 would hide the three that make planes.
                let mut dims =
                    Vec::from_iter(cells.dims().iter().copied().filter(|&extent| extent > 1));
                dims.splice(..0, vec![1; 3usize.saturating_sub(dims.len())]);
                let cells = cells.reshape(dims)?;
                let layout = self.layout(&[&cells])?;
                Planes {
                    cells: layout.arrange(&cells),
                    shape: layout.shape,
                    sources: layout.order.data().iter().copied().map(Some).collect(),
                }
            }
        };
        Ok(Operand {
            tensor: self.holding(&planes.cells, planes.shape)?,
            shape: planes.shape,
            sources: planes.sources,
            scale,
        })
    }

    /// If `cells` are zeros and values of one map, with one scale in each channel: the channels that they are of.
    pub(super) fn own_planes(&self, cells: &[Cell]) -> Option<Planes> {
        let [map] = maps_under(cells)[..] else {
            return None;
        };
        let whole = self.maps[map].shape;
        let mut scales = vec![None; whole.channels];
        let mut offsets = vec![None; whole.size()];
        for cell in cells.iter().filter(|cell| !cell.is_zero()) {
            let (_, index) = cell.place()?;
            let agrees = *scales[index / whole.area()].get_or_insert(cell.scale) == cell.scale
                && *offsets[index].get_or_insert(cell.offset) == cell.offset;
            if !agrees {
                return None;
            }
        }
        let mut planes = Vec::new();
        let mut places = vec![0; whole.size()];
        for (channel, scale) in scales.into_iter().enumerate() {
            let Some(scale) = scale else { continue };
            for index in channel * whole.area()..(channel + 1) * whole.area() {
                places[index] = planes.len() as u32;
                let offset = offsets[index].unwrap_or(0.0);
                planes.push(Cell::at(map, Some(index as u32)).scaled(scale, offset));
            }
        }
        let source = |cell: &Cell| {
            cell.place()
                .filter(|_| !cell.is_zero())
                .map(|(_, index)| places[index])
        };
        Some(Planes {
            shape: Shape {
                channels: planes.len() / whole.area(),
                ..whole
            },
            sources: cells.iter().map(source).collect(),
            cells: planes,
        })
    }

    /// These `planes`, read from a tensor of exactly them.
    pub fn held(&mut self, planes: &[Cell], layout: &Layout) -> Outcome<Cells> {
        let tensor = self.holding(planes, layout.shape)?;
        self.cells(Affine::identity(tensor, layout.shape), layout)
    }

    /// A tensor of exactly these `planes`, in which 0 has a place.
    pub(super) fn holding(&mut self, planes: &[Cell], shape: Shape) -> Outcome<usize> {
        let whole_map = planes[0].place().map(|(map, _)| map).filter(|&map| {
            let is_own = |(index, cell): (usize, &Cell)| {
                cell.place() == Some((map, index)) && cell.scale == 1.0
            };
            self.maps[map].shape == shape && planes.iter().enumerate().all(is_own)
        });
        if let Some(map) = whole_map {
            if planes.iter().all(|cell| cell.offset == 0.0) {
                self.tensor_of(map)?;
            } else if let Some(tensor) = self.product_as(map, planes, shape)? {
                return Ok(tensor);
            }
        }
        let affine = self.lower(planes, shape)?;
        let is_fit = |&tensor: &usize| {
            !self.is_padded(tensor) && self.bounds(tensor).holds(Interval::point(0.0))
        };
        match affine.as_tensor().filter(is_fit) {
            Some(tensor) => Ok(tensor),
            None => self.clamp(affine, Interval::ALL),
        }
    }
}

/// The shape of a product's sum, and the place of each result in it, unless that is a zero.
type Places = (Shape, Vec<Option<u32>>);

/// A factor that is only scaled, value by value, keeps its layout.
fn inherited(operands: &[Operand; 2], sizes: Sizes) -> Option<Places> {
    let others = [sizes.columns, sizes.rows];
    let is_scaled = |(operand, others): &(&Operand, usize)| {
        let mut seen = vec![false; operand.shape.size()];
        let mut sources = operand.sources.iter().flatten();
        sizes.depth * others == 1
            && operand.shape.size() == sizes.results()
            && sources.all(|&source| !std::mem::replace(&mut seen[source as usize], true))
    };
    let (operand, _) = operands.iter().zip(others).find(is_scaled)?;
    Some((operand.shape, operand.sources.clone()))
}

/// Results that come from the same channels of the factors make one channel, so that each keeps a
/// grid of its own. Within it they lie in `order`.
fn by_channel(operands: &[Operand; 2], sizes: Sizes, order: &[u32]) -> Outcome<Places> {
    let [left, right] = operands.each_ref().map(|operand| {
        let channel = |line: &[Option<u32>]| {
            (line.iter().flatten().min())
                .map_or(0, |&source| source as usize / operand.shape.area())
        };
        Vec::from_iter(operand.sources.chunks(sizes.depth).map(channel))
    });
    let mut numbers = HashMap::new();
    let mut members = Vec::<Vec<u32>>::new();
    for &result in order {
        let [group, row, column] = coordinates(sizes, result);
        let pair = (
            left[group * sizes.rows + row],
            right[group * sizes.columns + column],
        );
        let channel = *numbers.entry(pair).or_insert(members.len());
        members.resize(members.len().max(channel + 1), Vec::new());
        members[channel].push(result);
    }
    let is_even = members.iter().all(|own| own.len() == members[0].len());
    if !is_even || members.len() > limits::SIDE {
        members = vec![order.to_vec()];
    }
    let area = members[0].len();
    let are_positions = |channels: &[usize], side: usize| side > 1 && channels[0] == channels[1];
    let widths = [
        are_positions(&right, sizes.columns).then_some(sizes.columns),
        are_positions(&left, sizes.rows).then_some(sizes.rows),
        Some(operands[0].shape.width).filter(|&width| width > 1),
    ];
    let width = (widths.into_iter().flatten())
        .find(|&width| area.is_multiple_of(width))
        .unwrap_or(area);
    require(order.len() == sizes.results(), "its shape is not valid")?;
    let mut places = vec![None; order.len()];
    for (place, &result) in (0..).zip(members.iter().flatten()) {
        places[result as usize] = Some(place);
    }
    Ok((checked_shape(members.len(), area / width, width)?, places))
}
