//! Batched fixed-key AES, and the tweakable hash `π(π(x) ⊕ t) ⊕ π(x)` built on it (Guo, Katz, Wang
//! and Yu, 2020).
//!
//! Under one key, a tweak may meet the labels of one wire only.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

use crate::Block;

/// AES-128 under one key, on the processor's instructions or in constant-time software.
#[derive(Clone)]
pub struct Permutation(Aes128Enc);

impl Permutation {
    /// Expands `key`.
    pub fn new(key: Block) -> Self {
        Self(Aes128Enc::new(&Array(bytemuck::cast(key))))
    }

    /// Encrypts each block in place. Long slices are several times faster per block.
    pub fn apply(&self, blocks: &mut [Block]) {
        let blocks = bytemuck::cast_slice_mut::<Block, [u8; 16]>(blocks);
        self.0
            .encrypt_blocks(Array::cast_slice_from_core_mut(blocks));
    }

    /// Takes block `i` from `π(x)` to the hash of `x` under `(gate, i)`.
    fn finish_hash(&self, gate: u64, permuted: &mut [Block]) {
        let mut blocks: Vec<Block> = permuted
            .iter()
            .zip(0..)
            .map(|(&block, index)| block ^ Block::new(index, gate))
            .collect();
        self.apply(&mut blocks);
        permuted
            .iter_mut()
            .zip(blocks)
            .for_each(|(permuted, block)| *permuted ^= block);
    }
}

/// The tweakable, circular correlation-robust hash.
#[derive(Clone)]
pub struct Hash(Backend);

#[derive(Clone)]
enum Backend {
    Portable(Box<Permutation>),
    #[cfg(target_arch = "x86_64")]
    Vaes(Box<crate::vaes::RoundKeys>),
}

impl Hash {
    /// The hash under a public key, which should be fresh for each use of a protocol.
    pub fn new(key: Block) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(keys) = crate::vaes::RoundKeys::new(key) {
            return Self(Backend::Vaes(keys.into()));
        }
        Self(Backend::Portable(Permutation::new(key).into()))
    }

    /// Replaces block `i` by its hash under the tweak `(gate, i)`.
    pub fn apply(&self, gate: u64, blocks: &mut [Block]) {
        match &self.0 {
            Backend::Portable(permutation) => {
                permutation.apply(blocks);
                permutation.finish_hash(gate, blocks);
            }
            #[cfg(target_arch = "x86_64")]
            Backend::Vaes(keys) => keys.hash(gate, blocks),
        }
    }

    /// Fills an equal part of `stream` from each seed: block `i` is its seed's hash under `(gate, i)`.
    pub fn expand(&self, gate: u64, seeds: &[Block], stream: &mut [Block]) {
        assert!(!stream.is_empty() && stream.len().is_multiple_of(seeds.len()));
        match &self.0 {
            Backend::Portable(permutation) => {
                let (mut permuted, length) = (seeds.to_vec(), stream.len() / seeds.len());
                permutation.apply(&mut permuted);
                stream
                    .chunks_exact_mut(length)
                    .zip(permuted)
                    .for_each(|(part, seed)| part.fill(seed));
                permutation.finish_hash(gate, stream);
            }
            #[cfg(target_arch = "x86_64")]
            Backend::Vaes(keys) => keys.expand(gate, seeds, stream),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::StdRng};

    use super::*;
    use crate::simd;

    #[test]
    fn the_permutation_is_aes() {
        // FIPS 197, appendix C.1.
        let block = |bits: u128| Block::from(bits.swap_bytes());
        let mut blocks = [block(0x00112233445566778899aabbccddeeff)];
        Permutation::new(block(0x000102030405060708090a0b0c0d0e0f)).apply(&mut blocks);
        assert_eq!(blocks, [block(0x69c4e0d86a7b0430d8cdb78070b4c55a)]);
    }

    #[test]
    fn every_back_end_gives_the_defined_hash() {
        let mut rng = StdRng::seed_from_u64(1);
        let key = Block::random(&mut rng);
        let permute = |block| {
            let mut blocks = [block];
            Permutation::new(key).apply(&mut blocks);
            blocks[0]
        };
        for hash in [Hash::new(key), simd::portable(|| Hash::new(key))] {
            for (count, length) in [(1, 1), (3, 7), (16, 16), (29, 48)] {
                let seeds: Vec<Block> = (0..count).map(|_| Block::random(&mut rng)).collect();
                let mut blocks: Vec<Block> =
                    seeds.iter().flat_map(|&seed| vec![seed; length]).collect();
                let defined = |(&x, index)| permute(permute(x) ^ Block::new(index, 9)) ^ permute(x);
                let (expected, mut stream): (Vec<Block>, _) = (
                    blocks.iter().zip(0..).map(defined).collect(),
                    blocks.clone(),
                );
                hash.apply(9, &mut blocks);
                hash.expand(9, &seeds, &mut stream);
                assert_eq!([&blocks, &stream], [&expected; 2]);
            }
        }
    }
}
