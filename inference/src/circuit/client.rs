//! The evaluator's half of a session. It sends all that it will before it evaluates anything.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use garble_core::Block;
use onn_ot::{Channel, MAX_MESSAGE, Receiver};

use super::network::Network;
use super::side::Evaluating;
use super::{Setup, sample_transfers, transfers};
use crate::garbled::answer::Outputs;
use crate::garbled::inputs;
use crate::protocol::{ClientSide, Terms};
use crate::{Error, wire};

pub struct Client {
    setup: Arc<Setup>,
    /// The pieces of each circuit that has been fetched ahead.
    ahead: VecDeque<VecDeque<Bytes>>,
}

/// One input of one sample, and the keys of the transfers that masked it.
struct Chosen<'a> {
    values: &'a [u32],
    keys: Vec<Block>,
}

impl Client {
    pub fn new(setup: Arc<Setup>) -> Self {
        Self {
            setup,
            ahead: VecDeque::new(),
        }
    }

    fn evaluate(
        &mut self,
        terms: &Terms,
        channel: &mut dyn Channel,
        sample: Vec<Chosen<'_>>,
    ) -> Result<Outputs, Error> {
        let mut labels = Vec::new();
        for Chosen { values, keys } in sample {
            let length = inputs::sealed_length(keys.len());
            let sealed = wire::receive_exact(channel, length, "set of input labels")?;
            labels.push(inputs::open(values, keys, &sealed));
        }
        let mut fetched = self.ahead.pop_front();
        let mut room = Room::for_circuit(terms);
        let tables = || match &mut fetched {
            Some(pieces) => pieces
                .pop_front()
                .ok_or(Error::Malformed("garbled circuit")),
            None => room.receive(channel),
        };
        let network = Network {
            plan: &terms.plan,
            reveal: terms.reveal,
            setup: &self.setup,
            secrets: &[],
            noise: &[],
        };
        let colours = network.run(&mut Evaluating(tables), labels)?;
        Ok(Outputs {
            masks: wire::receive_exact(channel, colours.len(), "decoding")?,
            colours,
        })
    }
}

impl ClientSide for Client {
    fn circuits_ahead(&self) -> usize {
        self.ahead.len()
    }

    fn fetch_ahead(
        &mut self,
        terms: &Terms,
        channel: &mut dyn Channel,
        _: &mut Receiver,
    ) -> Result<(), Error> {
        let mut room = Room::for_circuit(terms);
        let mut pieces = VecDeque::new();
        loop {
            match room.receive(channel)? {
                piece if piece.is_empty() => break,
                // A short piece would otherwise keep the transport's whole buffer alive.
                piece if piece.len() < MAX_MESSAGE => {
                    pieces.push_back(Bytes::copy_from_slice(&piece))
                }
                piece => pieces.push_back(piece),
            }
        }
        self.ahead.push_back(pieces);
        Ok(())
    }

    fn query(
        &mut self,
        terms: &Terms,
        channel: &mut dyn Channel,
        ot: &mut Receiver,
        values: Vec<u32>,
    ) -> Result<Vec<Outputs>, Error> {
        let plan = &terms.plan;
        let samples = values.chunks_exact(plan.sample_size());
        ot.reserve(samples.len() * sample_transfers(plan), channel)?;
        let mut batch = Vec::new();
        for sample in samples {
            let mut chosen = Vec::new();
            for (values, input) in plan.split(sample).into_iter().zip(plan.input_tensors()) {
                let keys = ot.take(transfers(input));
                wire::send(channel, inputs::choose(values, &keys))?;
                chosen.push(Chosen { values, keys });
            }
            batch.push(chosen);
        }
        batch
            .into_iter()
            .map(|sample| self.evaluate(terms, channel, sample))
            .collect()
    }
}

/// The bytes of one circuit's tables that a server may still send.
struct Room(usize);

impl Room {
    /// What each piece counts for beside its length: the memory that keeps track of it.
    const PIECE_BYTES: usize = 96;

    fn for_circuit(terms: &Terms) -> Self {
        Self(terms.cost.client_memory as usize)
    }

    fn receive(&mut self, channel: &mut dyn Channel) -> Result<Bytes, Error> {
        let piece = wire::receive(channel, self.0, "garbled circuit")?;
        self.0 = self.0.saturating_sub(piece.len() + Self::PIECE_BYTES);
        Ok(piece)
    }
}
