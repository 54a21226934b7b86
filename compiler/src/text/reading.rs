//! Reads the calibration texts as a client would.

use std::path::Path;
use std::sync::Arc;

use onn_encoding::sample;
use onn_encoding::text::Fitting;
use onn_model::{Input, Text};
use onn_tokenizer::Tokenizer;

use crate::table::Rows;
use crate::{Error, Options, TextError};

/// Those of a table, or of the files under a folder. A text that is too long is cut.
pub fn read(
    path: &Path,
    text: &Text,
    tokenizer: &Tokenizer,
    options: &Options,
) -> Result<Rows, Error> {
    let inputs = [Input::Text(text.clone())];
    let options = sample::Options {
        tokenizer: Some(Arc::new(tokenizer.clone())),
        fitting: Fitting {
            truncate: true,
            new_tokens: 0,
        },
        ..options.table.clone()
    };
    let rows = Rows::read(&sample::find(&[path.into()], &inputs), &inputs, &options)?;
    rows.check_enough()
        .map_err(|_| TextError::TooFewTexts(rows.samples.len()))?;
    Ok(rows)
}
