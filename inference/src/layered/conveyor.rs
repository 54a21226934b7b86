//! The order of all messages between a batch's uploads, which is the same code for both parties.
//!
//! Waves and refills wait in one queue for the server's replies. The client starts all that it has
//! room and transfers for, and then takes the oldest one turn further. The server follows the same
//! steps, so the order depends on the plan and the size of the batch alone.

use std::collections::VecDeque;

use bytes::Bytes;
use garble_core::Block;
use garble_core::chain::{Both, Keys, Side};
use onn_ot::Channel;
use rayon::prelude::*;

use super::supply::Supply;
use crate::{Error, pipeline, wire};

/// One party's part in work that is cut into tiles. In each turn of a tile the client speaks, and
/// the server replies unless that turn is the last.
pub trait Run: Sync {
    /// What a tile holds between its turns.
    type Tile: Send;
    type Output: Send;

    /// What an error calls its messages.
    const NAME: &'static str;

    /// The turns of a tile, less one.
    fn round_trips(&self) -> usize;

    /// The most waves in flight.
    fn window(&self) -> usize;

    /// The transfers with that `receiver` that the tile is to be given.
    fn transfers(&self, _: &Self::Tile, _receiver: Side) -> usize {
        0
    }

    /// They come before the first turn, but the client's as a sender only before its second.
    fn give(&self, _: &mut Self::Tile, _receiver: Side, _: Keys<impl FnMut(&mut [Block])>) {}

    /// The bytes that this party reads before it takes a turn.
    fn incoming_length(&self, tile: &Self::Tile, turn: usize) -> usize;

    /// Gives the message to send, which may be empty.
    fn take_turn(
        &self,
        tile: &mut Self::Tile,
        turn: usize,
        incoming: Bytes,
    ) -> Result<Vec<u8>, Error>;

    fn finish(&self, tile: Self::Tile) -> Self::Output;
}

pub struct Conveyor<'a> {
    pub side: Side,
    pub channel: &'a mut dyn Channel,
    /// By receiver.
    supplies: Both<Supply<'a>>,
    waiting: VecDeque<Waiting>,
}

enum Waiting {
    /// The refill of the direction with that receiver.
    Refill(Side),
    /// The oldest wave in flight.
    Wave,
}

/// A [`Run`] under way.
struct Flight<'a, R: Run> {
    run: &'a R,
    /// The next turn and the tiles of each wave, in the order in which they wait.
    waves: VecDeque<(usize, Vec<R::Tile>)>,
    collect: &'a mut dyn FnMut(R::Output),
}

impl<'a> Conveyor<'a> {
    /// Starts the refills that the request will need.
    pub fn start(
        side: Side,
        channel: &'a mut dyn Channel,
        supplies: Both<Supply<'a>>,
    ) -> Result<Self, Error> {
        let mut conveyor = Self {
            side,
            channel,
            supplies,
            waiting: VecDeque::new(),
        };
        conveyor.top_up(Both::default())?;
        Ok(conveyor)
    }

    /// Takes the `waves` of a run through all their turns, and collects each tile's output in order.
    pub fn convey<R: Run>(
        &mut self,
        run: &R,
        waves: impl Iterator<Item = Vec<R::Tile>>,
        collect: &mut dyn FnMut(R::Output),
    ) -> Result<(), Error> {
        let mut flight = Flight {
            run,
            waves: VecDeque::new(),
            collect,
        };
        for tiles in waves {
            let needed = Both::from_fn(|receiver| {
                tiles.iter().map(|tile| run.transfers(tile, receiver)).sum()
            });
            while !self.top_up(needed)? || flight.waves.len() == run.window() {
                self.advance(&mut flight)?;
            }
            self.reserve(needed);
            self.take_turn(0, tiles, &mut flight)?;
        }
        while !flight.waves.is_empty() {
            self.advance(&mut flight)?;
        }
        Ok(())
    }

    /// Reserves what is `needed`, and ends every refill, so that the channel is free.
    pub fn settle(&mut self, needed: Both<usize>) -> Result<(), Error> {
        while !self.has(needed) {
            self.top_up(needed)?;
            self.advance_refill()?;
        }
        self.reserve(needed);
        while !self.waiting.is_empty() {
            self.advance_refill()?;
        }
        Ok(())
    }

