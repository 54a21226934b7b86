//! A session's gRPC stream, as the blocking channel that the protocols run over.

use std::pin::pin;
use std::time::Instant;

use bytes::Bytes;
use onn_ot::{Channel, Closed};
use onn_proto::{Body, Frame, Framer};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, error::TrySendError};
use tokio::time::Interval;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status, Streaming};

use super::supervisor::{Ending, Phase, Supervisor};
use crate::refusal::Refusal;
use crate::tick::ticks;

/// Frames that may wait for a slow client before the protocol does.
const QUEUED_FRAMES: usize = 4;

type Item = Result<Frame, Status>;

/// Incoming frames wait in the HTTP/2 window, so both directions are bounded.
pub(super) struct GrpcChannel {
    incoming: Streaming<Frame>,
    outgoing: mpsc::Sender<Item>,
    /// A place for the status, so that ending a session never waits for its client.
    status_permit: mpsc::OwnedPermit<Item>,
    framer: Framer,
    waiter: Waiter,
    ending: Option<Ending>,
}

struct Waiter {
    runtime: Handle,
    /// One timer for the whole session, so that a message does not pay for setting one.
    ticks: Interval,
    supervisor: Supervisor,
}

impl GrpcChannel {
    /// The channel, and the stream of what it sends. Call it on the runtime, and use it off it.
    pub(super) fn new(
        incoming: Streaming<Frame>,
        framer: Framer,
        supervisor: Supervisor,
    ) -> (Self, ReceiverStream<Item>) {
        let (outgoing, queue) = mpsc::channel(QUEUED_FRAMES + 1);
        let channel = Self {
            incoming,
            status_permit: outgoing
                .clone()
                .try_reserve_owned()
                .expect("the queue is empty"),
            outgoing,
            framer,
            waiter: Waiter {
                runtime: Handle::current(),
                ticks: ticks(),
                supervisor,
            },
            ending: None,
        };
        (channel, ReceiverStream::new(queue))
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        self.waiter.supervisor.enter(phase);
    }

    pub(super) fn has_left(&self) -> bool {
        self.outgoing.is_closed()
    }

    pub(super) fn send_body(&mut self, body: Body) -> Result<(), Closed> {
        let sent = match self.outgoing.try_send(Ok(self.framer.wrap(body))) {
            Ok(()) => Ok(()),
            Err(TrySendError::Full(frame)) => {
                let sent = self.waiter.wait(self.outgoing.send(frame));
                sent.and_then(|sent| sent.map_err(|_| Ending::ClientLeft))
            }
            Err(TrySendError::Closed(_)) => Err(Ending::ClientLeft),
        };
        sent.map_err(|ending| self.close(ending))
    }

    /// Why the channel closed, if it has.
    pub(super) fn take_ending(&mut self) -> Option<Ending> {
        self.ending.take()
    }

    pub(super) fn end_with(self, status: Status) {
        self.status_permit.send(Err(status));
    }

    fn next_payload(&mut self) -> Result<Bytes, Ending> {
        let opened = match self.waiter.wait(self.incoming.message())? {
            Ok(Some(frame)) => self.framer.open_payload(frame),
            Err(status) if is_bad_frame(&status) => Err(status),
            Ok(None) | Err(_) => return Err(Ending::ClientLeft),
        };
        Ok(opened.map_err(Refusal::of_frame)?)
    }

    fn close(&mut self, ending: Ending) -> Closed {
        self.ending.get_or_insert(ending);
        Closed
    }
}

/// Errors of the connection have a source. Those that tonic finds in the bytes have none.
fn is_bad_frame(status: &Status) -> bool {
    matches!(status.code(), Code::OutOfRange | Code::Internal)
        && std::error::Error::source(status).is_none()
}

impl Channel for GrpcChannel {
    fn send(&mut self, message: Vec<u8>) -> Result<(), Closed> {
        self.send_body(Body::Payload(message.into()))
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        self.next_payload().map_err(|ending| self.close(ending))
    }
}

impl Waiter {
    /// Waits for the client, for as long as the supervisor allows.
    fn wait<T>(&mut self, event: impl Future<Output = T>) -> Result<T, Ending> {
        let mut event = pin!(event);
        let mut since = Instant::now();
        let mut lap = || std::mem::replace(&mut since, Instant::now()).elapsed();
        self.runtime.block_on(async {
            loop {
                tokio::select! {
                    biased;
                    _ = self.ticks.tick() => {
                        self.supervisor.count_wait(lap());
                        self.supervisor.check()?;
                    }
                    outcome = &mut event => {
                        self.supervisor.count_wait(lap());
                        return Ok(outcome);
                    }
                }
            }
        })
    }
}
