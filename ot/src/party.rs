//! The two parties, and the one round trip that sets them up.

use garble_core::Block;
use zeroize::Zeroizing;

use crate::base::{self, Chooser, Offerer};
use crate::channel::{Message, send_blocks};
use crate::session::{Purpose, Session};
use crate::softspoken::Extender;
use crate::supply::{RefillBy, Supply};
use crate::{Channel, Claim, Error, Extension, Refill, reverse};

/// The party that learns `t = q ^ choice·delta` for each OT.
pub struct Receiver {
    hash_key: Block,
    supply: Supply,
}

/// A [`Receiver`] that has sent its first message.
pub struct Greeting(Offerer);

impl Receiver {
    /// Sends the first message, and reads nothing.
    ///
    /// # Errors
    ///
    /// If the channel has closed.
    pub fn greet(channel: &mut dyn Channel) -> Result<Greeting, Error> {
        let offerer = Offerer::new();
        send_blocks(channel, &offerer.offer)?;
        Ok(Greeting(offerer))
    }

    /// A public key for [`garble_core::Hash`], new for each direction and session. The sender
    /// spoke last before it was fixed, so the receiver has no hold on it.
    pub fn hash_key(&self) -> Block {
        self.hash_key
    }

    /// Opens the second direction, in which this party is the sender. It only sends.
    ///
    /// # Errors
    ///
    /// Any error ends this direction too.
    pub fn reverse(
        &mut self,
        extension: Extension,
        channel: &mut dyn Channel,
    ) -> Result<Sender, Error> {
        let delta = random_delta();
        let extender = self
            .supply
            .with_extender(|first| reverse::to_sender(first, extension, *delta, channel))?;
        Ok(Sender::new(extension, delta, extender))
    }

    /// Plans one refill, with no message. SoftSpokenOT makes at least `wanted` OTs. Ferret takes it
    /// as a hint for the size of one iteration, and starts to prepare that on the thread pool.
    ///
    /// Both parties must begin the same refills in the same order. Claims have no effect on them.
    ///
    /// # Panics
    ///
    /// If a refill is under way.
    pub fn begin_refill(&mut self, wanted: usize) -> Refill {
        self.supply.begin_refill(wanted, RefillBy::Extension)
    }

    /// As [`Receiver::begin_refill`], but by SoftSpokenOT whatever the extension. That takes no round
    /// trip, and for few OTs fewer bytes than Ferret's start.
    ///
    /// # Panics
    ///
    /// If a refill is under way.
    pub fn begin_direct_refill(&mut self, wanted: usize) -> Refill {
        self.supply.begin_refill(wanted, RefillBy::SoftSpoken)
    }

    /// Plays this party's part in the next of [`Refill::speakers`]: it only sends if it is the
    /// speaker, and otherwise only receives. After the last step, the OTs can be claimed.
    ///
    /// # Errors
    ///
    /// After any error no OT is ready, and every later step returns [`Error::Aborted`].
    ///
    /// # Panics
    ///
    /// If no refill is under way.
    pub fn step(&mut self, channel: &mut dyn Channel) -> Result<(), Error> {
        self.supply.step(channel)
    }

    /// The checked OTs that are not yet claimed.
    pub fn ready(&self) -> usize {
        self.supply.ready()
    }

    /// Hands out the next `count` OTs, with no message and none of the work.
    ///
    /// # Panics
    ///
    /// If fewer are ready.
    pub fn claim(&mut self, count: usize) -> Claim {
        self.supply.claim(count)
    }

    /// Runs refills until `count` OTs are ready. What it begins depends on the claims so far, so both
    /// parties must have made the same ones.
    ///
    /// # Errors
    ///
    /// As [`Receiver::step`].
    pub fn reserve(&mut self, count: usize, channel: &mut dyn Channel) -> Result<(), Error> {
        self.supply.reserve(count, channel)
    }

    /// Claims `count` OTs, and draws their `t` on the thread pool.
    ///
    /// # Panics
    ///
    /// If fewer are ready.
    pub fn take(&mut self, count: usize) -> Vec<Block> {
        self.supply.take(count)
    }

    fn new(extension: Extension, extender: Extender) -> Self {
        Self {
            hash_key: hash_key(&extender),
            supply: Supply::new(extension, extender),
        }
    }
}

impl Greeting {
    /// Reads the sender's one reply, and sends the last message of the set-up.
    ///
    /// # Errors
    ///
    /// If the `extension` is unsupported, the reply is malformed, or the channel closes.
    pub fn finish(
        self,
        extension: Extension,
        channel: &mut dyn Channel,
    ) -> Result<Receiver, Error> {
        let k = extension.k()?;
        let reply = Message::receive(channel, base::REPLY_BLOCKS, "base OT reply")?;
        let session = Session::new(&self.0.offer).then(extension.code(), reply.blocks());
        let keys = self.0.keys(reply.blocks())?;
        let mut receiver = Receiver::new(extension, Extender::new(session, k, None, keys));
        receiver
            .supply
            .with_extender(|extender| extender.share_seeds(channel))?;
        Ok(receiver)
    }
}

