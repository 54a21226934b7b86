//! The `circuit` protocol: the server garbles the whole model, and the client evaluates it.
//!
//! A query is one round trip. The client masks its sample with the choices of random transfers, and
//! the server replies with the input labels, the tables and the decoding of the answer. The tables
//! do not depend on the sample, so they can be sent ahead.

mod client;
mod cost;
mod fan_out;
mod linear;
mod look_up;
mod network;
mod op;
mod product;
mod server;
mod side;
mod valid;

use std::sync::Arc;

use garble_core::{Basis, Number};
use minicbor::{Decode, Encode};
use onn_model::{Model, Op, Plan, Reveal, Tensor, Term};
use onn_ot::Extension;

pub use self::cost::choose;
use crate::protocol::{ClientSide, Prepared, Scheme, ServerSide};
use crate::{Cost, Error, Protocol};

/// The most bytes that one query may take.
const QUERY_BYTES: u64 = 2_000_000_000;

/// A query needs few transfers, so bytes matter more than the time that each takes.
const EXTENSION: Extension = Extension::SoftSpoken { k: 8 };

/// Values that go through a gadget side by side: a whole number of VAES batches, within the cache.
const LANES: usize = 128;

/// Private multiplications in one piece: about 250 kB of tables.
const PRODUCTS: usize = 2048;

/// What the client must be told beyond the plan.
#[derive(Clone, Encode, Decode)]
pub struct Setup {
    /// For each stage, the set of its primes, or 0 where it has no sum.
    #[n(0)]
    bases: Vec<u16>,
    /// For each stage, the weights of each term, if the owner has made them public.
    #[n(1)]
    public_kernels: Option<Vec<Vec<Vec<i32>>>>,
}

impl Setup {
    pub fn new(model: &Model, bases: &[Option<Basis>], public: bool) -> Self {
        let kernels = model.weights().stages.iter().map(|stage| {
            stage
                .coefficients()
                .map_or(Vec::new(), |sum| sum.kernels.clone())
        });
        Self {
            bases: bases
                .iter()
                .map(|basis| basis.map_or(0, Basis::set))
                .collect(),
            public_kernels: public.then(|| kernels.collect()),
        }
    }

    /// Checks that this fits a valid `plan`, and counts the cost.
    pub fn check(&self, plan: &Plan, reveal: Reveal) -> Result<Cost, Error> {
        let stages = plan.ops.len() + 1;
        let holds_sums = plan
            .sums()
            .all(|(stage, sum)| self.basis(stage).is_some_and(|basis| basis.holds(sum.bits)));
        // Nothing may be added, since it would be kept in memory that no cost counts.
        let has_own_kernels = |(stage, kernels): (usize, &Vec<Vec<i32>>)| {
            let sum = plan.ops.get(stage).map_or(Some(&plan.output.sum), Op::sum);
            let terms = sum.into_iter().flat_map(|sum| &sum.terms);
            kernels.iter().map(Vec::len).eq(terms.map(Term::weights))
        };
        let kernels_fit = self
            .public_kernels
            .as_ref()
            .is_none_or(|all| all.len() == stages && all.iter().enumerate().all(has_own_kernels));
        if !(self.bases.len() == stages && holds_sums && kernels_fit) {
            return Err(Error::Malformed("offer"));
        }
        let (_, cost) = cost::count(plan, reveal, self.has_public_weights(), &|stage, _| {
            self.basis(stage).into_iter().collect()
        });
        if cost.bytes > QUERY_BYTES {
            return Err(Error::CircuitTooLarge {
                megabytes: cost.bytes / 1_000_000,
                limit: QUERY_BYTES / 1_000_000,
            });
        }
        Ok(cost)
    }

    fn basis(&self, stage: usize) -> Option<Basis> {
        Basis::from_set(*self.bases.get(stage)?)
    }
}

impl Scheme for Setup {
    fn protocol(&self) -> Protocol {
        Protocol::Circuit
    }

    fn extension(&self) -> Extension {
        EXTENSION
    }

    /// The samples of a batch are garbled one after another, so only the first wait is shared.
    fn useful_batch(&self) -> usize {
        8
    }

    fn has_public_weights(&self) -> bool {
        self.public_kernels.is_some()
    }

    fn most_ahead(&self) -> usize {
        crate::CIRCUITS_AHEAD
    }

    fn start_client(self: Arc<Self>) -> Box<dyn ClientSide> {
        Box::new(client::Client::new(self))
    }
}

impl Prepared for Setup {
    fn start_server(self: Arc<Self>) -> Box<dyn ServerSide> {
        Box::new(server::Server::new(self))
    }
}

/// One for each bit of an input.
fn transfers(input: Tensor) -> usize {
    input.width() as usize * input.shape.size()
}

fn sample_transfers(plan: &Plan) -> usize {
    plan.input_tensors().map(transfers).sum()
}

fn concat(numbers: Vec<Number>) -> Number {
    let join = |mut all: Number, next: Number| {
        all.append(&next);
        all
    };
    numbers
        .into_iter()
        .reduce(join)
        .expect("no tensor is empty")
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::*;

    #[test]
    fn an_offer_may_hold_nothing_beyond_its_plan() {
        let model = onn_model::random::model(&mut StdRng::seed_from_u64(1));
        let (bases, _) = choose(model.plan(), Reveal::Label, true);
        let fits = |change: fn(&mut Setup)| {
            let mut setup = Setup::new(&model, &bases, true);
            change(&mut setup);
            setup.check(model.plan(), Reveal::Label).is_ok()
        };
        assert!(fits(|_| {}));
        assert!(!fits(|setup| setup.bases.push(0)));
        assert!(!fits(|setup| setup
            .public_kernels
            .as_mut()
            .unwrap()
            .push(Vec::new())));
    }
}
