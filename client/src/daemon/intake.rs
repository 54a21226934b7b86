//! Reading the files that are due, and queueing those of their samples that are new.

use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::Result;
use onn_encoding::table::Error as TableError;
use onn_encoding::text;
use rayon::prelude::*;

use super::pending::{FirstError, Pending};
use super::pool::{Job, Pool};
use super::recorder::Report;
use super::snapshot::{self, Snapshot};
use crate::results::{Answered, Asking, Key, Place, Questions, StateFolder, Step};
use crate::sample::{self, Origin, Sample};
use crate::{Fitting, ServedModel, scan};

pub(super) struct Intake {
    pool: Arc<Pool>,
    state: StateFolder,
    answered: Answered,
    under_way: HashMap<Key, Arc<Path>>,
    endings: (Sender<Ending>, Receiver<Ending>),
    reports: Sender<Report>,
}

/// What is left to do about a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sequel {
    Nothing,
    /// A sample waits for the answer to a copy of it, or was not reached.
    ReadAgain,
    /// Something could not be read, for a reason that may pass.
    TryLater,
}

/// Whether a query got a reply. What the reply says plays no part.
struct Ending {
    key: Key,
    file: Arc<Path>,
    has_reply: bool,
}

/// The samples that are submitted and reported together.
struct Group {
    model: Arc<ServedModel>,
    questions: Questions,
    fitting: Fitting,
    first_error: FirstError,
    jobs: Vec<Job>,
    samples: Vec<(Place, Pending)>,
}

impl Intake {
    pub(super) fn new(
        pool: Arc<Pool>,
        state: StateFolder,
        answered: Answered,
        reports: Sender<Report>,
    ) -> Self {
        Self {
            pool,
            state,
            answered,
            under_way: HashMap::new(),
            endings: mpsc::channel(),
            reports,
        }
    }

    /// Takes note of the queries that have ended, and gives the file of each that failed.
    pub(super) fn take_endings(&mut self) -> impl Iterator<Item = Arc<Path>> {
        self.endings.1.try_iter().filter_map(|ending| {
            self.under_way.remove(&ending.key);
            if ending.has_reply {
                self.answered.insert(ending.key);
            }
            (!ending.has_reply).then_some(ending.file)
        })
    }

    /// Gives the sequel of each of `files`. One that `has_changed` once it has been read is passed over.
    pub(super) fn take(
        &mut self,
        files: &[PathBuf],
        model: Arc<ServedModel>,
        has_changed: impl Fn(&Path) -> bool,
    ) -> Result<Vec<Sequel>> {
        let reading = model.reading(&self.pool.reading);
        let mut group = Group {
            questions: Questions::recorded(
                &self.pool.client,
                &model,
                reading.fitting,
                &self.state,
            )?,
            fitting: reading.fitting,
            first_error: FirstError::default(),
            jobs: Vec::new(),
            samples: Vec::new(),
            model: model.clone(),
        };
        // A few scans at a time, since each may hold many frames.
        let at_once = if model.reads_tables() {
            1
        } else {
            rayon::current_num_threads()
        };
        let mut sequels = Vec::new();
        for files in files.chunks(at_once) {
            let under_way = &self.under_way;
            let open = |file: &PathBuf| {
                // The answers for one name must come in the order of its contents.
                let is_busy = under_way.values().any(|busy| **busy == **file);
                (!is_busy).then(|| read(file, &model, &reading))
            };
            let opened: Vec<_> = files.par_iter().map(open).collect();
            for (file, found) in files.iter().zip(opened) {
                sequels.push(match found.filter(|_| !has_changed(file)) {
                    Some(found) => self.take_file(&file.as_path().into(), found, &mut group),
                    None => Sequel::ReadAgain,
                });
            }
        }
        self.submit(&mut group);
        Ok(sequels)
    }

    fn take_file(&mut self, file: &Arc<Path>, found: Found, group: &mut Group) -> Sequel {
        let mut sequel = Sequel::Nothing;
        let mut uses_of_ids: HashMap<String, u64> = HashMap::new();
        for sample in found.samples {
            let earlier = sample.origin.id.clone().map_or(0, |id| {
                let uses = uses_of_ids.entry(id).or_default();
                mem::replace(uses, *uses + 1)
            });
            let place = group.questions.place(&sample.origin, earlier);
            sequel = sequel.max(self.take_sample(file, sample, place, group));
            let is_full = group.samples.len() >= Pool::group_for(&group.model);
            if is_full && !self.submit(group) {
                return Sequel::ReadAgain;
            }
        }
        if found.has_unfinished_line {
            let origin = origin_of(file);
            let place = group.questions.place(&origin, 0);
            let step = Step::Unfinished(origin);
            group.samples.push((place, Pending::Settled(step)));
        }
        sequel
    }

