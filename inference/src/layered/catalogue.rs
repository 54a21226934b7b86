//! The ways to build each activation, and the choice among them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use garble_core::chain::{Activation, Both, Function, Side};

use super::op::Step;
use super::work::Work;

/// Activations by function and number of pieces. Each is built when it is first considered.
#[derive(Default)]
pub struct Catalogue(Mutex<HashMap<(Function, usize), Arc<Activation>>>);

impl Catalogue {
    /// The cheapest way to take a `step` for so many `images`, counting bytes and round trips.
    pub fn choose(&self, step: &Step, images: usize) -> Work {
        let mut ways = step.function.pieces().map(|pieces| Work {
            activation: self.get(step.function, pieces),
            values: step.values * images,
        });
        let mut best = ways.next().expect("every function can be one piece");
        // Each way takes one more round trip than the last, and saves less than that did.
        while best.silent_bytes() > step.round_trip_bytes
            && let Some(next) = ways.next()
            && price(step, &next) < price(step, &best)
        {
            best = next;
        }
        best
    }

    /// What a `step` costs one image at best.
    pub fn price(&self, step: &Step) -> u64 {
        price(step, &self.choose(step, 1))
    }

    /// The bytes of all that is built so far, and of the smaller ways that large batches may add.
    pub fn most_memory(&self) -> usize {
        let built = self.0.lock().expect("no holder panics");
        let mut bytes = 0;
        for (&(function, pieces), activation) in built.iter() {
            if pieces == 1 {
                bytes += function.pieces().count() * activation.memory();
            }
        }
        bytes
    }

    fn get(&self, function: Function, pieces: usize) -> Arc<Activation> {
        let mut built = self.0.lock().expect("no holder panics");
        built
            .entry((function, pieces))
            .or_insert_with(|| Arc::new(Activation::new(function, pieces)))
            .clone()
    }
}

fn price(step: &Step, work: &Work) -> u64 {
    work.silent_bytes() + work.activation.round_trips() as u64 * step.round_trip_bytes
}

/// The transfers of all the `works`, by receiver.
pub fn transfers<'a>(works: impl Iterator<Item = &'a Work> + Clone) -> Both<usize> {
    Both::from_fn(|receiver: Side| works.clone().map(|work| work.transfers(receiver)).sum())
}
