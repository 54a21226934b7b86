//! The tags that are read, by their numbers and names in TIFF 6.0 and its supplements.

use crate::scan::Error;

#[derive(Clone, Copy)]
pub struct Tag(pub u16, pub &'static str);

pub const NEW_SUBFILE_TYPE: Tag = Tag(254, "NewSubfileType");
pub const SUBFILE_TYPE: Tag = Tag(255, "SubfileType");
pub const IMAGE_WIDTH: Tag = Tag(256, "ImageWidth");
pub const IMAGE_LENGTH: Tag = Tag(257, "ImageLength");
pub const BITS_PER_SAMPLE: Tag = Tag(258, "BitsPerSample");
pub const COMPRESSION: Tag = Tag(259, "Compression");
pub const PHOTOMETRIC: Tag = Tag(262, "PhotometricInterpretation");
pub const FILL_ORDER: Tag = Tag(266, "FillOrder");
pub const IMAGE_DESCRIPTION: Tag = Tag(270, "ImageDescription");
pub const STRIP_OFFSETS: Tag = Tag(273, "StripOffsets");
pub const ORIENTATION: Tag = Tag(274, "Orientation");
pub const SAMPLES_PER_PIXEL: Tag = Tag(277, "SamplesPerPixel");
pub const ROWS_PER_STRIP: Tag = Tag(278, "RowsPerStrip");
pub const STRIP_BYTE_COUNTS: Tag = Tag(279, "StripByteCounts");
pub const MAX_SAMPLE_VALUE: Tag = Tag(281, "MaxSampleValue");
pub const PLANAR_CONFIGURATION: Tag = Tag(284, "PlanarConfiguration");
pub const GRAY_RESPONSE_CURVE: Tag = Tag(291, "GrayResponseCurve");
pub const T4_OPTIONS: Tag = Tag(292, "T4Options");
pub const PREDICTOR: Tag = Tag(317, "Predictor");
pub const COLOR_MAP: Tag = Tag(320, "ColorMap");
pub const TILE_WIDTH: Tag = Tag(322, "TileWidth");
pub const TILE_LENGTH: Tag = Tag(323, "TileLength");
pub const TILE_OFFSETS: Tag = Tag(324, "TileOffsets");
pub const TILE_BYTE_COUNTS: Tag = Tag(325, "TileByteCounts");
pub const SUB_IFDS: Tag = Tag(330, "SubIFDs");
pub const INK_SET: Tag = Tag(332, "InkSet");
pub const DOT_RANGE: Tag = Tag(336, "DotRange");
pub const EXTRA_SAMPLES: Tag = Tag(338, "ExtraSamples");
pub const SAMPLE_FORMAT: Tag = Tag(339, "SampleFormat");
pub const S_MIN_SAMPLE_VALUE: Tag = Tag(340, "SMinSampleValue");
pub const S_MAX_SAMPLE_VALUE: Tag = Tag(341, "SMaxSampleValue");
pub const INDEXED: Tag = Tag(346, "Indexed");
pub const JPEG_TABLES: Tag = Tag(347, "JPEGTables");
pub const DECODE: Tag = Tag(433, "Decode");
pub const YCBCR_COEFFICIENTS: Tag = Tag(529, "YCbCrCoefficients");
pub const YCBCR_SUBSAMPLING: Tag = Tag(530, "YCbCrSubSampling");
pub const REFERENCE_BLACK_WHITE: Tag = Tag(532, "ReferenceBlackWhite");
pub const XMP: Tag = Tag(700, "XMP");
pub const IMAGE_DEPTH: Tag = Tag(32997, "ImageDepth");

impl Tag {
    pub fn unsupported(self, value: impl std::fmt::Display) -> Error {
        Error::unsupported(format!("TIFF with {} {value}", self.1))
    }

    pub fn invalid(self) -> Error {
        Error::damaged(format!("its {} is missing or invalid", self.1))
    }
}
