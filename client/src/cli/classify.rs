//! Classifying a list of files. Four threads take each sample in turn: one loads it, one asks, one
//! reads the answer and one prints it. The first two never wait for the others.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use onn_console::note;

use super::billing::BilledSession;
use super::interrupt::Interrupt;
use super::lanes;
use super::loader::{Loader, send_all};
use super::mixing;
use super::output::{self, Output};
use super::progress::Progress;
use super::reader::Reader;
use super::run_state::RunState;
use super::spool::Spool;
use crate::controls::{self, Spent, Verdict};
use crate::results::{Cost, Format, Journal, Questions, StateFolder};
use crate::sample::{self, Source};
use crate::{Client, ModelInfo, ServedModel, Session};

pub(super) struct Run<'a> {
    pub(super) client: &'a Client,
    pub(super) sources: Vec<Source>,
    pub(super) controls: &'a [PathBuf],
    pub(super) reading: sample::Options,
    pub(super) batch: Option<NonZeroUsize>,
    pub(super) format: Format,
    pub(super) state: StateFolder,
    pub(super) progress: &'a Progress,
}

impl Run<'_> {
    /// Answers every readable sample, and fails at the end if any was not.
    pub(super) fn answer_all(
        &self,
        session: Session,
        opening_time: Duration,
        journal: Option<Journal>,
    ) -> Result<ExitCode> {
        let model = session.model().clone();
        let can_resume = journal.is_some();
        let run_state = RunState {
            interrupt: Interrupt::catch()?,
            has_failed: AtomicBool::new(false),
            samples: AtomicUsize::new(self.sources.len()),
        };
        let fitting = self.reading.fitting;
        let loader = Loader {
            inputs: model.inputs(),
            reading: &self.reading,
            questions: match journal {
                Some(_) => Questions::recorded(self.client, &model, fitting, &self.state)?,
                None => Questions::new(self.client, &model, fitting),
            },
            known: journal.as_ref().map(Journal::answered).unwrap_or_default(),
            run_state: &run_state,
        };
        let batch_size = self.batch.map_or(session.default_batch(), |size| {
            size.get().min(session.batch_limit())
        });
        // These are unbounded, so that asking never waits for reading. That is the quicker of the
        // two, and leaves to the spool whatever cannot be printed yet.
        let (batches, arrivals) = mpsc::channel();
        let (tickets, to_print) = mpsc::channel();
        let spool = &Spool::new();
        let journal = journal.map(Journal::for_one_run);
        let reader = Reader::new(
            model.clone(),
            journal,
            self.format,
            Output { spool, tickets },
        );
        let (loaded, to_ask) = mpsc::sync_channel(batch_size);
        let (asked, read, printed) = thread::scope(|scope| {
            let samples = loader.samples(&self.sources, batch_size);
            scope.spawn(move || send_all(samples, &loaded));
            let reading = scope.spawn(|| reader.read_all(arrivals, &run_state));
            let printing =
                scope.spawn(|| output::print_all(spool, to_print, self.progress, &run_state));
            let work = lanes::Work {
                samples: to_ask,
                batch_size,
                fitting,
                allows_two_lanes: self.batch.is_none(),
                deliver: Box::new(move |steps| {
                    _ = batches.send(steps);
                }),
            };
            // This closes the connection, before anything waits for the reader.
            let asked = self.ask(work, BilledSession::new(session, opening_time), &run_state);
            (asked, joined(reading), joined(printing))
        });
        let tally = read?;
        printed?;

        let answered = tally.answered;
        let samples = run_state.samples.load(Relaxed);
        if let (Some(status), Ok((_, verdict))) = (run_state.interrupt.status(), &asked) {
            if let Some(verdict) = verdict {
                note(verdict);
            }
            note(format_args!("interrupted at {answered} of {samples}"));
            return Ok(ExitCode::from(status));
        }
        let (total, verdict) = match asked {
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
        // The server sees this call, so it is made only if nothing was sent.
        if tally.of_other_kind == samples {
            self.suggest_others_than(&model);
        }
        if let Some(verdict) = verdict {
            ensure!(verdict.matched > 0 && !verdict.has_failed(), "{verdict}");
            note(verdict);
        }
        Ok(ExitCode::from(u8::from(answered < samples)))
    }

    /// Gives no verdict if the run was stopped, since controls are disclosed only once every answer is in.
    fn ask(
        &self,
        work: lanes::Work<'_>,
        mut session: BilledSession,
        run_state: &RunState,
    ) -> Result<(Cost, Option<Verdict>)> {
        if self.controls.is_empty() {
            return Ok((lanes::ask_all(work, &mut session, run_state)?, None));
        }
        let model = session.model().clone();
        let spent = Spent::new(&self.state)?;
        let controls = controls::read(&model, self.controls, &self.reading, &spent)?;
        let count = controls.len();
        let (queries, order) = mixing::mix(
            work.samples,
            controls,
            &model,
            &Questions::new(self.client, &model, work.fitting),
        )?;
        let needed = (queries.len() + count) as u64;
        if let Some(left) = session.queries_left().filter(|&left| left < needed) {
            bail!(
                "with its controls, which take two queries each, this run needs {needed}, and the budget has {left} left"
            );
        }

        let (queue, samples) = mpsc::channel();
        for query in queries {
            _ = queue.send(query);
        }
        drop(queue);
        let (steps, asked) = mpsc::channel();
        let reader = work.deliver;
        let (cost, answered) = thread::scope(|scope| {
            let unmixing = scope.spawn(|| order.unmix(asked, reader));
            let mixed = lanes::Work {
                samples,
                deliver: Box::new(move |batch| {
                    _ = steps.send(batch);
                }),
                ..work
            };
            let cost = lanes::ask_all(mixed, &mut session, run_state);
            drop(session);
            (cost, joined(unmixing))
        });
        let cost = cost?;
        if run_state.must_stop() {
            return Ok((cost, None));
        }
        Ok((
            cost,
            Some(controls::check(self.client, &model, &spent, answered)?),
        ))
    }

    /// Names the server's models that read another kind of file.
    fn suggest_others_than(&self, model: &ServedModel) {
        let kind_of = |has_row: bool, info: &ModelInfo| match info.tokenizer_bytes {
            0 if has_row => "tables",
            0 => "scans",
            _ => "texts",
        };
        let own = kind_of(model.row().is_some(), model.info());
        let models = self.client.models().unwrap_or_default();
        for kind in ["scans", "tables", "texts"]
            .into_iter()
            .filter(|&kind| kind != own)
        {
            let others = models
                .iter()
                .filter(|other| kind_of(other.table.is_some(), other) == kind);
            let options = Vec::from_iter(others.map(|other| format!("--model {}", other.name)));
            if !options.is_empty() {
                note(format_args!("for {kind}, pass {}", options.join(" or ")));
            }
        }
    }
}

pub(super) fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread
        .join()
        .unwrap_or_else(|payload| std::panic::resume_unwind(payload))
}
