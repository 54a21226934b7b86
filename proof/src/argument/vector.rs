//! Vectors of elements, on all cores where they are long.

use rayon::prelude::*;

use super::{Field, Small, Wide};

/// Fewer multiplications than this are not worth another thread.
pub const GRAIN: usize = 512;
/// So many unreduced sums stay in the first cache while rows stream past.
const COLUMNS_AT_ONCE: usize = 256;

/// So many elements share one inversion.
const INVERSES_AT_ONCE: usize = 8 * GRAIN;

/// `element(0)`, `element(1)` and so on.
pub fn generate(length: usize, element: impl Fn(usize) -> Field + Send + Sync) -> Vec<Field> {
    let indices = (0..length).into_par_iter().with_min_len(GRAIN);
    indices.map(element).collect()
}

/// The shorter vector counts as padded with zeros.
pub fn dot(one: &[Field], other: &[Field]) -> Field {
    let pairs = one.par_iter().zip(other).with_min_len(GRAIN);
    pairs.map(|(&one, &other)| one * other).sum()
}

/// Every product of a `slow` and a `fast` element, with the latter changing fastest.
pub fn outer(slow: &[Field], fast: &[Field]) -> Vec<Field> {
    generate(slow.len() * fast.len(), |index| {
        slow[index / fast.len()] * fast[index % fast.len()]
    })
}

pub fn scaled(vector: &[Field], factor: Field) -> Vec<Field> {
    generate(vector.len(), |index| vector[index] * factor)
}

/// Of elements that are not zero.
pub fn inverses(elements: &[Field]) -> Vec<Field> {
    elements
        .par_chunks(INVERSES_AT_ONCE)
        .flat_map_iter(Field::inverses)
        .collect()
}

/// Adds `term(index)` to each total.
pub fn add_each(totals: &mut [Field], term: impl Fn(usize) -> Field + Send + Sync) {
    let totals = totals.par_iter_mut().enumerate().with_min_len(GRAIN);
    totals.for_each(|(index, total)| *total += term(index));
}

/// The weighted sum of fewer than 2^31 `rows`, which are of one length.
pub fn combine<T: Small>(rows: &[(Field, &[T])]) -> Vec<Field> {
    // Each multiplier is below 2^32, so their sum is within what `Wide` takes.
    debug_assert!(rows.len() < 1 << 31);
    let width = rows.first().map_or(0, |(_, row)| row.len());
    let total_weight: Field = rows.iter().map(|&(weight, _)| weight).sum();
    let excess = total_weight.times(T::OFFSET);
    let mut combined = vec![Field::ZERO; width];
    let blocks = combined.par_chunks_mut(COLUMNS_AT_ONCE).enumerate();
    blocks.for_each(|(block, combined)| {
        let mut sums = vec![Wide::default(); combined.len()];
        for &(weight, row) in rows {
            for (sum, value) in sums.iter_mut().zip(&row[block * COLUMNS_AT_ONCE..]) {
                sum.add(weight, value.unsigned());
            }
        }
        for (element, sum) in combined.iter_mut().zip(sums) {
            *element = sum.reduce() - excess;
        }
    });
    combined
}
