//! The server's end of a session.

use std::sync::Arc;

use onn_ot::{Channel, Sender};

use super::{Ask, DECLINED, GRANTED, guarded};
use crate::protocol::ServerSide;
use crate::{Error, Service, wire};

/// What a client has asked for, within the offer's limits. Nothing of it is done until it is served.
#[derive(Debug)]
pub struct Request(Ask);

impl Request {
    /// The answers that it would give, which is what a budget should be charged first.
    /// It is 0 for a query that is prepared ahead.
    pub fn images(&self) -> usize {
        match self.0 {
            Ask::Classify { images } => images as usize,
            Ask::FetchAhead => 0,
        }
    }
}

/// One client's session with one model.
pub struct ServerSession<C> {
    service: Arc<Service>,
    channel: C,
    ot: Sender,
    side: Box<dyn ServerSide>,
    failed: bool,
}

impl<C: Channel> ServerSession<C> {
    /// Sends the offer, and runs the base transfers.
    ///
    /// # Errors
    ///
    /// If the channel closes, or the base transfers fail.
    pub fn accept(service: Arc<Service>, mut channel: C) -> Result<Self, Error> {
        wire::send(&mut channel, service.encoded_offer.clone())?;
        let ot = Sender::greet(&mut channel)?
            .finish(service.offer().scheme.extension(), &mut channel)?;
        Ok(Self {
            side: service.prepared.clone().start_server(),
            service,
            channel,
            ot,
            failed: false,
        })
    }

    /// The channel.
    pub fn channel_mut(&mut self) -> &mut C {
        &mut self.channel
    }

    /// The queries that are prepared ahead, and not yet used.
    pub fn circuits_ahead(&self) -> usize {
        self.side.circuits_ahead()
    }

    /// Waits for a request. There is none once the client has left.
    ///
    /// # Errors
    ///
    /// If the request is malformed or beyond the offer's limits, which ends the session, or if that
    /// has ended already.
    pub fn next_request(&mut self) -> Result<Option<Request>, Error> {
        guarded(&mut self.failed, || {
            let Ok(message) = self.channel.receive() else {
                return Ok(None);
            };
            let offer = self.service.offer();
            match postcard::take_from_bytes(&message) {
                Ok((ask @ Ask::Classify { images }, [])) => {
                    offer.check_batch(images as usize)?;
                    Ok(Some(Request(ask)))
                }
                Ok((Ask::FetchAhead, []))
                    if self.side.circuits_ahead() < offer.scheme.most_ahead() =>
                {
                    Ok(Some(Request(Ask::FetchAhead)))
                }
                _ => Err(Error::Malformed("request")),
            }
        })
    }

    /// Does what `request` asks.
    ///
    /// # Errors
    ///
    /// If the channel closes or the client breaks the protocol, which ends the session, or if that
    /// has ended already.
    pub fn serve(&mut self, request: Request) -> Result<(), Error> {
        let shares = vec![0; request.images() * self.service.offer().plan().sample_size()];
        self.serve_with(request, shares)
    }

    /// Turns down a `request` to prepare a query ahead. The session goes on.
    ///
    /// # Errors
    ///
    /// If the channel closes, or the session has ended.
    ///
    /// # Panics
    ///
    /// If it asks for answers.
    pub fn decline(&mut self, request: Request) -> Result<(), Error> {
        assert!(matches!(request.0, Ask::FetchAhead));
        guarded(&mut self.failed, || {
            wire::send(&mut self.channel, vec![DECLINED])
        })
    }

    /// Answers `request` for inputs that the two parties hold in shares, which needs `layered`.
    ///
    /// The client's shares and these add up, modulo 2^32, to values within their inputs' ranges.
    ///
    /// # Errors
    ///
    /// As [`ServerSession::serve`], or if the protocol or the model takes no shares, or `shares`
    /// has not one for each value of the batch.
    pub fn serve_shared(&mut self, request: Request, shares: &[u32]) -> Result<(), Error> {
        let expected = request.images() * self.service.offer().plan().sample_size();
        if !self.service.offer().scheme.takes_shares() {
            return Err(Error::SharedInput);
        }
        if shares.len() != expected {
            let found = shares.len();
            return Err(Error::ImageSize { found, expected });
        }
        self.serve_with(request, shares.to_vec())
    }

    /// Serves every request until the client leaves.
    ///
    /// # Errors
    ///
    /// As [`ServerSession::next_request`] and [`ServerSession::serve`].
    pub fn serve_all(&mut self) -> Result<(), Error> {
        while let Some(request) = self.next_request()? {
            self.serve(request)?;
        }
        Ok(())
    }

    fn serve_with(&mut self, request: Request, shares: Vec<u32>) -> Result<(), Error> {
        let model = &self.service.model;
        let release = &self.service.release;
        guarded(&mut self.failed, || match request.0 {
            Ask::Classify { .. } => {
                self.side
                    .serve(model, release, &mut self.channel, &mut self.ot, shares)
            }
            Ask::FetchAhead => {
                wire::send(&mut self.channel, vec![GRANTED])?;
                self.side
                    .send_ahead(model, release, &mut self.channel, &mut self.ot)
            }
        })
    }
}
