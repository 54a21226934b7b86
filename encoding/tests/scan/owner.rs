//! The window, depth and stretch of a model's owner.

use std::fs;

use onn_encoding::scan::{self, Error, Misfit, Options};
use onn_encoding::{Depth, Display, Image, Shape, Stretch};

use crate::write::{
    AREA, BITS_ALLOCATED, BITS_STORED, CENTRE, CT, INTERCEPT, PADDING, PHOTOMETRIC, PIXEL_DATA,
    SIDE, SLOPE, UNSIGNED, WIDTH, dicom, levels, png, sequence, with_first,
};
use crate::{GREY, load, only, path, read, windows, with_display};

const SQUARE: Shape = Shape::new(1, SIDE, SIDE);

fn depth(bits: u32) -> Image {
    with_display(SQUARE, Display::Depth(Depth::new(bits).unwrap()))
}

fn stretch(shape: Shape, low: f64, high: f64) -> Image {
    with_display(shape, Display::Stretch(Stretch { low, high }))
}

/// Each of the 256 steps of [`levels`], as `level` shows it.
fn ramp(level: impl Fn(u8) -> u8) -> Vec<u8> {
    (0..AREA).map(|index| level(index as u8)).collect()
}

#[test]
fn a_ct_gives_numpy_s_levels_however_it_is_stored() {
    let soft_tissue = windows(GREY.shape, &[(40.0, 400.0)]);
    for (name, input) in [
        ("window", soft_tissue),
        ("stretch", stretch(GREY.shape, 2.5, 90.0)),
    ] {
        let expected = load(
            &format!("numpy/{name}.png"),
            &Image::new(Shape::new(1, 3 * 16, 12)),
        );
        assert!(name != "window" || expected[0] == 128);
        let files = scan::find(&[path("ct")]);
        assert_eq!(files.len(), 12);
        for file in files {
            let samples = read(&fs::read(&file).unwrap(), &input);
            let pixels = samples
                .into_iter()
                .flat_map(|sample| sample.scan.unwrap().pixels);
            assert_eq!(pixels.collect::<Vec<_>>(), expected, "{name} of {file:?}");
        }
    }
}

#[test]
fn the_centre_of_a_window_is_128_under_any_rescale() {
    let input = windows(SQUARE, &[(40.0, 80.0)]);
    for hundredths in 1..100 {
        let slope = format!("0.{hundredths:02}");
        let intercept = (40 - 101 * hundredths).to_string();
        let tags = [(SLOPE, slope.as_bytes()), (INTERCEPT, intercept.as_bytes())];
        let pixels = scan::decode(&dicom(&levels(10_100, 10), &tags), &input).unwrap();
        assert_eq!(pixels[0], 128, "{slope}");
    }
}

#[test]
fn a_window_follows_a_modality_table_and_the_rescale_of_8_bits() {
    let input = windows(SQUARE, &[(1510.0, 1020.0)]);
    let entries: Vec<u8> = (0..256u16)
        .flat_map(|step| (1000 + 4 * step).to_le_bytes())
        .collect();
    let table = sequence(&[&[(0x0028_3002, &[0, 1, 0, 0, 16, 0]), (0x0028_3006, &entries)]]);
    let bytes = ramp(|step| step);
    let rescaled = [
        UNSIGNED,
        (BITS_ALLOCATED, &[8, 0]),
        (SLOPE, b"4"),
        (INTERCEPT, b"1000"),
        (PIXEL_DATA, &bytes),
    ];
    for file in [
        dicom(&levels(0, 1), &[(0x0028_3000, &table)]),
        dicom(&[], &rescaled),
    ] {
        assert_eq!(scan::decode(&file, &input).unwrap(), bytes);
    }
}

#[test]
fn each_window_makes_a_channel() {
    let file = dicom(&levels(0, 1), &[]);
    let all = [(127.5, 255.0), (227.5, 255.0), (9000.0, 1.0), (42.5, 85.0)];
    let expected = [
        ramp(|step| step),
        ramp(|step| step.saturating_sub(100)),
        ramp(|_| 0),
        ramp(|step| step.saturating_mul(3)),
    ];
    for count in 1..=4 {
        let input = windows(Shape::new(count, SIDE, SIDE), &all[..count]);
        assert_eq!(
            scan::decode(&file, &input).unwrap(),
            expected[..count].concat()
        );
    }
    let repeated = windows(Shape::new(3, SIDE, SIDE), &all[..1]);
    assert_eq!(
        scan::decode(&file, &repeated).unwrap(),
        expected[0].repeat(3)
    );
}

