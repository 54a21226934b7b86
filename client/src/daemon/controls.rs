//! Controls that the daemon draws at random as samples come, and has proved from time to time.
//!
//! A group of samples that is large enough for its share of controls gets them at random places. A
//! smaller one would show by its size whether it had any. So it is now and then followed by a *decoy*:
//! as many controls alone, after a pause like those between recent groups.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use onn_console::note;
use rand::seq::{IteratorRandom, SliceRandom};
use serde_json::json;

use super::pool::{Job, Pool};
use super::worker::aside;
use crate::controls::{self, Control, Spent, Verdict};
use crate::results::StateFolder;
use crate::sample::{self, Likeness};
use crate::{Client, Fitting, Reply, ServedModel};

/// The pauses between groups that are remembered.
const PAUSES: usize = 32;
/// Proofs are put off for so many rounds while the server is absent. Then they count as missing.
const ROUNDS_OF_ABSENCE: u32 = 12;
/// How often it looks whether something is due. A decoy is then sent at its own instant.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(next_help_heading = "Controls")]
pub(super) struct ControlOptions {
    /// Samples that are no secret, to ask blind among the others and then disclose; it needs --expect
    #[arg(long, value_name = "PATH", num_args = 1..)]
    controls: Vec<PathBuf>,
    /// Controls for each hundred samples, on average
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
    /// Held for a round of proofs.
    round: Mutex<()>,
}

