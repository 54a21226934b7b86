//! Single-precision matrix products.

/// A borrowed matrix.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f32],
    /// Rows and columns, each with the distance between neighbours.
    axes: [(usize, usize); 2],
}

impl<'a> Matrix<'a> {
    /// Row-major `values`.
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        Self {
            values,
            axes: [(values.len() / columns, columns), (columns, 1)],
        }
    }

    pub fn transposed(self) -> Self {
        Self {
            axes: [self.axes[1], self.axes[0]],
            ..self
        }
    }

    /// Adds `self · right` to `product`, whose rows lie `row_step` apart.
    #[expect(unsafe_code, reason = "matrixmultiply takes raw pointers")]
    pub fn multiply_add(self, right: Matrix, product: &mut [f32], row_step: usize) {
        let [(rows, left_down), (inner, left_across)] = self.axes;
        let [(right_rows, right_down), (columns, right_across)] = right.axes;
        assert!(
            inner == right_rows
                && columns <= row_step
                && (rows - 1) * row_step + columns <= product.len()
        );
        // The library pads to whole tiles, which wastes most of its work on a vector.
        if columns == 1 && left_across == 1 {
            for (row, total) in self
                .values
                .chunks_exact(inner)
                .zip(product.iter_mut().step_by(row_step))
            {
                *total += dot(row, right.values);
            }
        } else if rows == 1 && right_across == 1 {
            for (&factor, row) in self.values.iter().zip(right.values.chunks_exact(columns)) {
                add_scaled(product, factor, row);
            }
        } else {
            // SAFETY: `new` keeps both factors within their slices, and the assertion the product,
            // whose rows do not overlap.
            unsafe {
                matrixmultiply::sgemm(
                    rows,
                    inner,
                    columns,
                    1.0,
                    self.values.as_ptr(),
                    left_down as isize,
                    left_across as isize,
                    right.values.as_ptr(),
                    right_down as isize,
                    right_across as isize,
                    1.0,
                    product.as_mut_ptr(),
                    row_step as isize,
                    1,
                );
            }
        }
    }
}

/// The inner product of two slices of one length.
pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (a, b) in left.iter().zip(right) {
        for lane in 0..16 {
            lanes[lane] += a[lane] * b[lane];
        }
    }
    lanes
        .into_iter()
        .chain(left_rest.iter().zip(right_rest).map(|(a, b)| a * b))
        .sum()
}

pub fn add_scaled(totals: &mut [f32], factor: f32, values: &[f32]) {
    for (total, value) in totals.iter_mut().zip(values) {
        *total += factor * value;
    }
}
