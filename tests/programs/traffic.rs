//! What crosses the socket, as a relay sees it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use crate::harness::{PROTOCOLS, Run, Server, Site};

/// The client's run, what it sent and what it received. The relay hangs up after `limit` bytes to it.
fn relayed(site: &Site, server: &Server, arguments: &str, limit: u64) -> (Run, Vec<u8>, Vec<u8>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = site.client_command(&listener.local_addr().unwrap().to_string(), arguments);
    let client = thread::spawn(|| Run::of(command));
    let lab = listener.accept().unwrap().0;
    let owner = TcpStream::connect(&server.address).unwrap();
    // A client that connects again is refused.
    drop(listener);
    let (sent, received) = thread::scope(|scope| {
        let sent = scope.spawn(|| forward(&lab, &owner, u64::MAX));
        let received = forward(&owner, &lab, limit);
        (sent.join().unwrap(), received)
    });
    (client.join().unwrap(), sent, received)
}

fn forward(from: &TcpStream, mut to: &TcpStream, limit: u64) -> Vec<u8> {
    to.set_nodelay(true).unwrap();
    let mut from = from.take(limit);
    let mut seen = Vec::new();
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && to.write_all(&buffer[..length]).is_ok()
    {
        seen.extend_from_slice(&buffer[..length]);
    }
    _ = to.shutdown(Shutdown::Both);
    seen
}

fn total(run: &Run, field: &str) -> f64 {
    run.records()
        .iter()
        .map(|record| record[field].as_f64().unwrap())
        .sum()
}

#[test]
fn reported_bytes_are_the_sockets_and_hold_no_name_or_tag() {
    let site = Site::new();
    site.random_model(1);
    site.import("samples/chest.dcm", "patient-4711.dcm");
    for protocol in PROTOCOLS {
        let server = site.serve(&format!("--model random.onn --protocol {protocol}"));
        let (run, sent, received) = relayed(
            &site,
            &server,
            "--json --batch 4 --image noise patient-4711.dcm",
            u64::MAX,
        );
        let run = run.succeeds();
        for (field, seen) in [("bytes_sent", &sent), ("bytes_received", &received)] {
            // The frames that close the stream come after the last answer.
            assert!(
                (total(&run, field) - seen.len() as f64).abs() < 200.0,
                "{field} of {run:?} against {}",
                seen.len()
            );
        }
        for secret in [&b"patient-4711"[..], b"DRAWN^SAMPLE"] {
            assert!(!sent.windows(secret.len()).any(|bytes| bytes == secret));
        }
    }
}

#[test]
fn a_batch_shares_its_round_trips() {
    let site = Site::new();
    let server = site.serve("--model digits --protocol layered");
    let round_trips = |arguments: &str| {
        total(
            &site
                .client(&server, &format!("--json {arguments}"))
                .succeeds(),
            "round_trips",
        )
    };
    let with_hint = round_trips("--image digit.png");
    let one = round_trips("--image digit.png");
    assert_eq!(with_hint, one + 1.0);
    let four = "--image digit.png digit.png digit.png digit.png";
    assert_eq!(round_trips(four), one);
    assert!(round_trips(&format!("--batch 1 {four}")) >= one + 3.0 * 3.0);
}

#[test]
fn a_broken_connection_fails_the_client_and_not_the_server() {
    let site = Site::new();
    for protocol in PROTOCOLS {
        let server = site.serve(&format!("--model digits --protocol {protocol}"));
        for limit in [0, 500, 50_000] {
            let (run, ..) = relayed(
                &site,
                &server,
                "--retries 0 --json --image digit.png",
                limit,
            );
            assert_eq!(run.stdout, "");
            run.fails_with("server");
        }
        assert_eq!(
            site.client(&server, "--json --image digit.png").answers()[0]["class"],
            7
        );
    }
}
