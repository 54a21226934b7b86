//! Another user of the same machine. Only root can pose as one, so these tests run by
//! `cargo test --release -- --ignored other_users`.

use std::thread;

use onn_client::{Client, Error};
use rustix::thread::{Uid, set_thread_uid};

use crate::harness::{Server, Site};
use crate::lab::{Daemon, queries_used};

const TOKEN: &str = "a-token-for-this-test";

/// Runs `work` on a thread whose sockets belong to the user nobody.
fn as_another_user<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let working = scope.spawn(|| {
            set_thread_uid(Uid::from_raw(65534)).unwrap();
            work()
        });
        working.join().unwrap()
    })
}

#[test]
#[ignore = "needs root"]
fn an_owners_model_on_loopback_is_for_the_owner_alone() {
    let site = Site::new();
    site.random_model(0);
    let list = |server: &Server| Client::connect(&server.address).unwrap().models();
    let private = site.serve("--model random.onn");
    list(&private).unwrap();
    let refusal = as_another_user(|| list(&private)).unwrap_err();
    assert!(matches!(refusal, Error::Unauthenticated(reason) if reason.contains("who started it")));
    for open in ["--model digits", "--model random.onn --tls optional"] {
        let server = site.serve(open);
        as_another_user(|| list(&server)).unwrap();
    }
}

#[test]
#[ignore = "needs root"]
fn a_daemon_spends_its_budget_for_its_own_user_or_its_token() {
    let site = Site::new();
    site.invite("lab", 10);
    site.set_mode(".", 0o755);
    site.set_mode("digit.png", 0o644);
    let server = site.serve("--model digits --protocol layered");
    let post = |daemon: &Daemon, token: &str| {
        let headers = format!("Host: localhost\nAuthorization: Bearer {token}");
        as_another_user(|| daemon.post(&site, &["digit.png"], &headers).status)
    };
    let start = |options| {
        Daemon::start(
            &site,
            &server.address,
            &format!("--credentials lab.credentials {options}"),
        )
    };

    let daemon = start("");
    assert_eq!(post(&daemon, TOKEN), 403);
    assert_eq!(as_another_user(|| daemon.get("/status").status), 403);
    assert_eq!(post(&start("--in-container"), TOKEN), 403);
    assert_eq!(queries_used(&site), 0);
    assert_eq!(daemon.classify(&site, &["digit.png"]).status, 200);

    let arguments = "daemon --listen 127.0.0.1:0 --credentials lab.credentials";
    let mut command = site.client_command(&server.address, arguments);
    command.env("ONN_TOKEN", TOKEN);
    let shared = Daemon::of(command);
    assert_eq!(post(&shared, "another-token-for-this-test"), 403);
    assert_eq!(post(&shared, TOKEN), 200);
    assert_eq!(queries_used(&site), 2);
}
