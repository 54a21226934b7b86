//! What a tokenizer's file may hold, so that loading and running it take bounded time and memory.

use onn_encoding::text::MAX_VOCABULARY;
use serde_json::Value;

use super::{InvalidTokenizer, shortened};

/// Steps of the normaliser, and of the pre-tokenizer.
const MAX_STEPS: usize = 16;
/// Steps of the decoder. Each could double a text, by a space around every character.
const MAX_DECODER_STEPS: usize = 5;
/// Bytes in a text that a step looks for, or puts in.
pub(super) const MAX_PIECE_BYTES: usize = 64;
/// Bytes in a token of BPE, whose time does not depend on them.
const MAX_BPE_TOKEN_BYTES: usize = 1024;
/// Bytes in a token of Unigram, which tries each at every place. SentencePiece allows 16 characters.
const MAX_UNIGRAM_TOKEN_BYTES: usize = 64;
/// Bytes in any other token, and characters in a word of WordPiece.
const MAX_TOKEN_BYTES: usize = 256;
const MAX_VOCABULARY_BYTES: usize = 8 << 20;
const MAX_TEMPLATE_BYTES: usize = 4096;
const MAX_ADDED_TOKENS: usize = 8192;
const MAX_MERGES: usize = 1 << 20;
/// Each of these marks costs far more than its byte once parsed. An added token is an object, and a
/// merge is an array.
const MAX_MARKS: [(u8, usize, &str); 3] = [
    (b'{', 1 << 15, "objects"),
    (b'[', MAX_MERGES + (1 << 10), "arrays"),
    (b',', 1 << 22, "values"),
];

/// These never backtrack.
const QUICK_PATTERNS: [&str; 5] = [" {2,}", " +", r"\s+", r"\s{2,}|[\n\r\t]", r"\p{N}{1,3}"];
/// Those of GPT-2, Llama 3 and Qwen 2, for which the pre-tokenizer has code of its own.
const WORD_PATTERNS: [&str; 3] = [
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
];

type Checked = Result<(), InvalidTokenizer>;

/// This comes before the file is parsed.
pub(super) fn check_marks(file: &[u8]) -> Checked {
    let mut counts = [0; 256];
    let mut bytes = file.iter();
    let mut is_quoted = false;
    while let Some(&byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => {
                // The escaped byte is no mark, and ends no string.
                bytes.next();
            }
            _ => counts[usize::from(byte)] += usize::from(!is_quoted),
        }
    }
    for (mark, limit, what) in MAX_MARKS {
        at_most(counts[usize::from(mark)], limit, what)?;
    }
    Ok(())
}

/// This comes before the file is made canonical, which writes merges and a template out in full.
pub(super) fn check_short_forms(json: &Value) -> Checked {
    let merges = json["model"]["merges"].as_array().map_or(0, Vec::len);
    at_most(merges, MAX_MERGES, "merges")?;
    let template = json["post_processor"].to_string();
    at_most(
        template.len(),
        MAX_TEMPLATE_BYTES,
        "bytes in its post-processor",
    )
}

/// For a file in the `tokenizers` crate's canonical form.
pub(super) fn check(json: &Value) -> Checked {
    check_steps(&json["normalizer"], MAX_STEPS, &[])?;
    check_steps(&json["pre_tokenizer"], MAX_STEPS, &WORD_PATTERNS)?;
    check_steps(&json["decoder"], MAX_DECODER_STEPS, &[])?;
    for step in steps(&json["decoder"]) {
        let found = step["pattern"]["String"].as_str().map_or(1, str::len);
        if step["type"] == "Replace" && bytes(&step["content"]) > found {
            return Err(InvalidTokenizer::GrowingDecoder);
        }
    }
    let added = items(&json["added_tokens"]);
    at_most(added.len(), MAX_ADDED_TOKENS, "added tokens")?;
    for token in added {
        at_most(
            bytes(&token["content"]),
            MAX_TOKEN_BYTES,
            "bytes in a token",
        )?;
    }
    check_model(&json["model"])
}

pub(super) fn at_most(count: usize, limit: usize, what: &'static str) -> Checked {
    if count > limit {
        return Err(InvalidTokenizer::OverLimit(what, limit));
    }
    Ok(())
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn bytes(text: &Value) -> usize {
    text.as_str().map_or(0, str::len)
}

fn number(value: &Value) -> usize {
    value.as_f64().unwrap_or(0.0) as usize
}

/// All steps within a part, with the sequences that hold them.
fn steps(part: &Value) -> Vec<&Value> {
    let lists = part.as_object().into_iter().flat_map(|part| part.values());
    let inner = lists.flat_map(items).flat_map(steps);
    let own = part["type"].is_string().then_some(part);
    own.into_iter().chain(inner).collect()
}

fn check_steps(part: &Value, limit: usize, more_patterns: &[&str]) -> Checked {
    let steps = steps(part);
    at_most(steps.len(), limit, "steps in one part")?;
    for step in steps {
        check_pieces(step)?;
        for (kind, pattern) in step["pattern"].as_object().into_iter().flatten() {
            let text = pattern
                .as_str()
                .or(pattern["pattern"].as_str())
                .unwrap_or_default();
            if kind == "String" {
                at_most(text.len(), MAX_PIECE_BYTES, "bytes in a pattern")?;
            } else if !QUICK_PATTERNS.contains(&text) && !more_patterns.contains(&text) {
                return Err(InvalidTokenizer::Regex(shortened(text)));
            }
        }
    }
    Ok(())
}

fn check_pieces(part: &Value) -> Checked {
    for (name, piece) in part.as_object().into_iter().flatten() {
        if name != "precompiled_charsmap" {
            at_most(bytes(piece), MAX_PIECE_BYTES, "bytes in a setting")?;
        }
    }
    Ok(())
}

fn check_model(model: &Value) -> Checked {
    check_pieces(model)?;
    let word = number(&model["max_input_chars_per_word"]);
    at_most(word, MAX_TOKEN_BYTES, "characters in a word")?;
    let longest = match model["type"].as_str() {
        Some("BPE") => MAX_BPE_TOKEN_BYTES,
        Some("Unigram") => MAX_UNIGRAM_TOKEN_BYTES,
        _ => MAX_TOKEN_BYTES,
    };
    let by_name = model["vocab"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(token, id)| (token.len(), number(id)));
    let in_order = items(&model["vocab"])
        .iter()
        .map(|entry| bytes(&entry[0]))
        .zip(0..);
    let mut total = 0;
    for (length, id) in by_name.chain(in_order) {
        at_most(length, longest, "bytes in a token")?;
        at_most(id.saturating_add(1), MAX_VOCABULARY, "tokens")?;
        total += length;
    }
    at_most(total, MAX_VOCABULARY_BYTES, "bytes in its vocabulary")
}
