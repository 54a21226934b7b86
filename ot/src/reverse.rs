//! The base OTs of the second direction, from 128 checked OTs of the first.
//!
//! The first direction's receiver holds one block of each, which is what a sender needs. Hashing
//! `q` and `q ^ delta` removes their correlation (Ishai, Kilian, Nissim and Petrank, 2003), and a
//! public correction turns the random choices into those of a fresh `delta` (Beaver, 1995).

use garble_core::Block;

use crate::channel::{Message, send_blocks};
use crate::secret::{Secret, bit, colours};
use crate::session::{Purpose, Session};
use crate::softspoken::Extender;
use crate::{Channel, Error, Extension, base};

/// A nonce of two blocks, and the correction.
const MESSAGE_BLOCKS: usize = 3;
/// The place of the correction in that.
const CORRECTION: usize = 2;

/// The side of the first direction's receiver, which becomes the sender with this `delta`.
pub fn to_sender(
    first: &mut Extender,
    extension: Extension,
    delta: Block,
    channel: &mut dyn Channel,
) -> Result<Extender, Error> {
    let k = extension.k()?;
    let mut keys = first.extend(base::COUNT, channel)?;
    let mut message = Secret::random(MESSAGE_BLOCKS);
    message[CORRECTION] = colours(&keys) ^ Block::from(!u128::from(delta));
    send_blocks(channel, &message)?;
    let session = session(first, extension, &message);
    for (index, key) in keys.iter_mut().enumerate() {
        *key = derive_key(&session, index, *key);
    }
    Ok(Extender::new(session, k, Some(delta), keys))
}

/// The side of the first direction's sender, whose offset there is `delta`.
pub fn to_receiver(
    first: &mut Extender,
    extension: Extension,
    delta: Block,
    channel: &mut dyn Channel,
) -> Result<Extender, Error> {
    let k = extension.k()?;
    let zeros = first.extend(base::COUNT, channel)?;
    let message = Message::receive(channel, MESSAGE_BLOCKS, "reversal")?;
    let session = session(first, extension, message.blocks());
    let correction = message.blocks()[CORRECTION];
    let mut keys = Secret::zeroed(2 * base::COUNT);
    for (index, pair) in keys.chunks_mut(2).enumerate() {
        for (key, side) in pair.iter_mut().zip([0, 1]) {
            let choice = bit(correction, index) ^ side;
            *key = derive_key(&session, index, zeros[index] ^ delta.times(choice));
        }
    }
    Ok(Extender::new(session, k, None, keys))
}

/// The second direction's digest. The count of batches makes it new even if the nonce is not.
fn session(first: &Extender, extension: Extension, message: &[Block]) -> Session {
    let branch = first.session.branch(Purpose::Reversal, first.batches());
    branch.then(extension.code(), message)
}

fn derive_key(session: &Session, index: usize, ot: Block) -> Block {
    let [key] = session.hash(Purpose::ReversedKey, index as u64, &[ot]);
    key
}
