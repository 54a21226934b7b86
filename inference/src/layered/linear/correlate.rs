//! The weights of a stage applied to wide words: the server's share of a query, and the hint.
//!
//! Words are cut into limbs and weights into digits, of 16 bits at most, for the
//! [kernel](super::kernel). The cuts follow the plan's public bounds. No weight is skipped or branched on.

use std::ops::Range;

use garble_core::simd::vectorized;
use onn_model::Sum;
use rayon::prelude::*;

use super::GRAIN;
use super::kernel::{COLUMNS, Inputs, Kernel, PAIRS, ROWS, Weights};

/// Taps in one product of the kernel.
const DEPTH: usize = 2 * PAIRS;

/// With fewer output channels in a group, most of the kernel's rows would be idle.
const LEAST_ROWS: usize = 3;

/// The bits of the kernel's operands, with their sign.
const OPERAND_BITS: u32 = i16::BITS;

/// A sum's weights, and the words that they slide over.
pub struct Correlation<'a> {
    sum: &'a Sum,
    weight_bits: u32,
    kernels: &'a [Vec<i32>],
    taps: &'a [Vec<usize>],
    words: Vec<u64>,
    bits: u32,
    limbs: Vec<Limb>,
}

/// Some bits of every word, as a signed number.
struct Limb {
    shift: u32,
    values: Vec<i16>,
}

/// A row of totals for each of some output channels.
pub struct Totals {
    values: Vec<u64>,
    columns: usize,
    row_step: usize,
}

impl Totals {
    pub fn row(&self, row: usize) -> &[u64] {
        &self.values[row * self.row_step..][..self.columns]
    }
}

impl<'a> Correlation<'a> {
    /// Results are right modulo `2^bits`. `taps` has an index into `words` for each weight of a row
    /// of each group of each term. No weight's magnitude is above `2^weight_bits`.
    pub fn new(
        sum: &'a Sum,
        weight_bits: u32,
        kernels: &'a [Vec<i32>],
        taps: &'a [Vec<usize>],
        words: Vec<u64>,
        bits: u32,
    ) -> Self {
        let needs_limbs = sum
            .terms
            .iter()
            .any(|term| term.group_outputs() >= LEAST_ROWS);
        let limbs = if needs_limbs {
            split(&words, &limb_bits(sum.norm_bits, bits))
        } else {
            Vec::new()
        };
        Self {
            sum,
            weight_bits,
            kernels,
            taps,
            words,
            bits,
            limbs,
        }
    }

    /// For each of `channels`, `Σ weight · words[tap + i]` for each `i` below `columns`.
    pub fn apply(&self, channels: Range<usize>, columns: usize) -> Totals {
        // Rows that are a power of two apart would evict each other from the cache.
        let row_step = columns.next_multiple_of(COLUMNS) | COLUMNS;
        let mut values = vec![0; channels.len() * row_step];
        for ((term, kernel), taps) in self.sum.terms.iter().zip(self.kernels).zip(self.taps) {
            let fan_in = term.fan_in();
            let group_outputs = term.group_outputs();
            let mut channel = channels.start.max(term.outputs.start);
            while channel < channels.end.min(term.outputs.end) {
                let row = channel - term.outputs.start;
                let rows = (group_outputs - row % group_outputs).min(channels.end - channel);
                let weights = &kernel[row * fan_in..][..rows * fan_in];
                let taps = &taps[row / group_outputs * fan_in..][..fan_in];
                let totals =
                    &mut values[(channel - channels.start) * row_step..][..rows * row_step];
                vectorized(
                    #[inline(always)]
                    || {
                        if group_outputs >= LEAST_ROWS {
                            self.add_by_limbs(weights, taps, columns, totals, row_step)
                        } else {
                            self.add_by_words(weights, taps, columns, totals, row_step)
                        }
                    },
                );
                channel += rows;
            }
        }
        Totals {
            values,
            columns,
            row_step,
        }
    }

