//! A file of the answers that have been paid for: a header, and then a line of JSON for each event.

mod key;
mod line;

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use onn_console::{name_of, printable};

pub(crate) use self::key::{Answered, Key, Place, Question, Questions, shows_detail};
use self::line::{Line, Owed};
use super::{Failure, Outcome, Printout, Secret, StateFolder, private};
use crate::Answer;

const HEADER: &str = "{\"onn_answers\":2}\n";
const HEADER_OF_VERSION_1: &str = "{\"onn_answers\":1}\n";
/// A journal takes this with its first row or text, so one of scans alone stays as it was.
const HEADER_WITH_ROWS: &str = "{\"onn_answers\":3}\n";
const HEADER_OF_ANY_VERSION: &str = "{\"onn_answers\":";

/// What is read at a time to find one line again.
const USUAL_LINE_BYTES: usize = 1024;

/// An open journal, which no other program can open meanwhile.
pub(crate) struct Journal {
    file: File,
    path: PathBuf,
    /// The bytes of whole lines. A write that failed may have left a part of one after them.
    length: u64,
    /// Once a line is missing, a count of deliveries would be taken to cover other answers.
    lacks_a_line: bool,
    state: StateFolder,
    /// Once it holds rows.
    secret: Option<Secret>,
    /// Where the line of each answer starts.
    answers: HashMap<Key, u64>,
    /// Whether `answers` takes in those that are added.
    recalls_new_answers: bool,
    /// The entries of version 1, and when that last wrote.
    from_version_1: Answered,
    /// For each place in a watched folder, the last result that was printed or is owed.
    latest: HashMap<Place, Key>,
    /// What a watched folder has yet to print, oldest first.
    owed: VecDeque<Printout>,
    last_csv_header: Option<String>,
}

/// What a journal has for one question.
pub(crate) struct Recorded {
    pub(super) answer: Option<Answer>,
    pub(super) later_tokens: Vec<u32>,
    /// Version 1 kept none for each answer.
    pub(super) time: Option<SystemTime>,
}

impl Journal {
    /// Reads the journal at `path`, or starts one. It must be this user's alone.
    pub(crate) fn open(path: &Path, state: &StateFolder) -> Result<Self> {
        Self::read(path, state).with_context(|| printable(path.display()))
    }

    /// For a run that asks only for what was [answered](Journal::answered) at its start. Its memory
    /// then does not grow with what it adds.
    pub(crate) fn for_one_run(self) -> Self {
        Self {
            recalls_new_answers: false,
            ..self
        }
    }

    pub(crate) fn answered(&self) -> Answered {
        let mut answered = self.from_version_1.clone();
        let old: HashSet<&Key> = self
            .from_version_1
            .pixel_keys
            .iter()
            .map(|(key, _)| key)
            .collect();
        answered.keys = self
            .answers
            .keys()
            .filter(|key| !old.contains(key))
            .copied()
            .collect();
        answered
    }

    /// Whether a watched folder has already given this as the last result for its `place`.
    pub(crate) fn is_latest(&self, outcome: &Outcome, place: &Place) -> bool {
        let Some(latest) = self.latest.get(place) else {
            return false;
        };
        match (&outcome.question, &outcome.answer) {
            (Some(question), _) => *latest == question.key || question.pixel_keys.contains(latest),
            (None, Err(failure)) => *latest == self.key_of(failure, place),
            (None, Ok(_)) => false,
        }
    }

    pub(crate) fn owed(&self) -> Vec<Printout> {
        self.owed.iter().cloned().collect()
    }

    /// That of the last answer that was delivered.
    pub(crate) fn last_csv_header(&self) -> Option<String> {
        self.last_csv_header.clone()
    }

