//! Shares of one party's scalar times the other's vector, for each of many lanes.
//!
//! The scalar is cut into digits. For each, the sender has a tree of streams `G_i`, and the receiver
//! all but `G_p`. The receiver's *choice* is `d = digit ⊕ p`, and the sender's *offer* is `x − Σ G_i`.
//! The sender's share is `Σ (i ⊕ d)·G_i`, and the receiver's `digit·(offer + Σ G_i) − Σ (i ⊕ d)·G_i`,
//! in which `G_p` cancels.

use std::ops::Range;

use garble_core::Block;
use garble_core::simd::vectorized;

use super::streams::{self, Streams, Sums};
use super::trees::Ots;
use crate::wire;

const WIDEST_DIGIT: u32 = 8;
/// The AES blocks that a party computes to save one byte.
const BLOCKS_PER_BYTE: usize = 48;

#[derive(Clone, Copy)]
pub struct Scaling {
    /// Of the scalars and the results.
    pub bits: u32,
    /// Of each digit but the highest.
    pub digit_bits: u32,
    /// The values in a vector.
    pub length: usize,
}

impl Scaling {
    /// The most values in a vector. It bounds a lane's memory, and the gates that it takes.
    pub const LONGEST: usize = 1 << 14;

    /// Wider digits take fewer bytes for each value, and more for each lane, and more time.
    pub fn cheapest(bits: u32, length: usize) -> Self {
        let (runs, run) = streams::runs(length);
        let price = |scaling: &Self| {
            // Eight lanes fill whole bytes. A leaf takes about four blocks beside its stream.
            let leaves: usize = scaling.digits().map(|digit| 8 << digit.len()).sum();
            scaling.offer_length(8) * BLOCKS_PER_BYTE + leaves * (runs * run + 4)
        };
        let with = |digit_bits| Self {
            bits,
            digit_bits,
            length,
        };
        (1..=WIDEST_DIGIT)
            .map(with)
            .min_by_key(price)
            .expect("there is a width")
    }

    pub fn choice_length(self, lanes: usize) -> usize {
        wire::packed_length(lanes, self.bits)
    }

    pub fn offer_length(self, lanes: usize) -> usize {
        self.digits()
            .flat_map(|digit| self.part_lengths(&digit, lanes))
            .sum()
    }

    /// The bytes of the keys and the messages of both directions, and of the shares.
    pub fn memory(self, lanes: usize) -> usize {
        let keys = lanes * self.bits as usize * size_of::<Block>();
        2 * (keys + self.choice_length(lanes) + self.offer_length(lanes))
            + lanes * self.length * size_of::<u32>()
    }

    /// The further bytes in which an offer is made or accepted.
    pub fn turn_memory(self, lanes: usize) -> usize {
        let (runs, run) = streams::runs(self.length);
        lanes * (9 * runs * run + (2 << self.digit_bits)) * size_of::<Block>()
    }

    /// Appends the receiver's choices.
    pub fn choose(self, ots: &Ots, scalars: &[u32], message: &mut Vec<u8>) {
        let choices = choices(scalars, &ots.paths());
        wire::pack(choices.into_iter().map(u64::from), self.bits, message);
    }

    /// Appends the sender's offer, which does not depend on the `choices`, and adds to its `shares`.
    pub fn offer(
        self,
        mut ots: Ots,
        choices: &[u8],
        vectors: &[u32],
        shares: &mut [u32],
        message: &mut Vec<u8>,
    ) {
        let choices = wire::unpack(choices, self.bits).take(ots.lanes);
        let streams = Streams::new(
            self.length,
            &Vec::from_iter(choices.map(|choice| choice as u32)),
        );
        message.reserve_exact(self.offer_length(ots.lanes));
        for digit in self.digits() {
            let leaves = ots.deal(digit.clone(), message);
            let Sums { plain, weighted } = streams.sums(&mut ots, &leaves, digit.start);
            let masked = vectors
                .iter()
                .zip(plain)
                .map(|(value, pad)| value.wrapping_sub(pad).into());
            wire::pack(masked, self.bits - digit.start, message);
            for (share, weighted) in shares.iter_mut().zip(weighted) {
                *share = share.wrapping_add(weighted << digit.start);
            }
        }
    }

    /// Adds to the receiver's `shares`, from an `offer` of the right length.
    pub fn accept(self, mut ots: Ots, mut offer: &[u8], scalars: &[u32], shares: &mut [u32]) {
        let paths = ots.paths();
        let streams = Streams::new(self.length, &choices(scalars, &paths));
        let scalars = streams::repeated(scalars.iter().copied(), self.length);
        for digit in self.digits() {
            let [levels, masked] = self
                .part_lengths(&digit, ots.lanes)
                .map(|length| offer.split_off(..length).expect("the length is checked"));
            let leaves = ots.recover(digit.clone(), &paths, levels);
            let Sums { plain, weighted } = streams.sums(&mut ots, &leaves, digit.start);
            let masked = wire::unpack_many(masked, self.bits - digit.start, shares.len());
            let place = digit.start;
            let digit_mask = (1 << digit.len()) - 1;
            vectorized(
                #[inline(always)]
                || {
                    let values = scalars.iter().zip(&masked).zip(plain.iter().zip(&weighted));
                    for (share, ((scalar, &masked), (plain, &weighted))) in
                        shares.iter_mut().zip(values)
                    {
                        let digit = (scalar >> place) & digit_mask;
                        let product = digit.wrapping_mul(plain.wrapping_add(masked as u32));
                        *share = share.wrapping_add(product.wrapping_sub(weighted) << place);
                    }
                },
            );
        }
    }

    /// The bits of each digit, from the lowest.
    fn digits(self) -> impl Iterator<Item = Range<u32>> {
        let places = (0..self.bits).step_by(self.digit_bits as usize);
        places.map(move |place| place..self.bits.min(place + self.digit_bits))
    }

    /// The bytes of a digit's part of an offer: the levels of its trees, and the masked vectors. Their
    /// bits that the digit's place would shift out of the result are left off.
    fn part_lengths(self, digit: &Range<u32>, lanes: usize) -> [usize; 2] {
        [
            lanes * (digit.len() - 1) * size_of::<Block>(),
            wire::packed_length(lanes * self.length, self.bits - digit.start),
        ]
    }
}

fn choices(scalars: &[u32], paths: &[u32]) -> Vec<u32> {
    scalars
        .iter()
        .zip(paths)
        .map(|(scalar, path)| scalar ^ path)
        .collect()
}
