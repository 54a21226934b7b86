//! The LPN step: a public sparse code, which adds ten OTs of the secret to each output.
//!
//! Several instances may share the code. Their secrets and their outputs are interleaved, so that
//! one index and one cache line serve them all.

use garble_core::Block;
use garble_core::simd::vectorized;

use super::parameters::Parameters;
use crate::kernel::{Cipher, prefetch};

const WEIGHT: usize = 10;
/// Rows drawn at a time. The entries of one run are fetched while the run before is added.
const RUN: usize = 16;

/// Two blocks of AES output, of which each index takes [`INDEX_BYTES`].
type Row = [Block; 2];
const INDEX_BYTES: usize = 3;
// The last index too is read as a whole word.
const _: () = assert!(INDEX_BYTES * (WEIGHT - 1) + size_of::<u32>() <= size_of::<Row>());

pub struct Code {
    parameters: Parameters,
    rows: Cipher,
}

impl Code {
    pub fn new(parameters: Parameters, key: Block) -> Self {
        Self {
            parameters,
            rows: Cipher::new(key),
        }
    }

    /// Outputs are computed in runs of this many.
    pub fn run(&self) -> usize {
        RUN * self.parameters.instances
    }

    /// Adds the entries of `secret` to `outputs`, which are whole runs and start at number `first`.
    pub fn add(&self, secret: &[Block], first: usize, outputs: &mut [Block]) {
        debug_assert!(first.is_multiple_of(self.run()) && outputs.len().is_multiple_of(self.run()));
        // With the sizes constant, the ten loads need no bounds checks.
        match (self.parameters.dimension.ilog2(), self.parameters.instances) {
            (16, 1) => self.add_sized::<{ 1 << 16 }, 1>(secret, first, outputs),
            (16, 4) => self.add_sized::<{ 1 << 16 }, 4>(secret, first, outputs),
            (17, 2) => self.add_sized::<{ 1 << 17 }, 2>(secret, first, outputs),
            _ => unreachable!("no ladder has such a rung"),
        }
    }

    fn add_sized<const DIMENSION: usize, const INSTANCES: usize>(
        &self,
        secret: &[Block],
        first: usize,
        outputs: &mut [Block],
    ) {
        let secret: &[[Block; INSTANCES]; DIMENSION] = secret
            .as_chunks()
            .0
            .try_into()
            .expect("the secret has the rung's size");
        let runs = outputs.as_chunks_mut().0.as_chunks_mut::<RUN>().0;
        let draw = |run: usize, rows: &mut [Row; RUN]| {
            let row = first / INSTANCES + run * RUN;
            self.rows.stream(2 * row as u64, rows.as_flattened_mut());
        };
        let [mut rows, mut ahead] = [&mut [Row::default(); RUN], &mut [Row::default(); RUN]];
        draw(0, rows);
        vectorized(
            #[inline(always)]
            || {
                for (run, outputs) in runs.iter_mut().enumerate() {
                    draw(run + 1, ahead);
                    for row in 0..RUN {
                        let mut sums: [Block; INSTANCES] = outputs[row];
                        for i in 0..WEIGHT {
                            prefetch(&secret[index::<DIMENSION>(&ahead[row], i)]);
                            let entries = &secret[index::<DIMENSION>(&rows[row], i)];
                            for instance in 0..INSTANCES {
                                sums[instance] ^= entries[instance];
                            }
                        }
                        outputs[row] = sums;
                    }
                    std::mem::swap(&mut rows, &mut ahead);
                }
            },
        );
    }
}

/// Index `i` of `row`. It is uniform, since `DIMENSION` is a power of two and at most 2^20.
#[inline(always)]
fn index<const DIMENSION: usize>(row: &Row, i: usize) -> usize {
    const { assert!(DIMENSION.is_power_of_two() && DIMENSION <= 1 << 20) };
    let start = INDEX_BYTES * i;
    let word: u32 = bytemuck::pod_read_unaligned(&bytemuck::bytes_of(row)[start..start + 4]);
    // Skipping four bits makes the masked word a byte offset.
    (word >> 4) as usize % DIMENSION
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::on_every_level;
    use crate::silent::parameters::{FAST, LEAN};

    #[test]
    fn each_output_adds_the_ten_entries_of_its_instance_that_its_row_names() {
        let key = Block::new(1, 2);
        let first = 6400;
        let entry = |index: usize| Block::from((index as u128 + 1).wrapping_pow(7));
        for parameters in [LEAN, FAST].concat() {
            let Parameters {
                dimension,
                instances,
                ..
            } = parameters;
            let secret = Vec::from_iter((0..parameters.secret()).map(entry));
            on_every_level(|| {
                let code = Code::new(parameters, key);
                let mut outputs = vec![Block::new(7, 9); 3 * code.run()];
                code.add(&secret, first, &mut outputs);
                for (output, number) in outputs.into_iter().zip(first..) {
                    let row = number / instances;
                    let instance = number % instances;
                    let blocks = [2 * row, 2 * row + 1].map(|i| Cipher::new(key).block_at(i));
                    let bytes: [u8; 32] = bytemuck::cast(blocks);
                    let indices = bytes
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&[a, b, c]| u32::from_le_bytes([a, b, c, 0]) as usize / 16);
                    let entries = indices.map(|i| secret[i % dimension * instances + instance]);
                    assert_eq!(output, entries.fold(Block::new(7, 9), |a, b| a ^ b));
                }
            });
        }
    }
}
