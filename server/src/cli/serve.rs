//! Serving, which is what the program does without a subcommand.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use onn_console::{print, printable};

use super::banner::{banner, warn_of_large_budgets};
use super::logs::Logs;
use super::models::{Models, Source};
use crate::Shared;
use crate::access::{Anonymous, Gate, State, TlsOptions};
use crate::catalog::Catalog;
use crate::limits::Limits;
use crate::net::Server;

const LOOK_AT_FILES_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Serve {
    #[command(flatten)]
    models: Models,
    #[command(flatten)]
    network: Network,
    #[command(flatten)]
    state: State,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    logs: Logs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Network")]
struct Network {
    /// The address to listen on; any but loopback serves invited clients only
    #[arg(long, default_value = onn_proto::DEFAULT_ADDRESS, value_name = "HOST:PORT")]
    listen: String,
    /// Whether clients on loopback need credentials
    #[arg(long, value_enum, default_value_t = TlsChoice::Auto)]
    tls: TlsChoice,
    #[command(flatten)]
    certificates: TlsOptions,
    /// Serve /metrics and /healthz here, over plain HTTP
    #[arg(long, value_name = "HOST:PORT")]
    metrics: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum TlsChoice {
    /// Other users do, and all once a client has been invited; unless every model is an embedded one
    Auto,
    /// Always, as behind a proxy or a tunnel
    Required,
    /// Never; those without have no budget
    Optional,
}

impl Serve {
    pub(super) fn run(self) -> Result<()> {
        // A bad option should not cost a compilation, and an open port should mean a ready server.
        let address = self.network.bind()?.grpc.local_addr()?;
        self.logs.start();
        let mut sources = self.models.sources()?;
        let gate = Gate::new(
            self.anonymous(address, &sources)?,
            self.state.clone(),
            self.network.certificates.clone(),
            self.limits.max_client_sessions,
        )?;
        let entries = sources
            .iter_mut()
            .map(|source| self.models.load(source, &self.state));
        let catalog = Catalog::new(entries.collect::<Result<_>>()?, &self.limits)?;
        let shared = Arc::new(Shared::new(catalog, gate, self.limits));

        let server = self.network.bind()?;
        let address = server.grpc.local_addr()?;
        ensure!(
            address.ip().is_loopback() || !shared.gate.is_open(),
            "--listen no longer names a loopback address"
        );
        if !shared.gate.is_open() {
            self.state.remember_address(&public_form(address));
        }
        let banner = banner(&shared, &server)?;
        warn_of_large_budgets(&shared, &sources);
        sources.retain(|source| !source.is_embedded());
        let (reload_sender, reloads) = mpsc::channel();
        let watched = shared.clone();
        thread::spawn(move || watch_files(&self.models, &self.state, sources, &watched, &reloads));
        let announce = || {
            // A server goes on whether or not anyone reads this.
            _ = print(banner);
        };
        let reload = || {
            _ = reload_sender.send(());
        };
        server.run(shared, announce, reload)
    }

    fn anonymous(&self, address: SocketAddr, sources: &[Source]) -> Result<Anonymous> {
        let is_local = address.ip().is_loopback();
        let is_set_up = self.state.is_shared() || self.network.certificates.is_supplied();
        Ok(match self.network.tls {
            TlsChoice::Optional if is_local => Anonymous::Always,
            TlsChoice::Optional => bail!("--tls optional is for loopback addresses only"),
            TlsChoice::Auto if is_local && !is_set_up => {
                // The embedded weights are public, so there is nothing for a budget to protect.
                if sources.iter().all(Source::is_embedded) {
                    Anonymous::Always
                } else {
                    Anonymous::OwnUserUntilInvited
                }
            }
            TlsChoice::Auto | TlsChoice::Required => Anonymous::Never,
        })
    }
}

impl Network {
    fn bind(&self) -> Result<Server> {
        let bind = |address: &str| {
            TcpListener::bind(address)
                .with_context(|| format!("cannot listen on {}", printable(address)))
        };
        Ok(Server {
            grpc: bind(&self.listen)?,
            metrics: self.metrics.as_deref().map(bind).transpose()?,
        })
    }
}

/// An address as another machine would write it.
fn public_form(address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        format!(
            "{}:{}",
            gethostname::gethostname().display(),
            address.port()
        )
    } else {
        address.to_string()
    }
}

/// Replaces a model when its file changes. A reload replaces them all, and the certificates.
fn watch_files(
    models: &Models,
    state: &State,
    mut sources: Vec<Source>,
    shared: &Shared,
    reloads: &Receiver<()>,
) {
    loop {
        let must_reload = match reloads.recv_timeout(LOOK_AT_FILES_EVERY) {
            Ok(()) => true,
            Err(RecvTimeoutError::Timeout) => false,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        if must_reload && let Err(error) = shared.gate.renew() {
            tracing::error!(reason = format!("{error:#}"), "kept the old certificates");
        }
        for source in &mut sources {
            if source.has_changed() || must_reload {
                models.replace(source, state, &shared.catalog);
            }
        }
    }
}
