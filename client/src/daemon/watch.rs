//! Classifying the scans that come to a folder.
//!
//! One thread lists the folder and queues what is new, and another records and prints the answers.
//! The first never waits for the second. Listing, unlike change events, works on network shares too.

use std::collections::{HashMap, HashSet};
use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant, SystemTime};
use std::{iter, thread};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use onn_console::{note, printable};
use rayon::prelude::*;

use super::pool::{Job, Pool};
use crate::results::{Answered, Format, Journal, Key, Outcome, Printer, Share, warn_of};
use crate::retry::back_off;
use crate::{Reply, ServedModel, scan};

/// The endings that programs give a file until they have written it.
const UNFINISHED: [&str; 6] = [
    "crdownload",
    "download",
    "filepart",
    "part",
    "partial",
    "tmp",
];

/// Images that are queued at a time, so that an upload does not wait behind a whole folder.
const GROUP: usize = 16;

/// The pauses before a scan whose query failed is sent again.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub(super) struct Watch {
    folder: PathBuf,
    settle: Duration,
    journal: Journal,
    printer: Printer,
}

/// What the recording thread is told.
enum Report {
    Unreadable(PathBuf, scan::Error),
    Answered(PathBuf, Key, Reply, Share),
    /// These pixels have been answered before, maybe under another name.
    Known(PathBuf, Key, Arc<ServedModel>),
}

impl Watch {
    pub(super) fn new(
        folder: &Path,
        journal: Option<&Path>,
        state: Option<&Path>,
        settle: Duration,
        format: Format,
    ) -> Result<Self> {
        let unwatchable = || format!("cannot watch {}", printable(folder.display()));
        folder.read_dir().with_context(unwatchable)?;
        let journal = match journal {
            Some(path) => Journal::open(path)?,
            None => own_journal(folder, state)
                .context("cannot record answers (--state-dir DIR puts them elsewhere)")?,
        };
        Ok(Self {
            folder: folder.into(),
            settle,
            journal,
            printer: Printer::new(format),
        })
    }

    /// Runs until the pool has stopped and its last answer is recorded, or until recording fails.
    pub(super) fn run(mut self, pool: &Arc<Pool>) -> Result<()> {
        let (reports, arrivals) = mpsc::channel();
        let lister = Lister {
            pool: pool.clone(),
            folder: self.folder.clone(),
            settle: self.settle,
            files: HashMap::new(),
            answered: self.journal.answered(),
            under_way: HashSet::new(),
            endings: mpsc::channel(),
            reports,
        };
        thread::Builder::new().spawn(move || lister.run())?;
        arrivals.iter().try_for_each(|report| self.record(report))
    }

    fn record(&mut self, report: Report) -> Result<()> {
        let (key, outcome) = match report {
            Report::Unreadable(file, error) => {
                note(format_args!("error: {}: {error}", file.display()));
                return Ok(());
            }
            Report::Known(file, key, _) if self.journal.names(&key, &file) => return Ok(()),
            Report::Known(file, key, model) => {
                let outcome = self.journal.recall(&key, file, &model)?;
                (key, outcome)
            }
            Report::Answered(file, key, reply, share) => (key, Outcome::open(file, &reply, share)),
        };
        let recorded = self.journal.append(iter::once((&key, &outcome)));
        match outcome.record() {
            Ok(record) => self.printer.print(&outcome, &record)?,
            Err(error) => note(format_args!(
                "error: {}: {}",
                outcome.image.display(),
                warn_of(error)
            )),
        }
        recorded
    }
}

/// A folder's journal is among the user's own files, out of reach of those who bring scans.
fn own_journal(folder: &Path, state: Option<&Path>) -> Result<Journal> {
    let state = match state {
        Some(state) => state.into(),
        None => {
            let user = etcetera::choose_base_strategy()?;
            (user.state_dir().unwrap_or_else(|| user.data_dir())).join("onn")
        }
    };
    let journals = state.join("journals");
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    (builder.recursive(true).create(&journals)).with_context(|| printable(journals.display()))?;
    let name = blake3::hash(folder.canonicalize()?.as_os_str().as_encoded_bytes());
    Journal::open(&journals.join(format!("{name}.jsonl")))
}

struct Lister {
    pool: Arc<Pool>,
    folder: PathBuf,
    settle: Duration,
    files: HashMap<PathBuf, Sighting>,
    answered: Answered,
    under_way: HashSet<Key>,
    endings: (Sender<Ending>, Receiver<Ending>),
    reports: Sender<Report>,
}

/// Whether a query got a reply. What the reply says plays no part.
struct Ending {
    file: PathBuf,
    key: Key,
    has_reply: bool,
}

struct Sighting {
    stamp: Stamp,
    /// When to read the file, or none once it has been dealt with.
    due: Option<Instant>,
    failures: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(file: &Path) -> Option<Self> {
        let metadata = file.metadata().ok().filter(|found| found.is_file())?;
        Some(Self {
            size: metadata.len(),
            modified: metadata.modified().ok(),
        })
    }
}

