//! A set of the keys of one column, as the places at which membership changes.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeySet {
    /// Whether it holds the least key.
    pub holds_first: bool,
    /// In rising order: each key that it holds while it lacks the one before, or the reverse.
    pub changes: Vec<u64>,
    pub holds_missing: bool,
}

impl KeySet {
    /// From the first key of each piece, in rising order, with whether the set holds that piece.
    pub fn new(pieces: impl IntoIterator<Item = (u64, bool)>, holds_missing: bool) -> Self {
        let mut pieces: Vec<(u64, bool)> = pieces.into_iter().collect();
        pieces.dedup_by_key(|&mut (_, holds)| holds);
        Self {
            holds_first: pieces[0].1,
            changes: pieces[1..].iter().map(|&(key, _)| key).collect(),
            holds_missing,
        }
    }

    pub fn holds(&self, key: u64) -> bool {
        let passed = self.changes.partition_point(|&change| change <= key);
        self.holds_first == passed.is_multiple_of(2)
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut starts = [&[0], &self.changes[..], &other.changes[..]].concat();
        starts.sort_unstable();
        let pieces = starts
            .into_iter()
            .map(|key| (key, self.holds(key) || other.holds(key)));
        Self::new(pieces, self.holds_missing || other.holds_missing)
    }

    pub fn complement(&self) -> Self {
        Self {
            holds_first: !self.holds_first,
            changes: self.changes.clone(),
            holds_missing: !self.holds_missing,
        }
    }
}
