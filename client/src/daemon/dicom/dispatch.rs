//! Putting each scan in the spool to its model.
//!
//! What is asked again depends only on whether a query got a reply. All that follows from an answer
//! is left to the recorder's thread.

use std::collections::HashMap;
use std::path::PathBuf;
use std::slice;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result};
use onn_console::name_of;

use super::attempts::{Attempts, FIRST_PAUSE};
use super::report::Subject;
use super::route::Router;
use super::spool::Spool;
use super::warnings::Warnings;
use crate::ServedModel;
use crate::daemon::intake::{Intake, Sequel};
use crate::daemon::pool::Pool;
use crate::daemon::recorder::Report;
use crate::results::Outcome;
use crate::retry::back_off;
use crate::scan::{self, DicomHeader};

const LOOK_AGAIN: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// Scans that are sorted by model together, since a change of model costs new sessions.
const ROUND: usize = 256;
/// Samples that may be queued before the next scan, so that an upload does not wait behind a backlog.
const QUEUED: usize = 16;

pub(super) struct Dispatcher {
    pub(super) pool: Arc<Pool>,
    pub(super) spool: Arc<Spool>,
    pub(super) router: Router,
    pub(super) intake: Intake,
    /// Where the intake tells of the samples that it has queued.
    pub(super) queued: Receiver<Report>,
    pub(super) recorder: Sender<Report>,
    pub(super) writes_reports: bool,
    pub(super) warnings: Warnings,
    /// The scans in the spool that have been tried.
    pub(super) tried: HashMap<PathBuf, Attempts>,
}

/// A scan whose model is known.
struct Routed {
    file: PathBuf,
    model: Arc<ServedModel>,
    /// None if it gets no report.
    subject: Option<Subject>,
}

impl Dispatcher {
    /// Runs until the pool stops.
    pub(super) fn run(mut self) {
        if let Err(error) = self.follow_spool() {
            _ = self.recorder.send(Report::Failure(error));
        }
    }

    fn follow_spool(&mut self) -> Result<()> {
        let mut pause = Duration::ZERO;
        let mut failed_listings = 0;
        while self.pool.wait_until(pause, |_| false) {
            pause = LOOK_AGAIN;
            let files = self.due()?;
            if files.is_empty() || !self.pool.status().is_connected {
                continue;
            }
            if let Err(error) = self.router.refresh(&self.pool) {
                self.warnings.print(format!(
                    "scans wait for the server's list of models: {error}"
                ));
                pause = back_off(failed_listings, FIRST_PAUSE, LONGEST_PAUSE);
                failed_listings += 1;
                continue;
            }
            failed_listings = 0;
            if files.len() == ROUND {
                pause = Duration::ZERO;
            }
            let mut scans = Vec::from_iter(files.into_iter().filter_map(|file| self.route(file)));
            scans.sort_by(|a, b| a.model.info().name.cmp(&b.model.info().name));
            for scan in scans {
                if !self
                    .pool
                    .wait_until(LONGEST_PAUSE, |waiting| waiting < QUEUED)
                {
                    break;
                }
                self.ask(scan)?;
            }
        }
        Ok(())
    }

    /// The oldest scans that are new, or whose time to be tried again has come.
    fn due(&mut self) -> Result<Vec<PathBuf>> {
        for file in self.intake.take_endings() {
            // The frames of one file fail together, and count once.
            if let Some(attempts) = self.tried.get_mut(&*file).filter(|one| one.is_under_way()) {
                attempts.fail(LONGEST_PAUSE);
            }
            self.router.doubt_list();
        }
        let files = (self.spool.incoming()).with_context(|| name_of(self.spool.folder()))?;
        self.tried
            .retain(|file, _| files.binary_search(file).is_ok());
        let is_due = |file: &PathBuf| self.tried.get(file).is_none_or(Attempts::is_due);
        Ok(files.into_iter().filter(is_due).take(ROUND).collect())
    }

    /// None if the scan is set aside, or cannot be read for now.
    fn route(&mut self, file: PathBuf) -> Option<Routed> {
        let chosen = match scan::read_file(&file) {
            Ok(bytes) => self.choose(&bytes),
            Err(scan::Error::Io(error)) => {
                self.warnings.print(format!("{}: {error}", name_of(&file)));
                self.note(file, Sequel::TryLater);
                return None;
            }
            Err(error) => Err(error.to_string()),
        };
        match chosen {
            Ok((model, subject)) => Some(Routed {
                file,
                model,
                subject,
            }),
            Err(reason) => {
                self.note(file.clone(), Sequel::Nothing);
                let spool = self.spool.clone();
                let chore = move || spool.set_aside(&file, &reason);
                _ = self.recorder.send(Report::Chore(Box::new(chore)));
                None
            }
        }
    }

    /// A scan that could not be reported on is not paid for.
    fn choose(&self, bytes: &[u8]) -> Result<(Arc<ServedModel>, Option<Subject>), String> {
        let header = DicomHeader::read(bytes).map_err(|error| error.to_string())?;
        let model = self
            .router
            .choose(header.identifiers().modality.as_deref())?;
        let subject = self.writes_reports.then(|| Subject::of(&header));
        Ok((model, subject.transpose()?))
    }

    fn ask(&mut self, scan: Routed) -> Result<()> {
        let model = scan.model.clone();
        let sequels = self
            .intake
            .take(slice::from_ref(&scan.file), model.clone(), |_| false)?;
        let sequel = sequels[0];
        self.note(scan.file.clone(), sequel);
        let mut samples = Vec::new();
        for report in self.queued.try_iter() {
            if let Report::Samples(more, _) = report {
                samples.extend(more);
            }
        }
        let spool = self.spool.clone();
        let conclude = move |frames: &[Outcome]| conclude(&spool, &scan, frames);
        _ = self.recorder.send(match sequel {
            Sequel::Nothing => Report::File(samples, model, Box::new(conclude)),
            Sequel::ReadAgain | Sequel::TryLater => Report::Samples(samples, model),
        });
        Ok(())
    }

    fn note(&mut self, file: PathBuf, sequel: Sequel) {
        let attempts = self.tried.entry(file).or_default();
        match sequel {
            Sequel::Nothing => attempts.begin(),
            Sequel::ReadAgain | Sequel::TryLater => attempts.fail(LONGEST_PAUSE),
        }
    }
}

/// Moves a scan on, once the journal has the outcomes of all its `frames`.
fn conclude(spool: &Spool, scan: &Routed, frames: &[Outcome]) -> Result<()> {
    if frames.iter().all(|frame| frame.failure().is_some()) {
        let failure = frames.iter().find_map(Outcome::failure);
        let reason = failure.map_or("it has no frames".into(), ToString::to_string);
        return spool.set_aside(&scan.file, &reason);
    }
    let report = scan
        .subject
        .as_ref()
        .map(|subject| subject.report(&scan.model, frames));
    spool.finish(&scan.file, report.transpose()?.as_deref())
}
