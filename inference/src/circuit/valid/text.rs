//! A valid text: at least one token, each of the vocabulary, and padding on one side alone.

use garble_core::{Bit, Number, Party};
use onn_encoding::text::{Padding, Text};

use crate::circuit::concat;
use crate::circuit::look_up::from_bytes;

pub fn tensors(party: &mut impl Party, text: &Text, given: &[Number]) -> Vec<Number> {
    let lengths = lengths(party, text, &given[Text::MASK].bits()[0]);
    let rank_bits = 8 * text.tensors()[Text::RANKS].shape.channels;
    let ranks = by_length(&lengths, rank_bits, |length| text.ranks(length));
    let mask = by_length(&lengths, 1, |length| {
        text.ranks(length)
            .into_iter()
            .map(|rank| rank.min(1))
            .collect()
    });

    let ids = from_bytes(&given[Text::IDS], text.tokens);
    let last = constant(party, text.vocabulary as u32 - 1, &ids);
    let is_unknown = ids.greater_than(party, &last);
    let is_known = party.not(&is_unknown);
    let is_kept = party.and(&is_known, &mask.bits()[0]);
    let ids = constant(party, text.pad_id, &ids).select(party, &is_kept, &ids);
    vec![to_bytes(&ids), to_bytes(&ranks), mask]
}

/// A lane for each length from 1, of which one is set. The text ends at the first 0 of its `mask`.
fn lengths(party: &mut impl Party, text: &Text, mask: &Bit) -> Bit {
    let mut lengths = Bit::zero(0);
    let mut goes_on = party.one(1);
    for length in 1..text.tokens {
        let next = match text.padding {
            Padding::Right => length,
            Padding::Left => text.tokens - 1 - length,
        };
        let is_longer = party.and(&goes_on, &mask.gather([next]));
        lengths.append(&(&goes_on ^ &is_longer));
        goes_on = is_longer;
    }
    lengths.append(&goes_on);
    lengths
}

/// The `values` for the length that is set among `lengths`. This takes no gate.
fn by_length(lengths: &Bit, width: usize, values: impl Fn(usize) -> Vec<u32>) -> Number {
    let mut bits = vec![Bit::zero(lengths.lanes()); width];
    for lane in 0..lengths.lanes() {
        let values = values(lane + 1);
        for (place, bit) in bits.iter_mut().enumerate() {
            let source = |value: &u32| (value >> place & 1 == 1).then_some(lane as u32);
            *bit ^= &lengths.gather_padded(&Vec::from_iter(values.iter().map(source)));
        }
    }
    Number::new(bits)
}

/// A public `value`, with the width and lanes of `like`.
fn constant(party: &impl Party, value: u32, like: &Number) -> Number {
    let bit = |place: usize| match value >> place & 1 {
        1 => party.one(like.lanes()),
        _ => Bit::zero(like.lanes()),
    };
    Number::new((0..like.width()).map(bit).collect())
}

fn to_bytes(numbers: &Number) -> Number {
    let bytes = numbers.bits().chunks(8);
    concat(bytes.map(|byte| Number::new(byte.to_vec())).collect())
}
