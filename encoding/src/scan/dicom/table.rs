//! Lookup tables (PS3.3 C.11.1.1) and palettes, whole or in segments (C.7.9).

use super::dataset::{Dataset, Element};
use super::tag;
use crate::scan::Error;
use crate::scan::display::Table;

const LUT: &str = "LUT Descriptor";
const PALETTE: &str = "Palette Color Lookup Table Descriptor";
/// A table that never gets this bright has entries of fewer bits than it declares.
const DIMMEST_WHITE: u8 = 64;

/// Kinds of segment.
const DISCRETE: u16 = 0;
const LINEAR: u16 = 1;
const INDIRECT: u16 = 2;

struct Descriptor {
    count: usize,
    first: f64,
    bits: u32,
    name: &'static str,
}

/// `signed` says whether the values that are looked up can be negative.
pub fn modality(item: &Dataset, signed: bool) -> Result<Table, Error> {
    let descriptor = Descriptor::of(item.get(tag::LUT_DESCRIPTOR), signed, LUT)?;
    descriptor.table(item.get(tag::LUT_DATA).map(|data| descriptor.whole(data)))
}

pub fn brightness(item: &Dataset, signed: bool) -> Result<Table, Error> {
    let table = modality(item, signed)?;
    check_brightness(table.brightest(), LUT)?;
    Ok(table)
}

pub fn palette(dataset: &Dataset, signed: bool) -> Result<Box<[Table; 3]>, Error> {
    let table = |colour: usize| {
        let descriptor = Descriptor::of(
            dataset.get(tag::PALETTE_DESCRIPTORS[colour]),
            signed,
            PALETTE,
        )?;
        descriptor.table(match dataset.get(tag::PALETTE_DATA[colour]) {
            Some(data) => Some(descriptor.whole(data)),
            None => dataset
                .get(tag::PALETTE_SEGMENTS[colour])
                .and_then(|data| descriptor.segmented(data)),
        })
    };
    let tables = [table(0)?, table(1)?, table(2)?];
    check_brightness(
        tables.iter().map(Table::brightest).fold(0, u8::max),
        PALETTE,
    )?;
    Ok(Box::new(tables))
}

fn check_brightness(brightest: u8, name: &str) -> Result<(), Error> {
    if brightest < DIMMEST_WHITE {
        return Err(Error::damaged(format!(
            "its {name} gives more bits than the table uses"
        )));
    }
    Ok(())
}

impl Descriptor {
    fn of(element: Option<Element>, signed: bool, name: &'static str) -> Result<Self, Error> {
        let invalid = || Error::damaged(format!("its {name} is missing or invalid"));
        let element = element.ok_or_else(invalid)?;
        let [count, first, bits @ 1..=16] = element.words().take(4).collect::<Vec<_>>()[..] else {
            return Err(invalid());
        };
        Ok(Self {
            count: if count == 0 { 1 << 16 } else { count.into() },
            first: if signed || element.is_of_type(b"SS") {
                first.cast_signed().into()
            } else {
                first.into()
            },
            bits: bits.into(),
            name,
        })
    }

    fn table(&self, entries: Option<Vec<u16>>) -> Result<Table, Error> {
        let entries = entries.filter(|entries| entries.len() == self.count);
        let incomplete = || {
            Error::damaged(format!(
                "a table does not have the entries that its {} gives",
                self.name
            ))
        };
        Table::new(
            self.first,
            entries.ok_or_else(incomplete)?,
            self.bits,
            self.name,
        )
    }

    /// Entries of 8 bits come one or two to a word, and only the length tells which.
    fn whole(&self, data: Element) -> Vec<u16> {
        let in_bytes = self.bits <= 8 && data.value.len() < 2 * self.count;
        units(data, in_bytes, self.count)
    }

    fn segmented(&self, data: Element) -> Option<Vec<u16>> {
        let in_bytes = self.bits <= 8;
        // No entry takes more than the four or six units of an indirect segment.
        let all = units(data, in_bytes, 6 * self.count);
        let mut rest = &all[..];
        let mut entries = Vec::new();
        while entries.len() < self.count {
            let [INDIRECT, copies @ 1..=u16::MAX, ..] = *rest else {
                expand(&mut rest, &mut entries)?;
                continue;
            };
            // The offset counts bytes, in 32 bits with the least significant first.
            let unit_bytes = if in_bytes { 1 } else { 2 };
            let parts = rest.split_off(..2 + 4 / unit_bytes)?[2..].iter().rev();
            let offset = parts.fold(0, |offset, &part| {
                (offset << (8 * unit_bytes)) | usize::from(part)
            });
            let mut copied = all.get(offset / unit_bytes..)?;
            for _ in 0..copies {
                expand(&mut copied, &mut entries)?;
                if entries.len() > self.count {
                    return None;
                }
            }
        }
        Some(entries)
    }
}

fn units(data: Element, in_bytes: bool, most: usize) -> Vec<u16> {
    if in_bytes {
        data.bytes()
            .iter()
            .take(most)
            .map(|&byte| byte.into())
            .collect()
    } else {
        data.words().take(most).collect()
    }
}

/// Takes one discrete or linear segment, and adds its entries.
fn expand(segments: &mut &[u16], entries: &mut Vec<u16>) -> Option<()> {
    match *segments.split_off(..2)? {
        [DISCRETE, length @ 1..=u16::MAX] => {
            entries.extend(segments.split_off(..usize::from(length))?)
        }
        [LINEAR, length @ 1..=u16::MAX] => {
            let start = f64::from(*entries.last()?);
            let step = (f64::from(*segments.split_off_first()?) - start) / f64::from(length);
            entries
                .extend((1..=length).map(|index| (start + step * f64::from(index)).round() as u16));
        }
        _ => return None,
    }
    Some(())
}
