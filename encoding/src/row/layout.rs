//! Where each column of a row lies in the tensors that a model reads.

use std::ops::Range;

use super::{Column, Entry, Kind, Precision, Row, WORD_BITS};
use crate::{Shape, Tensor};

/// The evenly spaced numbers that a [`Kind::Bounded`] column is rounded to, both ends included.
pub const LEVELS: u32 = 1 << 16;

// A level is stored in two bytes.
const _: () = assert!(LEVELS - 1 <= u16::MAX as u32);

/// One of a row's tensors, each of which is a list. A row has those that are not empty, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The lowest word of every key, then the next of every key, and so on. The top words come
    /// twice: first with all zeros for a missing value, and then with all ones.
    Words,
    /// The high and the low byte of each level. They are zero for a missing value.
    Digits,
    /// A bit for each category, of which a column has one set; and for each level that can be missing.
    Flags,
}

/// Where one column lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// Its place among the keys.
    Key(usize),
    /// A bounded number.
    Level {
        /// Its high byte among the digits. The low one follows.
        digits: usize,
        /// The flag that says that it is missing, if it can be.
        missing: Option<usize>,
    },
    /// The flags of its categories.
    Category(Range<usize>),
}

/// Where all the columns of a row lie.
#[derive(Clone, Debug)]
pub struct Layout {
    /// One for each column.
    pub places: Vec<Place>,
    /// The columns that have keys.
    pub keys: usize,
    /// The words in each.
    pub words: usize,
    digits: usize,
    /// All the flags.
    pub flags: usize,
}

impl Layout {
    /// The tensors, in order.
    pub fn tensors(&self) -> impl Iterator<Item = (Part, Tensor)> + use<> {
        let parts = [
            (Part::Words, (self.words + 1) * self.keys, u16::MAX.into()),
            (Part::Digits, self.digits, u8::MAX.into()),
            (Part::Flags, self.flags, 1),
        ];
        parts
            .into_iter()
            .filter(|&(_, length, _)| length > 0)
            .map(|(part, length, largest)| {
                let shape = Shape::new(length, 1, 1);
                (part, Tensor { shape, largest })
            })
    }

    /// The place of a `part` among the tensors, if the row has it.
    pub fn tensor_of(&self, part: Part) -> Option<usize> {
        self.tensors().position(|(own, _)| own == part)
    }
}

impl Row {
    /// Where its columns lie.
    pub fn layout(&self) -> Layout {
        let mut keys = 0;
        let mut digits = 0;
        let mut flags = 0;
        // Gives the first of the next `count` places.
        let take = |next: &mut usize, count: usize| {
            let first = *next;
            *next += count;
            first
        };
        let place = |kind: &Kind| match kind {
            Kind::Exact { .. } => Place::Key(take(&mut keys, 1)),
            Kind::Bounded { is_optional, .. } => Place::Level {
                digits: take(&mut digits, 2),
                missing: is_optional.then(|| take(&mut flags, 1)),
            },
            Kind::Category(names) => Place::Category(take(&mut flags, names.len())..flags),
        };
        Layout {
            places: self
                .columns
                .iter()
                .map(|column| &column.kind)
                .map(place)
                .collect(),
            keys,
            words: self.precision.words(),
            digits,
            flags,
        }
    }

