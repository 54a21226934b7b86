//! A file of the answers that have been paid for: a header, and then a line of JSON for each.

use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use onn_console::printable;
use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::{Answer, Client, ServedModel, Undecodable};

const HEADER: &str = "{\"onn_answers\":1}\n";
const HEADER_OF_ANY_VERSION: &str = "{\"onn_answers\":";

/// Names one question: the server, the model and the very pixels that it was given.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key(String);

impl Key {
    pub(crate) fn new(client: &Client, model: &ServedModel, pixels: &[u8]) -> Self {
        let mut hasher = blake3::Hasher::new_keyed(model.fingerprint());
        hasher.update(&client.target.identity).update(pixels);
        Self(hasher.finalize().to_hex().to_string())
    }
}

/// An open journal, which no other program can open meanwhile.
pub(crate) struct Journal {
    file: File,
    path: PathBuf,
    answers: HashMap<Key, Option<Stored>>,
    files: HashSet<(Key, String)>,
}

/// The questions that need not be asked again. It holds no answer, so a session's thread may read it.
pub(crate) type Answered = HashSet<Key>;

#[derive(Serialize, Deserialize)]
struct Entry {
    key: Key,
    image: String,
    /// None if the reply did not decode. That is final too: asking again would tell the server.
    answer: Option<Stored>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    classes: Vec<usize>,
    sixteenths: Option<u8>,
    scores: Option<Vec<f64>>,
}

impl Journal {
    /// Reads the journal at `path`, or starts one. It must be this user's alone.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| printable(path.display()))
    }

    pub(crate) fn answered(&self) -> Answered {
        self.answers.keys().cloned().collect()
    }

    /// Whether this question has been recorded under this file's name.
    pub(crate) fn names(&self, key: &Key, image: &Path) -> bool {
        let file = (key.clone(), image.display().to_string());
        self.files.contains(&file)
    }

    /// The outcome that was recorded for `key`, under the name `image`.
    pub(crate) fn recall(
        &self,
        key: &Key,
        image: PathBuf,
        model: &Arc<ServedModel>,
    ) -> Result<Outcome> {
        let logits = model.plan().output.sum.shape.size();
        let fits = |stored: &Stored| {
            let mut classes = stored.classes.iter();
            classes.all(|&class| class < model.labels().len())
                && stored.scores.as_ref().is_none_or(|all| all.len() == logits)
        };
        let stored = self.answers.get(key);
        let Some(stored) = stored.filter(|stored| stored.as_ref().is_none_or(fits)) else {
            bail!("{}: an answer is damaged", printable(self.path.display()));
        };
        let answer = stored.clone().map(|stored| Answer {
            classes: stored.classes,
            sixteenths: stored.sixteenths,
            scores: stored.scores,
        });
        Ok(Outcome {
            image,
            model: model.clone(),
            answer: answer.ok_or(Undecodable),
            share: None,
        })
    }

    /// Adds outcomes, which are on the disk when it returns.
    pub(crate) fn append<'a>(
        &mut self,
        outcomes: impl IntoIterator<Item = (&'a Key, &'a Outcome)>,
    ) -> Result<()> {
        let mut lines = String::new();
        for (key, outcome) in outcomes {
            let entry = Entry {
                key: key.clone(),
                image: outcome.image.display().to_string(),
                answer: outcome.answer.clone().ok().map(|answer| Stored {
                    classes: answer.classes,
                    sixteenths: answer.sixteenths,
                    scores: answer.scores,
                }),
            };
            lines += &(serde_json::to_string(&entry)? + "\n");
            self.remember(entry);
        }
        if lines.is_empty() {
            return Ok(());
        }
        (self.file.write_all(lines.as_bytes()))
            .and_then(|()| self.file.sync_data())
            .with_context(|| printable(self.path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        let mut file = open_private(path)?;
        ensure!(file.metadata()?.is_file(), "it is not a regular file");
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another onn-client is using it"),
            result => result?,
        }
        let mut bytes = Vec::new();
        (&file).take(HEADER.len() as u64).read_to_end(&mut bytes)?;
        if bytes.is_empty() {
            file.write_all(HEADER.as_bytes())?;
        } else if bytes != HEADER.as_bytes() {
            ensure!(
                !bytes.starts_with(HEADER_OF_ANY_VERSION.as_bytes()),
                "it was written by another version of onn-client, or edited; give --resume a new file"
            );
            bail!("it is not a journal of answers; give --resume a new file");
        }
        bytes.clear();
        file.read_to_end(&mut bytes)?;
        // A crash can leave a last line unfinished.
        let whole = bytes.iter().rposition(|&byte| byte == b'\n');
        bytes.truncate(whole.map_or(0, |end| end + 1));
        let mut journal = Self {
            file,
            path: path.into(),
            answers: HashMap::new(),
            files: HashSet::new(),
        };
        for (line, number) in bytes.split_inclusive(|&byte| byte == b'\n').zip(2..) {
            let Ok(entry) = serde_json::from_slice(line) else {
                bail!("line {number} is damaged; delete it, and its image is asked again");
            };
            journal.remember(entry);
        }
        journal.file.set_len((HEADER.len() + bytes.len()) as u64)?;
        Ok(journal)
    }

    fn remember(&mut self, entry: Entry) {
        self.files.insert((entry.key.clone(), entry.image));
        self.answers.insert(entry.key, entry.answer);
    }
}

/// Whoever can read a journal learns the diagnoses, and whoever can write it can forge them.
#[cfg(unix)]
fn open_private(path: &Path) -> Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

    let mut options = File::options();
    options.read(true).append(true).create(true).mode(0o600);
    let file = match options.custom_flags(libc::O_NOFOLLOW).open(path) {
        Err(_) if path.is_symlink() => {
            bail!("it is a symbolic link; give --resume the journal itself")
        }
        opened => opened?,
    };
    #[expect(unsafe_code, reason = "the standard library has no user id")]
    // SAFETY: `geteuid` takes nothing and cannot fail.
    let user = unsafe { libc::geteuid() };
    // The open file is examined, since its path can be swapped.
    let metadata = file.metadata()?;
    ensure_private(metadata.uid(), metadata.mode(), user)?;
    Ok(file)
}

#[cfg(not(unix))]
fn open_private(path: &Path) -> Result<File> {
    ensure!(!path.is_symlink(), "it is a symbolic link");
    Ok((File::options().read(true).append(true).create(true)).open(path)?)
}

#[cfg(unix)]
fn ensure_private(owner: u32, mode: u32, user: u32) -> Result<()> {
    ensure!(
        owner == user,
        "another user owns it, and could read or forge answers; give --resume a new file on a local disk"
    );
    ensure!(
        mode & 0o066 == 0,
        "other users can read or write it; give --resume a new file on a local disk, or chmod 600 this one if you trust it"
    );
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn another_users_journal_is_refused_even_to_root() {
        ensure_private(1000, 0o600, 1000).unwrap();
        for user in [0, 1001] {
            let error = ensure_private(1000, 0o600, user).unwrap_err();
            assert!(error.to_string().contains("another user owns it"));
        }
    }
}
