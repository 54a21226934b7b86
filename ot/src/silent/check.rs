//! Ferret's consistency check, once for all the trees of an iteration.
//!
//! A random linear combination of the receiver's leaves differs from the sender's by `φ·delta`,
//! where `φ` sums the coefficients of the noisy positions. 128 spare OTs cancel that term without
//! showing `φ`. A cheating sender learns only whether the check passed.

use garble_core::Block;
use rayon::prelude::*;

use super::forest::Forest;
use crate::channel::{Message, send_blocks};
use crate::kernel::{Cipher, dot};
use crate::secret::{Secret, verify};
use crate::session::{Purpose, Session};
use crate::{Channel, Error};

pub const MASK_OTS: usize = 128;
/// The receiver's seed and masked `φ`, and the sender's digest.
pub const BLOCKS: usize = 4;

/// The receiver's side. Returns the key of the iteration's code.
pub fn challenge(
    session: &Session,
    forest: &Forest,
    mask: &[Block],
    channel: &mut dyn Channel,
) -> Result<Block, Error> {
    let seed = Block::random(&mut rand::rng());
    let challenge = Challenge::new(session, seed, forest);
    // Encrypting a position gives its coefficient with no secret index.
    let mut at_noise = Secret::zeroed(forest.parameters.trees);
    for (coefficient, &position) in at_noise.iter_mut().zip(forest.positions()) {
        *coefficient = challenge.by_leaf.block_at(position);
    }
    let choices = (mask.iter().rev()).fold(0, |bits, ot| bits << 1 | u128::from(ot.colour()));
    let masked_phi = dot(&challenge.by_tree, &at_noise) ^ Block::from(choices);
    send_blocks(channel, &[seed, masked_phi])?;

    let combination = challenge.combine(forest, mask);
    let digest = Message::receive(channel, 2, "noise check")?;
    verify(
        session.hash(Purpose::TreeCheck, 0, &[combination]),
        [digest.blocks()[0], digest.blocks()[1]],
    )?;
    Ok(challenge.code_key)
}

/// The sender's side. Returns the key of the iteration's code.
pub fn respond(
    session: &Session,
    forest: &Forest,
    mask: &[Block],
    delta: Block,
    channel: &mut dyn Channel,
) -> Result<Block, Error> {
    let message = Message::receive(channel, 2, "noise challenge")?;
    let (seed, masked_phi) = (message.blocks()[0], message.blocks()[1]);
    let challenge = Challenge::new(session, seed, forest);
    let combination = challenge.combine(forest, mask) ^ dot(&[masked_phi], &[delta]);
    // Unhashed, this would give `delta` to a receiver that lied about `φ`.
    let digest = session.hash::<2>(Purpose::TreeCheck, 0, &[combination]);
    send_blocks(channel, &digest)?;
    Ok(challenge.code_key)
}

/// The coefficient of a leaf is the product of one for its tree and one for its position.
struct Challenge {
    by_tree: Vec<Block>,
    by_leaf: Cipher,
    /// LPN protects the receiver, so the code too comes from the receiver's seed.
    code_key: Block,
}

impl Challenge {
    fn new(session: &Session, seed: Block, forest: &Forest) -> Self {
        let [tree_key, leaf_key, code_key] = session.hash(Purpose::TreeChallenge, 0, &[seed]);
        let mut by_tree = vec![Block::ZERO; forest.parameters.trees];
        Cipher::new(tree_key).stream(0, &mut by_tree);
        Self {
            by_tree,
            by_leaf: Cipher::new(leaf_key),
            code_key,
        }
    }

    /// The combination of all leaves, plus `Σ mask[j]·x^j`.
    fn combine(&self, forest: &Forest, mask: &[Block]) -> Block {
        let mut by_leaf = vec![Block::ZERO; forest.parameters.leaves()];
        self.by_leaf.stream(0, &mut by_leaf);
        let mut sums = Secret::zeroed(self.by_tree.len());
        sums.par_iter_mut().enumerate().for_each_init(
            || Secret::zeroed(by_leaf.len()),
            |leaves, (tree, sum)| {
                forest.grow(tree, leaves);
                *sum = dot(&by_leaf, leaves);
            },
        );
        let powers: [Block; MASK_OTS] = std::array::from_fn(|j| Block::from(1 << j));
        dot(&self.by_tree, &sums) ^ dot(&powers, mask)
    }
}
