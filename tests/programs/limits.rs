//! Limits and deadlines: a client that is greedy or silent hurts only itself.

use std::net::TcpStream;
use std::sync::{Arc, mpsc};
use std::thread;

use tonic::Code::{DeadlineExceeded, OutOfRange, ResourceExhausted, Unavailable};

use crate::harness::{CLOSED, Server, Site, wait_until};
use crate::probe::{Probe, Session, assert_refused};

fn serve(site: &Site, options: &str) -> Arc<Server> {
    for name in ["a", "b", "c"] {
        site.invite(name, 1000);
    }
    Arc::new(site.serve(&format!("{CLOSED} --metrics 127.0.0.1:0 {options}")))
}

/// Starts a batch and stops in the middle of it. The result lets it go on, and checks its answers.
fn hold(mut session: Session, images: usize) -> impl FnOnce() {
    let ((started, has_started), (resume, resumed)) = (mpsc::channel(), mpsc::channel::<()>());
    let pause = move || {
        started.send(()).unwrap();
        _ = resumed.recv();
    };
    let batch = thread::spawn(move || session.classify_with_pause(images, pause).unwrap().len());
    has_started.recv().unwrap();
    move || {
        drop(resume);
        assert_eq!(batch.join().unwrap(), images);
    }
}

#[test]
fn sessions_and_batches_are_limited() {
    let site = Site::new();
    let server = serve(
        &site,
        "--max-sessions 3 --max-client-sessions 2 --max-batch 2",
    );
    let [a, b] = ["a", "b"].map(|name| Probe::invited(&site, &server, name));
    let _held = [a.open().unwrap(), a.open().unwrap()];
    assert_refused(
        a.open(),
        ResourceExhausted,
        "this client has too many sessions",
    );
    let mut session = b.open().unwrap();
    assert_refused(b.open(), ResourceExhausted, "it has too many sessions");
    assert_eq!(b.models().unwrap()[0].batch_limit, 2);
    assert_refused(session.classify(3), OutOfRange, "--batch");
    assert_eq!(site.used("b"), 0);
    wait_until(|| server.metric("onn_sessions") == 2);
    b.open().unwrap().classify(2).unwrap();
}

#[test]
fn calls_that_lead_to_no_query_are_rationed() {
    let site = Site::new();
    let server = serve(&site, "");
    let [a, b] = ["a", "b"].map(|name| Probe::invited(&site, &server, name));
    let refusal = (0..1000).map(|_| a.hint([0; 32])).find(|outcome| {
        outcome
            .as_ref()
            .is_err_and(|status| status.code() == ResourceExhausted)
    });
    assert_refused(refusal.unwrap(), ResourceExhausted, "without a query");
    b.open().unwrap().classify(1).unwrap();
}

#[test]
fn requests_queue_for_memory_and_one_client_cannot_take_it_all() {
    let site = Site::new();
    let server = serve(&site, "--memory-limit 16");
    let open = |name| Probe::invited(&site, &server, name).open().unwrap();
    let largest = Probe::invited(&site, &server, "a").models().unwrap()[0].batch_limit as usize;
    let release = hold(open("a"), largest);
    let mut second = open("a");
    let queued = thread::spawn(move || second.classify(largest).unwrap());
    wait_until(|| server.metric("onn_queued_requests") == 1);
    open("b").classify(largest).unwrap();
    assert_eq!(site.used("a"), largest as u64);
    release();
    assert_eq!(queued.join().unwrap().len(), largest);
    site.owner("--listen 127.0.0.1:0 --model digits --protocol circuit --memory-limit 1")
        .fails_with("--memory-limit");
}

#[test]
fn a_request_that_queues_for_too_long_is_refused_free_of_charge() {
    let site = Site::new();
    let server = serve(&site, "--memory-limit 16 --queue-timeout 100ms");
    let [a, b, c] = ["a", "b", "c"].map(|name| Probe::invited(&site, &server, name));
    let largest = a.models().unwrap()[0].batch_limit as usize;
    let releases = [a, b].map(|probe| hold(probe.open().unwrap(), largest));
    assert_refused(
        c.open().unwrap().classify(largest),
        ResourceExhausted,
        "memory",
    );
    assert_eq!(site.used("c"), 0);
    releases.into_iter().for_each(|release| release());
}

#[test]
fn a_stalled_client_is_dropped_and_an_idle_one_is_told_to_reconnect() {
    let site = Site::new();
    let server = serve(&site, "--stall-timeout 2s --idle-timeout 4s");
    let open = |name| Probe::invited(&site, &server, name).open().unwrap();
    let idle = open("b");
    let watched = server.clone();
    let stall = move || wait_until(|| watched.metric("onn_memory_reserved_bytes") == 0);
    assert_refused(
        open("a").classify_with_pause(1, stall),
        DeadlineExceeded,
        "stalled",
    );
    assert_refused(idle.wait_for_end(), Unavailable, "idle");
    open("a").classify(1).unwrap();
}

#[test]
fn silent_connections_do_not_keep_a_client_out() {
    let site = Site::new();
    let server = serve(&site, "");
    let _silent: Vec<_> = (0..300)
        .map(|_| TcpStream::connect(&server.address).unwrap())
        .collect();
    Probe::invited(&site, &server, "a")
        .open()
        .unwrap()
        .classify(1)
        .unwrap();
}
