//! All that a server tells a client about a model. The client checks it before any other work, and
//! derives every cryptographic parameter from it by rules of its own.

use std::fmt;
use std::str::FromStr;

use onn_model::{Plan, Reveal};
use onn_ot::Extension;
use serde::{Deserialize, Serialize};

use crate::{Cost, Error, circuit, layered};

/// Memory for the images of one batch: the most that a server allows, and what a client takes unasked.
const BATCH_MEMORY_LIMIT: u64 = 512 << 20;
const BATCH_MEMORY_DEFAULT: u64 = 128 << 20;
const BATCH_IMAGES: u64 = 256;

/// The most memory that a server can make a client's session use.
const SESSION_MEMORY_LIMIT: u64 = 4 << 30;

/// Above what a client sends to set up transfers, whatever the model.
const UNREAD_SET_UP_BYTES: u64 = 16 << 20;

/// The way in which a model is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// One garbled circuit: one round trip, and the stronger guarantee against a client that cheats.
    Circuit,
    /// Stage by stage on shares: far fewer bytes.
    Layered,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Protocol::Circuit => "circuit",
            Protocol::Layered => "layered",
        })
    }
}

impl FromStr for Protocol {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "circuit" => Ok(Protocol::Circuit),
            "layered" => Ok(Protocol::Layered),
            _ => Err("expected circuit or layered"),
        }
    }
}

/// What a protocol needs beyond the plan.
#[derive(Serialize, Deserialize)]
pub(crate) enum Setup {
    Circuit(circuit::Setup),
    Layered(layered::Setup),
}

/// A [`Setup`] that has been checked against its plan.
pub(crate) enum Scheme {
    Circuit(circuit::Setup),
    Layered(layered::Setup, layered::Schedule),
}

/// The public terms on which a model is served.
pub struct Offer {
    plan: Plan,
    reveal: Reveal,
    cost: Cost,
    pub(crate) scheme: Scheme,
}

impl Offer {
    /// The most bytes in an encoded offer. Only public weights come near it.
    pub(crate) const LIMIT: usize = 1 << 24;

    pub(crate) fn encode(plan: &Plan, reveal: Reveal, setup: &Setup) -> Vec<u8> {
        postcard::to_stdvec(&(plan, reveal, setup)).expect("a vector takes any offer")
    }

    /// Decodes and checks what a server sent.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let Ok(((plan, reveal, setup), [])) =
            postcard::take_from_bytes::<(Plan, Reveal, Setup)>(bytes)
        else {
            return Err(Error::Malformed("offer"));
        };
        plan.validate()?;
        plan.output.check(reveal).map_err(Error::Unsupported)?;
        let (cost, scheme) = match setup {
            Setup::Circuit(setup) => (setup.check(&plan, reveal)?, Scheme::Circuit(setup)),
            Setup::Layered(setup) => {
                let schedule = layered::Schedule::new(&plan)?;
                (
                    schedule.cost(&plan, reveal),
                    Scheme::Layered(setup, schedule),
                )
            }
        };
        let offer = Self {
            plan,
            reveal,
            cost,
            scheme,
        };
        let needed = offer.batch_memory() + offer.cost.client_memory;
        if needed > SESSION_MEMORY_LIMIT {
            return Err(Error::Memory {
                mebibytes: needed >> 20,
                limit: SESSION_MEMORY_LIMIT >> 20,
            });
        }
        Ok(offer)
    }

    /// The most bytes that an honest server leaves unread. A transport must give up past it, or a
    /// server that stops reading could fill the client's memory.
    pub fn unread_limit(&self) -> u64 {
        UNREAD_SET_UP_BYTES + self.batch_limit() as u64 * self.cost.unread_per_image
    }

    /// How many circuits a client has the memory to hold ahead of their queries. None under `layered`.
    pub fn room_for_circuits(&self) -> usize {
        match self.scheme {
            Scheme::Circuit(_) => {
                ((SESSION_MEMORY_LIMIT - self.batch_memory()) / self.cost.client_memory) as usize
            }
            Scheme::Layered(..) => 0,
        }
    }

    /// What a client needs for its largest batch, beside [`Cost::client_memory`].
    fn batch_memory(&self) -> u64 {
        let images = self.batch_limit() as u64;
        self.cost.memory + images * self.cost.memory_per_image + self.unread_limit()
    }

    /// The public half of the model.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// How much of the result a client gets.
    pub fn reveal(&self) -> Reveal {
        self.reveal
    }

    /// The protocol.
    pub fn protocol(&self) -> Protocol {
        match self.scheme {
            Scheme::Circuit(_) => Protocol::Circuit,
            Scheme::Layered(..) => Protocol::Layered,
        }
    }

    /// Whether the weights, though not the biases, are given to the client.
    pub fn public_weights(&self) -> bool {
        matches!(&self.scheme, Scheme::Circuit(setup) if setup.has_public_weights())
    }

    /// The BLAKE3 digest of the hint, where the protocol has one.
    pub fn hint_digest(&self) -> Option<[u8; 32]> {
        match &self.scheme {
            Scheme::Circuit(_) => None,
            Scheme::Layered(setup, _) => Some(setup.hint_digest),
        }
    }

    /// What one query costs.
    pub fn cost(&self) -> &Cost {
        &self.cost
    }

    /// The most images in one request.
    pub fn batch_limit(&self) -> usize {
        self.batch_within(BATCH_MEMORY_LIMIT)
    }

    /// A batch size that shares round trips within modest memory.
    pub fn default_batch(&self) -> usize {
        match self.scheme {
            // The images of a batch are garbled one after another, so only the first wait is shared.
            Scheme::Circuit(_) => self.batch_within(BATCH_MEMORY_DEFAULT).min(8),
            Scheme::Layered(..) => self.batch_within(BATCH_MEMORY_DEFAULT),
        }
    }

    fn batch_within(&self, memory: u64) -> usize {
        (memory / self.cost.memory_per_image).clamp(1, BATCH_IMAGES) as usize
    }

    pub(crate) fn check_batch(&self, images: usize) -> Result<(), Error> {
        let limit = self.batch_limit();
        if (1..=limit).contains(&images) {
            Ok(())
        } else {
            Err(Error::Batch { images, limit })
        }
    }

    pub(crate) fn extension(&self) -> Extension {
        match &self.scheme {
            Scheme::Circuit(_) => circuit::EXTENSION,
            Scheme::Layered(_, schedule) => schedule.extension(),
        }
    }
}
