//! One party's run of an activation on the conveyor.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use garble_core::Block;
use garble_core::chain::{self, Both, Keys, Pads, Side};

use super::conveyor::{Conveyor, Run};
use super::work::{self, Work};
use crate::Error;

/// The first waves of a batch, whose tiles have their pads already.
pub type Ahead = VecDeque<Vec<Tile>>;

pub struct Tile {
    values: Range<usize>,
    /// By receiver, those that the next turn takes in.
    pads: Both<Option<Pads>>,
    was_drawn_ahead: bool,
    /// There is none before the first turn.
    state: Option<chain::Tile>,
}

struct Activating<'a> {
    side: Side,
    work: &'a Work,
    operands: &'a [&'a [u32]],
    table: &'a [u32],
}

/// This party's shares of the results, from its shares of the `operands`.
pub fn activate(
    conveyor: &mut Conveyor,
    ahead: &mut Ahead,
    work: &Work,
    operands: &[&[u32]],
    table: &[u32],
) -> Result<Vec<u32>, Error> {
    let run = Activating {
        side: conveyor.side,
        work,
        operands,
        table,
    };
    let waves = work
        .waves()
        .map(|wave| ahead.pop_front().unwrap_or_else(|| tiles(work, wave)));
    let mut results = Vec::with_capacity(work.values);
    conveyor.convey(&run, waves, &mut |shares| results.extend(shares))?;
    Ok(results)
}

/// Draws the pads of one wave of a later batch.
pub fn draw_ahead(
    conveyor: &mut Conveyor,
    work: &Work,
    wave: Range<usize>,
) -> Result<Vec<Tile>, Error> {
    conveyor.settle(Both::from_fn(|receiver| {
        work.transfers_of(wave.clone(), receiver)
    }))?;
    let run = Activating {
        side: conveyor.side,
        work,
        operands: &[],
        table: &[],
    };
    let mut tiles = tiles(work, wave);
    for receiver in Side::BOTH {
        conveyor.give(&run, &mut tiles, receiver);
    }
    for tile in &mut tiles {
        tile.was_drawn_ahead = true;
    }
    Ok(tiles)
}

fn tiles(work: &Work, wave: Range<usize>) -> Vec<Tile> {
    let tile = |values| Tile {
        values,
        pads: Both::default(),
        was_drawn_ahead: false,
        state: None,
    };
    work.tiles(wave).into_iter().map(tile).collect()
}

impl Run for Activating<'_> {
    type Tile = Tile;
    type Output = Vec<u32>;

    const NAME: &'static str = "activation";

    fn round_trips(&self) -> usize {
        self.work.activation.round_trips()
    }

    fn window(&self) -> usize {
        self.work.pace().window
    }

    fn transfers(&self, tile: &Tile, receiver: Side) -> usize {
        if tile.was_drawn_ahead {
            0
        } else {
            self.work.transfers_of(tile.values.clone(), receiver)
        }
    }

    fn give(&self, tile: &mut Tile, receiver: Side, keys: Keys<impl FnMut(&mut [Block])>) {
        let lanes = work::lanes(tile.values.clone());
        tile.pads[receiver] = Some(Pads::draw(&self.work.activation, receiver, lanes, keys));
    }

    fn incoming_length(&self, tile: &Tile, turn: usize) -> usize {
        self.work
            .activation
            .incoming_length(self.side, turn, tile.values.len())
    }

    fn take_turn(&self, tile: &mut Tile, _: usize, incoming: Bytes) -> Result<Vec<u8>, Error> {
        let state = tile.state.get_or_insert_with(|| {
            let shares = self
                .operands
                .iter()
                .map(|shares| &shares[tile.values.clone()]);
            chain::Tile::new(
                self.work.activation.clone(),
                self.side,
                &Vec::from_iter(shares),
            )
        });
        for pads in tile.pads.0.iter_mut().filter_map(Option::take) {
            state.give(pads);
        }
        Ok(state.take_turn(&incoming, self.table)?)
    }

    fn finish(&self, tile: Tile) -> Vec<u32> {
        tile.state.expect("it has taken its turns").finish()
    }
}