#[test]
fn the_owner_outranks_the_file_and_the_lab() {
    let tags = [
        UNSIGNED,
        (BITS_STORED, &[14, 0]),
        (CENTRE, b"9"),
        (WIDTH, b"9"),
    ];
    let twelve = levels(0, 16);
    let lab = Options {
        depth: Depth::new(8).ok(),
    };
    for file in [dicom(&twelve, &tags), png(&twelve, None)] {
        for input in [
            depth(12),
            windows(SQUARE, &[(2040.0, 4080.0)]),
            stretch(SQUARE, 0.0, 100.0),
        ] {
            let sample = scan::read("".as_ref(), &file, &input, lab).remove(0);
            let has_window = matches!(input.display, Display::Windows(_));
            assert_eq!(
                sample.origin.inferred,
                has_window.then_some(scan::Inferred::StoredAsUnits)
            );
            assert_eq!(sample.scan.unwrap().pixels, ramp(|step| step));
        }
    }
}

#[test]
fn monochrome1_is_inverted_afterwards_unless_it_is_in_hounsfield_units() {
    let input = windows(SQUARE, &[(227.5, 255.0)]);
    let inverse = (PHOTOMETRIC, &b"MONOCHROME1"[..]);
    let shown = |tags: &[_]| scan::decode(&dicom(&levels(0, 1), tags), &input).unwrap();
    assert_eq!(shown(&[inverse]), ramp(|step| !step.saturating_sub(100)));
    assert_eq!(
        shown(&[inverse, CT, (INTERCEPT, b"0")]),
        ramp(|step| step.saturating_sub(100))
    );
}

#[test]
fn padding_is_black_and_no_part_of_a_stretch() {
    let tags = [(PADDING, &30_000u16.to_le_bytes()[..])];
    let file = dicom(&with_first(5000, 30_000, levels(-700, 3)), &tags);
    let mut expected = ramp(|step| step);
    expected[..5000].fill(0);
    assert_eq!(
        scan::decode(&file, &stretch(SQUARE, 0.0, 100.0)).unwrap(),
        expected
    );
}

#[test]
fn an_8_bit_picture_is_taken_as_already_windowed() {
    let narrow = [(-600.0, 10.0); 4];
    let grey = load("same/L.png", &GREY);
    for name in [
        "L.png",
        "RGB.png",
        "P.png",
        "IM0001",
        "rgb.dcm",
        "segmented-palette.dcm",
    ] {
        let name = format!("same/{name}");
        assert_eq!(load(&name, &stretch(GREY.shape, 40.0, 60.0)), grey);
        for count in 1..=4 {
            let input = windows(Shape::new(count, 16, 12), &narrow[..count]);
            assert_eq!(load(&name, &input), grey.repeat(count), "{name}");
        }
    }
    let colour = Shape::new(3, 9, 9);
    assert_eq!(
        load("pillow/wide.jpg", &windows(colour, &narrow[..3])),
        load("pillow/wide.jpg", &Image::new(colour))
    );
}

#[test]
fn what_the_owner_s_choice_spoils_is_a_misfit_and_no_error() {
    let twelve = png(&levels(0, 16), None);
    let mostly_black = png(&with_first(9600, 0, levels(0, 16)), None);
    let signed = dicom(&levels(-2048, 16), &[]);
    let colour = fs::read(path("pillow/wide.jpg")).unwrap();
    let beyond = |bits| Misfit::BeyondDepth(Depth::new(bits).unwrap());
    let blind = |count| windows(Shape::new(count, 8, 8), &vec![(-600.0, 10.0); count]);
    for (file, input, misfit) in [
        (&twelve, blind(1), Misfit::Flat),
        (&twelve, blind(3), Misfit::Flat),
        (&twelve, depth(32), Misfit::Flat),
        (&mostly_black, stretch(SQUARE, 5.0, 95.0), Misfit::Flat),
        (&twelve, depth(10), beyond(10)),
        (&signed, depth(12), beyond(12)),
        (&colour, blind(2), Misfit::Colour { windows: 2 }),
        (&colour, blind(4), Misfit::Colour { windows: 4 }),
    ] {
        let scan = only(file, &input).unwrap();
        assert_eq!(scan.misfit, Some(misfit));
        assert_eq!(scan.pixels.len(), input.shape.size());
        assert!(matches!(scan::decode(file, &input), Err(Error::Misfit(found)) if found == misfit));
    }
}

#[test]
fn a_blank_scan_is_refused_under_any_display() {
    let blank = png(&with_first(10, 9, vec![3000; AREA]), None);
    for input in [
        depth(12),
        stretch(SQUARE, 0.0, 100.0),
        windows(SQUARE, &[(0.0, 1.0)]),
    ] {
        assert!(matches!(only(&blank, &input), Err(Error::Flat)));
    }
}
