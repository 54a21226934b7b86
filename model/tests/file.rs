//! The `.onn` file.

use onn_model::{FileError, Model, Op, Reveal};

/// Written by format version 1, with every kind of operation. It must never be written again.
const VERSION_1: &[u8] = include_bytes!("version-1.onn");

/// The same for version 2, with several inputs, windows, modalities, values and a full report.
const VERSION_2: &[u8] = include_bytes!("version-2.onn");

fn sample(model: &Model) -> Vec<u8> {
    let tensors = model.plan().input_tensors();
    let values = tensors.flat_map(|tensor| {
        (0..tensor.shape.size()).map(move |index| (index as u32 * 37) & tensor.largest)
    });
    values.map(|value| value as u8).collect()
}

fn revision(model: &Model) -> String {
    format!("{:.16}", blake3::Hash::from(model.revision()).to_hex())
}

#[test]
fn a_version_1_file_opens_whole_and_is_the_same_model_when_saved_again() {
    let opened = Model::from_bytes(VERSION_1).unwrap();
    let saved = Model::from_bytes(&opened.to_bytes()).unwrap();
    assert_eq!(saved.report(), opened.report());
    for model in [opened, saved] {
        let kinds: Vec<_> = model.plan().ops.iter().map(Op::name).collect();
        assert_eq!(kinds, ["clamp", "table", "max", "clamp"]);
        assert_eq!(
            model.evaluate(&sample(&model)),
            [7, -38, 6903, -1490, -2657, 1288]
        );
        assert_eq!(revision(&model), "4c95b319891149ec");
    }
}

#[test]
fn a_version_2_file_opens_whole() {
    let model = Model::from_bytes(VERSION_2).unwrap();
    let answer = model
        .plan()
        .output
        .answer(&model.evaluate(&sample(&model)), Reveal::Label);
    assert_eq!(answer.values.unwrap(), [10.1, 20.15, 30.2]);
    assert_eq!(revision(&model), "6a0036525ab421fb");
    assert_eq!(*model.to_bytes(), VERSION_2);
}

/// A version 2 file whose body has gone through `change`.
fn changed(change: impl FnOnce(&mut Vec<u8>, usize)) -> Result<Model, FileError> {
    const HEADER: usize = 12;
    let mut bytes = VERSION_2[..VERSION_2.len() - blake3::OUT_LEN].to_vec();
    // The body is an array of three, whose first item is the plan.
    change(&mut bytes, HEADER + 1);
    let checksum = blake3::hash(&bytes);
    Model::from_bytes(&[&bytes[..], checksum.as_bytes()].concat())
}

#[test]
fn a_later_releases_field_is_passed_over_and_its_variant_is_refused() {
    let model = Model::from_bytes(VERSION_2).unwrap();
    let plan_length = minicbor::to_vec(model.plan()).unwrap().len();
    let with_field = changed(|bytes, plan| {
        bytes[plan] += 1;
        bytes.insert(plan + plan_length, 7);
    });
    assert_eq!(with_field.unwrap().plan(), model.plan());
    // The plan opens with its list of inputs, and each of those with the number of its variant.
    let with_variant = changed(|bytes, plan| bytes[plan + 3] = 23);
    assert!(matches!(with_variant, Err(FileError::Newer)));
}

#[test]
fn any_changed_or_missing_byte_is_noticed() {
    for file in [VERSION_1, VERSION_2] {
        for index in 0..file.len() {
            let mut changed = file.to_vec();
            changed[index] ^= 4;
            assert!(match Model::from_bytes(&changed) {
                Err(FileError::NotAModel) => index < 8,
                Err(FileError::Version(_)) => (8..12).contains(&index),
                Err(FileError::Damaged) => index >= 12,
                _ => false,
            });
            assert!(Model::from_bytes(&file[..index]).is_err());
        }
    }
}
