//! Secrets in memory: wiped when dropped, and never used as an address or a condition.

use std::hint::black_box;
use std::ops::{Deref, DerefMut};

use garble_core::Block;
use garble_core::simd::vectorized;

use crate::{Error, pages};

/// Blocks that are wiped when dropped, at the speed of `memset`.
#[derive(Default)]
pub struct Secret {
    blocks: Vec<Block>,
    /// The blocks before this one only align the rest, and stay zero.
    start: usize,
}

impl Secret {
    /// Aligned to a cache line, so that no register's load spans two.
    pub fn zeroed(len: usize) -> Self {
        let (blocks, start) = pages::aligned(len, pages::CACHE_LINE);
        Self { blocks, start }
    }

    /// For blocks that are read at random, where each small page would cost a miss in the TLB.
    pub(crate) fn table(len: usize) -> Self {
        let (blocks, start) = pages::table(len);
        Self { blocks, start }
    }

    pub(crate) fn random(len: usize) -> Self {
        let mut secret = Self::zeroed(len);
        rand::fill(bytemuck::cast_slice_mut::<Block, u8>(&mut secret));
        secret
    }

    pub(crate) fn copy_of(blocks: &[Block]) -> Self {
        let mut copy = Self::zeroed(blocks.len());
        copy.copy_from_slice(blocks);
        copy
    }
}

impl Deref for Secret {
    type Target = [Block];

    fn deref(&self) -> &[Block] {
        &self.blocks[self.start..]
    }
}

impl DerefMut for Secret {
    fn deref_mut(&mut self) -> &mut [Block] {
        &mut self.blocks[self.start..]
    }
}

impl Drop for Secret {
    fn drop(&mut self) {
        wipe(self);
    }
}

pub fn wipe(blocks: &mut [Block]) {
    blocks.fill(Block::ZERO);
    zeroize::optimization_barrier(blocks);
}

/// All ones if the lowest bit of `bit` is set. The optimiser cannot see that it has only two
/// values, so it cannot turn a masked loop into a branch.
#[inline(always)]
pub fn mask(bit: u64) -> Block {
    black_box(Block::from(u128::MAX).times(black_box(bit)))
}

/// Bit `index` of `block`, as a 0 or 1 that the optimiser cannot branch on.
pub fn bit(block: Block, index: usize) -> u64 {
    black_box((u128::from(block) >> index) as u64 & 1)
}

/// The block whose bit `j` is the colour of OT `j`.
pub fn colours(ots: &[Block]) -> Block {
    let bits = ots
        .iter()
        .rev()
        .fold(0, |bits, ot| (bits << 1) | u128::from(ot.colour()));
    Block::from(bits)
}

/// The XOR of `blocks`.
pub fn sum(blocks: &[Block]) -> Block {
    blocks.iter().fold(Block::ZERO, |sum, &block| sum ^ block)
}

/// XORs `source` into `target` if the secret `bit` is set.
pub fn xor_if(bit: u64, target: &mut [Block], source: &[Block]) {
    let mask = mask(bit);
    vectorized(
        #[inline(always)]
        || {
            for (target, &source) in target.iter_mut().zip(source) {
                *target ^= source & mask;
            }
        },
    );
}

/// Swaps `left` and `right` if the secret `bit` is set.
pub fn swap_if(bit: u64, left: &mut [Block], right: &mut [Block]) {
    let mask = mask(bit);
    for (left, right) in left.iter_mut().zip(right) {
        let difference = (*left ^ *right) & mask;
        *left ^= difference;
        *right ^= difference;
    }
}

/// XORs `value` into the block at the secret `position`, by rewriting every block.
pub fn xor_at(blocks: &mut [Block], position: usize, value: Block) {
    xor_at_each([blocks.as_chunks_mut().0], [position], [value]);
}

