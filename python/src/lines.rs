//! What became of some samples, as one JSON array.

use onn_client::cli::Line;
use onn_console::About;
use serde::Serialize;

#[derive(Serialize)]
struct Failure {
    #[serde(flatten)]
    about: Box<About>,
    /// The class of its exception, and the message.
    error: (&'static str, String),
}

pub fn to_json(lines: impl IntoIterator<Item = Line>) -> String {
    let failure = |about, class, message| {
        let error = (class, message);
        serde_json::to_string(&Failure { about, error }).expect("its keys are text")
    };
    let each = lines.into_iter().map(|line| match line {
        Line::Answer(json) => json,
        Line::Unreadable(about, reason) => failure(about, "InputError", reason),
        Line::Unanswered(about, reason) => failure(about, "NoAnswer", reason),
    });
    format!("[{}]", Vec::from_iter(each).join(","))
}
