//! Convolutions and pools: the operators that slide a window.

use onn_model::{Axis, Pool, Shape, Window, limits};

use super::affine::{Kernel, Row};
use super::builder::checked_shape;
use super::call::Call;
use super::cell::{Cell, Cells, Layout, MINUS_INFINITY};
use super::value::{Outline, Value, Variable};
use crate::error::{Outcome, require, within};

/// Larger factors than this, to even out windows that the edge cuts, would crowd the weights out of a sum.
const LARGEST_FACTOR: usize = 32;

/// A window over the one or two spatial axes of a node's input.
struct Sliding {
    input: Shape,
    window: Window,
    /// Of the rows and of the columns.
    ends: [End; 2],
    /// The spatial axes of the node's result.
    extents: Vec<usize>,
}

/// Where a window stops along one axis.
#[derive(Clone, Copy)]
struct End {
    outputs: usize,
    /// After the input.
    padding: usize,
}

impl Sliding {
    fn new(call: &Call, dims: &[usize], sizes: &[usize], rounds_up: bool) -> Outcome<Self> {
        let input = match *dims {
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
            let values: Vec<usize> = call.ints(name).map_or(vec![least; length], |given| {
                given.iter().map(|&value| value as usize).collect()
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
        let strides = list("strides", count, 1)?;
        let dilations = list("dilations", count, 1)?;
        let pads = list("pads", 2 * count, 0)?;
        require(
            sizes.len() == count && sizes.iter().all(|size| (1..=limits::SIDE).contains(size)),
            "the kernel's shape is not valid",
        )?;
        let auto_pad = call.text("auto_pad", "NOTSET");
        let is_explicit = matches!(auto_pad, "NOTSET" | "");
        require(
            is_explicit || pads.iter().all(|&pad| pad == 0),
            "it has both auto_pad and pads",
        )?;
        // A single spatial axis is the columns of one row.
        let first_side = 2 - count;
        let mut axes = [Axis::dense(1); 2];
        let mut ends = [End {
            outputs: 1,
            padding: 0,
        }; 2];
        for index in 0..count {
            let extent = dims[2 + index];
            let stride = strides[index];
            let span = (sizes[index] - 1) * dilations[index] + 1;
            let covered = (extent.div_ceil(stride) - 1) * stride + span;
            let same = covered.saturating_sub(extent);
            // The specification makes such padding negative, and onnxruntime leaves a pool's dilation out of it.
            let is_disputed =
                covered + 1 < extent || (span > sizes[index] && call.operator() != "Conv");
            require(
                !(auto_pad.starts_with("SAME") && is_disputed),
                "with its strides or dilations, SAME padding is read differently by runtimes; give explicit pads",
            )?;
            let (before, after) = match auto_pad {
                "NOTSET" | "" => (pads[index], pads[count + index]),
                "VALID" => (0, 0),
                "SAME_UPPER" => (same / 2, same.div_ceil(2)),
                "SAME_LOWER" => (same.div_ceil(2), same / 2),
                other => return Err(format!("auto_pad {other:?} is not known")),
            };
            let slack = if rounds_up { stride - 1 } else { 0 };
            let last_start = (before + extent + after + slack)
                .checked_sub(span)
                .ok_or("the window is larger than its input")?;
            let mut length = last_start / stride + 1;
            // Rounding up never adds a window that starts beyond the input.
            if slack > 0 && (length - 1) * stride >= before + extent {
                length -= 1;
            }
            require(
                is_explicit || (length - 1) * stride + span <= before + extent + after,
                "ceil_mode adds a window to those of auto_pad, which runtimes read differently",
            )?;
            within("positions in a window", span.max(before), limits::SIDE)?;
            within(
                "taps along a window's axis",
                length * sizes[index],
                limits::AXIS_TAPS,
            )?;
            axes[first_side + index] = Axis {
                size: sizes[index],
                stride,
                dilation: dilations[index],
                padding: before as isize,
            };
            ends[first_side + index] = End {
                outputs: length,
                padding: after,
            };
        }
        let [rows, columns] = axes;
        Ok(Self {
            input,
            window: Window { rows, columns },
            ends,
            extents: ends[first_side..].iter().map(|end| end.outputs).collect(),
        })
    }

    fn of_pool(call: &Call, dims: &[usize]) -> Outcome<Self> {
        let sizes = call
            .ints("kernel_shape")
            .ok_or("`kernel_shape` is missing")?;
        let sizes: Vec<usize> = sizes.iter().map(|&size| size as usize).collect();
        Self::new(call, dims, &sizes, call.flag("ceil_mode", false))
    }

    /// Treats a single row that lies along a column of its source as that column.
    fn orient(&mut self, call: &Call, cells: &Cells) {
        if (self.input.height, self.ends[0].outputs) == (1, 1) && call.builder.runs_down(cells) {
            std::mem::swap(&mut self.input.height, &mut self.input.width);
            std::mem::swap(&mut self.window.rows, &mut self.window.columns);
            self.ends.reverse();
        }
    }

    /// Crops a border of minus infinity, which no maximum picks, and counts it as padding.
    fn without_losing_border(&mut self, cells: &Cells) -> Outcome<Cells> {
        let Shape {
            channels,
            height,
            width,
        } = self.input;
        let counts = |cell: &Cell| cell.source.is_some() || cell.offset > MINUS_INFINITY;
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
        let shape = checked_shape(channels, self.ends[0].outputs, self.ends[1].outputs)?;
        Ok(Layout::channels_first(shape, &self.dims(channels)))
    }

    fn dims(&self, channels: usize) -> Vec<usize> {
        [&[1, channels], &self.extents[..]].concat()
    }
}

pub fn conv(call: &mut Call) -> Outcome<Value> {
    let input = call.input(0)?;
    let weights = call.constant(1)?;
    let biases = call.optional_constant(2)?;
    let [outputs, group_inputs, ref sizes @ ..] = *weights.dims() else {
        return Err("its weights have too few axes".into());
    };
    require(
        call.ints("kernel_shape").is_none_or(|given| {
            given
                .iter()
                .map(|&size| size as usize)
                .eq(sizes.iter().copied())
        }),
        "`kernel_shape` does not match its weights",
    )?;
    let mut sliding = Sliding::new(call, input.dims(), sizes, false)?;
    let groups = call.int("group", 1) as usize;
    require(
        group_inputs.checked_mul(groups) == Some(sliding.input.channels)
            && outputs.is_multiple_of(groups),
        "its weights do not match its input",
    )?;
    if input.is_outline() {
        let dims = sliding.dims(outputs);
        call.budget.sum(
            &dims,
            weights.data().len(),
            group_inputs * sliding.window.taps(),
        );
        return Ok(Outline::value(dims));
    }
    let cells = call.cells(0)?;
    sliding.orient(call, &cells);
    let layout = sliding.output(outputs)?;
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
    if let Some(biases) = biases {
        require(
            biases.data().len() == outputs,
            "its bias does not match its weights",
        )?;
        for (plane, bias) in affine
            .bias
            .chunks_mut(layout.shape.area())
            .zip(biases.data())
        {
            for total in plane {
                *total += bias;
            }
        }
    }
    Ok(call.builder.cells(affine, &layout)?.into())
}

pub fn max_pool(call: &mut Call) -> Outcome<Value> {
    // It orders the indices, which are refused where they are used.
    call.accept("storage_order");
    let input = call.input(0)?;
    let mut sliding = Sliding::of_pool(call, input.dims())?;
    if input.is_outline() {
        let dims = sliding.dims(sliding.input.channels);
        call.budget.activation(&dims);
        return Ok(Value::Outline(Outline {
            dims,
            is_activated: true,
        }));
    }
    // An activation that never falls commutes with a maximum. Unless it is one clamp, which the
    // maximum needs anyway, it is cheaper on the fewer values afterwards.
    let deferred = match input {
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
    let cells = match &deferred {
        Some(variable) => variable.argument().clone(),
        None => call.cells(0)?,
    };
    sliding.orient(call, &cells);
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
    let counts_padding = call.flag("count_include_pad", false);
    let mut sliding = Sliding::of_pool(call, call.input(0)?.dims())?;
    if call.input(0)?.is_outline() {
        let dims = sliding.dims(sliding.input.channels);
        call.budget.sum(&dims, 0, 0);
        return Ok(Outline::value(dims));
    }
    let cells = call.cells(0)?;
    sliding.orient(call, &cells);
    let layout = sliding.output(sliding.input.channels)?;
    let Sliding {
        input,
        window,
        ends,
        ..
    } = sliding;
    if window == Window::dense(1, 1) && layout.shape == input {
        return Ok(cells.into());
    }
    let row_counts = counts(window.rows, input.height, ends[0], counts_padding)?;
    let column_counts = counts(window.columns, input.width, ends[1], counts_padding)?;
    let (Some((row_factors, row_divisor)), Some((column_factors, column_divisor))) =
        (factors(&row_counts), factors(&column_counts))
    else {
        let affine = call.builder.average_in_bands(
            cells.data(),
            input,
            window,
            [&row_counts, &column_counts],
        )?;
        return Ok(call.builder.cells(affine, &layout)?.into());
    };
    let pool = Pool {
        window,
        row_factors,
        column_factors,
    };
    let affine = call.builder.sum_pool(cells.data(), input, &pool)?;
    Ok(call
        .builder
        .cells(affine, &layout)?
        .map(|cell| cell.scaled(1.0 / (row_divisor * column_divisor), 0.0))
        .into())
}

/// For each output along an axis, the number of values that it is the mean of.
fn counts(
    mut axis: Axis,
    mut extent: usize,
    end: End,
    counts_padding: bool,
) -> Outcome<Vec<usize>> {
    if counts_padding {
        extent += axis.padding as usize + end.padding;
        axis.padding = 0;
    }
    let count = |output| {
        (0..axis.size)
            .filter_map(|tap| axis.source(output, tap, extent))
            .count()
    };
    let counts: Vec<usize> = (0..end.outputs).map(count).collect();
    require(!counts.contains(&0), "a window covers padding alone")?;
    Ok(counts)
}

/// A small factor for each output, and the divisor that they then share, if there are such.
fn factors(counts: &[usize]) -> Option<(Vec<u8>, f32)> {
    let largest = LARGEST_FACTOR * counts.iter().min()?;
    let divisor = counts.iter().try_fold(1, |common, &count| {
        Some(num_integer::lcm(common, count)).filter(|&common| common <= largest)
    })?;
    debug_assert!(counts.iter().all(|count| divisor / count <= LARGEST_FACTOR));
    let factors = counts.iter().map(|count| (divisor / count) as u8);
    Some((factors.collect(), divisor as f32))
}
