//! Controls, which tie private answers to a fingerprint.

use onn_model::{Model, Parameters};
use serde_json::Value;

use crate::harness::{CLOSED, Run, Server, Site, in_repository, signal, wait_until};
use crate::lab::{Daemon, import_digits};
use crate::proofs::fingerprint;
use crate::relay::Relay;

/// With four `private` scans and six `controls`, and the option that names the fingerprint of `digits`.
fn site(budget: u64) -> (Site, String) {
    let site = Site::new();
    site.invite("lab", budget);
    import_digits(&site, "private", 0..4);
    import_digits(&site, "controls", 4..10);
    let expect = format!("--expect {}", fingerprint(&site, "digits"));
    (site, expect)
}

/// A real server of `digits`, with each weight of its first layer moved by one place.
fn altered_server(site: &Site) -> Server {
    let model = Model::load(&in_repository("server/models/digits.onn")).unwrap();
    let mut weights = model.weights().clone();
    let Parameters::Sum(first) = &mut weights.stages[0] else {
        panic!("it starts with a sum")
    };
    let fan_in = model.plan().ops[0].sum().unwrap().terms[0].fan_in();
    first.kernels[0]
        .chunks_mut(fan_in)
        .for_each(|line| line.rotate_left(1));
    let altered = Model::new(model.plan().clone(), weights).unwrap();
    altered.save(&site.path("altered.onn")).unwrap();
    site.serve("--model digits=altered.onn --protocol layered --tls required --reveal scores")
}

#[test]
fn controls_that_match_are_spent_and_stay_out_of_the_answers() {
    let (site, expect) = site(100);
    let server = site.serve(CLOSED);
    site.write("private/2a.png", "no image");
    let run = site.invited(
        "lab",
        &server,
        &format!("--input private --controls controls {expect} --json --batch 3"),
    );
    assert!(
        run.stderr.contains("6 of 6 controls matched") && run.stderr.contains("39.4% or more"),
        "{run:?}"
    );
    let classes = Vec::from_iter(
        run.records()
            .into_iter()
            .map(|mut record| record["class"].take()),
    );
    assert_eq!(classes, [0, 1, 2, 3]);
    assert_eq!(site.used("lab"), 4 + 2 * 6);

    site.import("samples/digits/1.png", "controls/new.png");
    let again = site
        .invited(
            "lab",
            &server,
            &format!("--input private/0.png --controls controls {expect}"),
        )
        .succeeds();
    assert!(
        again.stderr.contains("left out: 6") && again.stderr.contains("1 of 1 controls matched"),
        "{again:?}"
    );
}

#[test]
fn a_run_that_cannot_be_checked_sends_nothing() {
    let (site, expect) = site(15);
    let server = site.serve(CLOSED);
    let other = "0".repeat(64);
    for (options, words) in [
        (
            format!("--input private --expect {other}"),
            "not the one that is expected",
        ),
        (
            format!("--input private controls/9.png --controls controls {expect}"),
            "9.png: this control is also among the private",
        ),
        (
            format!("--input private --controls controls {expect}"),
            "needs 16, and the budget has 15",
        ),
    ] {
        site.invited("lab", &server, &format!("{options} --json"))
            .fails_with(words);
    }
    assert_eq!(site.used("lab"), 0);
    site.invited(
        "lab",
        &server,
        &format!("--input private/0.png --controls controls {expect}"),
    )
    .succeeds();
}

#[test]
fn a_server_that_changes_one_layer_and_claims_the_fingerprint_is_caught() {
    let (site, expect) = site(100);
    let honest = site.serve(CLOSED);
    let altered = altered_server(&site);
    let run = |address: &str, controls: &str| {
        Run::of(site.client_command(
            address,
            &format!("--input private {expect} --json {controls}"),
        ))
    };
    let relay = Relay::new(&altered, site.credentials("lab"));
    run(&relay.address, "").fails_with("not the one that is expected");

    relay.vouch_with(&honest, &honest);
    run(&relay.address, "").succeeds();
    run(&relay.address, "--controls controls/4.png controls/5.png")
        .fails_with("0 of 2 controls matched");

    relay.vouch_with(&honest, &altered);
    run(&relay.address, "--controls controls/6.png").fails_with("no valid proof for 1");
}

