//! Knowing a sample again in another file, whatever the model.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::table::{Heading, Record};

/// What two files that hold one sample have in common. It is for comparing within one process.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Likeness {
    /// It was not [asked for](super::Options::keeps_likeness), and is like nothing.
    #[default]
    Unknown,
    /// The digest of a scan or a text, whatever row goes with it.
    Whole([u8; 32]),
    /// A hash of each heading and of the cell under it, in the order of the former.
    Cells(Vec<[u64; 2]>),
}

impl Likeness {
    /// Two rows are alike if they agree in all the columns that both their tables have.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Whole(own), Self::Whole(other)) => own == other,
            (Self::Cells(own), Self::Cells(other)) => own.iter().all(|&[heading, cell]| {
                let place = other.binary_search_by_key(&heading, |&[heading, _]| heading);
                place.ok().is_none_or(|place| other[place][1] == cell)
            }),
            _ => false,
        }
    }

    /// Each column that counts, with the hash of its heading. An index and the `id` do not.
    pub(super) fn columns(headings: &[String], id: Option<usize>) -> Vec<(u64, usize)> {
        let counts = |&column: &usize| Some(column) != id && !headings[column].is_empty();
        let keyed = |column: usize| (hash(Heading::new(&headings[column]).loosest()), column);
        let mut columns: Vec<_> = (0..headings.len()).filter(counts).map(keyed).collect();
        columns.sort_unstable();
        columns.dedup_by_key(|(heading, _)| *heading);
        columns
    }

    pub(super) fn of_row(record: &Record, columns: &[(u64, usize)]) -> Self {
        let cell = |column| match record.number(column) {
            Ok(number) => hash(number.map(|number| (number as f32).to_bits())),
            Err(_) => hash(record.text(column).to_lowercase()),
        };
        Self::Cells(
            columns
                .iter()
                .map(|&(heading, column)| [heading, cell(column)])
                .collect(),
        )
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
