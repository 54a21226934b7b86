//! A valid row of a table.

use std::iter::repeat_n;

use garble_core::{Bit, Number, Party};
use onn_encoding::row::{Layout, Part, Place};

use crate::circuit::concat;

pub fn tensors(party: &mut impl Party, layout: &Layout, given: &[Number]) -> Vec<Number> {
    let given_flags = layout
        .tensor_of(Part::Flags)
        .map(|tensor| &given[tensor].bits()[0]);
    let valid = |((part, _), tensor): ((Part, _), &Number)| match part {
        Part::Words => words(party, layout, tensor),
        Part::Digits => digits(party, layout, tensor, given_flags),
        Part::Flags => Number::new(vec![flags(party, layout, &tensor.bits()[0])]),
    };
    layout.tensors().zip(given).map(valid).collect()
}

/// A top word of zeros means a missing value. The lower words and the second top word follow from that.
fn words(party: &mut impl Party, layout: &Layout, given: &Number) -> Number {
    let word = |index: usize| given.gather(index * layout.keys..(index + 1) * layout.keys);
    let top = word(layout.words - 1);
    let is_missing = top.not(party).all_ones(party);
    let is_present = party.not(&is_missing);
    let mut valid: Vec<Number> = (0..layout.words - 1)
        .map(|index| kept(party, &word(index), &is_present))
        .collect();
    let greatest = top.bits().iter().map(|bit| bit ^ &is_missing).collect();
    valid.extend([top, Number::new(greatest)]);
    concat(valid)
}

/// The digits of a missing value are zero.
fn digits(party: &mut impl Party, layout: &Layout, given: &Number, flags: Option<&Bit>) -> Number {
    let mut is_missing = Bit::zero(0);
    for place in &layout.places {
        if let Place::Level { missing, .. } = place {
            is_missing.append(&match missing.zip(flags) {
                Some((flag, flags)) => flags.gather(repeat_n(flag, 2)),
                None => Bit::zero(2),
            });
        }
    }
    let is_present = party.not(&is_missing);
    kept(party, given, &is_present)
}

/// A column's category is the first whose flag is set, or else its last.
fn flags(party: &mut impl Party, layout: &Layout, given: &Bit) -> Bit {
    let mut valid = Bit::zero(0);
    for place in &layout.places {
        match place {
            Place::Category(own) => {
                let mut is_open = party.one(1);
                for flag in own.start..own.end - 1 {
                    let is_first = party.and(&is_open, &given.gather([flag]));
                    is_open ^= &is_first;
                    valid.append(&is_first);
                }
                valid.append(&is_open);
            }
            Place::Level { missing, .. } => valid.append(&given.gather(*missing)),
            Place::Key(_) => {}
        }
    }
    valid
}

/// `number` where `condition` is set, and zero elsewhere.
fn kept(party: &mut impl Party, number: &Number, condition: &Bit) -> Number {
    Number::new(
        number
            .bits()
            .iter()
            .map(|bit| party.and(condition, bit))
            .collect(),
    )
}
