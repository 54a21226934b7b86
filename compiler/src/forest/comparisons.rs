//! The stages that tell which way a row turns at every split.
//!
//! A key is compared word by word from the lowest, and each stage passes its verdict on as a carry.
//! Secret weights pick the column and the direction, and secret biases hold the threshold. Every
//! width follows from the row's layout alone, so the plan shows none of those.

use onn_encoding::row::{Layout, Part, Place, Precision, WORD_BITS};
use onn_model::{Coefficients, Map, PublicTerm, Shape, Sum, Term};

use super::Stages;
use super::key_set::KeySet;
use crate::GraphError;

/// A question about a row, whose answer is 0 or 1.
#[derive(Clone)]
pub enum Comparison {
    Constant(bool),
    Key {
        /// The column's place among the keys.
        index: usize,
        threshold: u64,
        /// Whether it asks for a key of at least the threshold, or else for one below it.
        is_rising: bool,
        /// Whether a missing value counts as above every key, or else as below.
        missing_is_greatest: bool,
    },
    /// Whether one of these flags is set.
    Flags(Vec<usize>),
}

/// Comparisons and an offset. Their sum less the offset is 1 for the `keys` of a `column`, and otherwise 0.
pub fn of_split(column: Option<usize>, keys: &KeySet, layout: &Layout) -> (Vec<Comparison>, i32) {
    let only = |comparison| (vec![comparison], 0);
    let index = match column.map(|column| &layout.places[column]) {
        Some(&Place::Key(index)) => index,
        Some(Place::Category(flags)) => {
            let held = flags
                .clone()
                .filter(|flag| keys.holds((flag - flags.start) as u64));
            return only(Comparison::Flags(held.collect()));
        }
        Some(Place::Level { .. }) => unreachable!("trees read exact numbers"),
        None => return only(Comparison::Constant(keys.holds_first)),
    };
    let is_missing_apart = keys.holds_missing != keys.holds_first;
    if keys.changes.is_empty() {
        if !is_missing_apart {
            return only(Comparison::Constant(keys.holds_first));
        }
        // Every number has a top word of more than 1.
        let below_top_word = WORD_BITS as usize * (layout.words - 1);
        return only(Comparison::Key {
            index,
            threshold: 1 << below_top_word,
            is_rising: keys.holds_first,
            missing_is_greatest: false,
        });
    }
    // A missing value lies before the first change, or just after it.
    let comparison = |(order, &threshold): (usize, &u64)| Comparison::Key {
        index,
        threshold,
        is_rising: keys.holds(threshold),
        missing_is_greatest: is_missing_apart && order == 0,
    };
    let falling = keys
        .changes
        .iter()
        .filter(|&&change| !keys.holds(change))
        .count();
    let comparisons = keys.changes.iter().enumerate().map(comparison);
    (
        comparisons.collect(),
        falling as i32 - i32::from(keys.holds_first),
    )
}

/// Adds the stages, and gives the tensor of the answers to `comparisons`.
pub fn add(
    stages: &mut Stages,
    layout: &Layout,
    comparisons: &[Comparison],
) -> Result<usize, GraphError> {
    if comparisons.is_empty() {
        return Err(GraphError::Constant);
    }
    let top = layout.words - 1;
    let first = if layout.keys == 0 { top } else { 0 };
    let mut carry = None;
    for word in first..=top {
        let (mut sum, coefficients) = stage(layout, word, comparisons);
        sum.public_terms.extend(carry.map(|input| PublicTerm {
            input,
            map: Map::Identity,
        }));
        carry = Some(stages.push_test(sum, coefficients));
    }
    Ok(carry.expect("a key has a word"))
}

/// The private part of the stage for one `word`. With its carry, a comparison holds so far if it comes to 1 or more.
fn stage(layout: &Layout, word: usize, comparisons: &[Comparison]) -> (Sum, Coefficients) {
    let is_top = word == layout.words - 1;
    // The top word comes twice, and flags need no carry.
    let copies = if is_top { 2 } else { 1 };
    let words = word * layout.keys..(word + copies) * layout.keys;
    let flags = 0..if is_top { layout.flags } else { 0 };
    let mut of_words = vec![0; comparisons.len() * words.len()];
    let mut of_flags = vec![0; comparisons.len() * flags.len()];
    let mut bias = vec![0; comparisons.len()];
    for (row, comparison) in comparisons.iter().enumerate() {
        match *comparison {
            Comparison::Key {
                index,
                threshold,
                is_rising,
                missing_is_greatest,
            } => {
                let copy = usize::from(is_top && missing_is_greatest);
                let own = i32::from(Precision::word(threshold, word));
                let (weight, addend) = match (is_rising, word, own) {
                    (false, ..) => (-1, own),
                    // Every word is at least 0. Adding it would take the sum past its width.
                    (true, 0, 0) => (0, 1),
                    // Equal keys pass, as if a carry came in.
                    (true, 0, _) => (1, 1 - own),
                    (true, ..) => (1, -own),
                };
                of_words[row * words.len() + copy * layout.keys + index] = weight;
                bias[row] = addend;
            }
            Comparison::Flags(ref held) if is_top => {
                for flag in held {
                    of_flags[row * flags.len() + flag] = 1;
                }
            }
            Comparison::Constant(holds) if is_top => bias[row] = holds.into(),
            Comparison::Flags(_) | Comparison::Constant(_) => {}
        }
    }

    let mut sum = Sum::new(Shape::new(comparisons.len(), 1, 1), Vec::new());
    let mut kernels = Vec::new();
    for (part, channels, kernel) in [
        (Part::Words, words, of_words),
        (Part::Flags, flags, of_flags),
    ] {
        if let Some(input) = layout.tensor_of(part).filter(|_| !channels.is_empty()) {
            sum.terms
                .push(Term::dense(input, channels, comparisons.len()));
            kernels.push(kernel);
        }
    }
    let categories = layout.places.iter().map(|place| match place {
        Place::Category(flags) if is_top => flags.len(),
        _ => 1,
    });
    let most_flags = categories.max().unwrap_or(1);
    // A comparison has at most so many weights of ±1, so their norm is at most the square root.
    let count_bits = most_flags.next_power_of_two().ilog2();
    sum.norm_bits = count_bits.div_ceil(2);
    sum.bits = match word {
        _ if layout.keys == 0 => most_flags.ilog2() + 2,
        // A difference of two words, with its sign. No top word of a threshold is all zeros or all
        // ones, which leaves room for the carry. A word in between takes one more bit for it.
        0 => WORD_BITS + 1,
        _ if is_top => WORD_BITS + 1,
        _ => WORD_BITS + 2,
    };
    (sum, Coefficients::new(kernels, bias))
}
