//! A model made ready to serve: the choice of protocol, the offer and the hint.

use std::sync::Arc;

use bytes::Bytes;
use onn_model::{Addends, Model, Noise, Reveal};

use crate::offer::Setup;
use crate::protocol::{Prepared, Release};
use crate::{Error, Offer, Protocol, circuit, layered};

/// Left to choose, a server takes `circuit` up to so many bytes a query.
pub const AUTO_CIRCUIT_BYTES: u64 = 64_000_000;

/// How a model is served.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The protocol, or none to choose by the model's size.
    pub protocol: Option<Protocol>,
    /// How much of the result a client gets.
    pub reveal: Reveal,
    /// Give the weights to clients, which makes them free in `circuit`. In `layered` they stay private.
    pub public_weights: bool,
    /// The standard deviation of Gaussian [noise](Noise::deviation) on the scores.
    pub noise: Option<f64>,
}

/// One model, for any number of sessions.
pub struct Service {
    pub(crate) model: Arc<Model>,
    pub(crate) encoded_offer: Vec<u8>,
    pub(crate) prepared: Arc<dyn Prepared>,
    pub(crate) release: Release,
    offer: Offer,
    reason: String,
}

impl Service {
    /// Chooses the protocol, and makes the hint if it needs one.
    ///
    /// # Errors
    ///
    /// If the options do not suit the model, or a client would refuse the offer.
    pub fn new(mut model: Model, options: Options) -> Result<Self, Error> {
        let Options {
            protocol,
            reveal,
            public_weights,
            noise,
        } = options;
        let own_plan = model.plan().clone();
        let noise = noise
            .map(|deviation| Noise::new(&model, deviation))
            .transpose()?;
        let addends = noise
            .map(|noise| Addends::new(&own_plan.output, noise.deviation))
            .transpose()?;
        if let Some(noise) = noise {
            model = model.with_output_bits(noise.sum_bits)?;
        }
        let plan = model.plan();
        reveal.check(&plan.output)?;
        let (bases, cost) = circuit::choose(plan, reveal, public_weights);
        let megabytes = cost.bytes as f64 / 1e6;
        let limit = AUTO_CIRCUIT_BYTES / 1_000_000;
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
        let mut schedule = None;
        let (setup, prepared): (Setup, Arc<dyn Prepared>) = match protocol {
            Protocol::Circuit => {
                let setup = circuit::Setup::new(&model, &bases, public_weights);
                (Setup::Circuit(setup.clone()), Arc::new(setup))
            }
            Protocol::Layered => {
                let own = schedule.insert(Arc::new(layered::Schedule::new(plan, reveal)?));
                let (server, setup) = layered::Server::new(&model, own.clone());
                (Setup::Layered(setup), Arc::new(server))
            }
        };
        // The server goes by the offer as a client will read it.
        let encoded_offer = Offer::encode(own_plan, reveal, noise, setup);
        let offer = Offer::read(&encoded_offer, schedule)?;
        if encoded_offer.len() > Offer::LIMIT {
            return Err(Error::PublicWeightsTooLarge);
        }
        Ok(Self {
            model: Arc::new(model),
            encoded_offer,
            prepared,
            release: Release {
                reveal,
                noise: addends,
            },
            offer,
            reason,
        })
    }

    /// The model as it was given. That is a copy if its sums were widened for noise.
    #[expect(
        clippy::missing_panics_doc,
        reason = "the model was valid at that width"
    )]
    pub fn model(&self) -> Arc<Model> {
        let bits = self.offer.plan_without_noise().output.sum.bits;
        if bits == self.model.plan().output.sum.bits {
            return self.model.clone();
        }
        let narrowed = Model::clone(&self.model).with_output_bits(bits);
        Arc::new(narrowed.expect("it was valid so"))
    }

    /// What clients are told.
    pub fn offer(&self) -> &Offer {
        &self.offer
    }

    /// That of its model and its noise, so that no answer is taken for one with other noise. This
    /// hashes the weights on each call.
    pub fn revision(&self) -> [u8; 32] {
        let revision = self.model.revision();
        let with =
            |noise: Noise| blake3::keyed_hash(&revision, &noise.deviation.to_le_bytes()).into();
        self.offer.noise().map_or(revision, with)
    }

    /// Why it has its protocol.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What a client needs before its first query, where the protocol has a hint.
    pub fn hint(&self) -> Option<Bytes> {
        self.prepared.hint()
    }
}
