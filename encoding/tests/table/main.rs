//! Tables, from their bytes to the samples that a model reads.

mod numbers;
mod privacy;
mod samples;
mod text;
mod workbook;

use onn_encoding::row::{Column, Kind, Precision};
use onn_encoding::sample::{self, Options, Sample};
use onn_encoding::table::{Record, Table};
use onn_encoding::{Input, Row};

const NUMBER: Kind = Kind::Exact { is_whole: false };

fn table(bytes: impl AsRef<[u8]>) -> Table {
    Table::read("t".as_ref(), bytes).unwrap()
}

fn records(bytes: impl AsRef<[u8]>) -> Vec<Record> {
    table(bytes).map(Result::unwrap).collect()
}

/// The message for a file that is refused.
fn refusal(bytes: impl AsRef<[u8]>) -> String {
    let table = Table::read("t".as_ref(), bytes);
    table.err().expect("it is refused").to_string()
}

fn row<const N: usize>(columns: [(&str, Kind); N]) -> Row {
    let column = |(name, kind): (&str, Kind)| Column {
        name: name.into(),
        kind,
    };
    Row {
        columns: columns.map(column).into(),
        precision: Precision::Double,
    }
}

fn categories(names: &[&str]) -> Kind {
    Kind::categories(names.iter().copied())
}

fn up_to(high: f64) -> Kind {
    Kind::Bounded {
        low: 0.0,
        high,
        is_whole: false,
        is_optional: false,
    }
}

fn samples(bytes: impl AsRef<[u8]>, row: &Row, options: &Options) -> Vec<Sample> {
    sample::read("t".as_ref(), bytes, &[Input::Row(row.clone())], options).collect()
}

/// Why a sample gets no answer. It is empty for one that does.
fn complaint(sample: &Sample) -> String {
    match &sample.content {
        Ok(content) => content
            .misfit
            .as_ref()
            .map_or(String::new(), ToString::to_string),
        Err(error) => error.to_string(),
    }
}

#[track_caller]
fn assert_says(message: &str, words: &str) {
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
