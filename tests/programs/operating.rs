//! What an operator relies on: health, metrics, logs, the environment, the drain and new models.

use std::sync::Arc;

use onn_model::{Answer, Model, Reveal};
use serde_json::Value;
use tonic::Code::{NotFound, Unavailable};

use crate::harness::{CLOSED, Site, wait_until};
use crate::probe::{Probe, assert_refused};

#[test]
fn options_come_from_the_environment_and_work_shows_in_logs_and_metrics() {
    let site = Site::new();
    site.invite("lab", 2);
    let mut command = site.owner_command("");
    command.envs([
        ("ONN_LISTEN", "127.0.0.1:0"),
        ("ONN_METRICS", "127.0.0.1:0"),
        ("ONN_MODELS", "a\"b=digits,chest-xray"),
        ("ONN_PROTOCOL", "layered"),
        ("ONN_PUBLIC_WEIGHTS", "0"),
        ("ONN_LOG_FORMAT", "json"),
    ]);
    let server = site.start(command);
    let probe = Probe::invited(&site, &server, "lab");
    let models = probe.models().unwrap();
    assert_eq!((models.len(), &*models[1].protocol), (2, "layered"));
    let mut session = probe.open().unwrap();
    session.classify(2).unwrap();
    assert!(session.classify(1).is_err());

    assert_eq!(server.metric("onn_queries_total{model=\"a_b\"}"), 2);
    assert_eq!(server.metric("onn_refusals_total{reason=\"budget\"}"), 1);
    assert!(server.page("/healthz").starts_with("HTTP/1.1 200"));
    let log = server.log();
    let mut events = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert!(events.any(|event| event["client"] == "lab" && event["queries"] == 2));
}

#[test]
fn a_drain_finishes_requests_in_flight_and_exits_with_0() {
    let site = Site::new();
    site.invite("lab", 10);
    let server = Arc::new(site.serve(&format!("{CLOSED} --metrics 127.0.0.1:0")));
    let probe = Probe::invited(&site, &server, "lab");
    let idle = probe.open().unwrap();
    let mut running = probe.open().unwrap();
    let draining = server.clone();
    let answers = running.classify_with_pause(3, move || {
        draining.signal("TERM");
        assert_refused(idle.wait_for_end(), Unavailable, "shutting down");
        assert!(draining.page("/healthz").starts_with("HTTP/1.1 503"));
    });
    assert_eq!(answers.unwrap().len(), 3);
    assert_refused(running.classify(1), Unavailable, "shutting down");
    assert_eq!(Arc::into_inner(server).unwrap().exit_code(), Some(0));
    assert_eq!(site.used("lab"), 3);
}

#[test]
fn a_drain_does_not_wait_for_ever() {
    let site = Site::new();
    let server =
        site.serve("--model digits --protocol layered --drain-timeout 200ms --stall-timeout 1h");
    let mut session = Probe::anonymous(&server).open().unwrap();
    let outcome = session.classify_with_pause(1, move || {
        server.signal("TERM");
        assert_eq!(server.exit_code(), Some(0));
    });
    assert!(outcome.is_err());
}

fn reference(model: &Model) -> Vec<Answer> {
    let logits = model.evaluate(&vec![128u8; model.plan().sample_size()]);
    vec![model.plan().output.answer(&logits, Reveal::Scores)]
}

#[test]
fn a_replaced_model_serves_its_sessions_to_their_end() {
    let site = Arc::new(Site::new());
    let old = reference(&site.random_model(0));
    let server = Arc::new(site.serve("--model random.onn --protocol layered --reveal scores"));
    let probe = Probe::anonymous(&server);
    let mut running = probe.open().unwrap();
    let mut late = probe.open_without_hint().unwrap();
    let digest = late.hint_digest().unwrap();
    let owner = site.clone();
    let watched = server.clone();
    let answers = running.classify_with_pause(1, move || {
        owner.random_model(1);
        wait_until(|| watched.log().contains("replaced a model"));
    });
    assert_eq!(answers.unwrap(), old);
    late.fetch_hint(&probe).unwrap();
    assert_eq!(late.classify(1).unwrap(), old);

    let new = reference(&Model::load(&site.path("random.onn")).unwrap());
    assert_ne!(new, old);
    assert_eq!(probe.open().unwrap().classify(1).unwrap(), new);
    for session in [running, late] {
        assert_refused(session.wait_for_end(), Unavailable, "replaced");
    }
    wait_until(|| {
        probe
            .hint(digest)
            .is_err_and(|status| status.code() == NotFound)
    });

    site.write("random.onn", "not a model");
    server.signal("HUP");
    wait_until(|| server.log().contains("kept the old model"));
    assert_eq!(probe.open().unwrap().classify(1).unwrap(), new);
}

#[test]
fn health_fails_while_a_charge_cannot_be_written() {
    let site = Site::new();
    site.invite("lab", 10);
    let server = site.serve(&format!("{CLOSED} --metrics 127.0.0.1:0"));
    let health = format!("health --listen {}", server.address);
    site.owner(&health).succeeds();
    // Another writer's lock stops writes and not reads, as a full disk does.
    let writer = rusqlite::Connection::open(site.path("state/ledger.sqlite")).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    wait_until(|| site.owner(&health).code == Some(1));
    assert!(server.page("/healthz").starts_with("HTTP/1.1 503"));
    drop(writer);
    wait_until(|| site.owner(&health).code == Some(0));
}

#[test]
fn each_model_of_a_list_is_served_under_its_own_name() {
    let site = Site::new();
    for name in ["a.onn", "b.onn", "c,d.onn", "e=f.onn"] {
        site.import("model/tests/version-1.onn", name);
    }
    for (list, names) in [
        ("a.onn,b=b.onn", &["a", "b"][..]),
        ("x=a.onn,y=b.onn,digits", &["x", "y", "digits"]),
        ("digits,y=b.onn", &["digits", "y"]),
        ("c,d.onn", &["c,d"]),
        ("x=c,d.onn", &["x"]),
        ("a.onn,e=f.onn", &["a", "e=f"]),
    ] {
        let server = site.serve(&format!("--model {list}"));
        let models = Probe::anonymous(&server).models().unwrap();
        assert!(models.iter().map(|model| &model.name).eq(names), "{list}");
    }
}