/// The party that holds `delta`, and learns `q` for each OT.
pub struct Sender {
    delta: Zeroizing<Block>,
    hash_key: Block,
    supply: Supply,
}

/// A [`Sender`] that has replied to the receiver's first message.
pub struct SenderGreeting {
    delta: Zeroizing<Block>,
    session: Session,
    chooser: Chooser,
}

impl Sender {
    /// Reads the receiver's first message, and replies.
    ///
    /// # Errors
    ///
    /// If that is malformed, or the channel closes.
    pub fn greet(channel: &mut dyn Channel) -> Result<SenderGreeting, Error> {
        let offer = Message::receive(channel, base::OFFER_BLOCKS, "base OT offer")?;
        let offer = [offer.blocks()[0], offer.blocks()[1]];
        let delta = random_delta();
        // In each seed tree the sender learns the sides that the path to `delta` does not take.
        let chooser = Chooser::new(offer, Block::from(!u128::from(*delta)))?;
        send_blocks(channel, &chooser.reply)?;
        Ok(SenderGreeting {
            delta,
            session: Session::new(&offer),
            chooser,
        })
    }

    /// The difference between the two blocks of every OT. Its colour is 1.
    pub fn delta(&self) -> Block {
        *self.delta
    }

    /// The same as [`Receiver::hash_key`].
    pub fn hash_key(&self) -> Block {
        self.hash_key
    }

    /// Reads and checks what [`Receiver::reverse`] sent. In the second direction this party is the
    /// receiver, and its first step opens with the last message of the set-up.
    ///
    /// # Errors
    ///
    /// Any error ends this direction too.
    pub fn reverse(
        &mut self,
        extension: Extension,
        channel: &mut dyn Channel,
    ) -> Result<Receiver, Error> {
        let extender = self
            .supply
            .with_extender(|first| reverse::to_receiver(first, extension, *self.delta, channel))?;
        Ok(Receiver::new(extension, extender))
    }

    /// Mirrors [`Receiver::begin_refill`].
    ///
    /// # Panics
    ///
    /// If a refill is under way.
    pub fn begin_refill(&mut self, wanted: usize) -> Refill {
        self.supply.begin_refill(wanted, RefillBy::Extension)
    }

    /// Mirrors [`Receiver::begin_direct_refill`].
    ///
    /// # Panics
    ///
    /// If a refill is under way.
    pub fn begin_direct_refill(&mut self, wanted: usize) -> Refill {
        self.supply.begin_refill(wanted, RefillBy::SoftSpoken)
    }

    /// Mirrors [`Receiver::step`].
    ///
    /// # Errors
    ///
    /// After any error no OT is ready, and every later step returns [`Error::Aborted`].
    ///
    /// # Panics
    ///
    /// If no refill is under way.
    pub fn step(&mut self, channel: &mut dyn Channel) -> Result<(), Error> {
        self.supply.step(channel)
    }

    /// The checked OTs that are not yet claimed.
    pub fn ready(&self) -> usize {
        self.supply.ready()
    }

    /// Mirrors [`Receiver::claim`].
    ///
    /// # Panics
    ///
    /// If fewer are ready.
    pub fn claim(&mut self, count: usize) -> Claim {
        self.supply.claim(count)
    }

    /// Mirrors [`Receiver::reserve`].
    ///
    /// # Errors
    ///
    /// As [`Sender::step`].
    pub fn reserve(&mut self, count: usize, channel: &mut dyn Channel) -> Result<(), Error> {
        self.supply.reserve(count, channel)
    }

    /// The `q` of the next `count` OTs, each of colour 0. See [`Receiver::take`].
    ///
    /// # Panics
    ///
    /// If fewer are ready.
    pub fn take(&mut self, count: usize) -> Vec<Block> {
        self.supply.take(count)
    }

    fn new(extension: Extension, delta: Zeroizing<Block>, extender: Extender) -> Self {
        Self {
            delta,
            hash_key: hash_key(&extender),
            supply: Supply::new(extension, extender),
        }
    }
}

impl SenderGreeting {
    /// Reads and checks the last message of the set-up.
    ///
    /// # Errors
    ///
    /// If the `extension` is unsupported, that message is malformed or fails its check, or the
    /// channel closes.
    pub fn finish(self, extension: Extension, channel: &mut dyn Channel) -> Result<Sender, Error> {
        let k = extension.k()?;
        let session = self.session.then(extension.code(), &self.chooser.reply);
        let extender = Extender::new(session, k, Some(*self.delta), self.chooser.keys());
        let mut sender = Sender::new(extension, self.delta, extender);
        sender
            .supply
            .with_extender(|extender| extender.share_seeds(channel))?;
        Ok(sender)
    }
}

fn random_delta() -> Zeroizing<Block> {
    Zeroizing::new(Block::random(&mut rand::rng()).with_colour(1))
}

/// Taken before the seeds are shared, while the transcript ends with the sender's nonce.
fn hash_key(extender: &Extender) -> Block {
    let [key] = extender.session.hash(Purpose::HashKey, 0, &[]);
    key
}
