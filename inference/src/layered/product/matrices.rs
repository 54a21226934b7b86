//! Arithmetic on one party's own matrices.

use garble_core::simd::vectorized;
use onn_model::Sizes;
use rayon::prelude::*;

/// Multiply-adds that are worth a task of their own.
const GRAIN: usize = 1 << 16;

/// The products, modulo 2^32, of any number of groups.
pub fn multiply(sizes: Sizes, [left, right]: [&[u32]; 2]) -> Vec<u32> {
    let Sizes {
        rows,
        columns,
        depth,
        ..
    } = sizes;
    let mut results = vec![0; left.len() / depth * columns];
    let together = GRAIN.div_ceil(columns * depth);
    let tasks = results
        .par_chunks_mut(together * columns)
        .zip(left.par_chunks(together * depth));
    tasks.enumerate().for_each(|(task, (results, left))| {
        vectorized(
            #[inline(always)]
            || {
                let pairs = results
                    .chunks_exact_mut(columns)
                    .zip(left.chunks_exact(depth));
                for (index, (results, row)) in (task * together..).zip(pairs) {
                    let matrix = &right[index / rows * columns * depth..];
                    for (result, column) in results.iter_mut().zip(matrix.chunks(depth)) {
                        *result = dot(row, column);
                    }
                }
            },
        );
    });
    results
}

#[inline(always)]
fn dot(row: &[u32], column: &[u32]) -> u32 {
    let mut sum = 0u32;
    for (one, other) in row.iter().zip(column) {
        sum = sum.wrapping_add(one.wrapping_mul(*other));
    }
    sum
}

/// Each of some `matrices` of so many `rows` and `columns`, transposed.
pub fn transposed<T: Copy>(matrices: &[T], rows: usize, columns: usize) -> Vec<T> {
    if rows == 1 || columns == 1 {
        return matrices.to_vec();
    }
    let mut results = Vec::with_capacity(matrices.len());
    for matrix in matrices.chunks_exact(rows * columns) {
        for column in 0..columns {
            results.extend(matrix[column..].iter().step_by(columns));
        }
    }
    results
}
