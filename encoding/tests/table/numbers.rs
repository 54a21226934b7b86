//! Decimal marks, separators of thousands, and what is no number.

use onn_encoding::table::Fault;
use rand::{RngExt, SeedableRng};

use crate::records;

fn first(text: &str) -> Result<Option<f64>, Fault> {
    records(text)[0].number(0)
}

fn alone(cell: &str) -> Result<Option<f64>, Fault> {
    first(&format!("a\tb\n{cell}\tx\n"))
}

#[test]
fn a_number_with_one_reading_needs_no_other() {
    for (cell, number) in [
        ("+12", 12.0),
        ("−1,5", -1.5),
        ("0.123", 0.123),
        ("0,123", 0.123),
        (",5", 0.5),
        ("1234.567", 1234.567),
        ("1,234,567", 1_234_567.0),
        ("1.234.567,8", 1_234_567.8),
        ("12,34,567.8", 1_234_567.8),
        ("1 234", 1234.0),
        ("1\u{202f}234,567", 1234.567),
        ("1,234E−02", 0.01234),
        ("1e3", 1000.0),
        ("TRUE", 1.0),
        ("No", 0.0),
    ] {
        assert_eq!(alone(cell), Ok(Some(number)), "{cell}");
    }
}

#[test]
fn nothing_else_passes_for_a_number() {
    for cell in [
        "inf",
        "-Infinity",
        "1e999",
        "--1",
        "-+1",
        "1.2.3",
        "1,23,4",
        "1 2",
        "12%",
        "<0.5",
        "5 mg",
        "0x10",
        "1_000",
        "01.02.2024",
        "1.234,567.8",
        "#DIV/0!",
    ] {
        assert_eq!(alone(cell), Err(Fault::NotANumber), "{cell}");
    }
}

#[test]
fn the_column_or_else_the_table_says_which_mark_is_decimal() {
    for (text, number) in [
        ("a,b\n1.234,7\n", Some(1.234)),
        ("a\n1.234\n", Some(1.234)),
        ("a,b\n\"1,234\",0.5\n", Some(1234.0)),
        ("a;b\n1,234;0,5\n", Some(1.234)),
        ("a;b\n1.234;0,5\n", Some(1234.0)),
        ("a;b\n1.234;0,5\n0.5;7\n", Some(1.234)),
        ("a,b\n\"1,234\",7\n", None),
        ("a,b\n1.234,\"0,5\"\n", None),
        ("a;b\n1,234;7\n", None),
        ("a\tb\n1.234\t7\n", None),
        ("a;b;c\n1,234;0,5;0.5\n", None),
        ("a;b\n1,234;7\n0,5;7\n0.5;7\n", None),
    ] {
        let expected = number.map(Some).ok_or(Fault::Ambiguous);
        assert_eq!(first(text), expected, "{text}");
    }
}

#[test]
fn the_last_row_can_settle_the_first() {
    let text = format!("a;b\n{}0,5;7\n", "1,234;7\n".repeat(5000));
    assert_eq!(first(&text), Ok(Some(1.234)));
}

#[test]
fn every_float_comes_back_exactly() {
    let mut rng = rand::rngs::StdRng::seed_from_u64(0);
    let mut floats: Vec<f64> = (0..2000).map(|_| f64::from_bits(rng.random())).collect();
    floats.retain(|float| float.is_finite());
    let lines: Vec<_> = floats
        .iter()
        .map(|float| format!("{float};{float:e}\n"))
        .collect();
    let text = format!("a;b\n{}", lines.concat());
    for text in [text.replace('.', ","), text] {
        let records = records(text);
        assert_eq!(records.len(), floats.len());
        for (record, &float) in records.iter().zip(&floats) {
            assert_eq!([record.number(0), record.number(1)], [Ok(Some(float)); 2]);
        }
    }
}
