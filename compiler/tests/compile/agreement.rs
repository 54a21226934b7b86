//! Both the float reading of each export and its integer model follow onnxruntime.

use onn_compiler::{FloatModel, compile};
use onn_model::{Head, Model, Op, Reveal};

use crate::{CALIBRATION_IMAGES, export, folder_of, options, test_images};

fn probabilities(head: Head, logits: &[f32]) -> Vec<f32> {
    let sigmoid = |logit: f32| 1.0 / (1.0 + (-logit).exp());
    match head {
        Head::Classes => logits
            .iter()
            .map(|own| 1.0 / logits.iter().map(|other| (other - own).exp()).sum::<f32>())
            .collect(),
        Head::YesNo => vec![sigmoid(-logits[0]), sigmoid(logits[0])],
        Head::Findings => logits.iter().copied().map(sigmoid).collect(),
    }
}

/// `tolerance` is for the float model's probabilities.
fn check(name: &str, flags: &str, head: Head, tolerance: f32) -> Model {
    let float = FloatModel::load(&export(&format!("{name}.onnx")), &options(flags))
        .unwrap_or_else(|error| panic!("{error}"));
    let model = float
        .compile(folder_of(CALIBRATION_IMAGES).path(), &|_, _, _| {})
        .unwrap_or_else(|error| panic!("{error}"));
    let output = &model.plan().output;
    assert_eq!(output.head, head);

    let recorded = std::fs::read(export(&format!("{name}.f32"))).unwrap();
    let recorded: Vec<f32> = recorded
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_le_bytes)
        .collect();
    let images = test_images(&float.input());
    assert_eq!(recorded.len(), images.len() * output.labels.len());
    let mut agreed = 0;
    for (pixels, expected) in images.iter().zip(recorded.chunks(output.labels.len())) {
        let found = probabilities(head, &float.logits(pixels));
        assert!(
            found
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).abs() <= tolerance),
            "{found:?} is not {expected:?}"
        );
        let classes = output
            .answer(&model.evaluate(pixels), Reveal::Label)
            .classes;
        agreed += usize::from(match head {
            Head::Findings => classes
                .into_iter()
                .eq((0..expected.len()).filter(|&class| expected[class] > 0.5)),
            _ => expected.iter().all(|&other| other <= expected[classes[0]]),
        });
    }
    assert!(
        agreed * 100 >= images.len() * 98,
        "{agreed} of {} agree",
        images.len()
    );
    println!(
        "{name}: {agreed} of {} agree, in {} stages",
        images.len(),
        model.plan().ops.len()
    );
    model
}

const EXACT: f32 = 1e-3;

macro_rules! from_both_exporters {
    ($($family:ident),*) => {$(
        #[test]
        fn $family() {
            for exporter in ["script", "dynamo"] {
                check(&format!("{}-{exporter}", stringify!($family)), "", Head::Classes, EXACT);
            }
        }
    )*};
}

from_both_exporters!(
    resnet,
    preactivation,
    vgg,
    mobilenet,
    densenet,
    squeezenet,
    straight,
    smooth,
    geometry
);

#[test]
fn sigmoid_heads() {
    check("yes-no", "", Head::YesNo, EXACT);
    check("findings", "", Head::Findings, EXACT);
}

#[test]
fn other_ways_to_store_weights() {
    check("external", "", Head::Classes, EXACT);
    check("float16", "", Head::Classes, 0.02);
}

#[test]
fn an_input_of_open_size() {
    check("open", "--size 16x16", Head::Classes, EXACT);
}

#[test]
fn quantised_models() {
    // onnxruntime rounds every activation to 8 bits, and the float reading does not.
    check("qdq-signed", "", Head::Classes, 0.1);
    check("qdq-unsigned", "", Head::Classes, 0.1);
}

#[test]
fn keras() {
    check("keras-branching", "--std 0.003921569", Head::Classes, EXACT);
    check("keras-sequential", "", Head::YesNo, EXACT);
}

#[test]
fn scikit_learn() {
    for name in ["sklearn-mlp", "sklearn-pipeline"] {
        assert_eq!(
            check(name, "", Head::Classes, EXACT).plan().output.labels,
            ["cross", "disc", "frame", "wedge"]
        );
    }
    check("sklearn-binary", "", Head::YesNo, EXACT);
    check("sklearn-colour", "--channels last", Head::YesNo, EXACT);
}

fn compiled(name: &str, flags: &str) -> Model {
    compile(
        &export(name),
        folder_of(CALIBRATION_IMAGES).path(),
        &options(flags),
        &|_, _, _| {},
    )
    .unwrap()
}

#[test]
fn folding_leaves_one_clamp_for_each_relu() {
    for (name, relus) in [("resnet-script.onnx", 7), ("vgg-script.onnx", 4)] {
        let model = compiled(name, "");
        assert_eq!(
            model
                .plan()
                .ops
                .iter()
                .filter(|op| matches!(op, Op::Clamp(_)))
                .count(),
            relus,
            "{name}"
        );
    }
}

#[test]
fn only_the_seed_differs_between_runs() {
    let [one, other] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| compiled("smooth-dynamo.onnx", ""))
    });
    assert_ne!(one.weights().seed, other.weights().seed);
    let mut weights = other.weights().clone();
    weights.seed = one.weights().seed;
    let reseeded = Model::new(other.plan().clone(), weights)
        .unwrap()
        .with_report(other.report().unwrap().clone())
        .unwrap();
    assert!(one.to_bytes() == reseeded.to_bytes());
}

#[test]
fn a_higher_target_takes_wider_sums_and_the_report_is_stored() {
    let [loose, strict] = ["90%", "0.998"]
        .map(|target| compiled("vgg-dynamo.onnx", &format!("--agreement {target}")));
    let bits = |model: &Model| model.plan().sums().map(|(_, sum)| sum.bits).sum::<u32>();
    assert!(bits(&loose) < bits(&strict));
    let stored = Model::from_bytes(&strict.to_bytes()).unwrap();
    let report = stored.report().unwrap();
    assert_eq!(Some(report), strict.report());
    assert_eq!(
        (
            report.calibration_images,
            report.held_out_images,
            report.target_agreement
        ),
        (80, 20, 0.998)
    );
}
