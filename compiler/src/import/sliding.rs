//! Convolutions and pools: the operators that slide a window.

use onn_model::{Axis, Pool, Shape, Window, limits};

use super::affine::{Kernel, Row};
use super::builder::checked_shape;
use super::call::Call;
use super::cell::{Cell, Cells, Layout};
use super::value::{Value, Variable};
use crate::array::GROWTH;
use crate::error::{Outcome, require};

/// A window over the one or two spatial axes of a node's input.
struct Sliding {
    input: Shape,
    window: Window,
    /// For each axis, the outputs and the padding after the input.
    ends: [(usize, usize); 2],
    /// The spatial axes of the node's result.
    extents: Vec<usize>,
}

impl Sliding {
    fn new(call: &Call, cells: &Cells, sizes: &[usize]) -> Outcome<Self> {
        let dims = cells.dims();
        let mut input = match *dims {
            [1, channels, width] => checked_shape(channels, 1, width)?,
            [1, channels, height, width] => checked_shape(channels, height, width)?,
            _ => {
                return Err(format!(
                    "its input of shape {dims:?} is not one image with one or two spatial axes"
                ));
            }
        };
        let count = dims.len() - 2;
        let list = |name: &str, length: usize, least: usize| {
            let values: Vec<usize> = call.attribute(name).map_or(vec![least; length], |given| {
                given.ints.iter().map(|&value| value as usize).collect()
            });
            require(
                values.len() == length
                    && values
                        .iter()
                        .all(|value| (least..=limits::SIDE).contains(value)),
                format!("`{name}` is not valid"),
            )
            .map(|()| values)
        };
        let (strides, dilations, pads) = (
            list("strides", count, 1)?,
            list("dilations", count, 1)?,
            list("pads", 2 * count, 0)?,
        );
        require(
            sizes.len() == count && sizes.iter().all(|size| (1..=limits::SIDE).contains(size)),
            "the kernel's shape is not valid",
        )?;
        let mut axes = [(Axis::dense(1), (1, 0)); 2];
        for (index, slot) in axes[2 - count..].iter_mut().enumerate() {
            let (extent, stride, span) = (
                dims[2 + index],
                strides[index],
                (sizes[index] - 1) * dilations[index] + 1,
            );
            let same = ((extent.div_ceil(stride) - 1) * stride + span).saturating_sub(extent);
            let (before, after) = match call.text("auto_pad", "NOTSET") {
                "NOTSET" | "" => (pads[index], pads[count + index]),
                "VALID" => (0, 0),
                "SAME_UPPER" => (same / 2, same.div_ceil(2)),
                "SAME_LOWER" => (same.div_ceil(2), same / 2),
                other => return Err(format!("auto_pad {other:?} is not known")),
            };
            let slack = if call.int("ceil_mode", 0) == 0 {
                0
            } else {
                stride - 1
            };
            let mut length = (before + extent + after + slack)
                .checked_sub(span)
                .ok_or("the window is larger than its input")?
                / stride
                + 1;
            // Rounding up never adds a window that starts beyond the input.
            if slack > 0 && (length - 1) * stride >= before + extent {
                length -= 1;
            }
            require(
                span.max(before) <= limits::SIDE && length * sizes[index] <= GROWTH,
                "the window is too large",
            )?;
            *slot = (
                Axis {
                    size: sizes[index],
                    stride,
                    dilation: dilations[index],
                    padding: before as isize,
                },
                (length, after),
            );
        }
        let extents = axes.map(|(_, (length, _))| length)[2 - count..].to_vec();
        // A single row that lies along a column of its source is treated as that column.
        if (input.height, axes[0].1.0) == (1, 1) && call.builder.runs_down(cells) {
            (input.height, input.width) = (input.width, 1);
            axes.reverse();
        }
        Ok(Self {
            input,
            window: Window {
                rows: axes[0].0,
                columns: axes[1].0,
            },
            ends: axes.map(|axis| axis.1),
            extents,
        })
    }

    fn of_pool(call: &Call, cells: &Cells) -> Outcome<Self> {
        let sizes: Vec<usize> = call
            .required_ints("kernel_shape", 1)?
            .into_iter()
            .map(|size| size as usize)
            .collect();
        Self::new(call, cells, &sizes)
    }

    /// Crops a border of minus infinity, which no maximum picks, and counts it as padding.
    fn without_losing_border(&mut self, cells: &Cells) -> Outcome<Cells> {
        let Shape {
            channels,
            height,
            width,
        } = self.input;
        let counts = |cell: &Cell| cell.source.is_some() || cell.offset > -1e30;
        let (Some(first), Some(last)) = (
            cells.data().iter().position(counts),
            cells.data().iter().rposition(counts),
        ) else {
            return Ok(cells.clone());
        };
        let kept = [
            first / width % height..last / width % height + 1,
            first % width..last % width + 1,
        ];
        let mut cropped = cells.reshape(vec![channels, height, width])?;
        for (axis, kept) in (1..).zip(&kept) {
            cropped = cropped.pick(
                axis,
                &kept.clone().map(Some).collect::<Vec<_>>(),
                Cell::default(),
            )?;
        }
        let counted = |cells: &Cells| cells.data().iter().filter(|cell| counts(cell)).count();
        require(
            counted(&cropped) == counted(cells),
            "its channels are padded differently",
        )?;
        self.input = checked_shape(channels, kept[0].len(), kept[1].len())?;
        self.window.rows.padding += kept[0].start as isize;
        self.window.columns.padding += kept[1].start as isize;
        Ok(cropped)
    }

