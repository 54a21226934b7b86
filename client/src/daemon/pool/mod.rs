//! The samples that wait, and the choice of which session takes them.
//!
//! A session holds one prepared query at most: a circuit, or the transfers of `layered`. It fetches
//! only while it holds none, so one in hand is never behind a download.
//!
//! The sessions are all for one model at a time, that of the sample which has waited longest. So
//! they need no more memory for many models than for one.
//!
//! Nothing here decodes an answer, or waits for what does.

mod state;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use self::state::State;
use super::controls::Controls;
use crate::results::Share;
use crate::{Client, Error, Fitting, Reply, ServedModel, Session, sample};

/// Samples that may wait, and their values in all, whose number the server chooses.
const QUEUE_SAMPLES: usize = 1024;
const QUEUE_VALUES: usize = 256 << 20;

pub(super) struct Pool {
    pub(super) client: Client,
    /// That of `--model`.
    pub(super) model_name: Option<String>,
    pub(super) reading: sample::Options,
    /// Prepared queries to keep in hand.
    pub(super) ahead: usize,
    pub(super) controls: Option<Arc<Controls>>,
    state: Mutex<State>,
    changed: Condvar,
}

pub(super) struct Job {
    /// The model for which the values were made.
    pub(super) model: Arc<ServedModel>,
    pub(super) values: Vec<u16>,
    pub(super) likeness: Arc<sample::Likeness>,
    pub(super) fitting: Fitting,
    /// Runs on a session's thread, so it does nothing but hand the result on.
    pub(super) finish: Box<dyn FnOnce(Finished) + Send>,
}

impl Job {
    pub(super) fn fail(self, error: &Arc<Error>) {
        (self.finish)(Err(error.clone()));
    }
}

pub(super) type Finished = Result<(Reply, Share), Arc<Error>>;

/// What a session is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Disconnected,
    Connecting,
    Idle,
    Fetching,
    Holding,
    Asking,
}

/// Which model a session is to be for.
#[derive(Clone, Default, PartialEq)]
pub(super) enum Choice {
    /// That of `--model`, or else whichever the server puts first.
    #[default]
    Default,
    Named(String),
}

pub(super) enum Task {
    Connect(Choice),
    Disconnect,
    Fetch,
    Ask(Vec<Job>),
    /// Nothing came up for a while.
    LookAround,
    Stop,
}

/// How things stand.
#[derive(Clone, Default)]
pub(super) struct Status {
    /// The default model when the server was last reached.
    pub(super) model: Option<Arc<ServedModel>>,
    /// The latest failure, until something succeeds.
    pub(super) problem: Option<Arc<Error>>,
    /// Why a watched folder cannot be read.
    pub(super) folder_problem: Option<String>,
    pub(super) queries_left: Option<u64>,
    /// Whether a session is open, or has only been closed to open one with another model.
    pub(super) is_connected: bool,
    pub(super) sessions: usize,
    pub(super) circuits: usize,
    pub(super) waiting: usize,
    /// Batches that have been sent, and so may have been charged.
    pub(super) asking: usize,
}

impl Pool {
    pub(super) fn new(
        client: Client,
        model_name: Option<String>,
        reading: sample::Options,
        ahead: usize,
        controls: Option<Arc<Controls>>,
    ) -> Self {
        Self {
            controls,
            reading,
            client,
            ahead,
            state: Mutex::new(State {
                phases: vec![Phase::Disconnected; ahead.max(1)],
                asked: vec![0; ahead.max(1)],
                ..State::default()
            }),
            model_name,
            changed: Condvar::new(),
        }
    }

    pub(super) fn status(&self) -> Status {
        let state = self.lock();
        Status {
            model: state.default.clone(),
            problem: state.problem.clone(),
            queries_left: state.queries_left,
            is_connected: state.connected() > 0 || state.is_changing_model,
            sessions: state.connected(),
            circuits: state.count(Phase::Holding),
            waiting: state.jobs.len(),
            asking: state.count(Phase::Asking),
            folder_problem: state.folder_problem.clone(),
        }
    }

