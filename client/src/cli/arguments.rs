//! The options of `onn-client`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueHint, value_parser};
use clap_complete::Shell;
use onn_console::{CacheOption, SampleOptions};

use super::proofs::{Disclose, Verify};
use crate::results::{Format, StateFolder};
use crate::{Client, Error, Fingerprint, HintCache, MAX_NEW_TOKENS, daemon, sample};

const MEGABYTE: u64 = 1_000_000;

/// Classifies scans, tables' rows and texts with a server's model. The server sees neither them nor the answers.
#[derive(Parser)]
#[command(name = "onn-client", version, subcommand_negates_reqs = true)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub(super) command: Option<Command>,
    /// Scans, tables (CSV or .xlsx) or texts (.txt), or folders of them
    #[arg(long, visible_alias = "image", required_unless_present = "text", num_args = 1.., value_name = "PATH")]
    pub(super) input: Vec<PathBuf>,
    /// A text to ask about; repeat it for several
    #[arg(long, conflicts_with = "preview")]
    pub(super) text: Vec<String>,
    /// Samples that are no secret, to ask blind among the others and then disclose; the run fails unless
    /// their answers are the ones that the server proves
    // A journal would pass the unchecked answers of an earlier run off as checked.
    #[arg(long, num_args = 1.., value_name = "PATH", requires = "expect", conflicts_with_all = ["preview", "resume"])]
    pub(super) controls: Vec<PathBuf>,
    /// Tokens for a next-token model to add to each text, at a query each [default: 1]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_NEW_TOKENS as i64))]
    generate: Option<u16>,
    /// Save what the model would see of one scan, and make no query
    #[arg(long, value_name = "OUT.png")]
    pub(super) preview: Option<PathBuf>,
    /// Samples that share round trips, one batch at a time [default: as many as suit the model, and two
    /// large batches at once]
    #[arg(long, env = "ONN_BATCH", value_name = "N")]
    pub(super) batch: Option<NonZeroUsize>,
    #[command(flatten)]
    reading: SampleOptions,
    #[command(flatten)]
    pub(super) server: ServerOptions,
    #[command(flatten)]
    pub(super) results: ResultOptions,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// List the server's models, and the columns that each reads
    Models {
        /// Show only this model, with all of its columns and categories
        name: Option<String>,
    },
    /// Keep a session warm behind a web page and an HTTP API, and watch a folder
    Daemon(daemon::Options),
    /// Check a proof of a model's answers or accuracy, with no server
    Verify(Verify),
    /// Show samples to the server IN THE CLEAR, and get a proof of its answers to them
    Disclose(Disclose),
    /// Print the script that completes this program's options in a shell
    Completions { shell: Shell },
}

/// The options that name a server, and say how to deal with it.
#[derive(Args)]
#[command(next_help_heading = "Server", about = None, long_about = None)]
pub struct ServerOptions {
    /// The file that the model's owner made with `onn-server invite`
    #[arg(long, global = true, env = "ONN_CREDENTIALS", value_name = "FILE")]
    credentials: Option<PathBuf>,
    /// The server's address [default: the one in the credentials, or 127.0.0.1:7450]
    #[arg(long, global = true, env = "ONN_SERVER", value_name = "HOST:PORT", value_hint = ValueHint::Hostname)]
    server: Option<String>,
    /// The model to ask [default: the server's first]
    #[arg(long, global = true, env = "ONN_MODEL", value_name = "NAME")]
    pub model: Option<String>,
    /// Refuse a model that has not this fingerprint, as its owner has published it
    #[arg(long, global = true, env = "ONN_EXPECT", value_name = "FINGERPRINT")]
    pub(super) expect: Option<Fingerprint>,
    /// How long to wait for any one message
    #[arg(long, global = true, env = "ONN_TIMEOUT", value_name = "SECONDS",
        default_value_t = Client::DEFAULT_TIMEOUT.as_secs(), value_parser = value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    /// Times in a row to reconnect after a failure of the connection
    #[arg(long, global = true, env = "ONN_RETRIES", value_name = "N", default_value_t = Client::DEFAULT_RETRIES)]
    retries: u32,
    #[command(flatten)]
    cache: CacheOption,
    /// The most that cached hints may take up
    #[arg(long, global = true, env = "ONN_CACHE_LIMIT", value_name = "MB", default_value_t = HintCache::DEFAULT_LIMIT / MEGABYTE)]
    cache_limit: u64,
}

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub(super) struct ResultOptions {
    /// How to print answers
    #[arg(long, global = true, env = "ONN_FORMAT", default_value = "text")]
    format: Format,
    /// Short for --format json
    #[arg(long, global = true, conflicts_with = "csv")]
    json: bool,
    /// Short for --format csv
    #[arg(long, global = true)]
    csv: bool,
    /// Record answers in this file, and do not ask again for those that it holds
    #[arg(long, global = true, env = "ONN_RESUME", value_name = "FILE")]
    pub(super) resume: Option<PathBuf>,
    /// Holds the secret under which journals record rows, and a watched folder's journal [default:
    /// ~/.local/state/onn]
    #[arg(long, global = true, env = "ONN_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

impl Arguments {
    pub(super) fn reading(&self) -> sample::Options {
        let mut options = self.reading.get();
        options.fitting.new_tokens = self.generate.unwrap_or(0).into();
        options.keeps_likeness = self.server.expect.is_some();
        options
    }
}

impl ServerOptions {
    /// The client that they describe.
    ///
    /// # Errors
    ///
    /// As [`Client::new`].
    pub fn client(&self) -> Result<Client, Error> {
        let limit = self.cache_limit.saturating_mul(MEGABYTE);
        let cache = self.cache.folder().map(HintCache::new);
        Ok(
            Client::new(self.server.as_deref(), self.credentials.as_deref())?
                .with_hint_cache(cache.map(|cache| cache.with_limit(limit)))
                .with_timeout(Duration::from_secs(self.timeout))
                .with_retries(self.retries)
                .expecting(self.expect),
        )
    }
}

impl ResultOptions {
    pub(super) fn state(&self) -> StateFolder {
        StateFolder(self.state_dir.clone())
    }

    pub(super) fn format(&self) -> Format {
        match (self.json, self.csv) {
            (true, _) => Format::Json,
            (_, true) => Format::Csv,
            _ => self.format,
        }
    }
}