    /// What was recorded for a question that is [`Answered`].
    pub(crate) fn recall(&self, question: &Question) -> Option<Recorded> {
        let earlier = || {
            question
                .pixel_keys
                .iter()
                .find_map(|key| self.answers.get(key))
        };
        let &start = self.answers.get(&question.key).or_else(earlier)?;
        let mut reader = BufReader::with_capacity(USUAL_LINE_BYTES, &self.file);
        let mut line = Vec::new();
        reader.seek(SeekFrom::Start(start)).ok()?;
        reader.read_until(b'\n', &mut line).ok()?;
        let (answer, later_tokens, time) = match serde_json::from_slice(&line).ok()? {
            Line::Answer {
                answer,
                later_tokens,
                time,
                ..
            } => (answer, later_tokens, Some(time)),
            Line::Version1Answer { answer, .. } => {
                (answer, Vec::new(), self.from_version_1.upgraded)
            }
            _ => return None,
        };
        Some(Recorded {
            answer,
            later_tokens,
            time,
        })
    }

    /// Records whatever is new in `outcome`. It is safe once [`Journal::sync`] has returned.
    ///
    /// What is `owed` is printed again at each start, until it has been [delivered](Journal::delivered).
    pub(crate) fn add(
        &mut self,
        outcome: &Outcome,
        owed: Option<(&Place, &Printout)>,
    ) -> Result<()> {
        let is_new = |question: &Question| !self.answers.contains_key(&question.key);
        if owed.is_none() && !outcome.question.as_ref().is_some_and(is_new) {
            return Ok(());
        }
        if outcome.model.reads_tables() && self.secret.is_none() {
            self.admit_rows()?;
        }
        let image = name_of(&outcome.origin.file);
        let frame = outcome.origin.frame;
        let store = |(place, printout)| Owed::new(place, printout, self.secret.as_ref());
        let line = match (&outcome.question, &outcome.answer, owed) {
            (Some(question), answer, owed) => Line::Answer {
                scan: question.key,
                image,
                frame,
                time: outcome.time,
                owed: owed.map(store),
                answer: answer.as_ref().ok().cloned(),
                later_tokens: outcome.later_tokens.clone(),
                truncated: outcome.origin.is_truncated,
            },
            (None, Err(failure), Some(owed)) => Line::Failure {
                failure: self.key_of(failure, owed.0),
                image,
                frame,
                owed: store(owed),
            },
            (None, ..) => return Ok(()),
        };
        self.write(line)
    }

    /// Notes that the oldest `count` of the owed answers have been printed.
    pub(crate) fn delivered(&mut self, count: usize) -> Result<()> {
        if self.lacks_a_line {
            return Ok(());
        }
        self.write(Line::Delivered { delivered: count })
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.file
            .sync_data()
            .with_context(|| printable(self.path.display()))
    }

    /// Ties the journal to this user's secret.
    fn admit_rows(&mut self) -> Result<()> {
        let secret = name_of_secret(&self.state.secret()?);
        self.write_at(0, HEADER_WITH_ROWS)
            .with_context(|| printable(self.path.display()))?;
        self.write(Line::Secret { secret })
    }

    /// That of a sample which has no question. The message about a row can quote its cells.
    fn key_of(&self, failure: &Failure, place: &Place) -> Key {
        let message = failure.to_string();
        Key(match (place, &self.secret) {
            (Place::Row(_), Some(secret)) => secret.digest("failure", &[message.as_bytes()]),
            _ => blake3::hash(message.as_bytes()).into(),
        })
    }

    fn write(&mut self, line: Line) -> Result<()> {
        let text = serde_json::to_string(&line)? + "\n";
        self.remember(line)?;
        self.write_at(self.length, &text)
            .inspect_err(|_| self.lacks_a_line = true)
            .with_context(|| printable(self.path.display()))?;
        self.length += text.len() as u64;
        Ok(())
    }

    fn write_at(&mut self, position: u64, text: &str) -> std::io::Result<()> {
        self.file.seek(SeekFrom::Start(position))?;
        self.file.write_all(text.as_bytes())
    }

