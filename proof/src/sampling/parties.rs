//! The steps of each party. Each consumes the last, so none can be taken twice or out of turn.

use zeroize::Zeroizing;

use super::draws::Pledge;
use super::round::{Round, require};
use super::{Failure, Fault};
use crate::argument::{Channel, Field, Item, Messages, Session};
use crate::cheat::Cheat;

/// A party's share of the coin, or its commitment to that.
pub type Coin = [u8; 32];

/// The party that draws, once it has pledged.
pub struct Sampler<'a> {
    pub(super) terms: Terms<'a>,
    pub(super) pledge: Pledge,
    blinders: Zeroizing<Vec<Field>>,
    values: Zeroizing<Vec<i64>>,
}

/// What the sampler ends with.
pub struct Draw {
    /// They are its secret.
    pub samples: Zeroizing<Vec<i64>>,
    /// Each value plus its sample, in a round that [publishes](Round::publishing).
    pub published: Vec<i64>,
    /// For every other party. It holds what is published.
    pub proof: Vec<u8>,
}

/// Any other party, once it has committed to its share of the coin.
pub struct Flipper<'a> {
    terms: Terms<'a>,
    party: usize,
    share: Zeroizing<Coin>,
}

/// The same, once it has opened that.
pub struct Verifier<'a> {
    flipper: Flipper<'a>,
    commitments: Vec<Option<Coin>>,
}

/// A round with its sampler's pledge.
pub(super) struct Terms<'a> {
    round: &'a Round,
    rows: Vec<Item>,
    digest: [u8; 32],
}

impl<'a> Sampler<'a> {
    /// Commits to fresh words and to the `values`, and gives the pledge for all other parties.
    ///
    /// # Errors
    ///
    /// If the values do not suit the round.
    pub fn pledge(round: &'a Round, values: &[i64]) -> Result<(Self, Vec<u8>), Failure> {
        round.check_values(values)?;
        Ok(Self::pledge_unchecked(round, values))
    }

    pub(super) fn pledge_unchecked(round: &'a Round, values: &[i64]) -> (Self, Vec<u8>) {
        let pledge = round.pledge(Some(values));
        let (rows, blinders) = pledge.commit();
        let message = rows.concat();
        let sampler = Self {
            terms: Terms::new(round, rows),
            pledge,
            blinders,
            values: values.to_vec().into(),
        };
        (sampler, message)
    }

    /// Draws the samples, and proves them.
    ///
    /// # Errors
    ///
    /// With the first party whose coin is missing or false.
    pub fn draw(
        self,
        commitments: &[Option<Coin>],
        openings: &[Option<Coin>],
    ) -> Result<Draw, Failure> {
        self.draw_with(commitments, openings, Cheat::default())
    }

    pub(super) fn draw_with(
        self,
        commitments: &[Option<Coin>],
        openings: &[Option<Coin>],
        cheat: Cheat,
    ) -> Result<Draw, Failure> {
        let round = self.terms.round;
        let seed = self.terms.seed(commitments, openings)?;
        let session = Session::new(
            Channel::new(&[&seed], None),
            &self.terms.rows,
            &self.blinders,
            cheat,
        );
        let argued = rayon::scope(|_| round.argue(session, &self.pledge, &self.values, seed));
        let argued = argued.map_err(|_| round.blame(round.sampler, Fault::FalseProof))?;
        let mut proof = Vec::from_iter(
            argued
                .published
                .iter()
                .flat_map(|value| value.to_le_bytes()),
        );
        proof.extend(argued.messages.items.as_flattened());
        Ok(Draw {
            samples: argued.samples,
            published: argued.published,
            proof,
        })
    }
}

impl<'a> Flipper<'a> {
    /// Draws the share of the party at that place, and gives its commitment for all others.
    ///
    /// # Errors
    ///
    /// If that party is not one that flips, or the sampler's `pledge` is missing or malformed.
    pub fn commit(
        round: &'a Round,
        party: usize,
        pledge: Option<&[u8]>,
    ) -> Result<(Self, Coin), Failure> {
        require(
            party < round.parties.len() && party != round.sampler,
            "only the other parties of a round flip its coin",
        )?;
        let blame = |fault| round.blame(round.sampler, fault);
        let pledge = pledge.ok_or_else(|| blame(Fault::Withheld))?;
        if pledge.len() != round.pledge(None).rows() * size_of::<Item>() {
            return Err(blame(Fault::FalseProof));
        }
        let terms = Terms::new(round, pledge.as_chunks().0.to_vec());
        let share = Zeroizing::new(rand::random());
        let commitment = terms.commitment(party, &share);
        let flipper = Self {
            terms,
            party,
            share,
        };
        Ok((flipper, commitment))
    }

