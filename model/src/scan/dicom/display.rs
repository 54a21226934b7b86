//! From stored samples to 8-bit brightness: rescale, window and inversion (PS3.3 C.11).

use std::ops::RangeInclusive;

use super::Layout;
use super::codec::Frame;
use super::dataset::Dataset;
use super::tag::{self, Tag};
use crate::scan::colour::ybr_to_rgb;
use crate::scan::{Error, Picture, depth};

pub fn render(dataset: &Dataset, layout: &Layout, frame: Frame) -> Result<Picture, Error> {
    let values = frame.samples.iter().map(|&sample| layout.value(sample));
    let (channels, samples) = match (layout.photometric, layout.channels) {
        ("MONOCHROME1" | "MONOCHROME2", 1) => (1, grey(dataset, layout, values)?),
        ("PALETTE COLOR", 1) => (3, palette(dataset, layout, values)?),
        ("RGB" | "YBR_FULL" | "YBR_FULL_422" | "YBR_RCT" | "YBR_ICT", 3) => {
            let mut samples: Vec<u8> = values
                .map(|value| depth::level(value, &layout.range()))
                .collect();
            if frame.is_ybr {
                samples = samples.as_chunks().0.iter().flat_map(ybr_to_rgb).collect();
            }
            (3, samples)
        }
        (other, _) => return Err(Error::unsupported(format!("DICOM colour space {other:?}"))),
    };
    Ok(Picture {
        width: layout.width,
        height: layout.height,
        channels,
        samples,
    })
}

impl Layout<'_> {
    /// Drops the unused bits, which old files fill with overlays, and extends the sign.
    fn value(&self, sample: u16) -> i32 {
        let at_top = u32::from(sample) << (32 - self.bits - self.low_bits);
        if self.signed {
            at_top as i32 >> (32 - self.bits)
        } else {
            (at_top >> (32 - self.bits)) as i32
        }
    }

    fn range(&self) -> RangeInclusive<i32> {
        let floor = if self.signed {
            -(1 << (self.bits - 1))
        } else {
            0
        };
        floor..=floor + (1 << self.bits) - 1
    }
}

fn grey(
    dataset: &Dataset,
    layout: &Layout,
    values: impl Iterator<Item = i32> + Clone,
) -> Result<Vec<u8>, Error> {
    let rescale = frame_group(dataset, tag::FRAME_RESCALE)?;
    let rescale = rescale.as_ref().unwrap_or(dataset);
    let slope = rescale
        .number(tag::RESCALE_SLOPE)?
        .filter(|&slope| slope != 0.0)
        .unwrap_or(1.0);
    let intercept = rescale.number(tag::RESCALE_INTERCEPT)?.unwrap_or(0.0);
    let modality = Lut::in_sequence(dataset, tag::MODALITY_LUT, layout.signed)?;
    let measure = |value: i32| match &modality {
        Some(lut) => lut.entry(value).into(),
        None => f64::from(value) * slope + intercept,
    };

    let window = frame_group(dataset, tag::FRAME_WINDOW)?;
    let window = Window::of(window.as_ref().unwrap_or(dataset))?;
    let curve = Lut::in_sequence(
        dataset,
        tag::VOI_LUT,
        measure(*layout.range().start()) < 0.0,
    )?;
    let scale = depth::full_scale(values.clone(), layout.range());
    let brightness = |value| match (&window, &curve, &modality) {
        (Some(window), ..) => window.level(measure(value)),
        (_, Some(curve), _) => curve.level(measure(value).round() as i32),
        (.., Some(modality)) => modality.level(value),
        _ if slope < 0.0 => !depth::level(value, &scale),
        _ => depth::level(value, &scale),
    };

    let inverted = layout.photometric == "MONOCHROME1"
        || dataset.text(tag::PRESENTATION_SHAPE) == Some("INVERSE");
    let table: Vec<u8> = layout
        .range()
        .map(brightness)
        .map(|level| if inverted { !level } else { level })
        .collect();
    let floor = *layout.range().start();
    Ok(values
        .map(|value| table[(value - floor) as usize])
        .collect())
}

