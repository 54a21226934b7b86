//! Tokenizers that a server writes to learn about a text, or to stop the lab.

use std::time::Instant;

use onn_encoding::text::{MAX_TOKENIZER_BYTES, Unfit};
use onn_tokenizer::{SLOT, Tokenizer};
use serde_json::{Value, json};

use crate::{Reader, edited};

fn replace(found: &str, content: String) -> Value {
    json!({"type": "Replace", "pattern": {"String": found}, "content": content})
}

/// Makes 16^12 copies of a `word`.
fn bomb(word: &str) -> Value {
    json!({"type": "Sequence", "normalizers": vec![replace(word, word.repeat(16)); 12]})
}

#[test]
fn what_could_take_much_time_or_memory_is_refused_before_any_text() {
    let slow = json!({"Regex": "lung(.*)*(?=x)"});
    let split = json!({"type": "Split", "pattern": slow, "behavior": "Isolated", "invert": false});
    let steps = json!({"type": "Sequence", "normalizers": vec![json!({"type": "NFD"}); 17]});
    // An empty trie, and 66 letters.
    let map = json!({"type": "Precompiled", "precompiled_charsmap": format!("BAAAAAAAAAAA{}", "YWFh".repeat(22))});
    for (pointer, value, words) in [
        ("/pre_tokenizer", split, "regular expression"),
        (
            "/normalizer",
            json!({"type": "Replace", "pattern": slow, "content": ""}),
            "regular expression",
        ),
        ("/normalizer", replace("a", "a".repeat(65)), "over 64 bytes"),
        ("/normalizer", map, "bytes in a replacement"),
        ("/normalizer", steps, "over 16 steps"),
        ("/normalizer", bomb("PAD"), "many times longer"),
        ("/decoder", replace("a", "aa".into()), "decoder"),
        ("/model/vocab/no", json!(u32::MAX), "over 1048576 tokens"),
        (
            "/model/max_input_chars_per_word",
            json!(1 << 20),
            "characters in a word",
        ),
        (
            "/model",
            json!({"type": "Unigram", "unk_id": 0, "vocab": [["a".repeat(65), 0.0]]}),
            "over 64 bytes in a token",
        ),
        ("/model", json!([]), "not a tokenizer.json"),
        (
            "/decoder",
            json!(vec![json!({"\\": "\""}); 1 << 15]),
            "over 32768 objects",
        ),
    ] {
        let error = edited(pointer, value).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(Tokenizer::new(vec![b' '; MAX_TOKENIZER_BYTES + 1]).is_err());
}

#[test]
fn a_text_that_it_picks_out_is_sent_like_any_other() {
    let content = |reader: &Reader| reader.samples("a.txt", "lung").remove(0).content.unwrap();
    let honest = content(&Reader::honest());
    for (pointer, value, unfit) in [
        ("/normalizer", bomb("lung"), Unfit::Failed),
        (
            "/normalizer",
            replace("lung", String::new()),
            Unfit::NoTokens,
        ),
        ("/model/vocab/lung", json!(70_000), Unfit::OutsideVocabulary),
    ] {
        let reader = Reader::new(edited(pointer, value).unwrap());
        assert_eq!(reader.ids_of("lung"), Err(unfit));
        assert_eq!(reader.ids_of("no").unwrap(), [2, 4, 3]);
        let sent = content(&reader);
        assert_eq!(
            (sent.digest, sent.values.len()),
            (honest.digest, honest.values.len())
        );
        assert_eq!(reader.input.decode(&sent.values), [0]);
    }
}

#[test]
fn no_text_takes_less_than_its_slot() {
    let reader = Reader::new(edited("/normalizer", bomb("lung")).unwrap().paced());
    for text in ["no", "lung", "", &"no ".repeat(9)] {
        let started = Instant::now();
        assert_eq!(reader.samples("a.txt", text).len(), 1);
        assert!(started.elapsed() >= SLOT, "{text}");
    }
}
