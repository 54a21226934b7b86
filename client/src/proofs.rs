//! Asking a server which model it claims, and for proofs of that model's answers.

use std::sync::Arc;

use bytes::Bytes;
use onn_model::Answer;
use onn_ot::{Channel, Closed};
use onn_proof::{Fingerprint, Proof, Proven, Question, Sample, limits};
use onn_proto::{MAX_PAYLOAD, Purpose};

use crate::channel::{Failure, GrpcChannel};
use crate::connection::Connection;
use crate::retry::Retries;
use crate::{Client, Error, ServedModel};

/// A proof that has been checked, and what it shows.
pub struct Disclosure {
    /// Anyone who has the samples can check it again.
    pub proof: Proof,
    /// The committed model's answer to each sample.
    pub answers: Vec<Answer>,
}

/// A session that is not for queries, on a connection of its own.
struct Exchange<'a> {
    model: &'a ServedModel,
    channel: GrpcChannel,
    failure: Failure,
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
        // A valid input has at most 16 bits.
        let values = samples.iter().flat_map(|sample| &sample.values);
        let bytes: Vec<u8> = values
            .flat_map(|&value| (value as u16).to_le_bytes())
            .collect();
        let file = Retries::in_session(self).run(|| {
            let mut exchange = Exchange::open(self, model, Purpose::Disclosure)?;
            exchange.send(&(samples.len() as u32).to_le_bytes())?;
            exchange.send(&bytes)?;
            exchange.receive_file()
        })?;

        let proof = Proof::from_bytes(&file)?;
        self.check_fingerprint(proof.commitment().fingerprint())?;
        if proof.commitment().plan() != model.plan() || proof.question() != question {
            return Err(Error::OtherProof);
        }
        match proof.verify(samples)? {
            Proven::Answers(answers) => Ok(Disclosure { proof, answers }),
            Proven::Accuracy(_) => Err(Error::OtherProof),
        }
    }

    /// Refuses a `model` whose plan and claimed commitment do not give the expected fingerprint. So its
    /// preprocessing and its labels are those that were committed.
    pub(crate) fn check_claim(&self, model: &ServedModel) -> Result<(), Error> {
        if self.expected.is_none() {
            return Ok(());
        }
        let digest = Exchange::open(self, model, Purpose::Commitment)?.receive_array()?;
        self.check_fingerprint(Fingerprint::of(model.plan(), &digest))
    }

    fn check_fingerprint(&self, claimed: Fingerprint) -> Result<(), Error> {
        match self.expected {
            Some(expected) if expected != claimed => Err(Error::OtherFingerprint(claimed)),
            _ => Ok(()),
        }
    }
}

impl ServedModel {
    /// The most samples in one [disclosure](Client::disclose).
    pub fn disclosure_limit(&self) -> usize {
        limits::disclosed_samples(self.plan())
    }
}

impl<'a> Exchange<'a> {
    fn open(client: &Client, model: &'a ServedModel, purpose: Purpose) -> Result<Self, Error> {
        let connection = Connection::open(client, Arc::default())?;
        let failure = Failure::default();
        let channel =
            GrpcChannel::open(connection, &model.name_on_server, purpose, failure.clone());
        Ok(Self {
            model,
            channel,
            failure,
        })
    }

    fn send(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let sent =
            (bytes.chunks(MAX_PAYLOAD)).try_for_each(|chunk| self.channel.send(chunk.into()));
        sent.map_err(|closed| self.explain(closed))
    }

    fn receive(&mut self, length: usize) -> Result<Bytes, Error> {
        let payload = self
            .channel
            .receive()
            .map_err(|closed| self.explain(closed))?;
        if self.channel.model().revision != self.model.info().revision {
            return Err(Error::ModelChanged);
        }
        match payload.len() == length {
            true => Ok(payload),
            false => Err(Error::Transport(
                "the server sent a message of the wrong size".into(),
            )),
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

    fn explain(&self, closed: Closed) -> Error {
        self.failure.explain(closed.into())
    }
}
