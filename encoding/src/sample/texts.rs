//! Texts as samples: a whole file, or one cell of a row.

use std::path::PathBuf;
use std::sync::Arc;

use super::misfit::Cells;
use super::{Content, Error, Likeness, Misfit, Options, Origin, Sample};
use crate::table::{Fault, Record};
use crate::text::{Fitting, Text, Tokenize, file};

/// The heading of a table's column of texts, unless the lab names another.
pub const TEXT_COLUMN: &str = "text";

/// How texts are read for one model.
pub(super) struct Texts {
    input: Text,
    tokenizer: Arc<dyn Tokenize>,
    fitting: Fitting,
}

impl Texts {
    pub fn new(input: &Text, options: &Options) -> Result<Self, Error> {
        let is_the_models = |one: &Arc<dyn Tokenize>| one.digest() == input.tokenizer_digest;
        let tokenizer = options.tokenizer.clone().filter(is_the_models);
        Ok(Self {
            input: input.clone(),
            tokenizer: tokenizer.ok_or(Error::NoTokenizer)?,
            fitting: options.fitting,
        })
    }

    /// The file with that `name`, whose contents are `bytes` unless it is to be opened.
    pub fn file(&self, name: PathBuf, bytes: Option<&[u8]>) -> Sample {
        let text = bytes.map_or_else(|| file::open(&name), file::read);
        let mut origin = Origin {
            file: name,
            is_text: true,
            ..Origin::default()
        };
        let content = text.map(|text| self.content(&text, &mut origin));
        Sample {
            origin,
            content: content.map_err(Error::Text),
            target: Vec::new(),
        }
    }

    /// The text in a row's `column`. If that cannot be read, it joins the `faulty` cells.
    pub fn cell(
        &self,
        record: &Record,
        (column, heading): (usize, &str),
        faulty: &mut Cells,
        origin: &mut Origin,
    ) -> Content {
        let text = record.text(column);
        let zeros = text.contains('\0').then_some(Fault::NotText);
        if let Some(fault) = record.fault(column).or(zeros) {
            faulty.add(heading, text, fault.into(), None);
        }
        let content = self.content(text, origin);
        // The lab may choose another column of the same row.
        let digests = [content.digest, record.digest()].concat();
        Content {
            digest: blake3::derive_key("onn text in row 1", &digests),
            ..content
        }
    }

    fn content(&self, text: &str, origin: &mut Origin) -> Content {
        let text = file::tidied(text);
        let tokens = self.tokenizer.fit(&text, &self.input, self.fitting);
        origin.is_truncated = tokens.as_ref().is_ok_and(|tokens| tokens.is_truncated);
        let digest = blake3::derive_key("onn text 1", text.as_bytes());
        let stand_in = [self.input.pad_id];
        let ids = tokens.as_ref().map_or(&stand_in[..], |tokens| &tokens.ids);
        Content {
            values: self.input.encode(ids).into_iter().map(u16::from).collect(),
            digest,
            likeness: Likeness::Whole(digest),
            misfit: tokens.err().map(Misfit::Text),
        }
    }
}
