//! A model that reads rows, tables for it, and the answers that they should get.

use std::ops::Range;

use onn_client::row::{Column, Entry, Kind, Precision, Row};
use onn_client::{Input, scan};
use onn_model::Model;
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::harness::{DIGIT_INPUT, Server, Site};

pub const HEADER: &str = "patient,age,marker,sex\n";

const SEXES: [&str; 2] = ["female", "male"];

/// A site with `risk.onn`, and `lab` invited.
pub struct Clinic {
    pub site: Site,
    model: Model,
}

impl Clinic {
    pub fn new() -> Self {
        Self::reading(vec![Input::Row(columns())])
    }

    /// Its model reads a digit after the row.
    pub fn with_scans() -> Self {
        Self::reading(vec![
            Input::Row(columns()),
            Input::Image(DIGIT_INPUT.clone()),
        ])
    }

    pub fn reading(inputs: Vec<Input>) -> Self {
        let site = Site::new();
        let model = onn_model::random::model_reading(&mut StdRng::seed_from_u64(1), inputs);
        model.save(&site.path("risk.onn")).unwrap();
        site.invite("lab", 1_000_000);
        Self { site, model }
    }

    pub fn serve(&self, options: &str) -> Server {
        self.serve_under("layered", options)
    }

    pub fn serve_under(&self, protocol: &str, options: &str) -> Server {
        (self.site).serve(&format!(
            "--model risk.onn --reveal scores --protocol {protocol} {options}"
        ))
    }

    /// The scores of each of `patients`.
    pub fn scores(&self, patients: impl IntoIterator<Item = u32>) -> Vec<Value> {
        let scores = |patient| self.scores_of(&values(patient));
        patients.into_iter().map(scores).collect()
    }

    /// Those of a `patient` with the scan in a `file` of the site.
    pub fn scores_with_scan(&self, patient: u32, file: &str) -> Value {
        let scan = scan::load(&self.site.path(file), &DIGIT_INPUT).unwrap();
        let mut values = values(patient);
        values.extend(scan.pixels.into_iter().map(u16::from));
        self.scores_of(&values)
    }

    pub fn scores_of(&self, values: &[u16]) -> Value {
        json!(
            self.model
                .plan()
                .output
                .logits(&self.model.evaluate(values))
        )
    }
}

pub fn row_of(kinds: impl IntoIterator<Item = (impl Into<String>, Kind)>) -> Row {
    let columns = kinds.into_iter().map(|(name, kind)| Column {
        name: name.into(),
        kind,
    });
    Row {
        columns: columns.collect(),
        precision: Precision::Single,
    }
}

fn columns() -> Row {
    let age = Kind::Bounded {
        low: 0.0,
        high: 120.0,
        is_whole: true,
        is_optional: false,
    };
    row_of([
        ("age", age),
        ("marker", Kind::Exact { is_whole: false }),
        ("sex", Kind::categories(SEXES)),
    ])
}

/// The age, the marker and the sex.
pub fn cells(patient: u32) -> (f64, f64, &'static str) {
    let age = 20 + patient % 70;
    (
        age.into(),
        f64::from(patient) + 10.25,
        SEXES[patient as usize % 2],
    )
}

fn values(patient: u32) -> Vec<u16> {
    let (age, marker, _) = cells(patient);
    let sex = Entry::Category(patient as usize % 2);
    columns().encode(&[Entry::Number(age), Entry::Number(marker), sex])
}

/// With its line break.
pub fn line(patient: u32) -> String {
    let (age, marker, sex) = cells(patient);
    format!("patient-{patient},{age},{marker},{sex}\n")
}

pub fn table(patients: Range<u32>) -> String {
    HEADER.to_owned() + &String::from_iter(patients.map(line))
}

/// Each of `patients` with the name of a scan.
pub fn table_with_scans(patients: &[(u32, &str)]) -> String {
    let lines = patients
        .iter()
        .map(|(patient, scan)| format!("{scan},{}", line(*patient)));
    format!("scan,{HEADER}{}", String::from_iter(lines))
}

pub fn field(records: &[Value], name: &str) -> Vec<Value> {
    records.iter().map(|record| record[name].clone()).collect()
}
