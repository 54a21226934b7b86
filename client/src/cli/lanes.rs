//! Batches of samples, asked in order, on one session or on two.
//!
//! Under `layered` a batch waits for a round trip and a linear stage at every layer. A second batch,
//! on a session of its own, keeps the link busy meanwhile.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{mem, thread};

use super::billing::BilledSession;
use super::classify::joined;
use super::loader::Loaded;
use super::run_state::RunState;
use crate::results::{Cost, Step};
use crate::session::{queries_each, within_budget};
use crate::{Error, Fitting, Protocol, Session, Usage};

/// A batch of so many bytes repays the set-up of a second session.
const SECOND_LANE_BYTES: u64 = 8 << 20;

pub(super) struct Work<'a> {
    pub(super) samples: Receiver<Loaded>,
    pub(super) batch_size: usize,
    pub(super) fitting: Fitting,
    pub(super) allows_two_lanes: bool,
    /// Takes what became of each batch, in order.
    pub(super) deliver: Box<dyn Fn(Vec<Step>) + Send + Sync + 'a>,
}

/// Asks about every sample that is new.
pub(super) fn ask_all(
    work: Work<'_>,
    billed: &mut BilledSession,
    run_state: &RunState,
) -> Result<Cost, Error> {
    let session = &billed.session;
    let batch_size = work.batch_size;
    let offer = session.offer();
    let mut queue = Queue {
        samples: work.samples,
        loaded: VecDeque::new(),
        budget: session.queries_left(),
        last_batch: mpsc::channel().1,
        has_failed: false,
    };
    let has_second_lane = work.allows_two_lanes
        && offer.protocol() == Protocol::Layered
        && batch_size as u64 * offer.cost().bytes >= SECOND_LANE_BYTES
        && offer.sessions_that_fit() > 1
        && queue.fill(batch_size + 1) > batch_size;
    let lanes = Lanes {
        run_state,
        deliver: &*work.deliver,
        batch_size,
        fitting: work.fitting,
        queue: Mutex::new(queue),
    };
    if !has_second_lane {
        return lanes.run(billed, Lane::First);
    }
    let open_another = session.another();
    let (first, second) = thread::scope(|scope| {
        let second = scope.spawn(|| {
            // A server may allow a client one session only. The first then does all the work.
            open_another().map_or(Ok(Cost::default()), |session| {
                lanes.run(
                    &mut BilledSession::new(session, Duration::ZERO),
                    Lane::Second,
                )
            })
        });
        (lanes.run(billed, Lane::First), joined(second))
    });
    let first = first?;
    let second = second?;
    Ok(Cost {
        time: first.time.max(second.time),
        usage: Usage {
            bytes_sent: first.usage.bytes_sent + second.usage.bytes_sent,
            bytes_received: first.usage.bytes_received + second.usage.bytes_received,
            round_trips: first.usage.round_trips.max(second.usage.round_trips),
        },
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    First,
    Second,
}

struct Lanes<'a> {
    run_state: &'a RunState,
    deliver: &'a (dyn Fn(Vec<Step>) + Sync),
    batch_size: usize,
    fitting: Fitting,
    queue: Mutex<Queue>,
}

/// The samples that no lane has taken yet.
struct Queue {
    samples: Receiver<Loaded>,
    loaded: VecDeque<Loaded>,
    /// What the batches of both lanes have left of the budget.
    budget: Option<u64>,
    /// Closes once the last batch that was taken is done with.
    last_batch: Receiver<()>,
    has_failed: bool,
}

impl Queue {
    /// Waits until `count` samples are loaded or no more will be, and says how many are.
    fn fill(&mut self, count: usize) -> usize {
        let lacking = count.saturating_sub(self.loaded.len());
        self.loaded.extend(self.samples.iter().take(lacking));
        self.loaded.len().min(count)
    }
}

struct Batch {
    samples: Vec<Loaded>,
    /// The batch before closes `earlier`, and dropping `_done` lets the next one go on.
    earlier: Receiver<()>,
    _done: Sender<()>,
}

impl Lanes<'_> {
    fn run(&self, billed: &mut BilledSession, lane: Lane) -> Result<Cost, Error> {
        while let Some(batch) = self.next_batch(&billed.session, lane) {
            let samples: Vec<_> = batch
                .samples
                .iter()
                .filter_map(Loaded::new_values)
                .collect();
            let replies = billed.query(&samples, self.fitting).inspect_err(|_| {
                self.queue.lock().expect("no holder panics").has_failed = true;
            });
            let mut replies = replies?.into_iter();
            let steps = batch.samples.into_iter().map(|loaded| match loaded {
                Loaded::Settled(step) => step,
                Loaded::New(asking, _) => {
                    let (reply, share) = replies.next().expect("a reply for each sample");
                    Step::Asked(asking, reply, share)
                }
            });
            // Nothing is ever sent, so this waits until the batch before is done with.
            _ = batch.earlier.recv();
            (self.deliver)(steps.collect());
        }
        Ok(billed.total)
    }

    fn next_batch(&self, session: &Session, lane: Lane) -> Option<Batch> {
        let queue = &mut *self.queue.lock().expect("no holder panics");
        let each = queries_each(self.fitting) as u64;
        // The end of a budget is left to one lane, so that it goes to the first samples.
        let is_short = queue
            .budget
            .is_some_and(|left| left < 2 * each * self.batch_size as u64);
        if queue.has_failed || (lane == Lane::Second && is_short) {
            return None;
        }
        let size = within_budget(self.batch_size, session.queries_left(), self.fitting);
        let size = within_budget(size, queue.budget, self.fitting);
        let size = queue.fill(size);
        if size == 0 || self.run_state.must_stop() {
            return None;
        }
        let samples: Vec<_> = queue.loaded.drain(..size).collect();
        let charged = samples.iter().filter_map(Loaded::new_values).count() as u64;
        queue.budget = queue.budget.map(|left| left.saturating_sub(each * charged));
        let (_done, this_batch) = mpsc::channel();
        Some(Batch {
            samples,
            earlier: mem::replace(&mut queue.last_batch, this_batch),
            _done,
        })
    }
}
