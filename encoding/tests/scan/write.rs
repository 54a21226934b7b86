//! Square 16-bit files with any samples and tags.

use std::io::Cursor;

use flate2::Crc;
use image::{ImageBuffer, ImageFormat, Luma};

pub const SIDE: usize = 100;
pub const AREA: usize = SIDE * SIDE;

pub const MODALITY: u32 = 0x0008_0060;
pub const PHOTOMETRIC: u32 = 0x0028_0004;
pub const FRAMES: u32 = 0x0028_0008;
pub const ROWS: u32 = 0x0028_0010;
pub const COLUMNS: u32 = 0x0028_0011;
pub const BITS_ALLOCATED: u32 = 0x0028_0100;
pub const BITS_STORED: u32 = 0x0028_0101;
pub const PADDING: u32 = 0x0028_0120;
pub const CENTRE: u32 = 0x0028_1050;
pub const WIDTH: u32 = 0x0028_1051;
pub const INTERCEPT: u32 = 0x0028_1052;
pub const SLOPE: u32 = 0x0028_1053;
pub const PIXEL_DATA: u32 = 0x7FE0_0010;
pub const CT: (u32, &[u8]) = (MODALITY, b"CT");
pub const UNSIGNED: (u32, &[u8]) = (0x0028_0103, &[0, 0]);

/// Every grey level in turn, as `black` + `step` × level.
pub fn levels(black: i32, step: i32) -> Vec<i32> {
    (0..AREA as i32)
        .map(|index| black + step * (index % 256))
        .collect()
}

pub fn with_first(count: usize, value: i32, mut samples: Vec<i32>) -> Vec<i32> {
    samples[..count].fill(value);
    samples
}

pub fn png(samples: &[i32], significant_bits: Option<u8>) -> Vec<u8> {
    /// The signature and the header chunk.
    const OPENING_BYTES: usize = 33;
    let words = samples.iter().map(|&sample| sample as u16).collect();
    let image = ImageBuffer::<Luma<u16>, Vec<_>>::from_raw(SIDE as u32, SIDE as u32, words);
    let mut file = Vec::new();
    image
        .unwrap()
        .write_to(&mut Cursor::new(&mut file), ImageFormat::Png)
        .unwrap();
    if let Some(bits) = significant_bits {
        let body = [b's', b'B', b'I', b'T', bits];
        let mut checksum = Crc::new();
        checksum.update(&body);
        let chunk = [&[0, 0, 0, 1][..], &body, &checksum.sum().to_be_bytes()].concat();
        file.splice(OPENING_BYTES..OPENING_BYTES, chunk);
    }
    file
}

/// Signed unless `tags` say otherwise, with 16 bits stored in 16.
pub fn dicom(samples: &[i32], tags: &[(u32, &[u8])]) -> Vec<u8> {
    let pixels: Vec<u8> = samples
        .iter()
        .flat_map(|&sample| (sample as u16).to_le_bytes())
        .collect();
    let mut elements = std::collections::BTreeMap::from([
        (ROWS, &[SIDE as u8, 0][..]),
        (COLUMNS, &[SIDE as u8, 0]),
        (BITS_ALLOCATED, &[16, 0]),
        (0x0028_0103, &[1, 0]),
        (PIXEL_DATA, &pixels),
    ]);
    elements.extend(tags.iter().copied());
    [&[0; 128][..], b"DICM", &implicit(elements)].concat()
}

/// A sequence of these items.
pub fn sequence(items: &[&[(u32, &[u8])]]) -> Vec<u8> {
    let item =
        |tags: &&[(u32, &[u8])]| implicit([(0xFFFE_E000, &implicit(tags.iter().copied())[..])]);
    items.iter().flat_map(item).collect()
}

fn implicit<'a>(elements: impl IntoIterator<Item = (u32, &'a [u8])>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (tag, value) in elements {
        bytes.extend(tag.rotate_left(16).to_le_bytes());
        bytes.extend((value.len() as u32).to_le_bytes());
        bytes.extend(value);
    }
    bytes
}
