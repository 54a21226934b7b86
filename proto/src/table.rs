//! A model's columns, as the list of models describes them.

use std::fmt;

use onn_encoding::Input;
use onn_encoding::row::{Kind, Row, Value};
use prost::Message;

use crate::{Column, Table};

/// A cut list has so many categories of a column at most, so that one leaves room for the others.
const FEW_CATEGORIES: usize = 8;

/// The tag and the length before a column in a message, at most.
const FRAMING_BYTES: usize = 4;

impl Table {
    /// The whole table of a model with these `inputs`, if one of them is a row.
    pub fn of(inputs: &[Input]) -> Option<Self> {
        let row = inputs.iter().find_map(|input| match input {
            Input::Row(row) => Some(row),
            _ => None,
        })?;
        let columns = (0..row.columns.len()).map(|index| Column::of(row, index));
        Some(Self {
            columns: columns.collect(),
            column_count: row.columns.len() as u32,
            names_scans: inputs.iter().any(|input| matches!(input, Input::Image(_))),
        })
    }

    /// As [`Table::of`], with as many categories and columns as fit in `room` bytes.
    pub fn within(inputs: &[Input], mut room: usize) -> Option<Self> {
        let mut table = Self::of(inputs)?;
        if table.encoded_len() <= room {
            return Some(table);
        }
        let fits = |mut column: Column| {
            column.categories.truncate(FEW_CATEGORIES);
            room = room.checked_sub(column.encoded_len() + FRAMING_BYTES)?;
            Some(column)
        };
        table.columns = table.columns.into_iter().map_while(fits).collect();
        Some(table)
    }

    /// Whether any column or category is left out.
    pub fn is_cut(&self) -> bool {
        self.columns.len() < self.column_count as usize
            || self.columns.iter().any(|column| column.unlisted() > 0)
    }
}

impl Column {
    fn of(row: &Row, index: usize) -> Self {
        let mut column = Self {
            name: row.columns[index].name.clone(),
            is_optional: row.entry(index, Value::Missing).is_ok(),
            ..Self::default()
        };
        match row.columns[index].kind {
            Kind::Exact { is_whole } => column.is_whole = is_whole,
            Kind::Bounded {
                low,
                high,
                is_whole,
                ..
            } => {
                column.low = Some(low);
                column.high = Some(high);
                column.is_whole = is_whole;
            }
            Kind::Category(ref names) => {
                column.categories = names.to_vec();
                column.category_count = names.len() as u32;
            }
        }
        column
    }

    fn unlisted(&self) -> usize {
        (self.category_count as usize).saturating_sub(self.categories.len())
    }
}

/// What it takes, such as "a number from 0 to 200, or missing".
impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_whole = self.is_whole;
        let kind = match (self.category_count, self.low.zip(self.high)) {
            (1.., _) => Kind::categories(&self.categories),
            (0, None) => Kind::Exact { is_whole },
            (0, Some((low, high))) => Kind::Bounded {
                low,
                high,
                is_whole,
                is_optional: self.is_optional,
            },
        };
        match self.unlisted() {
            0 => write!(f, "{kind}"),
            more => write!(f, "{kind} and {more} more"),
        }
    }
}

#[cfg(test)]
mod tests {
    use onn_encoding::row::{self, Precision};

    use super::*;

    #[test]
    fn a_large_table_is_cut_to_its_room_and_keeps_its_counts() {
        let column = |index| row::Column {
            name: format!("column {index}"),
            kind: Kind::Category((0..30).map(|code| code.to_string()).collect()),
        };
        let inputs = [Input::Row(Row {
            columns: (0..1000).map(column).collect(),
            precision: Precision::Single,
        })];
        assert!(!Table::within(&inputs, 1 << 20).unwrap().is_cut());
        let table = Table::within(&inputs, 4000).unwrap();
        assert!(table.is_cut() && (3000..=4000).contains(&table.encoded_len()));
        assert_eq!(table.column_count, 1000);
        assert!(table.columns[0].to_string().ends_with("\"7\" and 22 more"));
    }
}
