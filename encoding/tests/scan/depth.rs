//! Which values are shown as black and as white.

use onn_encoding::scan::{self, Error, Inferred, Options};
use onn_encoding::{Depth, Image, Shape};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::write::{
    AREA, BITS_STORED, CT, INTERCEPT, PADDING, SIDE, SLOPE, UNSIGNED, dicom, levels, png,
    with_first,
};

const PADDING_LIMIT: u32 = 0x0028_0121;

#[derive(Debug, PartialEq)]
struct Shown {
    pixels: Vec<u8>,
    inferred: Option<Inferred>,
}

fn read(file: &[u8], depth: Option<u32>) -> Result<Shown, Error> {
    let depth = depth.map(|bits| Depth::new(bits).unwrap());
    let input = Image::new(Shape::new(1, SIDE, SIDE));
    let sample = scan::read("".as_ref(), file, &input, Options { depth }).remove(0);
    Ok(Shown {
        pixels: sample.scan?.pixels,
        inferred: sample.origin.inferred,
    })
}

/// What [`levels`] should show as, `dimming` times darker.
fn shown(dimming: usize, inferred: Option<Inferred>) -> Shown {
    let pixels = (0..AREA)
        .map(|index| (index % 256 / dimming) as u8)
        .collect();
    Shown { pixels, inferred }
}

#[test]
fn an_inferred_depth_is_stated() {
    for bits in [8, 10, 12, 14, 16] {
        let scan = read(&png(&levels(0, 1 << (bits - 8)), None), None).unwrap();
        assert_eq!(scan, shown(1, Some(Inferred::Bits(bits))));
        assert_eq!(scan.inferred.unwrap().to_string(), format!("{bits} bits"));
    }
    for (black, white) in [
        (-512, 511),
        (-1024, 1023),
        (-1024, 3071),
        (-2048, 2047),
        (-32768, 32767),
    ] {
        let file = dicom(&levels(black, (white - black + 1) / 256), &[]);
        let inferred = Inferred::Range(black.into(), white.into());
        assert_eq!(read(&file, None).unwrap(), shown(1, Some(inferred)));
    }
}

#[test]
fn a_dark_widened_image_stays_dark_beside_a_hot_pixel() {
    for step in [256, 257] {
        let dark = levels(0, 1).iter().map(|level| level / 32 * step).collect();
        let scan = read(&png(&with_first(1, 12345, dark), None), None).unwrap();
        assert_eq!(scan.pixels[1..], shown(32, None).pixels[1..]);
    }
}

#[test]
fn no_change_to_a_thousandth_of_the_pixels_changes_how_the_rest_are_shown() {
    let mut rng = StdRng::seed_from_u64(2);
    let mut compared = 0;
    for round in 0..600 {
        let step = [1, 1, 16, 256, 257][rng.random_range(..5usize)];
        let top = 1 << rng.random_range(8..=15);
        let black = [0, 0, -top / 4, -top][rng.random_range(..4usize)];
        let mut samples: Vec<i32> = (0..AREA)
            .map(|_| rng.random_range(black..top) / step * step)
            .collect();
        let odd_value = |rng: &mut StdRng| match rng.random_range(0..3) {
            0 => -1,
            1 => rng.random::<i16>().into(),
            _ => top + 1,
        };
        // Counts on both sides of each threshold.
        let outliers = [0, 5, 10, 11, 20, 95, 101, 110][rng.random_range(..8usize)];
        samples[..outliers].fill(odd_value(&mut rng));
        let changed = AREA / 1000;
        let replacement = if rng.random() { 0 } else { odd_value(&mut rng) };
        let start = [0, outliers][rng.random_range(..2usize)];
        let mut other = samples.clone();
        other[start..start + changed].fill(replacement);

        let show = |samples: &[i32]| match round % 4 {
            0 => read(&png(samples, None), None),
            1 => read(&png(samples, Some(12)), None),
            2 => read(&dicom(samples, &[]), None),
            _ => read(&dicom(samples, &[]), Some(12)),
        };
        if let (Ok(mut before), Ok(mut after)) = (show(&samples), show(&other)) {
            before.pixels.drain(start..start + changed);
            after.pixels.drain(start..start + changed);
            assert!(before.pixels == after.pixels, "round {round}");
            compared += 1;
        }
    }
    assert!(compared > 200, "only {compared} pairs were read");
}

