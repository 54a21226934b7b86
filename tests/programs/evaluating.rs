//! `onn-server evaluate` on the rows of a table.

use onn_encoding::row::{Column, Entry, Kind, Precision};
use onn_encoding::{Input, Row, scan};
use onn_model::{Model, random};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::json;

use crate::harness::{DIGIT_INPUT, Site};

/// An age, and the place of a sex among the categories.
const PATIENTS: [(f64, usize); 3] = [(61.5, 0), (7.0, 1), (99.0, 1)];

fn row() -> Row {
    let age = Kind::Bounded {
        low: 0.0,
        high: 120.0,
        is_whole: false,
        is_optional: false,
    };
    let sex = Kind::categories(["f", "m"]);
    let column = |(name, kind): (&str, Kind)| Column {
        name: name.into(),
        kind,
    };
    Row {
        columns: [("age", age), ("sex", sex)].map(column).into(),
        precision: Precision::Single,
    }
}

fn values((age, sex): (f64, usize)) -> Vec<u16> {
    row().encode(&[Entry::Number(age), Entry::Category(sex)])
}

fn site_with(inputs: Vec<Input>) -> (Site, Model) {
    let site = Site::new();
    let model = random::model_reading(&mut StdRng::seed_from_u64(0), inputs);
    model.save(&site.path("m.onn")).unwrap();
    (site, model)
}

fn scores(model: &Model, values: &[u16]) -> Vec<f64> {
    model.plan().output.logits(&model.evaluate(values))
}

#[test]
fn each_row_is_answered_or_named_with_its_fault() {
    let (site, model) = site_with(vec![Input::Row(row())]);
    site.write(
        "t.csv",
        "Ward 3\n\nSex;Who;Age\nF;007;61,5\nm;008;130\nm;009;7\n",
    );
    let run = site.owner("evaluate m.onn --input t.csv --id who --json");
    let records = run.records();
    assert_eq!(records.len(), 2);
    let places = [json!([1, 4, "007", "t.csv"]), json!([3, 6, "009", "t.csv"])];
    for ((record, place), patient) in records.iter().zip(places).zip(PATIENTS) {
        assert_eq!(
            json!(["row", "line", "id", "table"].map(|name| &record[name])),
            place
        );
        assert_eq!(record["scores"], json!(scores(&model, &values(patient))));
    }
    run.fails_with(r#"t.csv, row 2 (line 5, id 008): column "Age": "130" is outside"#);
}

#[test]
fn rows_are_measured_against_a_target_and_the_owners_answers() {
    let (site, model) = site_with(vec![Input::Row(row())]);
    let task = &model.plan().output.task;
    let mut table = String::from("age,sex,outcome,other\n");
    let mut own = String::from("class 0,class 1,class 2\n");
    for patient @ (age, sex) in PATIENTS {
        let scores = scores(&model, &values(patient));
        let class = task.head.decide(&scores)[0];
        table += &format!("{age},{},class {class},benign\n", ["f", "m"][sex]);
        let each: Vec<_> = task.interpret(&scores).iter().map(f64::to_string).collect();
        own += &(each.join(",") + "\n");
    }
    site.write("t.csv", format!("{table}5,f,NA,\n"));
    site.write("three.csv", table);
    site.write("own.csv", own);
    let evaluate = |options: &str| site.owner(&format!("evaluate m.onn --input {options}"));
    for (options, summary) in [
        ("t.csv --target outcome", "accuracy: 100.00% (3 of 3)"),
        (
            "three.csv --compare own.csv",
            "100.00% (3 of 3); probabilities differ by 0.000",
        ),
    ] {
        let printed = evaluate(options).succeeds().stdout;
        assert!(printed.contains(summary), "{printed}");
    }
    evaluate("three.csv --target other").fails_with("--labels");
    evaluate("t.csv --truth own.csv").fails_with("it has 3 rows and the input has 4");
}

#[test]
fn a_row_goes_with_the_scan_that_it_names() {
    let (site, model) = site_with(vec![Input::Image(DIGIT_INPUT.clone()), Input::Row(row())]);
    let pixels: Vec<u8> = (0..=255).cycle().take(DIGIT_INPUT.shape.size()).collect();
    site.write("ward/a.png", scan::preview(&pixels, &DIGIT_INPUT));
    site.write("ward/t.csv", "scan,age,sex\na.png,61.5,f\n");
    let run = site.owner("evaluate m.onn --input ward --column scan --json");
    let record = run.succeeds().records().remove(0);
    let sample: Vec<u16> = (pixels.into_iter().map(u16::from).chain(values(PATIENTS[0]))).collect();
    assert_eq!(record["scores"], json!(scores(&model, &sample)));
    assert!(record["image"].as_str().unwrap().ends_with("a.png"));
    site.owner("evaluate m.onn --input ward")
        .fails_with("--column");
}
