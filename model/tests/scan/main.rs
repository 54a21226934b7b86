//! Scans, against files that Pillow and pydicom wrote. `make_scans.py` makes them.

use std::fs;
use std::path::{Path, PathBuf};

use onn_model::scan::{self, Error};
use onn_model::{Filter, Input, Shape};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const GREY: Input = exactly(Shape::new(1, 16, 12));

const fn exactly(shape: Shape) -> Input {
    Input {
        shape,
        short_side: None,
        filter: Filter::Bilinear,
    }
}

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/scans")
        .join(name)
}

fn load(name: &str, input: &Input) -> Vec<u8> {
    scan::load(&path(name), input).unwrap()
}

#[test]
fn every_lossless_form_gives_the_same_pixels() {
    let forms = scan::find(&[path("same")]);
    assert_eq!(forms.len(), fs::read_dir(path("same")).unwrap().count());
    for input in [GREY, exactly(Shape::new(3, 7, 7))] {
        let expected = load("same/L.png", &input);
        for form in &forms {
            let pixels = scan::load(form, &input).map_err(|error| error.to_string());
            assert_eq!(pixels.as_ref(), Ok(&expected), "{form:?}");
        }
    }
    let middle_tile = Input {
        short_side: Some(36),
        ..GREY
    };
    assert_eq!(
        load("tiled-jpeg-2000.dcm", &middle_tile),
        load("same/L.png", &GREY)
    );
}

#[test]
fn scaling_and_cropping_match_pillow() {
    let squashed = exactly(Shape::new(1, 9, 16));
    let cropped = Input {
        shape: Shape::new(3, 8, 8),
        short_side: Some(11),
        filter: Filter::Bicubic,
    };
    for name in ["wide", "tall"] {
        for (result, input) in [("squashed", squashed), ("cropped", cropped)] {
            let expected = load(
                &format!("pillow/{name}-{result}.png"),
                &exactly(input.shape),
            );
            assert_eq!(
                load(&format!("pillow/{name}.jpg"), &input),
                expected,
                "{name} {result}"
            );
        }
    }
}

#[test]
fn a_crop_beyond_the_image_is_black() {
    let padded = Input {
        shape: Shape::new(1, 18, 12),
        short_side: Some(12),
        ..GREY
    };
    let expected = [vec![0; 12], load("same/L.png", &GREY), vec![0; 12]].concat();
    assert_eq!(load("same/L.png", &padded), expected);
}

#[test]
fn a_preview_holds_exactly_the_pixels() {
    for input in [GREY, exactly(Shape::new(3, 5, 9))] {
        let pixels = load("pillow/wide.jpg", &input);
        assert_eq!(
            scan::decode(&scan::preview(&pixels, &input), &input).unwrap(),
            pixels
        );
    }
}

#[test]
fn ambiguous_files_are_refused() {
    assert!(matches!(
        scan::load(&path("refused/any-range.tif"), &GREY),
        Err(Error::UnclearDepth)
    ));
    for extension in ["dcm", "png", "tif", "webp"] {
        let result = scan::load(&path(&format!("refused/frames.{extension}")), &GREY);
        assert!(matches!(result, Err(Error::SeveralFrames)), "{extension}");
    }
    assert!(matches!(
        scan::load(&path("refused/ink.png"), &GREY),
        Err(Error::OnlyAlpha)
    ));
}

#[test]
fn a_file_cut_short_never_gives_other_pixels() {
    for file in scan::find(&[path("same"), path("pillow")]) {
        let bytes = fs::read(&file).unwrap();
        let whole = scan::decode(&bytes, &GREY).unwrap();
        for length in (0..bytes.len()).step_by(7) {
            if let Ok(pixels) = scan::decode(&bytes[..length], &GREY) {
                assert_eq!(pixels, whole, "{file:?} cut to {length}");
            }
        }
    }
}

#[test]
fn damaged_dicom_gives_an_error_or_an_image() {
    let mut rng = StdRng::seed_from_u64(1);
    for name in ["enhanced", "lookup-table", "rle", "rgb", "big-endian"] {
        let original = fs::read(path(&format!("same/{name}.dcm"))).unwrap();
        for _ in 0..500 {
            let mut bytes = original.clone();
            bytes[rng.random_range(128..original.len())] = rng.random();
            match scan::decode(&bytes, &GREY) {
                Ok(pixels) => assert_eq!(pixels.len(), GREY.shape.size()),
                Err(error) => assert!(!error.to_string().contains("gave up"), "{name} panicked"),
            }
        }
    }
}

#[test]
fn limits_apply_before_decoding() {
    let mut bitmap = fs::read(path("same/grey.bmp")).unwrap();
    bitmap[18..26].copy_from_slice(&[60_000u32.to_le_bytes(); 2].concat());
    assert!(matches!(
        scan::decode(&bitmap, &GREY),
        Err(Error::ImageTooLarge(60_000, 60_000))
    ));

    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(scan::MAX_FILE_BYTES + 1).unwrap();
    assert!(matches!(
        scan::load(file.path(), &GREY),
        Err(Error::FileTooLarge)
    ));

    let open_sequence = [8, 0, 6, 0, 0xFF, 0xFF, 0xFF, 0xFF];
    let nested = [&[0; 128][..], b"DICM", &open_sequence.repeat(100_000)].concat();
    assert!(
        scan::decode(&nested, &GREY)
            .unwrap_err()
            .to_string()
            .contains("nest")
    );
}

#[test]
fn folders_are_sorted_and_stray_files_skipped() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    for name in ["b", "empty", ".git"] {
        fs::create_dir(at(name)).unwrap();
    }
    for name in ["b/IM1", "a.PNG", "._a.png", ".git/c.png", "DICOMDIR"] {
        fs::copy(path("same/IM0001"), at(name)).unwrap();
    }
    for name in [".DS_Store", "notes.txt", "broken.jpg", "c.HEIC"] {
        fs::write(at(name), "BMI was normal").unwrap();
    }
    let found = scan::find(&[at("notes.txt"), at(""), at("empty"), at("missing")]);
    assert_eq!(
        found,
        [
            "notes.txt",
            "a.PNG",
            "b/IM1",
            "broken.jpg",
            "c.HEIC",
            "empty",
            "missing"
        ]
        .map(at)
    );
    assert!(matches!(
        scan::load(&at("empty"), &GREY),
        Err(Error::EmptyFolder)
    ));
}
