//! Batched fixed-key AES, and the tweakable hash `π(π(x) ⊕ t) ⊕ π(x)` built on it (Guo, Katz, Wang
//! and Yu, 2020).
//!
//! Under one key, a tweak may meet the labels of one wire only.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

use crate::Block;
use crate::simd::vectorized;

/// A multiple of the batch sizes of the AES-NI (8), VAES-256 (30) and VAES-512 (64) back ends.
const BATCH: usize = 960;

/// AES-128 under one key, on VAES, AES-NI or constant-time software as the processor allows.
#[derive(Clone)]
pub struct Permutation(Aes128Enc);

impl Permutation {
    /// Expands `key`.
    pub fn new(key: Block) -> Self {
        Self(Aes128Enc::new(&Array(bytemuck::cast(key))))
    }

    /// Encrypts each block in place. Long slices are several times faster per block.
    #[inline]
    pub fn apply(&self, blocks: &mut [Block]) {
        let blocks = bytemuck::cast_slice_mut::<Block, [u8; 16]>(blocks);
        self.0
            .encrypt_blocks(Array::cast_slice_from_core_mut(blocks));
    }
}

/// The tweakable, circular correlation-robust hash.
#[derive(Clone)]
pub struct Hash(Permutation);

impl Hash {
    /// The hash under a public key, which should be fresh for each use of a protocol.
    pub fn new(key: Block) -> Self {
        Self(Permutation::new(key))
    }

    /// Replaces block `i` by its hash under the tweak `(gate, i)`.
    pub fn apply(&self, gate: u64, blocks: &mut [Block]) {
        let mut permuted = Vec::with_capacity(blocks.len().min(BATCH));
        for (batch, first) in blocks.chunks_mut(BATCH).zip((0..).step_by(BATCH)) {
            self.0.apply(batch);
            permuted.clear();
            permuted.extend_from_slice(batch);
            vectorized(
                #[inline(always)]
                || {
                    for (block, index) in batch.iter_mut().zip(first..) {
                        *block ^= Block::new(index, gate);
                    }
                },
            );
            self.0.apply(batch);
            vectorized(
                #[inline(always)]
                || {
                    for (block, &mask) in batch.iter_mut().zip(&permuted) {
                        *block ^= mask;
                    }
                },
            );
        }
    }

    /// Fills an equal part of `stream` from each seed: block `i` is its seed's hash under `(gate, i)`.
    pub fn expand(&self, gate: u64, seeds: &[Block], stream: &mut [Block]) {
        let mut permuted = seeds.to_vec();
        self.0.apply(&mut permuted);
        let length = stream.len() / seeds.len();
        vectorized(
            #[inline(always)]
            || {
                for ((part, &seed), first) in stream
                    .chunks_exact_mut(length)
                    .zip(&permuted)
                    .zip((0..).step_by(length))
                {
                    for (block, index) in part.iter_mut().zip(first..) {
                        *block = seed ^ Block::new(index, gate);
                    }
                }
            },
        );
        self.0.apply(stream);
        vectorized(
            #[inline(always)]
            || {
                for (part, &seed) in stream.chunks_exact_mut(length).zip(&permuted) {
                    part.iter_mut().for_each(|block| *block ^= seed);
                }
            },
        );
    }
}