    fn output(&self, channels: usize) -> Outcome<Layout> {
        let shape = checked_shape(channels, self.ends[0].0, self.ends[1].0)?;
        let dims = [&[1, channels], &self.extents[..]].concat();
        Ok(Layout::channels_first(shape, &dims))
    }
}

pub fn conv(call: &mut Call) -> Outcome<Value> {
    let (cells, weights) = (call.cells(0)?, call.constant(1)?);
    let [outputs, group_inputs, ref sizes @ ..] = *weights.dims() else {
        return Err("its weights have too few axes".into());
    };
    let sliding = Sliding::new(call, &cells, sizes)?;
    let (layout, groups) = (sliding.output(outputs)?, call.int("group", 1) as usize);
    require(
        group_inputs.checked_mul(groups) == Some(sliding.input.channels)
            && outputs.is_multiple_of(groups),
        "its weights do not match its input",
    )?;
    let rows = weights
        .data()
        .chunks(group_inputs * sliding.window.taps())
        .enumerate();
    let rows = rows.map(|(output, weights)| Row {
        first: output / (outputs / groups) * group_inputs,
        weights: weights.to_vec(),
    });
    let mut affine = call.builder.convolve(
        cells.data(),
        sliding.input,
        &Kernel {
            window: sliding.window,
            rows: rows.collect(),
        },
        layout.shape,
    )?;
    if let Some(biases) = call.optional_constant(2)? {
        require(
            biases.data().len() == outputs,
            "its bias does not match its weights",
        )?;
        for (plane, bias) in affine
            .bias
            .chunks_mut(layout.shape.area())
            .zip(biases.data())
        {
            plane.iter_mut().for_each(|total| *total += bias);
        }
    }
    Ok(call.builder.cells(affine, &layout)?.into())
}

pub fn max_pool(call: &mut Call) -> Outcome<Value> {
    // An activation that never falls commutes with a maximum. Unless it is one clamp, which the
    // maximum needs anyway, it is cheaper on the fewer values afterwards.
    let deferred = match call.input(0)? {
        Value::Variable(variable)
            if variable.curve.is_rising()
                && variable
                    .curve
                    .polyline()
                    .is_none_or(|line| line.ramps().len() > 1) =>
        {
            Some(variable)
        }
        _ => None,
    };
    let cells = deferred
        .as_ref()
        .map_or_else(|| call.cells(0), |variable| Ok(variable.argument().clone()))?;
    let mut sliding = Sliding::of_pool(call, &cells)?;
    let layout = sliding.output(sliding.input.channels)?;
    let cells = sliding.without_losing_border(&cells)?;
    let affine =
        call.builder
            .max_pool(cells.data(), sliding.input, sliding.window, layout.shape)?;
    let pooled = Variable::new(call.builder.cells(affine, &layout)?);
    Ok(Value::Variable(match deferred {
        Some(variable) => pooled.with_curve(variable.curve, &call.builder.name),
        None => pooled,
    }))
}

pub fn average_pool(call: &mut Call) -> Outcome<Value> {
    let cells = call.cells(0)?;
    let sliding = Sliding::of_pool(call, &cells)?;
    let (
        Sliding {
            input,
            window,
            ends,
            ..
        },
        layout,
    ) = (&sliding, sliding.output(sliding.input.channels)?);
    if *window == Window::dense(1, 1) && layout.shape == *input {
        return Ok(cells.into());
    }
    let counts_padding = call.int("count_include_pad", 0) != 0;
    let factors = |axis: Axis, extent: usize, (length, after): (usize, usize)| {
        let (axis, extent) = if counts_padding {
            (
                Axis { padding: 0, ..axis },
                axis.padding as usize + extent + after,
            )
        } else {
            (axis, extent)
        };
        let counts: Vec<usize> = (0..length)
            .map(|output| {
                (0..axis.size)
                    .filter_map(|tap| axis.source(output, tap, extent))
                    .count()
            })
            .collect();
        let divisor = counts.iter().try_fold(1, |common, &count| {
            Some(num_integer::lcm(common, count)).filter(|&common| common <= u32::MAX as usize)
        })?;
        Some((
            counts
                .iter()
                .map(|&count| u8::try_from(divisor.checked_div(count)?).ok())
                .collect::<Option<_>>()?,
            divisor as f32,
        ))
    };
    let ((row_factors, row_divisor), (column_factors, column_divisor)) =
        factors(window.rows, input.height, ends[0])
            .zip(factors(window.columns, input.width, ends[1]))
            .ok_or("the edge cuts its windows to too many different sizes")?;
    let affine = call.builder.sum_pool(
        cells.data(),
        *input,
        &Pool {
            window: *window,
            row_factors,
            column_factors,
        },
    )?;
    Ok(call
        .builder
        .cells(affine, &layout)?
        .map(|cell| cell.scaled(1.0 / (row_divisor * column_divisor), 0.0))
        .into())
}
