//! The lines of a reply as one JSON document, for a caller that asks for that.

use std::mem;

use axum::body::Body;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use bytes::Bytes;
use tokio_stream::{StreamExt, once};

use super::refusal::{JSON, JSON_LINES, respond};

/// Whether `Accept` ranks JSON above lines. Many libraries send `application/json, */*` unasked, and
/// their callers expect lines.
pub(super) fn is_preferred(headers: &HeaderMap) -> bool {
    let values = headers.get_all(header::ACCEPT).iter();
    let ranges = values.filter_map(|value| value.to_str().ok());
    let ranges: Vec<_> = ranges.flat_map(|list| list.split(',')).map(parse).collect();
    // The most specific range decides (RFC 9110, section 12.5.1).
    let weight = |kind: &str| {
        let stated = |wanted: &str| {
            ranges
                .iter()
                .find(|(range, _)| range.eq_ignore_ascii_case(wanted))
        };
        let range = [kind, "application/*", "*/*"].into_iter().find_map(stated);
        range.map_or(0.0, |&(_, weight)| weight)
    };
    weight(JSON) > weight(JSON_LINES)
}

/// `{"answers": [...]}`. Each part leaves when its `lines` would have, so no query waits for it.
pub(super) fn of(lines: Response) -> Response {
    let status = lines.status();
    let mut has_ended_line = false;
    let mut separate = move |chunk: Bytes| {
        let mut items = Vec::with_capacity(chunk.len());
        for &byte in &chunk {
            if mem::replace(&mut has_ended_line, byte == b'\n') {
                items.push(b',');
            }
            items.push(byte);
        }
        Bytes::from(items)
    };
    let items = (lines.into_body().into_data_stream()).map(move |chunk| chunk.map(&mut separate));
    let text = |text: &'static str| once(Ok(Bytes::from(text)));
    let document = text("{\"answers\":[\n").chain(items).chain(text("]}\n"));
    respond(status, 1, Body::from_stream(document))
}

/// A media range and its weight.
fn parse(range: &str) -> (&str, f32) {
    let mut parts = range.split(';').map(str::trim);
    let kind = parts.next().unwrap_or_default();
    let weight = parts.find_map(|part| part.strip_prefix("q=")?.parse().ok());
    (kind, weight.unwrap_or(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_caller_that_ranks_json_first_gets_a_document() {
        for (accept, expected) in [
            ("application/json", true),
            ("Application/JSON; charset=utf-8", true),
            ("application/json, */*;q=0.5", true),
            ("application/json, text/plain, */*", false),
            ("application/json;q=0.5, application/x-ndjson", false),
            ("*/*", false),
            ("", false),
        ] {
            let headers = HeaderMap::from_iter([(header::ACCEPT, accept.parse().unwrap())]);
            assert_eq!(is_preferred(&headers), expected, "{accept}");
        }
    }
}
