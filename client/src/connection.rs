//! One HTTP/2 connection, and the deadlines of whatever waits on it.

use std::future;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use onn_proto::{HintRequest, InferenceClient, ModelInfo, ModelsRequest};
use tokio::runtime::{self, Runtime};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tonic::Status;
use tonic::transport::{Channel, Endpoint};

use crate::alert::Alert;
use crate::error::root_cause;
use crate::meter::Meter;
use crate::model::made_printable;
use crate::{CancellationToken, Client, Error};

/// The longest wait for what a live server does at once: accepting, TLS, and answering a ping.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(20);

/// The silence after which the server is pinged. Pings also keep a firewall's mapping alive.
const PING_AFTER: Duration = Duration::from_secs(15);

/// A wait goes on past its timeout, so many times at most, while so many bytes leave in each.
const UPLOAD_EXTENSIONS: u32 = 16;
const UPLOAD_PROGRESS: u64 = 1 << 20;

pub(crate) struct Connection {
    /// One thread that does nothing but move bytes. Dropping it closes the socket there and then.
    runtime: Option<Runtime>,
    rpc: InferenceClient<Channel>,
    meter: Arc<Meter>,
    alert: Alert,
    timeout: Duration,
    cancellation: CancellationToken,
}

/// Why a wait failed.
#[derive(Clone)]
pub(crate) enum Fault {
    Status(Status),
    Stalled(Duration),
    Cancelled,
}

impl Connection {
    /// Takes TCP's round trip and that of TLS. HTTP/2 needs none.
    pub(crate) fn open(client: &Client, meter: Arc<Meter>) -> Result<Self, Error> {
        let target = &client.target;
        let patience = PROMPT_TIMEOUT.min(client.timeout);
        let addresses = target.resolve()?;
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("onn-network")
            .enable_all()
            .build()
            .map_err(|error| target.unreachable(error))?;
        let socket = runtime.block_on(target.dial(&addresses, patience, meter.clone()))?;
        meter.add_round_trips(target.is_encrypted().into());

        // The channel would reconnect by itself, and a session cannot move to another socket.
        let alert = Alert::default();
        let mut socket = Some(TokioIo::new(alert.watch(socket)));
        let connector = tower::service_fn(move |_| {
            let closed = || io::Error::other("the server closed it");
            future::ready(socket.take().ok_or_else(closed))
        });
        let endpoint = Endpoint::from_shared(format!("http://{}", target.authority))
            .map_err(|_| Error::Address(target.address.clone()))?
            .http2_keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PROMPT_TIMEOUT)
            .initial_stream_window_size(onn_proto::WINDOW_BYTES)
            .initial_connection_window_size(onn_proto::WINDOW_BYTES)
            .max_frame_size(onn_proto::HTTP2_FRAME_BYTES);
        let channel = runtime
            .block_on(endpoint.connect_with_connector(connector))
            .map_err(|error| {
                alert
                    .status()
                    .map_or(Error::Transport(root_cause(&error)), Error::from)
            })?;
        Ok(Self {
            runtime: Some(runtime),
            rpc: InferenceClient::new(channel)
                .max_decoding_message_size(onn_proto::MAX_GRPC_MESSAGE),
            meter,
            alert,
            timeout: client.timeout,
            cancellation: client.cancellation.clone(),
        })
    }

    pub(crate) fn rpc(&self) -> InferenceClient<Channel> {
        self.rpc.clone()
    }

    pub(crate) fn meter(&self) -> &Meter {
        &self.meter
    }

    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> Option<JoinHandle<T>> {
        Some(self.runtime.as_ref()?.spawn(task))
    }

    pub(crate) fn close(&mut self) {
        self.runtime = None;
    }

    /// Waits for one message.
    pub(crate) fn wait<T>(
        &self,
        message: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Fault> {
        let closed = || Fault::Status(Status::internal("it is closed"));
        let runtime = self.runtime.as_ref().ok_or_else(closed)?;
        let waiting = self.cancellation.run_until_cancelled(async {
            let mut message = pin!(message);
            for _ in 0..=UPLOAD_EXTENSIONS {
                let sent = self.meter.usage().bytes_sent;
                if let Ok(result) = timeout(self.timeout, &mut message).await {
                    return result
                        .map_err(|status| Fault::Status(self.alert.status().unwrap_or(status)));
                }
                if self.meter.usage().bytes_sent - sent < UPLOAD_PROGRESS {
                    break;
                }
            }
            Err(Fault::Stalled(self.timeout))
        });
        runtime.block_on(waiting).unwrap_or(Err(Fault::Cancelled))
    }

    pub(crate) fn models(&self) -> Result<Vec<ModelInfo>, Error> {
        let list = self.wait(self.rpc().models(ModelsRequest {}))?.into_inner();
        Ok(list.models.into_iter().map(made_printable).collect())
    }

    /// Stops at `size` bytes, and reports those received on the way. The caller verifies them.
    pub(crate) fn download(
        &self,
        kind: Download,
        digest: &[u8; 32],
        size: u64,
        progress: impl Fn(u64),
    ) -> Result<Vec<u8>, Error> {
        let request = HintRequest {
            digest: digest.to_vec().into(),
        };
        let (response, name) = match kind {
            Download::Hint => (self.wait(self.rpc().hint(request)), "hint"),
            Download::Tokenizer => (self.wait(self.rpc().tokenizer(request)), "tokenizer"),
        };
        let mut chunks = response?.into_inner();
        self.meter.add_round_trips(1);
        // With room for the last chunk's excess, it is never moved, and so never held twice.
        let mut file = Vec::with_capacity(size as usize + onn_proto::MAX_GRPC_MESSAGE);
        while (file.len() as u64) < size {
            // One deadline covers a whole payload's worth, however finely the server cuts it.
            let goal = size.min((file.len() + onn_proto::MAX_PAYLOAD) as u64);
            self.wait(async {
                while (file.len() as u64) < goal {
                    let cut_short = || Status::internal(format!("the {name} was cut short"));
                    file.extend_from_slice(&chunks.message().await?.ok_or_else(cut_short)?.data);
                }
                Ok(())
            })?;
            progress(file.len() as u64);
        }
        Ok(file)
    }
}

/// What a server gives out apart from a session.
pub(crate) enum Download {
    Hint,
    Tokenizer,
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Status(status) => status.into(),
            Fault::Stalled(time) => Error::Stalled(time),
            Fault::Cancelled => Error::Cancelled,
        }
    }
}
