//! From a connection's certificate, or the lack of one, to a [`Caller`].

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tokio_rustls::TlsAcceptor;

use super::caller::standing;
use super::{Caller, State, TlsOptions, fingerprint};
use crate::ledger::{self, Ledger};
use crate::lock;
use crate::refusal::Refusal;

/// Whether callers without credentials are served. They have no budget.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Anonymous {
    Never,
    /// Until the state folder has a key. From then on there are budgets, and a client who is given
    /// a tunnel or a proxy to loopback must not escape them by leaving its credentials out.
    UntilInvited,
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
    reaches_ledger: AtomicBool,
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
            reaches_ledger: AtomicBool::new(true),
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
            Anonymous::UntilInvited => lock(&self.keys).is_none() && !self.state.has_authority(),
            Anonymous::Always => true,
        }
    }

    pub(crate) fn reaches_ledger(&self) -> bool {
        self.reaches_ledger.load(Relaxed)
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

    pub(crate) fn admit_anonymous(&self) -> Result<Arc<Caller>, Refusal> {
        let caller = || Arc::new(Caller::new("(local)", None, self.max_sessions));
        self.is_open().then(caller).ok_or(Refusal::NoCredentials)
    }

    /// For a `certificate` that TLS has verified. It blocks.
    pub(crate) fn admit(&self, certificate: &[u8]) -> Result<Arc<Caller>, Refusal> {
        let ledger = lock(&self.keys).clone().ok_or(Refusal::Unknown)?.ledger;
        let certificate = fingerprint(certificate);
        let account = standing(ledger.account(&certificate)?)?;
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

    /// Learns whether the ledger answers, and which connected clients it has revoked. It blocks.
    pub(crate) fn review(&self) {
        let keys = lock(&self.keys).clone();
        if keys.is_some_and(|keys| self.probe(&*keys.ledger)) {
            let callers = lock(&self.callers);
            let connected = callers
                .values()
                .filter(|caller| Arc::strong_count(caller) > 1);
            let connected: Vec<_> = connected.cloned().collect();
            drop(callers);
            for caller in connected {
                if matches!(caller.account(), Err(Refusal::NoLedger)) {
                    break;
                }
            }
        }
    }

    fn probe(&self, ledger: &dyn Ledger) -> bool {
        let outcome = ledger.account("").map(drop);
        match (self.reaches_ledger.swap(outcome.is_ok(), Relaxed), &outcome) {
            (true, Err(error)) => tracing::error!("queries are refused: {error}"),
            (false, Ok(())) => tracing::info!("the store of budgets is back"),
            _ => {}
        }
        outcome.is_ok()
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
