//! The ways in which a transfer can fail.

use crate::Closed;

/// Why a transfer stopped. Each of these ends the session.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The channel closed.
    #[error(transparent)]
    Closed(#[from] Closed),
    /// The named message had the wrong length or encoding.
    #[error("the other party sent a malformed {0}")]
    Malformed(&'static str),
    /// The other party's messages contradict each other.
    #[error("the other party failed a consistency check of the oblivious transfer")]
    CheckFailed,
}
