//! The thread that decodes, records and prints the answers of a list of files.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;
use onn_console::{complain, print};

use super::interrupt::Interrupt;
use super::progress::Progress;
use crate::ServedModel;
use crate::results::{Format, Journal, Outcome, Printer, Printout, Step, notes};

/// How often the bar is drawn while no answer comes.
const REDRAW: Duration = Duration::from_millis(250);

/// All that the asking and the reading threads know of each other, beside the batches.
pub(super) struct Signs {
    pub(super) interrupt: Interrupt,
    /// Whether answers can no longer be recorded or printed.
    pub(super) has_failed: AtomicBool,
    /// The samples in all, with one for each file that has not been opened yet.
    pub(super) samples: AtomicUsize,
}

impl Signs {
    pub(super) fn must_stop(&self) -> bool {
        self.interrupt.status().is_some() || self.has_failed.load(Relaxed)
    }
}

#[derive(Default)]
pub(super) struct Tally {
    pub(super) answered: usize,
    pub(super) resumed: usize,
}

pub(super) struct Reader<'a> {
    model: Arc<ServedModel>,
    journal: Option<Journal>,
    format: Format,
    printer: Printer,
    progress: &'a Progress,
    bar: ProgressBar,
    signs: &'a Signs,
    tally: Tally,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        model: Arc<ServedModel>,
        journal: Option<Journal>,
        format: Format,
        progress: &'a Progress,
        signs: &'a Signs,
    ) -> Self {
        Self {
            model,
            journal,
            format,
            printer: Printer::default(),
            progress,
            bar: progress.scans(signs.samples.load(Relaxed)),
            signs,
            tally: Tally::default(),
        }
    }

    /// After a failure it says so in the [`Signs`], and goes on with what has already been paid for.
    pub(super) fn read_all(mut self, arrivals: Receiver<Vec<Step>>) -> Result<Tally> {
        let mut result = Ok(());
        let mut has_told_of_interrupt = false;
        loop {
            match arrivals.recv_timeout(REDRAW) {
                Ok(first) => {
                    // Whatever has arrived is recorded together, so that a slow disk does not fall behind.
                    let steps = first.into_iter().chain(arrivals.try_iter().flatten());
                    result = result.and(self.read(steps));
                    self.signs.has_failed.store(result.is_err(), Relaxed);
                }
                Err(RecvTimeoutError::Timeout) => {
                    self.bar.set_message(self.progress.activity());
                    if self.signs.interrupt.status().is_some()
                        && !mem::replace(&mut has_told_of_interrupt, true)
                    {
                        self.bar.suspend(notes::say_finishing);
                    }
                }
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        self.bar.finish_and_clear();
        result.map(|()| self.tally)
    }

    /// Answers that are paid for are printed even if the journal fails.
    fn read(&mut self, steps: impl Iterator<Item = Step>) -> Result<()> {
        let outcomes: Vec<_> = steps
            .map(|step| Outcome::of(step, &self.model, self.journal.as_ref()))
            .collect();
        let recorded = self.journal.as_mut().map_or(Ok(()), |journal| {
            outcomes
                .iter()
                .try_for_each(|outcome| journal.add(outcome, None))?;
            journal.sync()
        });
        let bar = self.bar.clone();
        bar.suspend(|| outcomes.iter().try_for_each(|outcome| self.print(outcome)))?;
        bar.set_length(self.signs.samples.load(Relaxed) as u64);
        bar.inc(outcomes.len() as u64);
        recorded
    }

    fn print(&mut self, outcome: &Outcome) -> Result<()> {
        if let Some(printout) = Printout::new(self.format, outcome) {
            print(self.printer.lines(printout))?;
        }
        match outcome.failure() {
            Some(failure) => complain(&outcome.origin, failure),
            None => self.tally.answered += 1,
        }
        self.tally.resumed += usize::from(outcome.is_resumed());
        Ok(())
    }
}
