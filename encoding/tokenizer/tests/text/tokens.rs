//! From a text to its tokens, and back.

use onn_encoding::text::{Fitting, Padding, Unfit};
use onn_tokenizer::{StatedPadding, Tokenizer};
use serde_json::json;

use crate::{NO_FINDINGS, Reader, UNIGRAM, WORD_PIECE, edited};

#[test]
fn the_file_gives_the_frame_and_neither_pads_nor_cuts() {
    let tokenizer = Tokenizer::new(WORD_PIECE).unwrap();
    assert_eq!(tokenizer.ids("No acute findings.").unwrap(), NO_FINDINGS);
    assert_eq!(tokenizer.frame(), (vec![2], vec![3]));
    assert_eq!(
        (tokenizer.vocabulary(), tokenizer.id_of("[SEP]")),
        (17, Some(3))
    );
    let side = Padding::Right;
    let id = 0;
    let length = Some(8);
    assert_eq!(
        tokenizer.padding(),
        Some(StatedPadding { side, id, length })
    );
}

#[test]
fn no_text_spells_a_special_token() {
    let ids = |file, text| Tokenizer::new(file).unwrap().ids(text).unwrap();
    assert_eq!(ids(WORD_PIECE, "no [SEP]"), [2, 4, 13, 15, 14, 3]);
    // This vocabulary holds it as a word too.
    assert_eq!(ids(UNIGRAM, "no   </s>"), [3, 2, 6, 7, 5, 8]);
}

#[test]
fn dropout_is_switched_off() {
    let model = json!({"type": "BPE", "dropout": 0.9, "merges": [["n", "o"]],
        "vocab": {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, "n": 4, "o": 5, "no": 6}});
    let ids = edited("/model", model).unwrap().ids("no no no no");
    assert_eq!(ids.unwrap(), [2, 6, 6, 6, 6, 3]);
}

#[test]
fn a_long_text_is_refused_or_cut_within_its_frame() {
    let mut reader = Reader::honest();
    let text = "no acute findings, lungs clear";
    assert_eq!(
        reader.ids_of(text),
        Err(Unfit::TooLong {
            tokens: 10,
            room: 8
        })
    );
    let huge = "no ".repeat(2000) + "é é é é é é";
    assert!(matches!(
        reader.ids_of(&huge),
        Err(Unfit::TooLarge { room: 4096, .. })
    ));
    for (new_tokens, kept, of_huge) in [
        (0, &[2, 4, 5, 6, 7, 11, 8, 3][..], 4),
        (1, &[2, 6, 7, 11, 8, 7, 9, 3], 16),
        (5, &[2, 7, 9, 3], 16),
    ] {
        let truncate = true;
        reader.options.fitting = Fitting {
            truncate,
            new_tokens,
        };
        assert_eq!(reader.ids_of(text).unwrap(), kept);
        assert_eq!(reader.ids_of(&huge).unwrap()[1], of_huge);
        let is_cut = |text| reader.samples("a.txt", text)[0].origin.is_truncated;
        assert_eq!([text, "no"].map(is_cut), [true, false]);
    }
    reader.options.fitting.new_tokens = 7;
    assert_eq!(reader.ids_of("no"), Err(Unfit::NoRoom));
}

#[test]
fn a_continuation_keeps_its_first_space_and_stops_at_the_end_of_the_text() {
    let words = Tokenizer::new(WORD_PIECE).unwrap();
    assert_eq!([8, 7].map(|id| words.text_of(&[id])), [" lung", "s"]);
    let whole = Tokenizer::new(UNIGRAM)
        .unwrap()
        .continuation(&[4, 5, 9, 0, 3]);
    assert_eq!(
        (&whole.tokens[..], &*whole.text),
        (&[4, 5, 9, 0][..], " lungs\n")
    );
}
