//! The gRPC methods.

use std::vec;

use onn_proto::{
    Body, Frame, Framer, HintChunk, HintRequest, Inference, ModelList, ModelsRequest, Opening,
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::channel::GrpcChannel;
use crate::{Catalog, Entry, session};

const _: () = assert!(onn_ot::MAX_MESSAGE <= onn_proto::MAX_PAYLOAD);

pub(crate) struct Rpc {
    catalog: Catalog,
}

impl Rpc {
    pub(crate) fn new(catalog: Catalog) -> Self {
        Self { catalog }
    }

    fn admit(&self, opening: &Opening) -> Result<&Entry, Status> {
        if opening.version != onn_proto::VERSION {
            return Err(Status::failed_precondition(format!(
                "the client speaks protocol version {} and the server version {}; upgrade the older one",
                opening.version,
                onn_proto::VERSION
            )));
        }
        self.catalog.find(&opening.model).ok_or_else(|| {
            let names: Vec<_> = self
                .catalog
                .entries()
                .iter()
                .map(|entry| entry.info.name.as_str())
                .collect();
            // A status travels in a header, so it must stay short.
            Status::not_found(format!(
                "it has no model {:.64}; choose from {:.512}",
                opening.model,
                names.join(", ")
            ))
        })
    }
}

#[tonic::async_trait]
impl Inference for Rpc {
    type SessionStream = ReceiverStream<Result<Frame, Status>>;
    type HintStream = tokio_stream::Iter<vec::IntoIter<Result<HintChunk, Status>>>;

    async fn session(
        &self,
        request: Request<Streaming<Frame>>,
    ) -> Result<Response<Self::SessionStream>, Status> {
        let (mut incoming, mut framer) = (request.into_inner(), Framer::server());
        let greeting = incoming
            .message()
            .await?
            .map(|frame| framer.open(frame))
            .transpose()?;
        let Some(Body::Opening(opening)) = greeting else {
            return Err(Status::invalid_argument(
                "a session must start with an opening",
            ));
        };
        let entry = self.admit(&opening)?.clone();
        let (channel, outgoing) = GrpcChannel::new(incoming, framer);
        session::spawn(entry, channel)
            .map_err(|_| Status::resource_exhausted("it is out of threads; try again later"))?;
        Ok(Response::new(outgoing))
    }

    async fn hint(
        &self,
        request: Request<HintRequest>,
    ) -> Result<Response<Self::HintStream>, Status> {
        let hint = self
            .catalog
            .hint(&request.get_ref().digest)
            .ok_or_else(|| Status::not_found("it has no such hint"))?;
        let chunks: Vec<_> = hint
            .chunks(onn_proto::MAX_PAYLOAD)
            .map(|chunk| {
                Ok(HintChunk {
                    data: hint.slice_ref(chunk),
                })
            })
            .collect();
        Ok(Response::new(tokio_stream::iter(chunks)))
    }

    async fn models(&self, _: Request<ModelsRequest>) -> Result<Response<ModelList>, Status> {
        let models = self
            .catalog
            .entries()
            .iter()
            .map(|entry| entry.info.clone())
            .collect();
        Ok(Response::new(ModelList { models }))
    }
}
