//! The `circuit` protocol: the server garbles the whole model, and the client evaluates it.
//!
//! A query is one round trip. The client masks its pixels with the choices of random transfers, and
//! the server replies with the input labels, the tables and the decoding of the answer. The tables
//! do not depend on the image, so they can be sent ahead.
//!
//! Every circuit has fresh offsets and answers one query: [`Garbled`] is consumed when its input
//! labels leave.

mod cost;
mod fan_out;
mod linear;
mod network;
mod side;

use std::collections::VecDeque;

use bytes::Bytes;
use garble_core::{Basis, Number, Offsets};
use onn_model::{Model, Plan, Reveal, Term};
use onn_ot::{Channel, Extension, MAX_MESSAGE, Receiver, Sender};
use serde::{Deserialize, Serialize};

pub use self::cost::choose;
pub use self::network::Network;
use self::side::{Evaluating, Garbling};
use crate::garbled::answer::Outputs;
use crate::garbled::inputs;
use crate::{Cost, Error, wire};

/// The most bytes that one query may take.
pub const LIMIT: u64 = 2_000_000_000;

/// A query needs few transfers, so bytes matter more than the time that each takes.
pub const EXTENSION: Extension = Extension::SoftSpoken { k: 8 };

/// Values that go through a gadget side by side: a whole number of VAES batches, within the cache.
const LANES: usize = 128;

/// What the client must be told beyond the plan.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    /// For each stage, the set of its primes, or 0 where it has no sum.
    bases: Vec<u16>,
    /// For each stage, the weights of each term, if the owner has made them public.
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

    pub fn has_public_weights(&self) -> bool {
        self.public_kernels.is_some()
    }

    /// Checks that this fits a valid `plan`, and counts the cost.
    pub fn check(&self, plan: &Plan, reveal: Reveal) -> Result<Cost, Error> {
        let fits = plan.sums().all(|(stage, sum)| {
            let fit = |kernels: &Vec<Vec<i32>>| {
                kernels
                    .iter()
                    .map(Vec::len)
                    .eq(sum.terms.iter().map(Term::weights))
            };
            self.basis(stage).is_some_and(|basis| basis.holds(sum.bits))
                && self
                    .public_kernels
                    .as_ref()
                    .is_none_or(|stages| stages.get(stage).is_some_and(fit))
        });
        if !fits {
            return Err(Error::Malformed("offer"));
        }
        let (_, cost) = cost::count(plan, reveal, self.has_public_weights(), |stage, _| {
            self.basis(stage).into_iter().collect()
        });
        if cost.bytes > LIMIT {
            return Err(Error::CircuitTooLarge {
                megabytes: cost.bytes / 1_000_000,
                limit: LIMIT / 1_000_000,
            });
        }
        Ok(cost)
    }

    fn basis(&self, stage: usize) -> Option<Basis> {
        Basis::from_set(*self.bases.get(stage)?)
    }
}

/// What the server keeps of a circuit whose tables have left.
pub struct Garbled {
    offsets: Offsets,
    image: Number,
    decoding: Vec<u8>,
}

/// The tables of a circuit that the client has fetched ahead.
pub struct Fetched(VecDeque<Bytes>);

