//! The server's half of a batch. Its messages' sizes and its errors depend on the plan alone.

use std::sync::Arc;

use bytes::Bytes;
use garble_core::chain::Side;
use onn_model::{Coefficients, Model};
use onn_ot::{Channel, Sender};
use zeroize::Zeroizing;

use super::network::{self, Role};
use super::product::RingParty;
use super::schedule::Schedule;
use super::transfers::Transfers;
use super::{Setup, ending, linear};
use crate::protocol::{Prepared, Release, ServerSide};
use crate::{Error, pipeline, wire};

/// What the server prepares once for a model.
pub struct Server {
    linear: linear::Server,
    schedule: Arc<Schedule>,
    pub(super) hint: Bytes,
}

impl Server {
    pub fn new(model: &Model, schedule: Arc<Schedule>) -> (Self, Setup) {
        let (linear, setup, hint) = linear::Server::new(model, &schedule.stages);
        let server = Self {
            linear,
            schedule,
            hint,
        };
        (server, setup)
    }
}

impl Prepared for Server {
    fn hint(&self) -> Option<Bytes> {
        Some(self.hint.clone())
    }

    fn start_server(self: Arc<Self>) -> Box<dyn ServerSide> {
        Box::new(Session {
            server: self,
            transfers: Transfers::new(Side::Server),
        })
    }
}

struct Session {
    server: Arc<Server>,
    transfers: Transfers,
}

impl ServerSide for Session {
    fn circuits_ahead(&self) -> usize {
        self.transfers.queries_ahead()
    }

    fn send_ahead(
        &mut self,
        _: &Model,
        _: &Release,
        channel: &mut dyn Channel,
        ot: &mut Sender,
    ) -> Result<(), Error> {
        self.transfers
            .draw_ahead(&self.server.schedule, ot, channel)
    }

    fn serve(
        &mut self,
        model: &Model,
        release: &Release,
        channel: &mut dyn Channel,
        ot: &mut Sender,
        shares: Vec<u32>,
    ) -> Result<(), Error> {
        let server = self.server.as_ref();
        let plan = model.plan();
        let schedule = &server.schedule;
        let images = shares.len() / plan.sample_size();
        let works = schedule.works(images);
        let owner = Owner {
            server,
            model,
            release,
        };
        let (mut conveyor, ahead) = self
            .transfers
            .start(schedule, &works, images, ot, channel)?;
        let logits = network::run(&owner, &mut conveyor, ahead, plan, schedule, &works, shares)?;
        ending::answer(&mut conveyor, &logits, &plan.output, release.reveal)
    }
}

struct Owner<'a> {
    server: &'a Server,
    model: &'a Model,
    release: &'a Release,
}

impl Role for Owner<'_> {
    fn ring(&self) -> RingParty<'_> {
        RingParty::Server(&self.server.linear)
    }

    fn linear(
        &self,
        stage: usize,
        sources: Vec<Vec<Vec<u32>>>,
        channel: &mut dyn Channel,
    ) -> Result<Vec<u32>, Error> {
        let linear = &self.server.linear;
        let stages = &self.server.schedule.stages;
        let length = stages.upload_length(stage);
        let mut shares = Vec::new();
        pipeline::run(
            channel,
            sources.len(),
            |channel, _| wire::receive_exact(channel, length, "encrypted share"),
            |image, upload| Ok(linear.share(stages, self.model, stage, &sources[image], &upload)),
            |_, image| {
                shares.extend(image);
                Ok(())
            },
        )?;
        Ok(shares)
    }

    fn coefficients(&self, stage: usize) -> Option<&Coefficients> {
        self.model.weights().stages[stage].coefficients()
    }

    fn noise(&self, stage: usize) -> Option<Zeroizing<Vec<i32>>> {
        let is_last = stage == self.model.plan().ops.len();
        if is_last { self.release.draw() } else { None }
    }

    fn table(&self, stage: usize) -> &[u32] {
        self.model.weights().stages[stage]
            .entries()
            .unwrap_or_default()
    }
}
