//! A model made ready to serve: the choice of protocol, the offer and the hint.

use bytes::Bytes;
use onn_model::{Model, Reveal};

use crate::digest::ModelDigest;
use crate::offer::Setup;
use crate::{Error, Offer, Protocol, circuit, layered};

/// Left to choose, a server takes `circuit` up to so many bytes a query.
const AUTO_CIRCUIT_BYTES: u64 = 64_000_000;

/// How a model is served.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The protocol, or none to choose by the model's size.
    pub protocol: Option<Protocol>,
    /// How much of the result a client gets.
    pub reveal: Reveal,
    /// Give the weights to clients, which makes them free in `circuit`. In `layered` they stay private.
    pub public_weights: bool,
}

/// One model, for any number of sessions.
pub struct Service {
    pub(crate) model: Model,
    pub(crate) encoded_offer: Vec<u8>,
    pub(crate) layered: Option<layered::Server>,
    offer: Offer,
    reason: String,
}

impl Service {
    /// Chooses the protocol, and makes the hint if it needs one.
    pub fn new(model: Model, options: Options) -> Result<Self, Error> {
        let (
            plan,
            Options {
                protocol,
                reveal,
                public_weights,
            },
        ) = (model.plan(), options);
        plan.output.check(reveal).map_err(Error::Unsupported)?;
        let (bases, cost) = circuit::choose(plan, reveal, public_weights);
        let (megabytes, limit) = (cost.bytes as f64 / 1e6, AUTO_CIRCUIT_BYTES / 1_000_000);
        let (protocol, mut reason) = match protocol {
            Some(protocol) => (protocol, "as asked".to_owned()),
            None if cost.bytes <= AUTO_CIRCUIT_BYTES => (
                Protocol::Circuit,
                format!(
                    "it has the stronger guarantee, and its {megabytes:.1} MB a query is within {limit} MB"
                ),
            ),
            None => (
                Protocol::Layered,
                format!("circuit would send {megabytes:.0} MB a query, over {limit} MB"),
            ),
        };
        if public_weights && protocol == Protocol::Layered {
            reason += "; the weights stay private, since it gains nothing from public ones";
        }
        let (setup, layered) = match protocol {
            Protocol::Circuit => (
                Setup::Circuit(circuit::Setup::new(&model, &bases, public_weights)),
                None,
            ),
            Protocol::Layered => {
                let (server, setup) = layered::Server::new(&model, &layered::Schedule::new(plan)?);
                (Setup::Layered(setup), Some(server))
            }
        };
        // The server goes by the offer as a client will read it.
        let encoded_offer = Offer::encode(plan, reveal, &setup);
        let offer = Offer::from_bytes(&encoded_offer)?;
        if encoded_offer.len() > Offer::LIMIT {
            return Err(Error::Unsupported(
                "the model has too many weights to make them public",
            ));
        }
        Ok(Self {
            model,
            encoded_offer,
            layered,
            offer,
            reason,
        })
    }

    /// What clients are told.
    pub fn offer(&self) -> &Offer {
        &self.offer
    }

    /// A public name for this very plan and these weights, which it hashes on each call.
    ///
    /// It is keyed by the model's secret seed, so a client cannot test a guess of the weights against it.
    pub fn revision(&self) -> [u8; 32] {
        ModelDigest::new(&self.model, &[]).key("onn model revision")
    }

    /// Why it has its protocol.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What a client needs before its first query, where the protocol has a hint.
    pub fn hint(&self) -> Option<Bytes> {
        self.layered.as_ref().map(|server| server.hint.clone())
    }
}
