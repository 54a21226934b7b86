//! The compression of one strip or tile.

use std::convert::Infallible;
use std::io::Read;

use fax::Color;
use fax::decoder::{DecodeStatus, Group4Decoder, decode_g3, pels};
use flate2::read::ZlibDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::StreamingDecoder;
use weezl::decode::Configuration;
use weezl::{BitOrder, LzwStatus};

use super::directory::Directory;
use super::tag;
use crate::scan::Error;
use crate::scan::codec::markers::Header;
use crate::scan::codec::{self, Frame, Hint, Size};
use crate::scan::samples::Number;

/// Enough for the dictionary of the highest preset, 64 MiB.
const LZMA_KIBIBYTES: u32 = 1 << 17;
/// Bits of T4Options: two-dimensional coding, and uncompressed mode.
const T4_EXTENSIONS: u32 = 0b11;
/// Six ends of line, which end a fax. TIFF leaves them out, and the decoder waits for them.
const END_OF_FAX: [u8; 9] = [0x00, 0x10, 0x01, 0x00, 0x10, 0x01, 0x00, 0x10, 0x01];

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    /// One that gives back the bytes of an uncompressed chunk.
    Plain(Scheme),
    Jpeg,
    Jpeg2000,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    None,
    Group3,
    Group4,
    Lzw,
    Deflate,
    PackBits,
    Lzma,
    Zstandard,
}

impl Compression {
    pub fn of(directory: &Directory, number: Number, channels: usize) -> Result<Self, Error> {
        let bilevel = number.bits() == 1 && channels == 1;
        Ok(Self::Plain(
            match directory.whole(tag::COMPRESSION)?.unwrap_or(1) {
                1 => Scheme::None,
                3 if bilevel => match directory.whole(tag::T4_OPTIONS)? {
                    Some(options) if options & T4_EXTENSIONS != 0 => {
                        return Err(tag::T4_OPTIONS.unsupported(options));
                    }
                    _ => Scheme::Group3,
                },
                4 if bilevel => Scheme::Group4,
                5 => Scheme::Lzw,
                7 => return Ok(Self::Jpeg),
                8 | 32946 => Scheme::Deflate,
                32773 => Scheme::PackBits,
                34712 => return Ok(Self::Jpeg2000),
                34925 => Scheme::Lzma,
                50000 => Scheme::Zstandard,
                other => return Err(tag::COMPRESSION.unsupported(other)),
            },
        ))
    }

    /// A chunk of JPEG or JPEG 2000, of which `rows` are needed. The last strip may end after those.
    pub fn frame(
        self,
        directory: &Directory,
        data: &[u8],
        chunk: Size,
        rows: usize,
        hint: Hint,
    ) -> Result<Frame, Error> {
        let tiled = directory.has(tag::TILE_WIDTH);
        let needed = Size {
            height: rows,
            ..chunk
        };
        if self == Self::Jpeg2000 {
            return codec::jpeg_2000::decode(data, if tiled { chunk } else { needed }, hint);
        }
        // The shared tables are a stream of their own, whose end meets the chunk's start.
        let stream = match (directory.bytes(tag::JPEG_TABLES)?, data) {
            (Some([tables @ .., 0xFF, _]), [0xFF, _, rest @ ..]) => [tables, rest].concat(),
            _ => data.to_vec(),
        };
        let ends_early = Header::of(&stream)?.size == needed;
        codec::jpeg::decode(&stream, if ends_early { needed } else { chunk }, hint)
    }
}

impl Scheme {
    /// The first `length` bytes of a chunk that is `width` pixels wide.
    pub fn unpack(self, data: &[u8], width: usize, length: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = match self {
            Self::None => read(data, length)?,
            Self::Group3 | Self::Group4 => self.fax(data, width, length).unwrap_or_default(),
            Self::Lzw => lzw(data, length)?,
            Self::Deflate => read(ZlibDecoder::new(data), length)?,
            Self::PackBits => codec::unpack_bits(data, length).unwrap_or_default(),
            Self::Lzma => read(XzReader::new_mem_limit(data, false, LZMA_KIBIBYTES), length)?,
            Self::Zstandard => read(StreamingDecoder::new(data).map_err(Error::damaged)?, length)?,
        };
        if bytes.len() < length {
            return Err(Error::wrong_size());
        }
        bytes.truncate(length);
        Ok(bytes)
    }

    fn fax(self, data: &[u8], width: usize, length: usize) -> Option<Vec<u8>> {
        let width = u16::try_from(width).ok()?;
        let mut bytes = Vec::new();
        if self == Self::Group3 {
            let mut in_step = true;
            decode_g3(data.iter().copied().chain(END_OF_FAX), |changes| {
                in_step &= bytes.len() >= length || changes.last() == Some(&width);
                if in_step && bytes.len() < length {
                    bytes.extend(fax_row(changes, width));
                }
            });
        } else {
            let mut decoder =
                Group4Decoder::new(data.iter().copied().map(Ok::<_, Infallible>), width).ok()?;
            while bytes.len() < length && decoder.advance().ok()? == DecodeStatus::Incomplete {
                bytes.extend(fax_row(decoder.transition(), width));
            }
        }
        Some(bytes)
    }
}

/// Asks for a byte more than `length`, so that a stream which ends there has its checksum checked.
fn read(stream: impl Read, length: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::with_capacity(length + 1);
    stream
        .take(length as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(Error::damaged)?;
    Ok(bytes)
}

fn lzw(mut data: &[u8], length: usize) -> Result<Vec<u8>, Error> {
    // Before TIFF 6.0 the codes were packed from the low bit, which shows in the opening clear code.
    let configuration = match data {
        [0, second, ..] if second & 1 == 1 => Configuration::new(BitOrder::Lsb, 8),
        _ => Configuration::with_tiff_size_switch(BitOrder::Msb, 8),
    };
    let mut decoder = configuration.with_yield_on_full_buffer(true).build();
    let mut bytes = vec![0; length];
    let mut filled = 0;
    while filled < length {
        let progress = decoder.decode_bytes(data, &mut bytes[filled..]);
        data = &data[progress.consumed_in..];
        filled += progress.consumed_out;
        if !matches!(progress.status.map_err(Error::damaged)?, LzwStatus::Ok) {
            break;
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}

/// A row of bits, from the positions where its colour changes.
fn fax_row(changes: &[u16], width: u16) -> Vec<u8> {
    let mut row = vec![0; usize::from(width).div_ceil(8)];
    for (column, colour) in pels(changes, width).enumerate() {
        row[column / 8] |= u8::from(colour == Color::Black) << (7 - column % 8);
    }
    row
}
