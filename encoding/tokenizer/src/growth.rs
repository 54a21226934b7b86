//! Stopping a normaliser that makes a text ever longer, before it fills the memory.
//!
//! The crate cannot be stopped between steps, so they are first tried here, one at a time.

use serde_json::{Value, json};
use tokenizers::pipeline::{Normalize, Normalizer, Segment, SpecialSegmentIterator};

use super::limits::{MAX_PIECE_BYTES, at_most, items};
use super::{InvalidTokenizer, load};

/// How many times its size a text may become. Hangul, in its decomposed form, is three.
const MAX_GROWTH: usize = 4;
/// Bytes beyond that, since one character can stand for a phrase.
const SLACK_BYTES: usize = 256;

/// Checks that no one step can explode, and that all do not on the added tokens, which loading normalises.
pub(super) fn check(json: &Value) -> Result<(), InvalidTokenizer> {
    let alone = load(&json!({
        "version": json["version"],
        "normalizer": json["normalizer"],
        "model": { "type": "WordLevel", "vocab": { "": 0 }, "unk_token": "" },
    }))?;
    for step in alone.get_normalizers() {
        if let Normalizer::Precompiled(map) = step {
            let longest = longest_replacement(map.charsmap().unwrap_or_default());
            at_most(longest, MAX_PIECE_BYTES, "bytes in a replacement")?;
        }
    }
    for token in items(&json["added_tokens"]) {
        if let Some(text) = token["content"].as_str() {
            check_text(&alone, text).map_err(InvalidTokenizer::unreadable)?;
        }
    }
    Ok(())
}

/// SentencePiece's map is the size of a trie, the trie, and texts that each end in a zero.
fn longest_replacement(map: &[u8]) -> usize {
    let texts = map
        .split_first_chunk()
        .and_then(|(size, rest)| rest.get(u32::from_le_bytes(*size) as usize / 4 * 4..));
    let lengths = texts.map(|texts| texts.split(|&byte| byte == 0).map(<[u8]>::len));
    lengths.and_then(Iterator::max).unwrap_or(usize::MAX)
}

/// Normalises `text` as the `pipeline` will: each part between its added tokens apart.
pub(super) fn check_text(pipeline: &tokenizers::Tokenizer, text: &str) -> tokenizers::Result<()> {
    let mut room = MAX_GROWTH * text.len() + SLACK_BYTES;
    for segment in SpecialSegmentIterator::new(text, pipeline.get_added_vocabulary(), false, true) {
        let Segment::Text { text, .. } = segment else {
            continue;
        };
        let mut part = text.to_owned();
        let mut largest = 0;
        for step in pipeline.get_normalizers() {
            part = step.normalize(&part)?.into_owned();
            largest = part.len().max(largest);
            if largest > room {
                return Err("its normaliser makes a text many times longer".into());
            }
        }
        room -= largest;
    }
    Ok(())
}
