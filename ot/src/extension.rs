//! The choice of extension, and what each costs on the wire.

use serde::{Deserialize, Serialize};

use crate::silent::Rungs;
use crate::{Error, kernel, silent, softspoken};

/// How 128 base OTs become millions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Extension {
    /// SoftSpokenOT: about `16 / k` bytes and `2^k / k` AES blocks per OT, and no round trip.
    SoftSpoken {
        /// The bits of `delta` that share one seed tree, from 1 to 8.
        k: u32,
    },
    /// Ferret: 0.5 MB to start, then as little as 0.17 bytes per OT, and two waits per
    /// iteration of 1 to 5 million.
    Silent,
    /// Ferret at 0.30 bytes per OT, with half the random reads of [`Extension::Silent`].
    SilentFast,
}

/// An extension, as its two implementations see it.
enum Kind {
    SoftSpoken(usize),
    Silent(Rungs),
}

impl Extension {
    /// The bytes, both ways, with which a session that is just set up reserves `ots` in one call.
    pub fn bytes(self, ots: usize) -> usize {
        match self.kind() {
            Kind::SoftSpoken(k) => softspoken::bytes(k, ots),
            Kind::Silent(rungs) => silent::bytes(rungs, ots),
        }
    }

    /// The bytes, both ways, that each OT costs in a long session with large refills.
    pub fn bytes_per_ot(self) -> f64 {
        match self.kind() {
            Kind::SoftSpoken(k) => softspoken::bytes_per_ot(k),
            Kind::Silent(rungs) => silent::bytes_per_ot(rungs),
        }
    }

    /// About the bytes that a party holds for one direction in a long session. SoftSpokenOT also
    /// stores 16 bytes for each OT of a refill, until the last is drawn.
    pub fn memory(self) -> usize {
        match self.kind() {
            Kind::SoftSpoken(k) => softspoken::memory(k),
            Kind::Silent(rungs) => softspoken::memory(silent::BOOTSTRAP_K) + silent::memory(rungs),
        }
    }

    /// The SoftSpokenOT that this extension is or starts from, which makes its direct refills.
    pub fn direct(self) -> Self {
        match self {
            Self::SoftSpoken { .. } => self,
            _ => Self::SoftSpoken {
                k: silent::BOOTSTRAP_K as u32,
            },
        }
    }

    /// The `k` of the SoftSpokenOT that this extension is, or starts from.
    pub(crate) fn k(self) -> Result<usize, Error> {
        match self {
            Self::SoftSpoken { k } if (1..=kernel::MAX_K).contains(&(k as usize)) => Ok(k as usize),
            Self::SoftSpoken { k } => Err(Error::Unsupported(k)),
            _ => Ok(silent::BOOTSTRAP_K),
        }
    }

    pub(crate) fn rungs(self) -> Option<Rungs> {
        match self.kind() {
            Kind::SoftSpoken(_) => None,
            Kind::Silent(rungs) => Some(rungs),
        }
    }

    /// Names the extension in the session's hash, so that parties who disagree fail a check.
    pub(crate) fn code(self) -> u64 {
        match self {
            Self::SoftSpoken { k } => k.into(),
            Self::Silent => 0,
            // No `k` reaches this.
            Self::SilentFast => 1 << u32::BITS,
        }
    }

    /// An unsupported `k` is costed as the nearest that works. The set-up refuses it.
    fn kind(self) -> Kind {
        match self {
            Self::SoftSpoken { k } => Kind::SoftSpoken((k as usize).clamp(1, kernel::MAX_K)),
            Self::Silent => Kind::Silent(silent::LEAN),
            Self::SilentFast => Kind::Silent(silent::FAST),
        }
    }
}