/// Enhanced images keep a frame's rescale and window in functional groups.
fn frame_group<'a>(dataset: &Dataset<'a>, group: Tag) -> Result<Option<Dataset<'a>>, Error> {
    for holder in [tag::FRAME_GROUPS, tag::SHARED_GROUPS] {
        if let Some(groups) = dataset.item(holder)?
            && let Some(found) = groups.item(group)?
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn palette(
    dataset: &Dataset,
    layout: &Layout,
    values: impl Iterator<Item = i32>,
) -> Result<Vec<u8>, Error> {
    let lut = |colour: usize| {
        Lut::of(
            dataset,
            tag::PALETTE_DESCRIPTORS[colour],
            tag::PALETTE_DATA[colour],
            layout.signed,
        )
        .ok_or(Error::unsupported("a segmented or missing DICOM palette"))
    };
    let luts = [lut(0)?, lut(1)?, lut(2)?];
    Ok(values
        .flat_map(|value| luts.each_ref().map(|lut| lut.level(value)))
        .collect())
}

struct Window<'a> {
    centre: f64,
    width: f64,
    function: Option<&'a str>,
}

impl<'a> Window<'a> {
    /// The first window. Some writers give a width of zero for none.
    fn of(dataset: &Dataset<'a>) -> Result<Option<Self>, Error> {
        let width = dataset
            .number(tag::WINDOW_WIDTH)?
            .filter(|&width| width > 0.0);
        let function = dataset.text(tag::WINDOW_FUNCTION);
        Ok(dataset
            .number(tag::WINDOW_CENTRE)?
            .zip(width)
            .map(|(centre, width)| Self {
                centre,
                width,
                function,
            }))
    }

    fn level(&self, value: f64) -> u8 {
        let offset = value - self.centre;
        let fraction = match self.function {
            Some("SIGMOID") => (1.0 + (-4.0 * offset / self.width).exp()).recip(),
            Some("LINEAR_EXACT") => offset / self.width + 0.5,
            _ => (offset + 0.5) / (self.width - 1.0).max(0.0) + 0.5,
        };
        // The cast saturates, and takes the NaN at the edge of a one-wide window to black.
        (fraction * 255.0).round() as u8
    }
}

struct Lut {
    first: i32,
    entries: Vec<u16>,
    scale: RangeInclusive<i32>,
}

impl Lut {
    fn in_sequence(dataset: &Dataset, sequence: Tag, signed: bool) -> Result<Option<Self>, Error> {
        let read = |item| {
            Self::of(&item, tag::LUT_DESCRIPTOR, tag::LUT_DATA, signed)
                .ok_or(Error::damaged("a lookup table is incomplete"))
        };
        dataset.item(sequence)?.map(read).transpose()
    }

    fn of(dataset: &Dataset, descriptor: Tag, data: Tag, signed: bool) -> Option<Self> {
        let [count, first, bits @ 1..=16] =
            dataset.get(descriptor)?.words().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let count = if count == 0 {
            1 << 16
        } else {
            usize::from(count)
        };
        let data = dataset.get(data)?;
        let entries: Vec<u16> = if data.value.len() < 2 * count && bits <= 8 {
            data.bytes()
                .into_iter()
                .map(u16::from)
                .take(count)
                .collect()
        } else {
            data.words().take(count).collect()
        };
        (entries.len() == count).then(|| Self {
            first: if signed {
                (first as i16).into()
            } else {
                first.into()
            },
            entries,
            scale: 0..=(1 << bits) - 1,
        })
    }

    fn entry(&self, value: i32) -> u16 {
        self.entries[(value.saturating_sub(self.first).max(0) as usize).min(self.entries.len() - 1)]
    }

    fn level(&self, value: i32) -> u8 {
        depth::level(self.entry(value).into(), &self.scale)
    }
}
