//! Grows the float network. Linear work stays pending, as a map, until an activation needs it.

mod dense;
mod gathers;
mod layouts;
mod masks;
mod pools;
mod products;
mod softmaxes;
mod text;

use std::collections::{HashMap, HashSet};

use onn_model::{Axis, Dimension, Max, Shape, Tensor, limits};

pub use self::layouts::in_rows;
pub use self::masks::Rows;
pub use self::softmaxes::Mixture;
use super::affine::{Affine, Kernel};
use super::cell::{Cell, Cells, Layout, selections};
use crate::error::{Outcome, require, within};
use crate::float::{Curve, Interval, Layer, Step};
use crate::tensor::{GROWTH, volume};

/// A sum that would recompute more convolutions than this reads their results from a clamp instead.
const MIXING_PARTS: usize = 3;
/// The same for parts of any kind.
const PARTS: usize = limits::TERMS / 2;
/// Planes that are joined from no more pieces than this keep their shape, and take no gather.
const FEW_PIECES: usize = 8;
/// A gather is also cheaper than reading a map through so many different windows.
const MANY_WINDOWS: usize = 32;

pub struct Builder {
    pub layers: Vec<Layer>,
    /// What tensor 0 can hold.
    input_bounds: Interval,
    /// What cells refer to.
    maps: Vec<Affine>,
    /// The maps that some stage computes already.
    computed: HashSet<usize>,
    /// For each map that is the result of a table: the map of its argument, and its curve.
    pub tables: HashMap<usize, (usize, Curve)>,
    /// The tensors that hold a gather's padding.
    padded: HashSet<usize>,
    /// The tensors that are results of a softmax.
    softmaxes: HashSet<usize>,
    /// The name that new layers take.
    pub name: String,
    /// Whether the graph's own rounding of activations is kept, or left out.
    pub keeps_rounding: bool,
    /// Whether any rounding has been left out.
    pub is_approximate: bool,
    pub seen: super::Seen,
    /// Values and weights in all maps and layers so far.
    size: usize,
}

/// Checks a shape before anything of its size is allocated.
pub fn checked_shape(channels: usize, height: usize, width: usize) -> Outcome<Shape> {
    let dims = [channels, height, width];
    require(
        dims.iter().all(|side| (1..=limits::SIDE).contains(side)),
        format!(
            "a tensor of shape {dims:?} is empty or has a side over {}",
            limits::SIDE
        ),
    )?;
    volume(&dims, GROWTH).map(|_| Shape::new(channels, height, width))
}

impl Builder {
    /// For a walk that adds no layer.
    pub fn without_input() -> Self {
        Self::new(
            &[Tensor {
                shape: Shape::new(1, 1, 1),
                largest: 1,
            }],
            Interval::ALL,
        )
    }

    /// Map 0 is the first of the `inputs`, which lies within `input_bounds`.
    pub fn new(inputs: &[Tensor], input_bounds: Interval) -> Self {
        let further = inputs[1..].iter().map(|input| Layer {
            name: String::new(),
            shape: input.shape,
            step: Step::Input(input.largest),
        });
        Self {
            layers: further.collect(),
            input_bounds,
            maps: vec![Affine::identity(0, inputs[0].shape)],
            computed: HashSet::new(),
            tables: HashMap::new(),
            padded: HashSet::new(),
            softmaxes: HashSet::new(),
            name: String::new(),
            keeps_rounding: false,
            is_approximate: false,
            seen: super::Seen::default(),
            size: 0,
        }
    }

    fn count(&mut self, affine: &Affine) -> Outcome<()> {
        let weights = affine.parts.iter().map(|part| part.kernel.weights());
        self.count_values(affine.shape.size() + weights.sum::<usize>())
    }

    fn count_values(&mut self, values: usize) -> Outcome<()> {
        self.size += values;
        within(
            "weights and values while it is folded",
            self.size,
            3 * limits::WEIGHTS,
        )
    }

