//! The client, when its connection breaks or stalls.

use std::net::TcpListener;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use crate::harness::{Run, Site};
use crate::lab::{Route, balance, import_digits};

const LAYERED: &str = "--model digits --protocol layered";

/// Past the hint and the first answers, and well before the tenth.
const MID_BATCH: u64 = 1_100_000;

#[test]
fn killing_a_replica_in_mid_batch_loses_no_answer() {
    let site = Site::new();
    site.owner("invite lab").succeeds();
    import_digits(&site, "scans", 0..10);
    for (protocol, scans) in [("layered", "scans"), ("circuit", "scans/1.png scans/2.png")] {
        let expected = site
            .owner(&format!("evaluate digits --json --image {scans}"))
            .answers();
        let [doomed, survivor] =
            [(); 2].map(|()| site.serve(&format!("--model digits --protocol {protocol}")));
        // The balancer tries the dead replica once more, as one does until its health check fails.
        let routes = [
            Route::to(&doomed.address).after(MID_BATCH, move || drop(doomed)),
            Route::to("127.0.0.1:0"),
            Route::to(&survivor.address),
        ];
        let arguments = format!("--credentials lab.credentials --batch 2 --json --image {scans}");
        let run = Run::of(site.client_command(&balance(routes), &arguments));
        assert!(
            run.stderr.contains("reconnections to the server: 2"),
            "{run:?}"
        );
        assert_eq!(run.answers(), expected);
    }
}

#[test]
fn a_batch_does_not_go_on_with_another_model() {
    let site = Site::new();
    import_digits(&site, "scans", 0..10);
    let doomed = site.serve(LAYERED);
    let other = site.serve("--model digits=chest-xray");
    let routes = [
        Route::to(&doomed.address).after(MID_BATCH, move || drop(doomed)),
        Route::to(&other.address),
    ];
    Run::of(site.client_command(&balance(routes), "--batch 2 --image scans --json"))
        .fails_with("replaced");
}

#[test]
fn retries_are_bounded() {
    let site = Site::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (sender, calls) = mpsc::channel();
    thread::spawn(move || listener.incoming().try_for_each(|_hung_up| sender.send(())));
    Run::of(site.client_command(&address, "--retries 2 --image digit.png"))
        .fails_with("connection");
    assert_eq!(calls.try_iter().count(), 3);
}

#[test]
fn a_stalled_server_is_tried_twice_and_given_up() {
    let site = Site::new();
    let server = site.serve(LAYERED);
    // In the greeting, and then in the hint.
    let stall =
        |bytes| Route::to(&server.address).after(bytes, || thread::sleep(Duration::from_secs(60)));
    let address = balance([stall(0), stall(100_000)]);
    Run::of(site.client_command(&address, "--timeout 1 --image digit.png"))
        .fails_with("has not replied for 1s");
}

#[test]
fn the_session_runs_to_its_close_while_nobody_reads_the_answers() {
    let site = Site::new();
    site.random_model(0);
    // Long names, so that the answers overflow a pipe.
    let name = format!("{}noise/0.png ", "./".repeat(1900));
    let server = site.serve("--model random.onn --protocol layered");
    let (closes, closed) = mpsc::channel();
    let route = Route::to(&server.address).after(u64::MAX, move || _ = closes.send(()));
    let arguments = format!("--batch 1 --json --image {}", name.repeat(50));
    let mut command = site.client_command(&balance([route]), &arguments);
    let mut client = command.stdout(Stdio::piped()).spawn().unwrap();

    closed.recv_timeout(Duration::from_secs(60)).unwrap();
    assert!(client.try_wait().unwrap().is_none());
    let output = io::read_to_string(client.stdout.take().unwrap()).unwrap();
    assert_eq!(
        (output.lines().count(), client.wait().unwrap().code()),
        (50, Some(0))
    );
}
