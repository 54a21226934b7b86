//! What the outputs mean is settled by evidence, or asked for.

use std::fs;

use onn_compiler::{Error, FloatModel, HeadError, HeadKind, Labels, OptionError, Options, Samples};
use onn_model::Head;
use tempfile::TempDir;

use crate::{
    CALIBRATION_IMAGES, compile, drawings, export, folder_of, load, options, recorded, test_images,
};

fn named(names: &[&str], flags: &str) -> Options {
    let names = names.iter().map(|&name| name.into()).collect();
    Options {
        labels: Some(Labels::Names(names)),
        ..options(flags)
    }
}

fn head(name: &str, options: &Options) -> Result<Option<Head>, Error> {
    let model = FloatModel::load(&export(&format!("{name}.onnx")), options)?;
    Ok(model.head().cloned())
}

#[test]
fn raw_findings_and_values_are_asked_about() {
    let images = folder_of(CALIBRATION_IMAGES);
    for (name, outputs) in [
        ("raw-yes-no", 1),
        ("raw-value", 1),
        ("raw-two-findings", 2),
        ("raw-four-values", 4),
        ("raw-five-findings", 5),
    ] {
        let result = load(name, "")
            .unwrap()
            .compile(Samples::Folder(images.path()), &|_, _, _| {});
        let error = result.unwrap_err();
        assert!(error.to_string().contains("--head values"), "{error}");
        let Error::Head(HeadError::Unsettled(seen)) = error else {
            panic!("{name}: {error}");
        };
        assert_eq!(seen.outputs, outputs);
    }
}

#[test]
fn raw_classes_are_settled_by_enough_images() {
    let onnx = export("vgg-dynamo.onnx");
    assert_eq!(head("vgg-dynamo", &options("")).unwrap(), None);
    let model = compile(&onnx, folder_of(40).path(), &options("")).unwrap();
    assert_eq!(model.plan().output.task.head, Head::Classes);
    assert!(matches!(
        compile(&onnx, folder_of(12).path(), &options("")),
        Err(Error::Head(HeadError::Unsettled(_)))
    ));
}

#[test]
fn ten_drawn_digits_settle_the_embedded_classifier() {
    let root = export("../../..");
    let model = compile(
        &root.join("server/models/digits.onnx"),
        &root.join("samples/digits"),
        &options("--mean 0.1307 --std 0.3081"),
    );
    assert_eq!(model.unwrap().plan().output.task.head, Head::Classes);
}

#[test]
fn folders_settle_classes_only_if_the_model_agrees_with_them() {
    let float = load("raw-yes-no", "").unwrap();
    let folder = TempDir::new().unwrap();
    for (index, file) in drawings().take(CALIBRATION_IMAGES).enumerate() {
        let pixels = onn_encoding::scan::decode(&file, float.input()).unwrap();
        let class = folder.path().join(float.answer(&pixels)[0].to_string());
        fs::create_dir_all(&class).unwrap();
        fs::write(class.join(format!("{index}.png")), file).unwrap();
    }
    let model = compile(&export("raw-yes-no.onnx"), folder.path(), &options("")).unwrap();
    assert_eq!(model.plan().output.task.head, Head::YesNo(0.0));
    assert!(matches!(
        compile(&export("raw-value.onnx"), folder.path(), &options("")),
        Err(Error::Head(HeadError::Unsettled(_)))
    ));
}

#[test]
fn the_number_of_labels_tells_what_one_output_is() {
    let finding = Some(Head::Findings(vec![0.0]));
    let found = |name, names, flags| head(name, &named(names, flags)).unwrap();
    assert_eq!(
        found("raw-yes-no", &["no", "yes"], ""),
        Some(Head::YesNo(0.0))
    );
    assert_eq!(found("raw-yes-no", &["disc"], ""), None);
    assert_eq!(found("raw-yes-no", &["disc"], "--head findings"), finding);
    assert_eq!(found("yes-no", &["disc"], ""), finding);
}

#[test]
fn a_head_that_contradicts_the_graph_is_refused() {
    for (name, flags, expected) in [
        ("sklearn-mlp", "--head values", HeadKind::Classes),
        ("sklearn-mlp", "--head findings", HeadKind::Classes),
        ("sklearn-binary", "--head values", HeadKind::Classes),
        ("nodes-thresholds", "--head values", HeadKind::Findings),
        ("nodes-thresholds", "--head classes", HeadKind::Findings),
        ("sklearn-ridge", "--head classes", HeadKind::Values),
    ] {
        let Err(Error::Head(HeadError::Contradicted { shown, .. })) = load(name, flags) else {
            panic!("{name} took {flags}");
        };
        assert_eq!(shown, expected);
    }
}

fn assert_thresholds(head: &Head, probabilities: &[f64]) {
    let found = Head::Findings(Vec::new()).interpret(head.thresholds().unwrap());
    assert_eq!(found.len(), probabilities.len());
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-6;
    assert!(found.iter().zip(probabilities).all(is_close), "{found:?}");
}

#[test]
fn a_graphs_thresholds_go_into_the_head_and_leave_the_scores() {
    // Both have the weights of this one.
    let plain = load("nodes-tied", "").unwrap();
    for name in ["nodes-thresholds", "nodes-logit-thresholds"] {
        let float = load(name, "").unwrap();
        assert_thresholds(float.head().unwrap(), &[0.3, 0.5, 0.6]);
        let recorded = recorded(name);
        for (pixels, passed) in test_images(float.input()).iter().zip(recorded.chunks(3)) {
            let expected: Vec<_> = (0..3).filter(|&finding| passed[finding] == 1.0).collect();
            assert_eq!(float.answer(pixels), expected);
            for (own, rectified) in float.logits(pixels).iter().zip(plain.logits(pixels)) {
                assert!((own.max(0.0) - rectified).abs() < 1e-5);
            }
        }
    }
    assert_thresholds(load("nodes-threshold", "").unwrap().head().unwrap(), &[0.6]);
}

#[test]
fn the_options_thresholds_win() {
    for (name, flags, expected) in [
        ("nodes-thresholds", "--threshold 0.2", &[0.2; 3][..]),
        ("raw-two-findings", "--threshold 0.1,0.9", &[0.1, 0.9]),
        ("yes-no", "--threshold 0.25", &[0.25]),
    ] {
        assert_thresholds(load(name, flags).unwrap().head().unwrap(), expected);
    }
    for (name, flags, expected) in [
        ("yes-no", "--threshold 1", OptionError::Threshold),
        ("yes-no", "--threshold NaN", OptionError::Threshold),
        (
            "sklearn-mlp",
            "--threshold 0.3",
            OptionError::NeedlessThreshold,
        ),
        (
            "yes-no",
            "--head classes --unit mm",
            OptionError::NeedlessUnit,
        ),
    ] {
        assert!(matches!(load(name, flags), Err(Error::Option(found)) if found == expected));
    }
    assert!(matches!(
        load("nodes-thresholds", "--threshold 0.2,0.3"),
        Err(Error::Option(OptionError::Count {
            given: 2,
            needed: 3,
            ..
        }))
    ));
}
