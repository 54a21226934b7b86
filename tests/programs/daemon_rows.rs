//! Tables through the daemon: its HTTP API and its watched folder.

use std::fs;

use serde_json::{Value, json};

use crate::clinic::{Clinic, HEADER, field, line, table, table_with_scans};
use crate::harness::{PROTOCOLS, Run, Server};
use crate::lab::Daemon;

const WATCH: &str = "--watch in --settle 0.1 --json --id patient";

fn start(clinic: &Clinic, server: &Server, options: &str) -> Daemon {
    let options = format!("--credentials lab.credentials {options}");
    Daemon::start(&clinic.site, &server.address, &options)
}

/// The next answers of a watched folder.
fn answers(daemon: &Daemon, count: usize) -> Vec<Value> {
    let next = |_| daemon.line_with("\"scores\"").parse().unwrap();
    (0..count).map(next).collect()
}

#[test]
fn an_uploaded_table_gets_a_line_for_each_row() {
    // The first is longer than the daemon's queue.
    for (protocol, rows) in PROTOCOLS.into_iter().rev().zip([1500, 5]) {
        let clinic = Clinic::new();
        (clinic.site).write("t.csv", table(0..rows) + "old,130,1.5,male\n");
        let server = clinic.serve_under(protocol, "");
        let daemon = start(&clinic, &server, "");
        let response = daemon.upload(&clinic.site, &["t.csv"], &[("id", "patient")]);
        let mut lines = response.lines();
        let misfit = lines.pop().unwrap();
        assert_eq!(response.status, 200);
        assert_eq!(field(&lines, "scores"), clinic.scores(0..rows));
        assert_eq!(lines[4]["id"], "patient-4");
        assert!(
            misfit["error"]
                .as_str()
                .unwrap()
                .starts_with("column \"age\"")
        );
        assert_eq!(
            json!([misfit["row"], misfit["id"]]),
            json!([rows + 1, "old"])
        );
        assert_eq!(clinic.site.used("lab"), u64::from(rows) + 1);
        let status = daemon.get("/status").json();
        assert_eq!(status["model"]["table"]["columns"][2]["name"], "sex");
    }
}

#[test]
fn the_status_of_an_upload_shows_no_misfit_and_a_refusal_costs_nothing() {
    let clinic = Clinic::new();
    let site = &clinic.site;
    site.owner("budget lab 3").succeeds();
    site.write("short.csv", "age,sex\n50,male\n");
    site.write("long.csv", HEADER.to_owned() + &line(0).repeat(100_001));
    site.write("misfit.csv", HEADER.to_owned() + "old,130,1.5,male\n");
    site.write("t.csv", table(0..600));
    let server = clinic.serve("");
    let daemon = start(&clinic, &server, "");
    for (file, status, words, used) in [
        ("short.csv", 422, "no column", 0),
        ("digit.png", 422, "risk reads tables", 0),
        ("long.csv", 413, "100000 rows", 0),
        ("misfit.csv", 200, "outside", 1),
        ("t.csv", 200, "budget", 3),
        ("t.csv", 402, "budget", 3),
    ] {
        let response = daemon.upload(site, &[file], &[]);
        let lines = response.lines();
        let error = lines.last().unwrap()["error"].as_str().unwrap();
        assert!(
            response.status == status && error.contains(words),
            "{file}: {error}"
        );
        assert_eq!(lines.len(), if file == "t.csv" { 600 } else { 1 });
        assert_eq!(site.used("lab"), used);
    }
}

#[test]
fn an_uploaded_table_can_name_only_the_scans_that_come_with_it() {
    let clinic = Clinic::with_scans();
    let site = &clinic.site;
    site.import("samples/digits/2.png", "2.png");
    site.import("samples/digits/3.png", "3.png");
    let local = site.path("digit.png");
    let names = [
        "scans/2.png",
        "digit.png",
        local.to_str().unwrap(),
        "a/3.png",
        "b/3.png",
    ];
    site.write("t.csv", table_with_scans(&Vec::from_iter((0..).zip(names))));
    let server = clinic.serve("");
    let daemon = start(&clinic, &server, "");
    let fields = [("column", "scan")];
    let lines = daemon
        .upload(site, &["2.png", "t.csv", "3.png"], &fields)
        .lines();
    assert_eq!(lines[0]["scores"], clinic.scores_with_scan(0, "2.png"));
    assert_eq!(
        field(&lines[1..], "error"),
        ["the image did not come with the table"; 4]
    );
    assert_eq!(
        daemon
            .upload(site, &["2.png", "t.csv", "2.png"], &fields)
            .status,
        400
    );
    assert_eq!(site.used("lab"), 1);
}

