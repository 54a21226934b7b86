//! A server, and how to deal with it.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use onn_inference::LoadedHint;
use onn_proto::{DEFAULT_ADDRESS, ModelInfo};

use crate::connection::Connection;
use crate::retry::Retries;
use crate::target::Target;
use crate::{CancellationToken, Error, Fingerprint, HintCache, ServedModel, Session, Tokenizer};

/// One server, and the settings of the sessions with it. Each session makes its own connection.
#[derive(Clone)]
pub struct Client {
    pub(crate) target: Target,
    pub(crate) hint_cache: Option<HintCache>,
    /// The hint that a session loaded last, for another of the same model to share.
    pub(crate) loaded_hint: Arc<Mutex<Option<LoadedHint>>>,
    /// Likewise. Its texts then take turns, whichever session they are for.
    pub(crate) loaded_tokenizer: Arc<Mutex<Option<Arc<Tokenizer>>>>,
    pub(crate) timeout: Duration,
    pub(crate) retries: u32,
    pub(crate) expected: Option<Fingerprint>,
    pub(crate) cancellation: CancellationToken,
    pub(crate) observer: Arc<dyn Fn(Event<'_>) + Send + Sync>,
}

/// What happens within a call, for [`Client::with_observer`]. None of it depends on an answer.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// More of a model's hint has arrived.
    HintProgress {
        /// Bytes so far.
        received: u64,
        /// Bytes in all.
        size: u64,
    },
    /// The hint could not be cached. The session works, but the next downloads it again.
    HintNotCached(&'a io::Error),
    /// Nor could the tokenizer.
    TokenizerNotCached(&'a io::Error),
    /// The call failed for this reason, and will be made again on a new connection.
    Reconnecting(&'a Error),
}

impl Client {
    /// The default of [`Client::with_timeout`], a little over the time that a server queues a request.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(330);
    /// The default of [`Client::with_retries`].
    pub const DEFAULT_RETRIES: u32 = 6;

    /// The server that made a credentials file with `onn-server invite`, over mutual TLS.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or holds no valid credentials.
    pub fn invited(credentials: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(None, Some(credentials.as_ref()))
    }

    /// The server at `HOST:PORT` on this machine, without TLS.
    ///
    /// # Errors
    ///
    /// If the `address` is not of that form. Nothing is dialled yet.
    pub fn connect(address: &str) -> Result<Self, Error> {
        Self::new(Some(address), None)
    }

    /// The server at `address`, or else where the `credentials` say, or else at [`DEFAULT_ADDRESS`].
    ///
    /// Without credentials, only a loopback address is ever dialled.
    ///
    /// # Errors
    ///
    /// If the address is not `HOST:PORT`, or the credentials cannot be used. Nothing is dialled
    /// yet.
    pub fn new(address: Option<&str>, credentials: Option<&Path>) -> Result<Self, Error> {
        let target = match credentials {
            Some(path) => Target::invited(path, address)?,
            None => Target::local(address.unwrap_or(DEFAULT_ADDRESS))?,
        };
        Ok(Self {
            target,
            hint_cache: onn_console::default_cache_folder().map(HintCache::new),
            loaded_hint: Arc::default(),
            loaded_tokenizer: Arc::default(),
            timeout: Self::DEFAULT_TIMEOUT,
            retries: Self::DEFAULT_RETRIES,
            expected: None,
            cancellation: CancellationToken::new(),
            observer: Arc::new(|_| {}),
        })
    }

    /// Keeps hints and tokenizers in `cache` in place of the user's cache folder, or with `None` nowhere.
    pub fn with_hint_cache(self, hint_cache: Option<HintCache>) -> Self {
        Self { hint_cache, ..self }
    }

    /// Waits so long for each message of at most 1 MiB, since a busy server may queue a request.
    /// One that does not even answer pings is given up after 35 s.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Makes a call again up to so many times after a [transient](Error::is_transient) error, with
    /// pauses that double from 0.1 s to 5 s. The server may charge for a batch each time.
    pub fn with_retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// Refuses a model that the server does not claim to have this `fingerprint`. Only a
    /// [proof](Client::disclose) tests that claim.
    pub fn expecting(self, fingerprint: impl Into<Option<Fingerprint>>) -> Self {
        Self {
            expected: fingerprint.into(),
            ..self
        }
    }

    /// Once `cancellation` is cancelled, every call fails at its next wait for the server. A batch that
    /// is under way has been charged, and is lost.
    pub fn with_cancellation(self, cancellation: CancellationToken) -> Self {
        Self {
            cancellation,
            ..self
        }
    }

    /// Tells `observer` of each [`Event`], on the session's thread.
    pub fn with_observer(self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self {
            observer: Arc::new(observer),
            ..self
        }
    }

    /// The server's address.
    pub fn address(&self) -> &str {
        &self.target.address
    }

    /// The server's models, its default first. A large [`Table`](crate::Table) is cut short, and the
    /// names in one are as the server wrote them.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, or refuses.
    pub fn models(&self) -> Result<Vec<ModelInfo>, Error> {
        Retries::at_first_contact(self).run(|| Connection::open(self, Arc::default())?.models())
    }

    /// One of those, with the whole of its table.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, refuses, has no such model, or makes an offer that is not
    /// valid.
    pub fn describe(&self, model: &str) -> Result<ModelInfo, Error> {
        Session::describe(self, model)
    }

    /// What a session would know of the named model, or else of the server's default. It gets no hint.
    ///
    /// # Errors
    ///
    /// As [`Client::open`], but for the hint.
    pub fn served_model(&self, model: Option<&str>) -> Result<ServedModel, Error> {
        Session::model_alone(self, model.unwrap_or_default())
    }

    /// Opens a session with the named model, or else the server's default, and gets its hint and tokenizer.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, refuses or breaks the protocol, if the model is not the
    /// [expected](Client::expecting) one, or if its hint or tokenizer fails its check.
    pub fn open(&self, model: Option<&str>) -> Result<Session, Error> {
        Session::open(self.clone(), model.unwrap_or_default())
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("address", &self.address())
            .field("hint_cache", &self.hint_cache)
            .finish_non_exhaustive()
    }
}