    /// The values of its tensors, one tensor after another, for what [`Row::entry`] gave.
    ///
    /// # Panics
    ///
    /// Unless there is one entry for each column.
    pub fn encode(&self, entries: &[Entry]) -> Vec<u16> {
        assert_eq!(entries.len(), self.columns.len());
        let layout = self.layout();
        let mut words = vec![0; (layout.words + 1) * layout.keys];
        let mut digits = vec![0; layout.digits];
        let mut flags = vec![0; layout.flags];
        for ((column, place), entry) in self.columns.iter().zip(&layout.places).zip(entries) {
            match (place, *entry, &column.kind) {
                (&Place::Key(index), Entry::Number(number), _) => {
                    let key = self.precision.key(number);
                    for copy in 0..=layout.words {
                        words[copy * layout.keys + index] =
                            Precision::word(key, copy.min(layout.words - 1));
                    }
                }
                (&Place::Key(index), ..) => words[layout.words * layout.keys + index] = u16::MAX,
                (
                    &Place::Level { digits: first, .. },
                    Entry::Number(number),
                    Kind::Bounded { low, high, .. },
                ) => {
                    let level = ((number - low) / (high - low) * f64::from(LEVELS - 1)).round();
                    let bytes = (level as u16).to_be_bytes();
                    digits[first..first + 2].copy_from_slice(&bytes.map(u16::from));
                }
                (
                    &Place::Level {
                        missing: Some(flag),
                        ..
                    },
                    ..,
                ) => flags[flag] = 1,
                (Place::Level { .. }, ..) => {}
                (Place::Category(own), Entry::Category(index), _) => flags[own.clone()][index] = 1,
                (Place::Category(own), ..) => flags[own.start] = 1,
            }
        }
        [words, digits, flags].concat()
    }

    /// The entries that a model reads in what [`Row::encode`] gave. Other values are read as `circuit`
    /// reads them.
    ///
    /// # Panics
    ///
    /// If `values` are too few.
    pub fn decode(&self, values: &[u16]) -> Vec<Entry> {
        let layout = self.layout();
        let (words, rest) = values.split_at((layout.words + 1) * layout.keys);
        let (digits, flags) = rest.split_at(layout.digits);
        let entry = |(column, place): (&Column, &Place)| match (place, &column.kind) {
            (&Place::Key(index), _) => {
                let own = (0..layout.words)
                    .rev()
                    .map(|word| words[word * layout.keys + index]);
                let key = own.fold(0, |key, word| (key << WORD_BITS) | u64::from(word));
                match Precision::word(key, layout.words - 1) {
                    0 => Entry::Missing,
                    _ => Entry::Number(self.precision.number(key)),
                }
            }
            (
                &Place::Level {
                    missing: Some(flag),
                    ..
                },
                _,
            ) if flags[flag] == 1 => Entry::Missing,
            (&Place::Level { digits: first, .. }, Kind::Bounded { low, high, .. }) => {
                let level = f64::from((digits[first] << 8) | digits[first + 1]);
                Entry::Number(low + (high - low) * level / f64::from(LEVELS - 1))
            }
            (Place::Level { .. }, _) => unreachable!("only a bounded number has levels"),
            (Place::Category(own), _) => Entry::Category(
                flags[own.clone()]
                    .iter()
                    .position(|&flag| flag == 1)
                    .unwrap_or(own.len() - 1),
            ),
        };
        self.columns.iter().zip(&layout.places).map(entry).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_column_lies_where_its_place_says() {
        let exact = Kind::Exact { is_whole: false };
        let bounded = Kind::Bounded {
            low: 0.0,
            high: 65535.0,
            is_whole: false,
            is_optional: true,
        };
        let category = Kind::categories(["a", "b"]);
        let kinds = [category, exact.clone(), bounded.clone(), exact, bounded];
        let column = |kind| Column {
            name: String::new(),
            kind,
        };
        let row = Row {
            columns: kinds.map(column).into(),
            precision: Precision::Single,
        };
        let entries = [
            Entry::Category(1),
            Entry::Number(1.0f32.next_up().into()),
            Entry::Number(258.4),
            Entry::Missing,
            Entry::Missing,
        ];
        let words = [1, 0, 0xbf80, 0, 0xbf80, 0xffff];
        assert_eq!(
            row.encode(&entries),
            [&words[..], &[1, 2, 0, 0], &[0, 1, 0, 1]].concat()
        );
        let mut rounded = entries;
        rounded[2] = Entry::Number(258.0);
        assert_eq!(row.decode(&row.encode(&entries)), rounded);
    }
}
