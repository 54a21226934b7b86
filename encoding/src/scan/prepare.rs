//! From a decoded frame to what a model reads.
//!
//! The server chooses the [`Image`] and sees how many scans are sent. So an error here may depend on
//! whether the owner overrides the display, and on nothing else of the model. Whatever a window, a
//! depth, a stretch or a number of channels spoils is a [`Misfit`].

use super::decoded::Decoded;
use super::display::{self, Override, Picture};
use super::{Error, Inferred, Misfit, Options, Scan, digest, fit};
use crate::{Display, Image};

pub(super) fn scan(
    decoded: &Decoded,
    input: &Image,
    options: Options,
) -> Result<(Scan, Option<Inferred>), Error> {
    if decoded.samples.len() != decoded.area() * decoded.declared.colour.channels() {
        return Err(Error::wrong_size());
    }
    let is_deep = decoded.declared.is_deep();
    let windows = match &input.display {
        Display::Windows(windows) => windows.len(),
        _ => 0,
    };
    if is_deep && let Some(owner) = Override::new(decoded, &input.display) {
        if display::is_blank(decoded) {
            return Err(Error::Flat);
        }
        let (pixels, misfit) = overridden(&owner, input);
        let scan = Scan {
            pixels,
            digest: digest::of_samples(decoded, options),
            misfit,
        };
        let has_units = decoded.declared.hounsfield || !decoded.declared.modality.is_identity();
        return Ok((
            scan,
            (windows > 0 && !has_units).then_some(Inferred::StoredAsUnits),
        ));
    }
    let (picture, inferred) = display::show(decoded, options)?;
    let digest = if is_deep {
        digest::of_samples(decoded, options)
    } else {
        digest::of_picture(&picture)
    };
    let scan = Scan {
        pixels: fit::all_channels(&picture, input),
        digest,
        misfit: colour_misfit(&picture, input),
    };
    let is_repeated = windows > 1 && picture.channels == 1;
    Ok((
        scan,
        inferred.or(is_repeated.then_some(Inferred::SameForEachWindow)),
    ))
}

/// Windows are shown and fitted one by one, so that only one is in memory at full size.
fn overridden(owner: &Override, input: &Image) -> (Vec<u8>, Option<Misfit>) {
    let mut pixels = Vec::with_capacity(input.shape.size());
    let mut misfit = owner.misfit();
    let mut all_flat = true;
    for (channel, (picture, is_flat)) in owner.pictures().enumerate() {
        pixels.extend(match owner.picture_count() {
            1 => fit::all_channels(&picture, input),
            _ => fit::one_channel(&picture, input, channel),
        });
        misfit = misfit.or(colour_misfit(&picture, input));
        all_flat &= is_flat;
    }
    (pixels, misfit.or(all_flat.then_some(Misfit::Flat)))
}

fn colour_misfit(picture: &Picture, input: &Image) -> Option<Misfit> {
    let windows = input.shape.channels;
    (picture.channels == 3 && !matches!(windows, 1 | 3)).then_some(Misfit::Colour { windows })
}
