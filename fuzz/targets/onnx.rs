//! The ONNX import. A model that loads must also run in floating point.
#![no_main]

use onn_compiler::{FloatModel, Options};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(model) = FloatModel::from_bytes(bytes, &Options::default())
        && model.input().shape.size() <= 4096
    {
        assert!(
            !model
                .logits(&vec![100; model.input().shape.size()])
                .is_empty()
        );
    }
});
