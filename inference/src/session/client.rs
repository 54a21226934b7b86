//! The client's end of a session.

use std::collections::VecDeque;

use onn_model::{Answer, Plan, Reveal};
use onn_ot::{Channel, Receiver};

use super::{Ask, CIRCUITS_AHEAD, guarded};
use crate::circuit::{Fetched, Network};
use crate::garbled::answer::Outputs;
use crate::offer::Scheme;
use crate::{Error, Offer, Undecodable, layered, wire};

/// A session with one model of one server.
pub struct ClientSession<C> {
    offer: Offer,
    channel: C,
    ot: Receiver,
    ahead: VecDeque<Fetched>,
    layered: Option<layered::Client>,
    failed: bool,
}

impl<C: Channel> ClientSession<C> {
    /// Gets and checks the offer, and runs the base transfers, in one round trip.
    ///
    /// The channel must take what the client sends without waiting for the client to read.
    pub fn open(mut channel: C) -> Result<Self, Error> {
        let greeting = Receiver::greet(&mut channel)?;
        let offer = Offer::from_bytes(&wire::receive(&mut channel, Offer::LIMIT, "offer")?)?;
        let ot = greeting.finish(offer.extension(), &mut channel)?;
        Ok(Self {
            offer,
            channel,
            ot,
            ahead: VecDeque::new(),
            layered: None,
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
    pub fn load_hint(&mut self, hint: &[u8]) -> Result<(), Error> {
        let Scheme::Layered(setup, schedule) = &self.offer.scheme else {
            return Err(Error::Hint);
        };
        self.layered = Some(layered::Client::new(
            self.offer.plan(),
            schedule,
            self.offer.reveal(),
            setup,
            hint,
        )?);
        Ok(())
    }

    /// Ends the session, and frees its hint and its circuits.
    pub fn abandon(&mut self) {
        self.failed = true;
        self.layered = None;
        self.ahead.clear();
    }

    /// The circuits that have been fetched ahead and not yet used.
    pub fn circuits_ahead(&self) -> usize {
        self.ahead.len()
    }

    /// Fetches a garbled circuit into memory, so that a later query moves little more than its input.
    ///
    /// It does nothing, and returns false, with [`CIRCUITS_AHEAD`] or [`Offer::room_for_circuits`] in hand.
    pub fn fetch_ahead(&mut self) -> Result<bool, Error> {
        if self.ahead.len() >= CIRCUITS_AHEAD.min(self.offer.room_for_circuits()) {
            return Ok(false);
        }
        guarded(&mut self.failed, || {
            ask(&mut self.channel, Ask::FetchAhead)?;
            self.ahead
                .push_back(Network::fetch(&mut self.channel, self.offer.cost())?);
            Ok(true)
        })
    }

    /// Classifies one batch of images, each as the pixels of the plan's input.
    pub fn classify(
        &mut self,
        images: &[&[u8]],
    ) -> Result<Vec<Result<Answer, Undecodable>>, Error> {
        Ok(self.query(images)?.open(self.offer.plan()))
    }

    /// The same, with the answers left unread.
    ///
    /// A server that cheats can make an answer depend on a pixel, and can time the next request. To
    /// give it nothing to time, open the replies and act on them on a thread that this one never
    /// waits for.
    pub fn query(&mut self, images: &[&[u8]]) -> Result<Replies, Error> {
        let Scheme::Circuit(setup) = &self.offer.scheme else {
            let shares: Vec<Vec<u32>> = images
                .iter()
                .map(|image| image.iter().map(|&pixel| pixel.into()).collect())
                .collect();
            return self.query_shared(&shares.iter().map(Vec::as_slice).collect::<Vec<_>>());
        };
        let request = self.request(images)?;
        let network = Network {
            plan: self.offer.plan(),
            reveal: self.offer.reveal(),
            setup,
            secrets: &[],
        };
        let outputs = guarded(&mut self.failed, || {
            ask(&mut self.channel, request)?;
            network.query(
                &mut self.channel,
                &mut self.ot,
                &mut self.ahead,
                self.offer.cost(),
                images,
            )
        })?;
        Ok(Replies {
            outputs,
            reveal: self.offer.reveal(),
        })
    }

    /// The client's side of [`ServerSession::serve_shared`](crate::ServerSession::serve_shared).
    pub fn query_shared(&mut self, shares: &[&[u32]]) -> Result<Replies, Error> {
        let Scheme::Layered(_, schedule) = &self.offer.scheme else {
            return Err(Error::Unsupported(
                "a shared input needs the layered protocol",
            ));
        };
        let (request, client) = (
            self.request(shares)?,
            self.layered.as_ref().ok_or(Error::Hint)?,
        );
        let outputs = guarded(&mut self.failed, || {
            ask(&mut self.channel, request)?;
            client.query(
                self.offer.plan(),
                schedule,
                self.offer.reveal(),
                &mut self.channel,
                &mut self.ot,
                shares.concat(),
            )
        })?;
        Ok(Replies {
            outputs,
            reveal: self.offer.reveal(),
        })
    }

    fn request<T>(&self, images: &[&[T]]) -> Result<Ask, Error> {
        self.offer.check_batch(images.len())?;
        let expected = self.offer.plan().input.shape.size();
        match images.iter().find(|image| image.len() != expected) {
            Some(image) => Err(Error::ImageSize {
                found: image.len(),
                expected,
            }),
            None => Ok(Ask::Classify {
                images: images.len() as u32,
            }),
        }
    }
}

/// The answers of a batch, not yet decoded.
pub struct Replies {
    outputs: Vec<Outputs>,
    reveal: Reveal,
}

impl Replies {
    /// Decodes them by the `plan` of their session's offer.
    pub fn open(&self, plan: &Plan) -> Vec<Result<Answer, Undecodable>> {
        self.outputs
            .iter()
            .map(|outputs| outputs.decode(&plan.output, self.reveal))
            .collect()
    }
}

fn ask(channel: &mut dyn Channel, ask: Ask) -> Result<(), Error> {
    wire::send(
        channel,
        postcard::to_stdvec(&ask).expect("a vector takes any request"),
    )
}
