//! The linear stage: its checks, its range and its reference.

use std::ops::{Range, RangeInclusive};

use minicbor::{Decode, Encode};
use rayon::prelude::*;
use zeroize::Zeroize;

use crate::validate::{Checked, Checker, Quantity, Rule, require, within};
use crate::{Pool, Product, PublicTerm, Shape, Tensor, Term, Zeros, limits};

/// A linear stage: a bias plus any number of convolutions, public maps and products.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Sum {
    /// The shape of the result.
    #[n(0)]
    pub shape: Shape,
    /// The convolutions. A residual addition or a concatenation is one more term.
    #[n(1)]
    pub terms: Vec<Term>,
    /// The two's-complement width that holds the result for every input.
    #[n(2)]
    pub bits: u32,
    /// No output channel's weights have a Euclidean norm above `2^norm_bits`.
    #[n(3)]
    pub norm_bits: u32,
    /// The terms that have no weights.
    #[cbor(n(4), skip_if = "Vec::is_empty")]
    pub public_terms: Vec<PublicTerm>,
    /// The terms that multiply two tensors.
    #[cbor(n(5), skip_if = "Vec::is_empty")]
    pub products: Vec<Product>,
}

impl Sum {
    /// A sum of convolutions, whose widths are left to [`Coefficients::fit`].
    pub fn new(shape: Shape, terms: Vec<Term>) -> Self {
        Self {
            shape,
            terms,
            bits: 0,
            norm_bits: 0,
            public_terms: Vec::new(),
            products: Vec::new(),
        }
    }

    /// The values that [`Sum::bits`] can hold.
    pub fn range(&self) -> Range<i64> {
        let half = 1 << (self.bits - 1);
        -half..half
    }

    /// Multiplications by a weight in one query, those on padding included.
    pub fn multiplications(&self) -> usize {
        self.terms.iter().map(Term::weights).sum::<usize>() * self.shape.area()
    }

    /// Whether its widths are within the [`limits`].
    pub fn is_within_limits(&self) -> bool {
        self.check_widths().is_ok()
    }

    fn check_widths(&self) -> Checked {
        require((2..=limits::SUM_BITS).contains(&self.bits), Rule::WideSum)?;
        let noise_bits = self
            .norm_bits
            .max(limits::LEAST_NORM_BITS)
            .saturating_add(self.bits);
        require(noise_bits <= limits::NOISE_BITS, Rule::LargeWeights)
    }

    /// The tensors that it reads.
    pub fn inputs(&self) -> Vec<usize> {
        let public = self.public_terms.iter().map(|term| term.input);
        let factors = self.products.iter().flat_map(|product| &product.factors);
        self.terms
            .iter()
            .map(|term| term.input)
            .chain(public)
            .chain(factors.map(|factor| factor.input))
            .collect()
    }

    pub(crate) fn check(&self, checker: &mut Checker) -> Checked {
        checker.shape(self.shape)?;
        self.check_widths()?;
        let terms = self.terms.len() + self.public_terms.len() + self.products.len();
        require(terms > 0, Rule::NoTerms)?;
        within(Quantity::Terms, terms)?;
        for term in &self.public_terms {
            term.check(self.shape, checker)?;
        }
        for product in &self.products {
            product.check(self.shape, checker)?;
        }
        for term in &self.terms {
            term.check(self.shape, checker)?;
        }
        Ok(())
    }
}

/// The weights and bias of a [`Sum`].
#[derive(Clone, Encode, Decode, Zeroize)]
pub struct Coefficients {
    /// The weights of each term.
    #[n(0)]
    pub kernels: Vec<Vec<i32>>,
    /// One for each value of the result, since folding across zero padding makes it vary by position.
    #[n(1)]
    pub bias: Vec<i32>,
    /// Those of each product.
    #[cbor(n(2), skip_if = "Vec::is_empty")]
    pub zeros: Vec<Zeros>,
}

impl Coefficients {
    /// Those of a sum without products.
    pub fn new(kernels: Vec<Vec<i32>>, bias: Vec<i32>) -> Self {
        Self {
            kernels,
            bias,
            zeros: Vec::new(),
        }
    }

    /// Bounds on the sum over all values that the `tensors` could hold.
    pub fn bounds(&self, sum: &Sum, tensors: &[Tensor]) -> RangeInclusive<i128> {
        // The least and the most that the terms with weights add to each channel.
        let mut reach = vec![(0i128, 0i128); sum.shape.channels];
        for (term, kernel) in sum.terms.iter().zip(&self.kernels) {
            let gain = i128::from(term.pool.as_ref().map_or(1, Pool::gain));
            let largest = i128::from(tensors[term.input].largest) * gain;
            for (row, (low, high)) in kernel
                .chunks_exact(term.fan_in())
                .zip(&mut reach[term.outputs.clone()])
            {
                if term.is_look_up {
                    *low += i128::from(row.iter().copied().fold(0, i32::min));
                    *high += i128::from(row.iter().copied().fold(0, i32::max));
                    continue;
                }
                let total = |part: fn(i32) -> i32| {
                    i128::from(row.iter().map(|&w| i64::from(part(w))).sum::<i64>())
                };
                *low += total(|w| w.min(0)) * largest;
                *high += total(|w| w.max(0)) * largest;
            }
        }
        let public: Vec<_> = sum
            .public_terms
            .iter()
            .map(|term| {
                (
                    term.map.counts(sum.shape.size()),
                    u64::from(tensors[term.input].largest) << term.map.shift(),
                )
            })
            .collect();
        let (mut least, mut most) = (i128::MAX, i128::MIN);
        for (index, &bias) in self.bias.iter().enumerate() {
            let (mut low, mut high) = reach[index / sum.shape.area()];
            for (counts, largest) in &public {
                let [subtracted, added] = counts[index];
                low -= subtracted as i128 * i128::from(*largest);
                high += added as i128 * i128::from(*largest);
            }
            least = least.min(low + i128::from(bias));
            most = most.max(high + i128::from(bias));
        }
        for (product, zeros) in sum.products.iter().zip(&self.zeros) {
            let (low, high) = product.bounds(zeros, tensors).into_inner();
            least += low;
            most += high;
        }
        least..=most
    }

