//! The tags that are read, as group and element (PS3.6).

pub type Tag = u32;

pub fn of(group: u16, element: u16) -> Tag {
    (Tag::from(group) << 16) | Tag::from(element)
}

/// The group of items and their delimiters, which never state a type.
pub const ITEM_GROUP: u16 = 0xFFFE;

pub const TRANSFER_SYNTAX: Tag = 0x0002_0010;
pub const CHARACTER_SET: Tag = 0x0008_0005;
pub const IMAGE_TYPE: Tag = 0x0008_0008;
pub const INSTANCE_UID: Tag = 0x0008_0018;
pub const ACCESSION_NUMBER: Tag = 0x0008_0050;
pub const MODALITY: Tag = 0x0008_0060;
pub const STUDY_UID: Tag = 0x0020_000D;
pub const SERIES_UID: Tag = 0x0020_000E;
pub const SAMPLES_PER_PIXEL: Tag = 0x0028_0002;
pub const PHOTOMETRIC: Tag = 0x0028_0004;
pub const PLANAR: Tag = 0x0028_0006;
pub const FRAMES: Tag = 0x0028_0008;
pub const ROWS: Tag = 0x0028_0010;
pub const COLUMNS: Tag = 0x0028_0011;
pub const BITS_ALLOCATED: Tag = 0x0028_0100;
pub const BITS_STORED: Tag = 0x0028_0101;
pub const HIGH_BIT: Tag = 0x0028_0102;
pub const PIXEL_REPRESENTATION: Tag = 0x0028_0103;
pub const PADDING: [Tag; 2] = [0x0028_0120, 0x0028_0121];
pub const FLOAT_PADDING: [Tag; 2] = [0x0028_0122, 0x0028_0124];
pub const DOUBLE_PADDING: [Tag; 2] = [0x0028_0123, 0x0028_0125];
pub const WINDOW_CENTRE: Tag = 0x0028_1050;
pub const WINDOW_WIDTH: Tag = 0x0028_1051;
pub const RESCALE_INTERCEPT: Tag = 0x0028_1052;
pub const RESCALE_SLOPE: Tag = 0x0028_1053;
pub const RESCALE_TYPE: Tag = 0x0028_1054;
pub const WINDOW_FUNCTION: Tag = 0x0028_1056;
pub const PALETTE_DESCRIPTORS: [Tag; 3] = [0x0028_1101, 0x0028_1102, 0x0028_1103];
pub const PALETTE_DATA: [Tag; 3] = [0x0028_1201, 0x0028_1202, 0x0028_1203];
pub const PALETTE_SEGMENTS: [Tag; 3] = [0x0028_1221, 0x0028_1222, 0x0028_1223];
pub const MODALITY_LUT: Tag = 0x0028_3000;
pub const LUT_DESCRIPTOR: Tag = 0x0028_3002;
pub const MODALITY_LUT_TYPE: Tag = 0x0028_3004;
pub const LUT_DATA: Tag = 0x0028_3006;
pub const VOI_LUT: Tag = 0x0028_3010;
pub const FRAME_WINDOW: Tag = 0x0028_9132;
pub const FRAME_RESCALE: Tag = 0x0028_9145;
pub const PRESENTATION_LUT: Tag = 0x2050_0010;
pub const PRESENTATION_SHAPE: Tag = 0x2050_0020;
pub const SHARED_GROUPS: Tag = 0x5200_9229;
pub const FRAME_GROUPS: Tag = 0x5200_9230;
pub const FLOAT_PIXEL_DATA: Tag = 0x7FE0_0008;
pub const DOUBLE_PIXEL_DATA: Tag = 0x7FE0_0009;
pub const PIXEL_DATA: Tag = 0x7FE0_0010;
pub const ITEM_END: Tag = 0xFFFE_E00D;
pub const SEQUENCE_END: Tag = 0xFFFE_E0DD;
