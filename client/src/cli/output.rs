//! The thread that prints a run's lines and draws its bar. No other waits for it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use onn_console::{note, print};
use serde::{Deserialize, Serialize};

use super::progress::Progress;
use super::run_state::RunState;
use super::spool::{Spool, Ticket};
use crate::results::notes;

/// How often the bar is drawn while no answer comes.
const REDRAW: Duration = Duration::from_millis(250);

/// The way to that thread.
pub(super) struct Output<'a> {
    pub(super) spool: &'a Spool,
    pub(super) tickets: Sender<Ticket>,
}

/// What is printed about some samples.
#[derive(Serialize, Deserialize)]
pub(super) struct Lines {
    samples: usize,
    parts: Vec<Part>,
}

#[derive(Serialize, Deserialize)]
enum Part {
    /// Lines for standard output, which go in one write.
    Results(String),
    /// A line for standard error.
    Note(String),
}

impl Output<'_> {
    pub(super) fn send(&self, lines: &Lines) {
        let bytes = postcard::to_stdvec(lines).expect("a vector takes any text");
        _ = self.tickets.send(self.spool.put(bytes));
    }
}

impl Lines {
    pub(super) fn about(samples: usize) -> Self {
        let parts = Vec::new();
        Self { samples, parts }
    }

    pub(super) fn add_result(&mut self, line: String) {
        match self.parts.last_mut() {
            Some(Part::Results(earlier)) => earlier.extend(["\n", &line]),
            _ => self.parts.push(Part::Results(line)),
        }
    }

    pub(super) fn add_note(&mut self, line: String) {
        self.parts.push(Part::Note(line));
    }
}

/// After a failure it says so in the `run_state`, and goes on with what has already been paid for.
pub(super) fn print_all(
    spool: &Spool,
    tickets: Receiver<Ticket>,
    progress: &Progress,
    run_state: &RunState,
) -> Result<()> {
    let bar = progress.samples(run_state.samples.load(Relaxed));
    let mut result = Ok(());
    let mut has_told_of_interrupt = false;
    loop {
        let ticket = tickets.recv_timeout(REDRAW);
        bar.set_length(run_state.samples.load(Relaxed) as u64);
        match ticket {
            Ok(ticket) => {
                result = result.and(print_lines(spool, ticket, &bar));
                run_state.has_failed.fetch_or(result.is_err(), Relaxed);
            }
            Err(RecvTimeoutError::Timeout) => {
                bar.set_message(progress.activity());
                if run_state.interrupt.status().is_some() && !has_told_of_interrupt {
                    has_told_of_interrupt = true;
                    bar.suspend(notes::say_finishing);
                }
            }
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    bar.finish_and_clear();
    result
}

fn print_lines(spool: &Spool, ticket: Ticket, bar: &ProgressBar) -> Result<()> {
    let bytes = spool
        .take(ticket)
        .context("cannot read back the lines that waited on disk")?;
    let lines: Lines = postcard::from_bytes(&bytes)?;
    bar.suspend(|| {
        for part in &lines.parts {
            match part {
                Part::Results(text) => print(text)?,
                Part::Note(line) => note(line),
            }
        }
        anyhow::Ok(())
    })?;
    bar.inc(lines.samples as u64);
    Ok(())
}
