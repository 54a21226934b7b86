//! From rows, and the scans that they name, to a model's values and to messages.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use onn_encoding::row::Entry;
use onn_encoding::sample::{self, Content, Images, Options, Sample};
use onn_encoding::{Image, Input, Shape, scan};

use crate::{NUMBER, assert_says, categories, complaint, row, samples, up_to};

const SCAN: &[u8] = include_bytes!("../scans/same/L.png");
const FRAMES: &[u8] = include_bytes!("../scans/frames/pages.tif");

fn image() -> Image {
    Image::new(Shape::new(1, 4, 4))
}

fn with_id(id: &str) -> Options {
    Options {
        id: Some(id.into()),
        ..Options::default()
    }
}

#[test]
fn a_misfit_names_each_column_and_value() {
    let row = row([("age", up_to(120.0)), ("sex", categories(&["f", "m"]))]);
    let text = "Age,sex\n130,x\u{1b}\n,f\n5,m,1\n5,m\n";
    let complaints: Vec<_> = samples(text, &row, &Options::default())
        .iter()
        .map(complaint)
        .collect();
    let expected = [
        r#"column "Age": "130" is outside the model's range of 0 to 120; column "sex": "x\u{1b}" is not one of the model's categories ("f", "m")"#,
        r#"column "Age": "" is missing, and the model has no rule for a missing value"#,
        "the header has 2 cells and the row has 3, so its values may be in the wrong columns",
        "",
    ];
    assert_eq!(complaints, expected);
}

#[test]
fn a_note_beside_the_model_s_columns_gets_no_answer() {
    let row = row([("age", NUMBER), ("dose", NUMBER)]);
    let found = samples(
        "name,age,dose\nA,NA,\nReviewed by X,,\n",
        &row,
        &Options::default(),
    );
    let is_misfit = |sample: &Sample| sample.content.as_ref().unwrap().misfit.is_some();
    assert_eq!(Vec::from_iter(found.iter().map(is_misfit)), [false, true]);
}

