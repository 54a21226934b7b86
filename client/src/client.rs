//! The connection to a server.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use onn_console::printable;
use onn_proto::{HintRequest, InferenceClient, ModelInfo, ModelsRequest};
use tokio::runtime::{self, Runtime};
use tonic::transport::{Channel, Endpoint, Uri};

use crate::error::root_cause;
use crate::meter::{Meter, MeteredSocket};
use crate::{Error, HintCache, Session};

/// The time allowed for connecting, and for the server's first reply to each call.
const PATIENCE: Duration = Duration::from_secs(20);

/// A connection to one server. Clones share it.
#[derive(Clone)]
pub struct Client {
    /// One thread that does nothing but move bytes.
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) rpc: InferenceClient<Channel>,
    pub(crate) meter: Arc<Meter>,
    pub(crate) hint_cache: Option<HintCache>,
    hint_progress: Arc<dyn Fn(u64, u64) + Send + Sync>,
}

impl Client {
    /// Connects to `HOST:PORT`. Hints are kept in the user's cache folder.
    pub fn connect(address: &str) -> Result<Self, Error> {
        let unreachable = |error: &(dyn std::error::Error + 'static)| Error::Unreachable {
            address: address.into(),
            reason: root_cause(error),
        };
        let endpoint = endpoint(address).ok_or_else(|| Error::Address(address.into()))?;
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("onn-network")
            .enable_all()
            .build()
            .map_err(|error| unreachable(&error))?;
        let meter = Arc::new(Meter::default());
        let target = (address.to_owned(), meter.clone());
        let connector = tower::service_fn(move |_| {
            let (address, meter) = target.clone();
            async move {
                MeteredSocket::connect(&address, meter)
                    .await
                    .map(TokioIo::new)
            }
        });
        let channel = runtime
            .block_on(endpoint.connect_with_connector(connector))
            .map_err(|error| unreachable(&error))?;
        Ok(Self {
            runtime: Arc::new(runtime),
            rpc: InferenceClient::new(channel)
                .max_decoding_message_size(onn_proto::MAX_GRPC_MESSAGE),
            meter,
            hint_cache: onn_console::default_cache_folder().map(HintCache::new),
            hint_progress: Arc::new(|_, _| {}),
        })
    }

    /// Keeps hints in `cache`, or with `None` downloads them for every session.
    pub fn with_hint_cache(self, hint_cache: Option<HintCache>) -> Self {
        Self { hint_cache, ..self }
    }

    /// Calls `report` with the bytes received and the bytes in all, while a hint downloads.
    pub fn with_hint_progress(self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self {
            hint_progress: Arc::new(report),
            ..self
        }
    }

    /// The server's models, its default first.
    pub fn models(&self) -> Result<Vec<ModelInfo>, Error> {
        let list = self
            .runtime
            .block_on(self.rpc.clone().models(ModelsRequest {}))?;
        Ok(list
            .into_inner()
            .models
            .into_iter()
            .map(made_printable)
            .collect())
    }

    /// Opens a session with the named model, or else the server's default, and gets its hint.
    pub fn open(&self, model: Option<&str>) -> Result<Session, Error> {
        Session::open(self.clone(), model.unwrap_or_default())
    }

    /// Stops at `size` bytes. The caller verifies them.
    pub(crate) fn download_hint(&self, digest: &[u8; 32], size: u64) -> Result<Vec<u8>, Error> {
        self.runtime.block_on(async {
            let request = HintRequest {
                digest: digest.to_vec().into(),
            };
            let mut chunks = self.rpc.clone().hint(request).await?.into_inner();
            let mut hint = Vec::new();
            while (hint.len() as u64) < size
                && let Some(chunk) = chunks.message().await?
            {
                hint.extend_from_slice(&chunk.data);
                (self.hint_progress)(hint.len() as u64, size);
            }
            Ok(hint)
        })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("hint_cache", &self.hint_cache)
            .finish_non_exhaustive()
    }
}

fn endpoint(address: &str) -> Option<Endpoint> {
    let uri = Uri::builder()
        .scheme("http")
        .authority(address)
        .path_and_query("/")
        .build()
        .ok()?;
    uri.port()?;
    Some(
        Endpoint::from(uri)
            .connect_timeout(PATIENCE)
            .timeout(PATIENCE)
            .initial_stream_window_size(onn_proto::WINDOW_BYTES)
            .initial_connection_window_size(onn_proto::WINDOW_BYTES)
            .max_frame_size(onn_proto::HTTP2_FRAME_BYTES),
    )
}

pub(crate) fn made_printable(mut model: ModelInfo) -> ModelInfo {
    for text in [
        &mut model.name,
        &mut model.notice,
        &mut model.protocol,
        &mut model.reveal,
        &mut model.input,
    ] {
        *text = printable(&*text);
    }
    model
}