    /// Runs the refills that are due for a later request, to their end.
    pub fn stock_up(&mut self) -> Result<(), Error> {
        self.top_up(Both::default())?;
        self.settle(Both::default())
    }

    /// Transfers that [`Conveyor::settle`] reserved for the client to receive.
    pub fn claim(&mut self, count: usize) -> Keys<impl FnMut(&mut [Block]) + Send + use<>> {
        self.supplies[Side::Client].claim(count)
    }

    /// Gives `tiles` the transfers that are reserved for them. It takes one direction at a time, since
    /// each has a table of megabytes that must stay in the cache.
    pub fn give<R: Run>(&mut self, run: &R, tiles: &mut [R::Tile], receiver: Side) {
        let claims = tiles.iter_mut().filter_map(|tile| {
            let count = run.transfers(tile, receiver);
            (count > 0).then(|| (tile, self.supplies[receiver].claim(count)))
        });
        Vec::from_iter(claims)
            .into_par_iter()
            .for_each(|(tile, keys)| run.give(tile, receiver, keys));
    }

    fn has(&self, needed: Both<usize>) -> bool {
        Side::BOTH
            .iter()
            .all(|&receiver| self.supplies[receiver].has(needed[receiver]))
    }

    fn reserve(&mut self, needed: Both<usize>) {
        for receiver in Side::BOTH {
            self.supplies[receiver].reserve(needed[receiver]);
        }
    }

    /// Begins the refills that are due, and returns whether what is `needed` is in stock.
    fn top_up(&mut self, needed: Both<usize>) -> Result<bool, Error> {
        for receiver in Side::BOTH {
            if self.supplies[receiver].top_up(needed[receiver], self.channel)? {
                self.waiting.push_back(Waiting::Refill(receiver));
            }
        }
        Ok(self.has(needed))
    }

    /// Takes whatever has waited longest one turn further.
    fn advance<R: Run>(&mut self, flight: &mut Flight<R>) -> Result<(), Error> {
        let Some(Waiting::Wave) = self.waiting.front() else {
            return self.advance_refill();
        };
        self.waiting.pop_front();
        let (turn, tiles) = flight.waves.pop_front().expect("a wave is in flight");
        self.take_turn(turn, tiles, flight)
    }

    /// The same, if no wave has waited longer than a refill.
    fn advance_refill(&mut self) -> Result<(), Error> {
        if let Some(Waiting::Refill(receiver)) = self.waiting.pop_front()
            && self.supplies[receiver].hear(self.channel)?
        {
            self.waiting.push_back(Waiting::Refill(receiver));
        }
        Ok(())
    }

    fn take_turn<R: Run>(
        &mut self,
        turn: usize,
        mut tiles: Vec<R::Tile>,
        flight: &mut Flight<R>,
    ) -> Result<(), Error> {
        let run = flight.run;
        for receiver in Side::BOTH {
            let is_late = self.side == Side::Client && receiver == Side::Server;
            let due_turn = if is_late { 1 } else { 0 };
            if turn == due_turn {
                self.give(run, &mut tiles, receiver);
            }
        }
        let is_last = turn == run.round_trips();
        let mut earlier = tiles.into_iter();
        let mut later = Vec::new();
        pipeline::run(
            self.channel,
            earlier.len(),
            |channel, _| {
                let tile = earlier.next().expect("there is a tile for each job");
                let incoming = match run.incoming_length(&tile, turn) {
                    0 => Bytes::new(),
                    length => wire::receive_exact(channel, length, R::NAME)?,
                };
                Ok((tile, incoming))
            },
            |_, (mut tile, incoming)| {
                let outgoing = run.take_turn(&mut tile, turn, incoming)?;
                Ok(if is_last {
                    (None, Some(run.finish(tile)), outgoing)
                } else {
                    (Some(tile), None, outgoing)
                })
            },
            |channel, (tile, output, outgoing)| {
                later.extend(tile);
                if let Some(output) = output {
                    (flight.collect)(output);
                }
                if outgoing.is_empty() {
                    Ok(())
                } else {
                    wire::send(channel, outgoing)
                }
            },
        )?;
        if !is_last {
            flight.waves.push_back((turn + 1, later));
            self.waiting.push_back(Waiting::Wave);
        }
        Ok(())
    }
}
