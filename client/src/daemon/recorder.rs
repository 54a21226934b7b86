//! Recording and printing the answers of a watched folder and of DICOM senders, each at least once.
//!
//! Other threads queue what is new. One here records each answer in the journal, as owed. Another
//! prints it, and then notes that it is delivered. None waits for a later one, and whatever is owed at
//! the start is printed first.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io, iter, panic, thread};

use anyhow::{Context, Result};
use onn_console::{Destination, complain, deliver, name_of, note};

use super::pending::Pending;
use super::pool::Pool;
use crate::ServedModel;
use crate::results::{
    Answered, Format, Journal, Outcome, Place, Printer, Printout, StateFolder, Step,
};

/// What the recording thread is told.
pub(super) enum Report {
    /// These come in order, so a copy is never looked up before its original is recorded.
    Samples(Vec<(Place, Pending)>, Arc<ServedModel>),
    /// All the samples of one file, and what to do once every one is recorded. That is not done if a
    /// query has failed.
    File(Vec<(Place, Pending)>, Arc<ServedModel>, Afterwards),
    /// Something that prints or writes, for which the thread that queues samples must not wait.
    Chore(Box<dyn FnOnce() -> Result<()> + Send>),
    /// A folder cannot be read.
    FolderTrouble(PathBuf, io::Error),
    /// It can be read again.
    FolderBack(PathBuf),
    /// Nothing could be recorded, so the listing has ended.
    Failure(anyhow::Error),
}

pub(super) type Afterwards = Box<dyn FnOnce(&[Outcome]) -> Result<()> + Send>;

/// The last message for each row without an answer, so that a table that grows does not repeat them all.
type Complaints = HashMap<Place, String>;

pub(super) struct Recorder {
    format: Format,
    journal: Mutex<Journal>,
}

impl Recorder {
    /// Keeps its journal at `path`, or else in that of the `folder` to which samples come.
    pub(super) fn new(
        path: Option<&Path>,
        folder: &Path,
        state: &StateFolder,
        format: Format,
    ) -> Result<Self> {
        let journal = match path {
            Some(path) => Journal::open(path, state)?,
            None => (state
                .journal_of(folder)
                .and_then(|path| Journal::open(&path, state)))
            .context("cannot record answers (--state-dir DIR puts them elsewhere)")?,
        };
        Ok(Self {
            format,
            journal: journal.into(),
        })
    }

    pub(super) fn answered(&self) -> Answered {
        self.journal().answered()
    }

    /// Runs until nothing more can arrive, and the last answer is delivered.
    ///
    /// A failure to record or to print stops the pool, so that nothing more is paid for.
    pub(super) fn run(self, pool: &Pool, arrivals: Receiver<Report>) -> Result<()> {
        let (printouts, to_print) = mpsc::channel();
        for printout in self.journal().owed() {
            _ = printouts.send(printout);
        }
        thread::scope(|scope| {
            let printing = scope.spawn(|| self.print_all(to_print).inspect_err(|_| pool.stop()));
            let mut recorded = Ok(());
            let mut complaints = Complaints::new();
            for report in arrivals {
                let result = self.take(report, &mut complaints, &printouts);
                recorded = recorded.and(result.inspect_err(|_| pool.stop()));
            }
            drop(printouts);
            let printed = printing.join();
            recorded.and(printed.unwrap_or_else(|payload| panic::resume_unwind(payload)))
        })
    }

    fn take(
        &self,
        report: Report,
        complaints: &mut Complaints,
        printouts: &Sender<Printout>,
    ) -> Result<()> {
        let (samples, model) = match report {
            Report::Samples(samples, model) => (samples, model),
            Report::File(samples, model, afterwards) => {
                let count = samples.len();
                let steps = samples.into_iter().filter_map(arrived).collect();
                let outcomes = self.record(steps, &model, complaints, printouts)?;
                return if outcomes.len() == count {
                    afterwards(&outcomes)
                } else {
                    Ok(())
                };
            }
            Report::Chore(chore) => return chore(),
            Report::FolderTrouble(folder, error) => {
                note(format_args!("error: {}: {error}", name_of(&folder)));
                return Ok(());
            }
            Report::FolderBack(folder) => {
                note(format_args!("{}: it can be read again", name_of(&folder)));
                return Ok(());
            }
            Report::Failure(error) => return Err(error),
        };
        let mut recorded = Ok(());
        let mut samples = samples.into_iter().peekable();
        while let Some(first) = samples.next() {
            // Those that have come together share one wait for the disk.
            let ready = iter::from_fn(|| samples.next_if(|(_, next)| next.is_ready()));
            let steps = iter::once(first).chain(ready).filter_map(arrived);
            let outcomes = self.record(steps.collect(), &model, complaints, printouts);
            recorded = recorded.and(outcomes.map(drop));
        }
        recorded
    }

    /// An answer that is paid for is printed even if the journal fails.
    fn record(
        &self,
        steps: Vec<(Place, Step)>,
        model: &Arc<ServedModel>,
        complaints: &mut Complaints,
        printouts: &Sender<Printout>,
    ) -> Result<Vec<Outcome>> {
        let mut journal = self.journal();
        let mut recorded = Ok(());
        let mut results = Vec::new();
        for (place, step) in steps {
            let outcome = Outcome::of(step, model, Some(&journal));
            let is_news = !journal.is_latest(&outcome, &place);
            let owed = is_news
                .then(|| Printout::new(self.format, &outcome))
                .flatten();
            let added = journal.add(&outcome, owed.as_ref().map(|owed| (&place, owed)));
            recorded = recorded.and(added);
            results.push((place, outcome, owed));
        }
        let recorded = recorded.and_then(|()| journal.sync());
        drop(journal);
        let mut outcomes = Vec::new();
        for (place, outcome, owed) in results {
            complain_of(&outcome, place, complaints);
            if let Some(printout) = owed {
                _ = printouts.send(printout);
            }
            outcomes.push(outcome);
        }
        recorded.map(|()| outcomes)
    }

    fn print_all(&self, printouts: Receiver<Printout>) -> Result<()> {
        let mut printer = Printer::default();
        if Destination::of_output() == Destination::Continued {
            printer.last_csv_header = self.journal().last_csv_header();
        }
        while let Ok(first) = printouts.recv() {
            let group: Vec<_> = iter::once(first).chain(printouts.try_iter()).collect();
            let count = group.len();
            let mut text = String::new();
            for printout in group {
                if printout.format == self.format {
                    text += &(printer.lines(printout) + "\n");
                } else {
                    note(format_args!(
                        "owed from a run in another format: {}",
                        printout.text
                    ));
                }
            }
            deliver(&text)?;
            self.journal().delivered(count)?;
        }
        Ok(())
    }

    fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Waits for a sample. None if its query failed.
fn arrived((place, pending): (Place, Pending)) -> Option<(Place, Step)> {
    Some((place, pending.wait().ok()?))
}

fn complain_of(outcome: &Outcome, place: Place, complaints: &mut Complaints) {
    let Some(message) = outcome.failure().map(ToString::to_string) else {
        complaints.remove(&place);
        return;
    };
    let is_row = outcome.origin.row.is_some();
    if !is_row || complaints.insert(place, message.clone()).as_ref() != Some(&message) {
        complain(&outcome.origin, message);
    }
}
