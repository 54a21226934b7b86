//! Files after public bug reports. Each is 96×96, and most show a ramp from left to right.

use onn_encoding::scan::{self, Error};
use onn_encoding::{Image, Shape};

use crate::{load, path};

const SIDE: usize = 96;
static COLOUR: Image = Image::new(Shape::new(3, SIDE, SIDE));

fn ramp(position: usize) -> u8 {
    (position as f64 * 255.0 / (SIDE - 1) as f64).round() as u8
}

/// `expected` gives the colour at a row and column.
fn assert_shows(name: &str, tolerance: u8, expected: impl Fn(usize, usize) -> [u8; 3]) {
    for (index, level) in load(&format!("cases/{name}"), &COLOUR)
        .into_iter()
        .enumerate()
    {
        let row = index / SIDE % SIDE;
        let column = index % SIDE;
        let right = expected(row, column)[index / (SIDE * SIDE)];
        assert!(
            level.abs_diff(right) <= tolerance,
            "{name} has {level} for {right} at {row}, {column}"
        );
    }
}

fn refusal(name: &str) -> Error {
    scan::load(&path(&format!("cases/{name}")), &COLOUR).unwrap_err()
}

#[test]
fn each_coding_of_the_ramp_shows_the_ramp() {
    for name in [
        "fill-order.tif",
        "jpeg-ls-fill-byte.dcm",
        "packed-12-bit.tif",
        "restart-markers.dcm",
        "white-is-zero.tif",
        "window-below-one.dcm",
    ] {
        assert_shows(name, 0, |_, column| [ramp(column); 3]);
    }
}

#[test]
fn a_hot_pixel_is_white_and_leaves_the_rest_alone() {
    assert_shows("hot-pixel.png", 0, |row, column| match (row, column) {
        (0, 0) => [255; 3],
        _ => [ramp(column); 3],
    });
}

#[test]
fn bits_stored_set_the_range() {
    assert_shows("declared-14-bits.dcm", 0, |_, column| [ramp(column) / 4; 3]);
}

#[test]
fn padding_is_black_and_no_part_of_the_range() {
    assert_shows("padding-signed.dcm", 0, |row, column| match row {
        ..8 => [0; 3],
        _ => [ramp(column); 3],
    });
}

#[test]
fn a_jfif_marker_outranks_an_rgb_label() {
    assert_shows("jfif-labelled-rgb.dcm", 3, |_, column| {
        [200, ramp(column) / 2, 30]
    });
}

#[test]
fn planes_of_tiles_are_put_together() {
    assert_shows("tiled-planar.tif", 0, |row, column| {
        [ramp(column), ramp(row), !ramp(column)]
    });
}

#[test]
fn a_table_wider_than_declared_is_refused_by_name() {
    assert!(
        refusal("table-wider-than-declared.dcm")
            .to_string()
            .contains("LUT Descriptor")
    );
}

#[test]
fn a_window_that_misses_every_pixel_is_refused() {
    assert!(matches!(
        refusal("window-misses-every-pixel.dcm"),
        Error::Flat
    ));
}
