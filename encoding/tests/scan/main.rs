//! Scans, against files that Pillow and pydicom wrote. `make_scans.py` makes them.

mod cases;
mod depth;
mod frames;
mod identifiers;
mod owner;
mod privacy;
mod write;

use std::fs;
use std::path::{Path, PathBuf};

use onn_encoding::scan::{self, Error, Options, Sample, Scan};
use onn_encoding::{Display, Filter, Image, Shape, Window};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

static GREY: Image = Image::new(Shape::new(1, 16, 12));

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/scans")
        .join(name)
}

fn load(name: &str, input: &Image) -> Vec<u8> {
    scan::load(&path(name), input).unwrap()
}

fn read(file: &[u8], input: &Image) -> Vec<Sample> {
    scan::read("name".as_ref(), file, input, Options::default())
}

fn only(file: &[u8], input: &Image) -> Result<Scan, Error> {
    let [sample] = read(file, input).try_into().unwrap();
    assert_eq!(sample.origin.frame, None);
    sample.scan
}

/// A model of this shape with a window for each centre and width.
fn windows(shape: Shape, windows: &[(f64, f64)]) -> Image {
    let windows = windows
        .iter()
        .map(|&(centre, width)| Window { centre, width });
    with_display(shape, Display::Windows(windows.collect()))
}

fn with_display(shape: Shape, display: Display) -> Image {
    let input = Image {
        display,
        ..Image::new(shape)
    };
    input.validate().unwrap();
    input
}

#[test]
fn every_lossless_form_gives_the_same_pixels() {
    let forms = scan::find(&[path("same")]);
    assert_eq!(forms.len(), fs::read_dir(path("same")).unwrap().count());
    for input in [GREY.clone(), Image::new(Shape::new(3, 7, 7))] {
        let expected = load("same/L.png", &input);
        for form in &forms {
            let pixels = scan::load(form, &input).map_err(|error| error.to_string());
            assert_eq!(pixels.as_ref(), Ok(&expected), "{form:?}");
        }
    }
    let middle_tile = Image {
        short_side: Some(36),
        ..GREY.clone()
    };
    assert_eq!(
        load("tiled-jpeg-2000.dcm", &middle_tile),
        load("same/L.png", &GREY)
    );
}

#[test]
fn scaling_and_cropping_match_pillow() {
    let squashed = Image::new(Shape::new(1, 9, 16));
    let cropped = Image {
        short_side: Some(11),
        filter: Filter::Bicubic,
        ..Image::new(Shape::new(3, 8, 8))
    };
    for name in ["wide", "tall"] {
        for (result, input) in [("squashed", &squashed), ("cropped", &cropped)] {
            let expected = load(
                &format!("pillow/{name}-{result}.png"),
                &Image::new(input.shape),
            );
            assert_eq!(
                load(&format!("pillow/{name}.jpg"), input),
                expected,
                "{name} {result}"
            );
        }
    }
}

#[test]
fn a_crop_beyond_the_image_is_black() {
    let padded = Image {
        shape: Shape::new(1, 18, 12),
        short_side: Some(12),
        ..GREY.clone()
    };
    let expected = [vec![0; 12], load("same/L.png", &GREY), vec![0; 12]].concat();
    assert_eq!(load("same/L.png", &padded), expected);
}

#[test]
fn a_preview_holds_exactly_the_pixels() {
    for input in [GREY.clone(), Image::new(Shape::new(3, 5, 9))] {
        let pixels = load("pillow/wide.jpg", &input);
        assert_eq!(
            scan::decode(&scan::preview(&pixels, &input), &input).unwrap(),
            pixels
        );
    }
}

#[test]
fn a_preview_lays_other_numbers_of_channels_side_by_side() {
    let input = windows(Shape::new(2, 2, 3), &[(0.0, 1.0); 2]);
    let preview = scan::preview(&Vec::from_iter(0..12), &input);
    assert_eq!(
        scan::decode(&preview, &Image::new(Shape::new(1, 2, 6))).unwrap(),
        [0, 1, 2, 6, 7, 8, 3, 4, 5, 9, 10, 11]
    );
}

#[test]
fn ambiguous_files_are_refused() {
    assert!(matches!(
        scan::load(&path("refused/any-range.tif"), &GREY),
        Err(Error::UnclearDepth)
    ));
    assert!(matches!(
        scan::load(&path("refused/ink.png"), &GREY),
        Err(Error::OnlyAlpha)
    ));
}