impl Lister {
    fn run(mut self) {
        let interval = (self.settle / 4).clamp(Duration::from_millis(20), Duration::from_secs(1));
        loop {
            let started = Instant::now();
            self.take_endings();
            let due = self.list();
            // A large folder or a slow share is listed less often.
            let pause = interval.max(started.elapsed() * 4);
            for files in due.chunks(GROUP) {
                if !self.pool.wait_until(LONGEST_PAUSE, |waiting| waiting == 0) {
                    return;
                }
                self.queue(files);
            }
            if !self.pool.wait_until(pause, |_| false) {
                return;
            }
        }
    }

    fn take_endings(&mut self) {
        for ending in self.endings.1.try_iter() {
            self.under_way.remove(&ending.key);
            if ending.has_reply {
                self.answered.insert(ending.key);
            } else if let Some(sighting) = self.files.get_mut(&ending.file) {
                let pause = back_off(sighting.failures, FIRST_PAUSE, LONGEST_PAUSE);
                sighting.due = Some(Instant::now() + pause.max(self.settle));
                sighting.failures = sighting.failures.saturating_add(1);
            }
        }
    }

    /// The files that have stayed unchanged for long enough, in order of name.
    fn list(&mut self) -> Vec<PathBuf> {
        let (mut earlier, mut due) = (std::mem::take(&mut self.files), Vec::new());
        for file in scan::find(std::slice::from_ref(&self.folder)) {
            let stamp = Stamp::of(&file).filter(|stamp| stamp.size > 0 && !is_unfinished(&file));
            let Some(stamp) = stamp else { continue };
            let now = Instant::now();
            let sighting = match earlier.remove(&file) {
                Some(sighting) if sighting.stamp == stamp => {
                    if sighting.due.is_some_and(|due| due <= now) {
                        due.push(file.clone());
                    }
                    sighting
                }
                _ => Sighting {
                    stamp,
                    due: now.checked_add(self.settle),
                    failures: 0,
                },
            };
            self.files.insert(file, sighting);
        }
        due
    }

    fn queue(&mut self, files: &[PathBuf]) {
        let status = self.pool.status();
        let Some(model) = status.model.filter(|_| status.sessions > 0) else {
            return;
        };
        let load = |file: &PathBuf| (scan::load(file, model.input()), Stamp::of(file));
        let loaded: Vec<_> = files.par_iter().map(load).collect();
        let (mut jobs, mut queued) = (Vec::new(), Vec::new());
        for (file, (pixels, stamp)) in files.iter().zip(loaded) {
            let is_as_listed = |sighting: &&mut Sighting| Some(sighting.stamp) == stamp;
            let Some(sighting) = self.files.get_mut(file).filter(is_as_listed) else {
                continue;
            };
            let pixels = match pixels {
                Ok(pixels) => pixels,
                Err(error) => {
                    // A writer's lock or a share's outage passes, and a damaged file stays damaged.
                    let pause = back_off(sighting.failures, FIRST_PAUSE, LONGEST_PAUSE);
                    sighting.due =
                        matches!(error, scan::Error::Io(_)).then(|| Instant::now() + pause);
                    sighting.failures = sighting.failures.saturating_add(1);
                    _ = self.reports.send(Report::Unreadable(file.clone(), error));
                    continue;
                }
            };
            let key = Key::new(&self.pool.client, &model, &pixels);
            if self.answered.contains(&key) {
                sighting.due = None;
                _ = self
                    .reports
                    .send(Report::Known(file.clone(), key, model.clone()));
            } else if self.under_way.insert(key.clone()) {
                sighting.due = None;
                queued.push((file.clone(), key.clone()));
                jobs.push(self.job(file.clone(), key, &model, pixels));
            }
        }
        if !self.pool.submit(jobs) {
            for (file, key) in queued {
                _ = self.endings.0.send(Ending {
                    file,
                    key,
                    has_reply: false,
                });
            }
        }
    }

    fn job(&self, file: PathBuf, key: Key, model: &Arc<ServedModel>, pixels: Vec<u8>) -> Job {
        let (reports, endings) = (self.reports.clone(), self.endings.0.clone());
        Job {
            model: model.clone(),
            pixels,
            // The answer is reported first, so that it is in the journal before any copy asks for it.
            finish: Box::new(move |finished| {
                let has_reply = finished.is_ok();
                if let Ok((reply, share)) = finished {
                    _ = reports.send(Report::Answered(file.clone(), key.clone(), reply, share));
                }
                _ = endings.send(Ending {
                    file,
                    key,
                    has_reply,
                });
            }),
        }
    }
}

fn is_unfinished(file: &Path) -> bool {
    let ending = file.extension().unwrap_or_default();
    UNFINISHED
        .iter()
        .any(|known| ending.eq_ignore_ascii_case(known))
}
