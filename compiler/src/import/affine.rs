//! Linear maps that are still being folded into one another.

use std::ops::Range;

use onn_model::{Axis, Pool, Shape, Term, Window, limits};

use crate::float::{Convolution, Interval, Linear, add_scaled, pool_gain};

/// A kernel with more runs of channels than this becomes one dense term.
const TERMS_PER_KERNEL: usize = 16;
/// Multiply-adds that may be spent on folding two kernels.
const FOLDING_WORK: usize = 1 << 32;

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

/// A convolution in which each output channel reads its own run of input channels.
#[derive(Clone)]
pub struct Kernel {
    pub window: Window,
    pub rows: Vec<Row>,
}

/// The weights of one output channel, as `[channel][tap]` from the `first` channel on.
#[derive(Clone, Default)]
pub struct Row {
    pub first: usize,
    pub weights: Vec<f32>,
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

impl Kernel {
    /// Each channel from itself, with the same `weight` on every tap.
    pub fn depthwise(window: Window, channels: usize, weight: f32) -> Self {
        Self {
            window,
            rows: (0..channels)
                .map(|first| Row {
                    first,
                    weights: vec![weight; window.taps()],
                })
                .collect(),
        }
    }

    pub fn weights(&self) -> usize {
        self.rows.iter().map(|row| row.weights.len()).sum()
    }

    pub fn is_selection(&self) -> bool {
        self.rows.iter().all(|row| row.weights.len() <= 1)
    }

    fn channels(&self, row: &Row) -> Range<usize> {
        row.first..row.first + row.weights.len() / self.window.taps()
    }

    /// The input channels from the first to the last that `rows` read.
    fn hull(&self, rows: &[Row]) -> Range<usize> {
        let runs = rows
            .iter()
            .map(|row| self.channels(row))
            .filter(|run| !run.is_empty());
        runs.reduce(|hull, run| hull.start.min(run.start)..hull.end.max(run.end))
            .unwrap_or(0..0)
    }

    /// This kernel applied to the result of a `part`. The `areas` are those of their outputs.
    fn after(&self, part: &Part, [down, across]: [Chain; 2], areas: [usize; 2]) -> Option<Self> {
        let inner = &part.kernel;
        let window = Window {
            rows: down.axis,
            columns: across.axis,
        };
        let hulls: Vec<_> = self
            .rows
            .iter()
            .map(|row| inner.hull(&inner.rows[self.channels(row)]))
            .collect();
        let weights = hulls
            .iter()
            .map(Range::len)
            .sum::<usize>()
            .checked_mul(window.taps())
            .filter(|&weights| weights <= limits::WEIGHTS)?;
        let is_cheap = weights <= 2 * (self.weights() + inner.weights())
            && weights * areas[0] <= self.weights() * areas[0] + inner.weights() * areas[1]
            && self.weights() * (inner.weights() / inner.rows.len()) <= FOLDING_WORK;
        if !(is_cheap || part.always_folds || self.is_selection() || inner.is_selection()) {
            return None;
        }
        let offsets = |of: Window, side: usize| -> Vec<usize> {
            let width = of.columns.size;
            (0..of.taps())
                .map(|tap| {
                    tap / width * down.steps[side] * window.columns.size
                        + tap % width * across.steps[side]
                })
                .collect()
        };
        let (outer_offsets, inner_offsets) = (offsets(self.window, 0), offsets(inner.window, 1));
        let rows = self.rows.iter().zip(hulls).map(|(row, hull)| {
            let mut weights = vec![0.0; hull.len() * window.taps()];
            for (outer_taps, inner_row) in row
                .weights
                .chunks(outer_offsets.len())
                .zip(&inner.rows[self.channels(row)])
            {
                for (channel, inner_taps) in
                    (inner_row.first..).zip(inner_row.weights.chunks(inner_offsets.len()))
                {
                    let taps = &mut weights[(channel - hull.start) * window.taps()..];
                    for (inner_weight, inner_offset) in inner_taps.iter().zip(&inner_offsets) {
                        for (outer_weight, outer_offset) in outer_taps.iter().zip(&outer_offsets) {
                            taps[outer_offset + inner_offset] += outer_weight * inner_weight;
                        }
                    }
                }
            }
            Row {
                first: hull.start,
                weights,
            }
        });
        Some(Self {
            window,
            rows: rows.collect(),
        })
    }

