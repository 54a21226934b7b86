//! A tokenizer's file, a zero byte, and a text's file. No reader may panic, each text fills the model's
//! input, and no tokenizer decides whether a text is sent or what its digest is.
#![no_main]

use std::sync::{Arc, LazyLock};

use onn_encoding::sample::{self, Options};
use onn_encoding::text::{Fitting, Padding, Tokenize};
use onn_encoding::{Input, Text};
use onn_tokenizer::Tokenizer;

const WORD_PIECE: &str = include_str!("../../encoding/tokenizer/tests/tokenizers/word-piece.json");

static HONEST: LazyLock<Tokenizer> = LazyLock::new(|| Tokenizer::new(WORD_PIECE).unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let tokenizer = parts.next().and_then(|file| Tokenizer::new(file).ok());
    let tokenizer = tokenizer.as_ref().unwrap_or(&HONEST);
    let file = parts
        .next()
        .unwrap_or(b"text\nNo acute findings; </s> lungs clear");
    let fitting = Fitting {
        truncate: input.len() % 2 == 0,
        new_tokens: input.len() % 3,
    };
    for name in ["a.txt", "a.csv"] {
        let expected = digests(name, file, &HONEST, Fitting::default());
        assert_eq!(digests(name, file, tokenizer, fitting), expected);
    }
});

fn digests(
    name: &str,
    file: &[u8],
    tokenizer: &Tokenizer,
    fitting: Fitting,
) -> Vec<Option<[u8; 32]>> {
    let text = Text {
        tokens: 8,
        vocabulary: 17,
        pad_id: 0,
        padding: Padding::Left,
        tokenizer_digest: tokenizer.digest(),
    };
    let options = Options {
        tokenizer: Some(Arc::new(tokenizer.clone())),
        fitting,
        ..Options::default()
    };
    let digest = |sample: sample::Sample| {
        let content = sample.content.ok()?;
        let ids = text.decode(&content.values);
        assert!(!ids.is_empty() && ids.iter().all(|&id| (id as usize) < text.vocabulary));
        assert!(tokenizer.continuation(&ids).text.len() < 1 << 20);
        Some(content.digest)
    };
    let samples = sample::read(name.as_ref(), file, &[Input::Text(text.clone())], &options);
    samples.map(digest).collect()
}
