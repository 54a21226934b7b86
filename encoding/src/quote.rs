//! Users' text within a message.

/// Characters that a message shows of one text.
const SHOWN_CHARACTERS: usize = 64;

/// In quotes, cut short, and with whatever would steer a terminal written as an escape.
pub(crate) fn quote(text: &str) -> String {
    let mut shown: String = text.chars().take(SHOWN_CHARACTERS).collect();
    if shown.len() < text.len() {
        shown.push('…');
    }
    format!("{shown:?}")
}

/// Such as `"a", "b" and 3 more`.
pub(crate) fn list(texts: &[String], shown: usize) -> String {
    let quoted: Vec<_> = texts.iter().take(shown).map(|text| quote(text)).collect();
    match texts.len() - quoted.len() {
        0 => quoted.join(", "),
        rest => format!("{} and {rest} more", quoted.join(", ")),
    }
}
