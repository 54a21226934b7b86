//! What users get wrong, and what goes wrong around them.

use std::io::{self, Write};
use std::net::TcpListener;
use std::{fs, thread};

use crate::harness::{Run, Site};

#[test]
fn a_broken_file_is_named_and_the_rest_are_answered() {
    let site = Site::new();
    let server = site.serve("--model digits --protocol layered");
    site.import("samples/digits/1.png", "scans/a.png");
    site.write(
        "scans/b.png",
        &fs::read(site.path("digit.png")).unwrap()[..100],
    );
    site.import("samples/digits/3.png", "scans/c");
    site.write("scans/.DS_Store", [0; 16]);
    for run in [
        site.client(&server, "--json --image scans"),
        site.owner("evaluate digits --json --image scans"),
    ] {
        let classes: Vec<_> = run
            .records()
            .iter()
            .map(|record| record["class"].clone())
            .collect();
        assert_eq!(classes, [1, 3]);
        run.fails_with("b.png");
    }
}

#[test]
fn the_client_explains_its_failures() {
    let site = Site::new();
    let server = site.serve("");
    site.client(&server, "--image missing.png")
        .fails_with("missing.png");
    site.client(&server, "--model teeth --image digit.png")
        .fails_with("choose from digits, chest-xray");
    Run::of(site.client_command("localhost", "--image digit.png")).fails_with("HOST:PORT");

    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = other.local_addr().unwrap().to_string();
    let web_server = thread::spawn(move || {
        other
            .accept()?
            .0
            .write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    });
    Run::of(site.client_command(&address, "--image digit.png")).fails_with("server");
    web_server.join().unwrap().unwrap();
    // Nothing can listen on port 0.
    Run::of(site.client_command("127.0.0.1:0", "--image digit.png"))
        .fails_with("cannot reach 127.0.0.1:0");
}

#[test]
fn the_server_refuses_to_start_wrongly() {
    let site = Site::new();
    site.random_model(0);
    site.write("cut.onn", &fs::read(site.path("random.onn")).unwrap()[..60]);
    for (arguments, words) in [
        ("--model missing.onn", "missing.onn"),
        ("--model cut.onn", "damaged"),
        ("--model random.onn --model ./random.onn", "NAME=FILE"),
        ("--model digits --reveal top:11", "top:K"),
    ] {
        site.owner(&format!("--listen 127.0.0.1:0 {arguments}"))
            .fails_with(words);
    }
    site.owner("--listen 0.0.0.0:0 --tls optional --model missing.onn")
        .fails_with("loopback addresses only");
    let running = site.serve("--model random.onn");
    site.owner(&format!("--listen {}", running.address))
        .fails_with("cannot listen");
}

#[test]
fn a_closed_pipe_ends_the_client_quietly() {
    let site = Site::new();
    let server = site.serve("--model digits --protocol layered");
    let mut command = site.client_command(&server.address, "--json --image digit.png");
    let (_, writer) = io::pipe().unwrap();
    command.stdout(writer);
    let run = Run::of(command);
    // A program that another test is starting can hold the pipe open for a moment.
    assert!(
        matches!(run.code, Some(0 | 1)) && run.stderr.is_empty(),
        "{run:?}"
    );
}

#[test]
fn a_server_cannot_steer_the_terminal() {
    let site = Site::new();
    site.random_model(0);
    let server = site.serve("--model \u{1b}[2J=random.onn");
    for arguments in ["models", "--image noise", "--model other --image noise"] {
        let Run { stdout, stderr, .. } = site.client(&server, arguments);
        let text = stdout + &stderr;
        assert!(
            text.contains(r"\u{1b}[2J") && !text.contains('\u{1b}'),
            "{text:?}"
        );
    }
}
