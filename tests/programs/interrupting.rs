//! Ctrl-C in the middle of a batch that has been charged.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, Sender};

use crate::harness::{Run, Server, Site, signal};
use crate::lab::{Daemon, Route, balance, import_digits, queries_used};

/// An address whose first circuit stops half-way. It says when it has, and goes on when told.
fn pausing(server: &Server) -> (String, Receiver<()>, Sender<()>) {
    let (has_stopped, stopped) = mpsc::channel();
    let (resume, resumes) = mpsc::channel();
    let pause = move || _ = (has_stopped.send(()), resumes.recv());
    let route = Route::to(&server.address).after(1_000_000, pause);
    (balance([route]), stopped, resume)
}

#[test]
fn the_client_prints_the_batch_and_asks_for_no_other() {
    let site = Site::new();
    site.invite("lab", 10);
    import_digits(&site, "scans", 0..5);
    let server = site.serve("--model digits");
    let (address, stopped, resume) = pausing(&server);
    let arguments = "--credentials lab.credentials --batch 2 --json --image scans";
    let mut command = site.client_command(&address, arguments);
    let mut client = (command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn())
    .unwrap();
    let mut notes = BufReader::new(client.stderr.take().unwrap()).lines();
    stopped.recv().unwrap();
    signal(client.id(), "INT");
    assert!(notes.next().unwrap().unwrap().contains("finishing"));
    resume.send(()).unwrap();

    let run = Run::from(client.wait_with_output().unwrap());
    assert_eq!((run.code, run.records().len()), (Some(130), 2));
    assert_eq!(notes.next().unwrap().unwrap(), "interrupted at 2 of 5");
    assert_eq!(queries_used(&site), 2);
}

#[test]
fn the_daemon_delivers_the_batch() {
    let site = Site::new();
    site.invite("lab", 10);
    import_digits(&site, "in", 4..5);
    let server = site.serve("--model digits");
    let (address, stopped, resume) = pausing(&server);
    let watch = "--credentials lab.credentials --ahead 0 --watch in --settle 0.1 --json";
    let daemon = Daemon::start(&site, &address, watch);
    stopped.recv().unwrap();
    signal(daemon.id(), "INT");
    daemon.line_with("finishing");
    resume.send(()).unwrap();
    assert_eq!(daemon.record()["class"], 4);
}
