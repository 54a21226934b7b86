//! A model's columns within a table, and the entries that a row gives them.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::misfit::{Cause, Cells};
use super::{Content, Error, Misfit, Options};
use crate::Row;
use crate::row::{Entry, Kind, Unfit, Value};
use crate::table::{self, Record, Table};

pub(super) struct Columns {
    row: Row,
    pub headings: Vec<String>,
    /// Where the table has each of the row's columns.
    places: Vec<usize>,
    pub id: Option<usize>,
    pub target: Vec<usize>,
}

impl Columns {
    /// It looks only at the header.
    pub fn find(table: &Table, row: &Row, options: &Options) -> Result<Self, Error> {
        let names = || row.columns.iter().map(|column| &column.name);
        let mut missing = Vec::new();
        let mut find = |names: &mut dyn Iterator<Item = &String>| {
            let mut places = Vec::new();
            for name in names {
                match table.column(name)? {
                    Some(place) => places.push(place),
                    None => missing.push(name.clone()),
                }
            }
            Ok::<_, table::Error>(places)
        };
        let places = find(&mut names())?;
        let id = find(&mut options.id.iter())?.pop();
        let target = find(&mut options.target.iter())?;
        let headings = table.header();
        if missing.is_empty() {
            missing = sharing_a_heading(names(), &places, headings);
        }
        if !missing.is_empty() {
            return Err(table.lacks(missing).into());
        }
        if let Some(id) = id.filter(|id| places.contains(id)) {
            return Err(Error::IdIsRead(headings[id].clone()));
        }
        row.index_categories();
        Ok(Self {
            row: row.clone(),
            headings: headings.into(),
            places,
            id,
            target,
        })
    }

    pub fn content(&self, record: &Record) -> Content {
        let mut faulty = Cells::default();
        let mut entries = Vec::with_capacity(self.places.len());
        for (index, &place) in self.places.iter().enumerate() {
            entries.push(self.entry(record, index).unwrap_or_else(|cause| {
                let column = Some(&self.row.columns[index]);
                faulty.add(&self.headings[place], record.text(place), cause, column);
                Entry::Missing
            }));
        }
        // An answer under a garbled id could be filed with the wrong person.
        if let Some(id) = self.id
            && let Some(fault) = record
                .fault(id)
                .filter(|&fault| fault != table::Fault::Date)
        {
            faulty.add(&self.headings[id], record.text(id), fault.into(), None);
        }
        let mut cells = self.places.iter().map(|&place| record.text(place));
        let blank = (cells.len() > 1 && cells.all(str::is_empty)).then_some(Misfit::Blank);
        Content {
            values: self.row.encode(&entries),
            digest: record.digest(),
            misfit: (record.check().err().map(Misfit::Ragged))
                .or(blank)
                .or(faulty.into_misfit()),
        }
    }

    fn entry(&self, record: &Record, index: usize) -> Result<Entry, Cause> {
        let place = self.places[index];
        let entry = |value| self.row.entry(index, value);
        let as_number = || {
            Ok(entry(
                record.number(place)?.map_or(Value::Missing, Value::Number),
            )?)
        };
        let Kind::Category(names) = &self.row.columns[index].kind else {
            return as_number();
        };
        if let Some(fault) = record.fault(place) {
            return Err(fault.into());
        }
        let text = record.text(place);
        match (entry(Value::Text(text)), record.number(place)) {
            (Ok(Entry::Category(found)), _) if names[found].trim() == text => {
                Ok(Entry::Category(found))
            }
            // A category's code is written as the table's other numbers are, such as 2,0 or TRUE.
            (Err(Unfit::UnknownCategory), Ok(Some(_))) => as_number(),
            // Systems differ on whether an accent is a character of its own.
            (Err(Unfit::UnknownCategory), _) if !text.is_ascii() => {
                let named = |name: String| self.row.entry(index, Value::Text(&name));
                Ok(named(text.nfc().collect()).or_else(|_| named(text.nfd().collect()))?)
            }
            (Ok(_), Ok(Some(_)) | Err(table::Fault::Ambiguous)) if text.contains('.') => {
                as_number()
            }
            (by_name, _) => Ok(by_name?),
        }
    }
}

/// One heading cannot stand for two columns, such as `a_1` and `A1`. Those spelled otherwise are missing.
fn sharing_a_heading<'a>(
    names: impl Iterator<Item = &'a String>,
    places: &[usize],
    headings: &[String],
) -> Vec<String> {
    let mut uses: HashMap<usize, usize> = HashMap::new();
    for &place in places {
        *uses.entry(place).or_default() += 1;
    }
    (names.zip(places))
        .filter(|&(name, &place)| uses[&place] > 1 && *name != headings[place])
        .map(|(name, _)| name.clone())
        .collect()
}
