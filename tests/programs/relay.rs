//! A go-between for the real programs, which spoils one chosen frame. It holds the credentials, so
//! the client reaches it in the clear.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use onn_proto::{
    Body, Credentials, Frame, HintChunk, HintRequest, Inference, InferenceClient, InferenceServer,
    MAX_PAYLOAD, ModelList, ModelsRequest, Purpose,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{self, Channel};
use tonic::{Request, Response, Status, Streaming};

use crate::harness::Server;
use crate::probe::{RUNTIME, connect};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sender {
    Client,
    Server,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Truncate,
    Repeat,
    /// Swaps it with the next frame, or gives it that number if the next does not come without it.
    Reorder,
    Oversize,
    /// Holds back this frame and all that follow.
    Stall,
}

#[derive(Clone)]
pub struct Relay {
    pub address: String,
    credentials: Credentials,
    server: Arc<Mutex<String>>,
    /// The servers that take the sessions of some purposes in its place.
    vouching: Arc<Mutex<Vec<(Purpose, String)>>>,
    armed: Arc<Mutex<Option<(Sender, u64, Fault)>>>,
}

type Frames = UnboundedReceiverStream<Result<Frame, Status>>;

impl Relay {
    pub fn new(server: &Server, credentials: Credentials) -> Self {
        let _context = RUNTIME.enter();
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let relay = Self {
            address: incoming.local_addr().unwrap().to_string(),
            credentials,
            server: Arc::new(Mutex::new(server.address.clone())),
            vouching: Arc::default(),
            armed: Arc::default(),
        };
        let service = InferenceServer::new(relay.clone());
        let incoming = incoming.with_nodelay(Some(true));
        RUNTIME.spawn(transport::Server::builder().serve_with_incoming(service, incoming));
        relay
    }

    pub fn lead_to(&self, server: &Server) {
        self.server.lock().unwrap().clone_from(&server.address);
    }

    /// Lets other servers claim a fingerprint and give proofs. All then seem to have one revision.
    pub fn vouch_with(&self, claiming: &Server, proving: &Server) {
        *self.vouching.lock().unwrap() = vec![
            (Purpose::Commitment, claiming.address.clone()),
            (Purpose::Disclosure, proving.address.clone()),
        ];
    }

    /// The fault strikes once.
    pub fn arm(&self, sender: Sender, frame: u64, fault: Fault) {
        *self.armed.lock().unwrap() = Some((sender, frame, fault));
    }

    pub fn has_struck(&self) -> bool {
        self.armed.lock().unwrap().is_none()
    }

    async fn upstream(&self, purpose: Purpose) -> Result<InferenceClient<Channel>, Status> {
        let vouching = self.vouching.lock().unwrap().clone();
        let other = vouching.into_iter().find(|&(own, _)| own == purpose);
        let address = other.map_or_else(
            || self.server.lock().unwrap().clone(),
            |(_, address)| address,
        );
        connect(&address, Some(&self.credentials)).await
    }

    fn pass(
        &self,
        sender: Sender,
        mut from: impl Stream<Item = Result<Frame, Status>> + Unpin + Send + 'static,
    ) -> Frames {
        let hides_revision = !self.vouching.lock().unwrap().is_empty();
        let ((to, frames), armed) = (mpsc::unbounded_channel(), self.armed.clone());
        RUNTIME.spawn(async move {
            while let Some(next) = from.next().await {
                let mut frame = match next {
                    Ok(frame) => frame,
                    Err(status) => return drop(to.send(Err(forwarded(status)))),
                };
                let is_chosen =
                    |chosen: &mut (_, _, _)| (chosen.0, chosen.1) == (sender, frame.sequence);
                let fault = armed
                    .lock()
                    .unwrap()
                    .take_if(is_chosen)
                    .map(|chosen| chosen.2);
                match (fault, &mut frame.body) {
                    (None, Some(Body::Model(model))) if hides_revision => model.revision.clear(),
                    (None, _) => {}
                    (Some(Fault::Truncate), Some(Body::Payload(bytes))) if !bytes.is_empty() => {
                        bytes.truncate(bytes.len() / 2);
                    }
                    (Some(Fault::Truncate), body) => *body = None,
                    (Some(Fault::Oversize), body) => {
                        *body = Some(Body::Payload(vec![0; MAX_PAYLOAD + 1].into()));
                    }
                    (Some(Fault::Repeat), _) => _ = to.send(Ok(frame.clone())),
                    (Some(Fault::Reorder), _) => {
                        match tokio::time::timeout(Duration::from_millis(10), from.next()).await {
                            Ok(Some(later)) => _ = to.send(later),
                            _ => frame.sequence += 1,
                        }
                    }
                    (Some(Fault::Stall), _) => {
                        while let Some(Ok(_)) = from.next().await {}
                        return;
                    }
                }
                _ = to.send(Ok(frame));
            }
        });
        frames.into()
    }
}

/// As a load balancer reports a server that has gone.
fn forwarded(status: Status) -> Status {
    match std::error::Error::source(&status) {
        Some(_) => Status::unavailable("the server has gone"),
        None => status,
    }
}

#[tonic::async_trait]
impl Inference for Relay {
    type SessionStream = Frames;
    type HintStream = Streaming<HintChunk>;
    type TokenizerStream = Streaming<HintChunk>;

    async fn session(
        &self,
        request: Request<Streaming<Frame>>,
    ) -> Result<Response<Frames>, Status> {
        let mut requests = request.into_inner();
        let first = requests.message().await?;
        let purpose = match first.as_ref().and_then(|frame| frame.body.as_ref()) {
            Some(Body::Opening(opening)) => opening.purpose(),
            _ => Purpose::Queries,
        };
        let requests = tokio_stream::iter(first.map(Ok)).chain(requests);
        let requests = self.pass(Sender::Client, requests).map_while(Result::ok);
        let replies = self
            .upstream(purpose)
            .await?
            .session(requests)
            .await
            .map_err(forwarded)?;
        Ok(Response::new(
            self.pass(Sender::Server, replies.into_inner()),
        ))
    }

    async fn hint(
        &self,
        request: Request<HintRequest>,
    ) -> Result<Response<Self::HintStream>, Status> {
        self.upstream(Purpose::Queries)
            .await?
            .hint(request.into_inner())
            .await
            .map_err(forwarded)
    }

    async fn tokenizer(
        &self,
        _: Request<HintRequest>,
    ) -> Result<Response<Self::TokenizerStream>, Status> {
        Err(Status::unimplemented("no model of text is relayed"))
    }

    async fn models(&self, _: Request<ModelsRequest>) -> Result<Response<ModelList>, Status> {
        self.upstream(Purpose::Queries)
            .await?
            .models(ModelsRequest {})
            .await
    }
}
