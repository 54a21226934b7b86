//! `.xlsx` files, written here as the least that a reader needs.

use std::io::{Cursor, Write};

use onn_encoding::table::{Fault, Record, Table};
use zip::write::SimpleFileOptions;

use crate::{assert_says, records, refusal, table};

const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const HEADER: &str = r#"<row r="2"><c r="A2" t="s"><v>0</v></c><c r="B2" t="s"><v>1</v></c></row>"#;

fn archive(parts: &[(String, String)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// From the name, the state and the rows of each sheet. Style 1 is a date.
fn workbook(sheets: &[(&str, &str, &str)]) -> Vec<u8> {
    let mut list = String::new();
    let mut relations = String::new();
    let mut parts = Vec::new();
    for (id, (name, state, rows)) in sheets.iter().enumerate() {
        let path = format!("worksheets/sheet{id}.xml");
        list += &format!(r#"<sheet name="{name}" state="{state}" r:id="r{id}"/>"#);
        relations +=
            &format!(r#"<Relationship Id="r{id}" Type="{RELATION}/worksheet" Target="{path}"/>"#);
        let sheet = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
        parts.push((format!("xl/{path}"), sheet));
    }
    let root = format!(
        r#"<Relationship Id="r" Type="{RELATION}/officeDocument" Target="xl/workbook.xml"/>"#
    );
    let styles =
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#;
    let common = [
        (
            "_rels/.rels",
            format!("<Relationships>{root}</Relationships>"),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            format!("<Relationships>{relations}</Relationships>"),
        ),
        (
            "xl/workbook.xml",
            format!(r#"<workbook xmlns:r="{RELATION}"><sheets>{list}</sheets></workbook>"#),
        ),
        (
            "xl/sharedStrings.xml",
            "<sst><si><t>a</t></si><si><t> b </t></si></sst>".into(),
        ),
        ("xl/styles.xml", styles.into()),
    ];
    parts.extend(common.map(|(name, text)| (name.into(), text)));
    archive(&parts)
}

fn with_rows(rows: &str) -> Vec<u8> {
    workbook(&[("Data", "visible", &format!("{HEADER}{rows}"))])
}

#[test]
fn each_kind_of_cell_gives_its_value_or_its_fault() {
    for (cell, text, number) in [
        ("><v>1.234</v>", "1.234", Ok(Some(1.234))),
        (
            "><v>0.30000000000000004</v>",
            "0.30000000000000004",
            Ok(Some(0.1 + 0.2)),
        ),
        ("><v>17</v>", "17", Ok(Some(17.0))),
        (r#"t="b"><v>1</v>"#, "TRUE", Ok(Some(1.0))),
        (r#"t="inlineStr"><is><t>2,5</t></is>"#, "2,5", Ok(Some(2.5))),
        ("><f>1+1</f><v>2</v>", "2", Ok(Some(2.0))),
        (r#"t="str"><f>""</f><v></v>"#, "", Ok(None)),
        (r#"t="e"><v>#N/A</v>"#, "#N/A", Ok(None)),
        (">", "", Ok(None)),
        ("><f>1+1</f><v/>", "=1+1", Err(Fault::Formula)),
        (r#"t="e"><v>#DIV/0!</v>"#, "#DIV/0!", Err(Fault::Error)),
        (r#"s="1"><v>45322</v>"#, "2024-01-31", Err(Fault::Date)),
    ] {
        let row = format!(r#"<row r="5"><c r="A5" {cell}</c><c r="D5"><v>0</v></c></row>"#);
        let record = records(with_rows(&row)).remove(0);
        assert_eq!((record.text(0), record.number(0)), (text, number), "{cell}");
        assert_eq!((record.row, record.line, record.check()), (1, 5, Ok(())));
    }
}

#[test]
fn a_workbook_gives_the_values_of_its_text() {
    let values = |bytes: &[u8]| -> Vec<_> {
        let cells = |record: Record| [0, 1, 2].map(|column| record.number(column));
        records(bytes).into_iter().map(cells).collect()
    };
    let expected = values(include_bytes!("../tables/patients.csv"));
    assert_eq!(expected[1], [Ok(Some(2.0)), Ok(Some(1070.5)), Ok(None)]);
    assert_eq!(values(include_bytes!("../tables/patients.xlsx")), expected);
}

#[test]
fn the_only_sheet_that_shows_data_is_read() {
    let blank = r#"<row r="1"><c r="A1" s="1"/></row>"#;
    let sheets = [
        ("Blank", "visible", blank),
        ("Lists", "hidden", HEADER),
        ("Data", "visible", HEADER),
    ];
    assert_eq!(table(workbook(&sheets)).header(), ["a", "b"]);
}

#[test]
fn one_of_several_sheets_must_be_named() {
    let april = format!("{HEADER}<row><c><v>1</v></c></row>");
    let bytes = workbook(&[("March", "visible", HEADER), ("April", "visible", &april)]);
    assert_says(
        &refusal(&bytes),
        r#"("March", "April"); choose one with --sheet"#,
    );
    let read = |sheet| Table::read_sheet("t".as_ref(), &bytes, Some(sheet));
    assert_eq!(read("april").unwrap().rows(), 1);
    assert_says(&read("May").err().unwrap().to_string(), r#"no sheet "May""#);
}

#[test]
fn a_workbook_that_is_damaged_or_a_bomb_is_refused_whole() {
    let cell = |place: &str| format!(r#"<c r="{place}"><v>1</v></c>"#);
    let far: String = (3..20_000).map(|row| cell(&format!("XFD{row}"))).collect();
    let other = archive(&[("content.xml".into(), String::new())]);
    for (bytes, words) in [
        (with_rows(&(cell("A4") + &cell("A3"))), "out of order"),
        (with_rows(&(cell("A3") + "<c><v>")), "damaged"),
        (with_rows(&" ".repeat(17 << 20)), "unpacks to over"),
        (with_rows(&far), "too large"),
        (other, "must be .xlsx"),
    ] {
        assert_says(&refusal(bytes), words);
    }
}
