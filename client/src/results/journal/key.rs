//! Which samples count as answered.
//!
//! A server sees how many scans it is sent. If it could choose what makes two scans the same, as by
//! offering an input of one pixel, that count would tell it about them. So a scan is known by its
//! whole picture, before any resizing, a row by all of its cells, whichever the model reads, and a text
//! by all of its characters, whatever its tokens.

use std::collections::HashSet;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use onn_console::name_of;
use onn_model::{Head, version_1};
use serde::{Deserialize, Serialize};

use crate::results::{Secret, StateFolder};
use crate::sample::{Content, Origin};
use crate::{Client, Fitting, HintCache, Image, ServedModel};

/// Different scans do not come out the same with so many pixels on each side.
const DETAILED_SIDE: usize = 16;

/// A digest under which an answer is recorded.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Key(pub(super) [u8; 32]);

impl From<Key> for String {
    fn from(key: Key) -> Self {
        blake3::Hash::from(key.0).to_string()
    }
}

impl TryFrom<String> for Key {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        Ok(Self(blake3::Hash::from_hex(hex)?.into()))
    }
}

/// What a watched folder prints a result for. A later result for the same place replaces it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    /// A file's name, and a frame.
    Scan(String, Option<u32>),
    /// A keyed digest, since it may cover an id.
    Row(Key),
}

/// One sample, put to one model of one server.
#[derive(Clone)]
pub(crate) struct Question {
    pub(crate) key: Key,
    /// The keys that version 1 may have given it, which are of the resized pixels. Only a model of
    /// that version has any.
    pub(super) pixel_keys: Vec<Key>,
    shows_detail: bool,
}

/// Makes the questions for one model of one server.
pub(crate) struct Questions {
    server: [u8; 32],
    model: [u8; 32],
    model_in_version_1: Vec<[u8; 32]>,
    shows_detail: bool,
    /// Only a model that reads rows or texts has one.
    secret: Option<Secret>,
}

impl Questions {
    /// Those for a journal, which is tied to the secret in `state`.
    pub(crate) fn recorded(
        client: &Client,
        model: &ServedModel,
        fitting: Fitting,
        state: &StateFolder,
    ) -> Result<Self> {
        Ok(Self {
            model_in_version_1: in_version_1(client, model),
            secret: model.reads_tables().then(|| state.secret()).transpose()?,
            ..Self::new(client, model, fitting)
        })
    }

    /// Those whose answers are not recorded.
    pub(crate) fn new(client: &Client, model: &ServedModel, fitting: Fitting) -> Self {
        let output = &model.plan().output;
        // No protocol or release changes these. They fix the sizes of an answer, so that a server
        // cannot make a recorded one misfit.
        let head = match output.task.head {
            Head::Classes => "classes",
            Head::YesNo(_) => "yes or no",
            Head::Findings(_) => "findings",
            Head::Values(_) => "values",
        };
        let answers = (head, model.labels(), model.reveal().to_string());
        let named = name_and_revision(model);
        // These hold for every text, even one that fits, or a second run would show which were cut.
        let of_texts = model
            .text()
            .map(|_| encode(&(fitting.truncate, fitting.new_tokens)));
        Self {
            server: client.target.identity,
            model: blake3::derive_key(
                "onn client source of answers v2",
                &[&named[..], &encode(&answers), &of_texts.unwrap_or_default()].concat(),
            ),
            model_in_version_1: Vec::new(),
            shows_detail: model.image().is_some_and(shows_detail),
            secret: model.reads_tables().then(Secret::random),
        }
    }

    pub(crate) fn about(&self, content: &Content) -> Question {
        let key = |model: &[u8; 32], sample: &[u8]| {
            let mut hasher = blake3::Hasher::new_keyed(model);
            Key(hasher.update(&self.server).update(sample).finalize().into())
        };
        let digest = self.secret.as_ref().map_or(content.digest, |secret| {
            secret.digest("row", &[&content.digest])
        });
        let pixels = || Vec::from_iter(content.values.iter().map(|&value| value as u8));
        Question {
            key: key(&self.model, &digest),
            pixel_keys: self
                .model_in_version_1
                .iter()
                .map(|model| key(model, &pixels()))
                .collect(),
            shows_detail: self.shows_detail,
        }
    }

