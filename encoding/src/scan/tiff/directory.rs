//! Image file directories (TIFF 6.0 section 2, and BigTIFF), borrowed from the file.

use std::collections::BTreeMap;

use super::tag::Tag;
use crate::scan::Error;
use crate::scan::samples::{Number, integer};

const BIG_TIFF: u64 = 43;
const RATIONAL: u64 = 5;
const SIGNED_RATIONAL: u64 = 10;

pub struct Directory<'a> {
    pub file: &'a [u8],
    pub big_endian: bool,
    /// The bytes of an offset, of a count, and of the field that holds a small value.
    offset_bytes: usize,
    /// Type, count and value, by tag.
    entries: BTreeMap<u16, &'a [u8]>,
    pub offset: u64,
    /// The offset of the next directory, or 0.
    pub next: u64,
    table_bytes: usize,
}

/// The values of one tag.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub bytes: &'a [u8],
    number: Number,
    /// Whether each is a numerator and a denominator.
    rational: bool,
    big_endian: bool,
}

impl<'a> Directory<'a> {
    pub fn first(file: &'a [u8]) -> Result<Self, Error> {
        let big_endian = file.starts_with(b"MM");
        let offset_bytes = match integer(slice(file, 2, 2)?, big_endian) {
            BIG_TIFF => 8,
            _ => 4,
        };
        let offset = integer(
            slice(file, offset_bytes as u64, offset_bytes as u64)?,
            big_endian,
        );
        Self::at(file, big_endian, offset_bytes, offset)
    }

    /// The directory at `offset` in the same file.
    pub fn other(&self, offset: u64) -> Result<Self, Error> {
        Self::at(self.file, self.big_endian, self.offset_bytes, offset)
    }

    /// The bytes of the entries and of their values.
    pub fn tag_bytes(&self) -> usize {
        let values = |&number: &u16| self.bytes(Tag(number, "")).ok().flatten();
        let lengths = self.entries.keys().filter_map(values).map(<[u8]>::len);
        self.table_bytes + lengths.sum::<usize>()
    }

    pub fn has(&self, tag: Tag) -> bool {
        self.entries.contains_key(&tag.0)
    }

    /// A tag without values counts as absent.
    pub fn values(&self, tag: Tag) -> Result<Option<Values<'a>>, Error> {
        let Some(entry) = self.entries.get(&tag.0) else {
            return Ok(None);
        };
        let (kind, rest) = entry.split_at(2);
        let (count, field) = rest.split_at(self.offset_bytes);
        let kind = integer(kind, self.big_endian);
        let number = match kind {
            1 | 2 | 7 => Number::Unsigned(8),
            3 => Number::Unsigned(16),
            4 | RATIONAL | 13 => Number::Unsigned(32),
            16 | 18 => Number::Unsigned(64),
            6 => Number::Signed(8),
            8 => Number::Signed(16),
            9 | SIGNED_RATIONAL => Number::Signed(32),
            17 => Number::Signed(64),
            11 => Number::Float(32),
            12 => Number::Float(64),
            _ => return Err(tag.invalid()),
        };
        let rational = matches!(kind, RATIONAL | SIGNED_RATIONAL);
        let each = if rational { 8 } else { number.bits() / 8 };
        let length = integer(count, self.big_endian).saturating_mul(each.into());
        let bytes = match field.get(..length as usize) {
            Some(bytes) => bytes,
            None => slice(self.file, integer(field, self.big_endian), length)?,
        };
        Ok((length > 0).then_some(Values {
            bytes,
            number,
            rational,
            big_endian: self.big_endian,
        }))
    }

    pub fn bytes(&self, tag: Tag) -> Result<Option<&'a [u8]>, Error> {
        Ok(self.values(tag)?.map(|values| values.bytes))
    }

    /// The first value.
    pub fn whole(&self, tag: Tag) -> Result<Option<u32>, Error> {
        Ok(self.array(tag)?.map(|[value]| value as u32))
    }

    pub fn required(&self, tag: Tag) -> Result<u32, Error> {
        self.whole(tag)?.ok_or(tag.invalid())
    }

    /// The first `N` values.
    pub fn array<const N: usize>(&self, tag: Tag) -> Result<Option<[f64; N]>, Error> {
        let read = |values: Values| {
            let first: Vec<f64> = values
                .iter()
                .take(N)
                .filter(|value| value.is_finite())
                .collect();
            first.try_into().map_err(|_| tag.invalid())
        };
        self.values(tag)?.map(read).transpose()
    }

    /// The value of a tag that has one for each of the `channels`, which must agree.
    pub fn uniform(&self, tag: Tag, channels: usize) -> Result<Option<u32>, Error> {
        let first = self.whole(tag)?;
        let differs = |values: Values| {
            values
                .iter()
                .take(channels)
                .any(|value| Some(value as u32) != first)
        };
        if self.values(tag)?.is_some_and(differs) {
            return Err(tag.unsupported("that differs between samples"));
        }
        Ok(first)
    }

    fn at(
        file: &'a [u8],
        big_endian: bool,
        offset_bytes: usize,
        offset: u64,
    ) -> Result<Self, Error> {
        let count_bytes = if offset_bytes == 8 { 8 } else { 2 };
        let count = integer(slice(file, offset, count_bytes)?, big_endian);
        if count > u16::MAX.into() {
            return Err(Error::damaged("it has too many tags"));
        }
        let entry_bytes = 4 + 2 * offset_bytes;
        let table = slice(file, offset + count_bytes, count * entry_bytes as u64)?;
        let next = slice(
            file,
            offset + count_bytes + table.len() as u64,
            offset_bytes as u64,
        )?;
        // In reverse, so that the first of two entries for a tag counts, as in libtiff.
        let entries = table.chunks_exact(entry_bytes).rev();
        Ok(Self {
            file,
            big_endian,
            offset_bytes,
            entries: entries
                .map(|entry| (integer(&entry[..2], big_endian) as u16, &entry[2..]))
                .collect(),
            offset,
            next: integer(next, big_endian),
            table_bytes: table.len(),
        })
    }
}

impl Values<'_> {
    pub fn get(self, index: usize) -> Option<f64> {
        let width = self.number.bits() as usize / 8;
        let part = |index: usize| {
            let bytes = self.bytes.get(index * width..(index + 1) * width)?;
            Some(self.number.value(integer(bytes, self.big_endian)))
        };
        if self.rational {
            Some(part(2 * index)? / part(2 * index + 1)?)
        } else {
            part(index)
        }
    }

    pub fn iter(self) -> impl Iterator<Item = f64> {
        (0..).map_while(move |index| self.get(index))
    }
}

fn slice(file: &[u8], offset: u64, length: u64) -> Result<&[u8], Error> {
    file.get(offset as usize..)
        .and_then(|rest| rest.get(..length as usize))
        .ok_or_else(|| Error::damaged("part of the TIFF lies past the end"))
}
