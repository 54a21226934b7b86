//! Classifying the scans, tables or texts that come to a folder, with every answer delivered at least once.
//!
//! One thread lists the folder and queues what is new. A second records each answer in the journal,
//! as owed. A third prints it, and then notes that it is delivered. None waits for a later one, and
//! whatever is owed at the start is printed first.

mod intake;
mod lister;
mod table;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, iter, panic, thread};

use anyhow::{Context, Result};
use onn_console::{Destination, complain, deliver, name_of, note, printable};

use self::intake::Intake;
use self::lister::Lister;
use super::pending::Pending;
use super::pool::Pool;
use crate::ServedModel;
use crate::results::{Format, Journal, Outcome, Place, Printer, Printout, StateFolder, Step};

/// What the recording thread is told.
enum Report {
    /// These come in order, so a copy is never looked up before its original is recorded.
    Samples(Vec<(Place, Pending)>, Arc<ServedModel>),
    /// A folder cannot be read.
    FolderTrouble(PathBuf, io::Error),
    /// It can be read again.
    FolderBack(PathBuf),
    /// Nothing could be recorded, so the listing has ended.
    Failure(anyhow::Error),
}

/// The last message for each row without an answer, so that a table that grows does not repeat them all.
type Complaints = HashMap<Place, String>;

pub(super) struct Watch {
    folder: PathBuf,
    settle: Duration,
    format: Format,
    state: StateFolder,
    journal: Mutex<Journal>,
}

impl Watch {
    pub(super) fn new(
        folder: &Path,
        journal: Option<&Path>,
        state: StateFolder,
        settle: Duration,
        format: Format,
    ) -> Result<Self> {
        let unwatchable = || format!("cannot watch {}", printable(folder.display()));
        folder.read_dir().with_context(unwatchable)?;
        let journal = match journal {
            Some(path) => Journal::open(path, &state)?,
            None => (state
                .journal_of(folder)
                .and_then(|path| Journal::open(&path, &state)))
            .context("cannot record answers (--state-dir DIR puts them elsewhere)")?,
        };
        Ok(Self {
            folder: folder.into(),
            settle,
            format,
            state,
            journal: journal.into(),
        })
    }

    /// Runs until the pool has stopped and its last answer is delivered.
    ///
    /// A failure to record or to print stops the pool, so that nothing more is paid for.
    pub(super) fn run(self, pool: &Arc<Pool>) -> Result<()> {
        let (printouts, to_print) = mpsc::channel();
        for printout in self.journal().owed() {
            _ = printouts.send(printout);
        }
        let (reports, arrivals) = mpsc::channel();
        let answered = self.journal().answered();
        let intake = Intake::new(pool.clone(), self.state.clone(), answered, reports.clone());
        let lister = Lister::new(pool.clone(), &self.folder, self.settle, intake, reports);
        thread::Builder::new().spawn(move || lister.run())?;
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
            let steps = (iter::once(first).chain(ready))
                .filter_map(|(place, pending)| Some((place, pending.wait().ok()?)));
            recorded = recorded.and(self.record(steps.collect(), &model, complaints, printouts));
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
    ) -> Result<()> {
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
        for (place, outcome, owed) in results {
            complain_of(&outcome, place, complaints);
            if let Some(printout) = owed {
                _ = printouts.send(printout);
            }
        }
        recorded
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
