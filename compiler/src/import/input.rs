//! The model's input: its size, the order of its pixels, and their scale.

use onn_encoding::Display;
use onn_model::{Shape, Tensor};

use super::builder::checked_shape;
use super::cell::{Cell, Cells, Layout};
use super::feed::{Fed, Feed, Source};
use crate::float::Interval;
use crate::onnx::{Kind, proto};
use crate::options::{ChannelOrder, Options, one_each};
use crate::{Error, GraphError, OptionError};

/// One way to read the model's input as an image.
#[derive(Clone)]
pub struct Image {
    pub name: String,
    /// The batch size that the model was exported with.
    pub batch: usize,
    pub shape: Shape,
    /// The shape and the type of the model's input.
    pub dims: Vec<usize>,
    pub kind: Kind,
    order: ChannelOrder,
    channels: Vec<Channel>,
}

/// One channel of what the model is fed: `scale · pixel + offset`, from a plane of the scan.
#[derive(Clone)]
struct Channel {
    plane: usize,
    scale: f32,
    offset: f32,
}

/// A reading of the declared shape, which may leave something open.
struct Candidate {
    /// The axes ahead of the image's own.
    batch_axes: usize,
    order: ChannelOrder,
    channels: Option<usize>,
    /// The height and the width.
    plane: Option<[usize; 2]>,
}

impl Image {
    /// That of a model that reads this image alone.
    pub fn feed(&self) -> Feed {
        Feed {
            batch: self.batch,
            inputs: vec![Tensor {
                shape: self.shape,
                largest: u8::MAX.into(),
            }],
            bounds: Interval::PIXELS,
            tensors: vec![Fed {
                name: self.name.clone(),
                dims: self.dims.clone(),
                kind: self.kind,
                source: Source::Image(self.clone()),
            }],
            wants_last_row: false,
        }
    }

    /// What the model is fed, in terms of the 8-bit pixels.
    pub fn cells(&self) -> Cells {
        let layout = match self.order {
            ChannelOrder::First => Layout::channels_first(self.shape, &self.dims),
            ChannelOrder::Last => Layout::channels_last(self.shape, &self.dims),
        };
        let area = self.shape.area();
        layout.order.map(|index| {
            let Channel {
                plane,
                scale,
                offset,
            } = self.channels[index as usize / area];
            let pixel = plane * area + index as usize % area;
            Cell {
                source: Some((0, pixel as u32)),
                scale,
                offset,
            }
        })
    }
}

