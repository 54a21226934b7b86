//! Counting the pixels that pass a test.

/// Whether a count may stop as soon as its outcome is known.
#[derive(Clone, Copy)]
pub enum Pace {
    Quick,
    /// For a test that the server chose, since it sees when a scan is sent.
    Even,
}

impl Pace {
    pub fn finds_more_than(self, allowed: usize, passes: impl Iterator<Item = bool>) -> bool {
        match self {
            Self::Quick => passes.filter(|&passes| passes).nth(allowed).is_some(),
            Self::Even => passes.map(usize::from).sum::<usize>() > allowed,
        }
    }
}
