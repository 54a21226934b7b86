//! Linear maps that are still being folded into one another.

mod kernel;

use std::ops::Range;

use onn_model::{Pool, Shape, Window, limits};

use self::kernel::TERMS_PER_KERNEL;
pub use self::kernel::{Chain, Kernel, Row};
use crate::float::{Interval, Linear, add_scaled, pool_gain};

/// A bias plus convolutions of finished tensors.
#[derive(Clone)]
pub struct Affine {
    pub shape: Shape,
    pub parts: Vec<Part>,
    pub bias: Vec<f32>,
}

/// One convolution of an [`Affine`].
#[derive(Clone)]
pub struct Part {
    pub tensor: usize,
    pub pool: Option<Pool>,
    /// The shape of the tensor once pooled.
    pub source: Shape,
    pub kernel: Kernel,
    /// Whether it only puts the digits of an input together, so that no stage should be spent on it.
    pub always_folds: bool,
}

impl Part {
    pub fn new(tensor: usize, source: Shape, kernel: Kernel) -> Self {
        Self {
            tensor,
            pool: None,
            source,
            kernel,
            always_folds: false,
        }
    }
}

impl Affine {
    pub fn identity(tensor: usize, shape: Shape) -> Self {
        let kernel = Kernel::depthwise(Window::dense(1, 1), shape.channels, 1.0);
        Self {
            parts: vec![Part::new(tensor, shape, kernel)],
            ..Self::zero(shape)
        }
    }

    /// Some `channels` of a tensor of that `shape`.
    pub fn channels_of(tensor: usize, shape: Shape, channels: Range<usize>) -> Self {
        let own = Shape::new(channels.len(), shape.height, shape.width);
        let mut kernel = Kernel::depthwise(Window::dense(1, 1), shape.channels, 1.0);
        kernel.rows = kernel.rows.drain(channels).collect();
        Self {
            parts: vec![Part::new(tensor, shape, kernel)],
            ..Self::zero(own)
        }
    }

    /// The channels of all the `maps` in turn, if there are any and their planes are of one size.
    pub fn stack<'a>(maps: impl Iterator<Item = &'a Self> + Clone) -> Option<Self> {
        let Shape { height, width, .. } = maps.clone().next()?.shape;
        let channels = maps.clone().map(|map| map.shape.channels).sum();
        let mut stacked = Self {
            shape: Shape::new(channels, height, width),
            parts: Vec::new(),
            bias: Vec::new(),
        };
        let mut first = 0;
        for map in maps {
            if (map.shape.height, map.shape.width) != (height, width) {
                return None;
            }
            for mut part in map.parts.iter().cloned() {
                part.kernel.rows.splice(..0, vec![Row::default(); first]);
                part.kernel.rows.resize(channels, Row::default());
                stacked.parts.push(part);
            }
            stacked.bias.extend(&map.bias);
            first += map.shape.channels;
        }
        Some(stacked)
    }

    /// Whether it is within a plan's limits, however its kernels are cut into terms.
    pub fn fits_one_sum(&self) -> bool {
        self.shape.channels <= limits::SIDE && self.parts.len() * TERMS_PER_KERNEL <= limits::TERMS
    }

    pub fn zero(shape: Shape) -> Self {
        Self {
            shape,
            parts: Vec::new(),
            bias: vec![0.0; shape.size()],
        }
    }

    pub fn add(&mut self, other: Self) {
        self.parts.extend(other.parts);
        add_scaled(&mut self.bias, 1.0, &other.bias);
    }

    /// The tensor that it is, if it changes nothing.
    pub fn as_tensor(&self) -> Option<usize> {
        let [part] = &self.parts[..] else {
            return None;
        };
        let mut rows = part.kernel.rows.iter().enumerate();
        let is_identity = self.is_pointwise()
            && part.source == self.shape
            && rows.all(|(channel, row)| row.first == channel && row.weights == [1.0])
            && self.bias.iter().all(|&bias| bias == 0.0);
        is_identity.then_some(part.tensor)
    }

    /// Whether it mixes only channels, so that a pool or a move of positions can come before it instead.
    pub fn is_pointwise(&self) -> bool {
        self.parts.iter().all(|part| {
            part.pool.is_none()
                && part.kernel.window == Window::dense(1, 1)
                && (part.source.height, part.source.width) == (self.shape.height, self.shape.width)
        })
    }

    /// The parts that do more than pick and scale values.
    pub fn mixing_parts(&self) -> usize {
        self.parts
            .iter()
            .filter(|part| !(part.kernel.is_selection() || part.always_folds))
            .count()
    }

    /// `outer` applied to this map, unless the two together are no convolution or a much larger one.
    pub fn then(&self, outer: &Kernel, shape: Shape) -> Option<Self> {
        let mut result = Self::zero(shape);
        for part in &self.parts {
            let rows = Chain::new(
                outer.window.rows,
                part.kernel.window.rows,
                [shape.height, self.shape.height, part.source.height],
            )?;
            let columns = Chain::new(
                outer.window.columns,
                part.kernel.window.columns,
                [shape.width, self.shape.width, part.source.width],
            )?;
            let kernel = outer.after(part, [rows, columns], [shape.area(), self.shape.area()])?;
            if kernel.weights() > 0 {
                result.parts.push(Part {
                    kernel,
                    pool: part.pool.clone(),
                    always_folds: part.always_folds && outer.is_selection(),
                    ..*part
                });
            }
        }
        if self.bias.iter().any(|&bias| bias != 0.0) {
            for convolution in outer.convolutions(0, &None) {
                convolution.add_to(self.shape, &self.bias, shape, &mut result.bias);
            }
        }
        Some(result)
    }

    /// For each channel, an interval that holds its values, given the `bounds` of each tensor.
    pub fn hulls(&self, bounds: impl Fn(usize) -> Interval) -> Vec<Interval> {
        let mut hulls: Vec<_> = self
            .bias
            .chunks(self.shape.area())
            .map(Interval::around)
            .collect();
        for Part {
            tensor,
            pool,
            source,
            kernel,
            ..
        } in &self.parts
        {
            let is_unpadded = pool.is_none()
                && kernel.window == Window::dense(1, 1)
                && source.height >= self.shape.height
                && source.width >= self.shape.width;
            let own = bounds(*tensor) * pool.as_ref().map_or(1.0, pool_gain);
            let read = if is_unpadded {
                own
            } else {
                own.join(Interval::point(0.0))
            };
            for (hull, row) in hulls.iter_mut().zip(&kernel.rows) {
                *hull = row
                    .weights
                    .iter()
                    .fold(*hull, |hull, &weight| hull + read * weight);
            }
        }
        hulls
    }

    pub fn into_linear(self) -> Linear {
        let convolutions = self
            .parts
            .iter()
            .flat_map(|part| part.kernel.convolutions(part.tensor, &part.pool));
        Linear::new(convolutions.collect(), self.bias)
    }
}
