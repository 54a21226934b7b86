//! The daemon's watched folder.

use std::fs::{self, File};

use crate::harness::{Run, Site, signal, wait_until};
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

#[test]
fn a_name_ends_on_the_answer_for_its_last_content() {
    let site = Site::new();
    site.invite("lab", 10);
    let server = site.serve("--model digits --protocol layered");
    fs::create_dir(site.path("in")).unwrap();
    let show = |daemon: &Daemon, digit: u32| {
        site.import(&format!("samples/digits/{digit}.png"), "in/scan.png");
        assert_eq!(daemon.record()["class"], digit);
    };
    let daemon = Daemon::start(&site, &server.address, WATCH);
    for digit in [0, 9, 0] {
        show(&daemon, digit);
    }
    daemon.stop();
    show(&Daemon::start(&site, &server.address, WATCH), 9);
    assert_eq!(queries_used(&site), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_could_not_be_printed_comes_at_the_next_start() {
    let site = Site::new();
    site.invite("lab", 10);
    let server = site.serve("--model digits --protocol layered");
    import_digits(&site, "in", 6..7);
    let arguments = format!("daemon --listen 127.0.0.1:0 {WATCH}");
    let mut command = site.client_command(&server.address, &arguments);
    command.stdout(File::create("/dev/full").unwrap());
    let run = Run::of(command);
    assert!(
        run.code == Some(1) && run.stderr.contains("cannot write"),
        "{run:?}"
    );

    // It needs neither the scan nor the server.
    fs::remove_file(site.path("in/6.png")).unwrap();
    let daemon = Daemon::start(&site, "127.0.0.1:0", WATCH);
    assert_eq!(daemon.record()["class"], 6);
    daemon.stop();
    import_digits(&site, "in", 6..8);
    let daemon = Daemon::start(&site, &server.address, WATCH);
    assert_eq!(daemon.record()["class"], 7);
    assert_eq!(queries_used(&site), 2);
}

#[test]
fn a_folder_that_vanishes_is_reported_and_then_watched_again() {
    let site = Site::new();
    site.invite("lab", 10);
    let server = site.serve("--model digits --protocol layered");
    fs::create_dir(site.path("in")).unwrap();
    let daemon = Daemon::start(&site, &server.address, WATCH);
    fs::remove_dir(site.path("in")).unwrap();
    daemon.line_with("error: in: ");
    wait_until(|| daemon.get("/status").body.contains("cannot watch in"));
    import_digits(&site, "in", 2..3);
    daemon.line_with("can be read again");
    assert_eq!(daemon.record()["class"], 2);
    assert!(daemon.get("/status").json()["problem"].is_null());
}

#[test]
fn a_restart_writes_a_header_only_to_a_new_file() {
    let site = Site::new();
    let server = site.serve("--model digits --protocol layered");
    let headers_after = |digit: u32, file: &str| {
        import_digits(&site, "in", digit..digit + 1);
        let arguments = "daemon --listen 127.0.0.1:0 --watch in --settle 0.1 --csv";
        let output = File::options()
            .create(true)
            .append(true)
            .open(site.path(file));
        let mut command = site.client_command(&server.address, arguments);
        let mut daemon = command
            .stdout(output.unwrap())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let table = || fs::read_to_string(site.path(file)).unwrap();
        wait_until(|| table().contains(&format!("in/{digit}.png")));
        signal(daemon.id(), "TERM");
        daemon.wait().unwrap();
        (
            table().matches("image,class").count(),
            table().lines().count(),
        )
    };
    assert_eq!(headers_after(1, "answers.csv"), (1, 2));
    assert_eq!(headers_after(2, "answers.csv"), (1, 3));
    assert_eq!(headers_after(3, "new.csv"), (1, 2));
}
