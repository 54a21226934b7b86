//! Something goes wrong at each frame of a query in turn. There is never a wrong answer, a panic, a
//! hang or a free query, and the server goes on.

use std::process::{Child, Stdio};

use serde_json::Value;

use crate::harness::{PROTOCOLS, Run, Server, Site, wait_until};
use crate::relay::{Fault, Relay, Sender};

const QUERY: &str = "--json --image noise/0.png";

struct Trial {
    site: Site,
    options: String,
    server: Server,
    relay: Relay,
    scores: Value,
    answers: u64,
    /// Only then may a client end by a signal.
    kills_client: bool,
}

impl Trial {
    fn new(protocol: &str, stall_timeout: &str) -> Self {
        let site = Site::new();
        site.random_model(0);
        site.invite("lab", 10_000);
        let options = format!(
            "--model random.onn --protocol {protocol} --reveal scores --metrics 127.0.0.1:0 \
             --stall-timeout {stall_timeout}"
        );
        let server = site.serve(&options);
        Self {
            relay: Relay::new(&server, site.credentials("lab")),
            scores: site
                .owner(&format!("evaluate random.onn {QUERY}"))
                .answers()[0]["scores"]
                .clone(),
            answers: 0,
            kills_client: false,
            site,
            options,
            server,
        }
    }

    /// Runs a client for each frame of each side. `then` acts once the fault has struck.
    fn at_each_frame(&mut self, fault: Fault, then: impl Fn(&mut Self, &mut Child)) {
        for sender in [Sender::Client, Sender::Server] {
            let frames = (0..).take_while(|&frame| self.strike(sender, frame, fault, &then));
            assert!(frames.count() >= 4);
        }
        wait_until(|| self.server.metric("onn_sessions") == 0);
        assert_eq!(self.server.metric("onn_memory_reserved_bytes"), 0);
        assert!(self.site.used("lab") >= self.answers);
    }

    /// False if the query has no such frame, and then it must have succeeded.
    fn strike(
        &mut self,
        sender: Sender,
        frame: u64,
        fault: Fault,
        then: impl Fn(&mut Self, &mut Child),
    ) -> bool {
        self.relay.arm(sender, frame, fault);
        let mut command = self.site.client_command(&self.relay.address, QUERY);
        let mut client = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        wait_until(|| self.relay.has_struck() || client.try_wait().unwrap().is_some());
        if self.relay.has_struck() {
            then(self, &mut client);
        }
        wait_until(|| client.try_wait().unwrap().is_some());
        let run = Run::from(client.wait_with_output().unwrap());
        let records = run.records();
        let is_right = match run.code {
            Some(0) => records.len() == 1,
            Some(1) => self.relay.has_struck() && !run.stderr.contains("panicked"),
            None => self.kills_client && self.relay.has_struck() && run.stderr.is_empty(),
            _ => false,
        };
        assert!(
            is_right && records.iter().all(|record| record["scores"] == self.scores),
            "{fault:?} at frame {frame} of the {sender:?}: {run:?}"
        );
        self.answers += records.len() as u64;
        self.relay.has_struck()
    }
}

fn spoil(fault: Fault) {
    for protocol in PROTOCOLS {
        Trial::new(protocol, "2s").at_each_frame(fault, |_, _| {});
    }
}

#[test]
fn a_message_is_truncated() {
    spoil(Fault::Truncate);
}

#[test]
fn a_message_is_repeated() {
    spoil(Fault::Repeat);
}

#[test]
fn messages_are_reordered() {
    spoil(Fault::Reorder);
}

#[test]
fn a_message_is_oversized() {
    spoil(Fault::Oversize);
}

#[test]
fn the_client_is_killed() {
    for protocol in PROTOCOLS {
        let mut trial = Trial::new(protocol, "1h");
        trial.kills_client = true;
        trial.at_each_frame(Fault::Stall, |_, client| client.kill().unwrap());
    }
}

#[test]
fn the_server_is_killed() {
    for protocol in PROTOCOLS {
        Trial::new(protocol, "1h").at_each_frame(Fault::Stall, |trial, _| {
            let successor = trial.site.serve(&trial.options);
            trial.relay.lead_to(&successor);
            trial.server = successor;
        });
    }
}

#[test]
fn the_clients_messages_stop_coming() {
    let mut trial = Trial::new("layered", "1s");
    // The opening, the base transfers, and the middle of the request.
    for frame in [0, 1, 4] {
        assert!(trial.strike(Sender::Client, frame, Fault::Stall, |_, _| {}));
    }
    assert!(
        trial
            .server
            .metric("onn_refusals_total{reason=\"stalled\"}")
            >= 3
    );
}
