//! The server's side of a tile: it knows both keys of every transfer, and writes the rows.

use super::automaton::{Automaton, DIGIT_BITS};
use super::function::Side;
use super::pads::Pads;
use super::words::{BitReader, BitWriter, Words};

pub(super) struct Garbler<'a, M> {
    pub pads: &'a mut Pads<2>,
    pub rows: BitWriter<'a>,
    /// Uniform words for the masks.
    pub random: M,
    pub masks: BitReader,
    pub ring: u32,
    pub table: &'a [u32],
    pub next_late: u32,
    /// For each late product, what the server's share gains if the client's correction is set.
    pub late_gains: &'a mut Vec<Words>,
}

/// The label of the state whose colour is `colour`.
#[inline(always)]
fn label_of(labels: &[Words], colour: Words) -> Words {
    let lower = labels[0].select(colour.low(1), labels[1]);
    if labels.len() == 2 {
        lower
    } else {
        lower.select(colour >> 1, labels[2].select(colour.low(1), labels[3]))
    }
}

impl<M: FnMut() -> Words> Side for Garbler<'_, M> {
    #[inline(always)]
    fn pick(&self, _: Words, server: Words) -> Words {
        server
    }

    /// Every level has a fresh mask, and every colour gets its rows, reachable or not.
    #[inline(always)]
    fn chain(&mut self, automaton: &Automaton, share: Words) -> Words {
        let result = self.masks.take(1, &mut self.random);
        let (mut labels, mut colours, mut mask) = (
            [Words::ZERO, Words::ONE, Words::ZERO, Words::ZERO],
            2,
            result,
        );
        let mut pads = [Words::ZERO; 1 << DIGIT_BITS];
        for level in &automaton.levels {
            let (later, later_mask, pads) = (labels, mask, &mut pads[..1 << level.size]);
            mask = self.masks.take(level.width, &mut self.random);
            for (label, colour) in labels.iter_mut().zip(0..1 << level.width) {
                self.pads.take_digit(level.first, level.length, pads);
                let (state, mut key) = (Words::splat(colour) ^ mask, Words::ZERO);
                for (&pad, digit) in pads.iter().zip(0..) {
                    let sealed = pad
                        ^ label_of(
                            &later[..colours],
                            level.step(state, digit, share) ^ later_mask,
                        );
                    if digit == 0 {
                        key = sealed;
                    } else {
                        self.rows.put(sealed ^ key, level.length);
                    }
                }
                *label = key << level.width | Words::splat(colour);
            }
            colours = 1 << level.width;
        }
        self.rows.put(labels[0], automaton.first_length());
        result
    }

    #[inline(always)]
    fn product(&mut self, transfer: u32, _: Words, value: Words, shift: u32) -> Words {
        let length = self.ring.saturating_sub(shift);
        let [zero, one] = self.pads.take(transfer, length);
        self.rows.put(zero + value - one, length);
        -zero << shift
    }

    #[inline(always)]
    fn late_product(&mut self, bit: Words, value: Words, shift: u32) -> Words {
        let share = self.product(self.next_late, bit, value, shift);
        self.next_late += 1;
        self.late_gains.push((value << shift) - (share << 1));
        share
    }

    #[inline(always)]
    fn look_up(&mut self, share: Words, bits: u32) -> Words {
        // Entry j is table[j + share]: a rotation, one bit of the share at a time.
        let size = 1 << bits;
        let mut entries: Vec<Words> = (0..size)
            .map(|index| Words::splat(*self.table.get(index).unwrap_or(&0)))
            .collect();
        let mut pads = entries.clone();
        for place in 0..bits {
            let bit = (share >> place).low(1);
            for (index, rotated) in pads.iter_mut().enumerate() {
                *rotated = entries[index].select(bit, entries[(index + (1 << place)) & (size - 1)]);
            }
            std::mem::swap(&mut entries, &mut pads);
        }
        self.pads.take_digit(0, self.ring, &mut pads);
        // The client's share for entry 0 is that entry's pad, so it needs no row.
        let own = entries[0] - pads[0];
        for (&entry, &pad) in entries.iter().zip(&pads).skip(1) {
            self.rows.put((entry - own) ^ pad, self.ring);
        }
        own
    }
}
