//! The ONNX import. A model that loads must also run in floating point.
#![no_main]

use std::sync::LazyLock;

use onn_compiler::{FloatModel, Options};
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new_in(".").unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(FILE.path(), bytes).unwrap();
    if let Ok(model) = FloatModel::load(FILE.path(), &Options::default())
        && model.input().shape.size() <= 4096
    {
        assert!(
            !model
                .logits(&vec![100; model.input().shape.size()])
                .is_empty()
        );
    }
});