    fn read(path: &Path, state: &StateFolder) -> Result<Self> {
        let file = private::open_private(path)?;
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "it is not a regular file");
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another onn-client is using it"),
            result => result?,
        }
        let mut header = Vec::new();
        (&file).take(HEADER.len() as u64).read_to_end(&mut header)?;
        let is_version_1 = header == HEADER_OF_VERSION_1.as_bytes();
        let is_current = header == HEADER.as_bytes() || header == HEADER_WITH_ROWS.as_bytes();
        if !(header.is_empty() || is_current || is_version_1) {
            ensure!(
                !header.starts_with(HEADER_OF_ANY_VERSION.as_bytes()),
                "it was written by another version of onn-client, or edited; give --resume a new file"
            );
            bail!("it is not a journal of answers; give --resume a new file");
        }
        let mut lines = BufReader::new(file.try_clone()?);
        let mut journal = Self {
            file,
            path: path.into(),
            length: HEADER.len() as u64,
            lacks_a_line: false,
            state: state.clone(),
            secret: None,
            answers: HashMap::new(),
            recalls_new_answers: true,
            from_version_1: Answered::default(),
            latest: HashMap::new(),
            owed: VecDeque::new(),
            last_csv_header: None,
        };
        let mut text = Vec::new();
        for number in 2.. {
            text.clear();
            lines.read_until(b'\n', &mut text)?;
            // A crash can leave a last line unfinished.
            if !text.ends_with(b"\n") {
                break;
            }
            let Ok(line) = serde_json::from_slice(&text) else {
                bail!("line {number} is damaged; delete it, and its sample is asked again");
            };
            journal
                .remember(line)
                .with_context(|| format!("line {number}"))?;
            journal.length += text.len() as u64;
        }
        if is_version_1 {
            let upgraded = metadata.modified()?;
            journal.write(Line::Upgraded { upgraded })?;
        }
        if !is_current {
            journal.write_at(0, HEADER)?;
        }
        journal.file.set_len(journal.length)?;
        Ok(journal)
    }

    /// Takes in the `line` that starts at the present length.
    fn remember(&mut self, line: Line) -> Result<()> {
        match line {
            Line::Answer {
                scan,
                image,
                frame,
                owed,
                ..
            } => {
                if let Some(owed) = owed {
                    self.owe(owed, Place::Scan(image, frame), scan)?;
                }
                if self.recalls_new_answers {
                    self.answers.insert(scan, self.length);
                }
            }
            Line::Failure {
                failure,
                image,
                frame,
                owed,
            } => self.owe(owed, Place::Scan(image, frame), failure)?,
            Line::Delivered { delivered } => {
                let printed = self.owed.drain(..delivered.min(self.owed.len()));
                if let Some(header) = printed.filter_map(|one| one.csv_header).next_back() {
                    self.last_csv_header = Some(header);
                }
            }
            Line::Secret { secret: name } => {
                let secret = self.state.secret()?;
                ensure!(
                    name == name_of_secret(&secret),
                    "its rows were recorded under another secret than {}; copy that file from where the journal was written, or give --resume a new file",
                    printable(self.state.secret_path()?.display())
                );
                self.secret = Some(secret);
            }
            Line::Version1Answer { key, image, .. } => {
                self.latest.insert(Place::Scan(image.clone(), None), key);
                self.from_version_1.pixel_keys.insert((key, image));
                self.answers.insert(key, self.length);
            }
            Line::Upgraded { upgraded } => {
                self.from_version_1.upgraded.get_or_insert(upgraded);
            }
        }
        Ok(())
    }

    fn owe(&mut self, owed: Owed, place_of_scan: Place, key: Key) -> Result<()> {
        let (place, printout) = owed
            .open(self.secret.as_ref())
            .context("it is damaged; delete it, and its sample is asked again")?;
        self.owed.push_back(printout);
        self.latest.insert(place.unwrap_or(place_of_scan), key);
        Ok(())
    }
}

fn name_of_secret(secret: &Secret) -> Key {
    Key(secret.digest("name", &[]))
}
