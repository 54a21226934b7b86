//! Answers as CSV (RFC 4180), in which a file name or a label stays text in a spreadsheet.

use onn_console::{Record, name_of, printable};
use onn_model::Head;

use super::Outcome;

/// What starts a formula, in ASCII and in full width.
const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

const MONTHS: &str =
    "january february march april may june july august september october november december";

/// The header, and the row of one image.
pub(super) fn lines(outcome: &Outcome, record: &Record<'_>) -> (String, String) {
    let class = record.class().map(|class| class.to_string());
    let mut cells = vec![
        ("image".into(), text(&name_of(&outcome.origin.file))),
        ("class".into(), class.unwrap_or_default()),
        ("label".into(), text(&record.verdict())),
    ];
    if let Some(confidence) = record.confidence() {
        cells.push(("confidence".into(), confidence.to_string()));
    }
    if let Ok(answer) = &outcome.answer {
        let output = &outcome.model.plan().output;
        // The one logit of a yes-or-no model speaks for its second class.
        let labels = &output.labels[usize::from(output.head == Head::YesNo)..];
        let scores = labels.iter().zip(answer.scores.iter().flatten());
        cells.extend(
            scores.map(|(label, score)| (text(&format!("score {label}")), score.to_string())),
        );
    }
    let share = outcome.share.unwrap_or_default();
    cells.extend([
        (
            "inferred".into(),
            record.inferred().map(text).unwrap_or_default(),
        ),
        ("seconds".into(), format!("{:.6}", share.seconds)),
        ("bytes_sent".into(), share.bytes_sent.to_string()),
        ("bytes_received".into(), share.bytes_received.to_string()),
        ("round_trips".into(), share.round_trips.to_string()),
    ]);
    let (header, row): (Vec<String>, Vec<String>) = cells.into_iter().unzip();
    (header.join(","), row.join(","))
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
            ("true", r#""'true""#),
        ] {
            assert_eq!(text(raw), cell);
        }
    }
}
