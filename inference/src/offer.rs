//! All that a server tells a client about a model. The client checks it before any other work, and
//! derives every cryptographic parameter from it by rules of its own.

use std::sync::Arc;

use minicbor::{Decode, Decoder, Encode};
use onn_model::{Noise, Plan, Reveal};

use crate::protocol::{Scheme, Terms};
use crate::{Cost, Error, Protocol, circuit, layered};

/// Memory for the samples of one batch: the most that a server allows, and what a client takes unasked.
const BATCH_MEMORY_LIMIT: u64 = 512 << 20;
const BATCH_MEMORY_DEFAULT: u64 = 128 << 20;
const BATCH_IMAGES: u64 = 256;

/// The most memory that a server can make a client's session use.
const SESSION_MEMORY_LIMIT: u64 = 4 << 30;

/// Above what a client sends to set up transfers, whatever the model.
const UNREAD_SET_UP_BYTES: u64 = 16 << 20;

/// The cost of a valid `plan` under `protocol`. This is the one cost model, which the compiler asks too.
///
/// # Errors
///
/// If the plan is too large for that protocol to count.
pub fn cost(
    plan: &Plan,
    protocol: Protocol,
    reveal: Reveal,
    public_weights: bool,
) -> Result<Cost, Error> {
    Ok(match protocol {
        Protocol::Circuit => circuit::choose(plan, reveal, public_weights).1,
        Protocol::Layered => layered::Schedule::new(plan, reveal)?.cost(plan, reveal),
    })
}

