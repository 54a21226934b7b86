//! Exact cross terms by oblivious transfer, for products of any shape.
//!
//! The factor with the shorter side gives *scalars*, and the other the vector that each multiplies. A
//! *lane* is one scalar with a segment of its vector. Each party is the receiver for its own shares of
//! the scalars, and the sender for its shares of the vectors.

use std::ops::Range;

use bytes::Bytes;
use garble_core::Block;
use garble_core::chain::{Both, Keys, Side};
use onn_model::Sizes;

use super::scaling::Scaling;
use super::trees::Ots;
use super::{Form, Load, matrices};
use crate::Error;
use crate::layered::conveyor::{Conveyor, Run};
use crate::layered::pace::Pace;
use crate::pipeline::part;

/// About the memory of a tile.
const TILE_BYTES: usize = 1 << 19;

pub struct ByTransfers {
    pub form: Form,
    /// The form's, flipped if that leaves fewer rows. Those of the first factor hold the scalars.
    sizes: Sizes,
    /// The equal parts of a vector. The last is filled with zeros.
    segments: usize,
    scaling: Scaling,
    /// The most lanes in a tile.
    tile_lanes: usize,
}

impl ByTransfers {
    pub fn cheapest(form: Form) -> Self {
        Self::new(form, |length| Scaling::cheapest(form.cross_bits(), length))
    }

    /// With a scaling that is made for the length of a segment.
    pub fn new(form: Form, scaling: impl Fn(usize) -> Scaling) -> Self {
        let sizes = std::cmp::min_by_key(form.sizes, form.sizes.flipped(), |sizes| sizes.rows);
        let segments = sizes.columns.div_ceil(Scaling::LONGEST);
        let scaling = scaling(sizes.columns.div_ceil(segments));
        Self {
            form,
            sizes,
            segments,
            scaling,
            tile_lanes: TILE_BYTES.div_ceil(scaling.memory(1)),
        }
    }

    pub fn load(&self) -> Load {
        let lanes = self.sizes.factors()[0] * self.segments;
        let sent = |side: Side| {
            let of_tile =
                |lanes| self.choice_length(side, lanes) + self.offer_length(side.other(), lanes);
            lanes / self.tile_lanes * of_tile(self.tile_lanes) + of_tile(lanes % self.tile_lanes)
        };
        Load {
            tiles: lanes.div_ceil(self.tile_lanes),
            tile_memory: self.scaling.memory(lanes.min(self.tile_lanes)),
            turn_memory: self.scaling.turn_memory(lanes.min(self.tile_lanes)),
            sent: Both::from_fn(sent),
            transfers: Both::from_fn(|receiver| self.transfers(receiver, lanes)),
        }
    }

    /// Shares of the sum of the cross terms of a batch, with a guard bit of zero.
    pub fn cross_terms(
        &self,
        conveyor: &mut Conveyor,
        pace: Pace,
        factors: [&[u32]; 2],
    ) -> Result<Vec<u32>, Error> {
        let Sizes {
            rows,
            columns,
            depth,
            ..
        } = self.sizes;
        let is_flipped = self.sizes != self.form.sizes;
        let [first, second] = factors;
        let (scalars, vectors) = if is_flipped {
            (second, first)
        } else {
            (first, second)
        };
        let vectors = &matrices::transposed(vectors, columns, depth);
        let run = Crossing {
            way: self,
            side: conveyor.side,
            window: pace.window,
            scalars,
            vectors,
        };
        let lanes = scalars.len() * self.segments;
        let tile = |index| Tile {
            lanes: part(index, self.tile_lanes, lanes),
            ots: Both::default(),
            shares: Vec::new(),
        };
        let waves = pace
            .waves(lanes.div_ceil(self.tile_lanes))
            .map(|wave| wave.map(tile).collect());
        // One bit is the guard bit, and a square's one cross term is doubled.
        let shift = 1 + u32::from(self.form.is_square);
        let mut totals = vec![0u32; scalars.len() / depth * columns];
        conveyor.convey(&run, waves, &mut |tile| {
            let by_lane = tile.shares.chunks_exact(self.scaling.length);
            for (lane, shares) in tile.lanes.zip(by_lane) {
                let (scalar, segment) = self.lane(lane);
                let totals = &mut totals[scalar / depth * columns..][segment];
                for (total, share) in totals.iter_mut().zip(shares) {
                    *total = total.wrapping_add(share << shift);
                }
            }
        })?;
        Ok(if is_flipped {
            matrices::transposed(&totals, rows, columns)
        } else {
            totals
        })
    }

