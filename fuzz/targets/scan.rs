//! A scan's file. No reader may panic, and one that succeeds fills the model's input.
#![no_main]

use onn_model::scan::{self, Depth, Options};
use onn_model::{Filter, Input, Shape};

const INPUT: Input = Input {
    shape: Shape::new(3, 8, 8),
    short_side: Some(9),
    filter: Filter::Bicubic,
};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // Lengths that are no depth leave it to be inferred.
    let depth = Depth::new((file.len() % 64) as u32).ok();
    if let Ok(scan) = scan::read(file, &INPUT, Options { depth }) {
        assert_eq!(scan.pixels.len(), INPUT.shape.size());
    }
});