    /// The same map as terms of a plan.
    fn convolutions(&self, input: usize, pool: &Option<Pool>) -> Vec<Convolution> {
        let term = |channels, outputs| Term {
            input,
            channels,
            pool: pool.clone(),
            window: self.window,
            groups: 1,
            outputs,
            is_look_up: false,
        };
        let mut terms: Vec<Term> = Vec::new();
        let mut next = 0;
        for group in self
            .rows
            .chunk_by(|one, other| self.channels(one) == self.channels(other))
        {
            let (channels, outputs) = (self.channels(&group[0]), next..next + group.len());
            next = outputs.end;
            match terms.last_mut() {
                _ if channels.is_empty() => {}
                Some(last)
                    if (
                        last.channels.end,
                        last.group_inputs(),
                        last.outputs.end,
                        last.group_outputs(),
                    ) == (channels.start, channels.len(), outputs.start, outputs.len()) =>
                {
                    (last.channels.end, last.outputs.end) = (channels.end, outputs.end);
                    last.groups += 1;
                }
                _ => terms.push(term(channels, outputs)),
            }
        }
        if terms.len() > TERMS_PER_KERNEL {
            let dense = term(
                self.hull(&self.rows),
                terms[0].outputs.start..terms[terms.len() - 1].outputs.end,
            );
            if dense.weights() <= crate::tensor::GROWTH {
                terms = vec![dense];
            }
        }
        let fill = |term: Term| {
            let mut weights = vec![0.0; term.weights()];
            for (index, (row, target)) in self.rows[term.outputs.clone()]
                .iter()
                .zip(weights.chunks_mut(term.fan_in()))
                .enumerate()
            {
                let first =
                    term.channels.start + index / term.group_outputs() * term.group_inputs();
                if !row.weights.is_empty() {
                    target[(row.first - first) * self.window.taps()..][..row.weights.len()]
                        .copy_from_slice(&row.weights);
                }
            }
            Convolution { term, weights }
        };
        terms.into_iter().map(fill).collect()
    }
}

/// Two windows, one after the other, along one axis.
#[derive(Clone, Copy)]
pub struct Chain {
    pub axis: Axis,
    /// The taps of `axis` between neighbouring taps of the outer and of the inner window.
    steps: [usize; 2],
}

impl Chain {
    /// `None` where the outer window's padding would have to hide real input. The `extents` are
    /// those of the output, the tensor in between, and the input.
    pub fn new(outer: Axis, inner: Axis, [length, middle, extent]: [usize; 3]) -> Option<Self> {
        let reads_input = |position: isize| {
            let first = position * inner.stride as isize - inner.padding;
            first < extent as isize && first + ((inner.size - 1) * inner.dilation) as isize >= 0
        };
        let last = ((length - 1) * outer.stride + (outer.size - 1) * outer.dilation) as isize
            - outer.padding;
        if (-outer.padding..0)
            .chain(middle as isize..=last)
            .any(reads_input)
        {
            return None;
        }
        let gaps = [
            (outer.size, outer.dilation * inner.stride),
            (inner.size, inner.dilation),
        ]
        .map(|(size, gap)| if size > 1 { gap } else { 0 });
        let dilation = num_integer::gcd(gaps[0], gaps[1]).max(1);
        let steps = gaps.map(|gap| gap / dilation);
        let axis = Axis {
            size: (outer.size - 1) * steps[0] + (inner.size - 1) * steps[1] + 1,
            stride: if length > 1 {
                outer.stride * inner.stride
            } else {
                1
            },
            dilation,
            padding: outer.padding * inner.stride as isize + inner.padding,
        };
        [
            axis.size,
            axis.stride,
            axis.dilation,
            axis.padding.unsigned_abs(),
        ]
        .iter()
        .all(|&side| side <= limits::SIDE)
        .then_some(Self { axis, steps })
    }
}
