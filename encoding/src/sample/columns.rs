//! A model's columns within a table, and the entries that a row gives them.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::misfit::{Cause, Cells};
use super::texts::Texts;
use super::{Content, Error, Likeness, Misfit, Options, Origin};
use crate::Row;
use crate::row::{Entry, Kind, Unfit, Value};
use crate::table::{self, Record, Table};

pub(super) struct Columns {
    reads: Reads,
    pub headings: Vec<String>,
    /// Where the table has each column that the model reads.
    places: Vec<usize>,
    pub id: Option<usize>,
    pub target: Vec<usize>,
    /// Those that make a row's likeness, if it is kept.
    compared: Option<Vec<(u64, usize)>>,
}

/// What a model takes from a row.
pub(super) enum Reads {
    Row(Row),
    /// The text under that heading.
    Text(Texts, String),
}

impl Columns {
    /// It looks only at the header.
    pub fn find(table: &Table, reads: Reads, options: &Options) -> Result<Self, Error> {
        let names: Vec<&String> = match &reads {
            Reads::Row(row) => row.columns.iter().map(|column| &column.name).collect(),
            Reads::Text(_, heading) => vec![heading],
        };
        let names = || names.iter().copied();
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
        if matches!(reads, Reads::Text(..)) && places.is_empty() && options.file_column.is_none() {
            return Err(Error::NoTextColumn(table.lacks(missing)));
        }
        if missing.is_empty() {
            missing = sharing_a_heading(names(), &places, headings);
        }
        if !missing.is_empty() {
            return Err(table.lacks(missing).into());
        }
        if let Some(id) = id.filter(|id| places.contains(id)) {
            return Err(Error::IdIsRead(headings[id].clone()));
        }
        if let Reads::Row(row) = &reads {
            row.index_categories();
        }
        Ok(Self {
            reads,
            headings: headings.into(),
            places,
            id,
            target,
            compared: options
                .keeps_likeness
                .then(|| Likeness::columns(headings, id)),
        })
    }

    /// Notes in the `origin` whether a text was cut.
    pub fn content(&self, record: &Record, origin: &mut Origin) -> Content {
        let mut faulty = Cells::default();
        let content = match &self.reads {
            Reads::Row(row) => self.entries(row, record, &mut faulty),
            Reads::Text(texts, _) => {
                let column = (self.places[0], self.headings[self.places[0]].as_str());
                texts.cell(record, column, &mut faulty, origin)
            }
        };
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
            misfit: record
                .check()
                .err()
                .map(Misfit::Ragged)
                .or(blank)
                .or(faulty.into_misfit())
                .or(content.misfit),
            ..content
        }
    }

    fn entries(&self, row: &Row, record: &Record, faulty: &mut Cells) -> Content {
        let mut entries = Vec::with_capacity(self.places.len());
        for (index, &place) in self.places.iter().enumerate() {
            entries.push(self.entry(row, record, index).unwrap_or_else(|cause| {
                let column = Some(&row.columns[index]);
                faulty.add(&self.headings[place], record.text(place), cause, column);
                Entry::Missing
            }));
        }
        Content {
            values: row.encode(&entries),
            digest: record.digest(),
            likeness: self
                .compared
                .as_ref()
                .map_or_else(Likeness::default, |columns| {
                    Likeness::of_row(record, columns)
                }),
            misfit: None,
        }
    }

    fn entry(&self, row: &Row, record: &Record, index: usize) -> Result<Entry, Cause> {
        let place = self.places[index];
        let entry = |value| row.entry(index, value);
        let as_number = || {
            Ok(entry(
                record.number(place)?.map_or(Value::Missing, Value::Number),
            )?)
        };
        let Kind::Category(names) = &row.columns[index].kind else {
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
                let named = |name: String| row.entry(index, Value::Text(&name));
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
    names
        .zip(places)
        .filter(|&(name, &place)| uses[&place] > 1 && *name != headings[place])
        .map(|(name, _)| name.clone())
        .collect()
}
