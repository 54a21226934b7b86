//! Arithmetic on slices of floats.

/// The inner product of two slices of one length.
pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    // Separate running sums, so that the additions vectorise.
    const LANES: usize = 16;
    let (left, left_rest) = left.as_chunks::<LANES>();
    let (right, right_rest) = right.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for (a, b) in left.iter().zip(right) {
        for lane in 0..LANES {
            lanes[lane] += a[lane] * b[lane];
        }
    }
    lanes
        .into_iter()
        .chain(left_rest.iter().zip(right_rest).map(|(a, b)| a * b))
        .sum()
}

/// The sum of a slice, in an order that vectorises.
pub fn total(values: &[f32]) -> f32 {
    ndarray::aview1(values).sum()
}

pub fn add_scaled(totals: &mut [f32], factor: f32, values: &[f32]) {
    for (total, value) in totals.iter_mut().zip(values) {
        *total += factor * value;
    }
}
