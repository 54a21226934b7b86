//! The tags by which a hospital knows a file, as text that is safe to print.

use super::dataset::Dataset;
use super::tag;
use crate::scan::Identifiers;

/// The longest UID (PS3.5 section 9.1). The other tags are shorter still.
const MAX_BYTES: usize = 64;

pub fn of(dataset: &Dataset) -> Identifiers {
    let character_set = dataset.text(tag::CHARACTER_SET);
    let text = |tag| printable(dataset.get(tag)?.value, character_set);
    Identifiers {
        modality: text(tag::MODALITY).map(|code| code.to_ascii_uppercase()),
        study_uid: text(tag::STUDY_UID),
        series_uid: text(tag::SERIES_UID),
        instance_uid: text(tag::INSTANCE_UID),
        accession_number: text(tag::ACCESSION_NUMBER),
    }
}

/// Whatever is cut off or replaced leaves a mark, so that it cannot pass for another identifier.
fn printable(value: &[u8], character_set: Option<&str>) -> Option<String> {
    let is_content = |byte: &u8| !matches!(byte, b' ' | 0);
    let value = &value[value.iter().position(is_content)?..=value.iter().rposition(is_content)?];
    let kept = &value[..value.len().min(MAX_BYTES)];
    let decoded: String = match character_set {
        Some("ISO_IR 192") => String::from_utf8_lossy(kept).into(),
        Some("ISO_IR 100" | "ISO 2022 IR 100") => kept.iter().copied().map(char::from).collect(),
        _ => kept
            .iter()
            .map(|&byte| if byte.is_ascii() { byte.into() } else { '\0' })
            .collect(),
    };
    let shown = |character: char| match character {
        ' '..='~' => character,
        _ if character.is_alphanumeric() => character,
        _ => char::REPLACEMENT_CHARACTER,
    };
    let ellipsis = (kept.len() < value.len()).then_some('…');
    Some(decoded.chars().map(shown).chain(ellipsis).collect())
}
