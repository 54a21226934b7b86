//! Exact integer matrix products on the floating-point units, which are the widest multipliers
//! that most processors have. Results are exact while every partial sum stays below 2^53.

/// Adds `left · right` to `product`. All three are row-major, and `right` has `columns` columns.
///
/// # Panics
///
/// If the three sizes do not agree.
#[expect(unsafe_code, reason = "matrixmultiply takes raw pointers")]
pub fn multiply_add(left: &[f64], right: &[f64], product: &mut [f64], columns: usize) {
    let (rows, inner) = (product.len() / columns, right.len() / columns);
    assert!(
        left.len() == rows * inner
            && product.len() == rows * columns
            && right.len() == inner * columns
    );
    let (inner_step, column_step) = (inner as isize, columns as isize);
    // SAFETY: the assertion bounds every index, and `product` is borrowed exclusively.
    unsafe {
        matrixmultiply::dgemm(
            rows,
            inner,
            columns,
            1.0,
            left.as_ptr(),
            inner_step,
            1,
            right.as_ptr(),
            column_step,
            1,
            1.0,
            product.as_mut_ptr(),
            column_step,
            1,
        );
    }
}
