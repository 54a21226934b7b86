//! The scans that have been acknowledged, and the reports that the PACS has yet to take, on disk.
//!
//! A file appears by a rename once it is whole, and goes only once what follows from it is safe. So a
//! crash repeats a step at worst.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use onn_console::{name_of, note};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::results::{StateFolder, open_private};
use crate::scan::MAX_FILE_BYTES;

/// The folder of all spools, whose name has the version of their layout.
const SPOOLS: &str = "dicom-v1";

/// Files that are being written.
const PARTIAL: &str = "partial";
/// Scans without an answer yet.
const INCOMING: &str = "incoming";
/// Reports to send, each under its scan's name.
const REPORTS: &str = "reports";
/// Scans that will get no answer, each with the reason beside it.
const FAILED: &str = "failed";

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 16 << 30;

pub(in crate::daemon) struct Spool {
    folder: PathBuf,
    _lock: File,
    /// What it held when it was last counted, and all that has come since.
    at_most: Mutex<Contents>,
    /// Why reports wait.
    sending_problem: Mutex<Option<String>>,
}

#[derive(Default)]
struct Contents {
    files: usize,
    bytes: u64,
}

impl Contents {
    fn add(&mut self, bytes: u64) {
        self.files += 1;
        self.bytes += bytes;
    }

    fn is_full(&self) -> bool {
        self.files >= MAX_FILES || self.bytes >= MAX_BYTES
    }
}

/// A scan that is being received. Dropping it leaves nothing behind.
pub(super) struct Arriving {
    file: NamedTempFile,
    instance: String,
    bytes: u64,
}

