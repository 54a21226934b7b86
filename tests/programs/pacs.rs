//! The daemon as a DICOM node. The ignored tests need Debian's `dcmtk`, `dicom3tools`, `orthanc` and `curl`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::mpsc;
use std::{fs, iter};

use serde_json::Value;

use crate::harness::{Run, Site, wait_until};
use crate::lab::{Daemon, Route, balance};
use crate::pacs_peers::{
    Cut, Orthanc, REFUSED_SCAN, identify, link, make_scan, set_tag, tool, tool_command,
};

const DIGITS: &str = "--model digits --protocol layered";
const THREE_MODELS: &str =
    "--model digits --model chest-xray --model breast-cancer --protocol layered";
const DICOM: &str = "--dicom 127.0.0.1:0 --accept-from SCANNER,PACS@127.0.0.1,REMOTE@127.0.0.2";
const SPOOL: &str = "state/dicom-v1/ONN";
/// Nothing can listen on port 0.
const NOWHERE: &str = "127.0.0.1:0";

/// A daemon, and the address of its DICOM port.
fn start(site: &Site, server: &str, arguments: &str) -> (Daemon, String) {
    let daemon = Daemon::start(site, server, &format!("{DICOM} --json {arguments}"));
    let banner = daemon.line_with("receiving DICOM as ONN on ");
    (daemon, banner.rsplit(' ').next().unwrap().into())
}

fn storescu(address: &str, arguments: &str) -> String {
    format!(
        "storescu -aet SCANNER -aec ONN {} {arguments}",
        address.replace(':', " ")
    )
}

fn store(site: &Site, address: &str, arguments: &str) {
    tool(site, &storescu(address, arguments)).succeeds();
}

fn files_in(site: &Site, stage: &str) -> Vec<String> {
    let entries = site.path(&format!("{SPOOL}/{stage}")).read_dir().unwrap();
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    entries.map(|entry| name(entry.unwrap())).collect()
}

/// A report as `dsrdump` shows it, once it and `dciodvfy` have found no fault.
fn checked_text(site: &Site, report: &str) -> String {
    let verified = tool(site, &format!("dciodvfy {report}")).stderr;
    assert!(
        verified.contains("BasicTextSR") && !verified.contains("Error"),
        "{verified}"
    );
    // `-Ph` leaves out the patient's name, which Debian's build cannot convert from every character set.
    let dumped = tool(site, &format!("dsrdump -Ph +Pl +Pu {report}")).succeeds();
    assert!(!dumped.stderr.contains("E:"), "{dumped:?}");
    dumped.stdout
}

#[test]
fn options_that_cannot_work_stop_the_daemon_at_its_start() {
    let site = Site::new();
    let server = site.serve(THREE_MODELS);
    let run =
        |options: &str| site.client(&server, &format!("daemon --listen 127.0.0.1:0 {options}"));
    for (options, words) in [
        ("--dicom 127.0.0.1:0", "--accept-from"),
        ("--send-to PACS@127.0.0.1:0", "--dicom"),
        (
            "--dicom 127.0.0.1:0 --accept-from SEVENTEEN-LETTERS",
            "1 to 16",
        ),
        ("--dicom 127.0.0.1:0 --accept-from CT@scanner", "IP address"),
        (&format!("{DICOM} --send-to 127.0.0.1:0"), "TITLE@HOST:PORT"),
        (&format!("{DICOM} --ae-title ../up"), "use letters"),
    ] {
        let Run { code, stderr, .. } = run(options);
        assert!(code == Some(2) && stderr.contains(words), "{stderr}");
    }
    let refuses = |options: &str, words: &str| {
        let Run { code, stderr, .. } = run(&format!("{DICOM} {options}"));
        assert!(code == Some(1) && stderr.contains(words), "{stderr}");
    };
    refuses("--route CT=lungs", "no model \"lungs\"");
    refuses("--route CT=chest-xray", "is for CR, DX");
    refuses("--route CT=breast-cancer", "reads 30 columns");
    refuses("--route CT=digits,ct=digits", "CT twice");
    refuses("--csv", "use --json");
    let _first = start(&site, &server.address, "");
    refuses("", "another daemon is using");
}

