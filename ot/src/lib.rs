//! Correlated oblivious transfer, secure against a malicious party.

mod channel;
mod error;

pub use channel::{Channel, Closed, MAX_MESSAGE, MemoryChannel, pair};
pub use error::Error;