impl Write for Arriving {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes + bytes.len() as u64 > MAX_FILE_BYTES {
            let message = format!("it is over {} MiB", MAX_FILE_BYTES >> 20);
            return Err(io::Error::new(ErrorKind::FileTooLarge, message));
        }
        let count = self.file.write(bytes)?;
        self.bytes += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Spool {
    /// That of the daemon with this AE `title`, less what a crash left half written.
    pub(super) fn open(state: &StateFolder, title: &str) -> Result<Self> {
        let relative = Path::new(SPOOLS).join(title);
        let folder = state.folder(&relative)?;
        let lock = open_private(&folder.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(
                "another daemon is using {}; give this one another --ae-title",
                name_of(&folder)
            ),
            result => result?,
        }
        for stage in [PARTIAL, INCOMING, REPORTS, FAILED] {
            state.folder(relative.join(stage))?;
        }
        // The spool, the folder of spools and the state folder may all be new.
        folder.ancestors().take(3).try_for_each(sync_folder)?;
        for entry in folder.join(PARTIAL).read_dir()? {
            fs::remove_file(entry?.path())?;
        }
        let mut spool = Self {
            folder,
            _lock: lock,
            at_most: Mutex::default(),
            sending_problem: Mutex::default(),
        };
        spool.at_most = spool.count()?.into();
        Ok(spool)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts the file of the scan with that `instance` UID, unless the spool is full.
    pub(super) fn begin(&self, instance: &str) -> io::Result<Arriving> {
        let mut contents = self.at_most.lock().unwrap_or_else(PoisonError::into_inner);
        // Counting for each scan would make a backlog cost the square of its length.
        if contents.is_full() {
            *contents = self.count()?;
        }
        if contents.is_full() {
            let message = format!(
                "{} holds {MAX_FILES} files or {} GiB already",
                name_of(&self.folder),
                MAX_BYTES >> 30
            );
            return Err(io::Error::new(ErrorKind::StorageFull, message));
        }
        Ok(Arriving {
            file: NamedTempFile::new_in(self.folder.join(PARTIAL))?,
            instance: instance.into(),
            bytes: 0,
        })
    }

    /// Once this returns, the scan survives a crash.
    pub(super) fn admit(&self, scan: Arriving) -> io::Result<()> {
        // Names sort by arrival, and a scan that comes twice replaces nothing.
        let time = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_millis();
        let name = format!("{time}-{:08x}-{}.dcm", rand::random::<u32>(), scan.instance);
        keep(scan.file, &self.folder.join(INCOMING).join(name))?;
        let mut contents = self.at_most.lock().unwrap_or_else(PoisonError::into_inner);
        contents.add(scan.bytes);
        Ok(())
    }

    /// The scans without an answer, oldest first.
    pub(super) fn incoming(&self) -> io::Result<Vec<PathBuf>> {
        self.list(INCOMING)
    }

    /// Deletes a scan whose answers are in the journal, and leaves any `report` to be sent.
    pub(super) fn finish(&self, scan: &Path, report: Option<&[u8]>) -> Result<()> {
        if let Some(report) = report {
            self.write(&self.place(scan, REPORTS), report)
                .with_context(|| format!("cannot keep the report of {}", name_of(scan)))?;
        }
        // A scan that was moved back has left its reason behind, or brought it along.
        let reasons = [FAILED, INCOMING].map(|stage| self.place(scan, stage).with_extension("txt"));
        for file in reasons.iter().map(PathBuf::as_path).chain([scan]) {
            unless_gone(file, fs::remove_file(file))
                .with_context(|| format!("cannot delete {}", name_of(file)))?;
        }
        Ok(())
    }

    /// Keeps a scan that will get no answer for a person to look at, and says so.
    pub(super) fn set_aside(&self, scan: &Path, reason: &str) -> Result<()> {
        let kept = self.place(scan, FAILED);
        self.write(
            &kept.with_extension("txt"),
            format!("{reason}\n").as_bytes(),
        )
        .and_then(|()| unless_gone(scan, fs::rename(scan, &kept)))
        .with_context(|| format!("cannot set {} aside", name_of(scan)))?;
        note(format_args!(
            "error: {reason}; the scan is kept as {}",
            name_of(&kept)
        ));
        Ok(())
    }

    /// The reports to send, oldest first.
    pub(super) fn reports(&self) -> io::Result<Vec<PathBuf>> {
        self.list(REPORTS)
    }

    /// Deletes a `report` that the PACS has taken.
    pub(super) fn delivered(&self, report: &Path) -> io::Result<()> {
        unless_gone(report, fs::remove_file(report))
    }

    /// Notes why reports wait, and says whether that is news.
    pub(super) fn set_sending_problem(&self, problem: Option<String>) -> bool {
        let mut known = self
            .sending_problem
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut *known, problem) != *known
    }

    /// For `GET /status`.
    pub(in crate::daemon) fn status(&self) -> serde_json::Value {
        let count = |stage| self.list(stage).map(|files| files.len()).ok();
        json!({
            "waiting": count(INCOMING),
            "undelivered": count(REPORTS),
            "failed": count(FAILED),
            "folder": name_of(&self.folder),
            "problem": *self.sending_problem.lock().unwrap_or_else(PoisonError::into_inner),
        })
    }

    fn count(&self) -> io::Result<Contents> {
        let mut contents = Contents::default();
        for stage in [INCOMING, REPORTS, FAILED] {
            for file in self.list(stage)? {
                // It may have moved on meanwhile.
                contents.add(file.metadata().map_or(0, |metadata| metadata.len()));
            }
        }
        Ok(contents)
    }

    fn list(&self, stage: &str) -> io::Result<Vec<PathBuf>> {
        let mut names = Vec::new();
        for entry in self.folder.join(stage).read_dir()? {
            names.push(entry?.file_name());
        }
        names.retain(|name| name.as_encoded_bytes().ends_with(b".dcm"));
        names.sort();
        let folder = self.folder.join(stage);
        Ok(names.iter().map(|name| folder.join(name)).collect())
    }

    /// Where a file of the same name is at another `stage`.
    fn place(&self, file: &Path, stage: &str) -> PathBuf {
        self.folder
            .join(stage)
            .join(file.file_name().unwrap_or_default())
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = NamedTempFile::new_in(self.folder.join(PARTIAL))?;
        file.write_all(bytes)?;
        keep(file, path)
    }
}

/// An operator may take a `file` out of the spool at any time.
fn unless_gone(file: &Path, result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound && !file.exists() => Ok(()),
        result => result,
    }
}

/// Puts a finished `file` at `path`, durably.
fn keep(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(path)?;
    path.parent().map_or(Ok(()), sync_folder)
}

/// Only Unix can open a folder to do so.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_past_the_limit_leaves_nothing_and_a_full_spool_recovers() {
        let folder = tempfile::tempdir().unwrap();
        let state = StateFolder(Some(folder.path().into()));
        let spool = Spool::open(&state, "ONN").unwrap();
        let mut scan = spool.begin("1.2").unwrap();
        scan.bytes = MAX_FILE_BYTES - 1;
        scan.write_all(b"1").unwrap();
        assert_eq!(
            scan.write_all(b"2").unwrap_err().kind(),
            ErrorKind::FileTooLarge
        );
        drop(scan);
        assert_eq!(spool.folder.join(PARTIAL).read_dir().unwrap().count(), 0);

        // A sparse file takes no room.
        let large = spool.folder.join(FAILED).join("large.dcm");
        File::create(&large).unwrap().set_len(MAX_BYTES).unwrap();
        drop(spool);
        let spool = Spool::open(&state, "ONN").unwrap();
        assert_eq!(
            spool.begin("1.2").err().unwrap().kind(),
            ErrorKind::StorageFull
        );
        fs::remove_file(large).unwrap();
        spool.admit(spool.begin("1.2").unwrap()).unwrap();
        assert_eq!(spool.incoming().unwrap().len(), 1);
    }
}
