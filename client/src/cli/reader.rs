//! The thread that decodes and records the answers of a run, and puts them into words.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;

use anyhow::Result;
use onn_console::place_of;

use super::output::{Lines, Output};
use super::run_state::RunState;
use crate::ServedModel;
use crate::results::{Failure, Format, Journal, Outcome, Printer, Printout, Step};

/// Batches that have arrived are recorded so many at a time, so that a slow disk does not fall behind.
const BATCHES_AT_ONCE: usize = 16;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) answered: usize,
    pub(super) resumed: usize,
    /// Files that are meant for another kind of model.
    pub(super) of_other_kind: usize,
}

pub(super) struct Reader<'a> {
    model: Arc<ServedModel>,
    journal: Option<Journal>,
    format: Format,
    printer: Printer,
    output: Output<'a>,
    tally: Tally,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        model: Arc<ServedModel>,
        journal: Option<Journal>,
        format: Format,
        output: Output<'a>,
    ) -> Self {
        Self {
            model,
            journal,
            format,
            printer: Printer::default(),
            output,
            tally: Tally::default(),
        }
    }

    /// After a failure it says so in the `run_state`, and goes on with what has already been paid for.
    pub(super) fn read_all(
        mut self,
        arrivals: Receiver<Vec<Step>>,
        run_state: &RunState,
    ) -> Result<Tally> {
        let mut result = Ok(());
        while let Ok(first) = arrivals.recv() {
            let batches = iter::once(first).chain(arrivals.try_iter());
            result = result.and(self.read(batches.take(BATCHES_AT_ONCE).flatten()));
            run_state.has_failed.fetch_or(result.is_err(), Relaxed);
        }
        result.map(|()| self.tally)
    }

    /// Answers that are paid for are printed even if the journal fails.
    fn read(&mut self, steps: impl Iterator<Item = Step>) -> Result<()> {
        let outcomes: Vec<_> = steps
            .map(|step| Outcome::of(step, &self.model, self.journal.as_ref()))
            .collect();
        let recorded = self.journal.as_mut().map_or(Ok(()), |journal| {
            for outcome in &outcomes {
                journal.add(outcome, None)?;
            }
            journal.sync()
        });
        let mut lines = Lines::about(outcomes.len());
        for outcome in &outcomes {
            self.report(outcome, &mut lines);
        }
        self.output.send(&lines);
        recorded
    }

    fn report(&mut self, outcome: &Outcome, lines: &mut Lines) {
        if let Some(printout) = Printout::new(self.format, outcome) {
            lines.add_result(self.printer.lines(printout));
        }
        let failure = outcome.failure();
        match failure {
            Some(failure) => {
                lines.add_note(format!("error: {}: {failure}", place_of(&outcome.origin)));
            }
            None => self.tally.answered += 1,
        }
        self.tally.resumed += usize::from(outcome.is_resumed());
        self.tally.of_other_kind += usize::from(matches!(failure, Some(Failure::OtherKind(_))));
    }
}
