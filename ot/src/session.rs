//! The random oracle: BLAKE3, keyed by a digest of the session so far.

use blake3::Hasher;
use garble_core::Block;

/// What a hash is for. No two purposes share an input.
#[derive(Clone, Copy)]
pub enum Purpose {
    Transcript,
    BasePoint,
    BaseKey,
    SeedNode,
    SeedLeaf,
    SeedCheck,
    BatchKeys,
    BatchChallenge,
    BatchCheck,
    TreeKeys,
    TreeChallenge,
    TreeCheck,
    Reversal,
    ReversedKey,
    HashKey,
}

/// A digest of the set-up messages, to which both parties contribute randomness.
#[derive(Clone, Copy)]
pub struct Session([u8; 32]);

impl Session {
    /// The session that opens with the receiver's `greeting`.
    pub fn new(greeting: &[Block]) -> Self {
        let context = "onn oblivious transfer, version 1";
        Self(blake3::derive_key(context, bytemuck::cast_slice(greeting)))
    }

    /// This session, followed by `message`.
    pub fn then(self, index: u64, message: &[Block]) -> Self {
        let digest: [Block; 2] = self.hash(Purpose::Transcript, index, message);
        Self(bytemuck::cast(digest))
    }

    /// A session of its own, for `purpose`.
    pub fn branch(&self, purpose: Purpose, index: u64) -> Self {
        let digest: [Block; 2] = self.hash(purpose, index, &[]);
        Self(bytemuck::cast(digest))
    }

    /// `N` blocks that depend on the session, `purpose`, `index` and `input`.
    pub fn hash<const N: usize>(
        &self,
        purpose: Purpose,
        index: u64,
        input: &[Block],
    ) -> [Block; N] {
        let mut hasher = Hasher::new_keyed(&self.0);
        // With the header last, a long input stays aligned to BLAKE3's parallel chunks.
        hasher.update(bytemuck::cast_slice(input));
        hasher.update(bytemuck::bytes_of(&Block::new(index, purpose as u64)));
        let mut output = [Block::ZERO; N];
        hasher
            .finalize_xof()
            .fill(bytemuck::cast_slice_mut(&mut output));
        output
    }
}
