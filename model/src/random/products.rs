//! Random models with products, gathers and wide values.

use rand::{Rng, RngExt};

use super::{max, model_of, several_inputs, shape, table};
use crate::{
    Clamp, Coefficients, Factor, Gather, Map, Model, Op, Parameters, Product, PublicTerm, Shape,
    Sizes, Sum, Tensor, View, Zeros, limits,
};

/// A small model of several inputs, most of whose sums have products among their terms.
pub fn model_with_products(rng: &mut impl Rng) -> Model {
    let inputs = several_inputs(rng);
    model_of(rng, inputs, operation, sum)
}

fn operation(rng: &mut impl Rng, tensors: &[Tensor]) -> (Op, Parameters) {
    let input = tensors.len() - 1;
    match rng.random_range(0..10) {
        0 => (Op::Max(max(rng, tensors)), Parameters::None),
        1 if tensors[input].largest <= 1 << limits::TABLE_BITS => table(rng, tensors),
        2 | 3 => {
            let shape = shape(rng);
            let view = view(rng, tensors[input].shape.size(), shape.size());
            (Op::Gather(Gather { input, view, shape }), Parameters::None)
        }
        _ => clamp(rng, tensors),
    }
}

fn clamp(rng: &mut impl Rng, tensors: &[Tensor]) -> (Op, Parameters) {
    loop {
        // The shape of an earlier tensor lets the sum have a public term.
        let shape = if rng.random() {
            tensors[rng.random_range(0..tensors.len())].shape
        } else {
            shape(rng)
        };
        let (mut sum, coefficients) = sum(rng, tensors, shape);
        let bits = match rng.random_range(0..5) {
            0 => 0,
            1 => rng.random_range(9..=limits::CLAMP_BITS),
            _ => rng.random_range(1..9),
        };
        // Sums seldom come near their bounds, so this lets values reach both ends of the clamp.
        let shift = sum.bits.saturating_sub(bits + rng.random_range(2..9));
        coefficients.fit(&mut sum, tensors, Some(shift + bits));
        if sum.bits <= limits::SUM_BITS {
            let clamp = Clamp { sum, shift, bits };
            return (Op::Clamp(clamp), Parameters::Sum(coefficients));
        }
    }
}

/// A sum that reads the last tensor, fitted to its coefficients and within the limit.
fn sum(rng: &mut impl Rng, tensors: &[Tensor], shape: Shape) -> (Sum, Coefficients) {
    loop {
        let (mut sum, mut coefficients) = super::sum(rng, tensors, shape);
        if rng.random() {
            sum.terms.clear();
            coefficients.kernels.clear();
        }
        for (input, tensor) in tensors.iter().enumerate() {
            if tensor.shape.size() == shape.size() && rng.random() {
                let map = Map::Identity;
                sum.public_terms.push(PublicTerm { input, map });
            }
        }
        let mut input = tensors.len() - 1;
        for _ in 0..rng.random_range(usize::from(sum.terms.is_empty())..4) {
            let (product, zeros) = product(rng, tensors, input, shape);
            sum.products.push(product);
            coefficients.zeros.push(zeros);
            input = rng.random_range(0..tensors.len());
        }
        coefficients.fit(&mut sum, tensors, None);
        if sum.bits <= limits::SUM_BITS {
            return (sum, coefficients);
        }
    }
}

/// A product that reads `input`, and adds to a sum of that `shape`.
fn product(rng: &mut impl Rng, tensors: &[Tensor], input: usize, shape: Shape) -> (Product, Zeros) {
    let [groups, rows, columns, depth] = [(); 4].map(|()| rng.random_range(1..7));
    let [groups, rows, columns, depth] = match rng.random_range(0..6) {
        0 => [shape.size(), 1, 1, 1],
        1 => [groups, rows, 1, 1],
        2 => [groups, 1, columns, 1],
        3 => [groups, 1, 1, depth],
        _ => [groups, rows, columns, depth],
    };
    let sizes = Sizes {
        groups,
        rows,
        columns,
        depth,
    };
    let mut inputs = [input, rng.random_range(0..tensors.len())];
    inputs.rotate_left(rng.random_range(0..2));
    let mut product = Product {
        factors: [0, 1].map(|side| Factor {
            input: inputs[side],
            view: view(
                rng,
                tensors[inputs[side]].shape.size(),
                sizes.factors()[side],
            ),
        }),
        sizes,
        result: view(rng, sizes.results(), shape.size()),
    };
    if rows == columns && rng.random() {
        product.factors[1] = product.factors[0].clone();
    }
    let mut zeros = product
        .factors
        .each_ref()
        .map(|factor| zeros(rng, tensors[factor.input]));
    if product.is_square() {
        zeros[1] = zeros[0].clone();
    }
    (product, zeros)
}

/// All at one end, each at either end, or anywhere.
fn zeros(rng: &mut impl Rng, Tensor { shape, largest }: Tensor) -> Vec<u32> {
    let kind = rng.random_range(0..4);
    let zero = |_| match kind {
        0 => 0,
        1 => largest,
        2 => largest * rng.random_range(0..2),
        _ => rng.random_range(0..=largest),
    };
    (0..shape.channels).map(zero).collect()
}

/// So many `values` from a source of that `size`: in strides or at random, with repeats and padding.
fn view(rng: &mut impl Rng, size: usize, values: usize) -> View {
    let kind = rng.random_range(0..4);
    let stride = rng.random_range(1..4);
    let source = |index: usize| match kind {
        0 => Some(index * stride % size),
        1 => (index / stride)
            .checked_sub(1)
            .filter(|&index| index < size),
        2 => Some(rng.random_range(0..size)),
        _ => rng.random_ratio(3, 4).then(|| rng.random_range(0..size)),
    };
    let sources = (0..values).map(source);
    View::of(&Vec::from_iter(
        sources.map(|source| source.map(|index| index as u32)),
    ))
}
