//! From an exported model of text to a private answer.

use std::fs;

use serde_json::json;

use crate::clinic::field;
use crate::harness::Site;

const COMPILING: &str = "--tokenizer notes-tokenizer.json --tokens 24";

/// With the `export` as `notes.onnx`.
fn site(export: &str) -> Site {
    let site = Site::new();
    site.import(
        &format!("compiler/tests/exports/{export}.onnx"),
        "notes.onnx",
    );
    for file in ["notes-tokenizer.json", "notes-calibration.csv"] {
        site.import(&format!("compiler/tests/exports/{file}"), file);
    }
    site.invite("lab", 100);
    site
}

#[test]
fn a_classifier_is_compiled_from_labelled_folders_and_kept_at_start_up() {
    let site = site("distilbert-dynamo");
    let table = fs::read_to_string(site.path("notes-calibration.csv")).unwrap();
    for (number, text) in table.lines().skip(1).enumerate() {
        site.write(&format!("texts/{}/{number}.txt", number % 2), text);
    }
    let options = format!("--calibration texts --head classes {COMPILING}");
    let report = (site.owner(&format!("compile notes.onnx -o notes.onn {options}"))).succeeds();
    for words in ["a text of up to 24 tokens", "held-out texts", "of 100)"] {
        assert!(report.stdout.contains(words), "{report:?}");
    }
    let server = site.serve("--model notes.onn --reveal scores --protocol layered");
    let input = "--input texts/0/0.txt texts/1/1.txt --json";
    let clear = site.owner(&format!("evaluate notes.onn {input}")).answers();
    assert_eq!(site.invited("lab", &server, input).answers(), clear);

    let rows = clear
        .iter()
        .map(|one| format!("{},{}\n", one["file"], one["class"]));
    site.write(
        "mine.csv",
        format!("file,prediction\n{}", String::from_iter(rows)),
    );
    let compared = site.owner(&format!("evaluate notes.onn {input} --compare mine.csv"));
    assert!(compared.succeeds().stderr.contains("100.00% (2 of 2)"));

    let start = || site.serve(&format!("--model notes.onnx --protocol layered {options}"));
    assert!(!start().banner.contains("compiled before"));
    assert!(start().banner.contains("compiled before"));
}

#[test]
fn a_language_model_generates_what_it_gives_in_the_clear() {
    let site = site("gpt2-dynamo");
    let options = format!(
        "--calibration notes-calibration.csv --head next-token --first-position 0 {COMPILING}"
    );
    let report = (site.owner(&format!("compile notes.onnx -o notes.onn {options}"))).succeeds();
    assert!(report.stdout.contains("head: next-token"), "{report:?}");
    let server = site.serve("--model notes.onn --protocol layered");
    site.write("a.txt", "mild fracture");
    let answer = &(site.invited("lab", &server, "--input a.txt --generate 2 --json")).answers()[0];
    site.write(
        "b.txt",
        format!("mild fracture{}", answer["label"].as_str().unwrap()),
    );
    let clear = site
        .owner("evaluate notes.onn --input a.txt b.txt --json")
        .answers();
    assert_eq!(answer["tokens"], json!(field(&clear, "class")));
    let labels = clear.iter().map(|one| one["label"].as_str().unwrap());
    assert_eq!(answer["continuation"], String::from_iter(labels));
}
