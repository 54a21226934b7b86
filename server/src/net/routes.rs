//! The gRPC services on the port: inference, health and reflection.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper::{Request, Response};
use onn_proto::InferenceServer;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::BoxFuture;
use tonic::server::NamedService;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};
use tonic_reflection::server::Builder;

use super::peer::Peer;
use super::rpc::Rpc;
use crate::Shared;
use crate::refusal::Refusal;

/// Bytes in a message to a service that needs no credentials.
const PUBLIC_MESSAGE_BYTES: usize = 4096;

type Reply = BoxFuture<Response<Body>, Infallible>;

struct Route {
    name: &'static str,
    call: Box<dyn Fn(Request<Incoming>) -> Reply + Send + Sync>,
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
        let (v1, v1alpha) = (reflection().build_v1()?, reflection().build_v1alpha()?);
        let public = Arc::new([
            Route::new(health.max_decoding_message_size(PUBLIC_MESSAGE_BYTES)),
            Route::new(v1.max_decoding_message_size(PUBLIC_MESSAGE_BYTES)),
            Route::new(v1alpha.max_decoding_message_size(PUBLIC_MESSAGE_BYTES)),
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
                Ok(route) => (route.call)(request),
                Err(refusal) => reply(self.shared.refuse("(stranger)", refusal.clone())),
            }
        })
    }
}

impl Route {
    fn new<S>(service: S) -> Self
    where
        S: tonic::codegen::Service<Request<Incoming>, Future = Reply>,
        S: NamedService + Clone + Send + Sync + 'static,
    {
        Self {
            name: S::NAME,
            // Generated services are always ready.
            call: Box::new(move |request| service.clone().call(request)),
        }
    }
}

fn reply(status: Status) -> Reply {
    Box::pin(async { Ok(status.into_http()) })
}
