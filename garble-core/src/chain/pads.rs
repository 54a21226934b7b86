//! One-time pads from the keys of oblivious transfers.
//!
//! A [`Pad`] only moves forward, and is the only way to the hash of a key, so no bit is used twice.

use zeroize::Zeroize;

use super::words::{BitReader, LANES, Words};
use crate::{Block, Hash};

/// The endless pad of one key in each lane of a tile.
struct Pad {
    keys: [Block; LANES],
    blocks: [[u32; 4]; LANES],
    /// The tile and the transfer in the high bits, and the words drawn so far in the low 32.
    position: u64,
    reader: BitReader,
}

impl Pad {
    #[inline(always)]
    fn take(&mut self, hash: &Hash, count: u32) -> Words {
        self.reader.take(
            count,
            #[inline(always)]
            || {
                let word = self.position as usize % 4;
                if word == 0 {
                    self.blocks = bytemuck::cast(self.keys);
                    hash.apply(self.position, bytemuck::cast_slice_mut(&mut self.blocks));
                }
                self.position += 1;
                Words::collect(self.blocks.iter().map(|block| block[word]))
            },
        )
    }
}

/// The pads of all the transfers of a tile. The garbler has both sides of each, and the evaluator one.
pub(super) struct Pads<const SIDES: usize> {
    hash: Hash,
    pads: Vec<[Pad; SIDES]>,
    /// Transfers so far, over all tiles: the high half of the next tweak.
    transfers: u64,
}

impl<const SIDES: usize> Pads<SIDES> {
    pub fn new(key: Block) -> Self {
        Self {
            hash: Hash::new(key),
            pads: Vec::new(),
            transfers: 0,
        }
    }

    /// Starts a tile. `key(transfer, lane)` gives each side's key.
    #[inline(always)]
    pub fn load(
        &mut self,
        transfers: usize,
        lanes: usize,
        key: impl Fn(usize, usize) -> [Block; SIDES],
    ) {
        let blank = |_| Pad {
            keys: [Block::ZERO; LANES],
            blocks: [[0; 4]; LANES],
            position: 0,
            reader: BitReader::EMPTY,
        };
        self.pads
            .resize_with(transfers, || std::array::from_fn(blank));
        for (transfer, sides) in self.pads.iter_mut().enumerate() {
            for (side, pad) in sides.iter_mut().enumerate() {
                (0..lanes).for_each(|lane| pad.keys[lane] = key(transfer, lane)[side]);
                (pad.position, pad.reader) = (self.transfers << 32, BitReader::EMPTY);
            }
            self.transfers += 1;
        }
    }

    /// Pads whose first 32 bits are the given words, in place of hashes.
    #[cfg(test)]
    pub fn ideal(words: Vec<[Words; SIDES]>) -> Self {
        let mut ideal = Self::new(Block::ZERO);
        ideal.load(words.len(), 0, |_, _| [Block::ZERO; SIDES]);
        for (pad, words) in ideal
            .pads
            .iter_mut()
            .flatten()
            .zip(words.into_iter().flatten())
        {
            (pad.blocks, pad.position) = (words.0.map(|word| [word; 4]), 1);
        }
        ideal
    }

    /// Fresh bits from each side of one transfer.
    #[inline(always)]
    pub fn take(&mut self, transfer: u32, count: u32) -> [Words; SIDES] {
        let mut bits = [Words::ZERO; SIDES];
        for (bits, pad) in bits.iter_mut().zip(&mut self.pads[transfer as usize]) {
            *bits = pad.take(&self.hash, count);
        }
        bits
    }

    /// A pad for each value of the digit that the transfers from `first` on select. Each is the XOR
    /// of a fresh slice from every one of them, so the evaluator's is right for its own digit only.
    #[inline(always)]
    pub fn take_digit(&mut self, first: u32, count: u32, pads: &mut [Words]) {
        pads.fill(Words::ZERO);
        for place in 0..pads.len().ilog2() {
            for digit in (0..pads.len()).filter(|digit| digit >> place & 1 == 0) {
                let sides = self.take(first + place, count);
                pads[digit] = pads[digit] ^ sides[0];
                pads[digit | 1 << place] = pads[digit | 1 << place] ^ sides[SIDES - 1];
            }
        }
    }
}

/// The garbler's two keys of a transfer differ by the `Δ` of the whole session.
impl Drop for Pad {
    fn drop(&mut self) {
        self.keys.zeroize();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pad_hands_out_consecutive_bits_of_its_hashes() {
        let key = Block::new(3, 4);
        let mut pads = Pads::<1>::new(Block::ONE);
        pads.load(1, 1, |_, _| [key]);
        let mut taken = Vec::new();
        for count in [5, 31, 0, 17, 11, 31, 31, 2, 30, 9, 31, 31, 27] {
            let [bits] = pads.take(0, count);
            taken.extend((0..count).map(|place| bits.0[0] >> place & 1));
        }
        let expected = [0, 4].into_iter().flat_map(|tweak| {
            let mut block = [key];
            Hash::new(Block::ONE).apply(tweak, &mut block);
            (0..128).map(move |place| (u128::from(block[0]) >> place) as u32 & 1)
        });
        assert_eq!(taken, expected.collect::<Vec<_>>());
    }
}
