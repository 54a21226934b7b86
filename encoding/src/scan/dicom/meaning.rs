//! The tags that say what the samples mean: colours, padding, rescale, window and inversion
//! (PS3.3 C.7.6.3 and C.11).

use std::ops::RangeInclusive;

use super::dataset::Dataset;
use super::layout::Layout;
use super::pixels::Stored;
use super::table;
use super::tag;
use crate::scan::Error;
use crate::scan::colour::Ybr;
use crate::scan::decoded::{Colour, Declared, Span};
use crate::scan::display::{Curve, Modality, Scale, View, Window};
use crate::scan::samples::Number;

/// What holds for every frame, read once. An enhanced image keeps its rescale and window in
/// functional groups, and a frame's own groups come before the shared ones (C.7.6.16).
pub struct Meaning<'a> {
    layout: &'a Layout<'a>,
    colour: Colour,
    is_ct: bool,
    units: Units,
    views: Views,
    inverted: bool,
    padding: Option<RangeInclusive<f64>>,
}

#[derive(Clone)]
struct Units {
    modality: Modality,
    hounsfield: bool,
}

/// Where a VOI table starts depends on whether a frame's measures can be negative (C.11.2.1.1).
#[derive(Clone, Default)]
struct Views {
    unsigned: Option<View>,
    signed: Option<View>,
}

impl<'a> Meaning<'a> {
    pub fn of(dataset: &Dataset, layout: &'a Layout) -> Result<Self, Error> {
        let modality = dataset.text(tag::MODALITY);
        let mut meaning = Self {
            layout,
            colour: colour(dataset, layout)?,
            is_ct: modality.is_some_and(|code| code.eq_ignore_ascii_case("CT")),
            units: Units {
                modality: Modality::IDENTITY,
                hounsfield: false,
            },
            views: Views::default(),
            inverted: false,
            padding: None,
        };
        if let Colour::Grey = meaning.colour {
            check_frame_groups(dataset, layout.frames)?;
            let shared = dataset.item(tag::SHARED_GROUPS)?.unwrap_or_default();
            let rescale = shared.item(tag::FRAME_RESCALE)?;
            meaning.units = meaning.units_in(rescale.as_ref().unwrap_or(dataset))?;
            let window = shared.item(tag::FRAME_WINDOW)?;
            meaning.views = views(window.as_ref().unwrap_or(dataset))?;
            meaning.inverted = is_inverted(dataset, layout)?;
            meaning.padding = padding(dataset, layout);
        }
        Ok(meaning)
    }

    /// `groups` are the frame's own.
    pub fn of_frame(&self, groups: &Dataset, stored: Stored) -> Result<Declared, Error> {
        let colour = match &self.colour {
            Colour::Ybr(_) if !stored.is_ybr => Colour::Rgb,
            colour => colour.clone(),
        };
        let mut declared = Declared::plain(stored.number, colour);
        declared.span = stored.span;
        if let Colour::Grey = declared.colour {
            let units = match groups.item(tag::FRAME_RESCALE)? {
                Some(own) => self.units_in(&own)?,
                None => self.units.clone(),
            };
            let views = match groups.item(tag::FRAME_WINDOW)? {
                Some(own) => views(&own)?,
                None => self.views.clone(),
            };
            declared.modality = units.modality;
            declared.hounsfield = units.hounsfield;
            declared.view = view(views, &declared);
            declared.inverted = self.inverted;
            declared.padding = self.padding.clone();
        }
        Ok(declared)
    }

    fn units_in(&self, holder: &Dataset) -> Result<Units, Error> {
        if let Some(item) = holder.item(tag::MODALITY_LUT)? {
            return Ok(Units {
                modality: Modality::Table(table::modality(&item, self.layout.is_signed())?),
                hounsfield: item.text(tag::MODALITY_LUT_TYPE) == Some("HU"),
            });
        }
        // Some writers give a slope of zero for none.
        let slope = holder
            .number(tag::RESCALE_SLOPE)?
            .filter(|&slope| slope != 0.0);
        let intercept = holder.number(tag::RESCALE_INTERCEPT)?;
        Ok(Units {
            modality: Modality::Rescale {
                slope: slope.unwrap_or(1.0),
                intercept: intercept.unwrap_or(0.0),
            },
            // A CT image names its unit only if it is another (C.8.2.1).
            hounsfield: match holder.text(tag::RESCALE_TYPE) {
                Some(unit) => unit == "HU",
                None => self.is_ct && intercept.is_some(),
            },
        })
    }
}

fn colour(dataset: &Dataset, layout: &Layout) -> Result<Colour, Error> {
    Ok(match (layout.photometric, layout.size.channels) {
        ("MONOCHROME1" | "MONOCHROME2", 1) => Colour::Grey,
        ("PALETTE COLOR", 1) => Colour::Palette(table::palette(dataset, layout.is_signed())?),
        ("YBR_FULL" | "YBR_FULL_422", 3) => Colour::Ybr(Ybr::FULL),
        ("RGB" | "YBR_RCT" | "YBR_ICT", 3) => Colour::Rgb,
        _ => return Err(layout.unsupported_colours()),
    })
}

/// With too few or too many groups, nothing says which rescale or window is which frame's.
fn check_frame_groups(dataset: &Dataset, frames: usize) -> Result<(), Error> {
    let mut count = 0;
    let mut has_own_display = false;
    for groups in dataset.items(tag::FRAME_GROUPS) {
        let groups = groups?;
        count += 1;
        has_own_display |=
            groups.get(tag::FRAME_RESCALE).is_some() || groups.get(tag::FRAME_WINDOW).is_some();
    }
    if has_own_display && count != frames {
        return Err(Error::damaged(
            "its Per-Frame Functional Groups do not match its Number of Frames",
        ));
    }
    Ok(())
}

/// The first window, or else the first VOI table.
fn views(holder: &Dataset) -> Result<Views, Error> {
    if let Some(window) = window(holder)? {
        let view = Some(View::Window(window));
        return Ok(Views {
            unsigned: view.clone(),
            signed: view,
        });
    }
    let Some(item) = holder.item(tag::VOI_LUT)? else {
        return Ok(Views::default());
    };
    Ok(Views {
        unsigned: Some(View::Table(table::brightness(&item, false)?)),
        signed: Some(View::Table(table::brightness(&item, true)?)),
    })
}

/// The stated view, or else the whole range of a modality table or of Hounsfield units.
fn view(views: Views, declared: &Declared) -> Option<View> {
    let ends = [declared.number.lowest(), declared.number.highest()];
    let signed = ends.iter().any(|&end| declared.modality.measure(end) < 0.0);
    let stated = if signed { views.signed } else { views.unsigned };
    stated.or(match (&declared.modality, &declared.span) {
        (Modality::Table(table), _) => Some(View::Scale(table.scale())),
        (_, Span::Unstated) if declared.hounsfield => Some(View::Scale(Scale::HOUNSFIELD)),
        _ => None,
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
    let centre = holder.number(tag::WINDOW_CENTRE)?;
    let Some(centre) = centre.filter(|_| width > 0.0) else {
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
