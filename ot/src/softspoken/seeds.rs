//! All-but-one OT of each group's seeds: a GGM tree, punctured through the base OTs.
//!
//! Each leaf yields a seed and a collision-resistant tag. The receiver commits to all the tags, so
//! senders with different `delta` that pass the check agree on every seed that they share.

use std::ops::Range;

use garble_core::Block;

use super::groups;
use crate::kernel::MAX_K;
use crate::secret::{Secret, bit, mask, sum, swap_if, verify, xor_at};
use crate::session::{Purpose, Session};
use crate::{Error, base};

/// Two masked sums per base OT, the two halves of each group's XOR of tags, and the digest.
pub fn message_blocks(k: usize) -> usize {
    2 * base::COUNT + 2 * groups(k).len() + 2
}

pub struct Seeds {
    pub k: usize,
    /// The receiver has seed `x` at `x`. The sender has it at `x ^ delta`, and junk at 0.
    pub groups: Vec<Secret>,
}

impl Seeds {
    /// The receiver's seeds, and the message from which the sender recovers its share.
    pub fn deal(session: &Session, k: usize, keys: &[Block]) -> (Self, Vec<Block>) {
        let mut masked_sums = Vec::new();
        let mut tag_sums = Vec::new();
        let mut tags = Vec::new();
        let groups = groups(k)
            .map(|bits| {
                let root = Block::random(&mut rand::rng());
                let leaves = Leaves::grow(session, bits, root, |ot, left, right| {
                    masked_sums.extend([sum(left) ^ keys[2 * ot], sum(right) ^ keys[2 * ot + 1]]);
                });
                for half in &leaves.tags {
                    tag_sums.push(sum(half));
                    tags.extend_from_slice(half);
                }
                leaves.seeds
            })
            .collect();
        let digest = session.hash::<2>(Purpose::SeedCheck, 0, &tags);
        let message = [&masked_sums[..], &tag_sums, &digest].concat();
        (Self { k, groups }, message)
    }

    /// The sender's seeds, if they pass the check.
    pub fn recover(
        session: &Session,
        k: usize,
        delta: Block,
        keys: &[Block],
        message: &[Block],
    ) -> Result<Self, Error> {
        let (masked_sums, rest) = message.as_chunks::<2>().0.split_at(base::COUNT);
        let (&digest, tag_sums) = rest.split_last().expect("the length is checked");
        let mut tags = Vec::new();
        let groups = groups(k)
            .zip(tag_sums)
            .map(|(bits, tag_sums)| {
                // The node on the path is junk. So are its children, of which one is then repaired.
                let mut path = 0;
                let mut leaves =
                    Leaves::grow(session, bits.clone(), Block::ZERO, |ot, left, right| {
                        let turn = bit(delta, ot);
                        let [left_sum, right_sum] = masked_sums[ot];
                        let left_error = (left_sum ^ keys[ot] ^ sum(left)) & mask(turn);
                        let right_error = (right_sum ^ keys[ot] ^ sum(right)) & mask(!turn);
                        xor_at(left, path, left_error);
                        xor_at(right, path, right_error);
                        path += left.len() * turn as usize;
                    });
                for (half, &total) in leaves.tags.iter_mut().zip(tag_sums) {
                    let error = total ^ sum(half);
                    xor_at(half, path, error);
                    tags.extend_from_slice(half);
                }
                // Moves seed `x` to `x ^ delta`, with no address that depends on `delta`.
                for (level, ot) in bits.enumerate() {
                    for run in leaves.seeds.chunks_mut(2 << level) {
                        let (low, high) = run.split_at_mut(1 << level);
                        swap_if(bit(delta, ot), low, high);
                    }
                }
                leaves.seeds
            })
            .collect();
        verify(session.hash(Purpose::SeedCheck, 0, &tags), digest)?;
        Ok(Self { k, groups })
    }
}

struct Leaves {
    seeds: Secret,
    /// The low and the high halves of the 256-bit tags.
    tags: [Secret; 2],
}

impl Leaves {
    /// Grows a level for each base OT in `bits`, and shows `visit` its left and right children.
    fn grow(
        session: &Session,
        bits: Range<usize>,
        root: Block,
        mut visit: impl FnMut(usize, &mut [Block], &mut [Block]),
    ) -> Self {
        let index = |ot: usize, node: usize| {
            // So no two nodes of a session share an index.
            debug_assert!(node < 1 << MAX_K);
            ((ot << MAX_K) | node) as u64
        };
        let mut nodes = Secret::zeroed(1 << bits.len());
        nodes[0] = root;
        for (level, ot) in bits.clone().enumerate() {
            let (left, right) = nodes[..2 << level].split_at_mut(1 << level);
            for node in 0..left.len() {
                [left[node], right[node]] =
                    session.hash(Purpose::SeedNode, index(ot, node), &[left[node]]);
            }
            visit(ot, left, right);
        }
        let mut low = Secret::zeroed(nodes.len());
        let mut high = Secret::zeroed(nodes.len());
        for leaf in 0..nodes.len() {
            [nodes[leaf], low[leaf], high[leaf]] =
                session.hash(Purpose::SeedLeaf, index(bits.start, leaf), &[nodes[leaf]]);
        }
        Self {
            seeds: nodes,
            tags: [low, high],
        }
    }
}
