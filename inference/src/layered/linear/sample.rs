//! The distributions of ring-LWE, drawn in constant time from a stream of random bytes.

use garble_core::simd::vectorized;
use rand::Rng;
use rand::rngs::ThreadRng;
use zeroize::Zeroizing;

/// An error is the difference of two counts of so many coin flips: variance 10.5, deviation 3.24.
pub const ERROR_FLIPS: u32 = 21;

const _: () = assert!(2 * ERROR_FLIPS <= u64::BITS, "one word holds all flips");

/// The public polynomial `a_index` of a ring.
pub fn public_polynomial(seed: &[u8; 32], degree: usize, index: usize) -> Vec<u64> {
    Sampler::new(seed, degree, index).uniform(degree)
}

pub enum Sampler {
    /// The BLAKE3 output stream for a key and a purpose.
    Keyed(Zeroizing<blake3::OutputReader>),
    /// ChaCha, keyed by the operating system.
    Fresh(ThreadRng),
}

impl Sampler {
    pub fn new(key: &[u8; 32], family: usize, index: usize) -> Self {
        let purpose = [family as u64, index as u64];
        let mut hasher = Zeroizing::new(blake3::Hasher::new_keyed(key));
        Self::Keyed(
            hasher
                .update(bytemuck::bytes_of(&purpose))
                .finalize_xof()
                .into(),
        )
    }

    /// A stream that is never repeated.
    pub fn fresh() -> Self {
        Self::Fresh(rand::rng())
    }

    fn fill(&mut self, bytes: &mut [u8]) {
        match self {
            Self::Keyed(stream) => stream.fill(bytes),
            Self::Fresh(stream) => stream.fill_bytes(bytes),
        }
    }

    fn uniform(&mut self, count: usize) -> Vec<u64> {
        let mut words = vec![0; count];
        self.fill(bytemuck::cast_slice_mut(&mut words));
        words
    }

    /// Each of −1, 0 and 1 with probability a third, to within 2^-64.
    pub fn ternary(&mut self, count: usize) -> Zeroizing<Vec<i8>> {
        let words = Zeroizing::new(self.uniform(count));
        let third_of = |word: u64| ((u128::from(word) * 3) >> u64::BITS) as i8;
        Zeroizing::new(words.iter().map(|&word| third_of(word) - 1).collect())
    }

    /// Fills `values` with uniform integers of so many `bits`, at most 8, in two's complement.
    pub fn signed(&mut self, bits: u32, values: &mut [i8]) {
        debug_assert!((1..=i8::BITS).contains(&bits));
        self.fill(bytemuck::cast_slice_mut(values));
        for value in values {
            *value >>= i8::BITS - bits;
        }
    }

    /// Adds an error to each of `values`.
    pub fn add_errors(&mut self, values: &mut [u64]) {
        let words = Zeroizing::new(self.uniform(values.len()));
        vectorized(
            #[inline(always)]
            || {
                for (value, word) in values.iter_mut().zip(words.iter()) {
                    let flips = word >> (u64::BITS - 2 * ERROR_FLIPS);
                    let heads = flips.count_ones();
                    *value = value
                        .wrapping_add(heads.into())
                        .wrapping_sub(ERROR_FLIPS.into());
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_and_errors_have_their_stated_distributions() {
        const COUNT: usize = 1 << 18;
        let mut sampler = Sampler::new(&[7; 32], 0, 0);
        let secret = sampler.ternary(COUNT);
        for value in -1..=1 {
            let share =
                secret.iter().filter(|&&other| other == value).count() as f64 / COUNT as f64;
            assert!((share - 1.0 / 3.0).abs() < 0.005);
        }
        for bits in [4, 8] {
            let mut secret = vec![0; COUNT];
            let mut counts = vec![0usize; 1 << bits];
            sampler.signed(bits, &mut secret);
            for value in secret {
                counts[(i32::from(value) + (1 << (bits - 1))) as usize] += 1;
            }
            let mean = COUNT >> bits;
            assert!(counts.iter().all(|count| count.abs_diff(mean) < mean / 8));
        }
        let mut errors = vec![0; COUNT];
        sampler.add_errors(&mut errors);
        let moment = |power| {
            errors
                .iter()
                .map(|&error| (error as i64 as f64).powi(power))
                .sum::<f64>()
                / COUNT as f64
        };
        assert!(moment(1).abs() < 0.03 && (moment(2) - 10.5).abs() < 0.15);
    }
}
