//! Fingerprints, proofs that stand alone, and disclosures.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{CLOSED, Run, Site};
use crate::lab::import_digits;

pub fn fingerprint(site: &Site, model: &str) -> String {
    site.owner(&format!("commit {model}"))
        .succeeds()
        .stdout
        .trim()
        .into()
}

/// As `evaluate` gives them.
fn proved_answers(run: Run, fingerprint: &str) -> Vec<Value> {
    let mut answers = run.answers();
    for answer in &mut answers {
        assert_eq!(
            answer
                .as_object_mut()
                .unwrap()
                .remove("fingerprint")
                .unwrap(),
            fingerprint
        );
    }
    answers
}

#[test]
fn a_proof_of_answers_is_checked_with_no_server() {
    let site = Site::new();
    import_digits(&site, "scans", 0..3);
    site.import("samples/patients.csv", "patients.csv");
    for (model, input, reveal) in [
        ("digits", "--input scans", "top:2"),
        ("chest-xray", "--input chest.dcm", "confidence"),
        (
            "breast-cancer",
            "--input patients.csv --id patient",
            "scores",
        ),
    ] {
        let own = fingerprint(&site, model);
        assert_eq!(own.len(), 64);
        site.owner(&format!("prove {model} {input} --reveal {reveal} -o proof"))
            .succeeds();
        let verified = site.bare_client(&format!("verify proof {input} --expect {own} --json"));
        let clear = site.owner(&format!(
            "evaluate {model} {input} --reveal {reveal} --json"
        ));
        assert_eq!(proved_answers(verified, &own), clear.answers());
    }
    assert_eq!(
        fingerprint(&site, "digits"),
        fingerprint(&Site::new(), "digits")
    );
}

#[test]
fn a_proof_of_texts_brings_its_tokenizer() {
    let site = Site::new();
    for file in [
        "bert-dynamo.onnx",
        "notes-tokenizer.json",
        "notes-calibration.csv",
    ] {
        site.import(&format!("compiler/tests/exports/{file}"), file);
    }
    let options =
        "--tokenizer notes-tokenizer.json --calibration notes-calibration.csv --head classes";
    site.owner(&format!("compile bert-dynamo.onnx {options} -o notes.onn"))
        .succeeds();
    site.write("note.txt", "no acute findings");
    site.owner("prove notes.onn --input note.txt --reveal scores -o proof")
        .succeeds();
    let verified = site.bare_client("verify proof --input note.txt --json");
    let clear = site.owner("evaluate notes.onn --input note.txt --json");
    assert_eq!(
        proved_answers(verified, &fingerprint(&site, "notes.onn")),
        clear.answers()
    );
}

#[test]
fn what_is_not_proved_is_refused_and_nothing_is_lost() {
    let site = Site::new();
    import_digits(&site, "scans", 0..2);
    site.owner("prove digits --input scans -o proof").succeeds();
    let other = fingerprint(&site, "chest-xray");
    let mut altered = fs::read(site.path("proof")).unwrap();
    *altered.iter_mut().nth_back(31).unwrap() ^= 1;
    site.write("altered", altered);
    for (arguments, words) in [
        (
            &*format!("proof --input scans --expect {other}"),
            "not the one that --expect names",
        ),
        ("proof --input scans/1.png scans/0.png", "in another order"),
        ("proof --input digit.png", "of 2 samples, and 1 were given"),
        ("altered --input scans", "does not hold"),
        ("digit.png --input scans", "not a proof"),
    ] {
        site.bare_client(&format!("verify {arguments}"))
            .fails_with(words);
    }
    site.owner("prove digits --input scans -o digit.png")
        .fails_with("exists and is no proof");
    site.owner("prove digits --input scans proof -o proof")
        .fails_with("proof: not a PNG");
    site.owner("prove digits --input scans --accuracy -o proof")
        .fails_with("needs the right answers");
    site.bare_client("verify proof --input scans").succeeds();
}

#[test]
fn accuracy_is_proved_for_each_true_class() {
    let site = Site::new();
    // The picture of a 2 is filed as a 1.
    import_digits(&site, "test/0", 0..1);
    import_digits(&site, "test/1", 1..3);
    site.write("truth.csv", "file,label\n0.png,0\n1.png,1\n2.png,1\n");
    site.owner("prove digits --input test --accuracy -o proof")
        .succeeds();
    for truth in ["", "--truth truth.csv"] {
        let verified = site
            .bare_client(&format!("verify proof --input test {truth}"))
            .succeeds();
        assert_eq!(
            verified.stdout,
            "0: 100.00% (1 of 1)\n1: 50.00% (1 of 2)\naccuracy: 66.67% (2 of 3)\n"
        );
    }
    let records = site
        .bare_client("verify proof --input test --json")
        .records();
    assert_eq!(
        [&records[1]["samples"], &records[1]["right"]],
        [&json!(2), &json!(1)]
    );
    site.bare_client("verify proof --input test/1 test/0")
        .succeeds();
    fs::create_dir(site.path("test/2")).unwrap();
    fs::rename(site.path("test/1/2.png"), site.path("test/2/2.png")).unwrap();
    site.bare_client("verify proof --input test")
        .fails_with("other samples or labels");
}

#[test]
fn a_disclosure_is_charged_and_held_to_the_servers_form() {
    let site = Site::new();
    site.invite("lab", 4);
    import_digits(&site, "scans", 0..3);
    let own = fingerprint(&site, "digits");
    let server = site.serve(&format!("{CLOSED} --reveal confidence"));
    let disclose = |expected: &str| {
        site.invited(
            "lab",
            &server,
            &format!("disclose --input scans -o proof --json --expect {expected}"),
        )
    };
    disclose(&"0".repeat(64)).fails_with(&format!("has the fingerprint {own}"));
    assert_eq!(site.used("lab"), 0);

    let clear = site
        .owner("evaluate digits --input scans --reveal confidence --json")
        .answers();
    assert_eq!(proved_answers(disclose(&own), &own), clear);
    assert_eq!(site.used("lab"), 3);
    disclose(&own).fails_with("the budget has 1 queries left");
    assert_eq!(site.used("lab"), 3);
    assert_eq!(
        proved_answers(site.bare_client("verify proof --input scans --json"), &own),
        clear
    );

    let as_controls = site.invited(
        "lab",
        &server,
        &format!("--input digit.png --expect {own} --controls scans --json"),
    );
    as_controls.fails_with("every control has been disclosed");
}
