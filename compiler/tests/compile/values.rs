//! A regression gives the graph's values, in round steps.

use onn_model::{Head, Reveal};

use crate::{CALIBRATION_IMAGES, compile, export, folder_of, load, options, recorded, test_images};

const REGRESSIONS: [(&str, &str); 5] = [
    ("raw-value", "--head values"),
    ("sklearn-ridge", ""),
    ("sklearn-mlp-regressor", ""),
    ("nodes-fractions", "--head values"),
    ("nodes-scaled-sigmoid", "--unit months"),
];

#[test]
fn the_float_model_gives_onnxruntimes_values() {
    for (name, flags) in REGRESSIONS {
        let float = load(name, flags).unwrap();
        let images = test_images(float.input());
        let found: Vec<f32> = images
            .iter()
            .flat_map(|pixels| float.logits(pixels))
            .collect();
        let expected = recorded(name);
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(expected) {
            assert!(
                (found - expected).abs() < 1e-4 * (1.0 + expected.abs()),
                "{name}"
            );
        }
    }
}

#[test]
fn the_compiled_model_gives_them_in_steps_of_a_hundredth_of_their_spread() {
    let folder = folder_of(CALIBRATION_IMAGES);
    for (name, flags) in REGRESSIONS {
        let model = compile(
            &export(&format!("{name}.onnx")),
            folder.path(),
            &options(flags),
        );
        let model = model.unwrap_or_else(|error| panic!("{name}: {error}"));
        let output = &model.plan().output;
        let Head::Values(scales) = &output.task.head else {
            panic!("{name} is no regression");
        };
        let answer = |pixels: &Vec<u8>| output.answer(&model.evaluate(pixels), Reveal::Label);
        let images = test_images(model.plan().image().unwrap());
        let found: Vec<f64> = images
            .iter()
            .flat_map(|pixels| answer(pixels).values.unwrap())
            .collect();
        let expected: Vec<f64> = recorded(name).into_iter().map(f64::from).collect();
        for (index, scale) in scales.iter().enumerate() {
            let [found, expected] = [&found, &expected].map(|all| {
                onn_model::matrix::view(all, scales.len())
                    .column(index)
                    .to_owned()
            });
            let spread = expected.std(0.0);
            assert!(
                (0.005..0.02).contains(&(scale.step / spread)),
                "{name}: {scale:?}"
            );
            let error = (&found - &expected).abs().mean().unwrap();
            assert!(error < 0.03 * spread, "{name}: {error} of {spread}");
            let is_whole = |steps: f64| (steps - steps.round()).abs() < 1e-6;
            assert!(found.iter().all(|value| is_whole(value / scale.step)));
        }
    }
}

#[test]
fn each_value_has_its_unit() {
    let float = load("sklearn-ridge", "--unit months,mm").unwrap();
    let Some(Head::Values(scales)) = float.head() else {
        panic!("it is no regression");
    };
    assert_eq!([&scales[0].unit, &scales[1].unit], ["months", "mm"]);
}
