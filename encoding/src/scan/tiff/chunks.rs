//! How a TIFF's samples are laid out in strips or tiles, which are both called chunks here.

use std::borrow::Cow;

use super::compression::{Compression, Scheme};
use super::directory::Directory;
use super::meaning::YCBCR;
use super::tag::{self, Tag};
use crate::scan::budget::check_size;
use crate::scan::codec::{Hint, Size};
use crate::scan::samples::{Number, Packing, Samples, big_endian, integer};
use crate::scan::{Error, MAX_PIXELS};

/// Four inks and as many extra samples.
const MAX_CHANNELS: u32 = 8;
const MAX_SAMPLE_BYTES: u64 = 1 << 31;

/// Values of SampleFormat.
const UNSIGNED: u32 = 1;
const SIGNED: u32 = 2;
const FLOAT: u32 = 3;
const UNDEFINED: u32 = 4;

pub struct Layout {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    pub number: Number,
    pub photometric: u32,
    /// It has one channel if each has its own plane.
    chunk: Size,
    compression: Compression,
    predictor: Predictor,
    /// The columns and rows that share their chroma.
    subsampling: [usize; 2],
    reversed_bits: bool,
    big_endian: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Predictor {
    None,
    /// Each sample is the difference from the one to its left (section 14).
    Horizontal,
    /// The same for bytes, sorted by their significance (Adobe's technical note 3).
    FloatingPoint,
}

impl Layout {
    pub fn of(directory: &Directory) -> Result<Self, Error> {
        let width = directory.required(tag::IMAGE_WIDTH)?;
        let height = directory.required(tag::IMAGE_LENGTH)?;
        check_size(width, height)?;
        let channels = match directory.whole(tag::SAMPLES_PER_PIXEL)?.unwrap_or(1) {
            channels @ 1..=MAX_CHANNELS => channels as usize,
            other => return Err(tag::SAMPLES_PER_PIXEL.unsupported(other)),
        };
        let number = number(directory, channels)?;
        let compression = Compression::of(directory, number, channels)?;
        let mut layout = Self {
            width: width as usize,
            height: height as usize,
            channels,
            number,
            photometric: directory.required(tag::PHOTOMETRIC)?,
            chunk: chunk_size(directory, width, height, channels)?,
            compression,
            predictor: predictor(directory, number, compression)?,
            subsampling: [1, 1],
            reversed_bits: is_two(directory, tag::FILL_ORDER)?,
            big_endian: directory.big_endian,
        };
        if layout.photometric == YCBCR && !layout.decodes_to_rgb() {
            layout.subsampling = layout.subsampling(directory)?;
        }
        if layout.sample_bytes(layout.width * layout.height) > MAX_SAMPLE_BYTES {
            return Err(Error::unsupported("a TIFF that decodes to over 2 GiB"));
        }
        Ok(layout)
    }

    /// Whether the codec itself turns luma and chroma into RGB.
    pub fn decodes_to_rgb(&self) -> bool {
        self.compression == Compression::Jpeg && self.chunk.channels == 3
    }

    /// The memory for all samples and for one chunk.
    pub fn reader_bytes(&self) -> u64 {
        let chunk = match self.compression {
            Compression::Plain(_) => 3 * self.sample_bytes(self.chunk.area()),
            Compression::Jpeg | Compression::Jpeg2000 => self.chunk.decoder_bytes(),
        };
        self.sample_bytes(self.width * self.height) + chunk
    }

    /// The pixels of all chunks, which may reach beyond the image.
    pub fn chunk_pixels(&self) -> u64 {
        let width = self.width.next_multiple_of(self.chunk.width);
        let height = self.height.next_multiple_of(self.chunk.height);
        width as u64 * height as u64
    }

