//! One client, across all its connections.

use std::sync::{Arc, OnceLock};

use crate::ledger::{self, Account, Ledger};
use crate::limits::{Allowance, CONNECTIONS_PER_SESSION, Rate, Slots};
use crate::refusal::Refusal;

/// A client may open sessions and fetch files at this rate without making a query.
const UNPAID_CALLS: Rate = Rate {
    burst: 128.0,
    per_second: 5.0,
};
/// It may have circuits garbled ahead at this rate without using them.
const UNPAID_CIRCUITS: Rate = Rate {
    burst: 32.0,
    per_second: 0.1,
};
/// The calls that lead to a first answer: the session, and its hint.
const CALLS_TO_OPEN: usize = 2;

/// An invited client, or one connection to an open loopback server.
pub(crate) struct Caller {
    pub(crate) name: String,
    pub(crate) sessions: Slots,
    pub(crate) connections: Slots,
    pub(crate) downloads: Slots,
    /// Sessions opened and hints fetched.
    pub(crate) unpaid_calls: Allowance,
    /// Circuits garbled ahead.
    pub(crate) unpaid_circuits: Allowance,
    invitation: Option<(String, Arc<dyn Ledger>)>,
    dismissal: OnceLock<Refusal>,
}

impl Caller {
    /// Without an `invitation`, which is a certificate and its ledger, there is no budget.
    pub(super) fn new(
        name: &str,
        invitation: Option<(String, Arc<dyn Ledger>)>,
        max_sessions: usize,
    ) -> Self {
        Self {
            name: name.into(),
            sessions: Slots::new(max_sessions),
            connections: Slots::new(max_sessions * CONNECTIONS_PER_SESSION),
            downloads: Slots::new(max_sessions),
            unpaid_calls: Allowance::new(UNPAID_CALLS),
            unpaid_circuits: Allowance::new(UNPAID_CIRCUITS),
            invitation,
            dismissal: OnceLock::new(),
        }
    }

    pub(crate) fn is_invited(&self) -> bool {
        self.invitation.is_some()
    }

    /// Gives back the unpaid calls that opened a session, once that has been charged.
    pub(crate) fn refund_opening(&self) {
        self.unpaid_calls.refund(CALLS_TO_OPEN);
    }

    /// Fails once the client is known to have lost its invitation. It does not ask the ledger.
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        self.dismissal.get().cloned().map_or(Ok(()), Err)
    }

    /// The client's account, if it has a budget. This and the methods below block.
    pub(crate) fn account(&self) -> Result<Option<Account>, Refusal> {
        let Some((certificate, ledger)) = &self.invitation else {
            return Ok(None);
        };
        let account = admitted(ledger.account(certificate)?);
        if let Err(refusal) = &account {
            // The first reason stands.
            _ = self.dismissal.set(refusal.clone());
        }
        account.map(Some)
    }

    /// Checks that the budget could pay for `images`, and spends nothing.
    pub(crate) fn afford(&self, images: usize) -> Result<(), Refusal> {
        match self.account()? {
            Some(account) if account.left() == 0 => Err(Refusal::Spent(account.budget)),
            Some(account) if account.left() < images as u64 => Err(Refusal::OverBudget {
                left: account.left(),
                needed: images as u64,
            }),
            _ => Ok(()),
        }
    }

    /// Once this returns `Ok`, the charge survives any crash.
    pub(crate) fn charge(&self, images: usize) -> Result<(), Refusal> {
        let Some((certificate, ledger)) = &self.invitation else {
            return Ok(());
        };
        if ledger.charge(certificate, images as u64)? {
            return Ok(());
        }
        // The account says why the charge was refused, unless it has changed since.
        self.afford(images)?;
        Err(Refusal::Busy("the budget is being changed"))
    }
}

/// The account, if it admits its client.
pub(super) fn admitted(account: Option<Account>) -> Result<Account, Refusal> {
    match account {
        None => Err(Refusal::Unknown),
        Some(account) if account.revoked => Err(Refusal::Revoked),
        Some(account) => Ok(account),
    }
}

impl From<ledger::Error> for Refusal {
    fn from(error: ledger::Error) -> Self {
        tracing::warn!("{error}");
        Self::NoLedger
    }
}
