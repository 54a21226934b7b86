//! The server's half of a batch. Its messages' sizes and its errors depend on the plan alone.

use std::sync::Arc;

use bytes::Bytes;
use garble_core::chain::Activation;
use onn_model::{Model, Reveal, Sum};
use onn_ot::{Channel, Sender};

use super::linear_server::{HintKeys, ServerStage};
use super::network::{self, Role};
use super::schedule::Schedule;
use super::{Demands, HINT_HEADER, PIECE, Setup, ending};
use crate::garbled::inputs;
use crate::pipeline::{self, part};
use crate::protocol::{Prepared, ServerSide};
use crate::{Error, wire};

/// What the server prepares once for a model.
pub struct Server {
    stages: Vec<Option<ServerStage>>,
    schedule: Schedule,
    pub(super) hint: Bytes,
}

impl Server {
    pub fn new(model: &Model, schedule: Schedule) -> (Self, Setup) {
        let keys = HintKeys::new(model, schedule.stages());
        let mut hint = Vec::with_capacity(schedule.hint_length());
        hint.extend_from_slice(&HINT_HEADER);
        let mut stages: Vec<_> = schedule.stages.iter().map(|_| None).collect();
        for ((index, sum), stage) in model.plan().sums().zip(schedule.stages()) {
            stages[index] = model.weights().stages[index]
                .coefficients()
                .map(|weights| ServerStage::new(stage, sum, weights, &keys, &mut hint));
        }
        let setup = Setup {
            public_seed: keys.public,
            hint_digest: blake3::hash(&hint).into(),
        };
        (
            Self {
                stages,
                schedule,
                hint: hint.into(),
            },
            setup,
        )
    }
}

impl Prepared for Server {
    fn hint(&self) -> Option<Bytes> {
        Some(self.hint.clone())
    }

    fn start_server(self: Arc<Self>) -> Box<dyn ServerSide> {
        Box::new(self)
    }
}

/// A session keeps nothing between batches.
impl ServerSide for Arc<Server> {
    fn serve(
        &mut self,
        model: &Model,
        reveal: Reveal,
        channel: &mut dyn Channel,
        ot: &mut Sender,
        shares: Vec<u32>,
    ) -> Result<(), Error> {
        let schedule = &self.schedule;
        let plan = model.plan();
        let output = &plan.output;
        let images = shares.len() / plan.sample_size();
        let demands = Demands::new(schedule, images);
        ot.prefetch(demands.ahead(), channel)?;
        let mut batch = Batch {
            server: self,
            model,
            channel,
            ot,
            demands,
        };
        let logits = network::run(&mut batch, plan, schedule, shares)?;

        let (transfers, delta, classes) = (
            schedule.answer_transfers,
            ot.delta(),
            output.sum.shape.size(),
        );
        ot.reserve(images * transfers, channel)?;
        pipeline::run(
            channel,
            images,
            |channel, _| {
                Ok((
                    wire::receive_exact(
                        channel,
                        inputs::chosen_length(transfers),
                        "share of the logits",
                    )?,
                    ot.take(transfers),
                ))
            },
            |image, (chosen, keys)| {
                Ok(ending::garble(
                    &logits[image * classes..][..classes],
                    &keys,
                    delta,
                    &chosen,
                    output,
                    reveal,
                ))
            },
            wire::send,
        )
    }
}

struct Batch<'a> {
    server: &'a Server,
    model: &'a Model,
    channel: &'a mut dyn Channel,
    ot: &'a mut Sender,
    demands: Demands,
}

impl Role for Batch<'_> {
    fn linear(
        &mut self,
        index: usize,
        sum: &Sum,
        sources: Vec<Vec<Vec<u32>>>,
    ) -> Result<Vec<u32>, Error> {
        let (Some(stage), Some(secrets), Some(weights)) = (
            &self.server.schedule.stages[index],
            &self.server.stages[index],
            self.model.weights().stages[index].coefficients(),
        ) else {
            unreachable!("every sum has a stage")
        };
        // With noise below D/4, adding 3D/4 makes the two truncated shares sum to 2y or 2y + 1.
        let round = |share: u64| stage.top_bits(share.wrapping_add(3 << (stage.scale_bits - 2)));
        let mut shares = Vec::new();
        pipeline::run(
            self.channel,
            sources.len(),
            |channel, _| wire::receive_exact(channel, stage.upload_length(), "encrypted share"),
            |image, upload| Ok(secrets.share(stage, sum, weights, &sources[image], &upload)),
            |_, image| {
                shares.extend(image.into_iter().map(round));
                Ok(())
            },
        )?;
        Ok(shares)
    }

    fn activate(
        &mut self,
        stage: usize,
        activation: &Activation,
        shares: &[u32],
    ) -> Result<Vec<u32>, Error> {
        let table = self.model.weights().stages[stage]
            .entries()
            .unwrap_or_default();
        let (delta, size) = (self.ot.delta(), super::piece_size(activation));
        let (lanes, mut pending) = (|piece| part(piece, size, shares.len()), Vec::new());
        self.ot.reserve(self.demands.next(), self.channel)?;
        pipeline::run(
            self.channel,
            shares.len().div_ceil(size),
            |channel, piece| {
                Ok((
                    wire::receive(channel, PIECE, "masked share")?,
                    self.ot.take(lanes(piece).len() * activation.transfers()),
                ))
            },
            |piece, (chosen, keys)| {
                Ok(activation.garble(&shares[lanes(piece)], &keys, delta, table, &chosen)?)
            },
            |channel, (rows, results)| {
                pending.push(results);
                wire::send(channel, rows)
            },
        )?;
        self.ot.prefetch(self.demands.ahead(), self.channel)?;
        let mut results = Vec::with_capacity(shares.len());
        for piece in pending {
            results.extend(piece.settle(&wire::receive(self.channel, PIECE, "correction")?)?);
        }
        Ok(results)
    }
}
