//! The client's end of a session.

use std::any::Any;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use onn_model::{Answer, Plan, Reveal};
use onn_ot::{Channel, Receiver};

use super::{Ask, DECLINED, guarded};
use crate::garbled::answer::Outputs;
use crate::protocol::ClientSide;
use crate::{Error, Offer, Undecodable, wire};

/// A session with one model of one server.
pub struct ClientSession<C> {
    offer: Offer,
    channel: C,
    ot: Receiver,
    side: Box<dyn ClientSide>,
    failed: bool,
}

impl<C: Channel> ClientSession<C> {
    /// Gets and checks the offer, and runs the base transfers, in one round trip.
    ///
    /// The channel must take what the client sends without waiting for the client to read.
    ///
    /// # Errors
    ///
    /// If the channel closes, the offer is [refused](Offer::from_bytes), or the base transfers
    /// fail.
    pub fn open(mut channel: C) -> Result<Self, Error> {
        let greeting = Receiver::greet(&mut channel)?;
        let offer = Offer::from_bytes(&wire::receive(&mut channel, Offer::LIMIT, "offer")?)?;
        let ot = greeting.finish(offer.scheme.extension(), &mut channel)?;
        Ok(Self {
            side: offer.scheme.clone().start_client(),
            offer,
            channel,
            ot,
            failed: false,
        })
    }

    /// The server's terms.
    pub fn offer(&self) -> &Offer {
        &self.offer
    }

    /// The channel.
    pub fn channel(&self) -> &C {
        &self.channel
    }

    /// The channel.
    pub fn channel_mut(&mut self) -> &mut C {
        &mut self.channel
    }

    /// Takes the hint that [`Offer::hint_digest`] names. A wrong one leaves the session usable.
    ///
    /// # Errors
    ///
    /// If it is not that hint, or the protocol has none.
    pub fn load_hint(&mut self, hint: impl Into<Bytes>) -> Result<(), Error> {
        self.side.load_hint(hint.into())
    }

    /// Its hint, once that is loaded, for other sessions to share.
    pub fn loaded_hint(&self) -> Option<LoadedHint> {
        Some(LoadedHint {
            offer: self.offer.digest,
            loaded: Arc::downgrade(&self.side.loaded_hint()?),
        })
    }

    /// Shares the memory of another session's hint, if that has the same offer and still holds it.
    pub fn share_hint(&mut self, hint: &LoadedHint) -> bool {
        match hint.loaded.upgrade() {
            Some(loaded) if hint.offer == self.offer.digest => {
                self.side.share_hint(loaded);
                true
            }
            _ => false,
        }
    }

    /// Ends the session, and frees its hint and its circuits.
    pub fn abandon(&mut self) {
        self.failed = true;
        self.side = self.offer.scheme.clone().start_client();
    }

    /// The queries that [`ClientSession::fetch_ahead`] has prepared, and that are not yet used.
    pub fn circuits_ahead(&self) -> usize {
        self.side.circuits_ahead()
    }

    /// Does as much of one later query as needs no sample, and keeps it in memory. Under `circuit` that
    /// is the garbled circuit. Under `layered` it is the oblivious transfers, for a batch of one.
    ///
    /// It does nothing, and returns false, with [`Offer::room_ahead`] in hand, or if the server declines.
    ///
    /// # Errors
    ///
    /// If the channel closes or the server breaks the protocol, which ends the session, or if that
    /// has ended already.
    pub fn fetch_ahead(&mut self) -> Result<bool, Error> {
        if self.circuits_ahead() >= self.offer.room_ahead() {
            return Ok(false);
        }
        guarded(&mut self.failed, || {
            ask(&mut self.channel, Ask::FetchAhead)?;
            if wire::receive_exact(&mut self.channel, 1, "consent")?[0] == DECLINED {
                return Ok(false);
            }
            self.side
                .fetch_ahead(&self.offer.terms, &mut self.channel, &mut self.ot)?;
            Ok(true)
        })
    }

    /// Answers one batch of samples, each as the values of the plan's inputs.
    ///
    /// It sends nothing if a value is out of its input's range, which a server that cheats can see.
    ///
    /// # Errors
    ///
    /// As [`ClientSession::query`], or if a value is out of range.
    pub fn classify<T: Copy + Into<u32>>(
        &mut self,
        samples: &[&[T]],
    ) -> Result<Vec<Result<Answer, Undecodable>>, Error> {
        let mut values = self.joined(samples)?;
        if self.cut_to_range(&mut values).contains(&false) {
            return Err(Error::ValueRange);
        }
        let replies = self.run(values, vec![true; samples.len()])?;
        Ok(replies.open(self.offer.plan()))
    }

