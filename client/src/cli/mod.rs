//! The `onn-client` command line.

mod classify;
mod cost;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, Subcommand};
use indicatif::DecimalBytes;
use onn_console::{
    CacheOption, describe_input, describe_reveal, is_same_file, note, print, printable,
    progress_bar,
};
use onn_model::scan;

use crate::{Client, HintCache, Session};

const MEGABYTE: u64 = 1_000_000;

/// Classifies scans with a server's model. The server sees neither the scans nor the answers.
#[derive(Parser)]
#[command(
    name = "onn-client",
    version,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Scans, or folders of them
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    image: Vec<PathBuf>,
    /// The server's address
    #[arg(long, global = true, default_value = onn_proto::DEFAULT_ADDRESS, value_name = "HOST:PORT")]
    server: String,
    /// The model to ask [default: the server's first]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Images that share round trips [default: as many as suit the model]
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// Print a line of JSON for each image
    #[arg(long)]
    json: bool,
    /// Save what the model would see of one scan, and make no query
    #[arg(long, value_name = "OUT.png")]
    preview: Option<PathBuf>,
    #[command(flatten)]
    cache: CacheOption,
    /// The most that cached hints may take up
    #[arg(long, value_name = "MB", default_value_t = HintCache::DEFAULT_LIMIT / MEGABYTE)]
    cache_limit: u64,
}

#[derive(Subcommand)]
enum Command {
    /// List the server's models
    Models,
}

/// Runs the program on the process's arguments.
pub fn main() -> ExitCode {
    onn_console::exit(run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    if let Some(Command::Models) = arguments.command {
        list_models(&Client::connect(&arguments.server)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let scans = scan::find(&arguments.image);
    if let [only] = &scans[..] {
        only.metadata().with_context(|| printable(only.display()))?;
    }
    let started = Instant::now();
    let session = open(arguments)?;
    if let Some(target) = &arguments.preview {
        preview(&session, &scans, target)?;
        return Ok(ExitCode::SUCCESS);
    }
    if !arguments.json {
        introduce(&session);
    }
    classify::run(session, &scans, arguments, started.elapsed())
}

fn open(arguments: &Arguments) -> Result<Session> {
    let limit = arguments.cache_limit.saturating_mul(MEGABYTE);
    let cache = arguments
        .cache
        .folder()
        .map(|folder| HintCache::new(folder).with_limit(limit));
    let bar = progress_bar("{decimal_bytes}/{decimal_total_bytes}, {eta} left")
        .with_message("fetching the model's hint");
    let download = bar.clone();
    let client = Client::connect(&arguments.server)?
        .with_hint_cache(cache)
        .with_hint_progress(move |done, total| {
            download.set_length(total);
            download.set_position(done);
        });
    let session = client.open(arguments.model.as_deref());
    bar.finish_and_clear();
    if let Some(error) = session.as_ref().ok().and_then(Session::cache_failure) {
        note(format_args!(
            "warning: the hint was not cached: {error}; see --cache-dir and --cache-limit"
        ));
    }
    Ok(session?)
}

fn introduce(session: &Session) {
    let (model, offer) = (session.model(), session.offer());
    let (input, reveal) = (
        describe_input(session.input()),
        describe_reveal(&offer.plan().output, offer.reveal()),
    );
    note(format_args!(
        "{}: {input}, {} protocol, {reveal}",
        model.name,
        offer.protocol()
    ));
    if !model.notice.is_empty() {
        note(&model.notice);
    }
}

fn list_models(client: &Client) -> Result<()> {
    for model in client.models()? {
        print(format_args!(
            "{}: {}, {} classes, {} protocol, reveals {}, {} a query",
            model.name,
            model.input,
            model.classes,
            model.protocol,
            model.reveal,
            DecimalBytes(model.bytes_per_query)
        ))?;
        if !model.notice.is_empty() {
            print(format_args!("  {}", model.notice))?;
        }
    }
    Ok(())
}

fn preview(session: &Session, scans: &[PathBuf], target: &Path) -> Result<()> {
    let [source] = scans else {
        bail!("--preview takes one scan, and {} were given", scans.len());
    };
    ensure!(
        !is_same_file(source, target),
        "--preview would overwrite the scan itself"
    );
    let pixels =
        scan::load(source, session.input()).with_context(|| printable(source.display()))?;
    fs::write(target, scan::preview(&pixels, session.input()))
        .with_context(|| printable(target.display()))?;
    note(format_args!(
        "{}: what {} would see, {}",
        target.display(),
        session.model().name,
        describe_input(session.input())
    ));
    Ok(())
}
