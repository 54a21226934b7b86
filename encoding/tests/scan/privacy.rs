//! A server chooses the model and sees how many scans are sent. That must tell it nothing of their pixels.

use std::collections::{HashMap, HashSet};
use std::fs;

use onn_encoding::scan::{self, Options};
use onn_encoding::{Depth, Display, Filter, Image, Shape};

use crate::write::{
    BITS_STORED, CENTRE, COLUMNS, CT, INTERCEPT, PADDING, PHOTOMETRIC, ROWS, SLOPE, UNSIGNED,
    WIDTH, dicom, levels, png, with_first,
};
use crate::{GREY, only, path, read, windows, with_display};

fn leaving_the_display() -> Vec<Image> {
    let small_crop = Image {
        short_side: Some(500),
        filter: Filter::Bicubic,
        ..Image::new(Shape::new(3, 2, 2))
    };
    vec![GREY.clone(), Image::new(Shape::new(1, 1, 1)), small_crop]
}

fn overriding_the_display() -> Vec<Image> {
    let shape = |channels| Shape::new(channels, 5, 4);
    let depth = |text: &str| with_display(shape(1), Display::Depth(text.parse().unwrap()));
    let stretch = |text: &str| with_display(shape(3), Display::Stretch(text.parse().unwrap()));
    vec![
        windows(shape(1), &[(40.0, 400.0)]),
        windows(shape(3), &[(f64::MAX, f64::MAX)]),
        windows(shape(2), &[(0.0, 5e-324), (f64::MIN, 1.0)]),
        windows(shape(8), &[(2000.0, 4000.0); 8]),
        depth("8"),
        depth("32"),
        stretch("0,100"),
        stretch("50,50.000001"),
    ]
}

fn stored_files() -> impl Iterator<Item = (String, Vec<u8>)> {
    let files = scan::find(&[path("")]).into_iter();
    files.map(|file| (file.display().to_string(), fs::read(file).unwrap()))
}

#[test]
fn no_parameter_of_a_model_decides_whether_a_scan_is_read() {
    for (name, file) in stored_files() {
        let errors = |input: &Image| -> Vec<_> {
            let samples = read(&file, input).into_iter();
            samples
                .map(|sample| sample.scan.err().map(|error| error.to_string()))
                .collect()
        };
        for inputs in [leaving_the_display(), overriding_the_display()] {
            for input in &inputs[1..] {
                assert_eq!(errors(input), errors(&inputs[0]), "{name} for {input:?}");
            }
        }
    }
}

#[test]
fn a_frame_has_one_digest_and_a_digest_has_one_result_for_each_model() {
    let inputs = [leaving_the_display(), overriding_the_display()].concat();
    let mut results = HashMap::new();
    for (name, file) in stored_files() {
        let mut digests = HashMap::new();
        for (model, input) in inputs.iter().enumerate() {
            for sample in read(&file, input) {
                let Ok(scan) = sample.scan else { continue };
                let digest = digests.entry(sample.origin.frame).or_insert(scan.digest);
                assert_eq!(*digest, scan.digest, "{name}");
                let result = results.entry((scan.digest, model)).or_insert(scan.clone());
                assert_eq!(*result, scan, "{name}");
            }
        }
    }
}

#[test]
fn an_8_bit_picture_keeps_its_digest_in_any_lossless_file() {
    let digest = |name| {
        only(&fs::read(path("same").join(name)).unwrap(), &GREY)
            .unwrap()
            .digest
    };
    for name in [
        "RGBA.png",
        "P.png",
        "turned.webp",
        "grey.bmp",
        "lzw.tif",
        "IM0001",
        "rgb.dcm",
    ] {
        assert_eq!(digest(name), digest("L.png"), "{name}");
    }
}

#[test]
fn a_deep_digest_changes_with_the_size_the_samples_and_their_meaning() {
    let samples = levels(0, 16);
    let tagged = |tags: &[(u32, &[u8])]| dicom(&samples, tags);
    let files = [
        tagged(&[]),
        dicom(&with_first(1, 1, samples.clone()), &[]),
        tagged(&[(ROWS, &[50, 0]), (COLUMNS, &[200, 0])]),
        tagged(&[UNSIGNED]),
        tagged(&[(BITS_STORED, &[14, 0])]),
        tagged(&[(SLOPE, b"2")]),
        tagged(&[(INTERCEPT, b"-1024")]),
        tagged(&[(INTERCEPT, b"-1024"), CT]),
        tagged(&[(CENTRE, b"900"), (WIDTH, b"900")]),
        tagged(&[(CENTRE, b"900"), (WIDTH, b"901")]),
        tagged(&[(PHOTOMETRIC, b"MONOCHROME1")]),
        tagged(&[(PADDING, &[16, 0])]),
        png(&samples, Some(12)),
    ];
    let digests: HashSet<_> = files
        .iter()
        .map(|file| only(file, &GREY).unwrap().digest)
        .collect();
    assert_eq!(digests.len(), files.len());

    let named = tagged(&[(0x0008_0018, b"2.25.7"), (0x0010_0010, b"Doe^Jane")]);
    assert_eq!(
        only(&named, &GREY).unwrap(),
        only(&files[0], &GREY).unwrap()
    );
}

#[test]
fn the_lab_s_depth_changes_a_digest_only_where_the_file_declares_nothing() {
    let samples = levels(0, 16);
    for (file, changes) in [
        (dicom(&samples, &[]), true),
        (png(&samples, None), true),
        (png(&samples, Some(12)), false),
        (dicom(&samples, &[(BITS_STORED, &[14, 0])]), false),
        (dicom(&samples, &[(CENTRE, b"900"), (WIDTH, b"900")]), false),
        (fs::read(path("same/L.png")).unwrap(), false),
    ] {
        let digest = |bits, input| {
            let options = Options {
                depth: Depth::new(bits).ok(),
            };
            let sample = scan::read("".as_ref(), &file, input, options).remove(0);
            sample.scan.unwrap().digest
        };
        let windowed = windows(GREY.shape, &[(40.0, 400.0)]);
        assert_eq!(digest(12, &GREY) != digest(14, &GREY), changes);
        assert_eq!(digest(12, &GREY), digest(12, &windowed));
    }
}

/// Journals keep them.
#[test]
fn digests_stay_as_they_are() {
    for (name, opening) in [
        ("L.png", [245, 225, 103, 114]),
        ("window.dcm", [186, 208, 238, 254]),
        ("lookup-table.dcm", [180, 69, 51, 171]),
    ] {
        let scan = only(&fs::read(path("same").join(name)).unwrap(), &GREY).unwrap();
        assert_eq!(scan.digest[..4], opening, "{name}");
    }
}
