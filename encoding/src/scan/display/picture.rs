//! An 8-bit picture.

use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer};

use crate::scan::decoded::Decoded;

/// Grey or RGB, with the samples of each pixel side by side.
pub struct Picture {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    pub samples: Vec<u8>,
}

impl Picture {
    /// `samples` are one or three for each pixel of `decoded`. RGB without any colour becomes grey,
    /// so that it makes no difference how a file stored it.
    pub(super) fn new(decoded: &Decoded, mut samples: Vec<u8>) -> Self {
        let (colours, _) = samples.as_chunks::<3>();
        let is_grey = |&[red, green, blue]: &[u8; 3]| red == green && green == blue;
        if colours.len() == decoded.area() && colours.iter().all(is_grey) {
            samples = colours.iter().map(|colour| colour[0]).collect();
        }
        Self {
            width: decoded.width,
            height: decoded.height,
            channels: samples.len() / decoded.area(),
            samples,
        }
    }

    pub(super) fn turned(self, orientation: Orientation) -> Self {
        let width = self.width as u32;
        let height = self.height as u32;
        let image = match self.channels {
            1 => ImageBuffer::from_raw(width, height, self.samples).map(DynamicImage::ImageLuma8),
            _ => ImageBuffer::from_raw(width, height, self.samples).map(DynamicImage::ImageRgb8),
        };
        let mut image = image.expect("the channels were counted from the samples");
        image.apply_orientation(orientation);
        Self {
            width: image.width() as usize,
            height: image.height() as usize,
            channels: self.channels,
            samples: image.into_bytes(),
        }
    }
}
