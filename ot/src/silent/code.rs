//! The LPN step: a public sparse code, which adds ten OTs of the secret to each output.

use garble_core::Block;

use crate::kernel::Cipher;
use crate::secret::Secret;

const WEIGHT: usize = 10;
/// A row of the code is two blocks of AES output, of which each index takes three bytes.
const ROW_BLOCKS: usize = 2;
/// Rows drawn at a time.
const RUN: usize = 64;

pub struct Code {
    rows: Cipher,
    secret: Secret,
}

impl Code {
    /// `secret` has a power-of-two length of at most 2^20, so masked indices are uniform.
    pub fn new(key: Block, secret: &[Block]) -> Self {
        Self {
            rows: Cipher::new(key),
            secret: Secret::copy_of(secret),
        }
    }

    /// Clears the colour of each of `outputs`, and adds the rows from `first` on.
    pub fn add(&self, first: usize, outputs: &mut [Block]) {
        let secret = &self.secret[..];
        let mask = secret.len().checked_sub(1).expect("a secret is not empty");
        let mut rows = [Block::ZERO; RUN * ROW_BLOCKS];
        for (run, first) in outputs.chunks_mut(RUN).zip((first..).step_by(RUN)) {
            self.rows.stream((first * ROW_BLOCKS) as u64, &mut rows);
            let rows: &[[u8; 16 * ROW_BLOCKS]] = bytemuck::cast_slice(&rows);
            for (output, row) in run.iter_mut().zip(rows) {
                let mut sum = output.with_colour(0);
                for i in 0..WEIGHT {
                    let word: u32 = bytemuck::pod_read_unaligned(&row[3 * i..3 * i + 4]);
                    // Skipping four bits makes the masked word a byte offset.
                    sum ^= secret[(word >> 4) as usize & mask];
                }
                *output = sum;
            }
        }
    }
}
