//! Finding the scans in folders.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::find::has_extension;

/// Those of formats with no reader are here too, so that such an image is reported and not passed over.
const EXTENSIONS: &[&str] = &[
    "avif", "bmp", "dcm", "dicom", "gif", "heic", "heif", "ima", "j2k", "jfif", "jls", "jp2",
    "jpeg", "jpg", "jxl", "pgm", "png", "ppm", "tif", "tiff", "webp",
];

/// Enough to know any format by. DICOM's magic number ends latest, at byte 132.
const OPENING_BYTES: u64 = 256;

/// Files as they are given, and the scans under each folder, sorted by name.
///
/// A folder is searched once, under the first name that leads to it. Whatever is missing or
/// unreadable stays in the list, as does a folder without scans, so that [`load`](super::load)
/// reports it in its place.
pub fn find(paths: &[PathBuf]) -> Vec<PathBuf> {
    crate::find::find(paths, is_scan)
}

/// Whether a file has the extension of a scan.
pub fn is_named_like_scan(path: &Path) -> bool {
    has_extension(path, EXTENSIONS)
}

/// A file that is named like a scan counts even if it is broken, so that it is reported.
fn is_scan(path: &Path) -> bool {
    is_named_like_scan(path) || opening(path).map_or(true, |bytes| super::reader(&bytes).is_some())
}

fn opening(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(OPENING_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
