//! Which scans count as answered.
//!
//! A server sees how many scans it is sent. If it could choose what makes two scans the same, as by
//! offering an input of one pixel, that count would tell it about them. So a scan is known by its
//! whole picture, before any resizing.

use std::collections::HashSet;
use std::path::Path;
use std::time::SystemTime;

use onn_model::Input;
use serde::{Deserialize, Serialize};

use crate::scan::Scan;
use crate::{Client, ServedModel};

/// Different scans do not come out the same with so many pixels on each side.
const DETAILED_SIDE: usize = 16;

/// A digest under which an answer is recorded.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key(String);

/// One scan, put to one model of one server.
#[derive(Clone)]
pub(crate) struct Question {
    pub(crate) key: Key,
    /// The key of version 1, which is of the resized pixels.
    pub(super) pixel_key: Key,
    shows_detail: bool,
}

impl Question {
    pub(crate) fn new(client: &Client, model: &ServedModel, scan: &Scan) -> Self {
        let key = |model_digest: &[u8; 32], picture: &[u8]| {
            let mut hasher = blake3::Hasher::new_keyed(model_digest);
            hasher.update(&client.target.identity).update(picture);
            Key(hasher.finalize().to_hex().to_string())
        };
        Self {
            key: key(model.source_of_answers(), &scan.digest),
            pixel_key: key(model.fingerprint(), &scan.pixels),
            shows_detail: shows_detail(model.input()),
        }
    }
}

/// Whether the model sees the bulk of a scan, in enough pixels to tell it from any other.
fn shows_detail(input: &Input) -> bool {
    let side = input.shape.height.min(input.shape.width);
    side >= DETAILED_SIDE && input.short_side.is_none_or(|scaled| scaled <= 2 * side)
}

/// The questions that need not be asked again. It holds no answer, so a session's thread may read it.
#[derive(Clone, Default)]
pub(crate) struct Answered {
    keys: HashSet<Key>,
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
            let entry = (question.pixel_key.clone(), file.display().to_string());
            self.pixel_keys.contains(&entry)
        };
        let is_untouched = || {
            let modified = file.metadata().and_then(|metadata| metadata.modified());
            modified.is_ok_and(|modified| Some(modified) <= self.upgraded)
        };
        self.keys.contains(&question.key)
            || (is_named() && (question.shows_detail || is_untouched()))
    }
}
