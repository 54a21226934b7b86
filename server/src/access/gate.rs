//! From a connection's certificate, or the lack of one, to a [`Caller`].

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio_rustls::TlsAcceptor;

use super::caller::admitted;
use super::{Caller, State, TlsOptions, fingerprint};
use crate::ledger::{self, Ledger};
use crate::lock;
use crate::refusal::Refusal;

/// How often a ledger that is well is written to, as a test. Each time waits for its disk.
const WRITE_CHECK_EVERY: Duration = Duration::from_secs(2);

/// Whether callers without credentials are served. They have no budget.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Anonymous {
    Never,
    /// The server's own user, until the state folder has a key. From then on there are budgets, and a
    /// client who is given a tunnel or a proxy to loopback must not escape them by leaving its
    /// credentials out.
    OwnUserUntilInvited,
    Always,
}

pub(crate) struct Gate {
    anonymous: Anonymous,
    state: State,
    tls: TlsOptions,
    max_sessions: usize,
    /// Absent while an open server has no state.
    keys: Mutex<Option<Keys>>,
    /// By certificate. Entries outlast connections, so that reconnecting resets no allowance.
    callers: Mutex<HashMap<String, Arc<Caller>>>,
    can_charge: AtomicBool,
    last_write_check: Mutex<Option<Instant>>,
}

#[derive(Clone)]
struct Keys {
    acceptor: TlsAcceptor,
    ledger: Arc<dyn Ledger>,
}

impl Gate {
    /// It makes state only if it could serve no one without.
    pub(crate) fn new(
        anonymous: Anonymous,
        state: State,
        tls: TlsOptions,
        max_sessions: usize,
    ) -> Result<Self> {
        tls.check()?;
        if state.is_shared() {
            state.authority().context(
                "replicas need one key; make it with `onn-server init`, and give each the folder",
            )?;
        } else if anonymous == Anonymous::Never {
            state.authority_or_new()?;
        }
        let gate = Self {
            anonymous,
            state,
            tls,
            max_sessions,
            keys: Mutex::default(),
            callers: Mutex::default(),
            can_charge: AtomicBool::new(true),
            last_write_check: Mutex::default(),
        };
        // A store that is merely down may come up later.
        if let Some(keys) = gate.keys()?
            && let Err(error @ ledger::Error::Unfit(_)) = keys.ledger.account("")
        {
            return Err(error.into());
        }
        gate.review();
        Ok(gate)
    }

    pub(crate) fn is_open(&self) -> bool {
        match self.anonymous {
            Anonymous::Never => false,
            Anonymous::OwnUserUntilInvited => {
                lock(&self.keys).is_none() && !self.state.has_authority()
            }
            Anonymous::Always => true,
        }
    }

    /// Whether every user of this machine is served without credentials.
    pub(crate) fn is_open_to_all(&self) -> bool {
        self.anonymous == Anonymous::Always
    }

    /// Whether the ledger could record a charge when it was last reviewed.
    pub(crate) fn can_charge(&self) -> bool {
        self.can_charge.load(Relaxed)
    }

    /// The largest budget of a client that is not revoked, if the ledger can be read.
    pub(crate) fn largest_budget(&self) -> Option<u64> {
        let accounts = self.keys().ok()??.ledger.accounts().ok()?;
        let current = accounts.iter().filter(|account| !account.revoked);
        current.map(|account| account.budget).max()
    }

    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor> {
        let keys = self.keys()?;
        Ok(keys
            .context("no client has been invited to this server")?
            .acceptor)
    }

    /// Reads the certificates again, for new connections.
    pub(crate) fn renew(&self) -> Result<()> {
        if let Some(keys) = &mut *lock(&self.keys) {
            keys.acceptor = self.tls.acceptor(&self.state.authority()?)?;
        }
        Ok(())
    }

    pub(crate) fn admit_anonymous(&self, is_own_user: bool) -> Result<Arc<Caller>, Refusal> {
        if !self.is_open() {
            Err(Refusal::NoCredentials)
        } else if is_own_user || self.is_open_to_all() {
            Ok(Arc::new(Caller::new("(local)", None, self.max_sessions)))
        } else {
            Err(Refusal::OtherUser)
        }
    }

    /// For a `certificate` that TLS has verified. It blocks.
    pub(crate) fn admit(&self, certificate: &[u8]) -> Result<Arc<Caller>, Refusal> {
        let ledger = lock(&self.keys).clone().ok_or(Refusal::Unknown)?.ledger;
        let certificate = fingerprint(certificate);
        let account = admitted(ledger.account(&certificate)?)?;
        let mut callers = lock(&self.callers);
        // The same certificate can be revoked and then invited again.
        if let Some(caller) = callers
            .get(&certificate)
            .filter(|caller| caller.check().is_ok())
        {
            return Ok(caller.clone());
        }
        let invitation = Some((certificate.clone(), ledger));
        let caller = Arc::new(Caller::new(&account.name, invitation, self.max_sessions));
        callers.insert(certificate, caller.clone());
        Ok(caller)
    }

    /// Learns whether the ledger takes charges, and which connected clients it has revoked. It blocks.
    pub(crate) fn review(&self) {
        let Some(Keys { ledger, .. }) = lock(&self.keys).clone() else {
            return;
        };
        if let Err(error) = ledger.account("") {
            return self.note_health(Err(error));
        }
        // A ledger that cannot be written still tells who is revoked.
        for caller in self.connected_callers() {
            if matches!(caller.account(), Err(Refusal::NoLedger)) {
                break;
            }
        }
        let mut last_check = lock(&self.last_write_check);
        if !self.can_charge() || last_check.is_none_or(|time| time.elapsed() >= WRITE_CHECK_EVERY) {
            *last_check = Some(Instant::now());
            self.note_health(ledger.check_writable());
        }
    }

    fn connected_callers(&self) -> Vec<Arc<Caller>> {
        let callers = lock(&self.callers);
        let is_connected = |caller: &&Arc<Caller>| Arc::strong_count(caller) > 1;
        callers.values().filter(is_connected).cloned().collect()
    }

    fn note_health(&self, outcome: ledger::Result<()>) {
        match (self.can_charge.swap(outcome.is_ok(), Relaxed), outcome) {
            (true, Err(error)) => tracing::error!("queries are refused: {error}"),
            (false, Ok(())) => tracing::info!("the store of budgets is back"),
            _ => {}
        }
    }

    /// Loads them once they exist, since `invite` can make the state while a server runs.
    fn keys(&self) -> Result<Option<Keys>> {
        let mut keys = lock(&self.keys);
        if keys.is_none() && self.state.has_authority() {
            let authority = self.state.authority()?;
            *keys = Some(Keys {
                acceptor: self.tls.acceptor(&authority)?,
                ledger: self.state.ledger(Some(&authority))?,
            });
        }
        Ok(keys.clone())
    }
}
