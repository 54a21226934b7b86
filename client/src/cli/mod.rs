//! The `onn-client` command line.

mod arguments;
mod classify;
mod interrupt;
mod progress;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use indicatif::DecimalBytes;
use onn_console::{describe_input, describe_reveal, is_same_file, name_of, note, print, printable};
use onn_model::scan;

use self::arguments::{Arguments, Command};
use self::classify::Run;
use self::progress::Progress;
use crate::results::{Format, Journal};
use crate::{Client, ServedModel, daemon};

/// Runs the program on the process's arguments.
pub fn main() -> ExitCode {
    // Options in the environment would keep clap from doing this itself.
    if env::args_os().len() == 1 {
        eprint!("{}", Arguments::command().render_help());
        return ExitCode::from(2);
    }
    let arguments = Arguments::parse();
    if arguments.command.is_some() && (!arguments.image.is_empty() || arguments.preview.is_some()) {
        let message = "--image and --preview cannot be used with a command";
        Arguments::command()
            .error(ErrorKind::ArgumentConflict, message)
            .exit();
    }
    onn_console::exit(run(&arguments))
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    match &arguments.command {
        None => return classify_scans(arguments),
        Some(Command::Models) => list_models(&arguments.server.client()?)?,
        Some(Command::Daemon(options)) => daemon::run(
            arguments.server.client()?,
            arguments.server.model.clone(),
            options,
            arguments.scans.get(),
            arguments.results.format(),
            arguments.results.resume.as_deref(),
        )?,
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "onn-client", &mut script);
            print(String::from_utf8(script)?.trim_end())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn classify_scans(arguments: &Arguments) -> Result<ExitCode> {
    let scans = scan::find(&arguments.image);
    if let [only] = &scans[..] {
        only.metadata().with_context(|| printable(name_of(only)))?;
    }
    let progress = Progress::new();
    let observer = progress.clone();
    let client = arguments.server.client()?;
    let client = client.with_observer(move |event| observer.observe(event));
    let resume = arguments.results.resume.as_deref();
    let journal = resume.map(Journal::open).transpose()?;

    let started = Instant::now();
    let session = client.open(arguments.server.model.as_deref());
    progress.end_download();
    let (session, format) = (session?, arguments.results.format());
    if let Some(target) = &arguments.preview {
        preview(session.model(), &scans, arguments.scans.get(), target)?;
        return Ok(ExitCode::SUCCESS);
    }
    if format == Format::Text {
        introduce(session.model());
    }
    let run = Run {
        client: &client,
        scans: &scans,
        reading: arguments.scans.get(),
        batch: arguments.batch,
        format,
        progress: &progress,
    };
    run.answer_all(session, started.elapsed(), journal)
}

pub(crate) fn introduce(model: &ServedModel) {
    note(format_args!(
        "{}: {}, {} protocol, {}",
        model.info().name,
        describe_input(model.input()),
        model.protocol(),
        describe_reveal(&model.plan().output, model.reveal()),
    ));
    if !model.info().notice.is_empty() {
        note(&model.info().notice);
    }
}

pub(crate) fn warn_of_uncached_hint(error: &io::Error) {
    note(format_args!(
        "warning: the hint was not cached: {error}; see --cache-dir and --cache-limit"
    ));
}

fn list_models(client: &Client) -> Result<()> {
    let models = client.models()?;
    for model in &models {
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
    if let Some(left) = models.first().and_then(|model| model.queries_left) {
        note(format_args!("queries left: {left}"));
    }
    Ok(())
}

fn preview(
    model: &ServedModel,
    scans: &[PathBuf],
    reading: scan::Options,
    target: &Path,
) -> Result<()> {
    let [source] = scans else {
        bail!("--preview takes one scan, and {} were given", scans.len());
    };
    ensure!(
        !is_same_file(source, target),
        "--preview would overwrite the scan itself"
    );
    let scan = scan::read_file(source)
        .and_then(|bytes| scan::read(&bytes, model.input(), reading))
        .with_context(|| printable(name_of(source)))?;
    if let Some(inferred) = &scan.inferred {
        note(format_args!("inferred: {inferred}"));
    }
    fs::write(target, scan::preview(&scan.pixels, model.input()))
        .with_context(|| printable(target.display()))?;
    note(format_args!(
        "{}: what {} would see, {}",
        target.display(),
        model.info().name,
        describe_input(model.input())
    ));
    Ok(())
}
