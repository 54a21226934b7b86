//! A file that is one text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::unicode;

/// The most bytes in a text's file, or in a text that is typed.
pub const MAX_TEXT_BYTES: usize = 1 << 20;

/// How RTF, PDF, Word's `.docx` and its `.doc` start.
const DOCUMENTS: [&[u8]; 4] = [br"{\rtf", b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

/// Why a file gives no text. The caller names it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Unreadable {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the folder holds no .txt files and no tables")]
    EmptyFolder,
    #[error("a text can have at most {} MiB", MAX_TEXT_BYTES >> 20)]
    TooLarge,
    #[error(
        "not text in UTF-8, nor in UTF-16 with a byte-order mark, or it has lost characters (\u{fffd}); save it as UTF-8"
    )]
    NotText,
    #[error("a document of Word, in RTF or in PDF is not read; save it as plain text in UTF-8")]
    Document,
}

/// Whether tabs part the first line of a `file`, and one part is the `heading`. Excel saves such a table as `.txt`.
pub(crate) fn starts_as_table(file: impl Read, heading: &str) -> bool {
    let text = BufReader::new(unicode::decoded(file.take(MAX_TEXT_BYTES as u64)));
    let first = text.lines().next().and_then(Result::ok).unwrap_or_default();
    let is_heading =
        |cell: &str| cell.trim().trim_matches('"').to_lowercase() == heading.trim().to_lowercase();
    first.contains('\t') && first.split(['\t', '\r']).any(is_heading)
}

/// Whether a file is named like a text.
pub fn is_text(path: &Path) -> bool {
    crate::find::has_extension(path, &["txt"])
}

pub(crate) fn open(path: &Path) -> Result<String, Unreadable> {
    if path.is_dir() {
        path.read_dir()?;
        return Err(Unreadable::EmptyFolder);
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_TEXT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    read(&bytes)
}

pub(crate) fn read(bytes: &[u8]) -> Result<String, Unreadable> {
    if DOCUMENTS.iter().any(|start| bytes.starts_with(start)) {
        return Err(Unreadable::Document);
    }
    if bytes.len() > MAX_TEXT_BYTES {
        return Err(Unreadable::TooLarge);
    }
    let text = io::read_to_string(unicode::decoded(bytes))?;
    // Zeros are the sign of UTF-16 with no mark, of UTF-32 and of most files that are no text.
    if text.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        return Err(Unreadable::NotText);
    }
    Ok(text)
}

/// Without what depends on how it was saved: the blanks around it, and its kind of line ending.
pub(crate) fn tidied(text: &str) -> String {
    unicode::trimmed(text)
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}