    /// Makes `affine` available to cells.
    fn map(&mut self, affine: Affine) -> Outcome<usize> {
        self.count(&affine)?;
        self.maps.push(affine);
        Ok(self.maps.len() - 1)
    }

    pub fn cells(&mut self, affine: Affine, layout: &Layout) -> Outcome<Cells> {
        Ok(layout.cells(self.map(affine)?))
    }

    /// Adds a layer, and returns its tensor.
    fn layer(&mut self, shape: Shape, step: Step) -> Outcome<usize> {
        within(
            "stages while it is folded",
            self.layers.len() + 1,
            2 * limits::OPS,
        )?;
        self.layers.push(Layer {
            name: self.name.clone(),
            shape,
            step,
        });
        Ok(self.layers.len())
    }

    /// Adds a clamp, and returns its tensor.
    pub fn clamp(&mut self, affine: Affine, bounds: Interval) -> Outcome<usize> {
        let shape = affine.shape;
        require(
            !affine.parts.is_empty(),
            "its input does not depend on the input",
        )?;
        self.count(&affine)?;
        self.layer(
            shape,
            Step::Clamp(affine.into_linear(), vec![bounds; shape.channels]),
        )
    }

    /// The same values, read from a tensor of their own.
    fn settled(&mut self, affine: Affine) -> Outcome<Affine> {
        let shape = affine.shape;
        Ok(Affine::identity(self.clamp(affine, Interval::ALL)?, shape))
    }

    fn settle(&mut self, map: usize) -> Outcome<()> {
        self.maps[map] = self.settled(self.maps[map].clone())?;
        Ok(())
    }

    /// The tensor that a map is, once it is settled if need be.
    fn tensor_of(&mut self, map: usize) -> Outcome<usize> {
        if let Some(tensor) = self.maps[map].as_tensor() {
            return Ok(tensor);
        }
        self.settle(map)?;
        Ok(self.layers.len())
    }

    /// Settles each map under `cells` that has weights, before several readers would each repeat them.
    pub fn settle_weights(&mut self, cells: &Cells) -> Outcome<()> {
        for map in maps_under(cells.data()) {
            if self.maps[map].mixing_parts() > 0 {
                self.settle(map)?;
            }
        }
        Ok(())
    }

    /// Settles each map under `planes` that does real work.
    pub fn settle_under(&mut self, planes: &[Cell]) -> Outcome<()> {
        let mut maps = self.working_maps_under(planes).into_iter();
        maps.try_for_each(|map| self.settle(map))
    }

    /// The same, in one stage if they can be stacked, since each stage takes its own round trips.
    fn settle_together(&mut self, planes: &[Cell]) -> Outcome<()> {
        let maps = self.working_maps_under(planes);
        let stacked = Affine::stack(maps.iter().map(|&map| &self.maps[map]));
        let Some(stacked) = stacked.filter(|all| maps.len() > 1 && all.fits_one_sum()) else {
            return self.settle_under(planes);
        };
        let shape = stacked.shape;
        let tensor = self.clamp(stacked, Interval::ALL)?;
        let mut first = 0;
        for map in maps {
            let channels = first..first + self.maps[map].shape.channels;
            first = channels.end;
            self.maps[map] = Affine::channels_of(tensor, shape, channels);
        }
        Ok(())
    }

    fn working_maps_under(&self, planes: &[Cell]) -> Vec<usize> {
        let mut maps = maps_under(planes);
        maps.retain(|&map| self.maps[map].mixing_parts() > 0 || self.maps[map].parts.len() > 1);
        maps
    }

    /// `kernel` applied to a map, which is settled first if the two do not fold.
    fn read(&mut self, map: usize, kernel: &Kernel, shape: Shape) -> Outcome<Affine> {
        if let Some(folded) = self.maps[map].then(kernel, shape) {
            return Ok(folded);
        }
        self.settle(map)?;
        self.maps[map].then(kernel, shape).ok_or_else(too_large)
    }

