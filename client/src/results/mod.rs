//! Decoding, recording and printing answers.
//!
//! A cheating server can make an answer depend on a pixel, and time what the client does next. So
//! all of this runs on threads that no session waits for.

mod cost;
mod csv;
mod journal;
pub(crate) mod notes;
mod printer;

use std::sync::Arc;
use std::time::SystemTime;

use onn_console::{About, Answerer, Record};
use serde::Serialize;

pub(crate) use self::cost::{Cost, Share};
pub(crate) use self::journal::{Answered, Journal, Key, Question, Questions};
pub(crate) use self::printer::{Format, Printer, Printout};
use crate::scan::{self, Misfit, Origin, Scan};
use crate::{Answer, NoAnswer, Reply, ServedModel, Undecodable};

/// A sample that could be read, without its pixels.
#[derive(Clone)]
pub(crate) struct Asking {
    pub(crate) origin: Origin,
    pub(crate) question: Question,
    misfit: Option<Misfit>,
}

impl Asking {
    pub(crate) fn new(questions: &Questions, origin: Origin, scan: &Scan) -> Self {
        Self {
            origin,
            question: questions.about(scan),
            misfit: scan.misfit,
        }
    }
}

/// What the asking side did with a sample. Nothing in it has been decoded.
pub(crate) enum Step {
    Unreadable(Origin, scan::Error),
    InJournal(Asking),
    Asked(Asking, Reply, Share),
}

/// Why a sample has no answer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Unreadable(scan::Error),
    #[error(transparent)]
    NoAnswer(NoAnswer),
    #[error("its line in the journal is damaged; delete that, and it is asked again")]
    Damaged,
}

/// What became of one sample.
pub(crate) struct Outcome {
    pub(crate) origin: Origin,
    /// None if it could not be read.
    question: Option<Question>,
    model: Arc<ServedModel>,
    time: SystemTime,
    answer: Result<Answer, Failure>,
    /// None if nothing was sent.
    share: Option<Share>,
}

/// The client's own fields of a line of JSON.
#[derive(Serialize)]
pub(crate) struct Bill {
    protocol: String,
    #[serde(flatten)]
    share: Share,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resumed: bool,
}

impl Outcome {
    /// Decodes the reply, or looks the answer up. It cannot fail, since that would show in what is
    /// asked next.
    pub(crate) fn of(step: Step, model: &Arc<ServedModel>, journal: Option<&Journal>) -> Self {
        let mut time = SystemTime::now();
        let (asking, answer, share) = match step {
            Step::Unreadable(origin, error) => {
                return Self {
                    origin,
                    question: None,
                    model: model.clone(),
                    time,
                    answer: Err(Failure::Unreadable(error)),
                    share: None,
                };
            }
            Step::Asked(asking, reply, share) => {
                (asking, reply.open().map_err(Failure::NoAnswer), Some(share))
            }
            Step::InJournal(asking) => {
                let recorded = journal.and_then(|journal| journal.recall(&asking.question));
                time = recorded
                    .as_ref()
                    .and_then(|recorded| recorded.time)
                    .unwrap_or(time);
                let answer = match recorded.map(|recorded| recorded.answer) {
                    Some(Some(answer)) if model.plan().output.could_give(&answer) => Ok(answer),
                    Some(None) => Err(Failure::NoAnswer(Undecodable.into())),
                    _ => Err(Failure::Damaged),
                };
                (asking, answer, None)
            }
        };
        Self {
            origin: asking.origin,
            question: Some(asking.question),
            model: model.clone(),
            time,
            answer: asking
                .misfit
                .map_or(answer, |misfit| Err(Failure::NoAnswer(misfit.into()))),
            share,
        }
    }

    pub(crate) fn record(&self) -> Result<Record<'_>, &Failure> {
        let answer = self.answer.as_ref()?;
        Ok(Record::new(
            &self.origin,
            answerer(&self.model),
            self.time,
            answer,
        ))
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.answer.as_ref().err()
    }

    pub(crate) fn about(&self) -> About {
        About::new(&self.origin, answerer(&self.model), self.time)
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.answer.is_ok() && self.share.is_none()
    }

    pub(crate) fn bill(&self) -> Bill {
        Bill {
            protocol: self.model.protocol().to_string(),
            share: self.share.unwrap_or_default(),
            resumed: self.is_resumed(),
        }
    }
}

pub(crate) fn answerer(model: &ServedModel) -> Answerer<'_> {
    Answerer {
        name: &model.info().name,
        revision: &model.info().revision,
        output: &model.plan().output,
        reveal: model.reveal(),
    }
}
