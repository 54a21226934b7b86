//! A row of a table as a model's input: its columns, and the values that each takes.

mod categories;
mod key;
mod layout;

use std::collections::HashSet;
use std::fmt;

use minicbor::{Decode, Encode};

pub use self::categories::Categories;
pub use self::key::{Precision, WORD_BITS};
pub use self::layout::{LEVELS, Layout, Part, Place};

/// Columns of a row, which is as many as a spreadsheet has.
pub const MAX_COLUMNS: usize = 1 << 14;
/// Categories of all columns together.
pub const MAX_CATEGORIES: usize = 1 << 15;
/// Bytes in the name of a column or a category.
pub const MAX_NAME_BYTES: usize = 256;

/// From here on, a double does not hold every integer.
const INEXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// What statistics programs, databases and spreadsheets write for a value that is not known.
const MISSING: [&str; 15] = [
    "", "?", "nan", "n/a", "na", "#n/a", "<na>", "n.a.", "null", "\\n", "none", "missing", ".",
    "-", "-nan",
];
/// The first so many of those mean nothing else, even as the name of a category. "None" and "NA" can.
const ONLY_MISSING: usize = 4;

/// The columns that a model reads.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Row {
    /// In the order of the model's inputs.
    #[n(0)]
    pub columns: Vec<Column>,
    /// The floats that the columns of [`Kind::Exact`] hold.
    #[n(1)]
    pub precision: Precision,
}

/// One column of a [`Row`].
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Column {
    /// Its heading in a table.
    #[n(0)]
    pub name: String,
    /// What it holds.
    #[n(1)]
    pub kind: Kind,
}

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Kind {
    /// Any number, or none. Trees read it without rounding.
    #[n(0)]
    Exact {
        /// Whether the model takes only whole numbers. Its integers cannot be missing.
        #[n(0)]
        is_whole: bool,
    },
    /// A number within a range. A network reads the nearest of its [`LEVELS`].
    #[n(1)]
    Bounded {
        /// The least number.
        #[n(0)]
        low: f64,
        /// The greatest.
        #[n(1)]
        high: f64,
        /// Whether the model takes only whole numbers.
        #[n(2)]
        is_whole: bool,
        /// Whether the model has a rule for a missing value.
        #[n(3)]
        is_optional: bool,
    },
    /// One of these names.
    #[n(2)]
    Category(#[n(0)] Categories),
}

/// What a table or a program gives for one column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// Nothing.
    Missing,
    /// A number, or the code of a category. NaN is missing.
    Number(f64),
    /// The name of a category, or a [spelling of a missing value](is_missing).
    Text(&'a str),
}

/// A value that suits its column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    /// Nothing. It also stands in for a value that is [`Unfit`], so that the row can be sent.
    Missing,
    /// A number.
    Number(f64),
    /// The place of a category among its column's.
    Category(usize),
}

/// Why a model cannot take a value. Each message follows the value.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Unfit {
    #[error("is missing, and the model has no rule for a missing value")]
    Missing,
    #[error("is not a number")]
    NotANumber,
    #[error("is not a whole number")]
    NotWhole,
    #[error("is too large for the model's numbers")]
    TooLarge,
    #[error("is outside the model's range of {low} to {high}")]
    OutOfRange { low: f64, high: f64 },
    #[error("is not one of the model's categories")]
    UnknownCategory,
    #[error("could be either of two categories; write it exactly as the model does")]
    AmbiguousCategory,
}

/// Why a [`Row`] describes no input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum InvalidRow {
    #[error("a row has from 1 to {MAX_COLUMNS} columns")]
    Columns,
    #[error("a row has at most {MAX_CATEGORIES} categories, and a column of them has at least one")]
    Categories,
    #[error(
        "the name of a column or a category is over {MAX_NAME_BYTES} bytes, or holds a control character"
    )]
    Name,
    #[error("two columns, or two categories of one, have the same name")]
    Repeated,
    #[error("a column's range needs two finite numbers, the lower first")]
    Range,
}

/// Whether `text` is one of the usual spellings of a missing value, in any letter case.
pub fn is_missing(text: &str) -> bool {
    is_among(&MISSING, text)
}

fn is_among(spellings: &[&str], text: &str) -> bool {
    spellings
        .iter()
        .any(|spelling| text.trim().eq_ignore_ascii_case(spelling))
}

impl Kind {
    /// A column of categories with these `names`.
    pub fn categories(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Category(names.into_iter().collect())
    }
}

impl Row {
    /// Checks a row that may come from a hostile server.
    ///
    /// # Errors
    ///
    /// With the first rule that it breaks.
    pub fn validate(&self) -> Result<(), InvalidRow> {
        if !(1..=MAX_COLUMNS).contains(&self.columns.len()) {
            return Err(InvalidRow::Columns);
        }
        check_names(self.columns.iter().map(|column| &column.name))?;
        let mut categories = 0;
        for column in &self.columns {
            match &column.kind {
                Kind::Exact { .. } => {}
                Kind::Bounded { low, high, .. } if low < high && (high - low).is_finite() => {}
                Kind::Bounded { .. } => return Err(InvalidRow::Range),
                Kind::Category(names) => {
                    categories += names.len();
                    if names.is_empty() || categories > MAX_CATEGORIES {
                        return Err(InvalidRow::Categories);
                    }
                    check_names(names.iter())?;
                }
            }
        }
        Ok(())
    }