    /// The least [`Sum::norm_bits`] that covers these weights.
    pub fn norm_bits(&self, sum: &Sum) -> u32 {
        let mut squares = vec![0u128; sum.shape.channels];
        for (term, kernel) in sum.terms.iter().zip(&self.kernels) {
            for (row, total) in kernel
                .chunks_exact(term.fan_in())
                .zip(&mut squares[term.outputs.clone()])
            {
                *total += row
                    .iter()
                    .map(|&w| u128::from(u64::from(w.unsigned_abs()).pow(2)))
                    .sum::<u128>();
            }
        }
        let largest_square = squares.into_iter().max().unwrap_or(0);
        let square_bits = largest_square.next_power_of_two().ilog2();
        square_bits.div_ceil(2)
    }

    /// Sets the widths of `sum` to the least that hold for these weights.
    ///
    /// `clamped_bits` is `shift + bits` of the clamp that follows, if one does.
    pub fn fit(&self, sum: &mut Sum, tensors: &[Tensor], clamped_bits: Option<u32>) {
        let (least, most) = self.bounds(sum, tensors).into_inner();
        // A clamp needs room below the least sum, and two bits above its own: see `Clamp::sum_range`.
        let (margin, least_bits) = clamped_bits.map_or((0, 2), |bits| (1 << bits, bits + 2));
        let half_range = (margin - least).max(most + 1).max(1).unsigned_abs();
        sum.bits = least_bits.max(signed_bits(half_range));
        sum.norm_bits = self.norm_bits(sum);
    }

    /// The value of `sum`, given the `values` of the `tensors` that it reads.
    pub fn apply(&self, sum: &Sum, tensors: &[Tensor], values: &[Vec<u32>]) -> Vec<i32> {
        let area = sum.shape.area();
        // A sum's range bounds every partial sum by 2^32, so floats hold them exactly.
        const { assert!(limits::SUM_BITS < 32) };
        let mut totals = floats(&self.bias);
        for (term, kernel) in sum.terms.iter().zip(&self.kernels) {
            let input = tensors[term.input].shape;
            let totals = &mut totals[term.outputs.start * area..term.outputs.end * area];
            if term.is_look_up {
                let entries = term.entries(input, &values[term.input], |value| value as u8);
                term.add_entries(kernel, &entries, totals);
                continue;
            }
            let shape = term.source_shape(input);
            let source = term.source(input, &values[term.input]);
            totals
                .par_chunks_mut(term.group_outputs() * area)
                .zip(kernel.par_chunks(term.group_outputs() * term.fan_in()))
                .zip(source.par_chunks(term.group_inputs() * shape.area()))
                .for_each(|((totals, kernel), source)| {
                    term.convolve_group(&floats(kernel), shape, &floats(source), sum.shape, totals);
                });
        }
        for term in &sum.public_terms {
            for (total, value) in totals.iter_mut().zip(term.map.apply(&values[term.input])) {
                *total += f64::from(value.cast_signed()) * f64::from(1 << term.map.shift());
            }
        }
        for (product, zeros) in sum.products.iter().zip(&self.zeros) {
            for (total, value) in totals.iter_mut().zip(product.apply(zeros, tensors, values)) {
                *total += value;
            }
        }
        totals
            .into_iter()
            .map(|total| total as i64 as i32)
            .collect()
    }

    /// Checks that these fit `sum`, and keep it within `allowed`.
    pub(crate) fn check(&self, sum: &Sum, allowed: Range<i64>, tensors: &[Tensor]) -> Checked {
        let kernels_fit = self
            .kernels
            .iter()
            .map(Vec::len)
            .eq(sum.terms.iter().map(Term::weights));
        let zeros_fit = self.zeros.len() == sum.products.len()
            && sum
                .products
                .iter()
                .zip(&self.zeros)
                .all(|(one, zeros)| one.accepts_zeros(zeros, tensors));
        require(
            kernels_fit && zeros_fit && self.bias.len() == sum.shape.size(),
            Rule::WeightsShape,
        )?;
        let (least, most) = self.bounds(sum, tensors).into_inner();
        require(
            least >= allowed.start.into() && most < allowed.end.into(),
            Rule::Overflow,
        )?;
        require(self.norm_bits(sum) <= sum.norm_bits, Rule::Norm)
    }
}

/// The narrowest two's-complement width that holds `-half_range..half_range`.
pub(crate) fn signed_bits(half_range: u128) -> u32 {
    half_range.next_power_of_two().ilog2() + 1
}

fn floats<T: Copy + Into<f64>>(integers: &[T]) -> Vec<f64> {
    integers.iter().map(|&integer| integer.into()).collect()
}
