//! The zip archive that a workbook is, measured before any of it is parsed.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use zip::ZipArchive;

use super::source::Source;
use super::{Error, MAX_EXPANSION, MAX_SHARED_BYTES, MAX_WORKBOOK_BYTES};

/// What any workbook may unpack to, however small it is.
const FREE_BYTES: u64 = 1 << 24;
/// A style takes many times its text in memory. Excel's own limit of 65,490 styles fits.
const MAX_STYLE_BYTES: u64 = 1 << 24;

/// Refuses what is no `.xlsx`, or would fill the memory. The sizes that it declares may be false.
pub(super) fn check(source: &Source) -> Result<(), Error> {
    let mut bytes = source.bytes()?;
    let packed = bytes.seek(SeekFrom::End(0))?;
    let mut archive = ZipArchive::new(BufReader::new(bytes)).map_err(Error::damaged)?;
    let mut left = packed
        .saturating_mul(MAX_EXPANSION)
        .clamp(FREE_BYTES, MAX_WORKBOOK_BYTES);
    let mut has_sheet = false;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(Error::damaged)?;
        let name = String::from_utf8_lossy(part.name_raw()).to_lowercase();
        has_sheet |= name.contains("sheet") && name.ends_with(".xml");
        let limit = left.min(limit_of(&name));
        let size = io::copy(&mut part.take(limit + 1), &mut io::sink()).map_err(Error::damaged)?;
        if size > limit {
            return Err(Error::WorkbookTooLarge);
        }
        left -= size;
    }
    if !has_sheet {
        return Err(Error::OtherWorkbook);
    }
    Ok(())
}

/// These two parts are held in memory, while a sheet is streamed.
fn limit_of(name: &str) -> u64 {
    if name.ends_with("styles.xml") {
        MAX_STYLE_BYTES
    } else if name.ends_with("sharedstrings.xml") {
        MAX_SHARED_BYTES
    } else {
        MAX_WORKBOOK_BYTES
    }
}
