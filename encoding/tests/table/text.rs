//! Delimiters, encodings, titles, quotes and headings.

use onn_encoding::row::Entry;
use onn_encoding::sample::Options;
use onn_encoding::table::{Fault, MAX_CELLS, MAX_ROW_BYTES};

use crate::{NUMBER, assert_says, categories, complaint, records, refusal, row, samples, table};

fn utf_16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

#[test]
fn every_way_to_save_a_table_gives_the_same_values() {
    let row = row([("body_mass", NUMBER), ("sex", categories(&["f", "m"]))]);
    let expected = [
        row.encode(&[Entry::Number(1070.5), Entry::Category(1)]),
        row.encode(&[Entry::Missing, Entry::Category(0)]),
    ];
    let clean = "body_mass,sex\n1070.5,m\n,f\n";
    let texts = [
        clean,
        "\u{feff}\"body_mass\",\"sex\"\r\n\"1070.5\",\"m\"\r\n\"\",\"f\"",
        "body_mass,sex\r1070.5,m\rNA,f\r",
        "body_mass,sex\r\r\n1070.5,m\r\r\nnull,f\r\r\n",
        "Sex;Body Mass\nM;1.070,5\nF;#N/A\n",
        "sex\tbody mass\nm\t1\u{a0}070,5\nf\t-\n",
        "sex|body-mass\nm|1'070.5\nf|?\n",
        "sep=;\nbody_mass;sex;a, b, c\n1070,5;m;1,2\n;f;1,2,3\n",
        "body_mass , sex\n\"1,070.5\" , m \n\n , \n nan,f\n,\n",
        "body_mass, sex\n1070.5, \"m\"\n, \"f\"\n",
        "Ward 3, March\nFor review, only\n\nbody_mass;sex\n1070,5;m\n;f\n",
        "Patients,,\n,,\nid,body_mass,sex\n1,1070.5,m\n2,,f\n",
        "Exported:,2024-01-31\nbody_mass,sex\n1070.5,m\n,f\n",
        "By,Ann\nid,body_mass,sex\n1,1070.5,m\n2,,f\n",
        ",body_mass,sex\n0,1070.5,m\n1,,f\n",
        ",,\n,body_mass,sex\n,1070.5,m\n,,f\n",
        "body_mass,sex,note\n1070.5,m,a\0\n,f,\n",
        "body_mass,sex\n-,-\n1070.5,m\n-----\n,f\n",
        "body_mass,sex\n1070.5,m,\n,f,\n",
        "sex,body_mass\nm,1070.5\nf\u{200b},\n",
        "sex,id,body_mass\nm,1,1070.5\nf,2\n",
        "body_mass,sex\n1070.5,m\n\u{feff}body_mass,sex\n,f\n",
        "body_mass,sex,note,note\n1070.5,m,\"two\nlines, \"\"quoted\"\"\",5\" tall\n,f,a;b;c;d;e,\n",
    ];
    let encoded = [
        utf_16(&format!("\u{feff}{clean}"), u16::to_le_bytes),
        utf_16(&format!("\u{feff}{clean}"), u16::to_be_bytes),
        b"body_mass,sex,Gr\xf6\xdfe\n1070.5,m,M\xfcller\n,f,\n".into(),
    ];
    for bytes in texts.map(Vec::from).into_iter().chain(encoded) {
        let text = String::from_utf8_lossy(&bytes);
        let samples = samples(&bytes, &row, &Options::default());
        let complaints: Vec<_> = samples.iter().map(complaint).collect();
        assert_eq!(complaints, ["", ""], "{text}");
        for ((sample, values), number) in samples.into_iter().zip(&expected).zip(1..) {
            assert_eq!(sample.origin.row, Some(number), "{text}");
            assert_eq!(&sample.content.unwrap().values, values, "{text}");
        }
    }
}

#[test]
fn a_row_knows_its_line() {
    for ending in ["\n", "\r\n", "\r"] {
        let text = "Title\n\na,b\n1,\"x\ny\"\n\n,\n2,z".replace('\n', ending);
        let place = |record: &onn_encoding::table::Record| (record.row, record.line);
        let places: Vec<_> = records(&text).iter().map(place).collect();
        assert_eq!(places, [(1, 4), (2, 8)], "{text:?}");
        assert_eq!(table(&text).rows(), 2);
    }
}