    /// Gives its share for all others, once all their `commitments` are in.
    ///
    /// # Errors
    ///
    /// With the first party whose commitment is missing.
    pub fn open(self, commitments: &[Option<Coin>]) -> Result<(Verifier<'a>, Coin), Failure> {
        self.terms.of_flippers(commitments)?;
        let own = self.terms.commitment(self.party, &self.share);
        require(
            commitments[self.party] == Some(own),
            "the list of commitments lacks this party's own",
        )?;
        let share = *self.share;
        let verifier = Verifier {
            flipper: self,
            commitments: commitments.to_vec(),
        };
        Ok((verifier, share))
    }
}

impl Verifier<'_> {
    /// Checks the sampler's `proof`, and gives what it has published.
    ///
    /// # Errors
    ///
    /// With the first party whose coin is missing or false, or else with the sampler if its proof is.
    pub fn verify(
        self,
        openings: &[Option<Coin>],
        proof: Option<&[u8]>,
    ) -> Result<Vec<i64>, Failure> {
        self.verify_with(openings, proof, Cheat::default())
    }

    pub(super) fn verify_with(
        self,
        openings: &[Option<Coin>],
        proof: Option<&[u8]>,
        cheat: Cheat,
    ) -> Result<Vec<i64>, Failure> {
        let terms = &self.flipper.terms;
        let round = terms.round;
        let seed = terms.seed(&self.commitments, openings)?;
        let proof = proof.ok_or_else(|| round.blame(round.sampler, Fault::Withheld))?;
        let verified = || {
            let (claims, items) = proof.split_at_checked(round.published() * size_of::<i64>())?;
            let messages = Messages::from_bytes(claims, items).ok()?;
            let session = Session::new(
                Channel::new(&[&seed], Some(&messages)),
                &terms.rows,
                &[],
                cheat,
            );
            let argued = rayon::scope(|_| round.argue(session, &round.pledge(None), &[], seed));
            Some(argued.ok()?.published)
        };
        verified().ok_or_else(|| round.blame(round.sampler, Fault::FalseProof))
    }
}

impl<'a> Terms<'a> {
    fn new(round: &'a Round, rows: Vec<Item>) -> Self {
        let digest = blake3::keyed_hash(&round.digest, rows.as_flattened()).into();
        Self {
            round,
            rows,
            digest,
        }
    }

    /// It binds the party, the round and the pledge, so no one can open another's.
    fn commitment(&self, party: usize, share: &Coin) -> Coin {
        let parts: [&[u8]; 3] = [&self.digest, &(party as u64).to_le_bytes(), share];
        blake3::derive_key("onn sampling share v1", &parts.concat())
    }

    /// The coin. It binds the round and the pledge too.
    fn seed(
        &self,
        commitments: &[Option<Coin>],
        openings: &[Option<Coin>],
    ) -> Result<[u8; 32], Failure> {
        let mut hasher = blake3::Hasher::new_derive_key("onn sampling coin v1");
        hasher.update(&self.digest);
        let commitments = self.of_flippers(commitments)?;
        let openings = self.of_flippers(openings)?;
        for ((party, commitment), (_, share)) in commitments.into_iter().zip(openings) {
            if self.commitment(party, &share) != commitment {
                return Err(self.round.blame(party, Fault::FalseOpening));
            }
            hasher.update(&share);
        }
        Ok(hasher.finalize().into())
    }

    /// The message of each party but the sampler.
    fn of_flippers(&self, messages: &[Option<Coin>]) -> Result<Vec<(usize, Coin)>, Failure> {
        let round = self.round;
        require(
            messages.len() == round.parties.len(),
            "a list of messages needs a place for each party",
        )?;
        let flippers = (0..messages.len()).filter(|&party| party != round.sampler);
        flippers
            .map(|party| match messages[party] {
                Some(message) => Ok((party, message)),
                None => Err(round.blame(party, Fault::Withheld)),
            })
            .collect()
    }
}