    /// `allowance` is the bytes that this page and the later ones may still read.
    pub fn samples(&self, directory: &Directory, allowance: &mut usize) -> Result<Samples, Error> {
        let either = |first: Tag, second: Tag| match directory.values(first)? {
            None => directory.values(second),
            found => Ok(found),
        };
        let offsets = either(tag::TILE_OFFSETS, tag::STRIP_OFFSETS)?;
        let lengths = either(tag::TILE_BYTE_COUNTS, tag::STRIP_BYTE_COUNTS)?;
        let across = self.width.div_ceil(self.chunk.width);
        let per_plane = across * self.height.div_ceil(self.chunk.height);
        let mut samples = Samples::zeroed(self.number, self.width * self.height * self.channels);
        // Chunks may share their data, but not so that a small file is read over and over.
        *allowance += 2 * self.reader_bytes() as usize;
        for index in 0..per_plane * self.channels / self.chunk.channels {
            let offset = offsets.and_then(|offsets| offsets.get(index));
            let offset = offset.ok_or_else(|| tag::STRIP_OFFSETS.invalid())? as usize;
            // Writers omit or overstate the length. Data that really is short fails to unpack.
            let rest = directory.file.get(offset..).unwrap_or_default();
            let length = lengths.and_then(|lengths| lengths.get(index));
            let data = length
                .and_then(|length| rest.get(..length as usize))
                .unwrap_or(rest);
            *allowance = allowance
                .checked_sub(data.len())
                .ok_or_else(|| tag::STRIP_BYTE_COUNTS.invalid())?;
            let left = index % across * self.chunk.width;
            let top = index % per_plane / across * self.chunk.height;
            let rows = self.chunk.height.min(self.height - top);
            let kept = self.chunk.width.min(self.width - left) * self.chunk.channels;
            let step = self.channels / self.chunk.channels;
            let start_of =
                |row| ((top + row) * self.width + left) * self.channels + index / per_plane;
            if let Some((scheme, packing)) = self.whole_bytes() {
                let row_bytes = self.chunk.width * self.chunk.channels * packing.bytes;
                let bytes = self.chunk_bytes(scheme, data, rows, row_bytes)?;
                for (row, bytes) in bytes.chunks_exact(row_bytes).take(rows).enumerate() {
                    samples.unpack(
                        start_of(row),
                        self.number,
                        packing,
                        &bytes[..kept * packing.bytes],
                    );
                }
                continue;
            }
            let mut place = |row: usize, position: usize, raw: u64| {
                if position < kept {
                    samples.set(start_of(row) + position * step, self.number.value(raw));
                }
            };
            self.read_chunk(directory, data, rows, &mut place)?;
        }
        Ok(samples)
    }

    /// How a chunk is stored, if its rows are just their pixels' samples in order, each in whole bytes.
    fn whole_bytes(&self) -> Option<(Scheme, Packing)> {
        let Compression::Plain(scheme) = self.compression else {
            return None;
        };
        let bits = self.number.bits() as usize;
        let packing = Packing {
            bytes: bits / 8,
            is_big_endian: self.big_endian,
            low_bits: 0,
        };
        let is_in_order = self.predictor == Predictor::None && self.chunk.channels == self.channels;
        (is_in_order && bits.is_multiple_of(8)).then_some((scheme, packing))
    }

    /// Gives `place` each sample of the first `rows`, with its row and its position in that.
    fn read_chunk(
        &self,
        directory: &Directory,
        data: &[u8],
        rows: usize,
        place: &mut impl FnMut(usize, usize, u64),
    ) -> Result<(), Error> {
        let row_length = self.chunk.width * self.chunk.channels;
        if let Compression::Plain(scheme) = self.compression {
            let row_bytes = (row_length * self.number.bits() as usize).div_ceil(8);
            let mut bytes = self.chunk_bytes(scheme, data, rows, row_bytes)?;
            for (row, bytes) in bytes.chunks_exact_mut(row_bytes).take(rows).enumerate() {
                self.read_row(bytes, |position, raw| place(row, position, raw));
            }
            return Ok(());
        }
        let hint = if self.photometric == YCBCR {
            Hint::Ybr
        } else {
            Hint::Rgb
        };
        let frame = self
            .compression
            .frame(directory, data, self.chunk, rows, hint)?;
        if frame.precision != self.number.bits() {
            return Err(tag::BITS_PER_SAMPLE.unsupported("other than its compressed stream has"));
        }
        if self.chunk.channels == 3 && hint == Hint::Ybr && frame.is_ybr == self.decodes_to_rgb() {
            return Err(tag::PHOTOMETRIC.unsupported("YCbCr in this compression"));
        }
        for row in 0..rows {
            for position in 0..row_length {
                let sample = frame.samples.get(row * row_length + position);
                place(row, position, sample as u64);
            }
        }
        Ok(())
    }

    fn chunk_bytes(
        &self,
        scheme: Scheme,
        data: &[u8],
        rows: usize,
        row_bytes: usize,
    ) -> Result<Vec<u8>, Error> {
        let data: Cow<[u8]> = if self.reversed_bits {
            data.iter().map(|byte| byte.reverse_bits()).collect()
        } else {
            data.into()
        };
        let width = self.chunk.width;
        if self.subsampling == [1, 1] {
            return scheme.unpack(&data, width, rows * row_bytes);
        }
        // Each unit is a block of luma and then its two chroma samples (section 21).
        let [columns, lines] = self.subsampling;
        let luma = columns * lines;
        let across = width.div_ceil(columns);
        let units = scheme.unpack(&data, width, across * rows.div_ceil(lines) * (luma + 2))?;
        let pixel = |index: usize| {
            let row = index / width;
            let column = index % width;
            let unit = &units[(row / lines * across + column / columns) * (luma + 2)..];
            [
                unit[row % lines * columns + column % columns],
                unit[luma],
                unit[luma + 1],
            ]
        };
        Ok((0..rows * width).flat_map(pixel).collect())
    }

