//! Trees of seeds, of which the receiver of some transfers learns all but one.
//!
//! The first level is the sender's `q` and `q ⊕ Δ`, and a node `x` has the children `H(x)` and
//! `x ⊕ H(x)`. So every level adds up to `Δ`, and one block with one transfer gives the receiver the sum
//! of the side that it chose. All lanes grow together: node `i` of a lane is at `i·lanes + lane`.

use std::ops::Range;

use garble_core::chain::Keys;
use garble_core::{Block, Hash};
use onn_ot::{Secret, mask};

/// One party's keys for a tile in one direction: a transfer for each bit of each lane.
pub struct Ots {
    pub lanes: usize,
    /// By bit and lane.
    keys: Secret,
    /// The receiver has none.
    delta: Option<Block>,
    pub hash: Hash,
    /// Those that no hash has used yet.
    gates: Range<u64>,
}

impl Ots {
    pub fn draw(mut keys: Keys<impl FnMut(&mut [Block])>, lanes: usize, bits: u32) -> Self {
        let mut drawn = Secret::zeroed(lanes * bits as usize);
        (keys.draw)(&mut drawn);
        Self {
            lanes,
            delta: keys.delta,
            hash: keys.hash,
            gates: keys.gates(drawn.len()),
            keys: drawn,
        }
    }

    pub fn next_gate(&mut self) -> u64 {
        self.gates
            .next()
            .expect("a segment is short enough for its gates")
    }

    /// For each lane, the opposite of the receiver's choices. Those bits name the leaves that it lacks.
    pub fn paths(&self) -> Vec<u32> {
        let mut paths = vec![0; self.lanes];
        for (bit, keys) in self.keys.chunks_exact(self.lanes).enumerate() {
            for (path, key) in paths.iter_mut().zip(keys) {
                *path |= (key.colour() as u32 ^ 1) << bit;
            }
        }
        paths
    }

    /// The sender's leaves for some `bits`. It appends a block for each lane and level but the first.
    pub fn deal(&mut self, bits: Range<u32>, message: &mut Vec<u8>) -> Secret {
        self.grow(bits, |_, sums| {
            message.extend_from_slice(bytemuck::cast_slice(sums))
        })
    }

    /// The receiver's leaves, from what [`Ots::deal`] appended. The one on its path is off by `Δ`.
    pub fn recover(&mut self, bits: Range<u32>, paths: &[u32], message: &[u8]) -> Secret {
        let mut levels = bytemuck::cast_slice::<u8, Block>(message).chunks_exact(self.lanes);
        let place = bits.start;
        let lanes = self.lanes;
        self.grow(bits, |left, errors| {
            xor_into(errors, levels.next().expect("the length is checked"));
            let path_mask = (left.len() / lanes - 1) as u32;
            for (node, children) in (0..).zip(left.chunks_exact_mut(lanes)) {
                for ((child, &error), path) in children.iter_mut().zip(&*errors).zip(paths) {
                    let difference = ((path >> place) & path_mask) ^ node;
                    // Only zero borrows from the top bit. A comparison could become a branch.
                    let is_on_path = u64::from(difference).wrapping_sub(1) >> 63;
                    *child ^= error & mask(is_on_path);
                }
            }
        })
    }

    /// Shows `visit` the left children of each new level, and for each lane their sum with its key.
    fn grow(
        &mut self,
        bits: Range<u32>,
        mut visit: impl FnMut(&mut [Block], &mut [Block]),
    ) -> Secret {
        let lanes = self.lanes;
        let mut nodes = Secret::zeroed(lanes << bits.len());
        let mut sums = Secret::zeroed(lanes);
        let (left, right) = nodes.split_at_mut(lanes);
        left.copy_from_slice(self.keys_of(bits.start));
        for (right, &left) in right.iter_mut().zip(&*left) {
            *right = left ^ self.delta.unwrap_or_default();
        }
        for (level, bit) in bits.enumerate().skip(1) {
            let (left, right) = nodes[..2 * (lanes << level)].split_at_mut(lanes << level);
            right.copy_from_slice(left);
            let gate = self.next_gate();
            self.hash.apply(gate, left);
            sums.copy_from_slice(self.keys_of(bit));
            for children in left.chunks_exact(lanes) {
                xor_into(&mut sums, children);
            }
            visit(left, &mut sums);
            xor_into(right, left);
        }
        nodes
    }

    fn keys_of(&self, bit: u32) -> &[Block] {
        &self.keys[bit as usize * self.lanes..][..self.lanes]
    }
}

fn xor_into(totals: &mut [Block], blocks: &[Block]) {
    for (total, &block) in totals.iter_mut().zip(blocks) {
        *total ^= block;
    }
}