#[test]
fn a_scan_that_is_put_in_the_spool_is_answered_or_set_aside_with_the_reason() {
    let site = Site::new();
    let server = site.serve(DIGITS);
    let chest = fs::read(site.path("chest.dcm")).unwrap();
    site.write(&format!("{SPOOL}/incoming/cut.dcm"), &chest[..1000]);
    site.write(&format!("{SPOOL}/incoming/whole.dcm"), &chest);
    let (daemon, address) = start(&site, &server.address, "");
    assert_eq!(daemon.record()["instance_uid"], "2.25.2");
    daemon.await_status("dicom/waiting", 0);
    let failed = |name| fs::read(site.path(&format!("{SPOOL}/failed/{name}"))).unwrap();
    assert_eq!(failed("cut.dcm"), chest[..1000]);
    assert!(failed("cut.txt").starts_with(b"the image is damaged"));

    // Someone points a browser at the wrong port.
    let mut socket = TcpStream::connect(address).unwrap();
    socket
        .write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .unwrap();
    _ = socket.read_to_end(&mut Vec::new());
    daemon.line_with("a DICOM call from 127.0.0.1 broke off");
    daemon.stop();
}

#[test]
#[ignore = "needs DICOM peers"]
fn only_named_senders_are_heard_and_only_images_taken() {
    let site = Site::new();
    let (daemon, address) = start(&site, NOWHERE, "");
    let echo = |titles| {
        tool(
            &site,
            &format!("echoscu {titles} {}", address.replace(':', " ")),
        )
    };
    echo("-aet SCANNER -aec ONN").succeeds();
    echo("-aet PACS -aec ONN").succeeds();
    for (titles, reason, warning) in [
        (
            "-aet OTHER -aec ONN",
            "Calling AE",
            "refused OTHER@127.0.0.1",
        ),
        (
            "-aet REMOTE -aec ONN",
            "Calling AE",
            "refused REMOTE@127.0.0.1",
        ),
        ("-aet SCANNER -aec ANY", "Called AE", "it called ANY"),
    ] {
        let refused = echo(titles);
        assert!(
            refused.code == Some(1) && refused.stderr.contains(reason),
            "{refused:?}"
        );
        daemon.line_with(warning);
    }
    set_tag(
        &site,
        "chest.dcm",
        "SOPClassUID",
        "1.2.840.10008.5.1.4.1.1.88.11",
    );
    let report = tool(&site, &storescu(&address, "chest.dcm"));
    assert!(
        report.stderr.contains("No presentation context"),
        "{report:?}"
    );
    assert!(files_in(&site, "incoming").is_empty());
}

#[test]
#[ignore = "needs DICOM peers"]
fn a_scan_that_cannot_be_kept_is_not_acknowledged() {
    let site = Site::new();
    let (daemon, address) = start(&site, NOWHERE, "");
    let partial = site.path(&format!("{SPOOL}/partial"));
    fs::remove_dir(&partial).unwrap();
    let refused = tool(&site, &storescu(&address, "-v chest.dcm"));
    assert!(
        refused.code != Some(0) && refused.stderr.contains("OutOfResources"),
        "{refused:?}"
    );
    daemon.line_with("refused a scan from 127.0.0.1");
    fs::create_dir(partial).unwrap();
    store(&site, &address, "chest.dcm");
    assert_eq!(files_in(&site, "incoming").len(), 1);
}

