//! Classifying the scans that come to a folder, with every answer delivered at least once.
//!
//! One thread lists the folder and queues what is new. A second records each answer in the journal,
//! as owed. A third prints it, and then notes that it is delivered. None waits for a later one, and
//! whatever is owed at the start is printed first.

mod lister;

use std::fs::DirBuilder;
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{panic, thread};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use onn_console::{Destination, complain, deliver, name_of, note, printable};

use self::lister::{Lister, Report};
use super::pool::Pool;
use crate::results::{Format, Journal, Outcome, Printer, Printout};

pub(super) struct Watch {
    folder: PathBuf,
    settle: Duration,
    format: Format,
    journal: Mutex<Journal>,
}

impl Watch {
    pub(super) fn new(
        folder: &Path,
        journal: Option<&Path>,
        state: Option<&Path>,
        settle: Duration,
        format: Format,
    ) -> Result<Self> {
        let unwatchable = || format!("cannot watch {}", printable(folder.display()));
        folder.read_dir().with_context(unwatchable)?;
        let journal = match journal {
            Some(path) => Journal::open(path)?,
            None => own_journal(folder, state)
                .context("cannot record answers (--state-dir DIR puts them elsewhere)")?,
        };
        Ok(Self {
            folder: folder.into(),
            settle,
            format,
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
        let lister = Lister::new(pool.clone(), &self.folder, self.settle, answered, reports);
        thread::Builder::new().spawn(move || lister.run())?;
        thread::scope(|scope| {
            let printing = scope.spawn(|| self.print_all(to_print).inspect_err(|_| pool.stop()));
            let mut recorded = Ok(());
            for report in arrivals {
                recorded =
                    recorded.and(self.record(report, &printouts).inspect_err(|_| pool.stop()));
            }
            drop(printouts);
            let printed = printing.join();
            recorded.and(printed.unwrap_or_else(|payload| panic::resume_unwind(payload)))
        })
    }

    /// An answer that is paid for is printed even if the journal fails.
    fn record(&self, report: Report, printouts: &Sender<Printout>) -> Result<()> {
        let (step, model) = match report {
            Report::Sample(step, model) => (*step, model),
            Report::FolderTrouble(folder, error) => {
                note(format_args!("error: {}: {error}", name_of(&folder)));
                return Ok(());
            }
            Report::FolderBack(folder) => {
                note(format_args!("{}: it can be read again", name_of(&folder)));
                return Ok(());
            }
        };
        let mut journal = self.journal();
        let outcome = Outcome::of(step, &model, Some(&journal));
        let owed = Printout::new(self.format, &outcome).filter(|_| !journal.is_latest(&outcome));
        let recorded = journal.add(&outcome, owed.clone());
        let recorded = recorded.and_then(|()| journal.sync());
        drop(journal);
        if let Some(failure) = outcome.failure() {
            complain(&outcome.origin, failure);
        }
        if let Some(printout) = owed {
            _ = printouts.send(printout);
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

/// A folder's journal is among the user's own files, out of reach of those who bring scans.
fn own_journal(folder: &Path, state: Option<&Path>) -> Result<Journal> {
    let state = match state {
        Some(state) => state.into(),
        None => {
            let user = etcetera::choose_base_strategy()?;
            (user.state_dir().unwrap_or_else(|| user.data_dir())).join("onn")
        }
    };
    let journals = state.join("journals");
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    (builder.recursive(true).create(&journals)).with_context(|| printable(journals.display()))?;
    let name = blake3::hash(folder.canonicalize()?.as_os_str().as_encoded_bytes());
    Journal::open(&journals.join(format!("{name}.jsonl")))
}