/// Every way that suits the declared shape and the options: one, or two that differ in channel order.
pub fn readings(input: &proto::ValueInfo, options: &Options) -> Result<Vec<Image>, Error> {
    let declared = input.tensor_type().ok_or(GraphError::InputType)?;
    let dims = declared.dims();

    let windows = match &options.display {
        Display::Windows(windows) if windows.len() > 1 => Some(windows.len()),
        _ => None,
    };
    // The channels of an image that is not grey.
    let several = windows.unwrap_or(3);
    let are_channels = |count: usize| matches!(count, 1 | 3) || count == several;
    let size = options.size.or(options.crop.map(|side| [side; 2]));
    let open = size.or(options.resize.map(|side| [side; 2]));
    let plane = |height: Option<usize>, width: Option<usize>| {
        Some([
            height.or(open.map(|size| size[0]))?,
            width.or(open.map(|size| size[1]))?,
        ])
    };
    let row = |count: usize| {
        Some(size.unwrap_or([count.isqrt(); 2]))
            .filter(|[height, width]| height.saturating_mul(*width) == count)
    };
    let first = |batch_axes, channels, plane| Candidate {
        batch_axes,
        order: ChannelOrder::First,
        channels,
        plane,
    };
    let last = |batch_axes, channels, plane| Candidate {
        batch_axes,
        order: ChannelOrder::Last,
        channels,
        plane,
    };
    let mut candidates = match dims[..] {
        [_, a, b, c] => vec![first(1, a, plane(b, c)), last(1, c, plane(a, b))],
        // A row of pixels with an axis for its channels, as a 1-D convolution takes.
        [None | Some(1), Some(channels), Some(count @ 4..)] if are_channels(channels) => {
            vec![first(1, Some(channels), row(count))]
        }
        [None | Some(1), Some(count @ 4..), Some(channels)] if are_channels(channels) => {
            vec![last(1, Some(channels), row(count))]
        }
        [Some(a), b, c] if a == several => vec![first(0, Some(a), plane(b, c))],
        [a @ Some(2..), b, Some(c)] if are_channels(c) => vec![last(0, Some(c), plane(a, b))],
        [_, b, c] => vec![first(1, Some(1), plane(b, c))],
        [_, Some(count)] | [Some(count)] => {
            let batch_axes = dims.len() - 1;
            let grey = row(count).filter(|_| windows.is_none());
            let colour = row(count / several).filter(|_| count % several == 0);
            vec![
                first(batch_axes, Some(1), grey),
                first(batch_axes, Some(several), colour),
                last(batch_axes, Some(several), colour),
            ]
        }
        _ => Vec::new(),
    };
    candidates.retain(
        |&Candidate {
             order, channels, ..
         }| {
            let is_wanted = options.channels.is_none_or(|wanted| wanted == order);
            channels == Some(1) || (channels.is_some_and(are_channels) && is_wanted)
        },
    );
    if candidates.is_empty() {
        return Err(GraphError::InputShape(dims).into());
    }
    candidates.retain(|candidate| candidate.plane.is_some());
    if candidates.is_empty() {
        return Err(OptionError::NoSize(dims).into());
    }

    let mut images = Vec::new();
    for candidate in candidates {
        let Candidate {
            batch_axes,
            order,
            channels: Some(channels),
            plane: Some([height, width]),
        } = candidate
        else {
            continue;
        };
        if size.is_some_and(|size| size != [height, width]) {
            return Err(OptionError::Size { height, width }.into());
        }
        let shape = checked_shape(channels, height, width).map_err(GraphError::too_large)?;
        let image = match (&dims[batch_axes..], order) {
            ([_], _) => vec![shape.size()],
            (&[Some(rows), Some(columns)], _) => vec![rows, columns],
            ([_, _], _) => vec![height, width],
            (_, ChannelOrder::First) => vec![channels, height, width],
            (_, ChannelOrder::Last) => vec![height, width, channels],
        };
        let kind = Kind(declared.elem_type);
        images.push(Image {
            name: input.name.clone(),
            batch: dims[0].filter(|_| batch_axes > 0).unwrap_or(1),
            shape,
            dims: [vec![1; batch_axes], image].concat(),
            kind,
            order,
            channels: normalised(shape, kind, options)?,
        });
    }
    Ok(images)
}

fn normalised(shape: Shape, kind: Kind, options: &Options) -> Result<Vec<Channel>, Error> {
    if !(kind.is_float() || matches!(kind, Kind::UINT8 | Kind::INT32 | Kind::INT64)) {
        return Err(GraphError::InputType.into());
    }
    let per_channel = |option, given: &[f32], default| {
        one_each(option, given, default, shape.channels, "channels")
    };
    let means = per_channel("--mean", &options.mean, 0.0)?;
    let deviations = per_channel(
        "--std",
        &options.std,
        if kind.is_float() { 1.0 } else { 1.0 / 255.0 },
    )?;
    if !means.iter().all(|mean| mean.is_finite()) {
        return Err(OptionError::Mean.into());
    }
    if !deviations
        .iter()
        .all(|&deviation| deviation.is_normal() && deviation > 0.0)
    {
        return Err(OptionError::Std.into());
    }
    let channel = |index: usize| Channel {
        plane: if options.bgr {
            shape.channels - 1 - index
        } else {
            index
        },
        scale: 1.0 / (255.0 * deviations[index]),
        offset: -means[index] / deviations[index],
    };
    let channels: Vec<Channel> = (0..shape.channels).map(channel).collect();
    if let Some(range) = kind.integers() {
        let is_whole = |value: f32| (value - value.round()).abs() < 1e-3;
        let fits = |&Channel { scale, offset, .. }: &Channel| {
            let values = Interval::PIXELS * scale.round() + Interval::point(offset.round());
            is_whole(scale) && is_whole(offset) && range.holds(values)
        };
        if !channels.iter().all(fits) {
            return Err(OptionError::NotWhole.into());
        }
    }
    Ok(channels)
}
