//! Uncompressed frames, which follow one another without padding, even within a byte (PS3.5 8.1.1).

use std::borrow::Cow;

use super::layout::Layout;
use crate::scan::Error;
use crate::scan::samples::{Packing, Samples, integer};

pub struct Native<'a> {
    layout: &'a Layout<'a>,
    bytes: Cow<'a, [u8]>,
    big_endian: bool,
    /// Whether two pixels are two lumas and the chroma that they share.
    shares_chroma: bool,
    /// The samples that a frame stores.
    per_frame: usize,
}

impl<'a> Native<'a> {
    pub fn of(layout: &'a Layout) -> Result<Self, Error> {
        let data = layout.data;
        if layout.allocated <= 8 {
            return Self::new(layout, data.bytes(), false, layout.frames);
        }
        // Writers disagree on whether such a sample is swapped whole or a word at a time.
        if layout.allocated > 16 && data.is_big_endian() && data.is_of_type(b"OW") {
            return Err(Error::unsupported(
                "big-endian DICOM with over 16 Bits Allocated",
            ));
        }
        Self::new(
            layout,
            data.value.into(),
            data.is_big_endian(),
            layout.frames,
        )
    }

    /// One frame that was encapsulated without compression.
    pub fn of_fragment(layout: &'a Layout, bytes: &'a [u8]) -> Result<Self, Error> {
        Self::new(layout, bytes.into(), false, 1)
    }

    pub fn samples(&self, frame: usize) -> Samples {
        let layout = self.layout;
        let size = layout.size;
        let bits = layout.allocated as usize;
        let bytes = &*self.bytes;
        let is_in_order = !self.shares_chroma && (!layout.planar || size.channels == 1);
        if is_in_order && bits >= 8 {
            let packing = Packing {
                bytes: bits / 8,
                is_big_endian: self.big_endian,
                low_bits: layout.low_bits,
            };
            let mut samples = Samples::zeroed(layout.number, size.samples());
            samples.unpack(
                0,
                layout.number,
                packing,
                &bytes[frame * self.per_frame * packing.bytes..],
            );
            return samples;
        }
        let place = |pixel: usize, channel: usize| match channel {
            0 if self.shares_chroma => pixel / 2 * 4 + pixel % 2,
            _ if self.shares_chroma => pixel / 2 * 4 + 1 + channel,
            _ if layout.planar => channel * size.area() + pixel,
            _ => pixel * size.channels + channel,
        };
        layout.gather(layout.number, |pixel, channel| {
            let index = frame * self.per_frame + place(pixel, channel);
            match bits {
                1 => u64::from(bytes[index / 8] >> (index % 8)),
                _ => integer(&bytes[index * bits / 8..][..bits / 8], self.big_endian),
            }
        })
    }

    fn new(
        layout: &'a Layout,
        bytes: Cow<'a, [u8]>,
        big_endian: bool,
        frames: usize,
    ) -> Result<Self, Error> {
        let size = layout.size;
        let bits = layout.allocated as usize;
        let present = bytes.len() * 8 / bits;
        let shares_chroma = layout.photometric == "YBR_FULL_422"
            && size.channels == 3
            && present < frames * size.samples();
        let per_frame = if shares_chroma {
            size.area().div_ceil(2) * 4
        } else {
            size.samples()
        };
        if present < frames * per_frame {
            return Err(Error::wrong_size());
        }
        // A value is padded to an even length, which may leave room for a tiny frame.
        let padded_bytes = (frames * per_frame * bits).div_ceil(16) * 2;
        if present >= (frames + 1) * per_frame && bytes.len() > padded_bytes {
            return Err(Error::miscounted_frames());
        }
        Ok(Self {
            layout,
            bytes,
            big_endian,
            shares_chroma,
            per_frame,
        })
    }
}
