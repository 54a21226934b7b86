//! Files of several frames.

use std::fs;

use onn_encoding::scan::{self, Error, MAX_FRAMES, Sample};
use onn_encoding::{Image, Shape};

use crate::write::{
    AREA, BITS_ALLOCATED, CENTRE, COLUMNS, FRAMES, PIXEL_DATA, ROWS, SIDE, UNSIGNED, WIDTH, dicom,
    levels, sequence,
};
use crate::{GREY, load, only, path, read};

fn pixels(samples: Vec<Sample>) -> Vec<Option<Vec<u8>>> {
    let numbered = samples.into_iter().zip(1..);
    numbered
        .map(|(sample, number)| {
            assert_eq!(sample.origin.frame, Some(number));
            sample.scan.ok().map(|scan| scan.pixels)
        })
        .collect()
}

/// Pages of two pixels that all share one strip. The last directory points to the first.
fn tiff(pages: usize, width: u32, height: u32) -> Vec<u8> {
    const FIRST_DIRECTORY: u32 = 10;
    let mut file = [&b"II*\0"[..], &FIRST_DIRECTORY.to_le_bytes(), &[0, 255]].concat();
    for page in 1..=pages {
        let tags = [
            (256u16, width),
            (257, height),
            (258, 8),
            (262, 1),
            (273, 8),
            (279, 2),
        ];
        file.extend([tags.len() as u8, 0]);
        for (tag, value) in tags {
            file.extend(
                [
                    &tag.to_le_bytes()[..],
                    &[4, 0, 1, 0, 0, 0],
                    &value.to_le_bytes(),
                ]
                .concat(),
            );
        }
        let next = if page == pages {
            FIRST_DIRECTORY
        } else {
            file.len() as u32 + 4
        };
        file.extend(next.to_le_bytes());
    }
    file
}

#[test]
fn each_frame_of_each_format_is_a_sample() {
    let first = load("same/L.png", &GREY);
    let mut second = first.clone();
    second
        .chunks_mut(12)
        .take(4)
        .for_each(|row| row[..4].fill(0));
    let third = first.rchunks(12).flatten().copied().collect();
    let expected = [first, second, third].map(Some);
    for file in scan::find(&[path("frames")]) {
        assert_eq!(
            pixels(scan::open(&file, &GREY, Default::default())),
            expected,
            "{file:?}"
        );
        assert!(matches!(
            scan::load(&file, &GREY),
            Err(Error::SeveralFrames)
        ));
    }
}

#[test]
fn a_file_cut_short_never_gives_other_frames() {
    for file in scan::find(&[path("frames"), path("ct")]) {
        let bytes = fs::read(&file).unwrap();
        let whole = pixels(read(&bytes, &GREY));
        for length in (0..bytes.len()).step_by(7) {
            for sample in read(&bytes[..length], &GREY) {
                if let Ok(scan) = sample.scan {
                    let index = sample.origin.frame.unwrap() as usize - 1;
                    assert_eq!(Some(scan.pixels), whole[index], "{file:?} cut to {length}");
                }
            }
        }
    }
}

#[test]
fn a_bad_frame_spares_the_others() {
    let stack = [levels(0, 16), vec![7; AREA], levels(0, 4)].concat();
    let samples = read(&dicom(&stack, &[(FRAMES, b"3")]), &GREY);
    assert!(matches!(samples[1].scan, Err(Error::Flat)));
    let inferred = |index: usize| samples[index].origin.inferred.clone().unwrap().to_string();
    assert_eq!([inferred(0), inferred(2)], ["12 bits", "10 bits"]);

    let mut file = fs::read(path("ct/jpeg.dcm")).unwrap();
    let mut expected = pixels(read(&file, &GREY));
    let mut openings = (0..file.len()).filter(|&at| file[at..].starts_with(b"\xFF\xD8\xFF"));
    let second = openings.nth(1).unwrap();
    file[second..second + 60].fill(0);
    assert!(expected[1].take().is_some());
    assert_eq!(pixels(read(&file, &GREY)), expected);
}

