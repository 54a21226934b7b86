//! TIFF and BigTIFF.
//!
//! The `tiff` crate passes over tags that change the picture, such as FillOrder, and reads no packed
//! samples or palettes. So the container is read here, and only its compression by others.

mod chunks;
mod compression;
mod directory;
mod meaning;
mod pages;
mod tag;

use self::chunks::Layout;
use self::directory::Directory;
use super::Error;
use super::budget::Claim;
use super::decoded::Decoded;
use super::frames::Frames;

/// Whether a file that opens with `bytes` is TIFF or BigTIFF.
pub(super) fn is_tiff(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..]
    )
}

pub(super) fn read(bytes: &[u8], frames: &mut Frames) -> Result<(), Error> {
    let first = Directory::first(bytes)?;
    let pages = pages::offsets(&first)?;
    // A page without a layout is refused before any of it is decoded.
    let pixels = |&offset: &u64| Some(Layout::of(&first.other(offset).ok()?).ok()?.chunk_pixels());
    frames.announce(pages.len(), pages.iter().filter_map(pixels).sum())?;
    let mut allowance = bytes.len();
    for offset in pages {
        frames.add(|claim| page(&first.other(offset)?, &mut allowance, claim));
    }
    Ok(())
}

fn page(directory: &Directory, allowance: &mut usize, claim: &mut Claim) -> Result<Decoded, Error> {
    // SGI's volumes have one directory for all their images.
    if let Some(depth @ 2..) = directory.whole(tag::IMAGE_DEPTH)? {
        return Err(tag::IMAGE_DEPTH.unsupported(depth));
    }
    let layout = Layout::of(directory)?;
    let declared = meaning::declared(directory, &layout)?;
    let colours = declared.colour.channels();
    let extra = meaning::extra(directory, &layout, &declared)?;
    claim.reserve(
        layout.width as u32,
        layout.height as u32,
        layout.reader_bytes(),
    )?;
    let mut samples = layout.samples(directory, allowance)?;
    samples.drop_extra(layout.channels, colours, extra)?;
    Ok(Decoded {
        width: layout.width,
        height: layout.height,
        samples,
        declared,
    })
}
