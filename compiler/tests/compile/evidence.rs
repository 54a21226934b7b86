//! Calibration uses what it is given, and the report says what was used and how close scores are.

use std::fs;

use onn_compiler::{Compiled, Error, Samples};
use onn_encoding::scan;
use onn_model::{Model, Report};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

use crate::{CALIBRATION_IMAGES, SIDE, drawings, export, folder_of, load, options, test_images};

const PIXELS: usize = (SIDE * SIDE) as usize;
const GREY_MODEL: &str = "sklearn-mlp";

fn compile(name: &str, flags: &str, samples: Samples) -> Result<Compiled, Error> {
    let onnx = export(&format!("{name}.onnx"));
    onn_compiler::compile(&onnx, samples, &options(flags), &|_, _, _| {})
}

fn report(model: &Model) -> &Report {
    model.report().unwrap()
}

/// The images that were used, held out, unused and made up.
fn counts(model: &Model) -> [usize; 4] {
    let report = report(model);
    [
        report.calibration_images,
        report.held_out_images,
        report.unused_images,
        report.made_up_images,
    ]
}

/// The first drawings, as the model of that `name` reads them.
fn pixels_for(name: &str, flags: &str, count: usize) -> Vec<Vec<u8>> {
    let float = load(name, flags).unwrap();
    let decode = |file: Vec<u8>| scan::decode(&file, float.input()).unwrap();
    drawings().take(count).map(decode).collect()
}

/// A DICOM file of 8-bit grey `frames`. With none, it holds no image.
fn dicom(modality: &str, frames: &[Vec<u8>]) -> Vec<u8> {
    let mut file = [&[0; 128][..], b"DICM"].concat();
    let mut add = |tag: [u16; 2], kind: &str, value: &[u8]| {
        file.extend(tag.into_iter().flat_map(u16::to_le_bytes));
        file.extend(kind.as_bytes());
        if kind == "OB" {
            file.extend([0, 0]);
            file.extend((value.len() as u32).to_le_bytes());
        } else {
            file.extend((value.len() as u16).to_le_bytes());
        }
        file.extend(value);
    };
    add([2, 0], "UL", &28u32.to_le_bytes());
    add([2, 0x10], "UI", b"1.2.840.10008.1.2.1\0");
    add([8, 0x60], "CS", modality.as_bytes());
    if !frames.is_empty() {
        add([0x28, 2], "US", &[1, 0]);
        add([0x28, 4], "CS", b"MONOCHROME2 ");
        add([0x28, 8], "IS", format!("{:4}", frames.len()).as_bytes());
        // Rows, columns, bits allocated, bits stored, the high bit, and no sign.
        let side = SIDE as u8;
        for (element, value) in [0x10, 0x11, 0x100, 0x101, 0x102, 0x103]
            .into_iter()
            .zip([side, side, 8, 8, 7, 0])
        {
            add([0x28, element], "US", &[value, 0]);
        }
        add([0x7fe0, 0x10], "OB", &frames.concat());
    }
    file
}

#[test]
fn a_folder_its_files_and_their_pixels_give_the_same_model() {
    let folder = folder_of(40);
    let files: Vec<_> = drawings().take(40).collect();
    let pixels = pixels_for(GREY_MODEL, "", 40);
    let [from_folder, from_files, from_pixels] = [
        Samples::Folder(folder.path()),
        Samples::Files(&files),
        Samples::Pixels(&pixels),
    ]
    .map(|samples| compile(GREY_MODEL, "", samples).unwrap());
    assert_eq!(counts(&from_folder.model), [32, 8, 0, 0]);
    assert_eq!(from_folder.files.len(), 41);
    assert_eq!(from_folder.files[40], folder.path().join("039.png"));
    for other in [from_files, from_pixels] {
        assert_eq!(other.files.len(), 1);
        assert_eq!(other.model.plan(), from_folder.model.plan());
        assert_eq!(report(&other.model), report(&from_folder.model));
    }
}

#[test]
fn copies_and_made_up_images_are_counted() {
    let mut pixels = pixels_for(GREY_MODEL, "", 10);
    pixels.extend_from_within(..3);
    let compiled = compile(GREY_MODEL, "", Samples::Pixels(&pixels)).unwrap();
    assert_eq!(counts(&compiled.model), [8, 2, 3, 16]);
}

#[test]
fn images_past_the_limit_are_counted() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let drawings = pixels_for(GREY_MODEL, "", 100);
    let speckled = |drawing: &Vec<u8>| {
        let speckle = |pixel: &u8| pixel ^ u8::from(rng.random::<bool>());
        drawing.iter().map(speckle).collect()
    };
    let pixels: Vec<_> = drawings.iter().cycle().take(1100).map(speckled).collect();
    let compiled = compile(GREY_MODEL, "", Samples::Pixels(&pixels)).unwrap();
    assert_eq!(counts(&compiled.model), [819, 205, 76, 0]);
}

