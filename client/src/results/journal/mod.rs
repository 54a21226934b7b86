//! A file of the answers that have been paid for: a header, and then a line of JSON for each event.

mod key;
mod private;

use std::collections::{HashMap, VecDeque};
use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use onn_console::{name_of, printable};
use serde::{Deserialize, Serialize};

pub(crate) use self::key::{Answered, Key, Question};
use super::{Origin, Outcome, Printout};
use crate::{Answer, ServedModel, Undecodable};

const HEADER: &str = "{\"onn_answers\":2}\n";
const HEADER_OF_VERSION_1: &str = "{\"onn_answers\":1}\n";
const HEADER_OF_ANY_VERSION: &str = "{\"onn_answers\":";

/// An open journal, which no other program can open meanwhile.
pub(crate) struct Journal {
    file: File,
    path: PathBuf,
    /// The bytes of whole lines. A write that failed may have left a part of one after them.
    length: u64,
    answered: Answered,
    answers: HashMap<Key, Option<Stored>>,
    /// For each name in a watched folder, the last answer that was printed or is owed.
    latest: HashMap<String, Key>,
    /// What a watched folder has yet to print, oldest first.
    owed: VecDeque<Printout>,
    last_csv_header: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Line {
    Answer {
        scan: Key,
        image: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        owed: Option<Printout>,
        /// None if the reply did not decode. That is final too: asking again would tell the server.
        answer: Option<Stored>,
    },
    /// So many of the owed answers have been printed.
    Delivered { delivered: usize },
    Version1Answer {
        key: Key,
        image: String,
        answer: Option<Stored>,
    },
    /// Follows the last line of version 1, and gives its time.
    Upgraded { upgraded: SystemTime },
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    classes: Vec<usize>,
    sixteenths: Option<u8>,
    scores: Option<Vec<f64>>,
}

/// An outcome on its way into a journal.
pub(crate) struct Entry(Line);

impl Entry {
    /// What is `owed` is printed again at each start, until it has been [delivered](Journal::delivered).
    pub(crate) fn new(question: &Question, outcome: &Outcome, owed: Option<Printout>) -> Self {
        Self(Line::Answer {
            scan: question.key.clone(),
            image: name_of(&outcome.origin.file),
            owed,
            answer: outcome.answer.clone().ok().map(|answer| Stored {
                classes: answer.classes,
                sixteenths: answer.sixteenths,
                scores: answer.scores,
            }),
        })
    }
}

impl Journal {
    /// Reads the journal at `path`, or starts one. It must be this user's alone.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| printable(path.display()))
    }

    pub(crate) fn answered(&self) -> Answered {
        self.answered.clone()
    }

    /// Whether the answer is recorded in today's form.
    pub(crate) fn holds(&self, question: &Question) -> bool {
        self.answers.contains_key(&question.key)
    }

    /// Whether this is the last answer that a watched folder gave for `file`.
    pub(crate) fn is_latest(&self, question: &Question, file: &Path) -> bool {
        let latest = self.latest.get(&name_of(file));
        latest.is_some_and(|key| *key == question.key || *key == question.pixel_key)
    }

    pub(crate) fn owed(&self) -> Vec<Printout> {
        self.owed.iter().cloned().collect()
    }

    /// That of the last answer that was delivered.
    pub(crate) fn last_csv_header(&self) -> Option<String> {
        self.last_csv_header.clone()
    }

    /// The outcome that was recorded for a question that is [`Answered`].
    pub(crate) fn recall(
        &self,
        question: &Question,
        origin: Origin,
        model: &Arc<ServedModel>,
    ) -> Result<Outcome> {
        let logits = model.plan().output.sum.shape.size();
        let fits = |stored: &Stored| {
            let mut classes = stored.classes.iter();
            classes.all(|&class| class < model.labels().len())
                && stored.scores.as_ref().is_none_or(|all| all.len() == logits)
        };
        let stored = (self.answers.get(&question.key)).or(self.answers.get(&question.pixel_key));
        let Some(stored) = stored.filter(|stored| stored.as_ref().is_none_or(fits)) else {
            bail!("{}: an answer is damaged", printable(self.path.display()));
        };
        let answer = stored.clone().map(|stored| Answer {
            classes: stored.classes,
            sixteenths: stored.sixteenths,
            scores: stored.scores,
        });
        Ok(Outcome {
            origin,
            model: model.clone(),
            answer: answer.ok_or(Undecodable),
            share: None,
        })
    }

