//! Controls that the daemon draws at random as samples come, and has proved from time to time.
//!
//! Those for a group of samples go at random places in it. One for a lone sample goes alone, after a
//! pause like those between recent samples, since a pair would give it away.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use onn_console::note;
use rand::seq::{IteratorRandom, SliceRandom};
use serde_json::json;

use super::pool::{Job, Pool};
use crate::controls::{self, Control, Spent, Verdict};
use crate::results::StateFolder;
use crate::{Client, Reply, ServedModel, sample};

/// The pauses between samples that are remembered, and the longest that counts.
const PAUSES: usize = 32;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// How often it looks whether something is due. A control is then sent at its own instant.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(next_help_heading = "Controls")]
pub(super) struct ControlOptions {
    /// Samples that are no secret, to ask blind among the others and then disclose; it needs --expect
    #[arg(long, value_name = "PATH", num_args = 1..)]
    controls: Vec<PathBuf>,
    /// The chance that a sample is joined by a control
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = rate, requires = "controls")]
    control_rate: f64,
    /// How often the controls that have been answered are disclosed and proved
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = super::seconds, requires = "controls")]
    prove_every: Duration,
}

pub(super) struct Controls {
    paths: Vec<PathBuf>,
    rate: f64,
    prove_every: Duration,
    spent: Spent,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// None until a model is known, to read them for.
    unused: Option<Vec<Control>>,
    /// The digests of those that have been read, unless one has since come as a private sample.
    disclosable: HashSet<[u8; 32]>,
    answered: Vec<(Control, Reply)>,
    /// Those that go alone, each with its time.
    delayed: Vec<(Instant, Job)>,
    last_group: Option<Instant>,
    pauses: VecDeque<Duration>,
    verdict: Verdict,
    /// Why the controls cannot be read.
    problem: Option<String>,
}

impl Controls {
    pub(super) fn new(
        options: &ControlOptions,
        client: &Client,
        state: &StateFolder,
    ) -> Result<Option<Arc<Self>>> {
        if options.controls.is_empty() {
            return Ok(None);
        }
        ensure!(
            client.expected.is_some(),
            "--controls test a published fingerprint; give it with --expect"
        );
        Ok(Some(Arc::new(Self {
            paths: options.controls.clone(),
            rate: options.control_rate,
            prove_every: options.prove_every,
            spent: Spent::new(state)?,
            state: Mutex::default(),
        })))
    }

    /// Reads them, unless that has been done. The fingerprint fixes the model's inputs, so once is enough.
    pub(super) fn read(&self, model: &ServedModel, reading: &sample::Options) {
        let state = &mut *self.lock();
        if state.unused.is_some() {
            return;
        }
        let read = controls::read(model, &self.paths, &model.reading(reading), &self.spent);
        state.problem = read.as_ref().err().map(|error| format!("{error:#}"));
        let unused = state.unused.insert(read.unwrap_or_default());
        unused.shuffle(&mut rand::rng());
        state.disclosable = unused
            .iter()
            .map(|control| control.content.digest)
            .collect();
    }

    /// Fails if they could not be read, or if any has failed.
    pub(super) fn check(&self) -> Result<()> {
        let state = self.lock();
        ensure!(!state.verdict.has_failed(), "{}", state.verdict);
        state
            .problem
            .clone()
            .map_or(Ok(()), |problem| Err(anyhow::Error::msg(problem)))
    }

    /// Adds controls to a group of private `jobs`, which keep their order.
    pub(super) fn mix(self: &Arc<Self>, jobs: &mut Vec<Job>) {
        let Some(first) = jobs.first() else { return };
        let (model, fitting) = (first.model.clone(), first.fitting);
        let state = &mut *self.lock();
        for job in jobs.iter() {
            state.disclosable.remove(&job.digest);
        }
        let pause = state.note_group();
        // Only a first token is proved, and a server can tell the later ones.
        if fitting.new_tokens > 1 {
            return;
        }
        let private = jobs.len();
        let drawn = (0..private)
            .filter(|_| rand::random_bool(self.rate))
            .count();
        for control in std::iter::from_fn(|| state.unused.as_mut()?.pop()).take(drawn) {
            let controls = self.clone();
            let job = Job {
                model: model.clone(),
                values: control.content.values.clone(),
                digest: control.content.digest,
                fitting,
                finish: Box::new(move |finished| match finished {
                    Ok((reply, _)) => controls.lock().answered.push((control, reply)),
                    Err(_) => controls
                        .lock()
                        .unused
                        .get_or_insert_default()
                        .insert(0, control),
                }),
            };
            match private {
                1 => state.delayed.push((Instant::now() + pause, job)),
                _ => jobs.insert(rand::random_range(0..=jobs.len()), job),
            }
        }
    }