    /// The model that callers know by that `name`, if it has been seen.
    pub(super) fn known(&self, name: &str) -> Option<Arc<ServedModel>> {
        let state = self.lock();
        let mut models = state.default.iter().chain(state.others.values());
        models.find(|model| model.info().name == name).cloned()
    }

    /// Notes the `model` that the server gave for a `choice`, and says whether that is news.
    pub(super) fn learn(&self, choice: &Choice, model: &Arc<ServedModel>) -> bool {
        let name = &model.name_on_server;
        let before = self.update(|state| {
            if *choice != Choice::Default && state.choice_for(model) != Choice::Default {
                return state.others.insert(name.clone(), model.clone());
            }
            // The server may have made another of its models the first.
            state.others.remove(name);
            if state.in_turn == Choice::Named(name.clone()) {
                state.in_turn = Choice::Default;
            }
            state.default.replace(model.clone())
        });
        before.is_none_or(|known| known.fingerprint() != model.fingerprint())
    }

    /// Forgets each model but the default that is no longer `offered`.
    pub(super) fn forget_all_but(&self, offered: impl Fn(&str) -> bool) {
        self.update(|state| state.others.retain(|_, model| offered(&model.info().name)));
    }

    pub(super) fn set_folder_problem(&self, problem: Option<String>) {
        self.lock().folder_problem = problem;
    }

    /// The most samples for `model` that may wait.
    pub(super) fn room_for(model: &ServedModel) -> usize {
        Self::fitting_in_memory(model).min(QUEUE_SAMPLES)
    }

    /// The samples for `model` that have as many values as the queue may hold.
    pub(super) fn fitting_in_memory(model: &ServedModel) -> usize {
        (QUEUE_VALUES / model.plan().sample_size()).max(1)
    }

    /// The most jobs for `model` to [submit in turn](Pool::submit_in_turn).
    pub(super) fn group_for(model: &ServedModel) -> usize {
        Self::room_for(model).div_ceil(4)
    }

    /// Queues a part of a long file, once few others wait, so that it leaves room for an upload.
    /// False if the pool is stopping.
    pub(super) fn submit_in_turn(&self, jobs: Vec<Job>) -> bool {
        let few = jobs
            .first()
            .map_or(usize::MAX, |job| Self::group_for(&job.model));
        let must_wait = |state: &mut State| {
            let is_busy = state.jobs.len() >= few || values_in(&state.jobs) > QUEUE_VALUES / 4;
            !state.is_stopping && !jobs.is_empty() && is_busy
        };
        let waited = self.changed.wait_while(self.lock(), must_wait);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        if !state.is_stopping {
            self.queue(&mut state, jobs);
            self.changed.notify_all();
        }
        !state.is_stopping
    }

    /// Queues all the jobs, or none if there is no room.
    pub(super) fn submit(&self, jobs: Vec<Job>) -> bool {
        let room = jobs
            .first()
            .map_or(usize::MAX, |job| Self::room_for(&job.model));
        self.update(|state| {
            // Those that wait may be for a model of larger samples.
            let fits =
                state.jobs.is_empty() || values_in(&state.jobs) + values_in(&jobs) <= QUEUE_VALUES;
            let has_room = !state.is_stopping && fits && state.jobs.len() + jobs.len() <= room;
            if has_room {
                self.queue(state, jobs);
            }
            has_room
        })
    }

    /// Queues controls that go by themselves.
    pub(super) fn submit_decoy(&self, jobs: Vec<Job>) {
        self.update(|state| {
            if !state.is_stopping {
                state.jobs.extend(jobs);
            }
        });
    }

    fn queue(&self, state: &mut State, mut jobs: Vec<Job>) {
        if let Some(controls) = &self.controls {
            let promised = state.jobs.len() + state.asked.iter().sum::<usize>();
            controls.mix(
                &mut jobs,
                state
                    .queries_left
                    .map(|left| left.saturating_sub(promised as u64)),
            );
        }
        state.jobs.extend(jobs);
    }