#[test]
#[ignore = "needs DICOM peers"]
fn each_transfer_syntax_gives_the_answer_of_its_file() {
    let site = Site::new();
    let server = site.serve(&format!("{DIGITS} --reveal scores"));
    let (daemon, address) = start(&site, &server.address, "");
    site.import("encoding/tests/scans/ct/jpeg-2000.dcm", "sent.dcm");
    for (convert, propose) in [
        // DCMTK cannot write JPEG 2000.
        ("touch", "-xv"),
        ("dcmconv +ti chest.dcm", "-xi"),
        ("dcmconv +te chest.dcm", "-xe"),
        ("dcmconv +tb chest.dcm", "-xb"),
        ("dcmconv +td chest.dcm", "-xd"),
        ("dcmcrle chest.dcm", "-xr"),
        ("dcmcjpeg +e1 chest.dcm", "-xs"),
        ("dcmcjpeg +eb chest.dcm", "-xy"),
        ("dcmcjpeg +ee chest.dcm", "-xx"),
        ("dcmcjpls chest.dcm", "-xt"),
    ] {
        tool(&site, &format!("{convert} sent.dcm")).succeeds();
        store(&site, &address, &format!("{propose} sent.dcm"));
        let expected = site
            .owner("evaluate digits --json --input sent.dcm")
            .answers();
        for frame in expected {
            assert_eq!(daemon.record()["scores"], frame["scores"], "{convert}");
        }
    }
    daemon.await_status("dicom/waiting", 0);
    assert!(files_in(&site, "failed").is_empty() && files_in(&site, "reports").is_empty());
}

#[test]
#[ignore = "needs DICOM peers"]
fn a_scan_goes_to_the_model_of_its_modality_or_to_none() {
    let site = Site::new();
    let server = site.serve(THREE_MODELS);
    let scans = [(1, "CR"), (2, "CT"), (3, "DX"), (4, "MR")];
    let files = scans.map(|(number, modality)| make_scan(&site, number, modality));
    let (daemon, address) = start(&site, &server.address, "--route CT=digits");
    store(&site, &address, &files.join(" "));
    let route =
        |record: Value| format!("{} {}", record["instance_uid"], record["model"]).replace('"', "");
    let mut routes = [(); 3].map(|()| route(daemon.record()));
    routes.sort();
    assert_eq!(
        routes,
        ["2.25.1 chest-xray", "2.25.2 digits", "2.25.3 chest-xray"]
    );
    daemon.await_status("dicom/waiting", 0);
    daemon.stop();

    let failed = files_in(&site, "failed");
    let scan = failed
        .iter()
        .find(|name| name.ends_with("2.25.4.dcm"))
        .unwrap();
    let kept = site.path(&format!("{SPOOL}/failed/{scan}"));
    let reason = fs::read_to_string(kept.with_extension("txt")).unwrap();
    assert!(reason.contains("--route MR=MODEL"), "{reason}");
    let (daemon, _) = start(&site, &server.address, "--route other=digits");
    fs::rename(kept, site.path(&format!("{SPOOL}/incoming/{scan}"))).unwrap();
    assert_eq!(route(daemon.record()), "2.25.4 digits");
    wait_until(|| files_in(&site, "failed").is_empty());
}

#[test]
#[ignore = "needs DICOM peers"]
fn the_scans_of_a_withdrawn_model_do_not_fall_to_another() {
    let site = Site::new();
    let server = site.serve(THREE_MODELS);
    let (daemon, address) = start(&site, &server.address, "--route other=digits");
    store(&site, &address, &make_scan(&site, 1, "DX"));
    assert_eq!(daemon.record()["model"], "chest-xray");

    let port = server.address.clone();
    drop(server);
    store(&site, &address, &make_scan(&site, 2, "DX"));
    let _server = site.serve_on(&port, DIGITS);
    daemon.line_with("the server no longer offers chest-xray for DX");
    daemon.await_status("dicom/failed", 1);
}

#[test]
#[ignore = "needs DICOM peers"]
fn scans_wait_for_a_budget() {
    let site = Site::new();
    site.invite("lab", 1);
    let server = site.serve(DIGITS);
    let (daemon, address) = start(&site, &server.address, "--credentials lab.credentials");
    let files = [1, 2, 3].map(|number| make_scan(&site, number, "CT"));
    store(&site, &address, &files.join(" "));
    daemon.line_with("budget");
    daemon.await_status("dicom/waiting", 2);
    site.owner("budget lab 3").succeeds();
    daemon.await_status("dicom/waiting", 0);
    assert!(files_in(&site, "failed").is_empty());
    assert_eq!(site.used("lab"), 3);
}

