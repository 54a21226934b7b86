//! `onn-client daemon`: warm sessions behind a web page, an HTTP API, a watched folder and a DICOM port.

mod api;
mod attached;
mod classify;
mod controls;
mod dicom;
mod document;
mod guard;
mod intake;
mod lines;
mod models;
mod pending;
mod pool;
mod recorder;
mod refusal;
mod signals;
mod snapshot;
mod upload;
mod watch;
mod worker;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use onn_console::{note, print, printable};
use tokio::sync::{mpsc, oneshot};

use self::controls::Controls;
use self::dicom::Node;
use self::guard::{Caller, Guard};
use self::intake::Intake;
use self::pool::Pool;
use self::recorder::Recorder;
use self::signals::Signals;
use self::watch::Lister;
use crate::results::{Format, StateFolder, notes};
use crate::{Client, Event, sample};

/// How long the last answers may take to be delivered, once the daemon is stopping and has them all.
const GRACE: Duration = Duration::from_secs(8);

/// How often a stopping daemon looks whether they have come.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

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
    /// Allow --listen 0.0.0.0:PORT, in a container whose port is published on the host's loopback;
    /// callers then need a token, which is $ONN_TOKEN or else is printed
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
    /// Queries to prepare while idle, each on a connection of its own
    #[arg(long, env = "ONN_AHEAD", default_value_t = 2, value_name = "N", value_parser = value_parser!(u8).range(..=8))]
    ahead: u8,
    /// Classify each scan, table or text that is in this folder or comes to it, and print the answers
    #[arg(long, env = "ONN_WATCH", value_name = "DIR")]
    watch: Option<PathBuf>,
    /// How long a watched file must stay unchanged to count as fully written
    #[arg(long, env = "ONN_SETTLE", default_value = "2", value_name = "SECONDS", value_parser = seconds)]
    settle: Duration,
    #[command(flatten)]
    dicom: dicom::DicomOptions,
    #[command(flatten)]
    controls: controls::ControlOptions,
}

