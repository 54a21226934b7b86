//! What cannot be compiled gets a message that names the cause.

use std::fs;
use std::path::Path;

use onn_compiler::{Error, FloatModel};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use tempfile::TempDir;

use crate::{compile, export, folder_of, options};

fn refusal(model: &Path, images: &Path, flags: &str) -> String {
    compile(model, images, &options(flags))
        .unwrap_err()
        .to_string()
}

#[test]
fn every_kind_of_obstacle_is_listed_once() {
    let error = FloatModel::load(&export("unsupported.onnx"), &options("")).err();
    let Some(ref error @ Error::Unsupported(ref nodes)) = error else {
        panic!("the model was not refused for its nodes");
    };
    // The last is refused for an attribute, so it was read in full after the others.
    let operators: Vec<_> = nodes.iter().map(|node| &*node.operator).collect();
    assert_eq!(operators, ["ConvTranspose", "ConvTranspose", "Resize"]);
    let message = error.to_string();
    assert_eq!(message.lines().count(), 3, "{message}");
    assert!(
        message.contains("1 more like it") && message.contains("cubic"),
        "{message}"
    );
}

#[test]
fn options_that_do_not_suit_the_model() {
    let images = folder_of(20);
    for (name, flags, cause) in [
        ("vgg-dynamo.onnx", "--mean 0.5,0.5", "--mean has 2 values"),
        ("vgg-dynamo.onnx", "--std 0", "--std must be above zero"),
        ("vgg-dynamo.onnx", "--resize 20 --crop 18", "16 × 16"),
        ("vgg-dynamo.onnx", "--resize 12", "--resize must lie"),
        ("vgg-dynamo.onnx", "--agreement 1", "below 100%"),
        (
            "vgg-dynamo.onnx",
            "--head classes --agreement 0.9999999",
            "error arises in stage",
        ),
        ("sklearn-colour.onnx", "", "--channels"),
        ("open.onnx", "", "--size"),
        (
            "sklearn-mlp.onnx",
            "--output-name other",
            "output_probability",
        ),
        ("nodes-endless.onnx", "", "nested more than"),
        ("nodes-unsigned.onnx", "", "never negative"),
        ("training-batch-norm.onnx", "", "training mode"),
        ("drawings.png", "", "not an ONNX model"),
    ] {
        let message = refusal(&export(name), images.path(), flags);
        assert!(message.contains(cause), "{flags}: {message}");
    }
}

#[test]
fn calibration_folders_that_will_not_do() {
    let model = export("vgg-dynamo.onnx");
    assert!(refusal(&model, folder_of(0).path(), "").contains("and has 0"));
    let copies = folder_of(3);
    fs::copy(
        copies.path().join("000.png"),
        copies.path().join("copy.png"),
    )
    .unwrap();
    assert!(refusal(&model, copies.path(), "").contains("4 different images, and has 3"));
    let images = folder_of(20);
    fs::write(images.path().join("cut.png"), b"\x89PNG\r\n\x1a\n").unwrap();
    assert!(refusal(&model, images.path(), "").contains("cut.png"));
}

#[test]
fn external_weights_stay_within_the_models_folder() {
    let folder = TempDir::new().unwrap();
    let name = b"external.onnx.data";
    let model = folder.path().join("model/model.onnx");
    fs::create_dir(folder.path().join("model")).unwrap();
    let mut bytes = fs::read(export("external.onnx")).unwrap();
    let weights = fs::read(export("external.onnx.data")).unwrap();
    let cause = |bytes: &[u8]| {
        fs::write(&model, bytes).unwrap();
        FloatModel::load(&model, &options(""))
            .err()
            .unwrap()
            .to_string()
    };
    assert!(cause(&bytes).contains("external.onnx.data"));
    fs::write(
        folder.path().join("model/external.onnx.data"),
        &weights[..100],
    )
    .unwrap();
    assert!(cause(&bytes).contains("cut short"));

    fs::write(folder.path().join("ernal.onnx.data"), &weights).unwrap();
    while let Some(at) = bytes.windows(name.len()).position(|window| window == name) {
        bytes[at..at + 3].copy_from_slice(b"../");
    }
    assert!(cause(&bytes).contains("within the model's folder"));
}

#[test]
fn damaged_files_never_panic() {
    let images = folder_of(10);
    let folder = TempDir::new().unwrap();
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let path = folder.path().join("damaged.onnx");
    let mut refused = 0;
    let names = [
        "geometry-script",
        "straight-dynamo",
        "keras-branching",
        "qdq-unsigned",
        "sklearn-binary",
        "nodes-functions",
        "nodes-gathered",
        "sklearn-sgd-log",
    ];
    for name in names {
        let original = fs::read(export(&format!("{name}.onnx"))).unwrap();
        // Small bytes are mostly extents, attributes and types, where damage still parses.
        let places: Vec<usize> = (0..original.len()).filter(|&at| original[at] < 8).collect();
        for _ in 0..40 {
            let mut bytes = original.clone();
            let place = *places.choose(&mut rng).unwrap();
            let byte = *[0, 1, 2, 3, 5, 127, 255].choose(&mut rng).unwrap();
            bytes[place] = byte;
            fs::write(&path, bytes).unwrap();
            // A large byte can leave a sound network that is huge, and slow to calibrate.
            refused += usize::from(if byte < 127 {
                compile(&path, images.path(), &options("--head classes")).is_err()
            } else {
                FloatModel::load(&path, &options("")).is_err()
            });
        }
    }
    assert!(refused > 40, "only {refused} were refused");
}
