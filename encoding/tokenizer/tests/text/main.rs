//! Tokenizers, and texts as samples.

mod cheating;
mod reading;
mod tokens;

use std::sync::Arc;

use onn_encoding::sample::{self, Misfit, Options, Sample};
use onn_encoding::text::{Padding, Tokenize, Unfit};
use onn_encoding::{Input, Text};
use onn_tokenizer::{InvalidTokenizer, Tokenizer};
use serde_json::Value;

const WORD_PIECE: &str = include_str!("../tokenizers/word-piece.json");
const UNIGRAM: &str = include_str!("../tokenizers/unigram.json");

/// "No acute findings." in `WORD_PIECE`.
const NO_FINDINGS: [u32; 7] = [2, 4, 5, 6, 7, 10, 3];

/// `WORD_PIECE`, with the `value` at that JSON `pointer`.
fn edited(pointer: &str, value: Value) -> Result<Tokenizer, InvalidTokenizer> {
    let mut json: Value = WORD_PIECE.parse().unwrap();
    *json.pointer_mut(pointer).unwrap() = value;
    Tokenizer::new(json.to_string())
}

/// A model's input of 8 tokens, and the options to read for it.
struct Reader {
    input: Text,
    options: Options,
}

impl Reader {
    fn new(tokenizer: Tokenizer) -> Self {
        Self {
            input: Text {
                tokens: 8,
                vocabulary: 17,
                pad_id: 0,
                padding: Padding::Right,
                tokenizer_digest: tokenizer.digest(),
            },
            options: Options {
                tokenizer: Some(Arc::new(tokenizer)),
                ..Options::default()
            },
        }
    }

    fn honest() -> Self {
        Self::new(Tokenizer::new(WORD_PIECE).unwrap())
    }

    fn inputs(&self) -> [Input; 1] {
        [Input::Text(self.input.clone())]
    }

    fn samples(&self, name: &str, bytes: impl AsRef<[u8]>) -> Vec<Sample> {
        sample::read(name.as_ref(), bytes, &self.inputs(), &self.options).collect()
    }

    fn ids(&self, name: &str, bytes: impl AsRef<[u8]>) -> Vec<Result<Vec<u32>, Unfit>> {
        let ids = |sample: Sample| {
            let content = sample.content.unwrap();
            match content.misfit {
                None => Ok(self.input.decode(&content.values)),
                Some(Misfit::Text(unfit)) => Err(unfit),
                Some(other) => panic!("{other}"),
            }
        };
        self.samples(name, bytes).into_iter().map(ids).collect()
    }

    fn ids_of(&self, text: &str) -> Result<Vec<u32>, Unfit> {
        self.ids("a.txt", text).remove(0)
    }
}
