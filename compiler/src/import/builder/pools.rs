//! Adds pools to the network, with as few clamps before them as their inputs allow.

use onn_model::{Axis, Dimension, Max, Pool, Shape, Window, limits};

use super::Builder;
use crate::array::GROWTH;
use crate::error::{Outcome, require};
use crate::float::{Step, pooled};
use crate::import::affine::{Affine, Chain, Kernel, Part};
use crate::import::cell::Cell;

impl Builder {
    pub fn sum_pool(&mut self, planes: &[Cell], input: Shape, pool: &Pool) -> Outcome<Affine> {
        let shape = pool.shape(input);
        require(
            pool.window.taps().saturating_mul(shape.size()) <= 1 << 32,
            "the pool is too large",
        )?;
        self.on_planes(planes, input, |_, inner| {
            let is_pointwise = |part: &Part| {
                part.pool.is_none()
                    && part.kernel.window == Window::dense(1, 1)
                    && (part.source.height, part.source.width) == (input.height, input.width)
            };
            if inner.parts.iter().all(is_pointwise) {
                let parts = inner.parts.iter().map(|part| Part {
                    pool: Some(pool.clone()),
                    source: pool.shape(part.source),
                    ..part.clone()
                });
                return Some(Affine {
                    shape,
                    parts: parts.collect(),
                    bias: pooled(pool, input, &inner.bias),
                });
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
            require(
                axis.size <= limits::MAX_TAPS,
                format!(
                    "a maximum may span at most {} values along an axis",
                    limits::MAX_TAPS
                ),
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
            parts: vec![Part {
                tensor,
                pool: None,
                source,
                kernel,
            }],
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
            },
        ] = &inner.parts[..]
        else {
            return None;
        };
        let keeps_order = kernel.is_selection()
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

fn always_reads(axis: Axis, length: usize, extent: usize) -> bool {
    (0..length).all(|output| (0..axis.size).any(|tap| axis.source(output, tap, extent).is_some()))
}
