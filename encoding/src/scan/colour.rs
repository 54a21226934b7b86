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
    let weighted = 19595 * red + 38470 * green + 7471 * blue;
    let half = 1 << 15;
    ((weighted + half) >> 16) as u8
}

/// How luma and chroma are coded (TIFF 6.0 sections 20 and 21).
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Ybr {
    /// The shares of red, green and blue in luma.
    pub weights: [f64; 3],
    /// For luma and each chroma, the codes of none and of the full amount.
    pub references: [[f64; 2]; 3],
}

impl Ybr {
    /// Full-range ITU-R 601, as in JFIF and DICOM.
    pub const FULL: Self = Self {
        weights: [0.299, 0.587, 0.114],
        references: [[0.0, 255.0], [128.0, 255.0], [128.0, 255.0]],
    };

    pub fn rgb(&self, pixel: &[u8; 3]) -> [u8; 3] {
        let amount = |channel: usize, full: f64| {
            let [none, most] = self.references[channel];
            (f64::from(pixel[channel]) - none) * full / (most - none)
        };
        let [of_red, of_green, of_blue] = self.weights;
        let luma = amount(0, 255.0);
        let blue = luma + amount(1, 127.0) * (2.0 - 2.0 * of_blue);
        let red = luma + amount(2, 127.0) * (2.0 - 2.0 * of_red);
        let green = (luma - of_red * red - of_blue * blue) / of_green;
        [red, green, blue].map(|level| level.round() as u8)
    }
}

pub(super) fn ink_to_rgb(&[cyan, magenta, yellow, black]: &[u8; 4]) -> [u8; 3] {
    [cyan, magenta, yellow].map(|ink| ((u32::from(!ink) * u32::from(!black) + 127) / 255) as u8)
}
