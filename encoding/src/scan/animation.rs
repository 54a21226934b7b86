//! The frames of an animated PNG or WebP, each as it is shown over those before it.

use image::AnimationDecoder;
use image::metadata::Orientation;

use super::budget::check_size;
use super::frames::Frames;
use super::{Error, raster};

/// The canvas, its earlier state, a frame before and after conversion, and the result, all in RGBA.
const BYTES_PER_PIXEL: u64 = 20;

/// What the container says of an animation.
pub(super) struct Animation {
    pub size: (u32, u32),
    pub count: usize,
    pub orientation: Orientation,
}

impl Animation {
    pub fn read<'a>(
        self,
        decoder: impl AnimationDecoder<'a>,
        frames: &mut Frames,
    ) -> Result<(), Error> {
        if self.count == 0 {
            return Err(Error::damaged("its animation has no frames"));
        }
        let (width, height) = self.size;
        let area = check_size(width, height)?;
        frames.announce(self.count, area * self.count as u64)?;
        let bytes = area * BYTES_PER_PIXEL;
        frames.claim.reserve(width, height, bytes)?;
        // The decoder is put back only while its canvas can be trusted.
        let mut trusted = Some(decoder.into_frames());
        for _ in 0..self.count {
            frames.add(|_| {
                let untrusted = || Error::damaged("it is drawn over a damaged frame");
                let mut canvases = trusted.take().ok_or_else(untrusted)?;
                let missing = || Error::damaged("the frame is missing");
                let canvas = canvases.next().ok_or_else(missing)??;
                trusted = Some(canvases);
                raster::decoded(canvas.into_buffer().into(), self.orientation)
            });
        }
        Ok(())
    }
}
