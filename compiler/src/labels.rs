//! The names of the classes, findings or values.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use onn_model::limits;

use crate::{Error, FileError, Labels, LabelsError};

/// The most labels of the greatest length, each with a two-character line ending, in UTF-16.
const FILE_BYTES: u64 = (2 * limits::CLASSES * (limits::LABEL_BYTES + 2)) as u64;

impl Labels {
    pub(crate) fn read(&self) -> Result<Vec<String>, Error> {
        match self {
            Self::File(path) => read(path).map_err(|reason| Error::file(path, reason)),
            Self::Names(names) => Ok(names.clone()),
        }
    }

    /// The error for these labels, with their file if they have one.
    pub(crate) fn refused(&self, reason: LabelsError) -> Error {
        match self {
            Self::File(path) => Error::file(path, reason),
            Self::Names(_) => reason.into(),
        }
    }
}

/// Reads a file with one name a line.
fn read(path: &Path) -> Result<Vec<String>, FileError> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    parse(&bytes)
}

fn parse(bytes: &[u8]) -> Result<Vec<String>, FileError> {
    if bytes.len() as u64 > FILE_BYTES {
        return Err(FileError::TooLarge { limit: FILE_BYTES });
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(FileError::NotText);
    }
    let text = text.replace("\r\n", "\n");
    let lines = text.trim().split_terminator(['\n', '\r']);
    Ok(lines.map(|line| line.trim().replace('\t', " ")).collect())
}

/// Labels that only reorder the graph's `own` names would give each answer another's.
pub fn check_order(
    labels: &[String],
    own: impl IntoIterator<Item = Vec<String>>,
) -> Result<(), LabelsError> {
    let folded = |names: &[String]| Vec::from_iter(names.iter().map(|name| name.to_lowercase()));
    let sorted = |mut names: Vec<String>| {
        names.sort();
        names
    };
    let is_reordered = |own: &Vec<String>| {
        // Numbers are only places, and a user's classes may be numbered otherwise.
        let are_places = (0..)
            .zip(own)
            .all(|(place, name): (usize, _)| *name == place.to_string());
        !are_places
            && folded(own) != folded(labels)
            && sorted(folded(own)) == sorted(folded(labels))
    };
    if own.into_iter().any(|names| is_reordered(&names)) {
        return Err(LabelsError::Reordered);
    }
    Ok(())
}

pub fn check(labels: &[String], needed: usize) -> Result<(), LabelsError> {
    for (label, number) in labels.iter().zip(1..) {
        if label.is_empty() {
            return Err(LabelsError::Empty(number));
        }
        if label.len() > limits::LABEL_BYTES {
            return Err(LabelsError::TooLong(number));
        }
        if label.contains(char::is_control) {
            return Err(LabelsError::Control(number));
        }
    }
    let given = labels.len();
    if given != needed {
        return Err(LabelsError::Count { given, needed });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_graph_s_names_cannot_be_reordered() {
        let names = |list: &str| Vec::from_iter(list.split(' ').map(String::from));
        let allows = |labels, own| check_order(&names(labels), [names(own)]).is_ok();
        assert!(!allows("Well sick", "sick well"));
        assert!(allows("Sick Well", "sick well") && allows("ill well", "sick well"));
        assert!(allows("1 0", "0 1"));
    }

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
            assert_eq!(parse(bytes).unwrap(), ["normal", "œdème"]);
        }
    }

    #[test]
    fn doubtful_files_are_refused() {
        let refusal = |bytes: &[u8], needed| check(&parse(bytes).unwrap(), needed).unwrap_err();
        assert_eq!(
            refusal(b"a\nb\nc\n", 2),
            LabelsError::Count {
                given: 3,
                needed: 2
            }
        );
        assert_eq!(refusal(b"a\n\nc\n\n", 3), LabelsError::Empty(2));
        assert!(matches!(parse(b"a\n\xe8\n"), Err(FileError::NotText)));
    }
}
