//! Verifiable private sampling: one party draws samples that only it knows, and proves their
//! distribution to the others. `docs/sampling.md` describes the protocol.
//!
//! The samples have the right distribution if any one party is honest. Each message must reach all
//! parties alike, with its sender known. Lists of messages have a place for each party, and `None`
//! stands for one that did not come in time.
//!
//! ```
//! use onn_proof::sampling::{Distribution, Flipper, Round, Sampler};
//!
//! let noise = Distribution::gaussian(10.0)?;
//! let round = Round::new("cases, March", &["north", "south"], 0, noise, 1)?.publishing(0..=5000)?;
//!
//! let (north, pledge) = Sampler::pledge(&round, &[1234])?;
//! let (south, commitment) = Flipper::commit(&round, 1, Some(&pledge))?;
//! let commitments = [None, Some(commitment)];
//! let (south, opening) = south.open(&commitments)?;
//! let openings = [None, Some(opening)];
//! let draw = north.draw(&commitments, &openings)?;
//!
//! assert_eq!(south.verify(&openings, Some(&draw.proof))?, [1234 + draw.samples[0]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod draws;
pub(crate) mod noise;
mod parties;
pub mod privacy;
mod round;
#[cfg(test)]
mod tests;

pub use onn_model::distribution::{Distribution, InvalidDistribution};

pub use self::parties::{Coin, Draw, Flipper, Sampler, Verifier};
pub use self::round::Round;

/// Why a round has failed. After a cheat it must not be run again, or the cheater gets a second draw.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The caller's own arguments are wrong, in the way that this says.
    #[error("{0}")]
    Invalid(&'static str),
    /// Another party has broken the protocol.
    #[error("{party} {fault}")]
    Cheated {
        /// Its name.
        party: String,
        /// What it did.
        fault: Fault,
    },
}

/// How a party has broken the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Fault {
    #[error("withheld a message")]
    Withheld,
    #[error("opened another coin than it had committed to")]
    FalseOpening,
    #[error("sent a pledge or a proof that does not hold")]
    FalseProof,
}
