//! Which way up a picture is, by its metadata.

use image::metadata::Orientation;

/// What JPEG puts before EXIF data, and some writers of the other formats do too.
pub(super) const EXIF_PREFIX: &[u8] = b"Exif\0\0";

/// EXIF comes first and then XMP, as in PIL's `exif_transpose`.
pub(super) fn orientation(exif: Option<&[u8]>, xmp: Option<&[u8]>) -> Orientation {
    exif.map(|exif| exif.strip_prefix(EXIF_PREFIX).unwrap_or(exif))
        .and_then(Orientation::from_exif_chunk)
        .or_else(|| in_xmp(xmp?))
        .unwrap_or(Orientation::NoTransforms)
}

/// The property may be an attribute or an element.
fn in_xmp(xmp: &[u8]) -> Option<Orientation> {
    let text = String::from_utf8_lossy(xmp);
    let (_, rest) = text.split_once("tiff:Orientation")?;
    let value = rest.trim_start_matches(['=', '"', '\'', '>', ' ']);
    Orientation::from_exif(value.get(..1)?.parse().ok()?)
}
