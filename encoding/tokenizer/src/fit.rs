//! Fitting a text into a model's places.

use onn_encoding::text::{Fitting, Text, Tokenize, Tokens, Unfit};

use crate::Tokenizer;

/// The tokenizer sees so many bytes of a text for each place. English has about 4 in a token.
const BYTES_PER_PLACE: usize = 16;
/// And at least so many in all.
const LEAST_WINDOW_BYTES: usize = 4 << 10;

impl Tokenize for Tokenizer {
    fn digest(&self) -> [u8; 32] {
        self.loaded.digest
    }

    fn fit(&self, text: &str, input: &Text, fitting: Fitting) -> Result<Tokens, Unfit> {
        let Some(pacer) = &self.pacer else {
            return self.fit_at_once(text, input, fitting);
        };
        let tokenizer = self.clone();
        let text = text.to_owned();
        let input = input.clone();
        let work = move || tokenizer.fit_at_once(&text, &input, fitting);
        pacer.run(work).unwrap_or(Err(Unfit::OutOfTime))
    }
}

impl Tokenizer {
    fn fit_at_once(&self, text: &str, input: &Text, fitting: Fitting) -> Result<Tokens, Unfit> {
        if text.is_empty() {
            return Err(Unfit::Empty);
        }
        let keeps_end = fitting.new_tokens > 0;
        let (before, after) = self.frame();
        let framing = before.len() + after.len();
        let room = input
            .tokens
            .saturating_sub(fitting.new_tokens.saturating_sub(1));
        let room_for_words = room.saturating_sub(framing);
        if room_for_words == 0 {
            return Err(Unfit::NoRoom);
        }
        let window = (BYTES_PER_PLACE * input.tokens).max(LEAST_WINDOW_BYTES);
        if text.len() > window && !fitting.truncate {
            let bytes = text.len();
            let room = window;
            return Err(Unfit::TooLarge { bytes, room });
        }
        let words = self.loaded.words(cut(text, window, keeps_end))?;
        let excess = words.len().saturating_sub(room_for_words);
        if words.is_empty() {
            return Err(Unfit::NoTokens);
        } else if excess > 0 && !fitting.truncate {
            let tokens = words.len() + framing;
            return Err(Unfit::TooLong { tokens, room });
        }
        let start = if keeps_end { excess } else { 0 };
        let ids = [&before, &words[start..][..words.len() - excess], &after].concat();
        if ids.iter().any(|&id| id as usize >= input.vocabulary) {
            return Err(Unfit::OutsideVocabulary);
        }
        let is_truncated = excess > 0 || text.len() > window;
        Ok(Tokens { ids, is_truncated })
    }
}

fn cut(text: &str, bytes: usize, keeps_end: bool) -> &str {
    if keeps_end {
        &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
    } else {
        &text[..text.floor_char_boundary(bytes)]
    }
}
