//! Agreement is measured against the graph as written, with its own rounding.

use onn_compiler::Error;
use onn_model::Reveal;

use crate::{compile, export, folder_of, load, options, recorded, test_images, winner};

/// The share of test images on which `answer` is onnxruntime's.
fn agreement(name: &str, answer: impl Fn(&[u8]) -> Vec<usize>) -> f64 {
    let images = test_images(load(name, "").unwrap().input());
    let recorded = recorded(name);
    let expected = recorded.chunks(recorded.len() / images.len());
    let pairs = images.iter().zip(expected);
    let agreed = pairs.filter(|(pixels, expected)| answer(pixels) == [winner(expected)]);
    agreed.count() as f64 / images.len() as f64
}

#[test]
fn the_graph_as_written_gives_onnxruntimes_answers() {
    for name in [
        "nodes-coarse",
        "qdq-signed",
        "qdq-unsigned",
        "sklearn-sgd-log",
    ] {
        let float = load(name, "").unwrap();
        assert_eq!(
            agreement(name, |pixels| float.answer(pixels)),
            1.0,
            "{name}"
        );
    }
}

#[test]
fn rounding_that_decides_answers_is_refused_or_reported_with_its_true_figure() {
    let name = "nodes-coarse";
    // Every drawing, since a count on fewer would be off by more than the tolerance.
    let images = folder_of(300);
    let compile = |flags| compile(&export("nodes-coarse.onnx"), images.path(), &options(flags));
    let model = compile("--head classes --agreement 0.5").unwrap();
    let output = &model.plan().output;
    let truth = agreement(name, |pixels| {
        output
            .answer(&model.evaluate(pixels), Reveal::Label)
            .classes
    });
    assert!(truth < 0.8, "{truth}");
    let reported = model.report().unwrap().expected_agreement;
    // The report takes off the compiler's own share too, up to 0.05 here, as if it changed other answers.
    assert!(
        (-0.15..0.1).contains(&(reported - truth)),
        "{reported} is not {truth}"
    );
    let Err(Error::Rounding { reached, .. }) = compile("--head classes") else {
        panic!("the model was not refused for its rounding");
    };
    assert!((reached - truth).abs() < 0.1, "{reached} is not {truth}");
}
