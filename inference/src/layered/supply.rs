//! One direction of oblivious transfer, kept stocked ahead of need.
//!
//! A refill is a few *exchanges*: a message from the client, and the server's reply, either of which
//! may be missing. The parties meet an exchange at different times, so both keep the stock by the
//! client's order of events, and then make the same choices with no message.

use garble_core::chain::{Keys, Side};
use garble_core::{Block, Hash};
use onn_ot::{Channel, Claim, Extension, Receiver, Refill, Role, Sender};

use crate::Error;

/// A request that takes so many transfers waits two round trips for silent ones. A smaller one gets
/// direct ones.
const SILENT_FROM: usize = 400_000;
/// Once a session has used so many, silent ones are made beside each request for the next.
const LONG_FROM: usize = 100_000;

/// A silent refill starts when the stock is below this, or below all that is still wanted. Such a
/// stock takes no memory.
const SILENT_AHEAD: usize = 6 << 20;

/// Either party of a direction.
pub trait End {
    fn begin_refill(&mut self, wanted: usize) -> Refill;
    fn begin_direct_refill(&mut self, wanted: usize) -> Refill;
    fn step(&mut self, channel: &mut dyn Channel) -> Result<(), onn_ot::Error>;
    fn claim(&mut self, count: usize) -> Claim;
    fn hash_key(&self) -> Block;
    fn delta(&self) -> Option<Block>;
    fn reverse(
        &mut self,
        extension: Extension,
        channel: &mut dyn Channel,
    ) -> Result<Box<dyn End + Send>, onn_ot::Error>;
}

macro_rules! end {
    ($party:ty, $delta:expr) => {
        impl End for $party {
            fn begin_refill(&mut self, wanted: usize) -> Refill {
                self.begin_refill(wanted)
            }

            fn begin_direct_refill(&mut self, wanted: usize) -> Refill {
                self.begin_direct_refill(wanted)
            }

            fn step(&mut self, channel: &mut dyn Channel) -> Result<(), onn_ot::Error> {
                self.step(channel)
            }

            fn claim(&mut self, count: usize) -> Claim {
                self.claim(count)
            }

            fn hash_key(&self) -> Block {
                self.hash_key()
            }

            fn delta(&self) -> Option<Block> {
                $delta(self)
            }

            fn reverse(
                &mut self,
                extension: Extension,
                channel: &mut dyn Channel,
            ) -> Result<Box<dyn End + Send>, onn_ot::Error> {
                Ok(Box::new(self.reverse(extension, channel)?))
            }
        }
    };
}

end!(Receiver, |_| None);
end!(Sender, |sender: &Sender| Some(sender.delta()));

/// What a session remembers of a direction between requests.
#[derive(Default)]
pub struct Stock {
    /// Transfers that no work has reserved.
    ready: usize,
    /// Transfers that work has reserved, over the session.
    reserved: usize,
    /// Those of them that this party has claimed. It numbers the tweaks of their pads.
    claimed: u64,
    is_silent: bool,
}

/// A direction, during one request.
pub struct Supply<'a> {
    end: &'a mut dyn End,
    stock: &'a mut Stock,
    side: Side,
    receiver: Side,
    /// Transfers that the request has yet to reserve.
    demand: usize,
    /// Transfers to have in stock for the next request.
    spare: usize,
    /// What is left of the refill under way.
    refill: Option<Refill>,
}

impl<'a> Supply<'a> {
    /// The `side`'s end of the direction with that `receiver`, for a request that takes `demand`.
    pub fn new(
        end: &'a mut dyn End,
        stock: &'a mut Stock,
        [side, receiver]: [Side; 2],
        demand: usize,
    ) -> Self {
        // A session that has come so far is likely to make another request, which should not wait.
        let is_long = stock.reserved >= LONG_FROM;
        stock.is_silent |= demand >= SILENT_FROM;
        Self {
            end,
            stock,
            side,
            receiver,
            demand,
            spare: if is_long { demand } else { 0 },
            refill: None,
        }
    }

    /// The bytes of each transfer, once a session has made a few requests that take this `demand`.
    pub fn bytes_per_transfer(extension: Extension, demand: usize) -> f64 {
        if demand >= LONG_FROM {
            extension.bytes_per_ot()
        } else {
            extension.direct().bytes_per_ot()
        }
    }

    /// The most bytes that a party holds in direct transfers for a request that takes `demand`.
    pub fn memory(demand: usize) -> usize {
        demand.min(SILENT_FROM) * size_of::<Block>()
    }

    pub fn has(&self, count: usize) -> bool {
        self.stock.ready >= count
    }

    /// Sets aside transfers that it [has](Self::has).
    pub fn reserve(&mut self, count: usize) {
        self.stock.ready -= count;
        self.stock.reserved += count;
        self.demand -= count;
    }

    /// The next reserved transfers. The client may claim those that it sends only once it has heard
    /// the replies to all that it had sent when they were reserved.
    pub fn claim(&mut self, count: usize) -> Keys<impl FnMut(&mut [Block]) + Send + use<>> {
        let mut claim = self.end.claim(count);
        let spent = self.stock.claimed;
        self.stock.claimed += count as u64;
        Keys {
            hash: Hash::new(self.end.hash_key()),
            spent,
            delta: self.end.delta(),
            draw: move |keys: &mut [Block]| claim.draw(keys),
        }
    }

    /// Begins a refill if one is due, or if the stock lacks what is `needed` now. Returns whether the
    /// client then has a reply to [hear](Self::hear).
    pub fn top_up(&mut self, needed: usize, channel: &mut dyn Channel) -> Result<bool, Error> {
        let wanted = self.demand + self.spare;
        if self.refill.is_some() || self.has(wanted.min(SILENT_AHEAD).max(needed)) {
            return Ok(false);
        }
        self.stock.is_silent |= self.has(self.demand);
        self.refill = Some(if self.stock.is_silent {
            self.end.begin_refill(wanted - self.stock.ready)
        } else {
            self.end.begin_direct_refill(self.demand - self.stock.ready)
        });
        self.ask(channel)
    }

    /// The client reads the reply of the last exchange, and the next begins. Returns whether that has a reply.
    pub fn hear(&mut self, channel: &mut dyn Channel) -> Result<bool, Error> {
        if self.side == Side::Client {
            self.end.step(channel)?;
        }
        self.ask(channel)
    }

    /// The client sends its part of the next exchange. The server reads that, and replies.
    fn ask(&mut self, channel: &mut dyn Channel) -> Result<bool, Error> {
        let refill = self.refill.as_mut().expect("a refill is under way");
        let mut speaks = |side: Side| {
            let role = if side == self.receiver {
                Role::Receiver
            } else {
                Role::Sender
            };
            let Some(rest) = refill.speakers.strip_prefix(&[role]) else {
                return false;
            };
            refill.speakers = rest;
            true
        };
        if speaks(Side::Client) {
            self.end.step(channel)?;
        }
        let has_reply = speaks(Side::Server);
        if has_reply && self.side == Side::Server {
            self.end.step(channel)?;
        }
        // The client claims as a sender a turn late, so a last reply will have reached it by then.
        if refill.speakers.is_empty() && (!has_reply || self.receiver == Side::Server) {
            self.stock.ready += std::mem::take(&mut refill.ots);
        }
        if !has_reply {
            self.refill = None;
        }
        Ok(has_reply)
    }
}
