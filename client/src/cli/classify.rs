//! Classifying a list of files: one thread asks, batch by batch, and another reads the answers.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{mem, panic, thread};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use onn_console::note;
use onn_model::scan;
use rayon::prelude::*;

use super::progress::Progress;
use crate::results::{Answered, Cost, Format, Journal, Key, Outcome, Printer, Share, warn_of};
use crate::session::within_budget;
use crate::{Client, Error, Reply, ServedModel, Session};

/// How often the bar is drawn while no answer comes.
const REDRAW: Duration = Duration::from_millis(250);

pub(super) struct Run<'a> {
    pub(super) client: &'a Client,
    pub(super) scans: &'a [PathBuf],
    pub(super) batch: Option<NonZeroUsize>,
    pub(super) format: Format,
    pub(super) progress: &'a Progress,
}

/// What the asking thread did with a file.
enum Step {
    Unreadable(scan::Error),
    InJournal(Key),
    Asked(Key, Reply, Share),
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
        let mut reader = Reader {
            model: session.model().clone(),
            journal,
            printer: Printer::new(self.format),
            bar: self.progress.scans(self.scans.len()),
            answered: 0,
            resumed: 0,
        };
        // Unbounded, so that asking never waits for reading.
        let (batches, arrivals) = mpsc::channel();
        let (asked, read) = thread::scope(|scope| {
            let reading = scope.spawn(|| reader.read_all(arrivals, self.progress));
            // This closes the connection, before anything waits for the reader.
            let asked = self.ask_all(session, opening_time, &known, batches);
            (asked, reading.join())
        });
        reader.bar.finish_and_clear();
        read.unwrap_or_else(|payload| panic::resume_unwind(payload))?;

        let (answered, scans) = (reader.answered, self.scans.len());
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
    ) -> Result<Cost, Error> {
        let model = session.model().clone();
        let batch_size = self.batch.map_or(session.default_batch(), |size| {
            size.get().min(session.batch_limit())
        });
        let load = |file: &PathBuf| {
            let pixels = scan::load(file, model.input())?;
            Ok((Key::new(self.client, &model, &pixels), pixels))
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
            let new = loaded.iter().flatten();
            let new = new.filter(|(key, _)| !known.contains(key));
            let images: Vec<_> = new.map(|(_, pixels)| pixels).collect();
            let mut replies = ledger.query(&mut session, &images)?.into_iter();
            let steps = loaded.into_iter().map(|loaded| match loaded {
                Err(error) => Step::Unreadable(error),
                Ok((key, _)) if known.contains(&key) => Step::InJournal(key),
                Ok((key, _)) => {
                    let (reply, share) = replies.next().expect("a reply for each image");
                    Step::Asked(key, reply, share)
                }
            });
            let batch = files.iter().map(PathBuf::as_path).zip(steps).collect();
            // The reader leaves only if it cannot write, and then answers would be paid for and lost.
            if batches.send(batch).is_err() {
                break;
            }
        }
        Ok(ledger.total)
    }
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
    printer: Printer,
    bar: ProgressBar,
    answered: usize,
    resumed: usize,
}

impl Reader {
    fn read_all(&mut self, arrivals: Receiver<Batch<'_>>, progress: &Progress) -> Result<()> {
        loop {
            match arrivals.recv_timeout(REDRAW) {
                // Whatever has arrived is recorded together, so that a slow disk does not fall behind.
                Ok(first) => self.read(first.into_iter().chain(arrivals.try_iter().flatten()))?,
                Err(RecvTimeoutError::Timeout) => self.bar.set_message(progress.activity()),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    fn read<'a>(&mut self, steps: impl Iterator<Item = (&'a Path, Step)>) -> Result<()> {
        let mut results = Vec::new();
        for (file, step) in steps {
            results.push(match step {
                Step::Unreadable(error) => Err((file, error)),
                Step::Asked(key, reply, share) => {
                    Ok((key, Outcome::open(file.into(), &reply, share)))
                }
                Step::InJournal(key) => {
                    let journal = self.journal.as_ref().expect("known keys come from it");
                    let outcome = journal.recall(&key, file.into(), &self.model)?;
                    Ok((key, outcome))
                }
            });
        }
        let paid = results.iter().flatten();
        let paid = paid.filter_map(|(key, outcome)| outcome.share.map(|_| (key, outcome)));
        // Even if the journal fails, these answers are paid for, and so are printed.
        let recorded = (self.journal.as_mut()).map_or(Ok(()), |journal| journal.append(paid));
        let bar = self.bar.clone();
        bar.suspend(|| {
            results.iter().try_for_each(|result| match result {
                Ok((_, outcome)) => self.print(outcome),
                Err((file, error)) => {
                    complain(file, error);
                    Ok(())
                }
            })
        })?;
        bar.inc(results.len() as u64);
        recorded
    }

    fn print(&mut self, outcome: &Outcome) -> Result<()> {
        match outcome.record() {
            Ok(record) => {
                self.printer.print(outcome, &record)?;
                self.answered += 1;
                self.resumed += usize::from(outcome.share.is_none());
            }
            Err(undecodable) => complain(&outcome.image, warn_of(undecodable)),
        }
        Ok(())
    }
}

fn complain(file: &Path, error: impl Display) {
    note(format_args!("error: {}: {error}", file.display()));
}
