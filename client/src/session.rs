//! A session with one model.

use std::fmt;
use std::path::Path;

use onn_inference::{ClientSession, Offer, Undecodable};
use onn_model::{Answer, Input, scan};
use onn_proto::ModelInfo;

use crate::channel::{Failure, GrpcChannel};
use crate::{Client, Error, Usage};

/// A session with one model, from [`Client::open`]. After an error in a query, open another.
pub struct Session {
    protocol: ClientSession<GrpcChannel>,
    failure: Failure,
    hint_round_trips: u64,
    cache_failure: Option<std::io::Error>,
    /// Last, so that the connection outlives the stream.
    client: Client,
}

impl Session {
    pub(crate) fn open(client: Client, model: &str) -> Result<Self, Error> {
        let failure = Failure::default();
        let channel = GrpcChannel::open(&client, model, failure.clone());
        let protocol = ClientSession::open(channel).map_err(|error| failure.explain(error))?;
        let mut session = Self {
            protocol,
            failure,
            hint_round_trips: 0,
            cache_failure: None,
            client,
        };
        if let Some(digest) = session.offer().hint_digest() {
            session.load_hint(&digest)?;
        }
        Ok(session)
    }

    /// Reads one scan and classifies it.
    pub fn classify_file(&mut self, path: impl AsRef<Path>) -> Result<Answer, Error> {
        let pixels = scan::load(path.as_ref(), self.input())?;
        Ok(self.classify(&[pixels])?.remove(0)?)
    }

    /// Classifies images as [`scan::load`] or [`scan::decode`] gives them for [`Session::input`].
    ///
    /// They form one batch, of at most [`Offer::batch_limit`] images; [`Offer::default_batch`] is a
    /// size that keeps memory modest. See [`Error::Undecodable`] before handling such a result.
    pub fn classify(
        &mut self,
        images: &[impl AsRef<[u8]>],
    ) -> Result<Vec<Result<Answer, Undecodable>>, Error> {
        let images: Vec<&[u8]> = images.iter().map(AsRef::as_ref).collect();
        self.protocol
            .classify(&images)
            .map_err(|error| self.failure.explain(error))
    }

    /// How the server describes the model.
    pub fn model(&self) -> &ModelInfo {
        self.protocol.channel().model()
    }

    /// The model's public plan, its protocol and its costs.
    pub fn offer(&self) -> &Offer {
        self.protocol.offer()
    }

    /// The size and colour that the model reads.
    pub fn input(&self) -> &Input {
        &self.offer().plan().input
    }

    /// The name of each class.
    pub fn labels(&self) -> &[String] {
        &self.offer().plan().output.labels
    }

    /// The session's round trips, and the bytes of its whole connection.
    pub fn usage(&self) -> Usage {
        self.client.meter.usage(
            self.protocol
                .channel()
                .round_trips()
                .saturating_add(self.hint_round_trips),
        )
    }

    /// Why the hint could not be cached, if so. The session works, but the next downloads it again.
    pub fn cache_failure(&self) -> Option<&std::io::Error> {
        self.cache_failure.as_ref()
    }

    fn load_hint(&mut self, digest: &[u8; 32]) -> Result<(), Error> {
        let size = self.offer().cost().hint_bytes;
        let cache = self.client.hint_cache.as_ref();
        let cached = cache.and_then(|cache| cache.read(digest, size));
        if cached.is_some_and(|hint| self.protocol.load_hint(&hint).is_ok()) {
            return Ok(());
        }
        let hint = self.client.download_hint(digest, size)?;
        self.hint_round_trips += 1;
        self.protocol.load_hint(&hint)?;
        self.cache_failure = cache.and_then(|cache| cache.write(digest, &hint).err());
        Ok(())
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("model", self.model())
            .finish_non_exhaustive()
    }
}