/// Serves until SIGTERM or SIGINT. `format` and `journal` are for the watched folder and DICOM senders.
pub(crate) fn run(
    client: Client,
    model: Option<String>,
    options: &Options,
    reading: sample::Options,
    format: Format,
    journal: Option<&Path>,
    state: StateFolder,
) -> Result<()> {
    let listener = bind(options).with_context(|| format!("cannot listen on {}", options.listen))?;
    let guard = guard(options, &listener)?;
    let controls = Controls::new(&options.controls, &client, &state)?;
    if let Some(folder) = &options.watch {
        let unwatchable = || format!("cannot watch {}", printable(folder.display()));
        folder.read_dir().with_context(unwatchable)?;
    }
    let node = Node::new(&options.dicom, &state, format)?;
    let recorder = (options.watch.clone())
        .or_else(|| node.as_ref().map(Node::folder))
        .map(|folder| Recorder::new(journal, &folder, &state, format))
        .transpose()?;
    let client = client.with_observer(|event| match event {
        Event::HintNotCached(error) => notes::warn_of_uncached("hint", error),
        Event::TokenizerNotCached(error) => notes::warn_of_uncached("tokenizer", error),
        _ => {}
    });
    let pool = Arc::new(Pool::new(
        client,
        model,
        reading,
        options.ahead.into(),
        controls,
    ));
    worker::start(&pool)?;
    if let Some(model) = pool.status().model {
        model.check_new_tokens(pool.reading.fitting.new_tokens)?;
    }
    if let Some(controls) = &pool.controls {
        controls.check()?;
        for task in [Controls::send_decoys, Controls::prove_in_rounds] {
            let controls = controls.clone();
            let pool = pool.clone();
            thread::spawn(move || task(&controls, &pool));
        }
    }

    if let Some(node) = &node {
        node.check_routes(&pool)?;
    }

    let router = api::router(pool.clone(), node.as_ref().map(Node::spool), guard);
    let unattended = recorder.map(|recorder| {
        let pool = pool.clone();
        let folder = options.watch.clone();
        let settle = options.settle;
        move || {
            let (reports, arrivals) = std::sync::mpsc::channel();
            let intake = |to| Intake::new(pool.clone(), state.clone(), recorder.answered(), to);
            if let Some(folder) = folder {
                let intake = intake(reports.clone());
                let lister = Lister::new(pool.clone(), &folder, settle, intake, reports.clone());
                thread::Builder::new().spawn(move || lister.run())?;
            }
            if let Some(node) = node {
                node.start(&pool, intake, reports.clone())?;
            }
            drop(reports);
            recorder.run(&pool, arrivals)
        }
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(serve(listener, &pool, router, unattended));
    runtime.shutdown_background();
    outcome.and(pool.controls.as_deref().map_or(Ok(()), Controls::check))
}

/// `unattended` answers the samples that no caller waits for, until the pool has stopped.
async fn serve(
    listener: TcpListener,
    pool: &Arc<Pool>,
    router: axum::Router,
    unattended: Option<impl FnOnce() -> Result<()> + Send + 'static>,
) -> Result<()> {
    let mut signals = Signals::listen()?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let banner = format!("listening on http://{}", listener.local_addr()?);
    // Their answers have standard output to themselves.
    match unattended {
        Some(_) => note(banner),
        None => print(banner)?,
    }

    let (stop_serving, serving_stops) = oneshot::channel::<()>();
    let router = router.into_make_service_with_connect_info::<Caller>();
    let serving = axum::serve(listener, router).with_graceful_shutdown(async {
        _ = serving_stops.await;
    });
    let serving = tokio::spawn(serving.into_future());
    let (recorder_ends, mut recorder_ending) = mpsc::unbounded_channel();
    if let Some(unattended) = unattended {
        let ends = recorder_ends.clone();
        thread::spawn(move || ends.send(unattended()));
    }

    let early_ending = tokio::select! {
        () = signals.next() => None,
        ending = recorder_ending.recv() => ending,
    };
    pool.stop();
    drop((stop_serving, recorder_ends));
    let delivered = async {
        _ = serving.await;
        recorder_ending.recv().await
    };
    let finished = async {
        await_paid_batches(pool).await;
        let ending = tokio::time::timeout(GRACE, delivered).await.ok().flatten();
        if let Some(controls) = pool.controls.clone() {
            let pool = pool.clone();
            _ = tokio::task::spawn_blocking(move || controls.prove_answered(&pool)).await;
        }
        ending
    };
    let ending = tokio::select! {
        ending = finished => ending,
        () = signals.next() => None,
    };
    early_ending.or(ending).unwrap_or(Ok(()))
}

/// They take as long as they take: a session's own timeouts bound the wait.
async fn await_paid_batches(pool: &Pool) {
    if pool.status().asking > 0 {
        // A terminal that is busy with answers must not hold up the next signal.
        thread::spawn(notes::say_finishing);
    }
    while pool.status().asking > 0 {
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}

/// Where the system cannot say which user is calling, there is always a token.
fn guard(options: &Options, listener: &TcpListener) -> Result<Guard> {
    // It is no option, since every user can read a command line.
    let given = std::env::var_os("ONN_TOKEN").filter(|token| !token.is_empty());
    let mut token = given.map(|token| token.to_string_lossy().into_owned());
    if token.is_none() && (options.in_container || cfg!(not(target_os = "linux"))) {
        let made = format!("{:032x}", rand::random::<u128>());
        let port = listener.local_addr()?.port();
        note(format_args!("open http://localhost:{port}/#token={made}"));
        token = Some(made);
    }
    // A container's root may be a forwarder, which dials for anyone.
    let trusts_root = !options.in_container;
    Guard::new(options.allow_host.clone(), token.as_deref(), trusts_root)
}

fn bind(options: &Options) -> Result<TcpListener> {
    let addresses: Vec<SocketAddr> = options.listen.to_socket_addrs()?.collect();
    ensure!(
        options.in_container || addresses.iter().all(|address| address.ip().is_loopback()),
        "the API has no TLS, so it stays on loopback; in a container whose port is published on the host's loopback alone, add --in-container"
    );
    let listener = TcpListener::bind(&addresses[..])?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