#[derive(Default)]
struct State {
    /// None until a model is known, to read them for.
    unused: Option<Vec<Control>>,
    /// By their digests, those that are yet to be disclosed, unless one has come as a private sample.
    disclosable: HashMap<[u8; 32], Control>,
    answered: Vec<(Control, Reply)>,
    /// How many are being proved.
    proving: usize,
    /// Each with its time.
    decoys: Vec<(Instant, Vec<Job>)>,
    /// When the last group came, or else when the controls were read.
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
            round: Mutex::default(),
        })))
    }

    /// Reads them, unless that has been done. The fingerprint fixes the model's inputs, so once is enough.
    pub(super) fn read(&self, model: &ServedModel, reading: &sample::Options) {
        let state = &mut *self.lock();
        if model.noise().is_some() && !std::mem::replace(&mut state.verdict.has_met_noise, true) {
            state.tell();
        }
        if state.unused.is_some() {
            return;
        }
        let read = controls::read(model, &self.paths, &model.reading(reading), &self.spent);
        state.problem = read.as_ref().err().map(|error| format!("{error:#}"));
        state.last_group = Some(Instant::now());
        let unused = state.unused.insert(read.unwrap_or_default());
        unused.shuffle(&mut rand::rng());
        state.disclosable = unused
            .iter()
            .map(|control| (control.content.digest, control.clone()))
            .collect();
    }

    /// Fails if they could not be read, or if any has failed or lacks its proof.
    pub(super) fn check(&self) -> Result<()> {
        let state = self.lock();
        ensure!(!state.verdict.has_failed(), "{}", state.verdict);
        let waiting = state.answered.len() + state.proving;
        ensure!(
            waiting == 0,
            "{waiting} controls were answered and have not been proved"
        );
        state
            .problem
            .clone()
            .map_or(Ok(()), |problem| Err(anyhow::Error::msg(problem)))
    }

    /// Keeps any copy of a private sample from ever being disclosed.
    pub(super) fn withdraw(&self, model: &ServedModel, likeness: &Likeness, values: &[u16]) {
        (self.lock().disclosable).retain(|_, control| !control.is_copy_of(model, likeness, values));
    }

    /// Adds controls to a group of private `jobs`, which keep their order, or plans a decoy for it.
    /// `budget` is what the samples that wait already will leave.
    pub(super) fn mix(self: &Arc<Self>, jobs: &mut Vec<Job>, budget: Option<u64>) {
        jobs.iter()
            .for_each(|job| self.withdraw(&job.model, &job.likeness, &job.values));
        // Only a first token is proved, and a server can tell the later ones.
        let Some(first) = jobs
            .first()
            .filter(|job| job.fitting.new_tokens <= 1 && job.model.noise().is_none())
        else {
            return;
        };
        let model = first.model.clone();
        let fitting = first.fitting;
        let state = &mut *self.lock();
        let pause = state.note_group();
        let unused = state.unused.get_or_insert_default();
        // Each takes a query, and another for its proof.
        let owed = jobs.len() + 2 * state.disclosable.len().saturating_sub(unused.len());
        let affordable = budget.map_or(usize::MAX, |left| (left as usize).saturating_sub(owed) / 2);
        let share = self.rate * jobs.len() as f64;
        let wanted = if share >= 1.0 {
            share.ceil() as usize
        } else {
            let largest = &mut state.verdict.largest_bare_group;
            *largest = jobs.len().max(*largest);
            jobs.len()
        };
        if affordable < wanted.min(unused.len()) {
            state.verdict.past_budget += jobs.len();
        }
        let left = unused.len().min(affordable);
        let controls =
            std::iter::from_fn(|| Some(self.job(unused.pop()?, &model, fitting))).take(left);

        if share >= 1.0 {
            for control in controls.take((share + rand::random::<f64>()) as usize) {
                jobs.insert(rand::random_range(0..=jobs.len()), control);
            }
        } else if left >= jobs.len() && rand::random_bool(self.rate) {
            let decoy = controls.take(jobs.len()).collect();
            state.decoys.push((Instant::now() + pause, decoy));
        }
    }

    fn job(self: &Arc<Self>, control: Control, model: &Arc<ServedModel>, fitting: Fitting) -> Job {
        let controls = self.clone();
        Job {
            model: model.clone(),
            values: control.content.values.clone(),
            likeness: Arc::default(),
            fitting,
            finish: Box::new(move |finished| {
                let state = &mut *controls.lock();
                match finished {
                    Ok((reply, _)) => state.answered.push((control, reply)),
                    Err(_) => state.unused.get_or_insert_default().insert(0, control),
                }
            }),
        }
    }

    /// Sends each decoy when it is due, until the pool stops.
    pub(super) fn send_decoys(&self, pool: &Pool) {
        while pool.wait_until(LOOK_AGAIN, |_| false) {
            let soon = Instant::now() + LOOK_AGAIN;
            let mut due: Vec<_> =
                (self.lock().decoys.extract_if(.., |(time, _)| *time < soon)).collect();
            due.sort_by_key(|(time, _)| *time);
            for (time, decoy) in due {
                std::thread::sleep(time.saturating_duration_since(Instant::now()));
                pool.submit_decoy(decoy);
            }
        }
    }

    /// Has the answered controls proved by the clock, until the pool stops. No verdict changes what is sent.
    pub(super) fn prove_in_rounds(&self, pool: &Pool) {
        let mut put_off = 0;
        while pool.wait_until(self.prove_every.max(LOOK_AGAIN), |_| false) {
            if pool.status().sessions == 0 && put_off < ROUNDS_OF_ABSENCE {
                put_off += 1;
            } else {
                put_off = 0;
                self.prove_answered(pool);
            }
        }
    }

    /// One round, after any that is under way.
    pub(super) fn prove_answered(&self, pool: &Pool) {
        let _round = self.round.lock();
        while let Some(answered) = self.take_answered() {
            let model = answered[0].1.model().clone();
            let count = answered.len();
            let checked = controls::check(&pool.client, &model, &self.spent, answered);
            pool.count_queries(count);
            let state = &mut *self.lock();
            state.proving = 0;
            match checked {
                Ok(checked) => state.verdict.add(checked),
                Err(error) => state.verdict.add_unproved(count, &error),
            }
            state.tell();
        }
    }

    /// Those that were answered under one revision and in one form.
    fn take_answered(&self) -> Option<Vec<(Control, Reply)>> {
        let state = &mut *self.lock();
        (state.answered)
            .retain(|(control, _)| state.disclosable.contains_key(&control.content.digest));
        let terms = *state.answered.first()?.1.model().fingerprint();
        let has_terms = |(_, reply): &mut (Control, Reply)| *reply.model().fingerprint() == terms;
        let answered: Vec<_> = state.answered.extract_if(.., has_terms).collect();
        for (control, _) in &answered {
            state.disclosable.remove(&control.content.digest);
        }
        state.proving = answered.len();
        Some(answered)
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
            "waiting": state.answered.len() + state.proving,
            "left": left,
            "failed": state.verdict.has_failed(),
            "verdict": state.verdict.to_string(),
            "problem": state.problem.clone().or(state.verdict.gap()).or((left == Some(0)).then(used_up)),
        })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn tell(&self) {
        let level = if self.verdict.has_failed() {
            "error: "
        } else {
            ""
        };
        let line = format!("{level}{}", self.verdict);
        aside(move || note(line));
    }

    /// Notes that a group has come, and draws a pause like those between the last few.
    fn note_group(&mut self) -> Duration {
        let now = Instant::now();
        self.pauses
            .extend(self.last_group.replace(now).map(|last| now - last));
        if self.pauses.len() > PAUSES {
            self.pauses.pop_front();
        }
        let pause = self.pauses.iter().choose(&mut rand::rng());
        // The server has seen those pauses, and would know one that came again.
        let factor = rand::random_range(-1.0..1.0f64).exp2();
        pause.copied().unwrap_or_default().mul_f64(factor)
    }
}

fn rate(text: &str) -> Result<f64> {
    let percent = text
        .strip_suffix('%')
        .and_then(|number| number.trim().parse::<f64>().ok());
    let percent = percent.filter(|&percent| percent > 0.0 && percent <= 100.0);
    Ok(percent.context("expected a share above 0% and up to 100%, such as 5%")? / 100.0)
}
