//! The session's gRPC stream, as the blocking channel that the protocols run over.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use onn_ot::{Channel, Closed};
use onn_proto::{Body, Frame, Framer, ModelInfo, Opening};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Response, Status, Streaming};

use crate::client::made_printable;
use crate::error::root_cause;
use crate::{Client, Error};

pub(crate) struct GrpcChannel {
    runtime: Handle,
    /// Unbounded, since both sides may send at once and one must go on to read. The protocols bound it.
    outgoing: mpsc::UnboundedSender<Frame>,
    /// The call is not awaited until the first read, so the first messages leave with the opening.
    call: Option<JoinHandle<Result<Response<Streaming<Frame>>, Status>>>,
    incoming: Option<Streaming<Frame>>,
    framer: Framer,
    model: ModelInfo,
    failure: Failure,
}

/// Why a channel closed. It outlives the channel, which a failed opening consumes.
#[derive(Clone, Default)]
pub(crate) struct Failure(Arc<OnceLock<Status>>);

impl GrpcChannel {
    pub(crate) fn open(client: &Client, model: &str, failure: Failure) -> Self {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let mut framer = Framer::client();
        let opening = Opening {
            version: onn_proto::VERSION,
            model: model.into(),
        };
        _ = outgoing.send(framer.wrap(Body::Opening(opening)));
        let mut rpc = client.rpc.clone();
        let call = client
            .runtime
            .spawn(async move { rpc.session(UnboundedReceiverStream::new(queue)).await });
        Self {
            runtime: client.runtime.handle().clone(),
            outgoing,
            call: Some(call),
            incoming: None,
            framer,
            model: ModelInfo::default(),
            failure,
        }
    }

    /// The server's greeting.
    pub(crate) fn model(&self) -> &ModelInfo {
        &self.model
    }

    pub(crate) fn round_trips(&self) -> u64 {
        self.framer.round_trips()
    }

    async fn next_payload(&mut self) -> Result<Bytes, Status> {
        // A frame out of place is a fault of the connection, not a refusal.
        let broken = |status: Status| Status::internal(root_cause(&status));
        if let Some(call) = self.call.take() {
            let response = call
                .await
                .map_err(|error| Status::from_error(error.into()))??;
            self.incoming = Some(response.into_inner());
            let greeting = self.next_frame().await?;
            let Body::Model(model) = self.framer.open(greeting).map_err(broken)? else {
                return Err(Status::internal("the server sent no greeting"));
            };
            self.model = made_printable(model);
        }
        let frame = self.next_frame().await?;
        self.framer.open_payload(frame).map_err(broken)
    }

    async fn next_frame(&mut self) -> Result<Frame, Status> {
        let ended = || Status::unavailable("the server ended the session");
        self.incoming
            .as_mut()
            .ok_or_else(ended)?
            .message()
            .await?
            .ok_or_else(ended)
    }
}

impl Channel for GrpcChannel {
    fn send(&mut self, message: Vec<u8>) -> Result<(), Closed> {
        // If the stream is gone, the next read says why.
        _ = self
            .outgoing
            .send(self.framer.wrap(Body::Payload(message.into())));
        Ok(())
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        self.runtime
            .clone()
            .block_on(self.next_payload())
            .map_err(|status| {
                self.incoming = None;
                _ = self.failure.0.set(status);
                Closed
            })
    }
}

impl Failure {
    /// The transport's reason for a protocol's `error`, if it has one.
    pub(crate) fn explain(&self, error: onn_inference::Error) -> Error {
        self.0
            .get()
            .map_or(Error::Protocol(error), |status| status.clone().into())
    }
}