#[test]
fn one_column_needs_no_delimiter() {
    for text in [
        "dose\n1.5\n\n2\n",
        "dose\n1,5\n2\n",
        "sep=;\ndose\n1,5\n2\n",
        "\"dose\"\n\"1,5\"\n\"\"\n2\n",
        "Doses in March\n\ndose\n1.5\n2\n",
    ] {
        assert_eq!(table(text).header(), ["dose"], "{text}");
        let numbers: Vec<_> = records(text).iter().map(|row| row.number(0)).collect();
        assert_eq!(numbers, [Ok(Some(1.5)), Ok(Some(2.0))], "{text}");
    }
}

#[test]
fn a_row_whose_cells_may_have_shifted_is_marked() {
    let are_whole = |text| -> Vec<bool> {
        records(text)
            .iter()
            .map(|row| row.check().is_ok())
            .collect()
    };
    assert_eq!(
        are_whole("a,b,c\n1,2,3\n1,5,2,3\n1,2,3\n"),
        [true, false, true]
    );
    assert_eq!(are_whole("a,b,c\n1,2,\n1,3\n1,2,3\n"), [true, false, true]);
    assert_eq!(
        are_whole("a,b,c\n1,2,3\n1,2,3\n2 patients\n"),
        [true, true, false]
    );
}

#[test]
fn what_holds_no_table_is_refused() {
    for (bytes, words) in [
        (&b""[..], "is empty"),
        (b"\n , \n", "is empty"),
        (b"1,2.5\n3,4\n", "line 1 holds only numbers"),
        (b"a,b\n1,2\n3,\"4\n5,6\n", "line 3 opens a quote"),
        (b"a,b\n1,\"x\n2,\"y\"\n3,z\n", "line 2 opens a quote"),
        (b"a,b,c\n1,\",x\n2,y,y\n3,\",z\n", "line 2 opens a quote"),
        (b"a;b\n1,5;\"x\n2,5;y\n3,5;z\n", "line 2 opens a quote"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "nor text"),
        (b"a\0,\0b\0\n\0", "UTF-16"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "must be .xlsx"),
        (b"PK\x03\x04", "damaged"),
    ] {
        assert_says(&refusal(bytes), words);
    }
    for line in ["x".repeat(MAX_ROW_BYTES), "x,".repeat(MAX_CELLS)] {
        assert_says(
            &refusal(format!("a,b\n1,2\n{line}\n")),
            "line 3 is over the limit",
        );
    }
}

#[test]
fn another_encoding_is_named_where_it_matters() {
    let bytes = b"Gr\xf6\xdfe,b\n1,\xb5\n";
    assert_eq!(records(bytes)[0].number(1), Err(Fault::NotText));
    let samples = samples(bytes, &row([("Größe", NUMBER)]), &Options::default());
    assert_says(&complaint(&samples[0]), "CSV UTF-8");
}

#[test]
fn a_heading_is_found_by_its_closest_spelling() {
    let table =
        table("age,Age,mean radius,CD4+,x1.1,Lymph %,Lymph #,twice,twice,\n1,2,3,4,5,6,7,8,9,0\n");
    for (name, column) in [
        ("Age", Some(1)),
        ("MEAN RADIUS", Some(2)),
        ("meanRadius", Some(2)),
        ("CD4_", Some(3)),
        ("CD4-", None),
        ("x1_1", Some(4)),
        ("x11", None),
        ("lymph#", Some(6)),
        ("", None),
        ("_", None),
    ] {
        assert_eq!(table.column(name).unwrap(), column, "{name}");
    }
    for (name, words) in [
        ("AGE", "1 and 2"),
        ("Lymph__", "6 and 7"),
        ("twice", "8 and 9"),
    ] {
        assert_says(&table.column(name).unwrap_err().to_string(), words);
    }
}

#[test]
fn a_data_frames_numbers_can_be_headings() {
    assert_eq!(table("0,1\n5,6\n").header(), ["0", "1"]);
    assert_eq!(table(",0\n0,6\n").header(), ["", "0"]);
}

#[test]
fn a_row_that_could_be_real_is_not_taken_for_the_header_again() {
    for text in ["0,1\n0,1\n1,1\n", "smoker\nsmoker\n-\n"] {
        assert_eq!(table(text).rows(), 2, "{text}");
    }
}
