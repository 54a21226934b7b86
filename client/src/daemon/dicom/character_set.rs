//! The character set of a report (PS3.3 section C.12.1.1.2).
//!
//! A report repeats the bytes of its scan's names, so that a PACS finds the same patient. It therefore
//! keeps the scan's set, unless those names are ASCII and its own text is not.

use dicom_core::VR;
use dicom_dictionary_std::tags;
use dicom_encoding::text::{SpecificCharacterSet, TextCodec};
use dicom_object::mem::InMemElement;

use super::element;

const UTF_8: &str = "ISO_IR 192";

/// The sets that need no escape sequences, and for which `dicom-encoding` writes only what they hold.
const ENCODABLE: [&str; 7] = [
    UTF_8,
    "GB18030",
    "ISO_IR 100",
    "ISO_IR 101",
    "ISO_IR 109",
    "ISO_IR 110",
    "ISO_IR 144",
];

/// In the sets of ISO 2022, it starts text that only looks like ASCII.
const ESCAPE: u8 = 0x1b;

#[derive(Clone)]
pub(super) struct CharacterSet {
    /// The value of Specific Character Set. An empty one stands for ASCII.
    code: Vec<u8>,
    has_plain_names: bool,
}

impl CharacterSet {
    /// That of a scan with this `code`, whose `names` a report repeats.
    pub(super) fn of_scan<'a>(code: &[u8], names: impl Iterator<Item = &'a [u8]>) -> Self {
        Self {
            code: code.trim_ascii().into(),
            has_plain_names: names
                .flatten()
                .all(|&byte| byte.is_ascii() && byte != ESCAPE),
        }
    }

    /// That of a report with these `texts`.
    pub(super) fn suited_to<'a>(&self, mut texts: impl Iterator<Item = &'a str>) -> Self {
        let mut suited = self.clone();
        if self.has_plain_names && !texts.all(str::is_ascii) {
            suited.code = UTF_8.into();
        }
        suited
    }

    pub(super) fn element(&self) -> Option<InMemElement> {
        (!self.code.is_empty())
            .then(|| element::text(tags::SPECIFIC_CHARACTER_SET, VR::CS, &self.code))
    }

    /// A character that the set lacks is written as its number, such as `<U+80BA>`.
    pub(super) fn encode(&self, text: &str) -> Vec<u8> {
        let code = ENCODABLE
            .into_iter()
            .find(|code| code.as_bytes() == self.code);
        let codec = code.and_then(SpecificCharacterSet::from_code);
        let encode = |character: char| {
            let encoded = match character.is_ascii() {
                true => Some(vec![character as u8]),
                false => codec
                    .as_ref()
                    .and_then(|codec| codec.encode(&character.to_string()).ok()),
            };
            encoded.unwrap_or_else(|| format!("<U+{:04X}>", u32::from(character)).into())
        };
        text.chars().flat_map(encode).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_written_in_a_set_that_leaves_the_name_as_it_is() {
        let written = |code: &str, name: &[u8], label: &str| {
            let set = CharacterSet::of_scan(code.as_bytes(), [name].into_iter());
            let set = set.suited_to([label].into_iter());
            (
                String::from_utf8(set.code.clone()).unwrap(),
                set.encode(label),
            )
        };
        assert_eq!(written("", b"Doe", "clear"), ("".into(), b"clear".into()));
        assert_eq!(
            written("ISO_IR 100", b"Doe", "肺"),
            (UTF_8.into(), "肺".into())
        );
        assert_eq!(
            written("ISO_IR 100", b"M\xfcller", "groß 肺"),
            ("ISO_IR 100".into(), b"gro\xdf <U+80BA>".into())
        );
        assert_eq!(
            written("\\ISO 2022 IR 87 ", b"\x1b$B;3ED\x1b(B", "ß"),
            ("\\ISO 2022 IR 87".into(), b"<U+00DF>".into())
        );
    }
}
