//! One activation on all its values in a batch, cut into tiles and waves by public sizes alone.

use std::ops::Range;
use std::sync::Arc;

use garble_core::chain::{Activation, Both, LANE_STEP, LANES, Side};
use onn_ot::Extension;

use super::pace::Pace;
use crate::pipeline::part;

/// A small stage is still cut into so many tiles, so that both parties work at once.
const FEWEST_TILES: usize = 4;
/// A turn takes some time however few lanes its tile has.
const SMALLEST_TILE: usize = 512;

#[derive(Clone)]
pub struct Work {
    pub activation: Arc<Activation>,
    pub values: usize,
}

impl Work {
    /// The transfers with that `receiver`.
    pub fn transfers(&self, receiver: Side) -> usize {
        self.transfers_of(0..self.values, receiver)
    }

    /// The same for some whole tiles.
    pub fn transfers_of(&self, values: Range<usize>, receiver: Side) -> usize {
        lanes(values) * self.activation.transfers(receiver)
    }

    /// The bytes that a party sends, without the extension's.
    pub fn bytes_sent(&self, side: Side) -> usize {
        lanes(0..self.values) / 8 * self.activation.bits_sent(side)
    }

    /// The bytes both ways, with so many `per_transfer` of each receiver.
    pub fn bytes(&self, per_transfer: Both<f64>) -> u64 {
        let bytes = |side| {
            let extension = self.transfers(side) as f64 * per_transfer[side];
            self.bytes_sent(side) as u64 + extension as u64
        };
        Side::BOTH.map(bytes).iter().sum()
    }

    /// Its bytes in a long session. A stage that is large enough to have a choice soon makes one.
    pub fn silent_bytes(&self) -> u64 {
        self.bytes(Both([Extension::Silent.bytes_per_ot(); 2]))
    }

    /// The times that the client waits, if the link has no limit but its delay.
    pub fn round_trips(&self) -> usize {
        self.activation.round_trips() * self.waves().len().div_ceil(self.pace().window)
    }

    /// The values of each wave.
    pub fn waves(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let size = self.pace().wave_tiles * self.tile_size();
        let values = self.values;
        (0..values.div_ceil(size)).map(move |wave| part(wave, size, values))
    }

    /// The values of each tile of a `wave`.
    pub fn tiles(&self, wave: Range<usize>) -> Vec<Range<usize>> {
        let size = self.tile_size();
        wave.clone()
            .step_by(size)
            .map(|first| first..wave.end.min(first + size))
            .collect()
    }

    pub fn pace(&self) -> Pace {
        Pace::new(self.tile_memory())
    }

    /// The most bytes that either party holds for the waves in flight, if their tiles are full.
    pub fn memory(&self) -> usize {
        let in_flight = self.pace().tiles_in_flight() * LANES;
        self.values.min(in_flight) * self.tile_memory() / LANES
    }

    /// What tiles that are not full can add to that, in a batch of any size.
    pub fn spare_memory(&self) -> usize {
        FEWEST_TILES * self.tile_memory()
    }

    /// The most bytes that either party holds in the pads of one tile.
    pub fn pad_memory(&self) -> usize {
        let [client, server] = Side::BOTH.map(|side| self.activation.bits_of_pads(side));
        client.max(server) * LANES / 8
    }

    fn tile_memory(&self) -> usize {
        let [client, server] = Side::BOTH.map(|side| self.activation.bits_of_state(side));
        let message = self.activation.bits_sent(Side::Server) / self.activation.round_trips();
        self.pad_memory() + (client.max(server) + message) * LANES / 8
    }

    fn tile_size(&self) -> usize {
        let even = self.values.div_ceil(FEWEST_TILES);
        even.next_multiple_of(LANE_STEP).clamp(SMALLEST_TILE, LANES)
    }
}

/// The lanes of whole tiles, unused ones included.
pub fn lanes(values: Range<usize>) -> usize {
    values.len().next_multiple_of(LANE_STEP)
}
