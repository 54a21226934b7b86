//! Small trained networks that multiply tensors follow onnxruntime, and take no more stages than they need.

use onn_model::{Head, Model, Op, Product, Shape};

use crate::agreement::{EXACT, check};
use crate::{load, test_images};

fn compiled(name: &str) -> Model {
    check(name, "--head classes", Head::Classes, EXACT)
}

fn products(model: &Model) -> Vec<&Product> {
    let sums = model.plan().sums();
    sums.flat_map(|(_, sum)| &sum.products).collect()
}

macro_rules! from_both_exporters {
    ($($family:ident),*) => {$(
        #[test]
        fn $family() {
            let family = stringify!($family).replace('_', "-");
            for exporter in ["script", "dynamo"] {
                compiled(&format!("{family}-{exporter}"));
            }
        }
    )*};
}

from_both_exporters!(
    efficientnet,
    convnext,
    convnext_v2,
    timm_vit,
    transformers_vit,
    swin,
    gated,
    norms,
    resizing
);

#[test]
fn a_norm_reads_images_far_fainter_than_those_of_calibration() {
    let name = "norms-dynamo";
    let model = compiled(name);
    let float = load(name, "--head classes").unwrap();
    let images = test_images(float.input());
    for divisor in [10, 20] {
        let agrees = |image: &&Vec<u8>| {
            let faint = Vec::from_iter(image.iter().map(|pixel| pixel / divisor));
            Head::Classes.decide(&model.evaluate(&faint)) == float.answer(&faint)
        };
        let agreed = images.iter().filter(agrees).count();
        assert!(100 * agreed >= 98 * images.len(), "{agreed} at 1/{divisor}");
    }
}

#[test]
fn keras() {
    compiled("keras-transformer");
}

#[test]
fn rms_normalization() {
    compiled("gated-opset-23");
}

#[test]
fn a_mean_of_softmaxes_keeps_its_probabilities() {
    for exporter in ["script", "dynamo"] {
        check(
            &format!("mean-of-softmaxes-{exporter}"),
            "",
            Head::Classes,
            EXACT,
        );
    }
}

#[test]
fn attention_divides_last_and_its_last_block_has_one_query() {
    let model = compiled("timm-vit-opset-23");
    let sizes = products(&model).into_iter().map(|product| product.sizes);
    let matrices: Vec<_> = sizes
        .filter(|own| own.depth > 1 && own.rows * own.columns > 1)
        .collect();
    let [.., scores, values] = matrices[..] else {
        panic!("there is no attention");
    };
    assert_eq!((scores.rows, values.rows), (1, 1));
    let tokens = scores.columns;

    // Only the product of queries and keys makes a score for each pair of tokens.
    let of_pairs = |op: &&Op| {
        let is_square = |Shape { height, width, .. }| (height, width) == (tokens, tokens);
        op.sum()
            .is_some_and(|sum| is_square(sum.shape) && !sum.products.is_empty())
    };
    let blocks = matrices.len() / 2;
    assert_eq!(model.plan().ops.iter().filter(of_pairs).count(), blocks - 1);
}
