//! Adds pools to the network, with as few clamps before them as their inputs allow.

use onn_model::{Axis, Dimension, Max, Pool, Shape, Window, limits};

use super::{Builder, too_large};
use crate::error::{Outcome, require, within};
use crate::float::{Step, pooled};
use crate::import::affine::{Affine, Chain, Kernel, Part};
use crate::import::cell::Cell;
use crate::tensor::GROWTH;

impl Builder {
    pub fn sum_pool(&mut self, planes: &[Cell], input: Shape, pool: &Pool) -> Outcome<Affine> {
        let shape = pool.shape(input);
        within(
            "reads in one pool",
            pool.window.taps().saturating_mul(shape.size()),
            limits::READS,
        )?;
        self.on_planes(planes, input, |_, inner| {
            if inner.is_pointwise() {
                return Some(pool_of(inner, pool));
            }
            let is_even = pool
                .row_factors
                .iter()
                .chain(&pool.column_factors)
                .all(|&factor| factor == 1);
            (is_even && pool.window.taps() * input.channels <= GROWTH)
                .then(|| inner.then(&Kernel::depthwise(pool.window, input.channels, 1.0), shape))?
        })
    }

    /// An average pool whose `counts` of values, down the rows and along the columns, are too varied
    /// for a pool's factors. Each axis is a stage, with a term for each band of equal counts.
    pub fn average_in_bands(
        &mut self,
        planes: &[Cell],
        input: Shape,
        window: Window,
        counts: [&[usize]; 2],
    ) -> Outcome<Affine> {
        let mut source = self.on_planes(planes, input, |_, inner| {
            inner.is_pointwise().then(|| inner.clone())
        })?;
        for (along, axis, counts) in [
            (Dimension::Rows, window.rows, counts[0]),
            (Dimension::Columns, window.columns, counts[1]),
        ] {
            let bands = counts.chunk_by(|one, other| one == other);
            within(
                "terms in one sum",
                bands.clone().count() * source.parts.len(),
                limits::TERMS,
            )?;
            let whole = pool_along(along, axis, counts.len(), source.shape).shape(source.shape);
            let mut means = Affine::zero(whole);
            let mut first = 0;
            for band in bands {
                let own_axis = Axis {
                    padding: axis.padding - (first * axis.stride) as isize,
                    ..axis
                };
                let sums = pool_of(
                    &source,
                    &pool_along(along, own_axis, band.len(), source.shape),
                );
                let into_place = Axis {
                    padding: first as isize,
                    ..Axis::dense(1)
                };
                let kernel = Kernel::depthwise(
                    window_along(along, into_place),
                    whole.channels,
                    1.0 / band[0] as f32,
                );
                means.add(sums.then(&kernel, whole).ok_or_else(too_large)?);
                first += band.len();
            }
            source = self.settled(means)?;
        }
        Ok(source)
    }

    pub fn max_pool(
        &mut self,
        planes: &[Cell],
        input: Shape,
        window: Window,
        output: Shape,
    ) -> Outcome<Affine> {
        let pending = self.lower(planes, input)?;
        let (inner, window) = match self.passes_maximum(&pending, window, output) {
            Some(window) => (pending, window),
            None => (self.settled(pending)?, window),
        };
        let Part {
            mut tensor,
            mut source,
            kernel,
            ..
        } = inner.parts[0].clone();
        for (along, axis, length) in [
            (Dimension::Columns, window.columns, output.width),
            (Dimension::Rows, window.rows, output.height),
        ] {
            let max = Max {
                input: tensor,
                along,
                axis,
                length,
            };
            let extent = if along == Dimension::Rows {
                source.height
            } else {
                source.width
            };
            within(
                "values along an axis of one maximum",
                axis.size,
                limits::MAX_TAPS,
            )?;
            require(
                always_reads(axis, length, extent),
                "a window covers padding alone",
            )?;
            if axis.size > 1 || axis.padding != 0 || length != extent {
                source = max.shape(source);
                tensor = self.layer(source, Step::Max(max))?;
            }
        }
        let bias = inner
            .bias
            .chunks(input.area())
            .flat_map(|plane| vec![plane[0]; output.area()])
            .collect();
        let kernel = Kernel {
            window: Window::dense(1, 1),
            ..kernel
        };
        Ok(Affine {
            shape: output,
            parts: vec![Part::new(tensor, source, kernel)],
            bias,
        })
    }

    /// The window to take straight from the tensor under `inner`, if `inner` keeps its order.
    fn passes_maximum(&self, inner: &Affine, window: Window, output: Shape) -> Option<Window> {
        let [
            Part {
                tensor,
                pool: None,
                source,
                kernel,
                ..
            },
        ] = &inner.parts[..]
        else {
            return None;
        };
        let keeps_order = kernel.is_selection()
            && !self.is_padded(*tensor)
            && kernel
                .rows
                .iter()
                .flat_map(|row| &row.weights)
                .all(|&weight| weight >= 0.0)
            && inner
                .bias
                .chunks(inner.shape.area())
                .all(|plane| plane.iter().all(|&bias| bias == plane[0]));
        let is_whole = kernel.window == Window::dense(1, 1)
            && (source.height, source.width) == (inner.shape.height, inner.shape.width);
        // Explicit zero padding never wins against values that are not negative.
        let chain = |outer, own, extents: [usize; 3]| {
            Some(Chain::new(outer, own, extents)?.axis)
                .filter(|&axis| always_reads(axis, extents[0], extents[2]))
        };
        (keeps_order && (is_whole || self.bounds(*tensor).low >= 0.0)).then_some(Window {
            rows: chain(
                window.rows,
                kernel.window.rows,
                [output.height, inner.shape.height, source.height],
            )?,
            columns: chain(
                window.columns,
                kernel.window.columns,
                [output.width, inner.shape.width, source.width],
            )?,
        })
    }
}

fn pool_of(pointwise: &Affine, pool: &Pool) -> Affine {
    let parts = pointwise.parts.iter().map(|part| Part {
        pool: Some(pool.clone()),
        source: pool.shape(part.source),
        ..part.clone()
    });
    Affine {
        shape: pool.shape(pointwise.shape),
        parts: parts.collect(),
        bias: pooled(pool, pointwise.shape, &pointwise.bias),
    }
}

/// A plain sum along one axis of `input`, with `length` outputs.
fn pool_along(along: Dimension, axis: Axis, length: usize, input: Shape) -> Pool {
    let (height, width) = match along {
        Dimension::Rows => (length, input.width),
        _ => (input.height, length),
    };
    Pool {
        window: window_along(along, axis),
        row_factors: vec![1; height],
        column_factors: vec![1; width],
    }
}

fn window_along(along: Dimension, axis: Axis) -> Window {
    match along {
        Dimension::Rows => Window {
            rows: axis,
            columns: Axis::dense(1),
        },
        _ => Window {
            rows: Axis::dense(1),
            columns: axis,
        },
    }
}

fn always_reads(axis: Axis, length: usize, extent: usize) -> bool {
    (0..length).all(|output| (0..axis.size).any(|tap| axis.source(output, tap, extent).is_some()))
}
