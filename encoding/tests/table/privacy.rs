//! A server chooses the columns, and must learn no cell from which rows are sent or skipped.

use std::collections::HashSet;

use onn_encoding::sample::Options;
use onn_encoding::{Input, Row};

use crate::{NUMBER, categories, records, row, samples, up_to};

#[test]
fn every_model_is_sent_the_same_rows_under_the_same_digests() {
    let bytes = b"a;b\n1;x\n500;y\n;y\n1,234;\n\xff;z\n1;2;3\n1\ninf;NA\n";
    let sent = |row: Row| -> Vec<_> {
        let tensors = Input::Row(row.clone()).tensors();
        let size: usize = tensors.iter().map(|tensor| tensor.shape.size()).sum();
        let samples = samples(bytes, &row, &Options::default()).into_iter();
        let contents = samples.map(|sample| sample.content.unwrap());
        (contents.inspect(|content| assert_eq!(content.values.len(), size)))
            .map(|content| content.digest)
            .collect()
    };
    let digests = sent(row([("a", NUMBER)]));
    assert_eq!(digests.len(), 8);
    assert_eq!(sent(row([("a", up_to(100.0))])), digests);
    assert_eq!(sent(row([("b", categories(&["x"]))])), digests);
    assert_eq!(
        sent(row([("B", NUMBER), ("A", categories(&["1"]))])),
        digests
    );
}

#[test]
fn a_digest_changes_with_anything_that_could_change_an_answer() {
    let digest = |text| records(text)[0].digest();
    let texts = [
        "a;b\n1,234;5\n0,5;5\n",
        "a;b\n1,234;5\n0.5;5\n",
        "b;a\n1,234;5\n0,5;5\n",
        "a;b\n1,234;6\n0,5;5\n",
        "a;b\n1,23;45\n0,5;5\n",
    ];
    assert_eq!(HashSet::from(texts.map(digest)).len(), texts.len());
    assert_eq!(
        digest("Title\n\na\tb\n1,234\t5\n7\t0,25\n"),
        digest(texts[0])
    );
}
