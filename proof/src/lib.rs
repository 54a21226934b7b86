//! A commitment to a model, and zero-knowledge proofs of its answers and its accuracy.
//!
//! The prover knows the model and the samples. The verifier knows the samples, and learns only what
//! is claimed. `docs/proof-construction.md` describes the argument.
//!
//! ```
//! use onn_model::{Reveal, random};
//! use onn_proof::{Proof, Proven, Prover, Question, Sample};
//!
//! let model = random::model(&mut rand::rng());
//! let samples = [Sample::new(&random::sample(&mut rand::rng(), model.plan()))];
//!
//! let prover = Prover::new(&model)?;
//! let published = prover.commitment().fingerprint();
//! let file = prover.prove(Question::Answers(Reveal::Label), &samples)?.to_bytes();
//!
//! let proof = Proof::from_bytes(&file)?;
//! assert_eq!(proof.commitment().fingerprint(), published);
//! let logits = model.evaluate(&samples[0].values);
//! let answer = model.plan().output.answer(&logits, Reveal::Label);
//! assert_eq!(proof.verify(&samples)?, Proven::Answers(vec![answer]));
//! # Ok::<(), onn_proof::Error>(())
//! ```

mod argument;
mod cache;
#[cfg_attr(test, path = "tests/cheat.rs")]
mod cheat;
mod check;
mod commitment;
mod error;
mod file;
pub mod limits;
mod parameters;
mod program;
mod proof;
pub mod sampling;
mod statement;
#[cfg(test)]
mod tests;

pub use commitment::{Commitment, Fingerprint, InvalidFingerprint};
pub use error::Error;
use error::Result;
pub use proof::{Pledged, Proof, Prover};
pub use statement::{Proven, Question, Sample, Tally};
