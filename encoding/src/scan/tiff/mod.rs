//! TIFF and BigTIFF.
//!
//! The `tiff` crate passes over tags that change the picture, such as FillOrder, and reads no packed
//! samples or palettes. So the container is read here, and only its compression by others.

mod chunks;
mod compression;
mod directory;
mod meaning;
mod tag;

use self::chunks::Layout;
use self::directory::Directory;
use super::Error;
use super::budget::Claim;
use super::decoded::Decoded;

/// Bits of NewSubfileType.
const REDUCED_RESOLUTION: u32 = 1;
const TRANSPARENCY_MASK: u32 = 4;
/// More than any pyramid has levels. It also ends a chain that runs in a circle.
const MAX_DIRECTORIES: usize = 64;

/// Whether a file that opens with `bytes` is TIFF or BigTIFF.
pub(super) fn is_tiff(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..]
    )
}

pub(super) fn read(bytes: &[u8], claim: &mut Claim) -> Result<Decoded, Error> {
    let directory = Directory::first(bytes)?;
    if is_stack(&directory)? || has_further_pages(&directory)? {
        return Err(Error::SeveralFrames);
    }
    if !is_page(&directory)? && directory.has(tag::SUB_IFDS) {
        return Err(tag::SUB_IFDS.unsupported("that hide the image behind a preview"));
    }
    let layout = Layout::of(&directory)?;
    let declared = meaning::declared(&directory, &layout)?;
    let colours = declared.colour.channels();
    let extra = meaning::extra(&directory, &layout, &declared)?;
    claim.reserve(
        layout.width as u32,
        layout.height as u32,
        layout.reader_bytes(),
    )?;
    let mut samples = layout.samples(&directory)?;
    samples.drop_extra(layout.channels, colours, extra)?;
    Ok(Decoded {
        width: layout.width,
        height: layout.height,
        samples,
        declared,
    })
}

/// SGI's volumes and ImageJ's large stacks have one directory for all their images.
fn is_stack(directory: &Directory) -> Result<bool, Error> {
    let description = directory.bytes(tag::IMAGE_DESCRIPTION)?.unwrap_or_default();
    let mut lines = description.split(|&byte| byte == b'\n');
    let of_image_j = description.starts_with(b"ImageJ=")
        && lines.any(|line| line.starts_with(b"images=") && line != b"images=1");
    Ok(of_image_j || directory.whole(tag::IMAGE_DEPTH)? > Some(1))
}

fn has_further_pages(first: &Directory) -> Result<bool, Error> {
    let mut next = first.next()?;
    for _ in 0..MAX_DIRECTORIES {
        match next {
            None => return Ok(false),
            Some(directory) if is_page(&directory)? => return Ok(true),
            Some(directory) => next = directory.next()?,
        }
    }
    Ok(true)
}

/// Thumbnails, masks and the levels of a pyramid are not pages.
fn is_page(directory: &Directory) -> Result<bool, Error> {
    let kind = directory.whole(tag::NEW_SUBFILE_TYPE)?.unwrap_or(0);
    let reduced_by_old_tag = directory.whole(tag::SUBFILE_TYPE)? == Some(2);
    Ok(kind & (REDUCED_RESOLUTION | TRANSPARENCY_MASK) == 0 && !reduced_by_old_tag)
}
