//! `onn-client daemon`: warm sessions behind a web page, an HTTP API and a watched folder.

mod api;
mod guard;
mod pool;
mod upload;
mod watch;
mod worker;

use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use onn_console::{note, print};
use tokio::sync::{mpsc, oneshot};

use self::pool::Pool;
use self::watch::Watch;
use crate::results::Format;
use crate::{Client, Event};

/// How long answers that are under way may take to arrive once the daemon is told to stop.
const GRACE: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Where to serve the page and the API; port 0 takes a free port
    #[arg(
        long,
        env = "ONN_DAEMON_LISTEN",
        default_value = "127.0.0.1:7451",
        value_name = "HOST:PORT"
    )]
    listen: String,
    /// Allow --listen 0.0.0.0:PORT, in a container whose port is published on the host's loopback
    #[arg(long, env = "ONN_IN_CONTAINER", value_parser = clap::builder::BoolishValueParser::new())]
    in_container: bool,
    /// A name besides localhost by which the daemon is called, such as its container's
    #[arg(
        long,
        env = "ONN_ALLOW_HOST",
        value_name = "NAME",
        value_delimiter = ','
    )]
    allow_host: Vec<String>,
    /// Garbled circuits to keep in hand, each on a connection of its own
    #[arg(long, env = "ONN_AHEAD", default_value_t = 2, value_name = "N", value_parser = value_parser!(u8).range(..=8))]
    ahead: u8,
    /// Classify each scan that is in this folder or comes to it, and print the answers
    #[arg(long, env = "ONN_WATCH", value_name = "DIR")]
    watch: Option<PathBuf>,
    /// How long a watched file must stay unchanged to count as fully written
    #[arg(long, env = "ONN_SETTLE", default_value = "2", value_name = "SECONDS", value_parser = seconds)]
    settle: Duration,
    /// Where a watched folder's answers are recorded [default: ~/.local/state/onn]
    #[arg(long, env = "ONN_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

/// Serves until SIGTERM or SIGINT. `format` and `journal` are for the watched folder.
pub(crate) fn run(
    client: Client,
    model: Option<String>,
    options: &Options,
    format: Format,
    journal: Option<&Path>,
) -> Result<()> {
    let listener = bind(options).with_context(|| format!("cannot listen on {}", options.listen))?;
    let state = options.state_dir.as_deref();
    let watch = |folder: &PathBuf| Watch::new(folder, journal, state, options.settle, format);
    let watch = options.watch.as_ref().map(watch).transpose()?;
    let client = client.with_observer(|event| {
        if let Event::HintNotCached(error) = event {
            crate::cli::warn_of_uncached_hint(error);
        }
    });
    let pool = Arc::new(Pool::new(client, model, options.ahead.into()));
    worker::start(&pool)?;

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(serve(listener, &pool, options, watch));
    runtime.shutdown_background();
    outcome
}

async fn serve(
    listener: TcpListener,
    pool: &Arc<Pool>,
    options: &Options,
    watch: Option<Watch>,
) -> Result<()> {
    let told_to_stop = stop_signal()?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let banner = format!("listening on http://{}", listener.local_addr()?);
    // A watched folder's answers have standard output to themselves.
    match watch {
        Some(_) => note(banner),
        None => print(banner)?,
    }

    let (stop_serving, serving_stops) = oneshot::channel::<()>();
    let router = api::router(pool.clone(), options.allow_host.clone());
    let serving = axum::serve(listener, router).with_graceful_shutdown(async {
        _ = serving_stops.await;
    });
    let serving = tokio::spawn(serving.into_future());
    let (watch_ends, mut watch_ending) = mpsc::unbounded_channel();
    if let Some(watch) = watch {
        let (pool, ends) = (pool.clone(), watch_ends.clone());
        thread::spawn(move || ends.send(watch.run(&pool)));
    }

    let early_ending = tokio::select! {
        () = told_to_stop => None,
        ending = watch_ending.recv() => ending,
    };
    pool.stop();
    drop((stop_serving, watch_ends));
    let drained = async {
        _ = serving.await;
        watch_ending.recv().await
    };
    let ending = tokio::time::timeout(GRACE, drained).await;
    early_ending.or(ending.ok().flatten()).unwrap_or(Ok(()))
}

fn bind(options: &Options) -> Result<TcpListener> {
    let addresses: Vec<SocketAddr> = options.listen.to_socket_addrs()?.collect();
    ensure!(
        options.in_container || addresses.iter().all(|address| address.ip().is_loopback()),
        "the API has no password and no TLS, so it stays on loopback; in a container whose port is published on the host's loopback alone, add --in-container"
    );
    let listener = TcpListener::bind(&addresses[..])?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// The handlers are in place when this returns.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
