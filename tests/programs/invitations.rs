//! The client with a credentials file.

use onn_client::{Client, Error};

use crate::harness::{Run, Site};
use crate::lab::{import_digits, queries_used};

const LAYERED: &str = "--model digits --protocol layered --tls required";
const INVITED: &str = "--credentials lab.credentials --json --image";

#[test]
fn the_file_is_all_that_a_client_needs() {
    let site = Site::new();
    let server = site.serve(LAYERED);
    site.owner(&format!(
        "invite lab --budget 2 --address {}",
        server.address
    ))
    .succeeds();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_tested-client"));
    command
        .env("ONN_CREDENTIALS", site.path("lab.credentials"))
        .env("ONN_CACHE_DIR", site.path("cache"))
        .env("ONN_FORMAT", "json")
        .arg("--image")
        .arg(site.path("digit.png"));
    assert_eq!(Run::of(command).answers()[0]["class"], 7);

    let client = Client::invited(site.path("lab.credentials")).unwrap();
    let mut session = client.with_hint_cache(None).open(None).unwrap();
    assert_eq!(session.queries_left(), Some(1));
    let mut classify = || session.classify_file(site.path("digit.png"));
    assert_eq!(classify().unwrap().classes, [7]);
    assert!(matches!(classify(), Err(Error::BudgetSpent(_))));
}

#[test]
fn each_refusal_names_its_fix() {
    let site = Site::new();
    let elsewhere = Site::new();
    site.owner("invite lab --budget 3").succeeds();
    let server = site.serve(LAYERED);
    let stranger = elsewhere.serve(LAYERED);
    let invited = format!("{INVITED} digit.png");
    site.client(&stranger, &invited)
        .fails_with("is not the server that these credentials are for");
    site.client(&server, "--image digit.png")
        .fails_with("--credentials");
    site.client(&server, "--credentials lost --image digit.png")
        .fails_with("credentials file lost");
    site.client(&server, "--credentials digit.png --image digit.png")
        .fails_with("onn-server invite");

    import_digits(&site, "scans", 0..5);
    let run = site.client(&server, &format!("{INVITED} scans"));
    assert_eq!((run.records().len(), queries_used(&site)), (3, 3));
    run.fails_with("stopped at 3 of 5: the server refused: the budget");

    site.owner("revoke lab").succeeds();
    site.client(&server, &invited).fails_with("revoked");
    site.client(
        &server,
        "daemon --credentials lab.credentials --listen 127.0.0.1:0",
    )
    .fails_with("revoked");
}
