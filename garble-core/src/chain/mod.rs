//! Garbled carry chains: activations on values that two parties hold as additive shares.
//!
//! Adding the client's share to the server's is an automaton over the client's bits whose
//! transitions only the server knows. The server garbles it with one-time pads from oblivious
//! transfers, so a label is only as long as what it hides. All that the client receives is uniform,
//! provided that every pad bit is used once and that no transfer serves two activations.
//!
//! Transfers are random and correlated: the server has `q` and `Δ`, and the client has `q ⊕ r·Δ`,
//! whose colour is `r`. A run of an [`Activation`] has three messages:
//!
//! 1. [`Activation::choose`]: the client's share, masked by the choices `r`.
//! 2. [`Activation::garble`]: the rows.
//! 3. [`Activation::evaluate`]: corrections, masked by further choices, for [`Pending::settle`].
//!    They need no reply, so they can travel with the client's next message.

mod automaton;
mod evaluator;
mod function;
mod garbler;
mod pads;
#[cfg(test)]
mod tests;
mod words;

use rand::RngExt;

use self::automaton::Automaton;
use self::evaluator::Evaluator;
use self::function::{Count, Function};
use self::garbler::Garbler;
use self::pads::Pads;
use self::words::{BitReader, BitWriter, LANES, Words};
use crate::simd::vectorized;
use crate::{Block, WrongLength};

/// A function from shares to shares modulo `2^ring`, where `ring < 32`.
#[derive(Clone, Debug)]
pub struct Activation {
    function: Function,
    count: Count,
}

impl Activation {
    /// `min(max(y >> low, 0), 2^value)`, for shares of `y` modulo `2^(low + value + top)`.
    ///
    /// It is exact for `−2^(low+value)·(2^(top−1) − 1) ≤ y < 2^(low+value+top−1)`.
    pub fn clamp(low: u32, value: u32, top: u32, ring: u32) -> Self {
        let (middle, end) = (low + value, low + value + top);
        assert!(low >= 1 && value >= 1 && top >= 2 && end <= 32);
        let (carry, top_carry) = (Automaton::carry(0..low), Automaton::carry(middle..end - 1));
        Self::new(
            Function::Clamp {
                low,
                value,
                top,
                carry,
                inside: Automaton::zero_from(middle, low..end),
                top_carry,
            },
            ring,
        )
    }

    /// `max(y, 0)`, for shares modulo `2^(value + 1)` of a signed `y`.
    pub fn relu(value: u32, ring: u32) -> Self {
        assert!((1..32).contains(&value));
        Self::new(
            Function::Relu {
                value,
                carry: Automaton::carry(0..value),
            },
            ring,
        )
    }

    /// A lookup in the server's table, for shares of the index modulo `2^index`.
    pub fn table(index: u32, ring: u32) -> Self {
        assert!((1..=16).contains(&index));
        Self::new(Function::Table { index }, ring)
    }

    fn new(function: Function, ring: u32) -> Self {
        assert!((1..32).contains(&ring));
        let mut count = Count {
            ring,
            bits: 0,
            late_products: 0,
        };
        function.run(&mut count, Words::ZERO);
        Self { function, count }
    }

    /// Transfers that one activation takes. The client sends one bit for each.
    pub fn transfers(&self) -> usize {
        (self.function.input_bits() + self.count.late_products) as usize
    }

    /// Bytes of rows for one activation.
    pub fn bytes(&self) -> usize {
        self.count.bits.div_ceil(8) as usize
    }

    /// The client's first message, for its `shares` and [`Activation::transfers`] `keys` for each.
    pub fn choose(&self, shares: &[u32], keys: &[Block]) -> Vec<u8> {
        let mut message = Vec::new();
        vectorized(
            #[inline(always)]
            || {
                for (shares, keys) in self.tiles(shares, keys) {
                    let share = Words::collect(shares.iter().copied());
                    for (keys, place) in keys
                        .chunks_exact(shares.len())
                        .zip(0..self.function.input_bits())
                    {
                        put_bits(&mut message, share >> place ^ choices(keys), shares.len());
                    }
                }
            },
        );
        message
    }

    /// The rows that answer the client's `chosen` message, and the server's shares of the results.
    ///
    /// Only a lookup reads `table`; entries that it lacks are 0.
    pub fn garble(
        &self,
        shares: &[u32],
        keys: &[Block],
        delta: Block,
        table: &[u32],
        mut chosen: &[u8],
    ) -> Result<(Vec<u8>, Pending), WrongLength> {
        let inputs = self.function.input_bits();
        expect_bits(chosen, inputs, shares.len())?;
        let mut rng = rand::rng();
        let hash_key = Block::random(&mut rng);
        let (mut rows, mut pads) = (
            Vec::with_capacity(self.rows_length(shares.len())),
            Pads::new(hash_key),
        );
        rows.extend_from_slice(bytemuck::bytes_of(&hash_key));
        let mut pending = Pending {
            shares: Vec::with_capacity(shares.len()),
            gains: Vec::new(),
            late: self.count.late_products,
        };
        let mut flips = vec![0; self.transfers()];
        vectorized(
            #[inline(always)]
            || {
                for (shares, keys) in self.tiles(shares, keys) {
                    let lanes = shares.len();
                    flips[..inputs as usize].fill_with(|| take_bits(&mut chosen, lanes));
                    pads.load(
                        self.transfers(),
                        lanes,
                        #[inline(always)]
                        |transfer, lane| {
                            let zero = keys[transfer * lanes + lane]
                                ^ delta.times(flips[transfer] >> lane);
                            [zero, zero ^ delta]
                        },
                    );
                    let random = || {
                        let mut words = Words::ZERO;
                        rng.fill(&mut words.0);
                        words
                    };
                    let mut side = Garbler {
                        pads: &mut pads,
                        rows: BitWriter::new(&mut rows, lanes),
                        random,
                        masks: BitReader::EMPTY,
                        ring: self.count.ring,
                        table,
                        next_late: inputs,
                        late_gains: &mut pending.gains,
                    };
                    let result = self
                        .function
                        .run(&mut side, Words::collect(shares.iter().copied()));
                    side.rows.finish();
                    pending.shares.extend_from_slice(&result.0[..lanes]);
                }
            },
        );
        Ok((rows, pending))
    }