    #[inline(always)]
    fn add_by_words(
        &self,
        weights: &[i32],
        taps: &[usize],
        columns: usize,
        totals: &mut [u64],
        row_step: usize,
    ) {
        for (totals, row) in totals
            .chunks_exact_mut(row_step)
            .zip(weights.chunks_exact(taps.len()))
        {
            for (&weight, &tap) in row.iter().zip(taps) {
                for (total, word) in totals.iter_mut().zip(&self.words[tap..][..columns]) {
                    *total = total.wrapping_add(word.wrapping_mul(weight as u64));
                }
            }
        }
    }

    #[inline(always)]
    fn add_by_limbs(
        &self,
        weights: &[i32],
        taps: &[usize],
        columns: usize,
        totals: &mut [u64],
        row_step: usize,
    ) {
        let kernel = Kernel::best();
        let fan_in = taps.len();
        let blocks = (weights.len() / fan_in).div_ceil(ROWS);
        // A sum's range and the limit on the noise keep every weight below 2^30, which two digits hold.
        let digit_shifts: &[u32] = if self.weight_bits < OPERAND_BITS - 1 {
            &[0]
        } else {
            &[0, OPERAND_BITS]
        };
        let mut digits: Vec<Weights> = bytemuck::zeroed_vec(digit_shifts.len() * blocks);
        let mut inputs = vec![[0; COLUMNS]; fan_in.min(DEPTH).div_ceil(2)];
        for (taps, first_tap) in taps.chunks(DEPTH).zip((0..).step_by(DEPTH)) {
            for (digits, &shift) in digits.chunks_exact_mut(blocks).zip(digit_shifts) {
                for (digits, row) in digits
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(weights.chunks_exact(fan_in))
                {
                    take_digits(
                        &row[first_tap..][..taps.len()],
                        shift,
                        digits.as_flattened_mut(),
                    );
                }
            }
            let inputs = &mut inputs[..taps.len().div_ceil(2)];
            for column in (0..columns).step_by(COLUMNS) {
                for limb in &self.limbs {
                    gather(&limb.values[column..], taps, inputs);
                    for (digits, digit_shift) in digits.chunks_exact(blocks).zip(digit_shifts) {
                        let shift = limb.shift + digit_shift;
                        if shift >= self.bits {
                            continue;
                        }
                        for (digits, totals) in
                            digits.iter().zip(totals.chunks_mut(ROWS * row_step))
                        {
                            let product = kernel.multiply(digits, inputs);
                            for (totals, product) in totals.chunks_mut(row_step).zip(&product) {
                                add_shifted(product, shift, &mut totals[column..][..COLUMNS]);
                            }
                        }
                    }
                }
            }
        }
    }
}

/// The bits of each limb of a word of so many `bits`.
///
/// The kernel's totals are right modulo 2^32, which is enough for a limb within 32 bits of the top. A
/// lower limb must not overflow. No digit is larger than its weight or than 2^15, so the magnitudes of
/// 512 digits add up to at most `2^(norm_bits + 4.5)`, by Cauchy-Schwarz, and to at most 2^24. With
/// limbs of `27 − min(norm_bits, 20)` bits, sign included, a total is then at most 2^30.5.
fn limb_bits(norm_bits: u32, bits: u32) -> Vec<Range<u32>> {
    const _: () = assert!(DEPTH <= 512);
    let exact_width = (27 - norm_bits.min(20)).min(OPERAND_BITS);
    let mut limbs = Vec::new();
    let mut shift = 0;
    while shift < bits {
        let may_wrap = shift + i32::BITS >= bits;
        let width = if may_wrap { OPERAND_BITS } else { exact_width };
        limbs.push(shift..bits.min(shift + width));
        shift += width;
    }
    limbs
}

fn split(words: &[u64], limbs: &[Range<u32>]) -> Vec<Limb> {
    // Adding half of each limb's range to the word, and taking it off the limb, makes the limbs signed.
    let halves: u64 = limbs.iter().map(|bits| 1 << (bits.end - 1)).sum();
    let limb = |bits: &Range<u32>| {
        let shift = bits.start;
        let mask = (1 << bits.len()) - 1;
        let half = 1 << (bits.len() - 1);
        // The kernel reads whole runs of columns, so it may pass the last word.
        let mut values = vec![0; words.len() + COLUMNS];
        vectorized(
            #[inline(always)]
            || {
                for (value, word) in values.iter_mut().zip(words) {
                    let unsigned = (word.wrapping_add(halves) >> shift) & mask;
                    *value = unsigned.wrapping_sub(half) as i16;
                }
            },
        );
        Limb { shift, values }
    };
    limbs
        .par_iter()
        .with_min_len(GRAIN.div_ceil(words.len()))
        .map(limb)
        .collect()
}

