//! The two parties, and the one round trip that sets them up.

use garble_core::Block;
use zeroize::Zeroizing;

use crate::base::{self, Chooser, Offerer};
use crate::channel::{Message, send_blocks};
use crate::session::Session;
use crate::softspoken::Extender;
use crate::supply::Supply;
use crate::{Channel, Error, Extension};

/// The party that learns `t = q ^ choice·delta` for each OT.
pub struct Receiver(Supply);

/// A [`Receiver`] that has sent its first message.
pub struct Greeting(Offerer);

impl Receiver {
    /// Sends the first message, and reads nothing.
    pub fn greet(channel: &mut dyn Channel) -> Result<Greeting, Error> {
        let offerer = Offerer::new();
        send_blocks(channel, &offerer.offer)?;
        Ok(Greeting(offerer))
    }

    /// Does the part of `reserve(count)` that only sends, so it never waits for the sender.
    ///
    /// [`Extension::Silent`] also sizes its next iterations for `count`, so name a whole query's
    /// OTs here even if they are reserved in steps.
    pub fn prefetch(&mut self, count: usize, channel: &mut dyn Channel) -> Result<(), Error> {
        self.0.prefetch(count, channel)
    }

    /// Makes at least `count` checked OTs ready to take. After an error, none are.
    pub fn reserve(&mut self, count: usize, channel: &mut dyn Channel) -> Result<(), Error> {
        self.0.reserve(count, channel)
    }

    /// The `t` of the next `count` OTs. The colour of each is its choice.
    ///
    /// [`Extension::Silent`] computes them here, so taking them in slices saves memory.
    ///
    /// # Panics
    ///
    /// If fewer are reserved.
    pub fn take(&mut self, count: usize) -> Vec<Block> {
        self.0.take(count)
    }
}

impl Greeting {
    /// Reads the sender's one reply, and sends the last message of the set-up.
    pub fn finish(
        self,
        extension: Extension,
        channel: &mut dyn Channel,
    ) -> Result<Receiver, Error> {
        let k = extension.k()?;
        let reply = Message::receive(channel, base::REPLY_BLOCKS, "base OT reply")?;
        let session = Session::new(&self.0.offer).then(extension.code(), reply.blocks());
        let keys = self.0.keys(reply.blocks())?;
        let extender = Extender::receiver(session, k, &keys, channel)?;
        Ok(Receiver(Supply::new(extension, extender)))
    }
}

/// The party that holds `delta`, and learns `q` for each OT.
pub struct Sender {
    delta: Zeroizing<Block>,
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
    pub fn greet(channel: &mut dyn Channel) -> Result<SenderGreeting, Error> {
        let offer = Message::receive(channel, base::OFFER_BLOCKS, "base OT offer")?;
        let offer = [offer.blocks()[0], offer.blocks()[1]];
        let delta = Zeroizing::new(Block::random(&mut rand::rng()).with_colour(1));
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

    /// Reads and checks what [`Receiver::prefetch`] sent.
    pub fn prefetch(&mut self, count: usize, channel: &mut dyn Channel) -> Result<(), Error> {
        self.supply.prefetch(count, channel)
    }

    /// Mirrors [`Receiver::reserve`].
    pub fn reserve(&mut self, count: usize, channel: &mut dyn Channel) -> Result<(), Error> {
        self.supply.reserve(count, channel)
    }

    /// The `q` of the next `count` OTs, each of colour 0. See [`Receiver::take`].
    ///
    /// # Panics
    ///
    /// If fewer are reserved.
    pub fn take(&mut self, count: usize) -> Vec<Block> {
        self.supply.take(count)
    }
}

impl SenderGreeting {
    /// Reads and checks the last message of the set-up.
    pub fn finish(self, extension: Extension, channel: &mut dyn Channel) -> Result<Sender, Error> {
        let k = extension.k()?;
        let session = self.session.then(extension.code(), &self.chooser.reply);
        let extender = Extender::sender(session, k, *self.delta, &self.chooser.keys(), channel)?;
        Ok(Sender {
            delta: self.delta,
            supply: Supply::new(extension, extender),
        })
    }
}
