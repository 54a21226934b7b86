//! Batched AES, and the tweakable hash `π(π(x) ⊕ t) ⊕ π(x)` built on it (Guo, Katz, Wang and Yu, 2020).
//!
//! A tweak may meet the labels of one wire only.
//!
//! One AES call tests a guess against every *hidden* hash under its key: those of labels that the
//! evaluator lacks. So the key changes, by a counter on a random start (Guo, Katz, Wang, Weng and
//! Yu, 2020), before it has served more than [`HIDDEN_PER_KEY`] of them.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

use crate::Block;

/// Finding one of 2^8 hidden inputs takes 2^120 AES calls, which is what a label's entropy allows.
pub const HIDDEN_PER_KEY: usize = 1 << 8;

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

    /// Takes block `i` from `π(x)` to the hash of `x` under the tweak `i`.
    fn finish_hash(&self, permuted: &mut [Block]) {
        let mut blocks: Vec<Block> = permuted
            .iter()
            .zip(0..)
            .map(|(&block, index)| block ^ Block::new(index, 0))
            .collect();
        self.apply(&mut blocks);
        for (permuted, block) in permuted.iter_mut().zip(blocks) {
            *permuted ^= block;
        }
    }
}

/// The tweakable, circular correlation-robust hash.
#[derive(Clone, Copy)]
pub struct Hash {
    first_key: Block,
    #[cfg(target_arch = "x86_64")]
    vaes: Option<crate::vaes::Vaes>,
}

impl Hash {
    /// The hash under a public key, which must be random and fresh for each use of a protocol.
    pub fn new(key: Block) -> Self {
        Self {
            first_key: key,
            #[cfg(target_arch = "x86_64")]
            vaes: crate::vaes::Vaes::detect(),
        }
    }

    /// Replaces each block by its hash, for a `gate` whose wires have two labels each.
    pub fn apply(&self, gate: u64, blocks: &mut [Block]) {
        self.apply_among(2, gate, blocks);
    }

    /// As [`Hash::apply`], for wires with so many `labels`, of which the evaluator holds one.
    ///
    /// # Panics
    ///
    /// Unless `labels` is from 2 to `HIDDEN_PER_KEY + 1`.
    pub fn apply_among(&self, labels: usize, gate: u64, blocks: &mut [Block]) {
        let blocks_per_key = HIDDEN_PER_KEY / (labels - 1);
        for (run, blocks) in (0..).zip(blocks.chunks_mut(blocks_per_key)) {
            let key = self.key(gate, run);
            #[cfg(target_arch = "x86_64")]
            if let Some(vaes) = self.vaes {
                vaes.hash(key, blocks);
                continue;
            }
            let permutation = Permutation::new(key);
            permutation.apply(blocks);
            permutation.finish_hash(blocks);
        }
    }

    /// Fills an equal part of `stream` from each seed, of which the evaluator may lack one.
    /// Block `i` is its seed's hash under the tweak `i`.
    ///
    /// # Panics
    ///
    /// If the parts are unequal, empty or longer than [`HIDDEN_PER_KEY`].
    pub fn expand(&self, gate: u64, seeds: &[Block], stream: &mut [Block]) {
        let length = stream.len() / seeds.len();
        assert!((1..=HIDDEN_PER_KEY).contains(&length) && stream.len() == length * seeds.len());
        let key = self.key(gate, 0);
        #[cfg(target_arch = "x86_64")]
        if let Some(vaes) = self.vaes {
            return vaes.expand(key, seeds, stream);
        }
        let permutation = Permutation::new(key);
        let mut permuted = seeds.to_vec();
        permutation.apply(&mut permuted);
        for (part, seed) in stream.chunks_exact_mut(length).zip(permuted) {
            part.fill(seed);
        }
        permutation.finish_hash(stream);
    }

    /// The AES key of one run of a gate's blocks.
    fn key(&self, gate: u64, run: u64) -> Block {
        self.first_key ^ Block::new(run, gate)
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

    const KEY: Block = Block::new(0x0123_4567_89ab_cdef, 0xfedc_ba98_7654_3210);
    const GATE: u64 = 9;

    fn back_ends() -> impl Iterator<Item = Hash> {
        simd::levels().map(|level| simd::at_most(level, || Hash::new(KEY)))
    }

    fn random_blocks(count: usize) -> Vec<Block> {
        let mut rng = StdRng::seed_from_u64(1);
        (0..count).map(|_| Block::random(&mut rng)).collect()
    }

    /// The hashes of `blocks` by the definition, with a new key after each `blocks_per_key`.
    fn defined(blocks: &[Block], blocks_per_key: u64) -> Vec<Block> {
        let hash = |(&block, index): (&Block, u64)| {
            let permutation = Permutation::new(KEY ^ Block::new(index / blocks_per_key, GATE));
            let permute = |block| {
                let mut blocks = [block];
                permutation.apply(&mut blocks);
                blocks[0]
            };
            permute(permute(block) ^ Block::new(index % blocks_per_key, 0)) ^ permute(block)
        };
        blocks.iter().zip(0..).map(hash).collect()
    }

    #[test]
    fn no_key_serves_more_than_256_hidden_hashes() {
        let blocks = random_blocks(700);
        for hash in back_ends() {
            for (labels, blocks_per_key) in [(2, 256), (3, 128), (17, 16), (29, 9)] {
                let mut hashes = blocks.clone();
                hash.apply_among(labels, GATE, &mut hashes);
                assert_eq!(hashes, defined(&blocks, blocks_per_key));
            }
        }
    }

    #[test]
    fn every_back_end_expands_seeds_by_the_defined_hash() {
        for hash in back_ends() {
            for (count, length) in [(1, 1), (3, 7), (16, 16), (29, 48)] {
                let seeds = random_blocks(count);
                let repeated: Vec<Block> =
                    seeds.iter().flat_map(|&seed| vec![seed; length]).collect();
                let mut stream = vec![Block::ZERO; repeated.len()];
                hash.expand(GATE, &seeds, &mut stream);
                assert_eq!(stream, defined(&repeated, u64::MAX));
            }
        }
    }
}
