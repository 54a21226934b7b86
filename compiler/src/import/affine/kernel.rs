//! The weights of a convolution, and how two convolutions fold into one.

use std::ops::Range;

use onn_model::{Axis, Pool, Term, Window, limits};

use super::Part;
use crate::float::Convolution;

/// A kernel with more runs of channels than this becomes one dense term.
pub(super) const TERMS_PER_KERNEL: usize = 16;
/// Multiply-adds that may be spent on folding two kernels.
const FOLDING_WORK: usize = 1 << 32;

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
    pub(super) fn after(
        &self,
        part: &Part,
        [down, across]: [Chain; 2],
        areas: [usize; 2],
    ) -> Option<Self> {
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
        let [outer_area, inner_area] = areas;
        let products_apart = self.weights() * outer_area + inner.weights() * inner_area;
        let is_cheap = weights <= 2 * (self.weights() + inner.weights())
            && weights * outer_area <= products_apart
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
        let outer_offsets = offsets(self.window, 0);
        let inner_offsets = offsets(inner.window, 1);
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
    pub(super) fn convolutions(&self, input: usize, pool: &Option<Pool>) -> Vec<Convolution> {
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
            let channels = self.channels(&group[0]);
            let outputs = next..next + group.len();
            next = outputs.end;
            if channels.is_empty() {
                continue;
            }
            let is_next_group = |last: &Term| {
                last.channels.end == channels.start
                    && last.group_inputs() == channels.len()
                    && last.outputs.end == outputs.start
                    && last.group_outputs() == outputs.len()
            };
            match terms.last_mut() {
                Some(last) if is_next_group(last) => {
                    last.channels.end = channels.end;
                    last.outputs.end = outputs.end;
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
        let sides = [
            axis.size,
            axis.stride,
            axis.dilation,
            axis.padding.unsigned_abs(),
        ];
        let is_within_limits = sides.iter().all(|&side| side <= limits::SIDE);
        is_within_limits.then_some(Self { axis, steps })
    }
}
