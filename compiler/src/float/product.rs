//! The product of two tensors in floating point, forwards and backwards.

use onn_model::{Product, Sizes, View};

/// The product of the `values` of its two tensors.
pub fn multiply(product: &Product, values: [&[f32]; 2]) -> Vec<f32> {
    let [left, right] = matrices(product, values);
    product.result.apply(&product.sizes.multiply(&left, &right))
}

/// Adds to the `gradients` of the tensors what follows from the `gradient` of a product of their `values`.
pub fn propagate(
    product: &Product,
    values: &[Vec<f32>],
    gradient: &[f32],
    gradients: &mut [Vec<f32>],
) {
    let sizes = product.sizes;
    let mut of_results = vec![0.0; sizes.results()];
    scatter(&product.result, gradient, &mut of_results);
    let of_flipped = transposed(&of_results, sizes.rows, sizes.columns);
    let inputs = product.factors.each_ref().map(|own| &*values[own.input]);
    let [left, right] = matrices(product, inputs);
    let sides = [
        (sizes, of_results, right),
        (sizes.flipped(), of_flipped, left),
    ];
    for (factor, (sizes, of_results, other)) in product.factors.iter().zip(sides) {
        let backwards = Sizes {
            columns: sizes.depth,
            depth: sizes.columns,
            ..sizes
        };
        let other = transposed(&other, sizes.columns, sizes.depth);
        let own = backwards.multiply(&of_results, &other);
        scatter(&factor.view, &own, &mut gradients[factor.input]);
    }
}

/// The transpose of [`View::apply`]: adds each of `values` to the total that it would be read from.
pub fn scatter(view: &View, values: &[f32], totals: &mut [f32]) {
    for (source, value) in view.sources(totals.len()).into_iter().zip(values) {
        if let Some(source) = source {
            totals[source as usize] += value;
        }
    }
}

/// The group, row and column of one of a product's results.
pub fn coordinates(sizes: Sizes, result: u32) -> [usize; 3] {
    let line = result as usize / sizes.columns;
    let column = result as usize % sizes.columns;
    [line / sizes.rows, line % sizes.rows, column]
}

/// The line, counted through all groups, that a `result` reads of the factor on this `side`.
pub fn factor_line(sizes: Sizes, result: u32, side: usize) -> usize {
    let [group, row, column] = coordinates(sizes, result);
    match side {
        0 => group * sizes.rows + row,
        _ => group * sizes.columns + column,
    }
}

fn matrices(product: &Product, values: [&[f32]; 2]) -> [Vec<f32>; 2] {
    [0, 1].map(|side| product.factors[side].view.apply(values[side]))
}

/// Each of some matrices of that size, transposed.
fn transposed(matrices: &[f32], rows: usize, columns: usize) -> Vec<f32> {
    if rows == 1 || columns == 1 {
        return matrices.to_vec();
    }
    let mut flipped = Vec::with_capacity(matrices.len());
    for matrix in matrices.chunks(rows * columns) {
        for column in 0..columns {
            flipped.extend(matrix[column..].iter().step_by(columns));
        }
    }
    flipped
}
