//! Rows of Python's values as a CSV file, which the one reader of tables then takes.
//!
//! Python's own `csv` would take a tenth of a query's time, and write numbers that have two readings.

use std::fmt::Write;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat, PyList, PyString};

use crate::errors;

/// A first column with no name counts the rows, so that none is empty or repeats the header.
#[pyfunction]
pub fn to_csv<'py>(
    header: Vec<String>,
    rows: &Bound<'py, PyList>,
    missing: &str,
) -> PyResult<Bound<'py, PyBytes>> {
    let mut csv = String::new();
    for name in &header {
        csv.push(',');
        write_text(&mut csv, name);
    }
    for (number, row) in rows.iter().enumerate() {
        _ = write!(csv, "\n{number}");
        for cell in row.try_iter()? {
            let cell = cell?;
            csv.push(',');
            match cell.cast::<PyFloat>().map(|number| number.value()) {
                Ok(number) if number.is_nan() => csv.push_str(missing),
                Ok(number) => write_number(&mut csv, number),
                Err(_) if cell.is_none() => csv.push_str(missing),
                Err(_) => write_text(&mut csv, text_of(&cell)?.to_str()?),
            }
        }
    }
    csv.push('\n');
    Ok(PyBytes::new(rows.py(), csv.as_bytes()))
}

fn text_of<'py>(cell: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyString>> {
    if !cell.is_instance_of::<PyString>() && cell.get_type().hasattr("__len__")? {
        let kind = cell.get_type().name()?;
        let message = format!(
            "a cell holds a {kind}, and not one number or text; pass columns as a data frame"
        );
        return Err(errors::named("InputError", message));
    }
    cell.str()
}

fn write_text(csv: &mut String, text: &str) {
    csv.extend(["\"", &text.replace('"', "\"\""), "\""]);
}

fn write_number(csv: &mut String, number: f64) {
    let start = csv.len();
    _ = write!(csv, "{number}");
    // The point of 1.234 could part thousands.
    if csv.as_bytes()[start..].iter().nth_back(3) == Some(&b'.') {
        csv.push('0');
    }
}
