//! The session's gRPC stream, as the blocking channel that the protocols run over.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Waker};

use bytes::Bytes;
use onn_ot::{Channel, Closed};
use onn_proto::{Body, Frame, Framer, ModelInfo, Opening, Purpose};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Response, Status, Streaming};

use crate::Error;
use crate::connection::{Connection, Fault};
use crate::error::root_cause;
use crate::model::made_printable;

pub(crate) struct GrpcChannel {
    /// It never blocks, since both sides may send at once and one must go on to read.
    outgoing: mpsc::UnboundedSender<Frame>,
    /// The memory that the frames in `outgoing` hold, and the most that they may.
    unsent: Arc<AtomicU64>,
    unsent_limit: u64,
    incoming: Incoming,
    failure: Failure,
    connection: Connection,
}

struct Incoming {
    /// The call is not awaited until the first read, so the first messages leave with the opening.
    call: Option<JoinHandle<Result<Response<Streaming<Frame>>, Status>>>,
    frames: Option<Streaming<Frame>>,
    framer: Framer,
    model: ModelInfo,
    /// The model's name as the server wrote it.
    model_name: String,
}

/// Why a channel closed. It outlives the channel, which a failed opening consumes.
#[derive(Clone, Default)]
pub(crate) struct Failure(Arc<OnceLock<Fault>>);

impl GrpcChannel {
    pub(crate) fn open(
        connection: Connection,
        model: &str,
        purpose: Purpose,
        failure: Failure,
    ) -> Self {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let mut framer = Framer::client();
        let opening = Opening {
            version: onn_proto::VERSION,
            model: model.into(),
            purpose: purpose.into(),
        };
        let opening = framer.wrap(Body::Opening(opening));
        let unsent = Arc::new(AtomicU64::new(memory_of(&opening)));
        _ = outgoing.send(opening);
        let frames = UnboundedReceiverStream::new(queue).map({
            let unsent = unsent.clone();
            move |frame| {
                unsent.fetch_sub(memory_of(&frame), Relaxed);
                frame
            }
        });
        let mut rpc = connection.rpc();
        let call = connection.spawn(async move { rpc.session(frames).await });
        Self {
            outgoing,
            unsent,
            unsent_limit: u64::MAX,
            incoming: Incoming {
                call,
                frames: None,
                framer,
                model: ModelInfo::default(),
                model_name: String::new(),
            },
            failure,
            connection,
        }
    }

    /// Fails the channel whenever the server leaves more than so many `bytes` unread.
    pub(crate) fn limit_unsent(&mut self, bytes: u64) {
        self.unsent_limit = bytes;
    }

    /// The server's greeting, made printable.
    pub(crate) fn model(&self) -> &ModelInfo {
        &self.incoming.model
    }

    /// The name by which to ask for the same model again.
    pub(crate) fn model_name(&self) -> &str {
        &self.incoming.model_name
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Between requests a server says nothing, unless it is ending the session.
    pub(crate) fn is_idle(&mut self) -> bool {
        pin!(self.incoming.next_frame())
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    }

    /// Hangs up, so that the server does not count this session beside the next.
    pub(crate) fn close(&mut self) {
        self.incoming.frames = None;
        self.connection.close();
    }

    fn fail(&mut self, fault: Fault) -> Closed {
        self.incoming.frames = None;
        _ = self.failure.0.set(fault);
        Closed
    }
}

fn memory_of(frame: &Frame) -> u64 {
    let payload = match &frame.body {
        Some(Body::Payload(bytes)) => bytes.len(),
        _ => 0,
    };
    (size_of::<Frame>() + payload) as u64
}

impl Channel for GrpcChannel {
    fn send(&mut self, message: Vec<u8>) -> Result<(), Closed> {
        let frame = self.incoming.framer.wrap(Body::Payload(message.into()));
        if self.unsent.fetch_add(memory_of(&frame), Relaxed) > self.unsent_limit {
            let status = Status::internal("the server has stopped reading");
            return Err(self.fail(Fault::Status(status)));
        }
        // If the stream is gone, the next read says why.
        _ = self.outgoing.send(frame);
        Ok(())
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        let before = self.incoming.framer.round_trips();
        let payload = self.connection.wait(self.incoming.next_payload());
        let round_trips = self.incoming.framer.round_trips() - before;
        // The count is the server's word, and one message completes one round trip at most.
        self.connection.meter().add_round_trips(round_trips.min(1));
        payload.map_err(|fault| self.fail(fault))
    }
}

impl Incoming {
    async fn next_payload(&mut self) -> Result<Bytes, Status> {
        // A frame out of place is a fault of the connection, not a refusal.
        let broken = |status: Status| Status::internal(root_cause(&status));
        if let Some(call) = self.call.take() {
            let response = call
                .await
                .map_err(|error| Status::from_error(error.into()))??;
            self.frames = Some(response.into_inner());
            let greeting = self.next_frame().await?;
            let Body::Model(model) = self.framer.open(greeting).map_err(broken)? else {
                return Err(Status::internal("the server sent no greeting"));
            };
            self.model_name = model.name.clone();
            self.model = made_printable(model);
        }
        let frame = self.next_frame().await?;
        self.framer.open_payload(frame).map_err(broken)
    }

    async fn next_frame(&mut self) -> Result<Frame, Status> {
        let ended = || Status::internal("the server ended the session");
        let frames = self.frames.as_mut().ok_or_else(ended)?;
        frames.message().await?.ok_or_else(ended)
    }
}

impl Failure {
    /// The transport's reason for a protocol's `error`, if it has one.
    pub(crate) fn explain(&self, error: onn_inference::Error) -> Error {
        self.0
            .get()
            .map_or(Error::Protocol(error), |fault| fault.clone().into())
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;
    use crate::Client;

    #[test]
    fn a_server_that_stops_reading_cannot_fill_the_memory() {
        let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = Client::connect(&deaf.local_addr().unwrap().to_string()).unwrap();
        let connection = Connection::open(&client, Arc::default()).unwrap();
        let failure = Failure::default();
        let mut channel = GrpcChannel::open(connection, "", Purpose::Queries, failure.clone());
        channel.limit_unsent(4 << 20);
        let sent = (0..100).take_while(|_| channel.send(vec![0; 1 << 20]).is_ok());
        // The transport holds a frame or two of its own.
        assert!((4..10).contains(&sent.count()));
        let error = failure.explain(Closed.into());
        assert!(error.to_string().contains("stopped reading"), "{error}");
    }
}
