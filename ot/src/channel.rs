//! The blocking message pipe that the protocols run over.

use std::sync::mpsc;

use bytes::Bytes;
use garble_core::Block;

use crate::Error;

/// No message is longer than this many bytes.
pub const MAX_MESSAGE: usize = 1 << 20;
const MAX_BLOCKS: usize = MAX_MESSAGE / size_of::<Block>();

/// The other party is gone. The transport keeps the reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the connection closed")]
pub struct Closed;

/// An ordered, reliable pipe of messages to the other party.
pub trait Channel {
    /// Sends one message of at most [`MAX_MESSAGE`] bytes. It may block while the pipe is full.
    ///
    /// # Errors
    ///
    /// If the other party is gone.
    fn send(&mut self, message: Vec<u8>) -> Result<(), Closed>;

    /// Waits for the next message.
    ///
    /// # Errors
    ///
    /// If the other party is gone.
    fn receive(&mut self) -> Result<Bytes, Closed>;
}

impl<C: Channel + ?Sized> Channel for &mut C {
    fn send(&mut self, message: Vec<u8>) -> Result<(), Closed> {
        (**self).send(message)
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        (**self).receive()
    }
}

/// A received message of a known number of blocks.
pub(crate) struct Message(Bytes);

impl Message {
    /// Waits for the message called `name`, and refuses any length but `blocks`.
    pub fn receive(
        channel: &mut dyn Channel,
        blocks: usize,
        name: &'static str,
    ) -> Result<Self, Error> {
        let bytes = channel.receive()?;
        if bytes.len() != blocks * size_of::<Block>() {
            return Err(Error::Malformed(name));
        }
        Ok(Self(bytes))
    }

    pub fn blocks(&self) -> &[Block] {
        bytemuck::cast_slice(&self.0)
    }
}

/// Sends `blocks` as one message.
pub(crate) fn send_blocks(channel: &mut dyn Channel, blocks: &[Block]) -> Result<(), Closed> {
    channel.send(bytemuck::cast_slice(blocks).to_vec())
}

/// Sends `blocks` in as few messages as they fit.
pub(crate) fn send_parts(channel: &mut dyn Channel, blocks: &[Block]) -> Result<(), Closed> {
    for part in blocks.chunks(MAX_BLOCKS) {
        send_blocks(channel, part)?;
    }
    Ok(())
}

/// Receives what [`send_parts`] sent, and refuses any other lengths.
pub(crate) fn receive_parts(
    channel: &mut dyn Channel,
    len: usize,
    name: &'static str,
) -> Result<Vec<Block>, Error> {
    let mut blocks = Vec::with_capacity(len);
    while blocks.len() < len {
        let part = Message::receive(channel, MAX_BLOCKS.min(len - blocks.len()), name)?;
        blocks.extend_from_slice(part.blocks());
    }
    Ok(blocks)
}

/// The two ends of an unbounded channel within one process, for tests and examples.
pub fn pair() -> (MemoryChannel, MemoryChannel) {
    let (to_right, from_left) = mpsc::channel();
    let (to_left, from_right) = mpsc::channel();
    let end = |outgoing, incoming| MemoryChannel {
        outgoing,
        incoming,
        bytes_sent: 0,
    };
    (end(to_right, from_right), end(to_left, from_left))
}

/// One end of a [`pair`]. It panics if it is to send more than [`MAX_MESSAGE`] bytes at once.
#[derive(Debug)]
pub struct MemoryChannel {
    outgoing: mpsc::Sender<Vec<u8>>,
    incoming: mpsc::Receiver<Vec<u8>>,
    bytes_sent: usize,
}

impl MemoryChannel {
    /// The total length of the messages that this end has sent.
    pub fn bytes_sent(&self) -> usize {
        self.bytes_sent
    }
}

impl Channel for MemoryChannel {
    fn send(&mut self, message: Vec<u8>) -> Result<(), Closed> {
        assert!(message.len() <= MAX_MESSAGE, "an oversized message");
        self.bytes_sent += message.len();
        self.outgoing.send(message).map_err(|_| Closed)
    }

    fn receive(&mut self) -> Result<Bytes, Closed> {
        self.incoming.recv().map(Bytes::from).map_err(|_| Closed)
    }
}
