//! A table's file. No reader may panic, each row fills the model's input, and no column of a model
//! decides whether a row is sent or what its digest is.
#![no_main]

use std::io::{Cursor, Write};

use onn_encoding::row::{Column, Kind, Precision};
use onn_encoding::sample::{self, Options};
use onn_encoding::table::Table;
use onn_encoding::{Input, Row};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

const WORKBOOK: &[u8] = include_bytes!("../../encoding/tests/tables/patients.xlsx");
const SHEET: &str = "xl/worksheets/sheet1.xml";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // A change within an archive breaks its checksum, and would never reach the sheet's parser.
    if input.starts_with(b"<worksheet") {
        check(&with_sheet(input));
    } else {
        check(input);
    }
});

fn with_sheet(sheet: &[u8]) -> Vec<u8> {
    let mut original = ZipArchive::new(Cursor::new(WORKBOOK)).unwrap();
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..original.len() {
        let part = original.by_index(index).unwrap();
        if part.name_raw() != SHEET.as_bytes() {
            copy.raw_copy_file(part).unwrap();
        }
    }
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    copy.start_file(SHEET, stored).unwrap();
    copy.write_all(sheet).unwrap();
    copy.finish().unwrap().into_inner()
}

fn check(file: &[u8]) {
    let Ok(table) = Table::read("".as_ref(), file) else {
        return;
    };
    let is_found = |name: &&String| matches!(table.column(name), Ok(Some(_)));
    let name = table.header().iter().take(8).rfind(is_found).cloned();
    let rows = table.rows();
    // The first pass has found whatever refuses the file.
    let expected: Vec<_> = table.map(|record| record.unwrap().digest()).collect();
    assert_eq!(expected.len() as u64, rows);
    let Some(name) = name.filter(|_| rows > 0) else {
        return;
    };
    let bounded = Kind::Bounded {
        low: -1.0,
        high: 100.0,
        is_whole: true,
        is_optional: false,
    };
    let category = Kind::categories(["1", "a", "?"]);
    for kind in [Kind::Exact { is_whole: false }, bounded, category] {
        let name = name.clone();
        assert_eq!(digests(file, Column { name, kind }), expected);
    }
}

fn digests(file: &[u8], column: Column) -> Vec<[u8; 32]> {
    let inputs = [Input::Row(Row {
        columns: vec![column],
        precision: Precision::Single,
    })];
    let tensors = inputs[0].tensors();
    let size: usize = tensors.iter().map(|tensor| tensor.shape.size()).sum();
    let digest = |sample: sample::Sample| {
        let content = sample.content.unwrap();
        assert_eq!(content.values.len(), size);
        content.digest
    };
    let samples = sample::read("".as_ref(), file, &inputs, &Options::default());
    samples.map(digest).collect()
}
