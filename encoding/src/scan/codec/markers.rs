//! The marker segments of JPEG (ITU-T T.81 annex B), which JPEG-LS shares.

use super::Size;
use crate::scan::Error;
use crate::scan::samples::big_endian;

pub const BASELINE: u8 = 0xC0;
pub const EXTENDED: u8 = 0xC1;
const PROGRESSIVE: u8 = 0xC2;
const LOSSLESS: u8 = 0xC3;
const ARITHMETIC_EXTENDED: u8 = 0xC9;
const ARITHMETIC_PROGRESSIVE: u8 = 0xCA;
pub const START_OF_IMAGE: u8 = 0xD8;
pub const END_OF_IMAGE: u8 = 0xD9;
pub const START_OF_SCAN: u8 = 0xDA;
pub const RESTART_INTERVAL: u8 = 0xDD;
pub const APP0: u8 = 0xE0;
pub const APP1: u8 = 0xE1;
pub const APP8: u8 = 0xE8;
pub const APP14: u8 = 0xEE;
const JPEG_LS: u8 = 0xF7;
pub const PRESETS: u8 = 0xF8;

pub struct Segment<'a> {
    pub marker: u8,
    pub body: &'a [u8],
    /// What lies before the next segment: after a scan's header, its coded data and restart markers.
    pub coded: &'a [u8],
}

/// The frame header.
pub struct Header<'a> {
    pub process: Process,
    pub precision: u32,
    pub size: Size,
    /// The identifier, sampling factors and table of each.
    pub components: &'a [[u8; 3]],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Process {
    Lossy,
    Lossless,
    JpegLs,
}

/// Steps over segments by their lengths, since a thumbnail within one has markers of its own.
/// Stops after the end marker, or where the stream is cut short.
pub fn segments(stream: &[u8]) -> impl Iterator<Item = Segment<'_>> {
    let mut rest = &stream[before_segment(stream)..];
    std::iter::from_fn(move || {
        let marker = rest.split_off(..2)?[1];
        let body = match marker {
            START_OF_IMAGE | END_OF_IMAGE => &[],
            _ => {
                let length = big_endian(rest.split_off(..2)?) as usize;
                rest.split_off(..length.saturating_sub(2))?
            }
        };
        if marker == END_OF_IMAGE {
            rest = &[];
        }
        let coded = rest.split_off(..before_segment(rest))?;
        Some(Segment {
            marker,
            body,
            coded,
        })
    })
}

/// The bytes before the next marker that is not a restart. Any number of 0xFF may pad a marker.
fn before_segment(bytes: &[u8]) -> usize {
    bytes
        .windows(2)
        .position(|pair| matches!(pair, [0xFF, 0xC0..=0xCF | 0xD8..=0xFE]))
        .unwrap_or(bytes.len())
}

impl<'a> Header<'a> {
    /// The one frame of a whole stream.
    pub fn of(stream: &'a [u8]) -> Result<Self, Error> {
        let mut header = None;
        for segment in segments(stream) {
            let process = match segment.marker {
                BASELINE
                | EXTENDED
                | PROGRESSIVE
                | ARITHMETIC_EXTENDED
                | ARITHMETIC_PROGRESSIVE => Process::Lossy,
                LOSSLESS => Process::Lossless,
                JPEG_LS => Process::JpegLs,
                0xCB => return Err(Error::unsupported("arithmetic lossless JPEG, marker SOF11")),
                0xC5..=0xC7 | 0xCD..=0xCF | 0xDE => {
                    return Err(Error::unsupported("hierarchical JPEG, marker DHP"));
                }
                0xF9 => return Err(Error::unsupported("extended JPEG-LS, marker SOF57")),
                END_OF_IMAGE => {
                    return header.ok_or(Error::damaged("the JPEG has no frame header"));
                }
                _ => continue,
            };
            if header
                .replace(Self::parse(process, segment.body)?)
                .is_some()
            {
                return Err(Error::damaged("the JPEG has two frame headers"));
            }
        }
        Err(Error::damaged("the JPEG has no end marker"))
    }

    fn parse(process: Process, body: &'a [u8]) -> Result<Self, Error> {
        let [
            precision @ 2..=16,
            _,
            _,
            _,
            _,
            count @ 1..=u8::MAX,
            ref components @ ..,
        ] = *body
        else {
            return Err(Error::damaged("the JPEG's frame header is invalid"));
        };
        let size = Size {
            height: big_endian(&body[1..3]) as usize,
            width: big_endian(&body[3..5]) as usize,
            channels: count.into(),
        };
        if size.height == 0 {
            return Err(Error::unsupported(
                "JPEG whose height comes later, in a DNL or LSE marker",
            ));
        }
        let components = components.as_chunks().0.get(..size.channels);
        Ok(Self {
            process,
            precision: precision.into(),
            size,
            components: components.ok_or(Error::damaged("the JPEG's frame header is too short"))?,
        })
    }

    pub fn is_subsampled(&self) -> bool {
        self.components
            .windows(2)
            .any(|pair| pair[0][1] != pair[1][1])
    }
}