/// As [`xor_at`] in each of `N` columns, with a position and a value for each. All `tables` have
/// the same length, and get the same change.
pub fn xor_at_each<const N: usize, const TABLES: usize>(
    mut tables: [&mut [[Block; N]]; TABLES],
    positions: [usize; N],
    values: [Block; N],
) {
    // A position is a run and a place in it, so that most masks are computed once and not per row.
    const RUN: usize = 8;
    debug_assert!(tables[0].len() / RUN < 1 << 31);
    // The optimiser cannot see that a shift by this leaves only two values, so it cannot branch.
    let sign_bit = black_box(i32::BITS - 1);
    let by_word = |part: fn(usize) -> usize| positions.map(|position| [part(position) as i32; 4]);
    let runs = by_word(|p| p / RUN);
    let places = by_word(|p| p % RUN);
    let values = values.map(bytemuck::cast::<Block, [i32; 4]>);
    vectorized(
        #[inline(always)]
        || {
            let mut pattern = [values; RUN];
            for (place, row) in pattern.iter_mut().enumerate() {
                *row = and(values, equal(places, place, sign_bit));
            }
            for run in 0..tables[0].len() / RUN {
                let masks = equal(runs, run, sign_bit);
                for table in &mut tables {
                    xor_rows(&mut table[run * RUN..][..RUN], &pattern, masks);
                }
            }
            let masks = equal(runs, tables[0].len() / RUN, sign_bit);
            for table in &mut tables {
                xor_rows(table.as_chunks_mut::<RUN>().1, &pattern, masks);
            }
        },
    );
}

/// A row of blocks, in the widest words that every level can shift with their sign.
type Words<const N: usize> = [[i32; 4]; N];

/// All ones in each of `words` that equals `index`. Both are below 2^31.
#[inline(always)]
fn equal<const N: usize>(mut words: Words<N>, index: usize, sign_bit: u32) -> Words<N> {
    for word in words.as_flattened_mut() {
        let negative_if_equal = (*word ^ index as i32).wrapping_sub(1);
        *word = negative_if_equal.wrapping_shr(sign_bit);
    }
    words
}

#[inline(always)]
fn and<const N: usize>(mut words: Words<N>, masks: Words<N>) -> Words<N> {
    for (word, mask) in words
        .as_flattened_mut()
        .iter_mut()
        .zip(masks.as_flattened())
    {
        *word &= mask;
    }
    words
}

#[inline(always)]
fn xor_rows<const N: usize>(rows: &mut [[Block; N]], pattern: &[Words<N>], masks: Words<N>) {
    for (row, &pattern) in rows.iter_mut().zip(pattern) {
        let change = and(pattern, masks);
        for column in 0..N {
            let mut words: [i32; 4] = bytemuck::cast(row[column]);
            for i in 0..4 {
                words[i] ^= change[column][i];
            }
            row[column] = bytemuck::cast(words);
        }
    }
}

/// Compares two digests in constant time.
pub fn verify(expected: [Block; 2], received: [Block; 2]) -> Result<(), Error> {
    let digest = |blocks| blake3::Hash::from_bytes(bytemuck::cast(blocks));
    if digest(expected) == digest(received) {
        Ok(())
    } else {
        Err(Error::CheckFailed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn xor_at_changes_one_block() {
        for len in [1, 2, 16, 40, 64] {
            for position in 0..len {
                let mut blocks = vec![Block::ZERO; len];
                xor_at(&mut blocks, position, Block::new(3, 5));
                let mut expected = vec![Block::ZERO; len];
                expected[position] = Block::new(3, 5);
                assert_eq!(blocks, expected);
            }
        }
    }

    #[test]
    fn xor_at_each_changes_one_block_of_each_column() {
        let values = [1, 2, 3, 4].map(|i| Block::new(i, !i));
        for (len, positions) in [(2, [0, 1, 1, 0]), (8, [7, 0, 3, 3]), (64, [63, 8, 0, 21])] {
            let mut expected = vec![[Block::ONE; 4]; len];
            for column in 0..4 {
                expected[positions[column]][column] ^= values[column];
            }
            crate::kernel::on_every_level(|| {
                let [mut a, mut b] = [(); 2].map(|()| vec![[Block::ONE; 4]; len]);
                xor_at_each([&mut a, &mut b], positions, values);
                assert!(a == expected && b == expected);
            });
        }
    }
}
