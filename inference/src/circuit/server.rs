//! The garbler's half of a session.
//!
//! Every circuit has fresh offsets and answers one query: [`Garbled`] is consumed when its input
//! labels leave.

use std::collections::VecDeque;
use std::sync::Arc;

use garble_core::{Number, Offsets};
use onn_model::{Model, Plan, Tensor};
use onn_ot::{Channel, Sender};

use super::network::Network;
use super::side::Garbling;
use super::{Setup, sample_transfers, transfers};
use crate::garbled::inputs;
use crate::protocol::{Release, ServerSide};
use crate::{Error, wire};

pub struct Server {
    setup: Arc<Setup>,
    /// The circuits whose tables have left.
    ahead: VecDeque<Garbled>,
}

struct Garbled {
    offsets: Offsets,
    inputs: Vec<Number>,
    /// There is none until the tables have left.
    decoding: Option<Vec<u8>>,
}

impl Garbled {
    fn fresh(plan: &Plan) -> Self {
        let offsets = Offsets::random();
        let wires = |input: Tensor| inputs::wires(&offsets, input.width(), input.shape.size());
        Self {
            inputs: plan.input_tensors().map(wires).collect(),
            offsets,
            decoding: None,
        }
    }
}

impl Server {
    pub fn new(setup: Arc<Setup>) -> Self {
        Self {
            setup,
            ahead: VecDeque::new(),
        }
    }

    /// Sends the tables of `circuit`, and gives its decoding.
    fn garble(
        &self,
        model: &Model,
        release: &Release,
        channel: &mut dyn Channel,
        circuit: &Garbled,
    ) -> Result<Vec<u8>, Error> {
        let noise = release.draw().unwrap_or_default();
        let network = Network {
            plan: model.plan(),
            reveal: release.reveal,
            noise: &noise,
            setup: &self.setup,
            secrets: &model.weights().stages,
        };
        let offsets = &circuit.offsets;
        network.run(&mut Garbling { offsets, channel }, circuit.inputs.clone())
    }
}

impl ServerSide for Server {
    fn circuits_ahead(&self) -> usize {
        self.ahead.len()
    }

    /// An empty payload ends the tables.
    fn send_ahead(
        &mut self,
        model: &Model,
        release: &Release,
        channel: &mut dyn Channel,
        _: &mut Sender,
    ) -> Result<(), Error> {
        let mut circuit = Garbled::fresh(model.plan());
        circuit.decoding = Some(self.garble(model, release, channel, &circuit)?);
        self.ahead.push_back(circuit);
        wire::send(channel, Vec::new())
    }

    fn serve(
        &mut self,
        model: &Model,
        release: &Release,
        channel: &mut dyn Channel,
        ot: &mut Sender,
        shares: Vec<u32>,
    ) -> Result<(), Error> {
        let plan = model.plan();
        let samples = shares.len() / plan.sample_size();
        ot.reserve(samples * sample_transfers(plan), channel)?;
        for _ in 0..samples {
            let mut circuit = self
                .ahead
                .pop_front()
                .unwrap_or_else(|| Garbled::fresh(plan));
            for (wires, input) in circuit.inputs.iter().zip(plan.input_tensors()) {
                let count = transfers(input);
                let chosen = wire::receive_exact(channel, inputs::chosen_length(count), "input")?;
                let keys = ot.take(count);
                let sealed = inputs::seal(&circuit.offsets, wires, &keys, ot.delta(), &chosen);
                wire::send(channel, sealed)?;
            }
            let decoding = match circuit.decoding.take() {
                Some(decoding) => decoding,
                None => self.garble(model, release, channel, &circuit)?,
            };
            wire::send(channel, decoding)?;
        }
        Ok(())
    }
}