#[test]
fn each_frame_is_a_sample_and_blanks_and_reports_are_left_out() {
    let mut frames = pixels_for(GREY_MODEL, "", 40);
    frames.push(vec![0; PIXELS]);
    let folder = folder_of(0);
    for (name, file) in [
        ("a.dcm", dicom("MR", &frames[..10])),
        ("b.dcm", dicom("CT", &frames[10..20])),
        ("c.dcm", dicom("MR", &frames[20..])),
        ("dose.dcm", dicom("SR", &[])),
    ] {
        fs::write(folder.path().join(name), file).unwrap();
    }
    let Compiled { model, files } =
        compile(GREY_MODEL, "", Samples::Folder(folder.path())).unwrap();
    assert_eq!(counts(&model), [32, 8, 2, 0]);
    assert_eq!(model.plan().image().unwrap().modalities, ["CT", "MR"]);
    assert_eq!(files.len(), 5);
}

#[test]
fn samples_that_will_not_do_are_named() {
    let refusal = |samples| compile(GREY_MODEL, "", samples).unwrap_err().to_string();
    let mut files: Vec<_> = drawings().take(5).collect();
    files.push(dicom("CT", &vec![vec![7; PIXELS]; 6]));
    let cause = "6 of 11 calibration samples cannot be used; the first is calibration sample 6: \
                 the scan shows as one flat level";
    assert!(refusal(Samples::Files(&files)).starts_with(cause));

    let damaged = [files[0].clone(), files[1][..40].to_vec()];
    assert!(refusal(Samples::Files(&damaged)).starts_with("calibration sample 2: "));

    let short = [vec![0; PIXELS], vec![0; 3]];
    assert_eq!(
        refusal(Samples::Pixels(&short)),
        "calibration sample 2 has 3 values, and the model takes 256"
    );
    assert!(refusal(Samples::Pixels(&[])).ends_with("and has 0"));
}

#[test]
fn the_score_error_is_that_of_the_held_out_images() {
    for name in ["vgg-dynamo", "findings", "yes-no"] {
        let float = load(name, "").unwrap();
        let pixels = pixels_for(name, "", 50);
        let model = compile(name, "", Samples::Pixels(&pixels)).unwrap().model;
        let output = &model.plan().output;
        let worst = |pixels: &Vec<u8>| {
            let head = &output.task.head;
            let expected = head.interpret(&float.logits(pixels));
            let found = head.interpret(&output.logits(&model.evaluate(pixels)));
            let errors = expected.iter().zip(found).map(|(a, b)| (a - b).abs());
            errors.fold(0.0, f64::max)
        };
        let errors: Vec<f64> = pixels.iter().skip(3).step_by(5).map(worst).collect();
        let mean = errors.iter().sum::<f64>() / 10.0;
        let largest = errors.into_iter().fold(0.0, f64::max);
        let reported = report(&model).score_error.unwrap();
        assert!((reported.mean - mean).abs() < 1e-6, "{name}");
        assert!((reported.largest - largest).abs() < 1e-6, "{name}");
        assert!(largest > 1e-5 && largest < 0.1, "{name}: {largest}");
    }
}

#[test]
fn values_of_unseen_images_are_within_a_hundredth_of_their_spread() {
    for name in [
        "raw-value",
        "raw-four-values",
        "sklearn-ridge",
        "sklearn-mlp-regressor",
        "vgg-dynamo",
    ] {
        let flags = "--head values";
        let float = load(name, flags).unwrap();
        let pixels = pixels_for(name, flags, CALIBRATION_IMAGES);
        let model = compile(name, flags, Samples::Pixels(&pixels))
            .unwrap()
            .model;
        let output = &model.plan().output;
        assert!(output.fraction_bits >= 0, "{name}");
        let reported = report(&model).score_error.unwrap().mean;
        assert!((0.0005..0.015).contains(&reported), "{name}: {reported}");

        let mut expected = Vec::new();
        let mut found = Vec::new();
        for pixels in test_images(float.input()) {
            expected.extend(float.logits(&pixels).into_iter().map(f64::from));
            let in_steps = output.answer(&model.evaluate(&pixels), Default::default());
            found.extend(in_steps.values.unwrap());
        }
        let [expected, found] =
            [&expected, &found].map(|all| onn_model::matrix::view(all, output.sum.shape.size()));
        for (expected, found) in expected.columns().into_iter().zip(found.columns()) {
            let error = (&expected - &found).abs().mean().unwrap() / expected.std(0.0);
            assert!(error < 0.01, "{name}: {error}");
        }
    }
}

#[test]
fn values_that_cannot_be_kept_are_refused_with_the_figure() {
    let name = "raw-value";
    let flags = "--head values";
    // The held-out images are drawings, and all the others are one drawing with a pixel changed.
    let mut pixels = pixels_for(name, flags, 50);
    for index in (1..50).filter(|index| index % 5 != 3) {
        pixels[index] = pixels[0].clone();
        pixels[index][index] ^= 1;
    }
    let refusal = compile(name, flags, Samples::Pixels(&pixels)).unwrap_err();
    assert!(
        matches!(refusal, Error::Values { error, .. } if error > 0.01),
        "{refusal}"
    );
}