    /// Adds an entry, which is safe once [`Journal::sync`] has returned.
    pub(crate) fn add(&mut self, Entry(line): Entry) -> Result<()> {
        self.write(line)
    }

    /// Notes that the oldest `count` of the owed answers have been printed.
    pub(crate) fn delivered(&mut self, count: usize) -> Result<()> {
        self.write(Line::Delivered { delivered: count })
    }

    pub(crate) fn sync(&self) -> Result<()> {
        (self.file.sync_data()).with_context(|| printable(self.path.display()))
    }

    fn write(&mut self, line: Line) -> Result<()> {
        let text = serde_json::to_string(&line)? + "\n";
        self.remember(line);
        self.write_at(self.length, &text)
            .with_context(|| printable(self.path.display()))?;
        self.length += text.len() as u64;
        Ok(())
    }

    fn write_at(&mut self, position: u64, text: &str) -> std::io::Result<()> {
        self.file.seek(SeekFrom::Start(position))?;
        self.file.write_all(text.as_bytes())
    }

    fn read(path: &Path) -> Result<Self> {
        let mut file = private::open_private(path)?;
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "it is not a regular file");
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another onn-client is using it"),
            result => result?,
        }
        let mut header = Vec::new();
        (&file).take(HEADER.len() as u64).read_to_end(&mut header)?;
        let is_version_1 = header == HEADER_OF_VERSION_1.as_bytes();
        if !(header.is_empty() || header == HEADER.as_bytes() || is_version_1) {
            ensure!(
                !header.starts_with(HEADER_OF_ANY_VERSION.as_bytes()),
                "it was written by another version of onn-client, or edited; give --resume a new file"
            );
            bail!("it is not a journal of answers; give --resume a new file");
        }
        let mut lines = Vec::new();
        file.read_to_end(&mut lines)?;
        // A crash can leave a last line unfinished.
        let whole = lines.iter().rposition(|&byte| byte == b'\n');
        lines.truncate(whole.map_or(0, |end| end + 1));
        let mut journal = Self {
            file,
            path: path.into(),
            length: (HEADER.len() + lines.len()) as u64,
            answered: Answered::default(),
            answers: HashMap::new(),
            latest: HashMap::new(),
            owed: VecDeque::new(),
            last_csv_header: None,
        };
        for (line, number) in lines.split_inclusive(|&byte| byte == b'\n').zip(2..) {
            let Ok(line) = serde_json::from_slice(line) else {
                bail!("line {number} is damaged; delete it, and its image is asked again");
            };
            journal.remember(line);
        }
        if is_version_1 {
            let upgraded = metadata.modified()?;
            journal.write(Line::Upgraded { upgraded })?;
        }
        if header != HEADER.as_bytes() {
            journal.write_at(0, HEADER)?;
        }
        journal.file.set_len(journal.length)?;
        Ok(journal)
    }

    fn remember(&mut self, line: Line) {
        match line {
            Line::Answer {
                scan,
                image,
                owed,
                answer,
            } => {
                if let Some(printout) = owed {
                    self.owed.push_back(printout);
                    self.latest.insert(image, scan.clone());
                }
                self.answered.insert(scan.clone());
                self.answers.insert(scan, answer);
            }
            Line::Delivered { delivered } => {
                let printed = self.owed.drain(..delivered.min(self.owed.len()));
                if let Some(header) = printed.filter_map(|one| one.csv_header).next_back() {
                    self.last_csv_header = Some(header);
                }
            }
            Line::Version1Answer { key, image, answer } => {
                self.latest.insert(image.clone(), key.clone());
                self.answered.pixel_keys.insert((key.clone(), image));
                self.answers.insert(key, answer);
            }
            Line::Upgraded { upgraded } => _ = self.answered.upgraded.get_or_insert(upgraded),
        }
    }
}