/// The signed digit of each weight at bit 0 or 16, and a zero to complete the last pair.
#[inline(always)]
fn take_digits(weights: &[i32], shift: u32, digits: &mut [i16]) {
    // A negative low digit borrows from the high one.
    let borrow = (1 << shift) / 2;
    for (digit, weight) in digits.iter_mut().zip(weights) {
        *digit = (weight.wrapping_add(borrow) >> shift) as i16;
    }
    if let Some(digit) = digits.get_mut(weights.len()) {
        *digit = 0;
    }
}

/// The values that each pair of taps reads for one run of columns.
#[inline(always)]
fn gather(values: &[i16], taps: &[usize], inputs: &mut [Inputs]) {
    for (inputs, taps) in inputs.iter_mut().zip(taps.chunks(2)) {
        let first = &values[taps[0]..][..COLUMNS];
        let second = &values[taps[taps.len() - 1]..][..COLUMNS];
        let mut pairs = [0; COLUMNS];
        for (pair, (&first, &second)) in pairs.iter_mut().zip(first.iter().zip(second)) {
            *pair = i32::from(first as u16) | (i32::from(second) << OPERAND_BITS);
        }
        *inputs = pairs;
    }
}

#[inline(always)]
fn add_shifted(product: &[i32; COLUMNS], shift: u32, totals: &mut [u64]) {
    for (total, &value) in totals.iter_mut().zip(product) {
        *total = total.wrapping_add((value as u64) << shift);
    }
}

#[cfg(test)]
mod tests {
    use onn_model::{Shape, Term, Window};
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn limbs_and_digits_give_the_product_of_whole_words_at_every_extreme() {
        let mut rng = StdRng::seed_from_u64(1);
        for (norm_bits, bits) in
            (5..=22).flat_map(|norm| [24, 33, 45, 48, 54].map(|bits| (norm, bits)))
        {
            let fan_in = 2 * DEPTH + 1;
            let term = Term {
                input: 0,
                channels: 0..fan_in,
                pool: None,
                window: Window::dense(1, 1),
                groups: 1,
                outputs: 0..5,
                is_look_up: false,
            };
            let sum = Sum {
                public_terms: Vec::new(),
                products: Vec::new(),
                shape: Shape::new(5, 1, 1),
                terms: vec![term],
                bits: 0,
                norm_bits,
            };
            // A row spends its whole norm on one product's taps, on one tap, or at random.
            let even = (f64::from(1 << norm_bits) / (DEPTH as f64).sqrt()) as i32;
            let mut kernel = vec![0; 5 * fan_in];
            kernel[..DEPTH].fill(even);
            kernel[fan_in..][..DEPTH].fill(-even);
            kernel[3 * fan_in - 1] = 1 << norm_bits;
            kernel[3 * fan_in] = -1 << norm_bits;
            kernel[4 * fan_in..].fill_with(|| rng.random_range(-even / 2..=even / 2));
            let halves: u64 = limb_bits(norm_bits, bits)
                .iter()
                .map(|bits| 1 << (bits.end - 1))
                .sum();
            let words: Vec<u64> = (0..fan_in)
                .flat_map(|_| [halves.wrapping_neg(), !halves, rng.random()])
                .collect();
            let taps = [(0..fan_in).map(|tap| 3 * tap).collect()];
            let kernels = [kernel];
            let correlation = Correlation::new(&sum, norm_bits, &kernels, &taps, words, bits);
            let totals = correlation.apply(0..5, 3);
            let mut expected = [0; 15];
            correlation.add_by_words(&kernels[0], &taps[0], 3, &mut expected, 3);
            for (total, expected) in (0..5).flat_map(|row| totals.row(row)).zip(expected) {
                assert_eq!(
                    total.wrapping_sub(expected) << (64 - bits),
                    0,
                    "{norm_bits} {bits}"
                );
            }
        }
    }
}
