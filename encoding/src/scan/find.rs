//! Finding the scans in folders.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// Those of formats with no reader are here too, so that such an image is reported and not passed over.
const EXTENSIONS: &[&str] = &[
    "avif", "bmp", "dcm", "dicom", "gif", "heic", "heif", "ima", "j2k", "jfif", "jls", "jp2",
    "jpeg", "jpg", "jxl", "pgm", "png", "ppm", "tif", "tiff", "webp",
];

/// Files as they are given, and the scans under each folder, sorted by name.
///
/// A folder is searched once, under the first name that leads to it. Whatever is missing or
/// unreadable stays in the list, as does a folder without scans, so that [`load`](super::load)
/// reports it in its place.
pub fn find(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut visited = HashSet::new();
    let mut found = Vec::new();
    for path in paths {
        // A folder whose scans are listed already is not empty.
        if path.is_dir() && scans_under(path, &mut HashSet::new()).next().is_some() {
            found.extend(scans_under(path, &mut visited));
        } else {
            found.push(path.clone());
        }
    }
    found
}

/// Passes over the folders whose real paths are in `visited`, and adds the others.
fn scans_under(folder: &Path, visited: &mut HashSet<PathBuf>) -> impl Iterator<Item = PathBuf> {
    let mut is_new = |folder: &Path| {
        folder
            .canonicalize()
            .map_or(true, |real| visited.insert(real))
    };
    WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(move |entry| {
            let wanted = entry.depth() == 0 || !is_housekeeping(entry.path());
            wanted && (!entry.path().is_dir() || is_new(entry.path()))
        })
        .filter_map(|entry| match entry {
            Ok(entry) => {
                (entry.file_type().is_file() && is_scan(entry.path())).then(|| entry.into_path())
            }
            Err(error) if error.loop_ancestor().is_some() => None,
            Err(error) => error.path().map(Path::to_owned),
        })
}

/// Hidden files, the litter of archivers, and the index of a DICOM disc.
fn is_housekeeping(path: &Path) -> bool {
    path.file_name().is_some_and(|name| {
        name.as_encoded_bytes().starts_with(b".")
            || name == "__MACOSX"
            || name.eq_ignore_ascii_case("DICOMDIR")
    })
}

/// A file that is named like a scan counts even if it is broken, so that it is reported.
fn is_scan(path: &Path) -> bool {
    let named = path.extension().is_some_and(|extension| {
        EXTENSIONS
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    });
    named || opening(path).map_or(true, |bytes| super::reader(&bytes).is_some())
}

fn opening(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(256).read_to_end(&mut bytes)?;
    Ok(bytes)
}
