//! The tags by which a hospital knows a file, as text that is safe to print.

use super::dataset::Dataset;
use super::tag;
use crate::scan::Identifiers;

/// The longest UID (PS3.5 section 9.1). The other tags are shorter still.
const MAX_BYTES: usize = 64;

/// Values of Image Type for pictures that bear a scanner's modality and are none of its scans, and the
/// code that each gets instead. Only the first is the standard's; the rest mark vendors' dose pages.
const OTHER_PICTURES: [(&str, &str); 4] = [
    ("LOCALIZER", "LOCALIZER"),
    ("SCREEN SAVE", "SCREEN"),
    ("DOSE_INFO", "SCREEN"),
    ("CT_SOM5 PROT", "SCREEN"),
];

pub fn of(dataset: &Dataset) -> Identifiers {
    let character_set = dataset.text(tag::CHARACTER_SET);
    let text = |tag| printable(dataset.get(tag)?.value, character_set);
    Identifiers {
        modality: other_picture(dataset)
            .map(String::from)
            .or_else(|| Some(text(tag::MODALITY)?.to_ascii_uppercase())),
        study_uid: text(tag::STUDY_UID),
        series_uid: text(tag::SERIES_UID),
        instance_uid: text(tag::INSTANCE_UID),
        accession_number: text(tag::ACCESSION_NUMBER),
    }
}

fn other_picture(dataset: &Dataset) -> Option<&'static str> {
    let image_type = String::from_utf8_lossy(dataset.get(tag::IMAGE_TYPE)?.value).to_uppercase();
    let has = |mark: &str| {
        image_type
            .split('\\')
            .any(|value| value.trim_matches([' ', '\0']) == mark)
    };
    let found = OTHER_PICTURES.iter().find(|(mark, _)| has(mark));
    found.map(|&(_, code)| code)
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
