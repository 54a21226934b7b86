//! The model owner's side of `onn`. [`cli::main`] is the whole program.
//!
//! | Module | Job |
//! | --- | --- |
//! | `net` | connections, gRPC and the drain, on an async runtime |
//! | `access` | certificates, and who may call |
//! | `ledger` | budgets and revocations, in SQLite or Redis |
//! | `peer` | an admitted connection, which `net` hands to its sessions |
//! | `session` | one client's protocol, on a thread of its own, within the `limits` |

mod access;
mod catalog;
pub mod cli;
mod ledger;
mod limits;
mod memory;
mod metrics;
mod net;
mod peer;
mod refusal;
mod session;
mod tick;
mod traffic;

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

/// How fast lines about refusals may be logged.
const LOG_LINES: limits::Rate = limits::Rate {
    burst: 200.0,
    per_second: 5.0,
};

/// What every connection and session of a server shares.
struct Shared {
    catalog: catalog::Catalog,
    gate: access::Gate,
    limits: limits::Limits,
    memory: memory::Memory,
    /// Mebibytes for the queries that sessions hold prepared. They may wait for hours, so they are
    /// apart from the working memory.
    prepared: limits::Slots,
    sessions: limits::Slots,
    connections: limits::Slots,
    metrics: metrics::Metrics,
    /// Lines about refusals, which anyone can cause and which must not fill a disk.
    log_lines: limits::Allowance,
    draining: watch::Sender<bool>,
}

impl Shared {
    fn new(catalog: catalog::Catalog, gate: access::Gate, limits: limits::Limits) -> Self {
        let mebibytes = (catalog.memory_limit() / limits::MEBIBYTE) as usize;
        Self {
            memory: memory::Memory::new(catalog.memory_limit()),
            prepared: limits::Slots::new(mebibytes / 2),
            sessions: limits::Slots::new(limits.max_sessions),
            connections: limits::Slots::new(limits.max_sessions * limits::CONNECTIONS_PER_SESSION),
            metrics: metrics::Metrics::new(),
            log_lines: limits::Allowance::new(LOG_LINES),
            draining: watch::Sender::new(false),
            catalog,
            gate,
            limits,
        }
    }

    fn is_draining(&self) -> bool {
        *self.draining.borrow()
    }
}

/// A panic in one session must not stop the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
