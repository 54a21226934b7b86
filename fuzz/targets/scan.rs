//! A scan's file. No reader may panic, each frame fills the model's input, and no parameter of a
//! model decides whether a frame is read or what its digest is.
#![no_main]

use onn_encoding::scan::{self, Options};
use onn_encoding::{Depth, Display, Filter, Image, Shape, Stretch, Window};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // Lengths that are no depth leave it to be inferred.
    let depth = Depth::new((file.len() % 64) as u32).ok();
    let under = |channels, display| {
        let input = Image {
            short_side: Some(9),
            filter: Filter::Bicubic,
            display,
            ..Image::new(Shape::new(channels, 8, 8))
        };
        digests(file, &input, Options { depth })
    };
    let window = |centre| Window {
        centre,
        width: 400.0,
    };
    let windowed = under(2, Display::Windows(vec![window(40.0), window(3000.0)]));
    let stretch = Display::Stretch(Stretch {
        low: 1.0,
        high: 99.0,
    });
    assert_eq!(under(3, depth.map_or(stretch, Display::Depth)), windowed);
    for (own, windowed) in under(1, Display::Own).into_iter().zip(windowed) {
        assert!(own.is_none() || own == windowed);
    }
});

/// That of each frame which can be read.
fn digests(file: &[u8], input: &Image, options: Options) -> Vec<Option<[u8; 32]>> {
    let samples = scan::read("".as_ref(), file, input, options);
    assert!((1..=scan::MAX_FRAMES).contains(&samples.len()));
    let is_numbered = samples.len() > 1;
    let digest = |(sample, number): (scan::Sample, u32)| {
        assert_eq!(sample.origin.frame, is_numbered.then_some(number));
        let scan = sample.scan.ok()?;
        assert_eq!(scan.pixels.len(), input.shape.size());
        Some(scan.digest)
    };
    samples.into_iter().zip(1..).map(digest).collect()
}
