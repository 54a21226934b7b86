//! A connection that has been admitted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tonic::Status;

use crate::Shared;
use crate::access::Caller;
use crate::limits::{Slot, Slots};
use crate::refusal::Refusal;
use crate::traffic::{Patience, Traffic};

/// Calls at once on one connection.
pub(crate) const STREAMS: u32 = 64;

pub(crate) struct Peer {
    pub(crate) shared: Arc<Shared>,
    pub(crate) caller: Arc<Caller>,
    traffic: Traffic,
    sessions: Slots,
    is_unwanted: AtomicBool,
    _places: [Slot; 2],
}

impl Peer {
    pub(crate) fn new(
        shared: Arc<Shared>,
        caller: Arc<Caller>,
        traffic: Traffic,
    ) -> Result<Self, Refusal> {
        let places = [
            take(&caller.connections, "this client has too many connections")?,
            take(&shared.connections, "it has too many connections")?,
        ];
        Ok(Self {
            shared,
            caller,
            traffic,
            sessions: Slots::new(STREAMS as usize),
            is_unwanted: AtomicBool::new(false),
            _places: places,
        })
    }

    /// The places that a session holds while it lasts.
    pub(crate) fn seat_session(&self) -> Result<[Slot; 3], Refusal> {
        let seat = [
            take(&self.sessions, "this connection has too many sessions")?,
            take(&self.caller.sessions, "this client has too many sessions")?,
            take(&self.shared.sessions, "it has too many sessions")?,
        ];
        self.start_unpaid_call()?;
        Ok(seat)
    }

    pub(crate) fn seat_download(&self) -> Result<Slot, Refusal> {
        let seat = take(&self.caller.downloads, "this client has too many downloads")?;
        self.start_unpaid_call()?;
        Ok(seat)
    }

    fn start_unpaid_call(&self) -> Result<(), Refusal> {
        if self.caller.unpaid_calls.take() {
            Ok(())
        } else {
            Err(Refusal::Busy(
                "this client has made too many calls without a query",
            ))
        }
    }

    /// Whether new work may start.
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        if self.shared.is_draining() {
            Err(Refusal::Draining)
        } else if !self.caller.is_invited() && !self.shared.gate.is_open() {
            Err(Refusal::NoCredentials)
        } else {
            self.caller.check()
        }
    }

    pub(crate) fn refuse(&self, refusal: Refusal) -> Status {
        self.shared.refuse(&self.caller.name, refusal)
    }

    pub(crate) fn patience(&self) -> Patience {
        Patience::new(self.traffic.clone(), self.shared.limits.stall_timeout)
    }

    /// Closes the connection, once its other calls are done.
    pub(crate) fn hang_up(&self) {
        self.is_unwanted.store(true, Relaxed);
    }

    pub(crate) fn is_unwanted(&self) -> bool {
        self.is_unwanted.load(Relaxed) || self.shared.is_draining()
    }

    pub(crate) fn has_sessions(&self) -> bool {
        self.sessions.taken() > 0
    }
}

fn take(slots: &Slots, otherwise: &'static str) -> Result<Slot, Refusal> {
    slots.take().ok_or(Refusal::Busy(otherwise))
}
