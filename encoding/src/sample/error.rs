//! Why a sample cannot be read.

use crate::quote::quote;
use crate::{scan, table, text};

/// Why a file, or one sample of it, is not sent. The caller names its origin.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error(transparent)]
    Scan(#[from] scan::Error),
    #[error(transparent)]
    Table(#[from] table::Error),
    #[error(transparent)]
    Text(#[from] text::Unreadable),
    #[error("the model reads something other than a scan, a row, a scan with a row, or a text")]
    Inputs,
    #[error("the model reads no text")]
    NotForTexts,
    #[error("a text cannot be read without the model's tokenizer")]
    NoTokenizer,
    #[error("{0}; name its column of texts with --column")]
    NoTextColumn(table::Error),
    #[error("--id names {}, which the model reads; an id is never sent, so choose another column", quote(.0))]
    IdIsRead(String),
    #[error("column {} names no image", quote(.0))]
    NoImageNamed(String),
    #[error("the file's name {0}")]
    ImageName(table::Fault),
    #[error("the image did not come with the table")]
    ImageNotSupplied,
}
