//! The tags that say what the samples mean: colours, padding, rescale, window and inversion
//! (PS3.3 C.7.6.3 and C.11).

use std::ops::RangeInclusive;

use super::dataset::Dataset;
use super::layout::Layout;
use super::pixels::Stored;
use super::table;
use super::tag::{self, Tag};
use crate::scan::Error;
use crate::scan::colour::Ybr;
use crate::scan::decoded::{Colour, Declared, Span};
use crate::scan::display::{Curve, Modality, Scale, View, Window};
use crate::scan::samples::Number;

pub fn declared(dataset: &Dataset, layout: &Layout, stored: Stored) -> Result<Declared, Error> {
    let colour = match (layout.photometric, layout.size.channels) {
        ("MONOCHROME1" | "MONOCHROME2", 1) => Colour::Grey,
        ("PALETTE COLOR", 1) => Colour::Palette(table::palette(dataset, layout.is_signed())?),
        ("YBR_FULL" | "YBR_FULL_422", 3) if stored.is_ybr => Colour::Ybr(Ybr::FULL),
        ("RGB" | "YBR_FULL" | "YBR_FULL_422" | "YBR_RCT" | "YBR_ICT", 3) => Colour::Rgb,
        _ => return Err(layout.unsupported_colours()),
    };
    let mut declared = Declared::plain(stored.number, colour);
    declared.span = stored.span;
    if let Colour::Grey = declared.colour {
        let rescale = frame_group(dataset, tag::FRAME_RESCALE)?;
        let rescale = rescale.as_ref().unwrap_or(dataset);
        declared.modality = modality(rescale, layout)?;
        declared.view = view(dataset, &declared)?;
        if declared.view.is_none()
            && matches!(declared.span, Span::Unstated)
            && is_hounsfield(dataset, rescale)
        {
            declared.view = Some(View::Scale(Scale::HOUNSFIELD));
        }
        declared.inverted = is_inverted(dataset, layout)?;
        declared.padding = padding(dataset, layout);
    }
    Ok(declared)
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

fn modality(rescale: &Dataset, layout: &Layout) -> Result<Modality, Error> {
    if let Some(item) = rescale.item(tag::MODALITY_LUT)? {
        return table::modality(&item, layout.is_signed()).map(Modality::Table);
    }
    // Some writers give a slope of zero for none.
    let slope = rescale
        .number(tag::RESCALE_SLOPE)?
        .filter(|&slope| slope != 0.0);
    Ok(Modality::Rescale {
        slope: slope.unwrap_or(1.0),
        intercept: rescale.number(tag::RESCALE_INTERCEPT)?.unwrap_or(0.0),
    })
}

/// A CT image names its unit only if it is another (C.8.2.1).
fn is_hounsfield(dataset: &Dataset, rescale: &Dataset) -> bool {
    match rescale.text(tag::RESCALE_TYPE) {
        Some(unit) => unit == "HU",
        None => {
            dataset.text(tag::MODALITY) == Some("CT")
                && rescale.get(tag::RESCALE_INTERCEPT).is_some()
        }
    }
}

/// The first window, or else the first VOI table, or else the whole range of a modality table.
fn view(dataset: &Dataset, declared: &Declared) -> Result<Option<View>, Error> {
    let group = frame_group(dataset, tag::FRAME_WINDOW)?;
    let holder = group.as_ref().unwrap_or(dataset);
    if let Some(window) = window(holder)? {
        return Ok(Some(View::Window(window)));
    }
    if let Some(item) = holder.item(tag::VOI_LUT)? {
        let ends = [declared.number.lowest(), declared.number.highest()];
        let signed = ends.iter().any(|&end| declared.modality.measure(end) < 0.0);
        return Ok(Some(View::Table(table::brightness(&item, signed)?)));
    }
    Ok(match &declared.modality {
        Modality::Table(table) => Some(View::Scale(table.scale())),
        Modality::Rescale { .. } => None,
    })
}

fn window(holder: &Dataset) -> Result<Option<Window>, Error> {
    // Some writers give a width of zero for none.
    let width = holder
        .number(tag::WINDOW_WIDTH)?
        .filter(|&width| width != 0.0);
    let Some(width) = width else {
        return Ok(None);
    };
    let (Some(centre), true) = (holder.number(tag::WINDOW_CENTRE)?, width > 0.0) else {
        return Err(Error::damaged(
            "its Window Width is negative or has no Window Center",
        ));
    };
    let curve = match holder.text(tag::WINDOW_FUNCTION).unwrap_or("LINEAR") {
        // LINEAR is made for whole numbers, and is undefined for a width below one.
        "LINEAR" if width >= 1.0 => Curve::Linear,
        "LINEAR" | "LINEAR_EXACT" => Curve::LinearExact,
        "SIGMOID" => Curve::Sigmoid,
        other => {
            return Err(Error::unsupported(format!(
                "DICOM VOI LUT Function {other:?}"
            )));
        }
    };
    Ok(Some(Window {
        centre,
        width,
        curve,
    }))
}

fn is_inverted(dataset: &Dataset, layout: &Layout) -> Result<bool, Error> {
    if dataset.item(tag::PRESENTATION_LUT)?.is_some() {
        return Err(Error::unsupported("DICOM with a Presentation LUT Sequence"));
    }
    match (dataset.text(tag::PRESENTATION_SHAPE), layout.photometric) {
        (Some("INVERSE"), _) | (None, "MONOCHROME1") => Ok(true),
        (None | Some("IDENTITY"), "MONOCHROME2") => Ok(false),
        // Among them IDENTITY with MONOCHROME1, which one viewer inverts and the next does not.
        (shape, photometric) => Err(Error::unsupported(format!(
            "DICOM Presentation LUT Shape {:?} with {photometric}",
            shape.unwrap_or_default()
        ))),
    }
}

/// From the padding value to its range limit, which may be the lower of the two (C.7.5.1.1.2).
fn padding(dataset: &Dataset, layout: &Layout) -> Option<RangeInclusive<f64>> {
    let ([value, limit], number) = match layout.number {
        Number::Unsigned(_) => (tag::PADDING, Number::Unsigned(16)),
        Number::Signed(_) => (tag::PADDING, Number::Signed(16)),
        Number::Float(32) => (tag::FLOAT_PADDING, layout.number),
        Number::Float(_) => (tag::DOUBLE_PADDING, layout.number),
    };
    let read = |tag| {
        let raw = dataset.get(tag)?.integer(0, number.bits() as usize / 8)?;
        // Rounded as the samples are.
        Some(f64::from(number.value(raw) as f32))
    };
    let value = read(value)?;
    let limit = read(limit).unwrap_or(value);
    Some(value.min(limit)..=value.max(limit))
}