    /// The map that `planes` spell out.
    pub fn lower(&mut self, planes: &[Cell], shape: Shape) -> Outcome<Affine> {
        let select = |pieces| selections(planes, shape, pieces, |map| self.maps[map].shape);
        let is_cheap = |found: &Vec<_>| found.len() <= MANY_WINDOWS + maps_under(planes).len();
        let mut sum = Affine {
            shape,
            parts: Vec::new(),
            bias: planes.iter().map(|cell| cell.offset).collect(),
        };
        let Some(selections) = select(FEW_PIECES).filter(is_cheap) else {
            let maps = maps_under(planes);
            within("terms in one sum", maps.len(), limits::TERMS)?;
            for map in maps {
                sum.add(self.gathered(map, planes, shape)?);
            }
            return Ok(sum);
        };
        let maps = || selections.iter().map(|(map, _)| map);
        let repeated: usize = maps()
            .filter(|map| self.computed.contains(map))
            .map(|&map| self.maps[map].mixing_parts())
            .sum();
        if repeated > MIXING_PARTS
            || maps().map(|&map| self.maps[map].parts.len()).sum::<usize>() > PARTS
        {
            self.settle_together(planes)?;
        }
        self.computed.extend(maps());
        for (map, kernel) in &selections {
            sum.add(self.read(*map, kernel, shape)?);
        }
        Ok(sum)
    }

    /// Tries `attempt` on `planes` as they are, then with the maps under them settled, and last on
    /// a tensor that holds exactly them.
    fn on_planes<T>(
        &mut self,
        planes: &[Cell],
        shape: Shape,
        attempt: impl Fn(&Self, &Affine) -> Option<T>,
    ) -> Outcome<T> {
        let pending = self.lower(planes, shape)?;
        if let Some(result) = attempt(self, &pending) {
            return Ok(result);
        }
        self.settle_under(planes)?;
        let selected = self.lower(planes, shape)?;
        if let Some(result) = attempt(self, &selected) {
            return Ok(result);
        }
        let own = self.settled(selected)?;
        attempt(self, &own).ok_or_else(too_large)
    }

    pub fn convolve(
        &mut self,
        planes: &[Cell],
        input: Shape,
        kernel: &Kernel,
        output: Shape,
    ) -> Outcome<Affine> {
        within(
            "multiplications",
            kernel.weights().saturating_mul(output.area()),
            limits::PRODUCTS,
        )?;
        self.on_planes(planes, input, |_, inner| inner.then(kernel, output))
    }

    /// The elementwise sum of tensors of one shape.
    pub fn sum(&mut self, operands: &[Cells]) -> Outcome<Cells> {
        let layout = self.layout(&operands.iter().collect::<Vec<_>>())?;
        let mut sum = Affine::zero(layout.shape);
        for cells in operands {
            sum.add(self.lower(&layout.arrange(cells), layout.shape)?);
        }
        self.cells(sum, &layout)
    }

    /// The elementwise maximum of tensors of one shape, which are stacked as blocks of channels.
    pub fn maximum(&mut self, operands: &[Cells]) -> Outcome<Cells> {
        let layout = self.layout(&operands.iter().collect::<Vec<_>>())?;
        let Shape {
            channels,
            height,
            width,
        } = layout.shape;
        let stacked = checked_shape(channels * operands.len(), height, width)?;
        let planes: Vec<Cell> = operands
            .iter()
            .flat_map(|cells| layout.arrange(cells))
            .collect();
        let affine = self.lower(&planes, stacked)?;
        let input = self.clamp(affine, Interval::ALL)?;
        let axis = Axis {
            dilation: channels,
            ..Axis::dense(operands.len())
        };
        let tensor = self.layer(
            layout.shape,
            Step::Max(Max {
                input,
                along: Dimension::Channels,
                axis,
                length: channels,
            }),
        )?;
        self.cells(Affine::identity(tensor, layout.shape), &layout)
    }

