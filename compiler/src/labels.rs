//! The names of the classes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use onn_model::limits;

use crate::Error;
use crate::error::{Outcome, require};

const FILE_BYTES: usize = 2 * limits::CLASSES * (limits::LABEL_BYTES + 2);

/// Reads a file with one name a line.
pub fn read(path: &Path, classes: usize) -> Result<Vec<String>, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::file(path, error))?;
    parse(&bytes, classes).map_err(|reason| Error::file(path, reason))
}

fn parse(bytes: &[u8], classes: usize) -> Outcome<Vec<String>> {
    require(bytes.len() <= FILE_BYTES, "too large for a list of labels")?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    require(
        !is_malformed && !text.contains('\0'),
        "not UTF-8 text; save it as UTF-8",
    )?;
    let text = text.replace("\r\n", "\n");
    let labels: Vec<String> = text
        .trim()
        .split_terminator(['\n', '\r'])
        .map(|line| line.trim().replace('\t', " "))
        .collect();
    check(&labels, classes).map(|()| labels)
}

pub fn check(labels: &[String], classes: usize) -> Outcome<()> {
    for (label, number) in labels.iter().zip(1..) {
        require(!label.is_empty(), format!("label {number} is empty"))?;
        require(
            label.len() <= limits::LABEL_BYTES,
            format!(
                "label {number} is longer than {} bytes",
                limits::LABEL_BYTES
            ),
        )?;
        require(
            !label.contains(char::is_control),
            format!("label {number} holds a control character"),
        )?;
    }
    require(
        labels.len() == classes,
        format!(
            "{} labels, one a line, but the model has {classes} classes",
            labels.len()
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn every_way_of_saving_reads_the_same() {
        let utf16: Vec<u8> = "\u{feff}normal\r\nœdème\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let texts = [
            "normal\nœdème",
            "normal\r\nœdème\r\n\r\n",
            "\u{feff}normal\nœdème\n",
            "normal \rœdème\r",
        ];
        for bytes in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
            assert_eq!(parse(bytes, 2).unwrap(), ["normal", "œdème"]);
        }
    }

    #[test]
    fn doubtful_files_are_refused() {
        assert!(parse(b"a\nb\nc\n", 2).unwrap_err().contains("3 labels"));
        assert!(
            parse(b"a\n\nc\n", 3)
                .unwrap_err()
                .contains("label 2 is empty")
        );
        assert!(parse(b"a\n\xe8\n", 2).unwrap_err().contains("UTF-8"));
    }
}
