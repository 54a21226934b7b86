//! From an ONNX file to a running server.

use std::fs;

use onn_encoding::scan;

use crate::harness::{DIGIT_INPUT, Site, in_repository};

const OPTIONS: &str = "--calibration drawn --labels labels.txt --mean 0.1307 --std 0.3081";

/// `net.onnx`, `labels.txt` as Windows saves it, and the sample digits, shifted, in class folders.
pub fn site() -> Site {
    let site = Site::new();
    site.import("server/models/digits.onnx", "net.onnx");
    site.write("labels.txt", "\u{FEFF}zero\r\none\r\ntwo\r\nthree\r\nfour\r\nfive\r\nsix\r\nseven\r\neight\r\nnine\r\n\r\n");
    for digit in 0..10 {
        let pixels = scan::load(
            &in_repository(&format!("samples/digits/{digit}.png")),
            &DIGIT_INPUT,
        )
        .unwrap();
        for shift in [0, 1, 28, 29, 755, 756, 783] {
            let mut shifted = pixels.clone();
            shifted.rotate_left(shift);
            site.write(
                &format!("drawn/{digit}/{shift}.png"),
                scan::preview(&shifted, &DIGIT_INPUT),
            );
        }
    }
    site
}

#[test]
fn compile_inspect_evaluate_and_serve() {
    let site = site();
    let compiled = site
        .owner(&format!("compile net.onnx {OPTIONS} -o net.onn"))
        .succeeds()
        .stdout;
    let report = site.owner("inspect net.onn").succeeds().stdout;
    assert_eq!(compiled, report.clone() + "wrote net.onn\n");
    for part in [
        "head: classes",
        "normalisation: mean 0.1307, std 0.3081",
        "deep scans: as each file says",
        "saturated",
        "too few to show anything",
        "score error",
        "sensitivity",
        "accuracy: ",
        "circuit: ",
        "layered: ",
    ] {
        assert!(report.contains(part), "{report}");
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(
            site.path("net.onn")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o600
        );
    }

    for (folder, digit) in [("Seven", 7), ("two", 2), ("nine", 4)] {
        site.import(
            &format!("samples/digits/{digit}.png"),
            &format!("named/{folder}/scan.png"),
        );
    }
    let evaluation = site
        .owner("evaluate net.onn --image named")
        .succeeds()
        .stdout;
    assert!(
        evaluation.ends_with("accuracy: 66.67% (2 of 3)\n"),
        "{evaluation}"
    );
    let by_index = site
        .owner("evaluate net.onn --json --image drawn/7")
        .succeeds();
    assert_eq!(
        by_index.stderr,
        "seven (7 samples): sensitivity 100.00%\naccuracy: 100.00% (7 of 7)\n"
    );

    let server = site.serve("--model net.onn");
    assert_eq!(
        site.client(&server, "--model net --image digit.png")
            .succeeds()
            .stdout,
        "digit.png: seven\n"
    );
}

#[test]
fn compiling_at_start_up_repeats_its_hint_until_an_input_changes() {
    let site = site();
    let hint = |site: &Site| {
        let server = site.serve(&format!("--model net.onnx {OPTIONS} --protocol layered"));
        assert_eq!(
            site.client(&server, "--json --image digit.png").answers()[0]["class"],
            7
        );
        server
            .banner
            .lines()
            .find(|line| line.starts_with("  hint "))
            .unwrap()
            .to_owned()
    };
    let first = hint(&site);
    fs::remove_dir_all(site.path("cache")).unwrap();
    assert_eq!(hint(&site), first);
    assert_ne!(
        hint(&self::site()),
        first,
        "the seed must be random, not derived from the inputs"
    );
    site.import("samples/digit.png", "drawn/0/0.png");
    assert_ne!(hint(&site), first);
}

#[test]
fn bad_inputs_get_one_clear_line() {
    let site = site();
    site.write("short.txt", "a\nb\n");
    site.write(
        "broken.onnx",
        &fs::read(site.path("net.onnx")).unwrap()[..1000],
    );
    for (arguments, words) in [
        (
            "compile missing.onnx --calibration drawn -o x.onn",
            "missing.onnx",
        ),
        (
            "compile broken.onnx --calibration drawn -o x.onn",
            "broken.onnx",
        ),
        ("compile net.onnx --calibration nowhere -o x.onn", "nowhere"),
        (
            "compile net.onnx --calibration drawn --labels short.txt -o x.onn",
            "short.txt",
        ),
        (
            "compile net.onnx --calibration drawn -o net.onnx",
            "overwrite",
        ),
        (
            "compile net.onnx --calibration drawn -o nowhere/x.onn",
            "folder",
        ),
        ("--listen 127.0.0.1:0 --model net.onnx", "--calibration"),
        ("--listen 127.0.0.1:0 --calibration drawn", ".onnx"),
        ("inspect net.onnx", "not a compiled model"),
    ] {
        site.owner(arguments).fails_with(words);
    }
    assert!(!site.path("x.onn").exists());
}
