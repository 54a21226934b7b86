//! The client's CSV, journal and completions.

use std::fs;

use onn_encoding::scan;
use onn_model::{Model, Parameters};
use serde_json::Value;

use crate::harness::{DIGIT_INPUT, Run, Site};
use crate::lab::{import_digits, queries_used};

const LAYERED: &str = "--model digits --model chest-xray --protocol layered";
const RESUMING: &str = "--credentials lab.credentials --resume journal --json --image scans";

fn resumed(run: Run) -> Vec<bool> {
    let records = run.succeeds().records();
    records.iter().map(|one| one["resumed"] == true).collect()
}

#[test]
fn a_resumed_batch_pays_only_for_what_is_new() {
    let site = Site::new();
    site.owner("invite lab --budget 2").succeeds();
    let server = site.serve(LAYERED);
    import_digits(&site, "scans", 0..4);
    site.client(&server, RESUMING)
        .fails_with("stopped at 2 of 4");
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(
            site.path("journal").metadata().unwrap().mode() & 0o777,
            0o600
        );
    }
    // As after a crash in the middle of a line.
    site.write(
        "journal",
        fs::read_to_string(site.path("journal")).unwrap() + "{\"key\":\"12",
    );
    site.owner("budget lab 100").succeeds();
    assert_eq!(
        resumed(site.client(&server, RESUMING)),
        [true, true, false, false]
    );

    site.import("samples/digits/9.png", "scans/1.png");
    let expected = site.owner("evaluate digits --json --image scans").answers();
    let answers = site.client(&server, RESUMING).answers();
    let scores = |all: &[Value]| {
        all.iter()
            .map(|one| one["scores"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (scores(&answers), queries_used(&site)),
        (scores(&expected), 5)
    );

    let other = site.serve("--model digits=chest-xray");
    assert_eq!(resumed(site.client(&other, RESUMING)), [false; 4]);
}

#[test]
fn a_reply_that_did_not_decode_is_never_asked_for_again() {
    let site = Site::new();
    site.owner("invite lab").succeeds();
    let server = site.serve(LAYERED);
    import_digits(&site, "scans", 0..1);
    site.client(&server, RESUMING).succeeds();
    let journal = fs::read_to_string(site.path("journal")).unwrap();
    let (start, _) = journal.split_once("\"answer\":").unwrap();
    site.write("journal", format!("{start}\"answer\":null}}\n"));
    site.client(&server, RESUMING)
        .fails_with("do not send this sample again");
    assert_eq!(queries_used(&site), 1);
}

#[test]
fn a_file_that_is_no_journal_is_left_alone() {
    let site = Site::new();
    for (contents, words) in [
        ("image,label", "not a journal"),
        ("{\"onn_answers\":4}\n", "another version"),
        ("{\"onn_answers\":1}\nrubbish\n", "line 2"),
    ] {
        site.write("mine", contents);
        #[cfg(unix)]
        site.set_mode("mine", 0o600);
        Run::of(site.client_command("127.0.0.1:0", "--resume mine --image digit.png"))
            .fails_with(words);
        assert_eq!(fs::read_to_string(site.path("mine")).unwrap(), contents);
    }
}

#[cfg(unix)]
#[test]
fn a_journal_that_others_can_reach_is_refused() {
    let site = Site::new();
    let resume = |name: &str| {
        let arguments = format!("--resume {name} --image digit.png");
        Run::of(site.client_command("127.0.0.1:0", &arguments))
    };
    site.write("planted", "");
    for mode in [0o640, 0o620, 0o604, 0o602, 0o666] {
        site.set_mode("planted", mode);
        resume("planted").fails_with("other users can read or write it");
    }
    site.set_mode("planted", 0o600);
    for (link, target) in [("link", "planted"), ("dangling", "absent")] {
        std::os::unix::fs::symlink(target, site.path(link)).unwrap();
        resume(link).fails_with("symbolic link");
    }
    assert!(fs::read(site.path("planted")).unwrap().is_empty() && !site.path("absent").exists());
}

#[test]
fn a_retrained_model_does_not_get_its_predecessors_answers() {
    let site = Site::new();
    site.invite("lab", 3);
    let model = site.random_model(3);
    // Only the last biases differ: the name, the plan and the seed stay.
    let mut weights = model.weights().clone();
    let Some(Parameters::Sum(last)) = weights.stages.last_mut() else {
        panic!("a model ends with a sum")
    };
    last.bias.iter_mut().for_each(|bias| *bias /= 2);
    let retrained = Model::new(model.plan().clone(), weights).unwrap();
    retrained.save(&site.path("retrained.onn")).unwrap();

    let ask = |file: &str| {
        let server = site.serve(&format!("--model same={file} --protocol circuit"));
        resumed(site.invited(
            "lab",
            &server,
            "--resume journal --json --image noise/0.png",
        ))
    };
    assert_eq!(ask("random.onn"), [false]);
    assert_eq!(ask("retrained.onn"), [false]);
    assert_eq!(ask("random.onn"), [true]);
}

#[test]
fn csv_has_one_header_and_no_formula() {
    let site = Site::new();
    let server = site.serve(LAYERED);
    site.import("samples/digits/2.png", "=1+1,\"a\".png");
    let run = site
        .client(&server, "--csv --image digit.png =1+1,\"a\".png")
        .succeeds();
    let [header, seven, two] = run.stdout.lines().collect::<Vec<_>>()[..] else {
        panic!("{run:?}")
    };
    assert!(
        header.starts_with(r#"image,class,label,"score 0","#) && header.ends_with(",round_trips")
    );
    assert!(seven.starts_with(r#""digit.png",7,"7","#), "{seven}");
    assert_eq!(seven.split(',').count(), header.split(',').count());
    assert!(two.starts_with(r#""'=1+1,""a"".png",2,"2","#), "{two}");
}

#[test]
fn completions_name_the_options() {
    let site = Site::new();
    for shell in ["bash", "zsh", "fish"] {
        let run = Run::of(site.client_command("127.0.0.1:0", &format!("completions {shell}")));
        assert!(run.succeeds().stdout.contains("credentials"));
    }
}

#[test]
fn scans_that_the_server_has_made_equal_are_all_sent() {
    let site = Site::new();
    site.invite("lab", 10);
    site.import("model/tests/version-1.onn", "small.onn");
    let server = site.serve("--model small.onn");
    let small = Model::load(&site.path("small.onn")).unwrap();
    let mut pixels = scan::load(&site.path("digit.png"), &DIGIT_INPUT).unwrap();
    site.write("scans/a.png", scan::preview(&pixels, &DIGIT_INPUT));
    assert_eq!(resumed(site.client(&server, RESUMING)), [false]);

    // The first is the same picture in another file, and the second differs in one pixel.
    site.write(
        "scans/a.png",
        [scan::preview(&pixels, &DIGIT_INPUT), vec![0]].concat(),
    );
    pixels[0] ^= 1;
    site.write("scans/b.png", scan::preview(&pixels, &DIGIT_INPUT));
    let seen = |name| scan::load(&site.path(name), small.plan().image().unwrap()).unwrap();
    assert_eq!(seen("scans/a.png"), seen("scans/b.png"));
    assert_eq!(resumed(site.client(&server, RESUMING)), [true, false]);
}

#[test]
fn another_protocol_does_not_make_a_lab_pay_again() {
    let site = Site::new();
    site.invite("lab", 10);
    import_digits(&site, "scans", 0..1);
    for (protocol, is_resumed) in [("circuit", false), ("layered", true)] {
        let server = site.serve(&format!("--model digits --protocol {protocol}"));
        assert_eq!(resumed(site.client(&server, RESUMING)), [is_resumed]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf_8_stay_distinct() {
    use std::os::unix::ffi::OsStrExt;

    let site = Site::new();
    let server = site.serve(LAYERED);
    fs::create_dir(site.path("scans")).unwrap();
    for name in [b"M\xE4ller.png", b"M\xFCller.png"] {
        let path = site.path("scans").join(std::ffi::OsStr::from_bytes(name));
        fs::copy(site.path("digit.png"), path).unwrap();
    }
    let records = site.client(&server, "--json --image scans").answers();
    let names = records.iter().map(|record| &record["image"]);
    assert!(names.eq([r"scans/M\xe4ller.png", r"scans/M\xfcller.png"]));
}
