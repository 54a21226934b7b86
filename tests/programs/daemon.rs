//! The daemon's sessions and its HTTP API.

use std::sync::mpsc;
use std::{iter, thread};

use serde_json::Value;

use crate::harness::{Run, Site};
use crate::lab::{Daemon, Route, balance, import_digits, queries_used};

const LAYERED: &str = "--model digits --protocol layered";

#[test]
fn a_circuit_in_hand_answers_in_one_small_round_trip_while_another_downloads() {
    let site = Site::new();
    let server = site.serve("--model digits");
    // The second connection stops in the middle of its circuit.
    let ((has_stopped, stopped), (_resume, resumes)) = (mpsc::channel(), mpsc::channel::<()>());
    let stall = move || _ = (has_stopped.send(()), resumes.recv());
    let routes = [
        Route::to(&server.address),
        Route::to(&server.address).after(1_000_000, stall),
    ];
    let daemon = Daemon::start(&site, &balance(routes), "");
    stopped.recv().unwrap();
    daemon.await_status("circuits_ahead", 1);

    let answer = daemon.classify(&site, &["digit.png"]).json();
    let reference = site
        .owner("evaluate digits --json --image digit.png")
        .answers();
    assert_eq!(answer["scores"], reference[0]["scores"]);
    assert_eq!(answer["round_trips"], 1);
    let bytes = |field: &str| answer[field].as_u64().unwrap();
    assert!(
        bytes("bytes_sent") + bytes("bytes_received") < 500_000,
        "{answer}"
    );
    assert!(bytes("bytes_ahead") > 10_000_000);
}

#[test]
fn transfers_are_made_while_idle_as_far_as_the_server_has_room() {
    let site = Site::new();
    let reference = site
        .owner("evaluate digits --json --image digit.png")
        .answers();
    let server = site.serve(LAYERED);
    let sent = |options: &str, prepared| {
        let daemon = Daemon::start(&site, &server.address, options);
        let mut answer = Value::Null;
        // The second answer owes nothing to the set-up.
        for _ in 0..2 {
            daemon.await_status("circuits_ahead", prepared);
            answer = daemon.classify(&site, &["digit.png"]).json();
            assert_eq!(answer["scores"], reference[0]["scores"]);
        }
        answer["bytes_sent"].as_u64().unwrap()
    };
    assert!(3 * sent("", 2) < 2 * sent("--ahead 0", 0));

    let server = site.serve(&format!("{LAYERED} --memory-limit 8"));
    let client = onn_client::Client::connect(&server.address)
        .unwrap()
        .with_hint_cache(None);
    let mut sessions = Vec::from_iter((0..6).map(|_| client.open(None).unwrap()));
    let prepared = Vec::from_iter(
        sessions
            .iter_mut()
            .map(|session| session.fetch_ahead().unwrap()),
    );
    assert!(prepared[0] && !prepared[5]);
    // By the first session's second answer, the server has freed what its first used.
    for index in [5, 0, 0] {
        let answer = sessions[index]
            .classify_file(site.path("digit.png"))
            .unwrap();
        assert_eq!(serde_json::json!(answer.scores), reference[0]["scores"]);
    }
    assert!(sessions[5].fetch_ahead().unwrap());
}

#[test]
fn callers_at_once_each_get_their_own_answers() {
    let site = Site::new();
    site.random_model(3);
    let expected = site
        .owner("evaluate random.onn --json --image noise")
        .answers();
    for protocol in crate::harness::PROTOCOLS {
        let server = site.serve(&format!(
            "--model random.onn --reveal scores --protocol {protocol}"
        ));
        let daemon = Daemon::start(&site, &server.address, "");
        let call = |first: usize| {
            let wanted = &expected[first..];
            let files: Vec<_> = wanted
                .iter()
                .map(|one| one["image"].as_str().unwrap())
                .collect();
            let response = daemon.classify(&site, &files);
            let scores = |line| serde_json::from_str::<Value>(line).unwrap()["scores"].take();
            let scores: Vec<_> = response.body.lines().map(scores).collect();
            assert!(
                scores.iter().eq(wanted.iter().map(|one| &one["scores"])),
                "{response:?}"
            );
        };
        thread::scope(|scope| (0..5).for_each(|first| _ = scope.spawn(move || call(first))));
        daemon.stop();
    }
}

