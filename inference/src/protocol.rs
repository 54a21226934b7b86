//! The one interface behind which a session finds either protocol.

use std::any::Any;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use bytes::Bytes;
use onn_model::{Addends, Model, Plan, Reveal};
use onn_ot::{Channel, Extension, Receiver, Sender};
use zeroize::Zeroizing;

use crate::garbled::answer::Outputs;
use crate::{Cost, Error};

/// The way in which a model is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// One garbled circuit: one round trip, and the stronger guarantee against a client that cheats.
    Circuit,
    /// Stage by stage on shares: far fewer bytes.
    Layered,
}

/// Text that names no [`Protocol`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected circuit or layered")]
pub struct UnknownProtocol;

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Protocol::Circuit => "circuit",
            Protocol::Layered => "layered",
        })
    }
}

impl FromStr for Protocol {
    type Err = UnknownProtocol;

    fn from_str(text: &str) -> Result<Self, UnknownProtocol> {
        match text {
            "circuit" => Ok(Protocol::Circuit),
            "layered" => Ok(Protocol::Layered),
            _ => Err(UnknownProtocol),
        }
    }
}

/// What both parties know, whatever the protocol.
pub(crate) struct Terms {
    pub plan: Plan,
    pub reveal: Reveal,
    pub cost: Cost,
}

/// What a server lets out of each answer.
pub(crate) struct Release {
    pub reveal: Reveal,
    pub noise: Option<Addends>,
}

impl Release {
    /// Fresh noise for the last sums of one answer, if there is any.
    pub fn draw(&self) -> Option<Zeroizing<Vec<i32>>> {
        Some(self.noise.as_ref()?.draw(&mut rand::rng()).into())
    }
}

/// A protocol's public parameters, checked against their plan.
pub(crate) trait Scheme: Send + Sync {
    fn protocol(&self) -> Protocol;

    fn extension(&self) -> Extension;

    /// The size past which a batch gains nothing.
    fn useful_batch(&self) -> usize {
        usize::MAX
    }

    fn hint_digest(&self) -> Option<[u8; 32]> {
        None
    }

    fn has_public_weights(&self) -> bool {
        false
    }

    /// The most queries that a session may have prepared.
    fn most_ahead(&self) -> usize;

    /// Whether the server may hold a share of a sample.
    fn takes_shares(&self) -> bool {
        false
    }

    fn start_client(self: Arc<Self>) -> Box<dyn ClientSide>;
}

/// What a server has made of one model's weights, for any number of sessions.
pub(crate) trait Prepared: Send + Sync {
    fn hint(&self) -> Option<Bytes> {
        None
    }

    fn start_server(self: Arc<Self>) -> Box<dyn ServerSide>;
}

pub(crate) type Loaded = Arc<dyn Any + Send + Sync>;

/// A protocol's state in one client's session.
pub(crate) trait ClientSide: Send {
    fn load_hint(&mut self, _hint: Bytes) -> Result<(), Error> {
        Err(Error::Hint)
    }

    fn lacks_hint(&self) -> bool {
        false
    }

    /// All that is made from the hint.
    fn loaded_hint(&self) -> Option<Loaded> {
        None
    }

    /// Takes what another session with the same offer has loaded.
    fn share_hint(&mut self, _: Loaded) {}

    fn circuits_ahead(&self) -> usize;

    /// Does as much of one later query as needs no sample.
    fn fetch_ahead(
        &mut self,
        terms: &Terms,
        channel: &mut dyn Channel,
        ot: &mut Receiver,
    ) -> Result<(), Error>;

    /// `values` holds the samples of a batch, or the client's shares of them, one after another.
    fn query(
        &mut self,
        terms: &Terms,
        channel: &mut dyn Channel,
        ot: &mut Receiver,
        values: Vec<u32>,
    ) -> Result<Vec<Outputs>, Error>;
}

/// A protocol's state in the server's end of one session.
pub(crate) trait ServerSide: Send {
    fn circuits_ahead(&self) -> usize;

    fn send_ahead(
        &mut self,
        model: &Model,
        release: &Release,
        channel: &mut dyn Channel,
        ot: &mut Sender,
    ) -> Result<(), Error>;

    /// `shares` holds the server's shares of a batch: zeros, unless the scheme takes shares.
    fn serve(
        &mut self,
        model: &Model,
        release: &Release,
        channel: &mut dyn Channel,
        ot: &mut Sender,
        shares: Vec<u32>,
    ) -> Result<(), Error>;
}
