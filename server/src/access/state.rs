//! What a server keeps between runs: its authority's key, its ledger, its address and the models
//! that it compiled as it started.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use onn_console::{printable, private_folder};
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use super::Authority;
use crate::ledger::{Ledger, RedisLedger, SqliteLedger};

const KEY: &str = "authority-v1.pem";
const ADDRESS: &str = "address-v1.txt";
const LEDGER: &str = "ledger.sqlite";

/// It has no `Debug`, since the URL may hold a password.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "State")]
pub(crate) struct State {
    /// The folder for the server's key, and for budgets [default: ~/.local/state/onn]
    #[arg(long, env = "ONN_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Keep budgets and revocations in Redis or Valkey, where replicas share them
    #[arg(long, env = "ONN_REDIS", hide_env_values = true, value_name = "URL")]
    redis: Option<String>,
    /// Take it on trust that the Redis store never goes back to an older state
    #[arg(long, env = "ONN_REDIS_UNCHECKED", value_parser = clap::builder::BoolishValueParser::new())]
    redis_unchecked: bool,
    /// Allow redis:// to another host, on a network that nothing else can reach
    #[arg(long, env = "ONN_REDIS_PLAINTEXT", value_parser = clap::builder::BoolishValueParser::new())]
    redis_plaintext: bool,
}

impl State {
    pub(crate) fn is_shared(&self) -> bool {
        self.redis.is_some()
    }

    pub(crate) fn key_path(&self) -> Result<PathBuf> {
        Ok(self.folder()?.join(KEY))
    }

    /// A folder that cannot be read may hold a key, so it counts as holding one: that keeps loopback closed.
    pub(crate) fn has_authority(&self) -> bool {
        self.key_path()
            .is_ok_and(|path| path.try_exists().unwrap_or(true))
    }

    pub(crate) fn authority(&self) -> Result<Authority> {
        let path = self.key_path()?;
        let read = || Authority::from_pem(&Zeroizing::new(fs::read_to_string(&path)?));
        read()
            .with_context(|| format!("cannot read the server's key {}", printable(path.display())))
    }

    /// Of several programs that do this at once, all get the first one's key.
    pub(crate) fn authority_or_new(&self) -> Result<Authority> {
        let folder = self.folder()?;
        let create = || -> Result<()> {
            private_folder(&folder)?;
            let file = secret_file(&folder, &Authority::generate()?.to_pem())?;
            if let Err(failure) = file.persist_noclobber(folder.join(KEY))
                && failure.error.kind() != ErrorKind::AlreadyExists
            {
                return Err(failure.error.into());
            }
            // Not every system can flush a folder.
            _ = File::open(&folder).and_then(|folder| folder.sync_all());
            Ok(())
        };
        if !self.has_authority() {
            create().with_context(|| {
                let folder = printable(folder.display());
                format!("cannot keep the server's key in {folder}; choose another --state-dir")
            })?;
        }
        self.authority()
    }

    /// Given an `authority`, a shared ledger is refused if it is another's.
    pub(crate) fn ledger(&self, authority: Option<&Authority>) -> Result<Arc<dyn Ledger>> {
        if let Some(url) = &self.redis {
            let id = authority.map(Authority::id).unwrap_or_default();
            let ledger = RedisLedger::new(url, &id, !self.redis_unchecked)?;
            anyhow::ensure!(
                self.redis_plaintext || !ledger.is_exposed(),
                "anyone on the path to a redis:// store could refill budgets; use rediss://, or on a private network pass --redis-plaintext"
            );
            return Ok(Arc::new(ledger));
        }
        let path = self.folder()?.join(LEDGER);
        let ledger = SqliteLedger::open(&path).with_context(|| printable(path.display()))?;
        Ok(Arc::new(ledger))
    }

    /// Where the last server on a network could be reached, for invitations.
    pub(crate) fn address(&self) -> Option<String> {
        fs::read_to_string(self.folder().ok()?.join(ADDRESS)).ok()
    }

    /// A convenience, which a read-only folder does without.
    pub(crate) fn remember_address(&self, address: &str) {
        if let Ok(folder) = self.folder() {
            _ = fs::write(folder.join(ADDRESS), address);
        }
    }

    pub(crate) fn folder(&self) -> Result<PathBuf> {
        let default = || {
            let user = etcetera::choose_base_strategy().ok()?;
            Some(user.state_dir()?.join("onn"))
        };
        let folder = self.state_dir.clone().or_else(default);
        folder.context("there is no home folder; pass --state-dir DIR")
    }
}

/// A whole file in `folder` that only its owner can read, ready to be given its name.
pub(crate) fn secret_file(folder: &Path, contents: &str) -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(contents.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file)
}
