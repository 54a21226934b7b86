//! The daemon's watched folder.

use std::fs;

use crate::harness::{Run, Site};
use crate::lab::{Daemon, import_digits, queries_used};

const WATCH: &str = "--credentials lab.credentials --watch in --settle 0.1 --json";

#[test]
fn each_scan_is_paid_for_once_when_it_is_whole_even_across_restarts() {
    let site = Site::new();
    site.owner("invite lab").succeeds();
    let server = site.serve("--model digits --protocol layered");
    import_digits(&site, "in", 1..2);
    let daemon = Daemon::start(&site, &server.address, WATCH);
    let expect = |daemon: &Daemon, image: &str, class: u32| {
        let record = daemon.record();
        assert!(
            record["image"] == image && record["class"] == class,
            "{record}"
        );
    };
    expect(&daemon, "in/1.png", 1);
    // The journal is out of reach of those who can write to the folder.
    let files = |folder| site.path(folder).read_dir().unwrap().count();
    assert_eq!((files("in"), files("state/journals")), (1, 1));
    let second = format!("daemon --listen 127.0.0.1:0 {WATCH}");
    Run::of(site.client_command(&server.address, &second)).fails_with("another onn-client");

    let seven = fs::read(site.path("digit.png")).unwrap();
    site.import("samples/digits/4.png", "in/4.png.part");
    site.write("in/day 2/slow.png", &seven[..seven.len() / 2]);
    daemon.line_with("cut short");
    site.write("in/day 2/slow.png", &seven);
    expect(&daemon, "in/day 2/slow.png", 7);
    assert_eq!(queries_used(&site), 2);
    daemon.stop();

    // Of these, only the changed scan is new.
    site.import("samples/digits/1.png", "in/copy.png");
    site.import("samples/digits/3.png", "in/day 2/slow.png");
    let daemon = Daemon::start(&site, &server.address, WATCH);
    expect(&daemon, "in/copy.png", 1);
    expect(&daemon, "in/day 2/slow.png", 3);
    fs::rename(site.path("in/4.png.part"), site.path("in/4.png")).unwrap();
    expect(&daemon, "in/4.png", 4);
    assert_eq!(queries_used(&site), 4);
}

#[test]
fn a_scan_that_was_refused_is_sent_again_later() {
    let site = Site::new();
    site.owner("invite lab --budget 0").succeeds();
    let server = site.serve("--model digits --protocol layered");
    import_digits(&site, "in", 5..6);
    let daemon = Daemon::start(&site, &server.address, WATCH);
    daemon.line_with("budget");
    site.owner("budget lab 1").succeeds();
    assert_eq!(daemon.record()["class"], 5);
}