    /// The scalar and the columns of a lane.
    fn lane(&self, lane: usize) -> (usize, Range<usize>) {
        let segment = part(
            lane % self.segments,
            self.scaling.length,
            self.sizes.columns,
        );
        (lane / self.segments, segment)
    }

    /// Of so many `lanes`, those in which that party receives. A square has only one cross term.
    fn lanes_of(&self, receiver: Side, lanes: usize) -> usize {
        if self.form.is_square && receiver == Side::Server {
            0
        } else {
            lanes
        }
    }

    fn transfers(&self, receiver: Side, lanes: usize) -> usize {
        self.lanes_of(receiver, lanes) * self.scaling.bits as usize
    }

    fn choice_length(&self, receiver: Side, lanes: usize) -> usize {
        self.scaling.choice_length(self.lanes_of(receiver, lanes))
    }

    fn offer_length(&self, receiver: Side, lanes: usize) -> usize {
        self.scaling.offer_length(self.lanes_of(receiver, lanes))
    }
}

struct Tile {
    lanes: Range<usize>,
    /// By receiver. Each is taken for its one use.
    ots: Both<Option<Ots>>,
    shares: Vec<u32>,
}

struct Crossing<'a> {
    way: &'a ByTransfers,
    side: Side,
    window: usize,
    /// By group, row and summand.
    scalars: &'a [u32],
    /// By group, summand and column.
    vectors: &'a [u32],
}

impl Crossing<'_> {
    fn scalars(&self, tile: &Tile) -> Vec<u32> {
        tile.lanes
            .clone()
            .map(|lane| self.scalars[self.way.lane(lane).0])
            .collect()
    }

    fn vectors(&self, tile: &Tile) -> Vec<u32> {
        let Sizes {
            rows,
            columns,
            depth,
            ..
        } = self.way.sizes;
        let length = self.way.scaling.length;
        let mut vectors = vec![0; tile.lanes.len() * length];
        for (lane, vector) in tile.lanes.clone().zip(vectors.chunks_exact_mut(length)) {
            let (scalar, segment) = self.way.lane(lane);
            let group = scalar / (rows * depth);
            let summand = scalar % depth;
            let first = (group * depth + summand) * columns;
            vector[..segment.len()].copy_from_slice(&self.vectors[first..][segment]);
        }
        vectors
    }

    /// Whether this party reads the other's choices in a turn, and answers with its offer.
    fn offers(&self, turn: usize) -> bool {
        match self.side {
            Side::Server => turn == 0,
            Side::Client => turn == 1,
        }
    }
}

/// The client sends its choices. The server sends its own and its offer, and the client then its offer.
impl Run for Crossing<'_> {
    type Tile = Tile;
    type Output = Tile;

    const NAME: &'static str = "share of a product";

    fn round_trips(&self) -> usize {
        1
    }

    fn window(&self) -> usize {
        self.window
    }

    fn transfers(&self, tile: &Tile, receiver: Side) -> usize {
        self.way.transfers(receiver, tile.lanes.len())
    }

    fn give(&self, tile: &mut Tile, receiver: Side, keys: Keys<impl FnMut(&mut [Block])>) {
        tile.ots[receiver] = Some(Ots::draw(keys, tile.lanes.len(), self.way.scaling.bits));
    }

    fn incoming_length(&self, tile: &Tile, turn: usize) -> usize {
        let mut length = 0;
        if self.offers(turn) {
            length += self.way.choice_length(self.side.other(), tile.lanes.len());
        }
        if turn == 1 {
            length += self.way.offer_length(self.side, tile.lanes.len());
        }
        length
    }

    fn take_turn(
        &self,
        tile: &mut Tile,
        turn: usize,
        mut incoming: Bytes,
    ) -> Result<Vec<u8>, Error> {
        let scaling = self.way.scaling;
        let side = self.side;
        let lanes = tile.lanes.len();
        let mut outgoing = Vec::new();
        tile.shares.resize(lanes * scaling.length, 0);
        if turn == 0
            && let Some(ots) = &tile.ots[side]
        {
            scaling.choose(ots, &self.scalars(tile), &mut outgoing);
        }
        if self.offers(turn)
            && let Some(ots) = tile.ots[side.other()].take()
        {
            let choices = incoming.split_to(scaling.choice_length(lanes));
            scaling.offer(
                ots,
                &choices,
                &self.vectors(tile),
                &mut tile.shares,
                &mut outgoing,
            );
        }
        if turn == 1
            && let Some(ots) = tile.ots[side].take()
        {
            scaling.accept(ots, &incoming, &self.scalars(tile), &mut tile.shares);
        }
        Ok(outgoing)
    }

    fn finish(&self, tile: Tile) -> Tile {
        tile
    }
}