    /// The client's shares of the results, and its corrections. It takes what [`Activation::choose`] took.
    pub fn evaluate(
        &self,
        shares: &[u32],
        keys: &[Block],
        rows: &[u8],
    ) -> Result<(Vec<u32>, Vec<u8>), WrongLength> {
        let whole = rows.len() == self.rows_length(shares.len());
        let (&hash_key, rows) = rows
            .split_first_chunk::<16>()
            .filter(|_| whole)
            .ok_or(WrongLength)?;
        let (inputs, mut pads) = (
            self.function.input_bits(),
            Pads::new(bytemuck::cast(hash_key)),
        );
        let (mut results, mut corrections) = (Vec::with_capacity(shares.len()), Vec::new());
        let (mut late_choices, mut opened) = (Vec::new(), Vec::new());
        vectorized(
            #[inline(always)]
            || {
                for ((shares, keys), bytes) in self
                    .tiles(shares, keys)
                    .zip(rows.chunks(LANES * self.bytes()))
                {
                    let lanes = shares.len();
                    pads.load(
                        self.transfers(),
                        lanes,
                        #[inline(always)]
                        |transfer, lane| [keys[transfer * lanes + lane]],
                    );
                    late_choices.clear();
                    late_choices
                        .extend(keys.chunks_exact(lanes).skip(inputs as usize).map(choices));
                    let mut side = Evaluator {
                        pads: &mut pads,
                        bytes,
                        rows: BitReader::EMPTY,
                        lanes,
                        ring: self.count.ring,
                        next_late: inputs,
                        late_choices: late_choices.iter_mut(),
                        opened: &mut opened,
                    };
                    let result = self
                        .function
                        .run(&mut side, Words::collect(shares.iter().copied()));
                    results.extend_from_slice(&result.0[..lanes]);
                    late_choices
                        .iter()
                        .for_each(|&correction| put_bits(&mut corrections, correction, lanes));
                }
            },
        );
        Ok((results, corrections))
    }

    /// The length of what [`Activation::garble`] writes for so many activations.
    pub fn rows_length(&self, lanes: usize) -> usize {
        size_of::<Block>() + lanes * self.bytes()
    }

    /// Each tile's shares and keys. Its keys lie transfer by transfer, then lane by lane.
    #[inline(always)]
    fn tiles<'a>(
        &self,
        shares: &'a [u32],
        keys: &'a [Block],
    ) -> impl Iterator<Item = (&'a [u32], &'a [Block])> + use<'a> {
        assert_eq!(
            keys.len(),
            shares.len() * self.transfers(),
            "each activation needs its own transfers"
        );
        shares
            .chunks(LANES)
            .zip(keys.chunks(LANES * self.transfers()))
    }
}

/// The server's shares, waiting for the client's corrections.
pub struct Pending {
    shares: Vec<u32>,
    gains: Vec<Words>,
    late: u32,
}

impl Pending {
    /// The server's shares of the results.
    pub fn settle(mut self, mut corrections: &[u8]) -> Result<Vec<u32>, WrongLength> {
        expect_bits(corrections, self.late, self.shares.len())?;
        let mut gains = self.gains.iter();
        vectorized(
            #[inline(always)]
            || {
                for shares in self.shares.chunks_mut(LANES) {
                    let mut total = Words::collect(shares.iter().copied());
                    for &gain in gains.by_ref().take(self.late as usize) {
                        total = total
                            + (gain
                                & -Words::unpack_bits(take_bits(&mut corrections, shares.len())));
                    }
                    shares.copy_from_slice(&total.0[..shares.len()]);
                }
            },
        );
        Ok(self.shares)
    }
}

#[inline(always)]
fn choices(keys: &[Block]) -> Words {
    Words::collect(keys.iter().map(|key| key.colour() as u32))
}

/// Writes the lowest bit of each live lane. Dead lanes hold values that no choice masks, so they are cleared.
#[inline(always)]
fn put_bits(message: &mut Vec<u8>, bits: Words, lanes: usize) {
    let live = bits.pack_bits() & u64::MAX >> (LANES - lanes);
    message.extend_from_slice(&live.to_le_bytes()[..lanes.div_ceil(8)]);
}

#[inline(always)]
fn take_bits(message: &mut &[u8], lanes: usize) -> u64 {
    let bytes = message.split_off(..lanes.div_ceil(8)).unwrap_or_default();
    bytes
        .iter()
        .rev()
        .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn expect_bits(message: &[u8], per_lane: u32, lanes: usize) -> Result<(), WrongLength> {
    if message.len() == per_lane as usize * lanes.div_ceil(8) {
        Ok(())
    } else {
        Err(WrongLength)
    }
}
