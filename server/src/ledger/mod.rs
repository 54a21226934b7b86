//! The record of who is invited, and of what they have spent.
//!
//! A certificate with no account is refused, so a ledger that is lost admits no one.

mod redis;
mod sqlite;

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub(crate) use self::redis::RedisLedger;
pub(crate) use self::sqlite::SqliteLedger;

const FORMAT: u32 = 1;

/// Redis scripts keep numbers up to this exactly.
pub(crate) const MAX_BUDGET: u64 = 1_000_000_000_000;

/// One invitation. Times are seconds since 1970.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) name: String,
    /// The fingerprint of the client's certificate.
    pub(crate) certificate: String,
    pub(crate) budget: u64,
    pub(crate) used: u64,
    pub(crate) revoked: bool,
    pub(crate) invited: u64,
    pub(crate) last_query: Option<u64>,
}

impl Account {
    pub(crate) fn left(&self) -> u64 {
        self.budget.saturating_sub(self.used)
    }
}

/// Every change is atomic, and durable once it returns. Calls block.
pub(crate) trait Ledger: Send + Sync {
    /// False if a client that is not revoked has the name or the certificate. A revoked one gives way.
    fn add(&self, account: &Account) -> Result<bool>;

    /// False if there is no such client.
    fn revoke(&self, name: &str) -> Result<bool>;

    /// False if there is no such client.
    fn set_budget(&self, name: &str, budget: u64) -> Result<bool>;

    /// Spends all of `images`, or nothing and returns false. After an error they may be spent.
    fn charge(&self, certificate: &str, images: u64) -> Result<bool>;

    /// Fails as a charge would, by a write that changes no account.
    fn check_writable(&self) -> Result<()>;

    fn account(&self, certificate: &str) -> Result<Option<Account>>;

    /// In no order.
    fn accounts(&self) -> Result<Vec<Account>>;
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// It may pass.
    #[error("cannot reach or write to the store of budgets: {0}")]
    Unreachable(String),
    /// It needs the owner.
    #[error("the store of budgets {0}")]
    Unfit(String),
}

impl Error {
    fn format(found: impl std::fmt::Display) -> Self {
        Self::Unfit(format!(
            "has format {found} and this program reads format {FORMAT}; upgrade it"
        ))
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs()
}