#[test]
#[ignore = "needs DICOM peers"]
fn a_report_joins_its_study_whatever_the_patients_name_is_written_in() {
    let site = Site::new();
    let orthanc = Orthanc::start(&site);
    let server = site.serve("--model chest-xray --protocol layered");
    let (daemon, address) = start(
        &site,
        &server.address,
        &format!("--send-to PACS@{}", orthanc.address),
    );
    let names: [(&str, &[u8], &str); 5] = [
        ("", b"Doe^Jane", "Doe^Jane"),
        ("ISO_IR 100", b"M\xfcller^J\xf6rg", "Müller^Jörg"),
        ("ISO_IR 144", b"\xb8\xd2\xd0\xdd", "Иван"),
        ("ISO_IR 192", "王^小东".as_bytes(), "王^小东"),
        (
            "\\ISO 2022 IR 87",
            b"Yamada=\x1b$B;3ED\x1b(B",
            "Yamada=山田",
        ),
    ];
    for (number, (character_set, bytes, name)) in iter::zip(1.., names) {
        let file = make_scan(&site, number, "DX");
        set_tag(&site, &file, "SpecificCharacterSet", character_set);
        set_tag(&site, &file, "PatientName", bytes);
        orthanc.forward(&file, &address);
        let report = orthanc.await_report(number);
        let tags = orthanc.json(&format!("/instances/{report}/simplified-tags"), "");
        assert_eq!(tags["PatientName"], name);

        let text = checked_text(&site, &report);
        let answer = daemon.record();
        let finding = format!("\"Finding\")=\"{}", answer["label"].as_str().unwrap());
        for words in [
            &finding,
            answer["revision"].as_str().unwrap(),
            &format!("\"2.25.{number}\""),
        ] {
            assert!(text.contains(words), "{words} in {text}");
        }
    }
    let counts = orthanc.json("/statistics", "");
    assert_eq!(
        [
            &counts["CountPatients"],
            &counts["CountStudies"],
            &counts["CountInstances"]
        ],
        [5, 5, 10]
    );

    site.import("encoding/tests/scans/frames/planar.dcm", "frames.dcm");
    // Without a study it could have no report, so it is not asked about.
    store(&site, &address, "frames.dcm");
    daemon.line_with("Study Instance UID is missing");
    identify(&site, "frames.dcm", 6);
    store(&site, &address, "frames.dcm");
    let text = checked_text(&site, &orthanc.await_report(6));
    assert!(
        text.contains("\"Frame 1: ") && text.contains("\"Frame 3: "),
        "{text}"
    );
}

#[test]
#[ignore = "needs DICOM peers"]
fn reports_wait_while_the_pacs_is_away() {
    let site = Site::new();
    let orthanc = Orthanc::start(&site);
    let server = site.serve(DIGITS);
    let marker = site.path("back");
    let target = orthanc.address.clone();
    let routes =
        iter::repeat_with(move || Route::to(if marker.exists() { &target } else { NOWHERE }));
    let (daemon, address) = start(
        &site,
        &server.address,
        &format!("--send-to PACS@{}", balance(routes)),
    );
    let files = [1, 2].map(|number| make_scan(&site, number, "CT"));
    store(&site, &address, &files.join(" "));
    daemon.line_with("warning: reports wait for PACS@");
    daemon.await_status("dicom/undelivered", 2);
    daemon.await_status("dicom/waiting", 0);

    site.write("back", "");
    daemon.line_with("no more reports wait");
    assert_eq!([orthanc.reports(1).len(), orthanc.reports(2).len()], [1, 1]);
    assert!(files_in(&site, "reports").is_empty());
}

#[test]
#[ignore = "needs DICOM peers"]
fn reports_pass_one_that_is_refused_and_a_corrected_name_gets_its_own() {
    let site = Site::new();
    let orthanc = Orthanc::start(&site);
    let server = site.serve(DIGITS);
    let options = format!("--send-to PACS@{}", orthanc.address);
    let (daemon, address) = start(&site, &server.address, &options);
    store(&site, &address, &make_scan(&site, REFUSED_SCAN, "CT"));
    daemon.line_with("with status A700");

    let scan = make_scan(&site, 1, "CT");
    store(&site, &address, &scan);
    orthanc.await_report(1);
    set_tag(&site, &scan, "PatientName", "Right^Name");
    store(&site, &address, &scan);
    wait_until(|| orthanc.reports(1).len() == 2);

    daemon.await_status("dicom/undelivered", 1);
    let refused = files_in(&site, "reports").remove(0);
    fs::remove_file(site.path(&format!("{SPOOL}/reports/{refused}"))).unwrap();
    daemon.line_with("no more reports wait");
}

