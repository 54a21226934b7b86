//! A zero-knowledge argument about committed vectors, which knows nothing of models.
//!
//! The prover and the verifier run the same code on a [`Session`]. The verifier's secret vectors
//! are empty, and it reads each message where the prover writes it.

mod channel;
mod field;
mod fractions;
mod matrix;
mod opening;
pub mod pedersen;
mod secret;
mod session;
pub mod sumcheck;
pub mod tags;
pub mod vector;
mod weighting;

pub use channel::{Channel, Item, Messages};
pub use field::{Field, Small, Wide};
pub use matrix::{Grid, Matrix};
pub use secret::Secret;
pub use session::{Constraint, Session};
pub use weighting::{Axes, Weighting, bits_for};
