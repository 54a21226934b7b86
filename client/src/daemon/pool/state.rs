//! What the pool knows under its lock, and the choice of each session's next task.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::{Choice, Job, Phase, Task};
use crate::session::{queries_each, within_budget};
use crate::{Error, ServedModel, Session};

#[derive(Default)]
pub(super) struct State {
    pub(super) jobs: VecDeque<Job>,
    pub(super) phases: Vec<Phase>,
    /// For each session, the queries that it is making.
    pub(super) asked: Vec<usize>,
    /// The default model, and the others by name, as each was last seen.
    pub(super) default: Option<Arc<ServedModel>>,
    pub(super) others: HashMap<String, Arc<ServedModel>>,
    /// The model that the sessions are for.
    pub(super) in_turn: Choice,
    /// From a change of that until a session opens, or fails to.
    pub(super) is_changing_model: bool,
    pub(super) problem: Option<Arc<Error>>,
    /// The failure that was printed last, until the server serves a request.
    pub(super) announced: Option<String>,
    pub(super) folder_problem: Option<String>,
    /// The sessions that fit in memory together.
    pub(super) sessions_wanted: usize,
    pub(super) queries_left: Option<u64>,
    pub(super) is_stopping: bool,
}

impl State {
    /// What session `index` is to do now, if anything, and the phase that this puts it in.
    pub(super) fn choose(
        &mut self,
        index: usize,
        session: Option<&Session>,
        ahead: usize,
        is_rested: bool,
    ) -> Option<(Phase, Task)> {
        if self.is_stopping {
            return Some((Phase::Disconnected, Task::Stop));
        }
        self.pass_turn();
        let connect = || (Phase::Connecting, Task::Connect(self.in_turn.clone()));
        let is_wanted = index == 0 || index < self.sessions_wanted;
        // What a session will take is known only once it is open, so the further ones open in turn.
        let may_connect = index == 0 || self.count(Phase::Connecting) == 0;
        let Some(session) = session else {
            let is_urgent = index == 0 && !self.jobs.is_empty() && self.connected() == 0;
            let is_due = is_urgent || (is_wanted && is_rested && may_connect);
            return is_due.then(connect);
        };
        if !is_wanted {
            return Some((Phase::Disconnected, Task::Disconnect));
        }
        let is_current =
            |model: &Arc<ServedModel>| model.fingerprint() == session.model().fingerprint();
        if !self.model(&self.in_turn).is_some_and(is_current) {
            return Some(if may_connect {
                connect()
            } else {
                (Phase::Disconnected, Task::Disconnect)
            });
        }
        let samples = self.samples_for(index, session);
        if samples > 0 {
            self.asked[index] = samples * queries_each(self.jobs[0].fitting);
            return Some((
                Phase::Asking,
                Task::Ask(self.jobs.drain(..samples).collect()),
            ));
        }
        // A download would slow down whatever else is on the link.
        let is_link_free = self.count(Phase::Fetching) + self.count(Phase::Asking) == 0;
        let should_fetch = self.phases[index] == Phase::Idle
            && ahead > 0
            && self.jobs.is_empty()
            && self
                .queries_left
                .is_none_or(|left| left > self.provided_for() as u64)
            && is_link_free
            && is_rested;
        should_fetch.then_some((Phase::Fetching, Task::Fetch))
    }

    /// How many jobs from the front of the queue session `index` should take as one batch.
    fn samples_for(&self, index: usize, session: &Session) -> usize {
        let asked = self.asked.iter().sum::<usize>() as u64;
        let unspent = self.queries_left.map(|left| left.saturating_sub(asked));
        if asked > 0 && unspent == Some(0) {
            // A batch past the budget could be charged first, in place of the one that fits.
            return 0;
        }
        let is_in_turn = |job: &&Job| self.choice_for(&job.model) == self.in_turn;
        let in_turn = self.jobs.iter().take_while(is_in_turn);
        if self.phases[index] == Phase::Holding {
            return in_turn.take(1).count();
        }
        // A batch goes on for as many tokens as its first sample does.
        let fitting = self.jobs.front().map(|job| job.fitting).unwrap_or_default();
        let batch = within_budget(session.default_batch(), unspent, fitting);
        let wanted = in_turn.clone().count().saturating_sub(self.provided_for());
        let alike = in_turn.take_while(|job| job.fitting == fitting);
        alike.take(wanted.min(batch)).count()
    }

    /// The samples that a query in hand, or half fetched, would answer sooner than a new one.
    fn provided_for(&self) -> usize {
        self.count(Phase::Holding) + self.count(Phase::Fetching)
    }

    /// Gives the sessions to the model of the oldest job, once none is busy and so all can close.
    fn pass_turn(&mut self) {
        let busy = [Phase::Connecting, Phase::Fetching, Phase::Asking];
        if let Some(wanted) = self.jobs.front().map(|job| self.choice_for(&job.model))
            && wanted != self.in_turn
            && !self.phases.iter().any(|phase| busy.contains(phase))
        {
            self.is_changing_model = self.connected() > 0;
            self.in_turn = wanted;
        }
    }

    pub(super) fn choice_for(&self, model: &ServedModel) -> Choice {
        match &self.default {
            Some(default) if default.name_on_server == model.name_on_server => Choice::Default,
            _ => Choice::Named(model.name_on_server.clone()),
        }
    }

    fn model(&self, choice: &Choice) -> Option<&Arc<ServedModel>> {
        match choice {
            Choice::Default => self.default.as_ref(),
            Choice::Named(name) => self.others.get(name),
        }
    }

    pub(super) fn count(&self, phase: Phase) -> usize {
        self.phases.iter().filter(|&&other| other == phase).count()
    }

    pub(super) fn connected(&self) -> usize {
        self.phases.len() - self.count(Phase::Disconnected) - self.count(Phase::Connecting)
    }
}
