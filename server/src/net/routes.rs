//! The gRPC services on the port: inference, health and reflection.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper::{Request, Response};
use onn_proto::InferenceServer;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::BoxFuture;
use tonic::server::NamedService;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};
use tonic_reflection::server::Builder;

use super::rpc::Rpc;
use crate::Shared;
use crate::peer::Peer;
use crate::refusal::Refusal;

/// Bytes in all the messages of any call but a session.
const SMALL_CALL_BYTES: usize = 4096;
const SMALL_CALL_FRAMES: usize = 64;

const SESSION: &str = "/onn.v1.Inference/Session";

type Reply = BoxFuture<Response<Body>, Infallible>;

struct Route {
    name: &'static str,
    call: Box<dyn Fn(Request<Body>) -> Reply + Send + Sync>,
}

#[derive(Clone)]
pub(super) struct Routes {
    pub(super) shared: Arc<Shared>,
    public: Arc<[Route]>,
}

impl Routes {
    pub(super) fn new(shared: Arc<Shared>, health: HealthReporter) -> Result<Self> {
        let reflection = || {
            Builder::configure()
                .register_encoded_file_descriptor_set(onn_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let health = HealthServer::new(HealthService::from_health_reporter(health));
        let v1 = reflection().build_v1()?;
        let v1alpha = reflection().build_v1alpha()?;
        let public = Arc::new([
            Route::new(health.max_decoding_message_size(SMALL_CALL_BYTES)),
            Route::new(v1.max_decoding_message_size(SMALL_CALL_BYTES)),
            Route::new(v1alpha.max_decoding_message_size(SMALL_CALL_BYTES)),
        ]);
        Ok(Self { shared, public })
    }

    /// The services of one connection. Inference exists only for a `peer`.
    pub(super) fn service(
        self,
        peer: Result<Arc<Peer>, Refusal>,
    ) -> impl Service<Request<Incoming>, Response = Response<Body>, Error = Infallible, Future = Reply>
    {
        let inference = peer.map(|peer| {
            let server = InferenceServer::new(Rpc(peer));
            Route::new(server.max_decoding_message_size(onn_proto::MAX_GRPC_MESSAGE))
        });
        service_fn(move |request: Request<Incoming>| {
            let name = request.uri().path().split('/').nth(1);
            let public = self.public.iter().find(|route| name == Some(route.name));
            match public.map_or(inference.as_ref(), Ok) {
                Ok(route) if request.uri().path() == SESSION => {
                    (route.call)(request.map(Body::new))
                }
                Ok(route) => (route.call)(request.map(small_call)),
                Err(refusal) => reply(self.shared.refuse("(stranger)", refusal.clone())),
            }
        })
    }
}

impl Route {
    fn new<S>(service: S) -> Self
    where
        S: tonic::codegen::Service<Request<Body>, Future = Reply>,
        S: NamedService + Clone + Send + Sync + 'static,
    {
        Self {
            name: S::NAME,
            // Generated services are always ready.
            call: Box::new(move |request| service.clone().call(request)),
        }
    }
}

/// Reads the body as it arrives, so that a call whose replies are not read cannot fill its window.
fn small_call(body: Incoming) -> Body {
    let (frames, queue) = mpsc::channel(SMALL_CALL_FRAMES);
    let mut body = Limited::new(body, SMALL_CALL_BYTES);
    tokio::spawn(async move {
        while let Some(frame) = body.frame().await {
            let has_failed = frame.is_err();
            if frames.try_send(frame).is_err() || has_failed {
                break;
            }
        }
    });
    Body::new(StreamBody::new(ReceiverStream::new(queue)))
}

fn reply(status: Status) -> Reply {
    Box::pin(async { Ok(status.into_http()) })
}
