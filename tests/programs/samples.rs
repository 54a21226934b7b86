//! The owner's preprocessing, frames, and what goes with each answer.

use std::fs;

use onn_client::{Client, NoAnswer, scan};
use serde_json::Value;

use crate::compiling;
use crate::harness::{Site, in_repository};
use crate::lab::Daemon;

const LAYERED: &str = "--model digits --protocol layered";

/// `net.onn` under `options`, and a folder `ct` with three slices stored in twelve ways.
fn site_for_ct(options: &str) -> Site {
    let site = compiling::site();
    site.owner(&format!(
        "compile net.onnx --calibration drawn --head classes -o net.onn {options}"
    ))
    .succeeds();
    for file in fs::read_dir(in_repository("encoding/tests/scans/ct")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        site.import(
            &format!("encoding/tests/scans/ct/{name}"),
            &format!("ct/{name}"),
        );
    }
    site
}

#[test]
fn the_owners_window_gives_one_answer_however_a_slice_is_stored() {
    let site = site_for_ct("--window 40,400 --modality ct");
    let server = site.serve("--model net.onn --protocol layered --reveal scores --tls required");
    site.invite("lab", 100);
    let answers = site.invited("lab", &server, "--json --input ct").answers();
    assert_eq!(answers.len(), 36);
    for (index, answer) in answers.iter().enumerate() {
        assert_eq!(answer["scores"], answers[index % 3]["scores"], "{answer}");
    }
    assert_eq!(
        answers,
        site.owner("evaluate net.onn --json --input ct").answers()
    );

    let mut other = fs::read(site.path("ct/rle.dcm")).unwrap();
    let modality = other.windows(6).position(|bytes| bytes == b"CS\x02\0CT");
    other[modality.unwrap() + 4..][..2].copy_from_slice(b"MR");
    site.write("other.dcm", other);
    site.invited("lab", &server, "--json --input other.dcm")
        .fails_with("modality is MR, and the model is for CT");
    assert_eq!(site.used("lab"), 36);
}

#[test]
fn a_server_cannot_tell_that_its_window_missed_a_scan() {
    let site = site_for_ct("--window 30000,10");
    site.import(
        "encoding/tests/scans/cases/declared-14-bits.dcm",
        "deep.dcm",
    );
    let server = site.serve("--model net.onn --protocol layered --tls required");
    site.invite("lab", 100);
    let run = site.invited("lab", &server, "--json --input deep.dcm");
    assert_eq!((run.code, &*run.stdout), (Some(1), ""));
    assert!(run.stderr.contains("window"), "{run:?}");
    assert_eq!(site.used("lab"), 1);

    // Nor through the library.
    let credentials = site.path("lab.credentials");
    let client = Client::new(Some(&server.address), Some(&credentials)).unwrap();
    let mut session = client.with_hint_cache(None).open(None).unwrap();
    let slice = scan::load(&site.path("deep.dcm"), session.model().input()).unwrap();
    let reply = session.query(&[slice]).unwrap().remove(0);
    assert_eq!(reply.open(), Err(NoAnswer::Misfit(scan::Misfit::Flat)));
    assert!(session.classify_file(site.path("deep.dcm")).is_err());
    assert_eq!(site.used("lab"), 3);
}

#[test]
fn the_chest_model_refuses_a_ct() {
    let site = Site::new();
    site.import("encoding/tests/scans/ct/rle.dcm", "ct.dcm");
    site.owner("evaluate chest-xray --input ct.dcm")
        .fails_with("CR");
}

#[test]
fn each_frame_gets_an_answer_through_every_interface() {
    let site = Site::new();
    site.import("encoding/tests/scans/frames/pages.tif", "in/pages.tif");
    let by_frame = |answers: &[Value]| -> Vec<[Value; 2]> {
        let pair = |answer: &Value| ["frame", "scores"].map(|field| answer[field].clone());
        answers.iter().map(pair).collect()
    };
    let expected = by_frame(&site.owner("evaluate digits --json --input in").answers());
    assert_eq!((&expected[0][0], &expected[1][0]), (&1.into(), &2.into()));
    assert_ne!(expected[0][1], expected[1][1]);

    let server = site.serve(LAYERED);
    for _ in 0..2 {
        let run = site.client(&server, "--json --resume journal --input in");
        assert_eq!(by_frame(&run.answers()), expected);
    }

    let daemon = Daemon::start(&site, &server.address, "--json --watch in --settle 0");
    let watched: Vec<_> = expected.iter().map(|_| daemon.record()).collect();
    assert_eq!(by_frame(&watched), expected);
    let posted = daemon.classify(&site, &["in/pages.tif"]).body;
    let posted = posted.lines().map(|line| line.parse().unwrap());
    assert_eq!(by_frame(&posted.collect::<Vec<_>>()), expected);
}

#[test]
fn an_answer_names_its_model_its_time_and_its_study() {
    let site = Site::new();
    let server = site.serve("--model chest-xray");
    let arguments = "--json --resume journal --input chest.dcm";
    let answer = site
        .client(&server, arguments)
        .succeeds()
        .records()
        .remove(0);
    let reference = site.owner("evaluate chest-xray --json --input chest.dcm");
    let reference = reference.records().remove(0);
    assert_eq!(answer["model"], "chest-xray");
    assert!(answer["time"].as_str().unwrap().ends_with('Z'));
    let file = String::from_utf8_lossy(&fs::read(site.path("chest.dcm")).unwrap()).into_owned();
    assert!(file.contains(answer["instance_uid"].as_str().unwrap()));
    assert_eq!(answer["revision"].as_str().unwrap().len(), 64);
    assert_eq!(answer["revision"], reference["revision"]);

    let resumed = site
        .client(&server, arguments)
        .succeeds()
        .records()
        .remove(0);
    assert_eq!(resumed["resumed"], true);
    for field in ["model", "revision", "time", "instance_uid"] {
        assert_eq!(resumed[field], answer[field]);
    }
}

#[test]
fn a_sample_that_fails_has_a_row_with_its_error() {
    let site = Site::new();
    site.write("broken.png", "no picture");
    let server = site.serve(LAYERED);
    let run = site.client(&server, "--csv --input broken.png digit.png");
    assert_eq!(run.code, Some(1));
    let rows: Vec<&str> = run.stdout.lines().collect();
    let [header, failed, answered] = rows[..] else {
        panic!("{run:?}");
    };
    let error = header.split(',').position(|name| name == "error").unwrap();
    let cell = |row: &str| row.split(',').nth(error).unwrap().to_owned();
    assert!(failed.starts_with("\"broken.png\",,,"), "{failed}");
    assert!(cell(failed).starts_with("\"not a PNG"), "{failed}");
    assert_eq!(cell(answered), "");
}
