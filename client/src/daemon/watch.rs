//! Finding the files that are new in a folder. Listing, unlike change events, works on network
//! shares too.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant, SystemTime};
use std::{mem, slice};

use anyhow::Result;
use onn_console::{name_of, printable};

use super::intake::{Intake, Sequel};
use super::pool::Pool;
use super::recorder::Report;
use crate::retry::back_off;
use crate::sample;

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

/// The pauses before a sample whose query failed is sent again.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub(super) struct Lister {
    pool: Arc<Pool>,
    folder: PathBuf,
    settle: Duration,
    files: HashMap<PathBuf, Sighting>,
    unreadable_folders: HashSet<PathBuf>,
    intake: Intake,
    reports: Sender<Report>,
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
        intake: Intake,
        reports: Sender<Report>,
    ) -> Self {
        Self {
            pool,
            folder: folder.into(),
            settle,
            files: HashMap::new(),
            unreadable_folders: HashSet::new(),
            intake,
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
                if let Err(error) = self.queue(files) {
                    _ = self.reports.send(Report::Failure(error));
                    return;
                }
            }
            if !self.pool.wait_until(pause, |_| false) {
                return;
            }
        }
    }

    fn take_endings(&mut self) {
        // The frames or rows of one file fail together, and count once.
        let failed: HashSet<_> = self.intake.take_endings().collect();
        for file in failed {
            if let Some(sighting) = self.files.get_mut(&*file) {
                sighting.try_later(self.settle);
            }
        }
    }

    /// The files that have stayed unchanged for long enough, in order of name.
    fn list(&mut self) -> Vec<PathBuf> {
        let mut earlier = mem::take(&mut self.files);
        let mut due = Vec::new();
        let mut folders = Vec::new();
        let model = self.pool.status().model;
        let inputs = model.as_ref().map_or(&[][..], |model| model.inputs());
        for file in sample::find(slice::from_ref(&self.folder), inputs) {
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

    fn queue(&mut self, files: &[PathBuf]) -> Result<()> {
        let status = self.pool.status();
        let Some(model) = status.model.filter(|_| status.is_connected) else {
            return Ok(());
        };
        let has_changed = |file: &Path| Stamp::of(file) != Some(self.files[file].stamp);
        let sequels = self.intake.take(files, model, has_changed)?;
        for (file, sequel) in files.iter().zip(sequels) {
            let sighting = self.files.get_mut(file).expect("it is listed");
            match sequel {
                Sequel::Nothing => sighting.due = None,
                Sequel::ReadAgain => {}
                Sequel::TryLater => sighting.try_later(Duration::ZERO),
            }
        }
        Ok(())
    }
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