    /// The same, with the answers left unread.
    ///
    /// A server that cheats can make an answer depend on a pixel, and can time the next request. To
    /// give it nothing to time, open the replies and act on them on a thread that this one never
    /// waits for. The server also states the range of each input, so a sample that is
    /// [out of range](Replies::are_in_range) is sent like any other.
    ///
    /// # Errors
    ///
    /// If the batch or a sample has the wrong size, or the hint is not loaded; nothing is sent
    /// then. Otherwise as [`ClientSession::fetch_ahead`].
    pub fn query<T: Copy + Into<u32>>(&mut self, samples: &[&[T]]) -> Result<Replies, Error> {
        let mut values = self.joined(samples)?;
        let are_in_range = self.cut_to_range(&mut values);
        self.run(values, are_in_range)
    }

    /// The client's side of [`ServerSession::serve_shared`](crate::ServerSession::serve_shared).
    ///
    /// # Errors
    ///
    /// As [`ClientSession::query`], or if the protocol or the model takes no shares.
    pub fn query_shared(&mut self, shares: &[&[u32]]) -> Result<Replies, Error> {
        if !self.offer.scheme.takes_shares() {
            return Err(Error::SharedInput);
        }
        let values = self.joined(shares)?;
        self.run(values, vec![true; shares.len()])
    }

    /// Clears the bits that an input does not have, and says of each sample whether it had none.
    fn cut_to_range(&self, values: &mut [u32]) -> Vec<bool> {
        let plan = self.offer.plan();
        let cut = |mut sample: &mut [u32]| {
            let mut excess = 0;
            for tensor in plan.input_tensors() {
                let own = sample.split_off_mut(..tensor.shape.size());
                for value in own.unwrap_or_default() {
                    excess |= *value & !tensor.largest;
                    *value &= tensor.largest;
                }
            }
            excess == 0
        };
        values
            .chunks_exact_mut(plan.sample_size())
            .map(cut)
            .collect()
    }

    fn joined<T: Copy + Into<u32>>(&self, samples: &[&[T]]) -> Result<Vec<u32>, Error> {
        self.offer.check_batch(samples.len())?;
        let expected = self.offer.plan().sample_size();
        let mut values = Vec::with_capacity(samples.len() * expected);
        for sample in samples {
            if sample.len() != expected {
                let found = sample.len();
                return Err(Error::ImageSize { found, expected });
            }
            values.extend(sample.iter().map(|&value| value.into()));
        }
        Ok(values)
    }

    fn run(&mut self, values: Vec<u32>, are_in_range: Vec<bool>) -> Result<Replies, Error> {
        if self.side.lacks_hint() && !self.failed {
            return Err(Error::Hint);
        }
        let outputs = guarded(&mut self.failed, || {
            let images = are_in_range.len() as u32;
            ask(&mut self.channel, Ask::Classify { images })?;
            self.side
                .query(&self.offer.terms, &mut self.channel, &mut self.ot, values)
        })?;
        Ok(Replies {
            outputs,
            are_in_range,
            reveal: self.offer.reveal(),
        })
    }
}

/// A hint that a session has loaded. This does not keep it in memory.
pub struct LoadedHint {
    offer: blake3::Hash,
    loaded: Weak<dyn Any + Send + Sync>,
}

/// The answers of a batch, not yet decoded.
pub struct Replies {
    outputs: Vec<Outputs>,
    are_in_range: Vec<bool>,
    reveal: Reveal,
}

impl Replies {
    /// For each sample, whether its values fit their inputs. One that does not has no answer.
    pub fn are_in_range(&self) -> &[bool] {
        &self.are_in_range
    }

    /// Decodes them by the `plan` of their session's offer.
    pub fn open(&self, plan: &Plan) -> Vec<Result<Answer, Undecodable>> {
        self.outputs
            .iter()
            .zip(&self.are_in_range)
            .map(|(outputs, &is_in_range)| {
                if is_in_range {
                    outputs.decode(&plan.output, self.reveal)
                } else {
                    Err(Undecodable)
                }
            })
            .collect()
    }
}

fn ask(channel: &mut dyn Channel, ask: Ask) -> Result<(), Error> {
    wire::send(
        channel,
        postcard::to_stdvec(&ask).expect("a vector takes any request"),
    )
}
