//! Reading samples, on a thread that is a batch ahead of the asking.
//!
//! How long a row takes to read depends on its values and on the server's columns. Done here, that
//! time passes while an earlier batch is asked, where the server cannot see it.

use std::iter;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::SyncSender;

use rayon::prelude::*;

use super::run_state::RunState;
use crate::Input;
use crate::results::{Answered, Asking, Questions, Step};
use crate::sample::{self, Pending, Sample, Source};

pub(super) struct Loader<'a> {
    pub(super) inputs: &'a [Input],
    pub(super) reading: &'a sample::Options,
    pub(super) questions: Questions,
    pub(super) known: Answered,
    pub(super) run_state: &'a RunState,
}

/// A sample that has been read, and waits for its batch.
pub(super) enum Loaded {
    /// It needs no query.
    Settled(Step),
    New(Asking, Vec<u16>),
}

impl Loader<'_> {
    /// Reads each as it is asked for, until the `sources` end or the run must stop.
    pub(super) fn samples(
        &self,
        sources: &[Source],
        batch_size: usize,
    ) -> impl Iterator<Item = Loaded> {
        let mut pending = sources.iter().flat_map(|source| {
            let samples = source.open(self.inputs, self.reading);
            self.count_parts(samples.rows().unwrap_or(1) as usize);
            samples.pending()
        });
        // Scans go a few at a time, since each may hold many frames.
        let at_once = batch_size.min(2 * rayon::current_num_threads());
        let groups = iter::from_fn(move || {
            let first = pending.next().filter(|_| !self.run_state.must_stop())?;
            if !first.has_image() {
                return Some(self.load(first));
            }
            let mut group = vec![first];
            group.extend(pending.by_ref().take(at_once - 1));
            let samples = group.into_par_iter().flat_map_iter(|one| self.load(one));
            Some(samples.collect())
        });
        groups.fuse().flatten()
    }

    fn load(&self, pending: Pending) -> Vec<Loaded> {
        let samples = pending.finish();
        self.count_parts(samples.len());
        samples
            .into_iter()
            .map(|one| self.settle_or_queue(one))
            .collect()
    }

    /// What was counted as one sample has turned out to be so many.
    fn count_parts(&self, parts: usize) {
        self.run_state
            .samples
            .fetch_add(parts.saturating_sub(1), Relaxed);
    }

    fn settle_or_queue(&self, sample: Sample) -> Loaded {
        let content = match sample.content {
            Ok(content) => content,
            Err(error) => return Loaded::Settled(Step::Unreadable(sample.origin, error)),
        };
        let asking = Asking::new(&self.questions, sample.origin, &content);
        if self.known.contains(&asking.question, &asking.origin.file) {
            Loaded::Settled(Step::InJournal(asking))
        } else {
            Loaded::New(asking, content.values)
        }
    }
}

/// Passes on the `samples`, until they end or the asking does.
pub(super) fn send_all(samples: impl Iterator<Item = Loaded>, queue: &SyncSender<Loaded>) {
    for sample in samples {
        if queue.send(sample).is_err() {
            return;
        }
    }
}

impl Loaded {
    pub(super) fn new_values(&self) -> Option<&[u16]> {
        match self {
            Self::New(_, values) => Some(values),
            Self::Settled(_) => None,
        }
    }
}
