//! Numbers with a decimal point or a decimal comma, and with or without separators of thousands.

/// What parts thousands under either decimal mark: spaces of four widths, and Swiss apostrophes.
const SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];
/// The hyphen, the minus sign, and the dash that word processors put for it.
const MINUS: [char; 3] = ['-', '−', '–'];

/// What stands before the decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Point,
    Comma,
}

/// What a text can mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reading {
    /// The same under either mark, such as 12.
    Plain(f64),
    /// A number under one mark only, such as 0,5.
    Marked(Mark, f64),
    /// Such as 1,234.
    Either { point: f64, comma: f64 },
}

pub(super) fn is_number(text: &str) -> bool {
    read(text).is_some()
}

pub(super) fn read(text: &str) -> Option<Reading> {
    if !text.contains(['.', ',']) {
        return parse(text, Mark::Point).map(Reading::Plain);
    }
    match (parse(text, Mark::Point), parse(text, Mark::Comma)) {
        (Some(point), Some(comma)) => Some(Reading::Either { point, comma }),
        (Some(number), None) => Some(Reading::Marked(Mark::Point, number)),
        (None, Some(number)) => Some(Reading::Marked(Mark::Comma, number)),
        (None, None) => None,
    }
}

/// The nearest float, if it is finite.
fn parse(text: &str, mark: Mark) -> Option<f64> {
    let (decimal, thousands) = match mark {
        Mark::Point => ('.', ','),
        Mark::Comma => (',', '.'),
    };
    let (sign, digits) = match text.strip_prefix(MINUS) {
        Some(digits) => (-1.0, digits),
        None => (1.0, text.strip_prefix('+').unwrap_or(text)),
    };
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == decimal) {
        return None;
    }
    let (whole, rest) = digits.split_at(digits.find(decimal).unwrap_or(digits.len()));
    let number: f64 = match whole
        .chars()
        .find(|c| *c == thousands || SEPARATORS.contains(c))
    {
        Some(separator) if is_grouped(whole, separator) => {
            (whole.replace(separator, "") + &rest.replacen(decimal, ".", 1)).parse()
        }
        Some(_) => return None,
        None if digits.is_ascii() && mark == Mark::Point => digits.parse(),
        None => digits.replacen(decimal, ".", 1).replace(MINUS, "-").parse(),
    }
    .ok()?;
    number.is_finite().then_some(sign * number)
}

/// Such as 1,234,567, or 12,34,567 as in India.
fn is_grouped(whole: &str, separator: char) -> bool {
    let lengths: Vec<usize> = whole.split(separator).map(str::len).collect();
    let is_regular = match &lengths[..] {
        [1..=3, rest @ ..] if rest.iter().all(|&length| length == 3) => true,
        [1..=2, middle @ .., 3] => separator == ',' && middle.iter().all(|&length| length == 2),
        _ => false,
    };
    is_regular
        && !whole.starts_with('0')
        && whole.chars().all(|c| c.is_ascii_digit() || c == separator)
}
