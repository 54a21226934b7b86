//! One client's session, on a thread of its own.
//!
//! Each request is checked, then queues for memory, then is charged, and only then is served. So a
//! refusal costs the client nothing, and no crash can give an answer that was not paid for.

mod channel;
mod proofs;
mod supervisor;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use onn_inference::{Request, ServerSession};
use onn_proto::{Body, Frame, Framer, ModelInfo, Purpose};
use tokio_stream::StreamExt;
use tonic::Streaming;
use tonic::codegen::BoxStream;

use self::channel::GrpcChannel;
use self::supervisor::{Ending, Phase, Supervisor};
use crate::catalog::Entry;
use crate::limits::{MEBIBYTE, Slot};
use crate::memory::Ticket;
use crate::peer::Peer;
use crate::refusal::Refusal;
use crate::tick::TICK;

/// Starts a session whose opening has been read, and gives the stream of what it sends.
pub(crate) fn spawn(
    peer: Arc<Peer>,
    seat: [Slot; 3],
    entry: Arc<Entry>,
    purpose: Purpose,
    incoming: Streaming<Frame>,
    framer: Framer,
) -> Result<BoxStream<Frame>, Refusal> {
    // Frames that the client has not read outlive the thread, and count against the limits until then.
    let [on_connection, in_limits @ ..] = seat;
    let in_limits = Arc::new(in_limits);
    let seat = (on_connection, in_limits.clone());
    let supervisor = Supervisor::new(peer.clone(), entry.clone());
    let (channel, outgoing) = GrpcChannel::new(incoming, framer, supervisor);
    thread::Builder::new()
        .name("onn-session".into())
        .spawn(move || {
            let session = Session {
                peer: &peer,
                entry: &entry,
                prepared: Vec::new(),
                answered: 0,
            };
            session.run(purpose, channel);
            drop(seat);
        })
        .map_err(|_| Refusal::Busy("it is out of threads"))?;
    Ok(Box::pin(outgoing.map(move |frame| {
        let _held = &in_limits;
        frame
    })))
}

struct Session<'a> {
    peer: &'a Peer,
    entry: &'a Entry,
    /// The memory of each query that is prepared ahead.
    prepared: Vec<Slot>,
    answered: usize,
}

impl<'a> Session<'a> {
    fn run(mut self, purpose: Purpose, mut channel: GrpcChannel) {
        let outcome = self.serve(purpose, &mut channel);
        let client = &self.peer.caller.name;
        let model = &self.entry.info.name;
        tracing::info!(client, model, queries = self.answered, "a session ended");
        // The protocols know only that their channel closed, and the channel knows why.
        if let Some(Ending::Refused(refusal)) = channel.take_ending().or(outcome.err()) {
            channel.end_with(self.peer.refuse(refusal));
        }
    }

    fn serve(&mut self, purpose: Purpose, channel: &mut GrpcChannel) -> Result<(), Ending> {
        let greeting = Body::Model(ModelInfo {
            queries_left: self.peer.caller.account()?.map(|account| account.left()),
            ..self.entry.info.clone()
        });
        channel.send_body(greeting)?;
        match purpose {
            Purpose::Queries => self.answer_queries(channel),
            Purpose::Commitment => self.send_commitment(channel),
            Purpose::Disclosure => self.prove_disclosed(channel),
        }
    }

    fn answer_queries(&mut self, channel: &mut GrpcChannel) -> Result<(), Ending> {
        let mut protocol = ServerSession::accept(self.entry.service.clone(), channel)?;
        loop {
            let has_answered = self.answered > 0;
            protocol.channel_mut().enter(Phase::Idle { has_answered });
            let Some(request) = protocol.next_request()? else {
                return Ok(());
            };
            let bytes = self.entry.info.bytes_per_query * request.images().max(1) as u64;
            protocol.channel_mut().enter(Phase::Working { bytes });
            self.answer(&mut protocol, request)?;
        }
    }

    fn answer(
        &mut self,
        protocol: &mut ServerSession<&mut GrpcChannel>,
        request: Request,
    ) -> Result<(), Ending> {
        let images = request.images();
        let start = Instant::now();
        let caller = &self.peer.caller;
        let metrics = &self.peer.shared.metrics;
        self.check(images)?;
        let _memory = self.queue(images, self.entry.memory(images), protocol.channel_mut())?;
        if images == 0 {
            // A request without images asks for one query to be prepared ahead.
            let bytes = self.entry.service.offer().cost().memory_ahead;
            let mebibytes = bytes.div_ceil(MEBIBYTE);
            let Some(memory) = self.peer.shared.prepared.take_many(mebibytes as u32) else {
                return Ok(protocol.decline(request)?);
            };
            protocol.serve(request)?;
            self.prepared.push(memory);
            metrics.circuits_ahead.inc();
            return Ok(());
        }
        caller.charge(images)?;

        if self.answered == 0 {
            caller.refund_opening();
        }
        protocol.serve(request)?;
        let used = self.prepared.split_off(protocol.circuits_ahead());
        caller.unpaid_circuits.refund(used.len());
        self.answered += images;
        metrics.count_answers(&self.entry.info.name, images, start.elapsed());
        tracing::debug!(client = caller.name, images, "answered");
        Ok(())
    }

    fn check(&self, images: usize) -> Result<(), Refusal> {
        self.peer.check()?;
        let caller = &self.peer.caller;
        let limit = self.entry.info.batch_limit;
        if images > limit as usize {
            return Err(Refusal::Batch { images, limit });
        }
        if images == 0 {
            caller.afford(self.prepared.len() + 1)?;
            if !caller.unpaid_circuits.take() {
                return Err(Refusal::Busy(
                    "this client has left too many prepared queries unused",
                ));
            }
        }
        Ok(())
    }

    fn queue(
        &self,
        images: usize,
        bytes: u64,
        channel: &GrpcChannel,
    ) -> Result<Ticket<'a>, Ending> {
        let shared = &self.peer.shared;
        let caller = &self.peer.caller;
        // All sessions of a client share one `Caller`, so its address names the client.
        let client = Arc::as_ptr(caller).addr();
        let ticket = shared.memory.ask(client, bytes);
        if ticket.wait(Duration::ZERO) {
            return Ok(ticket);
        }
        // No one should queue for a refusal.
        caller.afford(images)?;
        let start = Instant::now();
        loop {
            let is_granted = ticket.wait(TICK);
            self.peer.check()?;
            if channel.has_left() {
                return Err(Ending::ClientLeft);
            } else if is_granted {
                return Ok(ticket);
            } else if start.elapsed() > shared.limits.queue_timeout {
                return Err(Refusal::Busy("other requests hold all its memory").into());
            }
        }
    }
}

impl From<onn_ot::Closed> for Ending {
    fn from(_: onn_ot::Closed) -> Self {
        Self::ClientLeft
    }
}

impl From<onn_inference::Error> for Ending {
    fn from(error: onn_inference::Error) -> Self {
        Self::Refused(match error {
            onn_inference::Error::Batch { images: 1.., .. } => {
                Refusal::Oversized(error.to_string())
            }
            _ => Refusal::Malformed(error.to_string()),
        })
    }
}
