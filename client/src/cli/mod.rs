//! The `onn-client` command line.

mod arguments;
mod billing;
mod classify;
mod interrupt;
mod kept;
mod lanes;
mod loader;
mod mixing;
mod models;
mod output;
mod preview;
mod progress;
mod proofs;
mod reader;
mod run_state;
mod spool;
mod verified;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use onn_console::{name_of, print, printable};

use self::arguments::{Arguments, Command};
use self::classify::Run;
use self::progress::Progress;
use crate::daemon;
use crate::results::{Format, Journal, notes};
use crate::sample::Source;

pub use self::arguments::ServerOptions;
pub use self::kept::{Asked, KeptSession, Line};
pub use self::models::to_json as model_to_json;
pub use self::verified::{Expectations, Verified, read_proof, verify};

/// The status with which clap exits when the options are wrong.
const USAGE_ERROR: u8 = 2;

/// Runs the program on these `words`, of which the first is its name.
pub fn main(words: Vec<OsString>) -> ExitCode {
    // Options in the environment would keep clap from doing this itself.
    if words.len() == 1 {
        eprint!("{}", Arguments::command().render_help());
        return ExitCode::from(USAGE_ERROR);
    }
    let arguments = Arguments::parse_from(words);
    let has_samples =
        !arguments.input.is_empty() || !arguments.text.is_empty() || !arguments.controls.is_empty();
    if arguments.command.is_some() && (has_samples || arguments.preview.is_some()) {
        let message = "--text, --input, --controls and --preview cannot be used with a command, or must come after it";
        Arguments::command()
            .error(ErrorKind::ArgumentConflict, message)
            .exit();
    }
    onn_console::exit(run(&arguments))
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    match &arguments.command {
        None => return classify(arguments),
        Some(Command::Models { name }) => models::list(
            &arguments.server.client()?,
            name.as_deref(),
            arguments.results.format(),
        )?,
        Some(Command::Daemon(options)) => daemon::run(
            arguments.server.client()?,
            arguments.server.model.clone(),
            options,
            arguments.reading(),
            arguments.results.format(),
            arguments.results.resume.as_deref(),
            arguments.results.state(),
        )?,
        Some(Command::Verify(verify)) => verify.run(arguments)?,
        Some(Command::Disclose(disclose)) => disclose.run(arguments)?,
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "onn-client", &mut script);
            print(String::from_utf8(script)?.trim_end())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn classify(arguments: &Arguments) -> Result<ExitCode> {
    if let ([only], []) = (&arguments.input[..], &arguments.text[..]) {
        only.metadata().with_context(|| printable(name_of(only)))?;
    }
    let progress = Progress::new();
    let observer = progress.clone();
    let client = arguments.server.client()?;
    let client = client.with_observer(move |event| observer.observe(event));
    let resume = arguments.results.resume.as_deref();
    let state = arguments.results.state();
    let journal = resume.map(|path| Journal::open(path, &state)).transpose()?;

    let started = Instant::now();
    let session = client.open(arguments.server.model.as_deref());
    progress.end_download();
    let session = session?;
    let format = arguments.results.format();
    let opening_time = started.elapsed();
    let model = session.model();
    let reading = arguments.reading();
    if !arguments.text.is_empty() {
        model.require_text()?;
    }
    model.check_new_tokens(reading.fitting.new_tokens)?;
    let reading = model.reading(&reading);
    if let Some(target) = &arguments.preview {
        preview::save(session.model(), &arguments.input, reading.scans, target)?;
        return Ok(ExitCode::SUCCESS);
    }
    if format == Format::Text {
        notes::introduce(session.model());
    }
    let typed = (1..).zip(arguments.text.clone());
    let typed = typed.map(|(number, text)| Source::Typed { number, text });
    let sources = typed.chain(Source::files(&arguments.input)).collect();
    let run = Run {
        client: &client,
        sources: Source::find(sources, session.model().inputs()),
        controls: &arguments.controls,
        reading,
        batch: arguments.batch,
        format,
        state,
        progress: &progress,
    };
    run.answer_all(session, opening_time, journal)
}
