//! What a session keeps of its oblivious transfers from one request to the next.

use std::ops::Range;

use garble_core::chain::{Both, Side};
use onn_ot::Channel;

use super::Schedule;
use super::activate::{self, Ahead};
use super::conveyor::Conveyor;
use super::supply::{End, Stock, Supply};
use super::work::Work;
use crate::Error;

/// The most bytes of pads that are drawn ahead of a query. The rest wait for the query.
const AHEAD_BYTES: usize = 192 << 20;

pub struct Transfers {
    side: Side,
    /// The direction in which the server receives, from the first request on.
    reverse: Option<Box<dyn End + Send>>,
    stocks: Both<Stock>,
    /// The pads for the first waves of a batch of one.
    ahead: Option<Ahead>,
}

impl Transfers {
    pub fn new(side: Side) -> Self {
        Self {
            side,
            reverse: None,
            stocks: Both::default(),
            ahead: None,
        }
    }

    /// The queries whose pads are drawn.
    pub fn queries_ahead(&self) -> usize {
        usize::from(self.ahead.is_some())
    }

    /// Starts a batch that has these `works`, and gives any pads that were drawn for it. The client
    /// receives in the `forward` direction.
    pub fn start<'a>(
        &'a mut self,
        schedule: &Schedule,
        works: &[Vec<Work>],
        images: usize,
        forward: &'a mut dyn End,
        channel: &'a mut dyn Channel,
    ) -> Result<(Conveyor<'a>, Ahead), Error> {
        let reverse = match &mut self.reverse {
            Some(reverse) => reverse,
            none => none.insert(forward.reverse(schedule.extension, channel)?),
        };
        let ahead = self.ahead.take_if(|_| images == 1).unwrap_or_default();
        let mut demand = schedule.demand(works, images);
        for (work, wave, _) in waves_ahead(works).take(ahead.len()) {
            for receiver in Side::BOTH {
                demand[receiver] -= work.transfers_of(wave.clone(), receiver);
            }
        }
        let supply =
            |receiver, end, stock| Supply::new(end, stock, [self.side, receiver], demand[receiver]);
        let [forward_stock, reverse_stock] = &mut self.stocks.0;
        let supplies = Both([
            supply(Side::Client, forward, forward_stock),
            supply(Side::Server, reverse.as_mut(), reverse_stock),
        ]);
        Ok((Conveyor::start(self.side, channel, supplies)?, ahead))
    }

    /// Makes the transfers of a batch of one, and hashes them to pads.
    pub fn draw_ahead(
        &mut self,
        schedule: &Schedule,
        forward: &mut dyn End,
        channel: &mut dyn Channel,
    ) -> Result<(), Error> {
        let works = schedule.works(1);
        let (mut conveyor, _) = self.start(schedule, &works, 1, forward, channel)?;
        let pads = waves_ahead(&works)
            .map(|(work, wave, _)| activate::draw_ahead(&mut conveyor, work, wave));
        let pads = pads.collect::<Result<_, _>>()?;
        conveyor.stock_up()?;
        self.ahead = Some(pads);
        Ok(())
    }
}

/// The first waves of a batch, as far as their pads are drawn ahead, and the bytes of each one's.
pub fn waves_ahead(works: &[Vec<Work>]) -> impl Iterator<Item = (&Work, Range<usize>, usize)> {
    let waves = works.iter().flatten().flat_map(|work| {
        work.waves().map(move |wave| {
            let bytes = work.tiles(wave.clone()).len() * work.pad_memory();
            (work, wave, bytes)
        })
    });
    let mut total = 0;
    waves.take_while(move |(.., bytes)| {
        total += bytes;
        total <= AHEAD_BYTES
    })
}
