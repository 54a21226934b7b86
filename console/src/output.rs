//! Standard output, standard error and the exit status.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use onn_encoding::scan::Origin;

use crate::{name_of, printable};

/// Standard output was closed, as `head` does once it has read enough.
#[derive(Debug)]
struct ReaderLeft;

impl Display for ReaderLeft {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("standard output is closed")
    }
}

/// Prints a line of results. Unlike `println!`, it does not panic on a closed pipe.
///
/// # Errors
///
/// If standard output is closed, or cannot be written.
pub fn print(line: impl Display) -> anyhow::Result<()> {
    writeln!(io::stdout(), "{line}").map_err(output_error)
}

pub(crate) fn output_error(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => anyhow::Error::msg(ReaderLeft),
        _ => anyhow::Error::new(error).context("cannot write to standard output"),
    }
}

/// Says on standard error why a sample has no answer.
pub fn complain(origin: &Origin, error: impl Display) {
    note(format_args!("error: {}: {error}", place_of(origin)));
}

/// Such as "scan.dcm, frame 2" or "patients.csv, row 3 (line 4, id P17)". It may not be printable.
pub fn place_of(origin: &Origin) -> String {
    let mut place = name_of(&origin.file);
    if let (Some(row), Some(line)) = (origin.row, origin.line) {
        place += &match origin.id.as_deref() {
            None | Some("") => format!(", row {row} (line {line})"),
            Some(id) => format!(", row {row} (line {line}, id {id})"),
        };
    }
    if let Some(image) = &origin.image {
        place += &format!(", {}", name_of(image));
    }
    if let Some(frame) = origin.frame {
        place += &format!(", frame {frame}");
    }
    place
}

/// Prints a line on standard error, if anyone is reading it.
pub fn note(line: impl Display) {
    _ = writeln!(io::stderr(), "{}", printable(line));
}

/// Prints the error of a program's run, if there is one, and gives its exit status.
pub fn exit(outcome: anyhow::Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        if !error.is::<ReaderLeft>() {
            for line in format!("error: {error:#}").lines() {
                note(line);
            }
        }
        ExitCode::FAILURE
    })
}

/// A progress bar that shows only on a terminal. `counter` is an `indicatif` template.
///
/// # Panics
///
/// If `counter` is not a valid template.
pub fn progress_bar(counter: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{msg}} [{{wide_bar}}] {counter}"))
        .expect("a valid template");
    ProgressBar::no_length()
        .with_style(style.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear)
}
