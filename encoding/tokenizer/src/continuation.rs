//! Turning the tokens that a model gives back into text.

use tokenizers::DecodeOptions;

use crate::{Tokenizer, guarded};

/// What a next-token model adds to a text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Continuation {
    /// Up to and with the first that ends a text, which any special token does.
    pub tokens: Vec<u32>,
    /// What they spell, without that last. It may hold control characters.
    pub text: String,
    /// Whether a token ended the text.
    pub has_ended: bool,
}

impl Tokenizer {
    /// What `tokens` add to a text, with any space before them. It may hold control characters, and
    /// what cannot be decoded is U+FFFD.
    pub fn text_of(&self, tokens: &[u32]) -> String {
        let options = DecodeOptions::keep_specials();
        let decode = |ids: &[u32]| guarded(|| self.loaded.pipeline.decode(ids, &options));
        // Many decoders drop the space before a text's first token, so these must not be the first.
        let before = self.loaded.any_word.as_slice();
        let added = || {
            let whole = decode(&[before, tokens].concat())?;
            Some(whole.strip_prefix(&decode(before)?)?.into())
        };
        added()
            .or_else(|| decode(tokens))
            .unwrap_or_else(|| char::REPLACEMENT_CHARACTER.into())
    }

    /// Drops whatever follows the end of the text.
    pub fn continuation(&self, tokens: &[u32]) -> Continuation {
        let end = tokens.iter().position(|&id| self.is_special(id));
        Continuation {
            tokens: tokens[..end.map_or(tokens.len(), |end| end + 1)].into(),
            text: self.text_of(&tokens[..end.unwrap_or(tokens.len())]),
            has_ended: end.is_some(),
        }
    }
}