    /// A row is known by its id and by the `earlier` samples of its table with the same, so that it
    /// keeps its place when others come above it. Without an id, it is known by its number.
    pub(crate) fn place(&self, origin: &Origin, earlier: u64) -> Place {
        let file = name_of(&origin.file);
        let Some(secret) = &self.secret else {
            return Place::Scan(file, origin.frame);
        };
        let number = origin.id.as_ref().map_or(origin.row, |_| Some(earlier));
        let parts = encode(&(file, &origin.id, number, origin.frame));
        Place::Row(Key(secret.digest("place", &[&parts])))
    }
}

/// What version 1 may have known the model by. Under `layered` that took in the digest of its hint,
/// which no server has any longer, so each one that the cache remembers is tried. The name, revision
/// and terms must still match, and the server has no say in what is tried.
fn in_version_1(client: &Client, model: &ServedModel) -> Vec<[u8; 32]> {
    let Some(terms) = version_1::terms(model.plan(), model.reveal()) else {
        return Vec::new();
    };
    let hints = client
        .hint_cache
        .iter()
        .flat_map(HintCache::digests_of_version_1);
    let named = name_and_revision(model);
    let fingerprint = |hint: Option<[u8; 32]>| {
        let terms = [&named[..], &terms, &encode(&hint)].concat();
        blake3::derive_key("onn client model fingerprint v1", &terms)
    };
    hints.map(Some).chain([None]).map(fingerprint).collect()
}

fn name_and_revision(model: &ServedModel) -> Vec<u8> {
    encode(&(&model.info().name, &model.info().revision[..]))
}

fn encode(terms: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(terms).expect("a vector takes any terms")
}

/// Whether the model sees the bulk of a scan, in enough pixels to tell it from any other.
pub(crate) fn shows_detail(input: &Image) -> bool {
    let side = input.shape.height.min(input.shape.width);
    let is_fair = |scaled| (DETAILED_SIDE..=2 * side).contains(&scaled);
    side >= DETAILED_SIDE && input.short_side.is_none_or(is_fair)
}

/// The questions that need not be asked again. It holds no answer, so a session's thread may read it.
#[derive(Clone, Default)]
pub(crate) struct Answered {
    pub(super) keys: HashSet<Key>,
    /// The entries of version 1, each with its file's name.
    pub(super) pixel_keys: HashSet<(Key, String)>,
    /// When version 1 last wrote to the journal.
    pub(super) upgraded: Option<SystemTime>,
}

impl Answered {
    pub(crate) fn insert(&mut self, key: Key) {
        self.keys.insert(key);
    }

    /// Whether the journal has the answer for the scan in `file`.
    ///
    /// An entry of version 1 speaks only for the file that it names, and only if that still holds the
    /// same scan. Its time shows that, or else equal pixels do, if there are enough of them.
    pub(crate) fn contains(&self, question: &Question, file: &Path) -> bool {
        let is_named = || {
            let entry = |key: &Key| (*key, file.display().to_string());
            question
                .pixel_keys
                .iter()
                .any(|key| self.pixel_keys.contains(&entry(key)))
        };
        let is_untouched = || {
            let modified = file.metadata().and_then(|metadata| metadata.modified());
            modified.is_ok_and(|modified| Some(modified) <= self.upgraded)
        };
        self.keys.contains(&question.key)
            || (is_named() && (question.shows_detail || is_untouched()))
    }
}

#[cfg(test)]
mod tests {
    use onn_model::Shape;

    use super::*;

    #[test]
    fn neither_a_deep_crop_nor_a_padded_dot_shows_detail() {
        let shows = |short_side| {
            shows_detail(&Image {
                short_side,
                ..Image::new(Shape::new(1, 16, 16))
            })
        };
        let sides = [None, Some(1), Some(15), Some(16), Some(32), Some(33)];
        assert_eq!(sides.map(shows), [true, false, false, true, true, false]);
    }
}
