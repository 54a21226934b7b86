//! The session's gRPC stream, as the blocking channel that the protocols run over.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Waker};

use bytes::Bytes;
use onn_ot::{Channel, Closed};
use onn_proto::{Body, Frame, Framer, ModelInfo, Opening};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Response, Status, Streaming};

use crate::Error;
use crate::connection::{Connection, Fault};
use crate::error::root_cause;
use crate::model::made_printable;

pub(crate) struct GrpcChannel {
    /// Unbounded, since both sides may send at once and one must go on to read. The protocols bound it.
    outgoing: mpsc::UnboundedSender<Frame>,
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
    pub(crate) fn open(connection: Connection, model: &str, failure: Failure) -> Self {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let mut framer = Framer::client();
        let opening = Opening {
            version: onn_proto::VERSION,
            model: model.into(),
        };
        _ = outgoing.send(framer.wrap(Body::Opening(opening)));
        let mut rpc = connection.rpc();
        let call =
            connection.spawn(async move { rpc.session(UnboundedReceiverStream::new(queue)).await });
        Self {
            outgoing,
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
}

impl Channel for GrpcChannel {
    fn send(&mut self, message: Vec<u8>) -> Result<(), Closed> {
        let frame = self.incoming.framer.wrap(Body::Payload(message.into()));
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
        payload.map_err(|fault| {
            self.incoming.frames = None;
            _ = self.failure.0.set(fault);
            Closed
        })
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
