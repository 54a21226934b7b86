//! What earlier releases stored still opens, and nothing is paid for twice.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use onn_model::Model;
use serde_json::Value;

use crate::clinic::field;
use crate::harness::{Site, in_repository};
use crate::lab::{Daemon, import_digits};
use crate::probe::Probe;

/// `model/tests/version-1.onn`, whose input is 3x3.
const SMALL: &str = "--model small.onn --protocol layered --reveal scores";
const RESUMING: &str = "--resume journal --json --image scans";

/// Where release 0.1.0 cached the hint of `chest-xray`, whose 776 kB the fixtures leave out.
const CHEST_XRAY_HINT: &str =
    "cache/hints-v1/19e594a60e57ccdcf2b5a832cb11b7f669591a71e8266b1e71b5df9b035684c3";

/// A site as release 0.1.0 left it.
pub fn site() -> Site {
    let site = Site::new();
    import_digits(&site, "scans", 0..3);
    site.import("model/tests/version-1.onn", "small.onn");
    let released = in_repository("tests/released/0.1.0");
    for folder in ["", "state", "cache/hints-v1"] {
        for entry in released.join(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            if let Ok(contents) = fs::read(&path) {
                let name = path.strip_prefix(&released).unwrap();
                site.write(name.to_str().unwrap(), contents);
            }
        }
    }
    #[cfg(unix)]
    site.set_mode("journal", 0o600);
    site
}

fn make_newer_than_the_journal(site: &Site, name: &str) {
    let file = File::options().append(true).open(site.path(name)).unwrap();
    file.set_modified(SystemTime::now() + Duration::from_secs(60))
        .unwrap();
}

#[test]
fn the_key_the_ledger_and_the_credentials_carry_over_and_the_old_hint_does_no_harm() {
    let site = site();
    let server = site.serve(&format!("{SMALL} --tls required"));
    site.invited("gone", &server, "--image digit.png")
        .fails_with("revoked");
    site.invited("lab", &server, "--json --image digit.png")
        .succeeds();
    assert_eq!(site.used("lab"), 10);
    assert_eq!(site.path("cache/hints-v1").read_dir().unwrap().count(), 2);
}

#[test]
fn a_journal_outlives_the_hint_that_its_keys_rest_on() {
    let site = site();
    let server = site.serve(SMALL);
    // The old hint is larger than the whole cache now, so the new one pushes it out.
    let hints = || site.path("cache/hints-v1").read_dir().unwrap();
    let old = hints().next().unwrap().unwrap().path();
    let file = File::options().append(true).open(&old).unwrap();
    file.set_len(2_000_000).unwrap();
    site.invited("lab", &server, "--cache-limit 1 --image digit.png")
        .succeeds();
    assert!(old.metadata().unwrap().len() < 100);
    let records = site.invited("lab", &server, RESUMING).succeeds().records();
    assert_eq!(field(&records, "resumed"), [true; 3]);
    assert_eq!(site.used("lab"), 10);
}

#[test]
fn a_journal_gives_all_its_answers_for_nothing() {
    let site = site();
    site.write(CHEST_XRAY_HINT, b"onnhint\x01");
    let embedded = site.serve("--tls required");
    let small = site.serve(SMALL);
    for (server, model, file) in [
        (&small, "small", "small.onn"),
        (&embedded, "digits", "digits"),
        (&embedded, "chest-xray", "chest-xray"),
    ] {
        let evaluate = format!("evaluate {file} --json --image scans");
        let expected = site.owner(&evaluate).succeeds().records();
        // The second run reads what the first has upgraded.
        for _ in 0..2 {
            let run = site.invited("lab", server, &format!("--model {model} {RESUMING}"));
            let records = run.succeeds().records();
            assert_eq!(field(&records, "resumed"), [true; 3]);
            assert_eq!(field(&records, "class"), field(&expected, "class"));
            if model != "chest-xray" {
                assert_eq!(field(&records, "scores"), field(&expected, "scores"));
            }
        }
        // As after a copy to another machine, which the larger models can tell from a change.
        make_newer_than_the_journal(&site, "scans/1.png");
    }
    assert_eq!(site.used("lab"), 9);
}

#[test]
fn an_old_entry_of_few_pixels_speaks_only_for_its_own_untouched_file() {
    let site = site();
    let server = site.serve(SMALL);
    make_newer_than_the_journal(&site, "scans/1.png");
    fs::rename(site.path("scans/2.png"), site.path("scans/other.png")).unwrap();
    let records = site.invited("lab", &server, RESUMING).succeeds().records();
    assert_eq!(
        field(&records, "resumed"),
        [true.into(), Value::Null, Value::Null]
    );
}

#[test]
fn a_watched_folder_does_not_repeat_what_the_old_journal_printed() {
    let site = site();
    let server = site.serve(SMALL);
    site.import("samples/digits/3.png", "scans/3.png");
    let watch = "--credentials lab.credentials --resume journal --watch scans --settle 0.1 --json";
    let daemon = Daemon::start(&site, &server.address, watch);
    assert_eq!(daemon.record()["image"], "scans/3.png");
    assert_eq!(site.used("lab"), 10);
}

#[test]
fn a_model_that_was_compiled_at_start_up_keeps_its_revision_unless_it_was_wrong() {
    const KEPT: &str =
        "models/67843011dc4bfe0434cace4ea86fd3c731c0c270e5b5e601c8bc6ae002858247.onn";
    const OPTIONS: &str =
        "--model net.onnx --calibration calibration --mean 0.1307 --std 0.3081 --head classes";
    // Release 0.1.0 kept its compilation of these inputs, with no --head, under this name.
    for (kept, is_right) in [
        ("server/models/digits.onn", true),
        ("model/tests/version-1.onn", false),
    ] {
        let site = Site::new();
        site.import("server/models/digits.onnx", "net.onnx");
        import_digits(&site, "calibration", 0..10);
        site.import(kept, &format!("cache/{KEPT}"));
        let revision = Model::load(&in_repository(kept)).unwrap().revision();
        let served = || {
            let server = site.serve(OPTIONS);
            Probe::anonymous(&server)
                .models()
                .unwrap()
                .remove(0)
                .revision
        };
        let first = served();
        assert_eq!(first == revision[..], is_right);
        fs::remove_dir_all(site.path("cache")).unwrap();
        assert_eq!(served(), first);
    }
}