#[test]
fn a_frame_s_own_window_comes_before_the_shared_one() {
    const FRAME_WINDOW: u32 = 0x0028_9132;
    let window = |centre: &[u8]| sequence(&[&[(CENTRE, centre), (WIDTH, b"256")]]);
    let shared = sequence(&[&[(FRAME_WINDOW, &window(b"128"))]]);
    let own = sequence(&[&[], &[(FRAME_WINDOW, &window(b"1128"))]]);
    let tags = [
        (FRAMES, &b"2"[..]),
        (0x5200_9229, &shared),
        (0x5200_9230, &own),
    ];
    let file = dicom(&[levels(0, 1), levels(1000, 1)].concat(), &tags);
    let ramp = Some((0..AREA).map(|index| index as u8).collect());
    assert_eq!(
        pixels(read(&file, &Image::new(Shape::new(1, SIDE, SIDE)))),
        [ramp.clone(), ramp]
    );
}

#[test]
fn frames_of_single_bits_start_within_a_byte() {
    let tags = [
        UNSIGNED,
        (FRAMES, b"3"),
        (ROWS, &[1, 0]),
        (COLUMNS, &[3, 0]),
        (BITS_ALLOCATED, &[1, 0]),
        (PIXEL_DATA, &[0b0001_0001, 0b1]),
    ];
    assert_eq!(
        pixels(read(&dicom(&[], &tags), &Image::new(Shape::new(1, 1, 3)))),
        [[255, 0, 0], [0, 255, 0], [0, 0, 255]].map(|frame| Some(frame.to_vec()))
    );
}

#[test]
fn a_webp_animation_that_would_be_drawn_wrongly_is_refused() {
    /// From a frame's chunk name to its flags.
    const FLAGS: usize = 23;
    let mut file = fs::read(path("frames/animated.webp")).unwrap();
    let chunks: Vec<_> = (0..file.len())
        .filter(|&at| file[at..].starts_with(b"ANMF"))
        .collect();
    // The small second frame is cleared, and the whole third one is blended.
    file[chunks[1] + FLAGS] |= 1;
    file[chunks[2] + FLAGS] &= !2;
    assert!(matches!(only(&file, &GREY), Err(Error::Unsupported(_))));
}

#[test]
fn a_wrong_number_of_frames_refuses_the_file() {
    for name in [
        "lung-window",
        "rle",
        "jpeg",
        "jpeg-ls",
        "jpeg-2000",
        "htj2k",
    ] {
        let mut file = fs::read(path(&format!("ct/{name}.dcm"))).unwrap();
        let tag = b"\x28\0\x08\0IS\x02\0";
        let count = file
            .windows(tag.len())
            .position(|bytes| bytes == tag)
            .unwrap()
            + tag.len();
        for stated in *b"124" {
            file[count] = stated;
            assert!(
                matches!(only(&file, &GREY), Err(Error::Damaged(_))),
                "{name} {stated}"
            );
        }
    }
}

#[test]
fn limits_on_frames_apply_before_decoding() {
    let two_pixels = Image::new(Shape::new(1, 1, 2));
    let most = pixels(read(&tiff(MAX_FRAMES, 2, 1), &two_pixels));
    assert_eq!(most, vec![Some(vec![0, 255]); MAX_FRAMES]);
    for file in [
        tiff(MAX_FRAMES + 1, 2, 1),
        dicom(&[0], &[(FRAMES, b"1e300")]),
    ] {
        assert!(matches!(
            only(&file, &two_pixels),
            Err(Error::TooManyFrames)
        ));
    }
    assert!(matches!(
        only(&tiff(17, 1 << 14, 1 << 13), &two_pixels),
        Err(Error::TooManyPixels(_))
    ));
    let large = Image::new(Shape::new(1, 1024, 1024));
    assert_eq!(
        only(&tiff(1025, 2, 1), &large).unwrap_err().to_string(),
        "the 1025 frames take 1025 MiB at the model's size, over the limit of 1024 MiB for one file"
    );
}
