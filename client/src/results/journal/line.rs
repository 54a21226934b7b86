//! The lines of a journal, as they are stored.

use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::{Key, Place};
use crate::Answer;
use crate::results::{Printout, Secret};

/// `image` is the name of a scan's file, a table's or a text's.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Line {
    Answer {
        scan: Key,
        image: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        frame: Option<u32>,
        time: SystemTime,
        #[serde(skip_serializing_if = "Option::is_none")]
        owed: Option<Owed>,
        /// None if the reply did not decode or was withheld. That is final too: asking again would
        /// tell the server.
        answer: Option<Answer>,
        /// Those that a next-token model gave after that answer.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        later_tokens: Vec<u32>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        truncated: bool,
    },
    /// What is printed for a sample that could not be read.
    Failure {
        failure: Key,
        image: String,
        frame: Option<u32>,
        owed: Owed,
    },
    /// So many of the owed answers have been printed.
    Delivered { delivered: usize },
    /// Comes before the first row, and names the secret that all are recorded under.
    Secret { secret: Key },
    Version1Answer {
        key: Key,
        image: String,
        answer: Option<Answer>,
    },
    /// Follows the last line of version 1, and gives its time.
    Upgraded { upgraded: SystemTime },
}

/// What a watched folder is to print.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Owed {
    Scan(Printout),
    /// The printout is encrypted, since it has the row's id, and a message can quote a cell.
    Row {
        place: Key,
        sealed: String,
    },
}

impl Owed {
    /// # Panics
    ///
    /// For a row without a `secret`.
    pub(super) fn new(place: &Place, printout: &Printout, secret: Option<&Secret>) -> Self {
        let &Place::Row(place) = place else {
            return Self::Scan(printout.clone());
        };
        let secret = secret.expect("a journal has one before its first row");
        let plain = serde_json::to_vec(printout).expect("a printout is a struct");
        let sealed = BASE64_STANDARD.encode(secret.seal(&plain));
        Self::Row { place, sealed }
    }

    /// The place of a row, and the printout. None if it is damaged.
    pub(super) fn open(self, secret: Option<&Secret>) -> Option<(Option<Place>, Printout)> {
        match self {
            Self::Scan(printout) => Some((None, printout)),
            Self::Row { place, sealed } => {
                let plain = secret?.unseal(&BASE64_STANDARD.decode(sealed).ok()?)?;
                Some((
                    Some(Place::Row(place)),
                    serde_json::from_slice(&plain).ok()?,
                ))
            }
        }
    }
}