/// Dropping a daemon is a `kill -9`.
#[test]
#[ignore = "needs DICOM peers"]
fn a_kill_at_each_step_loses_no_scan_and_doubles_no_report() {
    let site = Site::new();
    site.invite("lab", 10);
    let orthanc = Orthanc::start(&site);
    let server = site.serve("--model digits --protocol circuit");
    let start = |server: &str, pacs: &str| {
        let options = format!("--credentials lab.credentials --ahead 0 --send-to PACS@{pacs}");
        start(&site, server, &options)
    };
    let scan = make_scan(&site, 1, "CT");
    let held = || ["partial", "incoming", "reports"].map(|stage| files_in(&site, stage).len());

    // While the scan arrives: the sender gets no acknowledgement, and nothing is left of it.
    let (daemon, address) = start(NOWHERE, NOWHERE);
    let (address, is_cut) = link(&address, Cut::Caller(4));
    let mut command = tool_command(
        &site,
        &storescu(&address, &format!("--max-send-pdu 4096 {scan}")),
    );
    let mut sender = command.stderr(Stdio::null()).spawn().unwrap();
    is_cut.recv().unwrap();
    wait_until(|| held() == [1, 0, 0]);
    drop(daemon);
    assert!(!sender.wait().unwrap().success());

    // Once it is acknowledged.
    let (daemon, address) = start(NOWHERE, NOWHERE);
    assert_eq!(held(), [0, 0, 0]);
    store(&site, &address, &scan);
    drop(daemon);
    assert_eq!(held(), [0, 1, 0]);

    // In the middle of its query, which is then paid for twice.
    let (has_stopped, stopped) = mpsc::channel();
    let (resume, resumes) = mpsc::channel::<()>();
    let stall = move || _ = (has_stopped.send(()), resumes.recv());
    let session = Route::to(&server.address).after(1_000_000, stall);
    let routes = [session, Route::to(&server.address)];
    let (daemon, _) = start(&balance(routes), NOWHERE);
    stopped.recv().unwrap();
    drop((daemon, resume));
    assert_eq!(held(), [0, 1, 0]);
    let paid = site.used("lab") + 1;

    // Between the journal and the report, which cannot be written while its folder is gone.
    let (gate, opens) = mpsc::channel::<()>();
    let session = Route::to(&server.address).after(1_000_000, move || _ = opens.recv());
    let (daemon, _) = start(&balance([session, Route::to(&server.address)]), NOWHERE);
    fs::remove_dir(site.path(&format!("{SPOOL}/reports"))).unwrap();
    drop(gate);
    daemon.line_with("cannot keep the report");
    drop(daemon);
    assert_eq!(files_in(&site, "incoming").len(), 1);

    // While the report waits for the PACS.
    let (daemon, _) = start(&server.address, NOWHERE);
    wait_until(|| held() == [0, 0, 1]);
    drop(daemon);

    // Once the PACS has the report, and before it has said so.
    let (pacs, is_cut) = link(&orthanc.address, Cut::Called(1));
    let (daemon, _) = start(&server.address, &pacs);
    is_cut.recv().unwrap();
    drop(daemon);
    assert_eq!((held(), orthanc.reports(1).len()), ([0, 0, 1], 1));

    // The report goes again, and so does that of the same scan sent again.
    let (daemon, address) = start(&server.address, &orthanc.address);
    wait_until(|| held() == [0, 0, 0]);
    store(&site, &address, &scan);
    assert_eq!(daemon.record()["resumed"], true);
    daemon.await_status("dicom/waiting", 0);
    daemon.await_status("dicom/undelivered", 0);
    assert_eq!((orthanc.reports(1).len(), site.used("lab")), (1, paid));
    daemon.stop();
}
