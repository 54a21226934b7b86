//! Classifying a list of files: one thread asks, batch by batch, and another reads the answers.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{mem, panic, thread};

use anyhow::{Context, Result};
use onn_console::note;
use rayon::prelude::*;

use super::interrupt::Interrupt;
use super::progress::Progress;
use super::reader::{Reader, Signs};
use crate::results::{Answered, Asking, Cost, Format, Journal, Questions, Share, Step};
use crate::scan::{self, Origin, Sample};
use crate::session::within_budget;
use crate::{Client, Error, Reply, Session};

pub(super) struct Run<'a> {
    pub(super) client: &'a Client,
    pub(super) scans: &'a [PathBuf],
    pub(super) reading: scan::Options,
    pub(super) batch: Option<NonZeroUsize>,
    pub(super) format: Format,
    pub(super) progress: &'a Progress,
}

/// A sample that has been read, and waits for its batch.
enum Loaded {
    Unreadable(Origin, scan::Error),
    InJournal(Asking),
    New(Asking, Vec<u8>),
}

impl Run<'_> {
    /// Answers every readable sample, and fails at the end if any was not.
    pub(super) fn answer_all(
        &self,
        session: Session,
        opening_time: Duration,
        journal: Option<Journal>,
    ) -> Result<ExitCode> {
        let known = journal.as_ref().map(Journal::answered).unwrap_or_default();
        let can_resume = journal.is_some();
        let signs = Signs {
            interrupt: Interrupt::catch()?,
            has_failed: AtomicBool::new(false),
            samples: AtomicUsize::new(self.scans.len()),
        };
        let reader = Reader::new(
            session.model().clone(),
            journal,
            self.format,
            self.progress,
            &signs,
        );
        // Unbounded, so that asking never waits for reading.
        let (batches, arrivals) = mpsc::channel();
        let (asked, read) = thread::scope(|scope| {
            let reading = scope.spawn(|| reader.read_all(arrivals));
            // This closes the connection, before anything waits for the reader.
            let asked = self.ask_all(session, opening_time, &known, batches, &signs);
            (asked, reading.join())
        });
        let tally = read.unwrap_or_else(|payload| panic::resume_unwind(payload))?;

        let answered = tally.answered;
        let samples = signs.samples.load(Relaxed);
        if let (Some(status), Ok(_)) = (signs.interrupt.status(), &asked) {
            note(format_args!("interrupted at {answered} of {samples}"));
            return Ok(ExitCode::from(status));
        }
        let total = match asked {
            Err(error) if answered > 0 && can_resume => Err(error).context(format!(
                "stopped at {answered} of {samples} (the same command goes on from there)"
            ))?,
            Err(error) if answered > 0 => {
                Err(error).context(format!("stopped at {answered} of {samples}"))?
            }
            asked => asked?,
        };
        if self.format == Format::Text && answered > 0 {
            note(format_args!("{answered} of {samples} answered in {total}"));
        }
        if tally.resumed > 0 {
            note(format_args!("answers from the journal: {}", tally.resumed));
        }
        if let count @ 1.. = self.progress.reconnections() {
            note(format_args!("reconnections to the server: {count}"));
        }
        Ok(ExitCode::from(u8::from(answered < samples)))
    }

    fn ask_all(
        &self,
        mut session: Session,
        opening_time: Duration,
        known: &Answered,
        batches: Sender<Vec<Step>>,
        signs: &Signs,
    ) -> Result<Cost, Error> {
        let model = session.model().clone();
        let questions = Questions::new(self.client, &model);
        let batch_size = self.batch.map_or(session.default_batch(), |size| {
            size.get().min(session.batch_limit())
        });
        let load = |file: &PathBuf| {
            let samples = scan::open(file, model.input(), self.reading);
            signs.samples.fetch_add(samples.len() - 1, Relaxed);
            (samples.into_iter()).map(|sample| Loaded::new(sample, &questions, known))
        };
        let mut ledger = Ledger {
            total: Cost::default(),
            unbilled_time: opening_time,
        };
        // A few at a time, since each may hold many frames.
        let mut files = self
            .scans
            .chunks(batch_size.min(2 * rayon::current_num_threads()));
        let mut waiting = VecDeque::new();
        loop {
            let size = within_budget(batch_size, session.queries_left());
            while waiting.len() < size
                && !signs.must_stop()
                && let Some(files) = files.next()
            {
                waiting.par_extend(files.par_iter().flat_map_iter(load));
            }
            if waiting.is_empty() || signs.must_stop() {
                return Ok(ledger.total);
            }
            let batch: Vec<Loaded> = waiting.drain(..size.min(waiting.len())).collect();
            let images: Vec<_> = batch.iter().filter_map(Loaded::new_pixels).collect();
            let mut replies = ledger.query(&mut session, &images)?.into_iter();
            let steps = batch.into_iter().map(|loaded| match loaded {
                Loaded::Unreadable(origin, error) => Step::Unreadable(origin, error),
                Loaded::InJournal(asking) => Step::InJournal(asking),
                Loaded::New(asking, _) => {
                    let (reply, share) = replies.next().expect("a reply for each image");
                    Step::Asked(asking, reply, share)
                }
            });
            _ = batches.send(steps.collect());
        }
    }
}

impl Loaded {
    fn new(Sample { origin, scan }: Sample, questions: &Questions, known: &Answered) -> Self {
        let scan = match scan {
            Ok(scan) => scan,
            Err(error) => return Self::Unreadable(origin, error),
        };
        let asking = Asking::new(questions, origin, &scan);
        if known.contains(&asking.question, &asking.origin.file) {
            Self::InJournal(asking)
        } else {
            Self::New(asking, scan.pixels)
        }
    }

    fn new_pixels(&self) -> Option<&Vec<u8>> {
        match self {
            Self::New(_, pixels) => Some(pixels),
            _ => None,
        }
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