    /// Waits until `is_over` holds of the number of waiting samples. False if the pool is stopping.
    pub(super) fn wait_until(&self, most: Duration, is_over: impl Fn(usize) -> bool) -> bool {
        let goes_on = |state: &mut State| !state.is_stopping && !is_over(state.jobs.len());
        let waited = self.changed.wait_timeout_while(self.lock(), most, goes_on);
        !waited.unwrap_or_else(PoisonError::into_inner).0.is_stopping
    }

    /// Drops the jobs that have not begun, and so have not been charged.
    pub(super) fn stop(&self) {
        self.update(|state| {
            state.is_stopping = true;
            state.jobs.clear();
        });
    }

    /// Waits for work for session `index`. It neither connects nor fetches unasked before `rest_until`.
    pub(super) fn next_task(
        &self,
        index: usize,
        session: Option<&Session>,
        rest_until: Instant,
        look_around_after: Duration,
    ) -> Task {
        let mut state = self.lock();
        state.asked[index] = 0;
        let phase = match session.map(Session::circuits_ahead) {
            None => Phase::Disconnected,
            Some(0) => Phase::Idle,
            Some(_) => Phase::Holding,
        };
        if std::mem::replace(&mut state.phases[index], phase) != phase {
            self.changed.notify_all();
        }
        let deadline = Instant::now() + look_around_after;
        loop {
            let now = Instant::now();
            if let Some((phase, task)) = state.choose(index, session, self.ahead, now >= rest_until)
            {
                state.phases[index] = phase;
                self.changed.notify_all();
                return task;
            }
            if now >= deadline {
                return Task::LookAround;
            }
            let waited = self.changed.wait_timeout(state, deadline - now);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Ends every session but the first, for a model that needs their memory.
    pub(super) fn make_room(&self) {
        self.update(|state| state.sessions_wanted = 1);
    }

    /// Notes a new session, which began to open when the budget had `left_before`.
    pub(super) fn opened(&self, session: &Session, left_before: Option<u64>) {
        self.update(|state| {
            state.is_changing_model = false;
            state.sessions_wanted = session.offer().sessions_that_fit();
            // Its greeting may or may not count a batch that another session has asked meanwhile.
            if state.queries_left == left_before && state.count(Phase::Asking) == 0 {
                state.queries_left = session.queries_left();
            }
            state.problem = None;
        });
    }

    /// Notes that the server did as it was asked, for so many queries.
    pub(super) fn served(&self, queries: usize) {
        self.count_queries(queries);
        self.update(|state| {
            state.announced = None;
            state.problem = None;
        });
    }

    /// Takes so many from what is known of the budget.
    pub(super) fn count_queries(&self, queries: usize) {
        let spend = |left: u64| left.saturating_sub(queries as u64);
        self.update(|state| state.queries_left = state.queries_left.map(spend));
    }

    /// Fails the jobs that wait for that model, unless a session is left to take them.
    pub(super) fn could_not_open(&self, choice: &Choice, error: &Arc<Error>) {
        self.update(|state| {
            state.is_changing_model = false;
            if state.connected() > 0 {
                return;
            }
            for job in std::mem::take(&mut state.jobs) {
                if state.choice_for(&job.model) == *choice {
                    job.fail(error);
                } else {
                    state.jobs.push_back(job);
                }
            }
            // The server may have withdrawn the model for good.
            state.in_turn = Choice::Default;
            if let Choice::Named(name) = choice
                && !error.is_transient()
            {
                state.others.remove(name);
            }
        });
    }

    /// Notes a failure, and says whether it is news.
    pub(super) fn failed(&self, error: &Arc<Error>) -> bool {
        self.update(|state| {
            state.problem = Some(error.clone());
            let message = error.to_string();
            state.announced.replace(message.clone()) != Some(message)
        })
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn values_in<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> usize {
    jobs.into_iter().map(|job| job.values.len()).sum()
}
