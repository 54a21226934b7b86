//! Which of a TIFF's directories are its pages.

use std::collections::HashSet;

use super::directory::Directory;
use super::tag;
use crate::scan::{Error, MAX_FRAMES};

/// Bits of NewSubfileType.
const REDUCED_RESOLUTION: u32 = 1;
const TRANSPARENCY_MASK: u32 = 4;
/// A page may come with a thumbnail and a mask.
const MAX_DIRECTORIES: usize = 4 * MAX_FRAMES;
/// Pages may share tables and descriptions, but not so that a small file is read over and over.
const SHARED_TAG_BYTES: usize = 1 << 26;

/// The offset of each page's directory: at least one.
pub fn offsets(first: &Directory) -> Result<Vec<u64>, Error> {
    if !is_page(first)? && first.has(tag::SUB_IFDS) {
        return Err(tag::SUB_IFDS.unsupported("that hide the image behind a preview"));
    }
    let mut pages = Vec::new();
    let mut visited = HashSet::new();
    let mut allowance = first.file.len() + SHARED_TAG_BYTES;
    let mut offset = first.offset;
    // Some writers end the chain by pointing back into it.
    while offset != 0 && visited.insert(offset) {
        if visited.len() > MAX_DIRECTORIES || pages.len() > MAX_FRAMES {
            return Err(Error::TooManyFrames);
        }
        let directory = first.other(offset)?;
        allowance = allowance
            .checked_sub(directory.tag_bytes())
            .ok_or_else(|| Error::damaged("its tags hold far more than the file does"))?;
        if is_page(&directory)? {
            pages.push(offset);
        }
        offset = directory.next;
    }
    if pages.is_empty() {
        pages.push(first.offset);
    }
    // ImageJ's large stacks have one directory for all their images.
    if image_j_count(first)?.is_some_and(|images| images > pages.len()) {
        return Err(Error::unsupported(
            "an ImageJ stack without a directory for each image",
        ));
    }
    Ok(pages)
}

/// Thumbnails, masks and the levels of a pyramid are not pages.
fn is_page(directory: &Directory) -> Result<bool, Error> {
    let kind = directory.whole(tag::NEW_SUBFILE_TYPE)?.unwrap_or(0);
    let reduced_by_old_tag = directory.whole(tag::SUBFILE_TYPE)? == Some(2);
    Ok(kind & (REDUCED_RESOLUTION | TRANSPARENCY_MASK) == 0 && !reduced_by_old_tag)
}

fn image_j_count(directory: &Directory) -> Result<Option<usize>, Error> {
    let description = directory.bytes(tag::IMAGE_DESCRIPTION)?.unwrap_or_default();
    if !description.starts_with(b"ImageJ=") {
        return Ok(None);
    }
    let mut lines = description.split(|&byte| matches!(byte, b'\n' | 0));
    let count = lines.find_map(|line| line.strip_prefix(b"images="));
    let parse = |count| String::from_utf8_lossy(count).trim().parse();
    let count = count.map(parse).transpose();
    count.map_err(|_| tag::IMAGE_DESCRIPTION.invalid())
}