#[test]
fn a_watched_table_is_answered_once_and_then_only_where_it_changes() {
    let clinic = Clinic::new();
    let site = &clinic.site;
    let server = clinic.serve("");
    let save = |contents: String| {
        site.write("t.part", contents);
        fs::rename(site.path("t.part"), site.path("in/t.csv")).unwrap();
    };
    site.write("in/t.csv", table(0..1100));
    let daemon = start(&clinic, &server, WATCH);
    assert_eq!(
        field(&answers(&daemon, 1100), "scores"),
        clinic.scores(0..1100)
    );

    // The new row comes first, and so moves all the others.
    let grown = table(0..1100).replace(HEADER, &(HEADER.to_owned() + &line(2000)));
    save(grown.clone());
    assert_eq!(field(&answers(&daemon, 1), "scores"), clinic.scores([2000]));
    save(grown.replace(&line(5), &line(3000).replace("patient-3000", "patient-5")));
    assert_eq!(field(&answers(&daemon, 1), "scores"), clinic.scores([3000]));
    daemon.stop();

    // An id ends on the answer for its present values.
    save(grown + &line(4000));
    let daemon = start(&clinic, &server, WATCH);
    let last = answers(&daemon, 2);
    assert_eq!(field(&last, "scores"), clinic.scores([5, 4000]));
    assert_eq!(last[0]["resumed"], true);
    assert_eq!(site.used("lab"), 1103);
}

#[test]
fn a_half_written_row_waits_for_its_line_break() {
    let clinic = Clinic::new();
    let site = &clinic.site;
    let whole = "patient,age,sex,marker\na,20,female,10.25\nb,21,male,11.25\n";
    site.write("in/t.csv", whole.strip_suffix("5\n").unwrap());
    let server = clinic.serve("");
    let daemon = start(&clinic, &server, WATCH);
    daemon.line_with("half-written");
    site.write("in/only.csv", table(0..1).trim_end());
    assert!(daemon.line_with("only.csv").contains("half-written"));
    assert_eq!(site.used("lab"), 1);
    site.write("in/t.csv", whole);
    let second: Value = daemon.line_with("\"id\":\"b\"").parse().unwrap();
    assert_eq!(second["scores"], clinic.scores([1])[0]);
    assert_eq!(site.used("lab"), 2);
}

#[test]
fn a_watched_row_waits_for_the_scan_that_it_names() {
    let clinic = Clinic::with_scans();
    (clinic.site).write("in/t.csv", table_with_scans(&[(0, "late.png")]));
    let server = clinic.serve("");
    let daemon = start(&clinic, &server, &format!("{WATCH} --column scan"));
    daemon.line_with("in/late.png");
    clinic.site.import("samples/digit.png", "in/late.png");
    assert_eq!(
        answers(&daemon, 1)[0]["scores"],
        clinic.scores_with_scan(0, "digit.png")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn rows_that_could_not_be_printed_wait_in_the_journal_without_their_cells() {
    let clinic = Clinic::new();
    let site = &clinic.site;
    site.write("in/t.csv", format!("{HEADER}patient-9,50,1.5,unheard-of\n"));
    let server = clinic.serve("");
    let watch = "--watch in --settle 0.1 --csv --id patient --resume journal";
    let arguments = format!("daemon --listen 127.0.0.1:0 --credentials lab.credentials {watch}");
    let mut command = site.client_command(&server.address, &arguments);
    command.stdout(fs::File::create("/dev/full").unwrap());
    assert_eq!(Run::of(command).code, Some(1));
    let journal = fs::read_to_string(site.path("journal")).unwrap();
    assert!(
        !journal.contains("patient-") && !journal.contains("unheard-of"),
        "{journal}"
    );

    fs::remove_file(site.path("in/t.csv")).unwrap();
    let row = start(&clinic, &server, watch).line_with("in/t.csv");
    assert!(
        row.contains("patient-9") && row.contains("unheard-of"),
        "{row}"
    );
}
