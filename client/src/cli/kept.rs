//! Runs like those of the command line, on a session that is kept from one to the next.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Instant;

use onn_console::{About, place_of};

use super::billing::BilledSession;
use super::lanes;
use super::loader::{Loader, send_all};
use super::run_state::RunState;
use crate::results::{Answered, Failure, Outcome, Questions, Step};
use crate::sample::{self, Source};
use crate::{Client, Error, ServedModel};

/// What the Python package asks through.
pub struct KeptSession {
    session: BilledSession,
    client: Client,
}

/// What a run has sent and got back. Nothing in it has been decoded.
pub struct Asked {
    model: Arc<ServedModel>,
    steps: Vec<Step>,
    /// Why the run ended before its last sample.
    pub error: Option<Error>,
}

/// What became of one sample.
pub enum Line {
    /// The line of `--json`.
    Answer(String),
    /// It was not sent. The message names it, and says why.
    Unreadable(Box<About>, String),
    /// It was sent, and has no answer.
    Unanswered(Box<About>, String),
}

impl KeptSession {
    /// Opens a session with the named model, or else the server's default.
    ///
    /// # Errors
    ///
    /// As [`Client::open`].
    pub fn open(client: Client, model: Option<&str>) -> Result<Self, Error> {
        let started = Instant::now();
        let session = BilledSession::new(client.open(model)?, started.elapsed());
        Ok(Self { session, client })
    }

    /// The model.
    pub fn model(&self) -> &Arc<ServedModel> {
        self.session.model()
    }

    /// Asks about every readable sample. `progress` is told the samples that are done, and those known so far.
    ///
    /// # Errors
    ///
    /// Before anything is sent, if the model cannot generate so many tokens.
    ///
    /// # Panics
    ///
    /// If `progress` does.
    pub fn ask(
        &mut self,
        sources: Vec<Source>,
        reading: &sample::Options,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Asked, Error> {
        let model = self.model().clone();
        model.check_new_tokens(reading.fitting.new_tokens)?;
        let reading = model.reading(reading);
        let sources = Source::find(sources, model.inputs());
        let run_state = RunState {
            samples: AtomicUsize::new(sources.len()),
            ..RunState::default()
        };
        let loader = Loader {
            inputs: model.inputs(),
            reading: &reading,
            questions: Questions::new(&self.client, &model, reading.fitting),
            known: Answered::default(),
            run_state: &run_state,
        };
        let batch_size = self.session.default_batch();
        let mut samples = loader.samples(&sources, batch_size).peekable();
        let (loaded, to_ask) = mpsc::sync_channel(batch_size);
        // One batch is read here, so that a small run starts no thread.
        for sample in samples.by_ref().take(batch_size) {
            _ = loaded.send(sample);
        }
        progress(0, run_state.samples.load(Relaxed));

        let steps = Mutex::new(Vec::new());
        let keep = |batch: Vec<Step>| {
            let steps = &mut *steps.lock().expect("no holder panics");
            steps.extend(batch);
            progress(steps.len(), run_state.samples.load(Relaxed));
        };
        let outcome = thread::scope(|scope| {
            if samples.peek().is_some() {
                scope.spawn(move || send_all(samples, &loaded));
            } else {
                drop(loaded);
            }
            let work = lanes::Work {
                samples: to_ask,
                batch_size,
                fitting: reading.fitting,
                allows_two_lanes: true,
                deliver: Box::new(keep),
            };
            lanes::ask_all(work, &mut self.session, &run_state)
        });
        Ok(Asked {
            model: model.clone(),
            steps: steps.into_inner().expect("no holder panics"),
            error: outcome.err(),
        })
    }
}

impl Asked {
    /// Decodes the replies, in the samples' order.
    pub fn lines(self) -> impl Iterator<Item = Line> {
        self.steps.into_iter().map(move |step| {
            let outcome = Outcome::of(step, &self.model, None);
            let message = |failure| format!("{}: {failure}", place_of(&outcome.origin));
            match outcome.record() {
                Ok(record) => Line::Answer(record.to_json(outcome.bill())),
                Err(failure @ Failure::NoAnswer(_)) => {
                    Line::Unanswered(outcome.about().into(), message(failure))
                }
                Err(failure) => Line::Unreadable(outcome.about().into(), message(failure)),
            }
        })
    }
}
