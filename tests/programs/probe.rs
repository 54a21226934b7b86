//! A client that takes one step at a time, never retries, and shows the statuses that it gets.

use std::io;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use hyper_util::rt::TokioIo;
use onn_inference::{ClientSession, Closed};
use onn_proto::{
    Body, Credentials, Frame, Framer, HintChunk, HintRequest, InferenceClient, ModelInfo,
    ModelsRequest, Opening,
};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status, Streaming};

use crate::harness::{Server, Site};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// One connection.
pub struct Probe(InferenceClient<Channel>);

pub struct Session {
    protocol: ClientSession<Stream>,
    status: Arc<OnceLock<Status>>,
}

pub struct Stream {
    outgoing: mpsc::UnboundedSender<Frame>,
    incoming: Streaming<Frame>,
    framer: Framer,
    status: Arc<OnceLock<Status>>,
    /// Runs when the next message has arrived, so in the middle of a request.
    pause: Option<Box<dyn FnOnce() + Send>>,
}

pub async fn connect(
    address: &str,
    credentials: Option<&Credentials>,
) -> Result<InferenceClient<Channel>, Status> {
    let endpoint = Endpoint::try_from(format!("http://{address}")).unwrap();
    let channel = match credentials {
        None => endpoint.connect().await,
        Some(credentials) => {
            let target = (address.to_owned(), credentials.tls_config().unwrap());
            let connector = tower::service_fn(move |_| {
                let (address, (config, name)) = target.clone();
                async move {
                    let socket = TcpStream::connect(address).await?;
                    socket.set_nodelay(true)?;
                    let tls = tokio_rustls::TlsConnector::from(config).connect(name, socket);
                    io::Result::Ok(TokioIo::new(tls.await?))
                }
            });
            endpoint.connect_with_connector(connector).await
        }
    };
    channel
        .map(InferenceClient::new)
        .map_err(|error| Status::unavailable(format!("{error:?}")))
}

impl Probe {
    pub fn anonymous(server: &Server) -> Self {
        Self(RUNTIME.block_on(connect(&server.address, None)).unwrap())
    }

    pub fn invited(site: &Site, server: &Server, name: &str) -> Self {
        Self(
            RUNTIME
                .block_on(connect(&server.address, Some(&site.credentials(name))))
                .unwrap(),
        )
    }

    pub fn models(&self) -> Result<Vec<ModelInfo>, Status> {
        Ok(RUNTIME
            .block_on(self.0.clone().models(ModelsRequest {}))?
            .into_inner()
            .models)
    }

    pub fn hint(&self, digest: [u8; 32]) -> Result<Vec<u8>, Status> {
        let digest = digest.to_vec().into();
        download(self.0.clone().hint(HintRequest { digest }))
    }

    pub fn tokenizer(&self, digest: [u8; 32]) -> Result<Vec<u8>, Status> {
        let digest = digest.to_vec().into();
        download(self.0.clone().tokenizer(HintRequest { digest }))
    }

    /// A session with the default model, ready for queries.
    pub fn open(&self) -> Result<Session, Status> {
        let mut session = self.open_without_hint()?;
        session.fetch_hint(self)?;
        Ok(session)
    }

    pub fn open_without_hint(&self) -> Result<Session, Status> {
        let ((outgoing, queue), mut framer) = (mpsc::unbounded_channel(), Framer::client());
        _ = outgoing.send(framer.wrap(Body::Opening(Opening {
            version: onn_proto::VERSION,
            ..Opening::default()
        })));
        let call = RUNTIME.block_on(self.0.clone().session(UnboundedReceiverStream::new(queue)));
        let mut incoming = call?.into_inner();
        framer.open(RUNTIME.block_on(incoming.message())?.unwrap())?;
        let status = Arc::<OnceLock<Status>>::default();
        let protocol = ClientSession::open(Stream {
            outgoing,
            incoming,
            framer,
            status: status.clone(),
            pause: None,
        });
        let protocol = protocol.map_err(|_| status.get().unwrap().clone())?;
        Ok(Session { protocol, status })
    }
}

fn download(
    call: impl Future<Output = Result<tonic::Response<Streaming<HintChunk>>, Status>>,
) -> Result<Vec<u8>, Status> {
    RUNTIME.block_on(async {
        let mut chunks = call.await?.into_inner();
        let mut file = Vec::new();
        while let Some(chunk) = chunks.message().await? {
            file.extend(chunk.data);
        }
        Ok(file)
    })
}

impl Session {
    pub fn fetch_hint(&mut self, probe: &Probe) -> Result<(), Status> {
        if let Some(digest) = self.hint_digest() {
            self.protocol.load_hint(probe.hint(digest)?).unwrap();
        }
        Ok(())
    }

    pub fn hint_digest(&self) -> Option<[u8; 32]> {
        self.protocol.offer().hint_digest()
    }

    /// One batch of so many grey images.
    pub fn classify(&mut self, images: usize) -> Result<Vec<onn_model::Answer>, Status> {
        let image = vec![128u8; self.protocol.offer().plan().sample_size()];
        let answers = self.protocol.classify(&vec![&image[..]; images]);
        let answers = answers.map_err(|_| self.status.get().unwrap().clone())?;
        Ok(answers.into_iter().map(Result::unwrap).collect())
    }

    /// The same, stopping for `pause` once the server has begun to reply.
    pub fn classify_with_pause(
        &mut self,
        images: usize,
        pause: impl FnOnce() + Send + 'static,
    ) -> Result<Vec<onn_model::Answer>, Status> {
        self.protocol.channel_mut().pause = Some(Box::new(pause));
        self.classify(images)
    }

    pub fn fetch_ahead(&mut self) -> Result<bool, Status> {
        self.protocol
            .fetch_ahead()
            .map_err(|_| self.status.get().unwrap().clone())
    }

    /// Stays silent until the server ends the session.
    pub fn wait_for_end(mut self) -> Result<(), Status> {
        assert!(onn_inference::Channel::receive(self.protocol.channel_mut()).is_err());
        Err(self.status.get().unwrap().clone())
    }
}

impl onn_inference::Channel for Stream {
    fn send(&mut self, message: Vec<u8>) -> Result<(), Closed> {
        _ = self
            .outgoing
            .send(self.framer.wrap(Body::Payload(message.into())));
        Ok(())
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        let frame = RUNTIME.block_on(self.incoming.message());
        if let Some(pause) = self.pause.take() {
            pause();
        }
        frame
            .and_then(|frame| frame.ok_or_else(|| Status::unknown("the stream ended")))
            .and_then(|frame| self.framer.open_payload(frame))
            .map_err(|status| {
                _ = self.status.set(status);
                Closed
            })
    }
}

#[track_caller]
pub fn assert_refused<T>(outcome: Result<T, Status>, code: Code, words: &str) {
    let status = outcome.err().expect("a refusal");
    assert!(
        status.code() == code && status.message().contains(words),
        "{status:?}"
    );
}
