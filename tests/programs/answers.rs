//! Private answers equal the reference's.

use std::thread;

use onn_client::{Client, Reveal};
use onn_encoding::scan;

use crate::harness::{DIGIT_INPUT, PROTOCOLS, Site, in_repository};

#[test]
fn the_bare_programs_classify_the_samples_by_both_protocols() {
    let site = Site::new();
    let server = site.serve("");
    let digit = &site
        .client(&server, "--json --image digit.png")
        .succeeds()
        .records()[0];
    assert_eq!(
        (&digit["class"], &digit["label"], &digit["protocol"]),
        (&7.into(), &"7".into(), &"circuit".into())
    );
    let reference = site
        .owner("evaluate digits --json --image digit.png")
        .answers();
    assert_eq!(
        digit["scores"].as_array().unwrap(),
        reference[0]["scores"].as_array().unwrap()
    );

    let chest = site
        .client(&server, "--model chest-xray --image chest.dcm")
        .succeeds();
    assert_eq!(
        chest.stdout,
        site.owner("evaluate chest-xray --reveal label --image chest.dcm")
            .stdout
    );
    assert!(
        chest.stderr.contains("layered") && chest.stderr.contains("demonstration"),
        "{chest:?}"
    );

    let listing = site.client(&server, "models").succeeds().stdout;
    assert!(
        listing.starts_with("digits: 28x28 grey") && listing.contains("\nchest-xray: "),
        "{listing}"
    );
}

#[test]
fn every_form_of_answer_matches_the_reference() {
    for (seed, reveal) in (0..16).zip(["scores", "label", "confidence", "top:2"].iter().cycle()) {
        let site = Site::new();
        let model = site.random_model(seed);
        if let Err(unfit) = reveal
            .parse::<Reveal>()
            .unwrap()
            .check(&model.plan().output)
        {
            site.owner(&format!(
                "--listen 127.0.0.1:0 --model random.onn --reveal {reveal}"
            ))
            .fails_with(&unfit.to_string());
            continue;
        }
        let expected = site
            .owner(&format!(
                "evaluate random.onn --reveal {reveal} --json --image noise"
            ))
            .answers();
        for protocol in PROTOCOLS {
            let server = site.serve(&format!(
                "--model random.onn --protocol {protocol} --reveal {reveal}"
            ));
            for batch in ["", "--batch 1", "--batch 2"] {
                let answers = site
                    .client(&server, &format!("{batch} --json --image noise"))
                    .answers();
                assert_eq!(
                    answers, expected,
                    "seed {seed}, {protocol}, {reveal} {batch}"
                );
            }
        }
    }
}

#[test]
fn only_the_class_is_revealed_by_default() {
    let site = Site::new();
    site.import("server/models/digits.onn", "mine.onn");
    let server = site.serve("--model reader=mine.onn");
    assert!(
        server.banner.contains("reveals label (3.3 bits an answer)"),
        "{}",
        server.banner
    );
    let answers = site
        .client(&server, "--model reader --json --image digit.png")
        .answers();
    assert_eq!(
        answers,
        [serde_json::json!({"image": "digit.png", "class": 7, "label": "7"})]
    );
}

#[test]
fn public_weights_give_the_same_scores() {
    let site = Site::new();
    let server = site.serve("--model digits --public-weights");
    let expected = site
        .owner("evaluate digits --json --image digit.png")
        .answers();
    assert_eq!(
        site.client(&server, "--json --image digit.png").answers(),
        expected
    );
}

#[test]
fn every_lossless_form_of_a_scan_gives_the_same_scores() {
    let site = Site::new();
    let server = site.serve("--model digits --protocol layered");
    let mut command = site.client_command(&server.address, "--json --image");
    command.arg(in_repository("encoding/tests/scans/same"));
    let answers = crate::harness::Run::of(command).answers();
    assert!(answers.len() > 20);
    assert!(
        answers
            .iter()
            .all(|answer| answer["scores"].as_array().unwrap()
                == answers[0]["scores"].as_array().unwrap())
    );
}

#[test]
fn a_preview_is_what_the_model_reads() {
    let site = Site::new();
    let server = site.serve("--model digits");
    assert_eq!(
        site.client(&server, "--image chest.dcm --preview seen.png")
            .succeeds()
            .stdout,
        ""
    );
    let pixels = scan::load(&site.path("chest.dcm"), &DIGIT_INPUT).unwrap();
    assert_eq!(
        std::fs::read(site.path("seen.png")).unwrap(),
        scan::preview(&pixels, &DIGIT_INPUT)
    );
    site.client(&server, "--image digit.png --preview ./digit.png")
        .fails_with("overwrite");
}

#[test]
fn the_library_runs_sessions_side_by_side() {
    let site = Site::new();
    let model = site.random_model(20);
    let server = site.serve("--model random.onn --protocol layered --reveal scores");
    let client = Client::connect(&server.address)
        .unwrap()
        .with_hint_cache(None);
    thread::scope(|scope| {
        for file in scan::find(&[site.path("noise")]) {
            let client = &client;
            let model = &model;
            scope.spawn(move || {
                let logits =
                    model.evaluate(&scan::load(&file, model.plan().image().unwrap()).unwrap());
                let answer = client.open(None).unwrap().classify_file(&file).unwrap();
                assert_eq!(answer, model.plan().output.answer(&logits, Reveal::Scores));
            });
        }
    });
}
