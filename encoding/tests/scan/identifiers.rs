//! What a DICOM file says of itself: its modality, UIDs and accession number.

use onn_encoding::Image;
use onn_encoding::scan::{Error, Identifiers};

use crate::write::{AREA, CT, MODALITY, PIXEL_DATA, ROWS, dicom, levels, png};
use crate::{GREY, only, read};

const CHARACTER_SET: u32 = 0x0008_0005;
const ACCESSION_NUMBER: u32 = 0x0008_0050;

#[test]
fn another_modality_is_refused_by_name_before_its_pixels() {
    let input = Image {
        modalities: vec!["CR".into(), "DX".into()],
        ..GREY.clone()
    };
    let image = |modality: &[u8]| dicom(&levels(0, 16), &[(MODALITY, modality)]);
    let report = dicom(&[], &[(MODALITY, b"SR"), (ROWS, b""), (PIXEL_DATA, b"")]);
    for (file, found) in [
        (&image(b"CT")[..], "CT"),
        (&image(b"CT")[..999], "CT"),
        (&report, "SR"),
    ] {
        assert_eq!(
            only(file, &input).unwrap_err().to_string(),
            format!("the file's modality is {found}, and the model is for CR, DX")
        );
    }
    assert!(matches!(only(&report, &GREY), Err(Error::NoImage)));
    for file in [
        image(b"DX"),
        image(b" cr "),
        image(b"  "),
        image(b""),
        png(&levels(0, 16), None),
    ] {
        only(&file, &input).unwrap();
    }
}

#[test]
fn identifiers_come_with_every_sample_even_one_that_fails() {
    let tags = [
        CT,
        (0x0008_0018, b"2.25.33\0"),
        (ACCESSION_NUMBER, b" A 17 "),
        (0x0020_000D, b"2.25.1"),
        (0x0020_000E, b"2.25.2"),
    ];
    let expected = Identifiers {
        modality: Some("CT".into()),
        study_uid: Some("2.25.1".into()),
        series_uid: Some("2.25.2".into()),
        instance_uid: Some("2.25.33".into()),
        accession_number: Some("A 17".into()),
    };
    let whole = dicom(&levels(0, 16), &tags);
    let blank = dicom(&[0; AREA], &tags);
    for (file, is_read) in [(&whole[..], true), (&whole[..999], false), (&blank, false)] {
        let sample = read(file, &GREY).remove(0);
        assert_eq!(sample.scan.is_ok(), is_read);
        assert_eq!(sample.origin.dicom, expected);
        assert_eq!(sample.origin.file.to_str(), Some("name"));
    }
}

#[test]
fn an_identifier_is_short_printable_text() {
    let cut = "7".repeat(64) + "…";
    for (character_set, value, expected) in [
        ("", &b"a\x1B[2J\r\nb"[..], "a\u{FFFD}[2J\u{FFFD}\u{FFFD}b"),
        ("", b"\xC5 1", "\u{FFFD} 1"),
        ("ISO_IR 100", b"\xC5 1\x9B", "Å 1\u{FFFD}"),
        ("ISO_IR 192", "Å\u{202E}1".as_bytes(), "Å\u{FFFD}1"),
        ("", &[b'7'; 5000], &cut),
    ] {
        let tags = [
            (CHARACTER_SET, character_set.as_bytes()),
            (ACCESSION_NUMBER, value),
        ];
        let sample = read(&dicom(&levels(0, 16), &tags), &GREY).remove(0);
        assert_eq!(sample.origin.dicom.accession_number.unwrap(), expected);
    }
}

#[test]
fn a_scout_view_or_a_dose_page_is_no_scan_of_its_modality() {
    const IMAGE_TYPE: u32 = 0x0008_0008;
    let input = Image {
        modalities: vec!["CT".into()],
        ..GREY.clone()
    };
    let refused_as = |image_type: &[u8]| {
        let file = dicom(&levels(0, 16), &[(IMAGE_TYPE, image_type), CT]);
        match only(&file, &input) {
            Err(Error::OtherModality { found, .. }) => Some(found),
            _ => None,
        }
    };
    assert_eq!(refused_as(br"ORIGINAL\PRIMARY\AXIAL"), None);
    assert_eq!(
        refused_as(br"ORIGINAL\PRIMARY\LOCALIZER").unwrap(),
        "LOCALIZER"
    );
    assert_eq!(
        refused_as(br"DERIVED\SECONDARY\SCREEN SAVE ").unwrap(),
        "SCREEN"
    );
}
