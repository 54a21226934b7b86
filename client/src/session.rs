//! A session with one model, which outlives its connections.

use std::borrow::Borrow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use onn_inference::{ClientSession, Offer};
use onn_model::Answer;
use onn_proto::{ModelInfo, Purpose, Table};

use crate::channel::{Failure, GrpcChannel};
use crate::connection::{Connection, Download};
use crate::meter::Meter;
use crate::proofs::Claim;
use crate::retry::Retries;
use crate::sample::Content;
use crate::scan::{self, Pixels};
use crate::{Client, Error, Event, Fitting, NoAnswer, Reply, ServedModel, Usage};

/// A session with one model, from [`Client::open`]. Dropping it closes its connection at once.
pub struct Session {
    client: Client,
    model: Arc<ServedModel>,
    meter: Arc<Meter>,
    stream: Stream,
}

/// The protocol's state on one connection. Nothing of it is carried to the next.
struct Stream {
    protocol: ClientSession<GrpcChannel>,
    failure: Failure,
    has_failed: bool,
    queries_left: Option<u64>,
}

impl Session {
    pub(crate) fn open(client: Client, model: &str) -> Result<Self, Error> {
        Ok(Self::open_beside(client, model, 0)?.expect("a valid offer has room for one session"))
    }

    /// Opens a session, unless so many `others` of its size would leave it no memory.
    pub(crate) fn open_beside(
        client: Client,
        model: &str,
        others: usize,
    ) -> Result<Option<Self>, Error> {
        let meter = Arc::default();
        let opened = Retries::at_first_contact(&client).run(|| {
            let claim = client.claim(model)?;
            let stream = Stream::connect(&client, model, &meter)?;
            let has_room = stream.protocol.offer().sessions_that_fit() > others;
            if !has_room {
                return Ok(None);
            }
            let model = stream.checked_model(&client, claim)?;
            Ok(Some((stream.with_hint(&client)?, model)))
        })?;
        let Some((stream, model)) = opened else {
            return Ok(None);
        };
        Ok(Some(Self {
            model: Arc::new(model),
            client,
            meter,
            stream,
        }))
    }

    /// Reads a model's offer and hangs up, without its hint.
    pub(crate) fn describe(client: &Client, model: &str) -> Result<ModelInfo, Error> {
        let stream = Retries::at_first_contact(client)
            .run(|| Stream::connect(client, model, &Arc::default()))?;
        Ok(ModelInfo {
            table: Table::of(&stream.protocol.offer().plan().inputs),
            ..stream.protocol.channel().model().clone()
        })
    }

    pub(crate) fn model_alone(client: &Client, model: &str) -> Result<ServedModel, Error> {
        Retries::at_first_contact(client).run(|| {
            let claim = client.claim(model)?;
            Stream::connect(client, model, &Arc::default())?.checked_model(client, claim)
        })
    }

    /// What opens another session with the same model, in one attempt, on any thread.
    #[cfg(feature = "cli")]
    pub(crate) fn another(&self) -> impl FnOnce() -> Result<Self, Error> + Send + use<> {
        let client = self.client.clone();
        let model = self.model.clone();
        let sessions = self.offer().sessions_that_fit();
        move || {
            let meter = Arc::default();
            Ok(Self {
                stream: Stream::open_again(&client, &model, sessions, &meter)?,
                client,
                model,
                meter,
            })
        }
    }

    /// Reads one scan and classifies it, as [`Session::classify`] does.
    ///
    /// # Errors
    ///
    /// If the scan cannot be read, the query fails, or its reply holds [no answer](NoAnswer).
    pub fn classify_file(&mut self, path: impl AsRef<Path>) -> Result<Answer, Error> {
        let scan = scan::load(path.as_ref(), self.model.input())?;
        Ok(self.classify(&[scan])?.remove(0)?)
    }

    /// As [`Session::query`], with the answers decoded at once.
    ///
    /// Use it only with a server that you trust, or where nothing that it can see depends on an
    /// answer: [one that cheats](crate#a-server-that-cheats) can time what you do next.
    ///
    /// # Errors
    ///
    /// As [`Session::query`]. A reply that holds no answer fails by itself, in its place.
    pub fn classify(
        &mut self,
        images: &[impl Pixels],
    ) -> Result<Vec<Result<Answer, NoAnswer>>, Error> {
        Ok(self.query(images)?.iter().map(Reply::open).collect())
    }

