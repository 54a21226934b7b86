//! When two spellings name the same column.

use unicode_normalization::UnicodeNormalization;

/// These tell columns apart, as in `CD4+` and `CD4-`, or `Lymph %` and `Lymph #`.
const SIGNS: [char; 8] = ['+', '<', '>', '=', '≤', '≥', '%', '#'];

/// The ways in which two headings can be alike, the strictest first.
pub(super) const LIKENESSES: [fn(&Heading, &Heading) -> bool; 3] = [
    |one, other| one.exact == other.exact,
    |one, other| one.lower_case == other.lower_case,
    Heading::differs_only_in_punctuation,
];

#[derive(Debug)]
pub(crate) struct Heading {
    exact: String,
    /// With each accent joined to its letter.
    lower_case: String,
    /// Its letters and digits, with a space where two numbers would run together.
    words: String,
    signs: String,
}

impl Heading {
    pub fn new(name: &str) -> Self {
        let lower_case: String = name.to_lowercase().nfc().collect();
        // A character that could not be decoded may be a letter.
        let is_punctuation = |c: char| !c.is_alphanumeric() && c != char::REPLACEMENT_CHARACTER;
        let mut words = String::new();
        for word in lower_case.split(is_punctuation) {
            if words.ends_with(char::is_numeric) && word.starts_with(char::is_numeric) {
                words.push(' ');
            }
            words += word;
        }
        let mut signs: String = name.matches(SIGNS).collect();
        if name.ends_with('-') {
            signs.push('-');
        }
        Self {
            exact: name.into(),
            lower_case,
            words,
            signs,
        }
    }

    /// What all its spellings share.
    pub fn loosest(&self) -> &str {
        &self.words
    }

    /// An exporter turns signs into underscores too, so a name without any agrees with all.
    fn differs_only_in_punctuation(&self, other: &Self) -> bool {
        let signs_agree =
            self.signs == other.signs || self.signs.is_empty() || other.signs.is_empty();
        !self.words.is_empty() && self.words == other.words && signs_agree
    }
}
