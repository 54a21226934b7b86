//! `onn-server clients`, `revoke` and `budget`. They change the ledger, which servers read as they run.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;
use onn_console::{note, print, printable};
use serde::Serialize;

use crate::access::State;
use crate::ledger::{Account, Ledger, MAX_BUDGET};

#[derive(clap::Args)]
pub(super) struct Revoke {
    /// The client
    name: String,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Args)]
pub(super) struct Budget {
    /// The client
    name: String,
    /// Its new budget, which includes the queries that it has already made
    #[arg(value_parser = queries())]
    queries: u64,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Args)]
pub(super) struct List {
    /// Print a line of JSON for each client
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: State,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    status: &'static str,
    used: u64,
    budget: u64,
    invited: String,
    last_query: Option<String>,
}

pub(super) fn queries() -> RangedU64ValueParser {
    RangedU64ValueParser::new().range(..=MAX_BUDGET)
}

impl Revoke {
    pub(super) fn run(&self) -> Result<()> {
        change(&self.state, &self.name, |ledger| ledger.revoke(&self.name))?;
        print(format_args!("revoked {}", self.name))
    }
}

impl Budget {
    pub(super) fn run(&self) -> Result<()> {
        let Self { name, queries, .. } = self;
        change(&self.state, name, |ledger| {
            ledger.set_budget(name, *queries)
        })?;
        print(format_args!(
            "{name} has a budget of {queries} queries in all"
        ))
    }
}

impl List {
    pub(super) fn run(&self) -> Result<()> {
        let accounts = existing_ledger(&self.state)?.map(|ledger| ledger.accounts());
        let mut accounts = accounts.transpose()?.unwrap_or_default();
        accounts.sort_by(|a, b| a.name.cmp(&b.name));
        let rows = accounts.iter().map(Row::of);
        if self.json {
            for row in rows {
                print(serde_json::to_string(&row)?)?;
            }
            return Ok(());
        }
        let Some(longest) = accounts
            .iter()
            .map(|account| account.name.chars().count())
            .max()
        else {
            note("no client is invited; see `onn-server invite --help`");
            return Ok(());
        };
        let width = longest.max("client".len());
        let line = |[name, status, used, budget, last]: [&str; 5]| {
            print(format_args!(
                "{name:width$}  {status:7}  {used:>9}  {budget:>9}  {last}"
            ))
        };
        line(["client", "status", "used", "budget", "last query"])?;
        for row in rows {
            let used = row.used.to_string();
            let budget = row.budget.to_string();
            let last = row.last_query.as_deref().unwrap_or("never");
            line([&printable(row.name), row.status, &used, &budget, last])?;
        }
        Ok(())
    }
}

impl<'a> Row<'a> {
    fn of(account: &'a Account) -> Self {
        let date = |seconds| {
            humantime::format_rfc3339(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
                .to_string()
        };
        Self {
            name: &account.name,
            status: match (account.revoked, account.left()) {
                (true, _) => "revoked",
                (false, 0) => "spent",
                (false, _) => "active",
            },
            used: account.used,
            budget: account.budget,
            invited: date(account.invited),
            last_query: account.last_query.map(date),
        }
    }
}

fn change(
    state: &State,
    name: &str,
    change: impl FnOnce(&dyn Ledger) -> crate::ledger::Result<bool>,
) -> Result<()> {
    let is_found = existing_ledger(state)?
        .map(|ledger| change(&*ledger))
        .transpose()?;
    ensure!(
        is_found == Some(true),
        "no client is named {name:?} here; `onn-server clients` lists them, given the server's \
         --state-dir or --redis"
    );
    Ok(())
}

/// The ledger, if there is one. Looking makes no state.
fn existing_ledger(state: &State) -> Result<Option<Arc<dyn Ledger>>> {
    let exists = state.is_shared() || state.has_authority();
    exists.then(|| state.ledger(None)).transpose()
}
