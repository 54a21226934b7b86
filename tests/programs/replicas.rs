//! Servers that share a ledger in Redis or Valkey. These tests need `redis-server` or
//! `valkey-server` on the path, and run by `cargo test --release -- --ignored replicas`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use tonic::Code::{Unauthenticated, Unavailable};

use crate::budgets::race;
use crate::harness::{CLOSED, Server, Site, wait_until};
use crate::probe::{Probe, assert_refused};

const DURABLE: &str = "--appendonly yes --appendfsync always";

/// A store on a socket in the site's folder. Dropping it is a `kill -9`.
struct Store(Child);

impl Store {
    fn start(site: &Site, options: &str) -> Self {
        let folder = site.path("store");
        let socket = site.path("store.sock");
        fs::create_dir_all(&folder).unwrap();
        _ = fs::remove_file(&socket);
        let start = |program| {
            let mut command = Command::new(program);
            command.args(["--port", "0", "--unixsocket"]).arg(&socket);
            command
                .args(options.split_whitespace())
                .current_dir(&folder);
            command.stdout(Stdio::null()).spawn()
        };
        let store = Self(
            start("valkey-server")
                .or_else(|_| start("redis-server"))
                .unwrap(),
        );
        wait_until(|| !site.owner("clients").stderr.contains("cannot reach"));
        store
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn site() -> Site {
    with_store(Site::new())
}

fn with_store(mut site: Site) -> Site {
    let url = format!("redis+unix://{}", site.path("store.sock").display());
    site.set_variable("ONN_REDIS", &url);
    site
}

fn is_healthy(site: &Site, server: &Server) -> bool {
    site.owner(&format!("health --listen {}", server.address))
        .code
        == Some(0)
}

#[test]
#[ignore = "needs Redis"]
fn two_replicas_share_one_budget_and_its_revocation() {
    let site = site();
    let _store = Store::start(&site, DURABLE);
    site.invite("lab", 60);
    let replicas = [site.serve(CLOSED), site.serve(CLOSED)];
    assert_eq!(race(&site, &replicas), 60);
    assert_eq!(site.used("lab"), 60);
    assert!(!site.path("state/ledger.sqlite").exists());
    site.owner("invite lab -o again")
        .fails_with("already invited");

    site.owner("budget lab 1000000000000").succeeds();
    for replica in &replicas {
        site.invited("lab", replica, "--image digit.png").succeeds();
    }
    let open = |replica| Probe::invited(&site, replica, "lab").open().unwrap();
    let sessions = replicas.each_ref().map(open);
    site.owner("revoke lab").succeeds();
    for session in sessions {
        assert_refused(session.wait_for_end(), Unauthenticated, "revoked");
    }
    site.owner("invite lab -o new.credentials").succeeds();
    site.invited("new", &replicas[0], "--image digit.png")
        .succeeds();
    site.invited("lab", &replicas[0], "--image digit.png")
        .fails_with("new invitation");
    assert_eq!(site.owner("clients --json").records().len(), 1);
}

#[test]
#[ignore = "needs Redis"]
fn queries_stop_with_the_store_and_resume_where_they_were() {
    let site = site();
    let store = Store::start(&site, DURABLE);
    site.invite("lab", 5);
    site.invite("gone", 5);
    let server = site.serve(CLOSED);
    let mut session = Probe::invited(&site, &server, "lab").open().unwrap();
    session.classify(2).unwrap();
    site.owner("revoke gone").succeeds();

    drop(store);
    assert_refused(session.classify(1), Unavailable, "store");
    let late = site.serve(CLOSED);
    for server in [&server, &late] {
        assert_refused(
            Probe::invited(&site, server, "lab").open(),
            Unavailable,
            "store",
        );
        wait_until(|| !is_healthy(&site, server));
    }

    let store = Store::start(&site, DURABLE);
    for server in [&server, &late] {
        wait_until(|| is_healthy(&site, server));
        assert_eq!(
            Probe::invited(&site, server, "lab").models().unwrap()[0].queries_left,
            Some(3)
        );
        assert_refused(
            Probe::invited(&site, server, "gone").open(),
            Unauthenticated,
            "revoked",
        );
    }

    drop(store);
    wait_until(|| !is_healthy(&site, &server));
    fs::remove_dir_all(site.path("store")).unwrap();
    let _empty = Store::start(&site, DURABLE);
    wait_until(|| is_healthy(&site, &server));
    for name in ["lab", "gone"] {
        assert_refused(
            Probe::invited(&site, &server, name).open(),
            Unauthenticated,
            "not know",
        );
    }
}

#[test]
#[ignore = "needs Redis"]
fn a_store_that_could_go_back_or_is_anothers_is_refused() {
    let site = site();
    let _snapshots_only = Store::start(&site, "");
    site.owner("--listen 127.0.0.1:0")
        .fails_with("onn-server init");
    site.owner("init").succeeds();
    site.owner("--listen 127.0.0.1:0")
        .fails_with("--appendfsync always");
    site.owner("invite lab").fails_with("--appendfsync always");
    site.owner("invite lab --redis-unchecked").succeeds();
    site.owner("invite other --redis-unchecked --state-dir other")
        .fails_with("another key");

    let run = site.owner("clients --redis redis//:hunter2@store");
    assert!(!run.stderr.contains("hunter2"));
    run.fails_with("URL");
}

/// Sends one command to the site's store, and gives the first line of the reply.
fn tell_store(site: &Site, words: &[&str]) -> String {
    let mut socket = UnixStream::connect(site.path("store.sock")).unwrap();
    write!(socket, "*{}\r\n", words.len()).unwrap();
    for word in words {
        write!(socket, "${}\r\n{word}\r\n", word.len()).unwrap();
    }
    BufReader::new(socket).lines().next().unwrap().unwrap()
}

#[test]
#[ignore = "needs Redis"]
fn health_fails_while_the_store_is_full_demoted_or_forgetful() {
    let site = site();
    let _store = Store::start(&site, DURABLE);
    site.invite("lab", 5);
    let server = site.serve(CLOSED);
    let forgetful = "CONFIG SET no-appendfsync-on-rewrite yes";
    for (harm, cure) in [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        // Nothing can listen on port 0.
        ("REPLICAOF 127.0.0.1 0", "REPLICAOF NO ONE"),
        (forgetful, "CONFIG SET no-appendfsync-on-rewrite no"),
    ] {
        for (command, is_well) in [(harm, false), (cure, true)] {
            assert_eq!(
                tell_store(&site, &Vec::from_iter(command.split(' '))),
                "+OK"
            );
            wait_until(|| is_healthy(&site, &server) == is_well);
        }
    }
    tell_store(&site, &Vec::from_iter(forgetful.split(' ')));
    site.owner("--listen 127.0.0.1:0")
        .fails_with("no-appendfsync-on-rewrite");
}

#[test]
#[ignore = "needs Redis"]
fn a_released_ledger_carries_over() {
    let site = with_store(crate::released::site());
    let _store = Store::start(&site, DURABLE);
    let fields = fs::read_to_string(site.path("redis-ledger.txt")).unwrap();
    let command = ["HSET", "onn:ledger"].into_iter().chain(fields.lines());
    tell_store(&site, &Vec::from_iter(command));
    site.invited("redis", &site.serve(CLOSED), "--image digit.png")
        .succeeds();
    assert_eq!(site.used("lab"), 4);
}

#[test]
fn a_store_on_another_host_needs_tls() {
    let site = site();
    // It is refused before any connection, and the name cannot resolve.
    site.owner("invite lab --redis redis://store.invalid")
        .fails_with("rediss://");
}
