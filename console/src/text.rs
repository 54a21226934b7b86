//! Names and text from elsewhere, made fit to show.

use std::fmt::Display;
use std::path::Path;

/// A path as text, with each byte that is not UTF-8 written as `\xNN`, so that names stay distinct.
pub fn name_of(path: &Path) -> String {
    let mut name = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        name += chunk.valid();
        name.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    name
}

/// Text from a peer or a file name, with whatever would steer a terminal written as an escape.
pub fn printable(text: impl Display) -> String {
    let mut safe = String::new();
    for character in text.to_string().chars() {
        if steers_a_terminal(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

pub(crate) fn steers_a_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn only_what_steers_a_terminal_is_escaped() {
        assert_eq!(
            printable("a\u{1b}[2J\r\n\u{9b}\u{202e}"),
            r"a\u{1b}[2J\r\n\u{9b}\u{202e}"
        );
        assert_eq!(
            printable("Größe \"肺炎\" निमोनिया"),
            "Größe \"肺炎\" निमोनिया"
        );
    }
}
