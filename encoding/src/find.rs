//! Finding files in folders.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// Files as they are given, and those that are wanted under each folder, sorted by name.
pub(crate) fn find(paths: &[PathBuf], is_wanted: fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut visited = HashSet::new();
    let mut found = Vec::new();
    for path in paths {
        // A folder whose files are listed already is not empty.
        if path.is_dir()
            && files_under(path, is_wanted, &mut HashSet::new())
                .next()
                .is_some()
        {
            found.extend(files_under(path, is_wanted, &mut visited));
        } else {
            found.push(path.clone());
        }
    }
    found
}

/// Passes over the folders whose real paths are in `visited`, and adds the others.
fn files_under(
    folder: &Path,
    is_wanted: fn(&Path) -> bool,
    visited: &mut HashSet<PathBuf>,
) -> impl Iterator<Item = PathBuf> {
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
        .filter_map(move |entry| match entry {
            Ok(entry) => {
                (entry.file_type().is_file() && is_wanted(entry.path())).then(|| entry.into_path())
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

/// In any letter case.
pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let own = path.extension().unwrap_or_default();
    extensions
        .iter()
        .any(|known| own.eq_ignore_ascii_case(known))
}
