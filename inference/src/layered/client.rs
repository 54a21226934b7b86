//! The client's half of a batch. What it sends has the same sizes whatever it receives.

use std::sync::Arc;

use bytes::Bytes;
use garble_core::chain::Side;
use onn_ot::{Channel, Receiver};

use super::network::{self, Role};
use super::product::RingParty;
use super::transfers::Transfers;
use super::{Parameters, ending, linear};
use crate::garbled::answer::Outputs;
use crate::protocol::{ClientSide, Loaded, Terms};
use crate::{Error, pipeline, wire};

pub struct Client {
    parameters: Arc<Parameters>,
    /// There is none until the hint is loaded.
    pub(super) uploader: Option<Arc<Uploader>>,
    transfers: Transfers,
}

/// All that is made from the hint.
pub(super) struct Uploader {
    parameters: Arc<Parameters>,
    linear: linear::Client,
}

impl ClientSide for Client {
    fn load_hint(&mut self, hint: Bytes) -> Result<(), Error> {
        let Parameters { setup, schedule } = &*self.parameters;
        self.uploader = Some(Arc::new(Uploader {
            parameters: self.parameters.clone(),
            linear: linear::Client::new(&schedule.stages, setup, hint)?,
        }));
        Ok(())
    }

    fn lacks_hint(&self) -> bool {
        self.uploader.is_none()
    }

    fn loaded_hint(&self) -> Option<Loaded> {
        Some(self.uploader.clone()?)
    }

    fn share_hint(&mut self, loaded: Loaded) {
        self.uploader = loaded.downcast().ok();
    }

    fn circuits_ahead(&self) -> usize {
        self.transfers.queries_ahead()
    }

    fn fetch_ahead(
        &mut self,
        _: &Terms,
        channel: &mut dyn Channel,
        ot: &mut Receiver,
    ) -> Result<(), Error> {
        self.transfers
            .draw_ahead(&self.parameters.schedule, ot, channel)
    }

    fn query(
        &mut self,
        terms: &Terms,
        channel: &mut dyn Channel,
        ot: &mut Receiver,
        shares: Vec<u32>,
    ) -> Result<Vec<Outputs>, Error> {
        let uploader = self.uploader.clone().ok_or(Error::Hint)?;
        self.query_as(uploader.as_ref(), terms, channel, ot, shares)
    }
}

impl Client {
    pub fn new(parameters: Arc<Parameters>) -> Self {
        Self {
            parameters,
            uploader: None,
            transfers: Transfers::new(Side::Client),
        }
    }

    pub(super) fn query_as(
        &mut self,
        role: &dyn Role,
        terms: &Terms,
        channel: &mut dyn Channel,
        ot: &mut Receiver,
        shares: Vec<u32>,
    ) -> Result<Vec<Outputs>, Error> {
        let plan = &terms.plan;
        let schedule = &self.parameters.schedule;
        let images = shares.len() / plan.sample_size();
        let works = schedule.works(images);
        let (mut conveyor, ahead) = self
            .transfers
            .start(schedule, &works, images, ot, channel)?;
        let logits = network::run(role, &mut conveyor, ahead, plan, schedule, &works, shares)?;
        ending::ask(&mut conveyor, &logits, &plan.output, terms.reveal)
    }
}

impl Role for Uploader {
    fn ring(&self) -> RingParty<'_> {
        RingParty::Client(&self.linear)
    }

    fn linear(
        &self,
        stage: usize,
        sources: Vec<Vec<Vec<u32>>>,
        channel: &mut dyn Channel,
    ) -> Result<Vec<u32>, Error> {
        let linear = &self.linear;
        let stages = &self.parameters.schedule.stages;
        // Every upload leaves first, so that the server works while the client takes its own shares.
        let mut secrets: Vec<linear::Secret> = Vec::new();
        pipeline::run(
            channel,
            sources.len(),
            |_, _| Ok(()),
            |image, ()| Ok(linear.upload(stages, stage, &sources[image])),
            |channel, (upload, secret)| {
                secrets.push(secret);
                wire::send(channel, upload)
            },
        )?;
        drop(sources);
        let mut shares = Vec::new();
        pipeline::run(
            &mut (),
            secrets.len(),
            |_, _| Ok(()),
            |image, ()| Ok(linear.share(stages, stage, &secrets[image])),
            |_, image| {
                shares.extend(image);
                Ok(())
            },
        )?;
        Ok(shares)
    }
}
