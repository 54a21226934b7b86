//! Answers as CSV (RFC 4180), in which a file name, an id or a label stays text in a spreadsheet.

use onn_console::{Record, name_of, printable};
use onn_model::{Head, Reveal};

use super::Outcome;
use crate::ServedModel;

/// What starts a formula, in ASCII and in full width.
const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

const MONTHS: &str =
    "january february march april may june july august september october november december";

/// The header, and the row of one sample. The columns depend on the model alone.
pub(super) fn lines(outcome: &Outcome) -> (String, String) {
    let record = outcome.record().ok();
    let record = record.as_ref();
    let origin = &outcome.origin;
    let model = &outcome.model;
    let has_scan = model.image().is_some();
    let mut cells = Vec::new();
    if model.reads_tables() {
        cells.extend([
            (
                model.text().map_or("table", |_| "file").into(),
                text(&name_of(&origin.file)),
            ),
            ("row".into(), number(origin.row)),
            ("line".into(), number(origin.line)),
            ("id".into(), optional_text(origin.id.clone())),
        ]);
    }
    if has_scan {
        let scan = model
            .row()
            .map_or(Some(&origin.file), |_| origin.image.as_ref());
        cells.push((
            "image".into(),
            optional_text(scan.map(|scan| name_of(scan))),
        ));
    }
    cells.extend([
        ("class".into(), number(record.and_then(Record::class))),
        ("label".into(), optional_text(record.map(Record::labels))),
    ]);
    if model.plan().output.task.is_next_token {
        let (tokens, added) = record.and_then(Record::continuation).unzip();
        let spaced = |tokens: &[u32]| Vec::from_iter(tokens.iter().map(u32::to_string)).join(" ");
        cells.extend([
            ("tokens".into(), optional_text(tokens.map(spaced))),
            ("continuation".into(), optional_text(added.map(Into::into))),
        ]);
    }
    if model.text().is_some() {
        cells.push((
            "truncated".into(),
            number(record.map(|_| origin.is_truncated)),
        ));
    }
    let numbers = record.map(Record::numbers).unwrap_or_default();
    for (index, column) in number_columns(model).into_iter().enumerate() {
        cells.push((column, number(numbers.get(index))));
    }
    if let Some(noise) = model.noise() {
        cells.push(("noise".into(), noise.deviation.to_string()));
    }
    let about = outcome.about();
    if has_scan {
        cells.push(("frame".into(), number(about.frame)));
    }
    for (column, content) in about.texts {
        let cell = match column {
            "time" => content.unwrap_or_default(),
            "model" | "revision" => optional_text(content),
            _ if has_scan => optional_text(content),
            _ => continue,
        };
        cells.push((column.into(), cell));
    }
    let share = outcome.share.unwrap_or_default();
    cells.extend([
        (
            "error".into(),
            optional_text(outcome.failure().map(ToString::to_string)),
        ),
        ("seconds".into(), format!("{:.6}", share.seconds)),
        ("bytes_sent".into(), share.bytes_sent.to_string()),
        ("bytes_received".into(), share.bytes_received.to_string()),
        ("round_trips".into(), share.round_trips.to_string()),
    ]);
    let (header, row): (Vec<String>, Vec<String>) = cells.into_iter().unzip();
    (header.join(","), row.join(","))
}

/// A column for each of [`Record::numbers`].
fn number_columns(model: &ServedModel) -> Vec<String> {
    let labels = model.labels();
    let (kind, labels) = match (model.reveal(), &model.plan().output.task.head) {
        (_, Head::Values(_)) => ("value", labels),
        (Reveal::Confidence, Head::Findings(_)) => ("confidence", labels),
        (Reveal::Confidence, _) => return vec!["confidence".into()],
        (Reveal::Scores, _) if model.plan().output.task.is_next_token => {
            return Vec::from_iter((0..labels.len()).map(|token| format!("score {token}")));
        }
        // The one logit speaks for the second class.
        (Reveal::Scores, Head::YesNo(_)) => ("score", &labels[1..]),
        (Reveal::Scores, _) => ("score", labels),
        (Reveal::Label | Reveal::Top(_), _) => return Vec::new(),
    };
    labels
        .iter()
        .map(|label| text(&format!("{kind} {label}")))
        .collect()
}

fn number(number: Option<impl ToString>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

fn optional_text(raw: Option<String>) -> String {
    raw.as_deref().map(text).unwrap_or_default()
}

/// A quoted cell, with an apostrophe before whatever a spreadsheet would run or convert.
fn text(raw: &str) -> String {
    // In many countries spreadsheets split a line at semicolons, so each part may become a cell.
    let guard = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let is_unsafe = start.starts_with(FORMULA) || would_be_converted(part);
        format!("{}{part}", if is_unsafe { "'" } else { "" })
    };
    let parts: Vec<_> = printable(raw).split(';').map(guard).collect();
    format!("\"{}\"", parts.join(";").replace('"', "\"\""))
}

/// Whether it reads as a number, date, time or truth value that would be shown in another way.
fn would_be_converted(cell: &str) -> bool {
    let letters: String = cell.chars().filter(|c| c.is_alphabetic()).collect();
    let letters = letters.to_lowercase();
    if !cell.contains(|c: char| c.is_ascii_digit()) {
        return matches!(&*letters, "true" | "false");
    }
    // A DICOM UID has too many parts for a date, and not those of a number in thousands.
    if cell.split('.').count() > 3 && cell.split('.').skip(1).any(|part| part.len() != 3) {
        return false;
    }
    let is_plain_integer = cell.parse::<u32>().is_ok_and(|n| n.to_string() == cell);
    let is_month = letters.len() >= 3 && MONTHS.split(' ').any(|name| name.starts_with(&letters));
    !is_plain_integer && (is_month || matches!(&*letters, "" | "e" | "t" | "am" | "pm"))
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn only_what_a_spreadsheet_would_run_or_convert_is_marked() {
        for (raw, cell) in [
            ("scans/0001.png", r#""scans/0001.png""#),
            ("7", r#""7""#),
            ("Größe, \"groß\"", r#""Größe, ""groß""""#),
            ("=1+1.png", r#""'=1+1.png""#),
            (" @SUM(A1)", r#""' @SUM(A1)""#),
            ("＝A1", r#""'＝A1""#),
            ("a;-B2", r#""a;'-B2""#),
            ("a\r\n=B2\t=B3", r#""a\r\n=B2\t=B3""#),
            ("0042", r#""'0042""#),
            ("12E3", r#""'12E3""#),
            ("3/4", r#""'3/4""#),
            ("SEPT2", r#""'SEPT2""#),
            ("1.2.840.10008.5", r#""1.2.840.10008.5""#),
            ("1.200.840.100", r#""'1.200.840.100""#),
            ("true", r#""'true""#),
        ] {
            assert_eq!(text(raw), cell);
        }
    }
}