/// What a protocol needs beyond the plan.
#[derive(Encode, Decode)]
pub(crate) enum Setup {
    #[n(0)]
    Circuit(#[n(0)] circuit::Setup),
    #[n(1)]
    Layered(#[n(0)] layered::Setup),
}

/// An offer on the wire. It is tagged CBOR, by the same rules as a model's file.
#[derive(Encode, Decode)]
struct Message {
    /// As it is without noise.
    #[n(0)]
    plan: Plan,
    #[n(1)]
    reveal: Reveal,
    #[n(2)]
    setup: Setup,
    #[n(3)]
    noise: Option<Noise>,
}

/// The public terms on which a model is served.
pub struct Offer {
    pub(crate) terms: Terms,
    pub(crate) scheme: Arc<dyn Scheme>,
    noise: Option<Noise>,
    /// The width of the last sums without that.
    own_bits: u32,
    /// Of its encoding.
    pub(crate) digest: blake3::Hash,
}

impl Offer {
    /// The most bytes in an encoded offer. Only public weights come near it.
    pub(crate) const LIMIT: usize = 1 << 25;

    pub(crate) fn encode(
        plan: Plan,
        reveal: Reveal,
        noise: Option<Noise>,
        setup: Setup,
    ) -> Vec<u8> {
        minicbor::to_vec(Message {
            plan,
            reveal,
            setup,
            noise,
        })
        .expect("a vector takes any offer")
    }

    /// Decodes and checks what a server sent.
    ///
    /// # Errors
    ///
    /// If it is malformed, of a later release, or past a limit.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes, None)
    }

    /// A server already has the `schedule` of its own plan, which can take hundreds of megabytes.
    pub(crate) fn read(
        bytes: &[u8],
        schedule: Option<Arc<layered::Schedule>>,
    ) -> Result<Self, Error> {
        let mut decoder = Decoder::new(bytes);
        let Message {
            mut plan,
            reveal,
            setup,
            noise,
        } = match decoder.decode() {
            Ok(message) if decoder.position() == bytes.len() => message,
            Err(error) if error.is_unknown_variant() => return Err(Error::Newer),
            _ => return Err(Error::Malformed("offer")),
        };
        plan.validate()?;
        reveal.check(&plan.output)?;
        let own_bits = plan.output.sum.bits;
        if let Some(noise) = noise {
            plan = noise.widen(&plan)?;
        }
        let (cost, scheme): (Cost, Arc<dyn Scheme>) = match setup {
            Setup::Circuit(setup) => (setup.check(&plan, reveal)?, Arc::new(setup)),
            Setup::Layered(setup) => {
                let schedule = match schedule {
                    Some(schedule) => schedule,
                    None => layered::Schedule::new(&plan, reveal)?.into(),
                };
                let cost = schedule.cost(&plan, reveal);
                (cost, Arc::new(layered::Parameters { setup, schedule }))
            }
        };
        let terms = Terms { plan, reveal, cost };
        let offer = Self {
            terms,
            scheme,
            noise,
            own_bits,
            digest: blake3::hash(bytes),
        };
        if offer.sessions_that_fit() == 0 {
            return Err(Error::Memory {
                mebibytes: offer.session_memory() >> 20,
                limit: SESSION_MEMORY_LIMIT >> 20,
            });
        }
        Ok(offer)
    }

    /// That on every answer, if there is any.
    pub fn noise(&self) -> Option<Noise> {
        self.noise
    }

    /// The plan without room for that, as a commitment has it.
    pub fn plan_without_noise(&self) -> Plan {
        let mut plan = self.plan().clone();
        plan.output.sum.bits = self.own_bits;
        plan
    }

    /// The public half of the model, as it is run.
    pub fn plan(&self) -> &Plan {
        &self.terms.plan
    }

    /// How much of the result a client gets.
    pub fn reveal(&self) -> Reveal {
        self.terms.reveal
    }

    /// The protocol.
    pub fn protocol(&self) -> Protocol {
        self.scheme.protocol()
    }

    /// Whether the weights, though not the biases, are given to the client.
    pub fn public_weights(&self) -> bool {
        self.scheme.has_public_weights()
    }

    /// The BLAKE3 digest of the hint, where the protocol has one.
    pub fn hint_digest(&self) -> Option<[u8; 32]> {
        self.scheme.hint_digest()
    }

    /// What one query costs.
    pub fn cost(&self) -> &Cost {
        &self.terms.cost
    }

    /// The most samples in one request.
    pub fn batch_limit(&self) -> usize {
        self.batch_within(BATCH_MEMORY_LIMIT)
    }

    /// A batch size that shares round trips within modest memory.
    pub fn default_batch(&self) -> usize {
        self.batch_within(BATCH_MEMORY_DEFAULT)
            .min(self.scheme.useful_batch())
    }

    /// The most bytes that an honest server leaves unread. A transport must give up past it, or a
    /// server that stops reading could fill the client's memory.
    pub fn unread_limit(&self) -> u64 {
        UNREAD_SET_UP_BYTES + self.batch_limit() as u64 * self.cost().unread_per_image
    }

    /// How many sessions, each with one circuit at most, stay within the memory that one may use.
    pub fn sessions_that_fit(&self) -> usize {
        (SESSION_MEMORY_LIMIT / self.session_memory()) as usize
    }

    /// How many queries one session may prepare ahead, and has the memory for.
    pub fn room_ahead(&self) -> usize {
        let further = (SESSION_MEMORY_LIMIT - self.session_memory()) / self.cost().client_memory;
        self.scheme.most_ahead().min(1 + further as usize)
    }

    /// What a client needs for its largest batch.
    fn session_memory(&self) -> u64 {
        let cost = self.cost();
        let batch = self.batch_limit() as u64 * cost.memory_per_image;
        cost.memory + cost.client_memory + cost.memory_ahead + batch + self.unread_limit()
    }

    fn batch_within(&self, memory: u64) -> usize {
        (memory / self.cost().memory_per_image).clamp(1, BATCH_IMAGES) as usize
    }

    pub(crate) fn check_batch(&self, images: usize) -> Result<(), Error> {
        let limit = self.batch_limit();
        if (1..=limit).contains(&images) {
            Ok(())
        } else {
            Err(Error::Batch { images, limit })
        }
    }
}
