//! Which row of a table of answers is about which sample.

use std::collections::HashMap;
use std::path::Path;

use crate::{name_of, printable};
use anyhow::{Result, ensure};
use onn_encoding::sample::Origin;
use onn_encoding::table::FILE_COLUMNS;

use super::Cases;
use super::table::{Row, Table};

pub(super) struct Matched<'a> {
    /// The row of each sample, if it has one.
    pub(super) rows: Vec<Option<&'a Row>>,
    /// The columns that name the samples, and so hold no answers. With none, the order decided.
    pub(super) keys: Vec<usize>,
}

/// By the first of these that both sides have: ids, row numbers, the names of files, or the order.
pub(super) fn rows<'a>(table: &'a Table, cases: &Cases) -> Result<Matched<'a>> {
    let samples: Vec<&Origin> = cases.samples.iter().map(|sample| &sample.origin).collect();
    if let Some(id) = &cases.options.id
        && let Some(column) = table.column(&[id, "id"])?
        && cases.rows > 0
    {
        return by_key(table, column, &samples, |sample| sample.id.clone());
    }
    let numbers = table.column(&["row"])?;
    let given = cases.options.file_column.as_deref();
    let files = table.column(&[given.as_slice(), &FILE_COLUMNS].concat())?;
    let has_scans = samples.iter().all(|sample| sample.scan().is_some());
    if cases.rows == 0 || (has_scans && files.is_some() && numbers.is_none()) {
        return by_file(table, files, &samples);
    }
    ensure!(
        samples.iter().all(|sample| sample.file == samples[0].file),
        "{}: to match the rows of several tables, it needs the column that --id names",
        table.names.file
    );
    match numbers {
        Some(column) => by_key(table, column, &samples, |sample| {
            sample.row.map(|row| row.to_string())
        }),
        None => by_order(table, &samples, cases.rows),
    }
}

fn by_key<'a>(
    table: &'a Table,
    column: usize,
    samples: &[&Origin],
    key_of: fn(&Origin) -> Option<String>,
) -> Result<Matched<'a>> {
    let mut rows_by_key = HashMap::new();
    for row in table.rows.iter().filter(|row| !row.text(column).is_empty()) {
        if rows_by_key.insert(row.text(column), row).is_some() {
            return Err(table.names.fault(row, column, "names several rows"));
        }
    }
    let row_of = |sample: &&Origin| rows_by_key.get(key_of(sample)?.as_str()).copied();
    let rows = samples.iter().map(row_of).collect();
    let example = samples.first().and_then(|sample| key_of(sample));
    require_a_match(table, rows, vec![column], example)
}

fn by_order<'a>(table: &'a Table, samples: &[&Origin], count: u64) -> Result<Matched<'a>> {
    ensure!(
        table.rows.len() as u64 == count,
        "{}: it has {} rows and the input has {count}; to match some of them, give both a column of ids and name it with --id",
        table.names.file,
        table.rows.len()
    );
    let row_of = |sample: &&Origin| table.rows.get(sample.row? as usize - 1);
    Ok(Matched {
        rows: samples.iter().map(row_of).collect(),
        keys: Vec::new(),
    })
}

fn by_file<'a>(table: &'a Table, files: Option<usize>, samples: &[&Origin]) -> Result<Matched<'a>> {
    let header = &table.names.columns;
    ensure!(
        header.len() > 1,
        "{}: it needs a header, with a column of file names and one of answers",
        table.names.file
    );
    // A data frame saves its index without a name, whether that holds the files or only counts the rows.
    let starts_with_counter = header.len() > 2
        && header[0].is_empty()
        && table
            .rows
            .iter()
            .all(|row| row.text(0).parse::<u64>().is_ok());
    let files = files.unwrap_or(starts_with_counter.into());
    let frames = table.column(&["frame"])?;
    let mut rows_by_name: HashMap<String, Vec<&Row>> = HashMap::new();
    for row in &table.rows {
        let name = parts(row.text(files)).next_back().unwrap_or_default();
        rows_by_name.entry(name).or_default().push(row);
    }
    let row_of = |sample: &&Origin| row_of(sample, table, files, frames, &rows_by_name);
    let rows = samples.iter().map(row_of).collect::<Result<_>>()?;
    let keys = [files].into_iter().chain(frames).collect();
    let example = samples.first().and_then(|sample| own_file(sample));
    require_a_match(table, rows, keys, example.map(name_of))
}

/// `example` is what the first of the `keys` could have held.
fn require_a_match<'a>(
    table: &Table,
    rows: Vec<Option<&'a Row>>,
    keys: Vec<usize>,
    example: Option<String>,
) -> Result<Matched<'a>> {
    ensure!(
        rows.iter().any(Option::is_some),
        "{}: its column {:?} names none of the samples, such as {:?}",
        table.names.file,
        table.names.columns[keys[0]],
        example.unwrap_or_default()
    );
    Ok(Matched { rows, keys })
}

fn own_file(sample: &Origin) -> Option<&Path> {
    sample.scan().or(sample.text())
}

/// The parts of a path from any system, in lower case.
fn parts(path: &str) -> impl DoubleEndedIterator<Item = String> {
    let parts = path
        .split(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "."));
    parts.map(str::to_lowercase)
}

/// A row may leave out the extension and any folders, or have more of them. The longest match wins.
fn row_of<'a>(
    sample: &Origin,
    table: &Table,
    files: usize,
    frames: Option<usize>,
    rows_by_name: &HashMap<String, Vec<&'a Row>>,
) -> Result<Option<&'a Row>> {
    let path = name_of(own_file(sample).unwrap_or(Path::new("")));
    let name = parts(&path).next_back().unwrap_or_default();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let rows = rows_by_name.get(&name).or(rows_by_name.get(stem));
    let mut matches = Vec::new();
    for &row in rows.into_iter().flatten() {
        let frame = frames.filter(|&column| !row.text(column).is_empty());
        let frame = frame
            .map(|column| table.names.number(row, column))
            .transpose()?;
        let folders = parts(row.text(files)).rev().zip(parts(&path).rev()).skip(1);
        let same: Vec<bool> = folders.map(|(own, other)| own == other).collect();
        // A row for another file of this name lies in another folder.
        let is_elsewhere = same.first() == Some(&false);
        if !is_elsewhere && frame.is_none_or(|frame| frame == f64::from(sample.frame.unwrap_or(1)))
        {
            matches.push((same.iter().take_while(|&&same| same).count(), row));
        }
    }
    matches.sort_by_key(|&(length, _)| length);
    match matches[..] {
        [.., (second, _), (best, row)] if second == best => {
            let fault = format!("is one of several rows for {}", printable(&path));
            Err(table.names.fault(row, files, &fault))
        }
        _ => Ok(matches.last().map(|&(_, row)| row)),
    }
}
