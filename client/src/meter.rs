//! Counting what crosses the socket.

use std::ops::Sub;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use onn_proto::Counter;

/// What a session has cost so far. Subtract two readings for the cost of what lay between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Bytes written to the socket, framing included.
    pub bytes_sent: u64,
    /// Bytes read from it.
    pub bytes_received: u64,
    /// Times that the client had to wait for a reply, TCP's handshake aside.
    pub round_trips: u64,
}

impl Sub for Usage {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            bytes_sent: self.bytes_sent - earlier.bytes_sent,
            bytes_received: self.bytes_received - earlier.bytes_received,
            round_trips: self.round_trips - earlier.round_trips,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Meter {
    sent: AtomicU64,
    received: AtomicU64,
    round_trips: AtomicU64,
}

impl Meter {
    pub(crate) fn usage(&self) -> Usage {
        Usage {
            bytes_sent: self.sent.load(Relaxed),
            bytes_received: self.received.load(Relaxed),
            round_trips: self.round_trips.load(Relaxed),
        }
    }

    pub(crate) fn add_round_trips(&self, count: u64) {
        self.round_trips.fetch_add(count, Relaxed);
    }
}

/// Adds a socket's bytes to a [`Meter`].
pub(crate) struct Metering(pub(crate) Arc<Meter>);

impl Counter for Metering {
    fn received(&self, bytes: u64) {
        self.0.received.fetch_add(bytes, Relaxed);
    }

    fn sent(&self, bytes: u64) {
        self.0.sent.fetch_add(bytes, Relaxed);
    }
}
