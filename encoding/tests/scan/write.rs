//! Square 16-bit files with any samples and tags.

use std::io::Cursor;

use flate2::Crc;
use image::{ImageBuffer, ImageFormat, Luma};

pub const SIDE: usize = 100;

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
        (0x0028_0010, &[SIDE as u8, 0][..]),
        (0x0028_0011, &[SIDE as u8, 0]),
        (0x0028_0100, &[16, 0]),
        (0x0028_0103, &[1, 0]),
        (0x7FE0_0010, &pixels),
    ]);
    elements.extend(tags.iter().copied());
    let mut file = [&[0; 128][..], b"DICM"].concat();
    for (tag, value) in elements {
        file.extend(tag.rotate_left(16).to_le_bytes());
        file.extend((value.len() as u32).to_le_bytes());
        file.extend(value);
    }
    file
}
