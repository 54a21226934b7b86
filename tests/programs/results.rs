//! The client's CSV, journal and completions.

use std::fs;

use serde_json::Value;

use crate::harness::{Run, Site};
use crate::lab::{import_digits, queries_used};

const LAYERED: &str = "--model digits --model chest-xray --protocol layered";
const RESUMING: &str = "--credentials lab.credentials --resume journal --json --image scans";

fn resumed(run: Run) -> Vec<bool> {
    let records = run.succeeds().records();
    records.iter().map(|one| one["resumed"] == true).collect()
}

#[test]
fn a_resumed_batch_pays_only_for_what_is_new() {
    let site = Site::new();
    site.owner("invite lab --budget 2").succeeds();
    let server = site.serve(LAYERED);
    import_digits(&site, "scans", 0..4);
    site.client(&server, RESUMING)
        .fails_with("stopped at 2 of 4");
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(
            site.path("journal").metadata().unwrap().mode() & 0o777,
            0o600
        );
    }
    // As after a crash in the middle of a line.
    site.write(
        "journal",
        fs::read_to_string(site.path("journal")).unwrap() + "{\"key\":\"12",
    );
    site.owner("budget lab 100").succeeds();
    assert_eq!(
        resumed(site.client(&server, RESUMING)),
        [true, true, false, false]
    );

    site.import("samples/digits/9.png", "scans/1.png");
    let expected = site.owner("evaluate digits --json --image scans").answers();
    let answers = site.client(&server, RESUMING).answers();
    let scores = |all: &[Value]| {
        all.iter()
            .map(|one| one["scores"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (scores(&answers), queries_used(&site)),
        (scores(&expected), 5)
    );

    let other = site.serve("--model digits=chest-xray");
    assert_eq!(resumed(site.client(&other, RESUMING)), [false; 4]);
}

#[test]
fn a_reply_that_did_not_decode_is_never_asked_for_again() {
    let site = Site::new();
    site.owner("invite lab").succeeds();
    let server = site.serve(LAYERED);
    import_digits(&site, "scans", 0..1);
    site.client(&server, RESUMING).succeeds();
    let journal = fs::read_to_string(site.path("journal")).unwrap();
    let (start, _) = journal.split_once("\"answer\":").unwrap();
    site.write("journal", format!("{start}\"answer\":null}}\n"));
    site.client(&server, RESUMING)
        .fails_with("do not send this scan again");
    assert_eq!(queries_used(&site), 1);
}

#[test]
fn a_file_that_is_no_journal_is_left_alone() {
    let site = Site::new();
    for (contents, words) in [
        ("image,label", "not a journal"),
        ("{\"onn_answers\":2}\n", "another version"),
        ("{\"onn_answers\":1}\nrubbish\n", "line 2"),
    ] {
        site.write("mine", contents);
        Run::of(site.client_command("127.0.0.1:0", "--resume mine --image digit.png"))
            .fails_with(words);
        assert_eq!(fs::read_to_string(site.path("mine")).unwrap(), contents);
    }
}

#[test]
fn csv_has_one_header_and_no_formula() {
    let site = Site::new();
    let server = site.serve(LAYERED);
    site.import("samples/digits/2.png", "=1+1,\"a\".png");
    let run = site
        .client(&server, "--csv --image digit.png =1+1,\"a\".png")
        .succeeds();
    let [header, seven, two] = run.stdout.lines().collect::<Vec<_>>()[..] else {
        panic!("{run:?}")
    };
    assert!(
        header.starts_with(r#"image,class,label,"score 0","#) && header.ends_with(",round_trips")
    );
    assert!(seven.starts_with(r#""digit.png",7,"7","#), "{seven}");
    assert_eq!(seven.split(',').count(), header.split(',').count());
    assert!(two.starts_with(r#""'=1+1,""a"".png",2,"2","#), "{two}");
}

#[test]
fn completions_name_the_options() {
    let site = Site::new();
    for shell in ["bash", "zsh", "fish"] {
        let run = Run::of(site.client_command("127.0.0.1:0", &format!("completions {shell}")));
        assert!(run.succeeds().stdout.contains("credentials"));
    }
}
