//! Classifying a list of files: one thread asks, batch by batch, and another reads the answers.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{mem, panic, thread};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use onn_console::{complain, note, print};
use onn_model::scan;
use rayon::prelude::*;

use super::interrupt::Interrupt;
use super::progress::Progress;
use crate::results::{
    Answered, Cost, Entry, FINISHING, Format, Journal, Origin, Outcome, Printer, Printout,
    Question, Share, warn_of,
};
use crate::session::within_budget;
use crate::{Client, Error, Reply, ServedModel, Session};

/// How often the bar is drawn while no answer comes.
const REDRAW: Duration = Duration::from_millis(250);

pub(super) struct Run<'a> {
    pub(super) client: &'a Client,
    pub(super) scans: &'a [PathBuf],
    pub(super) reading: scan::Options,
    pub(super) batch: Option<NonZeroUsize>,
    pub(super) format: Format,
    pub(super) progress: &'a Progress,
}

/// What the asking thread did with a file.
enum Step {
    Unreadable(scan::Error),
    InJournal(Question, Origin),
    Asked(Question, Origin, Reply, Share),
}

type Batch<'a> = Vec<(&'a Path, Step)>;

impl<'a> Run<'a> {
    /// Answers every readable scan, and fails at the end if any was not.
    pub(super) fn answer_all(
        &self,
        session: Session,
        opening_time: Duration,
        journal: Option<Journal>,
    ) -> Result<ExitCode> {
        let known = journal.as_ref().map(Journal::answered).unwrap_or_default();
        let interrupt = Interrupt::catch()?;
        let has_failed = AtomicBool::new(false);
        let mut reader = Reader {
            model: session.model().clone(),
            journal,
            format: self.format,
            printer: Printer::default(),
            bar: self.progress.scans(self.scans.len()),
            answered: 0,
            resumed: 0,
        };
        // Unbounded, so that asking never waits for reading.
        let (batches, arrivals) = mpsc::channel();
        let (asked, read) = thread::scope(|scope| {
            let reading =
                scope.spawn(|| reader.read_all(arrivals, self.progress, &interrupt, &has_failed));
            let must_stop = || interrupt.status().is_some() || has_failed.load(Relaxed);
            // This closes the connection, before anything waits for the reader.
            let asked = self.ask_all(session, opening_time, &known, batches, must_stop);
            (asked, reading.join())
        });
        reader.bar.finish_and_clear();
        read.unwrap_or_else(|payload| panic::resume_unwind(payload))?;

        let (answered, scans) = (reader.answered, self.scans.len());
        if let (Some(status), Ok(_)) = (interrupt.status(), &asked) {
            note(format_args!("interrupted at {answered} of {scans}"));
            return Ok(ExitCode::from(status));
        }
        let total = match asked {
            Err(error) if answered > 0 && reader.journal.is_some() => Err(error).context(
                format!("stopped at {answered} of {scans} (the same command goes on from there)"),
            )?,
            Err(error) if answered > 0 => {
                Err(error).context(format!("stopped at {answered} of {scans}"))?
            }
            asked => asked?,
        };
        if self.format == Format::Text && answered > 0 {
            note(format_args!("{answered} of {scans} answered in {total}"));
        }
        if reader.resumed > 0 {
            note(format_args!("answers from the journal: {}", reader.resumed));
        }
        if let count @ 1.. = self.progress.reconnections() {
            note(format_args!("reconnections to the server: {count}"));
        }
        Ok(ExitCode::from(u8::from(answered < scans)))
    }

    fn ask_all(
        &self,
        mut session: Session,
        opening_time: Duration,
        known: &Answered,
        batches: Sender<Batch<'a>>,
        must_stop: impl Fn() -> bool,
    ) -> Result<Cost, Error> {
        let model = session.model().clone();
        let batch_size = self.batch.map_or(session.default_batch(), |size| {
            size.get().min(session.batch_limit())
        });
        let load = |file: &PathBuf| {
            let scan = scan::read(&scan::read_file(file)?, model.input(), self.reading)?;
            let question = Question::new(self.client, &model, &scan);
            Ok(Loaded {
                is_known: known.contains(&question, file),
                question,
                origin: Origin::new(file.clone(), &scan),
                pixels: scan.pixels,
            })
        };
        let mut ledger = Ledger {
            total: Cost::default(),
            unbilled_time: opening_time,
        };
        let mut rest = self.scans;
        while !rest.is_empty() {
            let size = within_budget(batch_size, session.queries_left());
            let files;
            (files, rest) = rest.split_at(size.min(rest.len()));
            let loaded: Vec<Result<_, scan::Error>> = files.par_iter().map(load).collect();
            if must_stop() {
                break;
            }
            let new = loaded.iter().flatten().filter(|scan| !scan.is_known);
            let images: Vec<_> = new.map(|scan| &scan.pixels).collect();
            let mut replies = ledger.query(&mut session, &images)?.into_iter();
            let steps = loaded.into_iter().map(|loaded| match loaded {
                Err(error) => Step::Unreadable(error),
                Ok(scan) if scan.is_known => Step::InJournal(scan.question, scan.origin),
                Ok(scan) => {
                    let (reply, share) = replies.next().expect("a reply for each image");
                    Step::Asked(scan.question, scan.origin, reply, share)
                }
            });
            _ = batches.send(files.iter().map(PathBuf::as_path).zip(steps).collect());
        }
        Ok(ledger.total)
    }
}