    /// `value` as an entry of the column at that index.
    ///
    /// # Errors
    ///
    /// If the model cannot take it. A client must send the row all the same, since a server that
    /// saw it left out could choose its ranges and categories so as to learn the values.
    pub fn entry(&self, column: usize, value: Value) -> Result<Entry, Unfit> {
        let kind = &self.columns[column].kind;
        let (is_whole, is_optional) = match *kind {
            Kind::Category(ref names) => return names.find(value).map(Entry::Category),
            Kind::Exact { is_whole } => (is_whole, !is_whole),
            Kind::Bounded {
                is_whole,
                is_optional,
                ..
            } => (is_whole, is_optional),
        };
        let Some(number) = number(value)? else {
            return if is_optional {
                Ok(Entry::Missing)
            } else {
                Err(Unfit::Missing)
            };
        };
        if is_whole && number.fract() != 0.0 {
            return Err(Unfit::NotWhole);
        }
        if let Kind::Bounded { low, high, .. } = *kind {
            if !(low..=high).contains(&number) {
                return Err(Unfit::OutOfRange { low, high });
            }
        } else if !self.precision.holds(number) || (is_whole && number.abs() >= INEXACT_INTEGERS) {
            return Err(Unfit::TooLarge);
        }
        Ok(Entry::Number(number))
    }
}

fn check_names<'a>(names: impl Iterator<Item = &'a String>) -> Result<(), InvalidRow> {
    let mut seen = HashSet::new();
    for name in names {
        if name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return Err(InvalidRow::Name);
        }
        if !seen.insert(name) {
            return Err(InvalidRow::Repeated);
        }
    }
    Ok(())
}

fn number(value: Value) -> Result<Option<f64>, Unfit> {
    match value {
        Value::Number(number) if !number.is_nan() => Ok(Some(number)),
        Value::Text(text) if !is_missing(text) => Err(Unfit::NotANumber),
        _ => Ok(None),
    }
}

/// Such as "12 columns".
impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.columns.len() {
            1 => f.write_str("1 column"),
            count => write!(f, "{count} columns"),
        }
    }
}

/// Such as "a number from 0 to 200, or missing".
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = |is_whole| {
            if is_whole {
                "a whole number"
            } else {
                "a number"
            }
        };
        match *self {
            Self::Exact { is_whole: true } => f.write_str(number(true)),
            Self::Exact { is_whole: false } => write!(f, "{}, or missing", number(false)),
            Self::Bounded {
                low,
                high,
                is_whole,
                is_optional,
            } => {
                let or_missing = if is_optional { ", or missing" } else { "" };
                write!(f, "{} from {low} to {high}{or_missing}", number(is_whole))
            }
            Self::Category(ref names) => {
                let quoted: Vec<_> = names.iter().map(|name| format!("{name:?}")).collect();
                write!(f, "one of {}", quoted.join(", "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(kind: Kind, value: Value) -> Result<Entry, Unfit> {
        let columns = vec![Column {
            name: "a".into(),
            kind,
        }];
        Row {
            columns,
            precision: Precision::Single,
        }
        .entry(0, value)
    }

    #[test]
    fn a_category_is_found_however_it_is_spelled() {
        let kind = || Kind::categories(["?", " Private", "None", "3", "ab", "AB"]);
        for (text, expected) in [
            ("private ", Ok(1)),
            ("none", Ok(2)),
            ("3.0", Ok(3)),
            ("AB", Ok(5)),
            ("Ab", Err(Unfit::AmbiguousCategory)),
            ("", Ok(0)),
            ("NA", Ok(0)),
            ("Public", Err(Unfit::UnknownCategory)),
        ] {
            assert_eq!(
                entry(kind(), Value::Text(text)),
                expected.map(Entry::Category),
                "{text}"
            );
        }
        assert_eq!(entry(kind(), Value::Number(3.0)), Ok(Entry::Category(3)));
    }

    #[test]
    fn a_blank_is_never_taken_for_a_category_that_may_be_real() {
        let kind = Kind::categories(["None", "NA", "EU"]);
        assert_eq!(entry(kind, Value::Text("")), Err(Unfit::Missing));
    }

    #[test]
    fn no_number_is_changed_to_fit() {
        let bounded = || Kind::Bounded {
            low: 0.0,
            high: 9.0,
            is_whole: true,
            is_optional: false,
        };
        let out_of_range = Unfit::OutOfRange {
            low: 0.0,
            high: 9.0,
        };
        assert_eq!(entry(bounded(), Value::Number(9.0)), Ok(Entry::Number(9.0)));
        assert_eq!(entry(bounded(), Value::Number(10.0)), Err(out_of_range));
        assert_eq!(entry(bounded(), Value::Number(1.5)), Err(Unfit::NotWhole));
        assert_eq!(entry(bounded(), Value::Text("n/a")), Err(Unfit::Missing));
        let exact = || Kind::Exact { is_whole: false };
        assert_eq!(entry(exact(), Value::Number(1e39)), Err(Unfit::TooLarge));
        assert_eq!(entry(exact(), Value::Number(f64::NAN)), Ok(Entry::Missing));
        assert_eq!(entry(exact(), Value::Text("high")), Err(Unfit::NotANumber));
    }
}
