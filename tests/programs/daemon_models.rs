//! One daemon for all of a server's models, and replies as one JSON document.

use std::thread;

use serde_json::{Value, json};

use crate::harness::{PROTOCOLS, Site, wait_until};
use crate::lab::{Daemon, Response, Route, balance, import_digits};

const THREE_MODELS: &str =
    "--model digits --model chest-xray --model breast-cancer --protocol layered";

fn ask(daemon: &Daemon, site: &Site, model: &str, files: &[&str]) -> Response {
    let head = format!("/classify?model={model} HTTP/1.0\nHost: localhost");
    daemon.post_form(site, files, &[], &head)
}

#[test]
fn each_model_is_listed_described_and_asked_by_name() {
    let site = Site::new();
    site.import("samples/patients.csv", "patients.csv");
    let server = site.serve(THREE_MODELS);
    let daemon = Daemon::start(&site, &server.address, "--model chest-xray");

    let listed = daemon.get("/models").json();
    let listed = listed["models"].as_array().unwrap().iter();
    let listed = Vec::from_iter(listed.map(|model| json!([model["name"], model["default"]])));
    let expected = json!([
        ["digits", false],
        ["chest-xray", true],
        ["breast-cancer", false]
    ]);
    assert_eq!(json!(listed), expected);
    let described = |path| daemon.get(path).json()["model"].take();
    assert_eq!(described("/status")["modalities"], json!(["CR", "DX"]));
    assert_eq!(
        described("/status?model=breast-cancer")["table"]["column_count"],
        30
    );

    for (model, file) in [
        ("digits", "digit.png"),
        ("breast-cancer", "patients.csv"),
        ("chest-xray", "chest.dcm"),
    ] {
        let expected = site
            .owner(&format!("evaluate {model} --json --input {file}"))
            .answers();
        let lines = ask(&daemon, &site, model, &[file]).lines();
        let label = |line: &Value| line["label"].clone();
        assert!(
            lines.iter().map(label).eq(expected.iter().map(label)),
            "{lines:?}"
        );
        assert_eq!(lines[0]["model"], model);
    }
    assert_eq!(
        daemon.classify(&site, &["chest.dcm"]).json()["model"],
        "chest-xray"
    );

    let unknown = ask(&daemon, &site, "lungs", &["digit.png"]);
    assert!(
        unknown.status == 404 && unknown.body.contains("it has digits, chest-xray"),
        "{unknown:?}"
    );
    assert_eq!(
        ask(&daemon, &site, "digits&details=perhaps", &["digit.png"]).status,
        400
    );
    daemon.stop();
}

#[test]
fn callers_of_different_models_at_once_each_get_their_own_and_pay_once() {
    for protocol in PROTOCOLS {
        let site = Site::new();
        site.random_model(3);
        site.invite("lab", 100);
        let expected = |model: &str, file: &str| {
            let answers = site
                .owner(&format!("evaluate {model} --json --input {file}"))
                .answers();
            answers[0]["scores"].clone()
        };
        let server = site.serve(&format!(
            "--model digits --model random.onn --reveal scores --protocol {protocol}"
        ));
        let daemon = Daemon::start(&site, &server.address, "--credentials lab.credentials");
        let call = |model: &str, file: &str, scores: &Value| {
            for _ in 0..3 {
                let answer = ask(&daemon, &site, model, &[file]).json();
                assert_eq!(answer["scores"], *scores, "{answer}");
            }
        };
        let digit = expected("digits", "digit.png");
        let noise = expected("random.onn", "noise/0.png");
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| call("digits", "digit.png", &digit));
                scope.spawn(|| call("random", "noise/0.png", &noise));
            }
        });
        assert_eq!(site.used("lab"), 12);
    }
}

#[test]
fn a_withdrawn_model_fails_alone() {
    let site = Site::new();
    let first = site.serve(THREE_MODELS);
    let second = site.serve("--model digits --protocol layered");
    let addresses = [first.address.clone(), second.address.clone()];
    let marker = site.path("withdrawn");
    let routes =
        std::iter::repeat_with(move || Route::to(&addresses[usize::from(marker.exists())]));
    let daemon = Daemon::start(&site, &balance(routes), "");
    assert_eq!(
        ask(&daemon, &site, "chest-xray", &["chest.dcm"]).status,
        200
    );

    site.write("withdrawn", "");
    drop(first);
    wait_until(|| ask(&daemon, &site, "chest-xray", &["chest.dcm"]).status == 404);
    assert_eq!(daemon.classify(&site, &["digit.png"]).json()["class"], 7);
}

#[test]
fn a_fingerprint_confines_the_daemon_to_its_model() {
    let site = Site::new();
    let server = site.serve(THREE_MODELS);
    let fingerprint = site.owner("commit digits").succeeds().stdout;
    let daemon = Daemon::start(&site, &server.address, &format!("--expect {fingerprint}"));
    assert_eq!(
        daemon.get("/models").json()["models"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        ask(&daemon, &site, "digits", &["digit.png"]).json()["class"],
        7
    );
    let other = ask(&daemon, &site, "chest-xray", &["chest.dcm"]);
    assert!(
        other.status == 404 && other.body.contains("--expect"),
        "{other:?}"
    );
}

#[test]
fn a_caller_that_asks_for_json_gets_one_document() {
    let site = Site::new();
    site.import("samples/patients.csv", "patients.csv");
    site.write("notes.txt", "no scan");
    import_digits(&site, ".", 1..3);
    let server = site.serve(THREE_MODELS);
    let daemon = Daemon::start(&site, &server.address, "");
    let post = |query: &str, accept: &str, files: &[&str]| {
        let head = format!("/classify{query} HTTP/1.0\nHost: localhost\nAccept: {accept}");
        daemon.post_form(&site, files, &[], &head)
    };
    for (query, files, status, answered) in [
        ("", &["1.png"][..], 200, &[true][..]),
        (
            "",
            &["1.png", "notes.txt", "2.png"],
            200,
            &[true, false, true],
        ),
        ("?details", &["1.png", "2.png"], 200, &[true; 2]),
        ("", &["notes.txt"], 422, &[false]),
        ("?model=breast-cancer", &["patients.csv"], 200, &[true; 5]),
    ] {
        let response = post(query, "application/json", files);
        assert!(response.head.contains("content-type: application/json"));
        let document = response.json();
        let answers = document["answers"].as_array().unwrap();
        let found = Vec::from_iter(answers.iter().map(|answer| answer["error"].is_null()));
        assert_eq!(
            (response.status, &found[..]),
            (status, answered),
            "{response:?}"
        );
    }
    assert!(post("", "application/json", &[]).json()["error"].is_string());
    let lines = post("", "application/json, */*", &["1.png", "2.png"]).lines();
    assert_eq!(lines[1]["class"], 2);
}
