//! Matrix products, on the floating-point units: the widest multipliers that most processors have.
//! On integers, `f64` is exact while every partial sum stays below 2^53.

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2, LinalgScalar, ShapeBuilder};

/// Row-major `values` as a matrix of so many `columns`.
///
/// # Panics
///
/// If they do not fill whole rows.
pub fn view<T>(values: &[T], columns: usize) -> ArrayView2<'_, T> {
    assert!(values.len().is_multiple_of(columns));
    ArrayView2::from_shape((values.len() / columns, columns), values).expect("they fill it")
}

/// Adds `left · right` to `product`, whose rows start `row_step` apart.
///
/// # Panics
///
/// If the three sizes do not agree.
pub fn multiply_add<T: LinalgScalar>(
    left: ArrayView2<'_, T>,
    right: ArrayView2<'_, T>,
    product: &mut [T],
    row_step: usize,
) {
    let shape = (left.nrows(), right.ncols()).strides((row_step, 1));
    let mut product = ArrayViewMut2::from_shape(shape, product).expect("the product fits");
    // The general routine pads to whole tiles, which wastes most of its work on a vector.
    if right.ncols() == 1 && left.is_standard_layout() {
        for (total, row) in product.iter_mut().zip(left.rows()) {
            *total = *total + row.dot(&right.column(0));
        }
    } else if left.nrows() == 1 && right.is_standard_layout() {
        for (&factor, row) in left.iter().zip(right.rows()) {
            product.row_mut(0).scaled_add(factor, &row);
        }
    } else {
        general_mat_mul(T::one(), &left, &right, T::one(), &mut product);
    }
}
