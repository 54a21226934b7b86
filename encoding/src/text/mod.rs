//! A text as a fixed number of tokens. Its length is as private as its words.

#[cfg(feature = "readers")]
pub(crate) mod file;
#[cfg(feature = "readers")]
mod tokenize;

use std::fmt;
use std::ops::Range;

use minicbor::{Decode, Encode};

use crate::{Shape, Tensor};

#[cfg(feature = "readers")]
pub use self::{
    file::{MAX_TEXT_BYTES, Unreadable, is_text},
    tokenize::{Fitting, Tokenize, Tokens, Unfit},
};

/// The most tokens of a model's input.
pub const MAX_TOKENS: usize = 1 << 12;
/// The most tokens in a vocabulary.
pub const MAX_VOCABULARY: usize = 1 << 20;
/// The most bytes in a tokenizer's file. Those of multilingual models take about half.
pub const MAX_TOKENIZER_BYTES: usize = 32 << 20;

/// How a text becomes three tensors, each with a column for every place:
///
/// | Tensor | At a token | At padding |
/// | --- | --- | --- |
/// | [`Text::IDS`] | its number | [`Text::pad_id`] |
/// | [`Text::RANKS`] | its rank in the text, from 1 | 0 |
/// | [`Text::MASK`] | 1 | 0 |
///
/// The first two have a channel for each byte of their numbers, the lowest first.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Text {
    /// The places. Every text is padded to so many tokens.
    #[n(0)]
    pub tokens: usize,
    /// Every token's number is below this.
    #[n(1)]
    pub vocabulary: usize,
    /// The token that fills the places which a text leaves.
    #[n(2)]
    pub pad_id: u32,
    /// Where those places are.
    #[n(3)]
    pub padding: Padding,
    /// The BLAKE3 digest of the tokenizer's file, which travels apart from the plan.
    #[n(4)]
    pub tokenizer_digest: [u8; 32],
}

/// The side on which a text is padded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Padding {
    /// After it, so that its first token has the first place.
    #[n(0)]
    Right,
    /// Before it, so that its last token has the last place.
    #[n(1)]
    Left,
}

/// Why a [`Text`] is not valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum InvalidText {
    #[error("a text must have 2 to {MAX_TOKENS} tokens")]
    Tokens,
    #[error("a vocabulary must have 2 to {MAX_VOCABULARY} tokens")]
    Vocabulary,
    #[error("the padding is no token of the vocabulary")]
    PadId,
}

impl Text {
    /// Among its tensors, that of the tokens' numbers.
    pub const IDS: usize = 0;
    /// That of their ranks.
    pub const RANKS: usize = 1;
    /// That of the attention mask.
    pub const MASK: usize = 2;

    /// Checks it against the limits.
    ///
    /// # Errors
    ///
    /// With the first limit that it breaks.
    pub fn validate(&self) -> Result<(), InvalidText> {
        if !(2..=MAX_TOKENS).contains(&self.tokens) {
            Err(InvalidText::Tokens)
        } else if !(2..=MAX_VOCABULARY).contains(&self.vocabulary) {
            Err(InvalidText::Vocabulary)
        } else if self.pad_id as usize >= self.vocabulary {
            Err(InvalidText::PadId)
        } else {
            Ok(())
        }
    }

    /// What a model reads.
    pub fn tensors(&self) -> [Tensor; 3] {
        let tensor = |channels, largest| Tensor {
            shape: Shape::new(channels, 1, self.tokens),
            largest,
        };
        let bytes = |greatest: usize| tensor(greatest.max(1).ilog2() as usize / 8 + 1, 255);
        [
            bytes(self.vocabulary.saturating_sub(1)),
            bytes(self.tokens),
            tensor(1, 1),
        ]
    }

    /// The places of a text of that `length`, which is at most [`Text::tokens`].
    pub fn places(&self, length: usize) -> Range<usize> {
        match self.padding {
            Padding::Right => 0..length,
            Padding::Left => self.tokens - length..self.tokens,
        }
    }

    /// The rank at each place, for a text of that `length`.
    pub fn ranks(&self, length: usize) -> Vec<u32> {
        let mut ranks = vec![0; self.tokens];
        for (slot, rank) in ranks[self.places(length)].iter_mut().zip(1..) {
            *slot = rank;
        }
        ranks
    }

    /// The values of its tensors, for the tokens with these `ids`.
    ///
    /// # Panics
    ///
    /// If there are more than [`Text::tokens`].
    pub fn encode(&self, ids: &[u32]) -> Vec<u8> {
        let mut padded = vec![self.pad_id; self.tokens];
        padded[self.places(ids.len())].copy_from_slice(ids);
        let ranks = self.ranks(ids.len());
        let mask = ranks.iter().map(|&rank| rank.min(1)).collect();
        let mut values = Vec::new();
        for (numbers, tensor) in [padded, ranks, mask].iter().zip(self.tensors()) {
            for byte in 0..tensor.shape.channels {
                values.extend(numbers.iter().map(|number| number.to_le_bytes()[byte]));
            }
        }
        values
    }

    /// The ids that [`Text::encode`] made these `values` of.
    ///
    /// # Panics
    ///
    /// If there are too few.
    pub fn decode<T: Copy + Into<u32>>(&self, values: &[T]) -> Vec<u32> {
        let [ids, ranks, _] = self.tensors().map(|tensor| tensor.shape.size());
        let mask = &values[ids + ranks..][..self.tokens];
        let id = |place: usize| {
            let bytes = values[place..ids].iter().step_by(self.tokens).rev();
            bytes.fold(0, |id, &byte| (id << 8) | byte.into())
        };
        let places = (0..self.tokens).filter(|&place| mask[place].into() == 1);
        places.map(id).collect()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a text of up to {} tokens", self.tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_padded_on_its_side_and_split_into_bytes() {
        let mut text = Text {
            tokens: 3,
            vocabulary: 257,
            pad_id: 9,
            padding: Padding::Right,
            tokenizer_digest: [0; 32],
        };
        let values = text.encode(&[256, 5]);
        assert_eq!(values, [0, 5, 9, 1, 0, 0, 1, 2, 0, 1, 1, 0]);
        assert_eq!(text.decode(&values), [256, 5]);
        text.padding = Padding::Left;
        let values = text.encode(&[256, 5]);
        assert_eq!(values, [9, 0, 5, 0, 1, 0, 0, 1, 2, 0, 1, 1]);
        assert_eq!(text.decode(&values), [256, 5]);
    }
}