    /// Sends each lone control when it is due, until the pool stops.
    pub(super) fn send_delayed(&self, pool: &Pool) {
        while pool.wait_until(LOOK_AGAIN, |_| false) {
            let soon = Instant::now() + LOOK_AGAIN;
            let mut due: Vec<_> = self
                .lock()
                .delayed
                .extract_if(.., |(time, _)| *time < soon)
                .collect();
            due.sort_by_key(|(time, _)| *time);
            for (time, job) in due {
                std::thread::sleep(time.saturating_duration_since(Instant::now()));
                pool.submit_control(job);
            }
        }
    }

    /// Has the answered controls proved by the clock, until the pool stops. No verdict changes what is sent.
    pub(super) fn prove_answered(&self, pool: &Pool) {
        while pool.wait_until(self.prove_every.max(LOOK_AGAIN), |_| false) {
            if pool.status().sessions == 0 {
                continue;
            }
            while let Some(answered) = self.take_answered() {
                let (model, count) = (answered[0].1.model().clone(), answered.len());
                let checked = controls::check(&pool.client, &model, &self.spent, answered);
                let verdict = &mut self.lock().verdict;
                match checked {
                    Ok(checked) => verdict.add(checked),
                    Err(error) => verdict.add_unproved(count, &error),
                }
                let line = format!(
                    "{}{verdict}",
                    if verdict.has_failed() { "error: " } else { "" }
                );
                super::worker::aside(move || note(line));
            }
        }
    }

    /// Those that were answered under one revision and in one form.
    fn take_answered(&self) -> Option<Vec<(Control, Reply)>> {
        let state = &mut *self.lock();
        state
            .answered
            .retain(|(control, _)| state.disclosable.contains(&control.content.digest));
        let terms = *state.answered.first()?.1.model().fingerprint();
        Some(
            state
                .answered
                .extract_if(.., |(_, reply)| *reply.model().fingerprint() == terms)
                .collect(),
        )
    }

    /// For `GET /status`.
    pub(super) fn status(&self) -> serde_json::Value {
        let state = self.lock();
        let left = state.unused.as_ref().map(Vec::len);
        let used_up = || {
            "every control has been used, so new answers go unchecked; add new ones and start again"
                .to_owned()
        };
        json!({
            "matched": state.verdict.matched,
            "mismatched": state.verdict.mismatched,
            "unproved": state.verdict.unproved,
            "waiting": state.answered.len() + state.delayed.len(),
            "left": left,
            "failed": state.verdict.has_failed(),
            "verdict": state.verdict.to_string(),
            "problem": state.problem.clone().or((left == Some(0)).then(used_up)),
        })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Notes that a group has come, and draws a pause like those between the last few.
    fn note_group(&mut self) -> Duration {
        let now = Instant::now();
        self.pauses.extend(
            self.last_group
                .replace(now)
                .map(|last| (now - last).min(LONGEST_PAUSE)),
        );
        if self.pauses.len() > PAUSES {
            self.pauses.pop_front();
        }
        let pause = self.pauses.iter().choose(&mut rand::rng());
        pause.unwrap_or(&LONGEST_PAUSE).mul_f64(rand::random())
    }
}

fn rate(text: &str) -> Result<f64> {
    let percent = text
        .strip_suffix('%')
        .and_then(|number| number.trim().parse::<f64>().ok());
    let percent = percent.filter(|&percent| percent > 0.0 && percent <= 100.0);
    Ok(percent.context("expected a share above 0% and up to 100%, such as 5%")? / 100.0)
}
