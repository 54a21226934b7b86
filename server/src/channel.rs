//! A session's gRPC stream, as the blocking channel that the protocols run over.

use bytes::Bytes;
use onn_ot::{Channel, Closed};
use onn_proto::{Body, Frame, Framer};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status, Streaming};

/// Frames that may wait for a slow client before the protocol does.
const QUEUED_FRAMES: usize = 8;

/// Incoming frames wait in the HTTP/2 window, so both directions are bounded.
pub(crate) struct GrpcChannel {
    runtime: Handle,
    incoming: Streaming<Frame>,
    outgoing: mpsc::Sender<Result<Frame, Status>>,
    framer: Framer,
    ending: Option<Ending>,
}

/// Why a channel closed.
pub(crate) enum Ending {
    ClientLeft,
    BadFrame(Status),
}

impl GrpcChannel {
    /// The channel, and the stream of what it sends. Call it on the runtime, and use it off it.
    pub(crate) fn new(
        incoming: Streaming<Frame>,
        framer: Framer,
    ) -> (Self, ReceiverStream<Result<Frame, Status>>) {
        let (outgoing, queue) = mpsc::channel(QUEUED_FRAMES);
        let channel = Self {
            runtime: Handle::current(),
            incoming,
            outgoing,
            framer,
            ending: None,
        };
        (channel, ReceiverStream::new(queue))
    }

    pub(crate) fn send_body(&mut self, body: Body) -> Result<(), Closed> {
        let frame = self.framer.wrap(body);
        self.outgoing
            .blocking_send(Ok(frame))
            .map_err(|_| self.close(Ending::ClientLeft))
    }

    pub(crate) fn take_ending(&mut self) -> Option<Ending> {
        self.ending.take()
    }

    /// Ends the stream with `status`.
    pub(crate) fn refuse(self, status: Status) {
        _ = self.outgoing.blocking_send(Err(status));
    }

    fn close(&mut self, ending: Ending) -> Closed {
        self.ending.get_or_insert(ending);
        Closed
    }
}

impl Channel for GrpcChannel {
    fn send(&mut self, message: Vec<u8>) -> Result<(), Closed> {
        self.send_body(Body::Payload(message.into()))
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        let payload = match self.runtime.block_on(self.incoming.message()) {
            Ok(Some(frame)) => self.framer.open_payload(frame).map_err(Ending::BadFrame),
            Err(status) if status.code() == Code::OutOfRange => Err(Ending::BadFrame(status)),
            Ok(None) | Err(_) => Err(Ending::ClientLeft),
        };
        payload.map_err(|ending| self.close(ending))
    }
}