#[test]
fn other_sites_and_rebound_names_are_refused() {
    let site = Site::new();
    let server = site.serve(LAYERED);
    let daemon = Daemon::start(&site, &server.address, "--allow-host lab");
    for (headers, status) in [
        (
            "Host: localhost:8080\nOrigin: http://localhost:8080\nSec-Fetch-Site: same-origin",
            200,
        ),
        ("Host: [::1]:1", 200),
        ("Host: LAB:7451", 200),
        (
            "Host: rebound.example:7451\nOrigin: http://rebound.example:7451",
            403,
        ),
        ("Host: localhost.example", 403),
        ("Host: 127.0.0.1.example", 403),
        ("Host: 0.0.0.0:7451", 403),
        ("Accept: */*", 403),
        ("Host: localhost:7451\nOrigin: http://other.example", 403),
        ("Host: localhost:7451\nOrigin: http://localhost:3000", 403),
        ("Host: localhost:7451\nOrigin: null", 403),
        ("Host: localhost:7451\nSec-Fetch-Site: same-site", 403),
    ] {
        let response = daemon.post(&site, &["digit.png"], headers);
        assert_eq!(response.status, status, "{headers}");
        assert!(!response.head.contains("access-control"));
    }
    let page = daemon.get("/");
    assert!(page.head.contains("default-src 'none'") && page.body.contains("It never learns"));
    Run::of(site.client_command(&server.address, "daemon --listen 0.0.0.0:0"))
        .fails_with("--in-container");
}

#[test]
fn bad_requests_are_explained_and_cost_nothing() {
    let site = Site::new();
    site.owner("invite lab --budget 3").succeeds();
    let server = site.serve(LAYERED);
    let daemon = Daemon::start(&site, &server.address, "--credentials lab.credentials");
    site.write("notes.txt", "no scan");
    let post = |rest| {
        daemon.request(
            &format!("POST /classify HTTP/1.1\nHost: localhost\n{rest}"),
            &[],
        )
    };
    for (response, status, words) in [
        (daemon.classify(&site, &["notes.txt"]), 422, "not a PNG"),
        (daemon.classify(&site, &[]), 400, "curl -F"),
        (
            daemon.classify(&site, &["notes.txt"; 257]),
            413,
            "256 scans",
        ),
        (post("Content-Length: 0"), 400, "curl -F"),
        (post("Content-Length: 999999999"), 413, "128 MiB"),
        (daemon.get("/classify"), 405, "POST"),
        (daemon.get("/other"), 404, "/classify"),
    ] {
        assert!(
            response.status == status && response.body.contains(words),
            "{response:?}"
        );
    }
    assert_eq!(queries_used(&site), 0);

    // What the budget still covers is answered.
    import_digits(&site, ".", 1..5);
    let mixed = daemon.classify(&site, &["1.png", "notes.txt", "2.png", "3.png", "4.png"]);
    let class = |line| serde_json::from_str::<Value>(line).unwrap()["class"].as_u64();
    let classes: Vec<_> = mixed.body.lines().map(class).collect();
    assert_eq!(
        (mixed.status, classes),
        (200, vec![Some(1), None, Some(2), Some(3), None])
    );
    let spent = daemon.classify(&site, &["4.png"]);
    assert!(
        spent.status == 402 && spent.body.contains("budget"),
        "{spent:?}"
    );
    site.owner("budget lab 4").succeeds();
    assert_eq!(daemon.classify(&site, &["4.png"]).json()["class"], 4);
}

#[test]
fn the_daemon_outlives_its_server_and_follows_a_new_model() {
    let site = Site::new();
    let first = site.serve(LAYERED);
    let second = site.serve("--model digits=chest-xray");
    let (open, opened) = mpsc::channel::<String>();
    // Until a server is named, the balancer has nowhere to go. Nothing can listen on port 0.
    let mut target = String::from("127.0.0.1:0");
    let routes = iter::repeat_with(move || {
        target = opened.try_iter().last().unwrap_or(target.clone());
        Route::to(&target)
    });
    let daemon = Daemon::start(&site, &balance(routes), "--retries 1");
    assert_eq!(daemon.classify(&site, &["digit.png"]).status, 503);

    open.send(first.address.clone()).unwrap();
    daemon.await_status("connected", true);
    assert_eq!(daemon.classify(&site, &["digit.png"]).json()["class"], 7);

    open.send(second.address.clone()).unwrap();
    drop(first);
    daemon.line_with("demonstration");
    let reference = site
        .owner("evaluate chest-xray --json --image chest.dcm")
        .answers();
    assert_eq!(
        daemon.classify(&site, &["chest.dcm"]).json()["label"],
        reference[0]["label"]
    );
}