impl Network<'_> {
    fn transfers(self) -> usize {
        8 * self.plan.input.shape.size()
    }

    fn fresh(self) -> Garbled {
        let offsets = Offsets::random();
        Garbled {
            image: inputs::wires(&offsets, 8, self.plan.input.shape.size()),
            offsets,
            decoding: Vec::new(),
        }
    }

    fn garble(self, channel: &mut dyn Channel, circuit: &mut Garbled) -> Result<(), Error> {
        circuit.decoding = self.run(
            &mut Garbling {
                offsets: &circuit.offsets,
                channel,
            },
            circuit.image.clone(),
        )?;
        Ok(())
    }

    /// Sends the tables of a new circuit. An empty payload ends them.
    pub fn send_ahead(self, channel: &mut dyn Channel) -> Result<Garbled, Error> {
        let mut circuit = self.fresh();
        self.garble(channel, &mut circuit)?;
        wire::send(channel, Vec::new())?;
        Ok(circuit)
    }

    /// Receives what [`Network::send_ahead`] sent.
    pub fn fetch(channel: &mut dyn Channel, cost: &Cost) -> Result<Fetched, Error> {
        let mut room = Room::for_circuit(cost);
        let mut pieces = VecDeque::new();
        loop {
            match room.receive(channel)? {
                piece if piece.is_empty() => return Ok(Fetched(pieces)),
                // A short piece would otherwise keep the transport's whole buffer alive.
                piece if piece.len() < MAX_MESSAGE => {
                    pieces.push_back(Bytes::copy_from_slice(&piece))
                }
                piece => pieces.push_back(piece),
            }
        }
    }

    /// Answers a batch, with the circuits that went `ahead` first.
    pub fn serve(
        self,
        channel: &mut dyn Channel,
        ot: &mut Sender,
        ahead: &mut VecDeque<Garbled>,
        images: usize,
    ) -> Result<(), Error> {
        ot.reserve(images * self.transfers(), channel)?;
        for _ in 0..images {
            let chosen =
                wire::receive_exact(channel, inputs::chosen_length(self.transfers()), "input")?;
            let sent = !ahead.is_empty();
            let mut circuit = ahead.pop_front().unwrap_or_else(|| self.fresh());
            wire::send(
                channel,
                inputs::seal(
                    &circuit.offsets,
                    &circuit.image,
                    &ot.take(self.transfers()),
                    ot.delta(),
                    &chosen,
                ),
            )?;
            if !sent {
                self.garble(channel, &mut circuit)?;
            }
            wire::send(channel, circuit.decoding)?;
        }
        Ok(())
    }

    /// The client's side of [`Network::serve`].
    pub fn query(
        self,
        channel: &mut dyn Channel,
        ot: &mut Receiver,
        ahead: &mut VecDeque<Fetched>,
        cost: &Cost,
        images: &[&[u8]],
    ) -> Result<Vec<Outputs>, Error> {
        ot.reserve(images.len() * self.transfers(), channel)?;
        let mut inputs = Vec::new();
        for image in images {
            let (pixels, keys): (Vec<u32>, _) = (
                image.iter().map(|&pixel| pixel.into()).collect(),
                ot.take(self.transfers()),
            );
            wire::send(channel, inputs::choose(&pixels, &keys))?;
            inputs.push((pixels, keys));
        }
        let evaluate = |(pixels, keys): (Vec<u32>, _)| {
            let sealed = wire::receive_exact(
                channel,
                inputs::sealed_length(self.transfers()),
                "set of input labels",
            )?;
            let mut fetched = ahead.pop_front();
            let mut room = Room::for_circuit(cost);
            let tables = || match &mut fetched {
                Some(Fetched(pieces)) => pieces
                    .pop_front()
                    .ok_or(Error::Malformed("garbled circuit")),
                None => room.receive(channel),
            };
            let colours = self.run(
                &mut Evaluating(tables),
                inputs::open(&pixels, keys, &sealed),
            )?;
            Ok(Outputs {
                masks: wire::receive_exact(channel, colours.len(), "decoding")?,
                colours,
            })
        };
        inputs.into_iter().map(evaluate).collect()
    }
}

/// The bytes of one circuit's tables that a server may still send.
struct Room(usize);

impl Room {
    /// What each piece counts for beside its length: the memory that keeps track of it.
    const PIECE_BYTES: usize = 96;

    fn for_circuit(cost: &Cost) -> Self {
        Self(cost.client_memory as usize)
    }

    fn receive(&mut self, channel: &mut dyn Channel) -> Result<Bytes, Error> {
        let piece = wire::receive(channel, self.0, "garbled circuit")?;
        self.0 = self.0.saturating_sub(piece.len() + Self::PIECE_BYTES);
        Ok(piece)
    }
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
