//! The product of two secret tensors, as a term of a sum.

use std::ops::RangeInclusive;

use minicbor::{Decode, Encode};
use ndarray::LinalgScalar;

use crate::validate::{Checked, Checker, Quantity, Rule, require};
use crate::{Shape, Tensor, View, matrix};

/// With fewer rows, columns or summands than this, plain loops beat a matrix routine.
const LEAST_MATRIX_SIDE: usize = 4;

/// So many `groups` of matrix products: `rows × depth` times `depth × columns`.
///
/// With a depth of 1 it is a broadcast product, and with all three at 1 an elementwise one.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Product {
    /// The first gives `[group][row][depth]`, and the second `[group][column][depth]`.
    #[n(0)]
    pub factors: [Factor; 2],
    /// The sizes of the matrices.
    #[n(1)]
    pub sizes: Sizes,
    /// From `[group][row][column]` to the values of the sum.
    #[n(2)]
    pub result: View,
}

/// The sizes of a [`Product`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Sizes {
    /// Pairs of matrices, such as the heads of an attention.
    #[n(0)]
    pub groups: usize,
    /// Of the first factor and the result.
    #[n(1)]
    pub rows: usize,
    /// Of the second factor and the result.
    #[n(2)]
    pub columns: usize,
    /// Summands in each result.
    #[n(3)]
    pub depth: usize,
}

/// One side of a [`Product`]. Each channel of its tensor has a secret *zero*, which is taken off its
/// values before the view, so a factor can be negative and its padding is 0.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Factor {
    /// The tensor that is read.
    #[n(0)]
    pub input: usize,
    /// From that tensor to the matrices.
    #[n(1)]
    pub view: View,
}

/// For each factor of a [`Product`], the zero of each channel of its tensor.
pub type Zeros = [Vec<u32>; 2];

impl Sizes {
    /// The values in each factor's matrices.
    pub fn factors(self) -> [usize; 2] {
        [self.rows, self.columns].map(|side| self.groups * side * self.depth)
    }

    /// The values in the result's matrices.
    pub fn results(self) -> usize {
        self.groups * self.rows * self.columns
    }

    /// Multiply-adds.
    pub fn products(self) -> usize {
        self.results() * self.depth
    }

    /// The same product with its factors exchanged, whose results are transposed.
    pub fn flipped(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            ..self
        }
    }

    /// The product of two factors' matrices.
    pub fn multiply<T: LinalgScalar>(self, left: &[T], right: &[T]) -> Vec<T> {
        let Self {
            rows,
            columns,
            depth,
            ..
        } = self;
        let mut results = vec![T::zero(); self.results()];
        let factors = left.chunks(rows * depth).zip(right.chunks(columns * depth));
        for (results, (left, right)) in results.chunks_mut(rows * columns).zip(factors) {
            if rows.min(columns).min(depth) >= LEAST_MATRIX_SIDE {
                let [left, right] = [left, right].map(|factor| matrix::view(factor, depth));
                matrix::multiply_add(left, right.t(), results, columns);
                continue;
            }
            for (results, row) in results.chunks_mut(columns).zip(left.chunks(depth)) {
                for (result, column) in results.iter_mut().zip(right.chunks(depth)) {
                    let pairs = row.iter().zip(column);
                    *result = pairs.fold(T::zero(), |sum, (&one, &other)| sum + one * other);
                }
            }
        }
        results
    }
}

impl Factor {
    /// Its matrices, modulo 2^32, from the `values` of a tensor of that `shape`. For shares, one party
    /// gives the `zeros`, and the other none.
    pub fn matrices(&self, shape: Shape, values: &[u32], zeros: &[u32]) -> Vec<u32> {
        let mut signed = values.to_vec();
        for (plane, &zero) in signed.chunks_mut(shape.area()).zip(zeros) {
            for value in plane {
                *value = value.wrapping_sub(zero);
            }
        }
        self.view.apply(&signed)
    }
}

impl Product {
    /// Whether each result is a sum of squares. Both factors then have the same zeros.
    pub fn is_square(&self) -> bool {
        self.factors[0] == self.factors[1] && self.sizes.rows == 1 && self.sizes.columns == 1
    }

    /// Bounds on its values, over all that the `tensors` could hold. They include 0.
    pub fn bounds(&self, zeros: &Zeros, tensors: &[Tensor]) -> RangeInclusive<i128> {
        // The least and the greatest value of each factor.
        let [[left_low, left_high], [right_low, right_high]] = [0, 1].map(|side| {
            let largest = i128::from(tensors[self.factors[side].input].largest);
            let zeros = zeros[side].iter().copied().map(i128::from);
            let (least, most) = (zeros.clone().min(), zeros.max());
            [-most.unwrap_or(0), largest - least.unwrap_or(0)]
        });
        let depth = self.sizes.depth as i128;
        let least = if self.is_square() {
            0
        } else {
            (left_low * right_high).min(left_high * right_low)
        };
        let most = (left_low * right_low).max(left_high * right_high);
        depth * least..=depth * most
    }

    /// What it adds to its sum, given the `values` of the `tensors`.
    pub fn apply(&self, zeros: &Zeros, tensors: &[Tensor], values: &[Vec<u32>]) -> Vec<f64> {
        let [left, right] = [0, 1].map(|side| {
            let factor = &self.factors[side];
            let shape = tensors[factor.input].shape;
            let signed = factor.matrices(shape, &values[factor.input], &zeros[side]);
            let as_float = |value: u32| f64::from(value.cast_signed());
            signed.into_iter().map(as_float).collect::<Vec<_>>()
        });
        self.result.apply(&self.sizes.multiply(&left, &right))
    }

    pub(crate) fn check(&self, output: Shape, checker: &mut Checker) -> Checked {
        let Sizes {
            groups,
            rows,
            columns,
            depth,
        } = self.sizes;
        let sides = [groups, rows, columns, depth];
        require(!sides.contains(&0), Rule::Shape)?;
        let products = sides.into_iter().fold(1, usize::saturating_mul);
        checker.count(Quantity::Products, products)?;
        checker.count(Quantity::Reads, self.sizes.results())?;
        for (factor, size) in self.factors.iter().zip(self.sizes.factors()) {
            let input = checker.tensor(factor.input)?;
            checker.count(Quantity::Reads, input.shape.size())?;
            factor.view.check(size, checker)?;
        }
        self.result.check(output.size(), checker)
    }

    /// Whether there is a zero for each channel, within its values, and the same for both factors of a square.
    pub(crate) fn accepts_zeros(&self, zeros: &Zeros, tensors: &[Tensor]) -> bool {
        let fits = |(factor, zeros): (&Factor, &Vec<u32>)| {
            let Tensor { shape, largest } = tensors[factor.input];
            zeros.len() == shape.channels && zeros.iter().all(|&zero| zero <= largest)
        };
        self.factors.iter().zip(zeros).all(fits) && (!self.is_square() || zeros[0] == zeros[1])
    }
}
