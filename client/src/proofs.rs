//! Asking a server which model it claims, and for proofs of that model's answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use onn_model::Answer;
use onn_ot::{Channel, Closed};
use onn_proof::{Fingerprint, Proof, Proven, Question, Sample, limits};
use onn_proto::{MAX_PAYLOAD, Purpose};

use crate::channel::{Failure, GrpcChannel};
use crate::connection::Connection;
use crate::retry::Retries;
use crate::{Client, Error, ServedModel};

/// A whole exchange may take so many of the timeouts for one message, so that no proof can drip for ever.
const TIMEOUTS_PER_EXCHANGE: u32 = 10;

/// A proof that has been checked, and what it shows.
pub struct Disclosure {
    /// Anyone who has the samples can check it again.
    pub proof: Proof,
    /// The committed model's answer to each sample.
    pub answers: Vec<Answer>,
}

/// What a server says that a model's weights are.
pub(crate) struct Claim {
    weights_digest: [u8; 32],
    revision: Bytes,
}

/// A session that is not for queries, on a connection of its own.
struct Exchange {
    channel: GrpcChannel,
    failure: Failure,
    started: Instant,
    longest: Duration,
}

impl Client {
    /// Sends `samples` **in the clear**, at the price of a query each, and checks the server's proof of
    /// its answers to them. There are at most [`ServedModel::disclosure_limit`].
    ///
    /// # Errors
    ///
    /// If the server refuses, or its proof does not hold, or is not of this `model` and of the
    /// fingerprint that is [expected](Client::expecting).
    pub fn disclose(&self, model: &ServedModel, samples: &[Sample]) -> Result<Disclosure, Error> {
        let question = Question::Answers(model.reveal());
        if samples.len() > model.disclosure_limit() {
            return Err(Error::LargeDisclosure(model.disclosure_limit()));
        }
        question.check_samples(model.plan(), samples)?;
        // Each value of a valid input fits the 16 bits that it is sent in.
        const { assert!(onn_model::limits::INPUT_BITS <= u16::BITS) };
        let values = samples.iter().flat_map(|sample| &sample.values);
        let bytes: Vec<u8> = values
            .flat_map(|&value| (value as u16).to_le_bytes())
            .collect();
        let (mut exchange, first_file) = Retries::in_session(self).run(|| {
            let mut exchange = Exchange::open(self, &model.name_on_server, Purpose::Disclosure)?;
            exchange.send(&(samples.len() as u32).to_le_bytes())?;
            exchange.send(&bytes)?;
            let file = exchange.receive_file()?;
            Ok((exchange, file))
        })?;
        if model.noise().is_none() {
            return self.check_proof(model, samples, Proof::from_bytes(&first_file)?);
        }
        let proof = exchange.send_coin(&first_file);
        proof
            .and_then(|proof| self.check_proof(model, samples, proof))
            .map_err(|error| Error::WithheldDraw(error.into()))
    }

    fn check_proof(
        &self,
        model: &ServedModel,
        samples: &[Sample],
        proof: Proof,
    ) -> Result<Disclosure, Error> {
        let question = Question::Answers(model.reveal());
        self.check_fingerprint(model, proof.commitment().fingerprint())?;
        let is_as_served = *proof.commitment().plan() == model.committed_plan
            && proof.question() == question
            && proof.noise() == model.noise();
        if !is_as_served {
            return Err(Error::OtherProof);
        }
        match proof.verify_noisy(samples, model.noise().map(|noise| noise.deviation))? {
            Proven::Answers(answers) => Ok(Disclosure { proof, answers }),
            Proven::Accuracy(_) => Err(Error::OtherProof),
        }
    }

    /// What the server claims of the named model, if a fingerprint is expected. It is asked before a
    /// session opens, since a client may be allowed only one.
    pub(crate) fn claim(&self, model: &str) -> Result<Option<Claim>, Error> {
        if self.expected.is_none() {
            return Ok(None);
        }
        let mut exchange = Exchange::open(self, model, Purpose::Commitment)?;
        let weights_digest = exchange.receive_array()?;
        let revision = exchange.channel.model().revision.clone();
        Ok(Some(Claim {
            weights_digest,
            revision,
        }))
    }

    /// Refuses a `model` whose plan and `claim` do not give the expected fingerprint. So its
    /// preprocessing and its labels are those that were committed.
    pub(crate) fn check_claim(&self, claim: &Claim, model: &ServedModel) -> Result<(), Error> {
        if claim.revision != model.info().revision {
            return Err(Error::ModelChanged);
        }
        self.check_fingerprint(
            model,
            Fingerprint::of(&model.committed_plan, &claim.weights_digest),
        )
    }

    fn check_fingerprint(&self, model: &ServedModel, claimed: Fingerprint) -> Result<(), Error> {
        match self.expected {
            Some(expected) if expected != claimed => Err(Error::OtherFingerprint {
                model: model.info().name.clone(),
                claimed,
            }),
            _ => Ok(()),
        }
    }
}

impl ServedModel {
    /// The most samples in one [disclosure](Client::disclose).
    pub fn disclosure_limit(&self) -> usize {
        limits::disclosed_samples(self.plan(), self.noise().is_some())
    }
}

impl Exchange {
    fn open(client: &Client, model: &str, purpose: Purpose) -> Result<Self, Error> {
        let connection = Connection::open(client, Arc::default())?;
        let failure = Failure::default();
        Ok(Self {
            channel: GrpcChannel::open(connection, model, purpose, failure.clone()),
            failure,
            started: Instant::now(),
            longest: client.timeout.saturating_mul(TIMEOUTS_PER_EXCHANGE),
        })
    }

    fn send(&mut self, bytes: &[u8]) -> Result<(), Error> {
        for chunk in bytes.chunks(MAX_PAYLOAD) {
            self.channel
                .send(chunk.into())
                .map_err(|closed| self.explain(closed))?;
        }
        Ok(())
    }

    fn receive(&mut self, length: usize) -> Result<Bytes, Error> {
        let payload = self
            .channel
            .receive()
            .map_err(|closed| self.explain(closed))?;
        if self.started.elapsed() > self.longest {
            return Err(Error::Stalled(self.longest));
        }
        if payload.len() == length {
            Ok(payload)
        } else {
            Err(Error::Transport(
                "the server sent a message of the wrong size".into(),
            ))
        }
    }

    fn receive_array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        Ok(self.receive(N)?[..]
            .try_into()
            .expect("its length is checked"))
    }

    fn receive_file(&mut self) -> Result<Vec<u8>, Error> {
        let length = u32::from_le_bytes(self.receive_array()?) as usize;
        if length > limits::FILE_BYTES {
            return Err(onn_proof::Error::LargeProof.into());
        }
        let mut file = Vec::new();
        while file.len() < length {
            file.extend_from_slice(&self.receive(MAX_PAYLOAD.min(length - file.len()))?);
        }
        Ok(file)
    }

    /// Answers the server's `pledge` with a coin. This is never tried again, or a server that dislikes
    /// its noise could hang up for a second draw.
    fn send_coin(&mut self, pledge: &[u8]) -> Result<Proof, Error> {
        let coin: [u8; 32] = rand::random();
        self.send(&coin)?;
        let proof = Proof::from_bytes(&self.receive_file()?)?;
        proof
            .follows(pledge, &coin)
            .then_some(proof)
            .ok_or(Error::OtherProof)
    }

    fn explain(&self, closed: Closed) -> Error {
        self.failure.explain(closed.into())
    }
}
