//! The client's cache of hints.

use std::fs;
use std::path::PathBuf;

use crate::harness::{Server, Site};

const LAYERED: &str = "--model digits --protocol layered";

fn bytes_received(site: &Site, server: &Server) -> u64 {
    let record = &site
        .client(server, "--json --image digit.png")
        .succeeds()
        .records()[0];
    assert_eq!(record["class"], 7);
    record["bytes_received"].as_u64().unwrap()
}

fn entries(site: &Site) -> Vec<PathBuf> {
    let folder = site.path("cache/hints-v1").read_dir();
    folder
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn a_hint_is_fetched_once_for_all_replicas_and_again_if_damaged() {
    let site = Site::new();
    let server = site.serve(LAYERED);
    let replica = site.serve(LAYERED);
    let first = bytes_received(&site, &server);
    let [entry] = &entries(&site)[..] else {
        panic!("expected one hint")
    };
    let hint = fs::read(entry).unwrap();
    let most_without_hint = first - hint.len() as u64 * 9 / 10;
    assert!(bytes_received(&site, &replica) < most_without_hint);

    let mut flipped = hint.clone();
    flipped[hint.len() / 2] ^= 1;
    for damaged in [&flipped, &hint[..100]] {
        fs::write(entry, damaged).unwrap();
        assert!(bytes_received(&site, &server) > most_without_hint);
        assert_eq!(fs::read(entry).unwrap(), hint);
    }
}

#[test]
fn a_cache_that_cannot_take_the_hint_costs_only_a_warning() {
    let site = Site::new();
    let server = site.serve(LAYERED);
    for option in ["--cache-limit 0", "--cache-dir digit.png"] {
        let run = site.client(&server, &format!("{option} --json --image digit.png"));
        assert!(run.stderr.contains("not cached"), "{run:?}");
        assert_eq!(run.answers()[0]["class"], 7);
    }
    assert!(entries(&site).is_empty());
}
