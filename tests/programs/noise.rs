//! `--noise`, as a lab sees it.

use serde_json::Value;

use crate::harness::{PROTOCOLS, Site};
use crate::proofs::fingerprint;

/// How far the scores of two answers are apart, at most.
fn distance(one: &Value, other: &Value) -> f64 {
    let scores = |answer: &Value| {
        Vec::from_iter(
            answer["scores"]
                .as_array()
                .unwrap()
                .iter()
                .map(|score| score.as_f64().unwrap()),
        )
    };
    (scores(one).into_iter().zip(scores(other)))
        .fold(0.0, |most, (one, other)| most.max((one - other).abs()))
}

#[test]
fn clients_are_told_of_noise_and_a_disclosure_proves_it() {
    let site = Site::new();
    let expect = format!("--expect {}", fingerprint(&site, "digits"));
    let input = format!("--input digit.png --json {expect}");
    let exact = site
        .owner("evaluate digits --input digit.png --json")
        .answers()
        .remove(0);
    for protocol in PROTOCOLS {
        let server = site.serve(&format!(
            "--model digits,breast-cancer --protocol {protocol} --noise digits=0.25"
        ));
        assert!(server.banner.contains("reveals scores with noise of 0.25"));
        let listed = site.client(&server, "models --json").records();
        assert_eq!(
            [&listed[0]["noise"], &listed[1]["noise"]],
            [&Value::from(0.25), &Value::Null]
        );

        let private = site.client(&server, &input).answers().remove(0);
        let disclosed = site
            .client(&server, &format!("disclose {input} -o proof"))
            .answers();
        for answer in [&private, &disclosed[0]] {
            assert!((0.001..2.0).contains(&distance(answer, &exact)), "{answer}");
            assert_eq!(answer["noise"], 0.25);
        }
        site.bare_client(&format!("verify proof {input}"))
            .fails_with("pass that as --noise");
        site.bare_client(&format!("verify proof {input} --noise 0.1"))
            .fails_with("noise of 0.25, and not 0.1");
        let verified = site.bare_client(&format!("verify proof {input} --noise 0.25"));
        assert!(verified.stderr.contains("only the client that asked"));
        assert_eq!(verified.answers(), disclosed);
        site.client(&server, &format!("{input} --controls chest.dcm"))
            .fails_with("takes no --controls");
    }
}

#[test]
fn small_trees_have_room_for_noise_and_csv_states_it() {
    let site = Site::new();
    site.import("compiler/tests/tables/forest-classes.onnx", "forest.onnx");
    site.import("compiler/tests/tables/forest-classes.csv", "rows.csv");
    site.owner("compile forest.onnx --calibration rows.csv --ignore scores -o forest.onn")
        .succeeds();
    let server = site
        .serve("--model forest.onn,digits --tls optional --protocol layered --noise 0.2,digits=0");
    assert!(server.banner.contains("noise of 0.2 on each probability"));
    assert_eq!(server.banner.matches("noise").count(), 1);
    let table = site.client(&server, "--input rows.csv --csv").succeeds();
    assert!(table.stdout.contains(",noise,"), "{table:?}");

    site.owner("--model forest.onn --noise 1000")
        .fails_with("give at most");
    for (options, words) in [
        ("--noise -1", "expected a standard deviation"),
        ("--noise NaN", "expected a standard deviation"),
        ("--noise 1 --public-weights", "cannot be used with"),
    ] {
        let run = site.owner(options);
        assert!(run.stderr.contains(words), "{run:?}");
    }
}

#[test]
fn a_journal_keeps_answers_with_other_noise_apart() {
    let site = Site::new();
    let mut address = "127.0.0.1:0".to_owned();
    for (noise, is_resumed) in [
        ("", false),
        ("--noise 1", false),
        ("--noise 1", true),
        ("--noise 2", false),
    ] {
        let server = site.serve_on(
            &address,
            &format!("--model digits --protocol layered {noise}"),
        );
        address.clone_from(&server.address);
        let answer = site
            .client(&server, "--input digit.png --json --resume journal")
            .answers()
            .remove(0);
        assert_eq!(answer["resumed"] == true, is_resumed, "{noise}");
    }
}