#[test]
fn a_scan_close_to_a_step_is_refused_until_the_lab_gives_its_depth() {
    // Just too many to be strays, and a white label of any size.
    for (count, value) in [(11, 4096), (100, 4096), (500, 65535)] {
        let file = png(&with_first(count, value, levels(0, 16)), None);
        assert!(
            read(&file, None)
                .unwrap_err()
                .to_string()
                .contains("--depth BITS")
        );
        let scan = read(&file, Some(12)).unwrap();
        assert_eq!(scan.pixels[count..], shown(1, None).pixels[count..]);
        assert_eq!(scan.inferred, None);
    }
}

#[test]
fn the_lab_s_depth_applies_only_where_the_file_declares_none() {
    let twelve = levels(0, 16);
    assert_eq!(read(&png(&twelve, None), Some(14)).unwrap(), shown(4, None));
    assert_eq!(
        read(&dicom(&twelve, &[]), Some(14)).unwrap(),
        shown(4, None)
    );
    let declared = dicom(&twelve, &[UNSIGNED, (BITS_STORED, &[12, 0])]);
    assert_eq!(read(&declared, Some(14)).unwrap(), shown(1, None));
    assert!(matches!(
        read(&png(&twelve, None), Some(10)),
        Err(Error::BeyondRange("--depth"))
    ));
}

#[test]
fn a_depth_is_from_8_to_32_bits() {
    assert_eq!("12".parse::<Depth>().unwrap().to_string(), "12");
    for text in ["7", "33", "-1", "twelve", ""] {
        assert!(text.parse::<Depth>().is_err(), "{text}");
    }
}

#[test]
fn significant_bits_are_honoured_whether_or_not_they_were_scaled() {
    let dark = png(&levels(0, 16), Some(12));
    assert_eq!(read(&dark, None).unwrap(), shown(16, None));
    let unscaled = png(&levels(2, 16), Some(14));
    assert_eq!(
        read(&unscaled, None).unwrap(),
        shown(4, Some(Inferred::Bits(14)))
    );
}

#[test]
fn ct_shows_the_same_however_it_is_rescaled() {
    for (black, step, intercept, slope) in [
        (-1024, 16, "0", "1"),
        (0, 8, "-1024", "2"),
        (7168, 16, "-8192", "1"),
    ] {
        let tags = [
            CT,
            (INTERCEPT, intercept.as_bytes()),
            (SLOPE, slope.as_bytes()),
        ];
        assert_eq!(
            read(&dicom(&levels(black, step), &tags), None).unwrap(),
            shown(1, None)
        );
    }
}

#[test]
fn the_rescale_says_where_zero_lies_and_which_way_is_up() {
    let offset = dicom(
        &levels(32768 - 2048, 16),
        &[UNSIGNED, (INTERCEPT, b"-32768")],
    );
    assert_eq!(read(&offset, None).unwrap().pixels, shown(1, None).pixels);
    let falling = dicom(&levels(4095, -16), &[(SLOPE, b"-1")]);
    assert_eq!(read(&falling, None).unwrap().pixels, shown(1, None).pixels);
}

#[test]
fn a_range_of_padding_is_left_out() {
    let samples = with_first(1000, 30_000, with_first(2000, 20_000, levels(0, 16)));
    let tags = [
        (PADDING, &30_000u16.to_le_bytes()[..]),
        (PADDING_LIMIT, &20_000u16.to_le_bytes()),
    ];
    let mut expected = shown(1, Some(Inferred::Bits(12)));
    expected.pixels[..2000].fill(0);
    assert_eq!(read(&dicom(&samples, &tags), None).unwrap(), expected);
}

#[test]
fn a_flat_scan_is_refused_whatever_its_padding_and_stray_pixels() {
    let grey = vec![3000; AREA];
    for file in [
        png(&vec![0; AREA], None),
        png(&with_first(10, 65535, grey.clone()), None),
        dicom(&with_first(5000, 7, grey.clone()), &[(PADDING, &[7, 0])]),
        dicom(&vec![7; AREA], &[(PADDING, &[7, 0])]),
    ] {
        assert!(matches!(read(&file, None), Err(Error::Flat)));
    }
    assert!(read(&png(&with_first(11, 1, grey), None), None).is_ok());
}
