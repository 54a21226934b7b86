//! The queue for working memory.
//!
//! Clients take turns, and none holds more than half. Small requests may pass a large one that has
//! to wait, but only within an eighth, so the large one's turn still comes.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::lock;

pub(crate) struct Memory {
    queue: Mutex<Queue>,
    changed: Condvar,
}

pub(crate) struct Usage {
    pub(crate) held: u64,
    pub(crate) queued: usize,
}

/// A place in the queue, and then the memory, until it is dropped.
pub(crate) struct Ticket<'a> {
    memory: &'a Memory,
    number: u64,
}

#[derive(Default)]
struct Queue {
    limit: u64,
    issued: u64,
    waiting: Vec<Claim>,
    holding: Vec<Claim>,
}

#[derive(Clone, Copy)]
struct Claim {
    number: u64,
    client: usize,
    bytes: u64,
    /// Whether it was granted before an earlier claim that did not fit.
    has_passed: bool,
}

impl Memory {
    pub(crate) fn new(limit: u64) -> Self {
        Self {
            queue: Mutex::new(Queue {
                limit,
                ..Queue::default()
            }),
            changed: Condvar::new(),
        }
    }

    /// Joins the queue for `bytes`, which are at most half of the limit.
    pub(crate) fn ask(&self, client: usize, bytes: u64) -> Ticket<'_> {
        let mut queue = lock(&self.queue);
        queue.issued += 1;
        let number = queue.issued;
        queue.waiting.push(Claim {
            number,
            client,
            bytes,
            has_passed: false,
        });
        // Only the newcomer can have become eligible, so there is no one to wake.
        queue.grant();
        Ticket {
            memory: self,
            number,
        }
    }

    pub(crate) fn usage(&self) -> Usage {
        let queue = lock(&self.queue);
        Usage {
            held: queue.held(|_| true),
            queued: queue.waiting.len(),
        }
    }
}

impl Ticket<'_> {
    /// Whether the memory is granted within `time`.
    pub(crate) fn wait(&self, time: Duration) -> bool {
        let waits = |queue: &mut Queue| {
            queue
                .waiting
                .iter()
                .any(|claim| claim.number == self.number)
        };
        let (_queue, waited) = self
            .memory
            .changed
            .wait_timeout_while(lock(&self.memory.queue), time, waits)
            .unwrap_or_else(PoisonError::into_inner);
        !waited.timed_out()
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut queue = lock(&self.memory.queue);
        queue.waiting.retain(|claim| claim.number != self.number);
        queue.holding.retain(|claim| claim.number != self.number);
        if !queue.waiting.is_empty() {
            queue.grant();
            self.memory.changed.notify_all();
        }
    }
}

impl Queue {
    fn grant(&mut self) {
        while let Some((place, has_passed)) = self.next() {
            let claim = self.waiting.remove(place);
            self.holding.push(Claim {
                has_passed,
                ..claim
            });
            // The client has had its turn, so its other requests go to the back.
            self.waiting
                .sort_by_key(|other| other.client == claim.client);
        }
    }

    /// The place of a claim that can be granted, and whether it passes another.
    fn next(&self) -> Option<(usize, bool)> {
        let held = self.held(|_| true);
        let passed = self.held(|claim| claim.has_passed);
        let mut passes = false;
        for (place, claim) in self.waiting.iter().enumerate() {
            let of_client = self.held(|own| own.client == claim.client);
            if of_client + claim.bytes > self.limit / 2 {
                continue;
            }
            let fits = held + claim.bytes <= self.limit;
            let may_pass = passed + claim.bytes <= self.limit / 8;
            if fits && (!passes || may_pass) {
                return Some((place, passes));
            }
            passes = true;
        }
        None
    }

    fn held(&self, counts: impl Fn(&Claim) -> bool) -> u64 {
        let claims = self.holding.iter().filter(|claim| counts(claim));
        claims.map(|claim| claim.bytes).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn granted<const N: usize>(tickets: [&Ticket<'_>; N]) -> [bool; N] {
        tickets.map(|ticket| ticket.wait(Duration::ZERO))
    }

    #[test]
    fn one_client_gets_half_and_then_the_others_have_their_turn() {
        let memory = Memory::new(80);
        let [first, second, third] = [(); 3].map(|()| memory.ask(1, 40));
        let other = memory.ask(2, 40);
        let late = memory.ask(3, 40);
        assert_eq!(
            granted([&first, &second, &other, &late]),
            [true, false, true, false]
        );
        drop(first);
        assert_eq!(granted([&second, &third, &late]), [true, false, false]);
        drop(second);
        assert_eq!(granted([&third, &late]), [false, true]);
    }

    #[test]
    fn small_requests_pass_a_large_one_but_cannot_keep_it_waiting() {
        let memory = Memory::new(80);
        let running = memory.ask(1, 25);
        let _stalled = memory.ask(2, 25);
        let large = memory.ask(3, 40);
        let small = memory.ask(4, 10);
        let another = memory.ask(5, 10);
        assert_eq!(granted([&large, &small, &another]), [false, true, false]);
        drop(running);
        assert_eq!(granted([&large, &another]), [true, false]);
        assert_eq!(memory.usage().held, 75);
    }
}
