//! How much work is under way at once.
//!
//! A *tile* is what one thread works on. The tiles of a *wave* take each turn together, and several
//! waves are in flight at different turns, so that the link stays busy while each waits.

use std::ops::Range;

use crate::pipeline::part;

const WAVE_TILES: usize = 16;
const WAVE_BYTES: usize = 8 << 20;
/// About the memory of the waves in flight. Usual clamps then fill 300 Mbit/s at 100 ms.
const WINDOW_BYTES: usize = 32 << 20;

#[derive(Clone, Copy)]
pub struct Pace {
    /// The most tiles in a wave.
    pub wave_tiles: usize,
    /// The most waves in flight.
    pub window: usize,
}

impl Pace {
    /// For tiles that each hold so many bytes between their turns.
    pub fn new(tile_memory: usize) -> Self {
        let wave_tiles = (WAVE_BYTES / tile_memory).clamp(2, WAVE_TILES);
        Self {
            wave_tiles,
            window: (WINDOW_BYTES / (wave_tiles * tile_memory)).max(2),
        }
    }

    pub fn tiles_in_flight(self) -> usize {
        self.window * self.wave_tiles
    }

    /// The tiles of each wave, out of so many.
    pub fn waves(self, tiles: usize) -> impl Iterator<Item = Range<usize>> {
        (0..tiles.div_ceil(self.wave_tiles)).map(move |wave| part(wave, self.wave_tiles, tiles))
    }
}
