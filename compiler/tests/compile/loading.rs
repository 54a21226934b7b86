//! Where a model and its labels come from, and the preprocessing that goes with them.

use std::fs;

use onn_compiler::{
    Error, FloatModel, GraphError, Labels, LabelsError, OptionError, Options, Samples,
};
use onn_encoding::{Display, InvalidImage, Shape, Window};

use crate::{export, folder_of, load, options};

#[test]
fn every_file_that_was_read_is_listed_once() {
    let graph = [export("external.onnx"), export("external.onnx.data")];
    assert_eq!(load("external", "").unwrap().files(), graph);

    let folder = folder_of(10);
    let labels = folder.path().join("labels.txt");
    fs::write(&labels, "disc\nframe\ncross\nwedge\n").unwrap();
    let options = Options {
        labels: Some(Labels::File(labels.clone())),
        ..options("--head classes")
    };
    let samples = Samples::Folder(folder.path());
    let compiled = onn_compiler::compile(&graph[0], samples, &options, &|_, _, _| {}).unwrap();
    assert_eq!(compiled.files[..2], graph);
    assert_eq!(compiled.files[2], labels);
}

#[test]
fn a_graph_in_memory_reads_no_file() {
    let from_bytes = |file| FloatModel::from_bytes(&fs::read(export(file)).unwrap(), &options(""));
    let model = from_bytes("vgg-dynamo.onnx").unwrap();
    let pixels = [90; 3 * 16 * 16];
    assert!(model.files().is_empty());
    assert_eq!(
        model.logits(&pixels),
        load("vgg-dynamo", "").unwrap().logits(&pixels)
    );
    assert!(matches!(
        from_bytes("external.onnx"),
        Err(Error::Graph(GraphError::Tensor { .. }))
    ));
    assert!(matches!(
        from_bytes("drawings.png"),
        Err(Error::Graph(GraphError::NotOnnx))
    ));
}

#[test]
fn names_are_checked_as_a_files_are() {
    for (names, expected) in [
        (&["no", "y\nes"][..], LabelsError::Control(2)),
        (&["", "yes"], LabelsError::Empty(1)),
        (
            &["a", "b", "c"],
            LabelsError::Count {
                given: 3,
                needed: 2,
            },
        ),
    ] {
        let options = Options {
            labels: Some(Labels::Names(
                names.iter().map(|&name| name.into()).collect(),
            )),
            ..Options::default()
        };
        let result = FloatModel::load(&export("yes-no.onnx"), &options);
        assert!(matches!(result, Err(Error::Labels(found)) if found == expected));
    }
}

fn with_windows(name: &str, count: usize) -> Result<FloatModel, Error> {
    let window = Window {
        centre: 40.0,
        width: 400.0,
    };
    let options = Options {
        display: Display::Windows(vec![window; count]),
        ..Options::default()
    };
    FloatModel::load(&export(name), &options)
}

#[test]
fn an_input_may_have_a_channel_for_each_window() {
    let model = with_windows("nodes-four-windows.onnx", 4).unwrap();
    assert_eq!(model.input().shape, Shape::new(4, 16, 16));
    assert!(matches!(
        with_windows("nodes-four-windows.onnx", 1),
        Err(Error::Graph(GraphError::InputShape(_)))
    ));
}

#[test]
fn preprocessing_is_checked_before_calibration() {
    assert!(matches!(
        with_windows("vgg-dynamo.onnx", 2),
        Err(Error::Option(OptionError::Image(
            InvalidImage::WindowCount {
                windows: 2,
                channels: 3
            }
        )))
    ));
    let options = Options {
        modalities: Some(vec!["c-t".into()]),
        ..Options::default()
    };
    assert!(matches!(
        FloatModel::load(&export("vgg-dynamo.onnx"), &options),
        Err(Error::Option(OptionError::Image(InvalidImage::Modality)))
    ));
}
