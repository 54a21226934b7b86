//! 128 base OTs on Ristretto: the endemic OT of Masny and Rindal (2019), with one sender key for
//! the batch. Every hash takes the session, the OT's index and the side.
//!
//! Roles are the reverse of the extension's: its receiver offers two keys per OT, and its sender
//! chooses one.

use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoBasepointTable};
use curve25519_dalek::{RistrettoPoint, Scalar};
use garble_core::Block;
use rayon::prelude::*;
use zeroize::Zeroizing;

use crate::Error;
use crate::secret::{Secret, bit, swap_if};
use crate::session::{Purpose, Session};

/// One base OT for each bit of `delta`.
pub const COUNT: usize = 128;
/// The offer is one point.
pub const OFFER_BLOCKS: usize = POINT_BLOCKS;
/// The reply is a nonce, then two points per OT.
pub const REPLY_BLOCKS: usize = NONCE_BLOCKS + 2 * POINT_BLOCKS * COUNT;
const NONCE_BLOCKS: usize = 2;
const POINT_BLOCKS: usize = 2;

type Encoded = [Block; POINT_BLOCKS];

/// The party that learns both keys of each OT.
pub struct Offerer {
    secret: Zeroizing<Scalar>,
    pub offer: Encoded,
}

impl Offerer {
    pub fn new() -> Self {
        let secret = random_scalar();
        let offer = encode(&RistrettoPoint::mul_base(&secret));
        Self { secret, offer }
    }

    /// The keys of side 0 and side 1 of each OT, in turn.
    pub fn keys(self, reply: &[Block]) -> Result<Secret, Error> {
        let (nonce, points) = reply.split_at(NONCE_BLOCKS);
        let session = Session::new(&self.offer).then(0, nonce);
        let points = points.as_chunks::<POINT_BLOCKS>().0;
        let share = |slot: usize| {
            let other_side = points[slot ^ 1];
            let public = decode(points[slot])? + hash_to_point(&session, slot, other_side);
            Ok(public * *self.secret)
        };
        let shared = (0..2 * COUNT).into_par_iter().map(share);
        let shared = Zeroizing::new(shared.collect::<Result<Vec<_>, Error>>()?);
        Ok(derive_keys(&session, 0.., &shared))
    }
}

/// The party that learns one key of each OT.
pub struct Chooser {
    session: Session,
    offer: RistrettoPoint,
    choices: Zeroizing<Block>,
    secrets: Vec<Zeroizing<Scalar>>,
    pub reply: Vec<Block>,
}

impl Chooser {
    /// Chooses, in OT `i`, the side that bit `i` of `choices` names.
    pub fn new(offer: Encoded, choices: Block) -> Result<Self, Error> {
        let mut reply = vec![Block::ZERO; REPLY_BLOCKS];
        let (nonce, pairs) = reply.split_at_mut(NONCE_BLOCKS);
        nonce.copy_from_slice(&Secret::random(NONCE_BLOCKS));
        let session = Session::new(&offer).then(0, nonce);
        let offer = decode(offer)?;
        let secrets = pairs
            .par_chunks_mut(2 * POINT_BLOCKS)
            .enumerate()
            .map(|(index, pair)| {
                let secret = random_scalar();
                let mut other = encode(&RistrettoPoint::from_uniform_bytes(&random_bytes()));
                let offset = hash_to_point(&session, slot(choices, index), other);
                let mut chosen = encode(&(RistrettoPoint::mul_base(&secret) - offset));
                swap_if(bit(choices, index), &mut chosen, &mut other);
                pair.copy_from_slice([chosen, other].as_flattened());
                secret
            })
            .collect();
        Ok(Self {
            session,
            offer,
            choices: Zeroizing::new(choices),
            secrets,
            reply,
        })
    }

    /// The chosen key of each OT.
    pub fn keys(&self) -> Secret {
        let offer = RistrettoBasepointTable::create(&self.offer);
        let shared = self.secrets.par_iter().map(|secret| &offer * &**secret);
        let shared = Zeroizing::new(shared.collect::<Vec<_>>());
        let slots = (0..COUNT).map(|index| slot(*self.choices, index));
        derive_keys(&self.session, slots, &shared)
    }
}

/// Numbers the chosen side of OT `index` among all sides of all OTs.
fn slot(choices: Block, index: usize) -> usize {
    2 * index + bit(choices, index) as usize
}

fn hash_to_point(session: &Session, slot: usize, other: Encoded) -> RistrettoPoint {
    let wide = session.hash::<4>(Purpose::BasePoint, slot as u64, &other);
    RistrettoPoint::from_uniform_bytes(&bytemuck::cast(wide))
}

/// Hashes the double of each `shared` point, since doubles can be encoded with one inversion in all.
fn derive_keys(
    session: &Session,
    slots: impl Iterator<Item = usize>,
    shared: &[RistrettoPoint],
) -> Secret {
    let doubles = Zeroizing::new(RistrettoPoint::double_and_compress_batch(shared));
    let mut keys = Secret::zeroed(shared.len());
    for ((key, slot), double) in keys.iter_mut().zip(slots).zip(doubles.iter()) {
        let encoded: Encoded = bytemuck::cast(double.to_bytes());
        [*key] = session.hash(Purpose::BaseKey, slot as u64, &encoded);
    }
    keys
}

fn random_bytes() -> Zeroizing<[u8; 64]> {
    Zeroizing::new(rand::random())
}

fn random_scalar() -> Zeroizing<Scalar> {
    Zeroizing::new(Scalar::from_bytes_mod_order_wide(&random_bytes()))
}

fn encode(point: &RistrettoPoint) -> Encoded {
    bytemuck::cast(point.compress().to_bytes())
}

fn decode(encoded: Encoded) -> Result<RistrettoPoint, Error> {
    CompressedRistretto(bytemuck::cast(encoded))
        .decompress()
        .ok_or(Error::Malformed("curve point"))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_chooser_gets_the_chosen_key() {
        let choices = Block::new(0x0123_4567_89ab_cdef, 0xfedc_ba98_7654_3210);
        let offerer = Offerer::new();
        let chooser = Chooser::new(offerer.offer, choices).unwrap();
        let both = offerer.keys(&chooser.reply).unwrap();
        for (index, &key) in chooser.keys().iter().enumerate() {
            assert_eq!(key, both[slot(choices, index)]);
        }
    }

    #[test]
    fn an_offer_of_the_identity_repeats_no_key() {
        let chooser = Chooser::new([Block::ZERO; POINT_BLOCKS], Block::ONE).unwrap();
        assert_eq!(chooser.keys().iter().collect::<HashSet<_>>().len(), COUNT);
    }

    #[test]
    fn the_identity_spoils_no_other_key_of_its_batch() {
        let session = Session::new(&[]);
        let point = RistrettoPoint::mul_base(&random_scalar());
        let alone = derive_keys(&session, 1.., &[point]);
        let together = derive_keys(&session, 0.., &[RistrettoPoint::default(), point]);
        assert_eq!(alone[0], together[1]);
    }

    #[test]
    fn repeating_a_point_repeats_no_key() {
        let offerer = Offerer::new();
        let reply = offerer.offer.repeat(REPLY_BLOCKS / 2);
        let keys = offerer.keys(&reply).unwrap();
        assert_eq!(keys.iter().collect::<HashSet<_>>().len(), 2 * COUNT);
    }
}