    fn take_sample(
        &mut self,
        file: &Arc<Path>,
        sample: Sample,
        place: Place,
        group: &mut Group,
    ) -> Sequel {
        let content = match sample.content {
            Ok(content) => content,
            Err(error) => {
                let sequel = sequel_of(&error, &sample.origin);
                let step = Step::Unreadable(sample.origin, error);
                group.samples.push((place, Pending::Settled(step)));
                return sequel;
            }
        };
        let asking = Asking::new(&group.questions, sample.origin, &content);
        let key = asking.question.key;
        if self.answered.contains(&asking.question, file) {
            self.answered.insert(key);
            if let Some(controls) = &self.pool.controls {
                controls.withdraw(&group.model, &content.likeness, &content.values);
            }
            let step = Step::InJournal(asking);
            group.samples.push((place, Pending::Settled(step)));
            return Sequel::Nothing;
        }
        // Equal rows of one table are all sent, or their count would show how many differ.
        let is_copy = |other: &Arc<Path>| asking.origin.row.is_none() || other != file;
        if self.under_way.get(&key).is_some_and(is_copy) {
            return Sequel::ReadAgain;
        }
        self.under_way.insert(key, file.clone());
        let endings = self.endings.0.clone();
        let first_error = group.first_error.clone();
        let file = file.clone();
        let (job, pending) = Pending::ask(
            asking,
            content.values,
            &group.model,
            group.fitting,
            move |error| {
                _ = error.map(|error| first_error.set(error.clone()));
                let has_reply = error.is_none();
                _ = endings.send(Ending {
                    key,
                    file,
                    has_reply,
                });
            },
        );
        group.jobs.push(job);
        group.samples.push((place, pending));
        Sequel::Nothing
    }

    /// Says whether it is worth going on.
    fn submit(&self, group: &mut Group) -> bool {
        let is_running = self.pool.submit_in_turn(mem::take(&mut group.jobs));
        let samples = mem::take(&mut group.samples);
        _ = (self.reports).send(Report::Samples(samples, group.model.clone()));
        is_running && group.first_error.get().is_none()
    }
}

/// What a file held when it was read.
struct Found {
    samples: Box<dyn Iterator<Item = Sample> + Send>,
    has_unfinished_line: bool,
}

fn read(file: &Path, model: &ServedModel, reading: &sample::Options) -> Found {
    let whole = |samples: Vec<Sample>| Found {
        samples: Box::new(samples.into_iter()),
        has_unfinished_line: false,
    };
    if !model.reads_tables() || text::is_text(file) {
        return whole(sample::open(file, model.inputs(), reading).collect());
    }
    match snapshot::read(file, model.inputs(), reading) {
        Ok(Snapshot {
            samples,
            has_unfinished_line,
        }) => Found {
            // The unfinished line may be the only row.
            samples: Box::new(
                samples.filter(move |one| !(has_unfinished_line && has_no_rows(one))),
            ),
            has_unfinished_line,
        },
        Err(error) => whole(vec![Sample {
            origin: origin_of(file),
            content: Err(error),
            target: Vec::new(),
        }]),
    }
}

fn has_no_rows(table: &Sample) -> bool {
    use TableError::{Empty, NoRows};
    matches!(table.content, Err(sample::Error::Table(Empty | NoRows)))
}

fn origin_of(file: &Path) -> Origin {
    Origin {
        file: file.into(),
        ..Origin::default()
    }
}

/// A writer's lock or a share's outage passes, and a damaged file stays damaged. But the scan that a
/// row names is not watched, so it may yet be finished.
fn sequel_of(error: &sample::Error, origin: &Origin) -> Sequel {
    match error {
        sample::Error::Scan(scan::Error::Io(_))
        | sample::Error::Table(TableError::Io(_))
        | sample::Error::Text(text::Unreadable::Io(_)) => Sequel::TryLater,
        sample::Error::Scan(_) if origin.row.is_some() => Sequel::TryLater,
        _ => Sequel::Nothing,
    }
}
