//! The `.onn` file.

use onn_model::{FileError, Model, Op};

/// Written by format version 1, with every kind of operation. It must never be written again.
const VERSION_1: &[u8] = include_bytes!("version-1.onn");

#[test]
fn a_version_1_file_opens_whole() {
    let model = Model::from_bytes(VERSION_1).unwrap();
    let kinds: Vec<u8> = (model.plan().ops.iter())
        .map(|op| match op {
            Op::Clamp(_) => b'c',
            Op::Max(_) => b'm',
            Op::Table(_) => b't',
        })
        .collect();
    assert_eq!(kinds, b"ctmc");
    let pixels: Vec<u8> = (0..model.plan().input.shape.size())
        .map(|index| (index * 37) as u8)
        .collect();
    assert_eq!(model.evaluate(&pixels), [7, -38, 6903, -1490, -2657, 1288]);
    assert_eq!(*model.to_bytes(), VERSION_1);
}

#[test]
fn any_changed_or_missing_byte_is_noticed() {
    for index in 0..VERSION_1.len() {
        let mut changed = VERSION_1.to_vec();
        changed[index] ^= 2;
        assert!(match Model::from_bytes(&changed) {
            Err(FileError::NotAModel) => index < 8,
            Err(FileError::Version(_)) => (8..12).contains(&index),
            Err(FileError::Damaged) => index >= 12,
            _ => false,
        });
        assert!(Model::from_bytes(&VERSION_1[..index]).is_err());
    }
}
