//! The categories of a column, and the search for the one that a cell means.
//!
//! A search takes a few looks in a hash table. Going through the names would let a server, by
//! naming thousands, time whether a cell is among them.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::OnceLock;

use minicbor::{Decode, Encode};

use super::{Kind, MISSING, ONLY_MISSING, Row, Unfit, Value, is_among, is_missing};

/// The names of a column's categories.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Categories {
    #[n(0)]
    names: Vec<String>,
    #[cbor(skip)]
    places: OnceLock<HashMap<Spelling, Result<usize, Unfit>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Spelling {
    Exact(String),
    LowerCase(String),
    /// The bits of a float.
    Number(u64),
    Missing,
}

impl Spelling {
    fn number(number: f64) -> Self {
        // Adding zero turns -0 into 0.
        Self::Number((number + 0.0).to_bits())
    }

    /// That very text; then in any letter case; then as a number.
    fn of_text(text: &str) -> impl Iterator<Item = Self> {
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        [
            Self::Exact(text.into()),
            Self::LowerCase(text.to_lowercase()),
        ]
        .into_iter()
        .chain(number.map(Self::number))
    }
}

impl Row {
    /// Builds the hash tables of its categories. Call it before reading rows: otherwise a column's
    /// first search builds its table, and the pause shows which row first had a sound cell there.
    pub fn index_categories(&self) {
        for column in &self.columns {
            if let Kind::Category(names) = &column.kind {
                names.places();
            }
        }
    }
}

impl Categories {
    /// The place of the category that `value` means.
    pub(super) fn find(&self, value: Value) -> Result<usize, Unfit> {
        let places = self.places();
        let place = |spelling| places.get(&spelling).copied();
        let missing = || place(Spelling::Missing).unwrap_or(Err(Unfit::Missing));
        let found = match value {
            Value::Number(number) if !number.is_nan() => place(Spelling::number(number)),
            Value::Missing | Value::Number(_) => Some(missing()),
            Value::Text(text) => Spelling::of_text(text.trim())
                .find_map(place)
                .or_else(|| is_missing(text).then(missing)),
        };
        found.unwrap_or(Err(Unfit::UnknownCategory))
    }

    fn places(&self) -> &HashMap<Spelling, Result<usize, Unfit>> {
        self.places.get_or_init(|| self.all_spellings())
    }

    fn all_spellings(&self) -> HashMap<Spelling, Result<usize, Unfit>> {
        let mut places = HashMap::new();
        for (place, name) in self.names.iter().enumerate() {
            let missing = is_among(&MISSING[..ONLY_MISSING], name).then_some(Spelling::Missing);
            for spelling in Spelling::of_text(name.trim()).chain(missing) {
                places
                    .entry(spelling)
                    .and_modify(|found| *found = Err(Unfit::AmbiguousCategory))
                    .or_insert(Ok(place));
            }
        }
        places
    }
}

impl<Name: Into<String>> FromIterator<Name> for Categories {
    fn from_iter<Names: IntoIterator<Item = Name>>(names: Names) -> Self {
        Self {
            names: names.into_iter().map(Into::into).collect(),
            places: OnceLock::new(),
        }
    }
}

impl Deref for Categories {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.names
    }
}

impl PartialEq for Categories {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::{Column, Precision};

    #[test]
    fn the_copy_of_an_indexed_row_builds_no_table() {
        let column = Column {
            name: "sex".into(),
            kind: Kind::categories(["f", "m"]),
        };
        let row = Row {
            columns: vec![column],
            precision: Precision::Single,
        };
        row.index_categories();
        let kind = row.columns[0].kind.clone();
        assert!(matches!(kind, Kind::Category(names) if names.places.get().is_some()));
    }
}