    /// `curve` of each of `cells`.
    pub fn activate(&mut self, cells: &Cells, curve: &Curve) -> Outcome<Cells> {
        let ramp = curve.polyline().and_then(|line| match line.ramps()[..] {
            [ramp] => Some((ramp, line.offset())),
            _ => None,
        });
        if let Some((ramp, offset)) = ramp
            && ramp.bounds.holds(self.hull(cells))
        {
            return Ok(cells.map(|cell| cell.scaled(ramp.slope, offset)));
        }
        let distinct = cells.without_repeats();
        if distinct.dims() != cells.dims() {
            return self.activate(&distinct, curve)?.broadcast(cells.dims());
        }
        let layout = self.layout(&[cells])?;
        let argument = self.lower(&layout.arrange(cells), layout.shape)?;
        if let Some((ramp, offset)) = ramp {
            let tensor = self.clamp(argument, ramp.bounds)?;
            return Ok(self
                .cells(Affine::identity(tensor, layout.shape), &layout)?
                .map(|cell| cell.scaled(ramp.slope, offset)));
        }
        let clamped = self.clamp(argument.clone(), Interval::ALL)?;
        let tensor = self.layer(layout.shape, Step::Table(clamped, curve.clone()))?;
        let argument = self.map(argument)?;
        let result = self.map(Affine::identity(tensor, layout.shape))?;
        self.tables.insert(result, (argument, curve.clone()));
        Ok(layout.cells(result))
    }

    /// Values that depend on the input in no particular way, to stand in for a refused node's.
    pub fn placeholder(&mut self, dims: &[usize]) -> Outcome<Cells> {
        volume(dims, GROWTH)?;
        let layout = in_rows(dims)?;
        let tensor = self.layer(layout.shape, Step::Table(0, Curve::argument()))?;
        self.cells(Affine::identity(tensor, layout.shape), &layout)
    }

    /// An interval that holds `cells` for every image.
    pub fn hull(&self, cells: &Cells) -> Interval {
        let hulls: HashMap<usize, Vec<Interval>> = maps_under(cells.data())
            .into_iter()
            .map(|map| (map, self.maps[map].hulls(|tensor| self.bounds(tensor))))
            .collect();
        cells.data().iter().fold(Interval::EMPTY, |hull, cell| {
            let source = cell.place().map_or(Interval::point(0.0), |(map, index)| {
                hulls[&map][index / self.maps[map].shape.area()]
            });
            hull.join(source * cell.scale + Interval::point(cell.offset))
        })
    }

    fn bounds(&self, mut tensor: usize) -> Interval {
        while let Some(layer) = tensor.checked_sub(1) {
            match &self.layers[layer].step {
                Step::Clamp(_, bounds) => return bounds[0],
                Step::Input(largest) => return Interval::up_to(*largest),
                Step::Max(max) => tensor = max.input,
                Step::Gather(gather) if self.is_padded(tensor) => {
                    return self.bounds(gather.input).join(Interval::point(0.0));
                }
                Step::Gather(gather) => tensor = gather.input,
                Step::Table(_, curve) if curve.is_rising() => return curve.ends(Interval::ALL),
                Step::Table(..) => return Interval::ALL,
            }
        }
        self.input_bounds
    }
}

fn too_large() -> String {
    format!(
        "with what is folded into it, the layer is beyond the limit of {} weights or {} positions in a window",
        limits::WEIGHTS,
        limits::SIDE
    )
}

fn maps_under(cells: &[Cell]) -> Vec<usize> {
    let mut maps: Vec<usize> = Vec::new();
    for (map, _) in cells.iter().filter_map(|cell| cell.place()) {
        if maps.last() != Some(&map) && !maps.contains(&map) {
            maps.push(map);
        }
    }
    maps
}
