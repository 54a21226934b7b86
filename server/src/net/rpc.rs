//! The gRPC methods of `onn.proto`, for one admitted connection.

use std::sync::Arc;

use bytes::Bytes;
use onn_proto::{
    Body, Frame, Framer, HintChunk, HintRequest, Inference, ModelList, ModelsRequest, Purpose,
};
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use crate::peer::Peer;
use crate::refusal::Refusal;
use crate::session;

const _: () = assert!(onn_ot::MAX_MESSAGE <= onn_proto::MAX_PAYLOAD);

/// Small, since each download keeps a copy of a chunk or two.
const HINT_CHUNK_BYTES: usize = 1 << 18;

pub(super) struct Rpc(pub(super) Arc<Peer>);

#[tonic::async_trait]
impl Inference for Rpc {
    type SessionStream = BoxStream<Frame>;
    type HintStream = BoxStream<HintChunk>;
    type TokenizerStream = BoxStream<HintChunk>;

    async fn session(
        &self,
        request: Request<Streaming<Frame>>,
    ) -> Result<Response<Self::SessionStream>, Status> {
        self.reply(self.open(request.into_inner()).await)
    }

    async fn hint(
        &self,
        request: Request<HintRequest>,
    ) -> Result<Response<Self::HintStream>, Status> {
        let hint = self.0.shared.catalog.hint(&request.get_ref().digest);
        self.reply(self.download("hint", hint).await)
    }

    async fn tokenizer(
        &self,
        request: Request<HintRequest>,
    ) -> Result<Response<Self::TokenizerStream>, Status> {
        let file = self.0.shared.catalog.tokenizer(&request.get_ref().digest);
        self.reply(self.download("tokenizer", file).await)
    }

    async fn models(&self, _: Request<ModelsRequest>) -> Result<Response<ModelList>, Status> {
        self.reply(self.queries_left().await.map(|queries_left| ModelList {
            models: self.0.shared.catalog.list(queries_left),
        }))
    }
}

impl Rpc {
    async fn open(
        &self,
        mut incoming: Streaming<Frame>,
    ) -> Result<<Self as Inference>::SessionStream, Refusal> {
        let shared = &self.0.shared;
        let mut framer = Framer::server();
        // Before anything is read, so that the limit on sessions also bounds what is buffered.
        let seat = self.0.seat_session()?;
        let greeting = tokio::time::timeout(shared.limits.stall_timeout, incoming.message())
            .await
            .map_err(|_| Refusal::Stalled)?
            .and_then(|frame| frame.map(|frame| framer.open(frame)).transpose())
            .map_err(Refusal::of_frame)?;
        let Some(Body::Opening(opening)) = greeting else {
            return Err(Refusal::Malformed(
                "a session must start with an opening".into(),
            ));
        };
        if opening.version != onn_proto::VERSION {
            return Err(Refusal::Version(opening.version));
        }
        self.0.check()?;
        let entry = shared.catalog.find(&opening.model)?;
        let purpose = Purpose::try_from(opening.purpose)
            .map_err(|error| Refusal::Malformed(error.to_string()))?;
        session::spawn(self.0.clone(), seat, entry, purpose, incoming, framer)
    }

    /// Only a caller who may have the `file` learns whether there is one.
    async fn download(
        &self,
        kind: &'static str,
        file: Option<Bytes>,
    ) -> Result<BoxStream<HintChunk>, Refusal> {
        self.queries_left().await?;
        let seat = self.0.seat_download()?;
        let file = file.ok_or(Refusal::NoDownload(kind))?;
        let peer = self.0.clone();
        let chunks = (0..file.len()).step_by(HINT_CHUNK_BYTES).map(move |start| {
            let _held = &seat;
            peer.caller
                .check()
                .map_err(|refusal| peer.refuse(refusal))?;
            let data = file.slice(start..file.len().min(start + HINT_CHUNK_BYTES));
            Ok(HintChunk { data })
        });
        Ok(Box::pin(tokio_stream::iter(chunks)))
    }

    /// It asks the ledger, and so fails for a client that has just been revoked.
    async fn queries_left(&self) -> Result<Option<u64>, Refusal> {
        self.0.check()?;
        let caller = self.0.caller.clone();
        let account = tokio::task::spawn_blocking(move || caller.account()).await;
        Ok(account
            .map_err(|_| Refusal::NoLedger)??
            .map(|account| account.left()))
    }

    fn reply<T>(&self, outcome: Result<T, Refusal>) -> Result<Response<T>, Status> {
        outcome
            .map(Response::new)
            .map_err(|refusal| self.0.refuse(refusal))
    }
}