    /// Asks about images as [`scan::load`] or [`scan::decode`] gives them for [`ServedModel::input`].
    ///
    /// They form one batch, of at most [`Session::batch_limit`] images.
    ///
    /// # Errors
    ///
    /// If the model reads more than scans, the batch does not suit it, the server refuses or breaks
    /// the protocol, or the connection fails past its [retries](Client::with_retries).
    pub fn query(&mut self, images: &[impl Pixels]) -> Result<Vec<Reply>, Error> {
        if self.model.reads_tables() {
            return Err(Error::NotForScans(self.model.describe_inputs()));
        }
        let pixels: Vec<&[u8]> = images.iter().map(Pixels::pixels).collect();
        let misfits = images.iter().map(|image| image.misfit().map(Into::into));
        self.ask(&pixels, misfits)
    }

    /// As [`Session::query`], for any samples that [`sample`](crate::sample) has read for
    /// [`ServedModel::inputs`].
    ///
    /// # Errors
    ///
    /// If the batch does not suit the model, or the session fails as in [`Session::query`].
    pub fn query_samples(&mut self, samples: &[impl Borrow<Content>]) -> Result<Vec<Reply>, Error> {
        self.ask_samples(samples, Fitting::default())
    }

    pub(crate) fn ask_samples(
        &mut self,
        samples: &[impl Borrow<Content>],
        fitting: Fitting,
    ) -> Result<Vec<Reply>, Error> {
        let samples = || samples.iter().map(Borrow::<Content>::borrow);
        let values: Vec<&[u16]> = samples().map(|sample| &sample.values[..]).collect();
        let misfits = samples().map(|sample| sample.misfit.clone().map(Into::into));
        self.ask_and_continue(&values, misfits, fitting)
    }

    /// Sends one batch. Each of `misfits` is kept for when its reply is opened.
    pub(crate) fn ask<T: Copy + Into<u32>>(
        &mut self,
        samples: &[&[T]],
        misfits: impl IntoIterator<Item = Option<NoAnswer>>,
    ) -> Result<Vec<Reply>, Error> {
        let client = self.client.clone();
        let replies = Retries::in_session(&client)
            .run(|| self.attempt(|protocol| protocol.query(samples)))?;
        if let Some(left) = &mut self.stream.queries_left {
            *left = left.saturating_sub(samples.len() as u64);
        }
        Ok(Reply::split(replies, misfits, self.model.clone()))
    }

    /// As [`Session::ask_and_continue`], for a caller that keeps the misfits itself.
    #[cfg(feature = "cli")]
    pub(crate) fn ask_values(
        &mut self,
        samples: &[&[u16]],
        fitting: Fitting,
    ) -> Result<Vec<Reply>, Error> {
        self.ask_and_continue(samples, samples.iter().map(|_| None), fitting)
    }

    /// Does as much of one later query as needs no image, and keeps it in memory: the garbled circuit
    /// under `circuit`, and under `layered` the oblivious transfers for a batch of one.
    ///
    /// It returns false, and does nothing, with [`Offer::room_ahead`] in hand, or if the server has no
    /// room. It is tried once only, since a query does without it.
    ///
    /// # Errors
    ///
    /// If the server refuses or breaks the protocol, or the connection fails.
    pub fn fetch_ahead(&mut self) -> Result<bool, Error> {
        self.attempt(ClientSession::fetch_ahead)
    }

    /// The queries that have been prepared ahead and not used. They are lost with the connection.
    pub fn circuits_ahead(&self) -> usize {
        if self.stream.has_failed {
            0
        } else {
            self.stream.protocol.circuits_ahead()
        }
    }

    /// Whether the server still holds the session. If not, the next query must reconnect first.
    pub fn is_connected(&mut self) -> bool {
        self.stream.is_usable()
    }

    /// The model.
    pub fn model(&self) -> &Arc<ServedModel> {
        &self.model
    }

    /// The most samples that the server takes in one batch.
    pub fn batch_limit(&self) -> usize {
        let stated = self.stream.protocol.channel().model().batch_limit;
        let limit = self.offer().batch_limit();
        if stated == 0 {
            limit
        } else {
            limit.min(stated as usize)
        }
    }

    /// A size of batch that shares round trips within modest memory.
    pub fn default_batch(&self) -> usize {
        self.offer().default_batch().min(self.batch_limit())
    }

    /// The budget when the connection was made, less what it has asked since. None if there is none.
    pub fn queries_left(&self) -> Option<u64> {
        self.stream.queries_left
    }

    /// The terms of the protocol, with its costs.
    pub fn offer(&self) -> &Offer {
        self.stream.protocol.offer()
    }

    /// What the session has cost so far, over all its connections.
    pub fn usage(&self) -> Usage {
        self.meter.usage()
    }

