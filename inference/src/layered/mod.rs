//! The `layered` protocol: additive shares between stages, a ring-LWE hint for the linear ones, and
//! oblivious transfers in both directions for the activations. Its cost follows the activations alone.

mod activate;
mod catalogue;
#[cfg(test)]
mod cheating;
mod client;
mod conveyor;
mod cost;
mod ending;
mod linear;
mod network;
mod op;
mod pace;
mod product;
mod schedule;
mod server;
mod supply;
mod transfers;
mod work;

use std::sync::Arc;

use onn_ot::Extension;

use self::client::Client;
pub use self::linear::{HINT_SAFE_BITS, Setup};
pub use self::schedule::Schedule;
pub use self::server::Server;
use crate::Protocol;
use crate::protocol::{ClientSide, Scheme};

/// Shares of a sum `y` have a *guard bit* below its own: they add up to `2y` or `2y + 1`, since each
/// party rounds its share alone. This gives an exact addend that bit.
#[inline]
fn with_guard_bit(addend: u32) -> u32 {
    addend << 1
}

/// A [`Setup`], and all that a client derives from the plan.
pub struct Parameters {
    pub setup: Setup,
    pub schedule: Arc<Schedule>,
}

impl Scheme for Parameters {
    fn protocol(&self) -> Protocol {
        Protocol::Layered
    }

    fn extension(&self) -> Extension {
        self.schedule.extension
    }

    fn hint_digest(&self) -> Option<[u8; 32]> {
        Some(self.setup.hint_digest())
    }

    /// The server holds as much of it as the client does.
    fn most_ahead(&self) -> usize {
        1
    }

    fn takes_shares(&self) -> bool {
        !self.schedule.has_look_ups
    }

    fn start_client(self: Arc<Self>) -> Box<dyn ClientSide> {
        Box::new(Client::new(self))
    }
}
