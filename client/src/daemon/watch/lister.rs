//! Finding what is new in a folder, and queueing it. Listing, unlike change events, works on network
//! shares too.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant, SystemTime};
use std::{io, mem};

use onn_console::{name_of, printable};
use rayon::prelude::*;

use crate::ServedModel;
use crate::daemon::pool::{Job, Pool};
use crate::results::{Answered, Asking, Key, Questions, Step};
use crate::retry::back_off;
use crate::scan::{self, Sample};

/// The endings that programs give a file until they have written it.
const UNFINISHED: [&str; 6] = [
    "crdownload",
    "download",
    "filepart",
    "part",
    "partial",
    "tmp",
];

/// Files that are queued at a time, so that an upload does not wait behind a whole folder.
const GROUP: usize = 16;

/// The pauses before a scan whose query failed is sent again.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// What the recording thread is told.
pub(super) enum Report {
    Sample(Box<Step>, Arc<ServedModel>),
    /// A folder cannot be read.
    FolderTrouble(PathBuf, io::Error),
    /// It can be read again.
    FolderBack(PathBuf),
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
    /// The inode and the time of its last change, which a copy that keeps the size and time cannot keep.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl Stamp {
    fn of(file: &Path) -> Option<Self> {
        let metadata = file.metadata().ok().filter(|found| found.is_file())?;
        Some(Self {
            size: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: {
                use std::os::unix::fs::MetadataExt;
                (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
            },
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
        // The frames of one file fail together, and count once.
        let mut failed = HashSet::new();
        for ending in self.endings.1.try_iter() {
            let file = self.under_way.remove(&ending.key);
            if ending.has_reply {
                self.answered.insert(ending.key);
            } else {
                failed.extend(file);
            }
        }
        for file in failed {
            if let Some(sighting) = self.files.get_mut(&file) {
                sighting.try_later(self.settle);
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
            if is_unfinished(&file) {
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
                    .send(Report::FolderTrouble(folder.clone(), error));
            }
            self.unreadable_folders.insert(folder);
        }
        for folder in earlier.into_iter().filter(|folder| folder.is_dir()) {
            _ = self.reports.send(Report::FolderBack(folder));
        }
        self.pool.set_folder_problem(problem);
    }

    fn queue(&mut self, files: &[PathBuf]) {
        let status = self.pool.status();
        let Some(model) = status.model.filter(|_| status.sessions > 0) else {
            return;
        };
        let mut batch = Batch {
            questions: Questions::new(&self.pool.client, &model),
            room: Pool::room_for(&model),
            jobs: Vec::new(),
            keys: Vec::new(),
            model,
        };
        // A few at a time, since each may hold many frames.
        for files in files.chunks(rayon::current_num_threads()) {
            let open = |file: &PathBuf| {
                let samples = scan::open(file, batch.model.input(), self.pool.reading);
                (samples, Stamp::of(file))
            };
            let opened: Vec<_> = files.par_iter().map(open).collect();
            for (file, (samples, stamp)) in files.iter().zip(opened) {
                let is_as_listed = self
                    .files
                    .get(file)
                    .is_some_and(|own| Some(own.stamp) == stamp);
                // The answers for one name must come in the order of its contents.
                if is_as_listed && !self.under_way.values().any(|busy| busy == file) {
                    self.take_file(file, samples, &mut batch);
                }
            }
        }
        if !self.pool.submit(batch.jobs) {
            for key in batch.keys {
                let has_reply = false;
                _ = self.endings.0.send(Ending { key, has_reply });
            }
        }
    }

    /// The file stays due if a sample has to wait: for room, or for the answer to a copy of it.
    fn take_file(&mut self, file: &Path, samples: Vec<Sample>, batch: &mut Batch) {
        let report = |step| {
            _ = self
                .reports
                .send(Report::Sample(Box::new(step), batch.model.clone()))
        };
        let mut must_wait = false;
        let mut may_pass = false;
        let mut jobs = Vec::new();
        for Sample { origin, scan } in samples {
            let scan = match scan {
                Ok(scan) => scan,
                Err(error) => {
                    // A writer's lock or a share's outage passes, and a damaged file stays damaged.
                    may_pass |= matches!(error, scan::Error::Io(_));
                    report(Step::Unreadable(origin, error));
                    continue;
                }
            };
            let asking = Asking::new(&batch.questions, origin, &scan);
            let key = asking.question.key.clone();
            if self.answered.contains(&asking.question, file) {
                self.answered.insert(key);
                report(Step::InJournal(asking));
            } else if self.under_way.contains_key(&key) || batch.keys.len() == batch.room {
                must_wait = true;
            } else {
                self.under_way.insert(key.clone(), file.into());
                batch.keys.push(key);
                jobs.push(self.job(asking, &batch.model, scan.pixels));
            }
        }
        batch.jobs.append(&mut jobs);
        let sighting = self.files.get_mut(file).expect("it is listed");
        if may_pass {
            sighting.try_later(Duration::ZERO);
        } else if !must_wait {
            sighting.due = None;
        }
    }

    fn job(&self, asking: Asking, model: &Arc<ServedModel>, pixels: Vec<u8>) -> Job {
        let reports = self.reports.clone();
        let endings = self.endings.0.clone();
        Job {
            model: model.clone(),
            pixels,
            // The answer is reported first, so that it is in the journal before any copy asks for it.
            finish: Box::new(move |finished| {
                let ending = Ending {
                    key: asking.question.key.clone(),
                    has_reply: finished.is_ok(),
                };
                if let Ok((reply, share)) = finished {
                    let model = reply.model().clone();
                    _ = reports.send(Report::Sample(
                        Box::new(Step::Asked(asking, reply, share)),
                        model,
                    ));
                }
                _ = endings.send(ending);
            }),
        }
    }
}

/// The jobs that are submitted together.
struct Batch {
    model: Arc<ServedModel>,
    questions: Questions,
    room: usize,
    jobs: Vec<Job>,
    keys: Vec<Key>,
}

impl Sighting {
    fn try_later(&mut self, at_least: Duration) {
        let pause = back_off(self.failures, FIRST_PAUSE, LONGEST_PAUSE);
        self.due = Some(Instant::now() + pause.max(at_least));
        self.failures = self.failures.saturating_add(1);
    }
}

fn is_unfinished(file: &Path) -> bool {
    let ending = file.extension().unwrap_or_default();
    UNFINISHED
        .iter()
        .any(|known| ending.eq_ignore_ascii_case(known))
}
