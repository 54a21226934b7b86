//! What `onn-server` and `onn-client` have in common as programs: how they print, fail and cache.

mod answer;
mod durable;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use etcetera::BaseStrategy;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use onn_model::{Input, Output, Reveal, scan};

pub use answer::Record;
pub use durable::{Destination, deliver};

/// The options that say how scans are read.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct ScanOptions {
    /// The bits that your scanner uses, for deep files that do not say [default: inferred]
    #[arg(long, global = true, env = "ONN_DEPTH", value_name = "BITS")]
    depth: Option<scan::Depth>,
}

impl ScanOptions {
    /// The same, for the readers.
    pub fn get(self) -> scan::Options {
        scan::Options { depth: self.depth }
    }
}

/// The option that places the caches.
#[derive(Debug, clap::Args)]
pub struct CacheOption {
    /// The folder for cached files [default: ~/.cache/onn]
    #[arg(long, global = true, env = "ONN_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl CacheOption {
    /// The chosen folder, or else the user's own if there is one.
    pub fn folder(&self) -> Option<PathBuf> {
        self.cache_dir.clone().or_else(default_cache_folder)
    }
}

/// `onn` in the user's cache folder.
pub fn default_cache_folder() -> Option<PathBuf> {
    Some(
        etcetera::choose_base_strategy()
            .ok()?
            .cache_dir()
            .join("onn"),
    )
}

/// Whether two paths lead to one existing file, so that writing one would destroy the other.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}

/// Standard output was closed, as `head` does once it has read enough.
#[derive(Debug)]
struct ReaderLeft;

impl Display for ReaderLeft {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("standard output is closed")
    }
}

/// Prints a line of results. Unlike `println!`, it does not panic on a closed pipe.
pub fn print(line: impl Display) -> anyhow::Result<()> {
    writeln!(io::stdout(), "{line}").map_err(output_error)
}

fn output_error(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => anyhow::Error::msg(ReaderLeft),
        _ => anyhow::Error::new(error).context("cannot write to standard output"),
    }
}

/// Says on standard error why a file has no answer.
pub fn complain(file: &Path, error: impl Display) {
    note(format_args!("error: {}: {error}", name_of(file)));
}

/// A path as text, with each byte that is not UTF-8 written as `\xNN`, so that names stay distinct.
pub fn name_of(path: &Path) -> String {
    let mut name = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        name += chunk.valid();
        name.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    name
}

/// Prints a line on standard error, if anyone is reading it.
pub fn note(line: impl Display) {
    _ = writeln!(io::stderr(), "{}", printable(line));
}

/// Prints the error of a program's run, if there is one, and gives its exit status.
pub fn exit(outcome: anyhow::Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        if !error.is::<ReaderLeft>() {
            format!("error: {error:#}").lines().for_each(note);
        }
        ExitCode::FAILURE
    })
}

/// Text from a peer or a file name, with whatever would steer a terminal written as an escape.
pub fn printable(text: impl Display) -> String {
    let mut safe = String::new();
    for character in text.to_string().chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// A progress bar that shows only on a terminal. `counter` is an `indicatif` template.
pub fn progress_bar(counter: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{msg}} [{{wide_bar}}] {counter}"))
        .expect("a valid template");
    ProgressBar::no_length()
        .with_style(style.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear)
}

/// Such as "28x28 grey".
pub fn describe_input(input: &Input) -> String {
    let colour = if input.shape.channels == 1 {
        "grey"
    } else {
        "RGB"
    };
    format!("{}x{} {colour}", input.shape.width, input.shape.height)
}

/// Such as "reveals label (3.3 bits an answer)".
pub fn describe_reveal(output: &Output, reveal: Reveal) -> String {
    format!(
        "reveals {reveal} ({:.1} bits an answer)",
        output.answer_bits(reveal)
    )
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn only_what_steers_a_terminal_is_escaped() {
        assert_eq!(
            printable("a\u{1b}[2J\r\n\u{9b}\u{202e}"),
            r"a\u{1b}[2J\r\n\u{9b}\u{202e}"
        );
        assert_eq!(
            printable("Größe \"肺炎\" निमोनिया"),
            "Größe \"肺炎\" निमोनिया"
        );
    }
}
