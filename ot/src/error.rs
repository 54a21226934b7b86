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
    /// SoftSpokenOT was asked for with a `k` outside 1 to 8.
    #[error("SoftSpokenOT takes k from 1 to 8, not {0}")]
    Unsupported(u32),
    /// A call came after one that failed.
    #[error("the oblivious transfer has already failed")]
    Aborted,
}
