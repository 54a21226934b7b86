//! The streams `G_i` of the leaves of some trees, added up as they are made.
//!
//! A lane's stream is made in equal *runs*, each from its seed under tweaks of its own. A *strip* is as
//! many runs as one AES key may hide, so its sums stay in the first cache.

use garble_core::simd::vectorized;
use garble_core::{Block, HIDDEN_PER_KEY};
use onn_ot::Secret;

use super::trees::Ots;

const BLOCK_WORDS: usize = size_of::<Block>() / size_of::<u32>();
/// The blocks that a hash expands a seed to at a time. Half as many are quicker hashed one by one.
const BATCH: usize = 16;

/// The streams of one tile.
pub struct Streams {
    /// The blocks in a run.
    run: usize,
    /// The lane of each run.
    lanes: Vec<u32>,
    /// For each word of the runs, its lane's choice.
    choices: Vec<u32>,
    /// For each value of each lane, its place among those words.
    places: Vec<u32>,
}

/// For each value of each lane, `Σ G_i` and `Σ (i ⊕ d)·G_i` over its leaves, for its choice's digit `d`.
pub struct Sums {
    pub plain: Vec<u32>,
    pub weighted: Vec<u32>,
}

/// The runs of a stream of so many words, and the blocks in each.
pub fn runs(length: usize) -> (usize, usize) {
    let blocks = length.div_ceil(BLOCK_WORDS);
    if blocks <= BATCH / 2 {
        return (blocks, 1);
    }
    let runs = blocks.div_ceil(HIDDEN_PER_KEY);
    (runs, blocks.div_ceil(runs).next_multiple_of(BATCH))
}

/// Each of `values`, so many `times` over.
pub fn repeated(values: impl IntoIterator<Item = u32>, times: usize) -> Vec<u32> {
    let mut repeats = Vec::new();
    for value in values {
        repeats.resize(repeats.len() + times, value);
    }
    repeats
}

impl Streams {
    /// Of so many words, for lanes with these public `choices`.
    pub fn new(length: usize, choices: &[u32]) -> Self {
        let (runs, run) = runs(length);
        let lanes = 0..choices.len() as u32;
        let pitch = runs * run * BLOCK_WORDS;
        let mut places = Vec::with_capacity(choices.len() * length);
        for first in lanes.clone().map(|lane| lane * pitch as u32) {
            places.extend(first..first + length as u32);
        }
        Self {
            run,
            lanes: repeated(lanes, runs),
            choices: repeated(choices.iter().copied(), pitch),
            places,
        }
    }

    /// The sums for the digit at that `place`, whose trees have these `leaves`.
    pub fn sums(&self, ots: &mut Ots, leaves: &[Block], place: u32) -> Sums {
        let strip_runs = HIDDEN_PER_KEY / self.run;
        let strip_words = strip_runs * self.run * BLOCK_WORDS;
        let digit_mask = (leaves.len() / ots.lanes - 1) as u32;
        let mut seeds = Secret::zeroed(HIDDEN_PER_KEY);
        let mut stream = Secret::zeroed(HIDDEN_PER_KEY);
        let mut plain = vec![0; self.choices.len()];
        let mut weighted = vec![0; self.choices.len()];
        let strips = self
            .lanes
            .chunks(strip_runs)
            .zip(self.choices.chunks(strip_words));
        let sums = plain
            .chunks_mut(strip_words)
            .zip(weighted.chunks_mut(strip_words));
        for ((lanes, choices), (plain, weighted)) in strips.zip(sums) {
            let seeds = &mut seeds[..lanes.len()];
            let stream = &mut stream[..lanes.len() * self.run];
            for (leaf, leaves) in (0..).zip(leaves.chunks_exact(ots.lanes)) {
                for (seed, &lane) in seeds.iter_mut().zip(lanes) {
                    *seed = leaves[lane as usize];
                }
                let gate = ots.next_gate();
                let blocks = if self.run == 1 {
                    ots.hash.apply(gate, seeds);
                    &*seeds
                } else {
                    ots.hash.expand(gate, seeds, stream);
                    &*stream
                };
                let weight = |choice: u32| leaf ^ ((choice >> place) & digit_mask);
                vectorized(
                    #[inline(always)]
                    || {
                        add(
                            bytemuck::cast_slice(blocks),
                            choices,
                            weight,
                            plain,
                            weighted,
                        )
                    },
                );
            }
        }
        let values = |words: Vec<u32>| {
            if words.len() == self.places.len() {
                words
            } else {
                self.places
                    .iter()
                    .map(|&place| words[place as usize])
                    .collect()
            }
        };
        Sums {
            plain: values(plain),
            weighted: values(weighted),
        }
    }
}

#[inline(always)]
fn add(
    stream: &[[u8; 4]],
    choices: &[u32],
    weight: impl Fn(u32) -> u32,
    plain: &mut [u32],
    weighted: &mut [u32],
) {
    let sums = plain.iter_mut().zip(weighted);
    for ((plain, weighted), (&word, &choice)) in sums.zip(stream.iter().zip(choices)) {
        let word = u32::from_le_bytes(word);
        *plain = plain.wrapping_add(word);
        *weighted = weighted.wrapping_add(word.wrapping_mul(weight(choice)));
    }
}
