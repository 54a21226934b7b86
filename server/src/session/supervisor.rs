//! When a session must stop waiting for its client.

use std::sync::Arc;
use std::time::Duration;

use crate::catalog::Entry;
use crate::peer::Peer;
use crate::refusal::Refusal;
use crate::traffic::Patience;

/// A pause after which a client is taken to have finished its run, and can move to a new model.
const END_OF_RUN: Duration = Duration::from_secs(2);

/// The largest offer, beside which the base transfers are small.
const OPENING_BYTES: u64 = 32 << 20;

/// Why a session ended.
pub(super) enum Ending {
    ClientLeft,
    Refused(Refusal),
}

impl From<Refusal> for Ending {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Phase {
    /// In the base transfers or a request, where the client owes a message. It should move about
    /// so many `bytes`.
    Working { bytes: u64 },
    /// Between requests. Before its first answer the client may be fetching the hint.
    Idle { has_answered: bool },
}

pub(super) struct Supervisor {
    peer: Arc<Peer>,
    entry: Arc<Entry>,
    phase: Phase,
    waited: Duration,
    patience: Patience,
}

impl Supervisor {
    pub(super) fn new(peer: Arc<Peer>, entry: Arc<Entry>) -> Self {
        Self {
            patience: peer.patience(),
            peer,
            entry,
            phase: Phase::Working {
                bytes: OPENING_BYTES,
            },
            waited: Duration::ZERO,
        }
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.waited = Duration::ZERO;
        self.patience.renew();
    }

    /// Only waiting counts against a client, not the server's own work.
    pub(super) fn count_wait(&mut self, time: Duration) {
        self.waited += time;
        self.patience.spend(time);
    }

    pub(super) fn check(&self) -> Result<(), Refusal> {
        let shared = &self.peer.shared;
        self.peer.caller.check()?;
        let has_answered = match self.phase {
            Phase::Idle { has_answered } => has_answered,
            Phase::Working { bytes }
                if self.patience.is_spent() || self.waited > self.patience.at_most(bytes) =>
            {
                // What is queued for the client would otherwise stay in memory.
                self.peer.hang_up();
                return Err(Refusal::Stalled);
            }
            Phase::Working { .. } => return Ok(()),
        };
        let has_paused = self.patience.is_spent() || (has_answered && self.waited > END_OF_RUN);
        if shared.is_draining() {
            Err(Refusal::Draining)
        } else if self.entry.is_replaced() && has_paused {
            Err(Refusal::Replaced)
        } else if self.waited > shared.limits.idle_timeout && has_paused {
            Err(Refusal::Idle)
        } else {
            Ok(())
        }
    }
}