    fn read_row(&self, bytes: &mut [u8], mut place: impl FnMut(usize, u64)) {
        let channels = self.chunk.channels;
        let count = self.chunk.width * channels;
        let bits = self.number.bits() as usize;
        if self.predictor == Predictor::FloatingPoint {
            for index in channels..bytes.len() {
                bytes[index] = bytes[index].wrapping_add(bytes[index - channels]);
            }
        }
        let mut left = [0u64; MAX_CHANNELS as usize];
        for position in 0..count {
            let mut raw = if self.predictor == Predictor::FloatingPoint {
                let spread = bytes[position..].iter().step_by(count);
                spread.fold(0, |raw, &byte| (raw << 8) | u64::from(byte))
            } else if bits.is_multiple_of(8) {
                integer(&bytes[position * bits / 8..][..bits / 8], self.big_endian)
            } else {
                // Packed from the high bit down, whatever the byte order. `Number` drops the bits above.
                let end = (position + 1) * bits;
                let covering = big_endian(&bytes[position * bits / 8..end.div_ceil(8)]);
                let bits_after = end.next_multiple_of(8) - end;
                covering >> bits_after
            };
            if self.predictor == Predictor::Horizontal {
                raw = raw.wrapping_add(left[position % channels]);
                left[position % channels] = raw;
            }
            place(position, raw);
        }
    }

    fn subsampling(&self, directory: &Directory) -> Result<[usize; 2], Error> {
        let factors = directory.array(tag::YCBCR_SUBSAMPLING)?.unwrap_or([2.0; 2]);
        let in_units = matches!(self.compression, Compression::Plain(_))
            && self.chunk.channels == 3
            && self.predictor == Predictor::None;
        match factors.map(|factor| factor as usize) {
            [1, 1] => Ok([1, 1]),
            factors @ [1 | 2 | 4, 1 | 2 | 4] if in_units => Ok(factors),
            [columns, rows] => {
                Err(tag::YCBCR_SUBSAMPLING.unsupported(format!("{columns}x{rows} in this layout")))
            }
        }
    }

    /// The memory for so many pixels, whether in the file's form or as [`Samples`].
    fn sample_bytes(&self, pixels: usize) -> u64 {
        let each = match self.number {
            Number::Unsigned(bits @ ..=16) => bits.div_ceil(8).into(),
            number => Samples::WIDEST.max(u64::from(number.bits() / 8)),
        };
        (pixels * self.channels) as u64 * each
    }
}

fn number(directory: &Directory, channels: usize) -> Result<Number, Error> {
    let bits = directory
        .uniform(tag::BITS_PER_SAMPLE, channels)?
        .unwrap_or(1);
    let format = directory.uniform(tag::SAMPLE_FORMAT, channels)?;
    match (format.unwrap_or(UNSIGNED), bits) {
        // A reader is to take the undefined format as unsigned.
        (UNSIGNED | UNDEFINED, 1..=32 | 64) => Ok(Number::Unsigned(bits)),
        (SIGNED, 2..=32 | 64) => Ok(Number::Signed(bits)),
        (FLOAT, 32 | 64) => Ok(Number::Float(bits)),
        (UNSIGNED | SIGNED | FLOAT | UNDEFINED, _) => Err(tag::BITS_PER_SAMPLE.unsupported(bits)),
        (format, _) => Err(tag::SAMPLE_FORMAT.unsupported(format)),
    }
}

fn chunk_size(
    directory: &Directory,
    width: u32,
    height: u32,
    channels: usize,
) -> Result<Size, Error> {
    let (columns, rows) = match directory.whole(tag::TILE_WIDTH)? {
        Some(columns) => (columns, directory.required(tag::TILE_LENGTH)?),
        None => (
            width,
            directory
                .whole(tag::ROWS_PER_STRIP)?
                .unwrap_or(height)
                .min(height),
        ),
    };
    check_size(columns, rows)?;
    // Tiles that reach far beyond the image would be decoded all the same.
    let covered = |length: u32, step: u32| u64::from(length).next_multiple_of(step.into());
    if covered(width, columns) * covered(height, rows) > 2 * MAX_PIXELS {
        return Err(tag::TILE_WIDTH.invalid());
    }
    let planar = is_two(directory, tag::PLANAR_CONFIGURATION)?;
    Ok(Size {
        width: columns as usize,
        height: rows as usize,
        channels: if planar { 1 } else { channels },
    })
}

fn predictor(
    directory: &Directory,
    number: Number,
    compression: Compression,
) -> Result<Predictor, Error> {
    // With any other compression, readers disagree on whether the tag counts.
    let applies = matches!(
        compression,
        Compression::Plain(Scheme::Lzw | Scheme::Deflate | Scheme::Lzma | Scheme::Zstandard)
    );
    match (directory.whole(tag::PREDICTOR)?.unwrap_or(1), number) {
        (1, _) => Ok(Predictor::None),
        (2, _) if applies => Ok(Predictor::Horizontal),
        (3, Number::Float(_)) if applies => Ok(Predictor::FloatingPoint),
        (other, _) => Err(tag::PREDICTOR.unsupported(other)),
    }
}

/// For a tag that is 1 by default, or else 2.
fn is_two(directory: &Directory, tag: Tag) -> Result<bool, Error> {
    match directory.whole(tag)? {
        None | Some(1) => Ok(false),
        Some(2) => Ok(true),
        Some(other) => Err(tag.unsupported(other)),
    }
}