#[test]
fn a_header_that_does_not_suit_is_one_error() {
    let row = row([("a", NUMBER), ("b", NUMBER), ("B", NUMBER)]);
    for (text, id, words) in [
        (
            "x,y\n1,2\n3,4\n",
            "who",
            r#"no column "a", "b", "B", "who"; its header, on line 1, has "x", "y""#,
        ),
        ("a,b,who\n1,2,3\n", "who", r#"no column "B""#),
        (
            "a,b,B\n1,2,3\n",
            "A",
            r#"--id names "a", which the model reads"#,
        ),
        ("a,b,B,who\n", "who", "no rows"),
    ] {
        let samples = samples(text, &row, &with_id(id));
        assert_eq!(samples.len(), 1);
        assert!(samples[0].content.is_err());
        assert_says(&complaint(&samples[0]), words);
    }
}

#[test]
fn ids_and_targets_are_carried_as_they_are_written() {
    let options = Options {
        target: vec!["y".into()],
        ..with_id("who")
    };
    let samples = samples(
        b"who;a;y\n007;1;2,5\nM\xfcller;1;2\n",
        &row([("a", NUMBER)]),
        &options,
    );
    assert_eq!(samples[0].origin.id.as_deref(), Some("007"));
    assert_eq!(samples[0].target[0].number, Ok(Some(2.5)));
    assert_says(&complaint(&samples[1]), "is not text in UTF-8");
}

#[test]
fn a_categorys_code_is_read_like_any_number() {
    let row = row([("code", categories(&["0", "1", "1000", "2.500"]))]);
    for (cell, category) in [("1,0", 1), ("FALSE", 0), ("1.000", 2), ("2.500", 3)] {
        let text = format!("code;other\n{cell};0,5\n");
        let content = samples(text, &row, &Options::default())
            .remove(0)
            .content
            .unwrap();
        assert_eq!(content.misfit, None, "{cell}");
        assert_eq!(
            content.values,
            row.encode(&[Entry::Category(category)]),
            "{cell}"
        );
    }
}

#[test]
fn an_accent_may_be_joined_to_its_letter_or_not() {
    let spellings = ["Z\u{fc}rich", "Zu\u{308}rich"];
    for (own, written) in spellings.into_iter().zip(spellings.into_iter().rev()) {
        let row = row([(own, categories(&["Zurich", own]))]);
        let mut samples = samples(
            format!("Zurich,{written}\nx,{written}\n"),
            &row,
            &Options::default(),
        );
        let content = samples.remove(0).content.unwrap();
        assert_eq!(content.values, row.encode(&[Entry::Category(1)]));
    }
}

#[test]
fn a_scan_alone_keeps_its_pixels_and_digest() {
    let inputs = [Input::Image(image())];
    let samples = sample::read("s".as_ref(), SCAN, &inputs, &Options::default());
    let contents: Vec<_> = samples.map(|sample| sample.content.unwrap()).collect();
    let scan = scan::read_one(SCAN, &image()).unwrap();
    assert_eq!(contents[0].digest, scan.digest);
    assert_eq!(contents, [Content::from(scan)]);
}

#[test]
fn a_row_joins_each_frame_of_its_scan_in_the_models_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.csv");
    fs::create_dir(folder.path().join("scans")).unwrap();
    fs::write(folder.path().join("scans/a.png"), SCAN).unwrap();
    fs::write(folder.path().join("b.tif"), FRAMES).unwrap();
    fs::write(
        &path,
        "age,File Name\n1,scans\\a.png\n2,\n3,gone.png\n4,b.tif\n",
    )
    .unwrap();
    let row = row([("age", NUMBER)]);
    let age = row.encode(&[Entry::Number(1.0)]);
    let pixels = Content::from(scan::read_one(SCAN, &image()).unwrap()).values;

    let mut inputs = [Input::Image(image()), Input::Row(row)];
    let open = |inputs: &[Input]| -> Vec<Sample> {
        sample::open(&path, inputs, &Options::default()).collect()
    };
    let samples = open(&inputs);
    let first = samples[0].content.as_ref().unwrap();
    assert_eq!(first.values, [&pixels[..], &age].concat());
    assert_eq!(samples[0].origin.table(), Some(&*path));
    assert_eq!(
        samples[0].origin.scan(),
        Some(&*folder.path().join("scans/a.png"))
    );
    assert_says(&complaint(&samples[1]), "names no image");
    assert!(samples[2].content.is_err());
    let place = |index: usize| (samples[index].origin.row, samples[index].origin.frame);
    assert_eq!(
        [place(3), place(4)],
        [(Some(4), Some(1)), (Some(4), Some(2))]
    );

    inputs.reverse();
    let reversed = open(&inputs).remove(0).content.unwrap();
    assert_eq!(reversed.values, [age, pixels].concat());
    assert_eq!(reversed.digest, first.digest);
}

#[test]
fn a_table_in_memory_opens_no_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, SCAN).unwrap();
    let text = format!("image,age\n{},1\nsent.png,2\n", file.path().display());
    let inputs = [Input::Image(image()), Input::Row(row([("age", NUMBER)]))];
    let read = || sample::read("t".as_ref(), &text, &inputs, &Options::default());
    let are_read = |samples: sample::Samples| -> Vec<bool> {
        samples.map(|sample| sample.content.is_ok()).collect()
    };
    assert_eq!(are_read(read()), [false, false]);
    let sent = Images::Memory(Arc::new([("sent.png".into(), SCAN.into())].into()));
    assert_eq!(are_read(read().with_images(sent)), [false, true]);
}

#[test]
fn a_folder_is_searched_for_what_the_model_reads() {
    let folder = tempfile::tempdir().unwrap();
    for name in [
        "a.CSV",
        "b.xlsx",
        "~$b.xlsx",
        ".~lock.a.csv",
        "c.png",
        "notes.txt",
    ] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let find = |input| -> Vec<_> {
        let found = sample::find(&[folder.path().into()], &[input]);
        let name = |path: &Path| path.file_name().unwrap().to_owned();
        found.iter().map(|path| name(path)).collect()
    };
    assert_eq!(find(Input::Row(row([("a", NUMBER)]))), ["a.CSV", "b.xlsx"]);
    assert_eq!(find(Input::Image(image())), ["c.png"]);
}