#[test]
fn a_file_cut_short_never_gives_other_pixels() {
    for file in scan::find(&[path("same"), path("pillow"), path("decoded")]) {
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
fn a_damaged_file_gives_an_error_or_an_image() {
    let mut rng = StdRng::seed_from_u64(1);
    // Not the animated WebP: a byte makes its canvas huge, which is legal and takes seconds.
    let names = [
        "same",
        "decoded",
        "ct",
        "frames/pages.tif",
        "frames/animated.png",
    ];
    for file in scan::find(&names.map(path)) {
        let original = fs::read(&file).unwrap();
        for _ in 0..100 {
            let mut bytes = original.clone();
            bytes[rng.random_range(..original.len())] = rng.random();
            for sample in read(&bytes, &GREY) {
                match sample.scan {
                    Ok(scan) => assert_eq!(scan.pixels.len(), GREY.shape.size()),
                    Err(error) => {
                        assert!(!error.to_string().contains("gave up"), "{file:?} panicked")
                    }
                }
            }
        }
    }
}

#[test]
fn each_codec_gives_the_pixels_of_its_reference_decoder() {
    let input = Image::new(Shape::new(3, 24, 33));
    let (results, files): (Vec<_>, Vec<_>) = scan::find(&[path("decoded")])
        .into_iter()
        .partition(|file| file.extension() == Some("png".as_ref()));
    assert_eq!(files.len(), results.len());
    for file in files {
        let expected = scan::load(&file.with_added_extension("png"), &input).unwrap();
        let pixels = scan::load(&file, &input).map_err(|error| error.to_string());
        assert_eq!(pixels, Ok(expected), "{file:?}");
    }
}

#[test]
fn lossy_htj2k_is_within_a_level_of_open_jpeg() {
    let input = Image::new(Shape::new(3, 24, 33));
    let expected = load("lossy-htj2k.png", &input);
    for (level, right) in load("lossy-htj2k.dcm", &input).into_iter().zip(expected) {
        assert!(level.abs_diff(right) <= 1, "{level} for {right}");
    }
}

#[test]
fn a_tag_that_is_not_honoured_is_named() {
    for file in scan::find(&[path("refused/by-name")]) {
        let name = file
            .file_stem()
            .unwrap()
            .to_str()
            .unwrap()
            .replace('-', " ");
        let message = only(&fs::read(file).unwrap(), &GREY)
            .unwrap_err()
            .to_string();
        assert!(message.contains(&name), "{name}: {message}");
    }
}

#[test]
fn dicom_sequences_nest_64_deep() {
    let undefined = |tag: [u8; 4]| [tag, [0xFF; 4]].concat();
    let delimiter = |element: u8| vec![0xFE, 0xFF, element, 0xE0, 0, 0, 0, 0];
    let open = [undefined([8, 0, 6, 0]), undefined([0xFE, 0xFF, 0, 0xE0])].concat();
    let close = [delimiter(0x0D), delimiter(0xDD)].concat();
    let image = fs::read(path("same/no-preamble")).unwrap();
    let nested = |depth| {
        let file = [
            &[0; 128][..],
            b"DICM",
            &open.repeat(depth),
            &close.repeat(depth),
            &image,
        ];
        scan::decode(&file.concat(), &GREY)
    };
    assert_eq!(nested(64).unwrap(), load("same/L.png", &GREY));
    for depth in [65, 100_000] {
        assert!(
            nested(depth)
                .unwrap_err()
                .to_string()
                .contains("over 64 deep")
        );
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

#[cfg(unix)]
#[test]
fn a_folder_is_visited_once_whatever_links_to_it() {
    let root = tempfile::tempdir().unwrap();
    let folders: Vec<_> = (0..8)
        .map(|index| root.path().join(index.to_string()))
        .collect();
    for folder in &folders {
        fs::create_dir(folder).unwrap();
        for (index, target) in folders.iter().enumerate() {
            std::os::unix::fs::symlink(target, folder.join(format!("to-{index}"))).unwrap();
        }
    }
    let file = folders[0].join("scan.png");
    fs::copy(path("same/L.png"), &file).unwrap();
    assert_eq!(scan::find(&[root.path().into()]), [file.as_path()]);
    assert_eq!(scan::find(&folders), [file]);
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf_8_stay_distinct() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let root = tempfile::tempdir().unwrap();
    let files = [b"\xFE/\xFE", b"\xFE/\xFF", b"\xFF/\xFF"]
        .map(|name| root.path().join(OsStr::from_bytes(name)));
    for file in &files {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::copy(path("same/L.png"), file).unwrap();
    }
    assert_eq!(scan::find(&[root.path().into()]), files);
}