    /// Runs `step`, on a new connection if the last is gone.
    fn attempt<T>(
        &mut self,
        step: impl FnOnce(&mut ClientSession<GrpcChannel>) -> Result<T, onn_inference::Error>,
    ) -> Result<T, Error> {
        if !self.stream.is_usable() {
            self.stream.protocol.abandon();
            self.stream.protocol.channel_mut().close();
            let sessions = self.offer().sessions_that_fit();
            self.stream = Stream::open_again(&self.client, &self.model, sessions, &self.meter)?;
        }
        step(&mut self.stream.protocol).map_err(|error| {
            self.stream.has_failed = true;
            self.stream.failure.explain(error)
        })
    }
}

/// The queries that one sample takes.
pub(crate) fn queries_each(fitting: Fitting) -> usize {
    fitting.new_tokens.max(1)
}

/// `size`, or the samples that what is `left` of a budget covers, since a server refuses a batch whole.
/// With nothing left it is `size`: the server then says why, or has raised the budget.
pub(crate) fn within_budget(size: usize, left: Option<u64>, fitting: Fitting) -> usize {
    let left = left.filter(|&left| left > 0).unwrap_or(u64::MAX);
    let covered = left / queries_each(fitting) as u64;
    covered.max(1).min(size as u64) as usize
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("model", self.model.info())
            .finish_non_exhaustive()
    }
}

impl Stream {
    fn connect(client: &Client, model: &str, meter: &Arc<Meter>) -> Result<Self, Error> {
        let connection = Connection::open(client, meter.clone())?;
        let failure = Failure::default();
        let channel = GrpcChannel::open(connection, model, Purpose::Queries, failure.clone());
        let mut protocol = ClientSession::open(channel).map_err(|error| failure.explain(error))?;
        let unread_limit = protocol.offer().unread_limit();
        protocol.channel_mut().limit_unsent(unread_limit);
        Ok(Self {
            queries_left: protocol.channel().model().queries_left,
            protocol,
            failure,
            has_failed: false,
        })
    }

    fn with_hint(mut self, client: &Client) -> Result<Self, Error> {
        if let Some(digest) = self.protocol.offer().hint_digest() {
            let loaded = || client.loaded_hint.lock().expect("no holder panics");
            if !loaded()
                .as_ref()
                .is_some_and(|hint| self.protocol.share_hint(hint))
            {
                self.load_hint(client, &digest)?;
                *loaded() = self.protocol.loaded_hint();
            }
        }
        Ok(self)
    }

    /// Opens a `model` that has been seen before. Whoever holds several `sessions` has counted on its memory.
    fn open_again(
        client: &Client,
        model: &ServedModel,
        sessions: usize,
        meter: &Arc<Meter>,
    ) -> Result<Self, Error> {
        let stream = Self::connect(client, &model.name_on_server, meter)?;
        let is_larger = stream.protocol.offer().sessions_that_fit() < sessions;
        if is_larger || stream.model()?.fingerprint() != model.fingerprint() {
            return Err(Error::ModelChanged);
        }
        stream.with_hint(client)
    }

    fn model(&self) -> Result<ServedModel, Error> {
        let channel = self.protocol.channel();
        ServedModel::new(channel.model_name(), channel.model(), self.protocol.offer())
    }

    /// With its tokenizer, if it is the model that the `client` expects.
    fn checked_model(&self, client: &Client, claim: Option<Claim>) -> Result<ServedModel, Error> {
        let mut model = self.model()?;
        let connection = self.protocol.channel().connection();
        if let Some(claim) = claim {
            client.check_claim(&claim, &model)?;
        }
        if let Some(text) = model.text() {
            let size = model.info().tokenizer_bytes;
            model.tokenizer = Some(client.tokenizer(connection, &text.tokenizer_digest, size)?);
        }
        Ok(model)
    }

    fn is_usable(&mut self) -> bool {
        self.has_failed |= !self.protocol.channel_mut().is_idle();
        !self.has_failed
    }

    fn load_hint(&mut self, client: &Client, digest: &[u8; 32]) -> Result<(), Error> {
        let size = self.protocol.offer().cost().hint_bytes;
        let cache = client.hint_cache.as_ref();
        let cached = cache.and_then(|cache| cache.read(digest, size));
        if cached.is_some_and(|hint| self.protocol.load_hint(hint).is_ok()) {
            return Ok(());
        }
        let progress = |received| (client.observer)(Event::HintProgress { received, size });
        let connection = self.protocol.channel().connection();
        let hint = Bytes::from(connection.download(Download::Hint, digest, size, progress)?);
        self.protocol.load_hint(hint.clone())?;
        if let Some(Err(error)) = cache.map(|cache| cache.write(digest, &hint)) {
            (client.observer)(Event::HintNotCached(&error));
        }
        Ok(())
    }
}
