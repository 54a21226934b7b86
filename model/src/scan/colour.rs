//! Conversions between the ways in which files hold colour.

/// From `count` planes of equal size to pixels whose samples lie side by side.
pub(super) fn interleave<T: Copy>(planes: &[T], count: usize) -> Vec<T> {
    let area = planes.len() / count;
    (0..area)
        .flat_map(|pixel| planes[pixel..].iter().step_by(area))
        .copied()
        .collect()
}

/// ITU-R 601 luma, in PIL's 16-bit fixed point.
pub(super) fn luma(colour: &[u8; 3]) -> u8 {
    let [red, green, blue] = colour.map(u32::from);
    ((19595 * red + 38470 * green + 7471 * blue + (1 << 15)) >> 16) as u8
}

/// From full-range ITU-R 601 luma and chroma.
pub(super) fn ybr_to_rgb(pixel: &[u8; 3]) -> [u8; 3] {
    let [luma, blue, red] = pixel.map(f32::from);
    let (blue, red) = (blue - 128.0, red - 128.0);
    let offsets = [
        1.402 * red,
        -0.344_136 * blue - 0.714_136 * red,
        1.772 * blue,
    ];
    offsets.map(|offset| (luma + offset).round() as u8)
}

pub(super) fn ink_to_rgb(&[cyan, magenta, yellow, black]: &[u8; 4]) -> [u8; 3] {
    [cyan, magenta, yellow].map(|ink| ((u32::from(!ink) * u32::from(!black) + 127) / 255) as u8)
}