struct Loaded {
    question: Question,
    origin: Origin,
    pixels: Vec<u8>,
    is_known: bool,
}

/// Shares a session's whole cost out among its images.
struct Ledger {
    total: Cost,
    unbilled_time: Duration,
}

impl Ledger {
    fn query(
        &mut self,
        session: &mut Session,
        images: &[&Vec<u8>],
    ) -> Result<Vec<(Reply, Share)>, Error> {
        if images.is_empty() {
            return Ok(Vec::new());
        }
        let (started, before) = (Instant::now(), session.usage());
        let replies = session.query(images)?;
        let after = session.usage();
        let batch = Cost {
            time: started.elapsed(),
            usage: after - before,
        };
        // The set-up, or whatever crossed the socket between batches, falls to the first image.
        let mut earlier = Cost {
            time: mem::take(&mut self.unbilled_time),
            usage: before - self.total.usage,
        };
        self.total = Cost {
            time: self.total.time + earlier.time + batch.time,
            usage: after,
        };
        let shares = (0..).map(|index| batch.share(index, images.len(), mem::take(&mut earlier)));
        Ok(replies.into_iter().zip(shares).collect())
    }
}

struct Reader {
    model: Arc<ServedModel>,
    journal: Option<Journal>,
    format: Format,
    printer: Printer,
    bar: ProgressBar,
    answered: usize,
    resumed: usize,
}

impl Reader {
    /// After a failure it sets `has_failed`, and goes on with what has already been paid for.
    fn read_all(
        &mut self,
        arrivals: Receiver<Batch<'_>>,
        progress: &Progress,
        interrupt: &Interrupt,
        has_failed: &AtomicBool,
    ) -> Result<()> {
        let mut outcome = Ok(());
        let mut has_told_of_interrupt = false;
        loop {
            match arrivals.recv_timeout(REDRAW) {
                Ok(first) => {
                    // Whatever has arrived is recorded together, so that a slow disk does not fall behind.
                    let steps = first.into_iter().chain(arrivals.try_iter().flatten());
                    outcome = outcome.and(self.read(steps));
                    has_failed.store(outcome.is_err(), Relaxed);
                }
                Err(RecvTimeoutError::Timeout) => {
                    self.bar.set_message(progress.activity());
                    if interrupt.status().is_some()
                        && !mem::replace(&mut has_told_of_interrupt, true)
                    {
                        self.bar.suspend(|| note(FINISHING));
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return outcome,
            }
        }
    }

    /// Answers that are paid for are printed even if the journal fails.
    fn read<'a>(&mut self, steps: impl Iterator<Item = (&'a Path, Step)>) -> Result<()> {
        let mut recorded = Ok(());
        let mut results = Vec::new();
        for (file, step) in steps {
            let (question, outcome) = match step {
                Step::Unreadable(error) => {
                    results.push(Err((file, error)));
                    continue;
                }
                Step::Asked(question, origin, reply, share) => {
                    (question, Outcome::open(origin, &reply, share))
                }
                Step::InJournal(question, origin) => {
                    let journal = self.journal.as_ref().expect("known scans come from it");
                    match journal.recall(&question, origin, &self.model) {
                        Ok(outcome) => (question, outcome),
                        Err(error) => {
                            recorded = recorded.and(Err(error));
                            continue;
                        }
                    }
                }
            };
            if let Some(journal) = self.journal.as_mut().filter(|own| !own.holds(&question)) {
                recorded = recorded.and(journal.add(Entry::new(&question, &outcome, None)));
            }
            results.push(Ok(outcome));
        }
        let synced = self.journal.as_ref().map_or(Ok(()), Journal::sync);
        let bar = self.bar.clone();
        bar.suspend(|| {
            results.iter().try_for_each(|result| match result {
                Ok(outcome) => self.print(outcome),
                Err((file, error)) => {
                    complain(file, error);
                    Ok(())
                }
            })
        })?;
        bar.inc(results.len() as u64);
        recorded.and(synced)
    }

    fn print(&mut self, outcome: &Outcome) -> Result<()> {
        match outcome.record() {
            Ok(record) => {
                print(
                    self.printer
                        .lines(Printout::new(self.format, outcome, &record)),
                )?;
                self.answered += 1;
                self.resumed += usize::from(outcome.share.is_none());
            }
            Err(undecodable) => complain(&outcome.origin.file, warn_of(undecodable)),
        }
        Ok(())
    }
}
