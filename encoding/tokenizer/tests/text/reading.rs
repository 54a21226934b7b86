//! Texts as people save them.

use std::fs;

use onn_encoding::sample;
use onn_encoding::text::{MAX_TEXT_BYTES, Unfit};
use onn_tokenizer::Tokenizer;

use crate::{NO_FINDINGS, Reader, UNIGRAM};

fn utf_16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_text_has_the_same_tokens_however_it_is_saved() {
    // This one has a token for a line break.
    let reader = Reader::new(Tokenizer::new(UNIGRAM).unwrap());
    let marked = "\u{feff}no\r\n lungs\r\n";
    for (name, bytes) in [
        ("a.txt", "no\n lungs".into()),
        ("A.TXT", marked.into()),
        ("a.txt", "no\r lungs\n\n".into()),
        ("a.txt", utf_16(marked, u16::to_le_bytes)),
        ("report", utf_16(marked, u16::to_be_bytes)),
        ("a.csv", "text\r\n\"no\r\n lungs\"\r\n".into()),
        ("a.csv", "Ward notes\ntext\n\"no\n lungs\"\n".into()),
        ("a.txt", "id\tText\r\n1\t\"no\n lungs\"\r\n".into()),
        (
            "a.txt",
            utf_16(
                "\u{feff}text\tid\r\n\"no\n lungs\"\t1\r\n",
                u16::to_le_bytes,
            ),
        ),
        ("a.tsv", "id\tText\n1\t\"no\n lungs\"\n".into()),
    ] {
        assert_eq!(reader.ids(name, bytes), [Ok(vec![3, 9, 4, 5])], "{name}");
    }
}

#[test]
fn a_file_that_is_no_text_is_not_guessed_at() {
    for (name, bytes, words) in [
        ("a.txt", b"caf\xe9".to_vec(), "save it as UTF-8"),
        ("a.txt", utf_16("no", u16::to_le_bytes), "save it as UTF-8"),
        ("a.txt", vec![b' '; MAX_TEXT_BYTES + 1], "at most 1 MiB"),
        ("a.csv", "id,note\n1,no\n".into(), "with --column"),
        ("a.rtf", br"{\rtf1 no}".into(), "save it as plain text"),
        ("a.pdf", b"%PDF-1.4\n".into(), "save it as plain text"),
        (
            "a.tsv",
            "id\ttext\n1\t\"no\n2\tno\n3\t5\" no\n".into(),
            "hides the rows",
        ),
    ] {
        let error = Reader::honest().samples(name, bytes).remove(0).content;
        let error = error.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_table_of_one_column_keeps_its_commas_and_semicolons() {
    let ids = Reader::honest().ids("a.csv", "text\nno; clear\nno, clear\n\"no; no\"\n");
    let expected = [[2, 4, 12, 9, 3], [2, 4, 11, 9, 3], [2, 4, 12, 4, 3]];
    assert_eq!(ids, expected.map(|ids| Ok(ids.to_vec())));
}

#[test]
fn each_column_of_a_row_is_another_sample_and_an_empty_one_a_misfit() {
    let (mut reader, table) = (Reader::honest(), "text,note\n,No acute findings.\n");
    let digest = |reader: &Reader| {
        reader
            .samples("a.csv", table)
            .remove(0)
            .content
            .unwrap()
            .digest
    };
    assert_eq!(reader.ids("a.csv", table), [Err(Unfit::Empty)]);
    assert_eq!(reader.ids_of(" \n"), Err(Unfit::Empty));
    let first = digest(&reader);
    reader.options.file_column = Some("note".into());
    assert_eq!(reader.ids("stdin", table), [Ok(NO_FINDINGS.into())]);
    assert_ne!(digest(&reader), first);
}

#[test]
fn a_folder_gives_its_texts_and_tables() {
    let folder = tempfile::tempdir().unwrap();
    let files = ["a.TXT", "b.csv", "c.png"].map(|name| folder.path().join(name));
    files.iter().for_each(|file| fs::write(file, "").unwrap());
    let found = sample::find(&[folder.path().into()], &Reader::honest().inputs());
    assert_eq!(found, files[..2]);
}
