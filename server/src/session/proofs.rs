//! The sessions in which a client asks for a model's commitment, or for a proof. `onn.proto` has their payloads.

use std::time::Instant;

use onn_ot::{Channel, Closed};
use onn_proof::{Question, Sample, limits};
use onn_proto::MAX_PAYLOAD;

use super::Session;
use super::channel::GrpcChannel;
use super::supervisor::{Ending, Phase};
use crate::refusal::Refusal;

impl Session<'_> {
    pub(super) fn send_commitment(&self, channel: &mut GrpcChannel) -> Result<(), Ending> {
        let digest = self.entry.prover()?.commitment().weights_digest();
        Ok(channel.send(digest.into())?)
    }

    /// Each sample is charged as a query is, and is answered in the same form.
    pub(super) fn prove_disclosed(&mut self, channel: &mut GrpcChannel) -> Result<(), Ending> {
        let start = Instant::now();
        let offer = self.entry.service.offer();
        let caller = &self.peer.caller;
        let shared = &self.peer.shared;
        let count = <[u8; 4]>::try_from(&channel.receive()?[..]);
        // A count of the wrong size is taken as 0, which is refused.
        let count = count.map_or(0, u32::from_le_bytes) as usize;
        let limit = limits::disclosed_samples(offer.plan(), offer.noise().is_some());
        if !(1..=limit).contains(&count) {
            return Err(
                Refusal::Oversized(format!("a disclosure holds 1 to {limit} samples")).into(),
            );
        }
        caller.afford(count)?;
        let memory = limits::memory_to_prove(offer.plan(), offer.noise().is_some(), count)
            .min(shared.catalog.memory_limit() / 2);
        let _memory = self.queue(count, memory, channel)?;
        let samples = receive_samples(channel, count, offer.plan().sample_size())?;

        let question = Question::Answers(offer.reveal());
        question
            .check_samples(offer.plan(), &samples)
            .map_err(|error| Refusal::Malformed(error.to_string()))?;
        let prover = self.entry.prover()?;
        self.peer.check()?;
        caller.charge(count)?;
        caller.refund_opening();
        let proof = match offer.noise() {
            None => prover.prove(question, &samples),
            Some(noise) => {
                let pledged = prover
                    .pledge(offer.reveal(), noise, &samples)
                    .map_err(Refusal::Unprovable)?;
                send_file(channel, pledged.message())?;
                let coin = channel.receive()?[..].try_into();
                pledged.prove(coin.map_err(|_| Refusal::Malformed("a coin has 32 bytes".into()))?)
            }
        };
        send_file(channel, &proof.map_err(Refusal::Unprovable)?.to_bytes())?;
        self.answered = count;
        shared
            .metrics
            .count_answers(&self.entry.info.name, count, start.elapsed());
        Ok(())
    }
}

fn send_file(channel: &mut GrpcChannel, file: &[u8]) -> Result<(), Closed> {
    let bytes = file.len() as u64;
    channel.enter(Phase::Working { bytes });
    channel.send((bytes as u32).to_le_bytes().into())?;
    for chunk in file.chunks(MAX_PAYLOAD) {
        channel.send(chunk.into())?;
    }
    Ok(())
}

fn receive_samples(
    channel: &mut GrpcChannel,
    count: usize,
    size: usize,
) -> Result<Vec<Sample>, Ending> {
    let length = count * size * size_of::<u16>();
    channel.enter(Phase::Working {
        bytes: length as u64,
    });
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let payload = channel.receive()?;
        if payload.len() != MAX_PAYLOAD.min(length - bytes.len()) {
            return Err(Refusal::Malformed("the samples have the wrong size".into()).into());
        }
        bytes.extend_from_slice(&payload);
    }
    let sample = |values: &[[u8; 2]]| {
        Sample::new(&Vec::from_iter(
            values.iter().copied().map(u16::from_le_bytes),
        ))
    };
    let (values, _) = bytes.as_chunks();
    Ok(values.chunks(size).map(sample).collect())
}
