//! Why a sample has no answer.

use onn_encoding::{table, text};

use crate::sample::{self, Origin};
use crate::{NoAnswer, ServedModel, scan};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Unreadable(sample::Error),
    /// A scan for a model of tables, or the like.
    #[error("{0}")]
    OtherKind(String),
    #[error(
        "its last line has no line break, and so may be half-written; that row is answered once it has one"
    )]
    Unfinished,
    /// Its query failed.
    #[error("{0}")]
    Unanswered(String),
    #[error(transparent)]
    NoAnswer(NoAnswer),
    /// The journal does not say whether it was the tokenizer or the reply that failed.
    #[error("it was sent before, and got no answer; do not tell the server's operator")]
    UnansweredBefore,
    #[error("its line in the journal is damaged; delete that, and it is asked again")]
    Damaged,
}

impl Failure {
    /// Says what the `model` reads, if the file seems to be meant for another.
    pub(crate) fn unreadable(error: sample::Error, origin: &Origin, model: &ServedModel) -> Self {
        use sample::Error::{Scan, Table, Text};
        let reads = format!("{} reads {}", model.info().name, model.describe_inputs());
        match &error {
            _ if origin.row.is_some() => Self::Unreadable(error),
            Scan(scan::Error::UnknownFormat) if table::is_table(&origin.file) => {
                Self::OtherKind(format!("this is a table, and {reads}"))
            }
            Scan(scan::Error::UnknownFormat) if text::is_text(&origin.file) => {
                Self::OtherKind(format!("{error}; {reads}"))
            }
            Text(text::Unreadable::NotText) if scan::is_named_like_scan(&origin.file) => {
                Self::OtherKind(format!("this is a scan, and {reads}"))
            }
            Table(table::Error::UnknownFormat) if !table::is_table(&origin.file) => {
                Self::OtherKind(format!("this is not a table, and {reads}"))
            }
            Scan(scan::Error::EmptyFolder) if holds_tables(origin) => {
                Self::OtherKind(format!("the folder holds only tables, and {reads}"))
            }
            Table(table::Error::EmptyFolder) | Text(text::Unreadable::EmptyFolder)
                if holds_scans(origin) =>
            {
                Self::OtherKind(format!("the folder holds only scans, and {reads}"))
            }
            _ => Self::Unreadable(error),
        }
    }
}

fn holds_tables(folder: &Origin) -> bool {
    let entries = folder.file.read_dir().into_iter().flatten();
    entries
        .flatten()
        .any(|entry| table::is_table(&entry.path()))
}

/// A folder with none is found as itself.
fn holds_scans(folder: &Origin) -> bool {
    let folder = [folder.file.clone()];
    scan::find(&folder) != folder
}
