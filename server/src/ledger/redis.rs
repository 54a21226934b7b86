//! The ledger that replicas share, in Redis or Valkey. `ledger.lua` is the half that runs there.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use redis::{Client, Connection, ConnectionAddr, FromRedisValue, RedisError, Script};

use super::{Account, Error, FORMAT, Ledger, Result, now};
use crate::lock;

const KEY: &str = "onn:ledger";
const TIMEOUT: Duration = Duration::from_secs(2);
const SPARE_CONNECTIONS: usize = 16;

pub(crate) struct RedisLedger {
    client: Client,
    spare: Mutex<Vec<Connection>>,
    script: Script,
    authority: String,
    checks_persistence: bool,
}

impl RedisLedger {
    /// Connects on first use. The ledger must be that of `authority`, unless that is empty.
    pub(crate) fn new(url: &str, authority: &str, checks_persistence: bool) -> Result<Self> {
        // The URL may hold a password, so no message repeats it.
        let client = Client::open(url).map_err(|_| {
            Error::Unfit("needs a URL such as redis://:PASSWORD@HOST:6379 or rediss://HOST".into())
        })?;
        Ok(Self {
            client,
            spare: Mutex::default(),
            script: Script::new(include_str!("ledger.lua")),
            authority: authority.into(),
            checks_persistence,
        })
    }

    /// Whether commands would leave this machine without TLS.
    pub(crate) fn is_exposed(&self) -> bool {
        let is_local = |host: &str| {
            host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
        };
        matches!(self.client.get_connection_info().addr(), ConnectionAddr::Tcp(host, _) if !is_local(host))
    }

    /// Never sent twice, since a charge whose reply was lost may have been made.
    fn run<T: FromRedisValue>(&self, operation: &str, subject: &str, value: u64) -> Result<T> {
        let arguments = (FORMAT, &self.authority, operation, subject, value, now());
        self.with_connection(|connection| {
            Ok(self.script.key(KEY).arg(arguments).invoke(connection)?)
        })
    }

    fn with_connection<T>(&self, call: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let spare = lock(&self.spare).pop();
        let mut connection = spare.map_or_else(|| self.connect(), Ok)?;
        let reply = call(&mut connection);
        let mut spare = lock(&self.spare);
        match reply {
            Ok(_) if spare.len() < SPARE_CONNECTIONS => spare.push(connection),
            Ok(_) => {}
            // Whatever broke this connection has probably broken the others.
            Err(_) => spare.clear(),
        }
        reply
    }

    fn connect(&self) -> Result<Connection> {
        let mut connection = self.client.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        if self.checks_persistence {
            check_persistence(&mut connection)?;
        }
        Ok(connection)
    }
}

/// A store must come back from a crash with every write. One that comes back with an older state,
/// as from a leftover snapshot, would refill budgets and undo revocations.
fn check_persistence(connection: &mut Connection) -> Result<()> {
    let mut settings = HashMap::<String, String>::new();
    for name in ["appendonly", "appendfsync", "no-appendfsync-on-rewrite"] {
        match redis::cmd("CONFIG")
            .arg(("GET", name))
            .query::<Vec<(_, _)>>(connection)
        {
            Ok(pairs) => settings.extend(pairs),
            Err(error) if matches!(error.code(), Some("ERR" | "NOPERM")) => {
                return Err(Error::Unfit(
                    "does not allow CONFIG GET, so its persistence is unknown; if it never loses \
                     a write, pass --redis-unchecked"
                        .into(),
                ));
            }
            Err(error) => return Err(error.into()),
        }
    }
    let is = |name, value| settings.get(name).is_some_and(|own| own == value);
    if is("appendonly", "yes")
        && is("appendfsync", "always")
        && !is("no-appendfsync-on-rewrite", "yes")
    {
        return Ok(());
    }
    Err(Error::Unfit(
        "could forget charges and revocations in a crash; start it with --appendonly yes \
         --appendfsync always --no-appendfsync-on-rewrite no"
            .into(),
    ))
}

impl Ledger for RedisLedger {
    fn add(&self, account: &Account) -> Result<bool> {
        self.run("add", &serde_json::to_string(account)?, 0)
    }

    fn revoke(&self, name: &str) -> Result<bool> {
        self.run("revoke", name, 0)
    }

    fn set_budget(&self, name: &str, budget: u64) -> Result<bool> {
        self.run("set_budget", name, budget)
    }

    fn charge(&self, certificate: &str, images: u64) -> Result<bool> {
        self.run("charge", certificate, images)
    }

    fn check_writable(&self) -> Result<()> {
        // Settings can change under an open connection.
        if self.checks_persistence {
            self.with_connection(check_persistence)?;
        }
        self.run("check_writable", "", 0)
    }

    fn account(&self, certificate: &str) -> Result<Option<Account>> {
        let text: Option<String> = self.run("account", certificate, 0)?;
        Ok(text.as_deref().map(serde_json::from_str).transpose()?)
    }

    fn accounts(&self) -> Result<Vec<Account>> {
        let texts: Vec<String> = self.run("accounts", "", 0)?;
        texts
            .iter()
            .map(|text| Ok(serde_json::from_str(text)?))
            .collect()
    }
}

impl From<RedisError> for Error {
    fn from(error: RedisError) -> Self {
        match error.code() {
            Some("ONNFORMAT") => Self::format(error.detail().unwrap_or_default()),
            Some("ONNAUTHORITY") => Self::Unfit(
                "belongs to a server with another key; replicas need the same key in --state-dir"
                    .into(),
            ),
            _ => Self::Unreachable(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unfit(format!("holds a damaged account: {error}"))
    }
}
