//! Finding what is new in a folder, and queueing it. Listing, unlike change events, works on network
//! shares too.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant, SystemTime};

use onn_console::{name_of, printable};
use rayon::prelude::*;

use crate::daemon::pool::{Job, Pool};
use crate::results::{Answered, Key, Origin, Question, Share};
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

/// What the recording thread is told.
pub(super) enum Report {
    /// A file or a folder cannot be read.
    Trouble(PathBuf, scan::Error),
    /// Such a folder can be read again.
    Back(PathBuf),
    Answered(Question, Origin, Reply, Share),
    /// This scan has been answered before, maybe under another name.
    Known(Question, Origin, Arc<ServedModel>),
}

pub(super) struct Lister {
    pool: Arc<Pool>,
    folder: PathBuf,
    settle: Duration,
    files: HashMap<PathBuf, Sighting>,
    unreadable_folders: HashSet<PathBuf>,
    answered: Answered,
    under_way: HashMap<Key, PathBuf>,
    endings: (Sender<Ending>, Receiver<Ending>),
    reports: Sender<Report>,
}

/// Whether a query got a reply. What the reply says plays no part.
struct Ending {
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
    pub(super) fn new(
        pool: Arc<Pool>,
        folder: &Path,
        settle: Duration,
        answered: Answered,
        reports: Sender<Report>,
    ) -> Self {
        Self {
            pool,
            folder: folder.into(),
            settle,
            files: HashMap::new(),
            unreadable_folders: HashSet::new(),
            answered,
            under_way: HashMap::new(),
            endings: mpsc::channel(),
            reports,
        }
    }

    /// Runs until the pool stops.
    pub(super) fn run(mut self) {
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
            let file = self.under_way.remove(&ending.key);
            if ending.has_reply {
                self.answered.insert(ending.key);
            } else if let Some(sighting) = file.and_then(|file| self.files.get_mut(&file)) {
                let pause = back_off(sighting.failures, FIRST_PAUSE, LONGEST_PAUSE);
                sighting.due = Some(Instant::now() + pause.max(self.settle));
                sighting.failures = sighting.failures.saturating_add(1);
            }
        }
    }

    /// The files that have stayed unchanged for long enough, in order of name.
    fn list(&mut self) -> Vec<PathBuf> {
        let mut earlier = mem::take(&mut self.files);
        let mut due = Vec::new();
        let mut folders = Vec::new();
        for file in scan::find(std::slice::from_ref(&self.folder)) {
            let Some(stamp) = Stamp::of(&file).filter(|_| file != self.folder) else {
                if file == self.folder || file.is_dir() {
                    folders.push(file);
                }
                continue;
            };
            if stamp.size == 0 || is_unfinished(&file) {
                continue;
            }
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
        self.report_unreadable(folders);
        due
    }

    /// Tells once of each of `folders` that cannot be read, and once more when it can.
    fn report_unreadable(&mut self, folders: Vec<PathBuf>) {
        let mut earlier = mem::take(&mut self.unreadable_folders);
        let mut problem = None;
        for folder in folders {
            let Err(error) = folder.read_dir() else {
                continue;
            };
            problem = Some(format!(
                "cannot watch {}: {error}",
                printable(name_of(&folder))
            ));
            if !earlier.remove(&folder) {
                _ = self
                    .reports
                    .send(Report::Trouble(folder.clone(), error.into()));
            }
            self.unreadable_folders.insert(folder);
        }
        for folder in earlier.into_iter().filter(|folder| folder.is_dir()) {
            _ = self.reports.send(Report::Back(folder));
        }
        self.pool.set_folder_problem(problem);
    }

    fn queue(&mut self, files: &[PathBuf]) {
        let status = self.pool.status();
        let Some(model) = status.model.filter(|_| status.sessions > 0) else {
            return;
        };
        let read =
            |file: &Path| scan::read(&scan::read_file(file)?, model.input(), self.pool.reading);
        let loaded: Vec<_> = (files.par_iter())
            .map(|file| (read(file), Stamp::of(file)))
            .collect();
        let mut jobs = Vec::new();
        let mut queued = Vec::new();
        for (file, (scan, stamp)) in files.iter().zip(loaded) {
            let is_as_listed = |sighting: &&mut Sighting| Some(sighting.stamp) == stamp;
            let Some(sighting) = self.files.get_mut(file).filter(is_as_listed) else {
                continue;
            };
            // The answers for one name must come in the order of its contents.
            if self.under_way.values().any(|busy| busy == file) {
                continue;
            }
            let scan = match scan {
                Ok(scan) => scan,
                Err(error) => {
                    // A writer's lock or a share's outage passes, and a damaged file stays damaged.
                    let pause = back_off(sighting.failures, FIRST_PAUSE, LONGEST_PAUSE);
                    sighting.due =
                        matches!(error, scan::Error::Io(_)).then(|| Instant::now() + pause);
                    sighting.failures = sighting.failures.saturating_add(1);
                    _ = self.reports.send(Report::Trouble(file.clone(), error));
                    continue;
                }
            };
            let question = Question::new(&self.pool.client, &model, &scan);
            let origin = Origin::new(file.clone(), &scan);
            if self.answered.contains(&question, file) {
                sighting.due = None;
                self.answered.insert(question.key.clone());
                _ = self
                    .reports
                    .send(Report::Known(question, origin, model.clone()));
            } else if !self.under_way.contains_key(&question.key) {
                sighting.due = None;
                self.under_way.insert(question.key.clone(), file.clone());
                queued.push(question.key.clone());
                jobs.push(self.job(question, origin, &model, scan.pixels));
            }
        }
        if !self.pool.submit(jobs) {
            for key in queued {
                let has_reply = false;
                _ = self.endings.0.send(Ending { key, has_reply });
            }
        }
    }

    fn job(
        &self,
        question: Question,
        origin: Origin,
        model: &Arc<ServedModel>,
        pixels: Vec<u8>,
    ) -> Job {
        let reports = self.reports.clone();
        let endings = self.endings.0.clone();
        Job {
            model: model.clone(),
            pixels,
            // The answer is reported first, so that it is in the journal before any copy asks for it.
            finish: Box::new(move |finished| {
                let ending = Ending {
                    key: question.key.clone(),
                    has_reply: finished.is_ok(),
                };
                if let Ok((reply, share)) = finished {
                    _ = reports.send(Report::Answered(question, origin, reply, share));
                }
                _ = endings.send(ending);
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
