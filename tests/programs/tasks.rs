//! Values and findings, and a model against its owner's own answers.

use serde_json::{Value, json};

use crate::compiling;
use crate::harness::{PROTOCOLS, Run, Site};

const SAMPLES: &str = "--input drawn/3 drawn/8";

/// Compiles an export that does not say what its outputs are, to `net.onn`.
fn compile(site: &Site, export: &str, options: &str) -> Run {
    site.import(&format!("compiler/tests/exports/{export}.onnx"), "raw.onnx");
    site.owner(&format!(
        "compile raw.onnx --calibration drawn -o net.onn {options}"
    ))
}

/// The answers in the clear, which both protocols must give too.
fn answers(site: &Site, reveal: &str) -> Vec<Value> {
    let expected = site
        .owner(&format!(
            "evaluate net.onn --json --reveal {reveal} {SAMPLES}"
        ))
        .answers();
    for protocol in PROTOCOLS {
        let server = site.serve(&format!(
            "--model net.onn --protocol {protocol} --reveal {reveal}"
        ));
        let private = site.client(&server, &format!("--json {SAMPLES}"));
        assert_eq!(private.answers(), expected, "{protocol}");
    }
    expected
}

fn numbers(answer: &Value, field: &str) -> Vec<f64> {
    serde_json::from_value(answer[field].clone()).unwrap()
}

#[test]
fn a_regressor_is_never_taken_for_a_classifier_and_answers_in_steps() {
    let site = compiling::site();
    compile(&site, "raw-value", "").fails_with("--head");

    site.write("age.txt", "age\n");
    let report = compile(
        &site,
        "raw-value",
        "--head values --unit months --labels age.txt",
    );
    let report = report.succeeds().stdout;
    let (_, step) = report.split_once("age: in steps of ").expect(&report);
    let step: f64 = step.split_once(" months").unwrap().0.parse().unwrap();

    let exact = answers(&site, "scores");
    for (stepped, exact) in answers(&site, "label").iter().zip(&exact) {
        assert_eq!(stepped["names"], json!(["age"]));
        assert_eq!(stepped["units"], json!(["months"]));
        assert!(stepped["class"].is_null() && stepped["scores"].is_null());
        let value = numbers(stepped, "values")[0];
        assert!((value / step - (value / step).round()).abs() < 1e-6);
        assert!((value - numbers(exact, "values")[0]).abs() <= 0.501 * step);
    }
    assert_ne!(exact[0]["values"], exact[13]["values"]);
    site.owner("--model net.onn --reveal confidence")
        .fails_with("values have no confidence");
}

#[test]
fn a_vision_transformer_gives_the_scores_of_the_reference() {
    let site = compiling::site();
    compile(&site, "timm-vit-dynamo", "--head classes --agreement 90%").succeeds();
    let expected = site.owner(&format!(
        "evaluate net.onn --json --reveal scores {SAMPLES}"
    ));
    let server = site.serve("--model net.onn --protocol layered --reveal scores");
    let private = site.client(&server, &format!("--json {SAMPLES}"));
    assert_eq!(private.answers(), expected.answers());
}

#[test]
fn each_finding_has_its_threshold_and_its_confidence() {
    let site = compiling::site();
    let thresholds = [0.5, 0.000_001, 0.999, 0.3, 0.7];
    let options = "--head findings --threshold 0.5,0.000001,0.999,0.3,0.7 --agreement 90%";
    compile(&site, "raw-five-findings", options).succeeds();

    let scored = answers(&site, "scores");
    let mut moved = 0;
    for (answer, scored) in answers(&site, "confidence").iter().zip(scored) {
        let findings = answer["findings"].as_array().unwrap();
        for (finding, logit) in numbers(&scored, "scores").into_iter().enumerate() {
            let probability = 1.0 / (1.0 + (-logit).exp());
            let is_present = findings.iter().any(|one| one["class"] == finding);
            assert_eq!(is_present, probability > thresholds[finding]);
            assert!((numbers(answer, "confidences")[finding] - probability).abs() < 1.0 / 16.0);
            moved += usize::from(is_present != (probability > 0.5));
        }
    }
    assert!(moved > 0);
}

#[test]
fn each_model_reveals_what_its_owner_chose() {
    let site = Site::new();
    let models = "--model a=digits,b=digits --protocol layered";
    let server = site.serve(&format!("{models} --reveal label --reveal b=confidence"));
    let answer = |model: &str| {
        let arguments = format!("--model {model} --json --input digit.png");
        site.client(&server, &arguments).answers().remove(0)
    };
    assert_eq!(
        answer("a"),
        json!({"image": "digit.png", "class": 7, "label": "7"})
    );
    assert_eq!(answer("b")["confidence"], 1.0);
    site.owner(&format!("{models} --reveal c=scores"))
        .fails_with("no --model has that name");
}

#[test]
fn the_owners_predictions_catch_a_forgotten_mean() {
    let site = compiling::site();
    let mut table = String::from("file,0,1,2,3,4,5,6,7,8,9\n");
    for answer in site.owner("evaluate digits --json --input drawn").answers() {
        let scores: Vec<_> = numbers(&answer, "scores")
            .iter()
            .map(f64::to_string)
            .collect();
        table += &format!("{},{}\n", answer["image"], scores.join(","));
    }
    site.write("own.csv", table);

    let compared = |options: &str| {
        site.owner(&format!(
            "compile net.onnx --calibration drawn --head classes -o net.onn {options}"
        ))
        .succeeds();
        site.owner("evaluate net.onn --input drawn --compare own.csv")
    };
    let right = compared("--mean 0.1307 --std 0.3081").succeeds().stdout;
    assert!(right.contains("agreement with own.csv: "), "{right}");
    compared("").fails_with("check that --mean");
}

#[test]
fn a_table_of_the_truth_gives_the_mean_error() {
    let site = compiling::site();
    compile(&site, "raw-value", "--head values").succeeds();
    let mut table = String::from("Path;Value\r\n");
    for answer in site
        .owner(&format!("evaluate net.onn --json {SAMPLES}"))
        .answers()
    {
        let value = (numbers(&answer, "values")[0] + 2.0).to_string();
        table += &format!("{};{}\r\n", answer["image"], value.replace('.', ","));
    }
    site.write("truth.csv", table);
    let summary = site.owner(&format!("evaluate net.onn --truth truth.csv {SAMPLES}"));
    let summary = summary.succeeds().stdout;
    assert!(
        summary.contains(": 2") && summary.contains("bias of -2"),
        "{summary}"
    );
}