#[test]
fn the_daemon_draws_controls_and_shows_the_verdict() {
    let (site, expect) = site(100);
    let honest = site.serve(CLOSED);
    let altered = altered_server(&site);
    let relay = Relay::new(&honest, site.credentials("lab"));
    relay.vouch_with(&honest, &honest);
    let options = format!("{expect} --controls controls --control-rate 100% --prove-every 0.1");
    let controls = |daemon: &Daemon| -> Value { daemon.get("/status").json()["controls"].take() };

    let daemon = Daemon::start(&site, &relay.address, &options);
    let answers = daemon
        .classify(&site, &["private/0.png", "private/1.png"])
        .lines();
    assert_eq!(
        Vec::from_iter(answers.iter().map(|answer| &answer["class"])),
        [0, 1]
    );
    daemon.classify(&site, &["private/2.png"]);
    wait_until(|| controls(&daemon)["matched"] == 3);
    assert_eq!(
        [&controls(&daemon)["left"], &controls(&daemon)["failed"]],
        [&Value::from(3), &false.into()]
    );
    daemon.stop();

    relay.lead_to(&altered);
    let daemon = Daemon::start(&site, &relay.address, &options);
    let used = site.used("lab");
    let unspent = [
        "controls/4.png",
        "controls/5.png",
        "controls/6.png",
        "controls/7.png",
        "controls/8.png",
        "controls/9.png",
    ];
    daemon.classify(&site, &["private/0.png", "private/1.png"]);
    wait_until(|| controls(&daemon)["mismatched"] == 2);
    // The last is drawn once it has come as a private sample, and so is never disclosed.
    daemon.classify(&site, &unspent);
    wait_until(|| controls(&daemon)["waiting"] == 0 && site.used("lab") == used + 6 + 7);
    assert_eq!(
        [
            &controls(&daemon)["mismatched"],
            &controls(&daemon)["failed"]
        ],
        [&Value::from(2), &true.into()]
    );
    signal(daemon.id(), "TERM");
    daemon.line_with("error: 0 of 2 controls matched");
}

#[test]
fn lone_samples_are_followed_by_decoys_and_the_last_are_proved_at_the_end() {
    let (site, expect) = site(1000);
    let server = site.serve(CLOSED);
    let options =
        format!("--credentials lab.credentials {expect} --controls controls --control-rate 50%");
    let daemon = Daemon::start(&site, &server.address, &options);
    let mut asked = 0;
    wait_until(|| {
        daemon.classify(&site, &["private/0.png"]);
        asked += 1;
        daemon.get("/status").json()["controls"]["left"] == 0
    });
    wait_until(|| daemon.get("/status").json()["controls"]["waiting"] == 6);
    daemon.stop();
    assert_eq!(site.used("lab"), asked + 2 * 6);
}

#[test]
fn a_private_row_is_known_in_a_table_with_other_columns() {
    let site = Site::new();
    site.import("samples/patients.csv", "patients.csv");
    let table = std::fs::read_to_string(site.path("patients.csv")).unwrap();
    let reversed_without_id =
        |line: &str| Vec::from_iter(line.rsplit(',').take(30)).join(";") + "\n";
    let controls = String::from_iter(table.lines().take(2).map(reversed_without_id));
    site.write("controls.csv", controls.replace(' ', "_").replace('.', ","));
    let server = site.serve("--model breast-cancer");
    let expect = fingerprint(&site, "breast-cancer");
    let options = format!("--expect {expect} --controls controls.csv --json");
    (site.client(&server, &format!("--input patients.csv {options}")))
        .fails_with("also among the private samples");
    site.write(
        "others.csv",
        String::from_iter(
            table
                .split_inclusive('\n')
                .filter(|line| !line.starts_with("P1,")),
        ),
    );
    site.client(&server, &format!("--input others.csv {options}"))
        .succeeds();
}
